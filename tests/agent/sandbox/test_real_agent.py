"""Real agents inside a sandbox."""

import os
import shutil

import pytest

from snapshot.agent import cache_warmup
from snapshot.base import cache
from snapshot.suite import config
from tests.support.project import Project, example

pytestmark = pytest.mark.agent

SCRIPT = """
    - prompt: Go
    - {tool: bash, arguments: {command: "cat /proc/1/comm; echo hi >made", description: Look}}
    - Done
"""


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")
def test_its_shell_runs_in_bwrap_and_gives_the_same_evidence_unconfined(tmp_path):
    project = Project(tmp_path, preset="dsh", confine="require")
    project.tell("one", SCRIPT, "- result: {tool: bash, matches: ^bwrap}", workspace={"final": True})

    assert project.run("refresh").passed().scenario("one")["confinement"] == "on"

    project.configure(preset="dsh")
    project.run("replay", "--strict").passed()


@pytest.mark.skipif(bool(shutil.which("bwrap", path=os.defpath)), reason="bwrap cannot be left off PATH")
def test_a_run_that_found_no_sandbox_is_not_stored(tmp_path):
    project = Project(tmp_path, preset="dsh", confine="require")
    project.tell("one", SCRIPT)

    ran = project.run("refresh", env={"PATH": os.defpath})

    assert "must not accept SANDBOX_UNAVAILABLE" in ran.failure("one")["message"]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_copilot_is_unpacked_once_for_all_its_runs(tmp_path):
    project = example(tmp_path, "copilot")

    project.run("replay", "--confine", "--strict", "--only", project.run("list").output.split()[0]).passed()

    first = cache_warmup.first_cache(config.preset_installs()["copilot"])
    assert (first != cache.shared(), any(first.rglob("*.js"))) == (True, True)
