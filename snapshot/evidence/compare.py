"""The verdict on one run: every way in which it differs from the evidence, in the order of a run."""

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, dig
from snapshot.evidence import diff, headers, workspace
from snapshot.evidence.actual import Actual
from snapshot.evidence.diff import Place
from snapshot.evidence.failure import Failure
from snapshot.evidence.mismatch import mismatch
from snapshot.session import frames, log, names, normalise, sidecars
from snapshot.session.log import Log
from snapshot.session.rules import Rules
from snapshot.suite import fixtures
from snapshot.suite.scenario import Scenario
from snapshot.suite.tree import Tree


def compare(scenario: Scenario, actual: Actual, tree: Tree, *, new_workspace: bool = False) -> list[Failure]:
    """`new_workspace` says that `workspace.expected/` is being written from this very run."""
    return [
        *headers.check(scenario, actual, tree),
        *logs(scenario, actual, tree),
        *(failure for name in actual.outputs for failure in _output(scenario, actual, tree, name)),
        *(
            []
            if new_workspace or not scenario.manifest.workspace_final
            else final_workspace(scenario, actual)
        ),
    ]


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


def logs(scenario: Scenario, actual: Actual, tree: Tree) -> list[Failure]:
    if not actual.has_model_turn:
        return []
    expected = _expected_logs(scenario, tree)
    for (path, old), new in zip(expected.items(), actual.logs, strict=False):
        if old.version != new.version:
            message = f"{path} is session format v{old.version}, but the agent writes v{new.version}"
            hint = "Run `snapshot refresh`: it adds the new generation beside the old one."
            return [Failure("log", message, hint, file=path, line=1)]
    failures: list[Failure] = []
    differences = log_differences(list(expected.values()), actual.logs, scenario.composition.rules)
    for (path, old), places in zip(expected.items(), differences, strict=False):
        message = f"{path.rpartition('/')[2]} mismatch"
        if scenario.profile == "web":
            message = f"{path}: persisted replay mismatch"
        failures += mismatch("log", message, places, path, passages=actual.passages, lines=[1, *old.lines])
    counts = list(diff.leaves(len(expected), len(actual.logs), "session logs"))
    return failures + mismatch("log", "this scenario must persist one log per session fixture", counts)


def output_differences(name: str, expected: Json, live: Json) -> list[Place]:
    if name.endswith(".jsonl"):
        return diff.records(expected, live, frame_kind)
    return [place._replace(where=place.where or name) for place in diff.leaves(expected, live)]


def _output(scenario: Scenario, actual: Actual, tree: Tree, name: str) -> list[Failure]:
    path = f"{scenario.key}/{name}"
    if name.endswith(".jsonl"):
        numbered = fixtures.read_lines(tree, path)
        kind, lines, expected = "transcript", [n for n, _ in numbered], [frame for _, frame in numbered]
    else:
        kind, lines, expected = "output", [1], fixtures.read_json(tree, path)
    places = output_differences(name, expected, actual.outputs[name])
    return mismatch(kind, f"{name} mismatch", places, path, passages=actual.passages, lines=lines)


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
