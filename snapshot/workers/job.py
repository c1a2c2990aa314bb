"""One scenario to run, what it is run from, and how one attempt at it went."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from snapshot.agent.sandbox.terms import Terms
from snapshot.agent.surroundings import Surroundings
from snapshot.base.failure import Failure
from snapshot.cases.trace import Spent, Trace
from snapshot.evidence.actual import Actual
from snapshot.formats.log import Log
from snapshot.formats.script import Script
from snapshot.suite.composition import Upstream
from snapshot.suite.expectations import Expectation
from snapshot.suite.scenario import Mode, Scenario
from snapshot.suite.steps import InputScript
from snapshot.suite.story import Story


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    mode: Mode  # one that stores leaves its output for the command to compare and store
    out: Path
    run_id: str
    timeout: float
    strict: bool = False
    keep: bool = False  # whether it may run on, and leave behind, a running agent
    suspicion: str | None = None  # on a rerun: what went wrong on the kept agent, or nothing certain ("")
    repeat: int = 1  # which of its runs this is, under stress
    seed: str = ""  # varies stream pacing, byte boundaries and the run folder's name
    surroundings: Surroundings = field(default_factory=Surroundings)
    has_evidence: bool = True  # under stress, a scenario that could not be stored yet is run all the same
    upstream: Upstream | None = None
    live_key: str = field(default="", repr=False)
    continues: bool = False  # whether a recording takes stored responses for as long as they fit
    is_recorded: bool = False  # whether it takes a finished recording that was kept, and no live model
    has_stored_pin: bool = False  # whether a recording must match its pin as that is now
    terms: Terms = field(default_factory=Terms)
    keeps_folder: bool = False

    @property
    def compares(self) -> bool:
        """Otherwise its command does, with the files that it is about to store or with other runs."""
        return self.has_evidence and not self.mode.stores


@dataclass(frozen=True)
class ScenarioInput:
    steps: InputScript | None
    fixtures: list[Log]
    script: Script | None  # None: the live model answers
    story: Story | None = None  # `script.yml`, if the steps and the script are read from that
    expected: list[Expectation] = field(default_factory=list)
    inputs: dict[str, str] = field(default_factory=dict)  # their digests, from before the run
    continued: Script | None = None  # what answers in place of the live model, for as long as it fits


class Timings(dict[str, int]):
    """Milliseconds by stage, in order."""

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self[stage] = round((time.monotonic() - started) * 1000)


@dataclass
class Attempt:
    failures: list[Failure]
    warnings: list[str] = field(default_factory=list)
    timings: Timings = field(default_factory=Timings)
    harvest: Trace = field(default_factory=Trace)
    actual: Actual | None = None  # partial, if the run failed
    reached_end: bool = False  # whether every step ran, and the agent ended well
    has_all_replies: bool = False  # whether every step ran, however it ended
    notes: list[str] = field(default_factory=list)
    unstorable: str = ""  # why a run that only differs cannot be evidence
    spent: Spent | None = None  # of a recording
