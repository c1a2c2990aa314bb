"""The session logs: one fixture for each role, which is the expectation and also the model's script."""

import re
from contextlib import suppress

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure, FailureKind, Topic, Where
from snapshot.base.jsonio import Json
from snapshot.base.text import counted
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import events, meaning, outline
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch
from snapshot.evidence.kinds import kind
from snapshot.evidence.kinds.kind import Check, Document, Files, Form, Kind, Part, Writing
from snapshot.formats import context, diff, excerpt, log, names, normalise
from snapshot.formats.diff import Mismatch
from snapshot.formats.log import Log
from snapshot.formats.names import FixtureName
from snapshot.formats.rules import Rules
from snapshot.suite import details, fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import copies, inventory
from snapshot.suite.guards.folder import Family, Folder
from snapshot.suite.scenario import Mode, Scenario

_ROLES_HINT = "Record the scenario again, or add or delete a child fixture."
_NO_SESSION = {"type": "session", "version": log.LATEST, "id": "{{session:1}}", "createdAt": 0}
_NO_SESSION |= {"cwd": "{{cwd}}", "isSeeded": False, "delegationDepth": 0}


def _writers(folder: Folder) -> list[str]:
    if not folder.scenario.retained:
        return []
    if not folder.selected:  # the roles are unknown, which is another guard's finding
        return [name for name in folder.names if name.startswith("writer.")]
    return [names.writer(fixture.role) for fixture in folder.selected]


_WRITERS = Family(
    r"writer(\.[0-9]+)?\.expected\.jsonl",
    _writers,
    "{key}: native writer oracle inventory",
    "declare `sessionFormat`; a retained scenario has one writer file for each role",
)


_CONTEXT = Family(
    re.escape(names.CONTEXT),
    lambda folder: [names.CONTEXT] * (folder.scenario.is_pin and names.CONTEXT in folder.names),
    "{key}/{file} belongs only to a pin",
    "move it to the pin of this class",
)


