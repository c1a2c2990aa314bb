"""Passing an agent's calls on to a server that speaks Streamable HTTP, and starting it if need be."""

import asyncio
import contextlib
from urllib.parse import urlsplit

import httpx

from snapshot.agent.launcher import Launcher
from snapshot.agent.mcp import journal
from snapshot.agent.mcp.journal import Link
from snapshot.agent.mcp.server import START_SECONDS, Server, ServerProcess
from snapshot.base import limits, waiting
from snapshot.base.errors import RecordError, ServerError
from snapshot.base.network import Network
from snapshot.model.forwarder import NOT_FORWARDED, client_for
from snapshot.model.server import Exchange
from snapshot.model.wires import sse

_NOT_RETURNED = {*NOT_FORWARDED, "content-encoding"}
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
    raise ServerError(f"{await process.ending()} before it listened")


async def watch(server: Server, process: ServerProcess) -> None:
    await process.exited.wait()
    server.report(server.failure(ServerError(f"{await process.ending()}{server.doing}")))


class HttpTap:
    def __init__(self, server: Server, unix_socket: str | None) -> None:
        """With a `unix_socket`, every call goes through it, wherever the server redirects."""
        self._server, self._unix_socket = server, unix_socket
        self._links: dict[str, Link] = {}  # by session, within which ids are unique

    async def handle(self, exchange: Exchange) -> None:
        link = self._links.setdefault(exchange.headers.get("mcp-session-id", ""), Link(self._server.journal))
        sent = link.from_agent(bytes(exchange.body))
        methods = [one["method"] for one in sent if one.get("method") in _NEEDED]
        try:
            if await waiting.first_of(self._forward(exchange, link, methods), exchange.gone.wait()) == 0:
                exchange.end()
        except ServerError as error:
            if self._server.process:
                await self._server.process.wait(0.2)  # if it is dying, that is the better account
                await asyncio.sleep(1 if self._server.process.exited.is_set() else 0)
            self._server.report(self._server.failure(error))
            await exchange.gone.wait()

    async def _forward(self, exchange: Exchange, link: Link, methods: list[str]) -> None:
        url = self._server.config.url
        headers = httpx.Headers(
            {k: v for k, v in exchange.headers.items() if k not in NOT_FORWARDED}, "latin-1"
        )
        try:
            async with client_for(url, self._unix_socket) as client:
                request = client.build_request(
                    exchange.method, url, headers=headers, content=bytes(exchange.body)
                )
                await _relay(
                    await client.send(request, stream=True, follow_redirects=True), exchange, link, methods
                )
        except RecordError as error:
            raise ServerError(f"cannot be reached: {error.message}", error.hint) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if exchange.started and not methods:
                return  # a stream of notifications may end at any time
            hint = "Start it before the run, or give its `command` too." * (not self._server.process)
            detail = str(error) or type(error).__name__
            raise ServerError(f"gave no answer{self._server.doing}: {detail}", hint) from None


async def _relay(response: httpx.Response, exchange: Exchange, link: Link, methods: list[str]) -> None:
    """`methods` are those of the requests that the scenario cannot do without."""
    headers = {name: value for name, value in response.headers.items() if name not in _NOT_RETURNED}
    if response.is_success and response.headers.get("content-type", "").startswith("text/event-stream"):
        exchange.start(response.status_code, headers)
        parser = sse.Parser()
        async for data in response.aiter_bytes():
            for event in (event for event in parser.feed(data) if event.data.strip()):
                _note(link, event.data.encode(errors="replace"), "sent an event that is no MCP message")
            await exchange.send(data)
        return
    body = bytearray()
    async for data in response.aiter_bytes():
        if len(body := body + data) > limits.FRAME_BYTES:
            raise ServerError(f"sent a body past the limit of {limits.size(limits.FRAME_BYTES)}")
    try:
        _note(link, bytes(body), f"answered {''.join(methods[:1])} with HTTP {response.status_code}")
    except ServerError:
        if methods:
            raise
    exchange.start(response.status_code, {**headers, "content-length": str(len(body))})
    await exchange.send(bytes(body))


def _note(link: Link, data: bytes, otherwise: str) -> None:
    try:
        found = journal.messages(data)
    except ValueError:
        raise ServerError(f"{otherwise}: {journal.quoted(data)}", "Check its `url` and `headers`.") from None
    for message in found:
        link.from_server(message)
