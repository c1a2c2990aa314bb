"""The report as lines of text. Nothing is wrapped, so messages can be searched and commands pasted."""

from collections.abc import Collection, Hashable, Iterator
from itertools import groupby
from pathlib import Path, PurePath

from msgspec.structs import replace

from snapshot.base import files
from snapshot.base.errors import Fault
from snapshot.base.failure import (
    Differences,
    Divergence,
    Failure,
    FailureKind,
    Nature,
    Row,
    Sign,
    Topic,
    labelled,
)
from snapshot.base.text import clip, counted, some
from snapshot.report import agents, offers, sides, upgrade_summary
from snapshot.report.causes import other_changes
from snapshot.report.console import STATUS_STYLES, Line, block
from snapshot.report.model import Cause, Report, RunStatus, Stored, Verdict, repeats
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode

_SHORT_VALUE = 60  # two values this short are compared at a glance
_VALUE_WIDTH = 300
_DIFF_LINES = 40
_DIFF_WIDTH = 200
_STDERR_LINES = 20
_LISTED = 100
_FOLDED = 3
_PARTS = 80
_KEYS_NAMED = 5  # more would bury what is said of them; report.json names them all
_NATURE_STYLES = {Nature.BEHAVIOUR: "red", Nature.WORDING: "yellow"}
_DIFF_STYLES = {Sign.SAME: "dim", Sign.EXPECTED: "red", Sign.ACTUAL: "green"}
# Without colour, the marks of `git diff --word-diff`.
_BRACKETS = {"removed": "[-{}-]", "added": "{{+{}+}}"}


def lines(report: Report, page: Path | None, colour: bool = False) -> Iterator[Line]:
    if report.mode not in (Mode.ACCEPT, Mode.CHECK):
        yield from agents.lines(agents.of(report.scenarios), _PARTS)
    yield from _body(report, report.causes, colour)
    yield from _ending(report, page)


def round_lines(report: Report, replayed: Collection[str], colour: bool) -> Iterator[Line]:
    """Under `--watch`: in full for what has just been replayed, and a line for each earlier failure."""
    keys = set(replayed)
    yield from _body(report, [one for one in report.causes if keys.intersection(one.scenarios)], colour)
    for cause in (one for one in report.causes if keys.isdisjoint(one.scenarios)):
        yield [("still failing: ", "red"), (f"{_some(cause.scenarios)}: {_one_line(cause.summary)}", "")]
    if passed := [one.key for one in report.scenarios if one.key in keys and one.status is Status.PASSED]:
        yield [("passed: ", "green"), (_some(passed), "")]
    if not keys:
        yield [("The change affects no selected scenario.", "dim")]
    yield from _ending(report, Path(report.out, "report.html"))


def _body(report: Report, shown: list[Cause], colour: bool) -> Iterator[Line]:
    printed: set[str] = set()  # the hints and paths that later sections need not repeat
    folded = _with_broken_expectations(shown) if report.mode is Mode.REPLAY else []
    shown = [cause for cause in shown if cause not in folded]
    for _, causes in groupby(shown, lambda cause: _section_key(cause, report.mode)):
        yield []
        yield from _section(report, list(causes), printed, colour)
    if folded:
        yield from ([], [("These changes come with that, and the report has each in full:", "dim")])
        yield from _titles(folded, _FOLDED, 2)
    for fault in report.faults:
        yield []
        yield from _fault(report, fault)
    yield []
    yield from _remarks(report)
    yield from _overview(shown)


def _with_broken_expectations(causes: list[Cause]) -> list[Cause]:
    """Such a change is to be mended, and the expectation says best what is wrong."""

    def about(cause: Cause) -> str:
        """A file that is gone is missed in every scenario, though not by the same lines."""
        return cause.failure.changes[0].subject if cause.topic is Topic.OTHER else cause.id

    def is_beside_one(cause: Cause) -> bool:
        failures = (failure for verdict in cause.verdicts for failure in verdict.failures)
        return any(failure.kind is FailureKind.EXPECTATION for failure in failures)

    behaviour = [cause for cause in causes if cause.topic and cause.nature is Nature.BEHAVIOUR]
    beside = {about(cause) for cause in behaviour if is_beside_one(cause)}
    return [cause for cause in behaviour if about(cause) in beside]


def _ending(report: Report, page: Path | None) -> Iterator[Line]:
    if report.status is RunStatus.INTERRUPTED:
        yield [("interrupted", "yellow")]
    if page:
        yield [(f"report: {page}", "dim")]
    yield [(report.tally, STATUS_STYLES[report.status])]
    yield from (line for text in upgrade_summary.conclusion(report) for line in block(text))


