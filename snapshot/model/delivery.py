"""Playing one script entry onto the wire, failures included, as a provider would."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from snapshot.base import jsonio, waiting
from snapshot.base.jsonio import Json, JsonObject, dig, is_count
from snapshot.formats import chunks
from snapshot.formats.chunks import Chunk
from snapshot.formats.responses import BodyForm, Response, as_bytes
from snapshot.formats.script import ScriptEntry
from snapshot.model.calls import ModelCall
from snapshot.model.server import Exchange
from snapshot.model.wires import replies, sse
from snapshot.model.wires.fields import object_at
from snapshot.model.wires.wire import Wire

STATUS_OF_CODE = {"AUTH": 401, "RATE_LIMIT": 429, "SERVER": 500}
# Failures that an agent finds for itself in a reply that the provider finished.
_FOUND_BY_AGENT = {"EMPTY_RESPONSE": "stop", "MALFORMED_RESPONSE": "tool-calls"}
# The first word, or the first letter of the only one. A path or an id that is cut would get no token.
_FIRST_PIECE = re.compile(r"\s*\S+(?=\s+\S)|[^\W\d_](?=[^\W\d_]+\W*\Z)")

# `status` is an HTTP error and `error` one inside the stream; `close` ends it early, but cleanly.
_Ending: TypeAlias = Literal["finish", "hang", "status", "error", "drop", "close", "mute"]
_CUTS: dict[str, _Ending] = {"TRANSPORT": "drop", "STREAM_CLOSED": "close", "NO_RESPONSE": "mute"}


@dataclass(frozen=True)
class Delivery:
    chunks: list[Chunk]  # they end in `finish` only if `ending` is `finish`
    ending: _Ending
    failure: JsonObject | None = None

    @property
    def logged(self) -> list[Chunk]:
        """The stream from which this reply would be derived again."""
        if self.failure is None:
            return self.chunks
        content = [chunk for chunk in self.chunks if chunk["type"] != "finish"]
        return [*content, {"type": "finish", "reason": {"kind": "error", "failure": self.failure}}]


def plan(entry: ScriptEntry) -> Delivery:
    stream = chunks.reconcile(entry.chunks)
    content = [chunk for chunk in stream if chunk["type"] != "finish"]
    reason = dig(stream, -1, "reason")
    if entry.kind == "hang" or dig(reason, "kind") == "aborted":
        return Delivery(content, "hang")
    if entry.kind == "throw":
        return _failure(content, {"message": entry.message, "code": entry.code}, entry.accepted)
    if reason is None:
        return Delivery(content, "close", {"message": "The stream ended early.", "code": "STREAM_CLOSED"})
    if reason["kind"] != "error":
        return Delivery(stream, "finish")
    failure = reason["failure"] if isinstance(reason.get("failure"), dict) else {}
    code = str(failure.get("code"))
    if code in _FOUND_BY_AGENT:
        finish = Chunk(type="finish", reason={"kind": _FOUND_BY_AGENT[code]})
        return Delivery([*content, finish], "finish", failure)
    return _failure(content, failure, accepted=bool(content) and "status" not in failure)


def _failure(content: list[Chunk], failure: JsonObject, accepted: bool) -> Delivery:
    code = str(failure.get("code"))
    if code in _CUTS and "status" not in failure:
        return Delivery(content, _CUTS[code], failure)
    return Delivery(content, "error", failure) if accepted else Delivery([], "status", failure)


async def deliver(reply: Delivery, call: ModelCall, pace_ms: int = 0) -> None:
    """A hang returns once its partial stream is written; the caller keeps the exchange open."""
    exchange, request, failure = call.exchange, call.request, reply.failure or {}
    if reply.ending == "mute":
        exchange.drop()
        return
    error = _error(failure, call.wire)
    # An error that says more than its code keeps the status that it has always had.
    if reply.ending == "status" and failure == {"code": chunks.OVERFLOW} and call.wire.overflows_in_stream:
        reply = replace(reply, ending="error")
    if reply.ending == "status" or (reply.ending == "error" and not request.stream):
        body = error.encode() if isinstance(error, str) else error
        exchange.answer(status_of(failure), body, headers_of(failure))
        return
    if call.form is BodyForm.ARRAY:
        exchange.start(200, {"content-type": "application/json"})
        await _stream(_as_array(reply, call, error), exchange, pace_ms)
    elif request.stream:
        frames = list(call.wire.write_stream(reply.chunks, request))
        if reply.ending == "error":
            frames.append(call.wire.write_failure(error, request, len(frames)))
        exchange.start(200, {"content-type": "text/event-stream", "cache-control": "no-cache"})
        await _stream(frames, exchange, pace_ms)
    elif reply.ending == "finish":
        exchange.answer(200, call.wire.write_body(reply.chunks, request))
        return
    elif reply.ending != "hang":
        exchange.start(200, {"content-type": "application/json"})
    if reply.ending == "drop":
        exchange.drop()
    elif reply.ending != "hang":
        exchange.end()


async def repeat(response: Response, exchange: Exchange, pace_ms: int = 0) -> None:
    """Send a recorded response, which has this run's values in it."""
    exchange.start(response.status, response.headers)
    if exchange.method != "HEAD" and response.status not in (204, 304):
        await _stream(list(map(as_bytes, response.events)), exchange, pace_ms)
    exchange.end()


