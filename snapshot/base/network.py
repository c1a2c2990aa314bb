"""The loopback on which a run and the suite meet. This one is the host's; a confined run has its own."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from pathlib import Path

LOOPBACK = "127.0.0.1"


def without_delay(made: socket.socket) -> socket.socket:
    """asyncio sends small writes at once only where the socket, or its listener, names the protocol."""
    return socket.socket(made.family, made.type, socket.IPPROTO_TCP, made.detach())


class Network:
    connections = Path("/proc/net/tcp")  # only Linux has it

    def listen(self) -> socket.socket:
        """On any free port."""
        return without_delay(socket.create_server((LOOPBACK, 0)))

    def free_port(self) -> int:
        with self.listen() as probe:
            return int(probe.getsockname()[1])

    async def connect(self, host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        return await asyncio.open_connection(host, port)

    @contextlib.asynccontextmanager
    async def unix_socket_to(self, port: int) -> AsyncIterator[str | None]:
        """A Unix socket that leads to a server of the run, or None if its own address will do."""
        yield None


HOST = Network()
