"""`copy` and `plugins` in `suite.yml`: giving each run its own copy of what is under test."""

import glob
import os
import posixpath
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from snapshot.base import files
from snapshot.base.errors import FormatError
from snapshot.suite import plugins, workspace
from snapshot.suite.composition import HOME, Composition
from snapshot.suite.scenario import ScenarioSettings
from snapshot.suite.workspace import WorkspaceEntry

_NOT_SHIPPED = (".git", "__pycache__", ".snapshot")
_MARKS = ("suite.yml", "snapshot.yml", "pyvenv.cfg", "CACHEDIR.TAG")  # of a folder that is not shipped either


def sources(composition: Composition, root: Path) -> list[tuple[str, Path]]:
    """Each path in a run, with what is copied there. Raises FormatError if that cannot be done whole."""
    found: list[tuple[str, Path]] = []
    plugins.require(composition, root)
    wanted = [("copy", *pair) for pair in composition.copy.items()]
    wanted += (("plugins", HOME + one.place, one.source) for one in composition.plugins)
    for key, place, written in wanted:
        named, source = f"suite.yml: compositions.{composition.name}.{key} names {written}", root / written
        if not source.exists():
            raise FormatError(f"{named}, which does not exist", "Give its path from the folder of suite.yml.")
        skipped = list(map(glob.escape, _no_part_of(source))) if key == "plugins" else []
        try:
            found = list(workspace.within_limits(chain(found, _below(place, source.resolve(), (), skipped))))
        except FormatError as error:
            raise FormatError(f"{named}: {error.message}", "Remove that, or copy less.") from None
    return found


def _no_part_of(plugin: Path) -> Iterator[str]:
    """A plugin's folder is often a whole checkout, with the suite and a Python environment in it."""
    for folder, below, _ in os.walk(plugin):
        for name in list(below):
            path = Path(folder, name)
            is_other = name in _NOT_SHIPPED or any((path / mark).exists() for mark in _MARKS)
            if is_other or name == "node_modules":
                below.remove(name)
            yield from [path.relative_to(plugin).as_posix()] * is_other


def into_run(
    scenario: ScenarioSettings, cwd: Path, home: Path
) -> tuple[list[WorkspaceEntry], list[WorkspaceEntry]]:
    """Returns what that has put in the workspace, which was empty, and the texts that it has put at home."""
    found = sources(scenario.composition, scenario.root)
    workspace.place(((p.removeprefix(HOME), source) for p, source in found if p.startswith(HOME)), home)
    workspace.place(((p, source) for p, source in found if not p.startswith(HOME)), cwd)
    at_home = ((p, source) for p, source in found if p.startswith(HOME) and source.is_file())
    of_plugins = tuple(f"{HOME}{one.place}/" for one in scenario.composition.plugins)
    in_home = [
        workspace.of_bytes(place, files.read_bytes(source))
        for place, source in at_home
        if not place.startswith(of_plugins) or _is_prose(place)
    ]
    return workspace.capture(cwd) if found else [], in_home


def _is_prose(path: str) -> bool:
    """Of a plugin, only this can reach the model unseen. What its code says is in its hooks and servers."""
    return path.endswith((".md", ".toml")) and "/node_modules/" not in path


def _below(
    place: str, source: Path, above: tuple[Path, ...], skipped: Iterable[str] = ()
) -> Iterator[tuple[str, Path]]:
    """A link that would lead elsewhere in a run gives way to what it leads to."""
    entries = workspace.listing(source, skipped) if source.is_dir() else []
    if not entries:
        yield place, source
    for path, entry in (one for one in entries if not workspace.is_litter(one[0])):
        target, real = posixpath.join(place, path), Path(os.path.realpath(entry))
        if not files.is_link(entry) or _can_stay(path, os.readlink(entry), real, source):
            yield target, Path(entry)
        elif not real.exists():
            raise FormatError(
                f"{target} is a link to {os.readlink(entry)}, which does not exist",
                "Mend or remove the link.",
            )
        elif any(one.is_relative_to(real) for one in (source, *above)):
            raise FormatError(
                f"{target} is a link to a folder that holds it", "A copy would never end, so remove the link."
            )
        else:
            yield from _below(target, real, (*above, source))


def _can_stay(path: str, text: str, real: Path, source: Path) -> bool:
    """It stays within the copy, or names a file of the system, such as the Python of an environment."""
    if os.path.isabs(text):
        own = source, Path.home(), Path(tempfile.gettempdir())
        return real.is_file() and not any(files.is_inside(real, folder) for folder in own)
    way = posixpath.normpath(posixpath.join(posixpath.dirname(path), workspace.link_text(text)))
    return way.partition("/")[0] != ".." and real.is_relative_to(source)
