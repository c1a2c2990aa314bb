"""A whole replay, record or refresh: check the suite, fan out, store, and hand back the results."""

import contextlib
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from snapshot.agent import install
from snapshot.base import cache, files
from snapshot.base.errors import FormatError, UsageError
from snapshot.evidence import store
from snapshot.evidence.failure import Failure
from snapshot.run import fingerprints, history, platforms, reuse, selection, storing
from snapshot.run.job import Job
from snapshot.run.options import Options
from snapshot.run.output import Output
from snapshot.run.pool import Observer, Pool
from snapshot.run.results import Plan, Result
from snapshot.run.schedule import START_MS, Schedule, Work
from snapshot.suite import discover, fixtures, guards, steps
from snapshot.suite.composition import Upstream
from snapshot.suite.scenario import Scenario, Suite
from snapshot.suite.tree import Tree

_USUAL_MS = 200  # a scenario on a running dsh


def make_out(out: Path) -> None:
    """A folder that this tool made keeps itself out of version control."""
    if not out.exists():
        files.write_whole(out / ".gitignore", b"*\n")


@contextlib.contextmanager
def opened(options: Options, note: Callable[[str], None]) -> Iterator[Suite]:
    """The suite, with the locks that keep two runs out of each other's way."""
    root, out = Path(options.suite).absolute(), Path(options.out).absolute()
    store.recover(root, note)  # first, since a half-stored suite may not load
    suite = discover.load_suite(Path(options.suite))
    if files.is_inside(out, root) and not any(
        p.startswith(".") for p in out.resolve().relative_to(root.resolve()).parts
    ):
        raise UsageError(f"--out {options.out} lies inside the suite", "Choose a folder outside it.")
    make_out(out)
    with contextlib.ExitStack() as locks:
        locks.enter_context(cache.locked(out / ".lock", options.out, note))
        if options.stores:
            locks.enter_context(store.writing(suite.root, note))
        else:
            store.recover(suite.root, note)
        yield suite


def new_plan(suite: Suite, options: Options, selected: list[Scenario], share: list[Scenario]) -> Plan:
    return Plan(
        uuid.uuid4().hex,
        options.mode,
        options.suite,
        options.out,
        fingerprints.suite_hash(suite),
        selection=[scenario.key for scenario in selected],
        keys=[scenario.key for scenario in share],
        shard=options.shard,
        platform=options.platform,
        host=sys.platform,
        strict=options.strict,
        flags=_deciding_flags(options),
    )


def _deciding_flags(options: Options) -> list[str]:
    flags = ["--runs", str(options.runs), "--seed", str(options.seed)] if options.mode == "stress" else []
    flags += ["--fresh"] if options.fresh and options.mode == "replay" else []
    flags += ["--upstream", options.upstream] if options.upstream else []
    return flags + (["--timeout", f"{options.timeout:g}"] if options.timeout != Options.timeout else [])


