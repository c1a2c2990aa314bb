"""What fixtures and sidecars hold."""

import json

import pytest

from snapshot.formats import sidecars
from tests.suite.builder import (
    FIXTURE,
    PROMPT_FILE,
    SCHEMAS_FILE,
    WHOLE_SCRIPT,
    Builder,
    log,
    messages,
    reply,
    request,
    schemas,
    system,
    turn,
)

UUID = "0b9c7c9e-1111-4222-8333-444455556666"
UNFINISHED = log(system(), request(), reply({"type": "block-start", "index": 0, "blockType": "text"}))
TWO_PROMPTS = sidecars.write_prompts(["a", "b"])
CHILD_PROMPT, CHILD_SCHEMAS = "system-prompt.1.expected.md", "tool-schemas.1.expected.json"
CARRIES = "x: a pinning fixture must carry exactly its declared"
COUNT = "x: unexpected request/header count"
RETAINED = {"version": 4, "coverage": ["multi-hop"]}


@pytest.fixture
def suite(tmp_path):
    return Builder(tmp_path / "scenarios")


def failed(code, **source):
    return {"type": "tool/result", "data": {"error": {"code": code}, "message": {"source": source}}}


STORAGE = [
    (
        turn(failed("UNKNOWN_TOOL", callId="c1"), failed("UNKNOWN_TOOL")),
        5,
        "contains UNKNOWN_TOOL: c1, <missing callId>",
    ),
    (
        turn(failed("OTHER"), failed("SANDBOX_UNAVAILABLE", callId="c1")),
        6,
        "contains SANDBOX_UNAVAILABLE: c1",
    ),
    (turn({"type": "note", "data": "/private{{cwd}}/a"}), 5, "carries a non-canonical macOS cwd token"),
    (log(system("Be brief."), request()), 2, "carries an unscrubbed system prompt"),
    (log(system(), request(tools=[{"name": "a"}])), 3, "carries unscrubbed tool schemas"),
    (log(request(), system()), 2, "has a request/header with no preceding system/message"),
]


@pytest.mark.parametrize(("text", "line", "finding"), STORAGE, ids=[case[2] for case in STORAGE])
@pytest.mark.parametrize("name", [FIXTURE, "session.1.v4.jsonl", "writer.expected.jsonl"])
def test_stored_form_of_every_log_of_a_retained_scenario(suite, name, text, line, finding):
    clean = {
        "session.1.v4.jsonl": log(role=1),
        "writer.expected.jsonl": log(),
        "writer.1.expected.jsonl": log(role=1),
    }
    suite.add("x", clean | {name: text}, sessionFormat=RETAINED)
    assert [(fault.message, fault.line) for fault in suite.check()] == [(f"x/{name} {finding}", line)]


def test_old_generations_keep_the_prompt_in_the_header(suite):
    suite.add("x", {FIXTURE: None, "session.v2.jsonl": log(request(system="Be brief."), version=2)})
    assert messages(suite.check()) == ["x/session.v2.jsonl carries an unscrubbed system prompt"]


def test_a_raw_id_in_any_role_is_found(suite):
    suite.add(
        "x", {"session.1.v4.jsonl": log({"type": "goal/change", "data": {"id": f"goal-{UUID}"}}, role=1)}
    )
    [fault] = suite.check()
    assert (fault.message, fault.file, fault.line) == (
        "x: identity redaction fixed point",
        "x/session.1.v4.jsonl",
        2,
    )


@pytest.mark.parametrize(
    ("fixture", "override", "message"),
    [
        (UNFINISHED, None, "x: model call 1/1 ended without a finish chunk"),
        (UNFINISHED, WHOLE_SCRIPT, None),
        (UNFINISHED, {"patches": [{"at": 0, "entry": {"kind": "hang"}}]}, None),
        (
            log(),
            {"patches": [{"at": 2, "entry": {"kind": "hang"}}]},
            "x: override patch index 2 out of range",
        ),
        (log(), [{"kind": "wait"}], "invalid override x/replay.override.json: entry 0 has unknown kind"),
    ],
    ids=["needs-override", "whole", "patched", "out-of-range", "malformed"],
)
def test_the_script_derives(suite, fixture, override, message):
    manifest = {"replay": {"override": True}} if override else {}
    suite.add("x", {FIXTURE: fixture, "replay.override.json": override}, **manifest)
    found = messages(suite.check())
    assert [text[: len(message or "")] for text in found] == ([message] if message else [])
    assert messages(suite.inputs("x", "refresh")) == found


