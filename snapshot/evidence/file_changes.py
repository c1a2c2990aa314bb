"""How two states of a workspace differ."""

from itertools import islice
from typing import Literal

from msgspec import Struct

from snapshot.base.failure import Differences, Where
from snapshot.evidence import diff, excerpt
from snapshot.evidence.diff import ABSENT, Mismatch
from snapshot.suite.workspace import WorkspaceEntry

_CHANGES_SHOWN = 200

_Change = Literal["added", "removed", "changed"]


class WorkspaceChange(Struct, frozen=True):
    """From the start of a run to its end."""

    path: str
    change: _Change
    differences: Differences = Differences()

    @property
    def diff(self) -> str:
        return str(self.differences)


def differences(expected: list[WorkspaceEntry], actual: list[WorkspaceEntry]) -> dict[str, list[Mismatch]]:
    """For each path whose entries differ, how."""
    old, new = {e.path: e for e in expected}, {e.path: e for e in actual}
    changed = (path for path in sorted({*old, *new}) if old.get(path) != new.get(path))
    return {path: _places(path, old.get(path), new.get(path)) for path in changed}


def changes(initial: list[WorkspaceEntry], final: list[WorkspaceEntry]) -> list[WorkspaceChange]:
    before, after = {entry.path for entry in initial}, {entry.path for entry in final}
    found = []
    for path, places in islice(differences(initial, final).items(), _CHANGES_SHOWN):
        change: _Change = "added" if path not in before else "changed" if path in after else "removed"
        found.append(WorkspaceChange(path, change, excerpt.describe(places)))
    return found


def _places(path: str, old: WorkspaceEntry | None, new: WorkspaceEntry | None) -> list[Mismatch]:
    if not (old and new and old.kind == new.kind == "text"):
        return [Mismatch(Where(path), str(old) if old else ABSENT, str(new) if new else ABSENT)]
    if old.content.replace("\r\n", "\n") == new.content.replace("\r\n", "\n"):
        return [Mismatch(Where(f"{path}: only the line ends differ"), _line_ends(old), _line_ends(new))]
    return diff.text(old.content, new.content, path)


def _line_ends(entry: WorkspaceEntry) -> str:
    crlf, lines = entry.content.count("\r\n"), entry.content.count("\n")
    return "LF" if not crlf else "CRLF" if crlf == lines else f"CRLF on {crlf} of {lines} lines"
