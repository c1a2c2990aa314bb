"""Stream chunks: the provider-neutral form of one model reply, and its packed spelling in a log."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from snapshot.base.jsonio import Json, JsonObject, dig, objects

Chunk: TypeAlias = JsonObject
Block: TypeAlias = JsonObject

# Delta type -> its block's type, its text field, its packed run's type and that run's list field.
_DELTAS = {
    "text-delta": ("text", "text", "text-chunks", "texts"),
    "reasoning-delta": ("reasoning", "text", "reasoning-chunks", "texts"),
    "tool-call-delta": ("tool-call", "argumentsDelta", "tool-call-chunks", "args"),
}
_DELTA_OF_BLOCK = {row[0]: delta for delta, row in _DELTAS.items()}
_DELTA_OF_RUN = {row[2]: delta for delta, row in _DELTAS.items()}

DELTA_TYPES = tuple(_DELTAS)
RUN_TYPES = tuple(_DELTA_OF_RUN)
CHUNK_TYPES = (*DELTA_TYPES, "block-start", "block-end", "usage", "finish")


def delta_field(chunk: Chunk) -> str:
    """The field that holds a delta's text."""
    return _DELTAS[chunk["type"]][1]


def run_field(run_type: str) -> str:
    """The field that holds a packed run's texts."""
    return _DELTAS[_DELTA_OF_RUN[run_type]][3]


def block_field(block: Block) -> str:
    """The field that a block's deltas add up to."""
    return "arguments" if block["type"] == "tool-call" else "text"


def expand_run(run_type: str, run: JsonObject) -> list[Chunk]:
    """The deltas of a packed run. Raises ValueError if it is malformed."""
    delta, field = _DELTA_OF_RUN[run_type], run_field(run_type)
    members = run.get(field)
    if not (isinstance(members, list) and members and all(isinstance(m, str) for m in members)):
        raise ValueError(f"{run_type} must hold a non-empty list of strings in {field}")
    shared: JsonObject = {key: run[key] for key in ("index", "id", "name") if key in run}
    return [{"type": delta, **shared, _DELTAS[delta][1]: member} for member in members]


def unpack(stream: Json) -> list[Chunk]:
    """The chunks of an event's `data.stream`. Raises ValueError if it is malformed."""
    if not isinstance(stream, list):
        raise ValueError("stream must be an array")
    chunks: list[Chunk] = []
    for member in stream:
        kind = dig(member, "type")
        if kind in RUN_TYPES:
            chunks += expand_run(kind, member)
        elif kind == "chunk" and isinstance(member.get("chunk"), dict):
            chunks.append(member["chunk"])
        else:
            raise ValueError("a stream member must be a chunk or a packed run")
    return chunks


def pack(chunks: Iterable[Chunk]) -> list[JsonObject]:
    """The `data.stream` of these chunks, with every clock at zero."""
    stream: list[JsonObject] = []
    for chunk in chunks:
        if chunk["type"] not in _DELTAS or "" in (chunk.get("id"), chunk.get("name")):
            stream.append({"type": "chunk", "time": 0, "chunk": chunk})
            continue
        _, field, run_type, members = _DELTAS[chunk["type"]]
        run = stream[-1] if stream else {}
        if run.get("type") == run_type and all(run.get(k) == chunk.get(k) for k in ("index", "id", "name")):
            run["dt"].append(0)
            run[members].append(chunk[field])
        else:
            call: JsonObject = {key: chunk[key] for key in ("id", "name") if key in chunk}
            opening = {"type": run_type, "time0": 0, "index": chunk["index"], "dt": []}
            stream.append({**opening, **call, members: [chunk[field]]})
    return stream


def check(chunk: Chunk) -> None:
    """Raise ValueError unless a wire can serve this chunk."""
    kind, block = chunk.get("type"), chunk.get("block")
    needed: dict[tuple[str, ...], type]
    if kind in DELTA_TYPES:
        needed = {("index",): int, (delta_field(chunk),): str}
    elif kind == "block-start":
        needed = {("index",): int, ("blockType",): str}
    elif kind == "block-end":
        fields = {"tool-call": ("id", "name", "arguments"), "text": ("text",), "reasoning": ("text",)}
        own = fields.get(str(dig(block, "type")), ())
        needed = {("index",): int, **{("block", field): str for field in ("type", *own)}}
    elif kind == "usage":
        needed = {("usage", "inputTokens"): int, ("usage", "outputTokens"): int}
    elif kind == "finish":
        needed = {("reason", "kind"): str}
    else:
        raise ValueError("a chunk must have a known StreamChunk type")
    for path, expected in needed.items():
        if type(dig(chunk, *path)) is not expected:
            what = "an integer" if expected is int else "a string"
            raise ValueError(f"a {kind} chunk must have {what} in {'.'.join(path)}")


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
            block = found.get(chunk["index"], {"type": _DELTAS[chunk["type"]][0]})
            found[chunk["index"]] = {**{k: chunk[k] for k in ("id", "name") if chunk.get(k)}, **block}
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
    return {"type": kind, "index": index, **call, _DELTAS[kind][1]: text}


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
    ends = [{"type": "block-end", "index": index, "block": block} for index, block in enumerate(content)]
    calls = any(block.get("type") == "tool-call" for block in content)
    counts = [{"type": "usage", "usage": usage}] if usage else []
    reason = {"kind": finish or ("tool-calls" if calls else "stop")}
    return [*reconcile(ends), *counts, {"type": "finish", "reason": reason}]


def recut(pieces: list[str], change: Callable[[str], str]) -> list[str | None]:
    """Apply `change` to the joined pieces and cut the result at the same places.

    A cut that falls inside changed text is dropped: that piece becomes None and joins the next. Where the
    cuts end up therefore never depends on the value that was replaced.
    """
    joined = "".join(pieces)
    target = change(joined)
    if target == joined:
        return list(pieces)
    result: list[str | None] = []
    done, pending = 0, ""
    for piece in pieces[:-1]:
        pending += piece
        text = pending if target.startswith(pending, done) else change(pending)
        if target.startswith(text, done):
            result.append(text)
            done, pending = done + len(text), ""
        else:
            result.append(None)
    return [*result, target[done:]]


def map_deltas(chunks: list[Chunk], change: Callable[[str, str], str]) -> list[Chunk]:
    """Apply `change(text, field)` to the joined deltas of each block."""
    places: dict[tuple[str, int], list[int]] = {}
    for place, chunk in enumerate(chunks):
        if chunk["type"] in _DELTAS:
            places.setdefault((chunk["type"], chunk["index"]), []).append(place)
    result: list[Chunk | None] = list(chunks)
    for group in places.values():
        field = delta_field(chunks[group[0]])
        texts = recut([chunks[place][field] for place in group], lambda text: change(text, field))  # noqa: B023
        carried: Chunk = {}
        for place, text in zip(group, texts, strict=True):
            # A dropped delta may be the only one that names the tool.
            carried = {**carried, **chunks[place]}
            if text is None:
                result[place] = None
            else:
                result[place], carried = {**carried, field: text}, {}
    return [chunk for chunk in result if chunk is not None]
