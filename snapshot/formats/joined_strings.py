"""The strings of a response's body, changed in place so that every other byte stays as it was.

A **group** is the strings that a client may join, such as the deltas of one field. Nothing here knows a
provider, so it tries each way in which they could belong together. Text moves only within a group that
holds a whole value, so a wrong group seldom changes anything.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TypeAlias

from snapshot.base import jsonio
from snapshot.formats.tokens import Span, substituted

Finder: TypeAlias = Callable[[str], Iterable[Span]]  # in order, and none overlapping

_EVENT = re.compile(r".*?(?:(?:\r\n|\r(?!\n)|\n){2}|\Z)", re.DOTALL)
_IS_JSON = re.compile(r'\ufeff?\s*[{\["]')
_LINE = re.compile(r"(?:(data|event|id|retry|): ?)?([^\r\n]+)")
_LEXEME = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[{}\[\],]|[^\s"{}\[\],:]+', re.DOTALL)
# A stream's own objects are small and shallow. Looking further would take quadratic time on one that is not.
_TAGS, _DEPTH = 16, 12


def events(body: str) -> list[str]:
    """An event stream's events, each with its blank line. Any other body is one piece."""
    return [body] if _IS_JSON.match(body) else list(filter(None, _EVENT.findall(body)))


@dataclass(slots=True)
class _Container:
    is_object: bool
    path: tuple[str, ...]
    parent: "_Container | None"
    key: str | None = None
    tags: dict[str, str] = field(default_factory=dict)  # its fields that hold no others, as they are written


@dataclass(slots=True, eq=False)
class Leaf:
    event: int
    start: int
    end: int
    text: str
    path: tuple[str, ...] | None  # the keys that lead to it; None if it is a key itself
    is_quoted: bool = False
    holder: _Container | None = None

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

    def tags(self) -> Iterator[tuple[int, str, str]]:
        """The fields beside and above it, by which a client could tell its group."""
        holder, height = self.holder, 0
        while holder and height < _DEPTH:
            yield from ((height, *tag) for tag in islice(holder.tags.items(), _TAGS))
            holder, height = holder.parent, height + 1


class Body:
    def __init__(self, pieces: list[str]) -> None:
        self._events = pieces
        self.leaves = [leaf for number, event in enumerate(pieces) for leaf in _leaves(number, event)]
        self._before = [leaf.text for leaf in self.leaves]
        self._values = [leaf for leaf in self.leaves if leaf.path is not None]

    def written(self) -> list[str]:
        spans: dict[int, list[Span]] = {}
        for leaf, before in zip(self.leaves, self._before, strict=True):
            if leaf.text != before:
                spelled = jsonio.dumps(leaf.text) if leaf.is_quoted else leaf.text
                spans.setdefault(leaf.event, []).append(Span(leaf.start, leaf.end, spelled))
        return [substituted(event, spans.get(number, ())) for number, event in enumerate(self._events)]

    @cached_property
    def _usual_groups(self) -> list[list[Leaf]]:
        """One field under the same indexes, which is how all four wires interleave."""

        def group(leaf: Leaf) -> list[Hashable]:
            return [(leaf.path, *(tag for tag in leaf.tags() if tag[1].endswith(("index", "Index"))))]

        return _grouped(self._varying, group)

    @cached_property
    def _varying(self) -> list[Leaf]:
        """Without the fields that every event repeats."""
        repeated = (
            group for group in _grouped(self._values, lambda leaf: [leaf.path]) if _is_constant(group)
        )
        padding = {leaf for group in repeated for leaf in group}
        return [leaf for leaf in self._values if leaf not in padding]

    def groups(self) -> list[list[Leaf]]:
        def others(leaf: Leaf) -> list[Hashable]:
            return [*((leaf.path, tag) for tag in leaf.tags()), leaf.path, leaf.name, None]

        found = [*self._usual_groups, *_grouped(self._varying, others)]
        return [list(group) for group in dict.fromkeys(map(tuple, found)) if not _is_constant(group)]

    def gather(self, find: Finder) -> None:
        """Move each value that is split over strings into the first of them."""

        def whole(text: str) -> list[Span]:
            return [Span(start, end, text[start:end]) for start, end, _ in find(text)]

        # Two that spell one value at the same time could be mixed up in a group that holds both.
        for group in sorted(self.groups(), key=len):
            _substitute(group, whole)

    def replace(self, find: Finder) -> None:
        """Each string alone, and then in its group, since the words that mark a value may be in others."""
        changed: dict[str, str] = {}
        for leaf in self.leaves:
            if (before := leaf.text) not in changed:
                _substitute([leaf], find)
                changed[before] = leaf.text
            leaf.text = changed[before]
        for group in self._usual_groups:
            _substitute(group, find)

    def holding_json(self) -> set[Leaf]:
        """The strings that are JSON text themselves, or pieces of it, as a call's arguments are."""
        groups = [*self._usual_groups, *([leaf] for leaf in self._values)]
        return {
            leaf for group in groups if re.match(r'\s*(?:\{\s*"|\[\s*[{"])', joined(group)) for leaf in group
        }


