"""Stream chunks: the provider-neutral form of one model reply, and its packed spelling in a log.

Packing loses nothing but clocks. Where a block's deltas and its `block-end` disagree, the end is the truth.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Required, TypeAlias, TypedDict, cast

from snapshot.base.jsonio import Json, JsonObject, dig, objects

Block: TypeAlias = JsonObject  # open-ended: each provider adds kinds and fields
DeltaType = Literal["text-delta", "reasoning-delta", "tool-call-delta"]
DeltaField = Literal["text", "argumentsDelta"]


class Chunk(TypedDict, total=False):
    """Stays a mapping: a log's chunks keep their key order and any fields that are not listed here."""

    type: Required[DeltaType | Literal["block-start", "block-end", "usage", "finish"]]
    index: int  # of the block that it starts, adds to or ends
    blockType: str
    text: str
    id: str
    name: str
    argumentsDelta: str
    block: Block
    usage: JsonObject
    reason: JsonObject
    native: JsonObject  # the finish, in the provider's own terms


class _Delta(NamedTuple):
    block: str  # the type of block that it adds to
    field: DeltaField
    run: str  # the type of a packed run of them
    members: str  # that run's list of texts


_DELTAS: dict[str, _Delta] = {
    "text-delta": _Delta("text", "text", "text-chunks", "texts"),
    "reasoning-delta": _Delta("reasoning", "text", "reasoning-chunks", "texts"),
    "tool-call-delta": _Delta("tool-call", "argumentsDelta", "tool-call-chunks", "args"),
}
_DELTA_OF_BLOCK = {row.block: delta for delta, row in _DELTAS.items()}
_DELTA_OF_RUN = {row.run: delta for delta, row in _DELTAS.items()}

_RUN_ONLY = ("type", "time0", "dt", "turn", "step")  # a run's other fields are those of each delta
_BLOCK_FIELDS = {"tool-call": ("id", "name", "arguments"), "text": ("text",), "reasoning": ("text",)}
# Chunk type -> the members that it needs, and their types.
_NEEDED: dict[str, dict[tuple[str, ...], type]] = {
    **{kind: {("index",): int, (row.field,): str} for kind, row in _DELTAS.items()},
    "block-start": {("index",): int, ("blockType",): str},
    "block-end": {("index",): int, ("block", "type"): str},
    "usage": {("usage", "inputTokens"): int, ("usage", "outputTokens"): int},
    "finish": {("reason", "kind"): str},
}

UNNAMED = "unnamed_"  # begins the id of a call that the provider gave none
OVERFLOW = "CONTEXT_WINDOW_EXCEEDED"

DELTA_TYPES = tuple(_DELTAS)
RUN_TYPES = tuple(_DELTA_OF_RUN)
CHUNK_TYPES = tuple(_NEEDED)


def delta_field(chunk: Chunk) -> DeltaField:
    """The field that holds a delta's text."""
    return _DELTAS[chunk["type"]].field


def with_text(chunk: Chunk, text: str) -> Chunk:
    return cast(Chunk, {**chunk, delta_field(chunk): text})


def run_field(run_type: str) -> str:
    """The field that holds a packed run's texts."""
    return _DELTAS[_DELTA_OF_RUN[run_type]].members


def block_field(block: Block) -> str:
    """The field that a block's deltas add up to."""
    return "arguments" if block["type"] == "tool-call" else "text"


def first_delta(run_type: str, run: JsonObject) -> Chunk:
    """The first delta of a packed run. Raises ValueError if the run is malformed."""
    kind, field = _DELTA_OF_RUN[run_type], run_field(run_type)
    members = run.get(field)
    if not (isinstance(members, list) and set(map(type, members)) == {str}):
        raise ValueError(f"{run_type} must hold a non-empty list of strings in {field}")
    shared = {key: value for key, value in run.items() if key not in _RUN_ONLY and key != field}
    return cast(Chunk, {"type": kind, **shared, _DELTAS[kind].field: members[0]})


def expand_run(run_type: str, run: JsonObject) -> list[Chunk]:
    """The deltas of a packed run. Raises ValueError if it is malformed."""
    first = first_delta(run_type, run)
    return [with_text(first, member) for member in run[run_field(run_type)]]


def _members(stream: Json) -> list[JsonObject]:
    if not isinstance(stream, list):
        raise ValueError("stream must be an array")
    for member in stream:
        kind = dig(member, "type")
        if kind not in RUN_TYPES and not (kind == "chunk" and isinstance(member.get("chunk"), dict)):
            raise ValueError("a stream member must be a chunk or a packed run")
    return stream


def unpack(stream: Json) -> list[Chunk]:
    """The chunks of an event's `data.stream`. Raises ValueError if it is malformed."""
    chunks: list[Chunk] = []
    for member in _members(stream):
        chunks += [member["chunk"]] if member["type"] == "chunk" else expand_run(member["type"], member)
    return chunks


def _is_packable(chunk: Chunk) -> bool:
    """Whether a run can say all that this chunk does."""
    if chunk["type"] not in _DELTAS:
        return False
    own = ("type", "index", delta_field(chunk))
    return all(key in own or (key in ("id", "name") and value) for key, value in chunk.items())


