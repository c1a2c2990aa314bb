"""Reading files as people save them, and writing them whole."""

import codecs
import os
import re
import shutil
import stat
from pathlib import Path, PureWindowsPath

from snapshot.base import limits
from snapshot.base.errors import FormatError

_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|\.#.*|#.*#|.*~|\..*\.sw[op]")


def is_litter(name: str) -> bool:
    """Whether a file manager or an editor left this file behind."""
    return _LITTER.fullmatch(name) is not None


def read_bytes(path: Path, label: str = "", limit: int = limits.FILE_BYTES) -> bytes:
    """A regular file's bytes. `label` names it in errors."""
    label = label or str(path)
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise FormatError(f"{label}: not a regular file", "Replace it with a file.")
        if status.st_size > limit:
            raise FormatError(
                f"{label}: larger than the file size limit of {limits.size(limit)}", "Split the scenario."
            )
        return path.read_bytes()
    except OSError as error:
        raise FormatError(
            f"{label}: cannot be read: {error.strerror}", "Check that it exists and is readable."
        ) from None


def decode(data: bytes, label: str) -> str:
    """UTF-8 text without its byte-order mark, and with `\\n` line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise FormatError(f"{label}:1: the file is UTF-16, not UTF-8", "Save it as UTF-8.")
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{label}:{line}: the text is not UTF-8", "Save the file as UTF-8.") from None


def read_text(path: Path, label: str = "", limit: int = limits.FILE_BYTES) -> str:
    return decode(read_bytes(path, label, limit), label or str(path))


def write_whole(path: Path, data: bytes) -> None:
    """Write so that a reader sees the old bytes or the new ones, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        partial.write_bytes(data)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def is_plain_relative(path: str) -> bool:
    """Whether `path`, by its spelling alone, stays below its base on every platform."""
    spelled = PureWindowsPath(path)
    return bool(spelled.parts) and "\0" not in path and not spelled.anchor and ".." not in spelled.parts


def is_inside(path: Path, root: Path) -> bool:
    """Whether `path` lies in `root` once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def remove_tree(path: Path) -> None:
    """Remove a file, link or folder, even one that an agent made read-only."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(0o700)
    for folder, folders, names in os.walk(path):
        for entry in (Path(folder, name) for name in folders + names):
            # Only Windows refuses to delete a read-only file; elsewhere it may be a hard link to a user's.
            if not entry.is_symlink() and (os.name == "nt" or entry.is_dir()):
                entry.chmod(0o700)
    shutil.rmtree(path)
