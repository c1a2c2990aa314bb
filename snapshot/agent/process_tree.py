"""Finding and ending the processes that a run started, and only those."""

import contextlib
import ctypes
import os
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import psutil

SIGKILL = getattr(signal, "SIGKILL", signal.SIGTERM)
ADOPTS = sys.platform == "linux"  # whether `adopt_orphans` does anything
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_EXTENDED_LIMIT_INFORMATION, _KILL_ON_JOB_CLOSE = 9, 0x2000  # of a Windows job
_DYING_SECONDS = 2.0


def own_group() -> dict[str, Any]:
    """Popen options that keep the terminal's Ctrl-C from a child, so that its parent ends it in order."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def adopt_orphans() -> None:
    """On Linux, a descendant whose parent dies becomes this process's child, so that none can slip away."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)


def reap_orphans() -> None:
    """Do init's job for the adopted: a zombie keeps its group alive, and agents wait for groups to end."""
    if sys.platform == "linux":
        for child in psutil.Process().children():
            with contextlib.suppress(OSError):
                # What this process starts leads a session, and asyncio needs to collect its status.
                if os.getsid(child.pid) != child.pid:
                    os.waitpid(child.pid, os.WNOHANG)


def marked(variable: str, value: str, folder: Path) -> set[psutil.Process]:
    """The processes that inherited a value which only one run hands out, whoever their parent is now.

    macOS hides the environment of its own programs, so there an orphan counts if it works in `folder`.
    """
    found = set()
    for process in psutil.process_iter():
        # On macOS, psutil raises SystemError for a process that exits while it is read.
        with contextlib.suppress(psutil.Error, OSError, SystemError):
            environment = process.environ()
            is_hidden_orphan = not environment and sys.platform == "darwin" and process.ppid() == 1
            if environment.get(variable) == value or (is_hidden_orphan and _works_in(process, folder)):
                found |= {process, *descendants(process.pid)}
    return found


def _works_in(process: psutil.Process, folder: Path) -> bool:
    return Path(process.cwd()).is_relative_to(folder.resolve())


def descendants(pid: int | None = None) -> set[psutil.Process]:
    try:
        return set(psutil.Process(pid).children(recursive=True))
    except psutil.Error:
        return set()


def kill_tree(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        end(lambda: descendants(process.pid))
        process.kill()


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


def runs_from(process: psutil.Process, folder: Path) -> bool:
    """Whether its program, or the script that an interpreter was given, lies in `folder`."""
    try:
        named = [Path(word) for word in (process.exe(), *process.cmdline()[:2])]
    except psutil.Error:
        return False
    return any(path.is_relative_to(folder) or path.is_relative_to(folder.resolve()) for path in named)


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


def end(find: Callable[[], set[psutil.Process]]) -> None:
    """Kill what `find` lists until it lists nothing: a process can start another just before it dies."""
    for _ in range(10):
        found = find()
        kill(found)
        # Not psutil's `wait_procs`, which waits in vain for a zombie whose parent is another process.
        deadline = time.monotonic() + _DYING_SECONDS
        while any(map(is_alive, found)) and time.monotonic() < deadline:
            time.sleep(0.005)
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.wait(0)
        if not found or any(map(is_alive, found)):
            return


def job_limits(pointer_size: int) -> bytes:
    """A JOBOBJECT_EXTENDED_LIMIT_INFORMATION with only its LimitFlags set, which follow two 64-bit times."""
    return struct.pack("<qqI", 0, 0, _KILL_ON_JOB_CLOSE).ljust(144 if pointer_size == 8 else 112, b"\0")


def take_descendants_along() -> None:
    """On Windows, join a job that closes with this process, so that the system ends all it has started."""
    if sys.platform == "win32":
        kernel, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = handle
        job, limits = handle(kernel.CreateJobObjectW(None, None)), job_limits(ctypes.sizeof(handle))
        if job and kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)):
            kernel.AssignProcessToJobObject(job, handle(kernel.GetCurrentProcess()))
