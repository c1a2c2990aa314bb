"""Under GitHub Actions: annotations on the files that differ, and the job summary."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from snapshot.base.text import clip, counted, printable
from snapshot.report import agents, console, texts, upgrade_summary
from snapshot.report.model import Cause, Report
from snapshot.results.result import Status

_ANNOTATIONS = 10  # GitHub keeps no more errors for a step
_TEXT_WIDTH = 3000
_LISTED = 50
_PARTS = 500
_SUMMARY_BYTES = 900_000  # GitHub drops a summary of more than 1 MiB


def publish(report: Report) -> None:
    console.write("".join(list(dict.fromkeys(_annotations(report)))[:_ANNOTATIONS]))
    if target := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(target, "ab") as file:
                file.write(summary(report).encode())
        except OSError as error:
            console.say(console.block(f"warning: cannot write the job summary {target}: {error.strerror}"))


def _annotations(report: Report) -> Iterator[str]:
    for fault in report.faults:
        yield _error(report, fault.file, fault.line, "snapshot", f"{fault.message}\n{fault.hint}".strip())
    # Every cause comes once before any comes twice, since only the first few annotations show.
    shown = [(rank, cause, verdict) for cause in report.causes for rank, verdict in enumerate(cause.parts)]
    seen: set[tuple[str, str, int, str]] = set()
    for _, cause, verdict in sorted(shown, key=lambda item: item[0]):
        failure = cause.parts[verdict][0]
        place = cause.id, failure.file, failure.line, failure.message
        if place not in seen and len(seen) < _ANNOTATIONS:
            seen.add(place)
            text = texts.cause_text(cause, verdict, _TEXT_WIDTH)
            rerun = verdict.commands["rerun"]
            yield _error(report, failure.file, failure.line, verdict.label, f"{text}\n{rerun}")


def _error(report: Report, file: str, line: int, title: str, message: str) -> str:
    properties = {"file": file and _in_repository(report, file), "line": file and line, "title": title}
    listed = ",".join(f"{name}={_property(str(value))}" for name, value in properties.items() if value)
    return f"::error {listed}::{_data(message)}\n"


def _in_repository(report: Report, file: str) -> str:
    """GitHub wants paths from the root of the checkout, wherever the step ran."""
    path = Path(report.suite).resolve() / file
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else texts.location(report, file)


def _data(text: str) -> str:
    return console.defuse(printable(text)).replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def summary(report: Report) -> str:
    """Markdown in which all text from a run lies inside a code fence."""
    sections, size = [], 0
    for section in _sections(report):
        size += len(section.encode())
        if size > _SUMMARY_BYTES:
            sections.append("The rest is in `report.html`.")
            break
        sections.append(section)
    return "\n\n".join(sections) + "\n\n"


def _sections(report: Report) -> Iterator[str]:
    yield f"## snapshot {report.mode}: {report.status}\n\n{report.tally}"
    if report.upgrade:
        yield _listed([*upgrade_summary.opening(report), *upgrade_summary.conclusion(report)])
    if table := list(agents.lines(agents.of(report.scenarios), _PARTS)):
        yield "### Agents\n\n" + _fenced(console.render(table, False).strip(), "text")
    if report.faults:
        yield "### Faults\n\n" + _listed([texts.fault_text(report, fault) for fault in report.faults])
    for number, cause in enumerate(report.causes, 1):
        yield _cause(number, cause)
    verdicts = report.scenarios
    remarks = {
        "Known findings": texts.known_texts(report),
        "Warnings": [f"{v.label}: {warning}" for v in verdicts for warning in v.warnings],
        "Skipped": [f"{v.label}: {v.skip_reason}" for v in verdicts if v.status is Status.SKIPPED],
        "Stored": list(map(texts.stored_text, report.stored)),
        "Files changed": [file for verdict in verdicts for file in verdict.written],
        "Notes": report.notes,
    }
    yield from (f"### {title}\n\n{_listed(items)}" for title, items in remarks.items() if items)


def _cause(number: int, cause: Cause) -> str:
    parts = (
        f"### Cause {number}, {cause.nature}: {counted(len(cause.parts), 'scenario')}",
        _fenced(texts.cause_text(cause, cause.verdicts[0], _TEXT_WIDTH), "diff"),
        _listed([verdict.label for verdict in cause.verdicts]),
        _fenced("\n".join(cause.commands.values()), "sh"),
    )
    return "\n\n".join(parts)


def _listed(items: list[str]) -> str:
    more = [f"… {len(items) - _LISTED} more"] if len(items) > _LISTED else []
    return _fenced("\n".join([*(clip(item, _TEXT_WIDTH) for item in items[:_LISTED]), *more]), "text")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{printable(text)}\n{fence}"