@pytest.mark.parametrize(
    ("files", "header", "expected"),
    [
        ({FIXTURE: turn(request("series"))}, {}, []),
        (
            {
                FIXTURE: turn(system(), request("change")),
                PROMPT_FILE: TWO_PROMPTS,
                SCHEMAS_FILE: schemas("a", "b"),
            },
            {"changes": 1, "promptChanges": 1},
            [],
        ),
        (
            {
                FIXTURE: None,
                "session.v2.jsonl": log(request(), request("change"), version=2),
                PROMPT_FILE: sidecars.write_prompts(["a", "b"], 2),
                SCHEMAS_FILE: schemas("a", "b"),
            },
            {"changes": 1},
            [],
        ),
        ({FIXTURE: log(system(), request(tools=["a"]), {"type": "developer/message"})}, {}, []),
        ({PROMPT_FILE: "\n"}, {}, []),
        ({FIXTURE: turn(request("resume"))}, {}, [COUNT]),
        ({FIXTURE: turn(request("change"))}, {}, [COUNT, f"{CARRIES} changed headers"]),
        ({FIXTURE: turn(system())}, {}, [f"{CARRIES} system/message count"]),
        ({FIXTURE: log().replace(',"tools":"{{tools}}"', "")}, {}, ["x: tools must use the sidecar token"]),
        (
            {FIXTURE: log(system(), {"type": "request/header", "data": {"header": 1}})},
            {},
            ["x: pinned request header must be an object"],
        ),
        ({SCHEMAS_FILE: schemas("a", "b")}, {}, ["x: tool-schema sequence must match x's header sequence"]),
        ({PROMPT_FILE: TWO_PROMPTS}, {}, ["x: prompt change count must match x's expectedPromptChanges"]),
        ({PROMPT_FILE: None}, {}, [f"x/{PROMPT_FILE} presence must match snapshot-source ownership"]),
        ({PROMPT_FILE: ""}, {}, [f"x/{PROMPT_FILE} must not be empty"]),
        ({PROMPT_FILE: "a"}, {}, [f"x/{PROMPT_FILE} must end in a newline"]),
        (
            {SCHEMAS_FILE: json.loads(schemas("a"))},
            {},
            [f"x/{SCHEMAS_FILE} must use canonical JSON formatting"],
        ),
        ({SCHEMAS_FILE: []}, {}, [f"x/{SCHEMAS_FILE}: tool-schema snapshot must be an object"]),
        ({}, {"systemPromptSource": "acp/pin", "toolSchemasSource": "acp/pin"}, []),
        (
            {PROMPT_FILE: "a\n"},
            {"systemPromptSource": "acp/pin"},
            [f"x/{PROMPT_FILE} presence must match snapshot-source ownership"],
        ),
    ],
)
def test_pins(suite, files, header, expected):
    suite.pin("x", files, {"class": "x", **header})
    assert messages(suite.check()) == expected


def test_a_retained_pin_is_judged_by_what_the_agent_writes_today(suite):
    suite.pin("x", {"writer.expected.jsonl": turn(system())}, {"class": "x"}, sessionFormat=RETAINED)
    [fault] = suite.check()
    assert (fault.message, fault.file) == (f"{CARRIES} system/message count", "x/writer.expected.jsonl")
    assert "`promptChanges: 1`" in fault.hint


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        (
            {"session.1.v4.jsonl": None},
            [
                f"x: child {kind} pin 1 must name an existing session.<n>.jsonl fixture"
                for kind in ("schema", "prompt")
            ],
        ),
        ({CHILD_SCHEMAS: schemas("a").strip()}, [f"x/{CHILD_SCHEMAS} must use canonical JSON formatting"]),
        (
            {CHILD_SCHEMAS: sidecars.write_schemas([[]])},
            [f"x/{CHILD_SCHEMAS} must pin at least one schema"],
        ),
        ({CHILD_PROMPT: " \n"}, [f"x/{CHILD_PROMPT} must pin a non-empty prompt"]),
        ({CHILD_PROMPT: "a"}, [f"x/{CHILD_PROMPT} must end in a newline"]),
        ({CHILD_PROMPT: "Prompt of acp/pin.\n"}, [f"x/{CHILD_PROMPT} must differ from its class pin"]),
    ],
)
def test_child_sidecars(suite, files, expected):
    valid = {"session.1.v4.jsonl": log(role=1), CHILD_PROMPT: "Child.\n", CHILD_SCHEMAS: schemas("child")}
    suite.add(
        "x", valid | files, header={"class": "default", "childSystemPrompts": [1], "childToolSchemas": [1]}
    )
    assert messages(suite.check()) == expected


@pytest.mark.parametrize(
    ("header", "target", "refused"),
    [
        ({"systemPromptSource": "acp/pin"}, "acp/pin", False),
        ({"systemPromptSource": "acp/pin"}, "other", True),
        ({}, "other", True),
    ],
)
def test_a_sidecar_links_only_to_its_declared_source(suite, header, target, refused):
    suite.pin("other", header={"class": "other"})
    suite.pin("x", {PROMPT_FILE: None}, {"class": "x", **header})
    suite.link(f"x/{PROMPT_FILE}", f"../{target}/{PROMPT_FILE}")
    assert messages(suite.check())[:1] == [f"x: {PROMPT_FILE} symlink follows its manifest source"] * refused


@pytest.mark.parametrize(
    ("key", "source"), [("acp/second", "pin"), ("more/second", "acp/pin"), ("a", "acp/pin")]
)
@pytest.mark.parametrize(
    ("name", "label", "field"),
    [(PROMPT_FILE, "prompt", "systemPromptSource"), (SCHEMAS_FILE, "tool-schema", "toolSchemasSource")],
)
def test_equal_sidecars_and_the_line_that_shares_them(suite, key, source, name, label, field):
    suite.pin(key, {name: (suite.root / "acp/pin" / name).read_bytes()}, {"class": "second"})
    [fault] = suite.check()
    second = f"{key.split('/')[-1]}/{name}"
    assert fault.message == f"identical {label} snapshots appear in pin/{name} and {second}; reuse one source"
    assert fault.key == key
    assert f"`{field}: {source}`" in fault.hint
    suite.pin(key, header={"class": "second", field: source})
    assert suite.check() == []
