"""Installing an agent that is not trusted. The installer runs unconfined, but none of the agent does."""

import importlib.util
import os
import sys
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from snapshot.agent.launcher import base_environment
from snapshot.agent.sandbox import programs
from snapshot.agent.sandbox.sandbox import Sandbox
from snapshot.base import jsonio
from snapshot.base.errors import UsageError
from snapshot.base.jsonio import JsonObject
from snapshot.suite.package import Install

_OR_TRUST = "If you trust it, install it with one run without --confine."
PIP = f"Under --confine, pip takes only wheels, since a build would run the package's code. {_OR_TRUST}"
NPM = f"Under --confine, npm takes only published packages, and their scripts have no network. {_OR_TRUST}"
ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "none"}  # git would use the user's keys

_SCRIPT_SECONDS = 600
_REMOVE = "import shutil, sys; shutil.rmtree(sys.argv[1])"
# `--only-binary` does not cover a dependency that is given by its address. A build is always a new process.
_GUARDED_PIP = """
import runpy, sys
runner, folder = sys.argv.pop(1), sys.argv.pop(1)
def guard(event, about):
    if event == "subprocess.Popen" or (event == "exec" and about[0].co_filename.startswith(folder)):
        raise PermissionError("--confine forbids running a package's code")
sys.addaudithook(guard)
runpy.run_path(runner, run_name="__main__")
"""


def pip(python: Path, folder: Path) -> list[str]:
    """The start of a command that installs into the environment in `folder`."""
    found = importlib.util.find_spec("pip")
    assert found
    runner = Path(str(found.origin)).with_name("__pip-runner__.py")  # what pip's own `--python` starts
    return [
        str(python),
        "-I",
        "-c",
        _GUARDED_PIP,
        str(runner),
        f"{folder}/",
        "install",
        "--only-binary=:all:",
    ]


def _packages(folder: Path) -> dict[str, JsonObject]:
    """By their folders."""
    listed = jsonio.loads((folder / "package-lock.json").read_bytes())["packages"]
    return {place: package for place, package in listed.items() if place}


def _name(place: str) -> str:
    return place.rpartition("node_modules/")[2]


def require_published(install: Install, folder: Path) -> None:
    """npm prepares a package that comes from git or from a folder, even when it is told to run no scripts."""
    for place, package in _packages(folder).items():
        source = str(package.get("resolved", "https://"))
        if package.get("link") or not source.startswith(("https://", "http://")):
            raise UsageError(
                f"{install.spec} needs {_name(place)} from {source}, which --confine refuses", NPM
            )


def run_scripts(install: Install, folder: Path, npm: str) -> None:
    """As in an ordinary install, an optional package is dropped if its script fails."""
    scripted = {place: one for place, one in _packages(folder).items() if one.get("hasInstallScript")}
    optional = [place for place, one in scripted.items() if one.get("optional")]
    required = [_name(place) for place in scripted if place not in optional]
    rebuild = [npm, "rebuild", "--prefix", str(folder), "--offline", "--no-update-notifier"]
    read, write = [*programs.on_path(), str(folder)], [str(folder / "node_modules")]
    with (
        tempfile.TemporaryDirectory(prefix="snapshot-", ignore_cleanup_errors=True) as home,
        closing(Sandbox(Path(home), read, write)) as sandbox,
    ):
        env = base_environment(os.environ, (), home, home)
        run = partial(sandbox.run, env=env, cwd=folder, seconds=_SCRIPT_SECONDS)
        for place in (place for place in optional if (folder / place).exists()):
            if run([*rebuild, _name(place)])[0]:
                run([sys.executable, "-I", "-c", _REMOVE, place])  # in there, since it may be a link by now
        status, said = run([*rebuild, *required]) if required else (0, "")
    if status:
        tail = "\n".join(said.strip().splitlines()[-12:])
        raise UsageError(f"the install scripts of {install.spec} failed in confinement:\n{tail}", NPM)
