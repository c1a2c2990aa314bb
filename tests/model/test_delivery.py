import asyncio
import gzip
import json
import sys
import zlib
from itertools import count

import httpx
import pytest

from snapshot.base import waiting
from snapshot.formats import chunks
from snapshot.formats.script import ScriptEntry
from snapshot.model.wires import wire_for
from snapshot.suite import script_file
from tests.model.bench import CHAT, bench, chat, run_async, text_of, user
from tests.support.project import say

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PARTIAL = say("Half")[:2]
STREAMED = {
    CHAT: chat(user("Go"), stream=True),
    "/v1/messages": {"model": "m", "stream": True, "messages": [user("Go")]},
    "/v1/responses": {"model": "m", "stream": True, "input": "Go"},
    "/v1beta/models/m:streamGenerateContent?alt=sse": {"contents": [{"parts": [{"text": "Go"}]}]},
}
each_wire = pytest.mark.parametrize("path", STREAMED)


def heard(path, data):
    """The text in a stream, and the reason it finished for, if it did."""
    stream = wire_for(path).read_stream(data)
    return "".join(block["text"] for block in chunks.blocks(stream).values()), stream[-1].get("reason")


@each_wire
@run_async
async def test_each_code_becomes_the_status_that_a_provider_would_send(path):
    statuses = {"AUTH": 401, "RATE_LIMIT": 429, "SERVER": 500, "CONTEXT_WINDOW_EXCEEDED": 400}
    async with bench([ScriptEntry("throw", [], f"No: {code}", code) for code in statuses]) as model:
        for code, status in statuses.items():
            response = await model.post(STREAMED[path], path)
            assert (response.status_code, response.json()["error"]["message"]) == (status, f"No: {code}")
    assert model.error is None


@each_wire
@run_async
async def test_an_accepted_call_fails_inside_its_stream(path):
    async with bench([ScriptEntry("throw", PARTIAL, "Overloaded", "SERVER", accepted=True)]) as model:
        response = await model.post(STREAMED[path], path)
    text, reason = heard(path, response.content)
    assert (response.status_code, text, reason["failure"]["message"]) == (200, "Half", "Overloaded")


@each_wire
@run_async
async def test_a_closed_stream_ends_cleanly_and_a_transport_failure_does_not(path):
    entries = [
        ScriptEntry("throw", PARTIAL, "Cut", code, accepted=True) for code in ("STREAM_CLOSED", "TRANSPORT")
    ]
    async with bench(entries) as model:
        assert heard(path, (await model.post(STREAMED[path], path)).content) == ("Half", None)
        with pytest.raises(httpx.RemoteProtocolError):
            await model.post(STREAMED[path], path)


@each_wire
@run_async
async def test_a_hang_stays_open_and_silent(path):
    async with (
        bench([ScriptEntry("hang", PARTIAL), say("Next")]) as model,
        model.client.stream("POST", path, json=STREAMED[path]) as response,
    ):
        pieces = response.aiter_bytes()
        received = b""
        while b"Half" not in received:
            received += await anext(pieces)
        await model.player.before_cancel()
        # A whole call later, the hang has still sent nothing more.
        rest = asyncio.ensure_future(anext(pieces))
        assert heard(path, (await model.post(STREAMED[path], path)).content)[0] == "Next"
        assert not rest.done()
        rest.cancel()
        await asyncio.wait([rest])
    assert model.wire.logs()[0].data("assistant/message")[0]["interrupted"] is True
    assert model.error is None


@run_async
async def test_failures_reach_a_call_that_does_not_stream():
    codes = ("SERVER", "STREAM_CLOSED", "TRANSPORT")
    entries = [
        *(ScriptEntry("throw", PARTIAL, "No", code, accepted=True) for code in codes),
        ScriptEntry("hang", PARTIAL),
    ]
    body = chat(user("Go"))
    async with bench(entries) as model:
        assert (await model.post(body)).status_code == 500
        assert (await model.post(body)).content == b""
        with pytest.raises(httpx.RemoteProtocolError):
            await model.post(body)
        hung = asyncio.ensure_future(model.post(body))
        assert await waiting.until(lambda: model.wire.logs()[0].data("assistant/message"), 60)
        await model.player.before_cancel()
        assert not hung.done()
        hung.cancel()
        await asyncio.wait([hung])