def location(report: Report, file: str, line: int = 0) -> str:
    """A file of the suite, spelled so that it opens from where the command ran."""
    return PurePath(report.suite, file).as_posix() + (f":{line}" if line else "")


def fault_text(report: Report, fault: Fault) -> str:
    if not fault.file:
        return fault.message if fault.key in fault.message else f"{fault.key}: {fault.message}"
    # A reader's message may open with the same place already.
    message = fault.message.removeprefix(f"{fault.file}:{fault.line}: ").removeprefix(f"{fault.file}: ")
    return f"{location(report, fault.file, fault.line)}: {message}"


def title(cause: Cause) -> str:
    return f"{cause.nature}: {cause.summary}"


def stored_text(stored: Stored) -> str:
    return f"{stored.change.nature}: {stored.change.title} ({_some(stored.scenarios)})"


def known_texts(report: Report) -> list[str]:
    return [
        f"{labelled(one.rule, one.subject)} in {_some(one.scenarios, 1)}"
        + f": {one.why}" * bool(one.why)
        + (f" See {files.from_here(Path(one.scenario))}" if one.scenario else "")
        for one in report.findings
        if one.known
    ]


def _some(labels: list[str], most: int = _KEYS_NAMED) -> str:
    return some(labels, most)


def cause_text(cause: Cause, verdict: Verdict, width: int) -> str:
    """One scenario's part in a cause as plain text, for formats that quote it."""
    parts = cause.parts[verdict]
    texts = [_failure_text(part, width) for part in parts]
    return "\n".join(filter(None, [title(cause) if cause.topic else "", *texts, parts[0].hint]))


def _failure_text(failure: Failure, width: int) -> str:
    """`width` bounds the message and the diff."""
    lines = _divergence(failure.divergence, colour=False) if failure.divergence else []
    values = ["".join(text for text, _ in line).removeprefix("  ") for line in lines]
    parts = *values, clip(failure.message, width), clip(failure.diff, width)
    return "\n".join(filter(None, parts))


def _section_key(cause: Cause, mode: Mode) -> Hashable:
    """Each change of behaviour has its own section and commands, but tools share one, as they do a file."""
    if cause.kind is FailureKind.FINDING:
        return cause.id
    if cause.topic is None:
        return tuple(cause.verdicts)
    if mode not in (Mode.REPLAY, Mode.UPGRADE):
        return mode  # only a replay can be accepted in parts
    if cause.topic is Topic.TOOL:
        return cause.topic
    return cause.nature if cause.nature is Nature.WORDING else cause.id


def _section(report: Report, causes: list[Cause], printed: set[str], colour: bool) -> Iterator[Line]:
    verdicts = list(dict.fromkeys(verdict for cause in causes for verdict in cause.verdicts))
    others = f" and {len(verdicts) - 1} more" if len(verdicts) > 1 else ""
    yield [("CHANGED " if report.upgrade else "FAILED ", "alarm"), (verdicts[0].label + others, "bold")]
    for cause in causes:
        yield from cause_lines(report, cause, colour)
        if len(cause.parts) < len(verdicts):
            yield from block(f"only in {_some([verdict.label for verdict in cause.verdicts])}", "dim", 2)
        yield []
    yield from _stderr(verdicts[0], causes)
    if others and report.mode is Mode.EXPLORE:
        yield from block(f"in {_some([verdict.label for verdict in verdicts])}", "dim", 2)
    elif others:
        yield from _scenarios(verdicts, causes)
    for cause in (cause for cause in causes if not (report.upgrade and cause.topic)):
        # The same advice under every change would bury the changes.
        yield from () if cause.hint in printed else hint(cause.hint)
        printed.add(cause.hint)
    printed -= {cause.hint for cause in causes if not cause.topic}
    for obstacle in () if report.upgrade else offers.obstacles(causes)[:_KEYS_NAMED]:
        yield from block(obstacle, "yellow", 2)
    requests = next((str(path) for verdict in verdicts if (path := verdict.requests)), "")
    if requests and requests not in printed:
        printed.add(requests)
        yield [("  requests to the model: ", "dim"), (requests, "")]
    for name, command in offers.for_causes(report, causes).items():
        yield [(f"  {name + ':':8}", "dim"), (command, "bold")]


def cause_lines(report: Report, cause: Cause, colour: bool) -> Iterator[Line]:
    """As its first scenario shows it."""
    if cause.topic:
        yield [
            ("  ", ""),
            (_one_line(title(cause)), _NATURE_STYLES[cause.nature]),
            (f"  ({cause.id})", "dim"),
        ]
    first = cause.failure
    for failure in cause.parts[cause.verdicts[0]]:
        if failure is not first and repeats(failure, first):
            place = failure.divergence.where if failure.divergence else ""
            repeat = replace(failure, message=f"{failure.message}: the same change, at {place}")
            yield from _message(report, repeat, "")
            continue
        if failure.divergence:
            yield from _divergence(failure.divergence, colour)
        yield from _message(report, failure, "" if failure.divergence else "red")
        yield from _diff(sides.beyond_divergence(failure), colour)


