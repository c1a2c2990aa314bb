"""The commands that a failure ends with, ready to paste."""

import glob
import os
import shlex
import subprocess
from pathlib import PurePath

from snapshot.report.model import DEFAULT_OUT, DEFAULT_SUITE, Report, Verdict

NAMED = 5  # past this many scenarios a command names only the first


def advice(report: Report, verdicts: list[Verdict]) -> dict[str, str]:
    """The command that reruns these scenarios and, where it would work, the one that accepts them."""
    task = report.mode if report.mode in ("record", "refresh", "check") else "replay"
    strict = any(failure.kind == "warning" for verdict in verdicts for failure in verdict.result.failures)
    commands = {"rerun": _command(task, verdicts, report.suite, report.out, ["--strict"] if strict else [])}
    if acceptable := [verdict for verdict in verdicts if verdict.acceptable]:
        out = acceptable[0].out
        commands["accept"] = _command(
            "accept", [v for v in acceptable if v.out == out], report.suite, out, []
        )
    return commands


def _command(task: str, verdicts: list[Verdict], suite: str, out: str, flags: list[str]) -> str:
    keys = list(dict.fromkeys(verdict.result.key for verdict in verdicts))
    words = ["snapshot", task]
    for key in keys if len(keys) <= NAMED else keys[:1]:
        words += "--only", glob.escape(key)
    for flag, value, default in (("--suite", suite, DEFAULT_SUITE), ("--out", out, DEFAULT_OUT)):
        if PurePath(value) != PurePath(default):
            words += flag, value
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)(words + flags)
