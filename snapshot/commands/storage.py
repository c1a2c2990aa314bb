"""Storing runs as evidence: staged, compared, guarded, then moved into place one unit at a time.

A unit is a header class, with every class that shares its sidecars and every scenario that borrows from it.
A scenario that fails is left out of its unit, and so is each that cannot do without its new files.
"""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.errors import FormatError, os_problem
from snapshot.base.failure import Failure, FailureKind
from snapshot.checks import diagnosis
from snapshot.evidence import comparison, guards, leaks, store
from snapshot.evidence.actual import Actual
from snapshot.evidence.kinds import DETAILS, conversation, kinds_of
from snapshot.evidence.kinds.details import with_outlines
from snapshot.evidence.kinds.kind import Files, Part, Writing
from snapshot.formats import context, names, sidecars
from snapshot.results import recordings
from snapshot.results.output import Output
from snapshot.results.result import Result, Status
from snapshot.suite import details, fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import layout
from snapshot.suite.scenario import Mode, Pin, Scenario, Suite

Stale: TypeAlias = dict[str, str]  # a scenario that was left behind, and what changed under it


class _Holders:
    """Which pins hold each prompt and list of tools, so that storing one class need not read all others."""

    def __init__(self, suite: Suite) -> None:
        self._tree = Tree(suite.root)
        self.texts = {
            name: {key: _own_text(self._tree, f"{key}/{name}") for key in suite.scenarios if key in owners}
            for name, owners in layout.owners(suite).items()
        }

    def among(self, paths: Iterable[str]) -> list[tuple[str, str]]:
        """The key and name of each that is such a sidecar."""
        return [(key, name) for key, name in map(posixpath.split, paths) if key in self.texts.get(name, ())]

    def read_again(self, paths: Iterable[str]) -> None:
        for key, name in self.among(paths):
            self.texts[name][key] = _own_text(self._tree, f"{key}/{name}")

    def of(self, name: str, text: str) -> list[str]:
        """In the suite's order."""
        return [key for key, held in self.texts[name].items() if held and held == text]


def _own_text(tree: Tree, path: str) -> str:
    """Empty for a sidecar that is missing, or that stands for another."""
    with suppress(FormatError):
        return "" if sidecars.same_as(text := tree.text(path)) else text
    return ""


