"""Remembering what pure functions made of a text, since scenario after scenario brings the same texts.

A memo is bounded by characters and not by entries, as `lru_cache` is: one tool result may be megabytes long.
"""

import marshal
from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")

_CHARACTERS = 256 * 1024  # several times an agent's prompt and tools
_LONGEST = _CHARACTERS // 4
_ENTRY = 64  # what an entry costs beside its text


class _Bounded(dict[str, T]):
    _size = 0

    def keep(self, text: str, made: T) -> None:
        if len(text) > _LONGEST:
            return
        if self._size > _CHARACTERS:
            self.clear()
            self._size = 0
        self._size += len(text) + _ENTRY
        self[text] = made


class _Memo(_Bounded[str]):
    def __init__(self, change: Callable[[str], str]) -> None:
        self._change = change

    def __missing__(self, text: str) -> str:
        self.keep(text, made := self._change(text))
        return made


def remembered(change: Callable[[str], str]) -> Callable[[str], str]:
    return _Memo(change).__getitem__


class ParsedTexts(_Bounded[bytes]):
    """Plain values, of which each caller gets its own copy."""

    def value(self, text: str, parse: Callable[[], T]) -> T:
        if known := self.get(text):
            return cast(T, marshal.loads(known))
        parsed = parse()
        if len(text) <= _LONGEST:
            self.keep(text, marshal.dumps(cast(Any, parsed)))
        return parsed
