"""Which files a folder holds, whose fixtures they are, and the workspace."""

import pytest

from snapshot.base import limits
from tests.suite.builder import FIXTURE, PROMPT_FILE, SCHEMAS_FILE, Builder, log, messages, schemas

RETAINED = {"sessionFormat": {"version": 4, "coverage": ["multi-hop"]}}
FINAL = {"workspace": {"final": True}}
HEADLESS = {"profile": "headless"}
OVERRIDE = "x: replay override presence: x/replay.override.json presence must match `overridden`"
CHILD = {"session.1.v4.jsonl": log(role=1)}


@pytest.fixture
def suite(tmp_path):
    return Builder(tmp_path / "scenarios")


def declaring(**header):
    return {"header": {"class": "default", **header}}


@pytest.mark.parametrize(
    ("files", "manifest"),
    [
        ({}, {"scenario": "x"}),
        ({}, HEADLESS),
        ({"stdout.expected.windows.jsonl": "", "notes.md": "", "stdout.expected.jsonl.orig": "<<<"}, {}),
        (
            {"session.v3.jsonl": log(version=3) + "never read", "session.1.v3.jsonl": log(version=3, role=1)},
            {},
        ),
        ({"writer.expected.jsonl": log()}, RETAINED),
        ({"workspace.expected/.empty": ""}, FINAL),
        ({"workspace.expected/a/.empty": "", "workspace/input.json": ""}, FINAL),
    ],
)
def test_valid_folders(suite, files, manifest):
    suite.add("x", files, **manifest)
    assert suite.check() == []


@pytest.mark.parametrize(
    ("files", "manifest", "message"),
    [
        ({"snapshot.yml": None}, {}, "x/snapshot.yml is missing, so the folder is an orphan"),
        ({"input.json": None}, {}, "x/input.json is missing"),
        ({"input.json": {}}, {}, "x/input.json: input.steps must be a non-empty list"),
        ({"stdout.expected.jsonl": None}, {}, "x/stdout.expected.jsonl is missing"),
        ({"stdout.expected.jsonl": "{}\nhello"}, {}, "x/stdout.expected.jsonl:2: invalid JSON"),
        ({"stdout.expected.windows.jsonl": "{"}, {}, "x/stdout.expected.windows.jsonl:1: invalid JSON"),
        ({}, {"scenario": "y"}, 'x: manifest.scenario "y" must equal the folder\'s name'),
        ({}, {"session": {"source": f"../acp/pin/{FIXTURE}"}}, "x: ACP scenarios own their session"),
        ({"replay.override.json": []}, {}, OVERRIDE),
        ({}, {"replay": {"override": True}}, OVERRIDE),
        ({PROMPT_FILE: "a\n"}, {}, f"x/{PROMPT_FILE} presence must match snapshot-source ownership"),
        ({SCHEMAS_FILE: schemas("a")}, {}, f"x/{SCHEMAS_FILE} presence must match snapshot-source ownership"),
        *(
            (CHILD | files, manifest, f"x: child {label} sidecars must match `pins{field}`")
            for label, field, name in (
                ("tool-schema", "ChildToolSchemas", "tool-schemas.1.expected.json"),
                ("system-prompt", "ChildSystemPrompts", "system-prompt.1.expected.md"),
            )
            for files, manifest in (({name: ""}, {}), ({}, declaring(**{"c" + field[1:]: [1]})))
        ),
        ({"input.json": {}}, HEADLESS, "x: executable input metadata is ACP-only"),
        ({"stdout.expected.jsonl": ""}, HEADLESS, "x: ACP transcript outside ACP"),
        ({"stdout.expected.windows.jsonl": ""}, HEADLESS, "x: ACP transcript outside ACP"),
        ({"output.expected.json": None}, HEADLESS, "x/output.expected.json is missing"),
        ({"output.expected.json": "{"}, HEADLESS, "x/output.expected.json: invalid JSON"),
        ({"output.expected.json": {}}, {}, "x/output.expected.json belongs only to a headless scenario"),
        ({"result.expected.json": {}}, {}, "x/result.expected.json is not one of this scenario's sdk wire"),
        ({"stderr.expected.txt": ""}, {}, "x/stderr.expected.txt is not compared with anything"),
        ({FIXTURE: None}, {}, "x: owner Session fixture: missing parent session fixture"),
        ({FIXTURE: None} | CHILD, {}, "x: missing parent session fixture"),
        ({"session.v0.jsonl": ""}, {}, "x: invalid session fixture name: session.v0.jsonl"),
        ({"session.2.v4.jsonl": log(role=2)}, {}, "x: session fixture roles must be contiguous"),
        ({"session.v2.jsonl": log(version=3)}, {}, "x/session.v2.jsonl: filename declares Session format v2"),
        ({"session.jsonl": "\n"}, {}, "x/session.jsonl: session fixture is empty"),
        ({}, RETAINED, "x: native writer oracle inventory"),
        ({"writer.expected.jsonl": log()}, {}, "x: native writer oracle inventory"),
        ({"writer.expected.jsonl": log()} | CHILD, RETAINED, "x: native writer oracle inventory"),
        ({"writer.expected.jsonl": "[]"}, RETAINED, "x/writer.expected.jsonl: session snapshot must start"),
        (
            {"writer.expected.jsonl": log()},
            {"sessionFormat": {"version": 3, "coverage": ["multi-hop"]}},
            "x: selected Session generation v4 does not match expected v3",
        ),
        ({}, FINAL, "x: final workspace presence"),
        ({"workspace.expected/a": ""}, {}, "x: final workspace presence"),
        ({"workspace.expected/.DS_Store": ""}, FINAL, "x: empty workspace marker"),
        ({"workspace.expected/.empty": "", "workspace.expected/a": ""}, FINAL, "x: empty workspace marker"),
        ({"workspace": ""}, {}, "x/workspace must be a folder, not a link or a file"),
    ],
)
def test_faulty_folders(suite, files, manifest, message):
    suite.add("x", files, **manifest)
    [fault] = suite.check()
    assert fault.message.startswith(message)
    assert fault.key == "x"


