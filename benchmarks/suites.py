"""Generated suites. A simple scenario is one prompt to dsh, one shell call and one answer."""

import re
import runpy
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from snapshot.base import jsonio
from snapshot.evidence.kinds import conversation
from snapshot.formats import chunks, log, names
from snapshot.suite import details, discover, inputs
from snapshot.suite.details import Details
from snapshot.suite.fixtures import Tree

SNAPSHOT = [sys.executable, "-m", "snapshot"]
ROOT = Path(__file__).parents[1]

_SUITE = "version: 1\ncompositions:\n  default: {preset: dsh, sidecars: digest}\n"
_WORD = "item-00000"
_MANIFEST = "version: 1\nprofile: acp\npermission: danger-full-access\n"
_LOG = "session.v4.jsonl"
_KINDS = (
    *("permission-allowed", "permission-rejected", "provider-error", "retry-then-success"),
    *("cancel-hung-stream", "cancel-goal-round", "one-child", "parallel-children"),
)


def template(root: Path) -> Path:
    """A suite of one scenario, with evidence from the real dsh."""
    folder = root / "template" / _WORD
    folder.mkdir(parents=True)
    (folder.parent / "suite.yml").write_text(_SUITE)
    (folder / "snapshot.yml").write_text(_MANIFEST + "header: {class: default, pin: true}\n")
    steps = [{"op": "initialize"}, {"op": "newSession"}, {"op": "prompt", "text": f"Print {_WORD}"}]
    (folder / "input.json").write_text(jsonio.pretty({"steps": steps}))
    arguments = jsonio.dumps({"command": f"echo {_WORD}", "description": "Print a word"})
    blocks = [
        {"type": "tool-call", "id": "call_1", "name": "bash", "arguments": arguments},
        {"type": "text", "text": f"Printed {_WORD}."},
    ]
    header = {"type": "session", "version": 4, "id": "{{session:1}}", "createdAt": 0, "isSeeded": False}
    replies = [
        {"type": "assistant/message", "data": {"stream": chunks.pack(chunks.reply([b]))}} for b in blocks
    ]
    (folder / _LOG).write_bytes(jsonio.lines([header, *replies]))
    return refreshed(folder.parent)


def refreshed(suite: Path) -> Path:
    command = [*SNAPSHOT, "refresh", "--suite", str(suite), "--out", str(suite.with_name("out"))]
    subprocess.run([*command, "--timeout", "600"], check=True, stdout=subprocess.DEVNULL)
    return suite


def unconfined(source: Path) -> Path:
    suite = Path(shutil.copytree(source, source.with_name("unconfined")))
    (suite / "suite.yml").write_text(_SUITE.replace("}", ", confine: off}"))
    return suite


def of_size(source: Path, count: int, name: str = "suite") -> Path:
    """The template's scenario `count` times, each with a word of its own."""
    suite = Path(shutil.copytree(source, source.with_name(f"{name}-{count}")))
    first = suite / "item-00001"
    _reworded(suite / _WORD, first, ("input.json", _LOG))
    (first / "snapshot.yml").write_text(_MANIFEST)
    own = [path.name for path in (refreshed(suite) / first.name).iterdir()]
    for number in range(2, count):
        _reworded(first, suite / f"item-{number:05}", own)
    # What a refresh of each would add, at the cost of two starts of dsh.
    for scenario in discover.load_suite(suite).scenarios.values():
        path = scenario.folder / names.DETAILS
        stored = jsonio.loads(path.read_bytes()) | {"inputs": inputs.of(Tree(suite), scenario)}
        path.write_text(jsonio.pretty(stored))
    return suite


def _reworded(source: Path, target: Path, files: Iterable[str]) -> None:
    target.mkdir()
    for name in files:
        (target / name).write_text((source / name).read_text().replace(source.name, target.name))


def _repeat(suite: Path, originals: list[Path], count: int) -> Path:
    """Copy these in turn until, with them, there are that many."""
    for number in range(len(originals), count):
        original = originals[number % len(originals)]
        shutil.copytree(original, original.with_name(f"{original.name}-{number}"))
    return suite


