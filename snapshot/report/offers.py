"""The commands that a report offers. Each works as printed, and stores only what is shown beside it."""

import glob
import os
import shlex
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath

from snapshot.base import limits
from snapshot.base.failure import Change, Failure, FailureKind
from snapshot.planning.options import Options
from snapshot.report import causes
from snapshot.report.model import Cause, Report, Verdict, id_of
from snapshot.results.output import Output
from snapshot.suite.scenario import Mode

_NAMED = 5  # past this many scenarios, the first is enough to see a failure again
_NAMED_FOR_ACCEPT = 12  # accept needs them all in the last run, so past this the whole run is repeated
_TOO_LARGE = (
    f"A report holds no more than {limits.size(limits.CHANGE_BYTES)} of a change, so it offers no command "
    "for this one. Read the run's files under {}, then run `snapshot accept`."
)


class Offers:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._parts: dict[str, tuple[Verdict, ...]] = {}
        for out in {verdict.out for verdict in report.scenarios}:
            self._parts[out] = tuple(verdict for verdict in report.scenarios if verdict.out == out)
        self._ids = cache(_ids_in)

    def for_causes(self, found: list[Cause]) -> dict[str, str]:
        """The command that reruns their scenarios and, where it would work, the one that accepts them."""
        report, verdicts = self._report, list(dict.fromkeys(one for cause in found for one in cause.verdicts))
        if report.mode is Mode.EXPLORE:
            return _for_variant(report, verdicts[0], [cause.failure for cause in found])
        owners = [verdict for cause in found if cause.topic for verdict in cause.owners]
        out = next((verdict.out for verdict in owners), "")
        changes = [
            c for cause in found for one in cause.parts if one.out == out for c in cause.changes_in(one)
        ]
        if not self._may_offer(changes, owners):
            return {"rerun": _rerun(report, verdicts if len(verdicts) <= _NAMED else verdicts[:1])}
        # In fewer scenarios, a change may seem to follow from another, and the cause would have another id.
        is_few = len(verdicts) <= _NAMED_FOR_ACCEPT and (
            len(verdicts) < len(report.scenarios) or not verdicts[_NAMED:]
        )
        is_enough = is_few and id_of(changes) in self._ids(tuple(verdicts))
        return {
            "rerun": _rerun(report, verdicts if is_enough else []),
            "accept": self._accept(changes, [], out),
        }

    def for_scenario(self, verdict: Verdict) -> dict[str, str]:
        report = self._report
        if report.mode is Mode.EXPLORE:
            return _for_variant(report, verdict, verdict.failures)
        # The rest of its pin's run is not shown here, so only these changes are taken from it.
        shared = (change for change in verdict.changes if change.owner != verdict.key and verdict.acceptable)
        owners = {report.owners.get((change.id, change.owner, verdict.out)) for change in shared}
        needed = [verdict, *sorted(filter(None, owners), key=lambda one: one.key)]
        found = {"rerun": _rerun(report, needed)}
        if verdict.acceptable and None not in owners and self._may_offer(verdict.changes, needed):
            found["accept"] = self._accept(verdict.changes, _keys(needed), verdict.out)
        return found

    def _may_offer(self, changes: list[Change], owners: list[Verdict]) -> bool:
        mode, ids = self._report.mode, {change.id for change in changes}
        if (
            not changes
            or mode in (Mode.ACCEPT, Mode.UPGRADE)
            or any(one.differences.omitted for one in changes)
        ):
            return False
        # Of any run but a replay, a scenario is stored whole.
        return mode is Mode.REPLAY or any(ids.issuperset(c.id for c in one.changes) for one in owners)

    def _accept(self, changes: list[Change], keys: list[str], out: str) -> str:
        known = self._ids(self._parts[out])  # accept sees one output folder of a merged report
        ids = [id_of(changes)] if id_of(changes) in known else [change.id for change in changes]
        flags = [word for id in dict.fromkeys(ids) for word in ("--cause", id)]
        return _command(Mode.ACCEPT, flags, keys, self._report.suite, out)


def _ids_in(verdicts: tuple[Verdict, ...]) -> Collection[str]:
    """Those that `accept` would know, after a run of just these."""
    return causes.by_id(list(verdicts), causes.of(verdicts))


def _for_variant(report: Report, verdict: Verdict, failures: list[Failure]) -> dict[str, str]:
    labels = {failure.subject for failure in failures}
    written = [verdict.folder_of(one) for one in verdict.findings if one.scenario and one.label in labels]
    return {"rerun": _rerun(report, [verdict])} | ({"copy": to_copy(report, written[0])} if written else {})


def to_copy(report: Report, folder: str) -> str:
    """Puts a scenario of `explore` into the suite, which a run on a preset may have to start first."""
    target = os.path.join(report.suite, os.path.basename(folder))
    copy = command_line(
        ["xcopy", "/E", "/I", folder, target] if os.name == "nt" else ["cp", "-R", folder, target]
    )
    if report.preset and not os.path.exists(report.suite):
        return f"{command_line(['snapshot', 'init', '--preset', report.preset])} && {copy}"
    return copy


def obstacles(found: list[Cause]) -> list[str]:
    """Why an accept command is missing, or will leave a scenario out."""
    refused: dict[str, dict[str, None]] = {}
    large: list[str] = []
    for cause in (cause for cause in found if cause.topic):
        nature = cause.nature
        for verdict in cause.parts:
            if why := verdict.refusal(nature):
                refused.setdefault(why, {})[verdict.key] = None
            elif any(one.differences.omitted for one in cause.changes_in(verdict)):
                large.append(_TOO_LARGE.format(Output(Path(verdict.out)).actual(verdict.key)))
    return [
        f"{first} cannot be accepted, since {why}" + f". Nor can {len(others)} more." * bool(others)
        for why, (first, *others) in refused.items()
    ] + large[:1]


def to_continue(keys: list[str], options: Options, is_forced: bool) -> str:
    flags = replace(options, mode=Mode.RECORD, continue_=False, confine=is_forced).deciding_flags
    return _command(Mode.RECORD, ["--continue"], keys, options.suite, options.out, flags)


def _keys(verdicts: list[Verdict]) -> list[str]:
    return [verdict.key for verdict in verdicts]


def _rerun(report: Report, verdicts: list[Verdict]) -> str:
    """With no scenarios, it selects as the run did."""
    flags = report.flags + ([] if verdicts else report.selecting)
    task = Mode.REPLAY if report.mode is Mode.ACCEPT else report.mode
    strict = any(failure.kind is FailureKind.WARNING for verdict in verdicts for failure in verdict.failures)
    return _command(task, [], _keys(verdicts), report.suite, report.out, flags + ["--strict"] * strict)


def _command(
    task: Mode, first: list[str], keys: list[str], suite: str, out: str, last: Sequence[str] = ()
) -> str:
    words = ["snapshot", task, *first]
    for key in dict.fromkeys(keys):
        words += "--only", glob.escape(key)
    for flag, value, default in (("--suite", suite, Options.suite), ("--out", out, Options.out)):
        if PurePath(value) != PurePath(default):
            words += flag, value
    return command_line([*words, *last])


def command_line(words: list[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