def units(suite: Suite, keys: Iterable[str]) -> list[list[Scenario]]:
    leader = {key: key for key in suite.scenarios}

    def find(key: str) -> str:
        while leader[key] != key:
            leader[key] = key = leader[leader[key]]
        return key

    for scenario in suite.scenarios.values():
        for other in (*scenario.pin.owners, scenario.fixture_owner):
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
    mode: Mode
    holders: _Holders
    new_workspaces: Collection[str]
    parts: Mapping[str, Part]  # for the scenarios that are not stored whole
    files: Files = field(default_factory=dict)
    removed: dict[str, str] = field(default_factory=dict)  # path -> the key whose new evidence supersedes it
    failures: dict[str, list[Failure]] = field(default_factory=dict)
    replaced: dict[str, list[Failure]] = field(default_factory=dict)
    _shared: dict[str, tuple[str, object]] = field(default_factory=dict)  # path -> a pin, and its content

    def prepare(self) -> None:
        """Each run is read once to stage it and once to check it, so that only one is in memory."""
        self._each(self._stage)
        if self.failures:
            return
        self._share_sidecars()
        if self.parts:
            self._derive(
                lambda one, actual, tree: conversation.retold(one, actual, tree, self.parts[one.key])
            )
        if any(one.composition.rules.digest and one.composition.stores_all for one in self.scenarios):
            self._derive(with_outlines)
        self._each(partial(self._check, staged := self._staged()))
        if not self.failures:
            self._check_sidecars(staged)

    def has_pinned_context(self, scenario: Scenario) -> bool:
        """Otherwise its pin is about to have another, and what it cites of this one would be lost."""
        with suppress(FormatError):
            pinned = fixtures.read_context(Tree(self.suite.root), scenario.context_owner)
            logs = self.output.read_actual(scenario.key).logs[:1]
            return all({*pinned} <= {*context.passages(one)} for one in logs)
        return False

    def _check_sidecars(self, staged: Tree) -> None:
        """Of the checks on a whole suite, storing can fail only this, and only by what it writes."""
        among: dict[str, set[str]] = {}
        for key, name in self.holders.among(self.files):
            alike = self.holders.of(name, _own_text(staged, f"{key}/{name}"))
            among.setdefault(name, set()).update([key], alike)
        before = list(layout.equal_sidecars(among, Tree(self.suite.root)))
        for fault in layout.equal_sidecars(among, staged):
            if fault not in before:
                mine = any(scenario.key == fault.key for scenario in self.scenarios)
                self.failures.setdefault(fault.key if mine else self.scenarios[0].key, []).append(
                    Failure.of_fault(fault)
                )

    def _each(self, step: Callable[[Scenario, Actual], list[Failure]]) -> None:
        # A pin comes first, since the fixtures of its class cite its context.
        for scenario in sorted(self.scenarios, key=lambda one: not one.is_pin):
            try:
                found = step(scenario, self.output.read_actual(scenario.key))
            except FormatError as error:
                found = [diagnosis.failure(error)]
            if found:
                self.failures[scenario.key] = found

    def _stage(self, scenario: Scenario, actual: Actual) -> list[Failure]:
        tree, key = Tree(self.suite.root), scenario.key
        writing = Writing(tree, self.mode, key in self.new_workspaces, self.files)
        part, before = self.parts.get(key), len(self.files)
        made: Files = {}
        for kind in kinds_of(scenario):
            made |= (
                kind.store_part(scenario, actual, writing, part)
                if part
                else kind.store(scenario, actual, writing)
            )
        for path, data in made.items():
            if scenario.is_pin:  # only pins share files
                first, known = self._shared.setdefault(path, (key, data))
                if known != data:
                    hint = "They now differ. Drop the source from the borrower's snapshot.yml."
                    message = f"shared snapshot {path} diverged between {first} and {key}"
                    return [Failure(FailureKind.GUARD, message, hint)]
            if path.rpartition("/")[0] == key and not (
                isinstance(data, bytes) and _is_unchanged(tree, path, data)
            ):
                self.files[path] = data
        if len(self.files) > before and (leak := leaks.in_evidence(scenario, actual)):
            return [leaks.failure(leak)]
        superseded = guards.superseded(scenario, tree)
        spent = filter(tree.exists, [f"{key}/{names.SESSION_RESULTS}"])
        self.removed |= dict.fromkeys([*superseded, *spent], key)
        if self.files and not (part or superseded):
            self.replaced[key] = _replaced(scenario, actual, tree, self.mode)
        return []

    def _derive(self, make: Callable[[Scenario, Actual, Tree], Mapping[str, bytes]]) -> None:
        """Stage the files that are made from those staged so far."""
        tree = self._staged()

        def step(scenario: Scenario, actual: Actual) -> list[Failure]:
            for path, data in make(scenario, actual, tree).items():
                self._put(path, data)
            return []

        self._each(step)

    def _put(self, path: str, data: bytes) -> None:
        self.files.pop(path, None)
        self.files |= {} if _is_unchanged(Tree(self.suite.root), path, data) else {path: data}

    def _share_sidecars(self) -> None:
        """A pin whose prompt or tools equal another's names that pin, in place of a second copy."""
        stored = Tree(self.suite.root)
        for name, owners in self.holders.texts.items():
            owned = (f"{one.key}/{name}" for one in self.scenarios if one.key in owners)
            mine = dict.fromkeys(path for path in owned if path in self._shared)
            first: dict[bytes, str] = {}
            # The pin that holds the file today keeps it.
            for path in sorted(mine, key=lambda path: not _own_text(stored, path)):
                data = self._shared[path][1]
                assert isinstance(data, bytes)
                held = (f"{key}/{name}" for key in self.holders.of(name, data.decode()))
                holder = first.setdefault(data, next((one for one in held if one not in mine), path))
                data = data if holder == path else sidecars.write_same_as(posixpath.dirname(holder)).encode()
                self._put(path, data)

    def _staged(self) -> Tree:
        staged: dict[str, bytes] = {}
        for path, data in self.files.items():
            staged |= {path: data} if isinstance(data, bytes) else {f"{path}/{e.path}": b"" for e in data}
        return Tree(self.suite.root, staged, self.removed)

    def _check(self, tree: Tree, scenario: Scenario, actual: Actual) -> list[Failure]:
        pin = scenario.pin
        try:
            if actual.stores_all and any(role.schemas for role in actual.roles):
                fixtures.read_pinned(tree, pin)
        except FormatError as error:
            return [Failure(FailureKind.GUARD, error.message, f"{pin.key} pins this class. Select it too.")]
        failures = comparison.differences(scenario, comparison.read_expected(scenario, actual, tree), actual)
        if part := self.parts.get(scenario.key):
            failures = [failure for failure in failures if failure.file in part.files]
        return failures or [*map(Failure.of_fault, guards.check_scenario(self.suite, scenario, tree))]


