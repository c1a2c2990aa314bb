"""The commands that a report offers. Each works as printed, and stores only what is shown beside it."""

import glob
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from snapshot.base.failure import Failure, FailureKind, Nature
from snapshot.planning.options import Options
from snapshot.report.model import Cause, Report, Verdict
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode

_NAMED = 5  # past this many scenarios, the first is enough to see a failure again
_NAMED_FOR_ACCEPT = 12  # accept needs them all in the last run, so past this the whole run is repeated


def for_causes(report: Report, causes: list[Cause]) -> dict[str, str]:
    """The command that reruns their scenarios and, where it would work, the one that accepts them."""
    verdicts = list(dict.fromkeys(verdict for cause in causes for verdict in cause.verdicts))
    if report.mode is Mode.EXPLORE:
        return _for_variant(report, verdicts[0], [cause.failure for cause in causes])
    if report.mode is not Mode.REPLAY or not all(cause.topic for cause in causes):
        ids = {cause.id for cause in causes}
        is_all = all(one.id in ids for verdict in verdicts for one in report.causes_of[verdict])
        return _for_whole(report, verdicts, is_all)
    owners = {cause.id: cause.owners for cause in causes}
    able = [id for id, found in owners.items() if found]
    if not able:
        return {"rerun": _rerun(report, verdicts if len(verdicts) <= _NAMED else verdicts[:1])}
    out = owners[able[0]][0].out
    able = [id for id in able if any(verdict.out == out for verdict in owners[id])]
    wording = {cause.id for cause in report.causes if cause.nature is Nature.WORDING}
    flags = ["--wording"] if len(causes) > 1 and wording == set(owners) else _by_id(able)
    return {
        "rerun": _rerun(report, verdicts if len(verdicts) <= _NAMED_FOR_ACCEPT else []),
        "accept": _command(Mode.ACCEPT, flags, [], report.suite, out),
    }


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


def obstacles(causes: list[Cause]) -> list[str]:
    """Why an accept command is missing, or will leave a scenario out."""
    found = (
        f"{verdict.key} cannot be accepted, since {why}"
        for cause in causes
        for verdict in cause.parts
        if cause.topic and (why := verdict.refusal(cause.nature))
    )
    return list(dict.fromkeys(found))


def for_scenario(report: Report, verdict: Verdict) -> dict[str, str]:
    if report.mode is Mode.EXPLORE:
        return _for_variant(report, verdict, verdict.failures)
    shared = [change for change in verdict.changes if change.owner != verdict.key]
    if report.mode is not Mode.REPLAY or not (shared and verdict.acceptable):
        return _for_whole(report, [verdict], is_all_shown=True)
    # The rest of its pin's run is not shown here, so only these changes are taken from it.
    owners = {report.owners.get((change.id, change.owner, verdict.out)) for change in shared}
    needed = [verdict, *sorted(filter(None, owners), key=lambda one: one.key)]
    found = {"rerun": _rerun(report, needed)}
    if None not in owners:
        flags = _by_id(change.id for change in verdict.changes)
        found["accept"] = _command(Mode.ACCEPT, flags, _keys(needed), report.suite, verdict.out)
    return found


def to_continue(keys: list[str], options: Options, is_forced: bool) -> str:
    flags = replace(options, mode=Mode.RECORD, continue_=False, confine=is_forced).deciding_flags
    return _command(Mode.RECORD, ["--continue"], keys, options.suite, options.out, flags)


def _for_whole(report: Report, verdicts: list[Verdict], is_all_shown: bool) -> dict[str, str]:
    """With an accept that takes all of each scenario's run."""
    acceptable = [verdict for verdict in verdicts if verdict.acceptable and is_all_shown]
    if not acceptable or report.mode in (Mode.ACCEPT, Mode.UPGRADE):
        return {"rerun": _rerun(report, verdicts if len(verdicts) <= _NAMED else verdicts[:1])}
    # Accept needs every scenario, the pin among them, unless it would take just these anyway.
    out = acceptable[0].out
    named = [verdict for verdict in acceptable if verdict.out == out]
    everything = len(named) > _NAMED and len(named) == report.counts[Status.FAILED]
    needed = verdicts + report.held_back
    return {
        "rerun": _rerun(report, needed if len(needed) <= _NAMED_FOR_ACCEPT else []),
        "accept": _command(
            Mode.ACCEPT, [], [] if everything else _keys(named + report.held_back), report.suite, out
        ),
    }


def _keys(verdicts: list[Verdict]) -> list[str]:
    return [verdict.key for verdict in verdicts]


def _by_id(ids: Iterable[str]) -> list[str]:
    return [word for id in dict.fromkeys(ids) for word in ("--cause", id)]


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
