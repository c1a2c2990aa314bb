"""Tokens for values inside strings. Every rule gives the same result when applied twice."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from snapshot.base import patterns
from snapshot.session import tokens
from snapshot.session.places import Places
from snapshot.session.rules import Rules

# Roots found in fixtures that dsh's own suite wrote. A live run's come from its composition.
_SPILL_ROOTS = (
    r"\{\{cwd\}\}[/\\]+\.spill",
    r"(?:\b[A-Za-z]:)?(?<![/\\])[/\\]+(?:tmp|t)[/\\]+(?:dsh-acp-snap-[0-9a-f]{9}|dsh-acp-snapshot-spill)",
)
_SPILL_FILE = (
    r"[/\\]+session-[0-9a-f]{12}[/\\]+[0-9a-f]{12}-[A-Za-z0-9._~-]+?"
    r"""(?=\. Use read with offset/limit|[\s)"'`<]|\\+"|\Z)"""
)
_SPILL_FOLDER = re.compile(r"session-[0-9a-f]{12}[/\\]")
_SPILL_NAME = re.compile(r".*[/\\][0-9a-f]{12}-", re.DOTALL)

_EVENT_READ = re.compile(
    r"(Session [^\r\n]+ — [^\r\n]+\r?\nTarget event seq \d+:\r?\n```json\r?\n\{(?=\r?\n))"
    r"(.*?)(?=\r?\n```(?:\r?\n|\Z)|\r?\n\r?\n\(Omitted )",
    re.DOTALL,
)
_EVENT_TIME = re.compile(r'(?<=\n  "time": )\d+(?=,(?:\r?\n|\Z))')
_OMITTED = re.compile(r"(\n\r?\n\(Omitted )\d+(?= bytes\.)")

_PATH_SPANS = (
    re.compile(r"""\{\{(?:cwd|home|tmp|sessions|run|install|suite)\}\}[/\\][^\s<>'"`]*"""),
    re.compile(r"<path>[^<]*</path>"),
    re.compile(r"Additional instructions from: [^\r\n]*"),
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


def _event_read(text: str) -> str:
    match = _EVENT_READ.match(text)
    if match is None:
        return text
    block = _EVENT_TIME.sub("{{eventTime}}", match[2])
    return _OMITTED.sub(r"\1{{eventOmittedBytes}}", match[1] + block + text[match.end() :])


def _spill_token(path: str) -> str:
    return f"{{{{spillLocator:{_SPILL_NAME.sub('', path)}}}}}"


def _constant(token: str) -> Callable[[str], str]:
    return lambda _: token


@dataclass(frozen=True)
class Values:
    places: Places
    rules: Rules

    @cached_property
    def _spills(self) -> list[tuple[str, Callable[[str], str]]]:
        return [
            (f"((?:{root}){_SPILL_FILE})", _spill_token) for root in _SPILL_ROOTS + self.rules.spill_roots
        ]

    @cached_property
    def _scrubs(self) -> list[tuple[str, Callable[[str], str]]]:
        scrub = self.rules.scrub
        return [(pattern, _constant(f"{{{{{name}}}}}")) for name in scrub for pattern in scrub[name]]

    def __call__(self, text: str, key: str = "") -> str:
        return self.scrubbed(self.paths(text))

    def paths(self, text: str) -> str:
        """Places, spill locators and the clocks of an event that the agent read back."""
        text = _event_read(self.places.tokenise(text))
        for pattern, token in self._spills if _SPILL_FOLDER.search(text) else ():
            text = patterns.replace(pattern, text, token)
        return text

    def scrubbed(self, text: str) -> str:
        for pattern, token in self._scrubs:
            parts: list[str] = []
            done = 0
            for start, end in _spans(pattern, text):
                if start >= done:
                    parts += text[done:start], token(text[start:end])
                    done = end
            text = "".join([*parts, text[done:]]) if parts else text
        return text

    def originals(self, text: str) -> dict[str, str]:
        """For each spill or scrub token that `text` would gain, the last value behind it."""
        text = self.places.tokenise(text)
        return {
            token(text[start:end]): self.places.restore(text[start:end])
            for pattern, token in self._spills + self._scrubs
            for start, end in _spans(pattern, text)
        }


def _spans(pattern: str, text: str) -> list[tuple[int, int]]:
    """A match may cover tokens but not cut into one: `\\d+` would make all numbered ids equal."""
    return [
        (start, end)
        for start, end in patterns.spans(pattern, text)
        if start < end and not tokens.around(text, start) and not tokens.around(text, end)
    ]
