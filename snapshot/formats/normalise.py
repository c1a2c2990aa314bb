"""From live logs to the form that is stored, and from there to the form that is compared.

The stored form is also the model script, so it keeps separators as they were: in a tool call's JSON arguments
a backslash is an escape.
"""

import marshal
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache

from snapshot.base.jsonio import Json, JsonObject, dig, encode, map_strings, replace_at, same, strings
from snapshot.formats import dsh, sidecars
from snapshot.formats.digests import Digester
from snapshot.formats.identities import UUID, Identities, Replacer, has_uuid
from snapshot.formats.log import Log
from snapshot.formats.places import Places
from snapshot.formats.rewrite import StringRewrite, map_log
from snapshot.formats.rules import Rules, zero_clocks
from snapshot.formats.values import Values, backslashed, forward_slashes

SESSION_ID = "{{sessionId}}"
MESSAGE_ID = "{{messageId}}"

_SHARED_BYTES = 512 * 1024  # the tools of a run are not kept for the next if they are larger


class Normaliser:
    """Normalises everything from one run, so that an id has one token wherever it shows."""

    def __init__(
        self, logs: list[Log], places: Places, rules: Rules, session_ids: Iterable[str] = ()
    ) -> None:
        self.rules = rules
        self.digester = Digester(self.fold)
        self.identities = Identities(rules)
        self.values = Values(places, rules)
        self._logs = [sidecars.without_tools(sidecars.without_prompts(log)) for log in logs]
        self._sessions = [*session_ids, *(log.id for log in logs)]
        self.announced: set[str] = set()  # the UUIDs that frames and requests give as ids
        self.backslashes: set[str] = set()  # the paths that are compared as if they had forward slashes
        self.identities.claim_logs(self._logs)

    @cached_property
    def numbered(self) -> StringRewrite:
        return self._change(self.identities.table)

    def _change(self, ids: Mapping[str, str]) -> StringRewrite:
        """Paths come first, since one may hold an id."""
        paths, scrubbed = self.values.paths, self.values.scrubbed
        if not (table := {paths(value): token for value, token in ids.items() if value != token}):
            return lambda text, _: scrubbed(paths(text))
        replace = Replacer(table)
        return lambda text, _: scrubbed(replace(paths(text)))

    @property
    def sessions(self) -> list[str]:
        return list(dict.fromkeys(self._sessions))

    def fold(self, text: str, key: str = "") -> str:
        """`forward_slashes`, with a note of what it changes."""
        if "\\" not in text:
            return text
        self.backslashes.update(backslashed(text, key))
        return forward_slashes(text, key)

    def plain(self, native: bool = False) -> StringRewrite:
        """The change for stdout, where ids are not told apart."""
        return self._unnumbered(lambda _: SESSION_ID, native)

    def prose(self, native: bool = False) -> StringRewrite:
        """The change for what the model is shown. There a UUID is evidence, unless it is this run's."""
        known = self.announced.union(*map(UUID.findall, self.identities.table))
        return self._unnumbered(lambda match: "{{id}}" if match[0] in known else match[0], native)

    def _unnumbered(self, for_uuid: Callable[[re.Match[str]], str], native: bool) -> StringRewrite:
        tokenise = self._change({**self.identities.extra, **dict.fromkeys(self._sessions, SESSION_ID)})

        def change(text: str, key: str) -> str:
            if key == "messageId":
                return MESSAGE_ID
            if has_uuid(text := tokenise(text, key)):
                text = UUID.sub(for_uuid, text)
            return text if native or "\\" not in text else self.fold(text, key)

        return change

    def stored(self) -> list[Log]:
        logs = [map_log(log, self.numbered) for log in self._logs]
        for log in logs:
            # In v0 the file's name alone gives the generation.
            log.header = {key: value for key, value in log.header.items() if key != "version" or value}
            log.events = [self.stored_event(event, log.is_child) for event in log.events]
        return with_birth_times(logs)

    def stored_event(self, event: JsonObject, in_child: bool) -> JsonObject:
        """A tokenised event without its clocks and, under `digest`, without the agent's own prose."""
        event = zero_clocks(event, self.rules)
        return self.digester.event(event, self.rules.prompt_fields, in_child) if self.rules.digest else event

    def prompts(self, log: Log) -> list[str]:
        change = self.prose()
        texts = [change(text, "") for text in sidecars.prompts(log)]
        if self.rules.digest:
            return [self.digester.prose(text) for text in texts]
        return list(map(sidecars.with_last_line_end, texts))

    def schemas(self, log: Log) -> list[Json]:
        """The tools of each `request/header`; None for a header without any."""
        sets = [dig(request, "header", "tools") for request in sidecars.requests(log)]
        data = marshal.dumps(sets, 2)  # later versions spell equal values in several ways
        if len(data) <= _SHARED_BYTES:
            text, stored, alone = _schemas_alone(self.values, data)
            ids = map(self.values.paths, (*self.identities.extra, *self._sessions))
            if not (has_uuid(text) or any(map(text.__contains__, ids))):
                self.digester.passages.update(alone.digester.passages)
                self.backslashes.update(alone.backslashes)
                return list(marshal.loads(stored))
        return self._schemas(sets)

    def _schemas(self, sets: list[Json]) -> list[Json]:
        shown = map_strings(sets, self.prose())
        return list(self.digester.schemas(shown) if self.rules.digest else shown)


