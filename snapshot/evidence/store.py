"""Moving new evidence into a suite, all or nothing.

Everything is first written to a staging folder. A journal then lists the moves, so that a failure, or the
next command after a kill, can put back what was there.
"""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from snapshot.base import cache, files, jsonio
from snapshot.base.errors import UsageError
from snapshot.evidence import workspace

STAGING = ".snapshot-staging"


@contextmanager
def writing(root: Path, note: Callable[[str], None]) -> Iterator[None]:
    """Be the only run that may write to this suite."""
    name = hashlib.sha256(os.fsencode(root.resolve())).hexdigest()[:16]
    with cache.locked(cache.root() / "locks" / name, "this suite", note):
        if _roll_back(root):
            note("An earlier run was killed while it stored evidence. Its changes have been undone.")
        yield


def recover(root: Path, note: Callable[[str], None]) -> None:
    """For runs that only read: wait for a write in progress, or undo one that was cut short."""
    if (root / STAGING / "journal").exists():
        with writing(root, note):
            pass


def commit(root: Path, new: Mapping[str, bytes | list[workspace.Entry]]) -> None:
    """Put these files and folders in place. Call it inside `writing`. Raises OSError with nothing changed."""
    if not new:
        return
    staging = root / STAGING
    try:
        staging.mkdir()
        for index, content in enumerate(new.values()):
            if isinstance(content, bytes):
                _write_durably(staging / f"{index}.new", content)
            else:
                workspace.write(staging / f"{index}.new", content)
        _write_durably(staging / "journal.new", jsonio.encode(list(new)))
        (staging / "journal.new").rename(staging / "journal")
        for index, path in enumerate(new):
            if os.path.lexists(root / path):
                (root / path).rename(staging / f"{index}.old")
            (staging / f"{index}.new").rename(root / path)
        (staging / "journal").unlink()
    finally:
        _roll_back(root)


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
        for index, path in enumerate(_journal(root)):
            new, old = staging / f"{index}.new", staging / f"{index}.old"
            if not os.path.lexists(new) and os.path.lexists(root / path):
                (root / path).rename(new)
            if os.path.lexists(old):
                old.replace(root / path)
        (staging / "journal").unlink()
    if os.path.lexists(staging):
        files.remove_tree(staging)
    return unfinished


def _journal(root: Path) -> list[str]:
    path = root / STAGING / "journal"
    try:
        paths = list(jsonio.loads(path.read_bytes()))
        if all(files.is_plain_relative(p) and files.is_inside((root / p).parent, root) for p in paths):
            return paths
    except (ValueError, TypeError):
        pass
    raise UsageError(f"{path} is damaged", f"Restore the suite from version control and delete {STAGING}.")
