"""Reading an OpenAI Responses reply."""

from dataclasses import dataclass, field

from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.model.wires import replies
from snapshot.model.wires.fields import Fields, filled, integer_at, malformed, object_at, text_at
from snapshot.model.wires.replies import Piece, Usage
from snapshot.model.wires.responses_items import CALL_KEYS, NAME, PARTS, item_type, part_type, read_item
from snapshot.session.chunks import Block, Chunk

# The type of a part or a call -> what the names of its delta and done events start with.
EVENTS = {
    "output_text": "response.output_text",
    "refusal": "response.refusal",
    "summary_text": "response.reasoning_summary_text",
    "reasoning_text": "response.reasoning_text",
    "function_call": "response.function_call_arguments",
    "custom_tool_call": "response.custom_tool_call_input",
}
_DELTA_EVENTS = {f"{prefix}.delta": kind for kind, prefix in EVENTS.items()}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


@dataclass
class _Item:
    value: JsonObject = field(default_factory=dict)
    done: bool = False
    deltas: dict[tuple[str, int], list[str]] = field(default_factory=dict)  # by part type and index

    def pieces(self) -> list[Piece]:
        if not self.done:
            return self._unfinished()
        pieces = [Piece(block) for block in _blocks(self.value)]
        streams = list(self.deltas.items())
        for piece in (piece for piece in pieces if piece.block["type"] in replies.STREAMED):
            kind = item_type(self.value) if piece.block["type"] == "tool-call" else part_type(piece.block)
            place = next((place for place, (key, _) in enumerate(streams) if key[0] == kind), None)
            piece.deltas = [] if place is None else streams.pop(place)[1]
        return pieces

    def _unfinished(self) -> list[Piece]:
        if item_type(self.value) in CALL_KEYS:
            call = {"id": text_at(self.value, "call_id"), "name": text_at(self.value, "name")}
            texts = [text for deltas in self.deltas.values() for text in deltas]
            return [Piece({"type": "tool-call", **call}, texts, ended=False)]
        return [
            Piece(PARTS[kind][0], texts, False) for (kind, _), texts in self.deltas.items() if kind in PARTS
        ]


def _blocks(item: Json) -> list[Block]:
    """An item with a part that has no neutral form is kept whole."""
    blocks, _ = read_item(Fields(item, "item"))
    if all(block["type"] in replies.STREAMED for block in blocks):
        return blocks
    return [replies.opaque(NAME, item)] if item else []


class _Items:
    """The items of a stream. Not every server numbers them, so an event may name one by id, or not at all."""

    def __init__(self) -> None:
        self.all: list[_Item] = []
        self._known: dict[int | str, _Item] = {}

    def read(self, event: Fields) -> None:
        kind = event.rest["type"]
        if kind in ("response.output_item.added", "response.output_item.done"):
            item = self._find(event.rest, is_new=kind.endswith("added"))
            item.value, item.done = event.child("item").rest, kind.endswith("done")
        elif kind in ("response.content_part.added", "response.reasoning_summary_part.added"):
            self._deltas(event.rest, text_at(event.rest, "part", "type"))
        elif kind in _DELTA_EVENTS:
            self._deltas(event.rest, _DELTA_EVENTS[kind]).append(event.need("delta", str))

    def _deltas(self, event: JsonObject, kind: str) -> list[str]:
        index = integer_at(event, "summary_index") or integer_at(event, "content_index") or 0
        return self._find(event).deltas.setdefault((kind, index), [])

    def _find(self, event: JsonObject, *, is_new: bool = False) -> _Item:
        index, name = (
            integer_at(event, "output_index"),
            text_at(event, "item_id") or text_at(event, "item", "id"),
        )
        item = self._known.get(name if index is None else index)
        if item is None and index is None and not is_new and self.all and not self.all[-1].done:
            item = self.all[-1]
        if item is None or is_new:
            item = _Item()
            self.all.append(item)
        self._known |= {key: item for key in (index, name) if key is not None and key != ""}
        return item


def read_stream(data: bytes) -> list[Chunk]:
    items = _Items()
    for event in replies.payloads(data, "Responses", _is_event)[0]:
        if event["type"] == "error":
            error = object_at(event, "error") or filled(event, "type")
            return _chunks(items.all, {"status": "failed", "error": error})
        if event["type"] in _LAST_EVENTS:
            response = {**object_at(event, "response"), "status": event["type"].removeprefix("response.")}
            return _chunks(_completed(items.all, response), response)
        items.read(Fields(event, event["type"]))
    return replies.to_chunks((piece for item in items.all for piece in item.pieces()), None, None)


def read_body(body: Json) -> list[Chunk]:
    if not (dig(body, "error") or isinstance(dig(body, "output"), list)):
        raise malformed("the Responses reply", "has no output")
    return _chunks(_completed([], body), body)


def _is_event(frame: JsonObject) -> bool:
    return frame.get("type") == "error" or text_at(frame, "type").startswith("response.")


def _completed(items: list[_Item], response: JsonObject) -> list[_Item]:
    """The final response stands in for items that the stream did not finish. Some servers leave it empty."""
    for place, final in enumerate(Fields(response, "response").children("output")):
        if place == len(items):
            items.append(_Item())
        if not items[place].done:
            items[place].value, items[place].done = final.rest, True
    return items


def _chunks(items: list[_Item], response: JsonObject) -> list[Chunk]:
    pieces = [piece for item in items for piece in item.pieces()]
    counts = object_at(response, "usage")
    end = _finish(response, pieces)
    if end["reason"]["kind"] != "error":
        pieces = [piece if piece.ended else Piece(piece.joined(), piece.deltas) for piece in pieces]
    return replies.to_chunks(pieces, _usage(counts) if counts else None, end)


def _finish(response: JsonObject, pieces: list[Piece]) -> Chunk:
    if response.get("error") or response.get("status") == "failed":
        return replies.failure(response.get("error"))
    calls = any(piece.block["type"] == "tool-call" for piece in pieces)
    kind = "tool-calls" if calls else "stop"
    if response.get("status") != "incomplete":
        # This may tell a client to ask again without waiting for the user.
        turn = {"end_turn": response["end_turn"]} if isinstance(response.get("end_turn"), bool) else None
        return replies.finish(kind, NAME, turn)
    details = object_at(response, "incomplete_details")
    if details.get("reason") == "max_output_tokens":
        return replies.finish("max-tokens")
    return replies.finish(kind, NAME, {"status": "incomplete", "incomplete_details": details or None})


def _usage(counts: JsonObject) -> Usage:
    """This API always gives the details, so a zero says no more than a missing count."""
    return Usage.of_prompt(
        integer_at(counts, "input_tokens"),
        integer_at(counts, "output_tokens"),
        integer_at(counts, "input_tokens_details", "cached_tokens") or None,
        integer_at(counts, "input_tokens_details", "cache_write_tokens") or None,
        integer_at(counts, "output_tokens_details", "reasoning_tokens") or None,
    )
