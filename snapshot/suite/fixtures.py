"""Reading a scenario's committed evidence. Every function raises FormatError for a faulty file."""

import os
import posixpath
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from snapshot.base import files, jsonio, limits
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject
from snapshot.formats import context, log, names, responses, script, sidecars
from snapshot.formats.log import Log
from snapshot.formats.names import FixtureName
from snapshot.formats.override import Override
from snapshot.formats.script import Script
from snapshot.suite.scenario import Pin, Scenario

_SAME_AS_BYTES = 8192


class Tree:
    """Paths are relative to the suite root and use `/`. `staged` files hide those on disk."""

    def __init__(
        self, root: Path, staged: Mapping[str, bytes] | None = None, removed: Collection[str] = ()
    ) -> None:
        self.root = root
        self.staged = staged or {}
        self._removed = removed
        self._staged_in: dict[str, set[str]] = {}
        for folder, _, name in (path.rpartition("/") for path in self.staged):
            self._staged_in.setdefault(folder, set()).add(name)

    def names(self, folder: str) -> list[str]:
        """The entries of one folder, without editors' litter."""
        try:
            found = {name for name in os.listdir(self.root / folder) if not files.is_litter(name)}
        except OSError:
            found = set()
        kept = {name for name in found if f"{folder}/{name}" not in self._removed}
        return sorted(kept.union(self._staged_in.get(folder, ())))

    def exists(self, path: str) -> bool:
        return path in self.staged or (path not in self._removed and os.path.lexists(self.root / path))

    def text(self, path: str, limit: int = limits.FILE_BYTES) -> str:
        """Raises FormatError if the file is unreadable, too large or a link out of the suite."""
        if path in self.staged:
            return files.decode(self.staged[path], path)
        return files.read_text(self.confined(path), path, limit)

    def confined(self, path: str) -> Path:
        # Discovery follows no links, so only the last part can be one.
        place = self.root / path
        if place.is_symlink() and not files.is_inside(place, self.root):
            raise FormatError(f"{path}: a link that leads outside the suite", "Replace it with a copy.")
        return place


def has_fixture(tree: Tree, key: str) -> bool:
    return bool(names.every(tree.names(key)))


def inventory(tree: Tree, key: str) -> list[FixtureName]:
    try:
        return names.select(tree.names(key))
    except FormatError as error:
        raise FormatError(f"{key}: {error.message}", error.hint) from None


def read_log(tree: Tree, key: str, name: FixtureName) -> Log:
    path = f"{key}/{name}"
    return log.parse(tree.text(path), path, name)


def read_fixtures(tree: Tree, scenario: Scenario) -> list[Log]:
    """The selected fixture of each role, parent first; none for a scenario that has yet to be run."""
    key = scenario.fixture_owner
    return [read_log(tree, key, name) for name in inventory(tree, key)] if has_fixture(tree, key) else []


def read_override(tree: Tree, scenario: Scenario) -> Override | None:
    path = f"{scenario.source}/{names.OVERRIDE}"
    return Override(tree.text(path), path) if scenario.manifest.override else None


def read_script(tree: Tree, scenario: Scenario, fixtures: list[Log]) -> Script:
    override = read_override(tree, scenario)
    children = [child.id for child in fixtures[1:]]
    try:
        parent = None
        if override:
            parent = override.apply(lambda: script.entries(fixtures[0], children) if fixtures else [])
        return replace(script.derive(fixtures, parent), authored=scenario.manifest.recording == "authored")
    except FormatError as error:
        raise FormatError(f"{scenario.key}: {error.message}", error.hint) from None


def read_responses(tree: Tree, scenario: Scenario) -> list[responses.StoredResponse]:
    """No responses for a scenario without the file."""
    path = f"{scenario.fixture_owner}/{names.RESPONSES}"
    return responses.read(read_lines(tree, path, responses.RESTORE), path) if tree.exists(path) else []


def has_calls_on_no_wire(tree: Tree, scenario: Scenario) -> bool:
    return any(one.response.purpose is responses.Purpose.OTHER for one in read_responses(tree, scenario))


