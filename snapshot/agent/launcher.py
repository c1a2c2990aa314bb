"""The one way in which a run starts a process: the agent, a workspace setup, or a terminal's command.

Each gets a process group of its own, and nothing of the host's environment that is not listed.
"""

import asyncio
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from snapshot.agent import process_tree
from snapshot.agent.sandbox.programs import is_program
from snapshot.agent.sandbox.sandbox import Sandbox
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, map_strings

# Without these, programs on Windows cannot start or find one another.
_WINDOWS_NEEDS = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES")
# cmd.exe gives these a meaning even inside quotes, or ends the quotes at them.
_UNSAFE_FOR_CMD = re.compile(r'["%!^&|<>\r\n]')


@dataclass(frozen=True)
class Launcher:
    env: Mapping[str, str]
    cwd: Path
    home: Path  # the run's own, by which its orphans are known where they cannot be adopted
    prefix: Sequence[str] = ()  # a program that becomes the command
    sandbox: Sandbox | None = None

    async def start(
        self, protocol: asyncio.SubprocessProtocol, command: Sequence[str] | str, **pipes: Any
    ) -> None:
        """A `command` that is one string is a line for the shell."""
        loop = asyncio.get_running_loop()
        options = {"env": self.env, "cwd": self.cwd, **pipes, **process_tree.own_group()}
        if self.sandbox:
            argv = ["/bin/sh", "-c", command] if isinstance(command, str) else resolve(command, self.env)
            await self.sandbox.start(protocol, argv, self.env, self.cwd, **pipes)
        elif isinstance(command, str):
            await loop.subprocess_shell(lambda: protocol, command, **options)
        else:
            await loop.subprocess_exec(lambda: protocol, *self.prefix, *resolve(command, self.env), **options)


def expand(value: Json, placeholders: Mapping[str, str]) -> Json:
    """Fill `{{name}}` in every string, in one pass, so that a value is never read as a placeholder."""
    return map_strings(
        value, lambda text, _: re.sub(r"\{\{(\w+)\}\}", lambda m: placeholders.get(m[1], m[0]), text)
    )


def base_environment(
    host: Mapping[str, str], passed: Sequence[str], home: str, tmp: str, windows: bool = os.name == "nt"
) -> dict[str, str]:
    kept = {
        name: host[name] for name in ("PATH", *(_WINDOWS_NEEDS if windows else ()), *passed) if name in host
    }
    own = {"HOME": home, "TMPDIR": tmp, "LANG": "C.UTF-8", "TZ": "UTC"}
    if windows:
        data = PureWindowsPath(home, "AppData")
        own |= {"USERPROFILE": home, "TEMP": tmp, "TMP": tmp}
        own |= {"APPDATA": str(data / "Roaming"), "LOCALAPPDATA": str(data / "Local")}
    return {"PATH": os.defpath, **own, **kept}


def resolve(
    argv: Sequence[str],
    env: Mapping[str, str],
    windows: bool = os.name == "nt",
    exists: Callable[[str], bool] = is_program,
) -> list[str]:
    """`argv` with its program found on the agent's own PATH, npm's `.cmd` launchers included."""
    kind = PureWindowsPath if windows else PurePosixPath
    program = argv[0]
    has_folder = kind(program).name != program
    folders = [""] if has_folder else [f.strip('"') for f in env["PATH"].split(";" if windows else ":") if f]
    # Never the bare name on Windows: npm puts a shell script there, beside the launcher.
    endings = [e for e in (env.get("PATHEXT") or ".COM;.EXE;.BAT;.CMD").lower().split(";") if e]
    if not windows or kind(program).suffix.lower() in endings:
        endings = [""]
    paths = (kind(folder, program + ending) for folder in folders for ending in endings)
    found = next((str(path) for path in paths if path.is_absolute() and exists(str(path))), None)
    if found is None:
        where = "" if has_folder else " on PATH"
        raise AgentError(
            f"the agent will not start: {program} is not an executable file{where}",
            "Correct `command` in suite.yml. Begin a relative path with {{suite}}/.",
        )
    argv = [found, *argv[1:]]
    return _through_cmd(argv, env) if windows and found.lower().endswith((".cmd", ".bat")) else argv


def _through_cmd(argv: list[str], env: Mapping[str, str]) -> list[str]:
    if unsafe := next(filter(None, map(_UNSAFE_FOR_CMD.search, argv)), None):
        raise AgentError(
            f"the command holds {unsafe[0]!r}, which cmd.exe would interpret when it runs {argv[0]}",
            "Name the program that the launcher starts in `command`, such as `node` and its script.",
        )
    # /d skips the user's AutoRun. Without `call`, cmd.exe strips the quotes from a path with a space.
    return [env.get("COMSPEC", "cmd.exe"), "/d", "/c", "call", *argv]
