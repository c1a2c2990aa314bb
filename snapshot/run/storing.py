"""Storing runs as evidence: staged, compared, guarded, then moved into place one unit at a time.

A unit is a header class, with every class that shares its sidecars and every scenario that borrows from it.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from snapshot.base.errors import Fault, FormatError
from snapshot.evidence import compare, render, store, workspace
from snapshot.evidence.actual import Actual
from snapshot.evidence.failure import Failure
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.run import explain
from snapshot.run.output import Output
from snapshot.run.results import HELD_BACK, Result
from snapshot.session import names
from snapshot.suite import fixtures, guards
from snapshot.suite.scenario import Pin, Scenario, Suite
from snapshot.suite.tree import Tree


def as_failure(fault: Fault) -> Failure:
    return Failure("guard", fault.message, fault.hint, file=fault.file, line=fault.line)


def units(suite: Suite, keys: Iterable[str]) -> list[list[Scenario]]:
    leader = {key: key for key in suite.scenarios}

    def find(key: str) -> str:
        while leader[key] != key:
            leader[key] = key = leader[leader[key]]
        return key

    for scenario in suite.scenarios.values():
        pin = scenario.pin
        for other in (pin.key, pin.prompt_owner, pin.schemas_owner, scenario.fixture_owner):
            leader[find(scenario.key)] = find(other)
    grouped: dict[str, list[Scenario]] = {}
    for key in keys:
        grouped.setdefault(find(key), []).append(suite.scenarios[key])
    return list(grouped.values())


@dataclass
class _Unit:
    suite: Suite
    scenarios: list[Scenario]
    output: Output
    mode: str
    new_workspaces: Collection[str]
    files: dict[str, bytes] = field(default_factory=dict)
    folders: dict[str, list[WorkspaceEntry]] = field(default_factory=dict)
    failures: dict[str, list[Failure]] = field(default_factory=dict)
    _sidecars: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # path -> a pin, and its bytes

    def prepare(self) -> None:
        """Each run is read once to stage it and once to check it, so that only one is in memory."""
        for step in (self._stage, self._check):
            for scenario in self.scenarios:
                try:
                    found = step(scenario, self.output.read_actual(scenario.key))
                except FormatError as error:
                    found = [explain.failure(error)]
                if found:
                    self.failures[scenario.key] = found
            if self.failures:
                return
        before = guards.check_suite(self.suite, Tree(self.suite.root))
        for fault in guards.check_suite(self.suite, self._staged()):
            if fault not in before:
                mine = any(scenario.key == fault.key for scenario in self.scenarios)
                self.failures.setdefault(fault.key if mine else self.scenarios[0].key, []).append(
                    as_failure(fault)
                )

    def _stage(self, scenario: Scenario, actual: Actual) -> list[Failure]:
        tree, key = Tree(self.suite.root), scenario.key
        new = {
            f"{key}/{name}": data
            for name, data in render.own_files(scenario, actual, tree, self.mode).items()
        }
        for path, data in (
            render.class_sidecars(scenario, actual, self.mode).items() if scenario.is_pin else ()
        ):
            first, known = self._sidecars.setdefault(path, (key, data))
            if known != data:
                hint = (
                    "They no longer have the same content. Drop the source from the borrower's snapshot.yml."
                )
                return [Failure("guard", f"shared snapshot {path} diverged between {first} and {key}", hint)]
            if path.rpartition("/")[0] == key:
                new[path] = data
        self.files |= {path: data for path, data in new.items() if not render.is_unchanged(tree, path, data)}
        if self._replaces_workspace(scenario, actual):
            self.folders[f"{key}/{workspace.EXPECTED}"] = workspace.as_stored(actual.workspace)
        return []

    def _replaces_workspace(self, scenario: Scenario, actual: Actual) -> bool:
        folder = scenario.folder / workspace.EXPECTED
        if not scenario.manifest.workspace_final or not folder.is_dir():
            return scenario.manifest.workspace_final
        # It is evidence independent of the agent, so a refresh must not simply agree with the agent.
        allowed = self.mode == "record" or scenario.key in self.new_workspaces
        return allowed and bool(compare.final_workspace(scenario, actual))

    def _staged(self) -> Tree:
        inside = {
            f"{folder}/{entry.path}": b"" for folder, entries in self.folders.items() for entry in entries
        }
        return Tree(self.suite.root, {**self.files, **inside})

    def _check(self, scenario: Scenario, actual: Actual) -> list[Failure]:
        tree = self._staged()
        new_workspace = f"{scenario.key}/{workspace.EXPECTED}" in self.folders
        pin = scenario.pin
        try:
            if any(role.schemas for role in actual.roles):
                fixtures.read_pinned(tree, pin)
        except FormatError as error:
            return [Failure("guard", error.message, f"{pin.key} pins this class. Select it too.")]
        failures = compare.compare(scenario, actual, tree, new_workspace=new_workspace)
        return failures or [as_failure(fault) for fault in guards.check_scenario(self.suite, scenario, tree)]


def store_all(
    suite: Suite,
    results: Mapping[str, Result],
    output: Output,
    mode: str,
    new_workspaces: Collection[str] = (),
) -> list[str]:
    """Store every unit in which all is well, and amend `results`. Returns notes for the report.

    `new_workspaces` are the keys whose `workspace.expected/` may be replaced outside a recording.
    """
    notes: list[str] = []
    for scenarios in units(suite, results):
        unit = _Unit(suite, scenarios, output, mode, new_workspaces)
        if all(results[scenario.key].status == "passed" for scenario in scenarios):
            pins = {scenario.pin for scenario in suite.scenarios.values()}
            before = {
                pin: _pinned(suite, pin)
                for pin in pins
                if any(s.key in (pin.key, pin.prompt_owner, pin.schemas_owner) for s in scenarios)
            }
            unit.prepare()
            if not unit.failures and _commit(unit, results):
                changed = {pin for pin, old in before.items() if old != _pinned(suite, pin)}
                notes += _stale(suite, changed, unit, results)
        _amend(unit, results)
    return notes


def _pinned(suite: Suite, pin: Pin) -> fixtures.Pinned | None:
    try:
        return fixtures.read_pinned(Tree(suite.root), pin)
    except FormatError:
        return None


def _commit(unit: _Unit, results: Mapping[str, Result]) -> bool:
    try:
        store.commit(unit.suite.root, {**unit.files, **unit.folders})
    except (OSError, FormatError) as error:
        detail = explain.os_problem(error) if isinstance(error, OSError) else error.message
        failure = Failure("write", f"the evidence could not be stored: {detail}", "The suite is as it was.")
        unit.failures = {scenario.key: [failure] for scenario in unit.scenarios}
        return False
    for path in (*unit.files, *unit.folders):
        results[path.rpartition("/")[0]].written.append(path)
    return True


def _stale(suite: Suite, changed: set[Pin], unit: _Unit, results: Mapping[str, Result]) -> list[str]:
    rewritten = {folder for folder, _, name in (p.rpartition("/") for p in unit.files) if names.parse(name)}
    others = [scenario for scenario in suite.scenarios.values() if scenario.key not in results]
    stale = {
        "A pin": [s.key for s in others if s.pin in changed],
        "A borrowed fixture": [
            s.key for s in others if s.pin not in changed and s.fixture_owner in rewritten
        ],
    }
    return [
        f"{what} changed, so these scenarios are now stale; refresh them: {', '.join(keys)}"
        for what, keys in stale.items()
        if keys
    ]


def _amend(unit: _Unit, results: Mapping[str, Result]) -> None:
    members = [results[scenario.key] for scenario in unit.scenarios]
    for result in members:
        if result.key in unit.failures:
            result.status, result.failures = "failed", unit.failures[result.key]
    blocker = next((result for result in members if result.status != "passed"), None)
    for result in members:
        if blocker and result.status == "passed":
            why = "failed" if blocker.status == "failed" else "did not run"
            result.status = "skipped"
            result.skip_reason = f"{HELD_BACK} {blocker.key} {why}, and a header class is stored whole"
