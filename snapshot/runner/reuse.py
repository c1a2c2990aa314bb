"""Every rule about sharing an agent process between scenarios, and about running one again.

Reuse may save time, but must never change a verdict:

1. Only a replay shares, and only kinds of scenario that have been shown to give the same evidence.
2. A failure on a kept process is never the verdict. The scenario runs again on a fresh one, and that stands.
   If it passes there it gets a warning, and the scenario before it runs again too, for what it left behind.
3. A pass stands only if the scenario leaves no process, and no file that will not go.
4. A pass is provisional until the process has ended. A frame that names a closed session reruns that
   session's scenario. Anything else between scenarios, or a bad exit, reruns all that the process served.
"""

import contextlib
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from snapshot.agent import family
from snapshot.agent.process import Exit
from snapshot.agent.surroundings import UMASK
from snapshot.base.errors import FormatError
from snapshot.drivers.conversation import Sharing
from snapshot.evidence import secrets, workspace
from snapshot.results.result import Process
from snapshot.runner import diagnosis
from snapshot.runner.job import Attempt, Job, ScenarioInput
from snapshot.suite import expectations, fixtures, steps, story
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario
from snapshot.suite.steps import InputScript, Op

if TYPE_CHECKING:  # the command asks which scenarios may share, and should not load the model server for that
    from snapshot.agent.instance import AgentInstance

_Stages: TypeAlias = Callable[[Job, ScenarioInput, "AgentInstance", Sharing], Awaitable[Attempt]]

# An agent's memory grows with each closed session, and a bad exit reruns all that a process served.
SESSIONS_A_PROCESS = 200


def is_reusable(scenario: Scenario, script: InputScript | None, roles: int) -> bool:
    """Each exception stands until a test shows that kind to give the same evidence on a kept process."""
    manifest = scenario.manifest
    composition = scenario.composition
    # Some agents keep a server, and offer its tools to the next session.
    if script is None or not composition.reuse or composition.mcp_servers or composition.copy:
        return False
    ops = {step.op for step in script.steps}
    special = manifest.override or manifest.workspace_setup or manifest.workspace_parent or roles > 1
    answers = script.permission_answers or script.elicitation_answers
    interrupts = answers or ops & {Op.CANCEL, Op.PROMPT_AND_CANCEL, *steps.BEYOND_A_SESSION}
    # Without a session there is no `session/close` to end on.
    return Op.NEW_SESSION in ops and not (special or interrupts)


def may_share(scenario: Scenario, tree: Tree) -> bool:
    with contextlib.suppress(FormatError):  # the worker reports it
        if not (scenario.profile.has_steps and scenario.composition.reuse):
            return False
        if not any(one.needs_own_process for one in expectations.read(tree, scenario)):
            if told := story.read(tree, scenario):
                return is_reusable(scenario, told.input, len(told.script.roles))
            # An agent may make such a call only once a process.
            if fixtures.has_calls_on_no_wire(tree, scenario):
                return False
            roles = len(fixtures.inventory(tree, scenario.key))
            return is_reusable(scenario, steps.read_input(tree, scenario.key), roles)
    return False


def process_key(scenario: Scenario) -> Hashable:
    """Equal for scenarios that launch the same process."""
    environment = frozenset(scenario.manifest.environment.items())
    return scenario.composition.name, scenario.profile.name, scenario.permission, environment


@dataclass
class _Kept:
    agent: "AgentInstance"
    first: Scenario
    served: dict[str, Job] = field(default_factory=dict)  # by session id
    late: set[str] = field(default_factory=set)


