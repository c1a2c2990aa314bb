"""A process in a sandbox, and the asyncio transport that makes it look like any other child."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial


@dataclass(frozen=True)
class SandboxProcess:
    pid: int  # on the host
    channel: socket.socket  # readable once it has exited

    def status(self) -> int:
        with contextlib.suppress(OSError, ValueError):
            return int(self.channel.recv(16))
        return -signal.SIGKILL  # it went with the sandbox


class _Pipe(asyncio.Protocol):
    def __init__(self, protocol: asyncio.SubprocessProtocol, number: int) -> None:
        self._protocol, self._number = protocol, number

    def data_received(self, data: bytes) -> None:
        self._protocol.pipe_data_received(self._number, data)

    def connection_lost(self, error: Exception | None) -> None:
        self._protocol.pipe_connection_lost(self._number, error)


class SandboxTransport(asyncio.SubprocessTransport):
    def __init__(self, protocol: asyncio.SubprocessProtocol, confined: SandboxProcess) -> None:
        super().__init__()
        self._protocol, self._confined = protocol, confined
        self._pipes: dict[int, asyncio.BaseTransport] = {}
        self._status: int | None = None
        self._is_closed = False

    @classmethod
    async def open(
        cls,
        protocol: asyncio.SubprocessProtocol,
        spawn: Callable[[Sequence[int]], SandboxProcess],
        stdin: int,
        stderr: int,
    ) -> None:
        loop = asyncio.get_running_loop()
        with contextlib.ExitStack() as unless_open:
            with contextlib.ExitStack() as handed_over:
                ours, theirs = {}, []
                for number in (0, 1) if stderr == subprocess.STDOUT else (0, 1, 2):
                    read, write = os.pipe()
                    os.fchmod(read, 0o666)  # so that /dev/stderr opens under another user id too
                    kept, given = (read, write) if number else (write, read)
                    ours[number] = unless_open.enter_context(open(kept, "rb" if number else "wb", 0))
                    handed_over.callback(os.close, given)
                    theirs.append(given)
                transport = cls(protocol, spawn([*theirs, theirs[1]][:3]))
            unless_open.callback(transport.close)
            unless_open.callback(transport._confined.channel.close)
            if stdin == subprocess.DEVNULL:
                ours.pop(0).close()
            else:
                transport._pipes[0], _ = await loop.connect_write_pipe(
                    lambda: _Pipe(protocol, 0), ours.pop(0)
                )
            protocol.connection_made(transport)
            for number, end in ours.items():
                transport._pipes[number], _ = await loop.connect_read_pipe(
                    partial(_Pipe, protocol, number), end
                )
            unless_open.pop_all()
        loop.add_reader(transport._confined.channel, transport._exited)

    def _exited(self) -> None:
        loop = asyncio.get_running_loop()
        loop.remove_reader(self._confined.channel)
        with self._confined.channel:
            self._status = self._confined.status()
        loop.call_soon(self._protocol.process_exited)

    def get_pid(self) -> int:
        return self._confined.pid

    def get_returncode(self) -> int | None:
        return self._status

    def get_pipe_transport(self, fd: int) -> asyncio.BaseTransport | None:
        return self._pipes.get(fd)

    def is_closing(self) -> bool:
        return self._is_closed

    def kill(self) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._confined.pid, signal.SIGKILL)

    def close(self) -> None:
        self._is_closed = True
        for pipe in self._pipes.values():
            pipe.close()
        self.kill()