def mixed(source: Path, count: int) -> Path:
    """Two thirds are simple. The rest are shipped ones with permissions, errors, cancels and children."""
    suite = of_size(source, count - count // 3, "mixed")
    kinds = [Path(shutil.copytree(ROOT / "scenarios/acp" / name, suite / name)) for name in _KINDS]
    return _repeat(refreshed(suite), kinds, count // 3)


def of_example(root: Path, name: str, count: int) -> Path:
    """That example, with all its scenarios but the pins repeated."""
    suite = Path(shutil.copytree(ROOT / "examples" / name, root / name))
    scenarios = list(discover.load_suite(suite).scenarios.values())
    others = [one.folder for one in scenarios if not one.is_pin]
    return _repeat(suite, others, count - len(scenarios) + len(others))


def with_log_of(source: Path, megabytes: int) -> Path:
    """The template, with its last step repeated under new message ids until the log is this large."""
    suite = Path(shutil.copytree(source, source.with_name(f"log-{megabytes}")))
    path = suite / _WORD / _LOG
    *lines, end = path.read_text().splitlines(keepends=True)
    step = "".join(lines[-3:])
    with path.open("w") as file:
        file.writelines(lines)
        for number in range(megabytes * 1_000_000 // len(step)):
            file.write(re.sub(r"message:\d+", f"message:{100 + number}", step))
        file.write(end)
    told = conversation.render([log.parse(path.read_text(), _LOG)], Details(details.VERSION))
    path.with_name(names.CONVERSATION).write_text(told)
    return suite


def _own_agent(suite: Path, window: int = 0) -> Path:
    """An empty suite for the example agent. With `window`, it sends only its prompt and that many calls."""
    suite.mkdir()
    source = (ROOT / "examples/own-agent/agent.py").read_text()
    sent = "*self.history[:1], *self.history[1:][-2 * WINDOW :]]".replace("WINDOW", str(window))
    (suite / "agent.py").write_text(source.replace("*self.history]", sent) if window else source)
    shutil.copy(ROOT / "examples/own-agent/suite.yml", suite)
    return suite


def _tell(suite: Path, name: str, script: list[object], **manifest: object) -> None:
    """JSON is YAML too."""
    (suite / name).mkdir()
    (suite / name / "snapshot.yml").write_text(jsonio.dumps({"version": 1, "profile": "acp", **manifest}))
    (suite / name / "script.yml").write_text(jsonio.pretty(script))


def long_session(root: Path, calls: int, window: int = 0) -> Path:
    """One turn in which the example agent writes a file that many times. It has no evidence yet."""
    suite = _own_agent(root / f"long-{calls}-{window}", window)
    arguments = ({"path": "{{cwd}}/notes.txt", "content": f"Note {n}.\n" * 10} for n in range(calls))
    writes = [{"tool": "write_file", "arguments": one, "answer": "allow_once"} for one in arguments]
    header = {"class": "default", "pin": True}
    _tell(
        suite, "long", [{"prompt": "Take notes."}, *writes, "Done."], header=header, workspace={"final": True}
    )
    return suite


def of_classes(root: Path, count: int) -> Path:
    """That many header classes of one scenario each, for the example agent. They have no evidence yet."""
    suite = _own_agent(root / f"classes-{count}")
    for name in (f"class-{number}" for number in range(count)):
        _tell(suite, name, [{"prompt": "Say hi."}, "Hi."], header={"class": name, "pin": True})
    return suite


def of_coping_agent(root: Path) -> Path:
    """A composition for the sound agent of the tests, and one for each of its seeded faults."""
    suite, source = root / "coping", ROOT / "tests/support/coping_agent.py"
    suite.mkdir()
    shutil.copy(source, suite / "agent.py")
    fields = {
        "read": ["path"],
        "write": ["path", "content"],
        "edit": ["path", "old", "new"],
        "shell": ["command"],
    }
    sound = {
        "command": ["{{python}}", "-I", "-S", "{{suite}}/agent.py"],
        "env": {"OPENAI_BASE_URL": "{{modelUrl}}/v1", "OPENAI_API_KEY": "{{modelKey}}"},
        "tools": {
            verb: {"tool": verb, "arguments": {name: "{{" + name + "}}" for name in names}}
            for verb, names in fields.items()
        },
    }
    faults = runpy.run_path(str(source))["FAULTS"]
    seeded = {name.replace("_", "-"): {"extends": "sound", "env": {"FAULT": name}} for name in faults}
    (suite / "suite.yml").write_bytes(
        jsonio.encode({"version": 1, "compositions": {"sound": sound, **seeded}})
    )
    return suite
