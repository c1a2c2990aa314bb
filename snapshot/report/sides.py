"""A diff as rows with two sides, and marks on the words that changed."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import TypeAlias

from snapshot.base.text import clip, counted, printable
from snapshot.evidence.failure import Differences, Divergence, Failure, Sign
from snapshot.report import words

# Plain and marked text in turn, starting with plain. None where a side has nothing.
Side: TypeAlias = list[str] | None
Pair: TypeAlias = tuple[str, Side, Side]  # place, same or change; expected; actual

_LINES = 400
_WIDTH = 2000
_CHARACTERS = 100_000


def of_divergence(first: Divergence) -> list[Pair]:
    return [("place", _plain(first.where), None), _change(first.expected, first.actual)]


def of_differences(differences: Differences) -> list[Pair]:
    total = sum(bool(one.where) + len(one.rows) for one in differences.shown)
    rows: list[Pair] = []
    size = used = 0
    for row in _rows(differences):
        rows.append(row)
        used += sum(side is not None for side in row[1:])
        size += sum(len(text) for side in row[1:] for text in side or ())
        if used < total and (len(rows) >= _LINES or size > _CHARACTERS):
            return [*rows, ("place", [f"… {counted(total - used, 'more line')} in report.json"], None)]
    return rows


def _rows(differences: Differences) -> Iterator[Pair]:
    for one in differences.shown:
        if one.where:
            yield "place", _plain(str(one.where)), None
        for same, group in groupby(one.rows, lambda row: row.sign is Sign.SAME):
            run = list(group)
            if same:
                yield from (("same", _plain(row.text), None) for row in run)
            else:
                sides = (
                    [row.text for row in run if row.sign is sign] for sign in (Sign.EXPECTED, Sign.ACTUAL)
                )
                yield from (_change(old, new) for old, new in zip_longest(*sides))
    if differences.omitted:
        yield "place", [differences.remark], None


def _change(old: str | None, new: str | None) -> Pair:
    if old is None or new is None:
        return "change", _plain(old), _plain(new)
    left, right = words.compare(old, new, context=160, changes=40, width=_WIDTH)
    return "change", _alternating(left), _alternating(right)


def _plain(text: str | None) -> Side:
    return None if text is None else [printable(clip(text, _WIDTH))]


def _alternating(pieces: words.Marked) -> list[str]:
    texts = [""]
    for text, changed in pieces:
        if changed != (len(texts) % 2 == 0):
            texts.append("")
        texts[-1] += printable(text)
    return texts


def beyond_divergence(failure: Failure) -> Differences:
    """The differences, without the first if that is the one changed line which the divergence shows."""
    if not (first := failure.first):
        return failure.differences
    signs = [row.sign for row in first.rows if row.sign is not Sign.SAME]
    whole = all(row.text in f"{first.expected}\n{first.actual}" for row in first.rows)
    repeats = whole and signs in ([Sign.EXPECTED], [Sign.ACTUAL], [Sign.EXPECTED, Sign.ACTUAL])
    return Differences(failure.differences.shown[repeats:], failure.differences.omitted)
