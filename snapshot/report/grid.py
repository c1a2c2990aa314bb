"""The variants of `explore` by kind and story, and the `known` entries that none of them showed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from snapshot.base.failure import Standing, labelled
from snapshot.report.model import Verdict
from snapshot.results.result import Plan, Status

SIGNS = {"passed": "✓", "failed": "✗", "known": "!", "skipped": "·"}  # so that no outcome rests on colour


class Mark(NamedTuple):
    verdict: Verdict
    outcome: str  # a status, or `known`


class Row(NamedTuple):
    family: str
    kind: str
    cells: list[list[Mark]]  # one for each story


class Grid(NamedTuple):
    stories: list[str]
    rows: list[Row]


def of(verdicts: Sequence[Verdict]) -> Grid:
    stories = list(dict.fromkeys(one.cell.story for one in verdicts if one.cell))
    rows: dict[str, Row] = {}
    for verdict in sorted(verdicts, key=lambda one: one.cell.row if one.cell else 0):
        if cell := verdict.cell:
            row = rows.setdefault(cell.kind, Row(cell.family, cell.kind, [[] for _ in stories]))
            is_known = any(one.standing is Standing.KNOWN for one in verdict.findings)
            outcome = "known" if is_known and verdict.status is Status.PASSED else verdict.status.value
            row.cells[stories.index(cell.story)].append(Mark(verdict, outcome))
    return Grid(stories, list(rows.values()))


def unseen_known(plans: Sequence[Plan], verdicts: Sequence[Verdict]) -> Iterator[str]:
    """Only a whole run can tell."""
    ran = {one.key for one in verdicts if one.cell}
    if not plans or any(plan.interrupted or not ran >= set(plan.selection) for plan in plans):
        return
    for name, entries in plans[0].known.items():
        own = [one for one in verdicts if one.composition == name]
        seen = {(finding.rule, finding.subject) for one in own for finding in one.findings}
        unseen = [one for one in entries if not any(one.covers(*pair) for pair in seen)]
        if not any(one.cell and one.cell.kind == "crlf" and one.status is not Status.SKIPPED for one in own):
            unseen = [
                one for one in unseen if not one.rule.startswith("edit-")
            ]  # it was made to edit nothing
        if unseen and any(one.status is Status.PASSED for one in own):
            labels = ", ".join(labelled(one.rule, one.subject) for one in unseen)
            yield (
                f"No variant shows these `known` entries of {name}: {labels}. "
                "If no scenario of yours needs one, it can go."
            )