class AgentKeeper:
    """A worker's agent: started for one scenario, or kept for several."""

    def __init__(self, open_agent: Callable[[Job], Awaitable["AgentInstance"]], stages: _Stages) -> None:
        self.reruns: list[Job] = []  # scenarios that passed on a process which later misbehaved
        self._open, self._stages = open_agent, stages
        self._kept: _Kept | None = None
        self._failing = False  # while scenarios fail, a try on a shared process would only double their cost

    async def run(
        self, job: Job, given: ScenarioInput, restart: Callable[[], None]
    ) -> tuple[Attempt, Process]:
        """`restart` is called if the scenario begins again, and so needs its time limit anew."""
        before: list[Job] = []
        if job.keep and given.umask == UMASK and not self._failing:
            kept = self._kept = self._kept or _Kept(await self._open(job), job.scenario)
            before = list(kept.served.values())[-1:]
            attempt = await self._stages(job, given, kept.agent, Sharing(True, True, kept.served, kept.late))
            process = Process.KEPT if before else Process.FRESH
            if (not attempt.failures and _make_ready(kept, job, attempt)) or not await self.abandon(attempt):
                return attempt, process
            # A first scenario that never got as far as its ending ran exactly as it would have alone.
            if not before and attempt.failures and not attempt.reached_end:
                self._failing = True
                return attempt, process
            job = replace(job, suspicion=next((f.message.partition("\n")[0] for f in attempt.failures), ""))
            restart()
        attempt = await self.fresh(job, given)
        self._failing = bool(attempt.failures)
        if job.suspicion and not attempt.failures:
            attempt.warnings.append(
                f"passed on a new agent process, but failed on a kept one: {job.suspicion}"
            )
            self._rerun(before, "")
        return attempt, Process.FRESH if job.suspicion is None else Process.RERUN

    async def fresh(self, job: Job, given: ScenarioInput) -> Attempt:
        await self.make_way(None)
        agent, attempt = await self._open(job), Attempt([])
        # It ends as it would on a kept process, or the two could give different evidence.
        sharing = Sharing(closes=is_reusable(job.scenario, given.steps, given.roles))
        try:
            attempt = await self._stages(job, given, agent, sharing)
        finally:
            with attempt.timings.of("clean up"):
                try:
                    await agent.close()
                except OSError as error:
                    attempt.failures.append(diagnosis.cleanup(error, bool(attempt.failures)))
        return attempt

    async def make_way(self, job: Job | None) -> None:
        """Unless `job` can run on the kept agent, end that as a fresh one is ended, and see how it goes."""
        kept = self._kept
        if kept is None or (job and job.keep and _can_take(kept, job.scenario)):
            return
        if kept.agent.exit is None:
            trouble = _trouble(kept, await kept.agent.stop(kept.agent.grace))
            if trouble or _has_more_to_show(kept):
                self._rerun(kept.served.values(), trouble)
        await self.discard()

    async def discard(self) -> None:
        """End the kept agent at once."""
        kept, self._kept = self._kept, None
        if kept:
            await kept.agent.close()
            named = _named(kept)
            late = (job for session, job in kept.served.items() if session in named)
            self._rerun(late, "a frame for its session came after the reply to session/close")

    async def abandon(self, attempt: Attempt) -> bool:
        """Discard the kept agent. False if that failed, and with it `attempt`."""
        try:
            await self.discard()
        except OSError as error:
            attempt.failures.append(diagnosis.cleanup(error, bool(attempt.failures)))
            return False
        return True

    def _rerun(self, jobs: Iterable[Job], suspicion: str) -> None:
        for job in jobs:
            if all((job.scenario, job.out) != (one.scenario, one.out) for one in self.reruns):
                self.reruns.append(replace(job, keep=False, suspicion=suspicion))


def _make_ready(kept: _Kept, job: Job, attempt: Attempt) -> bool:
    """Clear the way for the next scenario. False if this one left a process or a file that will not go."""
    if attempt.harvest.strays or any(map(family.is_alive, family.descendants() - kept.agent.own_processes)):
        return False
    try:
        kept.agent.folder.guarded.clear()
    except OSError:
        return False
    # Each job arrives with its own copy of the composition, which is most of its size.
    shared = replace(job.scenario, composition=kept.first.composition, profile=kept.first.profile)
    kept.served |= dict.fromkeys(attempt.harvest.sessions, replace(job, scenario=shared))
    return True


def _unread(kept: _Kept) -> bytes:
    return kept.agent.process.unread.strip() if kept.agent.process else b""


def _named(kept: _Kept) -> set[str]:
    unread = _unread(kept)
    return kept.late | {session for session in kept.served if f'"{session}"'.encode() in unread}


def _can_take(kept: _Kept, scenario: Scenario) -> bool:
    process = kept.agent.process
    if process is None or process.exited.is_set() or len(kept.served) >= SESSIONS_A_PROCESS:
        return False
    restless = kept.late or _unread(kept) or kept.agent.server.strays or _has_written(kept)
    return not restless and process_key(kept.first) == process_key(scenario)


def _has_written(kept: _Kept) -> bool:
    """The workspace was emptied after the last scenario, so whatever is there came later."""
    try:
        return bool(workspace.capture(kept.agent.folder.guarded.cwd, kept.first.composition.ignore_paths))
    except (OSError, FormatError):
        return True


def _has_more_to_show(kept: _Kept) -> bool:
    """Whether its end left something that a fresh run compares, and that the evidence may well allow."""
    stderr = kept.agent.process.take_stderr() if kept.agent.process else ""
    try:
        return bool(kept.agent.strays() or secrets.places_of(kept.agent.server.key, {"stderr": stderr}))
    except OSError:
        return True


def _trouble(kept: _Kept, ended: Exit | None) -> str:
    if ended != Exit(0, []):
        return "the shared process did not exit cleanly"
    if _has_written(kept):
        return "the shared process wrote to the workspace between scenarios"
    if kept.agent.server.strays:
        return "the shared process called the model between scenarios"
    return (
        "the shared process wrote to stdout between scenarios" if _unread(kept) and not _named(kept) else ""
    )
