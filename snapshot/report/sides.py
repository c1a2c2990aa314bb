"""A diff as rows with two sides, and marks on the words that changed."""

from collections.abc import Iterator
from itertools import groupby, zip_longest
from typing import TypeAlias

from snapshot.base.text import clip, counted, printable
from snapshot.evidence.failure import Divergence, Failure
from snapshot.report import words

# Plain and marked text in turn, starting with plain. None where a side has nothing.
Side: TypeAlias = list[str] | None
Row: TypeAlias = tuple[str, Side, Side]  # place, same or change; expected; actual

_LINES = 400
_WIDTH = 2000
_CHARACTERS = 100_000


def of_divergence(first: Divergence) -> list[Row]:
    return [("place", _plain(first.where), None), _change(first.expected, first.actual)]


def of_diff(diff: str) -> list[Row]:
    lines = diff.rstrip("\n").split("\n") if diff else []
    rows: list[Row] = []
    size = 0
    for row, used in _rows(lines):
        rows.append(row)
        size += sum(len(text) for side in row[1:] for text in side or ())
        if used < len(lines) and (len(rows) >= _LINES or size > _CHARACTERS):
            return [*rows, ("place", [f"… {counted(len(lines) - used, 'more line')} in report.json"], None)]
    return rows


def _rows(lines: list[str]) -> Iterator[tuple[Row, int]]:
    """Each row, and how many lines have been used so far."""
    used = 0
    for changed, group in groupby(lines, lambda line: line[:1] in ("-", "+")):
        run = list(group)
        if not changed:
            for line in run:
                used += 1
                kind = "place" if line.startswith("@@ ") else "same"
                yield (kind, _plain(line.removeprefix("@@ " if kind == "place" else "  ")), None), used
            continue
        sides = ([line[2:] for line in run if line[0] == sign] for sign in "-+")
        for old, new in zip_longest(*sides):
            used += (old is not None) + (new is not None)
            yield _change(old, new), used


def _change(old: str | None, new: str | None) -> Row:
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


def beyond_divergence(failure: Failure) -> str:
    """The diff, without its first place if that is the one changed line which the divergence shows."""
    head, mark, rest = failure.diff.rstrip("\n").partition("\n@@ ")
    first, rows = failure.divergence, head.split("\n")[1:]
    if not (first and head.startswith(f"@@ {first.where}\n")):
        return failure.diff
    signs = [row[:1] for row in rows if row[:1] != " "]
    whole = all(row[2:] in f"{first.expected}\n{first.actual}" for row in rows)
    return mark[1:] + rest if whole and signs in (["-"], ["+"], ["-", "+"]) else failure.diff
