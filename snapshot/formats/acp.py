"""ACP's own terms, which the client and the checks of an agent's frames both use."""

from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from snapshot.base.jsonio import JsonObject

VERSION = 1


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


class Violation(Struct, frozen=True, order=True, forbid_unknown_fields=True):
    frame: str  # its method, or its kind of update
    rule: str

    def __str__(self) -> str:
        return f"{self.frame}: {self.rule}"


def capability(method: str) -> tuple[str, ...]:
    """Where in its capabilities a client offers this method; nowhere, if every client has it."""
    known = {"fs/read_text_file": ("fs", "readTextFile"), "fs/write_text_file": ("fs", "writeTextFile")}
    return known.get(method, ("terminal",) if method.startswith("terminal/") else ())


class Permission(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    answer: str
    call: str = ""  # the model's id for the call that was asked about, if that can be told
    role: int = 0
