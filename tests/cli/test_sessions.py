"""This repository's noxfile.py and tasks.py, run from another folder."""

import json
import shutil
import sys

from snapshot.cli.tasks import TASKS
from tests.support.project import ROOT
from tests.support.shell import call, output_of

INVOKE = (sys.executable, "-m", "invoke", "--search-root", str(ROOT))
NOX = (sys.executable, "-m", "nox", "--no-venv", "--noxfile")


def test_invoke_offers_every_task(tmp_path):
    listed = json.loads(output_of(*INVOKE, "--list", "--list-format=json", cwd=tmp_path))

    assert {task["name"] for task in listed["tasks"]} >= {task.name for task in TASKS}


def test_invoke_takes_a_repeated_flag_whole(cli):
    cli.ok("init", "--preset", "dsh")
    for name in ("hello", "other"):
        cli.ok("new", name, "--prompt", "Hi")

    output_of(*INVOKE, "new", "third", "--prompt", "Say hi", "--reply", "Hi", "--class", "own")

    assert output_of(*INVOKE, "list", "--only", "hel*", "--only", "third") == "acp/hello\nacp/third\n"


def test_a_platform_session_passes_its_platform_and_arguments_on(tmp_path):
    said = output_of(*NOX, ROOT / "noxfile.py", "-s", "refresh-pwsh", "--", "--help", cwd=tmp_path)

    assert "snapshot refresh --platform pwsh --help" in said
    assert "Usage: snapshot refresh" in said


def test_examples_goes_on_after_a_suite_fails(tmp_path):
    noxfile = shutil.copy(ROOT / "noxfile.py", tmp_path)
    for name in ("a", "b"):
        (tmp_path / "examples" / name).mkdir(parents=True)
        (tmp_path / "examples" / name / "suite.yml").write_text("version: 2")

    status, said = call(*NOX, noxfile, "-s", "examples")

    assert (status, "failed: a, b" in said) == (1, True), said
