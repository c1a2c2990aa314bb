"""How each tool call ended, from all that tells of it: the log, the frames and the client's answers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from snapshot.base.jsonio import Json, dig
from snapshot.formats import dialogue
from snapshot.formats.acp import Permission
from snapshot.formats.dialogue import Outcome
from snapshot.formats.log import Log


@dataclass
class Account:
    """What the evidence, or a run, says happened. Both are given the same sources, so that they compare."""

    logs: list[Log] = field(default_factory=list)
    frames: list[Json] = field(default_factory=list)
    permissions: list[Permission] = field(default_factory=list)
    outlines: dict[str, str] = field(default_factory=dict)  # of the texts that are stored as digests


class ToolCall(NamedTuple):
    role: int
    id: str
    tool: str
    outcome: Outcome
    asked: bool


def reported_id(frame: Json) -> str:
    """Of the call that an ACP frame is about."""
    holders = (dig(frame, "params", key, "toolCallId") for key in ("update", "toolCall"))
    return next((found for found in holders if isinstance(found, str)), "")


def of(account: Account) -> list[ToolCall]:
    states = [(reported_id(frame), dig(frame, "params", "update", "status")) for frame in account.frames]
    failed = {call for call, status in states if status == "failed"}
    answers = {(one.role, one.call): one.answer for one in account.permissions}

    def call(role: int, use: dialogue.ToolCall) -> ToolCall:
        answer = answers.get((role, use.id))
        shown_failed = use.id in failed or any(dialogue.is_about(one, use.id) for one in failed)
        if use.result is None:
            outcome = Outcome.UNFINISHED
        elif use.failed or (use.failed is None and shown_failed):
            # A call that works although it was refused is not denied, and must not pass for it.
            outcome = Outcome.DENIED if answer and answer.startswith("reject") else Outcome.FAILED
        else:
            outcome = Outcome.SUCCEEDED
        return ToolCall(role, use.id, use.name, outcome, answer is not None)

    return [
        call(role, part)
        for role, log in enumerate(account.logs)
        for part in dialogue.read(log)
        if isinstance(part, dialogue.ToolCall)
    ]


class Calls:
    """The calls of the evidence and of a run, side by side."""

    def __init__(self, old: Account, new: Account) -> None:
        before, after = of(old), of(new)
        self._by_id: dict[str, list[ToolCall]] = {}
        for call in after + before:
            self._by_id.setdefault(call.id, []).append(call)
        self._turned: dict[tuple[int, str], str] = {}
        for pair in _paired(before, after):
            for call in pair if (title := _turn(*pair)) else ():
                self._turned.setdefault((call.role, call.id), title)

    def find(self, reported: str, role: int | None) -> ToolCall | None:
        """A frame names no role, and may put more around the model's id."""
        found = self._by_id.get(reported) or [
            call for id, calls in self._by_id.items() if dialogue.is_about(reported, id) for call in calls
        ]
        return next((call for call in found if role in (None, call.role)), None)

    def turned(self, call: ToolCall) -> str:
        """How the call ends in another way, if it does."""
        return self._turned.get((call.role, call.id), "")


def _paired(before: list[ToolCall], after: list[ToolCall]) -> Iterator[tuple[ToolCall, ToolCall]]:
    """By id. A new recording has new ids, so calls that are left over are paired in order."""
    kept = {call.id for call in before} & {call.id for call in after}

    def key(call: ToolCall) -> tuple[int, str, str]:
        return call.role, call.tool, call.id if call.id in kept else ""

    unpaired: dict[tuple[int, str, str], list[ToolCall]] = {}
    for call in reversed(before):
        unpaired.setdefault(key(call), []).append(call)
    return ((unpaired[key(call)].pop(), call) for call in after if unpaired.get(key(call)))


def _turn(old: ToolCall, new: ToolCall) -> str:
    if old.outcome is not new.outcome:
        return f"{new.tool} {old.outcome.value[0]}, and {new.outcome.value[1]}"
    if old.asked != new.asked:
        return f"{new.tool} {'now' if new.asked else 'no longer'} asks for permission"
    return ""
