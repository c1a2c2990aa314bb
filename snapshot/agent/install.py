"""Installing a pinned agent into the user's cache, once, apart from the suite's own environment."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from snapshot.agent import process_tree, runtimes, untrusted_install
from snapshot.base import cache, files, jsonio
from snapshot.base.errors import UsageError
from snapshot.suite.package import Install

_DONE = ".installed"  # written last, so that an interrupted install is started over
_STARTED = ".started"  # its agent has run, so a later failure to start is not the install's fault
_SCRIPTS = "Scripts" if os.name == "nt" else "bin"
_MARK = "SNAPSHOT_INSTALLING"  # in the installer's environment
# These would make pip install elsewhere, or take a package of the user's as installed already.
_MISLEADING = ("PYTHONPATH", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT")


def location(install: Install) -> Path:
    # A virtual environment works only with the Python that made it.
    own = f"{sys.base_prefix} {sys.version_info[:2]}" if install.tool == "pip" else ""
    python = runtimes.find_python(install.python) if install.python else own
    digest = hashlib.sha256(f"{install.tool} {install.spec} {python}".encode()).hexdigest()[:10]
    name = re.sub(r"[^A-Za-z0-9.]+", "-", install.spec).strip("-")[:48]
    return cache.root() / "agents" / f"{name}-{digest}"


def commands(install: Install) -> Path:
    """The folder that the install adds to the agent's PATH."""
    return location(install) / (_SCRIPTS if install.tool == "pip" else "node_modules/.bin")


def _is_kept(folder: Path) -> bool:
    return (folder / _DONE).exists() or (folder / _STARTED).exists()


def ensure(install: Install, note: Callable[[str], None], is_trusted: bool = True) -> None:
    """Raises UsageError if it cannot be installed, or needs a newer Node.js or Python.

    Unless it is trusted, none of its code runs outside a sandbox.
    """
    folder = location(install)
    if not _is_kept(folder):
        with cache.locked(folder.with_name(folder.name + ".lock"), f"the install of {install.spec}", note):
            if not _is_kept(folder):
                _install(install, folder, note, is_trusted)
    if install.tool == "npm":
        runtimes.require_node(install, folder)


def _install(install: Install, folder: Path, note: Callable[[str], None], is_trusted: bool) -> None:
    note(f"Installing {install.spec} into {folder}; this happens once")
    started = time.monotonic()
    if folder.exists():
        _discard(folder)
    folder.mkdir()
    try:
        (_pip if install.tool == "pip" else _npm)(install, folder, is_trusted)
        if install.tool == "npm":  # its scripts may have built something for a Node.js that is too old
            runtimes.require_node(install, folder)
    except BaseException:
        _discard(folder)
        raise
    (folder / _DONE).touch()
    note(f"Installed {install.spec} in {time.monotonic() - started:.0f} s")


def has_started(install: Install) -> None:
    with contextlib.suppress(OSError):  # a cache may be read-only
        (location(install) / _STARTED).touch()


def distrust(install: Install) -> bool:
    """For an agent that would not start. True if it never has, so that the next run installs it anew."""
    folder = location(install)
    with contextlib.suppress(OSError):
        if not (folder / _STARTED).exists():
            (folder / _DONE).unlink(missing_ok=True)
    return not _is_kept(folder)


def _discard(folder: Path) -> None:
    """An installer outlives a run that is killed, and would go on writing here."""
    process_tree.end(lambda: process_tree.marked(_MARK, str(folder), folder))
    files.remove_tree(folder)


def _pip(install: Install, folder: Path, is_trusted: bool) -> None:
    runtimes.make_environment(install, folder)
    python = folder / _SCRIPTS / ("python.exe" if os.name == "nt" else "python")
    quiet = ["--no-input", "--disable-pip-version-check", "--progress-bar=off", "--no-user"]
    if is_trusted:
        _run([sys.executable, "-m", "pip", "--python", str(python), "install", *quiet], install)
    else:
        _run([*untrusted_install.pip(python, folder), *quiet], install, untrusted_install.PIP)


def npm() -> str:
    found = shutil.which("npm")
    if found is None:
        raise UsageError(
            "this agent is installed with npm, which is not on PATH", "Install Node.js 22 or later."
        )
    return found


@contextlib.contextmanager
def _settings_of_the_project(folder: Path) -> Iterator[None]:
    """npm reads the `.npmrc` of where it installs, so a private name would go to the public registry."""
    here = Path.cwd()
    tops = (
        one
        for one in (here, *here.parents)
        if (one / "package.json").is_file() or (one / "node_modules").is_dir()
    )
    own, copy = next(tops, here) / ".npmrc", folder / ".npmrc"
    try:
        if own.is_file():
            copy.touch(0o600)  # it may hold a token
            copy.write_bytes(own.read_bytes())
        yield
    finally:
        copy.unlink(missing_ok=True)


def _npm(install: Install, folder: Path, is_trusted: bool) -> None:
    # From version 12, npm runs only the install scripts that are allowed by name.
    (folder / "package.json").write_bytes(jsonio.encode({"allowScripts": {install.package: True}}))
    command = [npm(), "install", "--prefix", str(folder), "--no-audit", "--no-fund", "--no-update-notifier"]
    if is_trusted:
        with _settings_of_the_project(folder):
            _run(command, install)
        return
    command += ["--ignore-scripts", "--package-lock"]
    _run([*command, "--package-lock-only"], install, untrusted_install.NPM)
    untrusted_install.require_published(install, folder)
    _run(command, install, untrusted_install.NPM)
    untrusted_install.run_scripts(install, folder, npm())


def _run(command: list[str], install: Install, limits: str = "") -> None:
    """`limits` tells the user what an install that is not trusted may not do."""
    env = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    env |= untrusted_install.ENVIRONMENT if limits else {}
    with subprocess.Popen(
        [*command, install.spec],
        cwd=location(install),
        env={**env, _MARK: str(location(install))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as installer:
        lines = installer.communicate()[0].splitlines()
    if installer.returncode:
        runtimes.require_python(install, lines)
        raise UsageError(
            f"{install.tool} could not install {install.spec}:\n" + "\n".join(lines[-12:]),
            "Check `install` in suite.yml and your access to the registry, or give a `command` instead."
            + f"\n{limits}" * bool(limits),
        )


def stamp(install: Install) -> str:
    """Changes whenever a file of the install does. Empty if it is not installed."""
    folder = location(install)
    if not _is_kept(folder):
        return ""
    digest = hashlib.sha256()
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(set(names) - {_STARTED}):
            status = os.lstat(os.path.join(parent, name))
            digest.update(os.fsencode(f"{parent}/{name} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()
