"""The real agents, recorded from a local upstream that does what their providers do.

A recording is stored only after it has replayed twice, so most tests need no further replay.
"""

import json
import re

import pytest

from tests.support import project as support
from tests.support.project import Project, prompt
from tests.support.recording import shapes
from tests.support.recording.upstream import refuse, say, send

pytestmark = pytest.mark.agent

# Only the code says what is wrong.
TOO_LONG = {"error": {"message": "No.", "type": "invalid_request_error", "code": "context_length_exceeded"}}
OVERFLOW = send(json.dumps(TOO_LONG).encode(), status=400)
TALE = "The keeper lit the lamp and wrote down the wind. " * 80


def studio(folder, upstream, preset, **more):
    return Project(
        folder, preset=preset, sidecars="digest", upstream={"url": upstream.url, "keyEnv": None}, **more
    )


def conversation(project, key="acp/one"):
    return project.files()[f"{key}/conversation.expected.txt"].decode()


def in_pieces(text):
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def folder_in(call):
    return re.search(r"[^\s\"<>]*/snapshot-cwd", call.text)[0]


def test_opencode_is_recorded_through_an_overflow_and_its_compaction(tmp_path, upstream):
    project = studio(tmp_path, upstream, "opencode")
    project.add(
        "one",
        steps=[prompt("Tell a tale."), prompt("Go on.")],
        recording="live",
        header={"class": "a", "pin": True, "changes": 2, "promptChanges": 2},
    )

    def names_the_folder(call):
        call.answer(call.shaped(*in_pieces(f"It ends in {folder_in(call)} at last.")))

    upstream.follow({"": [say("A tale."), OVERFLOW, say("The summary."), names_the_folder]})

    project.run("record", "--strict").passed()

    told = conversation(project)
    assert re.search(
        r"(?s)model error: CONTEXT_WINDOW_EXCEEDED.*The summary\..*It ends in \{\{cwd\}\} at last", told
    )
    assert "The summary." in upstream.calls[""][3].text
    project.run("replay", "--strict").passed()


def test_dsh_is_recorded_through_refusals_and_a_compaction_and_then_continued(tmp_path, upstream):
    project = studio(tmp_path, upstream, "dsh")
    project.add("one", steps=[prompt("Tell a tale."), prompt("Go on.")], recording="live")
    upstream.follow(
        {
            "": [
                say(TALE),
                refuse(429, "Wait", {"retry-after-ms": "1"}),
                OVERFLOW,
                say("The summary."),
                say("The end."),
            ]
        }
    )

    project.run("record", "--strict").passed()

    assert re.search(
        r"(?s)RATE_LIMIT.*CONTEXT_WINDOW_EXCEEDED.*The summary\..*The end\.", conversation(project)
    )
    project.mutate("Go on.", "Stop.", "acp/one/input.json")
    upstream.follow({"": [say("Stopped.")]})
    assert "Stored responses answered 1 more" in project.run("record", "--continue").passed().output


def test_gemini_cli_is_recorded_with_calls_that_have_no_id(tmp_path, upstream):
    project = studio(tmp_path, upstream, "gemini")
    expect = "- result: {tool: write_file, matches: notes}\n- permission: {tool: write_file}\n"
    project.add(
        "one",
        steps=[prompt("Write.")],
        answers=["allow_once"],
        recording="live",
        workspace={"final": True},
        files={"expect.yml": expect},
    )

    def writes(call):
        arguments = {"file_path": f"{folder_in(call)}/notes.txt", "content": "Hi\n"}
        call.answer(call.shaped(call=shapes.Call(arguments, name="write_file")))

    upstream.follow({"": [writes, say("Done.")]})

    project.run("record", "--strict").passed()

    assert "tool: write_file (permission: allow_once)" in conversation(project)


def test_codex_gets_its_turn_state_and_its_prompt_is_not_stored(tmp_path, upstream):
    project = studio(tmp_path, upstream, "codex")
    project.add("one", steps=[prompt("Plan.")], recording="live")

    def plans(call):
        tools = [tool for item in call.body["input"] for tool in item.get("tools", ())]
        echo = {"tools": tools, "prompt_cache_key": call.body["prompt_cache_key"]}
        frames = call.shaped(call=shapes.Call({"timeout_ms": 1}, name="absent"))
        call.answer(
            [shapes.event("response.created", response=echo), *frames], headers={"x-codex-turn-state": "abc"}
        )

    upstream.follow({"": [plans, say("Done.")]})

    project.run("record").passed()

    first, second = upstream.calls[""]
    assert second.headers["x-codex-turn-state"] == "abc"
    stored = b"".join(project.files().values()).decode()
    prose = re.findall(r'"(?:instructions|description)":"([\w ]{30})', first.text)
    assert prose
    assert "{{request:input." in stored
    assert [words for words in prose if words in stored] == []


@pytest.mark.parametrize("preset", ["dsh", "dsh-0.1"])
def test_dsh_takes_an_authored_overflow_for_one_whatever_its_words(tmp_path, preset):
    project = Project(tmp_path, preset=preset)
    errors = "CONTEXT_WINDOW_EXCEEDED", "{code: CONTEXT_WINDOW_EXCEEDED, message: Too much.}"
    overflows = "".join(f"prompt: A, {TALE}, prompt: B, error: {error}, Summary, End, " for error in errors)
    project.tell("one", f"[{overflows}prompt: C, error: {{code: MINE, message: Odd.}}]")

    refreshed = project.run("refresh", "--strict").passed()

    assert conversation(project).count("CONTEXT_WINDOW_EXCEEDED") == len(errors)
    assert refreshed.report["notes"] == [
        "acp/one: the agent took the error MINE for INVALID_REQUEST, and logs it so."
    ]


def test_gemini_cli_sees_an_error_inside_a_stream(tmp_path):
    project = Project(tmp_path, preset="gemini")
    project.tell("one", "[prompt: Go, {text: Hel, error: {code: MINE, message: It broke.}}]")

    project.run("refresh", "--strict").passed()

    assert b"It broke." in project.files()["acp/one/stdout.expected.jsonl"]


def test_a_headless_dsh_is_started_with_the_model_of_its_fixture(tmp_path):
    project = Project(tmp_path, preset="dsh")
    header = {"header": {"config": {"provider": "deepseek-official", "model": "deepseek-v4-pro"}}}
    replies = [{"type": "request/header", "data": header}, support.say("Hi")]
    project.add("one", replies, profile="headless", input={"task": "Go"})

    project.run("refresh").passed()

    assert b'"model":"deepseek-v4-pro"' in project.files()["headless/one/session.v4.jsonl"]