class Logs(Kind[dict[str, Log]]):
    families = (_WRITERS, _CONTEXT)
    input_guards = (
        inventory.borrowed_source,
        inventory.has_fixture,
        inventory.retained_generation,
        inventory.script_derives,
    )
    guards = (inventory.older_generations, inventory.stored_form)
    audits = (copies.replies_agree, inventory.citations_resolve)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> dict[str, Log] | None:
        if not actual.has_model_turn and details.is_bare(tree, scenario):
            return None  # the shared format gives such a scenario a bare header, whatever it logs
        key = scenario.fixture_owner
        selected = fixtures.inventory(tree, key)
        if scenario.retained:
            paths = [f"{key}/{names.writer(name.role)}" for name in selected]
            logs = {path: log.parse(tree.text(path), path) for path in paths}
        else:
            logs = {f"{key}/{name}": fixtures.read_log(tree, key, name) for name in selected}
        pinned = fixtures.read_context(tree, scenario.context_owner)
        return {path: context.written_out(one, pinned) for path, one in logs.items()}

    def compare(self, scenario: Scenario, expected: dict[str, Log], actual: Actual) -> list[FileMismatch]:
        borrowed = f"It borrows that fixture, so refresh {scenario.fixture_owner} with it." * scenario.borrows
        live = _logs(scenario, actual, list(expected.values()))
        for (path, old), new in zip(expected.items(), live, strict=False):
            if old.version != new.version:
                message = f"{path} is session format v{old.version}, but the agent writes v{new.version}"
                hint = borrowed or "Run `snapshot refresh`: it adds the new generation beside the old one."
                title = f"The session log has format v{new.version}, and had v{old.version}"
                place = Mismatch(Where("session format"), old.version, new.version)
                seen = [_of_all(scenario, live, place, title), *_outlined(scenario, expected, live, True)]
                failure = Failure(FailureKind.LOG, message, hint, file=path, line=1)
                return [FileMismatch(kind.BEFORE_ANY_TURN, failure, seen)]
        found: list[FileMismatch] = []
        rules = scenario.composition.rules
        differences = mismatches(list(expected.values()), live, rules)
        for role, ((path, old), places) in enumerate(zip(expected.items(), differences, strict=False)):
            if not places:
                continue
            message = scenario.profile.log_mismatch.format(path=path, name=path.rpartition("/")[2])
            moment = kind.in_log(live, role, max(0, places[0].position - 1))
            means = events.Events(role, old, live[role], rules.prompt_fields, actual.revealed)
            check = Check(FailureKind.LOG, message, means, moment, borrowed)
            found += check.of(places, path, actual, [1, *old.lines])
        counts = list(diff.leaves(len(expected), len(live), "session logs"))
        message = "this scenario must persist one log per session fixture"
        return found + [
            FileMismatch(kind.END, failure, _counted(scenario, expected, live))
            for failure in excerpt.failures(FailureKind.LOG, message, counts, hint=_ROLES_HINT)
        ]

    def compare_retold(
        self, scenario: Scenario, expected: dict[str, Log], actual: Actual
    ) -> list[FileMismatch]:
        live = _logs(scenario, actual, list(expected.values()))
        seen = _outlined(scenario, expected, live, False) if expected else []
        failure = Failure(
            FailureKind.LOG, "the new recording goes another way", file=next(iter(expected), "")
        )
        return [FileMismatch(kind.BEFORE_ANY_TURN, failure, seen)] if seen else []

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        return self._store(scenario, actual, writing, scenario.is_pin)

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        """A pin's context goes with its first log, from which it is taken."""
        is_first = any(_file(scenario, 0, one) in part.files for one in actual.logs[:1])
        with_context = scenario.is_pin and is_first and not details.is_bare(writing.tree, scenario)
        whole = self._store(scenario, actual, writing, with_context)
        return {
            path: data for path, data in whole.items() if path in part.files or path.endswith(names.CONTEXT)
        }

    def _store(self, scenario: Scenario, actual: Actual, writing: Writing, with_context: bool) -> Files:
        path, sidecar = f"{scenario.pin.key}/{names.CONTEXT}", {}
        if with_context and actual.roles:
            pinned = context.passages(actual.logs[0])
            sidecar = {path: context.write(pinned).encode()} if pinned or writing.tree.exists(path) else {}
        elif isinstance(staged := writing.staged.get(path), bytes):
            pinned = context.read(staged.decode())
        else:
            pinned = fixtures.read_context(writing.tree, scenario.pin.key)
        logs = _stored(scenario, actual, writing.tree, writing.mode, pinned)
        return {**{f"{scenario.key}/{name}": data for name, data in logs.items()}, **sidecar}


def _file(scenario: Scenario, role: int, live: Log) -> str:
    """Where this run's log would be stored."""
    name = names.writer(role) if scenario.retained else FixtureName(role, live.version)
    return f"{scenario.fixture_owner}/{name}"


def _of_all(scenario: Scenario, live: list[Log], place: Mismatch, title: str) -> ExplainedMismatch:
    """What no log can be stored without."""
    files = tuple(_file(scenario, role, one) for role, one in enumerate(live))
    return ExplainedMismatch(place, meaning.told(Topic.OTHER, title), scenario.fixture_owner, files)


def _counted(scenario: Scenario, expected: dict[str, Log], live: list[Log]) -> list[ExplainedMismatch]:
    title = f"The agent keeps {counted(len(live), 'session')}, and kept {len(expected)}"
    places = list(diff.leaves(len(expected), len(live), "session logs"))
    for one in live[len(expected) :]:  # or it would be stored unseen
        places += diff.records([], one.records, diff.event_kind)
    return [_of_all(scenario, live, place, title) for place in places]


