"""Small suites on disk, valid until a test breaks one thing."""

import json

import pytest
import yaml

from snapshot.base import jsonio, yamlio
from snapshot.base.errors import UsageError
from snapshot.base.shapes import InvalidFile
from snapshot.evidence import guards
from snapshot.formats import sidecars
from snapshot.suite.config import parse_config
from snapshot.suite.discover import load_suite
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import parse_manifest
from snapshot.suite.scenario import Mode
from snapshot.suite.steps import read_input

SUITE = """\
version: 1
compositions:
  default: {command: [agent], setups: {old-files: [touch, a]}}
  native: {command: [agent], log: dsh}
"""
START = [{"op": "initialize"}, {"op": "newSession"}]
STEPS = {"steps": [*START, {"op": "prompt", "text": "Hi"}]}
PIN = {"class": "default", "pin": True}
FINISH = {"type": "finish", "reason": {"kind": "stop"}}
WHOLE_SCRIPT = [{"kind": "chunks", "chunks": [FINISH]}]
PROMPT_FILE, SCHEMAS_FILE = "system-prompt.expected.md", "tool-schemas.expected.json"
FIXTURE = "session.v4.jsonl"


def system(text="{{system}}"):
    return {"type": "system/message", "data": {"message": {"content": [{"type": "text", "text": text}]}}}


def request(reason="initial", **header):
    header = {"config": {"model": "m"}, "tools": "{{tools}}", **header}
    return {"type": "request/header", "data": {"header": header, "reason": reason}}


def reply(*chunks):
    stream = [{"type": "chunk", "time": 0, "chunk": chunk} for chunk in chunks or [FINISH]]
    return {"type": "assistant/message", "data": {"turn": 1, "step": 1, "stream": stream}}


def log(*events, version=4, role=0):
    """The text of a fixture; with no events, one finished call."""
    header = {"type": "session", "version": version, "id": f"{{{{session:{role + 1}}}}}", "createdAt": 0}
    header |= {"isSeeded": False} | ({"parentSession": "{{session:1}}"} if role else {})
    return jsonio.lines([header, *(events or (system(), request(), reply()))]).decode()


def turn(*more):
    return log(system(), request(), reply(), *more)


def schemas(*names):
    return sidecars.write_schemas([[{"name": name}] for name in names])


class Builder:
    """Starts with the pin `acp/pin` and the plain member `acp/plain`."""

    def __init__(self, root):
        self.root = root
        self.write({"suite.yml": SUITE})
        self.pin("acp/pin")
        self.add("acp/plain")

    def write(self, files, folder=""):
        """None deletes a file; what is not text or bytes is written as JSON."""
        for name, content in files.items():
            path = self.root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink(missing_ok=True)
                continue
            text = content if isinstance(content, str | bytes) else json.dumps(content)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def link(self, name, target):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.symlink_to(target)
        except OSError:
            pytest.skip("this account cannot make symlinks")

    def add(self, key, files=None, **manifest):
        manifest = {"version": 1, "profile": "acp"} | manifest
        own = {"snapshot.yml": yaml.safe_dump(manifest, sort_keys=False)}
        if "session" not in manifest:
            own[FIXTURE] = log()
        if manifest["profile"] == "acp":
            own |= {"input.json": STEPS, "stdout.expected.jsonl": '{"id":1}\n'}
        elif "composition" not in manifest:
            own["output.expected.json"] = {"stdout": "", "exitStatus": 0}
        self.write(own | (files or {}), key)

    def pin(self, key, files=None, header=None, **manifest):
        header = PIN | (header or {})
        own = {
            PROMPT_FILE: None if "systemPromptSource" in header else f"Prompt of {key}.\n",
            SCHEMAS_FILE: None if "toolSchemasSource" in header else schemas(key),
        }
        self.add(key, own | (files or {}), header=header, **manifest)

    def load(self):
        return load_suite(self.root)

    def refusal(self):
        with pytest.raises(UsageError) as caught:
            self.load()
        return caught.value.message

    def check(self, staged=None):
        suite, tree = self.load(), Tree(self.root, staged)
        found = [f for one in suite.scenarios.values() for f in guards.check_scenario(suite, one, tree)]
        found += guards.check_suite(suite, tree)
        assert all(fault.hint and fault.key and fault.file for fault in found)
        return found

    def inputs(self, key, mode):
        suite = self.load()
        return guards.check_inputs(suite, suite.scenarios[key], Tree(self.root), Mode(mode))


def messages(faults):
    return [fault.message for fault in faults]


def manifest_of(text):
    return parse_manifest(yamlio.parse(text, "snapshot.yml"))


def config_of(text):
    return parse_config(yamlio.parse(text, "suite.yml"))


def input_of(value):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return read_input(Tree(None, {"a/input.json": data}), "a")


def faults(parse, source):
    with pytest.raises(InvalidFile) as caught:
        parse(source)
    return list(caught.value.faults)
