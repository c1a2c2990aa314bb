"""Which files a scenario's folder holds. What is present must be compared, and what is compared present."""

import os
import re

from snapshot.session import names
from snapshot.suite.discover import is_expected_file
from snapshot.suite.guards.folder import REFRESH, Folder
from snapshot.suite.problems import suggestion
from snapshot.suite.steps import INPUT_FILE

_SIDECAR = re.compile(r"system-prompt(\.[0-9]+)?\.expected\.md|tool-schemas(\.[0-9]+)?\.expected\.json")


def name_matches_folder(folder: Folder) -> None:
    given, name = folder.manifest.scenario, folder.scenario.name
    if given not in (None, name):
        message = f'{folder.key}: manifest.scenario "{given}" must equal the folder\'s name'
        folder.report(message, f"Write `scenario: {name}`, or remove the line.")


def input_script(folder: Folder) -> None:
    path, present = folder.path(INPUT_FILE), INPUT_FILE in folder.names
    if not folder.scenario.profile.has_steps:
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
        family = next((one for one in folder.families if re.fullmatch(one.pattern, name)), None)
        if family is None:
            guess = suggestion(name, (wanted for known in folder.families for wanted in known.wanted(folder)))
            message = f"{folder.path(name)} is not compared with anything"
            folder.report(
                message, guess or "Delete it, or take `.expected` out of its name.", folder.path(name)
            )
        elif _is_linked_sidecar(folder, name):
            _link_follows_source(folder, name)
        elif name not in family.wanted(folder):
            message = family.stray.format(key=folder.key, file=name)
            folder.report(message, f"Delete {name}, or {family.otherwise}.", folder.path(name))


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
    for family in folder.families:
        for name in (name for name in family.wanted(folder) if name not in folder.names):
            message = (family.missing or family.stray).format(key=folder.key, file=name)
            folder.report(
                message, REFRESH if family.missing else f"{name} is missing. {REFRESH}", folder.path(name)
            )
