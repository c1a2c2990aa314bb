"""Puts a report everywhere it goes: three files, the terminal and, in a workflow, GitHub."""

import os
from pathlib import Path

from snapshot.base import files, jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.report import commands, console, github, junit, page, terminal
from snapshot.report.model import Cause, Report, Verdict
from snapshot.run.output import VERSION, to_json


def publish(report: Report, out: Path) -> None:
    files.write_whole(out / "report.json", jsonio.encode(as_json(report), indent=True) + b"\n")
    files.write_whole(out / "junit.xml", junit.render(report))
    files.write_whole(out / "report.html", page.render(report).encode())
    if os.environ.get("GITHUB_ACTIONS") == "true":
        github.publish(report)
    console.say(terminal.lines(report, out / "report.html", console.has_colour()))


def as_json(report: Report) -> JsonObject:
    return {
        "version": VERSION,
        "mode": report.mode,
        "status": report.status,
        "suite": report.suite,
        "durationMs": report.duration_ms,
        "counts": report.counts,
        "scenarios": [_scenario(report, verdict) for verdict in report.verdicts],
        "causes": [_cause(cause) for cause in report.causes],
        "faults": to_json(report.faults),
        "notes": report.notes,
    }


def _scenario(report: Report, verdict: Verdict) -> JsonObject:
    fields = {
        name: value
        for name, value in to_json(verdict.result).items()
        if name not in ("inputs", "runId", "accepted")
    }
    advice = commands.advice(report, [verdict]) if verdict.result.failures else {}
    return {**fields, "group": verdict.group, "commands": advice}


def _cause(cause: Cause) -> JsonObject:
    return {
        "summary": cause.summary,
        "kind": cause.failure.kind,
        "divergence": to_json(cause.failure.divergence),
        "hint": cause.failure.hint,
        "scenarios": list(dict.fromkeys(verdict.result.key for verdict in cause.verdicts)),
    }