def _outlined(
    scenario: Scenario, expected: dict[str, Log], live: list[Log], with_words: bool
) -> list[ExplainedMismatch]:
    return _counted(scenario, expected, live) + [
        ExplainedMismatch(place, means, scenario.fixture_owner, (_file(scenario, role, new),))
        for role, (old, new) in enumerate(zip(expected.values(), live, strict=False))
        for place, means in outline.differences(role, old, new, with_words)
    ]


def _logs(scenario: Scenario, actual: Actual, old: list[Log]) -> list[Log]:
    """An agent that was never prompted may log nothing. A bare header stands for that."""
    if actual.roles or actual.has_model_turn:
        return actual.logs
    version = max([scenario.composition.log_version, *(one.version for one in old[:1])])
    return [Log({**_NO_SESSION, "version": version}, [])]


def mismatches(expected: list[Log], live: list[Log], rules: Rules) -> list[list[Mismatch]]:
    """For each role that both sides have, where its logs differ."""
    # Most runs pass, and need not be normalised a second time to show it.
    if jsonio.same(*([_undated(one) for one in side] for side in (expected, live))):
        return [[] for _ in live]
    pairs = zip(normalise.comparable(expected, rules), normalise.comparable(live, rules), strict=False)
    return [Document(Form.EVENTS, old).mismatches(new) for old, new in pairs]


def _undated(one: Log) -> Json:
    return [{**one.header, "createdAt": 0}, one.events]


def _stored(
    scenario: Scenario, actual: Actual, tree: Tree, mode: Mode, pinned: list[str]
) -> dict[str, bytes]:
    is_scripted = tree.exists(f"{scenario.source}/{names.SCRIPT}")
    old = _old_fixtures(tree, scenario, is_scripted)
    if not (live := _logs(scenario, actual, old)):
        raise FormatError(f"{mode} produced no session log to harvest", "Check `log` in suite.yml.")
    is_retold = mode is Mode.RECORD or is_scripted
    if is_retold and len(live) < len(old):
        stale = f"{scenario.key}/{fixtures.inventory(tree, scenario.fixture_owner)[-1]}"
        raise FormatError(f"{stale} is a stale child fixture", "The new run has no such child. Delete it.")
    if not is_retold and old and len(live) != len(old):
        raise FormatError(
            f"expected {len(old)} session logs (parent + children)",
            f"The run left {len(actual.roles)}. {_ROLES_HINT}",
        )
    if scenario.borrows:
        return {}
    if scenario.retained:
        paths = [f"{scenario.key}/{names.writer(role)}" for role in range(len(old))]
        old = [log.parse(tree.text(path), path) for path in paths] if all(map(tree.exists, paths)) else []
    before = _old_context(tree, scenario)
    new = normalise.stabilise(
        live, [context.written_out(one, before) for one in old], scenario.composition.rules
    )
    new = [context.cited(one, pinned) for one in new]
    return {_log_name(scenario, role, one, old): jsonio.lines(one.records) for role, one in enumerate(new)}


def _old_fixtures(tree: Tree, scenario: Scenario, is_scripted: bool) -> list[Log]:
    """Beside a script they are only evidence, so one that a merge has broken is simply written again."""
    try:
        return fixtures.read_fixtures(tree, scenario)
    except FormatError:
        if is_scripted:
            return []
        raise


def _old_context(tree: Tree, scenario: Scenario) -> list[str]:
    with suppress(FormatError):
        return fixtures.read_context(tree, scenario.context_owner)
    return []


def _log_name(scenario: Scenario, role: int, new: Log, old: list[Log]) -> str:
    if scenario.retained:
        return names.writer(role)
    if role < len(old) and old[role].version > new.version:
        raise FormatError(
            f"the agent writes session format v{new.version}, but {FixtureName(role, old[role].version)} "
            "is newer and would stay selected",
            "Use the composition that wrote it, or move the scenario's script into the older generation."
            if old[role].events
            else "It holds no event, so delete it.",
        )
    return str(FixtureName(role, new.version))
