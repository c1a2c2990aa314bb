"""Passing one call to the upstream, and its bytes straight back. Only this holds the live key.

Bytes that hold the key never reach the agent. A reply is logged before its last event is passed on, and only
if the provider ended it.
"""

import asyncio
import contextlib
import functools
import re
import ssl
from collections.abc import Callable
from typing import TypeAlias
from urllib.parse import quote, urlsplit

import httpx

from snapshot.base import jsonio, secrets, waiting
from snapshot.base.errors import RecordError
from snapshot.base.secrets import SECRET_NAME
from snapshot.base.text import clip
from snapshot.formats import responses
from snapshot.formats.chunks import Chunk
from snapshot.model.calls import ModelCall, ParsedCall
from snapshot.model.live_reply import AGAIN, LiveReply, failed_midway, finish_of_refusal
from snapshot.suite.composition import Upstream

# Takes a reply, and why it is a refusal.
_OnEnd: TypeAlias = Callable[[list[Chunk], RecordError | None], None]

NOT_FORWARDED = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect"),
    *("content-length", "accept-encoding"),
}
# These describe the connection, the site or the account, and not the reply. All others are passed back.
_KEPT_BACK = re.compile(
    "|".join(responses.FRAMING)
    + r"|keep-alive|trailer|upgrade|via|alt-svc|date|server|server-timing|nel|report-to|reporting-endpoints"
    r"|strict-transport-security|content-security-policy|content-md5|(?:content-|repr-)?digest|access-control-.*"
    r"|cf-ray|cf-cache-status|set-cookie2|.*authenticat.*"
    r"|(?:.*-)?(?:organi[sz]ation|org|project|workspace|account|user|email)(?:-id|-uuid|-name)?"
)
_DECODED = ("identity", "gzip", "deflate")
# A model may think for minutes; the scenario's own time limit bounds the wait.
_TIMEOUT = httpx.Timeout(None, connect=30)
# Gateways send a cost after the last event. Some then keep the body open, while the agent waits for its end.
_AFTER_LAST_SECONDS = 2


