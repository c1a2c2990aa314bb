"""Patterns that users write: globs, and regular expressions, which run with a time limit."""

from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

import regex

from snapshot.base import limits
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import dumps

IF_INVALID = "Put `\\` before a literal ( [ * + or ?."

# The library would read the brace of `{id}` or `{{suite}}` as leave to match with errors.
_FUZZY = regex.compile(r"(?s)(?:\\[NpP]\{|\\.)(*SKIP)(*FAIL)|\{(?=[dies])")


def is_among(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


@lru_cache(maxsize=512)
def compiled(pattern: str) -> regex.Pattern[str]:
    """Raises ValueError for a bad pattern. `\\d` and `\\w` are ASCII, as in JavaScript."""
    try:
        return regex.compile(_FUZZY.sub(r"\\{", pattern), regex.ASCII)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _matches(pattern: str, text: str) -> Iterator[regex.Match[str]]:
    try:
        yield from compiled(pattern).finditer(text, timeout=limits.PATTERN_SECONDS)
    except TimeoutError:
        raise FormatError(
            f"pattern {dumps(pattern)} ran past the pattern time limit of {limits.PATTERN_SECONDS:g} s",
            "Avoid nested repetition such as (a+)+.",
        ) from None


def search(pattern: str, text: str) -> tuple[int, int] | None:
    """Where the first match lies."""
    return next((match.span() for match in _matches(pattern, text)), None)


def spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """Where each match lies: its first group, or the whole match if the pattern has none."""
    group = min(compiled(pattern).groups, 1)
    return [match.span(group) for match in _matches(pattern, text) if match.start(group) >= 0]


def replace(text: str, found: list[tuple[int, int]], change: Callable[[str], str]) -> str:
    """`text` with each of these spans, unless it is empty, passed through `change`."""
    parts: list[str] = []
    done = 0
    for start, end in found:
        if done <= start < end:
            parts += text[done:start], change(text[start:end])
            done = end
    return "".join(parts) + text[done:]
