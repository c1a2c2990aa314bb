"""A composition: everything the suite knows about one agent, as data. Its keys are those of `suite.yml`."""

import re
from collections.abc import Mapping
from enum import StrEnum, auto
from functools import cached_property
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct, field, to_builtins

from snapshot.base import shapes
from snapshot.base.jsonio import Json, JsonObject, as_list, strings
from snapshot.base.keys import NO_DEFAULT, attributes, fields_of, key
from snapshot.base.shapes import (
    PATTERN,
    TEXT,
    Field,
    Problem,
    Shape,
    choice,
    count,
    filled,
    listing,
    record,
    table,
)
from snapshot.formats.rules import Rules
from snapshot.rulebook import RULES
from snapshot.suite.package import INSTALL_SHAPE, Install
from snapshot.suite.profiles import ARGS_BY_PROFILE, DEFAULT, PROFILE
from snapshot.suite.servers import McpConventions, McpServer, servers_shape, with_installs
from snapshot.suite.verbs import Template, Verb, tools_shape

PERMISSIONS = ("read-only", "workspace-write", "danger-full-access")

# Usable as `{{name}}` in the keys that start a program or write a file.
PLACEHOLDERS = {
    "modelUrl": "The stand-in model's address. Add any path that the agent expects, such as /v1.",
    "modelKey": "A random key, the only one that the stand-in accepts.",
    "model": "The composition's `model`.",
    "cwd": "The workspace.",
    "home": "The run's home, which is new and empty.",
    "tmp": "The run's temporary folder.",
    "sessions": "Where an agent with `log: dsh` must write its logs.",
    "suite": "The folder of suite.yml.",
    "install": "The folder of `install`.",
    "cache": "A folder that outlives unconfined runs. Keep there only files that are named by their content.",
    "permission": "The scenario's `permission`.",
    "patch": "The file that is made from `patch`.",
    "mcpConfig": "A JSON file that lists the `mcpServers`, in the usual form.",
    "python": "The Python that runs the suite.",
    "task": "A headless scenario's prompt. If no argument has it, it is the last argument.",
}
HOME, CWD, SUITE = "{{home}}/", "{{cwd}}/", "{{suite}}/"


