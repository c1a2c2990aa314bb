"""A sandbox's own loopback. The suite reaches it through sockets that were made inside and handed out."""

import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeAlias

from snapshot.base.network import LOOPBACK, Network

_Ends: TypeAlias = tuple[asyncio.StreamReader, asyncio.StreamWriter]
_ADDRESSES = {socket.AF_INET: LOOPBACK, socket.AF_INET6: "::1"}


class Loopback(Network):
    def __init__(self, new_socket: Callable[[int], socket.socket], connections: Path) -> None:
        self.connections, self._new_socket = connections, new_socket
        self._listeners: list[asyncio.Server] = []
        self._passing: set[asyncio.Task[None]] = set()

    def listen(self, port: int = 0, family: int = socket.AF_INET) -> socket.socket:
        with contextlib.ExitStack() as unless_bound:
            listener = unless_bound.enter_context(self._new_socket(family))
            listener.bind((_ADDRESSES[socket.AddressFamily(family)], port))
            listener.listen()
            unless_bound.pop_all()
        return listener

    async def connect(self, host: str, port: int) -> _Ends:
        """Whatever `host` says, this stays inside."""
        for family, address in _ADDRESSES.items():
            with contextlib.suppress(OSError), contextlib.ExitStack() as unless_connected:
                end = unless_connected.enter_context(self._new_socket(family))
                end.setblocking(False)
                await asyncio.get_running_loop().sock_connect(end, (address, port))
                unless_connected.pop_all()
                return await asyncio.open_connection(sock=end)
        raise ConnectionRefusedError(f"nothing listens on port {port} in the confined run")

    @contextlib.asynccontextmanager
    async def unix_socket_to(self, port: int) -> AsyncIterator[str | None]:
        name = f"\0snapshot-{secrets.token_hex(16)}"
        listener = await asyncio.start_unix_server(partial(self._pass, partial(self.connect, "", port)), name)
        with contextlib.closing(listener):
            yield name

    async def let_out(self, port: int) -> None:
        """Pass calls to this port on to the same one of the host."""
        accept = partial(self._pass, partial(asyncio.open_connection, "localhost", port))
        self._listeners.append(await asyncio.start_server(accept, sock=self.listen(port)))
        with contextlib.suppress(OSError):  # the host may have no IPv6
            self._listeners.append(
                await asyncio.start_server(accept, sock=self.listen(port, socket.AF_INET6))
            )

    def _pass(
        self,
        connect: Callable[[], Awaitable[_Ends]],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._passing.add(task := asyncio.create_task(_join((reader, writer), connect)))
        task.add_done_callback(self._passing.discard)

    async def aclose(self) -> None:
        for listener in self._listeners:
            listener.close()
        for task in self._passing:
            task.cancel()
        await asyncio.gather(*self._passing, return_exceptions=True)


async def _join(near: _Ends, connect: Callable[[], Awaitable[_Ends]]) -> None:
    with contextlib.suppress(OSError), contextlib.closing(near[1]):
        far = await connect()
        with contextlib.closing(far[1]):
            await asyncio.gather(_copy(near[0], far[1]), _copy(far[0], near[1]))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(1 << 16):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
