"""An agent that has not changed passes, on another day and on another person's machine."""

import datetime
import json
import tempfile

import pytest

from tests.support.project import call, say
from tests.support.seeded import make_fuller

TEMPLATE = "{{home}} {{session:3}} {{env}} {{literal:cwd}}"


def escaped(text):
    return text.replace("{{", "{{literal:")


def test_text_that_looks_like_a_token_is_text_in_a_reply_a_file_and_the_prompt(project):
    project.mutate("careful test agent.", "careful {{{{env}}}} agent.")
    replies = [
        call("write", path="page.txt", content=escaped(TEMPLATE)),
        call("shell", "call_2", command="cat page.txt"),
        say(escaped(TEMPLATE)),
    ]
    folder = project.add("template", replies, answers=["allow_once"], workspace={"final": True})

    project.run("refresh").passed()
    written = project.files()
    project.run("replay", "--strict").passed()
    project.run("refresh").passed()

    assert project.files() == written
    assert (folder / "workspace.expected/page.txt").read_text() == TEMPLATE
    assert "careful {{literal:env}} agent" in (folder / "system-prompt.expected.md").read_text()


def test_a_token_that_would_put_this_runs_path_in_a_stored_file_is_refused_with_the_escape(project):
    replies = [call("write", path="page.txt", content="{{home}}"), say("Done")]
    project.add("template", replies, answers=["allow_once"], workspace={"final": True})

    failure = project.run("refresh").failure("template")

    assert "page.txt holds this run's own path or key" in failure["message"]
    assert "{{literal:home}}" in failure["hint"]


def test_another_temporary_folder_and_umask_change_nothing(project):
    make_fuller(project)
    listing = call("shell", command="mkdir made; touch new; umask; ls -ld . * src/* | cut -c1-10")
    project.add("modes", [listing, say("Done")], files={"workspace/src/a.txt": ""}, workspace={"final": True})
    project.finish(project.start("refresh", env={"TMPDIR": "/tmp"}, umask=0o022)).passed()

    with tempfile.TemporaryDirectory(prefix="a_b.", dir="/tmp") as temp:
        for umask in (0o002, 0o077):
            project.finish(project.start("replay", "--strict", env={"TMPDIR": temp}, umask=umask)).passed()


def test_another_day_host_and_user_change_nothing_though_the_agent_quotes_a_file_of_today(project):
    make_fuller(project)
    project.mutate('"\\n".join(lines)', '"\\n".join([*lines, open("AGENTS.md").read()])')
    today = f"{datetime.datetime.now(datetime.UTC):%Y-%m-%d}"
    folder = project.add("quotes", [say("Hi")], files={"workspace/AGENTS.md": f"Reviewed on {today}."})
    project.run("refresh").passed()

    project.run("stress", "--runs", "2").passed()

    stored = (folder / "system-prompt.expected.md").read_text()
    assert "Today is {{date}} ({{weekday}}).\nHost: {{hostname}}\nUser: {{user}}\n" in stored
    assert f"Reviewed on {today}." in stored


def test_a_composition_sets_the_grace_and_the_processes_that_may_outlive_the_agent(project):
    project.add("slow", [say("Hi")], environment={"AT_EXIT": "sleep 1"})
    project.add("leaves", [call("shell", command="sleep 600 >/dev/null 2>&1 & sleep 0.2"), say("Hi")])
    project.mutate("    os._exit(0)", '    os.system(os.environ.get("AT_EXIT", ":"))\n    os._exit(0)')
    project.configure(exitGraceMs=30_000, mayOutlive=["sl*"])
    project.run("refresh", "--strict").passed()

    project.configure(exitGraceMs=30_000, mayOutlive=["node"])
    assert "`mayOutlive`" in project.run("replay", "--strict", "--only=leaves").failure("leaves")["message"]
    project.configure(exitGraceMs=100)
    assert (
        "still running 0.1 s" in project.run("replay", "--strict", "--only=slow").failure("slow")["message"]
    )


def test_a_generation_0_scenario_with_no_prompt_is_refreshed_once_and_for_all(project):
    header = {"type": "session", "version": 0, "id": "00000000-0000-0000-0000-000000000000", "createdAt": 0}
    project.add("pin", [say("Hi")])
    project.add("handshake", steps=[], files={"session.jsonl": json.dumps(header)})

    project.run("refresh").passed()

    project.run("replay", "--strict").passed()


@pytest.mark.parametrize("place", ["acp/pin", "elsewhere"])
def test_a_suite_allows_another_tools_files(project, place):
    project.add("pin", [say("Hi")])
    project.run("refresh").passed()
    (project.suite / place).mkdir(exist_ok=True)
    (project.suite / place / "reply.expected.md").write_text("Theirs.")
    assert project.run("check").status == 1

    with (project.suite / "suite.yml").open("a") as file:
        file.write("otherFiles: [reply.*]\n")

    project.run("refresh").passed()
    project.run("replay", "--strict").passed()
    assert (project.suite / place / "reply.expected.md").read_text() == "Theirs."
