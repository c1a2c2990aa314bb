"""A fixture holds each reply several times, and replay serves only the ends of its stream's blocks."""

from collections.abc import Iterator

from snapshot.base.jsonio import Json, dig, dumps, loads, objects, same
from snapshot.base.text import clip
from snapshot.formats import chunks, script
from snapshot.formats.chunks import Block, Chunk
from snapshot.formats.log import Log
from snapshot.suite.guards.folder import Folder

_HINT = (
    "Replay serves the `block-end`. Make that right, and run `snapshot refresh` to rewrite the other copies. "
    "`snapshot script` gives an authored scenario one file to edit."
)


def replies_agree(folder: Folder) -> None:
    for path, log in folder.logs.items() if not folder.scenario.borrows else ():
        for line, copy, served, other in _disagreements(log) if log else ():
            said = f"{clip(dumps(served), 200)}, but its {copy} says {clip(dumps(other), 200)}"
            folder.report(
                f"{path}:{line}: the copies of a reply disagree: it is served as {said}", _HINT, path, line
            )


def _content(block: Block) -> Json:
    """Agents respell a call's JSON, and close one that has no arguments with `{}`."""
    if block.get("type") != "tool-call":
        return block.get("text")
    try:
        arguments = loads(block.get("arguments") or "{}")
    except (ValueError, TypeError):
        arguments = block.get("arguments")
    return [block.get("name"), arguments]


def _disagreements(log: Log) -> Iterator[tuple[int, str, Json, Json]]:
    streams = {id(event): stream for event, stream in script.replies(log)}
    served: list[Block] = []
    for line, event in zip(log.lines, log.events, strict=True):
        pairs: list[tuple[str, Block, Block]] = []
        if stream := streams.get(id(event)):
            served = list(chunks.blocks(stream).values())
            pairs += _with_deltas(stream)
        if event["type"] == "assistant/message" and (stream or (log.version < 2 and served)):
            pairs += _with_message(served, objects(dig(event, "data", "message", "content")))
        elif event["type"] == "tool/call" and isinstance(data := event.get("data"), dict):
            called = [block for block in served if block.get("id", "") == data.get("callId")]
            pairs += [
                ("tool/call", block, {**data, "type": "tool-call"})
                for block in called[:1] * (len(called) == 1)
            ]
        unequal = (pair for pair in pairs if not same(_content(pair[1]), _content(pair[2])))
        for copy, block, other in list(unequal)[:1]:
            yield line, copy, _content(block), _content(other)


def _with_deltas(stream: list[Chunk]) -> Iterator[tuple[str, Block, Block]]:
    ended = chunks.blocks(stream)
    for index, block in chunks.blocks(one for one in stream if one["type"] in chunks.DELTA_TYPES).items():
        yield "streamed text", ended[index], {**block, "name": block.get("name") or ended[index].get("name")}


def _with_message(served: list[Block], content: list[Block]) -> Iterator[tuple[str, Block, Block]]:
    """Kind by kind, since an agent may leave out a whole kind, such as the calls of a reply that was cut."""
    for kind in ("reasoning", "text", "tool-call"):
        mine, theirs = ([block for block in side if block.get("type") == kind] for side in (served, content))
        if len(mine) == len(theirs):
            yield from (("message", *pair) for pair in zip(mine, theirs, strict=True))
        elif len(mine) < len(theirs):
            yield "message", {}, theirs[-1]
