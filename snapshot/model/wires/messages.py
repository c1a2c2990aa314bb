"""Anthropic Messages."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, objects
from snapshot.formats import chunks as neutral
from snapshot.formats.chunks import Block, Chunk
from snapshot.formats.model_request import ModelRequest
from snapshot.model.wires import replies, requests, sse
from snapshot.model.wires.fields import (
    ABSENT,
    Fields,
    filled,
    integer_at,
    malformed,
    object_at,
    present,
    text_at,
)
from snapshot.model.wires.replies import Piece, Usage, WireReply, opaque

_REASONS = {"stop": "end_turn", "tool-calls": "tool_use", "max-tokens": "max_tokens"}
_KINDS = {reason: kind for kind, reason in _REASONS.items()} | {"model_context_window_exceeded": "max-tokens"}
# Neutral block type -> the type of its deltas and their text field.
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "tool-call": ("input_json_delta", "partial_json"),
}
_TEXT_KEYS = dict(_DELTAS.values())
_ERRORS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
NAME = "messages"
# Vertex counts tokens by a model of that name, and other publishers' models speak other wires.
_ON_VERTEX = re.compile(
    r"(?:/anthropic/models/(?!count-tokens:)|/models/claude)[^/]*:(?:streamR|r)awPredict\Z"
)

# A JSON string, even one that is never closed, or a mark between values.
_STRUCTURE = re.compile(r'"(?:[^"\\]|\\.)*+"?|[][{},]', re.DOTALL)

_ROLES = ("user", "assistant", "system", "developer")


class Messages:
    name = NAME
    overflows_in_stream = False

    def serves(self, path: str) -> bool:
        return path.endswith("/messages") or _ON_VERTEX.search(path) is not None

    def read_request(self, path: str, body: Json) -> ModelRequest:
        fields = Fields(body, "request")
        call = requests.model_and_stream(fields, path)
        prompt = requests.prompt_field(fields, "system", read_block)
        messages = requests.flattened(fields.each("messages", _message, required=True))
        tools = [
            tool.onto(requests.tool(tool, "input_schema", text_at(tool.rest, "type")))
            for tool in fields.children("tools")
        ]
        return requests.assemble(call, fields, prompt + messages, tools, {"field": "system"})

    def write_stream(self, chunks: list[Chunk], request: ModelRequest) -> Iterator[bytes]:
        return (sse.json_frame(event, event["type"]) for event in _events(_reply(chunks), request))

    def write_body(self, chunks: list[Chunk], request: ModelRequest) -> Json:
        reply = _reply(chunks)
        content = [_whole(piece.block) for piece in reply.pieces]
        stop = _stop(reply)
        # A body cannot hold broken JSON, so only this reason can tell that a call is not whole.
        if any(replies.is_broken_call(piece.block) for piece in reply.pieces):
            stop |= {"stop_reason": _REASONS["max-tokens"], **reply.native}
        return {**stop, **_head(request), "content": content, "usage": _write_usage(reply.usage)}

    def read_echo(self, body: Json) -> ModelRequest:
        return self.read_request(
            "", {"model": "", "messages": [{"role": "assistant", "content": body["content"]}]}
        )

    def write_error(self, status: int, message: str) -> Json:
        kind = _ERRORS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def write_overflow(self, message: str) -> Json:
        return self.write_error(400, message or "prompt is too long: 210000 tokens > 200000 maximum")

    def write_failure(self, error: Json, request: ModelRequest, sent: int) -> bytes:
        return sse.json_frame(error, "error")

    def read_stream(self, data: bytes) -> list[Chunk]:
        reader = _Reader()
        for frame in replies.payloads(data, "Messages", _is_event)[0]:
            if end := reader.read(Fields(frame, frame["type"])):
                return reader.result(end)
        return reader.result(None)

    def read_body(self, body: Json) -> list[Chunk]:
        if dig(body, "error"):
            return [replies.failure(body["error"])]
        fields = Fields(body, "reply")
        pieces = [Piece(_read_block(part)) for part in fields.children("content", required=True)]
        stop = {key: body.get(key) for key in ("stop_reason", "stop_sequence", "stop_details", "container")}
        return _name_once(replies.to_chunks(pieces, _read_usage(fields.take("usage", dict)), _finish(stop)))


def _reply(chunks: list[Chunk]) -> WireReply:
    reply = WireReply(chunks, NAME)
    # An agent's own log may keep the signatures in its finish chunk, one entry for each block.
    for piece, state in zip(reply.pieces, objects(dig(reply.finish, "replayState", "blocks")), strict=False):
        if piece.block["type"] == state.get("type") == "reasoning":
            piece.block = {"signature": state.get("signature"), **piece.block}
    for index, piece in reply.by_index.items():
        if piece.block["type"] == "tool-call":
            first = next((c for c in chunks if c["type"] == "tool-call-delta" and c["index"] == index), None)
            piece.deltas = _argument_deltas(piece, named=bool(dig(first, "name")))
    return reply


def _argument_deltas(piece: Piece, *, named: bool) -> list[str]:
    if piece.block.get("custom"):
        text = jsonio.dumps({"input": piece.block["arguments"]})
        return [text.removesuffix('"}') if piece.block.get("cut") else text]
    # A client turns the block's start into an empty first delta, and into `{}` if no other follows.
    if piece.deltas[:1] == [""] or (named and piece.ended and piece.deltas == ["{}"]):
        return piece.deltas[1:]
    return piece.deltas


def _head(request: ModelRequest) -> JsonObject:
    message_id = f"msg_{replies.serial(request)}"
    return {"id": message_id, "type": "message", "role": "assistant", "model": request.model}


def _events(reply: WireReply, request: ModelRequest) -> Iterator[JsonObject]:
    usage = _write_usage(reply.usage)
    so_far = {**filled(usage, "output_tokens_details"), "output_tokens": 0}
    blank: JsonObject = {"content": [], "stop_reason": None, "stop_sequence": None}
    yield {"type": "message_start", "message": {**_head(request), **blank, "usage": so_far}}
    for index, piece in enumerate(reply.pieces):
        start, deltas = _streamed(piece)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        if piece.ended and not _stays_open(piece.block, request):
            yield {"type": "content_block_stop", "index": index}
    if reply.finished:
        yield {"type": "message_delta", "delta": _stop(reply), "usage": usage}
        yield {"type": "message_stop"}


def _stays_open(block: Block, request: ModelRequest) -> bool:
    """Anthropic leaves a call open at the token limit. DeepSeek's own client refuses such a stream."""
    return block["type"] == "tool-call" and bool(block.get("cut")) and "claude" in request.model


