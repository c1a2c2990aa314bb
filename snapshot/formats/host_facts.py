"""Tokens for facts about the host, in text that an agent writes for the model: the date, and its names.

A name such as `runner` or `Friday` is also an ordinary word. It becomes a token only where the words beside
it say what it is, or where the evidence already has that token.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from snapshot.base.jsonio import JsonObject, dig
from snapshot.formats import dates, tokens
from snapshot.formats.dates import Period
from snapshot.formats.log import Log
from snapshot.formats.rewrite import StringRewrite, map_event

_LOOK = 48  # characters on either side of a word
_QUOTED = 24  # characters on either side of a value, by which a quotation is known
_LEAD = re.compile(r"\w*\W{0,8}\Z")
_NEVER = "(?!)"
_IS = r"[ _-]?(?:name|version|release)?(?: is |[\"'*]*[ \t]*[:=>][ \t]*)[\"'`*]*\Z"
_BESIDE = r"[^\w\n.;\"]{1,4}"  # within one clause
_AFTER_A_DATE = rf"\{{\{{(?:date|time)[:\w]*\}}\}}{_BESIDE}\Z"
_NOW = r"\b(?:current|today|now|it is|it's|date)\b[^.\n]{0,20}(?<!\d )\Z"
# JavaScript has no name for such a zone.
_NAMELESS_ZONE = re.compile(r"((?:00|\}\})\[|(?i:zone)(?: is)?\W{1,4})undefined\b")
_MONTH = "{{date:monthName}} {{date:year}}"


class _Cue(NamedTuple):
    before: str
    after: str = _NEVER
    guess: str = ""  # a weaker sign. Only the places of a word that has one are remembered.


_WEEKDAY = _Cue(rf"{_AFTER_A_DATE}|(?:today|weekday|week|\bday){_IS}", rf"\.?{_BESIDE}\{{\{{date")
_CUES = {
    "{{hostname}}": _Cue(rf"(?:host|machine|computer){_IS}|\{{\{{user\}}\}}@\Z", guess=r"(?:\bon |@)\Z"),
    "{{user}}": _Cue(rf"(?:user|login|account){_IS}", "@", guess=r"\b(?:user|(?:logged in|running) as) \Z"),
    "{{os}}": _Cue(_NEVER, guess=_NEVER),
    "{{osRelease}}": _Cue(rf"(?:\bos|kernel){_IS}", guess=r"\b(?:windows|darwin|linux) \Z"),
    "{{weekday}}": _WEEKDAY,
    "{{weekday:short}}": _WEEKDAY,
    _MONTH: _Cue(_NOW),
    "{{date:year}}": _Cue(rf"year{_IS}"),
}


@dataclass(frozen=True)
class Host:
    period: Period
    hostname: str = ""
    user: str = ""
    os: str = ""
    release: str = ""
    is_shifted: bool = False  # whether stress has moved the agent out of UTC, to give it another date

    def as_utc(self, text: str, key: str = "") -> str:
        """No other run leaves UTC, so a zone that shows is no fault of the agent's."""
        if not self.is_shifted:
            return text
        offset = f"{self.period.end:%z}"
        text = re.sub(rf"(:\d\d:\d\d(?:\.\d+)? ?)\{offset[:3]}(:?)00\b", r"\1+00\g<2>00", text)
        return _NAMELESS_ZONE.sub(r"\1UTC", text)

    @property
    def words(self) -> dict[str, str]:
        """The token of each."""
        found = {self.user: "{{user}}", self.release: "{{osRelease}}", self.os: "{{os}}"}
        found |= dict.fromkeys((self.hostname.partition(".")[0], self.hostname), "{{hostname}}")
        for day in self.period.days:
            weekday = dates.DAYS[day.weekday()]
            found |= {weekday: "{{weekday}}", weekday[:3]: "{{weekday:short}}"}
            found |= {str(day.year): "{{date:year}}", f"{dates.MONTHS[day.month - 1]} {day.year}": _MONTH}
        return {word: token for word, token in found.items() if word}


