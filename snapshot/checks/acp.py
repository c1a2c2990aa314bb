"""Checking a whole conversation: each frame's shape, and what it may say after the frames before it.

The client's frames and the agent's cross in the pipes, so no rule here depends on which of two came first.
Suites store the wording of the rules that their agents are known to break, so it must not change.
"""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath, PureWindowsPath

from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects
from snapshot.base.shapes import Shape
from snapshot.base.text import clip
from snapshot.checks import acp_messages
from snapshot.formats.acp import VERSION, Sender, SentFrame, Violation, capability
from snapshot.formats.frames import update_kind

_TOOL_UPDATES = ("tool_call", "tool_call_update")
_OF_A_TURN = ("agent_message_chunk", "agent_thought_chunk", "plan", *_TOOL_UPDATES)


def violations(traffic: list[SentFrame]) -> list[Violation]:
    """Each rule that a kind of frame breaks, once, in the order of the run."""
    return list(dict.fromkeys(_Conversation(traffic).check()))


def _version_rule(answered: Json) -> str:
    return f"result.protocolVersion must be {VERSION}, as the client asked, not {dumps(answered)}"


def _faults(shape: Shape, frame: JsonObject, member: str) -> list[str]:
    if member not in frame:
        return [f"{member} is required"]
    return [f"{member}{''.join(map(_step, p.place))} {p.demand}" for p in shape.check(frame[member], ())]


def _step(step: str | int) -> str:
    # Without its index, one fault in every member of an array is one violation.
    return "[]" if isinstance(step, int) else f".{clip(step, 60)}"


def _relative_paths(method: str, params: Json) -> Iterator[str]:
    tool = dig(params, "toolCall") or dig(params, "update")
    named: list[tuple[str, Json]] = [
        ("params.path", dig(params, "path") if method.startswith("fs/") else None),
        ("params.cwd", dig(params, "cwd") if method == "terminal/create" else None),
        *(("the path of a location", one.get("path")) for one in objects(dig(tool, "locations"))),
        *(("the path of a diff", one.get("path")) for one in objects(dig(tool, "content"))),
    ]
    for label, path in named:
        if isinstance(path, str) and not any(k(path).is_absolute() for k in (PurePosixPath, PureWindowsPath)):
            yield f"{label} must be absolute"


