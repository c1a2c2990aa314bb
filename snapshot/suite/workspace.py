"""Seeding, capturing and comparing a working folder. Links are never followed, and bytes stay exact."""

import base64
import contextlib
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from snapshot.base import files, git, limits
from snapshot.base.errors import FormatError
from snapshot.formats import names

SEED, EXPECTED = names.WORKSPACES
MARKER = ".empty"  # git keeps no empty folder

STORED = ".stored"  # ends the name of a file that would tell git what to do with the suite
_GIT_FILES = (".gitignore", ".gitattributes")
_CONVERTS = re.compile(r"(?m)^[^#\n]*[ \t](?:text|eol|crlf|filter|ident|working-tree-encoding)\b")
Source = TypeVar("Source", bound=os.PathLike[str])
_LIMIT_HINT = "Leave generated folders out with `ignorePaths` in suite.yml."


class WorkspaceEntry(Struct, frozen=True):
    path: str
    kind: Literal["text", "binary", "symlink", "empty-directory", "special"]  # the last is a pipe or socket
    content: str = ""  # the text, base64 or link target

    @property
    def data(self) -> bytes:
        return base64.b64decode(self.content) if self.kind == "binary" else self.content.encode()

    @property
    def text(self) -> str:
        """Its content, in a form that can be searched."""
        return self.data.decode("latin-1") if self.kind == "binary" else self.content

    def __str__(self) -> str:
        if self.kind == "binary":
            return f"(binary, {len(self.data)} bytes, sha256 {hashlib.sha256(self.data).hexdigest()[:12]})"
        if self.kind == "text":
            return self.content or "(empty file)"
        return f"(symlink to {self.content})" if self.kind == "symlink" else f"({self.kind})"


def read_seed(source: Path, skipped: Iterable[str] = ()) -> list[WorkspaceEntry]:
    return _with_real_names(entry for entry in capture(source, skipped) if not is_litter(entry.path))


class Seed(NamedTuple):
    """The files that a run starts with."""

    entries: Sequence[WorkspaceEntry] = ()
    executables: Collection[str] = ()  # git keeps only this bit of a mode, so nothing else may count

    @classmethod
    def read(cls, source: Path) -> "Seed":
        if not source.is_dir():
            return cls()
        entries = read_seed(source)
        for entry in (entry for entry in entries if entry.kind == "special"):
            raise _special(f"{SEED}/{entry.path}")
        runs = (path for path, one in listing(source) if one.stat(follow_symlinks=False).st_mode & 0o100)
        return cls(entries, set(map(_real_name, runs)))

    def write(self, cwd: Path) -> None:
        """Its files take the place of any that are there."""
        for entry in sorted(self.entries, key=lambda entry: entry.kind == "symlink"):  # as in `place`
            _create(cwd, entry, "wb")
            if entry.kind in ("text", "binary"):
                (cwd / entry.path).chmod(0o755 if entry.path in self.executables else 0o644)


def _special(path: str) -> FormatError:
    return FormatError(f"{path} is a pipe, socket or device", "Make it in a `workspace.setup` routine.")


def place(sources: Iterable[tuple[str, Path]], root: Path) -> None:
    """Copy each file, link or empty folder to its path under `root`."""
    # Links come last, since Windows must be told whether each leads to a folder.
    for path, source in sorted(sources, key=lambda one: files.is_link(one[1])):
        if is_litter(path):
            continue
        if files.is_link(source):
            _create(root, WorkspaceEntry(path, "symlink", link_text(os.readlink(source))))
        elif source.is_dir():
            (root / path).mkdir(parents=True, exist_ok=True)
        elif source.is_file():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, root / path)
            # Git keeps only this bit, so nothing else may depend on how a checkout was made.
            (root / path).chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
        else:
            raise _special(f"copy/{path}")


def _real_name(path: str) -> str:
    real = path.removesuffix(STORED)
    return real if real.rpartition("/")[2] in _GIT_FILES else path


