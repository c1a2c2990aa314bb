"""Passing an agent's calls on to a server that speaks Streamable HTTP, and starting it if need be."""

import asyncio
import contextlib
import re
from urllib.parse import urlsplit

import httpx

from snapshot.agent.launcher import Launcher
from snapshot.agent.mcp import journal
from snapshot.agent.mcp.journal import Link
from snapshot.agent.mcp.server import START_SECONDS, Server, ServerProcess
from snapshot.base import limits, waiting
from snapshot.base.errors import RecordError, ServerError
from snapshot.base.jsonio import JsonObject
from snapshot.base.network import Network
from snapshot.model.forwarder import NOT_FORWARDED, client_for
from snapshot.model.server import Exchange
from snapshot.model.wires import sse

_NOT_RETURNED = {*NOT_FORWARDED, "content-encoding"}
_EVENT_ID = re.compile(rb"(?m)^id: ?([^\r\n]+)")
_NEEDED = ("initialize", "tools/list", "tools/call")


def port_of(server: Server) -> int:
    return urlsplit(server.config.url).port or 80


async def start(server: Server, launcher: Launcher, network: Network) -> ServerProcess:
    """Returns once it listens."""
    process, address = await server.start(launcher), urlsplit(server.config.url)
    deadline = asyncio.get_running_loop().time() + START_SECONDS
    while not process.exited.is_set():
        with contextlib.suppress(OSError):
            (await network.connect(address.hostname or "", port_of(server)))[1].close()
            return process
        if asyncio.get_running_loop().time() > deadline:
            hint = "Pass it {{port}} in `command` or `env`."
            raise ServerError(f"was not listening at its `url` after {START_SECONDS} s", hint)
        await process.wait(0.02)
    raise ServerError(
        f"{await process.ending()} before it listened",
        "Check its `command`. A relative path must begin with {{suite}}/.",
    )


async def watch(server: Server, process: ServerProcess) -> None:
    await process.exited.wait()
    server.report(
        server.failure(
            ServerError(
                f"{await process.ending()}{server.doing}", "A server must run until the scenario ends."
            )
        )
    )


class HttpTap:
    def __init__(self, server: Server, unix_socket: str | None) -> None:
        """With a `unix_socket`, every call goes through it, wherever the server redirects."""
        self._server, self._unix_socket = server, unix_socket
        self._sessions: dict[str, Link] = {}
        self._streams: dict[str, Link] = {}  # by the id of each event, from which a client may resume

    def _link(self, exchange: Exchange) -> Link:
        """Without a session, two clients may use one id at once, and only the exchange tells them apart."""
        new, session = Link(self._server.journal), exchange.headers.get("mcp-session-id")
        if session:
            return self._sessions.setdefault(session, new)
        return self._streams.get(exchange.headers.get("last-event-id", ""), new)

    async def handle(self, exchange: Exchange) -> None:
        link = self._link(exchange)
        sent = link.from_agent(bytes(exchange.body))
        try:
            await waiting.first_of(self._forward(exchange, link, sent), exchange.gone.wait())
        except ServerError as error:
            if self._server.process:
                await self._server.process.wait(0.2)  # if it is dying, that is the better account
                await asyncio.sleep(1 if self._server.process.exited.is_set() else 0)
            self._server.report(self._server.failure(error))
            await exchange.gone.wait()

    async def _forward(self, exchange: Exchange, link: Link, sent: list[JsonObject]) -> None:
        url = self._server.config.url
        headers = httpx.Headers(
            {k: v for k, v in exchange.headers.items() if k not in NOT_FORWARDED}, "latin-1"
        )
        try:
            async with client_for(url, self._unix_socket) as client:
                request = client.build_request(
                    exchange.method, url, headers=headers, content=bytes(exchange.body)
                )
                response = await client.send(request, stream=True, follow_redirects=True)
                if (
                    response.is_success
                    and "text/event-stream" in response.headers.get("content-type", "").lower()
                ):
                    await self._relay_events(response, exchange, link)
                else:
                    await _relay_body(response, exchange, link, sent)
            exchange.end()
        except RecordError as error:
            raise ServerError(f"cannot be reached: {error.message}", error.hint) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if exchange.started:  # a stream may break at any time, and the client resume it or ask again
                exchange.drop()
                return
            hint = "Start it before the run, or give its `command` too." * (not self._server.process)
            detail = str(error) or type(error).__name__
            raise ServerError(f"gave no answer{self._server.doing}: {detail}", hint) from None

    async def _relay_events(self, response: httpx.Response, exchange: Exchange, link: Link) -> None:
        exchange.start(response.status_code, _headers(response))
        parser = sse.Parser()
        async for data in response.aiter_bytes():
            self._streams |= {id.decode("latin-1"): link for id in _EVENT_ID.findall(data)}
            for event in parser.feed(data):
                if event.name in ("", "message") and event.data.strip():  # clients pass over any other
                    _note(link, event.data.encode(errors="replace"), "sent an event that is no MCP message")
            await exchange.send(data)


def _headers(response: httpx.Response) -> dict[str, str]:
    return {name: value for name, value in response.headers.items() if name not in _NOT_RETURNED}


async def _relay_body(
    response: httpx.Response, exchange: Exchange, link: Link, sent: list[JsonObject]
) -> None:
    body = bytearray()
    async for data in response.aiter_bytes():
        if len(body := body + data) > limits.FRAME_BYTES:
            raise ServerError(f"sent a body past the limit of {limits.size(limits.FRAME_BYTES)}")
    needed = [one["method"] for one in sent if one.get("method") in _NEEDED]
    try:
        _note(link, bytes(body), f"answered {''.join(needed[:1])} with HTTP {response.status_code}")
    except ServerError:
        if needed and response.status_code == httpx.codes.OK:
            raise
    if response.is_error:  # such as the 404 of a session that has expired, which a client must get over
        link.turned_away(sent, response.status_code, bytes(body))
    exchange.start(response.status_code, {**_headers(response), "content-length": str(len(body))})
    await exchange.send(bytes(body))


def _note(link: Link, data: bytes, otherwise: str) -> None:
    try:
        found = journal.messages(data)
    except ValueError:
        raise ServerError(f"{otherwise}: {journal.quoted(data)}", journal.ADDRESS_HINT) from None
    for message in found:
        link.from_server(message)
