"""`copy` in suite.yml."""

import os

import pytest

from snapshot.base.errors import FormatError
from snapshot.suite import copies, discover

SCRIPT = """
    - prompt: Go
    - {tool: shell, arguments: {command: 'cat NOTES.md; ~/hooks/run; echo more >> NOTES.md'}}
    - Done
"""


def test_each_run_gets_its_own_copy_and_a_change_to_the_source_is_seen(project):
    (project.folder / "hooks").mkdir()
    (project.folder / "hooks/run").write_text("#!/bin/sh\necho hooked\n")
    (project.folder / "hooks/run").chmod(0o755)
    (project.folder / "NOTES.md").write_text("noted\n")
    project.configure(copy={"NOTES.md": "../NOTES.md", "{{home}}/hooks": "../hooks"})
    project.tell(
        "one", SCRIPT, r"- result: {tool: shell, matches: '^noted\nhooked\n$'}", workspace={"final": True}
    )
    project.run("refresh").passed()
    project.run("replay", "--strict").passed()
    assert (project.folder / "NOTES.md").read_text() == "noted\n"

    (project.folder / "hooks/run").write_text("#!/bin/sh\n")
    assert project.run("replay", "--changed").status == 1

    (project.folder / "NOTES.md").unlink()
    assert "copy names ../NOTES.md, which does not exist" in project.run("replay").output


def copied(project, links):
    for path in ("kit/own/SKILL.md", "common/shared/SKILL.md", "common/NOTES.md"):
        (project.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / path).write_text(path)
    for path, target in links.items():
        (project.folder / path).symlink_to(target)
    project.configure(copy={"skills": "../kit"})
    project.tell("one", SCRIPT)
    run = project.folder / "elsewhere/run"
    run.mkdir(parents=True)
    copies.into_run(discover.load_suite(project.suite).scenarios["acp/one"], run, run)
    return run / "skills"


def test_a_link_that_would_lead_elsewhere_in_the_run_gives_way_to_its_target(project):
    links = {"kit/shared": "../common/shared", "common/shared/more.md": "../NOTES.md", "kit/alias": "own"}
    links |= {
        "kit/whole.md": project.folder / "kit/own/SKILL.md",
        "kit/back": "../kit/own",
        "kit/sh": "/bin/sh",
    }

    skills = copied(project, links)

    assert (skills / "shared/more.md").read_text() == "common/NOTES.md"
    assert (skills / "whole.md").read_text() == (skills / "back/SKILL.md").read_text() == "kit/own/SKILL.md"
    assert {p.name: os.readlink(p) for p in skills.rglob("*") if p.is_symlink()} == {
        "alias": "own",
        "sh": "/bin/sh",
    }


@pytest.mark.parametrize(
    ("target", "words"), [("../gone", "does not exist"), ("..", "a folder that holds it")]
)
def test_one_that_cannot_is_named(project, target, words):
    with pytest.raises(FormatError, match=f"skills/link is a link to .*{words}"):
        copied(project, {"kit/link": target})
