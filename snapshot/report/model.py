"""A report: what every output format is drawn from, and what `snapshot.api` returns."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path

import msgspec

from snapshot.base.errors import Fault
from snapshot.evidence.failure import Divergence, Failure, FailureKind, Row, Sign
from snapshot.planning.options import Options
from snapshot.results.result import Result, Status
from snapshot.suite.scenario import Mode


class RunStatus(StrEnum):
    PASSED = auto()
    FAILED = auto()
    INTERRUPTED = auto()


class Verdict(Result, eq=False):
    """One scenario's result on one platform and host. Two are equal only if they are the same one."""

    actual: Path | None = None  # the folder of what it produced; None where that may be an earlier run's
    out: str = Options.out  # the output folder that holds it, as the user would type it
    group: str = ""  # such as `linux/posix`; set only in a report that has several
    commands: dict[str, str] = msgspec.field(default_factory=dict)  # for a failure: `rerun`, perhaps `accept`

    @property
    def label(self) -> str:
        return f"{self.key} [{self.group}]" if self.group else self.key

    def echoes(self, failure: Failure) -> list[Failure]:
        """The later failures that only show the same change in another file."""
        return [one for one in self.failures[self.failures.index(failure) + 1 :] if _repeats(one, failure)]

    @property
    def acceptable(self) -> bool:
        return bool(self.failures) and all(failure.kind.is_difference for failure in self.failures)


def _repeats(later: Failure, earlier: Failure) -> bool:
    if not (later.first and earlier.first):
        return False
    values = [(one.expected, one.actual) for one in (later.first, earlier.first)]
    return values[0] == values[1] and _changed_rows(later) <= _changed_rows(earlier)


def _changed_rows(failure: Failure) -> set[Row]:
    return {row for one in failure.differences.shown for row in one.rows if row.sign is not Sign.SAME}


@dataclass
class Cause:
    """One change, and each scenario's own account of it."""

    summary: str
    kind: FailureKind
    divergence: Divergence | None
    hint: str
    failures: dict[Verdict, Failure] = field(default_factory=dict, repr=False)

    @property
    def failure(self) -> Failure:
        return next(iter(self.failures.values()))

    @property
    def verdicts(self) -> list[Verdict]:
        return list(self.failures)

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(verdict.key for verdict in self.failures))


@dataclass
class Report:
    mode: Mode
    status: RunStatus
    scenarios: list[Verdict]
    causes: list[Cause]
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    suite: str = Options.suite
    out: str = Options.out  # where a rerun should write
    duration_ms: int = 0
    flags: list[str] = field(default_factory=list)  # and what else it needs

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(verdict.status for verdict in self.scenarios)
        return {status.value: found[status] for status in Status}

    @cached_property
    def held_back(self) -> list[Verdict]:
        return [verdict for verdict in self.scenarios if verdict.held_back]

    @property
    def tally(self) -> str:
        return ", ".join(f"{n} {status}" for status, n in self.counts.items() if n or status != Status.CACHED)


class Observer:
    """Is told of a run while it lasts. This one ignores it all."""

    def planned(self, total: int) -> None: ...

    def started(self, key: str) -> None: ...

    def finished(self, result: Result) -> None:
        """A key may finish twice; the later result stands."""

    def note(self, text: str) -> None: ...
