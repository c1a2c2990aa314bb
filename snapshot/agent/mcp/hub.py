"""All the servers of one scenario: what the agent is told of them, when they are ready, and their end."""

import asyncio
import contextlib
import hmac
import json
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from snapshot.agent import install
from snapshot.agent.instance import AgentInstance
from snapshot.agent.mcp import relay
from snapshot.agent.mcp.server import Server
from snapshot.agent.mcp.stdio import StdioTap
from snapshot.agent.mcp.stub import Stub
from snapshot.base import files, jsonio, limits
from snapshot.base.errors import ServerError
from snapshot.base.jsonio import Json, JsonObject, as_list
from snapshot.cases.trace import McpTraffic
from snapshot.model.server import ModelServer
from snapshot.suite.composition import Composition
from snapshot.suite.servers import PORT, McpServer, McpTool, PluginServer

_HANDED = (
    "An ACP agent is handed servers with its session. Any other must be told to read {{mcpConfig}}, "
    "under `mcp.args` in suite.yml."
)


class _Opening(msgspec.Struct):
    key: str
    server: str
    cwd: str
    env: dict[str, str]
    command: tuple[str, ...] = ()


class Hub:
    """`returns` are the answers of `script.yml`. `fail` gets what goes wrong while the agent runs."""

    def __init__(
        self,
        agent: AgentInstance,
        composition: Composition,
        returns: Sequence[tuple[McpTool, Json]],
        fail: Callable[[Exception], None],
    ) -> None:
        self._agent, self._fail, self._conventions = agent, fail, composition.mcp
        self._key = secrets.token_hex(16)
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closing = contextlib.AsyncExitStack()
        self._is_closed = False
        self.entries: dict[str, JsonObject] = {}  # as in the usual `mcpServers` file
        self.are_open = False  # also if every server is a plugin's, and so has no entry
        self.literals: dict[str, str] = {}  # tokens for this run's ports and this host's installs
        self.servers = {
            name: self._server(name, one, returns) for name, one in composition.mcp_servers.items()
        }

    def _server(self, name: str, config: McpServer, returns: Sequence[tuple[McpTool, Json]]) -> Server:
        written = json.loads(msgspec.json.encode(config))
        for tool in written["tools"] or ():
            tool["answers"] += [answer for meant, answer in returns if meant == (name, tool["name"])]
        port = {"port": str(self._agent.network.free_port())} if PORT in config.url else {}
        config = msgspec.convert(self._agent.expand(written, **port), McpServer)
        return Server(name, config, None if config.tools is None else Stub(name, config), self._report)

    def _report(self, error: Exception) -> None:
        if not self._is_closed:
            self._fail(error)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and isinstance(error := task.exception(), Exception):
                self._report(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(ended)

    async def start(self) -> None:
        folder, network = self._agent.folder.guarded, self._agent.network
        if any(not server.config.url for server in self.servers.values()):
            listener = await asyncio.start_server(
                lambda *ends: self._spawn(self._accept(*ends)),
                sock=network.listen(),
                limit=limits.FRAME_BYTES,
            )
            self._closing.callback(listener.close)
            folder.mcp.mkdir(exist_ok=True)
            address = {"port": listener.sockets[0].getsockname()[1], "key": self._key}
            (folder.mcp / "address.json").write_bytes(jsonio.encode(address))
            shutil.copyfile(relay.__file__, folder.mcp / "relay.py")
        for number, (name, server) in enumerate(self.servers.items(), 1):
            if pinned := server.config.install:
                self.literals[f"{{{{mcpInstall{number}}}}}"] = str(install.location(pinned))
            self._spawn(server.watch_start())
            words = ["-I", "-S", str(self._agent.folder.mcp / "relay.py"), name]
            stdio = {"command": sys.executable, "args": words, "env": dict(server.config.env)}
            entry = await self._over_http(server) if server.config.url else stdio
            self.are_open = True
            if server.config.plugin:
                self._put_in_plugin(server.config.plugin, entry, server.config.is_as_shipped)
            else:
                self.entries[name] = entry
        if self._agent.reads_mcp_config:
            folder.mcp.mkdir(exist_ok=True)
            listed = {name: _keyed(entry, self._conventions.url_key) for name, entry in self.entries.items()}
            folder.mcp_config.write_bytes(jsonio.encode({"mcpServers": listed}))

    def _put_in_plugin(self, place: PluginServer, entry: JsonObject, is_as_shipped: bool) -> None:
        """The run's copy of the plugin is made to name the relay, so the agent finds it the usual way."""
        path = self._agent.folder.guarded.home / place.file
        holder = value = jsonio.loads(files.read_text(path))
        for step in place.path[:-1]:
            holder = holder[int(step) if isinstance(holder, list) else step]
        if is_as_shipped:
            own = holder[place.path[-1]]
            words = [*entry["args"], own["command"], *as_list(own.get("args", []))]
            entry = {**own, "command": entry["command"], "args": words}
        holder[place.path[-1]] = entry
        files.write_whole(path, jsonio.encode(value))

    async def _over_http(self, server: Server) -> JsonObject:
        from snapshot.agent.mcp import http  # httpx is slow to import

        network, unix_socket = self._agent.network, None
        if server.config.command:
            self._closing.push_async_callback(_end, server)
            launcher = self._agent.launcher
            with server.blamed():
                process = await http.start(
                    server, replace(launcher, env={**launcher.env, **server.config.env}), network
                )
            unix_socket = await self._closing.enter_async_context(
                network.unix_socket_to(http.port_of(server))
            )
            self._spawn(http.watch(server, process))
        front = ModelServer(network)
        front.handler = http.HttpTap(server, unix_socket).handle
        await front.start()
        self._closing.push_async_callback(front.close)
        url = f"{front.url}/mcp?key={front.key}"
        earlier = sum(token.startswith("{{mcpUrl") for token in self.literals)
        self.literals[f"{{{{mcpUrl{earlier + 1}}}}}"] = url
        return {"type": "http", "url": url, "headers": dict(server.config.headers)}

    async def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                # The standard library's, since an environment may hold what is not Unicode.
                opening = msgspec.convert(json.loads(await reader.readline()), _Opening)
                is_ours = hmac.compare_digest(opening.key.encode(), self._key.encode())
            except (ValueError, ConnectionError, RecursionError):
                return
            if is_ours and opening.server in self.servers and not self._is_closed:
                own = self._agent.launcher
                launcher = replace(own, cwd=Path(opening.cwd), env={"PATH": own.env["PATH"], **opening.env})
                server = self.servers[opening.server]
                if server.config.is_as_shipped:
                    program, *rest = opening.command
                    program = os.path.join(opening.cwd, program) if os.path.dirname(program) else program
                    server.config = msgspec.structs.replace(server.config, command=(program, *rest))
                await StdioTap(server, reader, writer).serve(launcher)

    def for_acp(self) -> list[JsonObject]:
        """For a request that opens a session."""

        def pairs(table: JsonObject) -> list[JsonObject]:
            return [{"name": name, "value": value} for name, value in table.items()]

        return [
            {"name": name, **{k: pairs(v) if isinstance(v, dict) else v for k, v in entry.items()}}
            for name, entry in self.entries.items()
        ]

    async def ready(self) -> None:
        """An agent may connect in the background, and a prompt sent before then would find fewer tools."""
        for server in () if self._conventions.lazy else self.servers.values():
            await server.ready()

    def finish(self, was_prompted: bool) -> None:
        """Raises ServerError for a server or an answer that the scenario did not use."""
        for server in self.servers.values():
            if was_prompted and not server.journal.has_listed:
                raise server.why_unlisted(ServerError("was never asked for its tools", _HANDED))
            server.finish()

    @property
    def refusal(self) -> ServerError | None:
        """One that the agent has not got over. It explains whatever else has gone wrong."""
        refused = (one for one in self.servers.values() if not one.journal.has_listed)
        return next((one.failure(one.journal.refusal) for one in refused if one.journal.refusal), None)

    @property
    def traffic(self) -> dict[str, McpTraffic]:
        return {name: one.journal.traffic for name, one in self.servers.items() if one.journal.has_listed}

    @property
    def stderr(self) -> str:
        """An SDK tells the model only that a tool has failed, and writes the traceback here."""
        said = ((name, one.process.peek_stderr()) for name, one in self.servers.items() if one.process)
        return "".join(f"== {name}\n{text.rstrip()}\n" for name, text in said if text.strip())

    async def aclose(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._closing.aclose()


def _keyed(entry: JsonObject, url_key: str) -> JsonObject:
    return {url_key if key == "url" else key: value for key, value in entry.items()}


async def _end(server: Server) -> None:
    if server.process:
        await server.process.end(terminate=True)
