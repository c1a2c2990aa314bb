"""Filling the shared cache for confined runs, which cannot fill it for one another.

Only a preset's own release does that, started as the preset says. Nothing of a suite reaches it.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from snapshot.agent import install
from snapshot.agent.launcher import base_environment, expand, resolve
from snapshot.base import cache
from snapshot.base.errors import AgentError
from snapshot.confine import view
from snapshot.confine.cell import Cell
from snapshot.suite import config, layers
from snapshot.suite.composition import Install

_PATIENCE = 120  # seconds


def warm(pinned: Install, note: Callable[[str], None]) -> None:
    """If this fails, runs only start more slowly."""
    folder, shared = install.location(pinned), cache.shared()
    done = shared / f".{folder.name}.warm"
    with contextlib.suppress(OSError, AgentError):
        if not done.exists():
            with cache.locked(folder.with_name(folder.name + ".lock"), f"the install of {pinned.spec}", note):
                for name in (name for name, one in config.preset_installs().items() if one == pinned):
                    _start_once(name, pinned)
                shared.mkdir(exist_ok=True)
                done.touch()


def _start_once(name: str, pinned: Install) -> None:
    preset, folder, shared = layers.preset(name), str(install.location(pinned)), str(cache.shared())
    if not any("{{cache}}" in value for value in preset["env"].values()):
        return
    with tempfile.TemporaryDirectory(prefix="snapshot-", ignore_cleanup_errors=True) as home:
        places = {"cache": shared, "install": folder, "home": home}
        env = base_environment(os.environ, (), home, home) | expand(preset["env"], places)
        env["PATH"] = f"{install.commands(pinned)}{os.pathsep}{env['PATH']}"
        command = resolve([*expand(preset["command"], places), "--version"], env)
        with contextlib.closing(Cell(Path(home), [*view.programs(), folder], [shared])) as cell:
            cell.run(command, env, Path(home), _PATIENCE)
