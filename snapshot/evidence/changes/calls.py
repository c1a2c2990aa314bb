"""The tool calls of the evidence and of a run, side by side."""

from collections.abc import Iterator

from snapshot.base.jsonio import Json, dig
from snapshot.formats.dialogue import Dialogue, ToolCall


def reported_id(frame: Json) -> str:
    """Of the call that an ACP frame is about."""
    holders = (dig(frame, "params", key, "toolCallId") for key in ("update", "toolCall"))
    return next((found for found in holders if isinstance(found, str)), "")


class Calls:
    def __init__(self, old: Dialogue, new: Dialogue) -> None:
        self._sides = new, old
        self._turned: dict[tuple[int, str], str] = {}
        for pair in _paired(old.calls, new.calls):
            for call in pair if (title := _turn(*pair)) else ():
                self._turned.setdefault((call.role, call.id), title)

    def find(self, reported: str, role: int | None) -> ToolCall | None:
        found = (call for side in self._sides for call in side.named(reported))
        return next((call for call in found if role in (None, call.role)), None)

    def turned(self, call: ToolCall) -> str:
        """How the call ends in another way, if it does."""
        return self._turned.get((call.role, call.id), "")


def _paired(before: list[ToolCall], after: list[ToolCall]) -> Iterator[tuple[ToolCall, ToolCall]]:
    """By id. A new recording has new ids, so calls that are left over are paired in order."""
    kept = {call.id for call in before} & {call.id for call in after}

    def key(call: ToolCall) -> tuple[int, str, str]:
        return call.role, call.name, call.id if call.id in kept else ""

    unpaired: dict[tuple[int, str, str], list[ToolCall]] = {}
    for call in reversed(before):
        unpaired.setdefault(key(call), []).append(call)
    return ((unpaired[key(call)].pop(), call) for call in after if unpaired.get(key(call)))


def _turn(old: ToolCall, new: ToolCall) -> str:
    if old.outcome is not new.outcome:
        return f"{new.name} {old.outcome.value[0]}, and {new.outcome.value[1]}"
    if bool(old.answers) != bool(new.answers):
        return f"{new.name} {'now' if new.answers else 'no longer'} asks for permission"
    return ""
