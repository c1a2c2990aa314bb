"""Moving new evidence into a suite, all or nothing.

Everything is first written to a staging folder. A journal then lists the moves, so that a failure, or the
next command after a kill, can put back what was there.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from snapshot.base import cache, files, jsonio
from snapshot.base.errors import FormatError, UsageError
from snapshot.suite import workspace

STAGING = ".snapshot-staging"
Content: TypeAlias = bytes | list[workspace.WorkspaceEntry]


@contextmanager
def writing(root: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Be the only run that may write to this suite."""
    with cache.locked(cache.of_suite("locks", root), "this suite", note):
        if _roll_back(root):
            note("An earlier run was killed while it stored evidence. Its changes have been undone.")
        yield


def recover(root: Path, note: Callable[[str], None]) -> None:
    """For runs that only read: wait for a write in progress, or undo one that was cut short."""
    if (root / STAGING / "journal").exists():
        with writing(root, note):
            pass


def commit(root: Path, new: Mapping[str, Content | None]) -> None:
    """Put these files and folders in place, and remove those that are None. Call it inside `writing`.

    An OSError means that nothing has changed; a UsageError, that the next command must undo what has.
    """
    if not new:
        return
    try:
        _stage(root, new)
        _move(root, new)
    finally:
        _roll_back(root)


def holds(root: Path, new: Mapping[str, Content]) -> bool:
    """Whether a commit that was interrupted had got past the point of no return."""
    try:
        return all(
            files.read_bytes(root / path) == content
            if isinstance(content, bytes)
            else set(workspace.capture(root / path)) == set(content)
            for path, content in new.items()
        )
    except FormatError:
        return False


def _stage(root: Path, new: Mapping[str, Content | None]) -> None:
    staging = root / STAGING
    with files.blamed_on(root):
        files.remove_tree(staging)
        staging.mkdir()
    for index, (path, content) in enumerate(new.items()):
        with files.blamed_on(root / path):
            # A removal is staged too, since a rollback takes an absent `.new` for one that was moved in.
            if isinstance(content, bytes) or content is None:
                _write_durably(staging / f"{index}.new", content or b"")
            else:
                workspace.write(staging / f"{index}.new", content)
    with files.blamed_on(root):
        _write_durably(staging / "journal.new", jsonio.encode(list(new)))
        (staging / "journal.new").rename(staging / "journal")


def _move(root: Path, new: Mapping[str, Content | None]) -> None:
    staging = root / STAGING
    for index, (path, content) in enumerate(new.items()):
        with files.blamed_on(root / path):
            if os.path.lexists(root / path):
                (root / path).rename(staging / f"{index}.old")
            if content is not None:
                (root / path).parent.mkdir(exist_ok=True)  # that of an agent's first evidence
                (staging / f"{index}.new").rename(root / path)
    (staging / "journal").unlink()  # from here on, the new evidence stands


def _write_durably(path: Path, data: bytes) -> None:
    with path.open("xb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _roll_back(root: Path) -> bool:
    """Undo an unfinished commit, if there is one, and clear the staging folder. Safe to repeat."""
    staging = root / STAGING
    unfinished = not staging.is_symlink() and (staging / "journal").exists()
    if unfinished:
        try:
            _put_back(root)
        except OSError as error:
            raise UsageError(
                f"half-stored evidence in {root} could not be undone: {error.strerror}",
                f"Check free space and permissions. `snapshot check` then undoes it from {STAGING}.",
            ) from None
    with suppress(OSError):  # without a journal it means nothing, and the next write clears it
        files.remove_tree(staging)
    return unfinished


def _put_back(root: Path) -> None:
    staging = root / STAGING
    staged_at = (staging / "journal").stat().st_mtime_ns
    for index, path in enumerate(_journal(root)):
        if _edited_since(root / path, staged_at):
            continue  # someone has changed or restored it since the kill, and their work stands
        new, old = staging / f"{index}.new", staging / f"{index}.old"
        if not os.path.lexists(new) and os.path.lexists(root / path):
            (root / path).rename(new)
        if os.path.lexists(old):
            old.replace(root / path)
    (staging / "journal").unlink()


def _edited_since(path: Path, time_ns: int) -> bool:
    inside = path.rglob("*") if path.is_dir() and not path.is_symlink() else ()
    return any(entry.is_file() and entry.lstat().st_mtime_ns > time_ns for entry in (path, *inside))


def _journal(root: Path) -> list[str]:
    path = root / STAGING / "journal"
    try:
        paths = list(jsonio.loads(path.read_bytes()))
        if all(files.is_plain_relative(p) and files.is_inside((root / p).parent, root) for p in paths):
            return paths
    except (ValueError, TypeError):
        pass
    raise UsageError(f"{path} is damaged", f"Restore the suite from version control and delete {STAGING}.")