def read_lines(
    tree: Tree, path: str, remedy: str = "Run `snapshot refresh` to write the file again."
) -> list[tuple[int, Json]]:
    """Each value of a JSONL file, with its line number."""
    values: list[tuple[int, Json]] = []
    for number, line in jsonio.numbered_lines(tree.text(path)):
        try:
            values.append((number, jsonio.loads(line)))
        except ValueError as error:
            hint = f"Each line must be one whole JSON value. {remedy}"
            raise FormatError(f"{path}:{number}: invalid JSON: {error}", hint, number) from None
    return values


def read_json(tree: Tree, path: str) -> Json:
    try:
        return jsonio.loads(tree.text(path))
    except ValueError as error:
        raise FormatError(f"{path}: invalid JSON: {error}", "Run `snapshot refresh` to write it.") from None


def same_as(tree: Tree, path: str) -> list[str]:
    """The keys by way of which a sidecar leads to its content; none if it holds that itself."""
    keys: list[str] = []
    with suppress(FormatError):  # a sidecar that is long, or cannot be read, leads nowhere
        while (key := sidecars.same_as(tree.text(path, _SAME_AS_BYTES))) and key not in keys:
            path = f"{key}/{posixpath.basename(path)}"
            if not files.is_plain_relative(key) or not files.is_inside(tree.root / key, tree.root):
                break
            keys.append(key)
    return keys


def sidecar(tree: Tree, path: str) -> str:
    """Its content, which refresh may have left to another pin that has the same."""
    if not (named := sidecars.same_as(text := tree.text(path))):
        return text
    keys = same_as(tree, path)
    target = f"{keys[-1] if keys else named}/{posixpath.basename(path)}"
    if not keys or not tree.exists(target) or sidecars.same_as(text := tree.text(target)):
        hint = f"Run `snapshot refresh --only {posixpath.dirname(path)}` to write it again."
        raise FormatError(f"{path} stands for {target}, which is gone", hint)
    return text


def read_context(tree: Tree, key: str) -> list[str]:
    """The passages of injected context that this pin holds."""
    path = f"{key}/{names.CONTEXT}"
    return context.read(tree.text(path)) if tree.exists(path) else []


@dataclass(frozen=True)
class Pinned:
    """What every run of a header class must match."""

    headers: list[JsonObject]  # the first and each changed one, with `tools` still a token
    prompts: list[str]
    schemas: list[Json]
    context: list[str]


def read_pinning_log(tree: Tree, pin: Pin) -> Log:
    """A retained pin's fixture shows an old agent; what today's sends is in its writer file."""
    if tree.exists(writer := f"{pin.key}/{names.writer(0)}"):
        return log.parse(tree.text(writer), writer)
    return read_log(tree, pin.fixture_owner, inventory(tree, pin.fixture_owner)[0])


def read_pinned(tree: Tree, pin: Pin) -> Pinned:
    """Raises FormatError unless the pin's files agree with its declared counts."""
    hint = f"Refresh {pin.key}, or correct the counts under `header` in its snapshot.yml."
    parent = read_pinning_log(tree, pin)
    headers: list[Json] = [request.get("header") for request in sidecars.pinned_requests(parent)]
    if not headers or (len(headers) != 1 + pin.changes and not pin.is_open):
        raise FormatError(f"the pinning fixture ({pin.key}) has an unexpected request/header count", hint)
    if not all(isinstance(header, dict) for header in headers):
        raise FormatError(f"{pin.key}: pinned request header must be an object", hint)
    if not sidecars.keeps_tool_names(parent) and any(h.get("tools") != sidecars.TOOLS for h in headers):
        raise FormatError(f"{pin.key}: pinned request header tools must equal {sidecars.TOOLS}", hint)
    prompts = sidecars.read_prompts(sidecar(tree, f"{pin.prompt_owner}/{names.prompt_sidecar()}"))
    if not pin.is_open and len(prompts) != 1 + (pin.prompt_changes if parent.version >= 3 else pin.changes):
        raise FormatError(
            f"the prompt source ({pin.prompt_owner}) has an unexpected system prompt change count", hint
        )
    path = f"{pin.schemas_owner}/{names.schemas_sidecar()}"
    schemas = sidecars.read_schemas(sidecar(tree, path), path)
    if len(schemas) != len(headers):
        raise FormatError(
            f"the schema source ({pin.schemas_owner}) has an unexpected tool-schema count", hint
        )
    return Pinned(headers, prompts, schemas, read_context(tree, pin.key))
