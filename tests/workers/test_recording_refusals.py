"""Recordings that must not be stored: each says why, changes no file, and leaks nothing."""

import pytest

from tests.support.recording import shapes
from tests.support.recording.studio import KEY, Studio, traces
from tests.support.recording.upstream import refuse, run, say

# Put together here, so that no scanner takes this file for a leak.
TOKEN = "ghp" + "_" + "T3stOnLyV4lue" * 3
BROTLI = b"\x0b\x01\x80hi\n\x03"


def cut(frames, clean=False):
    def answer(call):
        call.start()
        call.write(*call.shaped("Half ", "of it")[:frames])
        if clean:
            call.end()

    return answer


def stalls(call):
    call.start()
    call.write(*call.shaped("Half ", "of it")[:3])
    call.stall()


def fails_midway(call):
    call.answer([*call.shaped("Half")[:3], shapes.data({"error": {"message": "Overloaded"}})])


def spelled(text):
    """A command that prints `text` without holding it."""
    return "printf '" + "".join(f"\\{byte:03o}" for byte in text.encode()) + "'"


def in_threes(text):
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def part_of_key_then_cut(call):
    call.start()
    call.write(*call.shaped(KEY[:12], KEY[12:15])[:4])


# Name -> how the agent calls, the upstream's plan, and what the failure must say.
CASES = {
    "unauthorised": (
        "chat stream",
        [refuse(401, f"Incorrect API key: {KEY}")],
        ["status 401: Incorrect API key: [live key]", "Check LIVE_KEY"],
    ),
    "key-in-query": (
        "gemini stream",
        [lambda call: refuse(404, f"Nothing at {call.path}")(call)],
        ["status 404", "key=[live key]", "path is appended"],
    ),
    "unknown-field": ("chat stream", [refuse(422, "No such field")], ["No such field", "upstream.drop"]),
    "always-limited": ("chat stream", [refuse(429, "Wait")] * 2, ["status 429: Wait", "again later"]),
    "redirected": ("chat stream", [refuse(307, "Moved", {"location": "/v2"})], ["status 307", "URL"]),
    "no-answer": ("chat stream", [lambda call: None], ["gave no answer", "--upstream"]),
    "brotli": (
        "chat stream",
        [lambda call: call.answer([BROTLI], headers={"content-encoding": "br"})],
        ["in the br encoding"],
    ),
    "dropped": ("chat stream", [run("echo one"), cut(3)], ["cut its reply short"]),
    "ended-early": ("chat stream", [cut(3, clean=True)], ["cut its reply short"]),
    "messages-early": ("messages stream", [cut(8, clean=True)], ["cut its reply short"]),
    "responses-early": ("responses stream", [cut(-1, clean=True)], ["cut its reply short"]),
    "gemini-early": ("gemini stream", [cut(1, clean=True)], ["cut its reply short"]),
    "half-a-body": ("chat whole", [lambda call: call.answer([b'{"choices": ['])], ["not a whole chat reply"]),
    "a-web-page": ("chat stream", [lambda call: call.answer([b"<html>Sign in"])], ["<html>Sign in"]),
    "fails-midway": ("chat stream", [fails_midway], ["in the middle of a reply: Overloaded"]),
    "agent-left": ("chat stream quitter", [stalls], ["the agent hung up", "`hang`"]),
    "key-in-two-deltas": ("chat stream", [say(KEY[:14], KEY[14:])], ["reply holds the live key"]),
    "key-in-many-deltas": ("messages stream", [say(*in_threes(KEY))], ["reply holds the live key"]),
    "key-in-a-body": ("responses whole", [say(KEY)], ["reply holds the live key"]),
    "key-then-cut": ("chat stream", [part_of_key_then_cut], ["cut its reply short"]),
    "key-in-tool-output": (
        "chat stream",
        [run(spelled(KEY)), say("Done")],
        ["holds the live key, in the session log, line", "(tool/result)"],
    ),
    "key-in-a-file": (
        "chat stream",
        [run(spelled(KEY) + " > made.txt"), say("Done")],
        ["holds the live key, in the workspace file made.txt"],
    ),
    "token-in-deltas": ("chat stream", [say("It is ", *in_threes(TOKEN))], ["holds a GitHub token"]),
    "varying-output": (
        "chat stream",
        [run("echo run $$"), say("Done")],
        ["does not replay: session.v4.jsonl differs", "tool/result #1", "- run ", "+ run ", "`scrub`"],
    ),
    "first-run-differs": (
        "chat stream",
        [run('mkdir "$NOTES/once" && echo new || echo old'), say("Done")],
        ["does not replay: tool output differs", "tool/result #1", "- new", "+ old"],
    ),
}


@pytest.fixture(scope="module")
def studio(tmp_path_factory, upstream):
    studio = Studio(tmp_path_factory.mktemp("refusals"), upstream)
    for name, (how, *_) in CASES.items():
        studio.live(name, how)
    # These two have evidence to lose.
    earlier = {"unauthorised": [say("Before")], "dropped": [say("Before")]}
    studio.record(earlier, "--only", "unauthorised", "--only", "dropped").passed()
    studio.before = studio.files()
    studio.recorded = studio.record({name: plan for name, (_, plan, _) in CASES.items()})
    return studio


@pytest.mark.parametrize("name", CASES)
def test_the_failure_says_why(studio, name):
    failure = studio.recorded.failure(name)
    said = "\n".join(failure[field] for field in ("message", "diff", "hint"))

    assert failure["kind"] == "record"
    assert [words for words in CASES[name][2] if words not in said] == [], said


def test_the_suite_is_byte_for_byte_as_it_was(studio):
    assert studio.recorded.status == 1
    assert studio.recorded.report["counts"]["failed"] == len(CASES)
    assert studio.files() == studio.before


@pytest.mark.parametrize("secret", [KEY, TOKEN])
def test_no_part_of_a_secret_is_written_or_shown(studio, secret):
    assert traces(secret, studio.recorded, studio.folder, studio.notes) == []


def test_no_output_of_a_refused_recording_is_left_for_accept(studio):
    kept = {
        path.name for path in (studio.out / "actual").rglob("[!.]*") if path.is_file() and path.stat().st_size
    }

    assert kept <= {"stderr.txt", "requests.jsonl"}
    assert studio.run("accept").status != 0
    assert studio.files() == studio.before


def test_a_pause_past_the_time_limit_stores_nothing(tmp_path, upstream):
    studio = Studio(tmp_path, upstream)
    studio.live("paused")
    before = studio.files()

    failure = studio.record({"paused": [stalls]}, "--timeout", "3").failure("paused")

    assert failure["kind"] == "timeout"
    # On a busy machine, time can run out before the agent has called.
    assert "upstream was still answering" in failure["hint"] or not studio.upstream.calls["paused"]
    assert studio.files() == before
