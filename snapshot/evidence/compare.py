"""The verdict on a run: how it differs from the evidence, or from another run.

Only `read_expected` and `why_unstorable` look at the suite. The comparisons themselves touch no file.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from snapshot.base.errors import FormatError
from snapshot.evidence import excerpt
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes.calls import Account, Calls
from snapshot.evidence.changes.grouping import Finding, with_changes
from snapshot.evidence.diff import Mismatch
from snapshot.evidence.failure import Failure, FailureKind, Nature
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import IF_ALONE, LAST_RESORT, Document, Kind, Writing
from snapshot.session.rules import Rules
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario

Expected: TypeAlias = list[tuple[Kind[Any], object, Actual]]  # each with the run in that evidence's edition

# What the model was sent explains what else differs at the same moment, so it comes first.
_SENT = (FailureKind.PROMPT, FailureKind.HEADER, FailureKind.SCHEMAS)


def read_expected(
    scenario: Scenario, actual: Actual, tree: Tree, kinds: Iterable[Kind[Any]] = KINDS
) -> Expected:
    runs = ((kind, kind.as_stored(scenario, actual, tree)) for kind in kinds)
    return [(kind, found, run) for kind, run in runs if (found := kind.read(scenario, run, tree)) is not None]


def differences(
    scenario: Scenario, expected: Expected, *, retold: bool = False, whole: bool = False
) -> list[Failure]:
    """Every way in which the run differs, in the order of the run.

    `retold` is for a run in which the model was asked again. With `whole`, no change is cut to an excerpt.
    """
    found = [
        finding
        for kind, evidence, run in expected
        for finding in (kind.compare_retold if retold else kind.compare)(scenario, evidence, run)
    ]
    if not found:
        return []
    found = sorted(_unexplained(found), key=lambda one: (one.moment, one.failure.kind not in _SENT))
    old, new = Account(), Account()
    passages: dict[str, str] = {}
    for kind, evidence, run in expected:
        kind.account(evidence, run, old, new)
        passages |= run.passages
    return with_changes(found, Calls(old, new), partial(excerpt.describe, passages=passages, whole=whole))


def _unexplained(found: list[Finding]) -> list[Finding]:
    """Without what only follows from the rest. Wording explains nothing, so that it can hide nothing."""
    behaviour = [
        seen.place
        for finding in found
        for seen in finding.seen
        if finding.moment < LAST_RESORT and seen.meaning.topic.nature is Nature.BEHAVIOUR
    ]
    is_reshaped = any(one.records and not one.keys for one in behaviour)
    dropped = [LAST_RESORT] * bool(behaviour) + [IF_ALONE] * is_reshaped
    return [finding for finding in found if finding.moment not in dropped]


def why_unstorable(scenario: Scenario, actual: Actual) -> str:
    """What would keep `accept` from taking this run, if anything. A report offers no command that fails."""
    writing = Writing(Tree(scenario.root), Mode.ACCEPT, True, {})
    try:
        for kind in KINDS:
            kind.store(scenario, actual, writing)
    except FormatError as error:
        return f"{error.message}. {error.hint}".strip()
    return ""


def notes(expected: Expected) -> list[str]:
    return [note for kind, evidence, run in expected for note in kind.notes(evidence, run)]


class Disagreement(NamedTuple):
    file: str
    first: Document
    second: Document
    mismatches: list[Mismatch]


def between(first: Actual, second: Actual, rules: Rules) -> Iterator[Disagreement]:
    """The files in which two runs of one scenario differ. A role that one lacks shows in the list of logs."""
    for kind in KINDS:
        later = kind.documents(second, rules)
        for file, document in kind.documents(first, rules).items():
            if file in later and (found := document.mismatches(later[file].content, file)):
                yield Disagreement(file, document, later[file], found)
