"""How two states of a workspace differ."""

from itertools import islice

from msgspec import Struct

from snapshot.base.failure import Differences, Where
from snapshot.cases.trace import FileChange, RunFiles
from snapshot.formats import diff, excerpt
from snapshot.formats.diff import ABSENT, Mismatch
from snapshot.suite.workspace import WorkspaceEntry

LISTED = 200  # of the files that a run has changed


class WorkspaceChange(Struct, frozen=True):
    """From the start of a run to its end."""

    path: str
    change: FileChange
    differences: Differences = Differences()

    @property
    def diff(self) -> str:
        return str(self.differences)


def differences(expected: list[WorkspaceEntry], actual: list[WorkspaceEntry]) -> dict[str, list[Mismatch]]:
    """For each path whose entries differ, how."""
    old, new = {e.path: e for e in expected}, {e.path: e for e in actual}
    changed = (path for path in sorted({*old, *new}) if old.get(path) != new.get(path))
    return {path: _places(path, old.get(path), new.get(path)) for path in changed}


def changes(files: RunFiles) -> list[WorkspaceChange]:
    old, new = ({entry.path: entry for entry in side or ()} for side in (files.before, files.after))
    return [
        WorkspaceChange(path, how, excerpt.describe(_places(path, old.get(path), new.get(path))))
        for path, how in islice(files.changed.items(), LISTED)
    ]


def _places(path: str, old: WorkspaceEntry | None, new: WorkspaceEntry | None) -> list[Mismatch]:
    if not (old and new and old.kind == new.kind == "text"):
        return [Mismatch(Where(path), str(old) if old else ABSENT, str(new) if new else ABSENT)]
    if old.content.replace("\r\n", "\n") == new.content.replace("\r\n", "\n"):
        return [Mismatch(Where(f"{path}: only the line ends differ"), _line_ends(old), _line_ends(new))]
    return diff.text(old.content, new.content, path)


def _line_ends(entry: WorkspaceEntry) -> str:
    crlf, lines = entry.content.count("\r\n"), entry.content.count("\n")
    return "LF" if not crlf else "CRLF" if crlf == lines else f"CRLF on {crlf} of {lines} lines"