def _error(failure: JsonObject, wire: Wire) -> Json:
    own, message = dig(failure, "response", "body"), str(failure.get("message", ""))
    if own is not None:
        return own
    if failure.get("code") == chunks.OVERFLOW:
        return wire.write_overflow(message)
    return wire.write_error(status_of(failure), message)


def with_code(reply: Delivery, wire: Wire) -> Delivery:
    """For dsh, which knows an overflow on any wire by OpenAI's code, and otherwise only by a few wordings."""
    failure = reply.failure or {}
    if failure.get("code") != chunks.OVERFLOW or dig(failure, "response", "body") is not None:
        return reply
    error = _error(failure, wire)
    body = {**error, "error": {"code": replies.TOO_LONG, **error["error"]}}
    return replace(reply, failure={**failure, "response": {**object_at(failure, "response"), "body": body}})


def in_two(reply: Delivery) -> tuple[Delivery, list[str]]:
    """With each text of one piece cut in two, and those texts. No provider streams a message whole."""
    pieces = Counter(chunk["index"] for chunk in reply.chunks if chunk["type"] == "text-delta")
    stream: list[Chunk] = []
    texts: list[str] = []
    for chunk in reply.chunks:
        is_whole = chunk["type"] == "text-delta" and pieces[chunk["index"]] == 1
        if is_whole and (head := _FIRST_PIECE.match(chunk["text"])):
            texts.append(chunk["text"])
            stream += (chunks.with_text(chunk, text) for text in (head[0], chunk["text"][head.end() :]))
        else:
            stream.append(chunk)
    return replace(reply, chunks=stream), texts


def _as_array(reply: Delivery, call: ModelCall, error: Json) -> list[bytes]:
    events = sse.parse(b"".join(call.wire.write_stream(reply.chunks, call.request)))
    members = [event.data.encode() for event in events] + [jsonio.encode(error)] * (reply.ending == "error")
    frames = [(b",\r\n" if place else b"") + member for place, member in enumerate(members)]
    return [b"[", *frames] + [b"]"] * (reply.ending in ("finish", "error"))


async def _stream(frames: list[bytes], exchange: Exchange, pace_ms: int) -> None:
    # Gemini's SDK sees a bare error after events only if one read holds it and nothing else.
    bare = [data for data in frames[-1:] if data.startswith(b"{")]
    frames = frames[: len(frames) - len(bare)]
    # In one write, a reply cannot reach the agent cut in a different place each time.
    for data in frames if pace_ms or exchange.jitter else [b"".join(frames)]:
        if exchange.gone.is_set():
            exchange.jitter = None
        elif pace_ms:
            await asyncio.sleep(pace_ms / 1000)
        await exchange.send(data)
    for data in bare:
        await waiting.until(lambda: not frames or exchange.was_read())
        exchange.jitter = None
        await exchange.send(data)


def status_of(failure: JsonObject) -> int:
    if is_count(failure.get("status"), 400) and failure["status"] < 600:
        return int(failure["status"])
    return STATUS_OF_CODE.get(str(failure.get("code")), 400)


def headers_of(failure: JsonObject) -> dict[str, str]:
    headers = {}
    if is_count(delay := failure.get("providerRetryAfterMs")):
        headers["retry-after"] = f"{int(delay or 0) / 1000:g}"
    if re.fullmatch(r"[!-~]+", str(failure.get("requestId", ""))):
        headers["x-request-id"] = str(failure["requestId"])
    own = dig(failure, "response", "headers")
    return headers | (own if isinstance(own, dict) else {})
