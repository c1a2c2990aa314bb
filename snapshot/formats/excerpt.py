"""Cutting mismatches down to what a result can carry and a person can read."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from unicodedata import normalize

from snapshot.base import jsonio, limits
from snapshot.base.failure import Difference, Differences, Failure, FailureKind, Row, Sign
from snapshot.base.text import clip
from snapshot.formats.diff import ABSENT, Mismatch, align, shared
from snapshot.formats.digests import reveal

_LOOK_ALIKE = "The texts look alike, but one spells an accent as a character of its own (Unicode NFD)."

_PLACES_SHOWN = 12
_LINES_SHOWN = 40  # for one place
_WIDTH = 2000
_MORE = Row(Sign.SAME, "…")


def failures(
    kind: FailureKind,
    message: str,
    places: list[Mismatch],
    file: str = "",
    *,
    passages: Mapping[str, str] | None = None,
    lines: Sequence[int] = (),
    hint: str = "",
) -> list[Failure]:
    """One failure, or none if nothing differs. `lines` gives the file's line for each expected record."""
    if not places:
        return []
    old, new = places[0].expected, places[0].actual
    if isinstance(old, str) and isinstance(new, str) and normalize("NFC", old) == normalize("NFC", new):
        hint = f"{_LOOK_ALIKE} {hint}".strip()
    return [Failure(kind, message, hint, describe(places, passages), file, line(places[0], lines))]


def line(place: Mismatch, lines: Sequence[int]) -> int:
    return lines[min(place.position, len(lines) - 1)] if lines else 0


def describe(places: list[Mismatch], passages: Mapping[str, str] | None = None) -> Differences:
    """`passages` holds the live text behind digests."""
    sides = [(place.where, *_sides(place, passages or {})) for place in places[:_PLACES_SHOWN]]
    shown = tuple(Difference(where, *_window(old, new), _changes(old, new)) for where, old, new in sides)
    return Differences(shown, len(places) - len(shown))


def in_full(places: list[Mismatch], passages: Mapping[str, str]) -> Differences:
    """Every line that changed, uncut. Past the limit, it is an excerpt that omits at least one place."""
    shown, size = [], 0
    for place in places:
        old, new = _sides(place, passages)
        rows = tuple(_uncut(*_lines(*(_labelled(place, side) for side in (old, new)))))
        shown.append(Difference(place.where, *_window(old, new), rows))
        size += sum(len(row.text) + 1 for row in shown[-1].rows)
        if size > limits.CHANGE_BYTES:
            cut = describe(places, passages)
            return Differences(cut.shown, max(cut.omitted, 1))
    return Differences(tuple(shown))


def _labelled(place: Mismatch, side: str | None) -> str | None:
    """A value such as `2` says nothing without its key."""
    is_long = any(isinstance(one, str) and "\n" in one for one in (place.expected, place.actual))
    is_text = is_long or place.field in ("", "text", "content")
    return side if side is None or is_text else f"{place.field}: {side}"


def _uncut(left: list[str], right: list[str]) -> Iterator[Row]:
    for a, b, equal in align(left, right):
        yield from _context(left, a) if equal else (Row(Sign.EXPECTED, left[i]) for i in a)
        yield from () if equal else (Row(Sign.ACTUAL, right[j]) for j in b)


def _context(lines: list[str], span: range) -> list[Row]:
    kept = [lines[i] for i in span] if len(span) <= 3 else [lines[span[0]], "…", lines[span[-1]]]
    return [Row(Sign.SAME, clip(line, 200)) for line in kept]


def _sides(place: Mismatch, passages: Mapping[str, str]) -> tuple[str | None, str | None]:
    sides = place.expected, place.actual
    # Strings go unquoted, unless that would make "1" look like 1.
    bare = all(side is ABSENT or isinstance(side, str) for side in sides)
    old, new = (None if s is ABSENT else s if bare else jsonio.dumps(s) for s in sides)
    revealed = old and reveal(old, passages), new and reveal(new, passages)
    # A suite that has just switched to digests stores as text what the run gives as hashes.
    return (old, new) if revealed[0] == revealed[1] else revealed


def _window(old: str | None, new: str | None) -> tuple[str | None, str | None]:
    """The part of two long texts around their first difference."""
    start = max(0, shared(old or "", new or "") - _WIDTH // 4)
    if start == 0 or max(len(old or ""), len(new or "")) <= _WIDTH:
        return old and clip(old, _WIDTH), new and clip(new, _WIDTH)
    return old and clip("…" + old[start:], _WIDTH), new and clip("…" + new[start:], _WIDTH)


def _lines(old: str | None, new: str | None) -> tuple[list[str], list[str]]:
    ended = all(side is None or side.endswith("\n") for side in (old, new))
    left, right = ([] if s is None else (s[:-1] if ended else s).split("\n") for s in (old, new))
    return left, right


def _changes(old: str | None, new: str | None) -> tuple[Row, ...]:
    lines = tuple(islice(_marked(*_lines(old, new)), _LINES_SHOWN + 1))
    return lines if len(lines) <= _LINES_SHOWN else (*lines[:-1], _MORE)


def _marked(left: list[str], right: list[str]) -> Iterator[Row]:
    for a, b, equal in align(left, right):
        if equal:
            yield from _context(left, a)
            continue
        half = _LINES_SHOWN // 2 if a and b else _LINES_SHOWN + 1
        pairs = [_window(*p) for p in zip_longest([left[i] for i in a[:half]], [right[j] for j in b[:half]])]
        yield from (Row(Sign.EXPECTED, line) for line, _ in pairs if line is not None)
        yield from (Row(Sign.ACTUAL, line) for _, line in pairs if line is not None)
        if max(len(a), len(b)) > half:
            yield _MORE
