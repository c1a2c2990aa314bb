"""Repeating scenarios to find what is unstable.

The first run is an ordinary replay. Each later one has its own pacing, byte boundaries and run folder name,
is compared with the first that finished as soon as it ends, and is then deleted.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from snapshot.base import files
from snapshot.base.errors import FormatError
from snapshot.base.text import counted
from snapshot.commands import tally
from snapshot.commands.running import Run
from snapshot.evidence import remedies
from snapshot.pool.pool import Work
from snapshot.results.output import Output
from snapshot.results.result import Result, Status
from snapshot.runner import diagnosis
from snapshot.runner.job import Job

_BATCH = 200  # jobs that the pool holds at a time


def stress(run: Run, jobs: list[Job]) -> None:
    runs, seed, gatherer = run.options.runs, run.options.seed, _Gatherer(run)
    run.observer.note(f"Running {counted(len(jobs), 'scenario')} {runs} times, with seed {seed}.")
    with tempfile.TemporaryDirectory(prefix=".stress-", dir=run.output.root) as scratch:
        repeats: Iterator[Job] = (
            replace(job, out=Path(scratch, f"{index}-{n}"), repeat=n, seed=f"{seed}/{job.scenario.key}/{n}")
            for index, job in enumerate(jobs)
            for n in range(2, runs + 1)
        )
        try:
            for waiting in (iter(jobs), repeats):
                while batch := [Work(job, 0) for job in islice(waiting, _BATCH)]:
                    run.pool(batch, gatherer)
        finally:
            gatherer.conclude(jobs)
    run.plan.notes += _advice(list(gatherer.tallies.values()))


class _Gatherer:
    """Folds each run into its scenario's tally, and saves one result for a scenario."""

    def __init__(self, run: Run) -> None:
        self.tallies: dict[str, tally.Tally] = {}
        self._run = run
        self._baselines: dict[str, Job] = {}

    def started(self, job: Job) -> None:
        if job.repeat > 1:
            self._run.started(job)

    def finished(self, job: Job, result: Result, written: bool) -> None:
        key = result.key
        if all(failure.kind.is_difference for failure in result.failures):  # it got to its end
            self._compare(job, result)
        if job.repeat == 1:
            self.tallies[key] = tally.Tally(job.scenario, result)
            return
        self.tallies[key].count(job.repeat, result)
        if self._baselines.get(key) is not job:
            files.remove_tree(job.out)
        if self.tallies[key].runs >= self._run.options.runs:
            self._run.save(self.tallies[key].result())

    def _compare(self, job: Job, result: Result) -> None:
        first = self._baselines.setdefault(result.key, job)
        try:
            if first is not job:
                pair = (Output(one.out).read_actual(result.key) for one in (first, job))
                self.tallies[result.key].compare((first.repeat, job.repeat), *pair)
        except FormatError as error:
            result.failures = [diagnosis.failure(error)]

    def conclude(self, jobs: list[Job]) -> None:
        """After an interrupt, a scenario with runs to go can have failed, but not passed."""
        for key in (job.scenario.key for job in jobs if job.scenario.key not in self._run.statuses):
            if key in self.tallies and (result := self.tallies[key].result()).failures:
                self._run.save(result)
            else:
                self._run.settle(key, Status.SKIPPED, skip_reason="the run was interrupted")


def _advice(tallies: list[tally.Tally]) -> list[str]:
    found: dict[str, list[remedies.Remedy]] = {}
    compositions = {one.scenario.composition.name: one.scenario.composition for one in tallies}
    for one in tallies:
        for listed in filter(None, one.remedies().values()):
            found.setdefault(one.scenario.composition.name, []).extend(listed)
    lines = remedies.as_yaml({name: remedies.settings(found[name], compositions[name]) for name in found})
    note = f"If these may vary, merge this into suite.yml and run `snapshot refresh`:\n{lines}"
    return [note] if found else []
