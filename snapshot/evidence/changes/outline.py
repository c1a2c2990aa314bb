"""Comparing what two logs tell of, where their events cannot be set side by side."""

from collections.abc import Iterator

from snapshot.base.failure import Topic
from snapshot.base.jsonio import JsonObject
from snapshot.evidence.changes.meaning import CONTEXT_TEXT, STOP_REASON, Meaning
from snapshot.formats import context, dialogue, diff
from snapshot.formats.dialogue import Breakdown, End, Prompt, ToolCall
from snapshot.formats.diff import Mismatch
from snapshot.formats.log import Log


def differences(role: int, old: Log, new: Log, with_words: bool) -> Iterator[tuple[Mismatch, Meaning]]:
    """A model that is asked again never says the same, so its words may be left out."""
    sides = [[(_record(part), part) for part in dialogue.read(log)] for log in (old, new)]
    parts = {id(record): part for side in sides for record, part in side}
    was, now = (
        [r for r, part in side if with_words or not isinstance(part, dialogue.Words)] for side in sides
    )
    for place in diff.records(was, now, diff.event_kind):
        part = next(parts[id(record)] for record in place.records if id(record) in parts)
        if isinstance(part, ToolCall):
            topic = Topic.RESULT if place.field == "result" else Topic.CALL
            yield place, Meaning(topic, place.field or "call", call=part.id, role=role)
        else:
            yield (
                place,
                STOP_REASON if isinstance(part, End) else Meaning(Topic.OTHER, f"A {place.where.record}"),
            )
    before, after = ("".join(f"{passage}\n" for passage in context.passages(log)) for log in (old, new))
    for place in diff.text(before, after, "injected context"):
        yield place, CONTEXT_TEXT._replace(is_whole=True)


def _record(part: dialogue.Part) -> JsonObject:
    if isinstance(part, ToolCall):
        told = {"arguments": part.arguments, "result": part.result, "failure": bool(part.failed)}
        return {"type": f"call of {part.name}", **told}
    if isinstance(part, End):
        return {"type": "turn end", "reason": part.kind}
    if isinstance(part, Breakdown):
        return {"type": "model error", "failure": part.failure}
    return {"type": "prompt" if isinstance(part, Prompt) else "reply", "text": part.text}
