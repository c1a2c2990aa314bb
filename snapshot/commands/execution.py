"""What replay, record, refresh and stress have in common: plan, guard, fan out, and report.

The output folder is the only record of a run. Workers and this process write results there, and whatever
needs one, the report included, reads it from there.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from msgspec.structs import replace

from snapshot.agent import cache_warmup, install
from snapshot.base import cache, files
from snapshot.base.errors import UsageError
from snapshot.base.failure import Failure, FailureKind
from snapshot.commands import paid_calls
from snapshot.evidence import guards, store
from snapshot.planning import changes
from snapshot.planning.options import Options
from snapshot.planning.plan import plan_run
from snapshot.report import aggregate, page, publish
from snapshot.report.model import Observer, Report, Verdict
from snapshot.results import approvals
from snapshot.results.output import Output
from snapshot.results.result import Process, Result, Status
from snapshot.suite import config, discover
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Suite
from snapshot.workers.job import Job
from snapshot.workers.pool import START_MS, Listener, Pool, Schedule, Work
from snapshot.workers.remote import Standby
from snapshot.workers.worker_start import Spawner, WorkerProcess

Perform: TypeAlias = Callable[["Run", list[Job]], None]

_JOBS_A_WORKER = 10  # with this many each, workers are sure to be needed, so they start during the guards
_USUAL_MS = 200  # a scenario on a running agent


@contextlib.contextmanager
def opened(options: Options, observer: Observer) -> Iterator[Suite]:
    """The suite, with the locks that keep two runs out of each other's way."""
    root, out, note = Path(options.suite).absolute(), Path(options.out).absolute(), observer.note
    if options.confine:
        Tree(root).confined(config.SUITE_FILE)  # an error in it would quote the file that it leads to
    store.recover(root, note)  # first, since a half-stored suite may not load
    suite = discover.load_suite(Path(options.suite))
    if files.is_inside(out, root) and not any(
        p.startswith(".") for p in out.resolve().relative_to(root.resolve()).parts
    ):
        raise UsageError(f"--out {options.out} lies inside the suite", "Choose a folder outside it.")
    Output(out).create()
    with contextlib.ExitStack() as locks:
        locks.enter_context(cache.locked(out / ".lock", options.out, note))
        if options.mode.stores:
            locks.enter_context(store.writing(suite.root, note))
        else:
            store.recover(suite.root, note)
        yield suite


def execute(options: Options, observer: Observer, spawner: Spawner, perform: Perform) -> Report:
    """`perform` is the command's own part. It is given the jobs that passed their guards."""
    with opened(options, observer) as suite:
        run = carry_out(suite, options, observer, spawner, perform)
        report = aggregate.of_folder(options.out)
        run.publish(report, report.scenarios)
    return report


