"""The throw-away folder that an agent lives in."""

import ctypes
import errno
import os
import random
import string
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path, PurePath, PureWindowsPath
from typing import TypeVar

from snapshot.base import files
from snapshot.base.errors import AgentError, FormatError
from snapshot.formats import places

# Agents cut and count text that holds their paths, so the length is the same on every host.
LENGTH = 64
_PREFIX = "snapshot-"
_FEWEST_RANDOM = 8

P = TypeVar("P", bound=PurePath)


class RunFolder:
    """`way` is another path to `root`, on which no link is followed. A confined run has one."""

    def __init__(self, root: Path, way: Path | None = None) -> None:
        # The suite itself goes this way, or the run could have it read and write outside by making links.
        self.guarded = RunFolder(way) if way else self
        self.root, self.cwd, self.home, self.tmp = root, root / "snapshot-cwd", root / "home", root / "tmp"
        self.sessions, self.patch, self.events = root / "sessions", root / "patch.yml", root / "events.jsonl"
        self.mcp, self.mcp_config = root / "mcp", root / "mcp" / "servers.json"
        self.hooks = root / "hooks"

    def reach(self, path: Path) -> Path:
        """The suite's way to what `path` leads to. For a confined run, that must be in the run's folder."""
        if self.guarded is self:
            return path
        real, root = Path(os.path.realpath(path)), os.path.realpath(self.root)
        if not real.is_relative_to(root):
            raise OSError(errno.EACCES, "lies outside the confined run's folder", str(path))
        return self.guarded.root / real.relative_to(root)

    def explained(self, error: Exception) -> Exception:
        """`error`, without the suite's own way to the folder, which would mean nothing to a person."""
        if self.guarded is self or not isinstance(error, OSError):
            return error
        if not (name := Path(str(error.filename))).is_relative_to(self.guarded.root):
            return error
        inside = name.relative_to(self.guarded.root)
        if any(os.path.islink(self.root / step) for step in (inside, *inside.parents)):
            message = f"{inside} is or lies behind a link, which the suite does not follow in a confined run"
            return FormatError(message, "Put a real file or folder there.")
        return OSError(error.errno, error.strerror, str(self.root / inside))

    def set_modes(self, umask: int) -> None:
        """Its folders were made under the host's umask. The one that holds them stays private."""
        for folder in (self.cwd, self.home, self.tmp, self.sessions):
            folder.chmod(0o777 & ~umask)

    def strays(self, has_sessions: bool) -> list[str]:
        """The names of what no part of a run put here. The folder of sessions is for agents told of it."""
        own = {path.name for path in (self.cwd, self.home, self.tmp, self.sessions, self.patch, self.events)}
        found = set(os.listdir(self.root)) - own - {self.mcp.name, self.hooks.name}
        if not has_sessions and self.sessions.is_dir():
            found |= {f"{self.sessions.name}/{name}" for name in os.listdir(self.sessions)}
        return sorted(found)

    def settings(self) -> dict[Path, int]:
        """The patch and all that is in the home, each with the time of its last change."""
        paths = [self.patch, self.home, *self.home.rglob("*")]
        return {path: path.lstat().st_ctime_ns for path in paths if os.path.lexists(path)}

    def remove(self) -> None:
        files.remove_tree(self.root)

    def clear(self) -> None:
        """Empty what a scenario leaves. The folders stay, since a running agent has them open."""
        for folder in (self.cwd, self.sessions):
            if files.is_link(folder):
                raise NotADirectoryError(errno.ENOTDIR, "the agent replaced it with a link", str(folder))
            for entry in folder.iterdir():
                files.remove_tree(entry)


def name_length(base: str) -> int:
    """How many random characters bring a run folder in `base` to LENGTH."""
    return LENGTH - len(base.rstrip("/\\")) - 1 - len(_PREFIX)


def fits(base: PurePath) -> bool:
    return name_length(str(base)) >= _FEWEST_RANDOM


def bases(temp: P, home: P, outside_temp: bool, resolve: Callable[[P], P]) -> list[P]:
    """Where a run folder would fit, best first. The system's own is too long on macOS."""
    temp = resolve(temp)
    kind = type(temp)
    short = ("/Temp", "/") if isinstance(temp, PureWindowsPath) else ("/tmp", "/var/tmp")
    found = [temp, *(resolve(kind(temp.anchor, base)) for base in short)]
    if outside_temp:
        # /var/tmp is the last resort, for a home that is itself a checkout.
        granted = [base for base in found[:2] if base != base.parent]
        beside = (temp.parent, resolve(home), found[2])
        found = [base for base in beside if not any(base.is_relative_to(t) for t in granted)]
    return [base for base in dict.fromkeys(found) if fits(base)]


def _in_checkout(base: Path) -> bool:
    """Agents read instruction files from a checkout that holds their workspace."""
    return any(os.path.exists(parent / ".git") for parent in (base, *base.parents))


def _make(base: Path, chance: random.Random) -> RunFolder:
    while True:
        letters = chance.choices(string.ascii_lowercase + string.digits, k=name_length(str(base)))
        folder = RunFolder(base / (_PREFIX + places.marked("".join(letters))))
        try:
            folder.root.mkdir(0o700)
        except FileExistsError:
            continue
        try:
            for part in (folder.cwd, folder.home, folder.tmp, folder.sessions):
                part.mkdir()
        except OSError:
            folder.remove()
            raise
        return folder


def create(outside_temp: bool = False, seed: str = "", temp: Path | None = None) -> RunFolder:
    """For stress runs, `seed` fixes the name and `temp` stands for the host's temporary folder."""
    chance = random.Random(seed or None)
    refusals = []
    temp = temp if temp and not outside_temp else Path(tempfile.gettempdir())
    for base in bases(temp, Path(os.path.expanduser("~")), outside_temp, Path.resolve):
        try:
            if not _in_checkout(base):
                return _make(base, chance)
            refusals.append(f"{base}: inside a git checkout")
        except OSError as error:
            refusals.append(f"{base}: {error.strerror}")
    where = "a folder whose parent is" if outside_temp else "a folder that is"
    raise AgentError(
        f"no run folder can be made ({'; '.join(refusals) or 'no place is short enough'})",
        f"Point TMPDIR at {where} writable, has a short path and lies outside any git checkout.",
    )


def aliases(path: Path) -> list[str]:
    """A folder's path with links resolved and, on Windows, its short 8.3 name."""
    found = [os.path.realpath(path)] if path.is_dir() else []
    if sys.platform == "win32" and found:
        buffer = ctypes.create_unicode_buffer(1024)
        if 0 < ctypes.windll.kernel32.GetShortPathNameW(str(path), buffer, len(buffer)) < len(buffer):
            found.append(buffer.value)
    return found
