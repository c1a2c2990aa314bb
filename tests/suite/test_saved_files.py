"""Files as editors, formatters and other systems save them."""

import codecs
import json

import pytest

from snapshot.base import limits
from tests.suite.builder import FIXTURE, PROMPT_FILE, SCHEMAS_FILE, WHOLE_SCRIPT, Builder, log, messages

SIDECARS = (PROMPT_FILE, SCHEMAS_FILE)


@pytest.fixture
def suite(tmp_path):
    built = Builder(tmp_path / "my süite 北")
    built.add("grüppe 1/ein fall", {"replay.override.json": WHOLE_SCRIPT}, replay={"override": True})
    return built


@pytest.mark.parametrize(
    ("change", "spared"),
    [
        pytest.param(lambda data: codecs.BOM_UTF8 + data, (), id="bom"),
        pytest.param(lambda data: data.replace(b"\n", b"\r\n"), (), id="crlf"),
        pytest.param(lambda data: b"\n" + data.replace(b"\n", b"\n \n"), SIDECARS, id="blank-lines"),
        pytest.param(lambda data: data.rstrip(), SIDECARS, id="no-final-newline"),
    ],
)
def test_the_result_is_that_of_the_clean_files(suite, change, spared):
    clean = suite.load()
    for path in suite.root.rglob("*"):
        if path.is_file() and path.name not in spared:
            path.write_bytes(change(path.read_bytes()))
    assert suite.load() == clean
    assert suite.check() == []


def test_litter_is_ignored(suite):
    clean = suite.load()
    litter = [
        ".DS_Store",
        "Thumbs.db",
        "snapshot.yml~",
        f"._{FIXTURE}",
        f"#{PROMPT_FILE}#",
        ".input.json.swp",
    ]
    for folder in ("", "acp", "acp/plain", "emptied"):
        suite.write(
            dict.fromkeys([*litter, "stdout.expected.jsonl~", "stdout.expected.jsonl.bak"], b"\xff"), folder
        )
    assert suite.load() == clean
    assert suite.check() == []


@pytest.mark.parametrize("name", SIDECARS)
def test_a_trimmed_sidecar_names_the_newline(suite, name):
    path = suite.root / "acp/pin" / name
    path.write_bytes(path.read_bytes().rstrip())
    [fault] = suite.check()
    assert "final newline" in fault.hint


@pytest.mark.parametrize("name", [FIXTURE, "stdout.expected.jsonl"])
def test_pretty_printed_jsonl_names_the_cause(suite, name):
    suite.write(
        {name: "\n".join(json.dumps(json.loads(line), indent=2) for line in log().split())}, "acp/plain"
    )
    [fault] = suite.check()
    assert "Each line must be one whole JSON" in fault.hint


@pytest.mark.parametrize(("encoding", "cause"), [("utf-16", "is UTF-16"), ("latin-1", "is not UTF-8")])
def test_other_encodings_are_named(suite, encoding, cause):
    names = ["input.json", FIXTURE, "stdout.expected.jsonl", *SIDECARS]
    suite.write(dict.fromkeys(names, "é".encode(encoding)), "acp/pin")
    found = suite.check()
    assert sorted(fault.file for fault in found) == sorted(f"acp/pin/{name}" for name in names)
    assert all(cause in fault.message for fault in found)
    suite.write(dict.fromkeys(["suite.yml", "acp/pin/snapshot.yml"], "é".encode(encoding)))
    assert suite.refusal().count(cause) == 2


def test_size_limit(suite):
    def inflate(name):
        with (suite.root / "acp/plain" / name).open("wb") as file:
            file.truncate(limits.CONFIG_BYTES + 1)

    inflate("input.json")
    assert messages(suite.check()) == ["acp/plain/input.json: larger than the file size limit of 16 MiB"]
    inflate("snapshot.yml")
    assert "snapshot.yml: larger than the file size limit of 16 MiB" in suite.refusal()


def test_a_folder_in_place_of_a_file(suite):
    suite.write({"input.json": None, "input.json/a": ""}, "acp/plain")
    assert messages(suite.check()) == ["acp/plain/input.json: not a regular file"]
