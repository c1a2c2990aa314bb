"""Recording: passing calls to a live model and its bytes straight back. Only this holds the real key.

Bytes that hold the key never reach the agent. A reply is logged before its last bytes are passed on, and
only if the provider finished it. A refusal that the agent gets past may be part of a good recording.
"""

import asyncio
import contextlib
import functools
import ssl
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

import httpx
from msgspec.structs import replace

from snapshot.base import jsonio, limits, waiting
from snapshot.base.errors import FormatError, RecordError
from snapshot.base.jsonio import dig
from snapshot.base.text import clip
from snapshot.evidence import secrets
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.model.binding import LogView
from snapshot.model.calls import ModelCall
from snapshot.model.delivery import STATUS_OF_CODE
from snapshot.model.router import OnReply
from snapshot.model.wires import chat, replies, sse
from snapshot.model.wires.wire import Wire
from snapshot.session.chunks import Chunk
from snapshot.session.log import Log
from snapshot.suite.composition import Upstream

AGAIN = "Nothing was stored. Record again."

# Clients stop reading at these, or at `[DONE]`, however long the upstream keeps its body open.
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
_NOT_FORWARDED = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "content-encoding", "accept-encoding"),
}
# Anything else, cookies above all, could end up in the agent's log.
_PASSED_BACK = ("content-type", "retry-after", "x-request-id")
_DECODED = ("identity", "gzip", "deflate")
_CODE_OF_STATUS = {status: code for code, status in STATUS_OF_CODE.items()}
_STALLED = "Nothing was stored. The upstream was still answering; if it is only slow, raise --timeout."
# A model may think for minutes; the scenario's own time limit bounds the wait.
_TIMEOUT = httpx.Timeout(None, connect=30)


class LiveReply:
    def __init__(self, wire: Wire, streamed: bool, key: str) -> None:
        self.ended = False  # whether a stream's last event has come
        self._wire = wire
        self._streamed = streamed
        self._received = bytearray()
        self._parser = sse.Parser()
        self._in_bytes = secrets.Watch(key)
        self._in_deltas = secrets.Watch(key)

    def feed(self, data: bytes) -> None:
        """Raises if these bytes must not reach the agent."""
        self._received += data
        if len(self._received) > limits.FRAME_BYTES:
            raise RecordError(f"a reply passed the frame size limit of {limits.size(limits.FRAME_BYTES)}")
        texts = [event.data.strip() for event in self._parser.feed(data)] if self._streamed else []
        frames = [replies.parse_object(text) for text in texts]
        if self._in_bytes.sees(data.decode("latin-1")) or self._in_deltas.sees(frames):
            raise RecordError(
                "the upstream's reply holds the live key",
                "Nothing was stored. Keep the key out of the prompt and the workspace, and rotate it.",
            )
        self.ended |= replies.DONE in texts or any(dig(frame, "type") in _LAST_EVENTS for frame in frames)

    def closing(self) -> bytes:
        """What a finished stream still lacks for a strict client, such as the `[DONE]` of local servers."""
        if self.ended:
            return b"\n" if self._received.endswith(b"\r") else b""
        return sse.frame(replies.DONE.encode()) if self._streamed and self._wire.name == chat.NAME else b""

    def chunks(self) -> list[Chunk]:
        """The reply. Raises unless the provider finished it."""
        wire, data = self._wire, bytes(self._received)
        try:
            stream = wire.read_stream(data) if self._streamed else wire.read_body(jsonio.loads(data))
        except (ValueError, FormatError) as error:
            hint = "Nothing was stored. Check that the upstream serves this API at the agent's path."
            raise RecordError(
                f"the upstream's reply is not a whole {wire.name} reply: {error}", hint
            ) from None
        reason = dig(stream, -1, "reason")
        if reason is None:
            raise RecordError("the upstream cut its reply short: the stream never finished", AGAIN)
        if reason["kind"] == "error":
            detail = dig(reason, "failure", "message")
            raise RecordError(f"the upstream failed in the middle of a reply: {detail}", AGAIN)
        return stream


