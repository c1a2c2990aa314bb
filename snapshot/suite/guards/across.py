"""Guards that span scenarios."""

import posixpath
import re
from collections.abc import Iterator

from snapshot.base.errors import Fault, FormatError
from snapshot.session import names
from snapshot.suite.discover import is_scenario_file
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Suite
from snapshot.suite.shapes import KEBAB
from snapshot.suite.tree import Tree

_KEY = re.compile(f"{KEBAB}(/{KEBAB})+")


def orphans(suite: Suite, tree: Tree) -> Iterator[Fault]:
    for key in suite.orphans:
        found = [name for name in tree.names(key) if is_scenario_file(name)]
        misnamed = next((name for name in found if name.lower() in (MANIFEST_FILE, "snapshot.yaml")), None)
        hint = f"It holds {', '.join(found[:3])}, which nothing runs. Add the manifest, or delete the files."
        if misnamed:
            hint = f"Rename {misnamed} to {MANIFEST_FILE}."
        elif tree.exists(f"{key}/workspace/{MANIFEST_FILE}"):
            hint = "A scenario cannot be named `workspace`. Rename its folder."
        path = f"{key}/{MANIFEST_FILE}"
        yield Fault(f"{path} is missing, so the folder is an orphan", hint, key, path)


def equal_sidecars(suite: Suite, tree: Tree) -> Iterator[Fault]:
    pins = [scenario.pin for scenario in suite.scenarios.values() if scenario.is_pin]
    for label, field, name, owners in (
        ("prompt", "systemPromptSource", names.prompt_sidecar(), {pin.prompt_owner for pin in pins}),
        ("tool-schema", "toolSchemasSource", names.schemas_sidecar(), {pin.schemas_owner for pin in pins}),
    ):
        for first, second in _equal_pairs(tree, name, owners):
            shown = [posixpath.basename(key) for key in (first, second)]
            a, b = (first, second) if shown[0] == shown[1] else shown
            message = f"identical {label} snapshots appear in {a}/{name} and {b}/{name}; reuse one source"
            yield Fault(message, _sharing_hint(first, second, field, name), second, f"{second}/{name}")


def _equal_pairs(tree: Tree, name: str, owners: set[str]) -> Iterator[tuple[str, str]]:
    firsts: dict[str, str] = {}
    # The one to keep is already committed, and has a key that any manifest can name.
    for key in sorted(owners, key=lambda key: (f"{key}/{name}" in tree.staged, not _KEY.fullmatch(key), key)):
        try:
            first = firsts.setdefault(tree.text(f"{key}/{name}"), key)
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
    return f"Add `{field}: {source}` under `header` in {second}/{MANIFEST_FILE}, and delete its {name}."
