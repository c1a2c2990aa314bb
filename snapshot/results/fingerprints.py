"""Hashes that tie a result to the scenario, and a plan to the suite, that it was made from."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from snapshot.base import files, limits
from snapshot.suite import workspace
from snapshot.suite.scenario import Scenario, Suite

_HASHED_BYTES = 1 << 24  # of a file, to tell one commit from another


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()[:32]


def contents(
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
                yield from contents(path / name, skip, follow, f"{label}/{name}", (*above, real))


def is_not_source(name: str) -> bool:
    return name == "__pycache__" or files.is_litter(name)


def scenario_inputs(scenario: Scenario) -> str:
    """What a run is made from: the scenario's folder, a fixture that it borrows, and its composition.

    The pin is not among them: `accept` compares with it again, as it then stands.
    """
    folders = dict.fromkeys((scenario.key, scenario.source, scenario.fixture_owner))
    return digest([scenario.composition, *([*contents(scenario.root / k, files.is_litter)] for k in folders)])


def suite_hash(suite: Suite) -> str:
    """The same on every machine that has the same commit, whatever git did to line ends and links."""
    root = str(suite.root)
    paths = ["suite.yml", *(path for key in suite.folders for path in _committed(root, key))]
    return digest((path, _portable(os.path.join(root, path))) for path in paths)


def _committed(root: str, folder: str, depth: int = 0) -> Iterator[str]:
    with contextlib.suppress(OSError), os.scandir(os.path.join(root, folder)) as listing:
        for entry in sorted(listing, key=lambda entry: entry.name):
            if is_not_source(entry.name):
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
