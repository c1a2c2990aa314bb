"""A `Trace`: all that happened in one run, still with that run's own paths, ids and clocks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from snapshot.base.errors import RecordError
from snapshot.base.failure import Failure
from snapshot.base.jsonio import Json, JsonObject
from snapshot.formats.acp import Permission, SentFrame
from snapshot.formats.chunks import Block
from snapshot.formats.dialogue import Dialogue
from snapshot.formats.hooks import HookRun
from snapshot.formats.host_facts import Host
from snapshot.formats.log import Log
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.places import Places
from snapshot.formats.response_tokens import Shown
from snapshot.formats.responses import Purpose, Response
from snapshot.formats.script import ScriptEntry
from snapshot.suite.servers import McpConventions, McpTool
from snapshot.suite.verbs import Act, Verb
from snapshot.suite.workspace import WorkspaceEntry

SAYS_FAILED = re.compile(r'"isError": ?true')  # in a result that is passed on as JSON
STDERR_CUT = "\n[... cut at the stderr limit ...]\n"
UNRULED = "(recorded)"  # stands for the rule of a side call that the recording answers

FileChange: TypeAlias = Literal["added", "removed", "changed"]


@dataclass
class HttpResponse:
    """As far as it was sent."""

    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)


@dataclass(frozen=True)
class HttpCall:
    """One request to the model server, and its response. Requests share the parts that they repeat."""

    method: str
    target: str
    headers: Mapping[str, str]
    body: Json = None  # its text, if it is not JSON
    response: HttpResponse = field(default_factory=HttpResponse)
    wire: str = ""  # this and the next are of a model call
    request: ModelRequest | None = None
    session: str = ""  # the caller's id, if the composition names a header for it
    side_call: str = ""  # the name of the rule that answered it
    is_unlike_recorded: bool = False  # told only of a recording whose accepted breaches are not yet listed
    asked: Json = None  # of a side call, masked: `{model, settings, system, messages, tools}`, or `{body}`


class ServedReply(NamedTuple):
    """A reply of the script, as it was sent, and the request that took it."""

    place: str  # where it is written
    role: int
    request: ModelRequest
    entry: ScriptEntry
    prompts: int = 0  # how many had been sent by then
    is_late: bool = False  # it was asked for after its turn was cancelled


class FileState(NamedTuple):
    data: bytes  # none, for a folder
    mode: int


class WatchedCall(NamedTuple):
    block: Block
    act: Act | None  # if it has the form of a verb
    paths: list[str]  # from the workspace: those that it may change, as far as it names them

    @property
    def may_write(self) -> bool:
        return self.act is None or self.act.verb is not Verb.READ

    @property
    def may_write_anywhere(self) -> bool:
        return self.act is None or self.act.verb is Verb.SHELL


class Effect(NamedTuple):
    """The files that a reply's calls name, before it and once they have run. None stands for no file."""

    reply: ServedReply
    calls: list[WatchedCall]
    before: Mapping[str, FileState | None]
    after: Mapping[str, FileState | None]
    is_alone: bool  # whether no other caller's calls ran meanwhile


@dataclass
class Aftermath:
    """What went on that should have stopped. Only a lenient scenario is judged by it."""

    stopped_command: bool = False  # whether a cancel or a kill came while one ran
    commands: list[str] = field(default_factory=list)  # that outlived the cancel of their turn
    changed: list[str] = field(default_factory=list)  # the files that calls changed after that cancel
    half_run: list[tuple[ServedReply, str]] = field(default_factory=list)  # with a file that it changed
    processes: list[str] = field(default_factory=list)  # the names of those that outlived the agent
    stayed: bool = False  # the agent itself did not exit


class GivenResponse(Struct, frozen=True):
    """What one call was answered with, unless a rule fixes that."""

    session: str
    purpose: Purpose
    response: Response | None = None  # None for a reply that has only chunks
    ids: dict[str, str] = msgspec.field(
        default_factory=dict
    )  # of a stored response: this run's id for each token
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
    # Once it has come: `result`, `error`, or the `http` status that came in place of either.
    outcome: JsonObject = msgspec.field(default_factory=dict)
    asks_for_progress: bool = False

    @property
    def arguments(self) -> Json:
        return self.asked.get("arguments", {})


class McpTraffic(Struct):
    """Of one server."""

    instructions: Json = None
    listings: list[list[JsonObject]] = msgspec.field(default_factory=list)  # each distinct list of its tools
    calls: list[McpCall] = msgspec.field(default_factory=list)
    first_pages: list[JsonObject] | None = None  # the tools of a list whose next page has not come
    notifications: list[JsonObject] = msgspec.field(default_factory=list)  # the server's

    @property
    def tools(self) -> dict[str, JsonObject]:
        """By name, each that it has ever listed, as it last did."""
        return {
            str(tool.get("name")): tool
            for tools in self.listings or [self.first_pages or []]
            for tool in tools
        }


