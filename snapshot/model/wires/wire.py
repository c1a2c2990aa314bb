"""What a wire is: one provider's bytes to and from provider-neutral requests and chunks.

A wire is pure: it touches no socket or clock, and equal input gives equal bytes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from snapshot.base.jsonio import Json, JsonObject
from snapshot.formats.chunks import Chunk


@dataclass(frozen=True)
class ModelRequest:
    """One model call. Nothing in the body is lost: two bodies that differ give requests that differ."""

    model: str
    stream: bool
    system: str | None  # the leading system prompt; None when there is none
    # `{role, content: [block]}`; role is user, assistant, tool, system or developer. A tool message answers
    # one call and also has `toolCallId`. Fields with no neutral name go under `extra`, on message or block.
    messages: list[JsonObject]
    tools: list[JsonObject]  # `{name, description?, parameters?, ...}`
    config: JsonObject  # every other body field


class Wire(Protocol):
    """The readers raise FormatError for bytes that are not this provider's."""

    name: str
    overflows_in_stream: bool  # whether a request that is too long gets status 200, and then the error

    def serves(self, path: str) -> bool:
        """Whether a POST to `path` (without its query) is a model call on this wire."""

    def read_request(self, path: str, body: Json) -> ModelRequest: ...

    def write_stream(self, chunks: list[Chunk], request: ModelRequest) -> Iterator[bytes]:
        """One SSE frame an item. With no `finish` chunk the stream is left open: no closing frames."""

    def write_body(self, chunks: list[Chunk], request: ModelRequest) -> Json:
        """The whole reply, for a call that did not ask for a stream."""

    def read_echo(self, body: Json) -> ModelRequest:
        """The request of a client that sends back, word for word, this result of `write_body`."""

    def write_error(self, status: int, message: str) -> Json: ...

    def write_overflow(self, message: str) -> Json:
        """The error for a request that is too long. With no `message`, in the provider's words."""

    def write_failure(self, error: Json, request: ModelRequest, sent: int) -> bytes:
        """The frames that end a stream, after `sent` others, with this result of `write_error`."""

    def read_stream(self, data: bytes) -> list[Chunk]:
        """The chunks of an SSE body. They end in `finish` only if the provider finished the reply."""

    def read_body(self, body: Json) -> list[Chunk]: ...
