"""One server of a scenario: its processes, its journal, and the one failure that it may come to."""

import asyncio
import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from http import HTTPStatus

import psutil

from snapshot.agent import install, process_tree
from snapshot.agent.launcher import Launcher
from snapshot.agent.mcp.journal import Journal
from snapshot.agent.mcp.stub import Stub
from snapshot.agent.process import AgentProcess, how_it_ended
from snapshot.base import waiting
from snapshot.base.errors import AgentError, ServerError, SnapshotError
from snapshot.base.jsonio import dumps
from snapshot.base.text import printable
from snapshot.suite.servers import McpServer

START_SECONDS = 30  # agents give a server about as long
EXIT_SECONDS = 2.0
_PAGE_SECONDS = 3.0
RETRY_SECONDS = 3.0  # an agent that tries again after a refusal does so at once
_STDERR_SHOWN = 2000


class ServerProcess(AgentProcess):
    def _others(self) -> set[psutil.Process]:
        """Its own tree only, since the agent is running beside it."""
        if not self.exited.is_set():
            self._known |= process_tree.descendants(self.pid)
        return set(filter(psutil.Process.is_running, self._known))

    async def end(self, *, terminate: bool = False) -> None:
        self._others()  # its exit will hide its children
        await self.stop(EXIT_SECONDS, terminate=terminate)

    async def ending(self) -> str:
        """For one that has exited or closed its stdout. Afterwards all of its stderr has been read."""
        await self.wait(EXIT_SECONDS)
        status = self.status
        await self.stop(0)
        return how_it_ended(status)


@dataclass
class Server:
    name: str
    config: McpServer  # with its placeholders filled
    stub: Stub | None
    report: Callable[[ServerError], None]
    journal: Journal = field(default_factory=Journal)
    process: ServerProcess | None = None  # the latest
    early_exit: ServerError | None = None  # a failure only if the agent does not get over it

    async def start(self, launcher: Launcher) -> ServerProcess:
        if pinned := self.config.install:
            path = f"{install.commands(pinned)}{os.pathsep}{launcher.env['PATH']}"
            launcher = replace(launcher, env={**launcher.env, "PATH": path})
        process, command = ServerProcess(launcher), self.config.command
        other = (
            "Or build it first." if os.path.isabs(command[0]) else "Begin a relative path with {{suite}}/."
        )
        hint = f"Correct mcpServers.{self.name}.command in suite.yml. {other}"
        try:
            await launcher.start(process, command)
        except AgentError:
            raise ServerError(f"will not start: {command[0]} is not an executable file", hint) from None
        except (OSError, ValueError) as error:
            is_script = isinstance(error, OSError) and error.errno in (errno.ENOENT, errno.ENOEXEC)
            hint = "Check its #! line." if is_script else hint
            raise ServerError(
                f"will not start: {command[0]}: {getattr(error, 'strerror', error)}", hint
            ) from None
        self.process = process
        return process

    def failure(self, error: SnapshotError, process: ServerProcess | None = None) -> ServerError:
        """`error` goes on from the server's name, as in "exited with status 1"."""
        process = process or self.process
        said = process.peek_stderr().strip()[-_STDERR_SHOWN:] if process else ""
        stderr = f"\nserver stderr:\n{said}" if said else ""
        hint = error.hint
        if self.config.is_as_shipped and not self.journal.has_listed:
            hint = (
                "Mend it in the plugin. If it needs the network, put another in its place under "
                f"mcpServers.{self.name} in suite.yml."
            )
        return ServerError(printable(f"the MCP server {self.name} {error.message}{stderr}"), hint)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except ServerError as error:
            raise self.failure(error) from None

    @property
    def doing(self) -> str:
        """For the end of a message."""
        if calls := self.journal.unanswered:
            return f" during the call to {calls[0].name}"
        return "" if self.journal.listings else " before it had listed its tools"

    async def ready(self) -> None:
        if not await waiting.until(lambda: self.journal.is_contacted, START_SECONDS):
            hint = "If it connects only once it has a prompt, set `mcp: {lazy: true}` in suite.yml."
            raise self.failure(ServerError(f"was not started by the agent in {START_SECONDS} s", hint))
        journal = self.journal
        await waiting.until(lambda: journal.has_listed, float("inf"))  # `watch_start` bounds it
        # Some agents never ask for the next page of tools. The others ask at once.
        while not journal.listings and await waiting.until(
            lambda: journal.listings or journal.awaits_page, _PAGE_SECONDS
        ):
            await waiting.until(lambda: journal.has_listed, float("inf"))

    async def watch_start(self) -> None:
        """An agent gives up on a server without a word, and goes on with fewer tools."""
        journal = self.journal
        await waiting.until(lambda: journal.is_contacted, float("inf"))
        await waiting.first_of(self._listed_or_given_up(), asyncio.sleep(START_SECONDS))
        if not journal.has_listed:
            unended = self.process and self.process.unread.strip() and not self.config.url
            hint = (
                "End each message with a line feed." if unended else "It must answer, and flush its output."
            )
            self.report(
                self.why_unlisted(ServerError(f"had not listed its tools after {START_SECONDS} s", hint))
            )

    async def _listed_or_given_up(self) -> None:
        journal = self.journal
        await waiting.until(lambda: journal.has_listed or journal.stands_refused, float("inf"))
        while not journal.has_listed:
            asked = journal.requests
            if not await waiting.until(lambda: journal.requests > asked, RETRY_SECONDS):  # noqa: B023
                return
            await waiting.until(lambda: journal.has_listed or journal.stands_refused, float("inf"))

    def why_unlisted(self, otherwise: ServerError) -> ServerError:
        refusal = self.journal.refusal
        return self.failure(refusal) if refusal else self.early_exit or self.failure(otherwise)

    def finish(self) -> None:
        """Raises ServerError for what it has left undone."""
        calls = self.journal.traffic.calls
        with self.blamed():
            for call in {(one.name, dumps(one.asked)): one for one in calls}.values():  # the last try of each
                if (status := call.outcome.get("http", 0)) >= HTTPStatus.INTERNAL_SERVER_ERROR:
                    hint = "A tool that fails must say so in MCP, with `isError` or an error."
                    raise ServerError(f"answered the call to {call.name} with HTTP {status}", hint)
            if self.stub:
                self.stub.finish()
