"""One scenario being driven: what a driver is given, and what it gathers even if it fails."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from snapshot.agent import process_tree
from snapshot.agent.drivers.events import EventWriter
from snapshot.agent.process import how_it_ended
from snapshot.base.errors import AgentError, CrashError
from snapshot.base.failure import Failure
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.cases.case import Case
from snapshot.cases.trace import Aftermath
from snapshot.formats import messages
from snapshot.formats.acp import Permission, SentFrame
from snapshot.formats.frames import update_kind
from snapshot.formats.log import Log
from snapshot.suite import verbs
from snapshot.suite.scenario import ScenarioSettings

if TYPE_CHECKING:  # every command loads the drivers, but only a worker needs the model server
    from snapshot.agent.instance import AgentInstance
    from snapshot.agent.mcp.hub import Hub
    from snapshot.model.player import Player
    from snapshot.model.router import Router, Source
    from snapshot.model.wirelog import WireLog

_WITH_SERVERS_SECONDS = 1.0


class Phase(Enum):
    """How far the conversation has got, which tells what a silence or a failure may mean."""

    LAUNCHED = auto()
    HANDSHAKE = auto()  # the agent has been asked to initialize, and has not answered
    READY = auto()
    PROMPTED = auto()  # from here on, the agent has had reason to call the model


@dataclass
class Past:
    """What a kept process did before this scenario."""

    scenarios: int = 0
    sessions: set[str] = field(default_factory=set)
    late: set[str] = field(default_factory=set)  # gets those of them that a frame names
    greeting: list[JsonObject] = field(default_factory=list)  # its notifications before its first session
    address: str = ""  # that its web server printed


@dataclass(frozen=True)
class Sharing:
    """The terms on which a scenario uses its agent process. `workers.process_reuse` sets them."""

    reuses: bool = False  # close its sessions, and leave the process running
    past: Past = field(default_factory=Past)


@dataclass
class DriverContext:
    case: Case
    agent: "AgentInstance"
    router: "Router"
    servers: "Hub"
    events: EventWriter
    sharing: Sharing
    player: "Player | None" = None  # the source, unless that is a live model

    phase: Phase = Phase.LAUNCHED
    doing: str = "starting the agent"  # only for messages
    frames: list[JsonObject] = field(default_factory=list)
    traffic: list[SentFrame] = field(default_factory=list)  # ACP's frames in both directions
    sessions: list[str] = field(default_factory=list)
    result: Json = None  # the profile's one value: headless output, or the sdk's final response
    literals: dict[str, str] = field(default_factory=dict)  # more tokens for this run
    failures: list[Failure] = field(default_factory=list)  # found without stopping the run
    unasked: dict[str, AgentError] = field(default_factory=dict)  # by the call whose `answer` was not needed
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    permissions: list[Permission] = field(default_factory=list)
    stop_reasons: list[str] = field(default_factory=list)  # of each ACP prompt
    turns_ended: int = 0
    open_after_cancel: bool = False
    aftermath: Aftermath = field(default_factory=Aftermath)
    on_cancel: Callable[[], None] = lambda: None  # of a turn that is at rest, but for a running command
    ran_all_steps: bool = False

    @property
    def scenario(self) -> ScenarioSettings:
        return self.case.scenario

    @property
    def cwd(self) -> str:
        return str(self.agent.folder.cwd)

    @property
    def source(self) -> "Source":
        return self.router.source

    @property
    def wire(self) -> "WireLog | None":
        return self.router.log

    @property
    def is_lenient(self) -> bool:
        return self.scenario.manifest.lenient and self.player is not None

    @property
    def commands(self) -> list[str]:
        """Those that the model's latest reply asks for."""
        calls = self.player.served[-1].entry.calls if self.player and self.player.served else []
        acts = (verbs.act_of(self.scenario.composition.tools, one["name"], one["arguments"]) for one in calls)
        return [act.command for act in acts if act and act.command]

    def progress(self) -> Hashable:
        return len(self.traffic), len(self.router.calls), self.doing

    def prompting(self, blocks: list[JsonObject]) -> None:
        """Called just before each prompt is sent."""
        self.agent.hooks.prompting()
        if self.player:
            self.player.prompts.append(messages.texts(blocks))

    def has_started(self) -> None:
        """Called once the agent answers. What it consists of by then is not of this scenario's making."""
        self.phase = Phase.READY
        if self.sharing.reuses and not self.agent.own_processes:
            self.agent.own_processes = process_tree.descendants()

    def is_for_earlier(self, frame: JsonObject) -> bool:
        """Whether it names a session of an earlier scenario, whose rerun will then judge it."""
        past, session = self.sharing.past, str(dig(frame, "params", "sessionId"))
        is_evidence = update_kind(frame) not in self.scenario.composition.rules.omit_updates
        if session in past.sessions and is_evidence:
            past.late.add(session)
        return session in past.sessions

    def logs(self) -> list[Log]:
        return self.source.ordered_logs()

    async def end_agent(self, *, terminate: bool = False, any_status: bool = False) -> None:
        self.doing, self.ran_all_steps = "waiting for the agent to exit", True
        if self.servers.are_open and self.agent.process and not terminate:
            # Most agents end their servers themselves, but some will not exit while one is open.
            self.agent.process.close_stdin()
            await self.agent.process.wait(_WITH_SERVERS_SECONDS)
        await self.servers.aclose()
        ended = await self.agent.stop(self.agent.grace, terminate=terminate)
        if ended is None:
            return
        if self.is_lenient:
            self.aftermath.stayed = ended.status is None
            self.aftermath.processes = [] if ended.status is None else ended.leftovers
        elif ended.status is None:
            asked = "SIGTERM" if terminate else "the end of its input"
            self.warnings.append(
                f"the agent was still running {self.agent.grace:g} s after {asked}, and was ended; "
                "if it is only slow, raise `exitGraceMs` in suite.yml"
            )
        elif ended.leftovers:
            self.warnings.append(
                f"the agent left processes running, now ended: {', '.join(ended.leftovers)}; "
                "if that is meant, list them under `mayOutlive` in suite.yml"
            )
        if ended.status and not any_status:
            raise CrashError(
                f"the agent {how_it_ended(ended.status)} when it was asked to stop",
                "Have it finish its work and exit with status 0 once its stdin closes.",
            )
