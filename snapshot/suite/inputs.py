"""Digests of what a scenario's evidence is made from, which are the same in every clone.

They tell `check` that evidence is stale, and tell a replay that a new process has passed with just these.
"""

import re

from msgspec import structs, to_builtins

from snapshot.base import jsonio, limits, yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json
from snapshot.formats import names
from snapshot.suite import fixtures, workspace
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario
from snapshot.suite.steps import INPUT_FILE, PROMPTS, read_input

AGENT = "agent"
_TASK = "input.task"

_LENGTH = 12
_NO_PART_IN_A_RUN = (
    *("name", "watch", "upstream", "reuse", "confine", "read_at_start", "is_release", "known", "dialect"),
    "mcp",  # a run with servers has no digest
)
_NAMES_A_FILE = re.compile(r"""\{\{suite\}\}|(?:^|[\s'"=:;&|(<])(?:/(?!/)|[A-Za-z]:[/\\])\w""")


def of(tree: Tree, scenario: Scenario) -> dict[str, str]:
    """Raises FormatError for a faulty file."""
    launch = _launch(scenario)
    return written(tree, scenario) | ({AGENT: jsonio.digest(launch, _LENGTH)} if launch else {})


def written(tree: Tree, scenario: Scenario) -> dict[str, str]:
    """Of what its author wrote, by name. Comments and layout do not count."""
    present = tree.names(scenario.source)
    values = {name: read(tree, f"{scenario.source}/{name}") for name, read in _READERS if name in present}
    values[_TASK] = scenario.manifest.task
    return {name: jsonio.digest(value, _LENGTH) for name, value in values.items() if value}


def of_recorded_prompts(tree: Tree, scenario: Scenario) -> str:
    """Empty unless it is a recording whose prompts come from `input.json`."""
    if scenario.manifest.recording != "live" or not scenario.profile.has_steps:
        return ""
    told = read_input(tree, scenario.source).steps
    return jsonio.digest([step.blocks for step in told if step.op in PROMPTS], _LENGTH)


def of_script(text: str) -> str:
    return jsonio.digest(_entries(text, names.SCRIPT), _LENGTH)


def _script(tree: Tree, path: str) -> Json:
    return _entries(tree.text(path, limits.CONFIG_BYTES), path)


def _entries(text: str, label: str) -> Json:
    entries = jsonio.as_list(yamlio.parse(text, label).value)
    return [{"text": entry} if isinstance(entry, str) else entry for entry in entries]


def _steps(tree: Tree, path: str) -> Json:
    if not isinstance(value := fixtures.read_json(tree, path), dict):
        raise FormatError(f"{path}: must be an object")
    return {key: member for key, member in value.items() if member and key != "$schema"}


def _seed(tree: Tree, path: str) -> Json:
    """Without the kind of each entry, since git may check a link out as a file that holds its target."""
    entries = workspace.read_seed(tree.root / path)
    return {entry.path: entry.content for entry in entries if entry.kind != "empty-directory"}


_READERS = (
    (names.SCRIPT, _script),
    (INPUT_FILE, _steps),
    (names.OVERRIDE, fixtures.read_json),
    (workspace.SEED, _seed),
)


def _launch(scenario: Scenario) -> Json:
    """All else that decides a run. None unless that is a preset's release, with nothing of this host's."""
    composition, manifest = scenario.composition, scenario.manifest
    setups = {name: words for name, words in composition.setups.items() if name == manifest.workspace_setup}
    composition = structs.replace(composition, setups=setups)
    has_files = composition.own_files or composition.mcp_servers
    texts = *composition.filled_texts, *manifest.environment.values()
    if (
        not composition.is_release
        or composition.pass_env
        or has_files
        or any(map(_NAMES_A_FILE.search, texts))
    ):
        return None
    # A setting that a later release adds must not change the digest.
    unset = structs.asdict(Composition("", ()))
    settings = {
        name: to_builtins(value)
        for name, value in structs.asdict(composition).items()
        if value != unset[name] and name not in _NO_PART_IN_A_RUN
    }
    place = [manifest.workspace_setup, manifest.workspace_parent]
    answers = filter(None, [manifest.answers])
    return [settings, manifest.profile, scenario.permission, dict(manifest.environment), place, *answers]