class UpstreamUse(NamedTuple):
    spent: Spent = Spent()
    refusal: RecordError | None = None  # the first that no later call got past
    is_answering: bool = False


class RunFiles(NamedTuple):
    """The workspace, and what lies beside it."""

    before: Sequence[WorkspaceEntry] = ()
    after: Sequence[WorkspaceEntry] | None = None  # None after an error
    copied: Sequence[WorkspaceEntry] = ()  # from the composition
    modes: Mapping[str, str] = {}  # those that the agent set
    strays: Sequence[str] = ()
    git: JsonObject = {}  # noqa: RUF012  # the state of a repository that the suite made
    in_home: Sequence[WorkspaceEntry] = ()  # what the composition copied there

    @property
    def changed(self) -> dict[str, FileChange]:
        old = {entry.path: entry for entry in self.before}
        new = old if self.after is None else {entry.path: entry for entry in self.after}
        paths = (path for path in sorted({*old, *new}) if old.get(path) != new.get(path))
        return {
            path: "added" if path not in old else "changed" if path in new else "removed" for path in paths
        }


class Probe(NamedTuple):
    """What an expectation that needs the run's folder found there."""

    problem: str = ""  # why it cannot hold
    text: str = ""  # of the file, or what the command printed


@dataclass(frozen=True)
class Trace:
    """Partial, if the run failed."""

    # What the agent did.
    calls: Sequence[HttpCall] = ()
    logs: list[Log] = field(default_factory=list)  # the parent's, then each child's
    frames: list[JsonObject] = field(default_factory=list)  # the agent's
    traffic: list[SentFrame] = field(default_factory=list)  # ACP's frames in both directions
    sessions: Sequence[str] = ()
    result: Json = None  # the profile's one value, such as what a headless agent printed
    stop_reasons: Sequence[str] = ()  # of each ACP prompt
    permissions: Sequence[Permission] = ()
    mcp: Mapping[str, McpTraffic] = field(default_factory=dict)
    hooks: Sequence[HookRun] = ()
    files: RunFiles = field(default_factory=RunFiles)
    effects: Sequence[Effect] = ()  # of scripted replies only
    stderr: str = ""
    servers_stderr: str = ""  # of its MCP servers, each under its name
    exit_status: int | None = None
    events: bytes = b""  # the conversation, as `events.jsonl`
    key_shown_in: Sequence[str] = ()
    open_after_cancel: bool = False
    aftermath: Aftermath = field(default_factory=Aftermath)
    keyless_calls: int = 0
    probes: Mapping[int, Probe] = field(default_factory=dict)  # by the expectation's place in the case

    # What it was given.
    served: Sequence[ServedReply] = ()
    prompts: Sequence[str] = ()  # that a scripted model's replies are to
    responses: Sequence[GivenResponse] = ()
    upstream: UpstreamUse = field(default_factory=UpstreamUse)
    conventions: McpConventions = field(default_factory=McpConventions)
    places: Places = field(default_factory=Places)
    host: Host | None = None  # None if the agent never started
    passed: Mapping[str, str] = field(default_factory=dict)  # the host's variables
    typed: Sequence[str] = ()  # the prompts, if the log was kept from the wire
    expanded: Sequence[str] = ()  # those of them that the agent wrote, as it does for a command

    # How it ended.
    error: Exception | None = None  # what stopped it
    failures: Sequence[Failure] = ()  # found without stopping it
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()
    was_prompted: bool = False
    ran_all_steps: bool = False
    reached_end: bool = False  # whether the agent then ended well
    timings: Mapping[str, int] = field(default_factory=dict)  # milliseconds by stage

    @cached_property
    def dialogue(self) -> Dialogue:
        """A call to a server's tool stands as that, also where the model made it through another."""
        dialogue, gateway = Dialogue(self.logs, self.frames, self.permissions), self.conventions.through
        for call in dialogue.calls:
            if gateway and (inner := gateway.unwrapped(call.name, call.arguments)):
                call.name, call.arguments = inner
                call.failed = None if call.result is None else bool(SAYS_FAILED.search(call.result))
        return dialogue

    @cached_property
    def unshown_tools(self) -> dict[str, JsonObject]:
        """The servers' tools that can be called though no request lists them, by the model's names."""
        if self.conventions.lists_tools:
            return {}
        listed = ((server, *pair) for server, one in self.mcp.items() for pair in one.tools.items())
        return {self.conventions.name_of(McpTool(server, name)): tool for server, name, tool in listed}
