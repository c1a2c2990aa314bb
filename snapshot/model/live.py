"""Following one live reply as its bytes arrive: where it ends, what it says, and whether it may pass."""

from snapshot.base import jsonio, limits
from snapshot.base.errors import FormatError, RecordError
from snapshot.base.jsonio import dig
from snapshot.evidence import secrets
from snapshot.model.wires import chat_request, replies, sse
from snapshot.model.wires.wire import Wire
from snapshot.session.chunks import Chunk

AGAIN = "Nothing was stored. Record again."

# Clients stop reading at these, or at `[DONE]`, however long the upstream keeps its body open.
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


class LiveReply:
    def __init__(self, wire: Wire, streamed: bool, key: str) -> None:
        self.ended = False  # whether a stream's last event has come
        self._wire = wire
        self._streamed = streamed
        self._received = bytearray()
        self._parser = sse.Parser()
        self._in_bytes = secrets.Watch(key)
        self._in_deltas = secrets.Watch(key)

    def feed(self, data: bytes) -> None:
        """Raises if these bytes must not reach the agent."""
        self._received += data
        if len(self._received) > limits.FRAME_BYTES:
            raise RecordError(f"a reply passed the frame size limit of {limits.size(limits.FRAME_BYTES)}")
        texts = [event.data.strip() for event in self._parser.feed(data)] if self._streamed else []
        frames = [replies.parse_object(text) for text in texts]
        if self._in_bytes.sees(data.decode("latin-1")) or self._in_deltas.sees(frames):
            raise RecordError(
                "the upstream's reply holds the live key",
                "Nothing was stored. Keep the key out of the prompt and the workspace, and rotate it.",
            )
        self.ended |= replies.DONE in texts or any(dig(frame, "type") in _LAST_EVENTS for frame in frames)

    def closing(self) -> bytes:
        """What a finished stream still lacks for a strict client, such as the `[DONE]` of local servers."""
        if self.ended:
            return b"\n" if self._received.endswith(b"\r") else b""
        return (
            sse.frame(replies.DONE.encode())
            if self._streamed and self._wire.name == chat_request.NAME
            else b""
        )

    def chunks(self) -> list[Chunk]:
        """The reply. Raises unless the provider finished it."""
        wire, data = self._wire, bytes(self._received)
        try:
            stream = wire.read_stream(data) if self._streamed else wire.read_body(jsonio.loads(data))
        except (ValueError, FormatError) as error:
            hint = "Nothing was stored. Check that the upstream serves this API at the agent's path."
            raise RecordError(
                f"the upstream's reply is not a whole {wire.name} reply: {error}", hint
            ) from None
        reason = dig(stream, -1, "reason")
        if reason is None:
            raise RecordError("the upstream cut its reply short: the stream never finished", AGAIN)
        if reason["kind"] == "error":
            detail = dig(reason, "failure", "message")
            raise RecordError(f"the upstream failed in the middle of a reply: {detail}", AGAIN)
        return stream
