"""The report as lines of text. Nothing is wrapped, so messages can be searched and commands pasted."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PurePath

from msgspec.structs import replace

from snapshot.base.errors import Fault
from snapshot.base.text import clip, counted
from snapshot.evidence.failure import Differences, Divergence, Failure, FailureKind, Row, Sign
from snapshot.report import aggregate, sides
from snapshot.report.console import STATUS_STYLES, Line, block
from snapshot.report.model import Cause, Report, RunStatus, Verdict
from snapshot.results.result import Status

_SHORT_VALUE = 60  # two values this short are compared at a glance
_VALUE_WIDTH = 300
_DIFF_LINES = 40
_DIFF_WIDTH = 200
_STDERR_LINES = 20
_LISTED = 100
_SKIPS_NAMED = 5  # more would bury the reason; report.json names them all
_DIFF_STYLES = {Sign.SAME: "dim", Sign.EXPECTED: "red", Sign.ACTUAL: "green"}
# Without colour, the marks of `git diff --word-diff`.
_BRACKETS = {"removed": "[-{}-]", "added": "{{+{}+}}"}


def lines(report: Report, page: Path | None, colour: bool = False) -> Iterator[Line]:
    for verdicts, causes in groupby(report.causes, lambda cause: cause.verdicts):
        yield []
        yield from _section(report, verdicts, list(causes), colour)
    for fault in report.faults:
        yield []
        yield from _fault(report, fault)
    yield []
    yield from _remarks(report)
    if report.status is RunStatus.INTERRUPTED:
        yield [("interrupted", "yellow")]
    if page:
        yield [(f"report: {page}", "dim")]
    yield [(report.tally, STATUS_STYLES[report.status])]


def location(report: Report, file: str, line: int = 0) -> str:
    """A file of the suite, spelled so that it opens from where the command ran."""
    return PurePath(report.suite, file).as_posix() + (f":{line}" if line else "")


def fault_text(report: Report, fault: Fault) -> str:
    if not fault.file:
        return fault.message if fault.key in fault.message else f"{fault.key}: {fault.message}"
    # A reader's message may open with the same place already.
    message = fault.message.removeprefix(f"{fault.file}:{fault.line}: ").removeprefix(f"{fault.file}: ")
    return f"{location(report, fault.file, fault.line)}: {message}"


def failure_text(failure: Failure, width: int) -> str:
    """One failure as plain text, for formats that quote it. `width` bounds the message and the diff."""
    lead = _divergence(failure.divergence, colour=False) if failure.divergence else []
    values = ["".join(text for text, _ in line).removeprefix("  ") for line in lead]
    parts = *values, clip(failure.message, width), clip(failure.diff, width), failure.hint
    return "\n".join(filter(None, parts))


def _section(report: Report, verdicts: list[Verdict], causes: list[Cause], colour: bool) -> Iterator[Line]:
    """The causes that hit exactly these scenarios."""
    others = f" and {len(verdicts) - 1} more" if len(verdicts) > 1 else ""
    yield [("FAILED ", "alarm"), (verdicts[0].label + others, "bold")]
    for cause in causes:
        yield from _cause(report, cause, colour)
        yield []
    yield from _stderr(verdicts[0], causes)
    if others:
        yield from _scenarios(verdicts, causes)
    for hint in dict.fromkeys(cause.failure.hint for cause in causes):
        yield from _hint(hint)
    for name, command in aggregate.commands(report, verdicts).items():
        yield [(f"  {name + ':':8}", "dim"), (command, "bold")]


def _cause(report: Report, cause: Cause, colour: bool) -> Iterator[Line]:
    failure = cause.failure
    if failure.divergence:
        yield from _divergence(failure.divergence, colour)
    yield from _message(report, failure, "" if failure.divergence else "red")
    yield from _diff(sides.beyond_divergence(failure), colour)
    for echo in cause.verdicts[0].echoes(failure):
        place = echo.divergence.where if echo.divergence else ""
        yield from _message(report, replace(echo, message=f"{echo.message}: the same change, at {place}"), "")


def _message(report: Report, failure: Failure, style: str) -> Iterator[Line]:
    yield from block(failure.message, style, 2)
    if failure.file:
        yield from block(f"in {location(report, failure.file, failure.line)}", "dim", 2)


def _divergence(first: Divergence, colour: bool) -> Iterator[Line]:
    yield from block(first.where, "cyan", 2)
    expected, actual = _values(first.expected, first.actual, colour)
    yield [("    expected: ", "dim"), *expected]
    yield [("    actual:   ", "dim"), *actual]


def _values(old: str | None, new: str | None, colour: bool) -> tuple[Line, Line]:
    if old is None or new is None or _differ_plainly(old, new):
        return _whole(old, "red"), _whole(new, "green")
    left, right = sides.compare(old, new, context=40, changes=6, width=_VALUE_WIDTH)
    return _marked(left, "removed", colour), _marked(right, "added", colour)


def _differ_plainly(old: str, new: str) -> bool:
    short = max(len(old), len(new)) <= _SHORT_VALUE
    return short and (old + new).isprintable() and old.replace(" ", "") != new.replace(" ", "")


def _whole(value: str | None, style: str) -> Line:
    if not value:
        return [("(nothing)" if value is None else "(empty)", "dim")]
    return [(_one_line(clip(value, _VALUE_WIDTH)), style)]


def _marked(pieces: sides.Marked, style: str, colour: bool) -> Line:
    form = "{}" if colour else _BRACKETS[style]
    return [(form.format(_one_line(t)), style) if changed else (_one_line(t), "") for t, changed in pieces]


def _one_line(text: str) -> str:
    return text.replace("↵\n", "\n").replace("\n", "↵")


def _diff(differences: Differences, colour: bool) -> Iterator[Line]:
    found: list[Line] = []
    for one in differences.shown:
        found += [_row(f"@@ {one.where}", "cyan")] * bool(one.where)
        for _, run in groupby(one.rows, lambda row: row.sign is Sign.SAME):
            found += _rows(list(run), colour)
    found += [_row(f"@@ {differences.remark}", "cyan")] * bool(differences.omitted)
    yield from found[:_DIFF_LINES]
    if len(found) > _DIFF_LINES:
        yield from block(f"… {counted(len(found) - _DIFF_LINES, 'more line')} in report.json", "dim", 4)


def _rows(rows: list[Row], colour: bool) -> list[Line]:
    """A pair of long lines is cut down to its changes, which a cut at the end could hide."""
    lines = [_row(f"{sign} {text}", _DIFF_STYLES[sign]) for sign, text in rows]
    removed, added = (
        [i for i, row in enumerate(rows) if row.sign is sign] for sign in (Sign.EXPECTED, Sign.ACTUAL)
    )
    for old, new in zip(removed, added, strict=False):
        if max(len(rows[old].text), len(rows[new].text)) > _DIFF_WIDTH - 2:
            left, right = _values(rows[old].text, rows[new].text, colour)
            lines[old], lines[new] = [("    - ", "red"), *left], [("    + ", "green"), *right]
    return lines


def _row(text: str, style: str) -> Line:
    return [("    ", ""), (clip(text.replace("\n", "↵"), _DIFF_WIDTH), style)]


def _hint(hint: str) -> list[Line]:
    return block(f"hint: {hint}", "yellow", 2) if hint else []


def _stderr(verdict: Verdict, causes: list[Cause]) -> Iterator[Line]:
    tail = verdict.stderr.replace("\r\n", "\n").strip().split("\n")[-_STDERR_LINES:]
    failures = [cause.failure for cause in causes if cause.kind in (FailureKind.AGENT, FailureKind.TIMEOUT)]
    # An empty tail is in every message.
    if failures and not any(all(row in f.message for row in tail[-3:]) for f in failures):
        yield from block("agent's stderr:", "dim", 2)
        yield from block("\n".join(clip(row, _VALUE_WIDTH) for row in tail), "", 4)


def _scenarios(verdicts: list[Verdict], causes: list[Cause]) -> Iterator[Line]:
    yield from block(f"the same in {len(verdicts)} scenarios:", "dim", 2)
    for verdict in verdicts[:_LISTED]:
        yield from block(verdict.label, "", 4)
        for cause in causes:
            own = cause.failures[verdict].message
            if _unnamed(own, verdict) != _unnamed(cause.failure.message, verdicts[0]):
                yield from block(own, "dim", 6)
            if others := aggregate.other_changes(cause.failures[verdict], cause.failure):
                yield from block(f"and {counted(others, 'other change')}; see the report", "yellow", 6)
    if len(verdicts) > _LISTED:
        yield from block(f"… {len(verdicts) - _LISTED} more in report.json", "dim", 4)


def _unnamed(message: str, verdict: Verdict) -> str:
    key = verdict.key
    return message.replace(key, "").removeprefix(key.rpartition("/")[2] + ":")


def _fault(report: Report, fault: Fault) -> Iterator[Line]:
    yield from block(fault_text(report, fault), "red")
    yield from _hint(fault.hint)


def _remarks(report: Report) -> Iterator[Line]:
    skips: dict[str, list[str]] = {}
    for verdict in report.scenarios:
        failed_on = {failure.message for failure in verdict.failures}
        for warning in (warning for warning in verdict.warnings if warning not in failed_on):
            yield [("warning: ", "yellow"), (f"{verdict.label}: {warning}", "")]
        if verdict.status is Status.SKIPPED:
            skips.setdefault(verdict.skip_reason, []).append(verdict.label)
    for reason, labels in skips.items():
        more = f" and {len(labels) - _SKIPS_NAMED} more" if len(labels) > _SKIPS_NAMED else ""
        yield [("skipped: ", "yellow"), (f"{', '.join(labels[:_SKIPS_NAMED])}{more}: {reason}", "")]
    for file in dict.fromkeys(file for verdict in report.scenarios for file in verdict.written):
        yield [("changed: ", "cyan"), (location(report, file), "")]
    for note in report.notes:
        yield [("note: ", "cyan"), (note, "")]
