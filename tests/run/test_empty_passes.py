"""Ways to a green scenario that tests nothing. Each is now said aloud."""

import re
import shutil

import pytest
import yaml

from tests.support.project import ROOT, TEST_AGENT, Project, call, say
from tests.support.shell import output_of

TITLE_FIRST = """def turn(session, text):
    naming = [{"role": "system", "content": "Name this conversation."}, {"role": "user", "content": text}]
    post({**SETTINGS, "messages": naming}).read()
"""


def calling(tool):
    return f"- prompt: Go\n- {tool}\n- Done.\n"


def test_a_reply_that_a_side_call_takes(project):
    project.mutate("def turn(session, text):\n", TITLE_FIRST)
    project.add("write", [call("write", path="a", content="A"), say("Refused.")])

    # No hint offers to declare the title's prompt and tools as changes.
    ran = project.run("refresh")
    assert (ran.status, "set `header." in ran.output, "looks like a side call" in ran.output) == (
        1,
        False,
        True,
    )

    project.mutate("pin: true", "pin: true\n  promptChanges: 1\n  changes: 1", "acp/write/snapshot.yml")
    [warning] = project.run("refresh", "--strict").scenario("write")["failures"]
    assert "reply #1 went to what looks like a side call" in warning["message"]

    project.mutate("\n  promptChanges: 1\n  changes: 1", "", "acp/write/snapshot.yml")
    offered = yaml.safe_load(re.search(r"(?s)  compositions:.*?answer", warning["message"])[0])
    project.configure(**offered["compositions"]["default"])
    project.run("refresh", "--strict").passed()
    assert b"session/request_permission" in project.files()["acp/write/stdout.expected.jsonl"]


@pytest.mark.parametrize("mode", ["refresh", "replay"])
def test_no_hint_offers_to_drop_an_answer_whose_call_went_astray(project, mode):
    project.tell("write", calling("{tool: write, arguments: {path: a, content: A}, answer: reject_once}"))
    project.run("refresh").passed()
    project.mutate("def turn(session, text):\n", TITLE_FIRST)

    ran = project.run(mode)

    assert "did not ask for permission" in ran.failure("write")["message"]
    assert "script.yml:2 went to what looks like a side call" in ran.failure("write")["hint"]
    assert ("remove `answer`" in ran.output, ran.output.count("looks like a side call")) == (False, 1)


def test_a_scenario_can_mean_a_reply_for_a_side_call(project):
    project.mutate("def turn(session, text):\n", TITLE_FIRST)
    header = {"class": "default", "pin": True, "promptChanges": 1, "changes": 1}
    project.tell("titled", "- prompt: Go\n- A title\n- Hi\n", header=header, allowSideCalls=True)

    project.run("refresh", "--strict").passed()


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("{tool: wirte}", "calls wirte, which the request does not offer. Did you mean `write`?"),
        ("{tool: launch}", "It offers shell, write, link, client."),
        ("{tool: shell, arguments: {comand: ls}}", "required argument `command`. It has `comand` instead."),
        ("{tool: shell, arguments: {command: true}}", "`command` must be a string"),
        ("{tool: shell, arguments: '[1]'}", "its arguments are not a JSON object"),
    ],
)
def test_a_call_that_the_agent_cannot_run(project, written, words):
    project.mutate('result = use(session, call["id"], name, arguments)', 'result = "No such tool"')
    project.tell("slip", calling(written))
    before = project.files()

    ran = project.run("refresh", "--strict")

    assert ran.failure("slip")["message"].count("acp/slip/script.yml:2") == 1
    assert words in ran.failure("slip")["message"]
    assert project.run("accept").status == 1
    assert project.files() == before
    assert words in project.run("refresh").passed().scenario("slip")["warnings"][0]
    # Stored suites keep passing, so it is said only when evidence is written.
    project.run("replay", "--strict").passed()


def test_a_scenario_can_mean_a_call_that_is_not_offered(project):
    project.mutate('result = use(session, call["id"], name, arguments)', 'result = "No such tool"')
    project.tell("meant", calling("{tool: launch}"), allowCalls=["launch"])
    project.run("refresh", "--strict").passed()

    project.mutate("tool: launch", "tool: lunch", "acp/meant/script.yml")

    assert project.run("refresh", "--strict").status == 1


@pytest.mark.agent
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_free_form_tool_of_the_real_codex(tmp_path):
    project = Project(tmp_path)
    shutil.copy(ROOT / "examples/codex/suite.yml", project.suite)
    folder = project.tell("exec", calling("{tool: exec, arguments: {input: text(6 * 7)}}"))

    assert "which is free-form. Give its text as `input`" in project.run("refresh", "--strict").output

    (folder / "script.yml").write_text(calling("{tool: exec, input: text(6 * 7)}"))
    project.run("refresh", "--strict").passed()
    assert "  | 42\n" in (folder / "conversation.expected.txt").read_text()


def test_a_workspace_that_is_a_repository(project):
    seed = project.folder / "seed"
    seed.mkdir()
    (seed / "a.txt").write_text("A")
    output_of("git", "init", seed)
    script = project.folder / "status.yml"
    script.write_text(calling("{tool: shell, arguments: {command: git log --format=%s 2>&1}}"))

    made = project.run("new", "status", "--script", script, "--workspace", seed).passed()

    assert "is a git repository" in made.output
    project.run("refresh", "--strict").passed()
    assert b"  | Initial commit\n" in project.files()["acp/status/conversation.expected.txt"]


def test_a_fixture_whose_copies_of_a_reply_disagree(project):
    write = call("write", path="todo.txt", content="A")
    folder = project.add("note", [write, say("Done")], answers=["allow_once"], workspace={"final": True})
    assert "todo.txt" in project.run("show", folder).passed().output
    project.run("refresh").passed()
    lines = (folder / "session.v4.jsonl").read_text().splitlines()
    number = next(n for n, line in enumerate(lines) if '"block-end"' in line and "todo.txt" in line)
    before, mark, after = lines[number].partition('"block-end"')
    lines[number] = before + mark + after.replace("todo.txt", "other.txt", 1)
    (folder / "session.v4.jsonl").write_text("\n".join(lines) + "\n")

    checked, shown = project.run("check"), project.run("show", folder).passed().output

    assert checked.status == 1
    assert f"session.v4.jsonl:{number + 1}: the copies of a reply disagree" in checked.output
    assert ("other.txt" in shown, "todo.txt" in shown) == (True, False)


def test_a_refresh_that_turns_a_failing_call_into_a_passing_one(project):
    project.configure(env={**TEST_AGENT["env"], "ALLOWED": "no"})
    script = calling("""{tool: shell, arguments: {command: 'echo "allowed: $ALLOWED"'}}""")
    folder = project.tell("denied", script, "- result: {matches: 'allowed: no'}\n")
    project.run("refresh").passed()
    project.configure(env={**TEST_AGENT["env"], "ALLOWED": "yes"})

    assert 'shell gave "allowed: yes\\n"' in project.run("refresh").failure("denied")["message"]

    # With no expectation it is stored, and the reviewer's file shows it.
    (folder / "expect.yml").unlink()
    project.run("refresh").passed()
    assert "  | allowed: yes\n" in (folder / "conversation.expected.txt").read_text()
