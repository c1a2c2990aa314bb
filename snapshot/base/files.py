"""Reading files as people save them, and writing them whole."""

import codecs
import contextlib
import errno
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from snapshot.base import limits
from snapshot.base.errors import FormatError

_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*|\.#.*|#.*#|.*~|\..*\.sw[op]")
_JUNCTION = 0xA0000003  # its reparse tag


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
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise FormatError(
            f"{label}: cannot be read: {error.strerror}", "Check that it exists and is readable."
        ) from None


def decode(data: bytes, label: str) -> str:
    """UTF-8 text without its byte-order mark, and with `\\n` line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        raise FormatError(f"{label}:1: the file is UTF-16, not UTF-8", "Save it as UTF-8.", 1)
    try:
        # A lone CR is content, unless the file has no other line ends.
        return data.decode().removeprefix("\ufeff").replace("\r\n" if b"\n" in data else "\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{label}:{line}: the text is not UTF-8", "Save the file as UTF-8.", line) from None


def read_text(path: Path, label: str = "", limit: int = limits.FILE_BYTES) -> str:
    return decode(read_bytes(path, label, limit), label or str(path))


def write_whole(path: Path, data: bytes) -> None:
    """Write so that a reader sees the old bytes or the new ones, never a part."""
    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        path.parent.mkdir(parents=True, exist_ok=True)
    partial = os.path.join(folder, f".{os.urandom(6).hex()}.tmp")  # `path` may have the longest name allowed
    try:
        with blamed_on(path):
            with open(partial, "wb") as file:
                file.write(data)
            os.replace(partial, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise


@contextlib.contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Make an OSError name the file that the user knows. A full disk names none, or a temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def is_plain_relative(path: str) -> bool:
    """Whether `path`, by its spelling alone, stays below its base on every platform."""
    spelled = PureWindowsPath(path)
    return bool(spelled.parts) and "\0" not in path and not spelled.anchor and ".." not in spelled.parts


def is_inside(path: Path, root: Path) -> bool:
    """Whether `path` lies in `root` once links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root))


def is_link(path: Path | os.DirEntry[str]) -> bool:
    """A Windows junction is a link too, though `is_symlink` says otherwise."""
    if os.name == "nt" and os.path.lexists(path):
        return path.is_symlink() or getattr(os.lstat(path), "st_reparse_tag", 0) == _JUNCTION
    return path.is_symlink()


def regular_files(root: Path) -> Iterator[Path]:
    """All below `root` that can be seen. No link is followed."""
    for folder, _, names in () if is_link(root) else os.walk(root):
        for path in (Path(folder, name) for name in names):
            with contextlib.suppress(OSError):
                if stat.S_ISREG(path.lstat().st_mode):
                    yield path


def from_here(path: Path) -> Path:
    """`path` as the user would open it."""
    try:
        return path.relative_to(Path.cwd())
    except (ValueError, OSError):
        return path


def remove_tree(path: Path) -> None:
    """Remove a file, link or folder, even one that an agent made read-only. All that can go, goes."""
    if is_link(path) or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            _make_removable(path)
            shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            with blamed_on(path):  # `rmtree` names only the last part of a path
                shutil.rmtree(path)
    except RecursionError:
        raise OSError(errno.ELOOP, "nested too deep to remove", str(path)) from None


def _make_removable(path: Path) -> None:
    with contextlib.suppress(OSError):
        # Only Windows refuses to delete a read-only file; elsewhere it may be a hard link to a user's.
        if not is_link(path) and (os.name == "nt" or path.is_dir()):
            path.chmod(0o700)
            for entry in path.iterdir():
                _make_removable(entry)
