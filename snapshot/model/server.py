"""A small HTTP server on loopback that answers only callers who hold the run's key.

It is built on h11 because a scenario decides each byte: a reply may stall, break off or split a character.
"""

import asyncio
import contextlib
import hmac
import random
import secrets
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeAlias, cast
from urllib.parse import parse_qs

import h11

from snapshot.base import jsonio, limits
from snapshot.base.jsonio import Json
from snapshot.base.network import HOST, LOOPBACK, Network
from snapshot.cases.trace import HttpResponse

_REFUSALS_KEPT = 100
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")


class Exchange:
    """One request, and the means to answer it. Writing after the client has left does nothing."""

    def __init__(self, connection: "_Connection", request: h11.Request) -> None:
        self.method = request.method.decode()
        self.target = request.target.decode("latin-1")
        self.path = self.target.partition("?")[0]
        self.line = f"{self.method} {self.path}"
        self.headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        self.body = bytearray()
        self.oversized = False
        self.gone = connection.gone
        self.started = False
        self.jitter: random.Random | None = None  # varies pacing and byte boundaries, for stress runs
        self.sent = HttpResponse()
        self._connection = connection

    def start(self, status: int, headers: Mapping[str, str]) -> None:
        self.started = True
        self.sent.status, self.sent.headers = status, headers
        # No `Connection: close`: with it, Node takes a cut stream for a finished one.
        self._connection.send(h11.Response(status_code=status, headers=list(headers.items())))

    async def send(self, data: bytes) -> None:
        self.sent.body += data
        while self.jitter and len(data) > 1 and self.jitter.random() < 0.6:
            cut = self.jitter.randrange(1, len(data))
            # Land inside a character where there is one; chance alone would seldom do so.
            cut = next((i for i in range(cut, len(data)) if data[i] & 0xC0 == 0x80), cut)
            self._connection.send(h11.Data(data[:cut]))
            data = data[cut:]
            await asyncio.sleep(self.jitter.choice((0, 0.001, 0.003, 0.015)))
        self._connection.send(h11.Data(data))

    def end(self) -> None:
        self._connection.send(h11.EndOfMessage())

    def drop(self) -> None:
        self._connection.transport.close()

    def answer(self, status: int, body: Json, headers: Mapping[str, str] | None = None) -> None:
        """A whole response. `body` is sent as JSON unless it is bytes already."""
        data = body if isinstance(body, bytes) else jsonio.encode(body)
        self.start(
            status, {"content-type": "application/json", **(headers or {}), "content-length": str(len(data))}
        )
        self.sent.body += data
        if self.method != "HEAD":
            self._connection.send(h11.Data(data))
        self.end()

    def was_read(self) -> bool:
        """Whether the client has taken all that was sent. Only Linux can tell; elsewhere, sent will do."""
        transport = self._connection.transport
        if self.gone.is_set():
            return True
        ports = {f"{transport.get_extra_info(end)[1]:04X}" for end in ("peername", "sockname")}
        try:
            rows = [line.split() for line in self._connection.table.read_text().splitlines()[1:]]
        except OSError:
            rows = []
        queues = [row[4] for row in rows if {row[1][-4:], row[2][-4:]} == ports]
        return not transport.get_write_buffer_size() and not any(queue.strip("0:") for queue in queues)


Handler: TypeAlias = Callable[[Exchange], Coroutine[Any, Any, None]]


class ModelServer:
    """It lives as long as its agent process; each scenario brings its own `handler`."""

    def __init__(self, network: Network = HOST) -> None:
        self.network = network
        self.key = f"snapshot-{secrets.token_hex(16)}"
        self.handler: Handler | None = None
        self.refused: list[Exchange] = []  # the first calls without the key
        self.strays = 0  # calls between scenarios
        self.tasks: set[asyncio.Task[None]] = set()
        self.connections: set[_Connection] = set()
        self._listener: asyncio.Server | None = None

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._listener = await loop.create_server(lambda: _Connection(self), sock=self.network.listen())
        self.port: int = self._listener.sockets[0].getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}"

    async def close(self) -> None:
        if self._listener:
            self._listener.close()
        for connection in list(self.connections):
            connection.transport.abort()
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)

    def admits(self, exchange: Exchange) -> bool:
        offered = [exchange.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
        offered += parse_qs(exchange.target.partition("?")[2]).get("key", [])
        return any(hmac.compare_digest(key.encode(), self.key.encode()) for key in offered)

    async def serve(self, exchange: Exchange) -> None:
        if not self.admits(exchange):
            # Clients check that a host is there in these ways, and no provider wants a key for that.
            is_probe = exchange.method in ("HEAD", "OPTIONS") or (exchange.method, exchange.path) == (
                "GET",
                "/",
            )
            self.refused += [exchange] * (not is_probe and len(self.refused) < _REFUSALS_KEPT)
            exchange.answer(401, {"error": {"message": "This server takes only the key of its own run."}})
        elif self.handler is None:
            self.strays += 1
            exchange.answer(400, {"error": {"message": "No scenario is running."}})
        else:
            await self.handler(exchange)


class _Connection(asyncio.Protocol):
    def __init__(self, server: ModelServer) -> None:
        self.gone = asyncio.Event()
        self.table = server.network.connections
        self._server = server
        self._http = h11.Connection(h11.SERVER)
        self._busy = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._server.connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        self.gone.set()
        self._server.connections.discard(self)

    def data_received(self, data: bytes) -> None:
        self._http.receive_data(data)
        self._advance()

    def send(self, event: h11.Event) -> None:
        data = self._http.send(event)
        if data and not self.transport.is_closing():
            self.transport.write(data)

    def _advance(self) -> None:
        try:
            while not self._busy and isinstance(event := self._http.next_event(), h11.Event):
                self._take(event)
        except h11.RemoteProtocolError:
            self.transport.close()

    def _take(self, event: h11.Event) -> None:
        if isinstance(event, h11.Request):
            self._exchange = Exchange(self, event)
            self._admitted = self._server.admits(self._exchange)
            if self._http.they_are_waiting_for_100_continue:
                self.send(h11.InformationalResponse(status_code=100, headers=[]))
        elif isinstance(event, h11.Data) and self._admitted:  # a keyless call's body is not worth its memory
            self._exchange.oversized |= len(self._exchange.body) + len(event.data) > limits.FRAME_BYTES
            if not self._exchange.oversized:
                self._exchange.body += event.data
        elif isinstance(event, h11.EndOfMessage):
            self._busy = True
            task = asyncio.create_task(self._server.serve(self._exchange))
            self._server.tasks.add(task)
            task.add_done_callback(self._answered)

    def _answered(self, task: asyncio.Task[None]) -> None:
        self._server.tasks.discard(task)
        with contextlib.suppress(h11.LocalProtocolError):  # raised unless both sides can go on
            self._http.start_next_cycle()
            self._busy = False
        if self._busy:
            self.transport.close()
        else:
            self._advance()
