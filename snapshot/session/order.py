"""How far the parent had got when a reply arrived, so that replay can put it there again."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from snapshot.base.jsonio import JsonObject, strings
from snapshot.session import messages


class Progress(NamedTuple):
    """Counts of events in the parent's log."""

    turns: int = 0  # closed
    steps: int = 0  # started
    notices: int = 0  # inbox messages from children

    def covers(self, other: "Progress") -> bool:
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))


def senders(event: JsonObject, children: Collection[str]) -> list[str]:
    """The children whose notices this event delivers."""
    texts = [text for m in messages.inserted(event) if not messages.is_typed(m) for text in strings(m)]
    return [child for child in children if any(child in text for text in texts)] if texts else []


def walk(events: list[JsonObject], children: Collection[str]) -> Iterator[tuple[Progress, JsonObject]]:
    """Each event, with the progress made before it."""
    turns = steps = notices = 0
    for event in events:
        yield Progress(turns, steps, notices), event
        turns += event["type"] == "turn/end"
        steps += event["type"] == "step/start"
        notices += len(senders(event, children))


def reached(events: list[JsonObject], children: Collection[str]) -> Progress:
    return max(progress for progress, _ in walk([*events, {"type": ""}], children))
