"""From plans and their results to one report. Nothing passes by omission.

A run's own report is read from its output folder just as a shard's is, so the two cannot disagree. Each
failure ends with commands that are ready to paste.
"""

import glob
import os
import re
import shlex
import subprocess
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path, PurePath

from msgspec.structs import asdict

from snapshot.base.errors import Fault, FormatError
from snapshot.base.text import clip
from snapshot.evidence import diff
from snapshot.evidence.failure import Failure, FailureKind, Row, Sign
from snapshot.planning.options import Options
from snapshot.report.model import Cause, Report, RunStatus, Verdict
from snapshot.results.output import Output
from snapshot.results.result import Plan, Result, Status
from snapshot.suite.scenario import Mode

_WORD = re.compile(r"\w+|\W")
_SUMMARY_WIDTH = 200
_DIED = "Its worker died or never started. Run it again."
_NAMED = 5  # past this many scenarios, the first is enough to see the failure again


def of_folder(out: str) -> Report:
    plan = Output(Path(out)).read_plan()
    return of_run(plan, list(read_verdicts(plan, out)))


def of_run(plan: Plan, verdicts: list[Verdict]) -> Report:
    # One part of a split may have nothing to run; the merged report judges the whole.
    return conclude([plan], verdicts, plan.faults, plan.out, plan.interrupted, may_be_empty=bool(plan.shard))


def read_verdicts(plan: Plan, out: str, name: str = "", hint: str = _DIED) -> Iterator[Verdict]:
    """One for each key of the plan. `name` is what messages call the folder."""
    output = Output(Path(out))
    for key in plan.keys:
        try:
            result = output.result_in(plan, key)
        except FormatError as error:
            problem = error.message if output.result_path(key).exists() else f"missing from {name or out}"
        else:
            if (result.run_id, result.key) == (plan.run_id, key):
                yield judge(result, out, output.actual(key))
                continue
            problem = f"stale in {name or out}, left by another run"
        profile = plan.profiles.get(key, "")
        if plan.interrupted:
            yield Verdict(key, profile, Status.SKIPPED, skip_reason="the run was interrupted", out=out)
        else:
            yield lost(key, profile, f"no result for {key}: {problem}", hint, out)


def judge(result: Result, out: str, actual: Path | None = None) -> Verdict:
    """A result whose status and failures disagree is a failure."""
    verdict = Verdict(**asdict(result), out=out)
    if verdict.status is Status.FAILED and not verdict.failures:
        verdict.failures = [Failure(FailureKind.INTERNAL, f"{result.key} failed and gives no reason")]
    verdict.status = Status.FAILED if verdict.failures else verdict.status
    verdict.actual = actual if verdict.status in (Status.PASSED, Status.FAILED) else None
    return verdict


def lost(key: str, profile: str, message: str, hint: str, out: str = Options.out) -> Verdict:
    """Stands in for a result that should exist."""
    return Verdict(
        key, profile, Status.FAILED, failures=[Failure(FailureKind.INTERNAL, message, hint)], out=out
    )


def conclude(
    plans: list[Plan],
    verdicts: list[Verdict],
    faults: Iterable[Fault],
    out: str = Options.out,
    interrupted: bool = False,
    may_be_empty: bool = False,
) -> Report:
    statuses, faults = {verdict.status for verdict in verdicts}, list(dict.fromkeys(faults))
    if not (interrupted or may_be_empty or faults or statuses - {Status.SKIPPED}):
        why = "every selected scenario was skipped" if verdicts else "no scenario was selected"
        faults = [Fault(f"nothing ran: {why}", "Select a scenario that this host can run in this mode.")]
    status = RunStatus.FAILED if faults or Status.FAILED in statuses else RunStatus.PASSED
    report = Report(
        Mode.REPLAY, RunStatus.INTERRUPTED if interrupted else status, verdicts, causes(verdicts), faults
    )
    notes = [*(note for plan in plans for note in plan.notes), *(n for one in verdicts for n in one.notes)]
    report.notes, report.out = list(dict.fromkeys(notes)), out
    if plans:
        report.mode, report.suite, report.flags = plans[0].mode, plans[0].suite, plans[0].flags
        report.duration_ms = max(plan.duration_ms for plan in plans)
    for verdict in (verdict for verdict in verdicts if verdict.failures):
        verdict.commands = commands(report, [verdict])
    return report