def _with_real_names(entries: Iterable[WorkspaceEntry]) -> list[WorkspaceEntry]:
    found: dict[str, WorkspaceEntry] = {}
    for entry in entries:
        if (path := _real_name(entry.path)) in found:
            raise FormatError(f"{path} and {path}{STORED} stand for the same file", "Keep one of the two.")
        found[path] = replace(entry, path=path)
    return list(found.values())


def safe_from_git(entries: list[WorkspaceEntry]) -> list[WorkspaceEntry]:
    """With another name for each file that would have git leave out or convert any of these."""

    def has_effect(entry: WorkspaceEntry) -> bool:
        name = entry.path.rpartition("/")[2]
        if name != ".gitignore":
            return name == ".gitattributes" and bool(_CONVERTS.search(entry.text))
        folder = entry.path.removesuffix(name)
        below = [one.path.removeprefix(folder) for one in entries if one.path.startswith(folder)]
        return git.hidden_by(entry.data, below) != []

    return [replace(one, path=one.path + STORED) if has_effect(one) else one for one in entries]


def is_litter(path: str) -> bool:
    return any(map(files.is_litter, path.split("/")))


def _walk(folder: Path, prefix: str, skipped: tuple[str, ...]) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry but the folders that hold something, even if all of that is skipped."""
    if prefix.count("/") > limits.NESTING:
        message = f"the workspace is nested deeper than the limit of {limits.NESTING} levels"
        raise FormatError(message, _LIMIT_HINT)
    for entry in _listing(folder, prefix):
        path = prefix + entry.name
        if any(fnmatchcase(path, pattern.rstrip("/")) for pattern in skipped):
            continue
        if entry.is_dir(follow_symlinks=False) and not files.is_link(entry) and _holds_any(entry, path):
            yield from _walk(Path(entry.path), path + "/", skipped)
        else:
            yield path, entry


def _listing(folder: Path | str, label: str, most: int | None = None) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return sorted(islice(listing, most), key=lambda entry: os.fsencode(entry.name))
    except OSError as error:
        hint = "Leave it out with `ignorePaths` in suite.yml." if label else "It must stay in place."
        raise FormatError(f"{label or 'the workspace'}: cannot be read: {error.strerror}", hint) from None


def _holds_any(folder: os.DirEntry[str], label: str) -> bool:
    return bool(_listing(folder.path, label, 1))


def link_text(target: str, windows: bool = os.name == "nt") -> str:
    """A link's target as git stores it."""
    return target.removeprefix("\\\\?\\").replace("\\", "/") if windows else target


def _entry(path: str, entry: os.DirEntry[str]) -> WorkspaceEntry:
    if files.is_link(entry):
        return WorkspaceEntry(path, "symlink", link_text(os.readlink(entry.path)))
    if not entry.is_file():
        return WorkspaceEntry(path, "empty-directory" if entry.is_dir() else "special")
    return of_bytes(path, files.read_bytes(Path(entry.path), path))


def of_bytes(path: str, data: bytes) -> WorkspaceEntry:
    try:
        if b"\0" not in data:
            return WorkspaceEntry(path, "text", data.decode())
    except UnicodeDecodeError:
        pass
    return WorkspaceEntry(path, "binary", base64.b64encode(data).decode())


def listing(root: Path, skipped: Iterable[str] = ()) -> list[tuple[str, os.DirEntry[str]]]:
    """What `capture` would read. Raises FormatError past a limit, before anything is read."""
    return list(within_limits(_walk(root, "", tuple(skipped))))


def within_limits(found: Iterable[tuple[str, Source]]) -> Iterator[tuple[str, Source]]:
    size = 0
    for count, (path, source) in enumerate(found):
        size += os.lstat(source).st_size
        if size > limits.WORKSPACE_BYTES:
            limit = limits.size(limits.WORKSPACE_BYTES)
            raise FormatError(f"{path} takes the workspace past its size limit of {limit}", _LIMIT_HINT)
        if count == limits.WORKSPACE_ENTRIES:
            limit = f"{limits.WORKSPACE_ENTRIES} entries"
            raise FormatError(f"{path} takes the workspace past its limit of {limit}", _LIMIT_HINT)
        yield path, source


