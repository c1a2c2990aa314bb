"""The tool calls of the evidence and of a run, side by side."""

from collections.abc import Iterator

from snapshot.base.jsonio import Json, dig
from snapshot.formats.dialogue import Dialogue, Outcome, ToolCall


def reported_id(frame: Json) -> str:
    """Of the call that an ACP frame is about."""
    holders = (dig(frame, "params", key, "toolCallId") for key in ("update", "toolCall"))
    return next((found for found in holders if isinstance(found, str)), "")


def turn(name: str, old: Outcome, new: Outcome) -> str:
    return f"{name} {old.value[0]}, and {new.value[1]}"


class Calls:
    def __init__(self, old: Dialogue, new: Dialogue) -> None:
        self._sides = new, old
        self._steps = {id(call): step for side in self._sides for step, call in enumerate(side.calls)}
        self._turned: dict[tuple[int, str], str] = {}
        for pair in _paired(old.calls, new.calls):
            for call in pair if (title := _turn(*pair)) else ():
                self._turned.setdefault((call.role, call.id), title)

    def find(self, reported: str, role: int | None) -> ToolCall | None:
        found = (call for side in self._sides for call in side.named(reported))
        return next((call for call in found if role in (None, call.role)), None)

    def step(self, call: ToolCall) -> int:
        return self._steps[id(call)]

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
    # Without the frame that ends it, a call that went the same way only seems to have succeeded.
    is_unreported = bool(old.ends) != bool(new.ends) and (old.result, old.failed) == (new.result, new.failed)
    has_stopped = old.outcome is not new.outcome and new.outcome in (Outcome.FAILED, Outcome.UNFINISHED)
    if bool(old.answers) != bool(new.answers) and not has_stopped:
        return f"{new.name} {'now' if new.answers else 'no longer'} asks for permission"
    return "" if old.outcome is new.outcome or is_unreported else turn(new.name, old.outcome, new.outcome)
