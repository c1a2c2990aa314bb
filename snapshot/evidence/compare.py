"""The verdict on one run: every way in which it differs from the evidence, in the order of a run."""

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, dig
from snapshot.evidence import diff, headers, moments, workspace
from snapshot.evidence.actual import Actual
from snapshot.evidence.diff import Place
from snapshot.evidence.failure import Failure
from snapshot.evidence.mismatch import HINT, mismatch
from snapshot.evidence.moments import Timed
from snapshot.session import frames, log, names, normalise, sidecars
from snapshot.session.log import Log
from snapshot.session.rules import Rules
from snapshot.suite import fixtures
from snapshot.suite.scenario import Scenario
from snapshot.suite.tree import Tree

_ROLES_HINT = "Record the scenario again, or add or delete a child fixture."


def compare(scenario: Scenario, actual: Actual, tree: Tree, *, new_workspace: bool = False) -> list[Failure]:
    """`new_workspace` says that `workspace.expected/` is being written from this very run."""
    found = [*headers.check(scenario, actual, tree), *_logs(scenario, actual, tree)]
    found += [timed for name in actual.outputs for timed in _output(scenario, actual, tree, name)]
    final = scenario.manifest.workspace_final and not new_workspace
    return _in_order(found) + (final_workspace(scenario, actual) if final else [])


def logs(scenario: Scenario, actual: Actual, tree: Tree) -> list[Failure]:
    """The logs alone, which are worth comparing even if the run was cut short."""
    return _in_order(_logs(scenario, actual, tree))


def _in_order(found: list[Timed]) -> list[Failure]:
    return [failure for _, failure in sorted(found, key=lambda timed: timed[0])]


def event_kind(record: Json) -> str:
    return str(record["type"])


def frame_kind(frame: Json) -> str:
    embedded = dig(frame, "params", "event", "type")
    return str(frames.update_kind(frame) or embedded or dig(frame, "method") or "response")


def log_differences(expected: list[Log], live: list[Log], rules: Rules) -> list[list[Place]]:
    """For each role that both sides have, where its logs differ."""
    if jsonio.same(*([_undated(one) for one in side] for side in (expected, live))):
        return [[] for _ in live]
    pairs = zip(normalise.comparable(expected, rules), normalise.comparable(live, rules), strict=False)
    return [diff.records(old, new, event_kind) for old, new in pairs]


def _undated(one: Log) -> Json:
    return [{**one.header, "createdAt": 0}, one.events]


def _expected_logs(scenario: Scenario, tree: Tree) -> dict[str, Log]:
    key = scenario.fixture_owner
    selected = fixtures.inventory(tree, key)
    if not scenario.retained:
        return {f"{key}/{name}": fixtures.read_log(tree, key, name) for name in selected}
    paths = [f"{key}/{names.writer(name.role)}" for name in selected]
    return {path: log.parse(tree.text(path), path) for path in paths}


def _logs(scenario: Scenario, actual: Actual, tree: Tree) -> list[Timed]:
    if not actual.has_model_turn:
        return []
    expected = _expected_logs(scenario, tree)
    borrowed = (
        f"It borrows that fixture, so refresh {scenario.fixture_owner} with it." if scenario.borrows else ""
    )
    for (path, old), new in zip(expected.items(), actual.logs, strict=False):
        if old.version != new.version:
            message = f"{path} is session format v{old.version}, but the agent writes v{new.version}"
            hint = borrowed or "Run `snapshot refresh`: it adds the new generation beside the old one."
            return [(moments.BEFORE_ANY_TURN, Failure("log", message, hint, file=path, line=1))]
    found: list[Timed] = []
    differences = log_differences(list(expected.values()), actual.logs, scenario.composition.rules)
    for role, ((path, old), places) in enumerate(zip(expected.items(), differences, strict=False)):
        web = scenario.profile == "web"
        message = f"{path}: persisted replay mismatch" if web else f"{path.rpartition('/')[2]} mismatch"
        for failure in mismatch(
            "log",
            message,
            places,
            path,
            passages=actual.passages,
            lines=[1, *old.lines],
            hint=borrowed or HINT,
        ):
            found.append((moments.in_log(actual.logs, role, max(0, places[0].position - 1)), failure))
    counts = list(diff.leaves(len(expected), len(actual.logs), "session logs"))
    message, hint = "this scenario must persist one log per session fixture", _ROLES_HINT
    return found + [(moments.END, failure) for failure in mismatch("log", message, counts, hint=hint)]


def output_differences(name: str, expected: Json, live: Json) -> list[Place]:
    if name.endswith(".jsonl"):
        return diff.records(expected, live, frame_kind)
    return [place._replace(where=place.where or name) for place in diff.leaves(expected, live)]


def _output(scenario: Scenario, actual: Actual, tree: Tree, name: str) -> list[Timed]:
    path = f"{scenario.key}/{name}"
    if name.endswith(".jsonl"):
        numbered = fixtures.read_lines(tree, path)
        kind, lines, expected = "transcript", [n for n, _ in numbered], [frame for _, frame in numbered]
    else:
        kind, lines, expected = "output", [1], fixtures.read_json(tree, path)
    places = output_differences(name, expected, actual.outputs[name])
    return [
        (moments.in_frames(expected, places[0].position) if kind == "transcript" else moments.END, failure)
        for failure in mismatch(kind, f"{name} mismatch", places, path, passages=actual.passages, lines=lines)
    ]


def final_workspace(scenario: Scenario, actual: Actual) -> list[Failure]:
    folder, skipped = scenario.folder / workspace.EXPECTED, scenario.composition.ignore_paths
    changed = workspace.differences(
        workspace.read_expected(folder, actual.workspace, skipped), actual.workspace
    )
    return mismatch(
        "workspace",
        f"{scenario.name}: complete final workspace",
        [place for places in changed.values() for place in places],
        f"{scenario.key}/{workspace.EXPECTED}/{next(iter(changed), '')}",
        hint=f"Refresh never changes {workspace.EXPECTED}/. If the new files are right, accept this run.",
    )


def runs(first: Actual, second: Actual, rules: Rules) -> dict[str, list[Place]]:
    """Where two runs of one scenario differ, by evidence file."""
    found = {"the number of session logs": list(diff.leaves(len(first.roles), len(second.roles), "logs"))}
    logged = log_differences(first.logs, second.logs, rules) if first.has_model_turn else []
    for number, (old, new, places) in enumerate(zip(first.roles, second.roles, logged, strict=False)):
        prompts = (sidecars.write_prompts(role.prompts) for role in (old, new))
        found[names.prompt_sidecar(number)] = diff.text(next(prompts), next(prompts), "system prompt")
        found[names.schemas_sidecar(number)] = list(diff.leaves(old.schemas, new.schemas, "tools"))
        found[str(names.FixtureName(number, new.log.version))] = places
    for name, value in first.outputs.items():
        found[name] = output_differences(name, value, second.outputs[name])
    changed = workspace.differences(first.workspace, second.workspace)
    found[workspace.EXPECTED] = [place for places in changed.values() for place in places]
    return {file: places for file, places in found.items() if places}
