"""Changing every string of a log, with each block's deltas taken as one text.

A path or an id may be cut across deltas. It must get its token all the same, and the cuts that remain must
not depend on its value, or two runs of an unchanged agent would differ.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate, filterfalse, pairwise
from typing import TypeAlias, TypeVar, cast

from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.formats import chunks, tokens
from snapshot.formats.chunks import Chunk
from snapshot.formats.log import REPLIES, Log

StringRewrite: TypeAlias = Callable[[str, str], str]  # (text, its key) -> text
Fields = TypeVar("Fields", bound=Mapping[str, Json])

_CONTEXT = 256  # characters before a cut that a rule may need to see
# Once this many cuts in a row and this many characters have found no place, the rest of the block is joined.
# No id or path is so long, and trying on would take quadratic time.
_LOST_CUTS, _LOST_CHARACTERS = 8, 1024


def recut(pieces: list[str], change: Callable[[str], str]) -> list[str | None]:
    """Apply `change` to the joined pieces and cut the result at the same places.

    A cut that falls inside changed text is dropped: that piece becomes None and joins the next. Where the
    cuts end up therefore never depends on the value that was replaced.
    """
    source = "".join(pieces)
    target = change(source)
    if target == source:
        return list(pieces)
    ends = list(accumulate(map(len, pieces)))
    if target.replace("\\", "/") == source.replace("\\", "/"):
        return [target[start:end] for start, end in pairwise([0, *ends])]
    # An escape stands for no varying value, so every cut can stay.
    if moved := tokens.escaped_places(source, target, ends):
        cut_again = [target[start:end] for start, end in pairwise([0, *moved])]
        if list(map(bool, cut_again)) == list(map(bool, pieces)):
            return list(cut_again)
    result: list[str | None] = [None] * len(pieces)
    done = 0
    for number, cut in [*_cuts(source, target, ends[:-1], change), (len(pieces) - 1, len(target))]:
        # Agents drop empty deltas, so a piece that was swallowed whole must not become one.
        if cut > done or not pieces[number] or not target:
            result[number], done = target[done:cut], cut
    return result


def _cuts(
    source: str, target: str, ends: list[int], change: Callable[[str], str]
) -> Iterator[tuple[int, int]]:
    """The number of each cut in `source` that has a place in `target`, and that place."""
    kept, placed, lost = [0], [0], 0
    for number, end in enumerate(ends):
        place = None
        if target.startswith(source[kept[-1] : end], placed[-1]):
            place = placed[-1] + end - kept[-1]
        else:
            earlier = max(bisect_right(kept, kept[-1] - _CONTEXT) - 1, 0)
            for anchor in dict.fromkeys((len(kept) - 1, earlier)):
                text = change(source[kept[anchor] : end])
                if target.startswith(text, placed[anchor]) and placed[anchor] + len(text) >= placed[-1]:
                    place = placed[anchor] + len(text)
                    break
        lost = lost + 1 if place is None else 0
        if place is not None:
            kept.append(end)
            placed.append(place)
            yield number, place
        elif lost > _LOST_CUTS and end - kept[-1] > _LOST_CHARACTERS:
            return


def _recut_blocks(stream: list[Chunk], change: StringRewrite) -> list[str | None]:
    """For each delta its new text, or None if it joins another. Other chunks get the empty string."""
    places: dict[tuple[chunks.DeltaField, int], list[int]] = {}
    for place, chunk in enumerate(stream):
        if chunk["type"] in chunks.DELTA_TYPES:
            places.setdefault((chunks.delta_field(chunk), chunk["index"]), []).append(place)
    texts: list[str | None] = [""] * len(stream)
    for (field, _), group in places.items():
        cut = recut([stream[place][field] for place in group], lambda text: change(text, field))  # noqa: B023
        for place, text in zip(group, cut, strict=True):
            texts[place] = text
    return texts


def _map_deltas(stream: list[Chunk], change: StringRewrite) -> list[Chunk]:
    result: list[Chunk] = []
    dropped: dict[tuple[str, int], Chunk] = {}
    for chunk, text in zip(stream, _recut_blocks(stream, change), strict=True):
        if chunk["type"] not in chunks.DELTA_TYPES:
            result.append(chunk)
            continue
        # A dropped delta may be the only one that names the tool.
        block = chunk["type"], chunk["index"]
        merged = chunks.with_text({**dropped.pop(block), **chunk} if block in dropped else chunk, text or "")
        if text is None:
            dropped[block] = merged
        else:
            result.append(merged)
    return result


def _map_fields(value: Fields, change: StringRewrite, *kept: str) -> Fields:
    mapped = dict(value)
    for key in filterfalse(kept.__contains__, value):
        mapped[key] = map_strings(value[key], change, key)
    # Most of a log does not change, and need not be held twice.
    return value if mapped == value else cast(Fields, mapped)


def _map_around_delta(chunk: Chunk, change: StringRewrite) -> Chunk:
    if chunk["type"] in chunks.DELTA_TYPES:
        return _map_fields(chunk, change, "type", chunks.delta_field(chunk))
    if chunk["type"] == "block-end":
        block = _map_fields(chunk["block"], change, "type")
        return {**_map_fields(chunk, change, "type", "block"), "block": block}
    return _map_fields(chunk, change, "type", "blockType")


def map_chunks(stream: list[Chunk], change: StringRewrite) -> list[Chunk]:
    return _map_deltas([_map_around_delta(chunk, change) for chunk in stream], change)


def _map_stream(stream: list[JsonObject], change: StringRewrite) -> list[JsonObject]:
    members: list[JsonObject] = []
    pieces: dict[tuple[str, int], list[str]] = {}
    for member in stream:
        if member["type"] == "chunk":
            first = _map_around_delta(member["chunk"], change)
            members.append({**_map_fields(member, change, "type", "chunk"), "chunk": first})
            texts = [first[chunks.delta_field(first)]] if first["type"] in chunks.DELTA_TYPES else []
        else:
            members.append(_map_fields(member, change, "type", "dt", chunks.run_field(member["type"])))
            first = chunks.first_delta(member["type"], member)
            texts = member[chunks.run_field(member["type"])]
        if texts:
            pieces.setdefault((chunks.delta_field(first), first["index"]), []).extend(texts)
    # The agent's own packing is evidence too, so it is redone only where it must be.
    if all(change(text := "".join(texts), field) == text for (field, _), texts in pieces.items()):
        return members
    return chunks.pack(_map_deltas(chunks.unpack(members), change))


def map_event(event: JsonObject, change: StringRewrite) -> JsonObject:
    """An `assistant/chunk` is changed on its own here; `map_log` joins it with its neighbours."""
    stream = dig(event, "data", "stream") if event["type"] in REPLIES else None
    if not stream:
        return _map_fields(event, change, "type")
    data = {**_map_fields(event["data"], change, "stream"), "stream": _map_stream(stream, change)}
    mapped = {**_map_fields(event, change, "type", "data"), "data": data}
    return event if mapped == event else mapped


def _map_chunk_events(events: list[JsonObject], change: StringRewrite) -> Iterator[JsonObject]:
    """Other events cite these by position, so a delta that joins the next one stays behind, empty."""
    stream = [_map_around_delta(event["data"]["chunk"], change) for event in events]
    for event, chunk, text in zip(events, stream, _recut_blocks(stream, change), strict=True):
        if chunk["type"] in chunks.DELTA_TYPES:
            chunk = chunks.with_text(chunk, text or "")
        data = {**_map_fields(event["data"], change, "chunk"), "chunk": chunk}
        mapped = {**_map_fields(event, change, "type", "data"), "data": data}
        yield event if mapped == event else mapped


def map_log(log: Log, change: StringRewrite) -> Log:
    events = [e if e["type"] == "assistant/chunk" else map_event(e, change) for e in log.events]
    for call in log.chunk_calls():
        for place, event in zip(call, _map_chunk_events([events[i] for i in call], change), strict=True):
            events[place] = event
    return Log(map_event(log.header, change), events, log.lines)
