"""The throw-away folder that an agent lives in."""

import os
import random
import string
import tempfile
from dataclasses import dataclass
from pathlib import Path

from snapshot.base import files
from snapshot.base.errors import AgentError

# Agents cut and count text that holds their paths, so the length is the same on every host.
LENGTH = 64
_PREFIX = "snapshot-"
_FEWEST_RANDOM = 8


@dataclass(frozen=True)
class RunFolder:
    root: Path

    @property
    def cwd(self) -> Path:
        return self.root / "snapshot-cwd"

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    @property
    def sessions(self) -> Path:
        return self.root / "sessions"

    @property
    def patch(self) -> Path:
        return self.root / "patch.yml"

    def clear(self) -> None:
        """Empty what a scenario leaves. The folders stay, since a running agent has them open."""
        for folder in (self.cwd, self.sessions):
            for entry in folder.iterdir():
                files.remove_tree(entry)


def name_length(base: str) -> int:
    """How many random characters bring a run folder in `base` to LENGTH."""
    return LENGTH - len(base.rstrip("/\\")) - 1 - len(_PREFIX)


def _bases(outside_temp: bool) -> list[Path]:
    temp = Path(tempfile.gettempdir()).resolve()
    short = (
        [Path(temp.anchor, "Temp"), Path(temp.anchor)]
        if os.name == "nt"
        else [Path("/tmp"), Path("/var/tmp")]
    )
    temps = [temp, *(base.resolve() for base in short)]
    if not outside_temp:
        return temps
    beside = [temp.parent, Path.home().resolve()]
    granted = [base for base in temps if base != base.parent]
    return [base for base in beside if not any(base.is_relative_to(t) for t in granted)]


def create(outside_temp: bool = False, seed: str = "") -> RunFolder:
    """`seed` fixes the name, for stress runs."""
    chance = random.Random(seed or None)
    bases = _bases(outside_temp)
    for base in bases:
        count = name_length(str(base))
        # Agents read instruction files from a checkout that holds their workspace.
        if count < _FEWEST_RANDOM or any((parent / ".git").exists() for parent in (base, *base.parents)):
            continue
        while True:
            root = base / (_PREFIX + "".join(chance.choices(string.ascii_lowercase + string.digits, k=count)))
            try:
                root.mkdir(0o700)
            except FileExistsError:
                continue
            except OSError:
                break
            folder = RunFolder(root)
            for part in (folder.cwd, folder.home, folder.tmp, folder.sessions):
                part.mkdir()
            return folder
    raise AgentError(
        f"no run folder can be made in {', '.join(map(str, bases)) or 'any usable place'}",
        "It needs a short, writable path outside any git checkout. Point TMPDIR at one.",
    )
