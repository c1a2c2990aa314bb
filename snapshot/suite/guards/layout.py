"""Which files and folders a suite holds. What is present must be compared, and what is compared present."""

import os
import posixpath
import re
from collections.abc import Iterator

from snapshot.base.errors import Fault, FormatError
from snapshot.base.patterns import is_among
from snapshot.base.shapes import KEBAB, spelled, suggestion
from snapshot.formats import names, sidecars
from snapshot.suite.discover import is_expected_file, is_scenario_file
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import AUTHORED, REFRESH, Folder
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Suite
from snapshot.suite.steps import INPUT_FILE
from snapshot.suite.workspace import EXPECTED

_SIDECAR = re.compile(r"system-prompt(\.[0-9]+)?\.expected\.md|tool-schemas(\.[0-9]+)?\.expected\.json")
_OTHER_TOOL = "If it is another tool's file, list its name under `otherFiles` in suite.yml."
_KEY = re.compile(f"{KEBAB}(/{KEBAB})+")


def name_matches_folder(folder: Folder) -> None:
    given, name = folder.manifest.scenario, folder.scenario.name
    if given not in (None, name):
        message = f'{folder.scenario.source}: manifest.scenario "{given}" must equal the folder\'s name'
        folder.report(message, f"Write `scenario: {name}`, or remove the line.")


def input_script(folder: Folder) -> None:
    path, present = folder.path(INPUT_FILE), INPUT_FILE in folder.names
    if folder.is_scripted:
        folder.story  # noqa: B018
    elif not folder.scenario.profile.has_steps:
        if present:
            hint = f"Delete {INPUT_FILE}: this profile takes its input from the fixture or `input.task`."
            folder.report(f"{folder.key}: executable input metadata is ACP-only", hint, path)
    elif folder.input is None and not present and folder.scenario.composition.stores_all:
        hint = (
            'Write script.yml, or the steps, as in {"steps": [{"op": "initialize"}, {"op": "newSession"}]}.'
        )
        folder.report(f"{path} is missing", hint, path)


def override_presence(folder: Folder) -> None:
    if folder.is_scripted or (names.OVERRIDE in folder.names) == folder.manifest.override:
        return
    rule = f"{folder.scenario.name}/{names.OVERRIDE} presence must match `overridden`"
    hint = "Add `replay: {override: true}` to snapshot.yml, or delete the file."
    if folder.manifest.override:
        hint = "Write the file, or remove `replay` from snapshot.yml."
    folder.report(
        f"{folder.key}: replay override presence: {rule}", spelled("`overridden`", "replay.override") + hint
    )


def nothing_unexpected(folder: Folder) -> None:
    for name in filter(is_expected_file, folder.names):
        family = next((one for one in folder.families if re.fullmatch(one.pattern, name)), None)
        if family is None:
            if not is_among(name, folder.suite.other_files):
                _unknown(folder, name)
        elif _is_linked_sidecar(folder, name):
            _link_follows_source(folder, name)
        elif name not in family.wanted(folder):
            message = family.stray.format(key=folder.key, file=name)
            folder.report(message, f"{family.aside}Delete {name}, or {family.otherwise}.", folder.path(name))


def each_in_its_folder(folder: Folder) -> None:
    """Under `compositions`, what is written is for all agents, and what is stored is each one's own."""
    key, source, tree = folder.key, folder.scenario.source, folder.tree
    if key == source:
        return
    for name in (name for name in tree.names(key) if name in AUTHORED):
        hint = f"Move it to {source}/. To limit an expectation to some agents, use `only`."
        folder.report(f"{key}/{name} is not read", hint, f"{key}/{name}")
    for name in (name for name in tree.names(source) if name not in (*AUTHORED, EXPECTED)):
        if is_scenario_file(name, folder.suite.other_files):
            hint = f"Move it to {source}@NAME/, the folder of the agent that it is for."
            folder.report(f"{source}/{name} is not read", hint, f"{source}/{name}")