def _replaced(scenario: Scenario, actual: Actual, tree: Tree, mode: Mode) -> list[Failure]:
    """How the run differs from the evidence that it is about to replace, if there is any."""
    with suppress(FormatError):
        is_outdated = details.is_outdated(tree, scenario.key)  # its details would all seem new
        kinds = [kind for kind in kinds_of(scenario) if not (is_outdated and kind is DETAILS)]
        expected = comparison.read_expected(scenario, actual, tree, kinds)
        return comparison.differences(scenario, expected, actual, retold=mode is Mode.RECORD)
    return []


def _with_the_rest(key: str, failures: list[Failure], replaced: list[Failure]) -> list[Failure]:
    """Accepting these would store the whole run, so every other change of it stands beneath the first."""
    if not all(failure.changes for failure in failures):
        return failures
    shown, lead = {one.id for failure in failures for one in failure.changes}, failures[0].changes[0].gist
    rest = (
        replace(f, changes=tuple(one for one in f.changes if one.owner == key and one.id not in shown))
        for f in replaced
    )
    return [
        replace(f, changes=tuple(replace(one, follows=lead * (one.gist != lead)) for one in f.changes))
        for f in (*failures, *rest)
        if f.changes
    ]


def _is_unchanged(tree: Tree, path: str, data: bytes) -> bool:
    """Whether the file already says this. Line ends and JSON spacing are not evidence, so they may stay."""
    try:
        if path.endswith(".jsonl"):
            old = [value for _, value in fixtures.read_lines(tree, path)]
            return jsonio.same(old, [jsonio.loads(line) for line in data.split(b"\n") if line])
        return tree.text(path) == data.decode()
    except FormatError:
        return False


def needs(scenario: Scenario) -> list[str]:
    """The others whose files it is compared with."""
    return sorted({*scenario.pin.owners, scenario.fixture_owner} - {scenario.key})


class _Sorted(NamedTuple):
    unit: _Unit  # those that can be stored, staged
    failed: dict[str, list[Failure]]
    waiting: dict[str, str]  # for which other scenario


def _sorted_out(
    scenarios: list[Scenario], results: Mapping[str, Result], make: Callable[[list[Scenario]], _Unit]
) -> _Sorted:
    failed: dict[str, list[Failure]] = {}
    waiting: dict[str, str] = {}
    out = {one.key for one in scenarios if results[one.key].status is not Status.PASSED}
    while True:
        unit = make([one for one in scenarios if one.key not in out])
        unit.prepare()
        for one in unit.scenarios:
            blocker = next((key for key in needs(one) if key in out), "")
            if blocker and (one.key in unit.failures or not unit.has_pinned_context(one)):
                waiting[one.key] = blocker
            elif own := unit.failures.get(one.key):
                failed[one.key] = (
                    own
                    if unit.mode is Mode.ACCEPT
                    else _with_the_rest(one.key, own, unit.replaced.get(one.key, []))
                )
        if out >= {*failed, *waiting}:
            return _Sorted(unit, failed, waiting)
        out |= {*failed, *waiting}


def would_change(
    suite: Suite, results: Mapping[str, Result], output: Output, among: Collection[str]
) -> set[str]:
    """The keys whose runs a refresh would write or refuse, in the units that hold one of `among`."""
    found: set[str] = set()
    holders = _Holders(suite)
    for scenarios in (unit for unit in units(suite, results) if any(one.key in among for one in unit)):
        unit, failed, waiting = _sorted_out(
            scenarios, results, lambda own: _Unit(suite, own, output, Mode.REFRESH, holders, (), {})
        )
        found.update(failed, waiting, map(posixpath.dirname, unit.files))
    return found


def store_all(
    suite: Suite, results: Mapping[str, Result], output: Output, mode: Mode, new_workspaces: Collection[str]
) -> list[str]:
    """Returns notes for the report."""
    return notes(suite, results, store_units(suite, results, output, mode, new_workspaces))


