"""What a provider was paid for can be stored without it, and what cannot be stored is never asked for."""

import re
import signal
import time

import pytest

from snapshot.commands import storage
from snapshot.evidence import store
from snapshot.results import recordings
from tests.support import made
from tests.support.project import Project, prompt
from tests.support.recording.studio import KEY, KEYLESS
from tests.support.recording.upstream import refuse, run, say

LIVE = {"LIVE_KEY": KEY}


@pytest.fixture
def live(tmp_path, upstream, monkeypatch):
    monkeypatch.setenv("SNAPSHOT_CACHE", str(tmp_path / "cache"))
    project = Project(tmp_path / "project", upstream={"url": upstream.url, "keyEnv": "LIVE_KEY"})
    project.add("one", steps=[prompt("first-prompt")], recording="live")
    upstream.follow({"first-prompt": [run("echo job 1"), say("Paid for")]})
    return project


def stores_it_with_no_call(project, upstream, ran, name="one"):
    [command] = re.findall(r"snapshot record --continue.*", "\n".join(ran.report["notes"]))
    upstream.follow({})
    project.run_printed(command).passed()
    assert not upstream.calls
    assert b"Paid for" in project.files()[f"acp/{name}/responses.jsonl"]
    assert project.run("replay", "--only", name, "--strict").passed().report["notes"] == []


@pytest.mark.parametrize(
    ("path", "faulty", "mended"),
    [
        ("acp/one/snapshot.yml", "pin: true\n  changes: 1", "pin: true"),
        ("acp/one/expect.yml", "said: Free", "said: Paid"),
        ("agent.py", "    os._exit(3)", "    os._exit(0)"),
    ],
    ids=["manifest", "expectation", "exit"],
)
def test_after_a_fault_that_is_then_mended(live, upstream, path, faulty, mended):
    (live.suite / "acp/one/expect.yml").write_text("- said: Paid\n")
    live.mutate(mended, faulty, path)
    ran = live.run("record", env=LIVE)
    assert ran.status == 1

    live.mutate(faulty, mended, path)

    stores_it_with_no_call(live, upstream, ran)


def test_after_a_value_that_varies_has_got_its_token(live, upstream):
    upstream.follow({"first-prompt": [run("echo job $$"), say("Paid for")]})
    ran = live.run("record", env=LIVE)
    assert "does not replay" in ran.failure("one")["message"]
    assert "does not replay" in live.run("record", "--continue", env=KEYLESS).failure("one")["message"]

    live.configure(scrub={"job": r"job (\d+)"})

    stores_it_with_no_call(live, upstream, ran)


def test_a_replay_that_is_unlike_the_live_run_is_refused_the_second_time_too(live, upstream):
    upstream.follow({"first-prompt": [run(f"ls {live.folder}/mark; touch {live.folder}/mark"), say("Hi")]})

    for flags in ((), ("--continue",)):
        assert "tool output differs" in live.run("record", *flags, env=LIVE).failure("one")["message"]


def test_a_recording_is_stored_though_a_classmate_fails(live, upstream):
    live.add("two", steps=[prompt("second-prompt")], recording="live")
    upstream.plans["second-prompt"] = [refuse(400, "No")]

    assert live.run("record", env=LIVE).scenario("one")["status"] == "passed"

    live.run("replay", "--only", "one").passed()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_after_the_command_was_stopped_in_a_later_scenario(live, upstream, stop):
    live.add("two", steps=[prompt("second-prompt")], recording="live")
    upstream.plans["second-prompt"] = [lambda call: call.stall()]
    process = live.start("record", env=LIVE)
    while not upstream.calls["second-prompt"]:
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(stop)
    live.finish(process)

    upstream.follow({})
    live.run("accept").passed()

    assert b"Paid for" in live.files()["acp/one/responses.jsonl"]


def test_a_kept_recording_is_not_stored_for_another_prompt_and_its_beginning_is_reused(live, upstream):
    (live.suite / "acp/one/expect.yml").write_text("- said: Second\n")
    assert live.run("record", env=LIVE).status == 1
    live.add("one", steps=[prompt("first-prompt"), prompt("More")], recording="live", header=made.PIN)
    assert "LIVE_KEY is not set" in live.run("record", "--continue", env=KEYLESS).output

    upstream.follow({"first-prompt": [say("Second")]})
    ran = live.run("record", "--continue", env=LIVE).passed()

    assert (ran.scenario("one")["status"], len(upstream.calls["first-prompt"])) == ("passed", 1)


def test_one_that_holds_a_secret_is_not_kept(live, upstream):
    upstream.follow({"first-prompt": [say("ghp_" + "a1B2" * 9)]})

    assert "a GitHub token" in live.run("record", env=LIVE).failure("one")["message"]

    assert list(recordings.folder(live.suite).rglob("*.json")) == []


def test_what_could_not_be_stored_is_refused_before_any_call(live, upstream):
    live.add("two", steps=[prompt("second-prompt")], recording="live")
    assert "pins this class" in live.run("record", "--only", "two", env=LIVE).failure("two")["hint"]

    live.mutate("first-prompt", secret := "Use ghp_" + "a1B2" * 9, "acp/one/input.json")
    ran = live.run("record", env=LIVE)
    assert "would hold a GitHub token" in ran.failure("one")["message"]
    assert ran.scenario("two")["skipReason"] == "not recorded: it needs the files of acp/one, which failed"
    live.mutate(secret, "first-prompt", "acp/one/input.json")

    blocked = {**LIVE, "SNAPSHOT_CACHE": str(live.folder / "blocked")}
    (live.folder / "blocked").mkdir()
    (live.folder / "blocked/recordings").touch()
    assert "nothing was recorded" in live.run("record", "--only", "one", env=blocked).output
    assert not upstream.calls


def test_a_first_request_that_its_pin_would_refuse_is_not_passed_on(live, upstream):
    live.run("record", env=LIVE).passed()
    live.add("two", steps=[prompt("second-prompt")], recording="live")
    live.mutate("a careful test", "a bold test")
    upstream.follow({})

    failure = live.run("record", "--only", "two", env=LIVE).failure("two")

    assert "unlike that of its pin, acp/one" in failure["message"]
    assert not upstream.calls


@pytest.mark.parametrize("has_moved", [False, True])
def test_after_ctrl_c_in_the_middle_of_storing_each_result_agrees_with_the_files(
    project, monkeypatch, has_moved
):
    project.add("pin")
    made.stored(project, pin=made.run())
    before, commit, seen = project.files(), store.commit, {}

    def interrupted(root, new):
        if has_moved:
            commit(root, new)
        raise KeyboardInterrupt

    def watched(unit, results, real=storage._commit):
        seen.update(results)
        return real(unit, results)

    monkeypatch.setattr(store, "commit", interrupted)
    monkeypatch.setattr(storage, "_commit", watched)
    with pytest.raises(KeyboardInterrupt):
        made.store(project, pin=made.run(reply="Ho"))

    assert (
        seen["acp/pin"].is_stored == bool(seen["acp/pin"].written) == (project.files() != before) == has_moved
    )
