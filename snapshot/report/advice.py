"""The commands that a failure ends with, ready to paste."""

import glob
import os
import shlex
import subprocess
from pathlib import PurePath

from snapshot.evidence.failure import FailureKind
from snapshot.planning.options import Options
from snapshot.report.model import Report, Verdict
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode

_NAMED = 5  # past this many scenarios, the first is enough to see the failure again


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
