"""How each request to the model server was made, and what each side call asked for."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from urllib.parse import parse_qsl

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, map_strings
from snapshot.base.patterns import is_among
from snapshot.base.secrets import SECRET_NAME
from snapshot.base.text import ranges
from snapshot.cases.trace import HttpCall
from snapshot.formats.digests import LONG_PASSAGE
from snapshot.formats.identities import UUID, Replacer
from snapshot.formats.normalise import SESSION_ID, Normaliser
from snapshot.formats.relations import ID_KEY
from snapshot.formats.rewrite import StringRewrite
from snapshot.formats.sidecars import SYSTEM, TOOLS
from snapshot.formats.tokens import MASKED, escape
from snapshot.suite.composition import Composition

# The HTTP library picks these by the body's size and by its own version.
_TRANSPORT = ("host", "connection", "keep-alive", "content-length", "transfer-encoding", "te", "expect")
# These describe the host, or are new for each request. Their names are evidence, and their values are not.
_VOLATILE = re.compile(
    r"accept-encoding|x-stainless-.*|x-goog-api-client|x-b3-.*|baggage|trace(?:parent|state)"
    r"|(?:.*[-_])?(?:user-agent|trace|date|time|timestamp|nonce|metadata|idempotency-key|os|arch|platform|pid"
    r"|(?:request|trace|span|correlation|invocation|installation|device|machine)[-_]?id)"
)
_SCHEME = re.compile(r"(?:(?:Bearer|Basic|Token) )?", re.IGNORECASE)
_GENERATED = re.compile(
    rf"{UUID.pattern}|\d{{4}}-\d\d-\d\dT[\d:.]+|(?<=boundary=).+"
    r"|(?<![A-Za-z0-9])(?:[0-9a-f]{16,}|1\d{9}(?:\d{3}|\.\d+)?)(?![A-Za-z0-9])"
)
_CITED = re.compile(r"\{\{(?:system|injected:[0-9]+)\}\}")
_PROSE = ("system", "text", "description")
_BODY_PROSE = (*_PROSE, "instructions", "content")  # as a wire spells them
_SHORTEST = 4  # a shorter value would be found in any text


@dataclass(frozen=True)
class Logged:
    """What the conversation's own requests held. A side call that repeats it is not a second copy of it."""

    prompts: list[str]
    tools: list[Json]
    context: list[str]
    typed: list[str]  # the user's prompts

    def cited_in(self, asked: JsonObject) -> JsonObject:
        tokens = {text: f"{{{{injected:{number}}}}}" for number, text in enumerate(self.context, 1)}
        if "body" in asked:
            tokens |= dict.fromkeys(filter(None, self.prompts), SYSTEM)
            return dict(map_strings(asked, lambda text, _: tokens.get(text, text)))
        found = {**asked, "messages": map_strings(asked["messages"], lambda text, _: tokens.get(text, text))}
        found |= {"system": SYSTEM} if asked["system"] and asked["system"] in self.prompts else {}
        # Without this, the loss of the user's words would pass for new wording.
        sent = "\n".join(jsonio.strings([asked["system"], asked["messages"]]))
        found["quotesPrompt"] = any(text in sent for text in self.typed)
        return found | ({"tools": TOOLS} if asked["tools"] and asked["tools"] in self.tools else {})


