"""The plainest entry of `script.yml` that is served just as a given reply is."""

from dataclasses import replace
from itertools import count, product

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.formats import chunks
from snapshot.formats.chunks import Block, Chunk
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.script import ScriptEntry
from snapshot.model import delivery
from snapshot.model.wires import WIRES
from snapshot.suite import script_file

_REQUEST = ModelRequest("model", True, None, [], [], {"stream_options": {"include_usage": True}})


def plain(entry: ScriptEntry) -> ScriptEntry:
    """The same words and calls, each in one piece and with its JSON as a script writes it."""
    stream = [one for one in chunks.reconcile(entry.chunks) if one["type"] in ("usage", "finish")]
    blocks = list(chunks.blocks(entry.chunks).values())
    for n, block in enumerate(blocks):
        if block["type"] == "tool-call" and (value := _mapping(block)) is not None:
            blocks[n] = {**block, "arguments": script_file.as_json_text(value)}
    return entry if entry.kind == "hang" else replace(entry, chunks=chunks.reply(blocks)[:-1] + stream)


def _mapping(call: Block) -> JsonObject | None:
    return None if call.get("custom") else jsonio.object_in(call["arguments"])


def of(entry: ScriptEntry, first_id: int, by_bytes: bool) -> JsonObject:
    """`first_id` is the number that the script would give this reply's first call.

    With `by_bytes`, only what goes over the wire must be the same. The wire log keeps the chunks themselves.
    """
    planned = delivery.plan(entry)
    ending: JsonObject = {"hang": True, "cancel": False} if planned.ending == "hang" else {}
    wanted = _served(planned, by_bytes)
    for in_pieces, with_usage in product((False, True), repeat=2):
        written = _content(planned.chunks, first_id, in_pieces) | _end(planned, with_usage) | ending
        if not list(script_file.SCRIPT.check([written], ())):
            again = ScriptEntry("hang" if ending else "chunks", script_file.stream(written, count(first_id)))
            if jsonio.same(_served(delivery.plan(again), by_bytes), wanted):
                return written
    return {"chunks": planned.logged, **ending}


def _served(planned: delivery.Delivery, by_bytes: bool) -> Json:
    if not by_bytes:
        return [planned.ending, planned.logged]
    # A wire opens a call with an empty delta of its own, which such an agent has logged as one more.
    stream = [c for c in planned.chunks if c["type"] not in chunks.DELTA_TYPES or c[chunks.delta_field(c)]]
    sent = [b"".join(wire.write_stream(stream, _REQUEST)).decode(errors="replace") for wire in WIRES]
    failure = planned.failure or {}
    told = delivery.status_of(failure), failure.get("message"), delivery.headers_of(failure)
    return [planned.ending, sent, list(told) if planned.ending in ("status", "error") else None]


def _content(stream: list[Chunk], first_id: int, in_pieces: bool) -> JsonObject:
    def text(index: int, block: Block) -> Json:
        deltas = [one for one in stream if one["type"] in chunks.DELTA_TYPES and one["index"] == index]
        pieces = [piece for one in deltas if (piece := one[chunks.delta_field(one)])]
        return pieces if in_pieces and len(pieces) > 1 else block.get(chunks.block_field(block), "")

    found: JsonObject = {}
    calls: list[JsonObject] = []
    for index, block in chunks.blocks(stream).items():
        if block["type"] == "tool-call":
            calls.append(_call(block, text(index, block), f"call_{first_id + len(calls)}"))
        else:
            found[block["type"]] = text(index, block)
    return found | (calls[0] if len(calls) == 1 else {"calls": calls} if calls else {})


def _call(block: Block, written: Json, usual_id: str) -> JsonObject:
    if (value := _mapping(block)) is not None and script_file.as_json_text(value) == written:
        written = value
    named = {key: block[key] for key in ("namespace", "id") if block.get(key, usual_id) != usual_id}
    given = {"input" if block.get("custom") else "arguments": written} if written != {} else {}
    return {"tool": block["name"], **named, **given}


def _end(planned: delivery.Delivery, with_usage: bool) -> JsonObject:
    counts = next((one["usage"] for one in planned.chunks if one["type"] == "usage"), {})
    counts = {key: value for key, value in counts.items() if key != "totalTokens"}
    found: JsonObject = {"usage": counts} if counts and with_usage else {}
    if planned.failure is not None and planned.ending != "finish":
        error = {key: planned.failure[key] for key in ("code", "message", "status") if key in planned.failure}
        headers = delivery.headers_of(planned.failure)
        return found | {"error": error | ({"headers": headers} if headers else {})}
    kind = dig(planned.chunks, -1, "reason", "kind")
    usual = (
        "tool-calls"
        if any(b["type"] == "tool-call" for b in chunks.blocks(planned.chunks).values())
        else "stop"
    )
    return found | ({} if kind in (None, usual) else {"finish": kind})