def is_base_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        plain = url.username is None and not re.search(r"[\s?#]", text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and plain
    except ValueError:
        return False


_URL_DEMAND = "must be an http or https URL with no credentials or query"
_URL = shapes.matching(r"https?://[^\s?#]+", _URL_DEMAND).where(is_base_url, _URL_DEMAND)


class Upstream(Struct, frozen=True, rename="camel"):
    url: str = key(NO_DEFAULT, "The provider's base URL. The request's path is appended to it.", _URL)
    key_env: str = key("", "The variable that holds the live key, if the server wants one.", shapes.VARIABLE)
    set: JsonObject = key(
        {}, "Top-level request fields to overwrite when forwarding. The log keeps what the agent sent."
    )
    drop: tuple[str, ...] = key((), "Top-level request fields to leave out when forwarding.")


_PATTERN_OR_FALSE = Shape(
    lambda v, at: () if v is False else PATTERN.check(v, at), {"anyOf": [PATTERN.schema, {"const": False}]}
)


class SideCall(Struct, frozen=True, rename="camel"):
    """A model call outside the conversation."""

    name: str
    path: str | None = key(None, "A pattern found in the path, without its query.", PATTERN, at="when.path")
    model: str | None = key(None, "A pattern found in the model's name.", PATTERN, at="when.model")
    system: str | None = key(None, "A pattern found in the system prompt.", PATTERN, at="when.system")
    last_message: str | None = key(
        None, "A pattern found in the last message.", PATTERN, at="when.lastMessage"
    )
    tools: bool | None = key(None, "Whether the request offers tools.", at="when.tools")
    headers: Mapping[str, str | None] = key(
        {},
        "A pattern for each header, or false if it must be absent.",
        table(shapes.HEADER_NAME, _PATTERN_OR_FALSE),
        at="when.headers",
        read=lambda given: {name.lower(): pattern or None for name, pattern in given.items()},
    )
    reply: str | None = key(
        None, "Answer with this text. For a request that is no model call, it is the whole body.", TEXT
    )
    status: int | None = key(None, "Answer with this HTTP error.", shapes.ERROR_STATUS)
    replay: Literal["title"] | None = key(
        None,
        "Answer with the next title of the script or the log. A recording asks the live model, once the "
        "first turn has ended.",
    )

    @property
    def is_by_path(self) -> bool:
        """Whether the path is its only condition."""
        return not self.headers and {self.model, self.system, self.last_message, self.tools} == {None}


def _side_calls() -> Shape:
    conditions = fields_of(SideCall, within="when")
    some = record(conditions).where(
        lambda v: any(condition != {} for condition in v.values()),
        "must have at least one condition",
        f"Add one of {', '.join(conditions)}; without one it would answer every call.",
        minProperties=1,
    )
    fields = fields_of(SideCall, when=Field(some, "The conditions, all of which must hold.", True))
    return table(filled(), record(fields, shapes.exactly_one("reply", "status", "replay")))


def _rule_id() -> Shape:
    hint = "Copy the line that the report prints, or see docs/reference/rules.md."
    return Shape(
        lambda v, at: (
            () if v in list(RULES) else [Problem(at, "must name a rule", shapes.suggestion(v, RULES) or hint)]
        ),
        {"enum": list(RULES)},
    )


class Known(Struct, frozen=True, rename="camel"):
    rule: str = key(NO_DEFAULT, "The rule's id.", _rule_id)
    subject: str = key("", "The subject, as the finding gives it. Without one, any.")
    why: str = key("", "Your reason, which each report repeats.")

    def covers(self, rule: str, subject: str) -> bool:
        return self.rule == rule and self.subject in ("", subject)


class Confine(StrEnum):
    OFF = auto()
    AUTO = auto()
    REQUIRE = auto()


class Dialect(StrEnum):
    CLAUDE = auto()
    CODEX = auto()
    DSH = auto()
    GEMINI = auto()


class Plugin(Struct, frozen=True):
    source: str  # from the folder of suite.yml
    name: str
    place: str  # of a run's copy, from its home


RUN_PATH = filled().also(lambda v, at: shapes.RELATIVE_PATH.check(v.removeprefix(HOME).removeprefix(CWD), at))
_DESTINATION = RUN_PATH.where(
    lambda v: "{{" not in v.removeprefix(HOME).removeprefix(CWD),
    "must be a path from the workspace, or from {{home}}/",
)
_SOURCE = shapes.ARGUMENT.where(
    lambda v: v.strip() and "{{" not in v.removeprefix(SUITE), "must be a path from the folder of suite.yml"
)
_LAST_PORT = 65535
_PORT = count(1).where(lambda v: v <= _LAST_PORT, "must be a port", maximum=_LAST_PORT)


class Allowance(Struct, frozen=True, rename="camel"):
    """What a confined run may touch beyond its own folder and servers."""

    read: tuple[str, ...] = key(
        (),
        "More files and folders to show, from the folder of suite.yml or from ~. A home inside one stays "
        "hidden.",
        listing(_SOURCE),
    )
    write: tuple[str, ...] = key(
        (),
        "Files and folders that a run may change for good. A Unix socket there can be reached.",
        listing(_SOURCE),
    )
    ports: tuple[int, ...] = key(
        (), "TCP ports of this machine's loopback that can be reached.", listing(_PORT)
    )


_MODEL = shapes.matching(r"""[^\s"'\\{}]+""", "must be a model's name, with no space, quote or brace")
_REUSE = shapes.leaf(
    lambda v: isinstance(v, bool) or v == "auto", "must be true or false, or auto", enum=[True, False, "auto"]
)
_LONGEST_GRACE_MS = 50_000  # the pool gives a worker a minute to end its agent
_GRACE = count(1).where(
    lambda v: v <= _LONGEST_GRACE_MS, f"must be at most {_LONGEST_GRACE_MS}", maximum=_LONGEST_GRACE_MS
)
_ROUTE = {
    "provider": Field(filled(), "The provider's name, as the agent knows it.", True),
    "model": Field(filled(), "The model's name.", True),
}


class Composition(Struct, frozen=True, rename="camel", dict=True):
    name: str
    command: tuple[str, ...] = key(
        NO_DEFAULT,
        (
            "The program and its arguments, unless a `preset` supplies them. No shell reads it. It starts in "
            "the workspace, so begin a path of your own with {{suite}}/."
        ),
        shapes.COMMAND,
    )
    install: Install | None = key(
        None,
        (
            "A pinned package, installed once into your cache at {{install}}. Its commands come first on "
            "PATH. npm follows your project's .npmrc."
        ),
        INSTALL_SHAPE,
        before="command",
    )
    args: Mapping[str, tuple[str, ...]] = key({}, "Arguments added for each profile.", ARGS_BY_PROFILE)
    profiles: tuple[str, ...] = key(
        (), "The only profiles that the agent has. `new` uses the first.", listing(PROFILE)
    )
    # Empty unless the suite, and not only a preset, names it.
    own_model: str = key("", "The value of {{model}}, which every preset uses.", _MODEL, at="model")
    env: Mapping[str, str] = key({}, "Variables added to the agent's environment.", shapes.VARIABLES)
    pass_env: tuple[str, ...] = key(
        (),
        "Variables of yours that the agent may see. Their values are stored as tokens. Proxy variables and "
        "`upstream.keyEnv` are refused.",
        listing(shapes.VARIABLE),
    )
    home: Mapping[str, Json] = key(
        {},
        "Files under the run's home, by path: text, or a value to write as JSON.",
        table(shapes.RELATIVE_PATH, shapes.CONTENT),
    )
    copy: Mapping[str, str] = key(
        {},
        "Your own files or folders, by where each run gets a copy: in the workspace, or under {{home}}/. "
        "A link that leads out of the copy is replaced by its target.",
        table(_DESTINATION, _SOURCE),
        read=lambda given: {to.removeprefix(CWD): path.removeprefix(SUITE) for to, path in given.items()},
    )
    plugin_sources: tuple[str, ...] = key(
        (),
        "Folders of Claude Code plugins, or of Gemini CLI extensions, that each run installs. The copy "
        "leaves out .git, the suite, caches and Python environments.",
        listing(_SOURCE),
        at="plugins",
        read=lambda given: [path.removeprefix(SUITE) for path in given],
    )
    dialect: Dialect | None = key(None, "Whose plugins, hooks and session files it has. A preset says so.")
    evidence: Literal["all", "extension"] = key(
        "all",
        "What is stored. `extension` is only the conversation, the MCP traffic and the files, so each "
        "scenario needs a script.",
    )
    mcp_servers: Mapping[str, McpServer] = key(
        {}, "The MCP servers that the agent is handed, by name.", servers_shape, read=with_installs
    )
    mcp: McpConventions = key(McpConventions(), "How the agent takes MCP servers, and names their tools.")
    tools: Mapping[Verb, Template] = key(
        {},
        "How the agent spells `read`, `write`, `edit` and `shell`. Each replaces the preset's whole.",
        tools_shape,
    )
    known: tuple[Known, ...] = key(
        (), "Findings that are listed and do not fail. They add to the preset's, which `known: null` drops."
    )
    patch: Mapping[str, JsonObject] = key(
        {}, "Settings for dsh, such as `tool-bash: {disabled: true}`. Each is a row of the file at {{patch}}."
    )
    permission: str = key(
        "workspace-write",
        "The value of {{permission}} for scenarios that name none. Only the agent can enforce it, and "
        "among the presets only dsh does.",
        choice(PERMISSIONS),
    )
    confine: Confine = key(
        Confine.AUTO,
        "Whether runs are kept from your files and the network. `auto` does so where the host can, and "
        "`require` refuses any other host.",
    )
    allow: Allowance = key(Allowance(), "What a confined run may touch beyond its own folder and servers.")
    log: Literal["wire", "dsh"] = key(
        "wire",
        "Who writes the session log. With `wire`, the suite writes it from the model's calls. With `dsh`, "
        "the agent writes it in {{sessions}}.",
    )
    log_version: int = key(4, "The session format of the agent's own log.", count(2))
    upstream: Upstream | None = key(None, "Where record forwards model calls.")
    reuse: bool | Literal["auto"] = key(
        False,
        "Whether one agent process serves several scenarios. `auto` does so only for a preset's own "
        "release, once a new process has passed with the same inputs.",
        _REUSE,
    )
    read_at_start: tuple[str, ...] = key(
        (),
        "Globs of the names at the top of a workspace that the agent reads only as it starts. A scenario "
        "with such a file gets a new process.",
    )
    # An idle machine ends the slowest agent seen in 2.1 s.
    exit_grace_ms: int = key(5000, "How long the agent may take to exit once its input ends, in ms.", _GRACE)
    may_outlive: tuple[str, ...] = key(
        (), "Globs of the names of processes that may outlive the agent. They are ended with no warning."
    )
    client_capabilities: JsonObject = key(
        {},
        "What the suite offers and serves as an ACP client: `fs`, `terminal` and `elicitation`. By "
        "default it offers nothing.",
    )
    route: Mapping[str, str] = key(
        {}, "The provider and model of an sdk scenario with no fixture yet.", record(_ROUTE)
    )
    session_headers: tuple[str, ...] = key(
        (),
        "The request header that names the calling session, which tells subagents apart. Of a list, the "
        "first that a request has counts. The first session seen is the parent.",
        shapes.either(shapes.HEADER_NAME, list=listing(shapes.HEADER_NAME)),
        at="sessionHeader",
        read=lambda given: [name.lower() for name in as_list(given)],
    )
    injected_text: tuple[str, ...] = key(
        (),
        "Patterns of the text blocks that the agent puts beside a prompt. They are stored as context, and "
        "are not taken for a subagent's task.",
        shapes.PATTERNS,
    )
    side_calls: tuple[SideCall, ...] = key(
        (),
        "Requests outside the conversation, such as for a title, by name. The first entry that fits "
        "answers one, as often as it comes, also in a recording.",
        _side_calls,
        read=lambda given: [attributes(SideCall, rule) | {"name": name} for name, rule in given.items()],
    )
    mask_request: tuple[str, ...] = key(
        (),
        "Dotted paths of request fields whose values are stored as {{masked}}. A field that comes or goes "
        "still fails.",
        shapes.DOTTED_PATHS,
    )
    mask_headers: tuple[str, ...] = key(
        (), "Globs of request headers and query fields whose values are not compared."
    )
    pace_ms: int = key(
        0, "The delay before each streamed chunk, in milliseconds. With 0, a reply is sent in one write."
    )
    ignore_paths: tuple[str, ...] = key(
        (),
        "Globs of workspace paths that are not compared. `*` also matches `/`, and `../` covers files "
        "beside the workspace.",
    )
    setups: Mapping[str, tuple[str, ...]] = key(
        {},
        "Commands, by name, that `workspace.setup` may run. They run in the workspace, with the agent's "
        "environment and home.",
        table(shapes.NAME, shapes.COMMAND),
    )
    watch: tuple[str, ...] = key(
        (),
        "Globs of the agent's own files, from the folder of suite.yml. With them, --changed and --watch "
        "can tell when your build has changed.",
    )
    is_release: bool = False  # whether it runs just what its preset installs
    plugins: tuple[Plugin, ...] = ()  # those of `plugin_sources` that could be read
    rules: Rules = field(default_factory=Rules)  # which declares the rest of the keys

    @property
    def offered_profiles(self) -> tuple[str, ...]:
        """Without `profiles`, the usual one and each that it has arguments for."""
        return self.profiles or tuple(dict.fromkeys((DEFAULT, *self.args)))

    @property
    def keeps_own_log(self) -> bool:
        return self.log != "wire"

    @property
    def stores_all(self) -> bool:
        return self.evidence == "all"

    @property
    def tolerated(self) -> tuple[Known, ...]:
        """Each release of an agent may bring a new method, whose name no extension has a say in."""
        is_guest = self.install is not None and not self.stores_all
        return (*self.known, *[Known("acp-extension-name", why="No extension can cause it.")] * is_guest)

    @property
    def own_files(self) -> list[str]:
        """What each run gets a copy of, from the folder of suite.yml."""
        return [*self.copy.values(), *self.plugin_sources]

    def in_sources(self, text: str) -> str:
        """`text`, with the author's own folder in place of each run's copy of a plugin."""
        for plugin in self.plugins:
            text = re.sub(
                rf"{re.escape(HOME + plugin.place)}(?![\w-])", plugin.source.replace("\\", "/"), text
            )
        return text

    @property
    def installs(self) -> list[Install]:
        """The agent's, and those of its servers."""
        return list(filter(None, (self.install, *(one.install for one in self.mcp_servers.values()))))

    @property
    def words(self) -> list[str]:
        """Those of every command that it runs."""
        servers = (server.command for server in self.mcp_servers.values())
        lists = self.command, *self.args.values(), *self.setups.values(), *self.mcp.args.values(), *servers
        return [word for one in lists for word in one]

    @cached_property
    def filled_texts(self) -> list[str]:
        """Every text in which placeholders are filled."""
        servers = [
            [dict(one.env), to_builtins(one.tools), *one.stub_texts] for one in self.mcp_servers.values()
        ]
        return list(strings([self.words, dict(self.env), dict(self.home), dict(self.patch), servers]))
