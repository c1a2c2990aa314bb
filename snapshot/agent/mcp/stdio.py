"""The suite's end of a relay. Each time that the agent starts a server, a real one is started for it."""

import asyncio

from snapshot.agent.launcher import Launcher
from snapshot.agent.mcp import journal
from snapshot.agent.mcp.journal import Link
from snapshot.agent.mcp.server import EXIT_SECONDS, Server, ServerProcess
from snapshot.agent.mcp.stub import Connection, Stub
from snapshot.base import jsonio, limits, waiting
from snapshot.base.errors import OutputError, ServerError

_LAST_OUTPUT_SECONDS = 0.2


class StdioTap:
    def __init__(self, server: Server, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._server, self._reader, self._writer = server, reader, writer
        self._link = Link(server.journal)
        self._agent_has_left = False

    async def serve(self, launcher: Launcher) -> None:
        """`launcher` has the folder and the environment that the agent gave to the relay."""
        process = None
        try:
            if self._server.stub:
                await self._answer(self._server.stub)
            else:
                process = await self._server.start(launcher)
                await waiting.first_of(self._to_server(process), self._to_agent(process), _exit(process))
                await self._judge_end(process)
        except ServerError as error:
            if process:
                await process.wait(_LAST_OUTPUT_SECONDS)  # its stderr may be about to say why
            self._server.report(self._server.failure(error, process))
            await asyncio.Event().wait()  # or the agent's own complaint would race with this one
        finally:
            if process:
                await process.end()

    async def _next_line(self) -> bytes:
        """Empty once the agent has closed the connection."""
        try:
            line = await self._reader.readline()
        except ConnectionError:
            line = b""
        except ValueError:
            raise ServerError(
                f"was sent a line past the limit of {limits.size(limits.FRAME_BYTES)}"
            ) from None
        self._agent_has_left = not line
        return line

    async def _answer(self, stub: Stub) -> None:
        connection = Connection(stub)
        while line := await self._next_line():
            said = [one for message in self._link.from_agent(line) for one in connection.take(message)]
            for message in said:
                self._link.from_server(message)
            is_batch = line.lstrip().startswith(b"[")
            self._writer.write(jsonio.lines([said] if is_batch and said else said))

    async def _to_server(self, process: ServerProcess) -> None:
        while line := await self._next_line():
            self._link.from_agent(line)
            process.write(line)
        process.close_stdin()
        await asyncio.sleep(EXIT_SECONDS)  # it may still answer

    async def _to_agent(self, process: ServerProcess) -> None:
        try:
            while (line := await process.read_line()) is not None:
                for message in journal.messages(line) if line.strip() else ():
                    self._link.from_server(message)
                if not self._writer.is_closing():
                    self._writer.write(line)
        except OutputError as error:
            raise ServerError(f"printed too much: {error.message}") from None
        except ValueError:
            raise ServerError(
                f"printed a line that is no MCP message: {journal.quoted(line or b'')}",
                "Stdout is for MCP messages only; send other output to stderr.",
            ) from None

    async def _judge_end(self, process: ServerProcess) -> None:
        if self._agent_has_left:
            return
        ending = await process.ending()
        error = ServerError(f"{ending}{self._server.doing}", "A server must run until its input ends.")
        if self._link.methods != {journal.DISCOVER} and not self._server.journal.stands_refused:
            raise error
        # Some servers exit when asked for a revision that they lack, and the agent then starts another.
        self._server.early_exit = self._server.failure(error, process)


async def _exit(process: ServerProcess) -> None:
    """A child may hold the stdout of a server that has died."""
    await process.exited.wait()
    await asyncio.sleep(_LAST_OUTPUT_SECONDS)
