"""The narrowest pattern for the words in which some texts differ."""

import glob
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from snapshot.base import patterns
from snapshot.formats import diff
from snapshot.formats.tokens import TOKEN

# A word keeps its inner punctuation, so that a date or a duration varies as a whole.
_PIECE = re.compile(rf"{TOKEN.pattern}|[A-Za-z0-9]+(?:[-:.+_][A-Za-z0-9]+)*|.", re.DOTALL)
_RUN = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_FINE_PIECE = re.compile(f"{TOKEN.pattern}|{_RUN.pattern}", re.DOTALL)
_CONTEXT = 6  # pieces before a varying word; half as many after it
_RANDOM_LENGTH = 8  # a run of this fixed length is an id or a clock, and its length narrows the pattern


def hash_patterns(texts: Sequence[str]) -> list[str]:
    """Each has one group. Empty unless the texts are lines that differ only in what looks like a hash."""
    pieces = [_FINE_PIECE.findall(text) for text in texts]
    if len(set(map(len, pieces))) != 1 or any("\n" in text for text in texts):
        return []
    columns = list(zip(*pieces, strict=True))
    hashes = {index: _hash(column) for index, column in enumerate(columns) if len(set(column)) > 1}
    return [_pattern(columns, index, hashes) for index in reversed(hashes)] if all(hashes.values()) else []


def _hash(seen: Sequence[str]) -> str:
    """A pattern for such words, if they look like hashes. A few samples must not narrow its alphabet."""
    text, shortest = "".join(seen), min(map(len, seen))
    if re.fullmatch("[0-9a-f]+", text) and shortest >= (6 if text.isdigit() else 3):
        return "[0-9a-f]+"
    is_mixed = re.fullmatch("[0-9A-Za-z]+", text) and all(re.search("[0-9].*[A-Za-z]", one) for one in seen)
    return "[0-9A-Za-z]+" if is_mixed and shortest >= 6 else ""


def escaped(text: str) -> str:
    """`re.escape` would also mark blanks and dashes, which makes a pattern hard to read."""
    return re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text).replace("\r", r"\r").replace("\t", r"\t")


def scrub_patterns(texts: Sequence[str]) -> list[str]:
    """Each has one group, which is what varies. Empty if the texts differ by more than some words."""
    pieces = [_PIECE.findall(text) for text in texts]
    if len({len(one) for one in pieces}) != 1 or any("\n" in text for text in texts):
        return []
    columns = list(zip(*pieces, strict=True))
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    if not all(word[0].isalnum() and word.isascii() for index in varying for word in columns[index]):
        return []
    found = [_pattern(columns, index, {}) for index in reversed(varying)]
    scrubbed = list(texts)
    for pattern in found:
        scrubbed = [
            patterns.replace(t, patterns.spans(pattern, t), lambda _: "{{varying}}") for t in scrubbed
        ]
    return found if len(set(scrubbed)) == 1 else []


def _pattern(columns: list[tuple[str, ...]], index: int, known: Mapping[int, str]) -> str:
    """`known` has the patterns of some columns."""
    # A token is not there yet when a pattern is tried, and a varying word to the right has just become one.
    before = list(takewhile(lambda c: not TOKEN.fullmatch(c[0]), columns[:index][::-1][:_CONTEXT]))[::-1]
    following = columns[index + 1 :][: _CONTEXT // 2]
    after = list(takewhile(lambda c: len(set(c)) == 1 and not TOKEN.fullmatch(c[0]), following))
    start = "^" if len(before) == index else ""
    end = "$" if len(after) == len(columns) - index - 1 else ""
    left = "".join(known.get(i) or _word(columns[i]) for i in range(index - len(before), index))
    right, own = "".join(map(_word, after)), known.get(index) or _word(columns[index])
    return f"{'(?m)' if start or end else ''}{start}{left}({own}){right}{end}"


def _word(words: Sequence[str]) -> str:
    runs = [_RUN.findall(word) for word in words]
    if len({tuple("" if run[0].isalnum() else run for run in one) for one in runs}) > 1:
        marks = {mark for word in words for mark in word if not mark.isalnum()}
        inner = "".join(sorted(marks, key=lambda mark: (mark == "-", mark)))
        return f"{_alphabet(''.join(filter(str.isalnum, ''.join(words))))[:-1]}{inner}]+"
    return "".join(_run(column) for column in zip(*runs, strict=True))


def _run(seen: Sequence[str]) -> str:
    """Digits never stay literal: the year of a date is the same in every run, but only until it ends."""
    if len(shapes := {re.sub(r"[0-9]+", "0", run) for run in seen}) == 1 and not _is_random(seen):
        return escaped(shapes.pop()).replace("0", "[0-9]+")
    return _alphabet("".join(seen)) + (f"{{{len(seen[0])}}}" if _is_random(seen) else "+")


def _is_random(seen: Sequence[str]) -> bool:
    return len(set(seen)) > 1 and len(set(map(len, seen))) == 1 and len(seen[0]) >= _RANDOM_LENGTH


def _alphabet(text: str) -> str:
    return next(a for a in ("[0-9]", "[0-9a-f]", "[0-9a-z]", "[0-9A-Za-z]") if re.fullmatch(f"{a}*", text))


def glob_for(paths: Sequence[str]) -> str:
    """One glob for a file whose name differs from run to run; empty if nothing but `*` would do."""
    pieces = [_RUN.findall(path) for path in paths]
    head = min(diff.shared(pieces[0], one) for one in pieces)
    tail = min(diff.shared(pieces[0][head:][::-1], one[head:][::-1]) for one in pieces)
    start, end = "".join(pieces[0][:head]), "".join(pieces[0][len(pieces[0]) - tail :])
    return f"{glob.escape(start)}*{glob.escape(end)}" if start or end else ""
