"""The MCP servers of a composition: their shape in `suite.yml`, and how a script names their tools."""

import hashlib
import re
import string
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import reduce
from typing import NamedTuple

from msgspec import Struct

from snapshot.base import jsonio, patterns, shapes
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.keys import NO_DEFAULT, fields_of, key
from snapshot.base.shapes import TEXT, Field, Problem, Shape, either, filled, listing, record, table
from snapshot.base.text import clip
from snapshot.base.yamlio import KeyPath
from snapshot.suite.profiles import ARGS_BY_PROFILE

PREFIX = "mcp:"
PORT = "{{port}}"


def _one_outcome(answer: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if len(answer.keys() & {"text", "result", "error"}) != 1:
        yield Problem(place, "must have exactly one of text, result, error")
    elif "isError" in answer and "text" not in answer:
        yield Problem(place, "has `isError` but no `text`", "Put it inside `result`.", "isError")


_INTEGER = shapes.leaf(lambda v: type(v) is int, "must be an integer", type="integer")
_ERROR = {"code": Field(_INTEGER, "The JSON-RPC code.", True), "message": Field(TEXT, "Its message.", True)}
_ANSWER = {
    "text": Field(TEXT, "The result's text."),
    "isError": Field(shapes.BOOLEAN, "Beside `text`: the tool reports that it failed."),
    "result": Field(shapes.MAPPING, "The whole result, as MCP spells it."),
    "error": Field(record(_ERROR), "A JSON-RPC error in place of a result."),
    "arguments": Field(shapes.MAPPING, "It answers only a call with just these arguments."),
}
ANSWER = either(TEXT, mapping=record(_ANSWER, _one_outcome))
_OBJECT = shapes.MAPPING.where(lambda v: v.get("type") == "object", "must have `type: object`")


class StubTool(Struct, frozen=True, rename="camel"):
    name: str = key(NO_DEFAULT, "The tool's name.")
    description: str = key("", "What the model is told of it.", TEXT)
    input_schema: JsonObject = key(
        {"type": "object", "properties": {}}, "The JSON Schema of its arguments, if it has any.", _OBJECT
    )
    answers: tuple[Json, ...] = key((), "What its calls get, in order. Each must be used.", listing(ANSWER))


def _distinct_names(tools: list[JsonObject], place: KeyPath) -> Iterator[Problem]:
    names = [tool["name"] for tool in tools]
    for index in (index for index, name in enumerate(names) if name in names[:index]):
        yield Problem((*place, index), f"repeats the name {jsonio.dumps(names[index])}", "Keep one.")


def _stub_tools() -> Shape:
    return listing(record(fields_of(StubTool))).also(_distinct_names)


_URL = shapes.matching(r"https?://[^\s#]+", "must be an http or https URL")


class McpServer(Struct, frozen=True, rename="camel"):
    command: tuple[str, ...] = key(
        (), "The program. It speaks MCP on stdio, unless `url` is given too.", shapes.COMMAND
    )
    env: Mapping[str, str] = key({}, "Variables added to its environment.", shapes.VARIABLES)
    url: str = key("", "A Streamable HTTP endpoint.", _URL)
    headers: Mapping[str, str] = key(
        {}, "Headers that the agent is to send.", table(shapes.HEADER_NAME, shapes.HEADER_VALUE)
    )
    tools: tuple[StubTool, ...] | None = key(None, "The tools of a built-in stub.", _stub_tools)


def _one_kind(server: JsonObject, place: KeyPath) -> Iterator[Problem]:
    url = str(server.get("url", ""))
    if not server.keys() & {"command", "url", "tools"}:
        yield Problem(
            place, "needs `command`, `url` or `tools`", "Write it like {command: [node, server.js]}."
        )
    elif "tools" in server and len(server) > 1:
        yield Problem(place, "is a stub, so it must hold `tools` alone", "To drop an entry, set it to null.")
    elif "env" in server and "command" not in server:
        yield Problem(place, "has `env` but no `command`", "Use `headers`, or remove it.", "env")
    elif "headers" in server and not url:
        yield Problem(place, "has `headers` but no `url`", "Use `env`, or remove it.", "headers")
    elif url and "command" in server and not re.match(r"http://(127\.0\.0\.1|localhost):\{\{port\}\}", url):
        hint = "Scenarios run side by side, so tell the server to listen on {{port}} too."
        yield Problem((*place, "url"), "must begin with http://127.0.0.1:{{port}} beside `command`", hint)
    elif not (url and "command" in server) and any(PORT in text for text in jsonio.strings(server)):
        yield Problem(place, "uses {{port}}, which needs both `command` and `url`", "Add the other.")


def servers_shape() -> Shape:
    name = shapes.matching("[A-Za-z0-9][A-Za-z0-9_-]*", "must be a name of letters, digits, - and _")
    return table(name, record(fields_of(McpServer), _one_kind))


class McpTool(NamedTuple):
    server: str
    name: str

    def __str__(self) -> str:
        return f"{self.server}/{self.name}"


class Shortening(StrEnum):
    """What an agent does to a name that providers would refuse for its length or its characters."""

    SHA256 = "sha256"
    FNV1A = "fnv1a"
    ELLIPSIS = "ellipsis"

    def fitted(self, name: str, unaltered: str, tool: McpTool) -> str:
        longest = 64 if self is Shortening.SHA256 else 63
        if self is Shortening.ELLIPSIS:
            return name if len(name) <= longest else f"{name[:30]}...{name[-30:]}"
        if name == unaltered and len(name) <= longest:
            return name
        sha256 = hashlib.sha256("\0".join(tool).encode(errors="replace")).hexdigest()[:12]
        mark = sha256 if self is Shortening.SHA256 else _fnv1a(unaltered)
        return f"{name[: longest - len(mark) - 1]}_{mark}"


def _fnv1a(text: str) -> str:
    """In seven digits of base 36."""
    value = reduce(lambda so_far, letter: (so_far ^ ord(letter)) * 16777619 % 2**32, text, 2166136261)
    return "".join((string.digits + string.ascii_lowercase)[value // 36**n % 36] for n in reversed(range(7)))


def _filled(template: str, tool: McpTool) -> str:
    return template.replace("{{server}}", tool.server).replace("{{tool}}", tool.name)


_TEMPLATE = filled().where(lambda v: "{{tool}}" in v, "must hold {{tool}}")


class McpConventions(Struct, frozen=True, rename="camel"):
    """How an agent takes servers, and what it calls their tools."""

    tool_name: str = key("mcp__{{server}}__{{tool}}", "The model's name for a server's tool.", _TEMPLATE)
    namespace: str = key("", "The namespace that the agent offers a server's tools in.")
    replace: str = key(
        "[^A-Za-z0-9_-]", "A pattern for what the agent turns into `_` in those names.", shapes.PATTERN
    )
    shorten: Shortening | None = key(None, "How it marks a name that it had to alter or cut.")
    args: Mapping[str, tuple[str, ...]] = key(
        {}, "Arguments added for each profile, if there are servers.", ARGS_BY_PROFILE
    )
    url_key: str = key("url", "The key of an HTTP server's address in {{mcpConfig}}.")
    lazy: bool = key(False, "The agent connects only once it has a prompt.")

    def _spelled(self, template: str, tool: McpTool) -> str:
        return _filled(template, McpTool(*(patterns.compiled(self.replace).sub("_", part) for part in tool)))

    def name_of(self, tool: McpTool) -> str:
        name = self._spelled(self.tool_name, tool)
        return self.shorten.fitted(name, _filled(self.tool_name, tool), tool) if self.shorten else name

    def call_of(self, tool: McpTool) -> JsonObject:
        """The keys of `script.yml` that name it."""
        namespace = {"namespace": self._spelled(self.namespace, tool)} if self.namespace else {}
        return {"tool": self.name_of(tool), **namespace}


def named_tool(written: str) -> McpTool | None:
    """None unless it is written `mcp:SERVER/TOOL`. Either part may be empty."""
    server, _, name = written.removeprefix(PREFIX).partition("/")
    return McpTool(server, name) if written.startswith(PREFIX) else None


def objection(tool: McpTool, servers: Mapping[str, McpServer]) -> tuple[str, str] | None:
    """Why no such tool can exist, and the fix. Only a run can tell what a real server lists."""
    if tool.server not in servers:
        hint = shapes.suggestion(tool.server, servers) or "Add it to the composition's `mcpServers`."
        return f"suite.yml has no MCP server {clip(tool.server, 80)}", hint
    declared = [one.name for one in servers[tool.server].tools or ()]
    if tool.name and servers[tool.server].tools is not None and tool.name not in declared:
        hint = shapes.suggestion(tool.name, declared) or f"Add it to mcpServers.{tool.server}.tools."
        return f"the stub {tool.server} has no tool {clip(tool.name, 80)}", hint
    return None


TOOL_NAME = filled().where(
    lambda v: all(named_tool(v) or ()),
    "must name a server and a tool",
    "Write it like mcp:notes/lookup.",
)
