"""The flags of the tasks. Values stay text here; `Options` and the scaffolding check them."""

import keyword
from typing import NamedTuple


class Flag(NamedTuple):
    name: str  # without dashes in front, it is a positional argument
    value: str  # what help calls its value; empty for a switch
    help: str
    repeats: bool = False

    @property
    def positional(self) -> bool:
        return not self.name.startswith("-")

    @property
    def parameter(self) -> str:
        word = self.name.lstrip("-").replace("-", "_")
        return f"{word}_" if keyword.iskeyword(word) else word


SUITE = Flag("--suite", "DIR", "The suite's root. Default: scenarios.")
OUT = Flag("--out", "DIR", "Where results and reports go. Default: .snapshot.")
ONLY = Flag("--only", "GLOB", "Select scenarios by key or name. Repeats.", True)
PLATFORM = Flag(
    "--platform", "NAME", "Select the posix or the pwsh scenarios, and fail if this host cannot run them."
)
JOBS = Flag("--jobs", "N", "Worker processes. Default: the usable cores, or 1 when recording.")
SHARD = Flag("--shard", "I/N", "Take the I-th of N parts of the selection.")
TIMEOUT = Flag("--timeout", "S", "Seconds allowed for each scenario. Default: 120.")
FRESH = Flag("--fresh", "", "Start a new agent process for each scenario.")
LAST_FAILED = Flag("--last-failed", "", "Select only what failed last time.")

SELECTING = SUITE, OUT, ONLY
STRICT = Flag("--strict", "", "Fail on warnings.")
FAIL_FAST = Flag("--fail-fast", "", "Start no more scenarios after a failure.")
CONFINING = (
    Flag("--confine", "", "Do not trust the suite: confine every run, and grant nothing that it asks for."),
    Flag("--allow-read", "PATH", "Show confined runs this file or folder too. Repeats.", True),
)
RUNNING = *SELECTING, PLATFORM, JOBS, TIMEOUT, STRICT, LAST_FAILED, FAIL_FAST, *CONFINING
WRITING = *RUNNING, SHARD._replace(help="Refused in this mode.")
INIT = (
    Flag("--preset", "PRESET", "A built-in agent, such as dsh."),
    Flag(
        "--command", "TEXT", "What starts your agent, as typed in this folder. With a preset, your own build."
    ),
    SUITE,
    Flag("--noxfile", "", "Also write noxfile.py."),
    Flag("--workflow", "", "Also write a GitHub Actions workflow."),
    Flag("--source", "URL", "The git URL or wheel that the workflow installs agent-snapshot from."),
)
NEW = (
    Flag("name", "NAME", "The scenario's name, in lower-kebab-case."),
    Flag("--prompt", "TEXT", "What the user asks. Repeats, for more turns.", True),
    Flag("--reply", "TEXT", "What the model answers. Give one for each --prompt.", True),
    Flag("--script", "FILE", "The whole story, to keep as the scenario's script.yml."),
    SUITE,
    Flag("--profile", "PROFILE", "acp, headless, sdk or web. Default: acp, if the agent has it."),
    Flag("--composition", "NAME", "The agent's entry in suite.yml. Default: default."),
    Flag("--class", "NAME", "The header class. The first scenario of a class becomes its pin."),
    Flag("--prompt-source", "KEY", "For a new class: the pin whose system prompt it shares."),
    Flag("--tools-source", "KEY", "For a new class: the pin whose tools it shares."),
    Flag("--workspace", "DIR", "The agent starts with the files that git would take from this folder."),
    Flag("--final", "", "Always so: the files that the agent leaves are compared."),
    Flag("--permission", "MODE", "Start with read-only, workspace-write or danger-full-access."),
    Flag(
        "--answer",
        "KIND",
        "In a live scenario: the next permission answer, such as allow_once. Repeats.",
        True,
    ),
    Flag("--platform", "NAME", "The host that it needs: posix or pwsh."),
)