@dataclass
class SuiteRun:
    """Making one raises UsageError if nothing can run. No agent starts before `execute`."""

    suite: Suite
    options: Options

    def __post_init__(self) -> None:
        options = self.options
        if problem := platforms.lacking(options.platform):
            raise UsageError(f"--platform {options.platform} {problem}", "Run it on a host that has it.")
        selected = selection.select(self.suite, options)
        reasons = {scenario.key: selection.skip_reason(scenario, options.mode) for scenario in selected}
        if all(reasons.values()):
            hint = "; ".join(f"{key}: {reason}" for key, reason in list(reasons.items())[:3])
            raise UsageError(f"nothing to {options.mode}: every selected scenario is skipped", hint)
        self.scenarios = selection.shard(selected, options.shard)
        self.plan = new_plan(self.suite, options, selected, self.scenarios)
        self.output = Output(Path(options.out).absolute())
        self.results: dict[str, Result] = {}
        self._skipped = reasons
        self._proven: dict[str, history.Proof] = {}
        self._tree = Tree(self.suite.root)
        self._jobs = {s.key: self._job(s) for s in self.scenarios if not reasons[s.key]}

    def _job(self, scenario: Scenario) -> Job:
        options = self.options
        mode = options.mode if options.stores else "replay"
        job = Job(scenario, mode, self.output.root, self.plan.run_id, options.timeout, options.strict)
        if options.mode != "record":
            return job
        upstream = scenario.composition.upstream
        if options.upstream:
            upstream = replace(upstream or Upstream(""), url=options.upstream)
        if upstream is None:
            raise UsageError(
                f"composition {scenario.composition.name} has no upstream to record from",
                "Add `upstream: {url: ..., keyEnv: ...}` to it in suite.yml, or pass --upstream.",
            )
        key = os.environ.get(upstream.key_env, "").strip()
        if upstream.key_env and not (key and key.isascii() and key.isprintable()):
            problem = "holds characters that no key has" if key else "is not set"
            raise UsageError(
                f"{upstream.key_env} {problem}", f"Recording {scenario.key} needs the key for {upstream.url}."
            )
        return replace(job, upstream=upstream, live_key=key)

    def execute(self, observer: Observer) -> None:
        """Fills `results`. An interrupt is noted in the plan, not raised."""
        started = time.monotonic()
        self.output.begin(replace(self.plan, running=True))
        try:
            self.perform(self._checked_jobs(observer), observer)
        except KeyboardInterrupt:
            self.plan.interrupted = True
            self._disown()
        self.plan.faults += guards.check_suite(self.suite, self._tree)
        self.plan.duration_ms = round((time.monotonic() - started) * 1000)
        self.output.write_plan(self.plan)
        history.update(self.output.root, self.suite.root, list(self.results.values()), self._proven)

    def perform(self, jobs: list[Job], observer: Observer) -> None:
        if self.options.stores:
            self._run(self._work(jobs, {}, observer), observer)
            self._store(observer)
            return
        before = self._fingerprints(jobs)
        work = self._work(jobs, before, observer)
        self._run(work, observer)
        # Not before now: a kept agent has its last check when it ends, and a file may be edited during a run.
        after = self._fingerprints([item.job for item in work])
        shared = {item.job.scenario.key for item in work if item.job.keep}
        self._proven = {
            key: history.Proof(after[key], key in shared) for key in after if after[key] == before[key]
        }

    def settle(self, scenario: Scenario, status: str, observer: Observer, **fields: object) -> None:
        """Give a verdict that needs no worker."""
        result = Result(
            scenario.key, scenario.profile, status, scenario.composition.name, run_id=self.plan.run_id
        )
        self.finish(replace(result, **fields), observer)  # type: ignore[arg-type]

    def finish(self, result: Result, observer: Observer) -> None:
        self.results[result.key] = result
        self.output.write_result(result)
        observer.finished(result)

    def _checked_jobs(self, observer: Observer) -> list[Job]:
        """Settle the scenarios that are skipped or fail a guard, and install agents for the rest."""
        for scenario in self.scenarios:
            if failures := self._guard(scenario):
                self.settle(scenario, "failed", observer, failures=failures)
            elif reason := self._skipped[scenario.key]:
                self.settle(scenario, "skipped", observer, skip_reason=reason)
        jobs = [job for key, job in self._jobs.items() if key not in self.results]
        for pinned in dict.fromkeys(job.scenario.composition.install for job in jobs):
            if pinned:
                install.ensure(pinned, observer.note)
        return jobs

    def _guard(self, scenario: Scenario) -> list[Failure]:
        mode = self.options.mode
        if mode == "record" and scenario.manifest.override and scenario.key in self._jobs:
            hint = "A live model cannot be made to throw or hang. Mark it `recording: authored`."
            return [Failure("record", f"{scenario.key} has an override, so it cannot be recorded", hint)]
        if not self.options.stores:
            faults = guards.check_scenario(self.suite, scenario, self._tree)
        else:
            # A skipped scenario may depend on files that are yet to be written, so it is guarded later.
            running = scenario.key in self._jobs
            faults = guards.check_inputs(self.suite, scenario, self._tree, mode) if running else []
        return [storing.as_failure(fault) for fault in faults]

    def _fingerprints(self, jobs: list[Job]) -> dict[str, str]:
        prints = fingerprints.Fingerprints(self.suite.root)
        return {job.scenario.key: prints.of(job.scenario) for job in jobs}

    def _work(self, jobs: list[Job], known: dict[str, str], observer: Observer) -> list[Work]:
        last = history.read(self.output.root, self.suite.root)
        # The quickest scenario on a new agent shows what a start costs on this host.
        starts = [one.duration_ms for one in last.values() if one.process == "fresh"]
        start_ms, work = max(START_MS, min(starts, default=0)), []
        for job in jobs:
            key = job.scenario.key
            before = last.get(key)
            keep = self._may_share(job.scenario)
            if self.options.changed and before and before.vouches_for(known[key], keep):
                self.settle(job.scenario, "cached", observer)
                continue
            cost = before.cost_ms(start_ms) if before else 0
            work.append(Work(replace(job, keep=keep), max(cost, _USUAL_MS)))
        return work

    def _may_share(self, scenario: Scenario) -> bool:
        if self.options.mode != "replay" or self.options.fresh or scenario.profile != "acp":
            return False
        with contextlib.suppress(FormatError):  # the worker reports it
            roles = len(fixtures.inventory(self._tree, scenario.key))
            return reuse.is_reusable(scenario, steps.read_input(self._tree, scenario.key), roles)
        return False

    def pool(self, observer: Observer) -> Pool:
        keys = {c.upstream.key_env for c in self.suite.compositions.values() if c.upstream}
        return Pool(self.options.workers, observer, self.options.fail_fast, hidden=keys)

    def _run(self, work: list[Work], observer: Observer) -> None:
        pool = self.pool(observer)
        failed = any(result.status == "failed" for result in self.results.values())
        try:
            pool.run(Schedule([] if failed and self.options.fail_fast else work))
        finally:
            self.results |= {key: result for (_, key), result in pool.results.items()}
        for item in work if self.options.fail_fast else ():
            if item.job.scenario.key not in self.results:
                self.settle(item.job.scenario, "skipped", observer, skip_reason="not run, after --fail-fast")

    def _store(self, observer: Observer) -> None:
        ran = {key: self.results[key] for key in self._jobs}
        before = {key: result.status for key, result in ran.items()}
        self.plan.notes += storing.store_all(self.suite, ran, self.output, self.options.mode)
        for key, result in ran.items():
            self.output.write_result(result)
            if result.status != before[key]:
                observer.finished(result)
        for scenario in (s for s in self.scenarios if s.key not in ran):
            if faults := guards.check_scenario(self.suite, scenario, self._tree):
                self.settle(scenario, "failed", observer, failures=list(map(storing.as_failure, faults)))

    def _disown(self) -> None:
        """A record or refresh that was interrupted must not show as passed what it never stored."""
        for result in self.results.values() if self.options.stores else ():
            if result.status == "passed" and not result.written:
                result.status, result.skip_reason = "skipped", "not stored: the run was interrupted"
                self.output.write_result(result)
