"""Running commands as a user would: `snapshot` in this process for speed, and others in a clean setting."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from snapshot.cli import program
from tests.support.project import ROOT


class Cli:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *words):
        status = program.run(list(map(str, words)))
        return status, "".join(self._capsys.readouterr())

    def ok(self, *words):
        status, output = self.run(*words)
        assert status == 0, output
        return output

    def refused(self, *words):
        """The message of a command that exits 2 and changes nothing."""
        before = tree()
        status, output = self.run(*words)
        assert (status, output[:7]) == (2, "error: "), output
        assert tree() == before
        return output


def tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def call(*command, cwd=None, **variables):
    """The status and output of a program that finds this checkout's `snapshot`, and no outer test run."""
    outer = ("GITHUB_", "PYTEST_", "GIT_", "NOX")
    env = {name: value for name, value in os.environ.items() if not name.startswith(outer)}
    env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "PYTHONPATH": str(ROOT)}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **variables}
    done = subprocess.run(
        command,
        cwd=cwd,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
    )
    return done.returncode, done.stdout


def output_of(*command, **options):
    status, output = call(*command, **options)
    assert status == 0, output
    return output


_NODE = int(output_of("node", "-p", "parseInt(process.versions.node)")) if shutil.which("node") else 0
needs_node = pytest.mark.skipif(_NODE < 22, reason="needs Node.js 22")
