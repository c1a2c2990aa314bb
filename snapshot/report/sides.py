"""A difference as two sides, with marks on the words that changed, cut down to what a person needs."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby, zip_longest
from sys import maxsize
from typing import NamedTuple, TypeAlias

from snapshot.base.failure import Differences, Divergence, Failure, Sign
from snapshot.base.text import printable
from snapshot.formats.diff import shared

Marked: TypeAlias = list[tuple[str, bool]]  # pieces of one side, and whether each changed

# A word is capped so that a change inside a base64 blob or unspaced script stays a small mark.
_WORD = re.compile(r"\{\{[\w:]{1,32}\}\}|\w{1,32}|[ \t]+|.", re.DOTALL)
_SENTENCE = re.compile(r".*?(?:\n|\\n|\. |\Z)", re.DOTALL)
_MAX_PAIRS = 250_000  # matching is quadratic; this many pairs of tokens take some tens of milliseconds
_BLANKS = {" ": "·", "\t": "→", "\n": "↵"}
# Plain and marked text in turn, starting with plain. None where a side has nothing.
Side: TypeAlias = list[str] | None
Pair: TypeAlias = tuple[str, Side, Side]  # place, same or change; expected; actual


class _Run(NamedTuple):
    old: str
    new: str

    @property
    def changed(self) -> bool:
        return self.old != self.new


def compare(
    old: str, new: str, context: int, changes: int = maxsize, width: int = maxsize
) -> tuple[Marked, Marked]:
    """Both sides, with `context` characters around each of the first `changes`, each cut to `width`."""
    runs = _joined(_word_runs(old, new))
    left: Marked = []
    right: Marked = []
    for index, run in enumerate(runs):
        if run.changed and not changes:
            rest = ("… (and more changes)", False)
            return [*left, rest], [*right, rest]
        if run.changed:
            changes -= 1
            blank = run.old.split() == run.new.split()
            left += [(_visible(_elide(run.old, width, 0), blank), True)] if run.old else []
            right += [(_visible(_elide(run.new, width, 0), blank), True)] if run.new else []
        else:
            head, tail = context if index or len(runs) == 1 else 0, context if index < len(runs) - 1 else 0
            shared = _elide(run.old, head, tail, slack=context), False
            left.append(shared)
            right.append(shared)
    return left, right


def _word_runs(old: str, new: str) -> Iterator[_Run]:
    """Sentences first, so that two small changes far apart cost little and stay small."""
    for run in _runs(_SENTENCE.findall(old), _SENTENCE.findall(new)):
        yield from _runs(_WORD.findall(run.old), _WORD.findall(run.new)) if run.changed else [run]


def _runs(old: list[str], new: list[str]) -> Iterator[_Run]:
    start = shared(old, new)
    end = shared(old[start:][::-1], new[start:][::-1])
    left, right = old[start : len(old) - end], new[start : len(new) - end]
    yield _Run("".join(old[:start]), "".join(new[:start]))
    if len(left) * len(right) > _MAX_PAIRS:
        yield _Run("".join(left), "".join(right))
    else:
        # Blanks are everywhere, so anchoring on them is slow and pairs unrelated words.
        matcher = SequenceMatcher(str.isspace, left, right, autojunk=False)
        for _, a, b, c, d in matcher.get_opcodes():
            yield _Run("".join(left[a:b]), "".join(right[c:d]))
    yield _Run("".join(old[len(old) - end :]), "".join(new[len(new) - end :]))


def _joined(pieces: Iterator[_Run]) -> list[_Run]:
    """Neighbours of one sort as one run. A lone space between two changes belongs to them."""
    runs = [run for run in pieces if run.old or run.new]

    def changed(index: int) -> bool:
        between = 0 < index < len(runs) - 1 and runs[index - 1].changed and runs[index + 1].changed
        return runs[index].changed or (between and runs[index].old == " ")

    groups = ([runs[index] for index in group] for _, group in groupby(range(len(runs)), changed))
    return [_Run("".join(run.old for run in group), "".join(run.new for run in group)) for group in groups]


def _elide(text: str, head: int, tail: int, slack: int = 1) -> str:
    return text if len(text) <= head + tail + slack else f"{text[:head]}…{text[len(text) - tail :]}"


def _visible(text: str, blank: bool) -> str:
    """Spell out what the eye would miss: blanks, if they are the whole change, and invisible characters."""

    def spelled(char: str) -> str:
        if char in _BLANKS:
            return _BLANKS[char] + "\n" * (char == "\n") if blank else char
        return char if char.isprintable() else ascii(char)[1:-1]

    return "".join(map(spelled, text))


def of_divergence(first: Divergence) -> list[Pair]:
    return [("place", _plain(first.where), None), _change(first.expected, first.actual)]


def of_diff(differences: Differences) -> Iterator[Pair]:
    for one in differences.shown:
        if one.where:
            yield "place", _plain(str(one.where)), None
        for same, group in groupby(one.rows, lambda row: row.sign is Sign.SAME):
            run = list(group)
            if same:
                yield from (("same", _plain(row.text), None) for row in run)
            else:
                sides = ([row.text for row in run if row.sign is s] for s in (Sign.EXPECTED, Sign.ACTUAL))
                yield from (_change(old, new) for old, new in zip_longest(*sides))
    if differences.omitted:
        yield "place", [differences.remark], None


def _change(old: str | None, new: str | None) -> Pair:
    if old is None or new is None:
        return "change", _plain(old), _plain(new)
    left, right = compare(old, new, context=160)
    return "change", _alternating(left), _alternating(right)


def _plain(text: str | None) -> Side:
    return None if text is None else [printable(text)]


def _alternating(pieces: Marked) -> list[str]:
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
