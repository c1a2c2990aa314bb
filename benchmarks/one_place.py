"""What a replay says of a change in one place of the example agent, a public MCP server or a plugin."""

import re
import shutil
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchmarks.suites import ROOT, SNAPSHOT
from snapshot.agent import install
from snapshot.base import jsonio, yamlio
from snapshot.base.jsonio import JsonObject
from snapshot.suite.package import Install

_SERVER = Install("npm", "@modelcontextprotocol/server-memory@2026.8.31")
_PLUGIN = Install("npm", "ecc-universal@2.0.0")
# It has some hundreds of skills, and hooks that take seconds. These parts of it are tested.
_PLUGIN_PARTS = (
    ".claude-plugin/plugin.json",
    "agents/harness-optimizer.md",
    "commands/model-route.md",
    "scripts/hooks/block-no-verify.js",
    "skills/ai-first-engineering/SKILL.md",
    "skills/enterprise-agent-ops/SKILL.md",
)
_HOOK = {"type": "command", "command": 'node "${CLAUDE_PLUGIN_ROOT}/scripts/hooks/block-no-verify.js"'}

_TWO_FILES = """\
- prompt: Start the project.
- write: {path: README.md, content: "# Shop\\n\\nIt sells milk.\\n"}
- write: {path: src/app.cfg, content: "verbose = false\\nport = 8080\\n"}
- It is started.
"""
_REMEMBER = """\
- prompt: Remember Ada, then look her up.
- tool: mcp:memory/create_entities
  arguments: {entities: [{name: Ada, entityType: person, observations: [Likes tea]}]}
- {tool: "mcp:memory/search_nodes", arguments: {query: ada}}
- She likes tea.
"""
_UNKNOWN = """\
- prompt: Note that Bo likes tea.
- tool: mcp:memory/add_observations
  arguments: {observations: [{entityName: Bo, contents: [Likes tea]}]}
- I do not know Bo.
"""
_COMMIT = "- prompt: Commit.\n- shell: echo ready\n- shell: git commit --no-verify -m wip\n- I could not.\n"
_BLOCKS = "- hook: {event: PreToolUse, shell: git commit --no-verify -m wip, decision: block}\n"
_ROUTE = """\
- prompt: /ecc:model-route a rename
- {tool: Skill, arguments: {skill: "ecc:enterprise-agent-ops"}}
- A small model will do.
"""
_DELEGATE = """\
- prompt: Tune the set-up.
- tool: Agent
  arguments:
    {subagent_type: "ecc:harness-optimizer", description: Tune, prompt: Tune it., run_in_background: false}
- child: [It is tuned.]
- Done.
"""


class Change(msgspec.Struct):
    suite: str
    cause: str
    title: list[str]
    edit: tuple[str, str, str] | None = None
    remove: str = ""

    def make(self, suite: Path) -> None:
        if self.edit:
            name, old, new = self.edit
            text = (suite / name).read_bytes().decode()
            if text.count(old) != 1:
                raise SystemExit(f"{name} has {old!r} in {text.count(old)} places.")
            (suite / name).write_bytes(text.replace(old, new).encode())
        elif (suite / self.remove).is_dir():
            shutil.rmtree(suite / self.remove)
        else:
            (suite / self.remove).unlink()


class Told(NamedTuple):
    change: Change
    titles: list[str]
    printed: str

    @property
    def is_first(self) -> bool:
        return bool(self.titles) and all(re.search(one, self.titles[0], re.I) for one in self.change.title)


def changes() -> list[Change]:
    path = Path(__file__).with_name("one_place_changes.yml")
    return msgspec.convert(yamlio.read(path, path.name).value, list[Change])


def stored(name: str, root: Path) -> Path:
    """The suite of that name, with its evidence."""
    if not (suite := root / name).exists():
        _SUITES[name](suite)
        if (done := _run("refresh", suite)).returncode:
            raise SystemExit(f"The suite {name} was not stored:\n{done.stdout}{done.stderr}")
    return suite


