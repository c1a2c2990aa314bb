"""One run of one scenario on a host: seed, serve, drive, harvest, normalise."""

import asyncio
import glob
import importlib
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from snapshot.agent.instance import AgentInstance
from snapshot.base import files
from snapshot.base.errors import AgentError, SnapshotError
from snapshot.drivers.conversation import Conversation
from snapshot.drivers.events import EventWriter
from snapshot.drivers.rpc import unended_line
from snapshot.dsh import dialect
from snapshot.dsh.logs import AgentLogs
from snapshot.evidence import diff, workspace
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.evidence.failure import Failure
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.model.binding import LogView
from snapshot.model.player import Player
from snapshot.model.router import Router, Source
from snapshot.model.wirelog import WireLog
from snapshot.run import explain, reuse
from snapshot.run.job import Job
from snapshot.run.results import WorkspaceChange
from snapshot.session import messages
from snapshot.session.log import Log
from snapshot.session.normalise import Normaliser
from snapshot.session.script import Script
from snapshot.session.values import Values
from snapshot.suite.steps import InputScript

_PATIENCE_AFTER_FAILURE = 0.5  # seconds; enough for most agents to flush their log
_CHANGES_SHOWN = 200


@dataclass(frozen=True)
class Material:
    """What a scenario is run from."""

    input: InputScript | None
    fixtures: list[Log]
    script: Script | None  # None: the live model answers


@dataclass
class Outcome:
    actual: Actual | None = None  # partial, if there are failures
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    stderr: str = ""
    events: bytes = b""
    final: list[WorkspaceEntry] = field(default_factory=list)
    changes: list[WorkspaceChange] = field(default_factory=list)
    timings: dict[str, int] = field(default_factory=dict)
    sessions: list[str] = field(default_factory=list)
    late: set[str] = field(default_factory=set)
    reached_end: bool = False  # whether every step ran
    source: Source | None = None  # what answered the model calls

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.timings[stage] = self.timings.get(stage, 0) + round((time.monotonic() - started) * 1000)


