"""A model call as read from the wire, and the composition's rules for side calls."""

import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeAlias

from snapshot.base import compression, jsonio, limits, patterns
from snapshot.base.errors import FormatError, RequestError
from snapshot.base.jsonio import Json, JsonObject, replace_at, strings
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.responses import BodyForm
from snapshot.formats.tokens import MASKED
from snapshot.model.server import Exchange
from snapshot.model.wires import gemini, wire_for
from snapshot.model.wires.history import History
from snapshot.model.wires.wire import Wire
from snapshot.suite.composition import Composition, SideCall

# These switch on model features, so they are settings like any in the body.
_SETTING_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")


@dataclass(frozen=True)
class ModelCall:
    exchange: Exchange
    wire: Wire
    body: Json
    request: ModelRequest  # with the composition's masks applied
    session: str  # the caller's id, if the composition names a header for it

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
        return self.request.asked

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


def body_of(exchange: Exchange) -> Json:
    """For a request that no wire has read: its JSON, or else its text."""
    data = bytes(exchange.body)
    with suppress(ValueError):
        data = _decoded(exchange)
        return jsonio.loads(data)
    return data.decode(errors="backslashreplace")


def _unreadable(exchange: Exchange, error: Exception) -> RequestError:
    return RequestError(
        f"the body of the agent's {exchange.line} cannot be read: {error}",
        "The path chooses the API, so check it in the agent's base URL. Otherwise mend the agent.",
    )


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
    # A trace holds every request, and most have the same prompt.
    request = replace(request, system=request.system and sys.intern(request.system))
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
        (rule.last_message, call and call.request.last_message),
        *((pattern, exchange.headers.get(name)) for name, pattern in rule.headers.items()),
    ]
    return (
        all(isinstance(text, str) and found(p, text) for p, text in conditions if p is not None)
        and not any(pattern is None and name in exchange.headers for name, pattern in rule.headers.items())
        and (rule.tools is None or (call is not None and rule.tools == bool(call.request.tools)))
    )


def found(pattern: str, text: str) -> bool:
    return bool(patterns.spans(f"({pattern})", text))
