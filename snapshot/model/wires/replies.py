"""What the reply writers and readers share.

Beyond the log format's own fields, a block may have `signature`, `thoughtSignature`, `encryptedContent`,
`itemId`, `namespace`, the marks `custom`, `refusal` and `raw`, and `extra` for a provider's other fields.
The mark `cut` says that the model never finished the block; its `block-end` only holds its fields.
An `opaque` block, and the `native` stop reason of a finish, are `{wire, value}`: only that wire serves them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.text import clip, printable
from snapshot.formats import chunks as neutral
from snapshot.formats.chunks import Block, Chunk
from snapshot.formats.model_request import ModelRequest
from snapshot.model.wires import sse
from snapshot.model.wires.fields import integer_at, malformed, object_at, present, text_at

STREAMED = ("text", "reasoning", "tool-call")
DONE = "[DONE]"
TOO_LONG = "context_length_exceeded"

_OPENAI_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}
_SSE_OPENINGS = (b"data", b"event", b"id", b"retry", b":")


@dataclass
class Piece:
    """One block with its deltas, free of any interleaving."""

    block: Block
    deltas: list[str] = field(default_factory=list)
    ended: bool = True

    def joined(self) -> Block:
        """The block with the text of its deltas."""
        return {**self.block, neutral.block_field(self.block): "".join(self.deltas)}


@dataclass(frozen=True)
class Usage:
    """Token counts. As in a log, `fresh` leaves out cached tokens and `output` includes reasoning."""

    fresh: int = 0
    output: int = 0
    cache_read: int | None = None
    cache_write: int | None = None
    reasoning: int | None = None

    @classmethod
    def of_prompt(
        cls, prompt: int | None, output: int | None, read: int | None, write: int | None, thought: int | None
    ) -> "Usage":
        """From a provider whose prompt count includes the cached tokens."""
        return cls((prompt or 0) - (read or 0) - (write or 0), output or 0, read, write, thought)

    @property
    def prompt(self) -> int:
        return self.fresh + (self.cache_read or 0) + (self.cache_write or 0)

    def chunk(self) -> Chunk:
        counts = present(
            inputTokens=self.fresh,
            outputTokens=self.output,
            cacheReadTokens=self.cache_read,
            cacheWriteTokens=self.cache_write,
            reasoningTokens=self.reasoning,
        )
        return {"type": "usage", "usage": counts}


class WireReply:
    """Chunks as a writer needs them: only the blocks that its wire can carry, one after another."""

    def __init__(self, chunks: list[Chunk], wire: str) -> None:
        last = {chunk["type"]: chunk for chunk in chunks}
        self.finish = last.get("finish")
        self.kind = text_at(self.finish, "reason", "kind")
        self.finished = self.kind not in ("", "error", "aborted")
        self.native = own_value(dig(self.finish, "native"), wire)
        self.usage = _usage(last["usage"]["usage"]) if "usage" in last else None
        self.by_index = {
            index: piece
            for index, piece in _pieces(chunks).items()
            if piece.block["type"] in STREAMED or own_value(piece.block, wire)
        }
        self.pieces = list(self.by_index.values())
        # A wire that sends one block at a time has to close each before it opens the next.
        for piece in self.pieces if self.finished else self.pieces[:-1]:
            piece.ended = True


def _pieces(chunks: list[Chunk]) -> dict[int, Piece]:
    found = {index: Piece(block, ended=False) for index, block in neutral.blocks(chunks).items()}
    for chunk in chunks:
        if chunk["type"] in neutral.DELTA_TYPES:
            found[chunk["index"]].deltas.append(chunk[neutral.delta_field(chunk)])
        elif chunk["type"] == "block-end":
            found[chunk["index"]].ended = not chunk["block"].get("cut")
    return found


def _usage(counts: JsonObject) -> Usage:
    optional = (integer_at(counts, key) for key in ("cacheReadTokens", "cacheWriteTokens", "reasoningTokens"))
    return Usage(counts["inputTokens"], counts["outputTokens"], *optional)


def opaque(wire: str, value: JsonObject) -> Block:
    return {"type": "opaque", "wire": wire, "value": value}


def own_value(holder: Json, wire: str) -> JsonObject:
    """The value of an opaque block or a native stop reason, if it is this wire's."""
    return object_at(holder, "value") if dig(holder, "wire") == wire else {}


def serial(request: ModelRequest) -> str:
    """What the ids of a reply are made of. Fixtures hold those that come of the number of messages."""
    if request.serial:
        return request.serial
    # An agent that leaves its history with the provider sends equally few messages each time.
    earlier = request.config.get("previous_response_id")
    return f"snapshot{len(request.messages)}" + (f"x{jsonio.digest(earlier, 12)}" if earlier else "")


