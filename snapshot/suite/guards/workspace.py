"""`workspace/` and `workspace.expected/`. Nothing here follows a link on disk."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePath, PureWindowsPath

from snapshot.base import files, limits
from snapshot.base.errors import FormatError
from snapshot.suite.guards.folder import Folder
from snapshot.suite.workspace import EXPECTED, MARKER, SEED

_LINK_HOPS = 64  # past what any system follows (Linux 40, Windows 63), a chain leads nowhere


def _is_real_folder(folder: Folder, name: str) -> bool:
    path = folder.tree.root / folder.path(name)
    return os.path.isdir(path) and not files.is_link(path)


def _require_real_folder(folder: Folder, name: str) -> bool:
    real = _is_real_folder(folder, name)
    if not real:
        path = folder.path(name)
        folder.report(f"{path} must be a folder, not a link or a file", "Replace it with a copy.", path)
    return real


def seed(folder: Folder) -> None:
    if SEED not in folder.names or not _require_real_folder(folder, SEED):
        return
    label = folder.path(SEED)
    root = folder.tree.root / label
    for link in folder.attempt(label, lambda: sorted(_links(root, label))) or ():
        if _leaves(root, link):
            path = f"{label}/{link.as_posix()}"
            hint = "Use a relative target inside workspace/, or make the link in a `workspace.setup` routine."
            folder.report(f"{path} is a symlink that leaves the workspace", hint, path)


def _links(root: Path, label: str) -> Iterator[PurePath]:
    pending, seen = [PurePath()], 0
    while pending:
        inner = pending.pop()
        try:
            with os.scandir(root / inner) as scan:
                entries = [entry for entry in scan if not files.is_litter(entry.name)]
        except OSError as error:
            message = f"{PurePath(label, inner).as_posix()}: cannot be read: {error.strerror}"
            raise FormatError(message, "Make it readable.") from None
        if (seen := seen + len(entries)) > limits.WORKSPACE_ENTRIES:
            message = f"{label} is past the workspace limit of {limits.WORKSPACE_ENTRIES} entries"
            raise FormatError(message, "Generate the files in a `workspace.setup` routine.")
        pending += (inner / entry.name for entry in entries if entry.is_dir(follow_symlinks=False))
        yield from (inner / entry.name for entry in entries if entry.is_symlink())


def _leaves(root: Path, link: PurePath) -> bool:
    """Whether the path ever steps above `root`. Coming back in by name would not work in a run's copy."""
    here: list[str] = []
    ahead, hops = list(link.parts), 0
    while ahead and hops < _LINK_HOPS:
        part = ahead.pop(0)
        if part == "..":
            if not here:
                return True
            here.pop()
        elif os.path.islink(path := root.joinpath(*here, part)):
            target = os.readlink(path)
            if PureWindowsPath(target).anchor:
                return True
            ahead[:0] = PurePath(target).parts
            hops += 1
        else:
            here.append(part)
    return False


def _staged_entries(folder: Folder) -> list[str]:
    """The top-level names of a staged `workspace.expected/`, which replaces the one on disk."""
    prefix = folder.path(EXPECTED) + "/"
    return [path.removeprefix(prefix).split("/")[0] for path in folder.tree.staged if path.startswith(prefix)]


def expected_is_declared(folder: Folder) -> None:
    staged = _staged_entries(folder)
    if (staged or EXPECTED in folder.names) and not folder.manifest.workspace_final:
        hint = f"Add `workspace: {{final: true}}` to snapshot.yml, or delete {EXPECTED}/."
        folder.report(f"{folder.key}: final workspace presence", hint)
    elif EXPECTED in folder.names and not staged:
        _require_real_folder(folder, EXPECTED)


def expected_state(folder: Folder) -> None:
    if not folder.manifest.workspace_final:
        return
    path, staged = folder.path(EXPECTED), _staged_entries(folder)
    if not staged and EXPECTED not in folder.names:
        hint = f"Run `snapshot refresh` to create {EXPECTED}/, or remove `workspace.final`."
        folder.report(f"{folder.key}: final workspace presence", hint)
    elif staged or _is_real_folder(folder, EXPECTED):
        entries = set(staged or folder.tree.names(path))
        if (MARKER in entries) == bool(entries - {MARKER}):
            hint = f"{EXPECTED}/{MARKER} must exist exactly when the folder holds nothing else."
            folder.report(f"{folder.key}: empty workspace marker", hint, f"{path}/{MARKER}")
