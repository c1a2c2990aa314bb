"""The report as lines of text. Nothing is wrapped, so messages can be searched and commands pasted."""

from collections.abc import Collection, Iterator
from pathlib import Path

from snapshot.base import files
from snapshot.base.errors import Fault
from snapshot.base.failure import FailureKind, Nature, labelled
from snapshot.base.text import counted
from snapshot.report import agents, upgrade_summary
from snapshot.report.cause_lines import NATURE_STYLES, Sections, hint, titles
from snapshot.report.console import STATUS_STYLES, Line, block
from snapshot.report.diff_lines import one_line
from snapshot.report.model import Cause, Found, Report, RunStatus
from snapshot.report.texts import fault_text, known_texts, location, named, stored_text
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode

_SECTIONS = 5  # changes of behaviour that are shown; the others are only named
_PARTS = 80
_STORIES = 10


def lines(report: Report, page: Path | None, colour: bool = False) -> Iterator[Line]:
    yield from (line for text in upgrade_summary.opening(report) for line in block(text, "bold"))
    if report.mode not in (Mode.ACCEPT, Mode.CHECK):
        table = agents.of(report.scenarios)
        if any(cause.changes for cause in report.causes):  # they matter more, and the page has the rest
            table = table._replace(parts={}, agents=table.agents * (len(table.stories) <= _STORIES))
        yield from agents.lines(table, _PARTS)
    yield from _body(report, report.causes, page, colour)
    yield from _ending(report, page)


def round_lines(report: Report, replayed: Collection[str], colour: bool) -> Iterator[Line]:
    """Under `--watch`: in full for what has just been replayed, and a line for each earlier failure."""
    keys, page = set(replayed), Path(report.out, "report.html")
    yield from _body(report, [one for one in report.causes if keys.intersection(one.scenarios)], page, colour)
    for cause in (one for one in report.causes if keys.isdisjoint(one.scenarios)):
        yield [("still failing: ", "red"), (f"{named(cause.scenarios)}: {one_line(cause.summary)}", "")]
    if passed := [one.key for one in report.scenarios if one.key in keys and one.status is Status.PASSED]:
        yield [("passed: ", "green"), (named(passed), "")]
    if not keys:
        yield [("The change affects no selected scenario.", "dim")]
    yield from _ending(report, page)


def _body(report: Report, causes: list[Cause], page: Path | None, colour: bool) -> Iterator[Line]:
    wording = [cause for cause in causes if cause.nature is Nature.WORDING]
    rest = [cause for cause in causes if cause.topic and cause.nature is Nature.BEHAVIOUR][_SECTIONS:]
    apart, printer = {*wording, *rest}, Sections(report, page, colour)
    groups: dict[object, list[Cause]] = {}
    for cause in (cause for cause in causes if cause not in apart):
        is_own = cause.topic or cause.kind is FailureKind.FINDING
        groups.setdefault(cause if is_own else tuple(cause.verdicts), []).append(cause)
    for group in groups.values():
        yield from ([], *printer.section(group))
    if rest:
        yield from (
            [],
            [(f"{counted(len(rest), 'more change')} of behaviour, which the page shows:", "dim")],
        )
        yield from titles(rest)
    yield from ([], *printer.section(wording)) if wording else ()
    for finding in (one for one in report.findings if one.known and report.preset):
        yield from ([], *_known_in_full(finding))
    for fault in report.faults:
        yield from ([], *_fault(report, fault))
    yield []
    yield from _remarks(report)


def _ending(report: Report, page: Path | None) -> Iterator[Line]:
    if report.status is RunStatus.INTERRUPTED:
        yield [("interrupted", "yellow")]
    if page:
        yield [(f"report: {page}", "dim")]
    yield [(report.tally, STATUS_STYLES[report.status])]
    yield from (line for text in upgrade_summary.conclusion(report) for line in block(text))


def _known_in_full(finding: Found) -> Iterator[Line]:
    """Whoever explores a built-in agent has asked for its bugs, and its preset lists them all."""
    yield [("KNOWN BUG ", "yellow"), (f"in {named(finding.scenarios, 1)}", "bold")]
    yield from block(f"{labelled(finding.rule, finding.subject)}: {finding.message}\n{finding.harm}", "", 2)
    if finding.scenario:
        yield [("  a scenario that shows it: ", "dim"), (str(files.from_here(Path(finding.scenario))), "")]


def _fault(report: Report, fault: Fault) -> Iterator[Line]:
    yield from block(fault_text(report, fault), "red")
    yield from hint(fault.hint)


def _run_folders(report: Report) -> Iterator[Line]:
    kept = [(verdict.label, folder) for verdict in report.scenarios for folder in verdict.run_folders]
    for label, folder in kept:
        yield [("run folder: ", "cyan"), (f"{label}: {folder}", "")]
    ran_and_failed = any(verdict.failures and verdict.process for verdict in report.scenarios)
    if ran_and_failed and not kept and report.mode not in (Mode.ACCEPT, Mode.UPGRADE):
        yield [("Rerun with --keep to leave the run's folder in place.", "dim")]


def _remarks(report: Report) -> Iterator[Line]:
    skips: dict[str, list[str]] = {}
    for verdict in report.scenarios:
        failed_on = {failure.message for failure in verdict.failures}
        for warning in (warning for warning in verdict.warnings if warning not in failed_on):
            yield [("warning: ", "yellow"), (f"{verdict.label}: {warning}", "")]
        if verdict.status is Status.SKIPPED:
            skips.setdefault(verdict.skip_reason, []).append(verdict.label)
    known = known_texts(report)
    if known and report.preset:
        yield [("A bug that the preset lists as known does not fail the run.", "dim")]
    for text in () if report.preset else known:
        yield [("known: ", "yellow"), (text, "")]
    if broken := [
        (one.label, use.first_break)
        for one in report.scenarios
        if (use := one.prompt_cache) and use.first_break
    ]:
        where = named([label for label, _ in broken], 1)
        yield [(f"The prompt cache's prefix breaks in {where}: {broken[0][1]}", "dim")]
    for reason, labels in skips.items():
        yield [
            ("not tried: " if report.mode is Mode.EXPLORE else "skipped: ", "yellow"),
            (f"{named(labels)}: {reason}", ""),
        ]
    for file in dict.fromkeys(file for verdict in report.scenarios for file in verdict.written):
        yield [("changed: ", "cyan"), (location(report, file), "")]
    for stored in report.stored:
        yield [("stored: ", "cyan"), (one_line(stored_text(stored)), NATURE_STYLES[stored.change.nature])]
    yield from _run_folders(report)
    for text in report.confined:
        yield [(text, "dim")]
    for note in report.notes:
        yield [("note: ", "cyan"), (note, "")]
