"""Recording: passing calls to a live model and its bytes straight back. Only this holds the real key."""

from urllib.parse import quote, urlsplit

import httpx

from snapshot.base import jsonio, limits, waiting
from snapshot.base.errors import FormatError, RecordError
from snapshot.base.jsonio import dig
from snapshot.base.text import clip
from snapshot.evidence import secrets
from snapshot.model.binding import LogView
from snapshot.model.calls import Call
from snapshot.model.delivery import STATUS_OF_CODE
from snapshot.model.router import OnReply
from snapshot.session.chunks import Chunk
from snapshot.session.log import Log
from snapshot.suite.composition import Upstream

_NOT_FORWARDED = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "content-encoding", "accept-encoding"),
}
# Anything else, cookies above all, could end up in the agent's log.
_PASSED_BACK = ("content-type", "retry-after", "x-request-id")
_DECODED = ("identity", "gzip", "deflate")
_AGAIN = "Nothing was stored. Record again."


class Proxy:
    def __init__(self, upstream: Upstream, live_key: str, run_key: str, logs: LogView) -> None:
        self._logs = logs
        self._upstream = upstream
        self._live_key = live_key
        self._run_key = run_key
        self._refusals: dict[str, RecordError] = {}  # by session, until a later call of its own succeeds
        self._open = 0

    def ordered_logs(self) -> list[Log]:
        return self._logs()

    def log_of(self, role: int) -> Log | None:
        return next(iter(self._logs()[role:]), None)

    async def before_cancel(self) -> None:
        """A live model gives no signal to wait for."""

    async def answer_title(self, call: Call) -> None:
        await self.answer(call, lambda _: None, session="title")

    async def answer(self, call: Call, on_reply: OnReply, session: str = "") -> None:
        self._open += 1
        # A model may think for minutes; the scenario's own time limit bounds the wait.
        timeout = httpx.Timeout(None, connect=30)
        remote = urlsplit(self._upstream.url).hostname not in ("127.0.0.1", "localhost", "::1")
        try:
            async with httpx.AsyncClient(timeout=timeout, trust_env=remote) as client:
                response = await client.send(self._request(client, call), stream=True)
                on_reply(await self._relay(response, call, session or call.session))
        except httpx.HTTPError as error:
            problem = "cut its reply short" if call.exchange.started else "could not be reached"
            detail = secrets.redact(str(error) or type(error).__name__, self._live_key)
            raise RecordError(f"the upstream {self._upstream.url} {problem}: {detail}", _AGAIN) from None
        finally:
            self._open -= 1

    def _request(self, client: httpx.AsyncClient, call: Call) -> httpx.Request:
        key = self._live_key or self._run_key
        forwarded = {n: v for n, v in call.exchange.headers.items() if n not in _NOT_FORWARDED}
        headers = {n: v.replace(self._run_key, key).encode("latin-1") for n, v in forwarded.items()}
        body = {k: v for k, v in {**call.body, **self._upstream.set}.items() if k not in self._upstream.drop}
        return client.build_request(
            "POST",
            self._upstream.url.rstrip("/") + call.exchange.target.replace(self._run_key, quote(key)),
            headers=[(n.encode(), v) for n, v in {**headers, "accept-encoding": b"identity"}.items()],
            content=jsonio.encode(body),
        )

    async def _relay(self, response: httpx.Response, call: Call, session: str) -> list[Chunk]:
        encoding = response.headers.get("content-encoding", "identity").lower()
        if encoding not in _DECODED:
            raise RecordError(
                f"the upstream answered in the {encoding} encoding, though it was asked for none",
                "Turn compression off there, or record through a gateway that decodes it.",
            )
        headers = {name: response.headers[name] for name in _PASSED_BACK if name in response.headers}
        if not response.is_success:
            return self._refusal(response.status_code, await response.aread(), headers, call, session)
        self._refusals.pop(session, None)
        call.exchange.start(response.status_code, headers)
        received = bytearray()
        async for data in response.aiter_bytes():
            received += data
            if len(received) > limits.FRAME_BYTES:
                raise RecordError(f"a reply passed the frame size limit of {limits.size(limits.FRAME_BYTES)}")
            await call.exchange.send(data)
        stream = _read(bytes(received), call, self._live_key)
        call.exchange.end()
        return stream

    def _refusal(
        self, status: int, body: bytes, headers: dict[str, str], call: Call, session: str
    ) -> list[Chunk]:
        text = secrets.redact(body.decode(errors="replace"), self._live_key)
        try:
            message = str(dig(jsonio.loads(text), "error", "message") or text)
        except ValueError:
            message = text
        hint = f"Check {self._upstream.key_env or 'upstream.keyEnv'}." if status in (401, 403) else _AGAIN
        if status in (400, 422):
            hint = "If the server does not know a request field, list it under `upstream.drop` in suite.yml."
        error = RecordError(f"the upstream refused a call with status {status}: {clip(message, 500)}", hint)
        if status < 400 or status in (401, 403):
            raise error
        # The agent may retry, or compact its history, and then the refusal is part of a good recording.
        self._refusals[session] = error
        call.exchange.answer(status, text.encode(), headers)
        codes = {number: code for code, number in STATUS_OF_CODE.items()}
        code = codes.get(min(status, 500), "INVALID_REQUEST")
        failure = {"message": message, "code": code, "status": status}
        return [{"type": "finish", "reason": {"kind": "error", "failure": failure}}]

    async def finish(self) -> None:
        if self._refusals:
            raise next(iter(self._refusals.values()))
        # A client may hang up at the last frame, a moment before the upstream ends its body.
        if not await waiting.until(lambda: not self._open):
            raise RecordError("the agent finished while the upstream was still answering", _AGAIN)


def _read(data: bytes, call: Call, key: str) -> list[Chunk]:
    try:
        stream = (
            call.wire.read_stream(data) if call.request.stream else call.wire.read_body(jsonio.loads(data))
        )
    except (ValueError, FormatError) as error:
        detail = secrets.redact(str(error), key)
        raise RecordError(f"the upstream's reply is not {call.wire.name}: {detail}", _AGAIN) from None
    reason = dig(stream, -1, "reason")
    if reason is None:
        raise RecordError("the upstream cut its reply short: the stream never finished", _AGAIN)
    if reason["kind"] == "error":
        detail = secrets.redact(str(dig(reason, "failure", "message")), key)
        raise RecordError(f"the upstream failed in the middle of a reply: {detail}", _AGAIN)
    return stream
