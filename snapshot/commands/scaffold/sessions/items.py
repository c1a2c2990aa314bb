"""What a session file tells, in no agent's words. A reader turns its rows into these."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from snapshot.base.jsonio import Json, JsonObject


class Setting(NamedTuple):
    cwd: str = ""
    mode: str = ""  # the ACP mode that allows what the session was allowed, if the preset's does not


class Asked(NamedTuple):
    blocks: list[JsonObject]  # as ACP has them


class Call(NamedTuple):
    id: str
    tool: str
    given: Json  # a mapping, or the text that the model wrote
    is_free_form: bool = False
    namespace: str = ""


class Replied(NamedTuple):
    """A reply, or with the `id` of the last one, more of it."""

    id: str
    reasoning: str = ""
    text: str = ""
    calls: tuple[Call, ...] = ()
    is_cut: bool = False


class Outcome(Enum):
    RAN = auto()
    REJECTED = auto()
    STOPPED = auto()  # by the user, before or while it ran


class Returned(NamedTuple):
    """Of two for one call, the later counts."""

    call: str
    text: str
    outcome: Outcome = Outcome.RAN


class Delegated(NamedTuple):
    call: str
    items: "Items"  # the subagent's


class Ended(NamedTuple):
    """The turn is over, so a further reply answers no prompt."""


class Obstacle(NamedTuple):
    """What no script can say."""

    what: str
    is_in_turn: bool = False  # otherwise it is only if the turn goes on after it


class Skipped(NamedTuple):
    """What a script does as well without."""

    what: str


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


Item: TypeAlias = Setting | Asked | Replied | Returned | Delegated | Ended | Obstacle | Skipped
Rows: TypeAlias = Iterable[tuple[Place, JsonObject]]
Items: TypeAlias = Iterator[tuple[Place, Item]]

COMPACTION, REWIND = Obstacle("a compaction"), Obstacle("a rewind")
OWN_COMMAND, SUBAGENT = Obstacle("a command that the user ran"), Obstacle("a subagent", is_in_turn=True)
FAILED_CALL = Skipped("a call to the model that failed")


def text_block(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def image_block(media_type: str, data: str) -> JsonObject:
    return {"type": "image", "mimeType": media_type, "data": data}


def unknown(kind: Json, holder: str) -> Obstacle:
    return Obstacle(f"a block of the type {kind} in {holder}", is_in_turn=True)
