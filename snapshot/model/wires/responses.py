"""OpenAI Responses."""

from collections.abc import Iterable, Iterator

from snapshot.base.jsonio import Json, JsonObject
from snapshot.model.wires import replies, requests, responses_reader, sse
from snapshot.model.wires import responses_items as items
from snapshot.model.wires.fields import Fields, object_at, text_at
from snapshot.model.wires.replies import Piece, Reply, Usage, opaque, openai_error
from snapshot.model.wires.responses_items import CALL_KEYS, NAME, PARTS, item_type, read_item, read_media
from snapshot.model.wires.responses_reader import EVENTS
from snapshot.model.wires.wire import Request
from snapshot.session.chunks import Block, Chunk

_ROLES = ("system", "developer", "user", "assistant")


class Responses:
    name = NAME

    def serves(self, path: str) -> bool:
        return path.endswith("/responses")

    def read_request(self, path: str, body: Json) -> Request:
        return _read_request(body)

    def write_stream(self, chunks: list[Chunk], request: Request) -> Iterator[bytes]:
        return _frames(_events(Reply(chunks, NAME), request))

    def write_body(self, chunks: list[Chunk], request: Request) -> Json:
        return _response(Reply(chunks, NAME), request)

    def read_echo(self, body: Json) -> Request:
        return _read_request({"model": "", "input": body["output"]})

    def write_error(self, status: int, message: str) -> Json:
        return openai_error(status, message)

    def write_failure(self, error: Json, request: Request, sent: int) -> bytes:
        cause = {"code": error["error"]["code"] or "server_error", "message": error["error"]["message"]}
        failed = {**_opening(request), "status": "failed", "error": cause}
        # Some clients listen for only one of the two.
        events = [
            {"type": "error", **cause, "param": None, **error},
            {"type": "response.failed", "response": failed},
        ]
        return b"".join(_frames(events, sent))

    def read_stream(self, data: bytes) -> list[Chunk]:
        return responses_reader.read_stream(data)

    def read_body(self, body: Json) -> list[Chunk]:
        return responses_reader.read_body(body)


def _frames(events: Iterable[JsonObject], first: int = 0) -> Iterator[bytes]:
    for number, event in enumerate(events, first):
        yield sse.json_frame({**event, "sequence_number": number}, event["type"])