def _whole(block: Block) -> JsonObject:
    extra = object_at(block, "extra")
    if block["type"] == "text":
        return {**extra, "type": "text", "text": block["text"]}
    if block["type"] == "reasoning":
        # None says that the recorded block had no such field, which the agent's log would show.
        signed = {} if block.get("signature", "") is None else {"signature": text_at(block, "signature")}
        return {**extra, "type": "thinking", "thinking": block["text"], **signed}
    if block["type"] == "tool-call":
        return {**extra, "type": "tool_use", "id": block["id"], "name": block["name"], "input": _input(block)}
    return replies.own_value(block, NAME)


def _input(call: Block) -> JsonObject:
    """Of arguments that break off, the members that were finished before that."""
    if (whole := replies.arguments_object(call)) is not None:
        return whole
    text, depth, end = "" if call.get("custom") else call["arguments"], 0, 0
    for mark in _STRUCTURE.finditer(text):
        depth += (mark[0] in "{[") - (mark[0] in "}]")
        if mark[0] == "," and depth == 1:
            end = mark.start()
    return jsonio.object_in(text + "}") or jsonio.object_in(text[:end] + "}") or {}


def _streamed(piece: Piece) -> tuple[JsonObject, list[JsonObject]]:
    """A block as it starts, and the deltas that complete it."""
    whole, kind = _whole(piece.block), piece.block["type"]
    if kind not in _DELTAS:
        if text_at(whole, "type").endswith("tool_use") and object_at(whole, "input"):
            arguments = jsonio.dumps(whole["input"])
            return {**whole, "input": {}}, [{"type": "input_json_delta", "partial_json": arguments}]
        return whole, []
    delta_type, key = _DELTAS[kind]
    deltas: list[JsonObject] = [{"type": delta_type, key: text} for text in piece.deltas]
    start = {**whole, "input": {}} if kind == "tool-call" else {**whole, key: ""}
    if kind == "reasoning" and whole.get("signature"):
        start["signature"] = ""
        deltas.append({"type": "signature_delta", "signature": whole["signature"]})
    if kind == "text" and (citations := objects(whole.get("citations"))):
        start["citations"] = []
        deltas[:0] = [{"type": "citations_delta", "citation": citation} for citation in citations]
    return start, deltas


