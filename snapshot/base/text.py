"""Making other people's text safe to show, and spelling counts and lists."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

# Controls, lone surrogates, non-characters that XML forbids, and marks that break or reorder a line.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """`text` with everything but visible characters, tabs and `\\n` spelled as an escape."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def lines_of(text: str) -> list[str]:
    """Each with its line feed. Unlike `splitlines`, no other character ends one."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def some(names: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def repeated(words: Iterable[str]) -> str:
    """Such as `a x2, b`."""
    runs = ((word, len(list(run))) for word, run in groupby(words))
    return ", ".join(word if length == 1 else f"{word} x{length}" for word, length in runs)


def ranges(numbers: Iterable[int]) -> list[str]:
    """Such as `1-4` and `7`."""
    runs = ([n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