@run_async
async def test_a_recorded_refusal_keeps_its_status_and_headers():
    failure = {
        "message": "Busy",
        "code": "SERVER",
        "status": 529,
        "providerRetryAfterMs": 1500,
        "requestId": "r1",
    }
    async with bench([[{"type": "finish", "reason": {"kind": "error", "failure": failure}}]]) as model:
        response = await model.post(STREAMED[CHAT])
    assert response.status_code == 529
    assert (response.headers["retry-after"], response.headers["x-request-id"]) == ("1.5", "r1")


BODY = json.dumps(chat(user("Go"))).encode()


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("gzip", gzip.compress(BODY, mtime=0)),
        ("deflate", zlib.compress(BODY)),
        ("ZSTD", zstd.compress(BODY[:20]) + zstd.compress(BODY[20:])),
    ],
    ids=["gzip", "deflate", "zstd"],
)
@run_async
async def test_a_compressed_request_is_logged_as_the_plain_one(encoding, data):
    async with bench([say("Hi")]) as plain:
        await plain.turn("Go", json.loads(BODY))
    async with bench([say("Hi")]) as model:
        model.wire.start_turn("root-session", [{"type": "text", "text": "Go"}])
        response = await model.client.post(CHAT, content=data, headers={"content-encoding": encoding})
        model.wire.end_turn({"kind": "completed"})
    assert text_of(response) == "Hi"
    assert model.evidence() == plain.evidence()


@pytest.mark.parametrize(
    ("encoding", "data", "detail"),
    [
        ("br", BODY, "its encoding, br, is not one of gzip, deflate, zstd"),
        ("zstd", BODY, "it is not valid zstd"),
        ("gzip", gzip.compress(BODY, mtime=0)[:-9], "its gzip data is cut short"),
        ("identity", b'{"model": "m"}', "request.messages"),
    ],
    ids=["unknown", "mislabelled", "cut", "malformed"],
)
@run_async
async def test_a_body_that_cannot_be_read_fails_the_run_with_the_reason(encoding, data, detail):
    async with bench([say("Hi")]) as model:
        response = await model.client.post(CHAT, content=data, headers={"content-encoding": encoding})
    assert response.status_code == 400
    assert model.error.message.startswith(f"the body of the agent's POST {CHAT} cannot be read: ")
    assert detail in model.error.message


def told(error):
    return script_file.stream({"error": error}, count(1))


@pytest.mark.parametrize(
    ("path", "status", "words"),
    list(
        zip(
            STREAMED,
            (400, 400, 200, 400),
            (
                '"param":"messages","code":"context_length_exceeded"',
                '"type":"invalid_request_error","message":"prompt is too long: ',
                '"status":"failed","error":{"code":"context_length_exceeded"',
                'exceeds the maximum number of tokens allowed (1048576).","status":"INVALID_ARGUMENT"',
            ),
            strict=True,
        )
    ),
)
@run_async
async def test_an_overflow_has_its_providers_shape(path, status, words):
    async with bench([told("CONTEXT_WINDOW_EXCEEDED")]) as model:
        response = await model.post(STREAMED[path], path)
    assert (response.status_code, words in response.text) == (status, True), response.text


@each_wire
@run_async
async def test_an_error_inside_a_stream_may_have_any_body(path):
    script = script_file.stream({"text": "Half", "error": {"code": "SERVER", "body": {"odd": 7}}}, count(1))
    async with bench([script]) as model:
        response = await model.post(STREAMED[path], path)
    assert (model.error, '"odd":7' in response.text) == (None, True)


@run_async
async def test_gemini_streams_an_array_unless_it_is_asked_for_events():
    path, body = list(STREAMED.items())[-1]
    cut = ScriptEntry("throw", PARTIAL, "Overloaded", "SERVER", accepted=True)
    async with bench([script_file.stream({"text": ["A", "B"]}, count(1)), cut]) as model:
        whole, failed = [(await model.post(body, path.partition("?")[0])).json() for _ in range(2)]
    assert [frame["candidates"][0]["content"]["parts"] for frame in whole] == [
        [{"text": "A"}],
        [{"text": "B"}],
    ]
    assert [next(iter(frame)) for frame in failed] == ["candidates", "error"]