def carry_out(
    suite: Suite, options: Options, observer: Observer, spawner: Spawner, perform: Perform
) -> "Run":
    """Leaves a plan and its results in the output folder."""
    run = Run(suite, options, observer, spawner)
    if not options.changed:  # which may need none
        spawner.prepare(min(options.workers, len(run.jobs) // _JOBS_A_WORKER), live_keys(suite))
    observer.planned(len(run.plan.keys))
    run.output.begin(replace(run.plan, running=True))
    run.complete(perform, run.plan.keys)
    return run


def prepare_agents(jobs: list[Job], options: Options, observer: Observer) -> None:
    for pinned in dict.fromkeys(one for job in jobs for one in job.scenario.composition.installs):
        install.ensure(pinned, observer.note, not options.confine)
    ways = dict.fromkeys((job.scenario.composition.install, job.terms.confinement.holds) for job in jobs)
    for release, is_confined in ways:
        if release:
            (cache_warmup.warm if is_confined else cache_warmup.warm_shared)(release, observer.note)


def live_keys(suite: Suite) -> set[str]:
    """The variables that no worker may have in its environment."""
    return {one.upstream.key_env for one in suite.compositions.values() if one.upstream}


class Run:
    """One command's pass over a suite. Making one starts no agent."""

    def __init__(
        self, suite: Suite, options: Options, observer: Observer, spawner: Spawner, run_id: str = ""
    ) -> None:
        self._started = time.monotonic()
        self.suite, self.options, self.observer, self._spawner = suite, options, observer, spawner
        self.plan, self.jobs, self._skipped = plan_run(suite, options, run_id)
        self.output, self.tree = Output(Path(options.out).absolute()), Tree(suite.root)
        self.last = changes.read_history(self.output.root, suite.root)
        self.proven: dict[str, changes.PassedWith] = {}
        self.statuses: dict[str, Status] = {}  # of the keys that have a result
        self.unstored: dict[str, list[Failure]] = {}  # the faults of scenarios that stress runs all the same
        self.standby: Standby | None = None
        self._schedule = Schedule([])

    def complete(self, perform: Perform, keys: list[str]) -> None:
        """Run these, check the whole suite and write the finished plan, even after Ctrl-C."""
        try:
            perform(self, self._guarded_jobs(keys))
        except KeyboardInterrupt:
            self.plan.interrupted = True
        self.plan.faults += guards.check_suite(self.suite, self.tree)
        self.plan.notes += paid_calls.notes(self.suite, self.plan.keys, self.options)
        self.plan.duration_ms = round((time.monotonic() - self._started) * 1000)
        self.output.write_plan(self.plan)

    def publish(self, report: Report, new: list[Verdict]) -> None:
        """`new` are the report's verdicts that this pass reached."""
        changes.write_history(self.output.root, self.suite.root, self.last, new, self.proven)
        approvals.prune(self.output, new)
        publish.write_files(report, Path(self.options.out))

    def _guarded_jobs(self, keys: list[str]) -> list[Job]:
        """Decide the scenarios that are skipped or fail a guard, and install agents for the rest."""
        outdated = [Failure.of_fault(guards.OUTDATED)]
        for key in keys:
            failures = self._guard(key)
            if failures and failures != outdated and self._runs_without_evidence(key):
                self.unstored[key] = failures
                self.jobs[key] = dataclasses.replace(self.jobs[key], has_evidence=False)
            elif failures == outdated:
                self.plan.faults = [guards.OUTDATED]
                self.decide(key, Status.SKIPPED, skip_reason=guards.AWAITS_REFRESH)
            elif failures:
                self.decide(key, Status.FAILED, failures=failures)
            elif key in self._skipped:
                self.decide(key, Status.SKIPPED, skip_reason=self._skipped[key])
        jobs = [self.jobs[key] for key in keys if key not in self.statuses]
        prepare_agents(jobs, self.options, self.observer)
        return jobs

    def _guard(self, key: str) -> list[Failure]:
        scenario, mode = self.suite.scenarios[key], self.options.mode
        if not mode.stores:
            return list(map(Failure.of_fault, guards.check_scenario(self.suite, scenario, self.tree)))
        if key in self._skipped:
            return []  # it may depend on files that are yet to be written, so it is guarded later
        if mode is Mode.RECORD and scenario.manifest.override:
            hint = "A live model cannot be made to throw or hang. Mark it `recording: authored`."
            return [Failure(FailureKind.RECORD, f"{key} has an override, so it cannot be recorded", hint)]
        return list(map(Failure.of_fault, guards.check_inputs(self.suite, scenario, self.tree, mode)))

    def _runs_without_evidence(self, key: str) -> bool:
        """What keeps refresh from storing a scenario may be the very thing that stress would find."""
        if self.options.mode is not Mode.STRESS or key not in self.jobs:
            return False
        return not guards.check_inputs(self.suite, self.suite.scenarios[key], self.tree, Mode.REFRESH)

    def decide(self, key: str, status: Status, **fields: Any) -> None:
        """Give a verdict that needs no worker."""
        self.save(replace(Result.of(self.suite.scenarios[key], self.plan.run_id, [], status), **fields))

    def save(self, result: Result) -> None:
        try:
            self.output.write_result(result)
            self.plan.unwritten.pop(result.key, None)
        except OSError:
            if result.status is not Status.FAILED:
                raise
            self.plan.unwritten[result.key] = result
        self._tell(result)

    def _tell(self, result: Result) -> None:
        self.statuses[result.key] = result.status
        self.observer.finished(result)
        if self.options.fail_fast and result.status is Status.FAILED:
            self._schedule.clear()

    def started(self, job: Job) -> None:
        self.observer.started(job.scenario.key)

    def finished(self, job: Job, result: Result, written: bool) -> None:
        (self._tell if written else self.save)(result)

    def fan_out(self, jobs: list[Job]) -> None:
        """Run each job once, the slowest first."""
        # The quickest scenario on a new agent shows what a start costs on this host.
        starts = [one.duration_ms for one in self.last.values() if one.process is Process.FRESH]
        start_ms = max(START_MS, min(starts, default=0))
        costs = {key: last.cost_ms(start_ms) for key, last in self.last.items()}
        if not (self.options.fail_fast and Status.FAILED in self.statuses.values()):
            self.pool([Work(job, max(costs.get(job.scenario.key, 0), _USUAL_MS)) for job in jobs], self)
        for job in jobs if self.options.fail_fast else ():
            if job.scenario.key not in self.statuses:
                self.decide(job.scenario.key, Status.SKIPPED, skip_reason="not run, after --fail-fast")

    def spawn(self) -> WorkerProcess:
        return self._spawner.take(live_keys(self.suite))

    def pool(self, work: list[Work], listener: Listener) -> None:
        self._schedule = Schedule(work)
        pool = Pool(self.options.workers, self.spawn, listener, self._schedule, self.standby)
        pool.run(meanwhile=page.template)  # compiling it takes longer than the rest of a small report
