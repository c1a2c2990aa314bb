"""The guards before a mode writes, and on what it has staged."""

import pytest

from tests.suite.builder import (
    FIXTURE,
    PROMPT_FILE,
    SCHEMAS_FILE,
    START,
    WHOLE_SCRIPT,
    Builder,
    log,
    messages,
    schemas,
    system,
)

MODES = ("record", "refresh", "accept")
NEW = dict.fromkeys((FIXTURE, "stdout.expected.jsonl", "output.expected.json", PROMPT_FILE, SCHEMAS_FILE))
OVERRIDDEN = {"replay": {"override": True}}
TASK = {"profile": "headless", "input": {"task": "Hi"}}
FINAL = {"final": True}


@pytest.fixture
def suite(tmp_path):
    return Builder(tmp_path / "scenarios")


@pytest.mark.parametrize(
    ("files", "manifest", "ready"),
    [
        ({}, {}, "record accept"),
        ({"input.json": {"steps": START}}, {}, "record refresh accept"),
        ({"replay.override.json": WHOLE_SCRIPT}, OVERRIDDEN, "record refresh accept"),
        ({"replay.override.json": {"patches": []}}, OVERRIDDEN, "record accept"),
        ({}, {"profile": "headless"}, "accept"),
        ({}, TASK, "record accept"),
        ({"replay.override.json": WHOLE_SCRIPT}, TASK | OVERRIDDEN, "record refresh accept"),
        ({}, {"sessionFormat": {"version": 0, "coverage": ["packed-row"]}}, ""),
    ],
)
def test_modes_that_can_start_without_a_fixture(suite, files, manifest, ready):
    suite.pin("x", NEW | files, {"class": "x"}, workspace=FINAL, **manifest)
    for mode in MODES:
        missing = [] if mode in ready else ["x: owner Session fixture: missing parent session fixture"]
        assert messages(suite.inputs("x", mode)) == missing


@pytest.mark.parametrize("mode", MODES)
def test_outdated_evidence_does_not_stop_a_mode_that_rewrites_it(suite, mode):
    outdated = {
        FIXTURE: log(system("raw")),
        "stdout.expected.jsonl": "<<<",
        SCHEMAS_FILE: "",
        PROMPT_FILE: "",
    }
    suite.pin("x", outdated, {"class": "x", "childSystemPrompts": [1]})
    assert suite.check()
    assert suite.inputs("x", mode) == []


def test_record_can_replace_a_damaged_fixture(suite):
    suite.add("x", {FIXTURE: "<<<<<<< ours"})
    assert suite.inputs("x", "record") == []
    assert messages(suite.inputs("x", "refresh")) == [f"x/{FIXTURE}: session header contains invalid JSON"]


@pytest.mark.parametrize("mode", MODES)
def test_what_no_mode_can_fix_is_found_before_the_run(suite, mode):
    files = {"input.json": "{", "replay.override.json": 1, "session.0.jsonl": "", "a.expected.txt": ""}
    suite.add("x", NEW | files, **OVERRIDDEN)
    assert sorted(fault.file for fault in suite.inputs("x", mode)) == sorted(f"x/{name}" for name in files)


def test_staged_files_complete_a_new_scenario(suite):
    suite.pin("x", NEW, {"class": "x"}, workspace=FINAL)
    new = {FIXTURE: log(), "stdout.expected.jsonl": "{}\n", PROMPT_FILE: "a\n", SCHEMAS_FILE: schemas("a")}
    staged = {f"x/{name}": text.encode() for name, text in (new | {"workspace.expected/a/b": ""}).items()}
    assert suite.check(staged) == []
    staged[f"x/{FIXTURE}"] = log().replace("{{system}}", "raw").encode()
    assert messages(suite.check(staged)) == [f"x/{FIXTURE} carries an unscrubbed system prompt"]


def test_a_staged_workspace_replaces_the_one_on_disk(suite):
    suite.add("x", {"workspace.expected/.empty": "", "workspace.expected/a": ""}, workspace=FINAL)
    assert suite.check({"x/workspace.expected/.empty": b""}) == []


def test_a_staged_duplicate_sidecar_is_the_newcomers_fault(suite):
    suite.pin("acp/new", header={"class": "new"})
    [fault] = suite.check({f"acp/new/{PROMPT_FILE}": b"Prompt of acp/pin.\n"})
    assert fault.key == "acp/new"
