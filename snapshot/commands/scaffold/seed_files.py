"""`new --workspace`: taking from a folder just what git would take."""

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from snapshot.base import files, git
from snapshot.base.errors import UsageError
from snapshot.base.text import clip
from snapshot.suite import workspace
from snapshot.suite.workspace import WorkspaceEntry

_NOT_SEEDED = (".git", "*/.git")  # git would store a checkout inside a checkout as a link to it


def taken(source: Path, target: Path) -> tuple[list[WorkspaceEntry], list[str]]:
    """What git would take of that folder, and notes on the rest."""
    if not source.is_dir():
        raise UsageError(f"--workspace {source}: no such folder", "Name the folder whose files to copy.")
    if files.is_inside(target, source):
        raise UsageError(f"--workspace {source} holds the suite itself", "Name a folder with just the files.")
    ignored = [path.rstrip("/") for path in _ignored(source, "")]
    entries = workspace.capture(source, [*_NOT_SEEDED, *map(glob.escape, ignored)])
    # What git cannot keep would be there for the first run, and missing from every clone.
    lost = [entry.path for entry in entries if entry.kind in ("empty-directory", "special")]
    notes = [f"note: left out {path}, which git cannot keep; `workspace.setup` can make it" for path in lost]
    notes += [f"note: left out what git ignores: {clip(', '.join(ignored), 400)}"] * bool(ignored)
    return [
        entry for entry in entries if entry.path not in lost and not workspace.is_litter(entry.path)
    ], notes


def _ignored(source: Path, inner: str) -> Iterator[str]:
    """A repository inside it has rules of its own."""
    found = git.ignored(source / inner)
    if found is None and any((one / ".gitignore").exists() for one in (source, *source.resolve().parents)):
        raise UsageError(
            "--workspace needs git, to leave out what it ignores", "Install git, and put it on PATH."
        )
    if "./" in (found or ()):
        hint = "Copy the files that may be committed to another folder, and name that."
        raise UsageError(f"--workspace {source}: git ignores that whole folder", hint)
    yield from (inner + path for path in found or ())
    for folder, below, _ in os.walk(source / inner):
        here = Path(folder).relative_to(source / inner)
        below[:] = [
            name for name in below if name != ".git" and f"{(here / name).as_posix()}/" not in (found or ())
        ]
        for name in [name for name in below if os.path.lexists(Path(folder, name, ".git"))]:
            below.remove(name)
            yield from (
                ()
                if files.is_link(Path(folder, name))
                else _ignored(source, f"{inner}{(here / name).as_posix()}/")
            )


def write(source: Path, target: Path, entries: list[WorkspaceEntry]) -> list[str]:
    stored = workspace.safe_from_git(entries)
    workspace.write(target, stored)
    for entry, copy in zip(entries, stored, strict=True):
        if entry.kind != "symlink" and os.access(source / entry.path, os.X_OK):
            shutil.copymode(source / entry.path, target / copy.path)
    return [f"wrote {target / entry.path}" for entry in stored]