@dataclass(frozen=True)
class _Answer:
    chunks: list[Chunk]
    last_bytes: bytes  # not yet sent to the agent
    refusal: RecordError | None = None


class Proxy:
    def __init__(self, upstream: Upstream, live_key: str, run_key: str, logs: LogView) -> None:
        self.refusals: dict[str, RecordError] = {}  # by session, until a later call of its own succeeds
        self.unanswered = 0  # calls whose reply has not ended, or that the agent gave up on
        self._logs = logs
        self._upstream = upstream
        self._live_key = live_key
        self._run_key = run_key
        self._open = 0
        self._last_refusal: RecordError | None = None

    def ordered_logs(self) -> list[Log]:
        return self._logs()

    def log_of(self, role: int) -> Log | None:
        return next(iter(self._logs()[role:]), None)

    def blame(self, failure: Failure) -> Failure:
        """An agent that is refused or kept waiting fails in words of its own, which hide the cause."""
        refusal = next(iter(self.refusals.values()), None)
        if refusal and failure.kind in (FailureKind.AGENT, FailureKind.TIMEOUT):
            return Failure(FailureKind.RECORD, refusal.message, refusal.hint)
        stalled = self.unanswered and failure.kind is FailureKind.TIMEOUT
        return replace(failure, hint=_STALLED) if stalled else failure

    async def before_cancel(self) -> bool:
        """A live model gives no signal to wait for."""
        return False

    async def answer_title(self, call: ModelCall) -> None:
        """As in a replay, a title waits for the first turn to end; left alone, it would race the answer."""

        def ready() -> bool:
            return call.exchange.gone.is_set() or any(log.data("turn/end") for log in self._logs()[:1])

        await waiting.until(ready, float("inf"))  # the scenario's own time limit bounds it
        await self._answer(call, lambda _: None, "title")

    async def answer(self, call: ModelCall, on_reply: OnReply) -> None:
        await self._answer(call, on_reply, call.session)

    async def finish(self) -> None:
        await waiting.until(lambda: not self._open)
        if self.refusals:
            raise next(iter(self.refusals.values()))
        # A later turn's success does not make up for a turn that a refusal ended.
        endings = [dig(data, "reason", "kind") for log in self._logs() for data in log.data("turn/end")]
        if self._last_refusal and "error" in endings:
            raise self._last_refusal
        if self.unanswered:
            raise RecordError(
                "the agent hung up while the upstream was still answering",
                "Nothing was stored. If the input ends too soon, add a wait. A cancelled reply cannot be "
                "recorded: author it, with a `hang` entry in replay.override.json.",
            )

    async def _answer(self, call: ModelCall, on_reply: OnReply, session: str) -> None:
        self._open += 1
        self.unanswered += 1
        try:
            answer = await self._until_agent_leaves(call)
        finally:
            self._open -= 1
        if answer is None:
            return
        self.unanswered -= 1
        if answer.refusal:
            self.refusals[session] = self._last_refusal = answer.refusal
        else:
            self.refusals.pop(session, None)
        # The log comes first: the agent may send its next call as soon as it has these bytes.
        on_reply(answer.chunks)
        await call.exchange.send(answer.last_bytes)
        call.exchange.end()

    async def _until_agent_leaves(self, call: ModelCall) -> _Answer | None:
        """None if it left before the model had finished."""
        reply = LiveReply(call.wire, call.request.stream, self._live_key)
        forwarding = asyncio.create_task(self._forward(call, reply))
        leaving = asyncio.create_task(call.exchange.gone.wait())
        try:
            await asyncio.wait([forwarding, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            forwarding.cancel()
            leaving.cancel()
            await asyncio.wait([forwarding, leaving])
        if not forwarding.cancelled():
            return forwarding.result()
        with contextlib.suppress(RecordError):  # some clients leave at the finish reason
            return _Answer(reply.chunks(), b"")
        return None

    async def _forward(self, call: ModelCall, reply: LiveReply) -> _Answer:
        url = self._upstream.url
        try:
            async with _client(url) as client:
                response = await client.send(self._request(client, call), stream=True)
                return await self._relay(response, call, reply)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            detail = str(error) or type(error).__name__
            if call.exchange.started:
                raise RecordError(f"the upstream cut its reply short: {detail}", AGAIN) from None
            hint = "Nothing was stored. Check `upstream.url` in suite.yml, or --upstream."
            raise RecordError(f"the upstream {url} gave no answer: {detail}", hint) from None

    def _request(self, client: httpx.AsyncClient, call: ModelCall) -> httpx.Request:
        key, upstream = self._live_key or self._run_key, self._upstream
        forwarded = {n: v for n, v in call.exchange.headers.items() if n not in _NOT_FORWARDED}
        headers = {n: v.replace(self._run_key, key).encode("latin-1") for n, v in forwarded.items()}
        body = {k: v for k, v in {**call.body, **upstream.set}.items() if k not in upstream.drop}
        return client.build_request(
            "POST",
            upstream.url.rstrip("/") + call.exchange.target.replace(self._run_key, quote(key, safe="")),
            headers=[(n.encode(), v) for n, v in {**headers, "accept-encoding": b"identity"}.items()],
            content=jsonio.encode(body),
        )

    async def _relay(self, response: httpx.Response, call: ModelCall, reply: LiveReply) -> _Answer:
        encoding = response.headers.get("content-encoding", "identity").lower()
        if encoding not in _DECODED:
            raise RecordError(
                f"the upstream answered in the {encoding} encoding, though it was asked for none",
                "Turn compression off there, or record through a gateway that decodes it.",
            )
        given = {name: response.headers.get(name, "") for name in _PASSED_BACK}
        headers = {n: self._redacted(v) for n, v in given.items() if v and v.isascii()}
        if not response.is_success:
            await response.aread()
            return self._refused(response, call, headers)
        call.exchange.start(response.status_code, headers)
        async for data in response.aiter_bytes():
            reply.feed(data)
            if reply.ended:
                return _Answer(reply.chunks(), data + reply.closing())
            await call.exchange.send(data)
        return _Answer(reply.chunks(), reply.closing())

    def _refused(self, response: httpx.Response, call: ModelCall, headers: dict[str, str]) -> _Answer:
        status, text = response.status_code, self._redacted(response.text)
        message = str(dig(replies.parse_object(text), "error", "message") or text)
        refusal = RecordError(
            f"the upstream refused POST {response.url.path} with status {status}: {clip(message, 500)}",
            f"Nothing was stored. {self._remedy(status)}",
        )
        if status < 400 or status in (401, 403):
            raise refusal
        # The agent may retry, or compact its history, and then the refusal is part of a good recording.
        call.exchange.start(status, headers)
        code = _CODE_OF_STATUS.get(min(status, 500), "INVALID_REQUEST")
        failure = {"message": message, "code": code, "status": status}
        finish: Chunk = {"type": "finish", "reason": {"kind": "error", "failure": failure}}
        return _Answer([finish], text.encode(), refusal)

    def _remedy(self, status: int) -> str:
        if status in (401, 403):
            return f"Check {self._upstream.key_env or '`upstream.keyEnv` in suite.yml'}."
        if status < 400 or status in (404, 405):
            return "Check the model's name, and the upstream's URL: the agent's own path is appended to it."
        if status in (400, 422):
            return "If it is about a request field, use `upstream.set` or `upstream.drop` in suite.yml."
        return "Record again later."

    def _redacted(self, text: str) -> str:
        return secrets.redact(text, self._live_key)


def _client(url: str) -> httpx.AsyncClient:
    # Naming a transport keeps the user's proxy settings away from a server on this machine.
    local = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    try:
        transport = httpx.AsyncHTTPTransport(verify=_trust()) if local else None
        return httpx.AsyncClient(timeout=_TIMEOUT, verify=_trust(), transport=transport)
    except (ImportError, ValueError, OSError) as error:
        hint = "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
        raise RecordError(f"the proxy or certificate settings cannot be used: {error}", hint) from None


@functools.cache
def _trust() -> ssl.SSLContext:
    """Loading the certificates takes longer than a local model's reply, so it is done once."""
    return httpx.create_ssl_context()
