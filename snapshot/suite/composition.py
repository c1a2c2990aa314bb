"""A composition: everything the suite knows about one agent, as data."""

import re
from collections.abc import Mapping
from enum import StrEnum, auto
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct, field, to_builtins
from msgspec.structs import replace

from snapshot.base.jsonio import Json, JsonObject, strings
from snapshot.formats.rules import Rules
from snapshot.suite.servers import McpConventions, McpServer

PERMISSIONS = ("read-only", "workspace-write", "danger-full-access")

# Usable as `{{name}}` in the keys that start a program or write a file.
_PLACES = ("cwd", "home", "tmp", "sessions", "suite", "install", "cache")
PLACEHOLDERS = (
    "modelUrl",
    "modelKey",
    "model",
    *_PLACES,
    "permission",
    "patch",
    "mcpConfig",
    "python",
    "task",
)
HOME, CWD = "{{home}}/", "{{cwd}}/"


class Install(Struct, frozen=True, rename="camel"):
    tool: Literal["pip", "npm"]
    spec: str
    python: str = ""  # a version or a path; empty for the suite's own

    @property
    def _parts(self) -> tuple[str, str, str]:
        return self.spec.rpartition("==" if self.tool == "pip" else "@")

    @property
    def package(self) -> str:
        return self._parts[0].partition("[")[0]  # without pip's extras

    @property
    def version(self) -> str:
        return self._parts[2]

    def at(self, version: str) -> "Install":
        return replace(self, spec="".join(self._parts[:2]) + version)


class Upstream(Struct, frozen=True, rename="camel"):
    url: str
    key_env: str = ""  # empty for a server that wants no key
    set: JsonObject = field(default_factory=dict)  # top-level request fields to overwrite when forwarding
    drop: tuple[str, ...] = ()  # and to leave out


def is_base_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        plain = url.username is None and not re.search(r"[\s?#]", text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and plain
    except ValueError:
        return False


class SideCall(Struct, frozen=True, rename="camel"):
    """A model call outside the conversation. Every condition given under `when` must hold."""

    name: str
    path: str | None = None  # `when.path`; this and the next three are patterns, searched for
    model: str | None = None
    system: str | None = None
    last_message: str | None = None
    tools: bool | None = None  # whether the request offers tools
    headers: Mapping[str, str | None] = field(default_factory=dict)  # lower-case name -> pattern, or absent
    # Exactly one of these three answers it.
    reply: str | None = None
    status: int | None = None
    replay: str | None = None  # `title`: the fixture's next model-written title

    @property
    def is_by_path(self) -> bool:
        """Whether the path is its only condition."""
        return not self.headers and {self.model, self.system, self.last_message, self.tools} == {None}


class Confine(StrEnum):
    OFF = auto()
    AUTO = auto()
    REQUIRE = auto()


class Allowance(Struct, frozen=True):
    """What a confined run may touch beyond its own folder and servers."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()  # of the host's loopback


class Composition(Struct, frozen=True, rename="camel"):
    name: str
    command: tuple[str, ...]
    install: Install | None = None
    args: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # profile -> added arguments
    profiles: tuple[str, ...] = ()  # empty if any may be tried
    env: Mapping[str, str] = field(default_factory=dict)
    pass_env: tuple[str, ...] = ()  # host variables that the agent may see
    home: Mapping[str, Json] = field(default_factory=dict)  # path -> text, or a value to write as JSON
    patch: Mapping[str, JsonObject] = field(default_factory=dict)  # row id -> the rest of that row
    permission: str = "workspace-write"  # for scenarios that name none
    log: Literal["wire", "dsh"] = "wire"
    log_version: int = 4  # the session format of that log
    upstream: Upstream | None = None
    reuse: bool | Literal["auto"] = False  # `auto`: only where the verdict is that of a new process
    is_release: bool = False  # whether it runs just what its preset installs
    read_at_start: tuple[str, ...] = ()  # globs of the names in a workspace that a process reads only once
    exit_grace_ms: int = 5000  # an idle machine ends the slowest agent seen in 2.1 s
    may_outlive: tuple[str, ...] = ()  # globs of process names
    client_capabilities: JsonObject = field(default_factory=dict)
    route: Mapping[str, str] = field(default_factory=dict)  # sdk `provider` and `model`, until a log has them
    session_headers: tuple[str, ...] = ()  # lower-case; the first that a request has names its session
    injected_text: tuple[str, ...] = ()  # patterns of the blocks that the agent puts beside a prompt
    side_calls: tuple[SideCall, ...] = ()
    mask_request: tuple[str, ...] = ()  # dotted paths of request fields whose values the wire log hides
    mask_headers: tuple[str, ...] = ()  # globs of header and query names whose values are not evidence
    pace_ms: int = 0
    ignore_paths: tuple[str, ...] = ()  # globs left out of workspace captures
    setups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # routine -> command, run in cwd
    watch: tuple[str, ...] = ()  # globs, relative to the suite root, of the agent's own files
    own_model: str = ""  # `model`, if the suite and not only a preset names it
    copy: Mapping[str, str] = field(default_factory=dict)  # path in the run -> path from the suite root
    mcp_servers: Mapping[str, McpServer] = field(default_factory=dict)
    mcp: McpConventions = McpConventions()
    confine: Confine = Confine.AUTO
    allow: Allowance = Allowance()  # its paths are from the suite root
    # From the keys of the same names, and from `sidecars` and `log`.
    rules: Rules = field(default_factory=Rules)

    @property
    def keeps_own_log(self) -> bool:
        return self.log != "wire"

    @property
    def words(self) -> list[str]:
        """Those of every command that it runs."""
        servers = (server.command for server in self.mcp_servers.values())
        lists = self.command, *self.args.values(), *self.setups.values(), *self.mcp.args.values(), *servers
        return [word for one in lists for word in one]

    @property
    def filled_texts(self) -> list[str]:
        """Every text in which placeholders are filled."""
        servers = [[dict(one.env), to_builtins(one.tools)] for one in self.mcp_servers.values()]
        return list(strings([self.words, dict(self.env), dict(self.home), dict(self.patch), servers]))
