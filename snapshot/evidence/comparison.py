"""The verdict on a run: how it differs from the evidence, or from another run.

Only `read_expected` and `why_unstorable` look at the suite. The comparisons themselves touch no file.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure, FailureKind, Nature
from snapshot.evidence import excerpt, leaks
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning, rewording
from snapshot.evidence.changes.calls import Account, Calls
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch, with_changes
from snapshot.evidence.diff import Mismatch
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import IF_ALONE, LAST_RESORT, Document, Kind, Writing
from snapshot.formats.rules import Rules
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario

Expected: TypeAlias = list[tuple[Kind[Any], object]]

# What the model was sent explains what else differs at the same moment, so it comes first.
_SENT = (FailureKind.PROMPT, FailureKind.HEADER, FailureKind.SCHEMAS)


def read_expected(
    scenario: Scenario, actual: Actual, tree: Tree, kinds: Iterable[Kind[Any]] = KINDS
) -> Expected:
    return [(kind, found) for kind in kinds if (found := kind.read(scenario, actual, tree)) is not None]


def differences(
    scenario: Scenario, expected: Expected, actual: Actual, *, retold: bool = False, whole: bool = False
) -> list[Failure]:
    """Every way in which the run differs, in the order of the run.

    `retold` is for a run in which the model was asked again. With `whole`, no change is cut to an excerpt.
    """
    found = [
        finding
        for kind, evidence in expected
        for finding in (kind.compare_retold if retold else kind.compare)(scenario, evidence, actual)
    ]
    if not found:
        return []
    old, new = Account(), Account()
    for kind, evidence in expected:
        kind.account(evidence, actual, old, new)
    found = [_with_true_wording(one, actual, old) for one in found]
    found = sorted(_unexplained(found), key=lambda one: (one.moment, one.failure.kind not in _SENT))
    describe = partial(excerpt.describe, passages=actual.passages, whole=whole)
    return with_changes(found, Calls(old, new), describe)


def _with_true_wording(finding: FileMismatch, actual: Actual, stored: Account) -> FileMismatch:
    """Prose that has lost text or gained data is behaviour, wherever it stands."""
    prose = [one.place for one in finding.seen if one.meaning.topic.is_prose]
    judge = rewording.Judge(prose, actual.passages, stored.outlines)

    def judged(seen: ExplainedMismatch) -> ExplainedMismatch:
        objection = judge.objection(seen.place) if seen.meaning.topic.is_prose else ""
        return seen._replace(meaning=meaning.beyond_wording(seen.meaning, objection)) if objection else seen

    return finding._replace(seen=list(map(judged, finding.seen)))


def _unexplained(found: list[FileMismatch]) -> list[FileMismatch]:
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
    leak = leaks.in_evidence(scenario, actual)
    return leak and f"it holds {leak}"


def notes(expected: Expected, actual: Actual) -> list[str]:
    return [note for kind, evidence in expected for note in kind.notes(evidence, actual)]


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
