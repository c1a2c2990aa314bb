"""`new --workspace`: taking from a folder just what git would take."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snapshot.base import files, git
from snapshot.base.errors import UsageError
from snapshot.base.text import clip, some
from snapshot.commands.scaffold.flags import NewFlags
from snapshot.suite import copies, workspace
from snapshot.suite.composition import Composition
from snapshot.suite.workspace import WorkspaceEntry

_NOT_SEEDED = (".git", "*/.git")  # git would store a checkout inside a checkout as a link to it
_LISTED = 10
_SETTINGS = (".claude/settings.json", ".gemini/settings.json")


@contextmanager
def source_of(request: NewFlags) -> Iterator[Path]:
    """The folder that --workspace names, or a copy of the current one as that revision has it."""
    if not request.is_revision:
        yield Path(request.workspace)
        return
    with git.checked_out(Path.cwd(), request.workspace) as copy:
        if copy is None or not copy.is_dir():
            message = f"--workspace {request.workspace}: no such folder, and no git revision of this one"
            raise UsageError(message, "Name the folder whose files to copy, or a revision such as HEAD.")
        yield copy


def taken(
    source: Path, request: NewFlags, agents: list[Composition]
) -> tuple[list[WorkspaceEntry], list[str]]:
    """What git would take of that folder, and notes on the rest."""
    origin, root = Path("." if request.is_revision else request.workspace).resolve(), request.root.resolve()
    if files.is_inside(root / request.key, origin) and origin not in root.parents:
        message = f"--workspace {request.workspace} holds the scenario itself"
        raise UsageError(message, "Name a folder with just the files.")
    suite = [root.relative_to(origin).as_posix()] if origin in root.parents else []
    # A workspace's files go before these, and would keep the hook that is under test from ever changing.
    is_project = suite or request.from_session or request.is_revision
    copied = [place for agent in agents for place, _ in copies.sources(agent, root)] if is_project else []
    ignored = [path.rstrip("/") for path in _ignored(source, "")]
    entries = workspace.capture(source, [*_NOT_SEEDED, *map(glob.escape, [*ignored, *suite])])
    supplied = [entry.path for entry in entries if entry.path in copied]
    entries = [entry for entry in entries if entry.path not in supplied]
    # What git cannot keep would be there for the first run, and missing from every clone.
    lost = [entry.path for entry in entries if entry.kind in ("empty-directory", "special")]
    notes = [f"note: left out {path}, which git cannot keep; `workspace.setup` can make it" for path in lost]
    notes += [f"note: left out what git ignores: {clip(', '.join(ignored), 400)}"] * bool(ignored)
    notes += [f"note: left out what `copy` gives each run: {some(supplied, 5)}"] * bool(supplied)
    notes += (
        f"note: this scenario has its own copy of {entry.path}. To test your hooks as they change, name "
        f"{entry.path.partition('/')[0]} under `copy` in suite.yml before you make it"
        for entry in entries
        if is_project and entry.path in _SETTINGS and '"hooks"' in entry.text
    )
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
    wrote = [f"wrote {target / entry.path}" for entry in stored]
    return wrote if len(wrote) <= _LISTED else [f"wrote {len(wrote)} files in {target}"]