def pack(chunks: Iterable[Chunk]) -> list[JsonObject]:
    """The `data.stream` of these chunks, with every clock at zero."""
    stream: list[JsonObject] = []
    last: Chunk | None = None
    for chunk in chunks:
        if not _is_packable(chunk):
            stream.append({"type": "chunk", "time": 0, "chunk": chunk})
            last = None
            continue
        _, field, run_type, members = _DELTAS[chunk["type"]]
        before, last = last, with_text(chunk, "")
        if before == last:
            stream[-1]["dt"].append(0)
            stream[-1][members].append(chunk[field])
        else:
            call: JsonObject = {key: chunk.get(key) for key in ("id", "name") if key in chunk}
            opening = {"type": run_type, "time0": 0, "index": chunk["index"], "dt": []}
            stream.append({**opening, **call, members: [chunk[field]]})
    return stream


def check(chunk: Json) -> None:
    """Raise ValueError unless a wire can serve this chunk."""
    kind = chunk.get("type")
    if kind not in CHUNK_TYPES:
        raise ValueError("a chunk must have a known StreamChunk type")
    needed = list(_NEEDED[kind].items())
    if kind == "block-end":
        needed += ((("block", key), str) for key in _BLOCK_FIELDS.get(str(dig(chunk, "block", "type")), ()))
    elif kind in _DELTAS:
        needed += (((key,), str) for key in ("id", "name") if chunk.get(key) is not None)
    for path, expected in needed:
        if type(dig(chunk, *path)) is not expected:
            what = "an integer" if expected is int else "a string"
            raise ValueError(f"a {kind} chunk must have {what} in {'.'.join(path)}")


def check_stream(stream: Json) -> None:
    """Raise ValueError unless a wire can serve this `data.stream`."""
    for member in _members(stream):
        check(member["chunk"] if member["type"] == "chunk" else first_delta(member["type"], member))


def blocks(chunks: Iterable[Chunk]) -> dict[int, Block]:
    """Each block by index, in order of appearance. One that never ended is built from its deltas."""
    found: dict[int, Block] = {}
    pieces: dict[int, list[str]] = {}
    for chunk in chunks:
        if chunk["type"] == "block-start":
            found[chunk["index"]] = {"type": chunk["blockType"]}
            pieces[chunk["index"]] = []
        elif chunk["type"] == "block-end":
            found[chunk["index"]] = chunk["block"]
            pieces.pop(chunk["index"], None)
        elif chunk["type"] in _DELTAS:
            block = found.get(chunk["index"], {"type": _DELTAS[chunk["type"]].block})
            found[chunk["index"]] = {**{k: v for k in ("id", "name") if (v := chunk.get(k))}, **block}
            pieces.setdefault(chunk["index"], []).append(chunk[delta_field(chunk)])
    for index, texts in pieces.items():
        block = found[index]
        call = {"id": "", "name": ""} if block["type"] == "tool-call" else {}
        found[index] = {"type": block["type"], **call, **block, block_field(block): "".join(texts)}
    return found


def delta(index: int, block: Block, text: str) -> Chunk:
    """A delta that adds `text` to `block`."""
    kind = _DELTA_OF_BLOCK[block["type"]]
    call = {"id": block["id"], "name": block["name"]} if block["type"] == "tool-call" else {}
    return cast(Chunk, {"type": kind, "index": index, **call, _DELTAS[kind].field: text})


def _adds_up(streamed: Block | None, block: Block) -> bool:
    if block["type"] not in _DELTA_OF_BLOCK:
        return streamed is None
    whole = block[block_field(block)]
    if streamed is None or streamed["type"] != block["type"]:
        return streamed is None and not whole and block["type"] != "tool-call"
    # An agent closes a call that streamed no arguments with `{}`.
    joined = streamed[block_field(block)]
    return bool(joined == whole or (block["type"], joined, whole) == ("tool-call", "", "{}"))


def reconcile(chunks: list[Chunk]) -> list[Chunk]:
    """Give each block a start, and deltas that join to its `block-end`, which is the truth."""
    ended = {chunk["index"]: chunk["block"] for chunk in chunks if chunk["type"] == "block-end"}
    streamed = blocks(chunk for chunk in chunks if chunk["type"] in _DELTAS)
    stale = {index for index, block in ended.items() if not _adds_up(streamed.get(index), block)}
    result: list[Chunk] = []
    started: set[int] = set()
    for chunk in chunks:
        if chunk["type"] in ("usage", "finish"):
            result.append(chunk)
            continue
        index = chunk["index"]
        if index not in started:
            started.add(index)
            kind = (ended.get(index) or streamed.get(index) or {"type": chunk.get("blockType")})["type"]
            result.append({"type": "block-start", "index": index, "blockType": kind})
            if index in stale and kind in _DELTA_OF_BLOCK:
                result.append(delta(index, ended[index], ended[index][block_field(ended[index])]))
        if chunk["type"] == "block-end" or (chunk["type"] in _DELTAS and index not in stale):
            result.append(chunk)
    return result


def reply(content: Json, usage: JsonObject | None = None, finish: str = "") -> list[Chunk]:
    """A whole reply made of these blocks, one delta each."""
    content = objects(content)
    ends = [Chunk(type="block-end", index=index, block=block) for index, block in enumerate(content)]
    calls = any(block.get("type") == "tool-call" for block in content)
    counts = [Chunk(type="usage", usage=usage)] if usage else []
    reason = {"kind": finish or ("tool-calls" if calls else "stop")}
    return [*reconcile(ends), *counts, {"type": "finish", "reason": reason}]
