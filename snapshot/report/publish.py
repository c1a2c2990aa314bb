"""Putting a report where it goes: three files, and for people the terminal and GitHub."""

import os
import re
from pathlib import Path

from msgspec import to_builtins

from snapshot.base import files, jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.report import console, github, junit, offers, page, terminal
from snapshot.report.model import Found, Report, Verdict
from snapshot.results.output import VERSION

_SCENARIO = "key profile status composition duration_ms warnings skip_reason process timings stderr written"
_CAUSE = "id nature summary kind divergence hint scenarios"
_FAILURE = "kind message hint diff divergence file line"


def write_files(report: Report, out: Path) -> None:
    files.write_whole(out / "report.json", jsonio.encode(as_json(report), indent=True) + b"\n")
    files.write_whole(out / "junit.xml", junit.render(report))
    files.write_whole(out / "report.html", page.render(report, out).encode())


def announce(report: Report, out: Path | None) -> None:
    """`out` holds the report's files, if it has any."""
    if out and os.environ.get("GITHUB_ACTIONS") == "true":
        github.publish(report)
    console.say(terminal.lines(report, out and out / "report.html", console.has_colour()))


def as_json(report: Report) -> JsonObject:
    return {
        "version": VERSION,
        **_fields(report, "mode status suite duration_ms counts"),
        "scenarios": [_scenario(verdict) for verdict in report.scenarios],
        "findings": [_finding(report, one) for one in report.findings],
        "causes": [
            _fields(cause, f"{_CAUSE} commands")
            | {"consequences": [_fields(one, _CAUSE) for one in cause.consequences]}
            for cause in report.causes
        ],
        "stored": [
            {"id": one.id, "nature": one.change.nature, "summary": one.change.title}
            | _fields(one, "scenarios consequences")
            for one in report.stored
        ],
        **_fields(report, "faults notes"),
        **(_fields(report, "upgrade") if report.upgrade else {}),
    }


def _finding(report: Report, found: Found) -> JsonObject:
    fields = found._asdict()
    if not found.scenario:
        del fields["scenario"]
    return fields | ({"commands": {"copy": offers.to_copy(report, found.scenario)}} if found.scenario else {})


def _scenario(verdict: Verdict) -> JsonObject:
    return {
        **_fields(verdict, _SCENARIO),
        "failures": [_fields(failure, _FAILURE) for failure in verdict.failures],
        "workspaceChanges": [_fields(change, "path change diff") for change in verdict.workspace_changes],
        **_fields(verdict, "group commands run_folders"),
        **(_fields(verdict, "confinement allowed") if verdict.confinement else {}),
        **(_fields(verdict, "prompt_cache") if verdict.prompt_cache else {}),
        **({"story": verdict.cell.story, "kind": verdict.cell.kind} if verdict.cell else {}),
        **(_fields(verdict, "deliveries") if verdict.deliveries else {}),
        **(_fields(verdict, "spent") if verdict.spent else {}),
    }


def _fields(value: object, names: str) -> JsonObject:
    """A field of `report.json` is the attribute of that name, so that the file and `snapshot.api` agree."""
    return {
        re.sub("_(.)", lambda m: m[1].upper(), name): to_builtins(getattr(value, name))
        for name in names.split()
    }