def _stop(reply: WireReply) -> JsonObject:
    return {"stop_reason": _REASONS.get(reply.kind, "end_turn"), "stop_sequence": None, **reply.native}


def _finish(stop: JsonObject) -> Chunk:
    kind = _KINDS.get(text_at(stop, "stop_reason"), "stop")
    native = filled(stop, "stop_reason") if stop.get("stop_reason") == _REASONS[kind] else filled(stop)
    return replies.finish(kind, NAME, native)


def _write_usage(usage: Usage | None) -> JsonObject:
    """Clients require the counts, so a script without any gets zeros."""
    usage = usage or Usage()
    return present(
        input_tokens=usage.fresh,
        output_tokens=usage.output,
        cache_read_input_tokens=usage.cache_read,
        cache_creation_input_tokens=usage.cache_write,
        output_tokens_details=present(thinking_tokens=usage.reasoning) or None,
    )


def _read_usage(counts: JsonObject) -> Usage:
    return Usage(
        integer_at(counts, "input_tokens") or 0,
        integer_at(counts, "output_tokens") or 0,
        integer_at(counts, "cache_read_input_tokens"),
        integer_at(counts, "cache_creation_input_tokens"),
        integer_at(counts, "output_tokens_details", "thinking_tokens"),
    )


def _is_event(frame: JsonObject) -> bool:
    return text_at(frame, "type").startswith(("message_", "content_block_", "ping", "error"))


def _read_block(part: Fields) -> Block:
    """Like a request's block, but without the padding, and with any inline bytes, which must be served."""
    kind = text_at(part.rest, "type")
    blanks: dict[str, JsonObject] = {
        "text": {"text": ""},
        "thinking": {"thinking": "", "signature": ""},
        "tool_use": {"id": "", "name": "", "input": {}},
    }
    if kind not in blanks:
        return opaque(NAME, {"type": part.need("type", str), **part.rest})
    return read_block(Fields({**blanks[kind], **filled(part.rest)}, part.where))


def _name_once(chunks: list[Chunk]) -> list[Chunk]:
    """On this wire a call opens with an empty delta that names it, and no later delta does."""
    found: list[Chunk] = []
    for chunk in chunks:
        if chunk["type"] == "tool-call-delta":
            if found[-1]["type"] == "block-start":
                found.append({**chunk, "argumentsDelta": ""})
                if not chunk["argumentsDelta"]:
                    continue
            chunk = chunk.copy()
            chunk.pop("name", None)
        found.append(chunk)
    return found


@dataclass
class _Open:
    """A content block while its deltas arrive."""

    start: JsonObject
    texts: list[str] = field(default_factory=list)
    ended: bool = False

    def add(self, delta: Fields) -> None:
        kind = delta.take("type", str)
        if kind in _TEXT_KEYS:
            self.texts.append(delta.need(_TEXT_KEYS[kind], str))
        elif kind == "citations_delta":
            self.start["citations"] = [*objects(self.start.get("citations")), delta.need("citation", dict)]
        else:  # a signature, or a kind that is newer than this code
            for key, value in filled(delta.rest).items():
                self.start[key] = text_at(self.start, key) + value if isinstance(value, str) else value

    def piece(self) -> Piece:
        block, streamed = _read_block(Fields(self.start, "content_block")), "".join(self.texts)
        if block["type"] == "opaque":
            arguments = present(input=jsonio.object_in(streamed))
            return Piece(opaque(NAME, {**block["value"], **arguments}), ended=self.ended)
        if block["type"] == "tool-call":
            # With nothing streamed, the arguments are those that the block started with.
            texts = self.texts if streamed or not self.ended else [*self.texts, block["arguments"]]
            deltas = ["", *texts]
        else:
            deltas = [block["text"], *self.texts] if block["text"] else self.texts
        return Piece({**block, neutral.block_field(block): "".join(deltas)}, deltas, self.ended)


