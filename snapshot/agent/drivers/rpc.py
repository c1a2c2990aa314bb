"""JSON-RPC over an agent's stdin and stdout, with every frame seen exactly as it was sent.

A step fails as soon as the agent dies or prints what is no frame, but only once all that it wrote is read.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from snapshot.agent.process import AgentProcess, how_it_ended
from snapshot.base import jsonio
from snapshot.base.errors import AgentError, CrashError, OutputError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps
from snapshot.base.text import clip
from snapshot.formats.acp import Sender, SentFrame

T = TypeVar("T")

# The slowest agent seen needs 10 s, and several may be starting on one core.
START_SECONDS = 45
START_HINT = (
    "The command must speak the profile's protocol on stdio. Many agents need an argument for that:\n"
    "  args: {acp: [--acp]}"
)
_LAST_OUTPUT_SECONDS = 2.0  # spent in full only if the agent closes stdout and lives on, or a child holds it
_POLL_SECONDS = 0.1  # for a step that polls to see the last frame


class Peer:
    """`receive` gets every frame but the replies to `close`."""

    def __init__(self, process: AgentProcess, receive: Callable[[JsonObject], None]) -> None:
        self.process = process
        self._receive = receive
        self._pending: dict[int, asyncio.Future[JsonObject]] = {}
        self._next = 0
        self._unseen: dict[int, bool] = {}  # request id -> whether reading stops at its reply
        self.traffic: list[SentFrame] = []  # every frame, in both directions

    def turn_to(self, process: AgentProcess) -> None:
        """Go on with the agent's next process. The last one's requests will never be answered."""
        self.process = process
        while self._pending:
            self._pending.popitem()[1].cancel()

    def send(self, frame: JsonObject, sender: Sender = Sender.CLIENT) -> None:
        self.traffic.append(SentFrame(sender, frame))
        self.process.write(jsonio.encode({"jsonrpc": "2.0", **frame}) + b"\n")

    def request(self, method: str, params: Json) -> asyncio.Future[JsonObject]:
        """The response, whether it holds a result or an error."""
        self._next += 1
        self._pending[self._next] = asyncio.get_running_loop().create_future()
        self.send({"id": self._next, "method": method, "params": params})
        return self._pending[self._next]

    async def call(self, method: str, params: Json) -> Json:
        return result_of(method, await self.request(method, params))

    async def initialize(self, params: Json) -> Json:
        try:
            async with asyncio.timeout(START_SECONDS):
                return await self.call("initialize", params)
        except TimeoutError:
            message = f"the agent did not answer initialize within {START_SECONDS} s"
            raise AgentError(message + unended_line(self.process), START_HINT) from None

    def close(self, session: str, *, last: bool) -> asyncio.Future[JsonObject]:
        """The reply is not evidence. After the last one, stdout is left for the next scenario to read."""
        self._unseen[self._next + 1] = last
        return self.request("session/close", {"sessionId": session})

    async def _read(self) -> None:
        while (line := await self.process.read_line()) is not None:
            if not line.strip():
                continue
            frame = _parse(line)
            self.traffic.append(SentFrame(Sender.AGENT, frame))
            number = frame["id"] if "method" not in frame and type(frame.get("id")) is int else 0
            if number not in self._unseen:
                self._receive(frame)
            if (waiting := self._pending.pop(number, None)) and not waiting.done():
                waiting.set_result(frame)
            if self._unseen.pop(number, False):
                return

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[None]:
        self._reader = asyncio.create_task(self._read())
        self._exit = asyncio.create_task(self.process.exited.wait())
        try:
            yield
        finally:
            self._reader.cancel()
            self._exit.cancel()
            await asyncio.gather(self._reader, self._exit, return_exceptions=True)

    async def watch(self, step: Awaitable[T], doing: str, if_closed: str = "") -> T:
        """Await `step`, but fail at once if the agent dies or prints something that is not a frame."""
        task = asyncio.ensure_future(step)
        try:
            await asyncio.wait([task, self._reader, self._exit], return_when=asyncio.FIRST_COMPLETED)
            if not task.done() and not (self._reader.done() and self._reader.exception()):
                await self._last_output(task)
            if self._reader.done():
                self._reader.result()
            if task.done():
                return task.result()
            ending = f"the agent {how_it_ended(self.process.status)} during {doing}"
            raise CrashError(if_closed, ending) if if_closed else CrashError(ending)
        finally:
            task.cancel()

    async def _last_output(self, step: asyncio.Future[Any]) -> None:
        """An agent's exit and the end of its stdout come in either order, and its answer may be between."""
        ended: asyncio.Future[Any] = asyncio.ensure_future(asyncio.wait([self._reader, self._exit]))
        try:
            await asyncio.wait(
                [step, ended], timeout=_LAST_OUTPUT_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            await asyncio.wait([step], timeout=_POLL_SECONDS)
        finally:
            ended.cancel()

    async def drain(self) -> None:
        """Take the last frames of an agent that has been stopped."""
        await self._reader


def _quoted(line: bytes) -> str:
    return dumps(clip(line[:1000].decode(errors="replace").rstrip("\r\n"), 200))


def _parse(line: bytes) -> JsonObject:
    hint = "Stdout is for protocol frames only; send other output to stderr."
    try:
        frame = jsonio.loads(line)
    except ValueError as error:
        message = f"the agent printed a line that is not JSON: {_quoted(line)}"
        raise OutputError(message, f"{hint} ({error})") from None
    if not isinstance(frame, dict):
        raise OutputError(f"the agent printed a line that is not a JSON-RPC frame: {_quoted(line)}", hint)
    return frame


def unended_line(process: AgentProcess) -> str:
    """For a message about a silent agent, which may be showing a prompt or have forgotten a line end."""
    line = process.unread.rpartition(b"\n")[2]
    return f"; its stdout stops at {_quoted(line)}, with no line end" if line.strip() else ""


def result_of(method: str, response: JsonObject) -> Json:
    if "result" not in response:
        detail = clip(dumps(dig(response, "error") or response), 500)
        raise AgentError(f"the agent answered {method} with an error: {detail}")
    return response["result"]
