"""One scenario being driven: what a driver is given, and what it gathers."""

from collections.abc import Collection
from dataclasses import dataclass, field

from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import EXIT_SECONDS, how_it_ended
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, JsonObject
from snapshot.drivers.events import EventWriter
from snapshot.evidence.failure import Failure
from snapshot.model.router import Source
from snapshot.model.wirelog import WireLog
from snapshot.session.log import Log
from snapshot.suite.scenario import Scenario
from snapshot.suite.steps import InputScript


@dataclass
class Conversation:
    scenario: Scenario
    input: InputScript | None  # acp
    fixture: Log | None  # the parent's, which is the input of the other profiles
    host: AgentInstance
    source: Source
    wire: WireLog | None
    events: EventWriter
    closes: bool = False  # end with `session/close`, as a scenario that could share a process does
    keep: bool = False  # and then leave the process running
    earlier_sessions: Collection[str] = ()  # those that this process served before

    doing: str = "starting the agent"  # for the message if time runs out
    frames: list[JsonObject] = field(default_factory=list)
    sessions: list[str] = field(default_factory=list)
    late: set[str] = field(default_factory=set)  # earlier sessions that a frame has named
    result: Json = None  # the profile's one value: headless output, or the sdk's final response
    literals: dict[str, str] = field(default_factory=dict)  # more tokens for this run
    failures: list[Failure] = field(default_factory=list)  # found without stopping the run
    warnings: list[str] = field(default_factory=list)

    @property
    def cwd(self) -> str:
        return str(self.host.folder.cwd)

    def logs(self) -> list[Log]:
        return self.source.ordered_logs()

    async def end_agent(self, *, terminate: bool = False, any_status: bool = False) -> None:
        self.doing = "waiting for the agent to exit"
        ended = await self.host.stop(EXIT_SECONDS, terminate=terminate)
        if ended is None:
            return
        if ended.status is None:
            asked = "SIGTERM" if terminate else "the end of its input"
            self.warnings.append(
                f"the agent was still running {EXIT_SECONDS:g} s after {asked}, and was ended"
            )
        elif ended.leftovers:
            self.warnings.append(f"the agent left processes running, now ended: {', '.join(ended.leftovers)}")
        if ended.status and not any_status:
            raise AgentError(f"the agent {how_it_ended(ended.status)} when it was asked to stop")