def joined(group: list[Leaf]) -> str:
    return "".join(leaf.text for leaf in group)


def _is_constant(group: Iterable[Leaf]) -> bool:
    return len({leaf.text for leaf in group}) == 1


def _grouped(leaves: list[Leaf], keys: Callable[[Leaf], list[Hashable]]) -> list[list[Leaf]]:
    found: dict[Hashable, list[Leaf]] = {}
    for leaf in leaves:
        for key in keys(leaf):
            found.setdefault(key, []).append(leaf)
    return [group for group in found.values() if len(group) > 1]


def _substitute(group: list[Leaf], find: Finder) -> None:
    """A span's new text goes where it began. The text around it stays in its own string."""
    text = joined(group)
    pending, done, end = deque(find(text)), 0, 0
    for leaf in group if pending else ():
        end += len(leaf.text)
        parts: list[str] = []
        while pending and pending[0].start < end:
            span = pending.popleft()
            parts += text[done : span.start], span.text
            done = span.end
        leaf.text, done = "".join(parts) + text[done:end], max(done, end)


def _leaves(number: int, event: str) -> list[Leaf]:
    if _IS_JSON.match(event):
        return list(_strings(number, event, [(0, len(event))]))
    lines = list(_LINE.finditer(event))
    data = [line for line in lines if line[1] == "data"]
    data = data if data and _IS_JSON.match(data[0][2]) else []
    others = (line for line in lines if not (data and line[1] == "data"))
    plain = [Leaf(number, *line.span(2), line[2], (f"{line[1]}:",)) for line in others]
    quoted = _strings(number, event, [line.span(2) for line in data])
    return sorted([*plain, *quoted], key=lambda leaf: leaf.start)


def _strings(number: int, event: str, spans: list[tuple[int, int]]) -> Iterator[Leaf]:
    """A parser would not say where a string stands, and would respell numbers."""
    holder: _Container | None = None
    for match in (match for span in spans for match in _LEXEME.finditer(event, *span)):
        word = match[0]
        key = holder.key if holder else None
        path = () if holder is None else holder.path if key is None else (*holder.path[-_DEPTH:], key)
        if word in ("{", "["):
            holder = _Container(word == "{", path, holder)
        elif word in ("}", "]"):
            holder = holder.parent if holder else None
        elif word == ",":
            if holder:
                holder.key = None
        elif holder and holder.is_object and key is None:
            yield (leaf := _string(number, match, None, None))
            holder.key = leaf.text
        else:
            if holder and key is not None:
                holder.tags[key] = word
            if word.startswith('"'):
                yield _string(number, match, path, holder)


def _string(
    number: int, match: re.Match[str], path: tuple[str, ...] | None, holder: _Container | None
) -> Leaf:
    word = match[0]
    is_plain = len(word) > 1 and word[0] == word[-1] == '"' and "\\" not in word
    with suppress(ValueError):
        if isinstance(text := word[1:-1] if is_plain else jsonio.loads(word), str):
            return Leaf(number, *match.span(), text, path, True, holder)
    return Leaf(number, *match.span(), word, path, False, holder)
