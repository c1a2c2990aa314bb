"""The MCP servers of a composition: their shape in `suite.yml`, and how a script names their tools."""

import hashlib
import re
import string
from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import reduce
from typing import NamedTuple

from msgspec import Struct, field

from snapshot.base import jsonio, patterns, shapes
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.keys import NO_DEFAULT, fields_of, key
from snapshot.base.shapes import Problem, Shape, filled, record, table
from snapshot.base.text import clip
from snapshot.base.yamlio import KeyPath
from snapshot.suite import stubs
from snapshot.suite.package import INSTALL_SHAPE, Install, install_of
from snapshot.suite.profiles import ARGS_BY_PROFILE
from snapshot.suite.stubs import REVISIONS, StubTool

PREFIX = "mcp:"
PORT = "{{port}}"


_URL = shapes.matching(r"https?://[^\s#]+", "must be an http or https URL")
_INSTALL = INSTALL_SHAPE.where(
    lambda v: re.fullmatch(r"[0-9.]*", v.get("python", "")), "must give `python` as a version, such as 3.12"
)
_REVISIONS = shapes.distinct(
    shapes.choice(REVISIONS),
    "must be a non-empty list of different revisions",
    shapes.one_of(REVISIONS),
    empty=False,
)
_OF_A_STUB = {"tools", "instructions", "resources", "prompts", "pageSize", "revisions"}


class PluginServer(Struct, frozen=True):
    """Where a plugin lists a server."""

    file: str  # from the run's home
    path: tuple[str, ...]


class McpServer(Struct, frozen=True, rename="camel"):
    command: tuple[str, ...] = key(
        (), "The program. It speaks MCP on stdio, unless `url` is given too.", shapes.COMMAND
    )
    install: Install | None = key(None, "A pinned package that has that program, as for an agent.", _INSTALL)
    env: Mapping[str, str] = key({}, "Variables added to its environment.", shapes.VARIABLES)
    url: str = key(
        "",
        "A Streamable HTTP endpoint. Beside `command`, the suite starts the server first, and {{port}} is "
        "a free port. Alone, every replay really calls it.",
        _URL,
    )
    headers: Mapping[str, str] = key(
        {}, "Headers that the agent is to send.", table(shapes.HEADER_NAME, shapes.HEADER_VALUE)
    )
    tools: tuple[StubTool, ...] | None = key(None, "The tools of a built-in stub.", stubs.tools_shape)
    instructions: str = key("", "Of a stub: what it tells the model of itself.")
    resources: tuple[JsonObject, ...] = key(
        (), "Of a stub: its resources, each with its `text` or `blob`, and its templates.", stubs.RESOURCES
    )
    prompts: tuple[JsonObject, ...] = key(
        (), "Of a stub: its prompts, each with its `messages`.", stubs.PROMPTS
    )
    page_size: int = key(0, "Of a stub: the entries on each page of a list. Default: all.", shapes.count(1))
    revisions: tuple[str, ...] = key(
        REVISIONS, "Of a stub: the revisions of MCP that it speaks. Default: all.", _REVISIONS
    )
    plugin: PluginServer | None = None  # if the agent learns of it from there
    is_as_shipped: bool = False  # if so, the agent says what to start

    @property
    def stub_texts(self) -> list[Json]:
        return [self.instructions, *self.resources, *self.prompts]


def with_installs(servers: JsonObject) -> JsonObject:
    """From the file's form of `install` to the attribute's."""
    return {
        name: server | ({"install": install_of(server["install"])} if "install" in server else {})
        for name, server in servers.items()
    }


