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
from snapshot.planning import selection, watched_files
from snapshot.planning.options import Options
from snapshot.planning.watched_files import WatchedFiles
from snapshot.report import aggregate, cause_lines, console, terminal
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
        watched = watching.round()  # an error here may lie in the flags, which no save can mend
        while True:
            console.say([[("Watching for changes. Ctrl-C ends it.", "dim")]])
            watched.await_change()
            console.clear()
            try:
                watched = watching.round()
            except (SnapshotError, OSError) as error:
                problem = of_disk(error) if isinstance(error, OSError) else error
                console.say([*console.block(f"error: {problem}", "red"), *cause_lines.hint(problem.hint)])
                watched = watching.after_error()


class _Watch:
    def __init__(self, options: Options, spawner: Spawner) -> None:
        self._options, self._spawner, self._run_id = options, spawner, uuid.uuid4().hex
        self._root, self._out = (Path(os.path.abspath(path)) for path in (options.suite, options.out))
        self._suite: Suite | None = None
        self._files: watched_files.Stamps = {}
        self._verdicts: dict[str, tuple[object, Status]] = {}  # each verdict, with what it was reached from
        self._warm = _WarmAgents()

    def close(self) -> None:
        self._warm.standby.keep_only([])

    def after_error(self) -> WatchedFiles:
        return WatchedFiles(self._root, self._out, self._files, self._suite)

    def round(self) -> WatchedFiles:
        self._files = watched_files.suite_files(self._root, self._out)
        with contextlib.closing(Progress()) as progress, execution.opened(self._options, progress) as suite:
            self._suite, watched = suite, WatchedFiles(self._root, self._out, self._files, suite)
            if self._options.last_failed:  # or a scenario would drop out as soon as it had passed
                only = tuple(scenario.key for scenario in selection.select(suite, self._options))
                self._options = dataclasses.replace(self._options, only=only, last_failed=False)
            run = Run(suite, self._options, progress, self._spawner, self._run_id)
            inputs = {key: _inputs(run, watched, key) for key in run.plan.keys}
            due = self._begin(run, inputs)
            progress.planned(len(due))
            self._replay(run, watched, due)
            progress.close()
            report = aggregate.of_folder(self._options.out)
            console.say(terminal.round_lines(report, due, console.has_colour()))
            self._record(run, report, {key: inputs[key] for key in due})
        if run.plan.interrupted:
            raise KeyboardInterrupt
        if not self._options.fresh:
            passing = [key for key in run.jobs if key in self._verdicts and self._verdicts[key][1] in _PASSES]
            self._warm.start(run, watched, due, passing)
        return watched

    def _begin(self, run: Run, inputs: dict[str, object]) -> list[str]:
        """The keys to replay. What the output folder held of them is gone."""
        judged = {key: known for key, known in self._verdicts.items() if known[0] == inputs.get(key)}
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
        self._verdicts = judged
        return [key for key in inputs if key not in judged]

    def _replay(self, run: Run, watched: WatchedFiles, due: list[str]) -> None:
        self._warm.attach(run, watched)
        used = {job.scenario.composition.name for job in run.jobs.values()}
        unknown = sorted(name for name in used if not watched.agents[name].files.are_all)
        if unknown and not self._options.fresh:
            run.plan.notes.append(_UNKNOWN_FILES.format(", ".join(unknown)))
        has_warm = bool(self._warm.standby.workers)
        run.complete(modes.replay, due)
        if has_warm:
            run.proven.clear()  # nobody has seen how such an agent ends, so `--changed` must not rely on it

    def _record(self, run: Run, report: Report, inputs: dict[str, object]) -> None:
        new = [verdict for verdict in report.scenarios if verdict.key in inputs]
        for verdict in new:
            if verdict.status is not Status.SKIPPED or verdict.key not in run.jobs:  # not after --fail-fast
                self._verdicts[verdict.key] = inputs[verdict.key], verdict.status
        run.publish(report, new)


def _inputs(run: Run, watched: WatchedFiles, key: str) -> object:
    return watched.of(run.suite.scenarios[key]), key in run.jobs and run.jobs[key].terms


class _WarmAgents:
    """An agent is warmed by replaying a scenario that has passed, and putting that result aside."""

    def __init__(self) -> None:
        self.standby = Standby()
        self._tried: dict[Hashable, object] = {}  # what each group's agent was last started from
        self._not_kept: set[Hashable] = set()
        self._recent: list[Hashable] = []

    def attach(self, run: Run, watched: WatchedFiles) -> None:
        """Those that no saved file has outdated."""
        now = {reuse_policy.process_key(job.scenario): _launch(watched, job) for job in run.jobs.values()}
        self._tried = {group: launch for group, launch in self._tried.items() if launch == now.get(group)}
        self._not_kept &= self._tried.keys()
        self.standby.keep_only(self._tried)
        run.standby = self.standby

    def start(self, run: Run, watched: WatchedFiles, replayed: list[str], passing: list[str]) -> None:
        """For the groups that were replayed last, since the next save is likely to be among them."""
        groups: dict[Hashable, list[Job]] = {}
        for job in (run.jobs[key] for key in passing):
            if watched.agents[job.scenario.composition.name].files.are_all:
                groups.setdefault(reuse_policy.process_key(job.scenario), []).append(job)
        used = {reuse_policy.process_key(run.suite.scenarios[key]) for key in replayed}
        latest = sorted(used, key=lambda group: -len(groups.get(group, ())))
        self._recent = list(dict.fromkeys([*latest, *self._recent]))
        chosen: dict[Hashable, Job | None] = {}
        for group in (group for group in self._recent if group not in self._not_kept):
            sharing = (job for job in groups.get(group, ()) if reuse_policy.may_share(job.scenario, run.tree))
            if len(chosen) < _WARM_AGENTS and group in self.standby.workers:
                chosen[group] = None
            elif len(chosen) < _WARM_AGENTS and (found := next(sharing, None)):
                chosen[group] = found
        self.standby.keep_only(chosen)
        if cold := {group: job for group, job in chosen.items() if job}:
            self._tried |= {group: _launch(watched, job) for group, job in cold.items()}
            self._start(run, cold)

    def _start(self, run: Run, jobs: dict[Hashable, Job]) -> None:
        for group in jobs:
            self.standby.add(group, run.spawn())
        with tempfile.TemporaryDirectory() as aside:
            work = [Work(dataclasses.replace(job, out=Path(aside), reuses=True), 0) for job in jobs.values()]
            run.pool(work, _SilentListener())
        self._not_kept |= jobs.keys() - self.standby.workers.keys()


def _launch(watched: WatchedFiles, job: Job) -> object:
    return watched.agents[job.scenario.composition.name], job.scenario.profile, job.terms


class _SilentListener:
    def started(self, job: Job) -> None: ...

    def finished(self, job: Job, result: Result, written: bool) -> None: ...