class HostFacts:
    """`given` is the scenario's own text: where the agent quotes it, it is the same on every day and host.

    `leads` has, for each name's token, the words that it follows in the evidence. With `guessing`, new
    evidence is being made, and more are looked for.
    """

    def __init__(
        self,
        host: Host,
        given: Sequence[str] = (),
        leads: Mapping[str, Collection[str]] | None = None,
        guessing: bool = False,
    ) -> None:
        self._known = leads or {}
        self.leads = {token: set(words) for token, words in self._known.items()}
        self.traits: dict[str, dict[str, set[str]]] = {}  # of each date, by its tokens
        self._host, self._words, self._given, self._guessing = host, host.words, given, guessing

    def __call__(self, text: str, key: str = "") -> str:
        # Every date has its year, which is one of the words.
        has_word = any(map(text.__contains__, self._words))
        return self._host.as_utc(self._named(self._dated(text)) if has_word else text)

    def _dated(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for found in sorted(self._host.period.find(text), key=lambda one: one.start):
            if found.start >= done and not self._is_quoted(text, found.start, found.end):
                parts += text[done : found.start], found.tokens
                done, traits = found.end, self.traits.setdefault(found.tokens, {})
                for trait, value in found.traits.items():
                    traits.setdefault(trait, set()).add(value)
        return "".join([*parts, text[done:]])

    def _named(self, text: str) -> str:
        present = sorted((word for word in self._words if word in text), key=len, reverse=True)
        parts: list[str] = []
        done, written = 0, ""
        for match in re.finditer("|".join(map(re.escape, present)), text) if present else ():
            start, end = match.span()
            if (
                text[start - 1 : start].isalnum()
                or text[end : end + 1].isalnum()
                or tokens.around(text, start)
            ):
                continue
            before = (written + text[max(done, start - _LOOK) : start])[-_LOOK:]
            token = self._token(match[0], before, text[end : end + _LOOK])
            if token and not self._is_quoted(text, start, end):
                parts += text[done:start], token
                done, written = end, before + token
                if _CUES[token].guess:
                    self.leads.setdefault(token, set()).add(_lead(before))
        return "".join([*parts, text[done:]])

    def _token(self, word: str, before: str, after: str) -> str:
        """Empty where the word is only a word."""
        namesake = ["{{user}}"] * (word == self._host.user)  # a machine is often named after its user
        candidates = [(token, _CUES[token]) for token in (self._words[word], *namesake)]
        for token, cue in candidates:
            told = re.search(cue.before, before, re.IGNORECASE) or re.match(cue.after, after)
            if told or _lead(before) in self._known.get(token, ()):
                return token
        for token, cue in (one for one in candidates if one[1].guess):
            likely = len(word) >= 10 or re.search(cue.guess, before, re.IGNORECASE)
            if _is_no_word(word) or (self._guessing and likely):
                return token
        return ""

    def _is_quoted(self, text: str, start: int, end: int) -> bool:
        before, after = _line_around(text, start, end)
        for left, right in (one for source in self._given for one in _contexts(source, text[start:end])):
            if before.endswith(left) and after.startswith(right):
                # A few characters could also be the end of a sentence of the agent's own.
                own_words = re.search(r"[A-Za-z] *\Z" if left else "[A-Za-z]", before.removesuffix(left))
                if len(left + right) >= _QUOTED // 2 or not own_words:
                    return True
        return False


def _lead(before: str) -> str:
    return next(_LEAD.finditer(before))[0]


def _is_no_word(name: str) -> bool:
    mixed = any(map(str.isdigit, name)) and any(map(str.isalpha, name))
    return len(name) >= (5 if mixed else 8) and not name.isalpha()


def _line_around(text: str, start: int, end: int) -> tuple[str, str]:
    return text[max(start - _LOOK, 0) : start].rpartition("\n")[2], text[end : end + _LOOK].partition("\n")[0]


def _contexts(source: str, value: str) -> Iterator[tuple[str, str]]:
    for match in re.finditer(re.escape(value), source):
        left, right = _line_around(source, *match.span())
        yield left.lstrip()[-_QUOTED:], right.rstrip()[:_QUOTED]


def in_log(log: Log, change: StringRewrite) -> Log:
    """A wire log with `change` made in what the agent wrote. The dialogue's own dates are evidence."""
    events = [map_event(event, change) if _is_the_agents(event) else event for event in log.events]
    return Log(log.header, events, log.lines)


def _is_the_agents(event: JsonObject) -> bool:
    kind = event["type"]
    return kind in ("system/message", "request/header") or dig(event, "data", "source", "kind") == "context"
