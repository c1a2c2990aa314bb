"""Finding and ending the processes that a run started, and only those."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from typing import Any

import psutil

SIGKILL = getattr(signal, "SIGKILL", signal.SIGTERM)
_PR_SET_CHILD_SUBREAPER = 36


def own_group() -> dict[str, Any]:
    """Popen options that keep the terminal's Ctrl-C from a child, so that its parent ends it in order."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def adopt_orphans() -> None:
    """On Linux, a descendant whose parent dies becomes this process's child, so that none can slip away."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants(pid: int | None = None) -> set[psutil.Process]:
    try:
        return set(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return set()


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def names(processes: Iterable[psutil.Process]) -> list[str]:
    found = []
    for process in processes:
        with contextlib.suppress(psutil.Error):
            found.append(process.name())
    return sorted(found)


def signal_group(leader: int, number: int) -> None:
    """Windows has no such signals; there the listed processes are ended one by one."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, number)


def kill(processes: Iterable[psutil.Process]) -> None:
    """psutil checks each one's start time first, so a reused id is never hit."""
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()


def reap(processes: Iterable[psutil.Process]) -> None:
    with contextlib.suppress(psutil.Error):
        psutil.wait_procs(list(processes), timeout=2)


def end_those_in(folder: str) -> None:
    """End this process's descendants that a run in `folder` started, after their worker has died."""

    def belongs(process: psutil.Process) -> bool:
        try:
            return any(
                place.startswith(folder) for place in (process.cwd(), process.environ().get("HOME", ""))
            )
        except psutil.Error:
            return False

    roots = set(filter(belongs, descendants()))
    found = roots.union(*(descendants(root.pid) for root in roots))
    kill(found)
    reap(found)
