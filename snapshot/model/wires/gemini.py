"""Google's Gemini API.

A stream is a run of parts with nothing to mark where a block ends. Adjacent parts of one kind are one block,
up to a part that carries more than text, such as a signature. A function call is written whole.
"""

import re
from collections.abc import Iterator
from urllib.parse import parse_qs

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, objects
from snapshot.formats import joined_strings
from snapshot.formats.chunks import UNNAMED, Block, Chunk
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.responses import as_text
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
from snapshot.model.wires.gemini_arguments import StreamedCall, is_partial
from snapshot.model.wires.replies import Piece, Usage, WireReply, opaque

_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}
NAME = "gemini"

STREAM = ":streamGenerateContent"

_ROLES = {"user": "user", "model": "assistant", "function": "user", "tool": "user", "system": "system"}


class Gemini:
    name = NAME
    overflows_in_stream = False

    def serves(self, path: str) -> bool:
        return path.endswith((":generateContent", STREAM))

    def read_request(self, path: str, body: Json) -> ModelRequest:
        fields = Fields(body, "request")
        path = path.partition("?")[0]
        model = path.rpartition(":")[0].rpartition("/")[2]
        messages = requests.flattened(fields.each("contents", _message, required=True))
        tools = [
            tool for place, group in enumerate(fields.children("tools")) for tool in _tools(group, place)
        ]
        call = model, path.endswith(STREAM)
        return requests.assemble(
            call, fields, _prompt(fields) + messages, tools, {"field": "systemInstruction"}
        )

    def write_stream(self, chunks: list[Chunk], request: ModelRequest) -> Iterator[bytes]:
        reply = WireReply(chunks, NAME)
        parts = _parts(reply, request, whole=False)
        # As from the provider, the last part comes with the finish reason.
        for part in parts[:-1] if reply.finished else parts:
            yield sse.json_frame(_response([part], request))
        if reply.finished:
            yield sse.json_frame(_last_response(parts[-1:], reply, request))

    def write_body(self, chunks: list[Chunk], request: ModelRequest) -> Json:
        reply = WireReply(chunks, NAME)
        return _last_response(_parts(reply, request, whole=True), reply, request)

    def read_echo(self, body: Json) -> ModelRequest:
        return self.read_request("", {"contents": [one["content"] for one in body.get("candidates", ())]})

    def write_error(self, status: int, message: str) -> Json:
        name = _STATUSES.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}

    def write_overflow(self, message: str) -> Json:
        usual = "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576)."
        return self.write_error(400, message or usual)

    def write_failure(self, error: Json, request: ModelRequest, sent: int) -> bytes:
        """The provider sends it bare, and its SDK takes an event for one more part of the reply."""
        return jsonio.encode(error) + b"\n"

    def read_stream(self, data: bytes) -> list[Chunk]:
        bare = jsonio.object_in("".join(joined_strings.events(as_text(data))[-1:]))
        frames = [*replies.payloads(data, "Gemini", _is_response)[0], *filter(None, [bare])]
        return _Reader().read(frames, "frame", whole=False)

    def read_body(self, body: Json) -> list[Chunk]:
        frames = [one for one in objects(jsonio.as_list(body)) if _is_response(one)]
        if not frames:
            raise malformed("the Gemini reply", "has no candidates")
        return _Reader().read(frames, "reply", whole=not isinstance(body, list))


def wants_array(target: str, accepted: str) -> bool:
    """Of a call for a stream. Without `alt=sse`, the provider sends its frames as one JSON array."""
    path, _, query = target.partition("?")
    asked = parse_qs(query)
    is_sse = "sse" in asked.get("alt", []) + asked.get("$alt", []) or "text/event-stream" in accepted
    return path.endswith(STREAM) and not is_sse


def _parts(reply: WireReply, request: ModelRequest, *, whole: bool) -> list[JsonObject]:
    parts = []
    for index, piece in enumerate(reply.pieces):
        block = piece.block
        if block["type"] not in replies.STREAMED:
            parts.append(replies.own_value(block, NAME))
        elif block["type"] != "tool-call":
            thought = {"thought": True} if block["type"] == "reasoning" else {}
            *texts, last = [block["text"]] if whole or not piece.deltas else piece.deltas
            parts += [{"text": text, **thought} for text in texts]
            parts.append({**_carried(block), "text": last, **thought})
        # A call whose arguments are cut off or broken has no form here.
        elif not replies.is_broken_call(block) and (piece.ended or block["arguments"]):
            call = _call(block, f"call_{replies.serial(request)}_{index}")
            parts.append({**_carried(block), "functionCall": call})
    return parts


def _carried(block: Block) -> JsonObject:
    extra = filled(object_at(block, "extra"), "functionCall", "text", "thought")
    return {**extra, **present(thoughtSignature=text_at(block, "thoughtSignature") or None)}


def _call(block: Block, fallback_id: str) -> JsonObject:
    """Without an id, a client makes one up from its clock."""
    own = {"id": block["id"] or fallback_id, "name": block["name"], "args": replies.arguments_object(block)}
    return {**object_at(block, "extra", "functionCall"), **own}


