"""Numbered identities: one table from id to token, so that equal ids stay equal and others stay apart.

Numbers follow the order of first sight, sessions first. A token that is there already keeps its number.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import repeat
from math import inf

from snapshot.base.jsonio import Json, JsonObject, dig, dumps
from snapshot.formats import dsh, tokens
from snapshot.formats.log import Log
from snapshot.formats.rewrite import map_log
from snapshot.formats.rules import Rules
from snapshot.formats.tokens import NUMBERED, Literals, Span

_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
UUID = re.compile(_UUID)
# The same from its first dash on, which is found many times faster in a long text.
_UUID_TAIL = re.compile(r"-(?<=[0-9a-fA-F]{8}-)(?:[0-9a-fA-F]{4}-){3}[0-9a-fA-F]{12}")

# A UUID after certain words, and its kind. A token may stand for letters, so it is no word boundary.
_IN_PROSE = tuple(
    (re.compile(rf"(?<=\b{words})(?<!\}}\}}{words}){_UUID}\b(?!\{{\{{)", re.IGNORECASE), kind)
    for words, kind in dsh.IDS_IN_PROSE.items()
)
_WHOLE_STRING, _WHOLE_WORD = 4, 8  # an id shorter than this is replaced only as such
_PLAIN_TOKENS = ("{{sessionId}}", "{{messageId}}")


class Replacer:
    """Replaces known values wherever they occur in a string, longest first."""

    def __init__(self, table: Mapping[str, str]) -> None:
        self._table = table
        # A log can hold tens of thousands of ids. Looking them up by their UUID keeps the work linear.
        self._by_uuid: dict[str, list[tuple[str, int]]] = {}
        others: dict[str, str] = {}
        for value in sorted((v for v, token in table.items() if v != token), key=len, reverse=True):
            if match := UUID.search(value):
                self._by_uuid.setdefault(match[0], []).append((value, match.start()))
            else:
                others[value] = table[value]
        self._others = literals(others)
        self._shortest = min(map(len, table), default=inf)

    def __call__(self, text: str, key: str = "") -> str:
        if len(text) < self._shortest:
            return text
        if text in self._table:
            return self._table[text]
        return self._others.replace(self._around_uuids(text) if self._by_uuid and has_uuid(text) else text)

    def _around_uuids(self, text: str) -> str:
        spans: list[Span] = []
        done = 0
        for place in _uuid_starts(text):
            for value, offset in self._by_uuid.get(text[place : place + 36], ()):
                start = place - offset
                if start >= done and text.startswith(value, start):
                    done = start + len(value)
                    spans.append(Span(start, done, self._table[value]))
                    break
        return tokens.substituted(text, spans)


def literals(table: Mapping[str, str]) -> Literals:
    """Finds these ids inside other text."""
    return Literals({v: token for v, token in table.items() if len(v) >= _WHOLE_STRING}, _stands_alone)


def _uuid_starts(text: str) -> list[int]:
    return [match.start() - 8 for match in _UUID_TAIL.finditer(text)]


def has_uuid(text: str) -> bool:
    return len(text) >= 36 and _UUID_TAIL.search(text) is not None


def _stands_alone(text: str, start: int, end: int) -> bool:
    # A spill locator holds a file name, which may hold an id. No other token is taken apart.
    split = tokens.around(text, start) or tokens.around(text, end)
    if split and not split.startswith("{{spillLocator:"):
        return False
    return end - start >= _WHOLE_WORD or not (
        text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
    )


class Identities:
    def __init__(self, rules: Rules) -> None:
        self.table: dict[str, str] = {}
        self.extra: dict[str, str] = {}  # the entries claimed through a composition's own keys
        self._id_keys, self._is_dsh = rules.id_keys, rules.is_dsh
        self._counts: Counter[str] = Counter()

    def claim_logs(self, logs: list[Log]) -> None:
        # Tokens are reserved first, so that a raw id never takes a number used further down.
        self._reserve(record for log in logs for record in log.records)
        for log in logs:
            self._claim(log.header["id"], "session", always=True)
        for log in logs:
            for record in log.records:
                if record["type"] == "feedback/message-put":
                    self._claim(dig(record, "data", "item", "version"), "id")
                self._walk(record, record["type"] in ("approval/asked", "approval/decided"))

    def claim_extra(self, value: Json) -> None:
        """Claim by the composition's keys alone, as plain mode does."""
        if isinstance(value, dict):
            for key in filter(self._id_keys.__contains__, value):
                self._claim_extra(key, value[key])
            value = value.values()
        elif not isinstance(value, list):
            return
        for member in value:
            if isinstance(member, (dict, list)):
                self.claim_extra(member)

    def _reserve(self, records: Iterable[JsonObject]) -> None:
        for record in records:
            for kind, number in NUMBERED.findall(dumps(record)):
                self._counts[kind] = max(self._counts[kind], int(number))

    def _claim(self, value: Json, kind: str, *, always: bool = False) -> None:
        if not isinstance(value, str) or not value or value in self.table:
            return
        if NUMBERED.fullmatch(value):
            self.table[value] = value
        elif always or value in _PLAIN_TOKENS or UUID.search(value):
            self._counts[kind] += 1
            self.table[value] = f"{{{{{kind}:{self._counts[kind]}}}}}"

    def _claim_extra(self, key: str, value: Json) -> None:
        if isinstance(value, str) and value:
            self._claim(value, self._id_keys[key], always=True)
            self.extra[value] = self.table[value]

    def _walk(self, value: JsonObject | list[Json], approval: bool) -> None:
        if isinstance(value, dict) and "source" in value and is_message(value):
            self._claim(value["id"], "message")
        for key, member in value.items() if isinstance(value, dict) else zip(repeat(""), value):
            if isinstance(member, str):
                if key.endswith(("id", "Id", "Ids")) or (key and key in self._id_keys):
                    self._claim_by_key(key, member, approval)
                if self._is_dsh and len(member) > 36 and has_uuid(member):
                    self._claim_in_prose(member)
            elif isinstance(member, (dict, list)):
                self._walk(member, approval)

    def _claim_in_prose(self, text: str) -> None:
        starts = _uuid_starts(text)
        for pattern, kind in _IN_PROSE:
            for start in starts:
                if match := pattern.match(text, start):
                    self._claim(match[0], kind)

    def _claim_by_key(self, key: str, value: str, approval: bool) -> None:
        if key in self._id_keys:
            self._claim_extra(key, value)
        elif approval:
            if key == "id":
                self._claim(value, "approval")
        elif self._is_dsh and (known := dsh.ID_KEYS.get(key)):
            self._claim(value, known[0], always=known[1])
        elif key == "id" or key.endswith(("Id", "Ids")):
            self._claim(value, "id")


def is_message(value: JsonObject) -> bool:
    return all(map(isinstance, map(value.get, ("source", "id", "role", "content")), (dict, str, str, list)))


def redact(logs: list[Log], rules: Rules) -> list[Log]:
    """The logs of one scenario, parent first, with their ids numbered."""
    identities = Identities(rules)
    identities.claim_logs(logs)
    if all(value == token for value, token in identities.table.items()):
        return logs
    replace = Replacer(identities.table)
    return [map_log(log, replace) for log in logs]
