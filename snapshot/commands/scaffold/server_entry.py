"""From what a user types to start an MCP server to its entry under `mcpServers`.

A run has no network, so a package that `npx` or `uvx` would fetch becomes a pinned `install`.
"""

import re
from itertools import dropwhile
from pathlib import Path

from snapshot.agent import registry
from snapshot.base.errors import UsageError
from snapshot.base.jsonio import JsonObject
from snapshot.commands.scaffold import command_line

_QUIET = ("-y", "--yes", "-q", "--quiet", "--silent", "--")
_NPM = re.compile(r"((?:@[\w.-]+/)?\w[\w.-]*)(?:@(.+))?")
_PIP = re.compile(r"(\w[\w.-]*)(\[[\w.,-]+\])?(?:(?:@|==)(.+))?")


def of(text: str, suite: Path) -> JsonObject:
    if re.fullmatch(r"https?://\S+", text.strip()):
        return {"url": text.strip()}
    launch = command_line.launch(text, suite, "--server")
    runner, *rest = launch.command
    env = {"env": launch.env} if launch.env else {}
    if runner not in ("npx", "uvx") or not (words := list(dropwhile(_QUIET.__contains__, rest))):
        return {"command": launch.command, **env}
    is_named_apart = words[0] in ("--from", "--package", "-p" * (runner == "npx")) and len(words) > 2
    package, *arguments = words[is_named_apart:]
    if not (named := (_NPM if runner == "npx" else _PIP).fullmatch(package)):
        hint = f'Give a published package, as in "{runner} NAME", or the program itself.'
        raise UsageError(f"--server gives {runner} {package!r}, but a run has no network to fetch from", hint)
    if runner == "npx" and Path("node_modules/.bin", package).is_file():  # npx prefers the project's own
        own = command_line.launch(f"node_modules/.bin/{package}", suite, "--server").command
        return {"command": [*own, *arguments], **env}
    install, program = _of_npm(*named.groups()) if runner == "npx" else _of_pip(*named.groups())
    return {"install": install, "command": [program] * (not is_named_apart) + arguments, **env}


def _of_npm(package: str, wanted: str | None) -> tuple[JsonObject, str]:
    version, programs = registry.newest_npm(package, wanted or "latest")
    return {"npm": f"{package}@{version}"}, programs[0] if len(programs) == 1 else package.rpartition("/")[2]


def _of_pip(package: str, extras: str | None, wanted: str | None) -> tuple[JsonObject, str]:
    version = registry.newest_pip(package) if wanted in (None, "latest") else wanted
    return {"pip": f"{package}{extras or ''}=={version}"}, package
