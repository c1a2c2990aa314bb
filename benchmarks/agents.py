"""Exploring every preset, and the table of what each gets wrong."""

import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.suites import SNAPSHOT
from docgen import markdown
from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.suite import config, layers
from snapshot.suite.composition import Known


def explore(out: Path, *flags: str) -> JsonObject:
    return report_of("explore", out, *flags)


def report_of(task: str, out: Path, *flags: str) -> JsonObject:
    done = subprocess.run([*SNAPSHOT, task, "--out", str(out), *flags], capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(f"{task} {' '.join(flags)} could not run:\n{done.stdout}{done.stderr}")
    return dict(jsonio.loads((out / "report.json").read_bytes()))


def findings(reports: Mapping[str, JsonObject]) -> str:
    rows = (row for name, report in reports.items() for row in _rows(name, report))
    ran = (f"{name} {one['counts']['passed'] + one['counts']['failed']}" for name, one in reports.items())
    table = markdown.table(("Preset", "Rule", "What happens", "Variants", "One of them"), rows)
    releases = ", ".join(f"`{config.preset_installs()[name].spec}`" for name in reports)
    return f"{table}\nThe number of variants that ran: {', '.join(ran)}.\n\n<!-- measured on {releases} -->\n"


def _rows(name: str, report: JsonObject) -> Iterator[tuple[str, ...]]:
    known = [Known(**one) for one in layers.preset(name).get("known", ())]
    for one in sorted(report["findings"], key=lambda one: (one["rule"], one["subject"])):
        whys = (entry.why for entry in known if entry.covers(one["rule"], one["subject"]))
        label = f"`{one['rule']}`" + f" ({one['subject']})" * bool(one["subject"])
        yield name, label, next(whys, one["message"]), str(len(one["scenarios"])), f"`{one['scenarios'][0]}`"
