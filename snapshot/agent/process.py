"""One running agent: its pipes, and its end.

A worker runs one agent at a time, so every process below the worker belongs to that agent.
"""

import asyncio
import signal
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import psutil

from snapshot.agent import family
from snapshot.base import limits, waiting
from snapshot.base.errors import AgentError

EXIT_SECONDS = 5.0  # the slowest agent seen takes 2.1 s to exit after its input ends
_SIGNAL_SECONDS = 1.0


@dataclass(frozen=True)
class Exit:
    status: int | None  # None if it had to be ended
    leftovers: list[str]  # names of processes that outlived it


class AgentProcess(asyncio.SubprocessProtocol):
    """Uses callbacks: asyncio's streams limit line length, and wait for pipes that a grandchild holds."""

    def __init__(self) -> None:
        self.lines: deque[bytes] = deque()  # of stdout, each with its line end
        self.exited = asyncio.Event()
        self._changed = asyncio.Event()
        self._open_pipes = {1, 2}
        self._partial = bytearray()
        self._printed = 0
        self._overflow = ""
        self._stderr = bytearray()

    @classmethod
    async def start(cls, argv: list[str], env: Mapping[str, str], cwd: Path) -> "AgentProcess":
        loop = asyncio.get_running_loop()
        try:
            _, process = await loop.subprocess_exec(cls, *argv, env=env, cwd=cwd, **family.own_group())
        except (OSError, ValueError) as error:
            detail = error.strerror if isinstance(error, OSError) else error
            raise AgentError(
                f"the agent will not start: {argv[0]}: {detail}", "Check `command` in suite.yml."
            ) from None
        return process

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        self.pid = self._transport.get_pid()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr += data
            if len(self._stderr) > limits.STDERR_BYTES:
                quarter = limits.STDERR_BYTES // 4
                self._stderr[quarter:-quarter] = b"\n[... cut at the stderr limit ...]\n"
        elif not self._overflow:
            self._take(data)
            self._changed.set()

    def _take(self, data: bytes) -> None:
        self._printed += len(data)
        *ends, rest = data.split(b"\n")
        if len(self._partial) + len(ends[0] if ends else rest) > limits.FRAME_BYTES:
            self._overflow = (
                f"one line of stdout passed the frame size limit of {limits.size(limits.FRAME_BYTES)}"
            )
        elif self._printed > limits.STDOUT_BYTES:
            self._overflow = f"stdout passed its size limit of {limits.size(limits.STDOUT_BYTES)}"
        elif len(self.lines) > limits.FRAMES:
            self._overflow = f"stdout passed its limit of {limits.FRAMES} lines"
        else:
            for end in ends:
                self.lines.append(bytes(self._partial) + end + b"\n")
                self._partial.clear()
            self._partial += rest

    def pipe_connection_lost(self, fd: int, error: Exception | None) -> None:
        if fd == 1 and self._partial:
            self.lines.append(bytes(self._partial))
            self._partial.clear()
        self._open_pipes.discard(fd)
        self._changed.set()

    def process_exited(self) -> None:
        self.exited.set()

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode()

    @property
    def unread(self) -> bytes:
        return b"".join(self.lines) + self._partial

    def take_stderr(self) -> str:
        """What it has written since the last call. The stdout limit starts again too."""
        text, self._stderr, self._printed = self._stderr.decode(errors="replace"), bytearray(), 0
        return text

    def peek_stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        self._stdin.close()

    async def read_line(self) -> bytes | None:
        """None once stdout has closed."""
        while not self.lines:
            if self._overflow:
                raise AgentError(self._overflow, "The agent is probably printing in a loop.")
            if 1 not in self._open_pipes:
                return None
            self._changed.clear()
            await self._changed.wait()
        return self.lines.popleft()

    async def wait(self, seconds: float) -> bool:
        try:
            await asyncio.wait_for(self.exited.wait(), seconds)
        except TimeoutError:
            return False
        return True

    async def stop(self, patience: float = EXIT_SECONDS, *, terminate: bool = False) -> Exit:
        """Close its input, or with `terminate` signal it; then end whatever of its tree is left."""
        # Listed first, because only Linux can still find them once their parent is gone.
        known = family.descendants()
        self.close_stdin()
        if terminate and not self.exited.is_set():
            self._transport.terminate()
        willing = await self.wait(patience)
        if not willing:
            known |= family.descendants()
            family.signal_group(self.pid, signal.SIGTERM)
            await self.wait(_SIGNAL_SECONDS)
        others = {process for process in known | family.descendants() if process.pid != self.pid}
        # A helper that exits with its parent is no leak, so it gets a moment to do so.
        await waiting.until(lambda: not any(map(family.is_alive, others)), min(patience, _SIGNAL_SECONDS))
        leftovers = family.names(filter(family.is_alive, others))
        await self._kill(known)
        return Exit(self.status if willing else None, leftovers)

    async def _kill(self, known: set[psutil.Process]) -> None:
        family.signal_group(self.pid, family.SIGKILL)
        family.kill(known)
        await self.wait(EXIT_SECONDS)
        # Killing a process can orphan children that it had only just started.
        for _ in range(10):
            if not (rest := family.descendants()):
                break
            family.kill(rest)
            family.reap(rest)
        await waiting.until(lambda: not self._open_pipes, _SIGNAL_SECONDS)
        self._transport.close()