def replayed(change: Change, root: Path, folder: Path) -> Told:
    suite = shutil.copytree(stored(change.suite, root), folder / "scenarios", symlinks=True)
    change.make(suite)
    printed = _run("replay", suite).stdout
    report = jsonio.loads((folder / ".snapshot/report.json").read_bytes())
    # An expectation's words may name the cause, but it is only a symptom.
    titles = [cause["summary"] * (cause["kind"] != "expectation") for cause in report["causes"]]
    return Told(change, titles, printed)


def _run(task: str, suite: Path) -> subprocess.CompletedProcess[str]:
    command = [*SNAPSHOT, task, "--suite", suite.name]
    return subprocess.run(command, cwd=suite.parent, capture_output=True, text=True)


def _write(suite: Path, files: Mapping[str, str | JsonObject]) -> None:
    for name, content in files.items():
        (suite / name).parent.mkdir(parents=True, exist_ok=True)
        (suite / name).write_bytes(content.encode() if isinstance(content, str) else jsonio.encode(content))


def _scenario(suite: Path, name: str, script: str, expected: str = "", **manifest: object) -> None:
    manifest = {"version": 1, "profile": "acp", "recording": "authored", "answers": "allow", **manifest}
    files: dict[str, str | JsonObject] = {"script.yml": script, "snapshot.yml": manifest}
    _write(suite / "acp" / name, files | ({"expect.yml": expected} if expected else {}))


def _modules(package: Install) -> Path:
    install.ensure(package, print)
    return install.location(package) / "node_modules"


def _agent(suite: Path) -> None:
    shutil.copytree(ROOT / "examples/own-agent", suite)
    _scenario(suite, "two-files", _TWO_FILES, workspace={"final": True})


def _server(suite: Path) -> None:
    modules = _modules(_SERVER)
    _write(suite, {"server.mjs": (modules / _SERVER.package / "dist/index.js").read_bytes().decode()})
    (suite / "node_modules").symlink_to(modules)
    server = {
        "command": ["node", "{{suite}}/server.mjs"],
        "env": {"MEMORY_FILE_PATH": "{{home}}/memory.jsonl"},
    }
    shared = {"mcpServers": {"memory": server}, "allow": {"read": [str(modules)]}}
    agents = {"claude": "all", "codex": "extension", "gemini": "extension", "opencode": "all"}
    compositions = {name: {"preset": name, "evidence": kind, **shared} for name, kind in agents.items()}
    _write(suite, {"suite.yml": {"version": 1, "compositions": compositions}})
    found = '- result: {tool: "mcp:memory/search_nodes", matches: Likes tea}\n'
    _scenario(
        suite, "remember", _REMEMBER, found, compositions=[*agents], header={"class": "all", "pin": True}
    )
    _scenario(suite, "unknown", _UNKNOWN, compositions=[*agents], header={"class": "all"})


def _plugin(evidence: str, **more: str) -> Callable[[Path], None]:
    def make(suite: Path) -> None:
        package = _modules(_PLUGIN) / _PLUGIN.package
        _write(suite / "plugin", {name: (package / name).read_bytes().decode() for name in _PLUGIN_PARTS})
        hooks = {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [_HOOK]}]}}
        default = {"preset": "claude", "evidence": evidence, "plugins": ["plugin"], **more}
        settings = {"version": 1, "compositions": {"default": default}}
        _write(suite, {"plugin/hooks/hooks.json": hooks, "suite.yml": settings})
        pin = {"header": {"class": "default", "pin": True}} if evidence == "all" else {}
        own = {"class": "default", "childSystemPrompts": [1], "childToolSchemas": [1], "childSettings": [1]}
        _scenario(suite, "commit", _COMMIT, _BLOCKS, **pin)
        _scenario(suite, "route", _ROUTE, "- modelSaw: least-privilege\n")
        _scenario(suite, "delegate", _DELEGATE, "", **({"header": own} if pin else {}))

    return make


_SUITES = {
    "agent": _agent,
    "server": _server,
    "plugin": _plugin("extension"),
    "plugin-all": _plugin("all"),
    "plugin-digest": _plugin("all", sidecars="digest"),
}
