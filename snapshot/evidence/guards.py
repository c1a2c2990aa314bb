"""Running the checks that need no run. Each entry point reports every fault that it can see."""

import re
from collections.abc import Iterable

from snapshot.base.errors import Fault
from snapshot.evidence.kinds import KINDS, kinds_of
from snapshot.evidence.kinds.kind import Guard
from snapshot.formats import names
from snapshot.suite import details
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import intent, layout
from snapshot.suite.guards.folder import Folder
from snapshot.suite.scenario import Mode, Scenario, Suite
from snapshot.suite.workspace import EXPECTED

# No mode writes or deletes what these look at, so a run could not put it right.
_ON_INPUT = (
    layout.name_matches_folder,
    intent.spelled_right,
    intent.script_stands_alone,
    intent.extension_is_scripted,
    layout.input_script,
    intent.children_can_be_told,
    intent.expectations_parse,
    layout.override_presence,
    layout.nothing_unexpected,
    layout.each_in_its_folder,
)
_ON_EVIDENCE = (
    layout.nothing_missing,
    intent.expected_tools_exist,
)
OUTDATED = Fault(
    "the suite's evidence is in an older form",
    "Run `snapshot refresh` once. It needs no key, and leaves what you wrote or recorded as it is.",
)
AWAITS_REFRESH = "its evidence awaits that refresh"
_OF_FAMILIES = re.compile("|".join(family.pattern for kind in KINDS for family in kind.families))
_OF_AN_EXTENSION = names.CONVERSATION, names.MCP_TOOLS, names.MCP_CALLS


def check_inputs(suite: Suite, scenario: Scenario, tree: Tree, mode: Mode) -> list[Fault]:
    """What must hold before `record`, `refresh` or `accept` can bring a scenario up to date."""
    tree = Tree(tree.root, tree.staged, superseded(scenario, tree))
    return _run(_on_input(scenario), _folder(suite, scenario, tree, mode))


def check_scenario(suite: Suite, scenario: Scenario, tree: Tree) -> list[Fault]:
    """Everything about one scenario, as committed or with new evidence staged."""
    return _of_evidence((), _folder(suite, scenario, tree, Mode.CHECK))


def audit_scenario(suite: Suite, scenario: Scenario, tree: Tree) -> list[Fault]:
    """That, and whether its files agree with one another. A replay shows a disagreement as a difference."""
    audits = (guard for kind in kinds_of(scenario) for guard in kind.audits)
    return _of_evidence(audits, _folder(suite, scenario, tree, Mode.CHECK))


def check_suite(suite: Suite, tree: Tree) -> list[Fault]:
    """What no single scenario can show."""
    return [*layout.orphans(suite, tree), *layout.equal_sidecars(layout.owners(suite), tree)]


def superseded(scenario: Scenario, tree: Tree) -> list[str]:
    """What was stored before the scenario gained `compositions`, or its composition changed `evidence`.

    It all follows from the script, so it goes when the new evidence is stored.
    """
    key, source = scenario.key, scenario.source
    if not tree.exists(f"{source}/{names.SCRIPT}"):
        return []

    def derived(folder: str) -> list[str]:
        return list(filter(_is_derived, tree.names(folder)))

    found = [f"{source}/{name}" for name in derived(source)] if source != key else []
    if not scenario.composition.stores_all:
        found += (f"{key}/{name}" for name in derived(key) if name not in _OF_AN_EXTENSION)
    elif not scenario.is_pin and {names.MCP_TOOLS} < set(derived(key)) <= set(_OF_AN_EXTENSION):
        found.append(f"{key}/{names.MCP_TOOLS}")
    # Each agent is held to these files until it has a copy of its own.
    others = (
        f"{source}@{name}" for name in scenario.manifest.compositions if name != scenario.composition.name
    )
    if source != key and tree.exists(earlier := f"{source}/{EXPECTED}"):
        found += [earlier] * all(tree.exists(f"{other}/{EXPECTED}") for other in others)
    return found


def _folder(suite: Suite, scenario: Scenario, tree: Tree, mode: Mode) -> Folder:
    return Folder(suite, scenario, tree, mode, [one for kind in kinds_of(scenario) for one in kind.families])


def _on_input(scenario: Scenario) -> list[Guard]:
    return [*_ON_INPUT, *(guard for kind in kinds_of(scenario) for guard in kind.input_guards)]


def _of_evidence(audits: Iterable[Guard], folder: Folder) -> list[Fault]:
    scenario = folder.scenario
    for path in superseded(scenario, folder.tree)[:1]:
        message = f"{path} is no longer compared, since `compositions` or `evidence` has changed"
        return [Fault(message, "Run `snapshot refresh`, which removes it.", scenario.key, path)]
    if details.is_outdated(folder.tree, folder.key):
        return [OUTDATED]
    if mode := _to_store_it_first(folder):  # one fault, where each file of evidence would be missing
        never = Fault(
            f"{scenario.key} has no evidence yet", f"Run `snapshot {mode}` to store it.", scenario.key
        )
        return [*check_inputs(folder.suite, scenario, folder.tree, mode), never]
    own = (guard for kind in kinds_of(scenario) for guard in kind.guards)
    return _run((*_on_input(scenario), *_ON_EVIDENCE, *own, *audits), folder)


def _to_store_it_first(folder: Folder) -> Mode | None:
    """None for a scenario that has some evidence."""
    if folder.scenario.borrows or any(map(_is_derived, folder.names)):
        return None
    return (
        Mode.REFRESH if folder.is_scripted else Mode.RECORD if folder.manifest.recording == "live" else None
    )


def _is_derived(name: str) -> bool:
    return bool(_OF_FAMILIES.fullmatch(name)) or names.is_fixture(name)


def _run(guards: Iterable[Guard], folder: Folder) -> list[Fault]:
    for guard in guards:
        guard(folder)
    return list(dict.fromkeys(folder.faults))
