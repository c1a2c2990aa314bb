"""Making other people's text safe to show."""

import re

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
