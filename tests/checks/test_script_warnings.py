"""A reply that a side call takes, or a call that the agent cannot run, would pass and test nothing."""

import re
import shutil

import pytest
import yaml

from tests.support.project import ROOT, Project, call, say
from tests.support.traces import SETTINGS, case_of, judged, play, side_call

TITLE = side_call("Name this conversation.", **SETTINGS)


def calling(tool):
    return f"- prompt: Go\n- {tool}\n- Done.\n"


def test_a_reply_that_a_side_call_takes(played):
    played.change(side_calls=[TITLE])
    played.add("write", [call("write", path="a", content="A"), say("Refused.")])

    # No hint offers to declare the title's prompt and tools as changes.
    ran = played.run("refresh")
    assert (ran.status, "set `header." in ran.output, "looks like a side call" in ran.output) == (
        1,
        False,
        True,
    )

    played.mutate("pin: true", "pin: true\n  promptChanges: 1\n  changes: 1", "acp/write/snapshot.yml")
    [warning] = played.run("refresh", "--strict").scenario("write")["failures"]
    assert "reply #1 went to what looks like a side call" in warning["message"]

    played.mutate("\n  promptChanges: 1\n  changes: 1", "", "acp/write/snapshot.yml")
    offered = yaml.safe_load(re.search(r"(?s)  compositions:.*?answer", warning["message"])[0])
    played.configure(**offered["compositions"]["default"])
    played.run("refresh", "--strict").passed()
    assert b"session/request_permission" in played.files()["acp/write/stdout.expected.jsonl"]


@pytest.mark.parametrize("mode", ["refresh", "replay"])
def test_no_hint_offers_to_drop_an_answer_whose_reply_a_side_call_took(played, mode):
    played.tell("write", calling("{tool: write, arguments: {path: a, content: A}, answer: reject_once}"))
    played.run("refresh").passed()
    played.change(side_calls=[TITLE])

    ran = played.run(mode)

    assert "did not ask for permission" in ran.failure("write")["message"]
    assert "script.yml:2 went to what looks like a side call" in ran.failure("write")["hint"]
    assert ("remove `answer`" in ran.output, ran.output.count("looks like a side call")) == (False, 1)


def test_a_scenario_can_mean_a_reply_for_a_side_call(played):
    played.change(side_calls=[TITLE])
    header = {"class": "default", "pin": True, "promptChanges": 1, "changes": 1}
    played.tell("titled", "- prompt: Go\n- A title\n- Hi\n", header=header, allowSideCalls=True)

    played.run("refresh", "--strict").passed()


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
def test_a_call_that_the_agent_cannot_run(played, written, words):
    played.tell("slip", calling(written))
    before = played.files()

    ran = played.run("refresh", "--strict")

    assert ran.failure("slip")["message"].count("acp/slip/script.yml:2") == 1
    assert words in ran.failure("slip")["message"]
    assert played.run("accept").status == 1
    assert played.files() == before
    assert words in played.run("refresh").passed().scenario("slip")["warnings"][0]
    # Stored suites keep passing, so it is said only when evidence is written.
    played.run("replay", "--strict").passed()


def test_a_scenario_can_mean_a_call_that_is_not_offered(played):
    played.tell("meant", calling("{tool: launch}"), allowCalls=["launch"])
    played.run("refresh", "--strict").passed()

    played.mutate("tool: launch", "tool: lunch", "acp/meant/script.yml")

    assert played.run("refresh", "--strict").status == 1


def test_a_free_form_tool_takes_no_arguments():
    case = case_of(calling("{tool: exec, arguments: {input: text(6 * 7)}}"))

    [warning] = judged(case, play(case, tools=[{"type": "custom", "custom": {"name": "exec"}}])).warnings

    assert "which is free-form. Give its text as `input`" in warning


@pytest.mark.agent
@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_a_free_form_tool_of_the_real_codex(tmp_path):
    project = Project(tmp_path)
    shutil.copy(ROOT / "examples/codex/suite.yml", project.suite)
    folder = project.tell("exec", calling("{tool: exec, input: text(6 * 7)}"))

    project.run("refresh", "--strict").passed()

    assert "  | 42\n" in (folder / "conversation.expected.txt").read_text()
