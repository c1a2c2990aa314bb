"""A report: what every output format is drawn from."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from snapshot.base.errors import Fault
from snapshot.evidence.failure import EVIDENCE_KINDS, Failure
from snapshot.run.results import Result

DEFAULT_SUITE = "scenarios"
DEFAULT_OUT = ".snapshot"
STATUSES = ("passed", "failed", "skipped", "cached")


@dataclass(frozen=True, eq=False)
class Verdict:
    """One scenario on one platform and host."""

    result: Result
    actual: Path | None  # None where the folder may be an earlier run's
    out: str = DEFAULT_OUT  # the output folder that holds it, as the user would type it
    group: str = ""  # such as `linux/posix`; set only in a report that has several

    @property
    def label(self) -> str:
        return f"{self.result.key} [{self.group}]" if self.group else self.result.key

    def echoes(self, failure: Failure) -> list[Failure]:
        """The later failures that only show the same change in another file."""
        failures = self.result.failures
        return [later for later in failures[failures.index(failure) + 1 :] if _repeats(later, failure)]

    @property
    def acceptable(self) -> bool:
        failures = self.result.failures
        return bool(failures) and all(failure.kind in EVIDENCE_KINDS for failure in failures)


def _repeats(later: Failure, earlier: Failure) -> bool:
    if not (later.divergence and earlier.divergence):
        return False
    values = [(one.expected, one.actual) for one in (later.divergence, earlier.divergence)]
    return values[0] == values[1] and _changed_rows(later) <= _changed_rows(earlier)


def _changed_rows(failure: Failure) -> set[str]:
    return {row for row in failure.diff.split("\n") if row[:1] in ("-", "+")}


@dataclass
class Cause:
    """One change, and each scenario's own account of it."""

    summary: str
    failures: dict[Verdict, Failure]

    @property
    def failure(self) -> Failure:
        return next(iter(self.failures.values()))

    @property
    def verdicts(self) -> list[Verdict]:
        return list(self.failures)


@dataclass
class Report:
    mode: str
    status: str  # passed, failed or interrupted
    verdicts: list[Verdict]
    causes: list[Cause]
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    suite: str = DEFAULT_SUITE
    out: str = DEFAULT_OUT  # where a rerun should write
    duration_ms: int = 0
    flags: list[str] = field(default_factory=list)  # and what else it needs

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(verdict.result.status for verdict in self.verdicts)
        return {status: found[status] for status in STATUSES}

    @cached_property
    def held_back(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.result.held_back]

    @property
    def tally(self) -> str:
        return ", ".join(f"{n} {status}" for status, n in self.counts.items() if n or status != "cached")
