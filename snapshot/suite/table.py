"""The scenario table: the checks across manifests, and what each scenario takes from the others.

Each header class has exactly one pin. A sidecar or a fixture is borrowed only from its owner, not in a chain.
"""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from msgspec import structs

from snapshot.base.errors import Fault
from snapshot.base.jsonio import dig
from snapshot.base.shapes import fault_at, spelled, suggestion
from snapshot.base.yamlio import KeyPath, YamlDocument
from snapshot.formats import names
from snapshot.suite import fixtures
from snapshot.suite.composition import Composition
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import Manifest
from snapshot.suite.profiles import Profile
from snapshot.suite.scenario import GIT, Pin, Scenario


@dataclass(frozen=True)
class ManifestRow:
    key: str
    manifest: Manifest
    profile: Profile
    document: YamlDocument

    @property
    def name(self) -> str:
        return posixpath.basename(self.key)

    @property
    def class_key(self) -> str:
        return f"{self.manifest.composition}/{self.manifest.header_class}"

    def for_each_composition(self) -> list["ManifestRow"]:
        return [
            replace(self, key=f"{self.key}@{name}", manifest=structs.replace(self.manifest, composition=name))
            for name in self.manifest.compositions
        ] or [self]

    def fault(self, place: KeyPath, message: str, hint: str) -> Fault:
        return fault_at(self.document, place, message, hint)


@dataclass(frozen=True)
class _Sidecar:
    """One of the two things that a pin may take from another pin."""

    label: str
    source_field: str
    count_field: str
    count_label: str

    def source(self, row: ManifestRow) -> str | None:
        return cast(str | None, dig(row.document.value, "header", self.source_field))

    def count(self, row: ManifestRow) -> int | None:
        return cast(int | None, dig(row.document.value, "header", self.count_field))

    def owner(self, pin: ManifestRow, rows: Mapping[str, ManifestRow]) -> str:
        """Of a source that runs in several agents, the one that is this pin's."""
        source = self.source(pin) or pin.name
        key = source if "/" in source else posixpath.join(posixpath.dirname(pin.key), source)
        return alike if (alike := f"{key}@{pin.manifest.composition}") in rows else key


_PROMPT = _Sidecar("system-prompt snapshot", "systemPromptSource", "promptChanges", "expectedPromptChanges")
_SCHEMAS = _Sidecar("tool-schema snapshot", "toolSchemasSource", "changes", "expectedHeaderChanges")


def _in_classes(rows: Mapping[str, ManifestRow], known: Mapping[str, Composition]) -> dict[str, ManifestRow]:
    """An extension's evidence has no header to pin."""
    classless = {name for name, one in known.items() if not one.stores_all}
    return {key: row for key, row in rows.items() if row.manifest.composition not in classless}


def check_table(
    rows: Mapping[str, ManifestRow], known: Mapping[str, Composition], *, complete: bool
) -> Iterator[Fault]:
    """Unless the table is `complete`, what seems missing may be in a manifest that could not be read."""
    yield from _duplicate_names(rows)
    rows = _in_classes(rows, known)
    yield from _one_pin_a_class(rows, complete)
    for row in rows.values():
        for sidecar in (_PROMPT, _SCHEMAS):
            if not row.manifest.pin:
                yield from _pin_only_fields(row, sidecar)
            elif complete or sidecar.owner(row, rows) in rows:
                yield from _shared_source(row, sidecar, rows)


def _duplicate_names(rows: Mapping[str, ManifestRow]) -> Iterator[Fault]:
    first: dict[tuple[str, str], ManifestRow] = {}
    for row in rows.values():
        other = first.setdefault((row.manifest.profile, row.name), row)
        if other is not row:
            hint = f"{other.key} has the same name and profile. Rename one of the folders."
            yield row.fault(("scenario",), f'duplicate scenario name "{row.name}"', hint)


def _one_pin_a_class(rows: Mapping[str, ManifestRow], complete: bool) -> Iterator[Fault]:
    classes: dict[str, list[ManifestRow]] = {}
    for row in rows.values():
        classes.setdefault(row.class_key, []).append(row)
    for members in classes.values():
        pins = [row for row in members if row.manifest.pin]
        first = members[0]
        name = first.manifest.header_class
        for pin in pins[1:]:
            one, other = (row.key if pin.name == pins[0].name else row.name for row in (pins[0], pin))
            message = f'header class "{name}" pinned by both {one} and {other}'
            yield pin.fault(("header", "pin"), message, "Remove `pin` from one, or give it another class.")
        if complete and not pins:
            yield first.fault(
                ("header", "class"),
                f'no scenario pins the request-header content of class "{name}" (needed by {first.name})',
                f"Write `header: {{class: {name}, pin: true}}` in one scenario of composition "
                f"{first.manifest.composition}.",
            )


def _pin_only_fields(row: ManifestRow, sidecar: _Sidecar) -> Iterator[Fault]:
    for field, label, value in (
        (sidecar.source_field, sidecar.source_field, sidecar.source(row)),
        (sidecar.count_field, sidecar.count_label, sidecar.count(row)),
    ):
        if value is not None:
            message = f"{row.name}.{label} is only valid on a header-pinning scenario"
            hint = f"Remove `header.{field}`, or make this scenario the pin of a class of its own."
            hint = spelled(label, f"header.{field}") * (label != field) + hint
            yield row.fault(("header", field), message, hint)


