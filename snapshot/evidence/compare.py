"""The verdict on a run: how it differs from the evidence, or from another run.

Only `read_expected` looks at the suite. The comparisons themselves touch no file.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from snapshot.evidence.actual import Actual
from snapshot.evidence.diff import Mismatch
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import END, Document, Kind
from snapshot.session.rules import Rules
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario

Expected: TypeAlias = list[tuple[Kind[Any], object, Actual]]  # each with the run in that evidence's edition

# What the model was sent explains what else differs at the same moment, so it comes first.
_SENT = (FailureKind.PROMPT, FailureKind.HEADER, FailureKind.SCHEMAS)


def read_expected(
    scenario: Scenario, actual: Actual, tree: Tree, kinds: Iterable[Kind[Any]] = KINDS
) -> Expected:
    runs = ((kind, kind.as_stored(scenario, actual, tree)) for kind in kinds)
    return [(kind, found, run) for kind, run in runs if (found := kind.read(scenario, run, tree)) is not None]


def differences(scenario: Scenario, expected: Expected) -> list[Failure]:
    """Every way in which the run differs, in the order of the run."""
    found = [timed for kind, evidence, run in expected for timed in kind.compare(scenario, evidence, run)]
    latest = max(min((moment for moment, _ in found), default=END), END)
    found = [timed for timed in found if timed[0] <= latest]
    return [failure for _, failure in sorted(found, key=lambda one: (one[0], one[1].kind not in _SENT))]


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
