"""What a wire is: one provider's bytes to and from provider-neutral requests and chunks.

A wire is pure: it touches no socket or clock, and equal input gives equal bytes.
"""

from collections.abc import Iterator
from typing import Protocol

from snapshot.base.jsonio import Json
from snapshot.formats.chunks import Chunk
from snapshot.formats.model_request import ModelRequest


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
