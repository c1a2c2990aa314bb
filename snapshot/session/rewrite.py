"""Changing every string of a log, with each block's deltas taken as one text."""

from collections.abc import Callable
from typing import TypeAlias

from snapshot.base.jsonio import JsonObject, dig, map_strings
from snapshot.session import chunks
from snapshot.session.chunks import Chunk
from snapshot.session.log import REPLIES, Log

Change: TypeAlias = Callable[[str, str], str]  # (text, its key) -> text


def map_chunks(stream: list[Chunk], change: Change) -> list[Chunk]:
    def others(chunk: Chunk) -> Chunk:
        joined = chunks.delta_field(chunk) if chunk["type"] in chunks.DELTA_TYPES else ""
        kept = ("type", joined)
        return {
            key: value if key in kept else map_strings(value, change, key) for key, value in chunk.items()
        }

    return [others(chunk) for chunk in chunks.map_deltas(stream, change)]


def map_event(event: JsonObject, change: Change) -> JsonObject:
    stream = dig(event, "data", "stream") if event["type"] in REPLIES else None
    if not stream:
        return {**map_strings(event, change), "type": event["type"]}
    before = chunks.unpack(stream)
    after = map_chunks(before, change)
    mapped = map_event({**event, "data": {**event["data"], "stream": None}}, change)
    # The agent's own packing is evidence too, so it is redone only where it must be.
    mapped["data"]["stream"] = stream if after == before else chunks.pack(after)
    return mapped


def map_log(log: Log, change: Change) -> Log:
    return Log(map_event(log.header, change), [map_event(event, change) for event in log.events], log.lines)
