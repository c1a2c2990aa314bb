"""Putting tokens into a whole response, and this run's values back.

A response is served and never compared, so it gets a token only for what the agent had told the model. What
the model made up, such as the id of a call, stays as it came.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.formats import identities, joined_strings, tokens
from snapshot.formats.joined_strings import Body
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.responses import Response
from snapshot.formats.tokens import NUMBERED, TOKEN, Literals, Span, escape, unescape

# A provider may repeat the agent's prompt and tools in its response. They have sidecars of their own.
ECHO = re.compile(r"\{\{request:([\w.~-]+)\}\}")
_STEP = re.compile(r"[\w~-]+")


@dataclass(frozen=True)
class Shown:
    """What one request held that its response may repeat."""

    texts: Sequence[str] = ()  # those of its strings that no earlier request had
    values: Mapping[str, str] = field(default_factory=dict)  # by spill or scrub token
    echoes: Mapping[tuple[str, str], str] = field(default_factory=dict)  # a field and its text -> the token


def echoes(
    body: Json, is_prose: Callable[[str, str], bool], way: tuple[str, ...] = ()
) -> dict[tuple[str, str], str]:
    """Those of a request's strings for which `is_prose(field, text)` holds."""
    if isinstance(body, str):
        name = next((step for step in reversed(way) if not step.isdigit()), "")
        return {(name, body): f"{{{{request:{'.'.join(way)}}}}}"} if way and is_prose(name, body) else {}
    members = body.items() if isinstance(body, dict) else enumerate(body) if isinstance(body, list) else ()
    found = [echoes(one, is_prose, (*way, str(step))) for step, one in members if _STEP.fullmatch(str(step))]
    return {said: token for part in reversed(found) for said, token in part.items()}


def echoed(token: str, body: Json) -> str:
    """Empty if the request no longer has it, which its own evidence shows."""
    for step in token.removeprefix("{{request:").removesuffix("}}").split("."):
        body = jsonio.dig(body, int(step) if isinstance(body, list) and step.isdecimal() else step)
    return body if isinstance(body, str) else ""


def _ids_of_agent(table: Mapping[str, str], stored: list[Log]) -> dict[str, str]:
    """The part of a run's table of ids that no reply was the first to show."""
    minted: set[str] = set()
    logged: set[str] = set()  # a replay learns an id from the logs
    for log in stored:
        seen: set[str] = set()
        for record in log.records:
            new = {match[0] for match in NUMBERED.finditer(jsonio.dumps(record))} - seen
            minted |= new if record["type"] in (*REPLIES, "assistant/chunk") else set()
            seen |= new
        logged |= seen
    return {
        value: token
        for value, token in table.items()
        if value != token and token in logged and (token not in minted or token.startswith("{{session:"))
    }


class Tokeniser:
    """For the responses of one run, which it must be given in order. `stored` are that run's logs."""

    def __init__(self, normaliser: Normaliser, stored: list[Log]) -> None:
        self._values = normaliser.values
        self._all_ids, self._stored = normaliser.identities.table, stored
        self._told: set[str] = set()  # an id that no request has had yet is the provider's own

    @cached_property
    def _table(self) -> dict[str, str]:
        """It takes a pass over the logs, and only a recording needs it."""
        return _ids_of_agent(self._all_ids, self._stored)

    @cached_property
    def _ids(self) -> Literals:
        return identities.literals(self._table)

    def _finder(self, shown: Shown, ids: Collection[str]) -> joined_strings.Finder:
        known = self._values.finder(shown.values)

        def find(text: str) -> list[Span]:
            told = [span for span in self._ids.spans(text) if span.text in ids]
            return tokens.apart(known(text), self._values.places.spans(text), told)

        return find

    def __call__(self, live: Response, shown: Shown) -> Response:
        self._told.update(span.text for text in shown.texts for span in self._ids.spans(text))
        find, body = self._finder(shown, self._told), Body(live.events)
        for leaf in body.leaves:
            leaf.text = shown.echoes.get((leaf.name, leaf.text)) or escape(leaf.text)
        body.gather(find)
        body.replace(find)

        def alone(text: str) -> str:
            return tokens.substituted(text := escape(text), find(text))

        headers = {name: alone(value) for name, value in live.headers.items()}
        return replace(live, request=alone(live.request), headers=headers, events=body.written())

    @cached_property
    def _find_any(self) -> joined_strings.Finder:
        return self._finder(Shown(), set(self._table.values()))

    def gathered(self, value: Json) -> Json:
        """`value`, with each of this run's values whole in one string."""
        body = Body([jsonio.dumps(value)])
        body.gather(self._find_any)
        return jsonio.loads(body.written()[0])


def find(stored: Response) -> list[str]:
    texts = [*stored.headers.values(), *stored.events]
    return list(dict.fromkeys(token for text in texts if "{{" in text for token in TOKEN.findall(text)))


def fill(stored: Response, values: Mapping[str, str]) -> Response:
    """`stored` as it is sent."""

    def filled(text: str, is_json: bool = False) -> str:
        def value(match: re.Match[str]) -> str:
            found = values.get(match[0])
            if found is None:
                return match[0]
            # In JSON text, a Windows path needs its backslashes escaped.
            return escape(jsonio.dumps(found)[1:-1] if is_json and not ECHO.fullmatch(match[0]) else found)

        return unescape(TOKEN.sub(value, text)) if "{{" in text else text

    headers = {name: filled(text) for name, text in stored.headers.items()}
    needs_groups = any("\\" in text or '"' in text for t, text in values.items() if not ECHO.fullmatch(t))
    places = [number for number, event in enumerate(stored.events) if needs_groups or "{{" in event]
    body = Body([stored.events[number] for number in places])
    in_json = body.holding_json() if needs_groups else set()
    for leaf in body.leaves:
        leaf.text = filled(leaf.text, leaf in in_json)
    changed = dict(zip(places, body.written(), strict=True))
    return replace(stored, headers=headers, events=[changed.get(*one) for one in enumerate(stored.events)])


def renumbered(stored: Response, numbers: Iterable[tuple[str, str]]) -> Response:
    """With each id's token as another run has it."""
    table = dict(numbers)

    def change(text: str) -> str:
        return NUMBERED.sub(lambda match: table.get(match[0], match[0]), text)

    if all(old == new for old, new in table.items()):
        return stored
    headers = {name: change(text) for name, text in stored.headers.items()}
    return replace(stored, headers=headers, events=list(map(change, stored.events)))
