"""The verdict on a run: how it differs from the evidence, or from another run.

Only `read_expected` looks at the suite. The comparisons themselves touch no file.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

from snapshot.evidence.actual import Actual
from snapshot.evidence.diff import Mismatch
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import Document, Kind
from snapshot.session.rules import Rules
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario

Expected: TypeAlias = list[tuple[Kind[Any], object]]

# What the model was sent explains what else differs at the same moment, so it comes first.
_SENT = (FailureKind.PROMPT, FailureKind.HEADER, FailureKind.SCHEMAS)


def read_expected(
    scenario: Scenario, actual: Actual, tree: Tree, kinds: Iterable[Kind[Any]] = KINDS
) -> Expected:
    return [(kind, found) for kind in kinds if (found := kind.read(scenario, actual, tree)) is not None]


def differences(scenario: Scenario, expected: Expected, actual: Actual) -> list[Failure]:
    """Every way in which the run differs, in the order of the run."""
    found = [timed for kind, evidence in expected for timed in kind.compare(scenario, evidence, actual)]
    return [failure for _, failure in sorted(found, key=lambda one: (one[0], one[1].kind not in _SENT))]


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
