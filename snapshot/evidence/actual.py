"""What one run produced: as it was harvested, and normalised. Comparing and storing start from the latter."""

from msgspec import Struct, field
from msgspec.structs import astuple

from snapshot.acp.conformance import Violation
from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject
from snapshot.evidence.details import VERSION, Details, Permission
from snapshot.evidence.requests import Received
from snapshot.evidence.workspace import WorkspaceChange, WorkspaceEntry
from snapshot.session import digests, sidecars
from snapshot.session.facts import Host
from snapshot.session.log import Log
from snapshot.session.places import Places
from snapshot.session.response_tokens import Shown
from snapshot.session.responses import Purpose, Response


class Given(Struct, frozen=True):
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


class Harvest(Struct, frozen=True):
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
    requests: list[Received] = field(default_factory=list)
    passed: dict[str, str] = field(default_factory=dict)  # the host's variables that the agent was given
    violations: list[Violation] = field(default_factory=list)
    modes: dict[str, str] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)  # files beside the workspace
    key_shown_in: list[str] = field(default_factory=list)
    open_after_cancel: bool = False
    sent: dict[str, list[JsonObject]] = field(default_factory=dict)  # by session, if the agent keeps the log
    permissions: list[Permission] = field(default_factory=list)
    git: JsonObject = field(default_factory=dict)  # the state of a repository that the suite made
    responses: list[Given] = field(default_factory=list)
    spent: Spent = Spent()
    mcp: dict[str, McpTraffic] = field(default_factory=dict)


class RoleEvidence(Struct):
    log: Log  # in the stored form
    prompts: list[str]
    schemas: list[Json]  # one for each `request/header`

    @property
    def schema_sets(self) -> list[Json]:
        """Those that a sidecar holds."""
        pairs = zip(sidecars.requests(self.log), self.schemas, strict=True)
        return [tools for request, tools in pairs if request.get("reason") != "series"]


class Actual(Struct, rename="camel"):
    roles: list[RoleEvidence]
    has_model_turn: bool = True
    outputs: dict[str, Json] = field(default_factory=dict)  # file name -> its frames, or its one value
    workspace: list[WorkspaceEntry] = field(default_factory=list)  # only under `workspace.final`
    passages: dict[str, str] = field(default_factory=dict)  # the text behind each digest
    details: Details = field(default_factory=lambda: Details(VERSION))
    unrepeatable: list[str] = field(default_factory=list)  # workspace files that hold this run's path or key
    # What may make the scenario test nothing. They are warnings when this run is stored.
    astray: list[str] = field(default_factory=list)  # replies that a side call took
    wrong_calls: list[str] = field(default_factory=list)
    responses: list[Response] = field(default_factory=list)  # in the stored form

    @property
    def doubts(self) -> list[str]:
        return self.astray + self.wrong_calls

    def revealed(self, text: str) -> str:
        return digests.reveal(text, self.passages)

    @property
    def logs(self) -> list[Log]:
        return [role.log for role in self.roles]

    def output_bytes(self, name: str) -> bytes:
        value = self.outputs[name]
        return jsonio.lines(value if name.endswith(".jsonl") else [value])
