"""From a plan and its results to one report. Nothing passes by omission."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from snapshot.base.errors import Fault
from snapshot.base.text import clip
from snapshot.evidence import diff
from snapshot.evidence.failure import Failure
from snapshot.report.model import STATUSES, Cause, Report, Verdict
from snapshot.run.results import Plan, Result

_ORDINAL = re.compile(r" ?#\d+")
_WORD = re.compile(r"\w+|\W")
_SUMMARY_WIDTH = 200


def build(
    plan: Plan, results: Iterable[Result] | Mapping[str, Result], actual: Callable[[str], Path]
) -> Report:
    """The report of one run. Of two results for a key, the later counts."""
    found = {result.key: result for result in (results.values() if isinstance(results, Mapping) else results)}
    verdicts = [
        judge(found[key], actual(key), plan.out)
        if key in found
        else Verdict(absent(plan, key), None, plan.out)
        for key in dict.fromkeys([*plan.keys, *found])
    ]
    if plan.mode == "check":  # what lies in the output folder is from an earlier run
        verdicts = [replace(verdict, actual=None) for verdict in verdicts]
    # One part of a split may have nothing to run; the merged report judges the whole.
    report = conclude(plan.mode, verdicts, plan.faults, plan.interrupted, may_be_empty=plan.shard is not None)
    return replace(
        report,
        notes=list(plan.notes),
        suite=plan.suite,
        out=plan.out,
        duration_ms=plan.duration_ms,
        flags=plan.flags,
    )


def judge(result: Result, actual: Path, out: str) -> Verdict:
    """A result whose status and failures disagree is a failure."""
    if result.failures:
        result = replace(result, status="failed")
    elif result.status == "failed" or result.status not in STATUSES:
        failure = Failure("internal", f"{result.key} has status {result.status!r} and gives no reason")
        result = replace(result, status="failed", failures=[failure])
    return Verdict(result, None if result.status in ("skipped", "cached") else actual, out)


def absent(plan: Plan, key: str) -> Result:
    if plan.interrupted:
        return Result(key, _profile(key), "skipped", skip_reason="the run was interrupted")
    return lost(key, f"no result for {key}", "Its worker died or never started. Run it again.")


def lost(key: str, message: str, hint: str) -> Result:
    """Stands in for a result that should exist."""
    return Result(key, _profile(key), "failed", failures=[Failure("internal", message, hint)])


def _profile(key: str) -> str:
    return key.rpartition("/")[0]


def conclude(
    mode: str,
    verdicts: list[Verdict],
    faults: list[Fault],
    interrupted: bool = False,
    may_be_empty: bool = False,
) -> Report:
    statuses = {verdict.result.status for verdict in verdicts}
    if not (interrupted or may_be_empty or faults or statuses - {"skipped"}):
        why = "every selected scenario was skipped" if verdicts else "no scenario was selected"
        faults = [Fault(f"nothing ran: {why}", "Select a scenario that this host can run in this mode.")]
    status = "interrupted" if interrupted else "failed" if faults or "failed" in statuses else "passed"
    return Report(mode, status, verdicts, _causes(verdicts), list(faults))


def _causes(verdicts: list[Verdict]) -> list[Cause]:
    causes: dict[Hashable, Cause] = {}
    for verdict in verdicts:
        echoes: list[Failure] = []
        for failure in (failure for failure in verdict.result.failures if failure not in echoes):
            echoes += verdict.echoes(failure)
            identity = _identity(failure, verdict.result.key)
            cause = causes.setdefault(identity, Cause(summary(failure), {}))
            if verdict in cause.failures:  # a second file of one scenario, with more to it
                cause = causes.setdefault((identity, failure.message), Cause(summary(failure), {}))
            cause.failures.setdefault(verdict, failure)
    return list(causes.values())


def _identity(failure: Failure, key: str) -> Hashable:
    """Equal for the same change, wherever in a scenario it shows."""
    if failure.kind == "unstable":  # the values differ by their nature
        return failure.kind, _ORDINAL.sub("", failure.message), failure.hint
    if first := failure.divergence:
        return failure.kind, _ORDINAL.sub("", first.where), _changed_words(first.expected, first.actual)
    return failure.kind, failure.message.replace(key, ""), _ORDINAL.sub("", failure.diff)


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
    def side(place: str, sign: str) -> str:
        return "\n".join(row[2:] for row in place.split("\n")[1:] if row[:1] == sign)

    return {_changed_words(side(place, "-"), side(place, "+")) for place in failure.diff.split("\n@@ ")}


def summary(failure: Failure) -> str:
    headline = failure.message.strip().partition("\n")[0]
    place = f" at {_ORDINAL.sub('', failure.divergence.where)}" if failure.divergence else ""
    return clip(headline + place, _SUMMARY_WIDTH)
