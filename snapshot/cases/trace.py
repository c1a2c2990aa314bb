"""A `Trace`: all that happened in one run."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct, field
from msgspec.structs import astuple

from snapshot.base.jsonio import Json, JsonObject
from snapshot.evidence.file_changes import WorkspaceChange
from snapshot.formats.acp import Permission, Violation
from snapshot.formats.host_facts import Host
from snapshot.formats.log import Log
from snapshot.formats.places import Places
from snapshot.formats.response_tokens import Shown
from snapshot.formats.responses import Purpose, Response
from snapshot.suite.workspace import WorkspaceEntry

UNRULED = "(recorded)"  # stands for the rule of a side call that the recording answers


@dataclass(frozen=True)
class HttpCall:
    """One request, as it came."""

    method: str
    target: str
    headers: Mapping[str, str]
    session: str = ""  # the caller's id, if the composition names a header for it
    side_call: str = ""  # the name of the rule that answered it
    asked: Json = None  # of a side call: `{model, settings, system, messages, tools}`, or `{body}`


class GivenResponse(Struct, frozen=True):
    """What one call was answered with, unless a rule fixes that."""

    session: str
    purpose: Purpose
    response: Response | None = None  # None for a reply that has only chunks
    ids: dict[str, str] = field(default_factory=dict)  # of a stored response: this run's id for each token
    shown: Shown | None = None  # of one that still has this run's values: what its request held


class Spent(Struct, frozen=True, rename="camel"):
    """What a recording took from the upstream."""

    calls: int = 0
    input_tokens: int = 0  # with those from the cache
    output_tokens: int = 0
    reused: int = 0  # the calls that a stored response answered instead

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(*map(sum, zip(astuple(self), astuple(other), strict=True)))


class McpCall(Struct):
    method: str
    name: str  # of the tool or the prompt, or the resource's URI
    asked: JsonObject
    outcome: JsonObject = field(default_factory=dict)  # `result` or `error`, once it has come


class McpTraffic(Struct):
    """Of one server."""

    instructions: Json = None
    listings: list[list[JsonObject]] = field(default_factory=list)  # each distinct list of its tools
    calls: list[McpCall] = field(default_factory=list)

    @property
    def tool_names(self) -> set[str]:
        return {str(tool.get("name")) for tools in self.listings for tool in tools}


class Trace(Struct, frozen=True):
    """All that a run left, still with its own paths, ids and clocks. Partial, if the run failed."""

    logs: list[Log] = field(default_factory=list)  # the parent's, then each child's
    frames: list[JsonObject] = field(default_factory=list)
    sessions: list[str] = field(default_factory=list)
    result: Json = None  # the profile's one value, such as what a headless agent printed
    workspace: list[WorkspaceEntry] = field(default_factory=list)
    changes: list[WorkspaceChange] = field(default_factory=list)
    stderr: str = ""
    events: bytes = b""  # the conversation, as `events.jsonl`
    places: Places = field(default_factory=Places)
    host: Host | None = None  # None if the agent never started
    typed: list[str] = field(default_factory=list)  # the prompts, if the log was kept from the wire
    seeded: list[str] = field(default_factory=list)  # the text of the scenario's own files
    requests: list[HttpCall] = field(default_factory=list)
    passed: dict[str, str] = field(default_factory=dict)  # the host's variables that the agent was given
    violations: list[Violation] = field(default_factory=list)
    modes: dict[str, str] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)  # files beside the workspace
    key_shown_in: list[str] = field(default_factory=list)
    open_after_cancel: bool = False
    sent: dict[str, list[JsonObject]] = field(default_factory=dict)  # by session, if the agent keeps the log
    permissions: list[Permission] = field(default_factory=list)
    git: JsonObject = field(default_factory=dict)  # the state of a repository that the suite made
    responses: list[GivenResponse] = field(default_factory=list)
    spent: Spent = Spent()
    mcp: dict[str, McpTraffic] = field(default_factory=dict)
