"""What a sandbox must show of the private places, for the programs that lie there to run."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from snapshot.agent.sandbox.view import private_places
from snapshot.base import jsonio

_BESIDE_PROGRAMS = ("bin", "lib", "lib64", "libexec", "include", "share")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "shims", "Cellar")
_PROJECT_MARKS = ("package.json", "pyproject.toml", "setup.py", ".git")
_SYSTEM_LINKS = ("/etc/alternatives/", "/usr/")  # there are hundreds, and they lead to nothing private
_SYSTEM_FOLDERS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")
_LAUNCHER_BYTES = 2048  # a script that only starts another program is short
_PATH_IN_A_SCRIPT = re.compile(r"""(?<=")/[^"\n]+(?=")|(?<=')/[^'\n]+(?=')|(?<=[\s!=])/[^\s"']+""")


def on_path(suite: Path | None = None) -> list[str]:
    """For this Python and the programs on PATH. What lies in the suite is not trusted to name more."""
    if sys.platform != "linux":
        return []
    places = private_places()
    folders = [Path(one) for one in os.get_exec_path() if os.path.isabs(one) and os.path.isdir(one)]
    trusted = {one.resolve() for one in folders if not (suite and one.is_relative_to(suite))}
    found = [Path(sys.executable), Path(sys.prefix), Path(sys.base_prefix), *folders]
    for folder in trusted:
        found += _needed_by(str(folder), _is_too_wide(folder, places), suite)
    return beyond_the_host(found, places)


def beyond_the_host(paths: Iterable[Path], places: set[Path]) -> list[str]:
    """What must show of the private `places`, for these programs or folders to work."""
    private, shown = tuple(f"{place}/" for place in places), set[Path]()
    for path in dict.fromkeys(paths):
        real = Path(os.path.realpath(path))
        if f"{path}/".startswith(private) or f"{real}/".startswith(private):
            shown.update(_with_companions(path, places), _with_companions(real, places))
    return sorted(map(str, shown))


def of_the_agent(program: Path) -> Iterator[Path]:
    """What a program under test loads: its project, and those that its Python has as editable installs."""
    real, places = Path(os.path.realpath(program)), private_places()
    started = [program, *_interpreters(str(program), None)]
    yield from started
    for environment in {one.parent.parent for one in (*started, real)}:
        # A checkout of agent-snapshot shares its Python with many agents, and is no part of them.
        yield from (one for one in _editable_projects(environment) if one != Path(__file__).parents[3])
    is_installed = "node_modules" in real.parts or _is_environment(real.parent.parent)
    if real.suffix in _SCRIPTS and not is_installed:
        above = list(takewhile(lambda folder: not _is_too_wide(folder, places), real.parents))
        projects = [one for one in above if any((one / mark).exists() for mark in _PROJECT_MARKS)]
        yield from projects[:1] or above[:1]


def _editable_projects(environment: Path) -> Iterator[Path]:
    for record in environment.glob("lib/python*/site-packages/*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError):
            if jsonio.dig(source := jsonio.loads(record.read_bytes()), "dir_info", "editable"):
                yield Path(unquote(urlsplit(str(source.get("url"))).path))


def _is_environment(prefix: Path) -> bool:
    return any(os.path.lexists(prefix / mark) for mark in _ENVIRONMENT_MARKS)


def _is_too_wide(path: Path, places: Iterable[Path]) -> bool:
    """Whether it is a private place, or the root. Only a person may ask for one of those."""
    return Path(os.path.realpath(path)) in {Path("/"), *places}


def _with_companions(path: Path, places: set[Path]) -> Iterator[Path]:
    """A program or a folder of them, with what such programs load. A home may keep secrets beside them."""
    folder = path if path.is_dir() else path.parent
    prefix = folder.parent
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name in ("bin", "sbin", "shims") and not _is_too_wide(prefix, places):
        if _is_environment(prefix):
            yield prefix
        else:
            beside = (name for name in _BESIDE_PROGRAMS if (prefix.name, name) != (".local", "share"))
            yield from (prefix / name for name in beside if os.path.isdir(prefix / name))
    if not _is_too_wide(path, places):
        yield path


def _needed_by(folder: str, is_hidden: bool, suite: Path | None) -> Iterator[Path]:
    """What a view of this folder of programs would not bring along."""
    # The scripts of an environment, or of the system, start only its own programs. There are thousands.
    is_mixed = folder not in _SYSTEM_FOLDERS and not _is_environment(Path(folder).parent)
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            target = os.readlink(entry) if entry.is_symlink() else ""
            is_elsewhere = is_hidden or ("/" in target and not target.startswith(_SYSTEM_LINKS))
            if (is_elsewhere or is_mixed) and is_program(entry.path):
                yield from [Path(entry)] if is_elsewhere else ()
                yield from _interpreters(entry.path, suite)


def is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _interpreters(program: str, suite: Path | None, depth: int = 3) -> Iterator[Path]:
    """The programs that a script starts by their paths, as after its `#!`, and those that they start."""
    head = b""
    with contextlib.suppress(OSError), open(program, "rb", buffering=0) as file:
        head = file.read(_LAUNCHER_BYTES + 1)
    if not (depth and head.startswith(b"#!")):
        return
    text = os.fsdecode(head if len(head) <= _LAUNCHER_BYTES else b"\n".join(head.split(b"\n")[:3]))
    for path in dict.fromkeys(_PATH_IN_A_SCRIPT.findall(text)):
        is_wanted = "\0" not in path and not path.startswith(_SYSTEM_FOLDERS) and is_program(path)
        if is_wanted and not (suite and os.path.realpath(program).startswith(f"{suite}/")):
            yield Path(path)
            yield from _interpreters(path, suite, depth - 1)