def test_all_faults_come_in_one_pass_with_file_and_line(suite):
    broken = {
        "input.json": {"steps": [{"op": "cancel"}, 1]},
        "stdout.expected.jsonl": "\n\n}",
        FIXTURE: log() + "x",
    }
    suite.add("x", broken | {"session.V2.jsonl": "", "session-old.jsonl": ""})
    assert sorted((fault.file, fault.line) for fault in suite.check()) == [
        ("x/input.json", 0),
        ("x/input.json", 0),
        ("x/session-old.jsonl", 0),
        ("x/session.V2.jsonl", 0),
        (f"x/{FIXTURE}", 5),
        ("x/stdout.expected.jsonl", 3),
    ]


def test_orphan_hints(suite):
    suite.write({"a/snapshot.yaml": "", "b/workspace/snapshot.yml": "", "tools/agent.py": ""})
    assert [fault.hint for fault in suite.check()] == [
        "Rename snapshot.yaml to snapshot.yml.",
        "A scenario cannot be named `workspace`. Rename its folder.",
    ]


@pytest.mark.parametrize(
    ("files", "manifest", "expected"),
    [
        ({}, {}, []),
        ({"notifications.expected.jsonl": "{}\n", "result.expected.json": {}}, {}, []),
        ({"result.expected.json": {}}, {}, ["x/notifications.expected.jsonl is missing"]),
        (
            {"result.expected.json": {}, "writer.expected.jsonl": log()},
            RETAINED,
            ["x/notifications.current.expected.jsonl is missing"],
        ),
    ],
)
def test_sdk_wire_files_come_as_a_pair(suite, files, manifest, expected):
    suite.pin("x", files, profile="sdk", composition="native", **manifest)
    assert messages(suite.check()) == expected


@pytest.mark.parametrize(
    ("source", "files", "expected"),
    [
        (f"../acp/plain/{FIXTURE}", {}, []),
        ("../acp/plain/session.v3.jsonl", {}, []),
        (f"../acp/plain/{FIXTURE}", {FIXTURE: log()}, ["x: borrower must not own a Session fixture"]),
        ("../acp/plain/session.jsonl", {}, ["x: session source acp/plain/session.jsonl does not exist"]),
        ("../acp/plain/input.json", {}, ["x: session source must name a corpus owner"]),
        ("../.hidden/session.jsonl", {}, ["x: session source must name a corpus owner"]),
        ("../../session.jsonl", {}, ["x: session source must name a corpus owner"]),
        (f"../borrower/{FIXTURE}", {}, ["x: session source cannot chain through a borrower"]),
    ],
)
def test_borrowed_fixtures(suite, source, files, expected):
    suite.write(
        {"acp/plain/session.v3.jsonl": log(version=3), ".hidden/session.jsonl": "", "../session.jsonl": ""}
    )
    suite.add("borrower", session={"source": f"../acp/pin/{FIXTURE}"}, **HEADLESS)
    suite.add("x", files, session={"source": source}, **HEADLESS)
    assert messages(suite.check()) == expected
    assert messages(suite.inputs("x", "refresh")) == expected


@pytest.mark.parametrize(
    ("target", "leaves"),
    [
        ("../file", False),
        ("absent", False),
        ("link", False),
        ("up/file", False),
        ("../../input.json", True),
        ("../../workspace/file", True),
        ("up/../workspace/file", True),
        ("/absent", True),
    ],
)
def test_seeded_links_stay_in_the_workspace(suite, target, leaves):
    suite.add("x", {"workspace/file": ""})
    suite.link("x/workspace/sub/up", "..")
    suite.link("x/workspace/sub/link", target)
    assert messages(suite.check()) == ["x/workspace/sub/link is a symlink that leaves the workspace"] * leaves


@pytest.mark.parametrize("name", ["workspace", "workspace.expected"])
def test_workspaces_are_real_folders(suite, name):
    suite.add("x", **(FINAL if name.endswith("expected") else {}))
    suite.link(f"x/{name}", "../acp")
    assert messages(suite.check()) == [f"x/{name} must be a folder, not a link or a file"]


def test_workspace_entry_limit(suite, monkeypatch):
    monkeypatch.setattr(limits, "WORKSPACE_ENTRIES", 2)
    suite.add("x", {"workspace/a/b": "", "workspace/c": ""})
    assert messages(suite.check()) == ["x/workspace is past the workspace limit of 2 entries"]


def test_evidence_cannot_link_out_of_the_suite(suite):
    suite.add("x", {"stdout.expected.jsonl": None, "../../frames": "{}"})
    suite.link("x/stdout.expected.jsonl", "../../frames")
    assert messages(suite.check()) == ["x/stdout.expected.jsonl: a link that leads outside the suite"]
