"""A run's servers as its model saw them: what it called their tools, and what it was told of each call."""

import re
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from snapshot.base.jsonio import JsonObject, dig
from snapshot.cases.trace import McpCall, McpTraffic, Trace
from snapshot.formats import messages
from snapshot.formats.dialogue import ToolCall, is_about
from snapshot.formats.model_request import ModelRequest
from snapshot.suite.servers import LOOKUP_ID, McpConventions, McpTool

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_NOT_A_WORD = re.compile(r"(?:\\[nrt]|&#?\w+;|[\W_])+")
_NAME_LIMITS = (60, 63, 64, 128)  # to which agents cut a name, perhaps with a hash at its end
_KEPT_OF_A_NAME = 20


def letters(text: str) -> str:
    """What is left of a text however often it is quoted or escaped."""
    return _NOT_A_WORD.sub("", _ESCAPE.sub(lambda match: chr(int(match[1], 16)), re.sub(r"\\+", r"\\", text)))


class Server(NamedTuple):
    name: str
    traffic: McpTraffic
    conventions: McpConventions

    def is_called(self, tool: str, name: str) -> bool:
        """Whether that is the model's name for the tool, by the composition's rule or by any usual one."""
        if name == self.conventions.name_of(McpTool(self.name, tool)):
            return True
        server, own, given = (letters(one).lower() for one in (self.name, tool, name))
        usual = server + own, f"mcp{server}{own}", f"mcp{own}", own + server, own
        was_cut = len(name) in _NAME_LIMITS and any(one.startswith(given[:_KEPT_OF_A_NAME]) for one in usual)
        return given in usual or (was_cut and len(f"mcp__{self.name}__{tool}") > len(name))

    @property
    def answered(self) -> list[McpCall]:
        """The calls to its tools that have ended, without the rounds and the tries that came before."""
        calls = (call for call in self.traffic.calls if call.method == "tools/call")
        ended = (call for call in calls if call.outcome.keys() & {"result", "error"})
        return [call for call in ended if dig(call.outcome, "result", "resultType") is None]


class ModelView:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.servers = [Server(name, traffic, trace.conventions) for name, traffic in trace.mcp.items()]

    @cached_property
    def requests(self) -> list[ModelRequest]:
        return [call.request for call in self._trace.calls if call.request and not call.side_call]

    @cached_property
    def offered(self) -> dict[str, JsonObject]:
        return {name: tool for request in self.requests for name, tool in request.offered.items()}

    @cached_property
    def looked_up(self) -> list[str]:
        """What the model got when it asked for the tools that its agent holds back."""
        told = (self.told(call) for call in self._trace.dialogue.named(LOOKUP_ID))
        return [text for each in told for message in each for text in messages.texts(message["content"])]

    @property
    def has_unseen_tools(self) -> bool:
        """Whether the agent holds the servers' tools back, and the model has not asked for them."""
        return not (self._trace.conventions.lists_tools or self.looked_up)

    def tool_of(self, call: ToolCall) -> tuple[Server, str] | None:
        """By the composition's own rule, if any tool has that name, since the usual ones may fit several."""
        tools = [(server, name) for server in self.servers for name in server.traffic.tools]
        exact = (
            (server, name)
            for server, name in tools
            if server.conventions.is_named(McpTool(server.name, name), call.name, call.namespace)
        )
        usual = (
            (server, name)
            for server, name in tools
            if name != call.name and server.is_called(name, call.name)
        )
        return next(exact, None) or next(usual, None)

    def answering(self, call: ToolCall) -> ModelRequest | None:
        return next((request for request in self.requests if _from_result(call, request)), None)

    def told(self, call: ToolCall) -> list[JsonObject]:
        """The call's result as the model first got it, and the messages after it, which may hold images."""
        return next(filter(None, (_from_result(call, request) for request in self.requests)), [])


def _from_result(call: ToolCall, request: ModelRequest) -> list[JsonObject]:
    def is_own(message: JsonObject) -> bool:
        return message["role"] == "tool" and is_about(message["toolCallId"], call.id)

    new = list(takewhile(lambda message: message["role"] != "assistant", reversed(request.messages)))[::-1]
    first = next((place for place, message in enumerate(new) if is_own(message)), len(new))
    return [message for message in new[first:] if is_own(message) or message["role"] != "tool"]
