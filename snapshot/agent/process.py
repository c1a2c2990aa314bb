"""One running agent: its pipes, and its end.

A worker runs one agent at a time, so every process below the worker belongs to that agent.
"""

import asyncio
import contextlib
import errno
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import cast

import psutil

from snapshot.agent import process_tree
from snapshot.agent.launcher import Launcher
from snapshot.base import limits, waiting
from snapshot.base.errors import AgentError, OutputError
from snapshot.cases.trace import STDERR_CUT

MOMENT_SECONDS = 1.0  # a helper that exits with its parent is no leak
_KILL_SECONDS = 5.0
_SIGNAL_SECONDS = 1.0
_FIRST_LINE = "Check its #! line: it must name an installed interpreter, and end in LF, not CRLF."
_START_HINTS = {
    errno.ENOENT: _FIRST_LINE,  # the program itself has been found already
    errno.ENOEXEC: _FIRST_LINE,
    errno.E2BIG: "Shorten the task or the environment, or put the text in a workspace file.",
}

IsPart = Callable[[psutil.Process], bool]


@dataclass(frozen=True)
class Exit:
    status: int | None  # None if it had to be ended
    leftovers: list[str]  # names of processes that outlived it


def how_it_ended(status: int | None) -> str:
    if status is None:
        return "closed its stdout"
    return f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"


async def have_ended(
    processes: Collection[psutil.Process],
    is_part: IsPart | None,
    grace: float,
    moment: float = MOMENT_SECONDS,
) -> bool:
    """Each that `is_part` of the agent has `grace` seconds, and then all have a `moment`."""
    parts = list(filter(is_part, processes)) if is_part else []
    await waiting.until(lambda: not any(map(process_tree.is_alive, parts)), grace)
    return await waiting.until(lambda: not any(map(process_tree.is_alive, processes)), moment)


class AgentProcess(asyncio.SubprocessProtocol):
    """Uses callbacks: asyncio's streams limit line length, and wait for pipes that a grandchild holds."""

    def __init__(self, launcher: Launcher, beside: Collection[psutil.Process] = ()) -> None:
        self._beside = beside
        self.lines: deque[bytes] = deque()  # of stdout, each with its line end
        self.exited = asyncio.Event()
        self._changed = asyncio.Event()
        self._open_pipes = {1, 2}
        self._partial = bytearray()
        self._printed = self._line_count = 0
        self._overflow = ""
        self._stderr = bytearray()
        self._home = launcher.home
        self._sandbox_pids = launcher.sandbox.own_pids if launcher.sandbox else set()
        self._known: set[psutil.Process] = set()

    @classmethod
    async def start(
        cls, launcher: Launcher, argv: list[str], beside: Collection[psutil.Process] = ()
    ) -> "AgentProcess":
        """`beside` are the processes of a kept agent, whose trees are not this one's."""
        process = cls(launcher, beside)
        try:
            await launcher.start(process, argv)
        except (OSError, ValueError) as error:
            code, detail = (error.errno, error.strerror) if isinstance(error, OSError) else (0, str(error))
            hint = _START_HINTS.get(code or 0, "Check `command` and `env` in suite.yml.")
            raise AgentError(f"the agent will not start: {argv[0]}: {detail}", hint) from None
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
                self._stderr[quarter:-quarter] = STDERR_CUT.encode()
        elif not self._overflow:
            self._take(data)
            self._changed.set()

    def _take(self, data: bytes) -> None:
        self._printed += len(data)
        self._line_count += data.count(b"\n")
        *ends, rest = data.split(b"\n")
        if len(self._partial) + len(ends[0] if ends else rest) > limits.FRAME_BYTES:
            self._overflow = (
                f"one line of stdout passed the frame size limit of {limits.size(limits.FRAME_BYTES)}"
            )
        elif self._printed > limits.STDOUT_BYTES:
            self._overflow = f"stdout passed its size limit of {limits.size(limits.STDOUT_BYTES)}"
        elif self._line_count > limits.FRAMES:
            self._overflow = f"stdout passed its limit of {limits.FRAMES} lines"
        else:
            for end in ends:
                self.lines.append(bytes(self._partial) + end + b"\n")
                self._partial.clear()
            self._partial += rest

    def pipe_connection_lost(self, fd: int, error: Exception | None) -> None:
        if fd == 1 and self._partial and not self._overflow:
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
        """What it has written since the last call. The stdout limits start again too."""
        text, self._stderr = self.peek_stderr(), bytearray()
        self._printed = self._line_count = 0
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
                raise OutputError(self._overflow, "The agent is probably writing to stdout in a loop.")
            if 1 not in self._open_pipes:
                return None
            self._changed.clear()
            await self._changed.wait()
        return self.lines.popleft()

    async def wait(self, seconds: float) -> bool:
        # Not `wait_for`, which in Python 3.11 can swallow a cancellation, and with it a Ctrl-C.
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.exited.wait()
        return self.exited.is_set()

    def _others(self) -> set[psutil.Process]:
        """Its tree, without itself. Earlier sightings count, since a parent's exit hides its children."""
        self._known |= {one for one in process_tree.descendants() if one.pid not in self._sandbox_pids}
        if not process_tree.ADOPTS:
            self._known |= process_tree.marked("HOME", str(self._home), self._home.parent)
        for spared in (one for one in self._beside if one.pid not in self._sandbox_pids):
            self._known -= {spared, *process_tree.descendants(spared.pid)}
        self._known = {process for process in self._known if process.pid != self.pid and process.is_running()}
        return set(self._known)

    async def stop(self, grace: float, *, terminate: bool = False, is_part: IsPart | None = None) -> Exit:
        """Close its input, or with `terminate` signal it; then end whatever of its tree is left.

        The `grace` is also for each process that `is_part` of the agent, as the one behind an adapter is.
        """
        try:
            return await self._ask_to_stop(grace, terminate, is_part)
        finally:
            await self.kill()

    async def _ask_to_stop(self, grace: float, terminate: bool, is_part: IsPart | None) -> Exit:
        deadline = time.monotonic() + grace
        if not process_tree.ADOPTS:
            self._others()
        self.close_stdin()
        if terminate:
            self._signal(signal.SIGTERM)
        has_exited = await self.wait(grace)
        others = self._others()
        if not has_exited:
            process_tree.signal_group(self.pid, signal.SIGTERM)
            await self.wait(_SIGNAL_SECONDS)
        else:
            moment = min(grace, MOMENT_SECONDS)
            await have_ended(others, is_part, deadline - time.monotonic(), moment)
            if others:  # which may have started more, as a daemon does
                later = self._others() - others
                await have_ended(later, is_part, deadline - time.monotonic(), moment)
                others = others | later
        return Exit(
            self.status if has_exited else None, process_tree.names(filter(process_tree.is_alive, others))
        )

    def _signal(self, number: int) -> None:
        # Not through the transport, whose poll can take the exit status away from asyncio.
        if not self.exited.is_set():
            with contextlib.suppress(OSError):
                os.kill(self.pid, number)

    async def kill(self) -> None:
        if self._transport.is_closing():  # its id may be another process's by now
            return
        process_tree.signal_group(self.pid, process_tree.SIGKILL)
        self._signal(process_tree.SIGKILL)
        process_tree.end(self._others)
        await self.wait(_KILL_SECONDS)
        await waiting.until(lambda: not self._open_pipes, _SIGNAL_SECONDS)
        self._transport.close()
