"""A live model's response: whether it may be passed on, whether it has ended, and the reply in it."""

import re

from snapshot.base import jsonio, limits, secrets
from snapshot.base.errors import FormatError, RecordError
from snapshot.base.jsonio import dig, map_strings
from snapshot.formats import chunks
from snapshot.formats.chunks import Chunk
from snapshot.model.calls import ModelCall
from snapshot.model.delivery import STATUS_OF_CODE
from snapshot.model.wires import chat, gemini, replies, sse

AGAIN = "Nothing was stored. Record again."

# Clients stop reading at these, or at `[DONE]`, however long the upstream keeps its body open.
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_IS_JSON = re.compile(rb"\s*[{\[]")
_CODE_OF_STATUS = {status: code for code, status in STATUS_OF_CODE.items()}
_OVERFLOWS = re.compile(rf"{replies.TOO_LONG}|prompt is too long|maximum context length|input token count")


class LiveReply:
    def __init__(self, call: ModelCall | None, key: str) -> None:
        self.ended = False  # whether a stream's last event has come
        self._call = call
        self._received = bytearray()
        self._parser = sse.Parser()
        self._in_bytes = secrets.Watch(key)
        self._in_deltas = secrets.Watch(key)

    def feed(self, data: bytes) -> None:
        """Raises if these bytes must not reach the agent."""
        self._received += data
        if len(self._received) > limits.FRAME_BYTES:
            raise RecordError(f"a reply passed the frame size limit of {limits.size(limits.FRAME_BYTES)}")
        texts = [event.data.strip() for event in self._parser.feed(data)]
        frames = [jsonio.object_in(text) for text in texts]
        if self._in_bytes.sees(data.decode("latin-1")) or self._in_deltas.sees(frames):
            raise RecordError(
                "the upstream's reply holds the live key",
                "Nothing was stored. Keep the key out of the prompt and the workspace, and rotate it.",
            )
        # A client that reads by lines does not wait for the blank one.
        early = [event.data.strip() for event in self._parser.unclosed()] if data.endswith(b"\n") else []
        kinds = (dig(frame, "type") for frame in [*frames, *map(jsonio.object_in, early)])
        self.ended |= replies.DONE in texts + early or any(kind in _LAST_EVENTS for kind in kinds)

    def closing(self) -> bytes:
        """The `[DONE]` that local servers leave out. After half an event, it would corrupt that event."""
        is_chat = (
            self._call is not None
            and self._call.wire.name == chat.NAME
            and not _IS_JSON.match(self._received)
        )
        lacks_it = is_chat and not self.ended and self._parser.is_between_events
        return sse.frame(replies.DONE.encode()) if lacks_it else b""

    def chunks(self) -> list[Chunk]:
        """The reply, which may be an error. Raises unless the provider brought it to an end."""
        if self._call is None:
            return []
        try:
            stream = read_reply(self._call, 200, bytes(self._received))
        except (ValueError, FormatError) as error:
            hint = "Nothing was stored. Check that the upstream serves this API at the agent's path."
            raise RecordError(
                f"the upstream's reply is not a whole {self._call.wire.name} reply: {error}", hint
            ) from None
        if dig(stream, -1, "reason") is None:
            raise RecordError("the upstream cut its reply short: the stream never finished", AGAIN)
        return stream


def read_reply(call: ModelCall, status: int, body: bytes) -> list[Chunk]:
    """The chunks of a response. A gateway may not answer in the form that it was asked for."""
    if status >= 400:
        return [finish_of_refusal(status, body)]
    stream = call.wire.read_body(jsonio.loads(body)) if _IS_JSON.match(body) else call.wire.read_stream(body)

    if _OVERFLOWS.search(jsonio.dumps(dig(stream, -1, "reason", "failure"))):
        stream[-1]["reason"]["failure"]["code"] = chunks.OVERFLOW

    def apart(text: str, key: str) -> str:
        is_made_up = key == "id" and text.startswith(chunks.UNNAMED)
        return f"{text}_{replies.serial(call.request)}" if is_made_up else text

    return list(map_strings(stream, apart)) if call.wire.name == gemini.NAME else stream


def finish_of_refusal(status: int, body: bytes) -> Chunk:
    """The finish that stands for an HTTP error. In an array, Gemini's is the only member."""
    text = body.decode(errors="replace")
    message = str(dig(jsonio.object_in(text.strip().strip("[]")), "error", "message") or text)
    usual = chunks.OVERFLOW if _OVERFLOWS.search(text) else "INVALID_REQUEST"
    failure = {"message": message, "code": _CODE_OF_STATUS.get(min(status, 500), usual), "status": status}
    return {"type": "finish", "reason": {"kind": "error", "failure": failure}}


def failed_midway(stream: list[Chunk]) -> RecordError | None:
    detail = dig(stream, -1, "reason", "failure", "message")
    return detail and RecordError(f"the upstream failed in the middle of a reply: {detail}", AGAIN)
