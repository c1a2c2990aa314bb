"""Keeping an agent process between scenarios, and running one again.

Reuse may save time, but must never change a verdict:

1. A failure on a kept process is never the verdict. The scenario runs again on a fresh one, and that stands.
   If it passes there, that is reported, and the scenario before it runs again too, for what it left behind.
2. A pass stands only if the scenario leaves no process, and no file that will not go.
3. A pass is provisional until the process has ended. A frame that names an earlier session reruns that
   session's scenario. Anything else between scenarios, or a bad exit, reruns all that the process served.
"""

import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace

from snapshot.agent.drivers.context import Past, Sharing
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import Exit
from snapshot.base import jsonio, secrets
from snapshot.base.errors import AgentError, FormatError
from snapshot.cases.case import Case
from snapshot.checks import diagnosis
from snapshot.formats.frames import update_kind
from snapshot.results.result import Process
from snapshot.run.drivers import DRIVERS
from snapshot.suite import workspace
from snapshot.suite.scenario import Scenario
from snapshot.workers import pipeline, reuse_policy
from snapshot.workers.job import Attempt, Job

_TRIES_IN_VAIN = 3  # in a row, after which that kind of process is not kept again


@dataclass
class _Kept:
    agent: AgentInstance
    first: Scenario
    served: list[tuple[Job, set[str]]] = field(default_factory=list)  # each with the ids of its sessions
    past: Past = field(default_factory=Past)

    @property
    def jobs(self) -> list[Job]:
        return [job for job, _ in self.served]


class AgentManager:
    """A worker's agent: started for one scenario, or kept for several."""

    def __init__(self, open_agent: Callable[[Job], Awaitable[AgentInstance]]) -> None:
        self.reruns: list[Job] = []  # scenarios that passed on a process which later misbehaved
        self._open = open_agent
        self._kept: _Kept | None = None
        self._failing: str | None = None  # a run's id, while a try on a shared process would double its cost
        self._in_vain: Counter[Hashable] = Counter()

    def hold(self) -> bool:
        """Whether its agent is fit for more. If so, the passes on it stand, whatever it does later."""
        if not (self._kept and _can_take(self._kept, self._kept.first)):
            return False
        self._kept.served.clear()
        self._in_vain.clear()
        return True

    async def run(self, job: Job, case: Case, restart: Callable[[], None]) -> tuple[Attempt, Process]:
        """`restart` is called if the scenario begins again, and so needs its time limit anew."""
        before: list[Job] = []
        changes: list[str] = []
        kind = job.run_id, reuse_policy.process_key(job.scenario)
        is_worth_it = self._failing != job.run_id and self._in_vain[kind] < _TRIES_IN_VAIN
        if job.reuses and is_worth_it:
            kept = self._kept = self._kept or _Kept(await self._open(job), job.scenario)
            before, came_later = kept.jobs[-1:], bool(kept.past.scenarios)
            attempt = await pipeline.attempt(job, case, kept.agent, Sharing(True, kept.past))
            process = Process.KEPT if came_later else Process.FRESH
            if not attempt.failures and _make_ready(kept, job, attempt):
                if came_later:
                    del self._in_vain[kind]
                return attempt, process
            if not await self.abandon(attempt):
                return attempt, process
            # A first scenario that never got as far as its ending ran exactly as it would have alone.
            if not came_later and attempt.failures and not attempt.trace.reached_end:
                self._failing = job.run_id
                return attempt, process
            job = replace(job, suspicion=next((f.message.partition("\n")[0] for f in attempt.failures), ""))
            changes = [change.title for failure in attempt.failures for change in failure.changes]
            restart()
        attempt = await self.fresh(job, case)
        self._failing = job.run_id if attempt.failures else None
        if job.suspicion is not None and job.reuses and not attempt.failures:
            self._in_vain[kind] += 1
        if job.suspicion and not attempt.failures:
            text = f"passed on a new agent process, but failed on a kept one: {job.suspicion}"
            if job.scenario.composition.reuse is True and not job.mode.stores:
                attempt.warnings.append(text)
            else:
                attempt.notes.append("; ".join([f"{job.scenario.key} {text}", *changes[:1]]))
            self._rerun(before, "")
        return attempt, Process.FRESH if job.suspicion is None else Process.RERUN

    async def fresh(self, job: Job, case: Case) -> Attempt:
        await self.make_way(None)
        agent, attempt = await self._open(job), Attempt([])
        try:
            attempt = await pipeline.attempt(job, case, agent, Sharing())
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
        if kept is None or (job and job.reuses and _can_take(kept, job.scenario)):
            return
        if kept.agent.exit is None:
            trouble = _trouble(kept, await _end(kept))
            if trouble or _has_more_to_show(kept):
                self._rerun(kept.jobs, trouble)
        await self.discard()

    async def discard(self) -> None:
        """End the kept agent at once."""
        kept, self._kept = self._kept, None
        if kept:
            await kept.agent.close()
            named = _named(kept)
            late = (job for job, sessions in kept.served if sessions & named)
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
                self.reruns.append(replace(job, reuses=False, suspicion=suspicion))


def _make_ready(kept: _Kept, job: Job, attempt: Attempt) -> bool:
    """Clear the way for the next scenario. False if this one left a process or a file that will not go."""
    if attempt.trace.files.strays or kept.agent.is_altered or not kept.agent.is_at_rest:
        return False
    try:
        kept.agent.folder.guarded.clear()
    except OSError:
        return False
    # Each job arrives with its own copy of the composition, which is most of its size.
    shared = replace(job.scenario, composition=kept.first.composition, profile=kept.first.profile)
    sessions = {*attempt.trace.sessions, *(log.id for log in attempt.trace.logs)}
    kept.served.append((replace(job, scenario=shared), sessions))
    kept.past.sessions |= sessions
    kept.past.scenarios += 1
    return True


async def _end(kept: _Kept) -> Exit | None:
    try:
        return await DRIVERS[kept.first.profile.name].end_kept(kept.agent)
    except AgentError:
        return None


def _unread(kept: _Kept) -> list[bytes]:
    """The lines since its last scenario. An update that is never evidence may come late."""
    composition, process = kept.first.composition, kept.agent.process

    def counts(line: bytes) -> bool:
        with contextlib.suppress(ValueError):
            return update_kind(jsonio.loads(line)) not in composition.rules.omit_updates
        return bool(line.strip())

    is_evidence = kept.first.profile.reads_stdout
    return list(filter(counts, process.unread.split(b"\n"))) if process and is_evidence else []


def _named(kept: _Kept) -> set[str]:
    unread = b"".join(_unread(kept))
    return kept.past.late | {one for one in kept.past.sessions if f'"{one}"'.encode() in unread}


def _can_take(kept: _Kept, scenario: Scenario) -> bool:
    process = kept.agent.process
    if process is None or process.exited.is_set() or kept.past.scenarios >= reuse_policy.SESSIONS_A_PROCESS:
        return False
    restless = kept.past.late or _unread(kept) or kept.agent.server.strays or _has_written(kept)
    return not restless and reuse_policy.process_key(kept.first) == reuse_policy.process_key(scenario)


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
        shown = kept.agent.key_holders() + secrets.places_of(kept.agent.server.key, {"stderr": stderr})
        return bool(kept.agent.strays() or shown)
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
