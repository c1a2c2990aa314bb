"""Which files a scenario's folder holds. What is present must be compared, and what is compared present."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from snapshot.session import names
from snapshot.suite import fixtures
from snapshot.suite.discover import is_expected_file
from snapshot.suite.guards.folder import REFRESH, Folder
from snapshot.suite.problems import suggestion
from snapshot.suite.steps import INPUT_FILE


@dataclass(frozen=True)
class _Kind:
    """A family of evidence files."""

    pattern: str
    wanted: Callable[[Folder], list[str]]
    message: str  # may use {key} and {file}
    otherwise: str  # the fix, besides deleting it, for a file that is not wanted
    if_missing: str = "{key}/{file} is missing"
    optional: bool = False


def _when(condition: bool, name: str) -> list[str]:
    return [name] if condition else []


def _writers(folder: Folder) -> list[str]:
    if not folder.scenario.retained:
        return []
    if not folder.selected:  # the roles are unknown, which is another guard's finding
        return [name for name in folder.names if name.startswith("writer.")]
    return [names.writer(fixture.role) for fixture in folder.selected]


def _sdk_files(folder: Folder) -> list[str]:
    """Either file opts in to both."""
    pair = [names.notifications(folder.scenario.retained), names.RESULT]
    return pair if folder.scenario.profile == "sdk" and any(name in folder.names for name in pair) else []


def _declared(pattern: str, wanted: Callable[[Folder], list[str]], message: str, otherwise: str) -> _Kind:
    return _Kind(pattern, wanted, message, otherwise, if_missing=message)


_OUTSIDE_ACP = "{key}: ACP transcript outside ACP", "set `profile: acp`"
_OWNERSHIP = (
    "{key}/{file} presence must match snapshot-source ownership",
    "make this scenario a pin that names no source for it",
)
_OUTPUTS = (
    _Kind(
        r"stdout\.expected\.jsonl", lambda f: _when(f.scenario.profile == "acp", names.STDOUT), *_OUTSIDE_ACP
    ),
    _Kind(
        r"stdout\.expected\.windows\.jsonl",
        lambda f: _when(f.scenario.profile == "acp", names.WINDOWS_STDOUT),
        *_OUTSIDE_ACP,
        optional=True,
    ),
    _Kind(
        r"output\.expected\.json",
        lambda f: _when(
            (f.scenario.profile, f.scenario.composition.log) == ("headless", "wire"), names.OUTPUT
        ),
        "{key}/{file} belongs only to a headless scenario with `log: wire`",
        "correct the manifest's `profile` or `composition`",
    ),
    _Kind(
        r"notifications(\.current)?\.expected\.jsonl|result\.expected\.json",
        _sdk_files,
        "{key}/{file} is not one of this scenario's sdk wire files",
        "check `profile: sdk`; the name has `.current` exactly when the manifest has `sessionFormat`",
    ),
)
_KINDS = (
    *_OUTPUTS,
    _declared(
        r"system-prompt\.expected\.md",
        lambda f: _when(f.scenario.pin.prompt_owner == f.key, names.prompt_sidecar()),
        *_OWNERSHIP,
    ),
    _declared(
        r"tool-schemas\.expected\.json",
        lambda f: _when(f.scenario.pin.schemas_owner == f.key, names.schemas_sidecar()),
        *_OWNERSHIP,
    ),
    _declared(
        r"system-prompt\.[0-9]+\.expected\.md",
        lambda f: [names.prompt_sidecar(role) for role in f.manifest.child_system_prompts],
        "{key}: child system-prompt sidecars must match `pinsChildSystemPrompts`",
        "list that child under `header.childSystemPrompts`",
    ),
    _declared(
        r"tool-schemas\.[0-9]+\.expected\.json",
        lambda f: [names.schemas_sidecar(role) for role in f.manifest.child_tool_schemas],
        "{key}: child tool-schema sidecars must match `pinsChildToolSchemas`",
        "list that child under `header.childToolSchemas`",
    ),
    _declared(
        r"writer(\.[0-9]+)?\.expected\.jsonl",
        _writers,
        "{key}: native writer oracle inventory",
        "declare `sessionFormat`; a retained scenario has one writer file for each role",
    ),
)
_SIDECAR = re.compile(r"system-prompt(\.[0-9]+)?\.expected\.md|tool-schemas(\.[0-9]+)?\.expected\.json")


def name_matches_folder(folder: Folder) -> None:
    given, name = folder.manifest.scenario, folder.scenario.name
    if given not in (None, name):
        message = f'{folder.key}: manifest.scenario "{given}" must equal the folder\'s name'
        folder.report(message, f"Write `scenario: {name}`, or remove the line.")


def input_script(folder: Folder) -> None:
    path, present = folder.path(INPUT_FILE), INPUT_FILE in folder.names
    if folder.scenario.profile != "acp":
        if present:
            hint = f"Delete {INPUT_FILE}: this profile takes its input from the fixture or `input.task`."
            folder.report(f"{folder.key}: executable input metadata is ACP-only", hint, path)
    elif folder.input is None and not present:
        hint = 'Write the steps, as in {"steps": [{"op": "initialize"}, {"op": "newSession"}]}.'
        folder.report(f"{path} is missing", hint, path)


def override_presence(folder: Folder) -> None:
    if (names.OVERRIDE in folder.names) == folder.manifest.override:
        return
    rule = f"{folder.scenario.name}/{names.OVERRIDE} presence must match `overridden`"
    hint = "Add `replay: {override: true}` to snapshot.yml, or delete the file."
    if folder.manifest.override:
        hint = "Write the file, or remove `replay` from snapshot.yml."
    folder.report(f"{folder.key}: replay override presence: {rule}", hint)


def nothing_unexpected(folder: Folder) -> None:
    for name in filter(is_expected_file, folder.names):
        kind = next((kind for kind in _KINDS if re.fullmatch(kind.pattern, name)), None)
        if kind is None:
            guess = suggestion(name, (wanted for known in _KINDS for wanted in known.wanted(folder)))
            message = f"{folder.path(name)} is not compared with anything"
            folder.report(
                message, guess or "Delete it, or take `.expected` out of its name.", folder.path(name)
            )
        elif _is_linked_sidecar(folder, name):
            _link_follows_source(folder, name)
        elif name not in kind.wanted(folder):
            message = kind.message.format(key=folder.key, file=name)
            folder.report(message, f"Delete {name}, or {kind.otherwise}.", folder.path(name))


def _is_linked_sidecar(folder: Folder, name: str) -> bool:
    return _SIDECAR.fullmatch(name) is not None and os.path.islink(folder.tree.root / folder.path(name))


def _link_follows_source(folder: Folder, name: str) -> None:
    pin, root = folder.scenario.pin, folder.tree.root
    owner = {names.prompt_sidecar(): pin.prompt_owner, names.schemas_sidecar(): pin.schemas_owner}.get(name)
    if folder.scenario.is_pin and owner is not None and owner != folder.key:
        if os.path.realpath(root / folder.path(name)) == os.path.realpath(root / owner / name):
            return
        hint = f"Point the link at {owner}/{name}, or delete it."
    else:
        hint = "Delete the link. To share a sidecar, name its pin as the source under `header`."
    folder.report(f"{folder.key}: {name} symlink follows its manifest source", hint, folder.path(name))


def nothing_missing(folder: Folder) -> None:
    for kind in _KINDS:
        for name in () if kind.optional else kind.wanted(folder):
            if name not in folder.names:
                message = kind.if_missing.format(key=folder.key, file=name)
                hint = REFRESH if kind in _OUTPUTS else f"{name} is missing. {REFRESH}"
                folder.report(message, hint, folder.path(name))


def outputs_parse(folder: Folder) -> None:
    for name in (name for kind in _OUTPUTS for name in kind.wanted(folder) if name in folder.names):
        read = fixtures.read_lines if name.endswith(".jsonl") else fixtures.read_json
        folder.attempt(folder.path(name), partial(read, folder.tree, folder.path(name)))
