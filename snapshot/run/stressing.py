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
from snapshot.evidence import remedies
from snapshot.run import explain, tally
from snapshot.run.job import Job
from snapshot.run.modes import SuiteRun
from snapshot.run.output import Output
from snapshot.run.pool import Observer
from snapshot.run.results import Result
from snapshot.run.schedule import Schedule, Work

_BATCH = 200  # jobs that the pool holds at a time, with their results


class StressRun(SuiteRun):
    def perform(self, jobs: list[Job], observer: Observer) -> None:
        runs, seed = self.options.runs, self.options.seed
        observer.note(f"Running {counted(len(jobs), 'scenario')} {runs} times, with seed {seed}.")
        with tempfile.TemporaryDirectory(prefix=".stress-", dir=self.output.root) as scratch:
            gatherer = _Gatherer(self, Path(scratch), observer)
            try:
                self._in_batches(iter(jobs), gatherer)
                self._in_batches(self._repeats(jobs, Path(scratch)), gatherer)
            finally:
                gatherer.conclude()
        self.plan.notes += _advice(list(gatherer.tallies.values()))

    def _repeats(self, jobs: list[Job], scratch: Path) -> Iterator[Job]:
        for index, job in enumerate(jobs):
            for number in range(2, self.options.runs + 1):
                name, seed = f"{index}-{number}", f"{self.options.seed}/{job.scenario.key}/{number}"
                yield replace(job, out=scratch / name, run_id=name, seed=seed)

    def _in_batches(self, jobs: Iterator[Job], observer: Observer) -> None:
        while batch := [Work(job, 0) for job in islice(jobs, _BATCH)]:
            self.pool(observer).run(Schedule(batch))


class _Gatherer:
    """Folds each run into its scenario's tally, and passes on one result for a scenario."""

    def __init__(self, run: StressRun, scratch: Path, observer: Observer) -> None:
        self.tallies: dict[str, tally.Tally] = {}
        self._scratch = scratch
        self._run = run
        self._observer = observer
        self._baselines: dict[str, tuple[int, Output]] = {}
        self.note = observer.note

    def started(self, key: str) -> None:
        if key in self.tallies:
            self._observer.started(key)

    def finished(self, result: Result) -> None:
        key, run = result.key, self._run
        number, output = 1, run.output
        if result.run_id != run.plan.run_id:
            number, output = int(result.run_id.rpartition("-")[2]), Output(self._scratch / result.run_id)
        if tally.finished(result):
            result = self._compared(result, number, output)
        if number == 1:
            self.tallies[key] = tally.Tally(run.suite.scenarios[key], result)
            return
        self.tallies[key].count(number, result)
        if key not in self._baselines or self._baselines[key][0] != number:
            files.remove_tree(output.root)
        if self.tallies[key].runs >= run.options.runs:
            run.finish(self.tallies[key].result(), self._observer)

    def _compared(self, result: Result, number: int, output: Output) -> Result:
        first, stored = self._baselines.setdefault(result.key, (number, output))
        try:
            if first != number:
                pair = stored.read_actual(result.key), output.read_actual(result.key)
                self.tallies[result.key].compare((first, number), *pair)
        except FormatError as error:
            return replace(result, failures=[explain.failure(error)])
        return result

    def conclude(self) -> None:
        """After an interrupt, a scenario with runs to go can have failed, but not passed."""
        for key, found in self.tallies.items():
            if key not in self._run.results:
                result = found.result()
                if not result.failures:
                    result = replace(result, status="skipped", skip_reason="the run was interrupted")
                self._run.finish(result, self._observer)


def _advice(tallies: list[tally.Tally]) -> list[str]:
    found: dict[str, list[remedies.Remedy]] = {}
    compositions = {one.scenario.composition.name: one.scenario.composition for one in tallies}
    for one in tallies:
        for listed in filter(None, one.remedies().values()):
            found.setdefault(one.scenario.composition.name, []).extend(listed)
    lines = remedies.as_yaml({name: remedies.settings(found[name], compositions[name]) for name in found})
    return (
        [f"If these may vary, merge this into suite.yml and run `snapshot refresh`:\n{lines}"]
        if found
        else []
    )
