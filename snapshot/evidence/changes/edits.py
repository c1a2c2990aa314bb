"""What was done to a value, apart from where: exactly, and as far as it is the same wherever it shows."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.base.text import lines_of
from snapshot.formats import frames
from snapshot.formats.diff import ABSENT, Mismatch, align, shape, shared

_PIECE = re.compile(r"\{\{[^{}]*\}\}|\w+(?:[-.']\w+)*|\s+|.", re.S)
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\w)")
_VARYING = re.compile(r"(?=.*\d)[\w:.+-]{4,}")
_ALL_ALIKE = 3  # lines with one edit, from which it is the text's format that has changed


class ValueEdit(NamedTuple):
    """None stands for a side that has nothing."""

    old: str | None
    new: str | None
    field: str | None = None  # where a value that is not text stands, since `true` alone says nothing


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def texts(place: Mismatch) -> tuple[str, str] | None:
    """Both sides, if the place is a text that has changed."""
    old, new = ("" if place.is_lines and s is ABSENT else s for s in (place.expected, place.actual))
    return (old, new) if isinstance(old, str) and isinstance(new, str) else None


def changed_lines(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Line by line where as many came as went, and otherwise run by run."""
    left, right = lines_of(old), lines_of(new)
    for a, b, equal in align(left, right):
        was, now = left[a.start : a.stop], right[b.start : b.stop]
        if not equal:
            yield from zip(was, now, strict=True) if len(a) == len(b) else [("".join(was), "".join(now))]


def exact(place: Mismatch) -> list[ValueEdit]:
    """All that storing it would change."""
    if both := texts(place):
        return [ValueEdit(*pair) for pair in changed_lines(*both)]
    sides = (None if s is ABSENT else _spelled(place, s) for s in (place.expected, place.actual))
    return [ValueEdit(next(sides), next(sides), place.field)]


def _spelled(place: Mismatch, value: Json) -> str:
    is_record = not place.keys and bool(place.where.record)
    return (shape(value) if is_record else jsonio.canonical(value)).decode()


def of(place: Mismatch) -> list[ValueEdit]:
    """Without the words that stand before and after each."""
    return [one if one.field is not None else narrowed(one) for one in exact(place)]


def narrowed(lines: ValueEdit) -> ValueEdit:
    was, now = _PIECE.findall(lines.old or ""), _PIECE.findall(lines.new or "")
    head = shared(was, now)
    tail = shared(was[head:][::-1], now[head:][::-1])
    return ValueEdit("".join(was[head : len(was) - tail]), "".join(now[head : len(now) - tail]))


def joined(chunks: Sequence[Mismatch]) -> Mismatch:
    """One place for the text of frames that are each a piece of it, wherever it is now cut."""
    old, new = (
        "".join(frames.said([one.records[side] for one in chunks], chunks[0].where.record)) for side in (0, 1)
    )
    return Mismatch(chunks[0].where, old or ABSENT, new or ABSENT)


def is_reordered(made: Sequence[ValueEdit]) -> bool:
    """Whether the lines that went are those that came."""
    sides = ([one.old or "" for one in made], [one.new or "" for one in made])
    old, new = ([line.strip().rstrip(",") for text in side for line in text.splitlines()] for side in sides)
    is_within_lines = all(a.split() == b.split() for a, b in zip(*sides, strict=True))
    return bool(old) and sorted(old) == sorted(new) and not is_within_lines


def gist(place: Mismatch, asked: Sequence[str] | None = None) -> object:
    """Equal for one change in any scenario. `asked` are the arguments of the call that it is about.

    Lines that differ in anything but those, or in a call's numbers, are different changes.
    """
    if place.is_order:
        return place.field or place.where.record, "order"
    if both := texts(place):
        return _of_text(*(_masked(side, asked) for side in both)) or _of_text(*both)
    if place.presence and not place.keys:
        told = exact(place) if asked is None and place.records else None
        return place.where.record or place.where.path, place.presence, told
    if place.presence and isinstance(place.keys[-1], str):
        return place.field, place.presence
    [(old, new, field)] = exact(place)
    return field, old and _masked(old, asked), new and _masked(new, asked)


def _masked(text: str, asked: Sequence[str] | None) -> str:
    for argument in sorted(asked or (), key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(argument)}(?!\w)", "\0", text) if argument in text else text
    return text if asked is None else _NUMBER.sub("\0", text)


def _of_text(old: str, new: str) -> object:
    lines = [ValueEdit(*pair) for pair in changed_lines(old, new)]
    if not lines:
        return None
    if old.casefold() == new.casefold():
        return "case", new.isupper(), new.islower()
    if "".join(old.split()) == "".join(new.split()):
        return "blanks", sorted({*old} - {*new}), sorted({*new} - {*old}), len(new) > len(old)
    if old.strip() and new.strip() and (old in new or new in old):  # whatever it says is wrapped in more
        inner, outer = sorted((old, new), key=len)
        return "around", old in new, outer.partition(inner)[::2]
    made = list(dict.fromkeys(map(narrowed, lines)))
    return made if len(made) == 1 and len(lines) >= _ALL_ALIKE else sorted(set(lines))


def may_vary(place: Mismatch) -> bool:
    """Whether it looks like a clock, a count or an id."""
    return all(_VARYING.fullmatch(side or "") for one in of(place) for side in one[:2])