def _response(parts: list[JsonObject], request: ModelRequest, **candidate: Json) -> JsonObject:
    return {
        "candidates": [{**candidate, "content": {"role": "model", "parts": parts}, "index": 0}],
        "modelVersion": request.model,
        "responseId": replies.serial(request),
    }


def _last_response(parts: list[JsonObject], reply: WireReply, request: ModelRequest) -> JsonObject:
    response = _response(parts or [{"text": ""}], request)
    if "promptFeedback" in reply.native and not parts:
        del response["candidates"]
        response["promptFeedback"] = reply.native["promptFeedback"]
    else:
        response["candidates"][0] |= {**_stop(reply), **filled(reply.native, "promptFeedback")}
    return {**response, "usageMetadata": _write_usage(reply.usage)} if reply.usage else response


def _stop(reply: WireReply) -> JsonObject:
    if reply.kind == "max-tokens":
        return {"finishReason": "MAX_TOKENS"}
    for call in (piece.block for piece in reply.pieces if replies.is_broken_call(piece.block)):
        message = f"Malformed function call: {call['name']}({call['arguments']})"
        return {"finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": message}
    return {"finishReason": "STOP"}


def _write_usage(usage: Usage) -> JsonObject:
    return present(
        promptTokenCount=usage.prompt,
        candidatesTokenCount=max(usage.output - (usage.reasoning or 0), 0),
        totalTokenCount=usage.prompt + usage.output,
        cachedContentTokenCount=usage.cache_read,
        thoughtsTokenCount=usage.reasoning,
    )


def _read_usage(counts: JsonObject) -> Usage:
    thoughts = integer_at(counts, "thoughtsTokenCount")
    output = (integer_at(counts, "candidatesTokenCount") or 0) + (thoughts or 0)
    cached = integer_at(counts, "cachedContentTokenCount")
    return Usage.of_prompt(integer_at(counts, "promptTokenCount"), output, cached, None, thoughts)


def _is_response(frame: JsonObject) -> bool:
    return any(frame.get(key) for key in ("candidates", "promptFeedback", "usageMetadata", "error"))


def _is_open_text(block: Block) -> bool:
    return block.keys() == {"type", "text"}


class _Reader:
    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._usage: Usage | None = None
        self._stop: JsonObject = {}
        self._call: StreamedCall | None = None  # whose arguments are still coming

    def read(self, frames: list[JsonObject], where: str, *, whole: bool) -> list[Chunk]:
        for frame in frames:
            self._read_frame(Fields(frame, where))
            if frame.get("error"):
                return self._result(replies.failure(frame["error"]), whole)
        return self._result(None, whole)

    def _read_frame(self, frame: Fields) -> None:
        for candidate in frame.first_alternatives("candidates"):
            for part in candidate.optional("content").children("parts"):
                self._take(part)
            if text_at(candidate.rest, "finishReason"):
                self._stop = filled(candidate.rest, "index", "content")
        if text_at(frame.rest, "promptFeedback", "blockReason"):
            self._stop = {"promptFeedback": frame.rest["promptFeedback"]}
        if counts := frame.take("usageMetadata", dict):
            self._usage = _read_usage(counts)

    def _take(self, part: Fields) -> None:
        call = part.rest.get("functionCall")
        if isinstance(call, dict) and (self._call or is_partial(call)):
            self._call = self._call or StreamedCall()
            self._call.add(part.rest)
            if not self._call.ended:
                return
            part, self._call = Fields(self._call.part, part.where), None
        self._read_part(part)

    def _read_part(self, part: Fields) -> None:
        said = filled(part.rest)
        if said.get("thought") is False:
            del said["thought"]
        if call := object_at(said, "functionCall"):
            made_up = f"{UNNAMED}{len(self._pieces)}"
            said["functionCall"] = {"id": made_up, "args": {}, **filled(call)}
            self._pieces.append(Piece(read_part(Fields(said, part.where))))
        elif isinstance(part.rest.get("text"), str) or said.keys() <= {"thought", "thoughtSignature"}:
            self._add_text(read_part(Fields({"text": "", **said}, part.where)))
        else:
            self._pieces.append(Piece(opaque(NAME, part.rest)))

    def _add_text(self, block: Block) -> None:
        if not block["text"] and _is_open_text(block):
            return
        last = self._pieces[-1] if self._pieces else None
        if last is None or last.block["type"] != block["type"] or not _is_open_text(last.block):
            last = Piece(block)
            self._pieces.append(last)
        last.block = block
        last.deltas += filter(None, [block["text"]])

    def _result(self, failure: Chunk | None, whole: bool) -> list[Chunk]:
        for piece in (piece for piece in self._pieces if "text" in piece.block):
            piece.block = piece.joined()
            if whole:
                piece.deltas = []
        end = failure or (self._finish() if self._stop or whole else None)
        if (end is None or failure) and self._pieces and _is_open_text(self._pieces[-1].block):
            self._pieces[-1].ended = False
        return replies.to_chunks(self._pieces, self._usage, end)

    def _finish(self) -> Chunk:
        reason = self._stop.get("finishReason")
        native = filled(self._stop, "finishReason") if reason in ("STOP", "MAX_TOKENS") else self._stop
        calls = any(piece.block["type"] == "tool-call" for piece in self._pieces)
        kind = "max-tokens" if reason == "MAX_TOKENS" else "tool-calls" if calls else "stop"
        return replies.finish(kind, NAME, native)


