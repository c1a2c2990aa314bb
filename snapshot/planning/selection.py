"""Which scenarios a command is about, and which of them this host and mode can run."""

import heapq
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from snapshot.agent import launcher
from snapshot.base.errors import FormatError, UsageError
from snapshot.base.shapes import suggestion
from snapshot.planning import changes
from snapshot.planning.options import Options
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario, Suite

_START_COST = 100  # starting an agent, measured in log lines


def named(suite: Suite, only: Iterable[str]) -> list[Scenario]:
    """Those that `--only` names, or all. A pattern that names none is a mistake, even beside others."""
    if not suite.scenarios:
        raise UsageError(f"{suite.root} holds no scenario", "Add one with `snapshot new NAME --prompt TEXT`.")
    chosen: set[str] = set()
    for pattern in only:
        found = matching(suite, pattern)
        if not found:
            known = [text for s in suite.scenarios.values() for text in _spellings(s)]
            hint = suggestion(pattern, known) or "`snapshot list` shows the keys."
            raise UsageError(f"--only {pattern} selects no scenario", hint)
        chosen.update(found)
    return [scenario for key, scenario in suite.scenarios.items() if key in chosen or not chosen]


def matching(suite: Suite, pattern: str) -> list[str]:
    if pattern in suite.scenarios:
        return [pattern]
    scenarios = suite.scenarios.values()
    found = [s.key for s in scenarios if any(fnmatchcase(text, pattern) for text in _spellings(s))]
    # A shell completes a folder's path, so take that too.
    path = Path(pattern).absolute()
    return found or [s.key for s in scenarios if pattern and path in (s.folder, s.root / s.source)]


def _spellings(scenario: Scenario) -> tuple[str, ...]:
    """Without the `@NAME` of one agent, a key or a name is that of all."""
    return scenario.key, scenario.source, scenario.key.rpartition("/")[2], scenario.name


def select(suite: Suite, options: Options) -> list[Scenario]:
    """The whole selection, before it is split into shards."""
    scenarios = named(suite, options.only)
    if options.platform:
        scenarios = [s for s in scenarios if (s.manifest.platform or "posix") == options.platform]
        if not scenarios:
            raise UsageError(
                f"--platform {options.platform} selects no scenario", "Check `platform` in snapshot.yml."
            )
    if options.last_failed:
        last = changes.read_history(Path(options.out), suite.root)
        scenarios = [s for s in scenarios if s.key in last and last[s.key].failed]
        if not scenarios:
            raise UsageError(
                f"--last-failed selects no scenario: none has failed in {options.out}", "Leave it out."
            )
    return scenarios


def shard(scenarios: list[Scenario], part: tuple[int, int] | None) -> list[Scenario]:
    """The I-th of N parts of near-equal cost. Only committed files count, so every machine splits alike."""
    if part is None:
        return scenarios
    costs = {scenario.key: _START_COST + _log_lines(scenario) for scenario in scenarios}
    loads = [(0, index) for index in range(1, min(part[1], len(scenarios)) + 1)]
    owner: dict[str, int] = {}
    for key in sorted(costs, key=lambda key: (-costs[key], key)):
        load, owner[key] = loads[0]
        heapq.heapreplace(loads, (load + costs[key], owner[key]))
    return [scenario for scenario in scenarios if owner[scenario.key] == part[0]]


def _log_lines(scenario: Scenario) -> int:
    tree, key = Tree(scenario.root), scenario.fixture_owner
    try:
        texts = [tree.text(f"{key}/{name}") for name in fixtures.inventory(tree, key)]
    except FormatError:
        return 0  # the guards will say why
    return sum(1 for text in texts for line in text.split("\n") if line.strip())


def skip_reason(scenario: Scenario, mode: Mode) -> str:
    if mode is Mode.RECORD:
        if scenario.manifest.recording != "live":
            return "authored, so never recorded"
        if scenario.retained:
            return "retained in an old session format, so never recorded"
        if scenario.borrows:
            return "borrows its fixture, so never recorded"
    return lacking(scenario.manifest.platform)


def require(platform: str) -> None:
    if problem := lacking(platform):
        raise UsageError(f"--platform {platform} {problem}", "Run it on a host that has it.")


@cache
def lacking(platform: str | None) -> str:
    """Why this host cannot run scenarios of this platform; empty if it can."""
    if platform == "posix" and os.name == "nt":
        return "needs a POSIX host, and this is Windows"
    return _pwsh_problem() if platform == "pwsh" else ""


def _pwsh_problem() -> str:
    program = shutil.which("pwsh")
    if program is None:
        return "needs PowerShell, and pwsh is not on PATH"
    with tempfile.TemporaryDirectory() as home:
        env = launcher.base_environment(os.environ, ["DOTNET_ROOT"], home, home)
        env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        probe = [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", "$true"]
        try:
            status = subprocess.run(probe, env=env, input=b"", capture_output=True, timeout=60).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            return f"needs PowerShell, and pwsh does not start: {error}"
    return f"needs PowerShell, and pwsh exits with status {status}" if status else ""
