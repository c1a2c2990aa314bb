"""OpenAI Responses."""

from collections.abc import Iterable, Iterator

from snapshot.base.jsonio import Json, JsonObject
from snapshot.model.wires import replies, responses_reader, responses_request, sse
from snapshot.model.wires import responses_items as items
from snapshot.model.wires.fields import text_at
from snapshot.model.wires.replies import Piece, Reply, Usage, openai_error
from snapshot.model.wires.responses_items import CALL_KEYS, NAME, PARTS
from snapshot.model.wires.responses_reader import EVENTS
from snapshot.model.wires.wire import Request
from snapshot.session.chunks import Chunk


class Responses:
    name = NAME

    def serves(self, path: str) -> bool:
        return path.endswith("/responses")

    def read_request(self, path: str, body: Json) -> Request:
        return responses_request.read(body)

    def write_stream(self, chunks: list[Chunk], request: Request) -> Iterator[bytes]:
        return _frames(_events(Reply(chunks, NAME), request))

    def write_body(self, chunks: list[Chunk], request: Request) -> Json:
        return _response(Reply(chunks, NAME), request)

    def read_echo(self, body: Json) -> Request:
        return responses_request.read({"model": "", "input": body["output"]})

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