def arguments_object(call: Block) -> JsonObject | None:
    """For a wire that takes only an object; None if they are cut or broken. Free text goes under `input`."""
    if call.get("cut"):
        return None
    return {"input": call["arguments"]} if call.get("custom") else jsonio.object_in(call["arguments"] or "{}")


def is_broken_call(block: Block) -> bool:
    return block["type"] == "tool-call" and arguments_object(block) is None


def finish(kind: str, wire: str = "", native: JsonObject | None = None) -> Chunk:
    """`native` is how the provider put it, where `kind` alone would be served differently."""
    chunk: Chunk = {"type": "finish", "reason": {"kind": kind}}
    return {**chunk, "native": {"wire": wire, "value": native}} if native else chunk


def failure(error: Json) -> Chunk:
    """The finish for a provider's error object. Each provider has its own key for the code."""
    message = error if isinstance(error, str) else text_at(error, "message")
    codes = (text_at(error, key) for key in ("code", "status", "type"))
    code = next(filter(None, codes), str(integer_at(error, "code") or "PROVIDER_ERROR"))
    found = {"message": message or "the provider reported an error", "code": code}
    return {"type": "finish", "reason": {"kind": "error", "failure": found}}


def to_chunks(pieces: Iterable[Piece], usage: Usage | None, end: Chunk | None) -> list[Chunk]:
    """The chunks of a reply whose blocks came one after another."""
    found: list[Chunk] = []
    for index, piece in enumerate(pieces):
        block = piece.block
        found.append({"type": "block-start", "index": index, "blockType": block["type"]})
        found += [neutral.delta(index, block, text) for text in _deltas(piece)]
        if piece.ended:
            found.append({"type": "block-end", "index": index, "block": block})
    return found + closing(usage, end)


def _deltas(piece: Piece) -> list[str]:
    """The whole block is the truth: deltas that do not add up to it give way to one that does."""
    if piece.block["type"] not in STREAMED:
        return []
    if not piece.ended:
        # Only a delta can carry the id and name of a call that was cut off.
        return piece.deltas or ([""] if piece.block["type"] == "tool-call" else [])
    whole = piece.block[neutral.block_field(piece.block)]
    return piece.deltas if piece.deltas and "".join(piece.deltas) == whole else [whole]


def closing(usage: Usage | None, end: Chunk | None) -> list[Chunk]:
    """Counts from a stream that was cut are provisional, so they are left out."""
    if end is None:
        return []
    return [usage.chunk(), end] if usage else [end]


def payloads(data: bytes, api: str, is_known: Callable[[JsonObject], bool]) -> tuple[list[JsonObject], bool]:
    """The JSON frames of a stream that this API defines, and whether `[DONE]` followed them."""
    parser = sse.Parser()
    closed, last = parser.feed(data), parser.feed(b"\n\n")
    # Most clients take a last event that the body did not close. What is left of one that was cut is none.
    closed += [event for event in last if event.data.strip() == DONE or jsonio.object_in(event.data)]
    events = [event for event in closed if event.data.strip()]
    if not events:
        _require_sse(data, api)
    frames, done = [], False
    for number, event in enumerate(events, 1):
        if done := event.data.strip() == DONE:
            break
        frame = jsonio.object_in(event.data)
        if frame is None and event.data.lstrip().startswith("{"):
            shown = printable(clip(event.data, 80))
            raise malformed(f"frame {number} of the {api} stream", f"is not a JSON object: {shown}")
        frames.append(frame or {})
    # Gateways add frames of their own, such as keep-alives; a stream of nothing else is another API's.
    known = [frame for frame in frames if is_known(frame)]
    if frames and not known:
        raise malformed("the stream", f"holds no {api} event")
    return known, done


def _require_sse(data: bytes, api: str) -> None:
    start = data.lstrip(b"\xef\xbb\xbf \r\n")[:80]
    if not any(start.startswith(opening) or opening.startswith(start) for opening in _SSE_OPENINGS):
        shown = printable(start.decode(errors="replace"))
        raise malformed(f"the {api} reply", f"is not an event stream: {shown}")


def openai_overflow(message: str, field: str) -> JsonObject:
    return {"error": {**openai_error(400, message)["error"], "param": field, "code": TOO_LONG}}


def openai_error(status: int, message: str) -> JsonObject:
    kind = (
        "server_error" if status >= 500 else "rate_limit_error" if status == 429 else "invalid_request_error"
    )
    return {"error": {"message": message, "type": kind, "param": None, "code": _OPENAI_CODES.get(status)}}
