"""Hashes that tell whether anything behind a result has changed."""

import contextlib
import glob
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

import snapshot
from snapshot.agent import install
from snapshot.base import files, limits
from snapshot.evidence import workspace
from snapshot.suite.composition import Composition
from snapshot.suite.scenario import Scenario, Suite

_HASHED_BYTES = 1 << 24  # of a file, to tell one commit from another
_SUITE_FILE = re.compile(r"""\{\{suite\}\}/([^'"]+)""")


def _hash(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:32]


def _contents(
    path: Path,
    skip: Callable[[str], bool],
    follow: bool = False,
    label: str = "",
    above: tuple[str, ...] = (),
) -> Iterator[object]:
    """A file or a whole folder, as names, link targets, execute bits and content hashes."""
    linked = path.is_symlink()
    if linked:
        yield label, os.readlink(path)
    if path.is_file():
        with path.open("rb") as file:
            yield label, os.access(path, os.X_OK), hashlib.file_digest(file, "sha256").digest()
    elif path.is_dir() and (follow or not linked) and (real := os.path.realpath(path)) not in above:
        yield label
        for name in sorted(os.listdir(path)):
            if not skip(name):
                yield from _contents(path / name, skip, follow, f"{label}/{name}", (*above, real))


def _is_not_source(name: str) -> bool:
    return name == "__pycache__" or files.is_litter(name)


def scenario_inputs(scenario: Scenario) -> str:
    """What a run is made from: the scenario's folder, a fixture that it borrows, and its composition.

    The pin is not among them: `accept` compares with it again, as it then stands.
    """
    folders = dict.fromkeys((scenario.key, scenario.fixture_owner))
    return _hash(
        [scenario.composition, *(list(_contents(scenario.root / k, files.is_litter)) for k in folders)]
    )


def suite_hash(suite: Suite) -> str:
    """The same on every machine that has the same commit, whatever git did to line ends and links."""
    root = str(suite.root)
    paths = ["suite.yml", *(path for key in suite.scenarios for path in _committed(root, key))]
    return _hash((path, _portable(os.path.join(root, path))) for path in paths)


def _committed(root: str, folder: str, depth: int = 0) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(os.path.join(root, folder)) as listing:
        for entry in sorted(listing, key=lambda entry: entry.name):
            if _is_not_source(entry.name):
                continue
            if not entry.is_dir(follow_symlinks=False):
                yield f"{folder}/{entry.name}"
            elif depth < limits.NESTING and (depth or entry.name in (workspace.SEED, workspace.EXPECTED)):
                yield from _committed(root, f"{folder}/{entry.name}", depth + 1)


def _portable(path: str) -> bytes:
    """Where links cannot be made, git checks one out as a file that holds its target."""
    data = b""
    with contextlib.suppress(OSError):  # the guards say what is wrong with it
        if os.path.islink(path):
            data = os.fsencode(workspace.link_text(os.readlink(path)))
        elif os.path.isfile(path):
            with open(path, "rb") as file:
                data = file.read(min(os.path.getsize(path), _HASHED_BYTES) + 1)
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).digest()


@cache
def _tool() -> str:
    return _hash([sys.version, *_contents(Path(snapshot.__file__).parent, _is_not_source)])


class Fingerprints:
    """For `--changed`. What many scenarios share is hashed once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, str] = {}
        self._agents: dict[str, str] = {}

    def of(self, scenario: Scenario) -> str:
        """Empty when there is no telling whether anything changed."""
        try:
            return self._of(scenario)
        except OSError:
            return ""

    def _of(self, scenario: Scenario) -> str:
        composition, pin = scenario.composition, scenario.pin
        if composition.name not in self._agents:
            self._agents[composition.name] = self._agent(composition)
        if not self._agents[composition.name]:
            return ""
        keys = (
            scenario.key,
            scenario.fixture_owner,
            pin.key,
            pin.fixture_owner,
            pin.prompt_owner,
            pin.schemas_owner,
        )
        for key in keys:
            if key not in self._folders:
                self._folders[key] = _hash(_contents(self._root / key, lambda _: False))
        return _hash([_tool(), self._agents[composition.name], *(self._folders[key] for key in keys)])

    def _agent(self, composition: Composition) -> str:
        matches = [
            sorted(glob.glob(p, root_dir=self._root, recursive=True, include_hidden=True))
            for p in composition.watch
        ]
        # A composition that names a file of the suite or the host runs code that no install covers.
        elsewhere = "{{suite}}" in repr(composition) or any(map(os.path.isabs, composition.command))
        covered = composition.install is not None and not elsewhere
        if not all(matches) or not (matches or covered):
            return ""
        paths = {path for found in matches for path in found if "__pycache__" not in path}
        paths |= {path for path in _SUITE_FILE.findall(repr(composition)) if (self._root / path).is_file()}
        watched = [
            (path, *_contents(self._root / path, _is_not_source, follow=True)) for path in sorted(paths)
        ]
        installed = install.stamp(composition.install) if composition.install else ""
        return _hash(
            [composition, installed, watched, *(os.environ.get(name) for name in composition.pass_env)]
        )