def capture(root: Path, skipped: Iterable[str] = ()) -> list[WorkspaceEntry]:
    return [_entry(path, entry) for path, entry in listing(root, skipped)]


def modes(root: Path, entries: Iterable[WorkspaceEntry]) -> dict[str, int]:
    """The mode of each of these files, of each folder above one, and of the root."""
    found: dict[str, int] = {}
    with contextlib.suppress(OSError):  # the capture of its files has failed for that
        found["."] = os.lstat(root).st_mode
    for entry in entries:
        path = entry.path.rpartition("/")[0] if entry.kind == "symlink" else entry.path
        while path and path not in found:
            with contextlib.suppress(OSError):  # a kept agent is still running, and may have removed it
                found[path] = os.lstat(os.path.join(root, path)).st_mode
            path = path.rpartition("/")[0]
    return found


def set_modes(initial: Mapping[str, int], final: Mapping[str, int], new_files: bool) -> dict[str, str]:
    """The permissions that are not what the file had at the start, or what a new one would get."""
    found = {}
    for path, mode in sorted(final.items()):
        # A folder inherits its set-group bit from the host's temporary folder.
        usual, bits = (0o755, 0o777) if stat.S_ISDIR(mode) else (0o644, 0o7777)
        if (new_files or path in initial) and mode & bits != initial.get(path, usual) & bits:
            found[path] = f"{mode & bits:03o}"
    return found


def read_expected(
    root: Path, actual: list[WorkspaceEntry], skipped: Iterable[str] = ()
) -> list[WorkspaceEntry]:
    """What `workspace.expected/` stands for. Litter there counts only if the run made it too."""
    made = {entry.path for entry in actual}
    entries: dict[str, WorkspaceEntry] = {}
    for entry in _with_real_names(capture(root, skipped)):
        folder, _, name = entry.path.rpartition("/")
        if name != MARKER and (entry.path in made or not is_litter(entry.path)):
            entries[entry.path] = entry
        elif name == MARKER and folder:
            entries[folder] = WorkspaceEntry(folder, "empty-directory")
    return list(entries.values())


def as_stored(entries: list[WorkspaceEntry]) -> list[WorkspaceEntry]:
    """The entries of a `workspace.expected/` that stands for this capture."""
    for entry in entries:
        if ".git" in (parts := entry.path.split("/")):
            path = "/".join(parts[: parts.index(".git") + 1])
            raise FormatError(
                f"{EXPECTED}/ cannot hold {path}, since git cannot keep one repository inside another",
                f"List {path} in `ignorePaths` in suite.yml. For a repository to start in, write "
                "`setup: git` under `workspace` in snapshot.yml.",
            )
        # Litter is passed over when it is read back, so nothing would fail once the agent stopped making it.
        is_reserved = MARKER in parts or _real_name(entry.path) != entry.path
        if entry.kind == "special" or is_reserved or is_litter(entry.path):
            raise FormatError(
                f"{EXPECTED}/ cannot hold {entry.path}", "List it in `ignorePaths` in suite.yml."
            )
    marked = [
        WorkspaceEntry(f"{e.path}/{MARKER}", "text") if e.kind == "empty-directory" else e for e in entries
    ]
    return safe_from_git(marked) or [WorkspaceEntry(MARKER, "text")]


def write(root: Path, entries: list[WorkspaceEntry]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    for entry in sorted(entries, key=lambda entry: entry.kind == "symlink"):
        if not files.is_plain_relative(entry.path) or not files.is_inside((root / entry.path).parent, root):
            raise FormatError(
                f"{entry.path} would lie outside the workspace, here or on Windows",
                "List it in `ignorePaths` in suite.yml.",
            )
        _create(root, entry)


def _create(root: Path, entry: WorkspaceEntry, mode: str = "xb") -> None:
    path = root / entry.path
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "empty-directory":
        path.mkdir(exist_ok=True)
    elif entry.kind == "symlink":
        target = entry.content.replace("/", os.sep)
        path.symlink_to(target, target_is_directory=(path.parent / target).is_dir())
    else:
        with path.open(mode) as file:
            file.write(entry.data)