def _one_kind(server: JsonObject, place: KeyPath) -> Iterator[Problem]:
    url = str(server.get("url", ""))
    if not server.keys() & {"command", "url", "tools"}:
        yield Problem(
            place, "needs `command`, `url` or `tools`", "Write it like {command: [node, server.js]}."
        )
    elif "tools" in server and (real := sorted(server.keys() - _OF_A_STUB)):
        yield Problem(place, f"is a stub, so it cannot have `{real[0]}`", "To drop an entry, set it to null.")
    elif "tools" not in server and (own := sorted(server.keys() & _OF_A_STUB)):
        yield Problem(
            place, f"has `{own[0]}`, which is only for a stub", "A real server says its own.", own[0]
        )
    elif "env" in server and "command" not in server:
        yield Problem(place, "has `env` but no `command`", "Use `headers`, or remove it.", "env")
    elif "install" in server and "command" not in server:
        yield Problem(place, "has `install` but no `command`", "Name the package's program.", "install")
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
_CALL = filled().where(
    lambda v: re.fullmatch(r"(?s).*\{\{tool\}\}.*\{\{arguments\}\}.*", v),
    "must hold {{tool}}, and then {{arguments}}",
)
LOOKUP_ID = "call_lookup"


class Gateway(Struct, frozen=True):
    """A free-form tool in which the model writes a program that calls the servers' tools."""

    tool: str = key(NO_DEFAULT, "The free-form tool.")
    call: str = key(NO_DEFAULT, "Its text for one call, which passes the result on.", _CALL)
    lookup: str = key("", "Its text that shows the model the servers' tools. A script then begins with it.")

    def wrapped(self, tool: str, arguments: str) -> str:
        return self.call.replace("{{tool}}", tool).replace("{{arguments}}", arguments)

    def unwrapped(self, tool: str, text: str) -> tuple[str, str] | None:
        """The name and the arguments of the call in it. None for any other text."""
        form = re.escape(self.call).replace(re.escape("{{tool}}"), r"([\w-]+)")
        found = re.fullmatch(form.replace(re.escape("{{arguments}}"), "(.*)"), text, re.DOTALL)
        return (found[1], found[2]) if found and tool == self.tool else None


class McpConventions(Struct, frozen=True, rename="camel"):
    """How an agent takes servers, and what it calls their tools."""

    tool_name: str = key("mcp__{{server}}__{{tool}}", "The model's name for a server's tool.", _TEMPLATE)
    namespace: str = key("", "The namespace that the agent offers a server's tools in.")
    through: Gateway | None = key(None, "The tool through which the model calls a server's, if it must.")
    replace: str = key(
        "[^A-Za-z0-9_-]", "A pattern for what the agent turns into `_` in those names.", shapes.PATTERN
    )
    shorten: Shortening | None = key(
        None, "How it marks a name that it had to alter or cut: as dsh, Qwen Code or Gemini CLI does."
    )
    args: Mapping[str, tuple[str, ...]] = key(
        {}, "Arguments added for each profile, if there are servers.", ARGS_BY_PROFILE
    )
    url_key: str = key("url", "The key of an HTTP server's address in {{mcpConfig}}.")
    lazy: bool = key(
        False,
        "The agent connects only once it has a prompt. Otherwise the prompt waits until every server has "
        "listed its tools.",
    )
    aliases: Mapping[str, str] = field(default_factory=dict)  # what it calls the servers of plugins

    def _spelled(self, template: str, tool: McpTool) -> str:
        return _filled(template, McpTool(*(patterns.compiled(self.replace).sub("_", part) for part in tool)))

    def name_of(self, tool: McpTool) -> str:
        tool = tool._replace(server=self.aliases.get(tool.server, tool.server))
        name = self._spelled(self.tool_name, tool)
        return self.shorten.fitted(name, _filled(self.tool_name, tool), tool) if self.shorten else name

    def is_named(self, tool: McpTool, name: str, namespace: str) -> bool:
        return self.name_of(tool) == name and self.call_of(tool).get("namespace", namespace) == namespace

    @property
    def lists_tools(self) -> bool:
        """Whether a request to the model can be counted on to list the servers' tools."""
        return not (self.namespace or self.through)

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
