"""Filling `{{cache}}` before the runs of a preset's own release.

Confined runs cannot fill it, and others would race to. So the release is started once, as its preset says,
and each run begins with what that left. Nothing of a suite reaches that start.
"""

import contextlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE

from snapshot.agent import install, process_tree
from snapshot.agent.launcher import base_environment, expand, resolve
from snapshot.agent.sandbox import programs
from snapshot.agent.sandbox.sandbox import Sandbox
from snapshot.base import cache, files, jsonio
from snapshot.base.errors import AgentError
from snapshot.formats import dsh
from snapshot.suite import config, layers
from snapshot.suite.package import Install

_TIMEOUT = 120  # seconds
_NO_MODEL = {"modelUrl": "http://127.0.0.1:0", "modelKey": "none", "permission": "read-only"}


def _beside(pinned: Install, suffix: str) -> Path:
    return Path(f"{install.location(pinned)}.{suffix}")


def first_cache(pinned: Install | None) -> Path:
    """What a confined run's `{{cache}}` starts from."""
    return own if pinned and (own := _beside(pinned, "cache")).is_dir() else cache.shared()


def warm(pinned: Install, note: Callable[[str], None]) -> None:
    """If this fails, runs only start more slowly."""
    done, begun = _beside(pinned, "cache"), _beside(pinned, "warming")

    def fill(name: str) -> None:
        files.remove_tree(begun)
        begun.mkdir()
        with _launch(name, pinned, str(begun), ["--version"]) as (command, env, home):
            shown = [*programs.on_path(), str(install.location(pinned))]
            with contextlib.closing(Sandbox(home, shown, [str(begun)])) as sandbox:
                sandbox.run(command, env, home, _TIMEOUT)
        begun.rename(done)

    _once(pinned, done, fill, note)


def warm_shared(pinned: Install, note: Callable[[str], None]) -> None:
    """dsh unpacks its libraries in place, so one first start can cut short a file that another has mapped."""
    done = cache.shared() / f"{install.location(pinned).name}.unpacked"

    def fill(name: str) -> None:
        _open_a_session(name, pinned)
        files.write_whole(done, b"")

    _once(pinned, done, fill, note)


def _once(pinned: Install, done: Path, fill: Callable[[str], None], note: Callable[[str], None]) -> None:
    """`fill` is given the preset's name, and makes `done`."""
    name = "" if done.exists() else _preset_with_cache(pinned)
    if name:
        locked = cache.locked(_beside(pinned, "lock"), f"the install of {pinned.spec}", note)
        with contextlib.suppress(OSError, AgentError), locked:
            if not done.exists():
                fill(name)


def _preset_with_cache(pinned: Install) -> str:
    names = (name for name, one in config.preset_installs().items() if one == pinned)
    return next((name for name in names if "{{cache}}" in layers.preset(name)["env"].values()), "")


def _open_a_session(name: str, pinned: Install) -> None:
    """Some of its libraries are unpacked only then."""
    with _launch(name, pinned, str(cache.shared()), layers.preset(name)["args"]["acp"]) as (argv, env, home):
        calls = {
            "initialize": {"protocolVersion": 1, "clientCapabilities": {}},
            "session/new": {"cwd": str(home), "mcpServers": []},
        }
        with subprocess.Popen(argv, env=env, cwd=home, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as agent:
            assert agent.stdin and agent.stdout  # noqa: PT018
            timer = threading.Timer(_TIMEOUT, process_tree.kill_tree, [agent])
            try:
                timer.start()
                for method, params in calls.items():
                    call = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
                    agent.stdin.write(jsonio.encode(call) + b"\n")
                    agent.stdin.flush()
                    next((line for line in agent.stdout if f'"{method}"'.encode() in line), None)
                agent.communicate()
            finally:
                timer.cancel()
                process_tree.kill_tree(agent)


@contextlib.contextmanager
def _launch(
    name: str, pinned: Install, filled: str, arguments: list[str]
) -> Iterator[tuple[list[str], dict[str, str], Path]]:
    """A command, its environment and a scratch home."""
    preset, folder = layers.preset(name), str(install.location(pinned))
    with tempfile.TemporaryDirectory(prefix="snapshot-", ignore_cleanup_errors=True) as home:
        patch = Path(home, "patch.yml")
        places = {"cache": filled, "install": folder, "home": home, "sessions": home, "patch": str(patch)}
        places |= {"model": preset["model"], **_NO_MODEL}
        rows = dsh.patch_rows(preset.get("patch", {}))
        patch.write_bytes(jsonio.encode(expand(rows, places)))  # it turns telemetry off
        env = base_environment(os.environ, (), home, home) | expand(preset["env"], places)
        env["PATH"] = f"{install.commands(pinned)}{os.pathsep}{env['PATH']}"
        yield resolve(expand([*preset["command"], *arguments], places), env), env, Path(home)
