"""The requests of an agent that keeps its own log: each message as the model got it.

A text that the log has too is cited, so that a change to it shows once. Citations are compared as this run's
log fills them in, so this file differs only where the wire and the log part.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.failure import FailureKind
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings, objects
from snapshot.evidence import sent_messages
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning
from snapshot.evidence.changes.grouping import FileMismatch
from snapshot.evidence.kinds.kind import END, IF_ALONE, Check, Files, Kind, Part, Rendering, Writing
from snapshot.formats import diff, names, sidecars
from snapshot.formats.diff import Mismatch
from snapshot.formats.digests import LONG_PASSAGE
from snapshot.formats.log import Log
from snapshot.formats.tokens import escape, unescape
from snapshot.formats.values import forward_slashes
from snapshot.suite import details, fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import REFRESH, Family, Folder
from snapshot.suite.scenario import Scenario

_SPEAKERS = {
    "user/message": "user",
    "developer/message": "developer",
    "assistant/message": "assistant",
    "tool/result": "tool",
}
_TEXT_KEYS = ("text", "arguments")
_HINT = "The agent sent the model something else than before, whatever its own log says."


class _Stored(NamedTuple):
    lines: list[int]
    records: list[JsonObject]


def _read(tree: Tree, path: str) -> _Stored:
    numbered = fixtures.read_lines(tree, path)
    for line in (line for line, record in numbered if not isinstance(dig(record, "type"), str)):
        raise FormatError(f"{path}:{line}: a record must have a type", REFRESH, line)
    return _Stored([line for line, _ in numbered], [record for _, record in numbered])


def _wanted(folder: Folder) -> list[str]:
    scenario = folder.scenario
    return [names.REQUESTS] * (
        scenario.composition.keeps_own_log and not details.is_bare(folder.tree, scenario)
    )


def _parses(folder: Folder) -> None:
    if names.REQUESTS in folder.names:
        folder.attempt(folder.path(names.REQUESTS), partial(_read, folder.tree, folder.path(names.REQUESTS)))


class SentRequests(Kind[_Stored]):
    families = (
        Family(
            re.escape(names.REQUESTS),
            _wanted,
            "{key}/{file} belongs only to an agent with `log: dsh`",
            "correct the manifest's `composition`",
            "{key}/{file} is missing",
        ),
    )
    guards = (_parses,)

    def outputs(self, run: Rendering) -> dict[str, Json]:
        if not run.scenario.composition.keeps_own_log:
            return {}
        logs, host, records = run.trace.logs, run.trace.host, []
        sent = sent_messages.by_session(run.trace.calls)
        sent = map_strings(sent, host.as_utc) if host and host.is_shifted else sent
        roles = {log.id: role for role, log in enumerate(logs)}
        for caller in sorted(sent, key=lambda caller: roles.get(caller, 0)):
            role = roles.get(caller, 0)
            cite = _Citing(run, logs[role] if logs else Log({"version": 0}, []))
            records += [{"type": "child", "role": role}] * bool(role)
            records += map(cite, sent[caller])
        return {names.REQUESTS: records}

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> _Stored | None:
        path = f"{scenario.key}/{names.REQUESTS}"
        return _read(tree, path) if names.REQUESTS in actual.outputs and tree.exists(path) else None

    def compare(self, scenario: Scenario, expected: _Stored, actual: Actual) -> list[FileMismatch]:
        old, new, path = expected.records, actual.outputs[names.REQUESTS], f"{scenario.key}/{names.REQUESTS}"
        if jsonio.same(old, new):
            return []
        places = diff.records(list(_filled(old, actual)), list(_filled(new, actual)), diff.event_kind)
        # A message that the log has gained or lost is gained or lost here too, and that says nothing new.
        moment = IF_ALONE if _own_texts(new) <= _own_texts(old) else END
        check = Check(FailureKind.REQUEST, f"{names.REQUESTS} mismatch", _meaning, moment, _HINT)
        return check.of(places, path, actual, expected.lines)

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        path = f"{scenario.key}/{names.REQUESTS}"
        return {path: actual.output_bytes(names.REQUESTS)} if names.REQUESTS in actual.outputs else {}

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        """What only follows from the log is stored with the last change of behaviour."""
        path = f"{scenario.key}/{names.REQUESTS}"
        is_due = path in part.files or (part.is_complete and writing.tree.exists(path))
        return self.store(scenario, actual, writing) if is_due else {}


def _meaning(place: Mismatch) -> meaning.Meaning:
    kind = place.where.record
    if kind == "request":
        return meaning.of_request(place)
    return meaning.of_value(place, f"the {kind} message that the model is sent")


def _texts_in(content: Json) -> Iterator[str]:
    for block in objects(content):
        yield from (block[key] for key in _TEXT_KEYS if isinstance(block.get(key), str))
        yield from _texts_in(block.get("content"))


def _citations(log: Log, prompts: list[str], tools: list[Json]) -> dict[str, Json]:
    """`{{log:tool.2}}` is the text of the second tool result, and `{{log:tool.2.3}}` its third text."""
    found: dict[str, Json] = {}
    counts: Counter[str] = Counter()
    for event in (event for event in log.events if event["type"] in _SPEAKERS):
        speaker, data = _SPEAKERS[event["type"]], event.get("data")
        counts[speaker] += 1
        for n, text in enumerate(_texts_in(dig(data, "message", "content") or dig(data, "content")), 1):
            found[f"{{{{log:{speaker}.{counts[speaker]}{f'.{n}' * (n > 1)}}}}}"] = text
    for name, values in (("system", prompts), ("tools", tools)):
        found |= {f"{{{{log:{name}.{n}}}}}": value for n, value in enumerate(values, 1)}
    return found


class _Citing:
    """Normalises the records of one session."""

    def __init__(self, run: Rendering, log: Log) -> None:
        self._run = run
        self._tokens: dict[bytes, deque[str]] = defaultdict(deque)
        tools = [dig(request, "header", "tools") for request in sidecars.requests(log)]
        for token, value in _citations(log, sidecars.prompts(log), tools).items():
            spelled = jsonio.canonical(value)
            if b"{{" in spelled:
                spelled = jsonio.canonical(map_strings(value, unescape))
            self._tokens[spelled].append(token)

    def __call__(self, record: JsonObject) -> JsonObject:
        if record["type"] != "request":
            return dict(map_strings(record, partial(self._text, record["type"] != "assistant")))
        own = dict(map_strings({**record, "system": None, "tools": None}, self._normalised))
        if system := record.get("system"):
            own["system"] = self._cited(system) or self._prose(system)
        if tools := record.get("tools"):
            own["tools"] = self._cited(tools) or self._schemas(tools)
        return {key: own[key] if value else value for key, value in record.items()}

    def _cited(self, value: Json) -> str:
        """Equal texts take their citations in order, so that a clock which has not ticked changes none."""
        tokens = self._tokens.get(jsonio.canonical(value), deque([""]))
        return tokens.popleft() if len(tokens) > 1 else tokens[0]

    def _text(self, may_be_prose: bool, text: str, key: str) -> str:
        if key in _TEXT_KEYS and (token := self._cited(text)):
            return token
        return (
            self._prose(text) if may_be_prose and len(text) >= LONG_PASSAGE else self._normalised(text, key)
        )

    def _normalised(self, text: str, key: str = "") -> str:
        run = self._run
        text = run.facts(run.trace.places.tokenise(escape(text)))
        return forward_slashes(run.normaliser.numbered(text, key), key)

    def _prose(self, text: str) -> str:
        normaliser, text = self._run.normaliser, self._normalised(text)
        return normaliser.digester.prose(text) if normaliser.rules.digest else text

    def _schemas(self, tools: Json) -> Json:
        normaliser, tools = self._run.normaliser, map_strings(tools, self._normalised)
        return normaliser.digester.schemas(tools) if normaliser.rules.digest else tools


def _filled(records: list[JsonObject], actual: Actual) -> Iterator[JsonObject]:
    def of_role(number: Json) -> dict[str, Json]:
        role = next((one for n, one in enumerate(actual.roles) if n == number), None)
        return _citations(role.log, role.prompts, role.schemas) if role else {}

    cited = of_role(0)
    for record in records:
        cited = of_role(record.get("role")) if record["type"] == "child" else cited
        yield map_strings(record, lambda text, _: cited.get(text, text))  # noqa: B023


def _own_texts(records: list[JsonObject]) -> set[str]:
    texts = (text for record in records for text in _texts_in(record.get("content")))
    return {text for text in texts if not text.startswith("{{log:")}
