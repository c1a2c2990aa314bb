"""A scenario means the same after a commit and a clone, or the command says what would be lost."""

import os
import shutil
from pathlib import Path

import pytest

from snapshot import api
from tests.support.project import AGENT, Project
from tests.support.shell import output_of

WRITES = r"""printf 'dist/\\n' > .gitignore; mkdir dist; echo built > dist/app; cat dos.txt .gitattributes"""


def clone(top):
    output_of("git", "add", "--all", cwd=top)
    output_of(
        "git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-m", "Add", cwd=top
    )
    output_of("git", "clone", ".", "../clone", cwd=top)
    return top.parent / "clone"


def test_a_workspaces_own_rules_do_not_reach_the_suites_repository(cli, tmp_path, monkeypatch):
    (top := tmp_path / "project").mkdir()
    monkeypatch.chdir(top)
    output_of("git", "init")
    shutil.copy(AGENT, "agent.py")
    (seed := tmp_path / "seed").mkdir()
    (seed / ".gitattributes").write_text("* text=auto\n")
    (seed / "dos.txt").write_bytes(b"a\r\nb\r\n")
    (tmp_path / "story.yml").write_text(
        f"- prompt: Go\n- tool: shell\n  arguments:\n    command: |\n      {WRITES}\n- Done\n"
    )
    cli.ok("init", "--command", "python3 agent.py")
    cli.ok("new", "build", "--script", "../story.yml", "--workspace", "../seed")
    cli.ok("refresh", "--strict")

    monkeypatch.chdir(clone(top))

    assert "text=auto" in Path("scenarios/acp/build/conversation.expected.txt").read_text()
    assert Path("scenarios/acp/build/workspace.expected/dist/app").read_text() == "built\n"
    cli.ok("check")
    cli.ok("replay", "--strict")


@pytest.mark.parametrize(
    ("files", "problem", "fix"),
    [
        ({".gitignore": "*.log\n", "a.log": ""}, "a.log is ignored by git", ".gitignore.stored"),
        (
            {".gitattributes": "* text\n", "a": "x\r\n"},
            "a would have other line ends",
            ".gitattributes.stored",
        ),
        ({".gitattributes": "* text eol=crlf\r\n", "a": "x\n"}, "a would have other line ends", "Rename"),
        ({"../../../../.gitignore": "*.log\n", "a.log": "", "b": ""}, "a.log is ignored", "snapshot init"),
        ({"empty/": ""}, "empty is an empty folder", "Put a file in it"),
    ],
)
def test_what_git_would_lose_of_a_hand_made_workspace_is_named(tmp_path, files, problem, fix):
    project = Project(tmp_path)
    seed = project.tell("one", "- prompt: Go\n- Hi\n") / "workspace"
    for path, text in files.items():
        (seed / os.path.dirname(path)).mkdir(parents=True, exist_ok=True)
        if not path.endswith("/"):
            (seed / path).write_bytes(text.encode())
    assert api.check(suite=project.suite, out=project.out).faults == []
    output_of("git", "init", cwd=tmp_path)

    [fault] = api.check(suite=project.suite, out=project.out).faults

    assert (problem in fault.message, fix in fault.hint) == (True, True), fault
    (tmp_path / ".git/info/exclude").write_text("/scenarios\n")
    assert api.check(suite=project.suite, out=project.out).faults == []
