"""A model call as read from the wire, and the composition's rules for side calls."""

import re
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from snapshot.base import compression, jsonio, limits, patterns
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, replace_at, strings
from snapshot.formats import messages
from snapshot.formats.responses import BodyForm
from snapshot.formats.tokens import MASKED
from snapshot.model.server import Exchange
from snapshot.model.wires import gemini, wire_for
from snapshot.model.wires.history import History
from snapshot.model.wires.wire import ModelRequest, Wire
from snapshot.suite.composition import Composition, SideCall

# These switch on model features, so they are settings like any in the body.
_SETTING_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")
_CANNED = "reply: A canned answer"
_VARYING = re.compile(r"\n|(?<!\S)\S*[/\\\d]\S*")


@dataclass(frozen=True)
class ModelCall:
    exchange: Exchange
    wire: Wire
    body: Json
    request: ModelRequest  # with the composition's masks applied
    session: str  # the caller's id, if the composition names a header for it

    @property
    def last_message(self) -> str:
        return "\n".join(messages.texts(dig(self.request.messages, -1, "content")))

    @property
    def features(self) -> dict[str, str]:
        headers = self.exchange.headers
        return {name: headers[name] for name in _SETTING_HEADERS if name in headers}

    @property
    def form(self) -> BodyForm:
        if not self.request.stream:
            return BodyForm.WHOLE
        is_array = gemini.wants_array(self.exchange.target, self.exchange.headers.get("accept", ""))
        return BodyForm.ARRAY if is_array else BodyForm.EVENTS

    @property
    def asked(self) -> JsonObject:
        request = self.request
        said = {"system": request.system, "messages": request.messages, "tools": request.tools}
        return {"model": request.model, "settings": {**request.config, "stream": request.stream}, **said}

    @property
    def text(self) -> str:
        return "\n".join(strings(self.request.messages))

    @property
    def shown(self) -> str:
        return f"{self.request.system or ''}\n{self.text}"


@dataclass(frozen=True)
class OtherCall:
    """A request on none of the wires, such as one that counts tokens."""

    exchange: Exchange
    body: Json  # with the composition's masks applied; None if it is not JSON
    session: str

    @property
    def asked(self) -> JsonObject:
        return {} if self.body is None else {"body": self.body}

    @property
    def text(self) -> str:
        return "\n".join(strings(self.body))

    shown = text


ParsedCall: TypeAlias = ModelCall | OtherCall


def caller(exchange: Exchange, composition: Composition) -> str:
    return next(filter(None, map(exchange.headers.get, composition.session_headers)), "")


def read_other(exchange: Exchange, composition: Composition) -> OtherCall:
    try:
        data = _decoded(exchange)
    except ValueError as error:
        raise _unreadable(exchange, error) from None
    try:
        body = _masked(jsonio.loads(data), composition)
    except ValueError:
        body = None
    return OtherCall(exchange, body, caller(exchange, composition))


def _unreadable(exchange: Exchange, error: Exception) -> AgentError:
    return AgentError(f"the body of the agent's {exchange.line} cannot be read: {error}")


def _masked(body: Json, composition: Composition) -> Json:
    for path in composition.mask_request:
        body = replace_at(body, path.split("."), lambda _: MASKED)
    return body


def read(exchange: Exchange, composition: Composition, history: History) -> ModelCall | None:
    """None for a request that is not a model call on any wire."""
    wire = wire_for(exchange.path) if exchange.method == "POST" else None
    if wire is None:
        return None
    try:
        body = history.parse(_decoded(exchange))
        request = wire.read_request(exchange.path, _masked(body, composition))
    except (ValueError, FormatError) as error:
        raise _unreadable(exchange, error) from None
    return ModelCall(exchange, wire, body, request, caller(exchange, composition))


def _decoded(exchange: Exchange) -> bytes:
    if exchange.oversized:
        raise ValueError(f"it is larger than the frame size limit of {limits.size(limits.FRAME_BYTES)}")
    encoding = exchange.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return bytes(exchange.body)
    if encoding not in compression.ENCODINGS:
        raise ValueError(f"its encoding, {encoding}, is not one of {', '.join(compression.ENCODINGS)}")
    try:
        body, unfinished = compression.decompress(bytes(exchange.body), encoding, limits.FRAME_BYTES)
    except ValueError as error:
        raise ValueError(f"it {error}") from None
    if unfinished:
        raise ValueError(f"its {encoding} data is cut short")
    return body


