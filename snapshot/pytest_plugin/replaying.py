"""One scenario as a test. It runs the `snapshot` command, so that its verdict is the command's.

A process of its own also keeps the runner's signal handlers and its sweep for stray processes away from
whatever else the pytest session has started.
"""

import hashlib
import os
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import pytest

from snapshot.base import jsonio
from snapshot.run import selection
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Scenario


class ScenarioWarning(UserWarning):
    """A scenario passed, but would fail under `--snapshot-strict`."""


class ScenarioItem(pytest.Item):
    def __init__(self, *, scenario: Scenario, **node: Any) -> None:
        super().__init__(**node)
        self.scenario = scenario
        self.add_marker("agent_snapshot")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.scenario.folder / MANIFEST_FILE, 0, self.name

    def runtest(self) -> None:
        if reason := selection.skip_reason(self.scenario, "replay"):
            self._snapshot("check")  # the guards cover what the host cannot run
            pytest.skip(f"{self.name}: {reason}")
        timeout, strict = (self.config.getoption(name) for name in ("snapshot_timeout", "snapshot_strict"))
        self._snapshot("replay", *([f"--timeout={timeout}"] if timeout else []), *["--strict"] * strict)
        [result] = jsonio.loads((self._out() / "report.json").read_bytes())["scenarios"]
        for text in result["warnings"]:
            warnings.warn_explicit(text, ScenarioWarning, str(self.reportinfo()[0]), 1)

    def _out(self) -> Path:
        """A folder for each scenario: a run locks its folder, and clears the last run's files from it."""
        chosen, root = self.config.getoption("snapshot_out"), self.scenario.root
        base = (
            self.config.invocation_params.dir / chosen
            if chosen
            else self.config.rootpath / ".snapshot/pytest"
        )
        suite = f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:6]}"
        return Path(base, suite, self.name.replace("/", "--"))

    def _snapshot(self, task: str, *flags: str) -> None:
        here = self.config.invocation_params.dir
        paths = {"suite": self.scenario.root, "out": self._out()}
        places = [
            f"--{flag}={p.relative_to(here) if p.is_relative_to(here) else p}" for flag, p in paths.items()
        ]
        # Each item would otherwise add a job summary of its own.
        env = {name: value for name, value in os.environ.items() if name != "GITHUB_ACTIONS"}
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "snapshot", task, f"--only={self.name}", *places, *flags],
            cwd=here,
            env=env | {"PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            try:
                output = process.communicate()[0]
            except BaseException:  # Ctrl-C, or a plugin's time limit: let it end its agent
                process.terminate()
                process.communicate()
                raise
        if process.returncode:
            pytest.fail(output.decode(errors="replace").strip(), pytrace=False)
