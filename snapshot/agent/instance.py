"""An agent process with its folder and its model server. It can outlive the scenario that started it."""

import os
import sys
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import psutil

from snapshot.agent import cache_warmup, dialects, install, process_tree, repository
from snapshot.agent.folder import RunFolder, aliases
from snapshot.agent.launcher import Launcher, base_environment, expand
from snapshot.agent.process import AgentProcess, Exit, have_ended, how_it_ended
from snapshot.agent.sandbox.sandbox import HOSTNAME, USER, Sandbox
from snapshot.agent.sandbox.terms import Terms
from snapshot.agent.surroundings import Names, Surroundings
from snapshot.base import cache, files, jsonio, secrets
from snapshot.base.errors import AgentError, PluginError
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.network import HOST
from snapshot.base.patterns import is_among
from snapshot.base.text import clip, printable
from snapshot.formats import dsh
from snapshot.formats.host_facts import Host
from snapshot.formats.places import Places
from snapshot.model.server import ModelServer
from snapshot.suite.scenario import ScenarioSettings

_SESSION_END_SECONDS = 3.0  # Claude Code's process for a session can take 2 s


class Ran(NamedTuple):
    status: int | None
    stdout: str
    stderr: str


class AgentInstance:
    """`scenario` says how it is launched. Any other with the same `process_key` can run here."""

    def __init__(
        self,
        scenario: ScenarioSettings,
        folder: RunFolder,
        surroundings: Surroundings,
        terms: Terms,
        keeps_folder: bool = False,
    ) -> None:
        self._keeps_folder = keeps_folder
        self._sandbox: Sandbox | None = None
        if terms.confinement.holds:
            names = surroundings.names or Names(HOSTNAME, USER)
            surroundings, pinned = replace(surroundings, names=names), scenario.composition.install
            installed = (str(install.location(one)) for one in scenario.composition.installs)
            read = [*terms.needed, *terms.allowed.read, *installed]
            write, first_cache = terms.allowed.write, cache_warmup.first_cache(pinned)
            self._sandbox = Sandbox(folder.root, read, write, names.hostname, names.user, first_cache)
        self._surroundings, self._started, self._ports = surroundings, datetime.now(UTC), terms.allowed.ports
        self.folder = RunFolder(folder.root, self._sandbox.guarded) if self._sandbox else folder
        self.network = self._sandbox.network if self._sandbox else HOST
        self.server = ModelServer(self.network)
        self.hooks = dialects.watch_of(scenario, self.folder)
        self.process: AgentProcess | None = None
        self.exit: Exit | None = None
        self.own_processes: set[psutil.Process] = set()  # what the agent consists of once it has started
        self.is_at_rest = True
        self.is_altered = False  # whether a setup has changed what the agent reads as it starts
        self._variables = secrets.tokens(secrets.passed_by(scenario.composition.pass_env))
        self._argv: list[str] = []
        self._earlier_stderr = ""  # of processes that were killed
        self._scenario = scenario
        self._composition = scenario.composition

    async def open(self) -> None:
        """Start to listen. The allowed ports come first, so that no server of the run takes one."""
        if self._sandbox:
            for port in set(self._ports):
                await self._sandbox.network.let_out(port)
        await self.server.start()

    def _paths(self) -> dict[str, Path]:
        folder, pinned = self.folder, self._composition.install
        own = {"cwd": folder.cwd, "home": folder.home, "tmp": folder.tmp, "sessions": folder.sessions}
        installed = {"install": install.location(pinned)} if pinned else {}
        return {**own, "suite": self._scenario.root, **installed, "python": Path(sys.executable)}

    def places(self, literals: dict[str, str] | None = None) -> Places:
        paths, url, key = {**self._paths(), "run": self.folder.root}, self.server.url, self.server.key
        server = {"{{modelUrl}}": url, "{{modelHost}}": url.removeprefix("http://"), "{{modelKey}}": key}
        spelled = {name: (str(path), *aliases(path)) for name, path in paths.items()}
        return Places.of_run(spelled, {**server, **self._variables, **(literals or {})})

    def expand(self, value: Json, **more: str) -> Json:
        untokenised = {
            "patch": self.folder.patch,
            "mcpConfig": self.folder.mcp_config,
            "cache": cache.shared(),
        }
        paths = {name: str(path) for name, path in {**self._paths(), **untokenised}.items()}
        model = {"modelUrl": self.server.url, "modelKey": self.server.key}
        return expand(value, {**paths, **model, "permission": self._scenario.permission, **more})

    @property
    def launcher(self) -> Launcher:
        composition, folder = self._composition, self.folder
        env = base_environment(os.environ, composition.pass_env, str(folder.home), str(folder.tmp))
        env["TZ"] = self._zone
        env |= repository.ENVIRONMENT if self._scenario.has_repository else {}
        env |= self.expand(dict(composition.env)) | dict(self._scenario.manifest.environment)
        env |= self.hooks.environment(env)
        if composition.install:
            env["PATH"] = f"{install.commands(composition.install)}{os.pathsep}{env['PATH']}"
        names = None if self._sandbox else self._surroundings.names
        return Launcher(env, folder.cwd, folder.home, names.command if names else (), self._sandbox)

    @property
    def passed(self) -> dict[str, str]:
        """The host's variables that the composition hands on."""
        return {name: os.environ[name] for name in self._composition.pass_env if name in os.environ}

    @property
    def _zone(self) -> str:
        chosen = {**self.passed, **self._composition.env, **self._scenario.manifest.environment}
        return chosen.get("TZ", self._surroundings.zone)

    @property
    def reads_mcp_config(self) -> bool:
        return any("{{mcpConfig}}" in text for text in self._composition.filled_texts)

    def host(self) -> Host:
        return self._surroundings.host(self._zone, self._started)

    def strays(self) -> list[str]:
        """What it has left beside its workspace, as paths from there."""
        composition = self._composition
        has_sessions = composition.keeps_own_log or any("{{sessions}}" in t for t in composition.filled_texts)
        paths = (f"../{name}" for name in self.folder.guarded.strays(has_sessions))
        return [path for path in paths if not is_among(path, composition.ignore_paths)]

    def key_holders(self) -> list[str]:
        """Where it has left its key in its home or temporary folder. Codex has it there until it exits."""
        if self.exit is None:
            return []
        folder, found = self.folder.guarded, set()
        given = {path for path, content in self._composition.home.items() if "{{modelKey}}" in str(content)}
        for token, base in (("{{home}}", folder.home), ("{{tmp}}", folder.tmp)):
            for path in files.regular_files(base):
                inside, is_home = path.relative_to(base), base is folder.home
                if not (is_home and inside.as_posix() in given) and secrets.is_in_file(self.server.key, path):
                    found.add("/".join([token, *_lasting_part(inside) * is_home]))
        return sorted(found)

    async def launch(self, task: str | None = None, rows: JsonObject | None = None) -> AgentProcess:
        """The running agent, started now if it is not running yet.

        `task` is the headless profile's, and `rows` are added to the composition's `patch`.
        """
        if self.process is None:
            if not self._scenario.manifest.workspace_setup:  # which may have changed them
                self._write_files()
            if rows:
                self._write_patch(rows)
            if self._composition.plugins and (query := self.hooks.plugin_query):
                ran = await self.run(self.expand(query))
                self.require_plugins(ran.stdout or ran.stderr)
            composition, profile = self._composition, self._scenario.profile.name
            for_servers = composition.mcp.args.get(profile, ()) if composition.mcp_servers else ()
            argv = [*composition.command, *for_servers, *composition.args.get(profile, ())]
            if task is not None and not any("{{task}}" in argument for argument in argv):
                argv.append("{{task}}")
            self._argv = self.expand(argv, task=task or "")
            self.process = await AgentProcess.start(self.launcher, self._argv)
        return self.process

    def require_plugins(self, output: str) -> None:
        """An agent goes on without a plugin that does not load."""
        if reasons := list(self.hooks.unloaded(output)) if self._composition.plugins else []:
            text = self._composition.in_sources(self.places().tokenise("\n".join(reasons)))
            raise PluginError(printable(f"a plugin does not load: {clip(text, 2000)}"), "Mend it.")

    async def restart(self) -> AgentProcess:
        """Kill its whole tree, as a power cut would, and start it again on the files that it has left."""
        assert self.process is not None
        await self.process.kill()
        self._earlier_stderr += self.process.take_stderr()
        self.own_processes = set()
        self.process = await AgentProcess.start(self.launcher, self._argv)
        return self.process

    def take_stderr(self) -> str:
        earlier, self._earlier_stderr = self._earlier_stderr, ""
        return earlier + (self.process.take_stderr() if self.process else "")

    def _write_files(self) -> None:
        for path, content in self.expand(dict(self._composition.home)).items():
            text = content if isinstance(content, str) else jsonio.pretty(content)
            files.write_whole(self.folder.reach(self.folder.home / path), text.encode())
        self._write_patch({})
        self.hooks.write_files()

    def _write_patch(self, more: JsonObject) -> None:
        rows = dsh.patch_rows({**more, **self._composition.patch})
        self.folder.guarded.patch.write_bytes(jsonio.encode(self.expand(rows)))  # JSON is YAML too

    async def run(self, argv: list[str]) -> Ran:
        """Run a command in the workspace, while the agent is idle or not running."""
        beside = process_tree.descendants() if self.process and self.exit is None else ()
        process = await AgentProcess.start(self.launcher, argv, beside)
        try:
            process.close_stdin()
            await process.exited.wait()
        finally:
            await process.stop(0)
        return Ran(process.status, process.unread.decode(errors="replace"), process.take_stderr())

    async def set_up(self, routine: str, is_kept: bool) -> None:
        """Run one of the composition's `setups`, or the built-in one."""
        if self.process is None:
            self._write_files()
        if self._scenario.has_repository:
            await repository.make(self)
            return
        argv = self.expand(list(self._composition.setups[routine]))
        before = self.folder.guarded.settings() if is_kept else None
        try:
            ran = await self.run(argv)
        except AgentError:
            raise AgentError(
                f"workspace setup {routine} will not start: {argv[0]}", "Check `setups`."
            ) from None
        if ran.status:
            raise AgentError(
                f"workspace setup {routine} {how_it_ended(ran.status)}", ran.stderr.strip()[-2000:]
            )
        self.is_altered |= is_kept and before != self.folder.guarded.settings()

    async def come_to_rest(self) -> None:
        """Give what a scenario has added to a kept agent the time to end, as an exit would."""
        added = process_tree.descendants() - self.own_processes
        self.is_at_rest = await have_ended(added, self._is_part, min(self.grace, _SESSION_END_SECONDS))
        if added:  # which may have started others
            self.is_at_rest = not any(
                map(process_tree.is_alive, process_tree.descendants() - self.own_processes)
            )

    @property
    def grace(self) -> float:
        """The seconds that it may take to exit."""
        return self._composition.exit_grace_ms / 1000

    async def stop(self, patience: float, *, terminate: bool = False) -> Exit | None:
        if self.process and self.exit is None:
            ended = await self.process.stop(patience, terminate=terminate, is_part=self._is_part)
            left = [name for name in ended.leftovers if not is_among(name, self._composition.may_outlive)]
            self.exit = Exit(ended.status, left)
        return self.exit

    def _is_part(self, process: psutil.Process) -> bool:
        """Whether it is of the installed release, and is meant to end with it."""
        pinned, may_outlive = self._composition.install, self._composition.may_outlive
        if pinned is None or any(is_among(name, may_outlive) for name in process_tree.names([process])):
            return False
        return process_tree.runs_from(process, install.location(pinned))

    async def close(self) -> None:
        """End everything and remove the folder. Each part is tried even if an earlier one fails."""
        async with AsyncExitStack() as afterwards:  # the last comes first
            if not self._keeps_folder:
                afterwards.callback(self.folder.remove)
            if self._sandbox:
                afterwards.callback(self._sandbox.close)
                afterwards.push_async_callback(self._sandbox.network.aclose)
            afterwards.push_async_callback(self.server.close)
            await self.stop(0)


def _lasting_part(path: Path) -> tuple[str, ...]:
    """The agent's own file or folder in a home. Names below that are often new in each run."""
    return path.parts[: {".config": 2, ".cache": 2, ".local": 3}.get(path.parts[0], 1)]
