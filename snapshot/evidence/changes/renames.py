"""Finding the things that are gone under one name, and new under another."""

from collections.abc import Hashable, Iterator, Sequence

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, dig
from snapshot.formats.diff import Mismatch

_OF_A_TOOL = ("description", "parameters", "inputSchema")


def name_of(place: Mismatch) -> str:
    """A file is known by its path."""
    return str(place.keys[-1]) if place.keys else place.where.path


def among(places: Sequence[Mismatch]) -> Iterator[tuple[Mismatch, Mismatch]]:
    """The old and the new place of each, among those of one file of evidence."""
    siblings: dict[Hashable, list[Mismatch]] = {}
    for place in places:
        if place.presence and (isinstance(place.keys[-1], str) if place.keys else not place.where.record):
            siblings.setdefault((place.where.record, place.where.ordinal, place.keys[:-1]), []).append(place)
    for found in siblings.values():
        alike: dict[bytes, list[Mismatch]] = {}
        for place in found:
            alike.setdefault(jsonio.canonical(_without_name(_value(place))), []).append(place)
        is_one_tool = len(found) == 2 and any(_share(found, key) for key in _OF_A_TOOL)
        for pair in [found] if is_one_tool else alike.values():
            if sorted(place.presence for place in pair) == ["gone", "new"]:
                old, new = sorted(pair, key=lambda place: place.presence)
                yield old, new


def _value(place: Mismatch) -> Json:
    return place.actual if place.presence == "new" else place.expected


def _without_name(value: Json) -> Json:
    return (
        {k: v for k, v in value.items() if k not in ("name", "title")} if isinstance(value, dict) else value
    )


def _share(pair: list[Mismatch], key: str) -> bool:
    first, second = (dig(_value(place), key) for place in pair)
    return bool(first) and first == second and (key == "description" or bool(dig(first, "properties")))
