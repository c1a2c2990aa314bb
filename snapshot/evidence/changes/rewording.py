"""Whether a change to prose only says the same in other words. Where there is no telling, it does not.

A text that is stored as a digest cannot be read, so the evidence keeps its outline: how many clauses and
words it has, and a short hash of each piece of data in it. A hash of each line, with the name of a skill or
the like that it lists, then lets a title say which line has changed.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.base.text import clip, lines_of
from snapshot.evidence.changes import edits, entries
from snapshot.formats.dates import DAYS, MONTHS
from snapshot.formats.diff import Mismatch, align
from snapshot.formats.digests import DIGEST, reveal

RELEASE = re.compile(r"(?<![\d.])\d+\.\d+\.\d+(?:-?(?:a|b|rc|alpha|beta|dev)\.?\d*)?(?!\d|\.\d)")
_LIST_NUMBER = re.compile(r"(?m)^[ #]*\d+[.)] ")
_CLAUSE_END = re.compile(r"[.!?;,]\s|\n")
_WORD = re.compile(r"\w+")
_CALENDAR = "|".join(name for name in (*DAYS, *MONTHS) if name != "May")
_DATA = re.compile(
    r"\{\{[^{}\n]*\}\}|\$?\{[\w.]*\}|\$[A-Za-z_]\w*|%(?:\(\w+\))?[sd]\b|%\w+%|__[A-Z_]+__"  # to be filled in
    r"|\b(?:undefined|None|null|NaN|Invalid Date)\b|\[object \w+\]"  # filled in with nothing
    r"""|\b[a-z]+://[^\s"'`<>)]*[\w/]|(?<![\w<])(?:~|\.{1,2}|[A-Za-z]:)?[/\\][\w.~/\\-]*\w"""  # a place
    r"|\b[\w-]+(?:/[\w.-]+)*\w\.[a-z]{2,4}\b|\b[A-Z_][A-Z0-9_]*=\S*"  # a file, or a variable
    rf"|\b(?:{_CALENDAR})\b|\b\d[\w:.-]*\b|\b(?=\w*\d)\w{{8,}}"  # a date, a number or an id
)
_OUTLINE = re.compile(r"\d+ \d+( [0-9a-f]{4})*")
HIDDEN = "{{digest}}"  # for old text that is not known


class Objection(NamedTuple):
    """Why a change is more than wording."""

    text: str = ""  # where the change, once it is quoted, would not say so itself


class _Outline(NamedTuple):
    clauses: int
    words: int
    data: list[str]


def name_of(digest: str) -> str:
    return digest.strip("{}").partition(":")[2]


def outline(text: str) -> str:
    clauses, words, data = _of_text(text)
    lines = [(_hashed(line.strip()), entries.name_in(line)) for line in _written(text)]
    listed = [code + f"={name}" * bool(name) for code, name in lines if lines[1:] or name]
    return " ".join([str(clauses), str(words), *map(_hashed, data), *["|"] * bool(listed), *listed])


def _written(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def readable(place: Mismatch, passages: Mapping[str, str], outlines: Mapping[str, str]) -> Mismatch:
    """With text in place of digests. An old line is known if the run still has it."""
    if not (both := edits.texts(place)) or not any(map(DIGEST.search, both)):
        return place
    new = reveal(both[1], passages)
    known = {_hashed(line.strip()): line for line in _written(new)}

    def rebuilt(found: re.Match[str]) -> str:
        listed = (one.partition("=") for one in outlines.get(name_of(found[0]), "").partition("|")[2].split())
        lines = [known.get(code) or f"- {name}: " * bool(name) + HIDDEN for code, _, name in listed]
        return "\n".join(lines or [HIDDEN]) + "\n"

    old = DIGEST.sub(rebuilt, reveal(both[0].replace("}}\n{{digest:", "}}{{digest:"), passages))
    return place._replace(expected="\n".join(_written(old)), actual="\n".join(_written(new)))


def _hashed(piece: str) -> str:
    return jsonio.digest(piece, 4)


def _of_text(text: str) -> _Outline:
    text = RELEASE.sub("release", _LIST_NUMBER.sub("", text)).replace("{{lf}}", "\n").replace("{{cr}}", "")
    clauses = sum(1 for clause in _CLAUSE_END.split(text) if _WORD.search(clause))
    return _Outline(clauses, len(_WORD.findall(text)), _DATA.findall(text))


class Judge:
    """For the places of one file, since a line that is gone from one may only have moved to another."""

    def __init__(
        self, places: list[Mismatch], passages: Mapping[str, str], outlines: Mapping[str, str]
    ) -> None:
        self._passages, self._outlines = passages, outlines
        hunks = [hunk for place in places for hunk in _hunks(place)]
        removed, added = (Counter(line.strip() for hunk in hunks for line in hunk[side]) for side in (0, 1))
        self._moved = {line for line, count in removed.items() if added[line] == count}

    def objection(self, place: Mismatch) -> Objection | None:
        """What makes it more than wording, if anything."""
        for hunk in _hunks(place):
            old, new = ([line for line in side if line.strip() not in self._moved] for side in hunk)
            # Each digest is a paragraph, and what one gains must not make up for what another has lost.
            is_paired = len(old) == len(new) and all(map(DIGEST.match, old))
            pairs = zip(old, new, strict=True) if is_paired else [("".join(old), "".join(new))]
            if found := next(filter(None, (self._between(*pair) for pair in pairs)), None):
                return found
        return None

    def _between(self, old: str, new: str) -> Objection | None:
        old, new = (DIGEST.sub(lambda m: self._passages.get(m[0], m[0]), side) for side in (old, new))
        hidden = [self._outlines.get(name_of(one), "").partition(" |")[0] for one in DIGEST.findall(old)]
        if not all(map(_OUTLINE.fullmatch, hidden)):
            return Objection()
        was, now = _of_text(DIGEST.sub("", old)), _of_text(new)
        numbers = [one.split() for one in hidden]
        clauses = was.clauses + sum(int(one[0]) for one in numbers)
        words = was.words + sum(int(one[1]) for one in numbers)
        before = Counter([*map(_hashed, was.data), *(piece for one in numbers for piece in one[2:])])
        after = Counter(map(_hashed, now.data))
        added, removed = after - before, before - after
        if gained := next((piece for piece in now.data if _hashed(piece) in added), ""):
            return Objection(f"it now holds {clip(gained, 60)}")
        is_cut = not hidden and Counter(_WORD.findall(new.lower())) < Counter(_WORD.findall(old.lower()))
        if now.words < words and (is_cut or now.clauses < clauses or now.words < words / 2):
            return Objection()
        lost = (clip(piece, 60) for piece in was.data if _hashed(piece) in removed)
        return Objection(f"{next(lost, 'a value')} is gone") if removed else None


def _hunks(place: Mismatch) -> Iterator[tuple[list[str], list[str]]]:
    old, new = (lines_of(_text(side)) for side in (place.expected, place.actual))
    return ((old[a.start : a.stop], new[b.start : b.stop]) for a, b, equal in align(old, new) if not equal)


def _text(side: Json) -> str:
    """A side may be a whole block of text."""
    text = jsonio.dig(side, "text") if isinstance(side, dict) else side
    return text if isinstance(text, str) else ""
