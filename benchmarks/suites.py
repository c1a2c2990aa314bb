"""Generated suites of simple dsh scenarios: one prompt, one shell call, one answer."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from snapshot.base import jsonio
from snapshot.session import chunks, names

SNAPSHOT = [sys.executable, "-m", "snapshot"]

_WORD = "item-00000"
_MANIFEST = "version: 1\nprofile: acp\npermission: danger-full-access\n"
_LOG = "session.v4.jsonl"


def template(root: Path) -> Path:
    """A suite of one scenario, with evidence from the real dsh."""
    folder = root / "template" / _WORD
    folder.mkdir(parents=True)
    (folder.parent / "suite.yml").write_text(
        "version: 1\ncompositions:\n  default: {preset: dsh, sidecars: digest}\n"
    )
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
    refresh = [*SNAPSHOT, "refresh", "--suite", str(folder.parent), "--out", str(root / "out")]
    subprocess.run(refresh, check=True, stdout=subprocess.DEVNULL)
    return folder.parent


def of_size(source: Path, count: int) -> Path:
    """The template's scenario `count` times, each with a word of its own."""
    suite = Path(shutil.copytree(source, source.with_name(f"suite-{count}")))
    own = ("input.json", _LOG, names.STDOUT, names.DETAILS)
    texts = {name: (source / _WORD / name).read_text() for name in own}
    for number in range(1, count):
        folder = suite / f"item-{number:05}"
        folder.mkdir()
        for name, text in {**texts, "snapshot.yml": _MANIFEST}.items():
            (folder / name).write_text(text.replace(_WORD, folder.name))
    return suite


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
    return suite
