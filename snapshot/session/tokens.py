"""What tokens look like, so that no rule takes one apart."""

import re

from snapshot.session.rules import ID_KINDS

NUMBERED = re.compile(r"\{\{(" + "|".join(ID_KINDS) + r"):([1-9][0-9]{0,8})\}\}")
TOKEN = re.compile(r"\{\{[a-zA-Z][a-zA-Z0-9]*(?::[\w.~-]+)?\}\}")

_LONGEST = 300  # a spill locator holds a file name


def around(text: str, place: int) -> str:
    """The token that a cut at `place` would split, if any."""
    start = text.rfind("{{", max(place - _LONGEST, 0), place + 1)
    match = TOKEN.match(text, start) if start >= 0 else None
    return match[0] if match and start < place < match.end() else ""
