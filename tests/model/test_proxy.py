"""Upstreams that are odd but good, whose recordings must be kept."""

import gzip
import socket
import time

import pytest

from tests.support.recording.studio import KEY, KEYLESS, Studio, traces
from tests.support.recording.upstream import PATIENCE, refuse, run, say

RANDOM_ID = "x7Kq2mZp9RvT4wLc8NbY3hJd6"
UUIDS = "0b9f4c1e-52d7-4a38-9c60-7e1f2a3b4c5d", "call_6d2e8a90-1b3c-4f57-8e9a-0c1d2e3f4a5b"
COOKIE = "Vu81nCe7Lw0Ax5Ho"
ANSWER = "Hello ", "北"
PASSWORD = "the password is hunter2-Xy7Qp"


def noted(studio, name):
    deadline = time.monotonic() + PATIENCE
    while not (studio.notes / name).exists():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def compressed(call):
    data = gzip.compress(b"".join(call.shaped(*ANSWER)))
    call.answer([data[:20], data[20:]], headers={"content-encoding": "gzip"})


def bytewise(call):
    call.answer([bytes([byte]) for byte in b"".join(call.shaped(*ANSWER))])


def endless(step):
    """Its last frame is sent, but its body never ends."""

    def answer(call):
        call.end = call.stall
        step(call)

    return answer


def without_done(call):
    call.answer(call.shaped(*ANSWER)[:-1])


def silent_after_finish(call):
    call.start()
    call.write(*call.shaped(*ANSWER)[:-2])
    call.stall()


def dropped_after_done(call):
    call.start()
    call.write(*call.shaped(*ANSWER))


def cases(studio):
    """Name -> how the agent calls, and the upstream's plan."""

    def waits_for(note, frames):
        def answer(call):
            pieces = call.shaped(*ANSWER)
            call.start()
            call.write(*pieces[:frames])
            # The rest is sent only after the agent has acted on the start, so a buffering proxy gets none.
            if noted(studio, note):
                call.write(*pieces[frames:])
                call.end()

        return answer

    never_ends = [endless(run("echo one")), endless(say(*ANSWER))]
    echoed = {"set-cookie": f"session={COOKIE}", "x-request-id": KEY}
    return {
        "as-it-arrives": ("chat stream", [waits_for("as-it-arrives.heard", 3)]),
        "ends-later": ("chat stream", [waits_for("ends-later.done", 99)]),
        "endless-chat": ("chat stream", never_ends),
        "endless-messages": ("messages stream", never_ends),
        "endless-responses": ("responses stream", never_ends),
        "dropped-after-done": ("chat stream", [dropped_after_done]),
        "left-at-finish": ("chat stream hasty", [silent_after_finish]),
        "without-done": ("chat stream", [without_done]),
        "gzip-stream": ("chat stream", [compressed]),
        "gzip-whole": ("messages whole", [compressed]),
        "byte-by-byte": ("gemini stream", [bytewise]),
        "limited": ("chat stream", [refuse(429, f"Slow down, {KEY}.", echoed), say(*ANSWER, headers=echoed)]),
        "random-id": (f"chat stream {PASSWORD}", [run("echo one", RANDOM_ID), say(*ANSWER)]),
        "uuid-ids": ("messages stream", [run("echo one", UUIDS[0]), run("echo two", UUIDS[1]), say(*ANSWER)]),
    }


@pytest.fixture(scope="module")
def studio(tmp_path_factory, upstream):
    changes = {"set": {"model": "served-model", "seed": 7}, "drop": ["temperature"]}
    studio = Studio(tmp_path_factory.mktemp("upstreams"), upstream, **changes)
    table = cases(studio)
    for name, (how, _) in table.items():
        studio.live(name, how)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        proxy = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = {"HTTP_PROXY": proxy, "http_proxy": proxy, "NO_PROXY": "", "no_proxy": ""}
        studio.recorded = studio.record({name: plan for name, (_, plan) in table.items()}, env=settings)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):  # the user's proxy was never called
            listener.accept()
    return studio


@pytest.mark.parametrize("name", cases(None))
def test_the_recording_is_kept(studio, name):
    assert studio.recorded.scenario(name)["failures"] == []
    assert studio.printed(name) == "".join(ANSWER) + "\n"


def test_they_all_replay_without_a_key(studio):
    replayed = studio.run("replay", "--strict", "--out", "replayed", env=KEYLESS).passed()

    assert f"{len(cases(None))} passed" in replayed.output


def test_a_refusal_that_the_agent_retried_is_part_of_the_recording(studio):
    first, second = studio.upstream.calls["limited"]
    (attempt,) = studio.events("limited", "assistant/attempt")

    assert first.text == second.text
    failure = attempt["stream"][-1]["chunk"]["reason"]["failure"]
    assert failure == {"message": "Slow down, [live key].", "code": "RATE_LIMIT", "status": 429}


@pytest.mark.parametrize("secret", [KEY, COOKIE])
def test_what_the_upstream_echoes_in_headers_and_errors_is_kept_nowhere(studio, secret):
    assert traces(secret, studio.recorded, studio.folder, studio.notes) == []


@pytest.mark.parametrize(("name", "outputs"), [("random-id", ["one\n"]), ("uuid-ids", ["one\n", "two\n"])])
def test_each_result_keeps_its_call(studio, name, outputs):
    ids = [call["callId"] for call in studio.events(name, "tool/call")]
    results = [data["message"] for data in studio.events(name, "tool/result")]

    assert len(set(ids)) == len(outputs)
    assert [(r["toolCallId"], r["content"][0]["text"]) for r in results] == list(
        zip(ids, outputs, strict=True)
    )


def test_text_that_only_looks_random_is_stored_as_it_is(studio):
    assert studio.events("random-id", "tool/call")[0]["callId"] == RANDOM_ID
    assert PASSWORD in str(studio.events("random-id", "user/message"))


def test_set_and_drop_change_the_forwarded_request_and_not_the_log(studio):
    body = studio.upstream.calls["gzip-stream"][0].body
    logged = studio.events("gzip-stream", "request/header")[0]["header"]["config"]

    assert (body["model"], body["seed"], "temperature" in body) == ("served-model", 7, False)
    assert (logged["model"], "seed" in logged, logged["temperature"]) == ("test-model", False, 1)
