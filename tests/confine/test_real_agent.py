"""dsh's own sandbox, inside a cell."""

import os
import shutil

import pytest

from tests.support.project import Project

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