class _Conversation:
    def __init__(self, traffic: list[SentFrame]) -> None:
        self._traffic = traffic
        self._pending: dict[str, JsonObject] = {}  # the client's requests, by id
        self._offers: Json = None
        # An update may overtake the reply that announces its session.
        self._sessions = {
            dumps(dig(frame, "result", "sessionId") or dig(frame, "params", "update", "sessionId"))
            for sender, frame in traffic
            if sender is Sender.AGENT and ("result" in frame or update_kind(frame) == "subagent_update")
        } - {"null"}
        self._prompts_left = [_session(f) for _, f in traffic if f.get("method") == "session/prompt"]
        self._announced: set[tuple[str, str]] = set()  # session and tool call
        self._asked_about: set[tuple[str, str]] = set()
        self._terminals: set[str] = set()
        self._may_cancel: set[str] = set()  # sessions, as are the next two
        self._must_cancel: set[str] = set()
        self._cancelled: set[str] = set()

    def check(self) -> Iterator[Violation]:
        for sender, frame in self._traffic:
            if sender is not Sender.AGENT:
                self._note(frame, sender)
                continue
            rules: Iterable[str]
            if "method" in frame:
                name, rules = clip(str(update_kind(frame) or frame["method"]), 60), self._call(frame)
            else:
                request = self._pending.pop(dumps(frame.get("id")), None)
                name = f"{request['method']} response" if request else "response"
                rules = self._response(frame, request)
            if frame.get("jsonrpc") != "2.0":
                yield Violation(name, 'jsonrpc must be "2.0"')
            yield from (Violation(name, rule) for rule in rules)

    def _note(self, frame: JsonObject, sender: Sender) -> None:
        method, session = frame.get("method"), _session(frame)
        if method and "id" in frame:
            self._pending[dumps(frame["id"])] = frame
        if method == "initialize":
            self._offers = dig(frame, "params", "clientCapabilities")
        elif method == "session/load":  # the agent tells its history again
            self._announced = {one for one in self._announced if one[0] != session}
            self._cancelled.discard(session)
        elif method == "session/cancel":
            self._may_cancel.add(session)
            running = (_session(one) for one in self._pending.values() if one["method"] == "session/prompt")
            if sender is Sender.CLIENT and session in running:
                self._must_cancel.add(session)
        elif dig(frame, "result", "outcome", "outcome") == "cancelled":
            self._may_cancel |= self._sessions
        elif terminal := dig(frame, "result", "terminalId"):
            self._terminals.add(dumps(terminal))

    def _response(self, frame: JsonObject, request: JsonObject | None) -> Iterator[str]:
        if ("result" in frame) == ("error" in frame):
            yield "a response must have either result or error"
        if "error" in frame:
            yield from _faults(acp_messages.ERROR, frame, "error")
        if request is None:
            yield "id must be that of a request which has had no response"
            return
        if "result" in frame and (shape := acp_messages.RESULTS.get(request["method"])):
            yield from _faults(shape, frame, "result")
        version = dig(frame, "result", "protocolVersion")
        if request["method"] == "initialize" and version not in (None, VERSION):
            yield _version_rule(version)
        elif request["method"] == "session/prompt":
            yield from self._turn_end(_session(request), dig(frame, "result", "stopReason") == "cancelled")

    def _turn_end(self, session: str, cancelled: bool) -> Iterator[str]:
        if session in self._must_cancel and not cancelled:
            yield "after session/cancel, the turn must end with the stopReason cancelled"
        elif cancelled and session not in self._may_cancel:
            yield "the stopReason cancelled is only for a turn that the client cancelled"
        self._must_cancel.discard(session)
        self._prompts_left.remove(session)
        # With another prompt to come, a late update could be of either turn.
        if cancelled and session not in self._prompts_left:
            self._cancelled.add(session)

    def _call(self, frame: JsonObject) -> Iterator[str]:
        method, params = str(frame["method"]), frame.get("params")
        if "id" in frame:
            yield from _faults(acp_messages.ID, frame, "id")
        shape = acp_messages.REQUESTS.get(method) or acp_messages.NOTIFICATIONS.get(method)
        if shape is None:
            if not method.startswith("_"):
                yield "the protocol has no such method; the name of an extension must begin with _"
            return
        if ("id" in frame) != (method in acp_messages.REQUESTS):
            yield "a notification must have no id" if "id" in frame else "a request must have an id"
        yield from _faults(shape, frame, "params")
        if (offer := capability(method)) and not dig(self._offers, *offer):
            yield f"the client did not offer {'.'.join(offer)} in its capabilities"
        if dig(params, "sessionId") is not None and _session(frame) not in self._sessions:
            yield "params.sessionId must name a session that the agent announced"
        if (terminal := dig(params, "terminalId")) and dumps(terminal) not in self._terminals:
            yield "params.terminalId must name a terminal that terminal/create returned"
        if update_kind(frame) in _OF_A_TURN and _session(frame) in self._cancelled:
            yield "the updates of a cancelled turn must come before its response"
        if update_kind(frame) in _TOOL_UPDATES or method in acp_messages.REQUESTS:
            yield from _relative_paths(method, params)
            yield from self._tool_call(frame)

    def _tool_call(self, frame: JsonObject) -> Iterator[str]:
        tool = dig(frame, "params", "toolCall") or dig(frame, "params", "update")
        call = _session(frame), dumps(dig(tool, "toolCallId"))
        if frame["method"] == "session/request_permission":
            self._asked_about.add(call)
        elif update_kind(frame) == "tool_call":
            if call in self._announced:
                yield "toolCallId must be unique within its session"
            self._announced.add(call)
        elif update_kind(frame) and call not in self._announced and call not in self._asked_about:
            yield "toolCallId must name a tool call that was announced"


def _session(frame: JsonObject) -> str:
    return dumps(dig(frame, "params", "sessionId"))
