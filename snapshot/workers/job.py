"""One scenario to run, and how one attempt at it went."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from snapshot.base.failure import Failure, Finding
from snapshot.cases.trace import Spent, Trace
from snapshot.checks.mcp.deliveries import Delivery
from snapshot.checks.prompt_cache import CacheUse
from snapshot.evidence.actual import Actual
from snapshot.evidence.file_changes import WorkspaceChange
from snapshot.results.result import Habits
from snapshot.run.conditions import Conditions, Timings
from snapshot.suite.scenario import Mode, Scenario
from snapshot.suite.workspace import Seed


class Trial(NamedTuple):
    """What `explore` runs in place of a scenario's folder, and what must happen for that to be a test."""

    reply: int = 0  # the parent's that must be served, from 1
    answer: str = ""  # that some request for permission must get
    has_command: bool = False  # that must start
    must_fit: bool = False  # its calls are built from `tools`, so the agent must offer them
    script: str = ""
    seed: Seed = Seed()


@dataclass(frozen=True)
class Job(Conditions):
    scenario: Scenario
    mode: Mode  # one that stores leaves its output for the command to compare and store
    out: Path
    run_id: str
    strict: bool = False
    reuses: bool = False  # whether it may run on, and leave behind, a running agent
    suspicion: str | None = None  # on a rerun: what went wrong on the kept agent, or nothing certain ("")
    repeat: int = 1  # which of its runs this is, under stress
    has_evidence: bool = True  # under stress, a scenario that could not be stored yet is run all the same
    continues: bool = False  # whether a recording takes stored responses for as long as they fit
    is_recorded: bool = False  # whether it takes a finished recording that was kept, and no live model
    has_stored_pin: bool = False  # whether a recording must match its pin as that is now
    trial: Trial | None = None

    @property
    def compares(self) -> bool:
        """Otherwise its command does, with the files that it is about to store or with other runs."""
        return self.has_evidence and not self.mode.stores


@dataclass
class Attempt:
    failures: list[Failure]
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    timings: Timings = field(default_factory=Timings)
    trace: Trace = field(default_factory=Trace)
    actual: Actual | None = None  # partial, if the run failed
    changes: list[WorkspaceChange] = field(default_factory=list)
    unstorable: str = ""  # why a run that only differs cannot be evidence
    spent: Spent | None = None  # of a recording
    findings: list[Finding] = field(default_factory=list)  # those that fail are among `failures` too
    prompt_cache: CacheUse | None = None  # if any request followed another
    deliveries: list[Delivery] = field(default_factory=list)
    expectations: int = 0  # how many it was held to
    skip_reason: str = ""  # this and the next are of a variant
    habits: Habits | None = None
