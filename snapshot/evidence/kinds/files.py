"""Evidence that is plain files: one JSON or JSON Lines file, or the whole final workspace."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json
from snapshot.evidence import details, excerpt, workspace
from snapshot.evidence.actual import Actual, Harvest
from snapshot.evidence.changes import meaning
from snapshot.evidence.changes.calls import Account
from snapshot.evidence.changes.grouping import Finding, Seen
from snapshot.evidence.failure import FailureKind
from snapshot.evidence.kinds.kind import (
    END,
    Capture,
    Document,
    Files,
    Form,
    Kind,
    Part,
    Writing,
    findings,
    in_frames,
)
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.session import frames, names
from snapshot.session.normalise import Normaliser
from snapshot.session.rules import Rules
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards import workspace as on_disk
from snapshot.suite.guards.folder import Family, Folder
from snapshot.suite.scenario import Mode, Scenario

_UNREPEATABLE = "holds this run's own path or key, so no other run can match it"
_AS_TEXT = (
    "If a reply means a token such as {{home}} as plain text, write {{literal:home}}. Otherwise list the "
    "file under `ignorePaths` in suite.yml."
)


@dataclass
class JsonFile(Kind[tuple[list[int], Json]]):
    """A list of frames if its name ends in `.jsonl`, and otherwise one value."""

    name: str
    take: Callable[[Harvest, Normaliser], Json]
    wanted: Callable[[Scenario, Collection[str]], bool]  # given the names in the scenario's folder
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

    def capture(self, run: Capture, actual: Actual) -> None:
        if self.on_this_host and self.wanted(run.scenario, run.present):
            actual.outputs[self.name] = self.take(run.harvest, run.normaliser)

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> tuple[list[int], Json] | None:
        if self.name not in actual.outputs:
            return None
        lines, content = self._read(tree, f"{scenario.key}/{self.name}")
        # A preset may have gained the rule since this was stored.
        if self._form is Form.FRAMES and (gone := frames.cut_short(content, scenario.composition.rules)):
            left = [at for at in range(len(lines)) if at not in gone]
            return [lines[at] for at in left], [content[at] for at in left]
        return lines, content

    def compare(self, scenario: Scenario, expected: tuple[list[int], Json], actual: Actual) -> list[Finding]:
        (lines, content), name, framed = expected, self.name, self._form is Form.FRAMES
        places = Document(self._form, content).mismatches(actual.outputs[name], name)
        kind, path = FailureKind.TRANSCRIPT if framed else FailureKind.OUTPUT, f"{scenario.key}/{name}"
        got = excerpt.failures(kind, f"{name} mismatch", places, path, passages=actual.passages, lines=lines)
        moment = in_frames(content, places[0].position) if framed and places else END
        means = meaning.of_frame if framed else partial(meaning.of_value, holder="the agent's answer")
        return findings(moment, got, places, means, scenario.key, lines)

    def account(self, expected: tuple[list[int], Json], actual: Actual, old: Account, new: Account) -> None:
        if self.name == names.STDOUT:
            old.frames, new.frames = expected[1], actual.outputs[self.name]

    def documents(self, actual: Actual, rules: Rules) -> dict[str, Document]:
        return {n: Document(self._form, value) for n, value in actual.outputs.items() if n == self.name}

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        path = f"{scenario.key}/{self.name}"
        return {path: actual.output_bytes(self.name)} if self.name in actual.outputs else {}


class FinalWorkspace(Kind[list[WorkspaceEntry]]):
    """It is evidence independent of the agent, so a refresh must not simply agree with the agent."""

    input_guards = (on_disk.seed, on_disk.expected_is_declared)
    guards = (on_disk.expected_state,)

    def capture(self, run: Capture, actual: Actual) -> None:
        actual.workspace = run.harvest.workspace if run.scenario.manifest.workspace_final else []
        values = run.harvest.places.values
        own = [values[token] for token in ("{{run}}", "{{modelKey}}") if token in values]
        actual.unrepeatable = [e.path for e in actual.workspace if any(text in e.content for text in own)]

    def as_stored(self, scenario: Scenario, actual: Actual, tree: Tree) -> Actual:
        return actual  # it has no tokens

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> list[WorkspaceEntry] | None:
        path = f"{scenario.key}/{workspace.EXPECTED}"
        if not scenario.manifest.workspace_final or any(one.startswith(f"{path}/") for one in tree.staged):
            return None  # a staged one is being written from this very run
        return workspace.read_expected(tree.root / path, actual.workspace, scenario.composition.ignore_paths)

    def compare(self, scenario: Scenario, expected: list[WorkspaceEntry], actual: Actual) -> list[Finding]:
        changed = workspace.differences(expected, actual.workspace)
        places = [place for found in changed.values() for place in found]
        file = f"{scenario.key}/{workspace.EXPECTED}/{next(iter(changed), '')}"
        message = f"{scenario.name}: complete final workspace"
        hint = f"Refresh never changes {workspace.EXPECTED}/. If the new files are right, accept this run."
        if actual.unrepeatable:
            hint = f"{actual.unrepeatable[0]} {_UNREPEATABLE}. {_AS_TEXT}"
        meanings = meaning.of_files(changed)
        seen = [
            Seen(place, meanings[path], scenario.key, (f"{scenario.key}/{workspace.EXPECTED}/{path}",))
            for path, found in changed.items()
            for place in found
        ]
        failures = excerpt.failures(FailureKind.WORKSPACE, message, places, file, hint=hint)
        return [Finding(END, failure, seen) for failure in failures]

    compare_retold = compare

    def documents(self, actual: Actual, rules: Rules) -> dict[str, Document]:
        return {workspace.EXPECTED: Document(Form.WORKSPACE, actual.workspace)}

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        path, wanted = f"{scenario.key}/{workspace.EXPECTED}", scenario.manifest.workspace_final
        if wanted and (scenario.folder / workspace.EXPECTED).is_dir():
            may_replace = writing.new_workspace or _has_new_calls(scenario, actual, writing)
            old = self.read(scenario, actual, writing.tree) if may_replace else None
            wanted = old is not None and bool(workspace.differences(old, actual.workspace))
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


def _has_new_calls(scenario: Scenario, actual: Actual, writing: Writing) -> bool:
    """Whether the author has changed what the model does, as a new recording would."""
    old = details.usable(writing.tree, scenario.key).script_calls
    new = actual.details.script_calls if actual.details else ""
    return writing.mode is Mode.REFRESH and bool(old and new) and old != new
