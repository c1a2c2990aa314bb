"""Running the checks that need no run. Each entry point reports every fault that it can see."""

from collections.abc import Iterable

from snapshot.base.errors import Fault
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import Guard
from snapshot.suite import details
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import intent, layout
from snapshot.suite.guards.folder import Folder
from snapshot.suite.scenario import Mode, Scenario, Suite

# No mode writes or deletes what these look at, so a run could not put it right.
_ON_INPUT = (
    layout.name_matches_folder,
    intent.spelled_right,
    intent.script_stands_alone,
    layout.input_script,
    intent.children_can_be_told,
    intent.expectations_parse,
    layout.override_presence,
    layout.nothing_unexpected,
    *(guard for kind in KINDS for guard in kind.input_guards),
)
_ON_EVIDENCE = (
    layout.nothing_missing,
    intent.expected_tools_exist,
    *(guard for kind in KINDS for guard in kind.guards),
)
OUTDATED = Fault(
    "the suite's evidence is in an older form",
    "Run `snapshot refresh` once. It needs no key, and leaves what you wrote or recorded as it is.",
)
AWAITS_REFRESH = "its evidence awaits that refresh"
_AUDITS = [guard for kind in KINDS for guard in kind.audits]
_FAMILIES = [family for kind in KINDS for family in kind.families]


def check_inputs(suite: Suite, scenario: Scenario, tree: Tree, mode: Mode) -> list[Fault]:
    """What must hold before `record`, `refresh` or `accept` can bring a scenario up to date."""
    return _run(_ON_INPUT, Folder(suite, scenario, tree, mode, _FAMILIES))


def check_scenario(suite: Suite, scenario: Scenario, tree: Tree) -> list[Fault]:
    """Everything about one scenario, as committed or with new evidence staged."""
    return _of_evidence((), Folder(suite, scenario, tree, Mode.CHECK, _FAMILIES))


def audit_scenario(suite: Suite, scenario: Scenario, tree: Tree) -> list[Fault]:
    """That, and whether its files agree with one another. A replay shows a disagreement as a difference."""
    return _of_evidence(_AUDITS, Folder(suite, scenario, tree, Mode.CHECK, _FAMILIES))


def check_suite(suite: Suite, tree: Tree) -> list[Fault]:
    """What no single scenario can show."""
    return [*layout.orphans(suite, tree), *layout.equal_sidecars(layout.owners(suite), tree)]


def _of_evidence(audits: Iterable[Guard], folder: Folder) -> list[Fault]:
    if details.is_outdated(folder.tree, folder.key):
        return [OUTDATED]
    return _run((*_ON_INPUT, *_ON_EVIDENCE, *audits), folder)


def _run(guards: Iterable[Guard], folder: Folder) -> list[Fault]:
    for guard in guards:
        guard(folder)
    return list(dict.fromkeys(folder.faults))
