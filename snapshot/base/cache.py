"""The user's cache, and locks between runs."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import platformdirs


def root() -> Path:
    if chosen := os.environ.get("SNAPSHOT_CACHE"):
        return Path(chosen).absolute()
    return _usual(os.environ.get("XDG_CACHE_HOME"), os.environ.get("HOME"))


@lru_cache(1)
def _usual(*variables: str | None) -> Path:
    """It depends on those variables, and is asked for many times in each scenario."""
    return platformdirs.user_cache_path("agent-snapshot", appauthor=False)


def shared() -> Path:
    """The folder that `{{cache}}` names in a composition."""
    return root() / "shared"


def of_suite(kind: str, suite: Path) -> Path:
    """Where that kind of thing is kept for the suite, by whatever path it is reached."""
    return root() / kind / hashlib.sha256(os.fsencode(suite.resolve())).hexdigest()[:16]


@contextmanager
def locked(path: Path, subject: str, note: Callable[[str], None]) -> Iterator[None]:
    """Hold the lock at `path`. The system releases it if this process dies."""
    import filelock  # slow to import, and no worker needs it

    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():  # older releases of filelock would empty its target
        raise OSError(errno.ELOOP, "is a link, not a lock file; delete it", str(path))
    lock = filelock.FileLock(path)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        note(f"Waiting for another run that is using {subject}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
