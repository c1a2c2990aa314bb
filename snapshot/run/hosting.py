"""A worker's agent: started for one scenario, or kept for several."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from snapshot.agent import family, folder
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import EXIT_SECONDS, Exit
from snapshot.base import files
from snapshot.base.errors import FormatError
from snapshot.evidence import workspace
from snapshot.run import explain, reuse
from snapshot.run.job import Job
from snapshot.run.stages import Material, Outcome, Stages
from snapshot.suite.composition import Composition


@dataclass
class _Kept:
    host: AgentInstance
    key: str
    composition: Composition
    served: dict[str, Job] = field(default_factory=dict)  # by session id
    late: set[str] = field(default_factory=set)


class Hosting:
    """`announce` is told of each run folder, so that the pool can clear up after a killed worker."""

    def __init__(self, announce: Callable[[str], None]) -> None:
        self._announce = announce
        self._kept: _Kept | None = None
        self._last_served: list[Job] = []  # on the agent that was discarded last
        # Scenarios that passed on a process which later misbehaved, each with what it did.
        self.suspects: list[tuple[Job, str]] = []

    async def _open(self, job: Job) -> AgentInstance:
        place = folder.create(job.scenario.manifest.workspace_parent is not None, job.seed)
        try:
            self._announce(str(place.root))
            host = AgentInstance(job.scenario, place)
            await host.server.start()
        except BaseException:
            files.remove_tree(place.root)
            raise
        return host

    async def fresh(self, job: Job, material: Material) -> Outcome:
        await self.retire()
        host = await self._open(job)
        outcome = Outcome()
        try:
            outcome = await Stages(job, material, host, keep=False).run()
        finally:
            with outcome.timed("clean up"):
                try:
                    await host.close()
                except OSError as error:
                    outcome.failures.append(explain.cleanup(error, bool(outcome.failures)))
        return outcome

    @property
    def has_served(self) -> bool:
        return bool(self._kept and self._kept.served)

    async def make_way(self, job: Job) -> None:
        """Retire the kept agent unless `job` can run on it."""
        kept = self._kept
        if kept and not (job.keep and kept.key == reuse.process_key(job.scenario) and _is_fit(kept)):
            await self.retire()

    async def shared(self, job: Job, material: Material) -> Outcome:
        """Run on the kept agent, starting one if need be. Follow with `passed` or `discard`."""
        if self._kept is None:
            scenario = job.scenario
            self._kept = _Kept(await self._open(job), reuse.process_key(scenario), scenario.composition)
        kept = self._kept
        outcome = await Stages(job, material, kept.host, keep=True, earlier=kept.served).run()
        kept.late |= outcome.late
        return outcome

    def passed(self, job: Job, outcome: Outcome) -> bool:
        """Get ready for the next scenario. False if this one left a process or a file that will not go."""
        assert self._kept is not None
        host = self._kept.host
        if any(map(family.is_alive, family.descendants() - host.own_processes)):
            return False
        try:
            host.folder.clear()
        except OSError:
            return False
        # Each job arrives with its own copy of the composition, which is most of its size.
        lean = replace(job, scenario=replace(job.scenario, composition=self._kept.composition))
        self._kept.served |= dict.fromkeys(outcome.sessions, lean)
        return True

    async def retire(self) -> None:
        """End the kept agent as a fresh one is ended. If that goes badly, all that it served are suspect."""
        if self._kept and self._kept.host.exit is None:
            ended = await self._kept.host.stop(EXIT_SECONDS)
            if trouble := _trouble(self._kept, ended):
                self._suspect(self._kept, set(self._kept.served), trouble)
        await self.discard()

    async def discard(self) -> None:
        """End the kept agent at once."""
        kept, self._kept = self._kept, None
        if kept:
            self._last_served = list(kept.served.values())[-1:]
            await kept.host.close()
            self._suspect(kept, _named(kept), "a frame for its session came after the reply to session/close")

    def blame_last(self) -> None:
        """A scenario failed only on a kept agent, so what the one before it left behind may be the cause."""
        self.suspects += [
            (job, "") for job in self._last_served if all(job is not j for j, _ in self.suspects)
        ]

    def _suspect(self, kept: _Kept, sessions: set[str], reason: str) -> None:
        for session, job in kept.served.items():
            if session in sessions and all(job is not known for known, _ in self.suspects):
                self.suspects.append((job, reason))


def _unread(kept: _Kept) -> bytes:
    return kept.host.process.unread.strip() if kept.host.process else b""


def _named(kept: _Kept) -> set[str]:
    unread = _unread(kept)
    return kept.late | {session for session in kept.served if f'"{session}"'.encode() in unread}


def _is_fit(kept: _Kept) -> bool:
    process = kept.host.process
    if process is None or process.exited.is_set() or len(kept.served) >= reuse.SESSIONS_A_PROCESS:
        return False
    return not (kept.late or _unread(kept) or kept.host.server.strays or _has_written(kept))


def _has_written(kept: _Kept) -> bool:
    """The workspace was emptied after the last scenario, so whatever is there came later."""
    try:
        return bool(workspace.capture(kept.host.folder.cwd, kept.composition.ignore_paths))
    except (OSError, FormatError):
        return True


def _trouble(kept: _Kept, ended: Exit | None) -> str:
    if ended != Exit(0, []):
        return "the shared process did not exit cleanly"
    if _has_written(kept):
        return "the shared process wrote to the workspace between scenarios"
    if kept.host.server.strays:
        return "the shared process called the model between scenarios"
    return (
        "the shared process wrote to stdout between scenarios" if _unread(kept) and not _named(kept) else ""
    )
