"""The commands that a failure ends with, ready to paste."""

import glob
import os
import shlex
import subprocess
from pathlib import PurePath

from snapshot.report.model import DEFAULT_OUT, DEFAULT_SUITE, Report, Verdict

_NAMED = 5  # past this many scenarios, the first is enough to see the failure again


def advice(report: Report, verdicts: list[Verdict]) -> dict[str, str]:
    """The command that reruns these scenarios and, where it would work, the one that accepts them."""
    task = report.mode if report.mode in ("record", "refresh", "check", "stress") else "replay"
    rerun = verdicts if len(verdicts) <= _NAMED else verdicts[:1]
    strict = any(failure.kind == "warning" for verdict in rerun for failure in verdict.result.failures)
    commands = {
        "rerun": _command(task, rerun, report.suite, report.out, report.flags + ["--strict"] * strict)
    }
    acceptable = [verdict for verdict in verdicts if verdict.acceptable]
    if acceptable and report.mode != "accept":
        # Accept needs every scenario, the pin among them, unless it would take just these anyway.
        out = acceptable[0].out
        named = [verdict for verdict in acceptable if verdict.out == out]
        everything = len(named) > _NAMED and len(named) == report.counts["failed"]
        named += report.held_back
        commands["accept"] = _command("accept", [] if everything else named, report.suite, out, [])
    return commands


def _command(task: str, verdicts: list[Verdict], suite: str, out: str, flags: list[str]) -> str:
    words = ["snapshot", task]
    for key in dict.fromkeys(verdict.result.key for verdict in verdicts):
        words += "--only", glob.escape(key)
    for flag, value, default in (("--suite", suite, DEFAULT_SUITE), ("--out", out, DEFAULT_OUT)):
        if PurePath(value) != PurePath(default):
            words += flag, value
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words + flags)
