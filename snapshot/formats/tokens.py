"""What tokens look like, so that no rule takes one apart, and how fixed texts become tokens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

ID_KINDS = ("session", "message", "approval", "workflow", "command", "rpc", "retry", "id")
NUMBERED = re.compile(r"\{\{(" + "|".join(ID_KINDS) + r"):([1-9][0-9]{0,8})\}\}")
_BODY = r"[a-zA-Z][a-zA-Z0-9]*(?::[\w.~-]+)?\}\}"
TOKEN = re.compile(r"\{\{(?:literal:)*" + _BODY)
MASKED = "{{masked}}"  # put into a request as it is read, and so not the agent's text
LITERAL = "{{literal:"
_LOOKALIKE = re.compile(rf"\{{\{{(?!masked\}}\}})(?=literal:|fromRequest:|{_BODY})")

_LONGEST = 300  # a spill locator holds a file name


def escape(text: str, key: str = "") -> str:
    """Live text, with whatever looks like a token marked as plain text."""
    return _LOOKALIKE.sub(LITERAL, text) if "{{" in text else text


def unescape(text: str, key: str = "") -> str:
    return text.replace(LITERAL, "{{")


def escaped_places(source: str, target: str, places: list[int]) -> list[int] | None:
    """Where these places in `source` are in `target`, if that is `source` escaped or unescaped."""
    grown = len(LITERAL) - 2
    if LITERAL in target and escape(source) == target:
        marks = [match.end() for match in _LOOKALIKE.finditer(source)]
        return [place + grown * bisect_left(marks, place) for place in places]
    if LITERAL in source and unescape(source) == target:
        marks = [match.end() for match in re.finditer(re.escape(LITERAL), source)]
        whole = all(bisect_right(marks, p) == bisect_left(marks, p + grown) for p in places)
        return [place - grown * bisect_right(marks, place) for place in places] if whole else None
    return None


def around(text: str, place: int) -> str:
    """The token that a cut at `place` would split, if any."""
    start = text.rfind("{{", max(place - _LONGEST, 0), place + 1)
    match = TOKEN.match(text, start) if start >= 0 else None
    return match[0] if match and start < place < match.end() else ""


class Span(NamedTuple):
    """A part of a text, and what is to stand in its place."""

    start: int
    end: int
    text: str


def substituted(text: str, spans: Iterable[Span]) -> str:
    parts: list[str] = []
    done = 0
    for start, end, new in spans:
        parts += text[done:start], new
        done = end
    return "".join([*parts, text[done:]]) if parts else text


def apart(*groups: Iterable[Span]) -> list[Span]:
    """The spans in order. Of two that overlap, that of the earlier group stays."""
    kept: list[Span] = []
    for span in (span for group in groups for span in group):
        at = bisect_left(kept, span)
        if (at == 0 or kept[at - 1].end <= span.start) and (at == len(kept) or span.end <= kept[at].start):
            kept.insert(at, span)
    return kept


_PREFIX = 8  # characters by which a text is looked up; enough to make a false start rare
_FEW = 8  # so many prefixes are looked for one by one in less time than a pattern takes to compile


class Literals:
    """Replaces many fixed texts, none of them empty. `fits(text, start, end)` says whether one counts.

    An alternation of them all would be slow to compile, and would try each of a log's ids at every position.
    """

    def __init__(self, table: Mapping[str, str], fits: Callable[[str, int, int], bool]) -> None:
        self._table = table
        self._fits = fits
        self._width = min([_PREFIX, *map(len, table)])
        lengths: dict[str, set[int]] = {}
        for text in table:
            lengths.setdefault(text[: self._width], set()).add(len(text))
        self._lengths = {prefix: sorted(found, reverse=True) for prefix, found in lengths.items()}

    @cached_property
    def _start(self) -> re.Pattern[str]:
        columns = ("".join(sorted(set(column))) for column in zip(*self._lengths, strict=True))
        return re.compile("".join(f"[{re.escape(column)}]" for column in columns))

    def replace(self, text: str) -> str:
        return substituted(text, spans) if self._table and (spans := self.spans(text)) else text

    def spans(self, text: str) -> list[Span]:
        """From left to right, the longest that fits at each place."""
        spans: list[Span] = []
        if len(self._lengths) <= _FEW and not any(map(text.__contains__, self._lengths)):
            return spans
        place = 0
        while match := self._start.search(text, place):
            start, place = match.start(), match.start() + 1
            for length in self._lengths.get(match[0], ()):
                found = text[start : start + length]
                if found in self._table and self._fits(text, start, start + len(found)):
                    place = start + len(found)
                    spans.append(Span(start, place, self._table[found]))
                    break
        return spans
