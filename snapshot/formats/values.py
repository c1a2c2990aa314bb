"""Tokens for values inside strings. Every rule gives the same result when applied twice."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from snapshot.base import patterns
from snapshot.base.memo import remembered
from snapshot.formats import dsh, tokens
from snapshot.formats.places import Places
from snapshot.formats.rules import Rules
from snapshot.formats.tokens import Literals, Span

_Change: TypeAlias = Callable[[str], str]
_Scrubs: TypeAlias = tuple[tuple[str, str], ...]  # each a pattern and its token

_PATH_SPANS = (
    re.compile(r"""\{\{(?:cwd|home|tmp|sessions|run|install|suite)\}\}[/\\][^\s<>'"`]*"""),
    *dsh.PATH_SPANS,
)


def forward_slashes(text: str, key: str = "") -> str:
    """Turn `\\` into `/`, but only in what is known to be a path."""
    if "\\" not in text:
        return text
    if key == "path":
        return text.replace("\\", "/")
    for span in _PATH_SPANS:
        text = span.sub(lambda match: match[0].replace("\\", "/"), text)
    return text


def backslashed(text: str, key: str = "") -> list[str]:
    """The paths in `text` that `forward_slashes` would change."""
    paths = [text] if key == "path" else [match[0] for span in _PATH_SPANS for match in span.finditer(text)]
    return [path for path in paths if "\\" in path]


@dataclass(frozen=True)
class Values:
    places: Places
    rules: Rules

    @cached_property
    def _spills(self) -> tuple[str, ...]:
        roots = dsh.SPILL_ROOTS * self.rules.is_dsh + self.rules.spill_roots
        return tuple(f"((?:{root}){dsh.SPILL_FILE})" for root in roots)

    @cached_property
    def _scrubs(self) -> _Scrubs:
        named = self.rules.scrub.items()
        return tuple((pattern, f"{{{{{name}}}}}") for name, listed in named for pattern in listed)

    def __hash__(self) -> int:
        return hash((self.paths, self.scrubbed))

    def __call__(self, text: str, key: str = "") -> str:
        return self.scrubbed(self.paths(text))

    @cached_property
    def paths(self) -> _Change:
        """Places, spill locators and the clocks of an event that the agent read back."""
        return _paths(self.places.tokenise, self._spills, self.rules.is_dsh)

    @cached_property
    def scrubbed(self) -> _Change:
        return _scrubber(self._scrubs)

    def originals(self, text: str) -> dict[str, str]:
        """For each spill or scrub token that `text` would gain, the last value behind it."""
        text = self.places.tokenise(text)
        return {
            token or dsh.spill_token(text[start:end]): self.places.restore(text[start:end])
            for pattern, token in (*((spill, "") for spill in self._spills), *self._scrubs)
            for start, end in _spans(pattern, text)
        }

    def finder(self, originals: Mapping[str, str]) -> Callable[[str], list[Span]]:
        """Finds those values where a log would give them tokens, which is anywhere if they hold a place."""
        placed = {value: token for token, value in originals.items() if self.places.spans(value)}
        anywhere = Literals(placed, lambda *_: True)
        scrubs = [(pattern, token) for pattern, token in self._scrubs if token in originals]

        def find(text: str) -> list[Span]:
            matches = (Span(*span, token) for pattern, token in scrubs for span in _spans(pattern, text))
            same = [one for one in matches if text[one.start : one.end] == originals[one.text]]
            return tokens.apart(anywhere.spans(text), same)

        return find


# Runs with the same places and rules share these two functions, and so what they remember.
@lru_cache(4)
def _paths(tokenise: _Change, spills: tuple[str, ...], is_dsh: bool) -> _Change:
    def paths(text: str) -> str:
        text = dsh.without_event_clocks(tokenise(text)) if is_dsh else tokenise(text)
        for pattern in spills if dsh.SPILL_FOLDER.search(text) else ():
            text = patterns.replace(text, patterns.spans(pattern, text), dsh.spill_token)
        return text

    return remembered(paths)


@lru_cache(4)
def _scrubber(scrubs: _Scrubs) -> _Change:
    def scrubbed(text: str) -> str:
        for pattern, token in scrubs:
            text = patterns.replace(text, _spans(pattern, text), lambda _: token)  # noqa: B023
        return text

    return remembered(scrubbed)


def _spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """A match may cover tokens but not cut into one: `\\d+` would make all numbered ids equal."""
    return [
        (start, end)
        for start, end in patterns.spans(pattern, text)
        if start < end and not tokens.around(text, start) and not tokens.around(text, end)
    ]
