"""`replay --watch`: rounds of one run, each of which replays what has changed since the last.

All rounds share a run id, so the output folder always holds a report on the whole selection, which `accept`
can use. An agent that a round starts is ended and checked as in any replay. The warm ones start afterwards.
"""

import contextlib
import dataclasses
import os
import tempfile
import uuid
from collections.abc import Hashable
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from snapshot.base.errors import FormatError, SnapshotError, of_disk
from snapshot.commands import execution, modes
from snapshot.commands.execution import Run
from snapshot.planning import saves, selection
from snapshot.planning.options import Options
from snapshot.planning.saves import Sight
from snapshot.report import aggregate, console, terminal
from snapshot.report.model import Report
from snapshot.report.progress import Progress
from snapshot.results.result import Result, Status
from snapshot.suite.scenario import Suite
from snapshot.workers import reuse_policy
from snapshot.workers.job import Job
from snapshot.workers.pool import Work
from snapshot.workers.remote import Standby
from snapshot.workers.worker_start import Spawner, head_start

_WARM_AGENTS = 4  # each may take half a gigabyte
_UNKNOWN_FILES = (
    "Not all files of these compositions are known, so their agents are not kept warm, and a change to one "
    "may go unseen: {}. List the files under `watch` in suite.yml."
)
_PASSES = (Status.PASSED, Status.CACHED)


def watch(options: Options) -> NoReturn:
    """Ends with KeyboardInterrupt."""
    with head_start() as spawner, contextlib.closing(_Watch(options, spawner)) as watching:
        sight = watching.round()  # an error here may lie in the flags, which no save can mend
        while True:
            console.say([[("Watching for changes. Ctrl-C ends it.", "dim")]])
            sight.await_change()
            console.clear()
            try:
                sight = watching.round()
            except (SnapshotError, OSError) as error:
                problem = of_disk(error) if isinstance(error, OSError) else error
                console.say([*console.block(f"error: {problem}", "red"), *terminal.hint(problem.hint)])
                sight = watching.after_error()


class _Watch:
    def __init__(self, options: Options, spawner: Spawner) -> None:
        self._options, self._spawner, self._run_id = options, spawner, uuid.uuid4().hex
        self._root, self._out = (Path(os.path.abspath(path)) for path in (options.suite, options.out))
        self._suite: Suite | None = None
        self._files: saves.Stamps = {}
        self._judged: dict[str, tuple[object, Status]] = {}  # each verdict, with what it was reached from
        self._warm = _WarmAgents()

    def close(self) -> None:
        self._warm.standby.keep_only([])

    def after_error(self) -> Sight:
        return Sight(self._root, self._out, self._files, self._suite)

    def round(self) -> Sight:
        self._files = saves.suite_files(self._root, self._out)
        with contextlib.closing(Progress()) as progress, execution.opened(self._options, progress) as suite:
            self._suite, sight = suite, Sight(self._root, self._out, self._files, suite)
            if self._options.last_failed:  # or a scenario would drop out as soon as it had passed
                only = tuple(scenario.key for scenario in selection.select(suite, self._options))
                self._options = dataclasses.replace(self._options, only=only, last_failed=False)
            run = Run(suite, self._options, progress, self._spawner, self._run_id)
            bases = {key: _basis(run, sight, key) for key in run.plan.keys}
            due = self._begin(run, bases)
            progress.planned(len(due))
            self._replay(run, sight, due)
            progress.close()
            report = aggregate.of_folder(self._options.out)
            console.say(terminal.round_lines(report, due, console.has_colour()))
            self._record(run, report, {key: bases[key] for key in due})
        if run.plan.interrupted:
            raise KeyboardInterrupt
        if not self._options.fresh:
            passing = [key for key in run.jobs if key in self._judged and self._judged[key][1] in _PASSES]
            self._warm.start(run, sight, due, passing)
        return sight

    def _begin(self, run: Run, bases: dict[str, object]) -> list[str]:
        """The keys to replay. What the output folder held of them is gone."""
        judged = {key: known for key, known in self._judged.items() if known[0] == bases.get(key)}
        try:
            before = run.output.read_plan()
        except FormatError:
            before = None
        if before and before.run_id == self._run_id:
            run.output.remove(key for key in before.keys if key not in judged)
            run.plan.unwritten = {key: one for key, one in before.unwritten.items() if key in judged}
            run.output.write_plan(replace(run.plan, running=True))
        else:  # another command has used the folder, so a failure's details must be had again
            run.output.begin(replace(run.plan, running=True))
            judged = {key: known for key, known in judged.items() if known[1] in _PASSES}
            for key in judged:
                run.output.write_result(Result.of(run.suite.scenarios[key], self._run_id, [], Status.CACHED))
        self._judged = judged
        return [key for key in bases if key not in judged]

    def _replay(self, run: Run, sight: Sight, due: list[str]) -> None:
        self._warm.lend(run, sight)
        used = {job.scenario.composition.name for job in run.jobs.values()}
        if unknown := sorted(name for name in used if not sight.agents[name].files.are_all):
            run.plan.notes += [] if self._options.fresh else [_UNKNOWN_FILES.format(", ".join(unknown))]
        has_warm = bool(self._warm.standby.workers)
        run.complete(modes.replay, due)
        if has_warm:
            run.proven.clear()  # nobody has seen how such an agent ends, so `--changed` must not rely on it

    def _record(self, run: Run, report: Report, bases: dict[str, object]) -> None:
        new = [verdict for verdict in report.scenarios if verdict.key in bases]
        for verdict in new:
            if verdict.status is not Status.SKIPPED or verdict.key not in run.jobs:  # not after --fail-fast
                self._judged[verdict.key] = bases[verdict.key], verdict.status
        run.publish(report, new)


