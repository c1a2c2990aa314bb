"""Exploring every preset, and the page of what each gets wrong."""

import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchmarks.suites import ROOT, SNAPSHOT
from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.suite import config, layers
from snapshot.suite.composition import Known

PAGE = ROOT / "docs/agents.md"
_HEAD = """# What each agent gets wrong

This page lists what [`snapshot explore`](explore.md) finds in the release that each preset pins, as that
preset sets it up, on Linux. `nox -s bench -- --only agents` writes it. The model is a stand-in and no hosted
provider was called, so a provider's [rule](rules.md) rests on that provider's documents.

To see a finding for yourself, add `--only` and its variant to the agent's command. Each is under `known` in
its preset, and so does not fail your suite. A preset also lists faults with MCP servers, which no story
calls.
"""


def explore(out: Path, *flags: str) -> JsonObject:
    return report_of("explore", out, *flags)


def report_of(task: str, out: Path, *flags: str) -> JsonObject:
    done = subprocess.run([*SNAPSHOT, task, "--out", str(out), *flags], capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(f"{task} {' '.join(flags)} could not run:\n{done.stdout}{done.stderr}")
    return dict(jsonio.loads((out / "report.json").read_bytes()))


def page(reports: Mapping[str, JsonObject]) -> str:
    return "\n".join([_HEAD, *(line for name, report in reports.items() for line in _section(name, report))])


def _section(name: str, report: JsonObject) -> Iterator[str]:
    counts, known = report["counts"], [Known(**one) for one in layers.preset(name).get("known", ())]
    yield f"## {name}\n"
    yield f"`snapshot explore --preset {name}` runs `{config.preset_installs()[name].spec}`."
    ran = counts["passed"] + counts["failed"]
    more = f", and {counts['skipped']} more did not apply" * bool(counts["skipped"])
    yield f"It ran {ran} variants{more}.\n"
    if not report["findings"]:
        yield "It found nothing.\n"
        return
    yield "| Rule | What happens | Variants | One of them |\n|---|---|---|---|"
    for one in sorted(report["findings"], key=lambda one: (one["rule"], one["subject"])):
        whys = (entry.why for entry in known if entry.covers(one["rule"], one["subject"]))
        label = f"`{one['rule']}`" + f" ({one['subject']})" * bool(one["subject"])
        said = next(whys, one["message"]).replace("|", "\\|")
        yield f"| {label} | {said} | {len(one['scenarios'])} | `{one['scenarios'][0]}` |"
    yield ""
