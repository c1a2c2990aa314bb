"""The evidence files that one run gives."""

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.session import churn, log, names, sidecars
from snapshot.session.log import Log
from snapshot.session.names import FixtureName
from snapshot.suite import fixtures
from snapshot.suite.scenario import Scenario
from snapshot.suite.tree import Tree

_NO_SESSION = {
    "type": "session",
    "version": log.LATEST,
    "id": "{{session:1}}",
    "createdAt": 0,
    "cwd": "{{cwd}}",
    "isSeeded": False,
    "delegationDepth": 0,
}


def own_files(scenario: Scenario, actual: Actual, tree: Tree, mode: str) -> dict[str, bytes]:
    """The files that belong in the scenario's own folder, by name. A class's sidecars are apart."""
    return {
        **_logs(scenario, actual, tree, mode),
        **_child_sidecars(scenario, actual, mode),
        **{name: actual.output_bytes(name) for name in actual.outputs},
    }


def _logs(scenario: Scenario, actual: Actual, tree: Tree, mode: str) -> dict[str, bytes]:
    old = fixtures.read_fixtures(tree, scenario)
    if not actual.has_model_turn:
        return {} if old else {str(FixtureName(0, log.LATEST)): jsonio.lines([_NO_SESSION])}
    if not actual.roles:
        raise FormatError(f"{mode} produced no session log to harvest", "Check `log` in suite.yml.")
    if mode == "record" and len(actual.roles) < len(old):
        stale = f"{scenario.key}/{fixtures.inventory(tree, scenario.fixture_owner)[-1]}"
        raise FormatError(f"{stale} is a stale child fixture", "The new run has no such child. Delete it.")
    if mode != "record" and old and len(actual.roles) != len(old):
        raise FormatError(
            f"expected {len(old)} session logs (parent + children)",
            f"The run left {len(actual.roles)}. Record the scenario again, or add or delete a child fixture.",
        )
    if scenario.borrows:
        return {}
    if scenario.retained:
        paths = [f"{scenario.key}/{names.writer(role)}" for role in range(len(old))]
        old = [log.parse(tree.text(path), path) for path in paths] if all(map(tree.exists, paths)) else []
    new = churn.stabilise(actual.logs, old, scenario.composition.rules)
    return {_log_name(scenario, role, one, old): jsonio.lines(one.records) for role, one in enumerate(new)}


def _log_name(scenario: Scenario, role: int, new: Log, old: list[Log]) -> str:
    if scenario.retained:
        return names.writer(role)
    if role < len(old) and old[role].version > new.version:
        raise FormatError(
            f"the agent writes session format v{new.version}, but {FixtureName(role, old[role].version)} "
            "is newer and would stay selected",
            "Use the composition that wrote it, or move the scenario's script into the older generation.",
        )
    return str(FixtureName(role, new.version))


def _child_sidecars(scenario: Scenario, actual: Actual, mode: str) -> dict[str, bytes]:
    hint = "Correct the child's number under `header` in snapshot.yml."

    def child(number: int, what: str) -> RoleEvidence:
        if number >= len(actual.roles):
            raise FormatError(f"{mode}: no child session log at index {number} to snapshot {what} from", hint)
        return actual.roles[number]

    texts: dict[str, str] = {}
    for number in scenario.manifest.child_tool_schemas:
        if not any(sets := child(number, "schemas").schema_sets):
            raise FormatError(f"{mode}: child {number} produced no tool schemas to snapshot", hint)
        texts[names.schemas_sidecar(number)] = sidecars.write_schemas(sets)
    for number in scenario.manifest.child_system_prompts:
        if not any(prompts := child(number, "a prompt").prompts):
            raise FormatError(f"{mode}: child {number} produced no system prompt to snapshot", hint)
        texts[names.prompt_sidecar(number)] = sidecars.write_prompts(prompts[:1])
    return {name: text.encode() for name, text in texts.items()}


def class_sidecars(scenario: Scenario, actual: Actual, mode: str) -> dict[str, bytes]:
    """A pin's two sidecars, by their paths in the suite, whoever owns them."""
    pin = scenario.pin
    if not (actual.roles and actual.roles[0].schemas):
        raise FormatError(
            f"{pin.key} pins its header class, but it never called the model",
            "Move `pin: true` to a scenario that has a prompt.",
        )
    parent = actual.roles[0]
    prompts, sets = parent.prompts, parent.schema_sets
    if len(prompts) != 1 + (pin.prompt_changes if parent.log.version >= 3 else pin.changes):
        raise FormatError(
            f"{mode} produced a system prompt count that differs from 1 + expectedPromptChanges",
            f"If that is meant, set `header.promptChanges: {len(prompts) - 1}` in {pin.key}/snapshot.yml.",
        )
    if len(sets) != 1 + pin.changes:
        raise FormatError(
            f"{mode} produced a tool-schema count that differs from 1 + expectedHeaderChanges",
            f"If that is meant, set `header.changes: {len(sets) - 1}` in {pin.key}/snapshot.yml.",
        )
    texts = {
        f"{pin.prompt_owner}/{names.prompt_sidecar()}": sidecars.write_prompts(prompts, parent.log.version),
        f"{pin.schemas_owner}/{names.schemas_sidecar()}": sidecars.write_schemas([s or [] for s in sets]),
    }
    return {path: text.encode() for path, text in texts.items()}


def is_unchanged(tree: Tree, path: str, data: bytes) -> bool:
    """Whether the file already says this. Line ends and JSON spacing are not evidence, so they may stay."""
    try:
        if path.endswith(".jsonl"):
            old = [value for _, value in fixtures.read_lines(tree, path)]
            return jsonio.same(old, [jsonio.loads(line) for line in data.split(b"\n") if line])
        return tree.text(path) == data.decode()
    except FormatError:
        return False