def matches(rule: SideCall, exchange: Exchange, call: ModelCall | None) -> bool:
    conditions = [
        (rule.path, exchange.path),
        (rule.model, call and call.request.model),
        (rule.system, call and (call.request.system or "")),
        (rule.last_message, call and call.last_message),
        *((pattern, exchange.headers.get(name)) for name, pattern in rule.headers.items()),
    ]
    return (
        all(isinstance(text, str) and found(p, text) for p, text in conditions if p is not None)
        and not any(pattern is None and name in exchange.headers for name, pattern in rule.headers.items())
        and (rule.tools is None or (call is not None and rule.tools == bool(call.request.tools)))
    )


def found(pattern: str, text: str) -> bool:
    return bool(patterns.spans(f"({pattern})", text))


def _literal(text: str, whole: bool = False) -> str:
    """A YAML string holding a pattern for `text`."""
    escaped = "".join(f"\\{c}" if c in r"\.^$*+?{}[]|()" else c for c in text)
    return dumps(f"^{escaped}$" if whole else escaped)


def _telling(text: str, other: str) -> str:
    """The first words of `text` that `other` lacks. Paths and numbers are left out, since they vary."""
    pieces = (" ".join(piece.split(" ")[:8]).strip()[:60] for piece in _VARYING.split(text))
    return next((piece for piece in pieces if len(piece) > 3 and piece not in other), "")


def suggestion(composition: Composition, when: str, answer: str) -> str:
    taken = {rule.name for rule in composition.side_calls}
    name = next(name for name in (f"extra{n if n > 1 else ''}" for n in count(1)) if name not in taken)
    return (
        "If it is a side call, such as a title, add this to suite.yml:\n"
        f"  compositions:\n    {composition.name}:\n      sideCalls:\n        {name}:\n"
        f"          when: {{{when}}}\n          {answer}"
    )


def path_rule(composition: Composition, path: str) -> str:
    return suggestion(composition, f"path: {_literal(path, whole=True)}", "status: 404")


def _unlike(request: ModelRequest, main: ModelRequest) -> str:
    """A `when` condition that holds for `request` and not for `main`, if their headers give one."""
    if request.model != main.model:
        return f"model: {_literal(request.model, whole=True)}"
    if words := _telling(request.system or "", main.system or ""):
        return f"system: {_literal(words)}"
    return "tools: false" if main.tools and not request.tools else ""


def _odd_one_out(seen: list[ModelCall], typed: list[str]) -> tuple[int, str] | None:
    """The call that looks least like the conversation, and a `when` condition that picks it out."""
    main = max((call.request for call in seen), key=lambda one: (len(one.tools), len(one.messages)))
    for number, call in enumerate(seen, 1):
        # The model or the prompt may change in mid-conversation.
        is_a_turn = call.request.tools and any(
            t in one for one in strings(call.request.messages) for t in typed
        )
        if not is_a_turn and (when := _unlike(call.request, main)):
            return number, when
    return None


def _opening(call: ModelCall) -> str:
    # The earlier messages are the conversation's, whose calls the rule must not answer.
    return _telling(call.last_message, "\n".join(strings(call.request.messages[:-1])))


def by_last_message(call: ModelCall) -> str:
    words = _opening(call)
    return f"lastMessage: {_literal(words or call.last_message, whole=not words)}"


def rule_for(composition: Composition, call: ModelCall, main: ModelCall) -> str:
    """The lines that answer `call`, and not the conversation that `main` belongs to."""
    return suggestion(composition, _unlike(call.request, main.request) or by_last_message(call), _CANNED)


def why_one_more(composition: Composition, seen: list[ModelCall], typed: list[str], is_first: bool) -> str:
    """A hint for when the last of these calls found its script used up.

    No rule is offered that would answer one of the `typed` prompts. `is_first` says that the call is the
    first since a prompt.
    """
    last = seen[-1]
    own = [call for call in seen if call.session == last.session]  # a child's calls are meant to differ
    if odd := _odd_one_out(own, typed):
        return f"ParsedCall #{odd[0]} is unlike the others. {suggestion(composition, odd[1], _CANNED)}"
    if is_first:
        return "The call carries the user's prompt, so the script needs a reply to that."
    if any(call.request == last.request for call in own[:-1]):
        return (
            "The call repeats an earlier one. If it is a retry, the script needs an entry for each attempt."
        )
    if dig(last.request.messages, -1, "role") == "tool":
        return "The call carries a tool's result, so the script needs a reply after that tool call."
    if any((_opening(last) or last.last_message) in text for text in typed):
        return "The call ends with the user's prompt, so the script needs one more reply to that."
    return suggestion(composition, by_last_message(last), _CANNED)
