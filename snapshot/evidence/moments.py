"""When something happened in a run, so that differences in separate files can be put in the run's order.

Logs and frames share no clock, but both show tool calls and turns ending. A moment is how many have ended.
"""

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, dig
from snapshot.evidence.failure import Failure
from snapshot.session import frames
from snapshot.session.log import Log

Timed = tuple[int, Failure]

BEFORE_ANY_TURN = -1
END = 1 << 62
_ENDINGS = ("tool/result", "turn/end")


def in_log(logs: list[Log], role: int, position: int) -> int:
    """`position` counts events. All that a child does is put where its parent first names it."""
    events = logs[0].events
    if role:
        naming = (i for i, e in enumerate(events) if any(logs[role].id in text for text in jsonio.strings(e)))
        position = next(naming, 0)
    return sum(event["type"] in _ENDINGS for event in events[:position])


def in_frames(stream: list[Json], position: int) -> int:
    if all(map(_is_handshake, stream[: position + 1])):
        return BEFORE_ANY_TURN
    return sum(map(_is_ending, stream[:position]))


def _is_handshake(frame: Json) -> bool:
    return dig(frame, "result") is not None and not _is_ending(frame)


def _is_ending(frame: Json) -> bool:
    if frames.update_kind(frame) == "tool_call_update":
        return dig(frame, "params", "update", "status") in ("completed", "failed")
    return bool(dig(frame, "result", "stopReason")) or dig(frame, "params", "event", "type") in _ENDINGS