class Forwarder:
    def __init__(self, upstream: Upstream, live_key: str, run_key: str) -> None:
        self.calls = 0  # that the upstream has answered in any way
        self._upstream, self._live_key, self._run_key = upstream, live_key, run_key

    async def pass_on(self, call: ParsedCall, on_end: _OnEnd) -> None:
        """`on_end` is not called if the agent leaves before the reply has ended."""
        reply = LiveReply(call if isinstance(call, ModelCall) else None, self._live_key)
        if await waiting.first_of(self._forward(call, reply, on_end), call.exchange.gone.wait()) == 0:
            call.exchange.end()
        elif isinstance(call, ModelCall) and not reply.ended:
            with contextlib.suppress(RecordError):  # some clients leave at the finish reason
                on_end(reply.chunks(), None)

    async def _forward(self, call: ParsedCall, reply: LiveReply, on_end: _OnEnd) -> None:
        url = self._upstream.url
        try:
            async with client_for(url) as client:
                response = await client.send(self._request(client, call), stream=True)
                self.calls += 1
                await self._relay(response, call, reply, on_end)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            detail = str(error) or type(error).__name__
            if reply.ended:
                return
            if call.exchange.started:
                raise RecordError(f"the upstream cut its reply short: {detail}", AGAIN) from None
            hint = "Check `upstream.url` in suite.yml, or --upstream."
            if _is_untrusted(error):
                hint = (
                    "If a private authority signed its certificate, set SSL_CERT_FILE to that one's PEM file."
                )
            raise RecordError(
                f"the upstream {url} gave no answer: {detail}", f"Nothing was stored. {hint}"
            ) from None

    def _request(self, client: httpx.AsyncClient, call: ParsedCall) -> httpx.Request:
        key, upstream, exchange = self._live_key or self._run_key, self._upstream, call.exchange
        forwarded = {n: v for n, v in exchange.headers.items() if n not in NOT_FORWARDED}
        headers = {n: v.replace(self._run_key, key).encode("latin-1") for n, v in forwarded.items()}
        content = bytes(exchange.body)
        if isinstance(call, ModelCall):
            headers.pop("content-encoding", None)
            content = jsonio.encode(
                {k: v for k, v in {**call.body, **upstream.set}.items() if k not in upstream.drop}
            )
        if not exchange.target.startswith("/"):  # appended to the URL, it could name another host
            raise RecordError(f"the agent sent {exchange.line}, which is no path", AGAIN)
        return client.build_request(
            exchange.method,
            upstream.url.rstrip("/") + exchange.target.replace(self._run_key, quote(key, safe="")),
            headers=[(n.encode(), v) for n, v in {**headers, "accept-encoding": b"identity"}.items()],
            content=content,
        )

    async def _relay(
        self, response: httpx.Response, call: ParsedCall, reply: LiveReply, on_end: _OnEnd
    ) -> None:
        encoding, exchange = response.headers.get("content-encoding", "identity").lower(), call.exchange
        if encoding not in _DECODED:
            raise RecordError(
                f"the upstream answered in the {encoding} encoding, though it was asked for none",
                "Turn compression off there, or record through a gateway that decodes it.",
            )
        if not response.is_success:
            await response.aread()
            await self._refused(response, call, on_end)
            return
        exchange.start(response.status_code, self._headers(response))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None) as deadline:
                async for data in response.aiter_bytes():
                    had_ended = reply.ended
                    reply.feed(data)
                    if reply.ended and not had_ended:
                        on_end(reply.chunks(), None)
                        deadline.reschedule(asyncio.get_running_loop().time() + _AFTER_LAST_SECONDS)
                    await exchange.send(data)
        if not reply.ended:
            on_end(stream := reply.chunks(), None)
            await exchange.send(b"" if failed_midway(stream) else reply.closing())

    def _headers(self, response: httpx.Response) -> dict[str, str]:
        return {
            name: self._redacted(value)
            for name, value in response.headers.items()
            if not (_KEPT_BACK.fullmatch(name) or SECRET_NAME.fullmatch(name))
            and secrets.redact(name, self._live_key.lower()) == name
            and re.fullmatch(responses.HEADER_VALUE, value)
        }

    async def _refused(self, response: httpx.Response, call: ParsedCall, on_end: _OnEnd) -> None:
        status, text = response.status_code, self._redacted(responses.as_text(response.content))
        finish = finish_of_refusal(status, responses.as_bytes(text))
        refusal = RecordError(
            f"the upstream refused {call.exchange.method} {response.url.path} with status {status}: "
            + clip(finish["reason"]["failure"]["message"], 500),
            f"Nothing was stored. {self._remedy(status)}",
        )
        if not 400 <= status < 600 or (status in (401, 403) and isinstance(call, ModelCall)):
            raise refusal
        # The agent may retry, or compact its history, and then the refusal is part of a good recording.
        call.exchange.start(status, self._headers(response))
        on_end([finish], refusal)
        await call.exchange.send(responses.as_bytes(text))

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


def _is_untrusted(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def client_for(url: str, unix_socket: str | None = None) -> httpx.AsyncClient:
    # Naming a transport keeps the user's proxy settings away from a server on this machine.
    local = urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")
    try:
        transport = (
            httpx.AsyncHTTPTransport(verify=_trust(), uds=unix_socket) if local or unix_socket else None
        )
        return httpx.AsyncClient(timeout=_TIMEOUT, verify=_trust(), transport=transport)
    except (ImportError, ValueError, OSError) as error:
        hint = "Check HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE."
        raise RecordError(f"the proxy or certificate settings cannot be used: {error}", hint) from None


@functools.cache
def _trust() -> ssl.SSLContext:
    """Loading the certificates takes longer than a local model's reply, so it is done once."""
    return httpx.create_ssl_context()
