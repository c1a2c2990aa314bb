"""What a preset's own release finds at `{{cache}}` in a confined run, since such runs cannot fill that.

The release is started once, as its preset says, and each run begins with what that left. Nothing of a suite
reaches that start.
"""

import contextlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from snapshot.agent import install
from snapshot.agent.launcher import base_environment, expand, resolve
from snapshot.base import cache, files
from snapshot.base.errors import AgentError
from snapshot.confine import view
from snapshot.confine.cell import Cell
from snapshot.suite import config, layers
from snapshot.suite.composition import Install

_PATIENCE = 120  # seconds


def _beside(pinned: Install, suffix: str) -> Path:
    return Path(f"{install.location(pinned)}.{suffix}")


def first_cache(pinned: Install | None) -> Path:
    """What a confined run's `{{cache}}` starts from."""
    return own if pinned and (own := _beside(pinned, "cache")).is_dir() else cache.shared()


def warm(pinned: Install, note: Callable[[str], None]) -> None:
    """If this fails, runs only start more slowly."""
    done, begun = _beside(pinned, "cache"), _beside(pinned, "warming")
    name = "" if done.exists() else _preset_with_cache(pinned)
    if name:
        locked = cache.locked(_beside(pinned, "lock"), f"the install of {pinned.spec}", note)
        with contextlib.suppress(OSError, AgentError), locked:
            if not done.exists():
                files.remove_tree(begun)
                begun.mkdir()
                _start_once(name, pinned, str(begun))
                begun.rename(done)


def _preset_with_cache(pinned: Install) -> str:
    names = (name for name, one in config.preset_installs().items() if one == pinned)
    return next((name for name in names if "{{cache}}" in layers.preset(name)["env"].values()), "")


def _start_once(name: str, pinned: Install, filled: str) -> None:
    preset, folder = layers.preset(name), str(install.location(pinned))
    with tempfile.TemporaryDirectory(prefix="snapshot-", ignore_cleanup_errors=True) as home:
        places = {"cache": filled, "install": folder, "home": home}
        env = base_environment(os.environ, (), home, home) | expand(preset["env"], places)
        env["PATH"] = f"{install.commands(pinned)}{os.pathsep}{env['PATH']}"
        command = resolve([*expand(preset["command"], places), "--version"], env)
        with contextlib.closing(Cell(Path(home), [*view.programs(), folder], [filled])) as cell:
            cell.run(command, env, Path(home), _PATIENCE)
