"""A model call as read from the wire, and the composition's rules for side calls."""

from dataclasses import dataclass

from snapshot.base import compression, jsonio, limits, patterns
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import Json, dig, dumps, replace_at
from snapshot.model.server import Exchange
from snapshot.model.wires import wire_for
from snapshot.model.wires.wire import Request, Wire
from snapshot.session import messages
from snapshot.suite.composition import Composition, SideCall


@dataclass(frozen=True)
class Call:
    exchange: Exchange
    wire: Wire
    body: Json
    request: Request  # with the composition's masks applied
    session: str  # the caller's id, if the composition names a header for it

    @property
    def last_message(self) -> str:
        return "\n".join(messages.texts(dig(self.request.messages, -1, "content")))


def read(exchange: Exchange, composition: Composition) -> Call | None:
    """None for a request that is not a model call on any wire."""
    wire = wire_for(exchange.path) if exchange.method == "POST" else None
    if wire is None:
        return None
    try:
        masked = body = jsonio.loads(_decoded(exchange))
        for path in composition.mask_request:
            masked = replace_at(masked, path.split("."), lambda _: "{{masked}}")
        request = wire.read_request(exchange.path, masked)
    except (ValueError, FormatError) as error:
        raise AgentError(f"the body of the agent's POST {exchange.path} cannot be read: {error}") from None
    return Call(exchange, wire, body, request, exchange.headers.get(composition.session_header, ""))


def _decoded(exchange: Exchange) -> bytes:
    if exchange.oversized:
        raise ValueError(f"it is larger than the frame size limit of {limits.size(limits.FRAME_BYTES)}")
    encoding = exchange.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return bytes(exchange.body)
    if encoding not in compression.ENCODINGS:
        raise ValueError(f"its encoding, {encoding}, is not one of {', '.join(compression.ENCODINGS)}")
    return compression.decompress(bytes(exchange.body), encoding, limits.FRAME_BYTES)[0]


def matches(rule: SideCall, exchange: Exchange, call: Call | None) -> bool:
    conditions = [
        (rule.path, exchange.path),
        (rule.model, call and call.request.model),
        (rule.system, call and (call.request.system or "")),
        (rule.last_message, call and call.last_message),
        *((pattern, exchange.headers.get(name)) for name, pattern in rule.headers.items()),
    ]
    return (
        all(isinstance(text, str) and _found(p, text) for p, text in conditions if p is not None)
        and not any(pattern is None and name in exchange.headers for name, pattern in rule.headers.items())
        and (rule.tools is None or (call is not None and rule.tools == bool(call.request.tools)))
    )


def _found(pattern: str, text: str) -> bool:
    return bool(patterns.spans(f"({pattern})", text))


def _literal(text: str) -> str:
    """A YAML string holding a pattern for the first words of `text`."""
    start = text.strip().partition("\n")[0][:48]
    return dumps("".join(f"\\{c}" if c in r"\.^$*+?{}[]|()" else c for c in start))


def suggestion(composition: Composition, when: str, answer: str) -> str:
    return (
        "If it is a side call, such as a title, add this to suite.yml:\n"
        f"  compositions:\n    {composition.name}:\n      sideCalls:\n        extra:\n"
        f"          when: {{{when}}}\n          {answer}"
    )


def path_rule(path: str) -> str:
    return f"path: {_literal(path)}"


def odd_one_out(seen: list[Call]) -> tuple[int, str] | None:
    """The call that looks least like the conversation, and a `when` condition that picks it out."""
    main = max(seen, key=lambda call: (len(call.request.tools), len(call.request.messages))).request
    for number, call in enumerate(seen, 1):
        request = call.request
        if request.model != main.model:
            return number, f"model: {_literal(request.model)}"
        if request.system and request.system.strip()[:48] != (main.system or "").strip()[:48]:
            return number, f"system: {_literal(request.system)}"
        if main.tools and not request.tools:
            return number, "tools: false"
    return None


def by_last_message(call: Call) -> str:
    return f"lastMessage: {_literal(call.last_message)}"
