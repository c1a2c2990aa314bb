"""ACP's own terms, which the client and the checks of an agent's frames both use."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from snapshot.base.jsonio import Json, JsonObject, dig

VERSION = 1


CALL_ENDS = ("completed", "failed")  # the statuses of a tool call that is over
TURN_ENDS: dict[str, JsonObject] = {
    "end_turn": {"kind": "completed"},
    "cancelled": {"kind": "aborted", "reason": {"kind": "user"}},
    "max_tokens": {"kind": "max-tokens"},
}


class Sender(Enum):
    AGENT = auto()
    CLIENT = auto()
    # A cancel that may have crossed the end of its turn, so that the agent owes it nothing.
    CLIENT_PERHAPS_LATE = auto()


class SentFrame(NamedTuple):
    sender: Sender
    frame: JsonObject


def capability(method: str) -> tuple[str, ...]:
    """Where in its capabilities a client offers this method; nowhere, if every client has it."""
    known = {"fs/read_text_file": ("fs", "readTextFile"), "fs/write_text_file": ("fs", "writeTextFile")}
    return known.get(method, ("terminal",) if method.startswith("terminal/") else ())


def is_offered(capabilities: Json, *path: str) -> bool:
    """Some capabilities are booleans, and others are objects, which may be empty."""
    return dig(capabilities, *path) not in (None, False)


class Permission(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    answer: str
    call: str = ""  # the model's id for the call that was asked about, if that can be told
    role: int = 0