class _Reader:
    def __init__(self) -> None:
        self._blocks: dict[int, _Open] = {}
        self._counts: JsonObject = {}
        self._stop: JsonObject = {}

    def read(self, event: Fields) -> Chunk | None:
        """The finish, if this event ends the reply."""
        match event.rest["type"]:
            case "message_start":
                self._counts = filled(object_at(event.rest, "message", "usage"))
            case "content_block_start":
                self._blocks[event.need("index", int)] = _Open(event.child("content_block").rest)
            case "content_block_delta" if self._has_block(event.rest):
                self._started(event).add(event.child("delta"))
            case "content_block_stop":
                self._started(event).ended = True
            case "message_delta":
                self._stop |= filled(event.take("delta", dict))
                self._counts |= filled(event.take("usage", dict))
            case "message_stop":
                for block in self._blocks.values():
                    block.ended = True
                return _finish(self._stop)
            case "error":
                return replies.failure(event.rest.get("error"))
        return None

    def _has_block(self, event: JsonObject) -> bool:
        """A kind of delta that is newer than this code may belong to none."""
        return integer_at(event, "index") in self._blocks or text_at(event, "delta", "type") in _TEXT_KEYS

    def _started(self, event: Fields) -> _Open:
        index = event.need("index", int)
        if index not in self._blocks:
            raise malformed(event.where, f"is for block {index}, which never started")
        return self._blocks[index]

    def result(self, end: Chunk | None) -> list[Chunk]:
        pieces = [block.piece() for block in self._blocks.values()]
        # Half an opaque block cannot be served.
        pieces = [piece for piece in pieces if piece.ended or piece.block["type"] != "opaque"]
        usage = _read_usage(self._counts) if self._counts else None
        return _name_once(replies.to_chunks(pieces, usage, end))


def _message(message: Fields) -> requests.Split:
    role = requests.role_of(message, _ROLES)
    blocks = requests.content(message, "content", _user_part if role == "user" else read_block, ("parts",))
    return requests.split_results(message.onto({"role": role, "content": blocks}))


def _user_part(part: Fields) -> JsonObject:
    if part.rest.get("type") != "tool_result":
        return read_block(part)
    del part.rest["type"]
    result = {
        "role": "tool",
        "content": requests.content(part, "content", read_block, ("parts",)),
        "toolCallId": part.need("tool_use_id", str),
    }
    failed = {"isError": part.rest.pop("is_error")} if isinstance(part.rest.get("is_error"), bool) else {}
    return part.onto({**result, **failed})


def read_block(part: Fields) -> Block:
    """A content block. Replies are read by this too, so that an echoed block equals the served one."""
    kind = part.need("type", str)
    if kind == "text":
        return part.onto({"type": "text", "text": part.need("text", str)})
    if kind == "thinking":
        return _thinking(part)
    if kind == "tool_use":
        call = {"type": "tool-call", "id": part.need("id", str), "name": part.need("name", str)}
        return part.onto({**call, "arguments": jsonio.dumps(part.need("input", dict))})
    part.rest = {"type": kind, **part.rest}
    if text_at(part.rest, "source", "type") == "base64":
        media_type = text_at(part.rest, "source", "media_type") or "application/octet-stream"
        return requests.inline(part, ("source", "data"), media_type) or opaque(NAME, part.rest)
    return opaque(NAME, part.rest)


def _thinking(part: Fields) -> Block:
    block = {"type": "reasoning", "text": part.need("thinking", str)}
    if not isinstance(part.rest.get("signature"), str):
        part.rest.setdefault("signature", ABSENT)
    elif signature := part.rest.pop("signature"):
        block["signature"] = signature
    return part.onto(block)
