"""The Python or Node.js that an installed agent runs on, and whether it is new enough."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from snapshot.base import jsonio
from snapshot.base.errors import UsageError
from snapshot.suite.package import Install

_VERSION = re.compile(r"\d+(?:\.\d+)*")
_TIMEOUT = 60  # seconds
_ABOUT = "import platform, sys; print(platform.python_version(), sys.executable)"


def _ask(*command: str) -> str:
    """Empty if it fails."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        said = subprocess.check_output(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=_TIMEOUT
        )
        return os.fsdecode(said).strip()
    return ""


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


@cache
def _python(wanted: str) -> tuple[str, str]:
    """Its version and its path; both are empty if there is none."""
    series = ".".join(wanted.split(".")[:2])
    is_version = _VERSION.fullmatch(wanted)
    tried = [[sys.executable], [f"python{series}"], ["py", f"-{series}"], ["python3"], ["python"]]
    for command in tried if is_version else [[wanted]]:
        version, _, path = _ask(*command, "-I", "-c", _ABOUT).partition(" ")
        if path and (not is_version or f"{version}.".startswith(f"{wanted}.")):
            return version, os.path.realpath(path)
    return "", ""


def find_python(wanted: str) -> str:
    return " ".join(_python(wanted))


def python_version(install: Install) -> str:
    return _chosen(install)[0]


def _chosen(install: Install) -> tuple[str, str]:
    version, python = _python(install.python)
    if not python:
        raise UsageError(
            f"{install.spec} is to be installed with Python {install.python}, which was not found",
            "Put it on PATH, or give its path as `install.python` in suite.yml.",
        )
    return version, python


def make_environment(install: Install, folder: Path) -> None:
    python = _chosen(install)[1] if install.python else sys.executable
    command = [python, "-I", "-m", "venv", "--without-pip", str(folder)]
    made = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if made.returncode:
        raise UsageError(
            f"{python} could not make an environment for {install.spec}:\n{made.stderr.strip()[-1000:]}",
            "Check free space, and that this Python has the venv module.",
        )


def require_python(install: Install, said: list[str]) -> None:
    """Raises UsageError if what pip said shows that the release is for another Python."""
    skipped = rf"(?:^|[ :]){re.escape(install.version)} Requires-Python ([^;]+)"
    refused = r"requires a different Python: \S+ not in '([^']+)'"
    if found := next(filter(None, (re.search(f"{skipped}|{refused}", line) for line in said)), None):
        needed = (found[1] or found[2]).strip()
        least = re.search(r">=\s*(\d+\.\d+)", needed)
        used = _python(install.python or sys.executable)[0]
        raise UsageError(
            f"{install.spec} needs Python {needed}, and was to be installed with {used}",
            f'Name another in suite.yml, as in install: {{python: "{least[1] if least else "3.12"}"}}.',
        )


def require_node(install: Install, folder: Path) -> None:
    """Only the oldest version that the package allows counts: a newer one than it knows of may well do."""
    try:
        manifest = jsonio.loads((folder / "node_modules" / install.package / "package.json").read_bytes())
    except (OSError, ValueError):
        return
    ranges = str(jsonio.dig(manifest, "engines", "node") or "").split("||")
    floors = [re.match(rf"\s*[>=^~v ]*({_VERSION.pattern})", one) for one in ranges]
    node = shutil.which("node")
    found = _VERSION.search(_ask(node, "--version")) if node and all(floors) else None
    if found:
        least = min((floor[1] for floor in floors if floor), key=_numbers)
        if _numbers(found[0]) < _numbers(least):
            raise UsageError(
                f"{install.spec} needs Node.js {least} or later, and {node} is {found[0]}",
                "Put a newer Node.js first on PATH.",
            )
