"""A throw-away suite, and the `snapshot` command run on it as a user would run it."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import yaml

from snapshot.base import jsonio
from snapshot.formats import chunks
from tests.support import warm

ROOT = Path(__file__).parents[2]
AGENT = Path(__file__).with_name("agent.py")
TEST_AGENT = {
    "command": ["{{python}}", "-I", "-S", "{{suite}}/agent.py"],
    "env": {"OPENAI_BASE_URL": "{{modelUrl}}/v1", "OPENAI_API_KEY": "{{modelKey}}"},
    "confine": "off",  # many tests watch it from outside
}
START = [{"op": "initialize"}, {"op": "newSession"}]
WRITE = """
    - prompt: Note it.
    - text: I will.
      tool: write
      arguments: {path: "{{cwd}}/todo.txt", content: milk}
      answer: allow_once
    - Noted.
"""


def known(*rules):
    """For a composition whose agent breaks these on the way to what a test is about."""
    return {"known": [{"rule": rule} for rule in rules]}


def say(text):
    """One model reply."""
    return chunks.reply([{"type": "text", "text": text}])


def call(name, call_id="call_1", **arguments):
    return chunks.reply(
        [{"type": "tool-call", "id": call_id, "name": name, "arguments": json.dumps(arguments)}]
    )


def prompt(text):
    return {"op": "prompt", "text": text}


def fixture(replies, version=4, role=0):
    """A log that holds nothing but these replies. A dict among them is an event of its own."""
    parent = {"parentSession": "{{session:1}}"} if role else {}
    header = {"type": "session", "version": version, "id": f"{{{{session:{role + 1}}}}}", "createdAt": role}
    events = [
        r if isinstance(r, dict) else {"type": "assistant/message", "data": {"stream": chunks.pack(r)}}
        for r in replies
    ]
    return jsonio.lines([{**header, "cwd": "{{cwd}}", **parent, "isSeeded": False}, *events])


@dataclass
class Ran:
    status: int
    output: str  # stdout, then stderr
    out: Path

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_bytes())

    def scenario(self, name):
        return next(s for s in self.report["scenarios"] if name in (s["key"], s["key"].rpartition("/")[2]))

    def failure(self, name):
        """The scenario's first."""
        return self.scenario(name)["failures"][0]

    def passed(self):
        assert self.status == 0, self.output
        return self


class Project:
    """`composition` is merged over the test agent's, unless it names a preset."""

    def __init__(self, folder, **composition):
        self.folder = folder
        self.suite = folder / "scenarios"
        self.out = folder / ".snapshot"
        self.suite.mkdir(parents=True)
        (self.suite / "agent.py").write_bytes(AGENT.read_bytes())
        self.configure(**composition)

    def configure(self, **composition):
        default = composition if "preset" in composition else {**TEST_AGENT, **composition}
        (self.suite / "suite.yml").write_text(
            yaml.safe_dump({"version": 1, "compositions": {"default": default}})
        )

    def add(self, name, replies=None, steps=None, *, answers=(), override=None, files=None, **manifest):
        """The first scenario added is the pin. `steps` follow `initialize` and `newSession`."""
        first = not any(self.suite.rglob("snapshot.yml"))
        pin = {"header": {"class": "default", "pin": True}} if first else {}
        overridden = {} if override is None else {"replay": {"override": True}}
        if isinstance(answers, str):  # the manifest's, and not those of input.json
            manifest["answers"], answers = answers, ()
        manifest = {"version": 1, "profile": "acp", **pin, **overridden, **manifest}
        manifest = {key: value for key, value in manifest.items() if (key, value) != ("header", None)}
        contents = {"snapshot.yml": yaml.safe_dump(manifest), **(files or {})}
        if manifest["profile"] == "acp" and "script.yml" not in contents:
            script = {"steps": START + ([prompt("Go")] if steps is None else steps)}
            contents.setdefault(
                "input.json", json.dumps({**script, "permissionAnswers": [{"kind": k} for k in answers]})
            )
        if replies is not None:
            contents["session.v4.jsonl"] = fixture(replies)
        if override is not None:
            contents["replay.override.json"] = json.dumps(override)
        folder = self.suite / manifest["profile"] / name
        for path, content in contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder

    def tell(self, name, script, expect=None, *, files=None, **manifest):
        """A scenario in `script.yml`. Both texts may be indented."""
        texts = {"script.yml": script, "expect.yml": expect}
        told = {path: textwrap.dedent(text).lstrip("\n") for path, text in texts.items() if text is not None}
        return self.add(name, files={**told, **(files or {})}, **manifest)

    def mutate(self, old, new, path="agent.py"):
        """Change one place in the agent, or in another file of the suite."""
        text = (self.suite / path).read_bytes().decode()
        assert text.count(old) == 1, f"{old!r} occurs {text.count(old)} times in {path}"
        (self.suite / path).write_bytes(text.replace(old, new).encode())

    def wrapper(self):
        """A program that becomes the command which follows it."""
        return []

    def environment(self, env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
        return {**inherited, "PYTHONPATH": str(ROOT), **env}

    def start(self, *arguments, env=None, **options):
        """The running command, with its stderr joined to its stdout."""
        return subprocess.Popen(
            [*self.wrapper(), sys.executable, "-m", "snapshot", *map(str, arguments)],
            cwd=self.folder,
            env=self.environment(env or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **options,
        )

    def start_warm(self, *arguments, env=None):
        """The same, but forked where that can be. `warm.py` says which tests need `start` instead."""
        if not warm.suits(whole := self.environment(env or {})):
            return self.start(*arguments, env=env)
        return warm.start(list(map(str, arguments)), self.folder, whole, self.wrapper())

    def finish(self, process):
        try:
            output = process.communicate(timeout=300)[0]
        finally:
            process.kill()
        assert "Traceback" not in output.partition("agent stderr")[0], output
        return Ran(process.returncode, output, self.out)

    def run(self, *arguments, env=None):
        return self.finish(self.start_warm(*arguments, env=env))

    def run_printed(self, command):
        """Runs a command that a report offered."""
        program, *arguments = shlex.split(command)
        assert program == "snapshot", command
        return self.run(*arguments)

    def files(self):
        """Every file of the suite, to show that nothing has changed."""
        paths = (path for path in sorted(self.suite.rglob("*")) if path.is_file())
        return {path.relative_to(self.suite).as_posix(): path.read_bytes() for path in paths}


def example(folder, name):
    """A project whose suite is a copy of that example."""
    project = Project(folder)
    shutil.copytree(ROOT / "examples" / name, project.suite, dirs_exist_ok=True)
    return project
