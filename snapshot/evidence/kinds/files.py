"""Evidence that is plain files: one JSON or JSON Lines file, or the whole final workspace."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from snapshot.base.errors import FormatError
from snapshot.base.failure import FailureKind
from snapshot.base.jsonio import Json
from snapshot.cases.trace import Trace
from snapshot.evidence import file_changes
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch
from snapshot.evidence.kinds import extension
from snapshot.evidence.kinds.kind import (
    END,
    Check,
    Document,
    Files,
    Form,
    Kind,
    Part,
    Rendering,
    Writing,
    in_frames,
)
from snapshot.formats import excerpt
from snapshot.formats.normalise import Normaliser
from snapshot.suite import copies, details, fixtures, workspace
from snapshot.suite.config import SUITE_FILE
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import workspace as on_disk
from snapshot.suite.guards.folder import Family, Folder
from snapshot.suite.scenario import Mode, Scenario, ScenarioSettings
from snapshot.suite.workspace import WorkspaceEntry

_UNREPEATABLE = "holds this run's own path or key, so no other run can match it"
_AS_TEXT = (
    "If a reply means a token such as {{home}} as plain text, write {{literal:home}}. Otherwise list the "
    "file under `ignorePaths` in suite.yml."
)


@dataclass(eq=False)
class JsonFile(Kind[tuple[list[int], Json]]):
    """A list of frames if its name ends in `.jsonl`, and otherwise one value."""

    name: str
    take: Callable[[Trace, Normaliser], Json]
    wanted: Callable[[ScenarioSettings, Collection[str]], bool]  # given the names in the scenario's folder
    stray: str = "{key}/{file} is not compared in this scenario"
    otherwise: str = "correct the manifest"
    on_this_host: bool = True  # elsewhere the file is guarded, but neither compared nor written

    def __post_init__(self) -> None:
        self._form = Form.FRAMES if self.name.endswith(".jsonl") else Form.VALUE
        missing = "{key}/{file} is missing"
        self.families = [Family(re.escape(self.name), self._names, self.stray, self.otherwise, missing)]
        self.guards = [self._parses]

    def _names(self, folder: Folder) -> list[str]:
        return [self.name] * self.wanted(folder.scenario, folder.names)

    def _parses(self, folder: Folder) -> None:
        if self.name in folder.names and self._names(folder):
            folder.attempt(folder.path(self.name), partial(self._read, folder.tree, folder.path(self.name)))

    def _read(self, tree: Tree, path: str) -> tuple[list[int], Json]:
        """The line of each record, and the content."""
        if self._form is Form.VALUE:
            return [1], fixtures.read_json(tree, path)
        numbered = fixtures.read_lines(tree, path)
        return [number for number, _ in numbered], [frame for _, frame in numbered]

    def outputs(self, run: Rendering) -> dict[str, Json]:
        is_wanted = self.on_this_host and self.wanted(run.scenario, run.case.hints.files)
        return {self.name: self.take(run.trace, run.normaliser)} if is_wanted else {}

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> tuple[list[int], Json] | None:
        if self.name not in actual.outputs:
            return None
        return self._read(tree, f"{scenario.key}/{self.name}")

    def compare(
        self, scenario: Scenario, expected: tuple[list[int], Json], actual: Actual
    ) -> list[FileMismatch]:
        (lines, content), name, framed = expected, self.name, self._form is Form.FRAMES
        places = Document(self._form, content).mismatches(actual.outputs[name], name)
        kind = FailureKind.TRANSCRIPT if framed else FailureKind.OUTPUT
        moment = in_frames(content, places[0].position) if framed and places else END
        means = meaning.of_frame if framed else partial(meaning.of_value, holder="the agent's answer")
        return Check(kind, f"{name} mismatch", means, moment).of(
            places, f"{scenario.key}/{name}", actual, lines
        )

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        path = f"{scenario.key}/{self.name}"
        return {path: actual.output_bytes(self.name)} if self.name in actual.outputs else {}


def _seed_fits(folder: Folder) -> None:
    """With what `copy` adds, and before either is copied."""
    seed, path = folder.scenario.seed, folder.path(workspace.SEED)
    copied = folder.attempt(
        SUITE_FILE, partial(copies.sources, folder.scenario.composition, folder.tree.root)
    )
    if seed.is_dir() and all(fault.file != path for fault in folder.faults):
        own = folder.attempt(path, partial(workspace.listing, seed), f"{path}/") or []
        both = [*(copied or ()), *((name, Path(entry)) for name, entry in own)]
        folder.attempt(path, lambda: list(workspace.within_limits(both if copied else [])), f"{path}/")


def _expected_fits(folder: Folder) -> None:
    path, skipped = folder.path(workspace.EXPECTED), folder.scenario.composition.ignore_paths
    if (folder.tree.root / path).is_dir():
        folder.attempt(path, partial(workspace.listing, folder.tree.root / path, skipped), f"{path}/")


class FinalWorkspace(Kind[list[WorkspaceEntry]]):
    """It is evidence independent of the agent, so a refresh must not simply agree with the agent."""

    input_guards = (on_disk.seed, _seed_fits, on_disk.expected_is_declared)
    guards = (on_disk.expected_state,)
    audits = (_expected_fits,)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> list[WorkspaceEntry] | None:
        path = f"{scenario.key}/{workspace.EXPECTED}"
        if not scenario.manifest.workspace_final or any(one.startswith(f"{path}/") for one in tree.staged):
            return None  # a staged one is being written from this very run
        path = _holder(scenario, tree)
        return workspace.read_expected(tree.root / path, actual.workspace, scenario.composition.ignore_paths)

    def compare(
        self, scenario: Scenario, expected: list[WorkspaceEntry], actual: Actual
    ) -> list[FileMismatch]:
        changed = file_changes.differences(expected, actual.workspace)
        places = [place for found in changed.values() for place in found]
        file = f"{scenario.key}/{workspace.EXPECTED}/{next(iter(changed), '')}"
        message = f"{scenario.name}: complete final workspace"
        hint = f"Refresh never changes {workspace.EXPECTED}/. If the new files are right, accept this run."
        if actual.unrepeatable:
            hint = f"{actual.unrepeatable[0]} {_UNREPEATABLE}. {_AS_TEXT}"
        meanings = meaning.of_files(changed, file_changes.unseen(expected, actual.workspace))
        seen = [
            ExplainedMismatch(
                place, meanings[path], scenario.key, (f"{scenario.key}/{workspace.EXPECTED}/{path}",)
            )
            for path, found in changed.items()
            for place in found
        ]
        failures = excerpt.failures(FailureKind.WORKSPACE, message, places, file, hint=hint)
        return [FileMismatch(END, failure, seen) for failure in failures]

    compare_retold = compare

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        path, wanted = f"{scenario.key}/{workspace.EXPECTED}", scenario.manifest.workspace_final
        if wanted and (scenario.root / (holder := _holder(scenario, writing.tree))).is_dir():
            may_replace = writing.new_workspace or _has_new_calls(scenario, actual, writing)
            old = self.read(scenario, actual, writing.tree) if may_replace or holder != path else None
            differs = old is not None and bool(file_changes.differences(old, actual.workspace))
            wanted = may_replace if differs else holder != path
        if wanted and actual.unrepeatable:
            raise FormatError(f"{path}/{actual.unrepeatable[0]} {_UNREPEATABLE}", _AS_TEXT)
        return {path: workspace.as_stored(actual.workspace)} if wanted else {}

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        path = f"{scenario.key}/{workspace.EXPECTED}"
        chosen = {file.removeprefix(f"{path}/") for file in part.files if file.startswith(f"{path}/")}
        if not chosen:
            return {}
        kept = [
            entry for entry in self.read(scenario, actual, writing.tree) or () if entry.path not in chosen
        ]
        return {
            path: workspace.as_stored(kept + [entry for entry in actual.workspace if entry.path in chosen])
        }


def _holder(scenario: Scenario, tree: Tree) -> str:
    """A scenario that has gained `compositions` holds each agent to the files that it had before."""
    own, earlier = (f"{folder}/{workspace.EXPECTED}" for folder in (scenario.key, scenario.source))
    return earlier if tree.exists(earlier) and not tree.exists(own) else own


def _has_new_calls(scenario: Scenario, actual: Actual, writing: Writing) -> bool:
    """Whether the author has changed what the model does, as a new recording would."""
    if not scenario.composition.stores_all:
        return writing.mode is Mode.REFRESH and extension.has_new_calls(scenario, actual, writing.tree)
    old = details.usable(writing.tree, scenario.key).script_calls
    new = actual.details.script_calls
    return writing.mode is Mode.REFRESH and bool(old and new) and old != new