def store_units(
    suite: Suite,
    results: Mapping[str, Result],
    output: Output,
    mode: Mode,
    new_workspaces: Collection[str],
    parts: Mapping[str, Part] | None = None,
) -> Stale:
    """Store all that is well, and amend `results`.

    `new_workspaces` are the keys whose `workspace.expected/` may be replaced. With `parts`, which has
    every key, only those are stored.
    """
    stale: Stale = {}
    holders, left = _Holders(suite), _left_behind(suite, results)
    for scenarios in units(suite, results):
        unit, failed, waiting = _sorted_out(
            scenarios,
            results,
            lambda own: _Unit(suite, own, output, mode, holders, new_workspaces, parts or {}),
        )
        others = {one.key: one for scenario in unit.scenarios for one in left.get(scenario.key, ())}
        before = {pin: _pinned(suite, pin) for pin in {one.pin for one in others.values()}}
        for key, failures in failed.items():
            results[key].status, results[key].failures = Status.FAILED, failures
        for key, blocker in waiting.items():
            why = "failed" if results[blocker].status is Status.FAILED else "was not stored"
            results[key].status, results[key].held_back = Status.SKIPPED, True
            results[key].skip_reason = f"not stored: it needs the new files of {blocker}, which {why}"
        if unit.scenarios and _commit(unit, results):
            holders.read_again(unit.files)
            changed = {pin for pin, old in before.items() if old != _pinned(suite, pin)}
            stale |= _stale(others.values(), changed, unit)
    return stale


def notes(suite: Suite, results: Mapping[str, Result], stale: Stale) -> list[str]:
    lines = [
        f"{what} changed, so these scenarios may be stale; replay them: "
        + ", ".join(key for key in stale if stale[key] == what)
        for what in dict.fromkeys(stale.values())
    ]
    return lines + _known_faults(suite, [key for key in results if results[key].status is Status.PASSED])


def _known_faults(suite: Suite, keys: list[str]) -> list[str]:
    found: dict[str, list[str]] = {}
    for key in keys:
        for fault in details.usable(Tree(suite.root), key).faults:
            found.setdefault(fault, []).append(key)
    lines = ["These faults of the agent are stored as known, so a replay allows them:"]
    for fault, (first, *more) in found.items():
        lines.append(f"  {fault} ({first}{f' and {len(more)} more' if more else ''})")
    return ["\n".join(lines)] if found else []


def _pinned(suite: Suite, pin: Pin) -> fixtures.Pinned | None:
    try:
        return fixtures.read_pinned(Tree(suite.root), pin)
    except FormatError:
        return None


def _commit(unit: _Unit, results: Mapping[str, Result]) -> bool:
    """The results are marked first, since Ctrl-C may come at any moment after the files have moved."""
    try:
        _mark_results(unit, results, is_stored=True)
        store.commit(unit.suite.root, {**unit.files, **dict.fromkeys(unit.removed)})
    except KeyboardInterrupt:
        _mark_results(unit, results, store.holds(unit.suite.root, unit.files))
        raise
    except (OSError, FormatError) as error:
        _mark_results(unit, results, is_stored=False)
        detail = os_problem(error) if isinstance(error, OSError) else error.message
        failure = Failure(
            FailureKind.WRITE, f"the evidence could not be stored: {detail}", "The suite is as it was."
        )
        for result in (results[scenario.key] for scenario in unit.scenarios):
            result.status, result.failures = Status.FAILED, [failure]
        return False
    for scenario in (one for one in unit.scenarios if results[one.key].spent is not None):
        recordings.discard(scenario)
    return True


def _mark_results(unit: _Unit, results: Mapping[str, Result], is_stored: bool) -> None:
    for scenario in unit.scenarios:
        result = results[scenario.key]
        result.is_stored, result.written = is_stored, []
        changes = (change for failure in unit.replaced.get(scenario.key, []) for change in failure.changes)
        result.stored = [change.headline for change in changes] * is_stored
    for path in unit.files if is_stored else ():
        results[posixpath.dirname(path)].written.append(path)
    for path, key in unit.removed.items() if is_stored else ():
        results[key].written.append(path)


def _left_behind(suite: Suite, stored: Collection[str]) -> dict[str, list[Scenario]]:
    """The scenarios that are not being stored, by each key whose files they are compared with."""
    found: dict[str, list[Scenario]] = {}
    for scenario in (one for one in suite.scenarios.values() if one.key not in stored):
        for key in {*scenario.pin.owners, scenario.fixture_owner}:
            found.setdefault(key, []).append(scenario)
    return found


def _stale(others: Iterable[Scenario], changed: set[Pin], unit: _Unit) -> Stale:
    rewritten = {folder for folder, _, name in (p.rpartition("/") for p in unit.files) if names.parse(name)}
    return {
        one.key: "A pin" if one.pin in changed else "A borrowed fixture"
        for one in sorted(others, key=lambda one: one.key)
        if one.pin in changed or one.fixture_owner in rewritten
    }
