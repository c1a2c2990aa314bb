"""A project with a temporary folder and a cache of its own, so that whatever a run leaves can be seen."""

import contextlib
import shutil
import tempfile
import textwrap
import time
from pathlib import Path

import psutil
import yaml

from snapshot.agent import process_tree
from tests.support import warm
from tests.support.project import ROOT, TEST_AGENT, Project, say

FAULTY = {**TEST_AGENT, "command": ["{{python}}", "-I", "-S", "-B", "{{suite}}/faulty.py"]}
_EVIDENCE = {}  # of the healthy scenario, by suite.yml, so that it is made once

# A deadline of N seconds passes when the agent says so, not when a loaded machine has been slow.
DEADLINES_ON_REQUEST = """
import asyncio, glob, os
real_timeout = asyncio.timeout

def timeout(seconds):
    timer, loop = real_timeout(seconds), asyncio.get_running_loop()

    def look():
        if not glob.glob(f"{os.environ['TMPDIR']}/*/home/expire-{seconds:g}"):
            loop.call_later(0.02, look)
        elif "active" in repr(timer) and not timer.expired():
            timer.reschedule(0)

    if seconds >= 5:
        loop.call_soon(look)
    return timer

asyncio.timeout = timeout
asyncio.timeout_at = lambda _: timeout(120)  # the scenario's own limit
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


class Ground(Project):
    def __init__(self, folder, **composition):
        super().__init__(folder, **composition)
        shutil.copy(Path(__file__).with_name("faulty.py"), self.suite)
        # Pytest's own folders are too long to hold a run folder.
        self.tmp = Path(tempfile.mkdtemp(prefix="t", dir="/tmp")).resolve()
        self.site = folder / "site"
        self.site.mkdir()
        self.env = {
            "TMPDIR": str(self.tmp),
            "SNAPSHOT_CACHE": str(folder / "cache"),
            "PYTHONPATH": f"{ROOT}:{self.site}",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        process_tree.kill(self.processes())
        shutil.rmtree(self.tmp, ignore_errors=True)

    def configure(self, **composition):
        super().configure(**{**FAULTY, **composition})

    def environment(self, env):
        return super().environment({**self.env, **env})

    def inject(self, *sources):
        """Code that the command and its workers run as they start. It replaces any given earlier."""
        shutil.rmtree(self.site / "__pycache__", ignore_errors=True)
        (self.site / "sitecustomize.py").write_text("\n".join(map(textwrap.dedent, sources)))

    def healthy(self):
        """Add the pin, with its evidence."""
        folder, kind = self.add("healthy", [say("Hi")]), (self.suite / "suite.yml").read_text()
        if kind not in _EVIDENCE:
            self.run("refresh", "--out", "first").passed()
            _EVIDENCE[kind] = {path.name: path.read_bytes() for path in folder.iterdir()}
        for name, data in _EVIDENCE[kind].items():
            (folder / name).write_bytes(data)
        return self

    def faulty(self, name, fault=None, **manifest):
        """A copy of the healthy scenario, on which the agent shows a fault of `faulty.py`."""
        folder = self.suite / "acp" / name
        owned = shutil.ignore_patterns("system-prompt.*", "tool-schemas.*")
        shutil.copytree(self.suite / "acp/healthy", folder, ignore=owned)
        manifest = {"version": 1, "profile": "acp", "environment": {"FAULT": fault or name}, **manifest}
        (folder / "snapshot.yml").write_text(yaml.safe_dump(manifest))
        return folder

    def processes(self):
        """Those of this project's runs: its folder is in their environment or their arguments.

        A forked worker shows neither, but it works in the project's folder.
        """
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                words = [*process.cmdline(), *process.environ().values()]
                forked = warm.__name__ in words and process.cwd() == str(self.folder)
                if (forked or any(str(self.tmp) in word for word in words)) and process_tree.is_alive(
                    process
                ):
                    found.append(process)
        return found

    def hanging(self, count=1):
        """Wait for this many agents to hang, and give their processes."""
        marks = until(lambda: len(found := list(self.tmp.glob("*/home/hanging"))) >= count and found)
        return [psutil.Process(int(mark.read_text())) for mark in marks]

    def leftovers(self):
        return [*self.tmp.iterdir(), *self.processes()]