class Stages:
    """Leaves the host's agent running only if `keep` was asked for and everything went well."""

    def __init__(
        self, job: Job, material: Material, host: AgentInstance, keep: bool, earlier: Collection[str] = ()
    ) -> None:
        self._job, self._material, self._host = job, material, host
        self._scenario = scenario = job.scenario
        self._outcome = Outcome()
        self._own_logs = AgentLogs(host.folder.sessions)
        wire = None
        if scenario.composition.log == "wire":
            wire = WireLog(str(host.folder.cwd), Values(host.places(), scenario.composition.rules))
        source = self._outcome.source = self._source(wire.logs if wire else self._own_logs.logs)
        self._router = Router(scenario.composition, source, wire, job.seed)
        self._driver = importlib.import_module(
            f"snapshot.{'dsh' if scenario.profile in ('sdk', 'web') else 'drivers'}.{scenario.profile}"
        )
        self._events = host.folder.root / "events.jsonl"
        self._events.unlink(missing_ok=True)
        closes = reuse.is_reusable(scenario, material.input, len(material.fixtures))
        parent = next(iter(material.fixtures), None)
        writer = EventWriter(self._events)
        self._run = Conversation(
            scenario, material.input, parent, host, source, wire, writer, closes, keep, earlier
        )

    def _source(self, logs: LogView) -> Source:
        composition, host = self._scenario.composition, self._host
        if self._material.script is not None:
            values = Values(host.places(), composition.rules)
            return Player(self._material.script, composition, logs, values, host.folder.cwd)
        from snapshot.model.proxy import Proxy  # httpx is slow to import

        assert self._job.upstream is not None
        return Proxy(self._job.upstream, self._job.live_key, host.server.key, logs)

    async def run(self) -> Outcome:
        outcome, run = self._outcome, self._run
        try:
            error = await self._attempt()
            if error:
                await self._host.stop(_PATIENCE_AFTER_FAILURE)
            outcome.stderr = self._host.process.take_stderr() if self._host.process else ""
            outcome.failures = [self._explained(error)] if error else run.failures
            with outcome.timed("normalise"):
                self._harvest(finished=error is None)
        finally:
            self._host.server.handler = None
            run.events.close()
        outcome.events = self._events.read_bytes() if self._events.exists() else b""
        outcome.warnings += run.warnings
        outcome.sessions, outcome.late = run.sessions, run.late
        return outcome

    async def _attempt(self) -> Exception | None:
        try:
            async with asyncio.timeout(self._job.timeout):
                with self._outcome.timed("seed"):
                    initial = await self._seed()
                with self._outcome.timed("agent"):
                    await self._drive()
                await self._run.source.finish()
            self._own_logs.logs()
            self._own_logs.require_whole()
            self._note_changes(initial)
        except (SnapshotError, OSError, TimeoutError) as error:
            return self._router.failed.result() if self._router.failed.done() else error
        return self._router.failed.result() if self._router.failed.done() else None

    def _capture(self) -> list[WorkspaceEntry]:
        if files.is_link(self._host.folder.cwd):
            raise AgentError("the agent replaced the workspace with a link")
        ready = self._material.script.ready_files if self._material.script else []
        return workspace.capture(
            self._host.folder.cwd, [*self._scenario.composition.ignore_paths, *map(glob.escape, ready)]
        )

    async def _seed(self) -> list[WorkspaceEntry]:
        workspace.seed(self._scenario.folder / workspace.SEED, self._host.folder.cwd)
        if routine := self._scenario.manifest.workspace_setup:
            self._run.doing = f"workspace setup {routine}"
            await self._host.set_up(routine)
        return self._capture()

    async def _drive(self) -> None:
        """Stops at the model server's first failure: what the agent does after it is of no interest."""
        server = self._host.server
        server.handler, server.refused = self._router.handle, 0
        driving = asyncio.create_task(self._driver.drive(self._run))
        try:
            await asyncio.wait([driving, self._router.failed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            driving.cancel()
            await asyncio.wait([driving])
        if not driving.cancelled():
            driving.result()
            self._outcome.reached_end = True
        if server.refused:
            self._run.warnings.append("the model server refused a call that lacked this run's key")

    def _note_changes(self, initial: list[WorkspaceEntry]) -> None:
        outcome = self._outcome
        outcome.final = self._capture()
        before, after = {entry.path for entry in initial}, {entry.path for entry in outcome.final}
        for path, places in list(workspace.differences(initial, outcome.final).items())[:_CHANGES_SHOWN]:
            change = "added" if path not in before else "changed" if path in after else "removed"
            outcome.changes.append(WorkspaceChange(path, change, diff.describe(places).diff))
        if outcome.changes and not self._scenario.manifest.workspace_final:
            outcome.warnings.append(f"{self._scenario.name}: a changed workspace requires workspace.final")

    def _explained(self, error: Exception) -> Failure:
        if isinstance(error, TimeoutError):
            doing = self._run.doing + (unended_line(self._host.process) if self._host.process else "")
            found = explain.timeout(self._job.timeout, doing, self._outcome.stderr)
        else:
            found = explain.failure(error, self._outcome.stderr)
        if not self._may_have_missed_the_model(found):
            return found
        hint = explain.never_called(self._scenario.composition, self._host.server.refused)
        return replace(found, hint=f"{hint}\n{found.hint}".strip())

    def _may_have_missed_the_model(self, found: Failure) -> bool:
        script, process = self._material.script, self._host.process
        if self._router.count or (script and not script.roles[0].entries):
            return False
        if found.kind not in ("agent", "script", "timeout") or "stdout" in found.hint.lower():
            return False  # the cause is known
        asked = any(word in self._run.doing.lower() for word in ("prompt", "task", "turn", "exit", "close"))
        # An agent with a log of its own comes from a preset, so its crash has some other cause.
        crashed = self._scenario.composition.log != "wire" and process and (process.status or 0) > 0
        return asked and not crashed

    def _harvest(self, finished: bool) -> None:
        scenario, run = self._scenario, self._run
        try:
            logs = run.logs()
        except (SnapshotError, OSError):
            logs = []  # the run has already failed, perhaps on this very log
        if scenario.profile != "acp" and logs:
            run.events.session_id = logs[0].id
            run.events.log(logs[0].events)
        normaliser = Normaliser(
            logs, self._host.places(run.literals), scenario.composition.rules, run.sessions
        )
        stored = normaliser.stored()
        # First, since ids that only the frames name may also show in the prompt.
        outputs = self._driver.outputs(run, normaliser)
        self._outcome.actual = Actual(
            [
                RoleEvidence(s, normaliser.prompts(log), normaliser.schemas(log))
                for s, log in zip(stored, logs, strict=True)
            ],
            has_model_turn=run.input is None or run.input.has_model_turn,
            outputs=outputs,
            workspace=self._outcome.final if scenario.manifest.workspace_final else [],
            passages=normaliser.digester.passages,
        )
        self._outcome.failures = [*_refused(stored), *self._outcome.failures]
        if (
            finished
            and self._material.script is None
            and self._outcome.actual.has_model_turn
            and not self._router.count
        ):
            self._outcome.failures.append(self._explained(AgentError("nothing was recorded")))


def _refused(logs: list[Log]) -> list[Failure]:
    return [
        Failure(
            "agent", f"session {log.id}: snapshot scenarios must not accept {code} ({', '.join(calls)})", hint
        )
        for log in logs
        for code, hint in dialect.REFUSED_CODES.items()
        if (calls := messages.failed_calls(log, code))
    ]
