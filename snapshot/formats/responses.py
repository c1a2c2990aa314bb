"""`responses.jsonl`: what the live model sent, whole, and how each response is tied to a fixture.

The tie is a digest of the reply's chunks. A reply that someone has edited no longer has it, and so is served
from those chunks.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from enum import StrEnum, auto
from typing import Annotated, Final, NamedTuple

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, dig, map_strings
from snapshot.formats.chunks import Chunk

VERSION: Final = 1
HEADER_NAME = r"[a-z0-9!#$%&'*+.^_`|~-]+"
HEADER_VALUE = r"(?:[!-~](?:[\t -~]*[!-~])?)?"
FRAMING = ("content-length", "content-encoding", "transfer-encoding", "connection")

RESTORE = "Restore the file, or record the scenario again. Without the file, the fixture's chunks are served."


class BodyForm(StrEnum):
    """How a call asks to be answered."""

    WHOLE = auto()
    EVENTS = auto()
    ARRAY = auto()  # Gemini's stream, for a call without `alt=sse`


class Purpose(StrEnum):
    REPLY = auto()
    TITLE = auto()
    OTHER = auto()  # a call on none of the wires


class Response(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    request: str  # the method and the path
    status: Annotated[int, Meta(ge=200, le=599)]
    purpose: Purpose = Purpose.REPLY
    role: Annotated[int, Meta(ge=0)] = 0
    wire: str = ""
    form: BodyForm = BodyForm.WHOLE
    headers: dict[str, str] = field(default_factory=dict)
    asked: str = ""  # a digest of the request that the live model answered
    chunks: str = ""  # a digest of its reply in the fixture; empty if the agent logged none
    events: list[str] = field(default_factory=list)  # joined, they are the body

    @property
    def queue(self) -> "Queue":
        return Queue(self.purpose, self.role)

    @property
    def path(self) -> str:
        return self.request.partition(" ")[2]

    @property
    def body(self) -> bytes:
        return as_bytes("".join(self.events))


class Queue(NamedTuple):
    """The calls that are answered in their own order."""

    purpose: Purpose
    role: int = 0

    def name(self, number: int) -> str:
        noun = "call" if self.purpose is Purpose.OTHER else self.purpose.value
        return f"{noun} #{number}" + f" to child {self.role}" * bool(self.role)


def as_text(body: bytes) -> str:
    return body.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def digest(value: Json) -> str:
    return jsonio.digest(value, 16)


def digest_of_reply(stream: list[Chunk]) -> str:
    """Refresh keeps a fixture's old separators, so they cannot count."""
    return digest(map_strings(stream, lambda text, _: re.sub(r"[\\/]+", "/", text)))


def by_queue(responses: list[Response]) -> dict[Queue, list[Response]]:
    found: dict[Queue, list[Response]] = {}
    for one in responses:
        found.setdefault(one.queue, []).append(one)
    return found


def tied(given: list[Response | None], replies: list[list[Chunk]]) -> Iterator[Response]:
    """One queue's responses, tied to the replies in its log. An agent need not log each refusal."""
    left = list(reversed(replies))
    for number, one in enumerate(given):
        is_spare = len(given) - number > len(left)
        is_refusal = one is not None and one.status >= 400
        logged = left and not (is_spare and is_refusal and dig(left, -1, -1, "reason", "kind") != "error")
        tie = digest_of_reply(left.pop()) if logged else ""
        if one:
            yield replace(one, chunks=tie)


def matched(responses: list[Response], digests: list[str]) -> dict[int, int]:
    """For each reply that is as it was recorded, the position of its response."""
    ties = [one.chunks for one in responses]
    if ties == digests:
        return {number: number for number in range(len(ties))}
    blocks = SequenceMatcher(None, digests, ties, autojunk=False).get_matching_blocks()
    return {reply + n: response + n for reply, response, size in blocks for n in range(size)}


def write(responses: list[Response]) -> bytes:
    """A line for each response, and then one for each of its events."""
    lines: list[Json] = [{"version": VERSION}]
    for one in responses:
        lines += {**msgspec.to_builtins(replace(one, events=[])), "body": digest(one.events)}, *one.events
    return jsonio.lines(lines)


class StoredResponse(NamedTuple):
    response: Response
    line: int
    is_edited: bool  # whether its body is no longer the one that was written


def read(lines: list[tuple[int, Json]], path: str) -> list[StoredResponse]:
    version = dig(lines, 0) and dig(lines[0][1], "version")
    if jsonio.is_count(version, VERSION + 1):
        raise FormatError(f"{path} has the unknown version {version}", "Upgrade agent-snapshot.", 1)
    if not jsonio.same(version, VERSION):
        raise FormatError(f'{path}:1: it must begin with {{"version":{VERSION}}}', RESTORE, 1)
    found: list[tuple[int, Json, Response]] = []
    for number, value in lines[1:]:
        try:
            if isinstance(value, str) and found:
                as_bytes(value)
                found[-1][2].events.append(value)
            else:
                found.append((number, dig(value, "body"), _head(value)))
        except (msgspec.ValidationError, ValueError) as error:
            raise FormatError(f"{path}:{number}: not a response: {error}", RESTORE, number) from None
    return [StoredResponse(one, line, seal not in (None, digest(one.events))) for line, seal, one in found]


def _head(value: Json) -> Response:
    value = {key: one for key, one in value.items() if key != "body"} if isinstance(value, dict) else value
    head = msgspec.convert(value, Response)
    for name, text in head.headers.items():
        if name in FRAMING or not (re.fullmatch(HEADER_NAME, name) and re.fullmatch(HEADER_VALUE, text)):
            raise ValueError(f"the header {jsonio.dumps(name)} cannot be sent")
    return head
