"""`snapshot script` and `new --script`."""

import pytest

from tests.support.project import call, known, prompt, say
from tests.support.traces import SETTINGS, Played

WRITE = [call("write", path="a", content="yes\n"), call("write", "mine", path="b", content="1.0"), say("no")]


def test_converted_scenarios_pass_with_the_evidence_that_they_had(project, cli):
    project.configure(args={"headless": ["{{task}}"]}, **known("acp-load-replays"))
    project.add("write", WRITE, answers=["allow_once", "reject_once"], workspace={"final": True})
    project.add("turns", [say("One"), say("Two")], [prompt("A {{cwd}}"), {"op": "loadSession"}, prompt("B")])
    project.add(
        "cancel",
        [],
        [{"op": "promptAndCancel", "text": "Go", "waitForText": "partial"}],
        override=[{"kind": "hang"}],
    )
    project.add("task", [say("Hi")], profile="headless", input={"task": "Say hi"})
    cli.ok("refresh")
    before = project.files()

    cli.ok("script", "--only", "*")

    after = project.files()
    assert {path.rpartition("/")[2] for path in before.keys() - after.keys()} == {
        "input.json",
        "replay.override.json",
    }
    assert [path for path in before if path.endswith(".jsonl") and after[path] != before[path]] == []
    assert after["headless/task/script.yml"] == b"- prompt: Say hi\n- Hi\n"
    assert after["acp/write/script.yml"].count(b"answer: ") == 2
    cli.ok("replay", "--strict")
    cli.ok("refresh", "--strict")
    assert project.files() == after


def test_a_call_that_the_manifest_allowed_is_still_allowed(played):
    played.add("write", WRITE, answers="allow", workspace={"final": True})
    played.run("refresh").passed()

    played.run("script", "--only", "write").passed()

    assert b"answer:" not in played.files()["acp/write/script.yml"]
    played.run("replay", "--strict").passed()


@pytest.mark.parametrize(("asks", "step"), [(False, "replay"), (True, "refresh")])
def test_a_refresh_is_the_next_step_only_if_the_replies_gain_something(tmp_path, asks, step):
    played = Played(tmp_path)
    played.change(settings={**SETTINGS, "stream_options": {"include_usage": asks}})
    played.add("hi", [say("Hi")])
    played.run("refresh").passed()

    said = played.run("script", "--only", "hi").output

    assert f"next: snapshot {step} " in said
    assert played.run("check").status == int(asks)
    played.run(step, "--strict").passed()
    played.run("replay", "--strict").passed()


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({"recording": "live"}, "it is a live recording"),
        ({"answers": ["allow_once"]}, "Run `snapshot refresh` first"),
    ],
)
def test_what_cannot_be_converted_is_left_as_it_is(project, cli, scenario, words):
    project.add("write", WRITE, **scenario)

    assert words in cli.refused("script", "--only", "write")
    assert "needs --only" in cli.refused("script")


def test_new_keeps_the_authors_text_and_refuses_a_faulty_script(project, cli):
    text = "# Why this matters.\n- prompt: Hi\n- Hello  # short\n"
    (project.folder / "good.yml").write_text(text)
    (project.folder / "bad.yml").write_text("- prompt: Hi\n- txt: Hello\n")

    assert "bad.yml:2" in cli.refused("new", "hi", "--script", "bad.yml")
    assert "Put them in the file" in cli.refused("new", "hi", "--script", "good.yml", "--prompt", "Hi")
    cli.ok("new", "hi", "--script", "good.yml")

    assert {path for path in project.files() if "/" in path} == {"acp/hi/script.yml", "acp/hi/snapshot.yml"}
    assert project.files()["acp/hi/script.yml"] == text.encode()
    cli.ok("refresh", "--strict")
