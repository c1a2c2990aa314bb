"""Bugs of released agents, each with the release that mended it. No scenario here has an expectation."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import agents
from benchmarks.suites import SNAPSHOT
from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject

_CLAUDE: JsonObject = {
    "preset": "claude",
    "command": ["claude"],
    "args": {"headless": ["--print", "--", "{{task}}"]},
    "model": "claude-sonnet-4-5",
    "scrub": {"cch": r" cch=(\w+);"},
}
_PI_MODEL = {
    "id": "m",
    "name": "m",
    "reasoning": False,
    "input": ["text"],
    "contextWindow": 100000,
    "maxTokens": 4096,
    "cost": dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0),
}
_PI_PROVIDER = {"api": "openai-completions", "baseUrl": "{{modelUrl}}/v1", "apiKey": "{{modelKey}}"}
_PI: JsonObject = {
    "command": ["pi", "--provider", "snapshot", "--model", "m"],
    "args": {"headless": ["--print", "{{task}}"]},
    "env": {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"},
    "home": {".pi/agent/models.json": {"providers": {"snapshot": {**_PI_PROVIDER, "models": [_PI_MODEL]}}}},
    "tools": {
        "edit": {
            "tool": "edit",
            "arguments": {"path": "{{path}}", "oldText": "{{old}}", "newText": "{{new}}"},
        }
    },
}
_SERVER = Path(__file__).with_name("paged_server.py")


@dataclass(frozen=True)
class Bug:
    package: str  # on npm
    broken: str
    mended: str
    rules: tuple[str, ...]
    composition: JsonObject
    script: str
    files: Mapping[str, bytes] = field(default_factory=dict)
    profile: str = "headless"
    is_explored: bool = True  # whether a built-in story of `explore` can show it

    def _suite(self, version: str) -> bytes:
        own = {"install": {"npm": f"{self.package}@{version}"}, "profiles": [self.profile]}
        return jsonio.encode({"version": 1, "compositions": {"default": self.composition | own}})

    def explored(self, version: str, root: Path) -> JsonObject:
        """The report of `explore` on a suite with no scenario."""
        (root / "suite").mkdir()
        (root / "suite/suite.yml").write_bytes(self._suite(version))
        return agents.explore(root / "out", "--suite", str(root / "suite"))

    def first_refresh(self, version: str, root: Path) -> JsonObject:
        """Its report."""
        folder = root / "suite" / "story"
        (folder / "workspace").mkdir(parents=True)
        shutil.copy(_SERVER, folder.parent)
        manifest = {"profile": self.profile, "header": {"class": "default", "pin": True}}
        written = {
            "../suite.yml": self._suite(version),
            "snapshot.yml": jsonio.encode({"version": 1, **manifest, "workspace": {"final": True}}),
            "script.yml": self.script.encode(),
            **{f"workspace/{name}": data for name, data in self.files.items()},
        }
        for name, data in written.items():
            (folder / name).write_bytes(data)
        command = [*SNAPSHOT, "refresh", "--suite", "suite", "--out", "out"]
        done = subprocess.run(command, cwd=root, capture_output=True, text=True)
        if done.returncode > 1:
            raise SystemExit(f"{self.package}@{version} could not be run:\n{done.stdout}{done.stderr}")
        return dict(jsonio.loads((root / "out" / "report.json").read_bytes()))


BUGS = (
    Bug(
        "@mariozechner/pi-coding-agent",
        "0.30.2",
        "0.31.1",
        ("edit-finds-text", "edit-keeps-line-ends"),
        _PI,
        r"""
        - prompt: Edit the lists.
        - edit: {path: a.txt, old: "two\nthree", new: "2\n3"}
        - edit: {path: b.txt, old: two, new: "two\nand a half"}
        - Done.
        """,
        dict.fromkeys(("a.txt", "b.txt"), b"one\r\ntwo\r\nthree\r\n"),
    ),
    Bug(
        "@anthropic-ai/claude-code",
        "2.1.87",
        "2.1.89",
        ("edit-as-asked",),
        _CLAUDE | {"args": {"headless": ["--print", "--permission-mode", "acceptEdits", "--", "{{task}}"]}},
        r"""
        - prompt: Write the address.
        - write: {path: address.md, content: "Street  \nTown\n"}
        - Done.
        """,
        is_explored=False,
    ),
    Bug(
        "@anthropic-ai/claude-code",
        "2.1.91",
        "2.1.92",
        ("text-not-blank",),
        _CLAUDE,
        r"""
        - prompt: Read the list.
        - {reasoning: I should read it., text: "\n\n", read: a.txt}
        - It has one entry.
        """,
        {"a.txt": b"one\n"},
    ),
    Bug(
        "@anthropic-ai/claude-code",
        "2.1.143",
        "2.1.144",
        ("mcp-tool-offered",),
        _CLAUDE | {"mcpServers": {"shelf": {"command": ["{{python}}", "{{suite}}/" + _SERVER.name]}}},
        """
        - prompt: What can you do?
        - I can find and lend books.
        """,
        is_explored=False,
    ),
    Bug(
        "@google/gemini-cli",
        "0.52.0",
        "0.72.0",
        ("call-has-result",),
        {"preset": "gemini"},
        """
        - prompt: Write three files.
        - calls:
            - {write: {path: a.txt, content: a}, answer: allow_once}
            - {write: {path: b.txt, content: b}, answer: pending}
            - {write: {path: c.txt, content: c}}
        - prompt: Never mind.
        - All right.
        """,
        profile="acp",
    ),
)
