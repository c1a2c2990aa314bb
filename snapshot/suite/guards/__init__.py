"""The checks that need no run. Each entry point reports every fault that it can see.

A guard is a function of one `Folder`. To add one, write it, list it below and provoke it in a test.
"""

from collections.abc import Callable, Iterable

from snapshot.base.errors import Fault
from snapshot.suite.guards import across, inventory, layout, pins, storage, workspace
from snapshot.suite.guards.folder import Folder
from snapshot.suite.scenario import Scenario, Suite
from snapshot.suite.tree import Tree

# No mode writes or deletes what these look at, so a run could not put it right.
_INPUT_GUARDS = (
    layout.name_matches_folder,
    layout.input_script,
    layout.override_presence,
    layout.nothing_unexpected,
    inventory.borrowed_source,
    inventory.has_fixture,
    inventory.retained_generation,
    inventory.script_derives,
    workspace.seed,
    workspace.expected_is_declared,
)
_EVIDENCE_GUARDS = (
    layout.nothing_missing,
    layout.outputs_parse,
    inventory.older_generations,
    storage.stored_form,
    pins.pinning_fixture,
    pins.class_sidecars,
    pins.child_sidecars,
    workspace.expected_state,
)


def check_inputs(suite: Suite, scenario: Scenario, tree: Tree, mode: str) -> list[Fault]:
    """What must hold before `record`, `refresh` or `accept` can bring a scenario up to date."""
    return _run(_INPUT_GUARDS, Folder(suite, scenario, tree, mode))


def check_scenario(suite: Suite, scenario: Scenario, tree: Tree) -> list[Fault]:
    """Everything about one scenario, as committed or with new evidence staged."""
    return _run((*_INPUT_GUARDS, *_EVIDENCE_GUARDS), Folder(suite, scenario, tree))


def check_suite(suite: Suite, tree: Tree) -> list[Fault]:
    """What no single scenario can show."""
    return [*across.orphans(suite, tree), *across.equal_sidecars(suite, tree)]


def _run(guards: Iterable[Callable[[Folder], None]], folder: Folder) -> list[Fault]:
    for guard in guards:
        guard(folder)
    return list(dict.fromkeys(folder.faults))