def _overview(causes: list[Cause]) -> Iterator[Line]:
    """The end of a long report is what stays on the screen, so it names each change of behaviour again."""
    changes = [cause for cause in causes if cause.topic]
    if len(changes) < 2:
        return
    behaviour = [cause for cause in changes if cause.nature is Nature.BEHAVIOUR]
    yield from _titles(behaviour, _LISTED)
    if wording := len(changes) - len(behaviour):
        yield [(f"wording: {counted(wording, 'change')}", _NATURE_STYLES[Nature.WORDING])]


def _titles(causes: list[Cause], most: int, indent: int = 0) -> Iterator[Line]:
    for cause in causes[:most]:
        where = f" ({_some([verdict.label for verdict in cause.verdicts])})"
        yield [(" " * indent + _one_line(title(cause)), _NATURE_STYLES[cause.nature]), (where, "dim")]
    if len(causes) > most:
        yield from block(f"… {len(causes) - most} more in report.json", "dim", indent)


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


def whole_diff(differences: Differences) -> Iterator[Line]:
    for one in differences.shown:
        yield from block(f"@@ {one.where}", "cyan", 4)
        for sign, text in one.rows:
            yield from block(f"{sign} {text}", _DIFF_STYLES[sign], 4)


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


def hint(text: str) -> list[Line]:
    return block(f"hint: {text}", "yellow", 2) if text else []


def _stderr(verdict: Verdict, causes: list[Cause]) -> Iterator[Line]:
    tail = verdict.stderr.replace("\r\n", "\n").strip().split("\n")[-_STDERR_LINES:]
    failures = [cause.failure for cause in causes if cause.kind in (FailureKind.AGENT, FailureKind.TIMEOUT)]
    # An empty tail is in every message.
    if failures and not any(all(row in f.message for row in tail[-3:]) for f in failures):
        yield from block("agent's stderr:", "dim", 2)
        yield from block("\n".join(clip(row, _VALUE_WIDTH) for row in tail), "", 4)


def _scenarios(verdicts: list[Verdict], causes: list[Cause]) -> Iterator[Line]:
    is_alike = all(len(cause.parts) == len(verdicts) for cause in causes)
    yield from block(f"{'the same in' if is_alike else 'in'} {len(verdicts)} scenarios:", "dim", 2)
    for verdict in verdicts[:_LISTED]:
        yield from block(verdict.label, "", 4)
        # The others hold one change, or one finding, each.
        for cause in (cause for cause in causes if not cause.topic and cause.kind is not FailureKind.FINDING):
            own = cause.parts[verdict][0]
            if _unnamed(own.message, verdict) != _unnamed(cause.failure.message, verdicts[0]):
                yield from block(own.message, "dim", 6)
            if others := other_changes(own, cause.failure):
                yield from block(f"and {counted(others, 'other change')}; see the report", "yellow", 6)
    if len(verdicts) > _LISTED:
        yield from block(f"… {len(verdicts) - _LISTED} more in report.json", "dim", 4)


def _unnamed(message: str, verdict: Verdict) -> str:
    key = verdict.key
    return message.replace(key, "").removeprefix(key.rpartition("/")[2] + ":")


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
    for text in known_texts(report):
        yield [("known: ", "yellow"), (text, "")]
    if broken := [
        (one.label, use.first_break)
        for one in report.scenarios
        if (use := one.prompt_cache) and use.first_break
    ]:
        where = _some([label for label, _ in broken], 1)
        yield [(f"The prompt cache's prefix breaks in {where}: {broken[0][1]}", "dim")]
    for reason, labels in skips.items():
        yield [
            ("not tried: " if report.mode is Mode.EXPLORE else "skipped: ", "yellow"),
            (f"{_some(labels)}: {reason}", ""),
        ]
    for file in dict.fromkeys(file for verdict in report.scenarios for file in verdict.written):
        yield [("changed: ", "cyan"), (location(report, file), "")]
    for stored in report.stored:
        yield [("stored: ", "cyan"), (_one_line(stored_text(stored)), _NATURE_STYLES[stored.change.nature])]
    yield from _run_folders(report)
    for text in report.confined:
        yield [(text, "dim")]
    for note in report.notes:
        yield [("note: ", "cyan"), (note, "")]