def causes(verdicts: list[Verdict]) -> list[Cause]:
    found: dict[Hashable, Cause] = {}
    for verdict in verdicts:
        echoes: list[Failure] = []
        for failure in (failure for failure in verdict.failures if failure not in echoes):
            echoes += verdict.echoes(failure)
            identity, new = (
                _identity(failure, verdict.key),
                Cause(summary(failure), failure.kind, failure.divergence, failure.hint),
            )
            cause = found.setdefault(identity, new)
            if verdict in cause.failures:  # a second file of one scenario, with more to it
                cause = found.setdefault((identity, failure.message), new)
            cause.failures.setdefault(verdict, failure)
    return list(found.values())


def _identity(failure: Failure, key: str) -> Hashable:
    """Equal for the same change, wherever in a scenario it shows."""
    if failure.kind is FailureKind.UNSTABLE:  # the values differ by their nature
        return failure.kind, failure.subject or failure.message, failure.hint
    if (first := failure.first) and first.where:
        return failure.kind, first.where.general, _changed_words(first.expected, first.actual)
    return failure.kind, failure.message.replace(key, ""), failure.differences


def _changed_words(old: str | None, new: str | None) -> Hashable:
    """What surrounds a change, such as a file's name in a tool's message, differs between scenarios."""
    if old is None or new is None:
        return old, new
    left, right = _WORD.findall(old), _WORD.findall(new)
    head = diff.shared(left, right)
    tail = diff.shared(left[head:][::-1], right[head:][::-1])
    return tuple(left[head : len(left) - tail]), tuple(right[head : len(right) - tail])


def other_changes(failure: Failure, shown: Failure) -> int:
    """How many of its changes the diff that stands for its cause lacks."""
    return len(_changes(failure) - _changes(shown))


def _changes(failure: Failure) -> set[Hashable]:
    def side(rows: Iterable[Row], sign: Sign) -> str:
        return "\n".join(row.text for row in rows if row.sign is sign)

    return {
        _changed_words(side(one.rows, Sign.EXPECTED), side(one.rows, Sign.ACTUAL))
        for one in failure.differences.shown
    }


def summary(failure: Failure) -> str:
    headline = failure.message.strip().partition("\n")[0]
    place = f" at {first.where.general}" if (first := failure.first) and first.where else ""
    return clip(headline + place, _SUMMARY_WIDTH)


def commands(report: Report, verdicts: list[Verdict]) -> dict[str, str]:
    """The command that reruns these scenarios and, where it would work, the one that accepts them."""
    task = Mode.REPLAY if report.mode is Mode.ACCEPT else report.mode
    rerun = verdicts if len(verdicts) <= _NAMED else verdicts[:1]
    strict = any(failure.kind is FailureKind.WARNING for verdict in rerun for failure in verdict.failures)
    found = {"rerun": _command(task, rerun, report.suite, report.out, report.flags + ["--strict"] * strict)}
    acceptable = [verdict for verdict in verdicts if verdict.acceptable]
    if acceptable and report.mode is not Mode.ACCEPT:
        # Accept needs every scenario, the pin among them, unless it would take just these anyway.
        out = acceptable[0].out
        named = [verdict for verdict in acceptable if verdict.out == out]
        everything = len(named) > _NAMED and len(named) == report.counts[Status.FAILED]
        named += report.held_back
        found["accept"] = _command(Mode.ACCEPT, [] if everything else named, report.suite, out, [])
    return found


def _command(task: Mode, verdicts: list[Verdict], suite: str, out: str, flags: list[str]) -> str:
    words = ["snapshot", task]
    for key in dict.fromkeys(verdict.key for verdict in verdicts):
        words += "--only", glob.escape(key)
    for flag, value, default in (("--suite", suite, Options.suite), ("--out", out, Options.out)):
        if PurePath(value) != PurePath(default):
            words += flag, value
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words + flags)