def _key(owner: Fields, *names: str) -> str:
    """Which of these fields the object has. The API takes each in snake case too."""
    spellings = [key for name in names for key in (name, re.sub("([A-Z])", r"_\1", name).lower())]
    return next((key for key in spellings if owner.rest.get(key) is not None), names[0])


def _prompt(body: Fields) -> list[JsonObject]:
    key = _key(body, "systemInstruction")
    if body.rest.get(key) is None:
        return []
    if isinstance(body.rest[key], str):
        return [{"field": key, "form": "string", "content": [{"type": "text", "text": body.need(key, str)}]}]
    prompt = body.child(key)
    prompt.expect("role", "user")
    return [prompt.onto({"field": key, "content": [read_part(part) for part in prompt.children("parts")]})]


def _message(message: Fields) -> requests.Split:
    spelled = message.rest.get("role") or "user"
    if not isinstance(spelled, str) or spelled not in _ROLES:
        raise malformed(f"{message.where}.role", "must be user or model")
    role = _ROLES[spelled]
    message.expect("role", "model" if role == "assistant" else role)
    blocks = [(_user_part if role == "user" else read_part)(part) for part in message.children("parts")]
    return requests.split_results(message.onto({"role": role, "content": blocks}))


def _user_part(part: Fields) -> JsonObject:
    if part.rest.get("functionResponse") is None:
        return read_part(part)
    result = part.child("functionResponse")
    blocks = _sent_result(result) + [read_part(media) for media in result.children("parts")]
    found: JsonObject = {"role": "tool", "content": blocks, "toolCallId": result.take("id", str)}
    if result.rest.get("response") == "error":
        found["isError"] = True
    part.keep("functionResponse", result)
    return part.onto(found)


def _sent_result(result: Fields) -> list[Block]:
    """A lone string is given as it is: written as JSON, the paths in it would be hard to recognise."""
    if result.rest.get("response") is None:
        result.rest.setdefault("response", ABSENT)
        return []
    response = result.need("response", dict)
    key = next((key for key in ("output", "error", "result") if response.keys() == {key}), "")
    if not isinstance(response.get(key), str) or not key:
        key = "json"
    if key != "output":
        result.rest["response"] = key
    return [{"type": "text", "text": jsonio.dumps(response) if key == "json" else response[key]}]


def read_part(part: Fields) -> Block:
    """A part. Replies are read by this too, so that an echoed block equals the served one."""
    call = part.rest.get("functionCall")
    if isinstance(call, dict) and (is_partial(call) or not call):  # a piece of a streamed one
        return opaque(NAME, part.rest)
    if call is not None:
        block = _sent_call(part)
    elif part.rest.get("text") is not None:
        is_thought = part.rest.get("thought") is True and part.rest.pop("thought")
        block = {"type": "reasoning" if is_thought else "text", "text": part.need("text", str)}
    else:
        return _media(part)
    if signature := part.take("thoughtSignature", str):
        block["thoughtSignature"] = signature
    return part.onto(block)


def _sent_call(part: Fields) -> Block:
    call = part.child("functionCall")
    block = {"type": "tool-call", "id": call.take("id", str), "name": call.need("name", str)}
    has_arguments = call.rest.setdefault("args", ABSENT) not in (None, ABSENT)
    arguments = call.need("args", dict) if has_arguments else {}
    part.keep("functionCall", call)
    return {**block, "arguments": jsonio.dumps(arguments)}


def _media(part: Fields) -> Block:
    key = _key(part, "inlineData")
    media_type = text_at(part.rest, key, "mimeType") or text_at(part.rest, key, "mime_type")
    block = requests.inline(part, (key, "data"), media_type or "application/octet-stream")
    return block or opaque(NAME, part.rest)


def _tools(group: Fields, place: int) -> list[JsonObject]:
    """The functions of one group, then its built-in tools, such as `googleSearch`."""
    key = _key(group, "functionDeclarations")
    origin: JsonObject = {"group": place} if place else {}
    spelling = {} if key == "functionDeclarations" else {"field": key}
    found = [{**_function(declared), **origin, **spelling} for declared in group.children(key)]
    if group.rest or not found:
        found.append({"name": next(iter(sorted(group.rest)), ""), "builtIn": group.rest, **origin})
    return found


def _function(declared: Fields) -> JsonObject:
    key = _key(declared, "parametersJsonSchema", "parameters")
    found = requests.tool(declared, key)
    if "parameters" in found and key != "parametersJsonSchema":
        found["schemaField"] = key
    return declared.onto(found)