def _groups(pieces: list[Piece]) -> list[list[Piece]]:
    """The pieces of each item."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        if groups and _same_item(groups[-1][0], piece):
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return groups


def _same_item(first: Piece, other: Piece) -> bool:
    kind, item_id = first.block["type"], text_at(first.block, "itemId")
    has_parts = kind in ("text", "reasoning") and bool(item_id)
    return has_parts and (kind, item_id) == (other.block["type"], other.block.get("itemId"))


def _item(group: list[Piece], index: int, request: Request, *, done: bool = True) -> JsonObject:
    return items.write_item([piece.block for piece in group], f"{replies.serial(request)}_{index}", done=done)


def _opening(request: Request) -> JsonObject:
    return {
        "id": f"resp_{replies.serial(request)}",
        "object": "response",
        "created_at": 0,
        "model": request.model,
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def _response(reply: Reply, request: Request) -> JsonObject:
    output = [_item(group, index, request) for index, group in enumerate(_groups(reply.pieces))]
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    stop = cut if reply.kind == "max-tokens" else {"status": "completed", **reply.native}
    return {**_opening(request), **stop, "output": output, "usage": _usage(reply.usage or Usage())}


def _usage(usage: Usage) -> JsonObject:
    """Clients require every count, so a missing one is zero."""
    cached = {"cached_tokens": usage.cache_read or 0, "cache_write_tokens": usage.cache_write or 0}
    return {
        "input_tokens": usage.prompt,
        "input_tokens_details": cached,
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning or 0},
        "total_tokens": usage.prompt + usage.output,
    }


def _events(reply: Reply, request: Request) -> Iterator[JsonObject]:
    yield {"type": "response.created", "response": _opening(request)}
    yield {"type": "response.in_progress", "response": _opening(request)}
    for index, group in enumerate(_groups(reply.pieces)):
        opening = _item(group, index, request, done=False)
        yield {"type": "response.output_item.added", "output_index": index, "item": opening}
        for event in _item_events(group):
            yield {**event, "output_index": index, "item_id": opening["id"]}
        if group[-1].ended:
            whole = _item(group, index, request)
            yield {"type": "response.output_item.done", "output_index": index, "item": whole}
    if reply.finished:
        response = _response(reply, request)
        last = "response.incomplete" if response["status"] == "incomplete" else "response.completed"
        yield {"type": last, "response": response}


def _item_events(group: list[Piece]) -> Iterator[JsonObject]:
    first = group[0]
    kind = items.block_item_type(first.block)
    if kind in CALL_KEYS:
        yield from ({"type": f"{EVENTS[kind]}.delta", "delta": text} for text in first.deltas)
        if first.ended:
            call = {"name": first.block["name"], CALL_KEYS[kind]: first.block["arguments"]}
            yield {"type": f"{EVENTS[kind]}.done", **call}
    elif kind and not (first.ended and items.has_no_parts([piece.block for piece in group])):
        counts = {"summary_index": 0, "content_index": 0}
        for piece in group:
            key = "summary_index" if items.part_type(piece.block) == "summary_text" else "content_index"
            yield from ({**event, key: counts[key]} for event in _part_events(piece))
            counts[key] += 1


def _part_events(piece: Piece) -> Iterator[JsonObject]:
    block, kind = piece.block, items.part_type(piece.block)
    holder = "response.reasoning_summary_part" if kind == "summary_text" else "response.content_part"
    required: JsonObject = {"logprobs": []} if kind == "output_text" else {}
    yield {"type": f"{holder}.added", "part": items.write_part(block, "")}
    yield from ({"type": f"{EVENTS[kind]}.delta", "delta": text, **required} for text in piece.deltas)
    if piece.ended:
        yield {"type": f"{EVENTS[kind]}.done", PARTS[kind][1]: block["text"], **required}
        yield {"type": f"{holder}.done", "part": items.write_part(block, block["text"])}


def _read_request(body: Json) -> Request:
    fields = Fields(body, "request")
    call = requests.model_and_stream(fields)
    prompt = requests.prompt_field(fields, "instructions", _part)
    tools = _tools(fields.children("tools"), {})
    messages: list[JsonObject] = []
    announcements = []
    for place, item in enumerate(_items(fields)):
        kind = item_type(item.rest)
        # Tools declared in the middle of the input belong with the others, where descriptions are digested.
        if kind in ("additional_tools", "tool_search_output"):
            tools += _tools(item.children("tools"), {"input": place})
        if kind == "additional_tools":
            announcements.append({"input": place, "item": item.rest})
        else:
            _add_item(messages, item, kind)
    if announcements:
        requests.add_config(fields, "additionalTools", announcements)
    messages = [_with_spelling(message) for message in messages]
    return requests.assemble(call, fields, prompt + messages, tools, {"field": "instructions"})


def _items(body: Fields) -> list[Fields]:
    if not isinstance(body.rest.get("input"), str):
        return body.children("input")
    text, body.rest["input"] = body.rest["input"], "string"
    parts = [{"type": "input_text", "text": text}]
    return [Fields({"type": "message", "role": "user", "content": parts}, "request.input")]


def _add_item(messages: list[JsonObject], item: Fields, kind: str) -> None:
    if kind == "message" and item.rest.get("role") != "assistant":
        role = requests.role_of(item, _ROLES)
        item.expect("type", "message")
        blocks = requests.content(item, "content", _part, ("parts",))
        messages.append(item.onto({"role": role, "content": blocks}))
    elif kind.endswith("_output"):
        messages.append(_result(item, kind))
    else:
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": [], "items": []})
        blocks, spelling = read_item(item)
        messages[-1]["content"] += blocks
        messages[-1]["items"].append(spelling)


def _with_spelling(message: JsonObject) -> JsonObject:
    """How the items were spelled goes on the message, so that its blocks stay those of the reply."""
    items = message.pop("items", [])
    return {**message, "extra": {"items": items}} if any(items) else message


def _result(item: Fields, kind: str) -> JsonObject:
    item.expect("type", "function_call_output")
    is_plain = kind in ("function_call_output", "custom_tool_call_output")
    call_id = item.need("call_id", str) if is_plain else item.take("call_id", str)
    if object_at(item.rest, "output"):
        blocks = [read_media(item.child("output"))]
        item.rest["output"] = "object"
    elif is_plain or isinstance(item.rest.get("output"), str):
        blocks = requests.content(item, "output", _part, ("string",))
    else:
        return {"role": "tool", "content": [opaque(NAME, item.rest)], "toolCallId": call_id}
    return item.onto({"role": "tool", "content": blocks, "toolCallId": call_id})


def _part(part: Fields) -> Block:
    if part.rest.get("type") not in ("input_text", "output_text", "text"):
        return read_media(part)
    part.expect("type", "input_text")
    return part.onto({"type": "text", "text": part.need("text", str)})


def _tools(declared: list[Fields], origin: JsonObject) -> list[JsonObject]:
    """A namespace is listed itself, for its description, and then its members."""
    found = []
    for tool in declared:
        kind = text_at(tool.rest, "type")
        members = tool.children("tools") if kind == "namespace" else []
        tool.expect("type", "function")
        own = requests.tool(tool, "parameters", "" if kind == "function" else kind)
        namespace = ".".join(filter(None, (origin.get("namespace"), own["name"])))
        found += [tool.onto({**own, **origin}), *_tools(members, {**origin, "namespace": namespace})]
    return found
