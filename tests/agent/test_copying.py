"""`copy` in suite.yml."""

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