class Requests:
    """`passed` holds the host's variables that the agent was given. `prose` normalises text for the model."""

    def __init__(
        self,
        composition: Composition,
        normaliser: Normaliser,
        passed: Mapping[str, str],
        prose: StringRewrite,
        logged: Logged,
    ) -> None:
        self._logged = logged
        self._composition, self._normaliser, self._prose = composition, normaliser, prose
        table = normaliser.identities.table
        self._sessions = {session: table.get(session, SESSION_ID) for session in normaliser.sessions}
        variables = {text: f"{{{{env:{name}}}}}" for name, text in passed.items() if len(text) >= _SHORTEST}
        self._replace = Replacer(normaliser.identities.extra | self._sessions | variables)
        self._unpassed = Replacer(variables)
        self._masks = [glob.lower() for glob in composition.mask_headers]

    def of_conversation(self, received: Iterable[HttpCall]) -> list[JsonObject]:
        """Calls that were made alike share an entry. Sessions call side by side, so each counts its own."""
        counts: Counter[str] = Counter()
        calls: list[tuple[str, int, JsonObject]] = []
        for one in (one for one in received if not one.side_call):
            caller = self._sessions.get(one.session, "").strip("{}")
            counts[caller] += 1
            calls.append((caller, counts[caller], self._envelope(one)))
        alike: dict[bytes, tuple[JsonObject, list[tuple[str, int]]]] = {}
        for caller, number, envelope in sorted(calls, key=lambda call: call[:2]):
            alike.setdefault(jsonio.canonical(envelope), (envelope, []))[1].append((caller, number))
        return [{"calls": _ranges(numbers), **envelope} for envelope, numbers in alike.values()]

    def side_calls(self, received: Iterable[HttpCall]) -> dict[str, list[JsonObject]]:
        """Neither their number nor their order is evidence."""
        found: dict[str, dict[bytes, JsonObject]] = {}
        for one in (one for one in received if one.side_call):
            call = {**self._envelope(one), **self._asked(one)}
            found.setdefault(one.side_call, {})[jsonio.canonical(call)] = call
        return {name: [calls[key] for key in sorted(calls)] for name, calls in sorted(found.items())}

    def _envelope(self, one: HttpCall) -> JsonObject:
        path, _, query = one.target.partition("?")
        fields: dict[str, list[str]] = {}
        for name, value in sorted(parse_qsl(query, keep_blank_values=True)):
            fields.setdefault(name, []).append(self._value(name, value, one))
        asks = {"query": {name: ", ".join(values) for name, values in fields.items()}} if fields else {}
        headers = {n: self._value(n, v, one) for n, v in sorted(one.headers.items()) if n not in _TRANSPORT}
        return {"request": f"{one.method} {self._text(path, one)}", **asks, "headers": headers}

    def _value(self, name: str, value: str, one: HttpCall) -> str:
        name = name.lower()
        text = self._text(value, one)
        if _VOLATILE.fullmatch(name) or is_among(name, self._masks):
            return MASKED + " with {{modelKey}}" * ("{{modelKey}}" in text)
        scheme = next(_SCHEME.finditer(text))[0]
        is_known = "{{modelKey}}" in text or text == scheme
        return scheme + "{{secret}}" if SECRET_NAME.fullmatch(name) and not is_known else text

    def _text(self, text: str, one: HttpCall) -> str:
        """Text that is no part of a prompt. What looks generated there is taken to be, unless it was set."""
        values = self._normaliser.values
        text = self._replace(values.paths(escape(text)))
        text = text.replace(one.session, "{{caller}}") if len(one.session) >= _SHORTEST else text
        return _GENERATED.sub(self._unless_set, values.scrubbed(text))

    def _unless_set(self, match: re.Match[str]) -> str:
        return (
            match[0] if any(match[0] in text for text in self._composition.filled_texts) else "{{generated}}"
        )

    def _asked(self, one: HttpCall) -> JsonObject:
        if not one.asked:
            return {}

        def said(text: str, key: str) -> str:
            return self._text(text, one) if ID_KEY.fullmatch(key) else self._unpassed(self._prose(text, key))

        asked = map_strings({**one.asked, "settings": None}, said)
        asked["settings"] = map_strings(one.asked.get("settings"), lambda text, _: self._text(text, one))
        asked = self._logged.cited_in(asked)
        if self._composition.rules.digest:
            asked = map_strings(asked, partial(self._hashed, _BODY_PROSE if "body" in asked else _PROSE))
        return {key: value for key, value in asked.items() if value}

    def _hashed(self, prose: tuple[str, ...], text: str, key: str) -> str:
        """However short, a side call's prompt and messages are mostly the agent's own words."""
        is_prose = key in prose or len(text) >= LONG_PASSAGE
        is_prose = is_prose and not _CITED.fullmatch(text)
        return self._normaliser.digester.prose(text) if is_prose else text


def _ranges(calls: list[tuple[str, int]]) -> str:
    """Such as `session:1 1-3, session:2 1`."""
    spans = []
    for caller, group in groupby(calls, lambda call: call[0]):
        spans += [f"{caller} {span}".strip() for span in ranges(number for _, number in group)]
    return ", ".join(spans)
