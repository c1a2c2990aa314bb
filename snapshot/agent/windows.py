"""The two things that only the Windows API can do. On other systems they do nothing."""

import ctypes
import struct
import sys
from pathlib import Path

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000


def job_limits(pointer_size: int) -> bytes:
    """A JOBOBJECT_EXTENDED_LIMIT_INFORMATION with only its LimitFlags set, which follow two 64-bit times."""
    return struct.pack("<qqI", 0, 0, _KILL_ON_JOB_CLOSE).ljust(144 if pointer_size == 8 else 112, b"\0")


def take_descendants_along() -> None:
    """Join a job whose one handle closes with this process, so that the system ends all it has started."""
    if sys.platform == "win32":
        kernel, handle = ctypes.WinDLL("kernel32"), ctypes.c_void_p
        kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = handle
        job, limits = handle(kernel.CreateJobObjectW(None, None)), job_limits(ctypes.sizeof(handle))
        if job and kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, limits, len(limits)):
            kernel.AssignProcessToJobObject(job, handle(kernel.GetCurrentProcess()))


def short_names(path: Path) -> list[str]:
    """The path's 8.3 spelling, if it has one."""
    if sys.platform == "win32":
        buffer = ctypes.create_unicode_buffer(1024)
        if 0 < ctypes.windll.kernel32.GetShortPathNameW(str(path), buffer, len(buffer)) < len(buffer):
            return [buffer.value]
    return []
