"""A report: what every output format is drawn from, and what `snapshot.api` returns."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec

from snapshot.agent.sandbox.terms import Confinement
from snapshot.base.errors import Fault
from snapshot.base.failure import (
    Change,
    Divergence,
    Failure,
    FailureKind,
    Finding,
    Nature,
    Standing,
    Topic,
)
from snapshot.base.text import counted
from snapshot.evidence.changes import edits
from snapshot.planning.options import Options
from snapshot.results.output import FINDINGS, REQUESTS
from snapshot.results.result import Result, Status, Upgrade
from snapshot.suite.scenario import Mode

_CONFINED = {
    Confinement.UNAVAILABLE: "not confined, since the host cannot",
    Confinement.ON: "confined",
    Confinement.FORCED: "confined by --confine",
}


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

    @property
    def requests(self) -> Path | None:
        """The file of its requests to the model, if it is there."""
        return self.actual / REQUESTS if self.actual and os.path.isfile(self.actual / REQUESTS) else None

    def folder_of(self, finding: Finding) -> str:
        """Of the scenario that `explore` has written, as the user would type it."""
        return os.path.join(self.out, FINDINGS, finding.scenario)

    @property
    def confined(self) -> str:
        """How, in words. Empty if nothing asked for it."""
        read, write, ports = self.allowed.read, self.allowed.write, self.allowed.ports
        outermost = [path for path in read if not any(Path(one) in Path(path).parents for one in read)]
        more = (("read", outermost), ("write", write), ("reach port", ports))
        could = " and ".join(f"{verb} {', '.join(map(str, what))}" for verb, what in more if what)
        return _CONFINED.get(self.confinement, "") + f", and could also {could}" * bool(could)

    @property
    def acceptable(self) -> bool:
        return bool(self.failures) and self.may_store(Nature.BEHAVIOUR)


def id_of(changes: Iterable[Change]) -> str:
    """It stands for just these, so a command that holds it stores nothing that its report did not show."""
    ids = sorted({change.id for change in changes})
    return ids[0] if len(ids) == 1 else edits.digest(ids)[:8]


@dataclass(eq=False)
class Cause:
    """One change, each scenario's own account of it, and what follows from it."""

    summary: str
    kind: FailureKind
    divergence: Divergence | None
    hint: str
    id: str = ""
    topic: Topic | None = None  # None for a failure that names no change
    commands: dict[str, str] = field(default_factory=dict)
    parts: dict[Verdict, list[Failure]] = field(default_factory=dict, repr=False)  # one for each file
    consequences: list["Cause"] = field(default_factory=list)  # which have none of their own

    @property
    def members(self) -> list["Cause"]:
        return [self, *self.consequences]

    @property
    def nature(self) -> Nature:
        is_wording = all(one.topic and one.topic.nature is Nature.WORDING for one in self.members)
        return Nature.WORDING if is_wording else Nature.BEHAVIOUR

    @property
    def failures(self) -> dict[Verdict, Failure]:
        return {verdict: parts[0] for verdict, parts in self.parts.items()}

    @property
    def failure(self) -> Failure:
        return next(iter(self.parts.values()))[0]

    @property
    def verdicts(self) -> list[Verdict]:
        return list(self.parts)

    @property
    def own_changes(self) -> list[Change]:
        return [change for parts in self.parts.values() for part in parts for change in part.changes]

    @property
    def changes(self) -> list[Change]:
        return [change for one in self.members for change in one.own_changes]

    def changes_in(self, verdict: Verdict) -> list[Change]:
        return [
            change for one in self.members for part in one.parts.get(verdict, ()) for change in part.changes
        ]

    @property
    def owners(self) -> list[Verdict]:
        """The scenarios that have evidence of their own to store for it, and may store it."""
        nature = self.nature
        return [
            verdict
            for verdict in self.parts
            if any(change.owner == verdict.key for change in self.changes_in(verdict))
            and verdict.may_store(nature)
        ]

    @property
    def scenarios(self) -> list[str]:
        return list(dict.fromkeys(verdict.key for verdict in self.parts))


