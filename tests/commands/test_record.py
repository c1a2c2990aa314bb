"""Which scenarios record runs, and what stops it before it starts."""

import pytest

from tests.support import project as support
from tests.support.project import Project, fixture, prompt
from tests.support.recording.studio import KEY, KEYLESS, Studio, traces
from tests.support.recording.upstream import refuse, run, say

HELLO = [support.say("Hello")]


def test_an_acp_class_is_recorded_around_its_authored_pin(tmp_path, upstream):
    project = Project(tmp_path, upstream={"url": f"{upstream.url}/overruled", "keyEnv": "LIVE_KEY"})
    project.add("authored", HELLO)
    project.add("again", HELLO, [prompt("first-prompt")], recording="live")
    project.run("refresh").passed()
    project.add("new", steps=[prompt("second-prompt"), prompt("More")], recording="live")
    project.add("no-prompt", steps=[], recording="live")
    before = project.files()
    asks = run('echo "[$LIVE_KEY]"')
    upstream.follow({"first-prompt": [say("Changed")], "second-prompt": [asks, say("One"), say("Two")]})

    recorded = project.run("record", "--upstream", f"{upstream.url}/api/", env={"LIVE_KEY": KEY}).passed()

    after = project.files()
    assert {path for path in after if after[path] != before.get(path)} == {
        f"acp/{name}/{file}"
        for name in ("again", "new", "no-prompt")
        for file in (
            "session.v4.jsonl",
            "responses.jsonl",
            "details.expected.json",
            "stdout.expected.jsonl",
            "conversation.expected.txt",
        )
    }
    assert recorded.scenario("authored")["status"] == "skipped"
    assert b"Changed" in after["acp/again/stdout.expected.jsonl"]
    assert upstream.calls["first-prompt"][0].path == "/api/v1/chat/completions"
    assert upstream.calls["second-prompt"][1].body["messages"][-1]["content"] == "[]\n"
    assert traces(KEY, recorded, tmp_path) == []
    assert project.run("replay", "--strict", env=KEYLESS).passed().report["counts"]["passed"] == 4


def test_a_turn_that_a_refusal_ended_is_not_made_good_by_the_next(tmp_path, upstream):
    project = Project(tmp_path, upstream={"url": upstream.url})
    project.add("half", steps=[{"op": "promptExpectError", "text": "Go"}, prompt("Again")], recording="live")
    before = project.files()
    upstream.follow({"": [refuse(503, "Overloaded"), say("Back")]})

    assert "status 503: Overloaded" in project.run("record").failure("half")["message"]
    assert len(upstream.calls[""]) == 2
    assert project.files() == before


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, upstream):
    studio = Studio(tmp_path_factory.mktemp("mixed"), upstream)
    member = {"profile": "headless", "input": {"task": "unused chat stream"}}
    studio.add("authored", HELLO, **member)
    old = {"sessionFormat": {"version": 3, "coverage": ["multi-hop"]}}
    studio.add("retained", files={"session.v3.jsonl": fixture(HELLO, 3)}, recording="live", **old, **member)
    studio.add("borrower", session={"source": "../authored/session.v4.jsonl"}, recording="live", **member)
    studio.run("refresh").passed()
    studio.live("fresh")
    studio.live("overridden", replies=HELLO, override=[{"kind": "hang"}])
    studio.live("childless", replies=HELLO, files={"session.1.v4.jsonl": fixture(HELLO, role=1)})
    studio.before = studio.files()
    studio.recorded = studio.record({"fresh": [say("Hi")], "childless": [say("Hi")]})
    studio.called = set(upstream.calls)
    return studio


@pytest.mark.parametrize(
    ("name", "reason"), [("authored", "authored"), ("retained", "retained"), ("borrower", "borrows")]
)
def test_a_scenario_that_no_model_can_write_is_skipped(mixed, name, reason):
    scenario = mixed.recorded.scenario(name)

    assert scenario["status"] == "skipped", scenario["failures"]
    assert reason in scenario["skipReason"]


def test_an_override_is_refused(mixed):
    assert "has an override" in mixed.recorded.failure("overridden")["message"]


def test_a_stale_child_fixture_is_named(mixed):
    message = mixed.recorded.failure("childless")["message"]

    assert message == "headless/childless/session.1.v4.jsonl is a stale child fixture"


def test_only_the_good_recording_is_stored(mixed):
    others = {path: data for path, data in mixed.files().items() if "/fresh/" not in path}

    assert mixed.recorded.status == 1
    assert mixed.called == {"fresh", "childless"}
    assert mixed.printed("fresh") == "Hi\n"
    assert others == {path: data for path, data in mixed.before.items() if "/fresh/" not in path}


@pytest.mark.parametrize(
    ("key", "problem"), [(" ", "LIVE_KEY is not set"), (f"{KEY}\nmore", "LIVE_KEY holds characters")]
)
def test_a_missing_or_broken_key_stops_the_run_before_any_agent_starts(tmp_path, upstream, key, problem):
    studio = Studio(tmp_path, upstream)
    studio.live("first")

    ran = studio.record({}, env={"LIVE_KEY": key})

    assert (ran.status, problem in ran.output) == (2, True), ran.output
    assert (list(studio.notes.iterdir()), upstream.calls) == ([], {})
    assert traces(KEY, ran, tmp_path) == []


def test_a_composition_without_an_upstream_is_told_to_name_one(project):
    project.add("first", recording="live")

    ran = project.run("record")

    assert (ran.status, "has no upstream to record from" in ran.output) == (2, True), ran.output


def test_a_new_recording_says_which_call_changed(tmp_path, upstream):
    project = Project(tmp_path, upstream={"url": upstream.url})
    project.add("pin", steps=[prompt("Go")], recording="live")
    upstream.follow({"": [run("true"), say("It works.")]})
    assert project.run("record").passed().report["stored"] == []
    upstream.follow({"": [run("false"), say("It is broken.")]})

    recorded = project.run("record").passed()

    assert 'stored: behaviour: shell\'s arguments: "true" is now "false" (acp/pin)' in recorded.output
