import re
import subprocess
import sys

from snapshot.cli.reference import commands_page
from snapshot.cli.tasks import TASKS
from tests.support.project import ROOT

PAGE = (ROOT / "docs/commands.md").read_text(encoding="utf-8")


def test_the_generated_tables_are_current():
    assert commands_page(PAGE) == PAGE, "run `invoke fixtures`"
    assert commands_page(re.sub(r"\| `(init|--keep)` .*\n", "", PAGE)) == PAGE


def test_the_page_names_every_task_and_exactly_the_flags_that_exist():
    assert [task.name for task in TASKS if not re.search(rf"\| `{task.name}[ A-Z]*` \|", PAGE)] == []
    flags = {flag.name for task in TASKS for flag in task.flags if not flag.positional}
    assert {*re.findall(r"`(--[a-z-]+)", PAGE)} == flags


def test_the_page_names_every_nox_session():
    listing = subprocess.check_output([sys.executable, "-m", "nox", "--list"], cwd=ROOT, text=True)
    sessions = re.findall(r"^[*-] (\S+)", listing, re.MULTILINE)
    assert "replay" in sessions
    assert [name for name in sessions if f"`{name}`" not in PAGE.partition("## Nox sessions")[2]] == []