def _unknown(folder: Folder, name: str) -> None:
    guess = suggestion(name, (wanted for known in folder.families for wanted in known.wanted(folder)))
    hint = f"{guess or 'Delete it, or take `.expected` out of its name.'} {_OTHER_TOOL}"
    folder.report(f"{folder.path(name)} is not compared with anything", hint, folder.path(name))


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
                message,
                REFRESH if family.missing else f"{family.aside}{name} is missing. {REFRESH}",
                folder.path(name),
            )


def orphans(suite: Suite, tree: Tree) -> Iterator[Fault]:
    if tree.exists(names.EXPECT) and not is_among(names.EXPECT, suite.other_files):
        hint = "Expectations hold for the scenario whose folder they are in. Move it there."
        yield Fault(f"{names.EXPECT} is not read at the root of a suite", hint, file=names.EXPECT)
    for key in suite.orphans:
        found = [name for name in tree.names(key) if is_scenario_file(name, suite.other_files)]
        misnamed = next((name for name in found if name.lower() in (MANIFEST_FILE, "snapshot.yaml")), None)
        hint = f"It holds {', '.join(found[:3])}, which nothing runs. Add the manifest, or delete the files."
        source, _, agent = key.rpartition("@")
        if source and not set(found) & set(AUTHORED):
            hint = f"Delete the folder, or add {agent} to `compositions` in {source}/{MANIFEST_FILE}."
            yield Fault(f"{key} holds evidence that no scenario is compared with", hint, key, key)
            continue
        if misnamed:
            hint = f"Rename {misnamed} to {MANIFEST_FILE}."
        elif tree.exists(f"{key}/workspace/{MANIFEST_FILE}"):
            hint = "A scenario cannot be named `workspace`. Rename its folder."
        path = f"{key}/{MANIFEST_FILE}"
        yield Fault(f"{path} is missing, so the folder is an orphan", hint, key, path)


def owners(suite: Suite) -> dict[str, set[str]]:
    """The keys that own each of a pin's sidecars, by its name."""
    pins = [scenario.pin for scenario in suite.scenarios.values() if scenario.is_pin]
    return {
        names.prompt_sidecar(): {pin.prompt_owner for pin in pins},
        names.schemas_sidecar(): {pin.schemas_owner for pin in pins},
    }


def equal_sidecars(among: dict[str, set[str]], tree: Tree) -> Iterator[Fault]:
    """`among` is `owners`, or a part of it."""
    for label, field, name in (
        ("prompt", "systemPromptSource", names.prompt_sidecar()),
        ("tool-schema", "toolSchemasSource", names.schemas_sidecar()),
    ):
        for first, second in _equal_pairs(tree, name, among.get(name, set())):
            shown = [posixpath.basename(key) for key in (first, second)]
            a, b = (first, second) if shown[0] == shown[1] else shown
            message = f"identical {label} snapshots appear in {a}/{name} and {b}/{name}; reuse one source"
            yield Fault(message, _sharing_hint(first, second, field, name), second, f"{second}/{name}")


def _equal_pairs(tree: Tree, name: str, owners: set[str]) -> Iterator[tuple[str, str]]:
    firsts: dict[str, str] = {}
    # The one to keep is already committed, and has a key that any manifest can name.
    for key in sorted(owners, key=lambda key: (f"{key}/{name}" in tree.staged, not _KEY.fullmatch(key), key)):
        try:
            text = tree.text(f"{key}/{name}")
            first = key if sidecars.same_as(text) else firsts.setdefault(text, key)
        except FormatError:
            continue  # missing or unreadable, which the owner's own guards report
        if first != key:
            yield first, key


def _sharing_hint(first: str, second: str, field: str, name: str) -> str:
    group, source = posixpath.split(first)
    if group != posixpath.dirname(second) or not re.fullmatch(KEBAB, source):
        source = first
        if not _KEY.fullmatch(first):
            return f"Move {first} beside {second}, under a lower-kebab-case name that `{field}` can give."
    return (
        f"Add `{field}: {source}` under `header` in {second}/{MANIFEST_FILE}, and delete its {name}. "
        "Or refresh that scenario, which shares the file for you."
    )
