"""A cause in the terminal: its title, a few lines of it, what follows from it, and what to do."""

from collections.abc import Iterator
from pathlib import Path

from snapshot.base.failure import FailureKind, Nature, Row
from snapshot.base.text import clip, counted
from snapshot.report import diff_lines, offers, sides
from snapshot.report.console import Line, block
from snapshot.report.diff_lines import one_line
from snapshot.report.model import Cause, Report, Verdict
from snapshot.report.texts import KEYS_NAMED, location, named, title

_DIFF_LINES = 6
_OWN_DIFF_LINES = 20  # of a failure that is no change, and so has no other account
_BENEATH = 4
_TITLES = 10
_STDERR_LINES = 20
_WIDTH = 300
NATURE_STYLES = {Nature.BEHAVIOUR: "red", Nature.WORDING: "yellow"}


class Sections:
    def __init__(self, report: Report, page: Path | None, colour: bool) -> None:
        self._report, self._page, self._colour = report, page, colour
        self._offers = offers.Offers(report)
        self._printed: set[str] = set()  # the hints and paths that later sections need not repeat

    def section(self, causes: list[Cause]) -> Iterator[Line]:
        report, verdicts = self._report, list(dict.fromkeys(v for cause in causes for v in cause.verdicts))
        others = f" and {len(verdicts) - 1} more" if len(verdicts) > 1 else ""
        yield [("CHANGED " if report.upgrade else "FAILED ", "alarm"), (verdicts[0].label + others, "bold")]
        accounts = [
            account(report, cause, self._colour, _DIFF_LINES // len(causes)) for cause in causes[:_TITLES]
        ]
        yield from (line for one in accounts for line in one.lines)
        yield from _more(len(causes) - _TITLES, 2)
        yield from _stderr(verdicts[0], causes)
        yield from _scenarios(verdicts, causes) if others else ()
        yield from self._advice(causes, verdicts)
        commands = self._offers.for_causes(causes)
        rest = unread(causes, {row for one in accounts for row in one.whole})
        if rest and self._page:
            advice = "Before you accept, read" if "accept" in commands else "Read"
            yield [
                (f"  {advice} {counted(rest, 'more changed line')} in ", "yellow"),
                (f"{self._page}#{causes[0].id}", ""),
            ]
        for name, command in commands.items():
            yield [(f"  {name + ':':8}", "dim"), (command, "bold")]

    def _advice(self, causes: list[Cause], verdicts: list[Verdict]) -> Iterator[Line]:
        for cause in (cause for cause in causes if not (self._report.upgrade and cause.topic)):
            # The same advice under every change would bury the changes.
            yield from () if cause.hint in self._printed else hint(cause.hint)
            self._printed.add(cause.hint)
        self._printed -= {cause.hint for cause in causes if not cause.topic}
        for obstacle in () if self._report.upgrade else offers.obstacles(causes)[:KEYS_NAMED]:
            yield from block(obstacle, "yellow", 2)
        requests = next((str(path) for verdict in verdicts if (path := verdict.requests)), "")
        if requests and requests not in self._printed:
            self._printed.add(requests)
            yield [("  requests to the model: ", "dim"), (requests, "")]


def account(report: Report, cause: Cause, colour: bool, room: int = _DIFF_LINES) -> diff_lines.Excerpt:
    """As its first scenario shows it, in at most `room` lines of diff, with what follows from it."""
    first = cause.failure
    if cause.topic:
        found = diff_lines.excerpt(
            (one for c in cause.own_changes for one in c.differences.shown), room, colour
        )
        heading = [
            ("  ", ""),
            (one_line(title(cause)), NATURE_STYLES[cause.nature]),
            (f"  ({cause.id})", "dim"),
        ]
        place = f", in {location(report, first.file, first.line)}" if first.file else ""
        lines = [heading, *found.lines, *(block(first.message + place, "dim", 2) if found.lines else ())]
    else:
        found = diff_lines.excerpt(sides.beyond_divergence(first).shown, _OWN_DIFF_LINES, colour)
        lines = list(diff_lines.divergence(first.divergence, colour)) if first.divergence else []
        lines += block(first.message, "" if first.divergence else "red", 2)
        lines += block(f"in {location(report, first.file, first.line)}", "dim", 2) if first.file else []
        lines += found.lines or diff_lines.listing(first.differences)
    return diff_lines.Excerpt([*lines, *_beneath(cause)], found.whole)


def unread(causes: list[Cause], shown: set[Row]) -> int:
    """How many of the lines that changed are not among those."""
    places = (one for cause in causes for change in cause.changes for one in change.differences.shown)
    return len({row for one in places for row in one.changed} - shown)


def _beneath(cause: Cause) -> Iterator[Line]:
    """A failure that is no change is given in full, since it says what is wrong."""
    failures = [one.failure.message for one in cause.consequences if not one.topic]
    # In another scenario, the same subject differs only in its values.
    told = {one.subject for one in cause.own_changes[:1]}
    others = [one for one in cause.own_changes if one.subject not in told]
    following = (change for one in cause.consequences for change in one.own_changes[:1])
    changed = dict.fromkeys(one.title for one in (*others, *following) if one.title != cause.summary)
    texts = [*failures, *map(one_line, changed)]
    yield from [[("  with it:", "dim")]] * bool(texts)
    shown = texts[: _BENEATH + (len(texts) == _BENEATH + 1)]
    for text in shown:
        head, *rest = text.split("\n")
        yield from block(head, "red" if text in failures else "", 4)
        yield from (line for one in rest[:2] for line in block(clip(one, _WIDTH), "dim", 6))
    yield from _more(len(texts) - len(shown), 4)


def titles(causes: list[Cause]) -> Iterator[Line]:
    for cause in causes[:_TITLES]:
        where = f" ({named([verdict.label for verdict in cause.verdicts], 1)})"
        yield [(f"  {one_line(cause.summary)}", NATURE_STYLES[cause.nature]), (where, "dim")]
    yield from _more(len(causes) - _TITLES, 2)


def _more(count: int, indent: int) -> list[Line]:
    return block(f"… and {count} more", "dim", indent) if count > 0 else []


def hint(text: str) -> list[Line]:
    return block(f"hint: {text}", "yellow", 2) if text else []


def _stderr(verdict: Verdict, causes: list[Cause]) -> Iterator[Line]:
    tail = verdict.stderr.replace("\r\n", "\n").strip().split("\n")[-_STDERR_LINES:]
    failures = [cause.failure for cause in causes if cause.kind in (FailureKind.AGENT, FailureKind.TIMEOUT)]
    # An empty tail is in every message.
    if failures and not any(all(row in f.message for row in tail[-3:]) for f in failures):
        yield from block("agent's stderr:", "dim", 2)
        yield from block("\n".join(clip(row, _WIDTH) for row in tail), "", 4)


def _scenarios(verdicts: list[Verdict], causes: list[Cause]) -> Iterator[Line]:
    yield from block(f"in {named([verdict.label for verdict in verdicts])}", "dim", 2)
    for cause in (cause for cause in causes if not cause.topic and cause.kind is not FailureKind.FINDING):
        said = {_unnamed(own.message, verdict): verdict for verdict, own in reversed(cause.failures.items())}
        for verdict in [one for one in cause.verdicts[1:] if one in said.values()][:KEYS_NAMED]:
            yield from block(f"{verdict.label}: {cause.failures[verdict].message}", "dim", 4)


def _unnamed(message: str, verdict: Verdict) -> str:
    key = verdict.key
    return message.replace(key, "").removeprefix(key.rpartition("/")[2] + ":")
