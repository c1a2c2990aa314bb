"""Differences as lines for a terminal, where there is room only for the first few."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from snapshot.base.failure import Difference, Differences, Divergence, Row, Sign
from snapshot.base.text import clip
from snapshot.report import sides
from snapshot.report.console import Line, block

_SHORT_VALUE = 60  # two values this short are compared at a glance
_VALUE_WIDTH = 300
_WIDTH = 200
_STYLES = {Sign.SAME: "dim", Sign.EXPECTED: "red", Sign.ACTUAL: "green"}
# Without colour, the marks of `git diff --word-diff`.
_BRACKETS = {"removed": "[-{}-]", "added": "{{+{}+}}"}


class Excerpt(NamedTuple):
    lines: list[Line]
    whole: set[Row]  # the rows whose change it shows in full


def excerpt(places: Iterable[Difference], most: int, colour: bool) -> Excerpt:
    """The lines that changed, each once."""
    found, seen = Excerpt([], set()), set[tuple[Row, ...]]()
    for run in (run for one in places for run in _runs(one)):
        room = most - len(found.lines)
        if room < min(2, len(run)):
            break
        if run not in seen:
            seen.add(run)
            _add(found, run, room, colour)
    return found


def _runs(place: Difference) -> Iterator[tuple[Row, ...]]:
    runs = groupby(place.rows, lambda row: row.sign is Sign.SAME)
    return (tuple(run) for is_same, run in runs if not is_same)


def _add(found: Excerpt, run: tuple[Row, ...], room: int, colour: bool) -> None:
    """A pair of long lines is cut down to its changes, which a cut at the end could hide."""
    old, new = ([row for row in run if row.sign is sign] for sign in (Sign.EXPECTED, Sign.ACTUAL))
    old = old[: max(room // 2, room - len(new))]
    new = new[: room - len(old)]
    lines = {row: _whole(row.text, _STYLES[row.sign], _WIDTH) for row in (*old, *new)}
    found.whole.update(row for row in lines if len(row.text) <= _WIDTH)
    for pair in zip(old, new, strict=False) if len(old) == len(new) else ():
        was, now = pair[0].text, pair[1].text
        lines[pair[0]], lines[pair[1]] = _values(was, now, colour)
        if sides.compare(was, now, 40, 6, _VALUE_WIDTH) == sides.compare(was, now, 40):
            found.whole.update(pair)
        else:
            found.whole.difference_update(pair)
    found.lines.extend([(f"    {row.sign} ", _STYLES[row.sign]), *lines[row]] for row in (*old, *new))


def listing(differences: Differences) -> list[Line]:
    """The rows that only list values, as those of an unstable place do."""
    rows = (row for one in differences.shown if one.where is None for row in one.rows)
    return [[("    ", ""), (one_line(clip(row.text, _WIDTH)), "dim")] for row in rows]


def in_full(differences: Differences) -> Iterator[Line]:
    for one in differences.shown:
        yield from block(f"@@ {one.where}", "cyan", 4) if one.where else ()
        for sign, text in one.rows:
            yield from block(f"{sign} {text}", _STYLES[sign], 4)
    yield from block(f"@@ {differences.remark}", "cyan", 4) if differences.omitted else ()


def divergence(first: Divergence, colour: bool) -> Iterator[Line]:
    yield from block(first.where, "cyan", 2)
    expected, actual = _values(first.expected, first.actual, colour)
    yield [("    expected: ", "dim"), *expected]
    yield [("    actual:   ", "dim"), *actual]


def _values(old: str | None, new: str | None, colour: bool) -> tuple[Line, Line]:
    if old is None or new is None or _differ_plainly(old, new):
        return _whole(old, "red"), _whole(new, "green")
    left, right = sides.compare(old, new, context=40, changes=6, width=_VALUE_WIDTH)
    return _marked(left, "removed", colour), _marked(right, "added", colour)


def _differ_plainly(old: str, new: str) -> bool:
    short = max(len(old), len(new)) <= _SHORT_VALUE
    return short and (old + new).isprintable() and old.replace(" ", "") != new.replace(" ", "")


def _whole(value: str | None, style: str, width: int = _VALUE_WIDTH) -> Line:
    if not value:
        return [("(nothing)" if value is None else "(empty)", "dim")]
    return [(one_line(clip(value, width)), style)]


def _marked(pieces: sides.Marked, style: str, colour: bool) -> Line:
    form = "{}" if colour else _BRACKETS[style]
    return [(form.format(one_line(t)), style) if changed else (one_line(t), "") for t, changed in pieces]


def one_line(text: str) -> str:
    return text.replace("↵\n", "\n").replace("\n", "↵")