def _shared_source(pin: ManifestRow, sidecar: _Sidecar, rows: Mapping[str, ManifestRow]) -> Iterator[Fault]:
    source = sidecar.source(pin)
    if source is None:
        return
    key, named = sidecar.owner(pin, rows), f'{sidecar.label} source "{source}"'
    owner = rows.get(key)
    if owner is None:
        message = f"{pin.name} names unknown {named}"
        hint = f"There is no scenario {key}. Name a pin beside this one, or give a pin's whole key."
    elif not owner.manifest.pin:
        message, hint = f"{pin.name} names non-pinning {named}", "Name a scenario that has `pin: true`."
    elif sidecar.source(owner) is not None:
        message = f"{pin.name} names {named}, which does not own its sidecar"
        hint = f"Name the pin whose folder holds the file, which has no `{sidecar.source_field}` itself."
    elif (sidecar.count(pin) or 0) != (sidecar.count(owner) or 0):
        counts = f"{sidecar.count_label} counts for shared {sidecar.label}"
        message = f"{pin.name} and {source} declare different {counts}"
        hint = spelled(sidecar.count_label, f"header.{sidecar.count_field}")
        hint += f"Give both the same `header.{sidecar.count_field}`, or remove `{sidecar.source_field}`."
    else:
        return
    yield pin.fault(("header", sidecar.source_field), message, hint)


def check_composition(row: ManifestRow, compositions: Mapping[str, Composition]) -> Iterator[Fault]:
    """Whether `suite.yml` offers what the manifest asks for."""
    name, profile, setup = row.manifest.composition, row.manifest.profile, row.manifest.workspace_setup
    composition = compositions.get(name)
    if composition is None:
        hint = suggestion(name, compositions) or f"suite.yml defines {', '.join(compositions)}."
        place = ("compositions",) if row.manifest.compositions else ("composition",)
        yield row.fault(place, f"{row.name}: unknown composition {name}", hint)
        return
    if row.manifest.answers and not row.profile.has_steps:
        hint = "Only an ACP agent asks its client for permission. Remove it."
        yield row.fault(("answers",), f"{row.name}: `answers` needs `profile: acp`", hint)
    if setup is not None and setup not in (setups := [*composition.setups, GIT]):
        hint = suggestion(setup, setups) or f"Add it to compositions.{name}.setups in suite.yml."
        yield row.fault(("workspace", "setup"), f"{row.name}: unknown workspace setup {setup}", hint)
    if composition.profiles and profile not in composition.profiles:
        hint = f"Write `profile: {composition.profiles[0]}` there, and refresh. Or remove that scenario."
        yield row.fault(("profile",), f"{row.name}: the agent of {name} has no profile {profile}", hint)
    elif row.profile.needs_own_log and not composition.keeps_own_log:
        message = f"{row.name}: profile {profile} needs the agent's own log, but {name} has `log: wire`"
        yield row.fault(("profile",), message, "Use the acp or headless profile with this composition.")


def source_path(key: str, source: str) -> str:
    """Where a `session.source` leads, from the suite root. It starts with `..` if that is outside."""
    return posixpath.normpath(posixpath.join(key, source))


def _fixture_owner(row: ManifestRow, rows: Mapping[str, ManifestRow]) -> str:
    """A source that leads to no owner is left for the guards to report."""
    source = row.manifest.session_source
    owner = rows.get(posixpath.dirname(source_path(row.key, source))) if source else None
    return owner.key if owner and owner.manifest.session_source is None else row.key


def _pin(row: ManifestRow, rows: Mapping[str, ManifestRow], tree: Tree) -> Pin:
    counts = row.manifest.changes or 0, row.manifest.prompt_changes or 0
    prompt, schemas = _PROMPT.owner(row, rows), _SCHEMAS.owner(row, rows)
    paths = f"{prompt}/{names.prompt_sidecar()}", f"{schemas}/{names.schemas_sidecar()}"
    same_as = tuple(key for path in paths for key in fixtures.same_as(tree, path) if key in rows)
    return Pin(row.key, prompt, schemas, _fixture_owner(row, rows), *counts, same_as, row.manifest.lenient)


def resolve(
    root: Path, rows: Mapping[str, ManifestRow], known: Mapping[str, Composition]
) -> dict[str, Scenario]:
    """The scenarios of a table that has passed its checks."""
    classed = _in_classes(rows, known)
    of_class = {row.class_key: _pin(row, rows, Tree(root)) for row in classed.values() if row.manifest.pin}
    pins = {key: of_class[row.class_key] if key in classed else Pin.alone(key) for key, row in rows.items()}

    def scenario(row: ManifestRow) -> Scenario:
        composition, owner = known[row.manifest.composition], _fixture_owner(row, rows)
        return Scenario(
            root, row.key, row.manifest, row.profile, composition, pins[row.key], owner, pins[owner].key
        )

    return {key: scenario(rows[key]) for key in sorted(rows)}
