"""Tokens for values inside strings. Every rule gives the same result when applied twice."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeAlias

from snapshot.base import patterns
from snapshot.formats import dsh, tokens
from snapshot.formats.places import Places
from snapshot.formats.rules import Rules
from snapshot.formats.tokens import Literals, Span

_Scrubs: TypeAlias = tuple[tuple[str, str], ...]  # each a pattern and its token

_REMEMBERED_LENGTH = 2000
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


def _constant(token: str) -> Callable[[str], str]:
    return lambda _: token


@dataclass(frozen=True)
class Values:
    places: Places
    rules: Rules

    @cached_property
    def _spills(self) -> list[tuple[str, Callable[[str], str]]]:
        return [
            (f"((?:{root}){dsh.SPILL_FILE})", dsh.spill_token)
            for root in dsh.SPILL_ROOTS * self.rules.is_dsh + self.rules.spill_roots
        ]

    @cached_property
    def _tokens(self) -> _Scrubs:
        named = self.rules.scrub.items()
        return tuple((pattern, f"{{{{{name}}}}}") for name, listed in named for pattern in listed)

    @cached_property
    def _scrubs(self) -> list[tuple[str, Callable[[str], str]]]:
        return [(pattern, _constant(token)) for pattern, token in self._tokens]

    def __call__(self, text: str, key: str = "") -> str:
        return self.scrubbed(self.paths(text))

    def paths(self, text: str) -> str:
        """Places, spill locators and the clocks of an event that the agent read back."""
        text = self.places.tokenise(text)
        text = dsh.without_event_clocks(text) if self.rules.is_dsh else text
        for pattern, token in self._spills if dsh.SPILL_FOLDER.search(text) else ():
            text = patterns.replace(text, patterns.spans(pattern, text), token)
        return text

    def scrubbed(self, text: str) -> str:
        return (_scrubbed_again if len(text) <= _REMEMBERED_LENGTH else _scrubbed)(self._tokens, text)

    def originals(self, text: str) -> dict[str, str]:
        """For each spill or scrub token that `text` would gain, the last value behind it."""
        text = self.places.tokenise(text)
        return {
            token(text[start:end]): self.places.restore(text[start:end])
            for pattern, token in self._spills + self._scrubs
            for start, end in _spans(pattern, text)
        }

    def finder(self, originals: Mapping[str, str]) -> Callable[[str], list[Span]]:
        """Finds those values where a log would give them tokens, which is anywhere if they hold a place."""
        placed = {value: token for token, value in originals.items() if self.places.spans(value)}
        anywhere = Literals(placed, lambda *_: True)
        scrubs = [(pattern, token("")) for pattern, token in self._scrubs if token("") in originals]

        def find(text: str) -> list[Span]:
            matches = (Span(*span, token) for pattern, token in scrubs for span in _spans(pattern, text))
            same = [one for one in matches if text[one.start : one.end] == originals[one.text]]
            return tokens.apart(anywhere.spans(text), same)

        return find


def _scrubbed(scrubs: _Scrubs, text: str) -> str:
    for pattern, token in scrubs:
        text = patterns.replace(text, _spans(pattern, text), _constant(token))
    return text


_scrubbed_again = lru_cache(1024)(_scrubbed)  # most strings are the tools', and come in every scenario


def _spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """A match may cover tokens but not cut into one: `\\d+` would make all numbered ids equal."""
    return [
        (start, end)
        for start, end in patterns.spans(pattern, text)
        if start < end and not tokens.around(text, start) and not tokens.around(text, end)
    ]
