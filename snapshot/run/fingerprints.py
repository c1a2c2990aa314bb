"""Hashes that tell whether anything behind a result has changed."""

import glob
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import snapshot
from snapshot.agent import install
from snapshot.base import files
from snapshot.suite.composition import Composition
from snapshot.suite.scenario import Scenario, Suite


def _hash(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:32]


def _contents(path: Path, label: str = "") -> Iterator[object]:
    """A file or a whole folder, as names, link targets, execute bits and content hashes."""
    if path.is_symlink():
        yield label, os.readlink(path)
    if path.is_file():
        with path.open("rb") as file:
            yield label, os.access(path, os.X_OK), hashlib.file_digest(file, "sha256").digest()
    elif path.is_dir() and not (label and path.is_symlink()):
        yield label
        for name in sorted(os.listdir(path)):
            if name != "__pycache__" and not files.is_litter(name):
                yield from _contents(path / name, f"{label}/{name}")


def scenario_inputs(scenario: Scenario) -> str:
    """The scenario's own folder and its composition."""
    return _hash([scenario.composition, *_contents(scenario.folder)])


def suite_hash(suite: Suite) -> str:
    """The same on every machine that has the same commit, whatever git did to line ends and links."""
    paths = ["suite.yml"]
    for key in suite.scenarios:
        with os.scandir(suite.root / key) as entries:
            regular = (entry.name for entry in entries if entry.is_file() and not files.is_litter(entry.name))
            paths += sorted(f"{key}/{name}" for name in regular)

    def content(path: str) -> bytes:
        with (suite.root / path).open("rb") as file:
            return hashlib.sha256(file.read(1 << 24).replace(b"\r\n", b"\n")).digest()

    return _hash((path, content(path)) for path in paths if os.access(suite.root / path, os.R_OK))


@cache
def _tool() -> str:
    return _hash([sys.version, *_contents(Path(snapshot.__file__).parent)])


class Fingerprints:
    """For `--changed`. What many scenarios share is hashed once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._folders: dict[str, str] = {}
        self._agents: dict[str, str] = {}

    def of(self, scenario: Scenario) -> str:
        """Empty when there is no telling whether the agent changed."""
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
                self._folders[key] = _hash(_contents(self._root / key))
        return _hash([_tool(), self._agents[composition.name], *(self._folders[key] for key in keys)])

    def _agent(self, composition: Composition) -> str:
        matches = [
            sorted(glob.glob(p, root_dir=self._root, recursive=True, include_hidden=True))
            for p in composition.watch
        ]
        # A composition that names a file of the suite runs code that no install covers.
        covered = composition.install is not None and "{{suite}}" not in repr(composition)
        if not all(matches) or not (matches or covered):
            return ""
        paths = {path for found in matches for path in found if "__pycache__" not in path}
        watched = [(path, *_contents(self._root / path)) for path in sorted(paths)]
        installed = install.stamp(composition.install) if composition.install else ""
        return _hash(
            [composition, installed, watched, *(os.environ.get(name) for name in composition.pass_env)]
        )