@lru_cache(4)
def _schemas_alone(values: Values, data: bytes) -> tuple[str, bytes, Normaliser]:
    """Scenario after scenario has the same tools, whose stored form differs only if they hold a run's id.

    Gives the text in which an id would show, the stored form, and the normaliser that made it without any.
    """
    sets, alone = marshal.loads(data), Normaliser([], values.places, values.rules)
    return "\0".join(map(values.paths, strings(sets))), marshal.dumps(alone._schemas(sets)), alone


def with_birth_times(logs: list[Log]) -> list[Log]:
    """Make each `subagent/catalog` agree with its child's `createdAt`."""
    born = {log.id: log.header["createdAt"] for log in logs}

    def dated(event: JsonObject) -> JsonObject:
        if event["type"] == "subagent/catalog":
            time = born.get(str(dig(event, "data", "childId")), 0)
            event = replace_at(event, ["data", "childCreatedAt"], lambda _: time)
        return event

    return [Log(log.header, [dated(event) for event in log.events], log.lines) for log in logs]


def tokenised(fixtures: list[Log], rules: Rules) -> list[Log]:
    """Fixtures in the stored form, whoever wrote them."""
    cwd = fixtures[0].header.get("cwd") if fixtures else None
    return Normaliser(fixtures, Places.of_cwd(cwd), rules).stored()


def comparable(logs: list[Log], rules: Rules) -> list[list[JsonObject]]:
    """The records of each role, such that two runs of an unchanged agent give equal ones."""
    return [_comparable_records(_with_forward_slashes(log), rules) for log in tokenised(logs, rules)]


def _with_forward_slashes(log: Log) -> Log:
    has_backslash = any(b"\\\\" in encode(record) for record in log.records)
    return map_log(log, forward_slashes) if has_backslash else log


def _comparable_records(log: Log, rules: Rules) -> list[JsonObject]:
    records = [{key: value for key, value in log.header.items() if key != "version"}]
    records += (dsh.without_source_version(event, log.version) for event in log.events)
    return [zero_clocks(record, rules) for record in records]


def stabilise(new: list[Log], old: list[Log], rules: Rules) -> list[Log]:
    """`new`, in the stored form, with the clocks and separators of `old` wherever the two line up."""
    kept = [_like(log, before, rules) for log, before in zip(new, old, strict=False)]
    return with_birth_times(kept + new[len(old) :])


def _like(new: Log, old: Log, rules: Rules) -> Log:
    header = _merge(new.header, old.header, old.header) | {"createdAt": old.header["createdAt"]}
    events = list(new.events)
    for place, before in _aligned(new.events, old.events):
        events[place] = _merge(events[place], before, zero_clocks(before, rules))
    return Log(header, events)


def _aligned(new: list[JsonObject], old: list[JsonObject]) -> list[tuple[int, JsonObject]]:
    """Each old event with its place in `new`; none unless only titles were added."""
    pairs: list[tuple[int, JsonObject]] = []
    for place, event in enumerate(new):
        if len(pairs) < len(old) and old[len(pairs)]["type"] == event["type"]:
            pairs.append((place, old[len(pairs)]))
        elif event["type"] != "session/title":
            return []
    return pairs if len(pairs) == len(old) else []


def _merge(new: Json, old: Json, zeroed: Json, key: str = "") -> Json:
    if isinstance(new, str) and isinstance(zeroed, str):
        return old if forward_slashes(new, key) == forward_slashes(zeroed, key) else new
    if same(new, zeroed):
        return old
    if all(isinstance(value, dict) for value in (new, old, zeroed)):
        return {k: _merge(new[k], old[k], zeroed[k], k) if k in old else new[k] for k in new}
    if all(isinstance(value, list) for value in (new, old, zeroed)) and len(new) == len(old):
        return [_merge(*members) for members in zip(new, old, zeroed, strict=True)]
    return new