def _basis(run: Run, sight: Sight, key: str) -> object:
    return sight.of(run.suite.scenarios[key]), key in run.jobs and run.jobs[key].terms


class _WarmAgents:
    """An agent is warmed by replaying a scenario that has passed, and putting that result aside."""

    def __init__(self) -> None:
        self.standby = Standby()
        self._tried: dict[Hashable, object] = {}  # what each group's agent was last started from
        self._in_vain: set[Hashable] = set()
        self._recent: list[Hashable] = []

    def lend(self, run: Run, sight: Sight) -> None:
        """Those that no saved file has outdated."""
        now = {reuse_policy.process_key(job.scenario): _launch(sight, job) for job in run.jobs.values()}
        self._tried = {group: launch for group, launch in self._tried.items() if launch == now.get(group)}
        self._in_vain &= self._tried.keys()
        self.standby.keep_only(self._tried)
        run.standby = self.standby

    def start(self, run: Run, sight: Sight, replayed: list[str], passing: list[str]) -> None:
        """For the groups that were replayed last, since the next save is likely to be among them."""
        groups: dict[Hashable, list[Job]] = {}
        for job in (run.jobs[key] for key in passing):
            if sight.agents[job.scenario.composition.name].files.are_all:
                groups.setdefault(reuse_policy.process_key(job.scenario), []).append(job)
        used = {reuse_policy.process_key(run.suite.scenarios[key]) for key in replayed}
        latest = sorted(used, key=lambda group: -len(groups.get(group, ())))
        self._recent = list(dict.fromkeys([*latest, *self._recent]))
        chosen: dict[Hashable, Job | None] = {}
        for group in (group for group in self._recent if group not in self._in_vain):
            sharing = (job for job in groups.get(group, ()) if reuse_policy.may_share(job.scenario, run.tree))
            if len(chosen) < _WARM_AGENTS and group in self.standby.workers:
                chosen[group] = None
            elif len(chosen) < _WARM_AGENTS and (found := next(sharing, None)):
                chosen[group] = found
        self.standby.keep_only(chosen)
        if cold := {group: job for group, job in chosen.items() if job}:
            self._tried |= {group: _launch(sight, job) for group, job in cold.items()}
            self._start(run, cold)

    def _start(self, run: Run, jobs: dict[Hashable, Job]) -> None:
        for group in jobs:
            self.standby.add(group, run.spawn())
        with tempfile.TemporaryDirectory() as aside:
            work = [Work(dataclasses.replace(job, out=Path(aside), keep=True), 0) for job in jobs.values()]
            run.pool(work, _Unheard())
        self._in_vain |= jobs.keys() - self.standby.workers.keys()


def _launch(sight: Sight, job: Job) -> object:
    return sight.agents[job.scenario.composition.name], job.scenario.profile, job.terms


class _Unheard:
    def started(self, job: Job) -> None: ...

    def finished(self, job: Job, result: Result, written: bool) -> None: ...
