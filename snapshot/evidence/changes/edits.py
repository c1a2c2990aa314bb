"""What was done to a value, apart from where. One change makes the same edit wherever it shows."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.base.text import counted, lines_of
from snapshot.formats.diff import ABSENT, Mismatch, align, shape, shared
from snapshot.formats.digests import DIGEST

_PIECE = re.compile(r"\{\{[^{}]*\}\}|\w+(?:[.']\w+)*|\s+|.", re.S)
_QUOTED = 40  # characters; longer text is counted


class ValueEdit(NamedTuple):
    """None stands for a side that has nothing."""

    old: str | None
    new: str | None
    field: str | None = None  # where a value that is not text stands, since `true` alone says nothing


def of(place: Mismatch) -> tuple[ValueEdit, ...]:
    old, new = place.expected, place.actual
    if isinstance(old, str) and isinstance(new, str):
        return tuple(_in_text(old, new))
    if all(side is ABSENT or isinstance(side, str) for side in (old, new)):
        return (
            ValueEdit(None if old is ABSENT else old, None if new is ABSENT else new, place.field or None),
        )
    whole = not place.keys and bool(place.where.record)
    sides = (None if s is ABSENT else shape(s).decode() if whole else _spelled(s) for s in (old, new))
    return (ValueEdit(next(sides), next(sides), place.field),)


def _spelled(value: Json) -> str:
    return jsonio.canonical(value).decode()


def _in_text(old: str, new: str) -> Iterator[ValueEdit]:
    left, right = lines_of(old), lines_of(new)
    for a, b, equal in align(left, right):
        if not equal:
            was, now = (_PIECE.findall("".join(s[r.start : r.stop])) for s, r in ((left, a), (right, b)))
            head = shared(was, now)
            tail = shared(was[head:][::-1], now[head:][::-1])
            yield ValueEdit("".join(was[head : len(was) - tail]), "".join(now[head : len(now) - tail]))


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def size(edits: list[ValueEdit]) -> str:
    """How much text changed. Of text that is stored as digests, only the paragraphs can be counted."""
    old, new = (" ".join(side or "" for side in sides) for sides in list(zip(*edits, strict=True))[:2])
    unit, split = ("paragraph", DIGEST.findall) if DIGEST.search(old + new) else ("word", str.split)
    was, now = Counter(split(old)), Counter(split(new))
    most = max((was - now).total(), (now - was).total())
    return counted(most, unit) if most else "spacing or order"


def told(edits: list[ValueEdit]) -> str:
    """The edit itself if it is one and short, and otherwise its size."""
    (old, new, field), *others = edits
    if others or max(len(old or ""), len(new or "")) > _QUOTED or DIGEST.search(f"{old}{new}"):
        is_text = all(edit.field is None for edit in edits)
        return size(edits) if is_text else counted(len(edits), "value")
    was, now = (side if field is not None else jsonio.dumps(side) for side in (old, new))
    return f"{was} is now {now}" if old and new else f"{now} is new" if new else f"{was} is gone"