class Found(NamedTuple):
    """One finding, in the words of the first scenario that shows it."""

    rule: str
    subject: str
    message: str
    known: bool
    scenarios: list[str]
    harm: str
    source: str
    why: str  # it is known
    scenario: str = ""  # the folder of the one that `explore` has written for it

    @classmethod
    def gather(cls, verdicts: list[Verdict], standing: Standing) -> list["Found"]:
        found: dict[tuple[str, ...], Found] = {}
        for verdict in verdicts:
            for one in (one for one in verdict.findings if one.standing is standing):
                new = cls(
                    one.rule,
                    one.subject,
                    one.message,
                    standing is Standing.KNOWN,
                    [],
                    one.harm,
                    one.source,
                    one.why,
                    os.path.abspath(verdict.folder_of(one)) if one.scenario else "",
                )
                keys = found.setdefault((one.rule, one.subject, one.why, one.scenario), new).scenarios
                keys += [verdict.key] * (verdict.key not in keys)
        return list(found.values())


class Stored(NamedTuple):
    id: str
    change: Change
    scenarios: list[str]
    consequences: list[str]  # their titles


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
    selecting: list[str] = field(default_factory=list)
    upgrade: Upgrade | None = None
    preset: str = ""  # that was explored, with no suite

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(verdict.status for verdict in self.scenarios)
        return {status.value: found[status] for status in Status}

    @property
    def findings(self) -> list[Found]:
        return Found.gather(self.scenarios, Standing.FAILS) + Found.gather(self.scenarios, Standing.KNOWN)

    @cached_property
    def causes_of(self) -> dict[Verdict, list[Cause]]:
        found: dict[Verdict, list[Cause]] = {}
        for cause in self.causes:
            for verdict in cause.parts:
                found.setdefault(verdict, []).append(cause)
        return found

    @cached_property
    def owners(self) -> dict[tuple[str, str, str], Verdict]:
        """Who can store a change, by its id, the scenario's key and the output folder."""
        own = ((one, change) for one in self.scenarios for change in one.changes if change.owner == one.key)
        return {(change.id, one.key, one.out): one for one, change in own if one.may_store(change.nature)}

    @property
    def stored(self) -> list[Stored]:
        """What changed in the evidence that this command stored, with behaviour first."""
        found: dict[str, list[tuple[str, Change]]] = {}
        leads = {change.gist for one in self.scenarios for change in one.stored if not change.follows}
        for verdict in self.scenarios:
            for change in verdict.stored:
                lead = change.follows if change.gist not in leads and change.follows in leads else change.gist
                found.setdefault(lead, []).append((verdict.key, change))
        return sorted(map(_stored, found.items()), key=lambda one: one.change.topic.rank)

    @property
    def confined(self) -> list[str]:
        """A line for each way in which scenarios were confined."""
        ways = Counter(verdict.confined for verdict in self.scenarios if verdict.confinement.holds)
        return [f"{counted(count, 'scenario')} ran {way}" for way, count in ways.items()]

    @property
    def tally(self) -> str:
        return ", ".join(f"{n} {status}" for status, n in self.counts.items() if n or status != Status.CACHED)


def _stored(found: tuple[str, list[tuple[str, Change]]]) -> Stored:
    keys, changes = zip(*found[1], strict=True)
    lead = next(one for one in changes if one.gist == found[0])
    others = dict.fromkeys(one.title for one in changes if one.title != lead.title)
    return Stored(id_of(changes), lead, list(dict.fromkeys(keys)), list(others))


class Observer:
    """Is told of a run while it lasts. This one ignores it all."""

    def planned(self, total: int) -> None: ...

    def started(self, key: str) -> None: ...

    def finished(self, result: Result) -> None:
        """A key may finish twice; the later result stands."""

    def note(self, text: str) -> None: ...
