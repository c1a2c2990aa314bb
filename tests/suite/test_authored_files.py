"""What script.yml and expect.yml accept and refuse, each with its line."""

import json

import pytest
from jsonschema import Draft7Validator

from snapshot.base import yamlio
from snapshot.suite import schemas

HI = "- prompt: Go\n"
EVERY_KEY = """\
- step: {op: setMode, modeId: plan}
- prompt: Fix it.
- reasoning: [Let me, " think."]
  text: I will.
  tool: write
  namespace: files
  id: mine
  arguments: {path: "{{cwd}}/a", content: A}
  answer: [allow_once, cancelled]
  usage: {inputTokens: 5, outputTokens: 2, cacheReadTokens: 1}
- calls:
    - {tool: exec, input: text(1)}
    - {tool: shell, arguments: '{"command": '}
- child:
    - prompt: Add.
    - "4"
- {role: 1, child: [More.]}
- {text: Cut, finish: max-tokens}
- title: Fixing
- prompt: [{type: text, text: Again.}]
- error: {status: 503, headers: {Retry-After: 0}, body: {error: busy}}
- chunks: [{type: finish, reason: {kind: stop}}]
- prompt: Count.
- {text: "One, ", hang: true, cancel: false}
- step: cancel
"""
EVERY_EXPECTATION = """\
- file: a.txt
- file: {path: "{{home}}/.rc", matches: a, never: b, executable: false}
- file: {path: gone, absent: true}
- result: {tool: shell, matches: PASS, isError: false, times: 1}
- permission: {tool: write, times: 0}
- modelSaw: tabs
- modelNeverSaw: secret
- said: {matches: Done, never: Sorry}
- stopReason: [end_turn, cancelled]
- stderr: {never: Traceback}
- sideCall: {name: title, times: 1}
- run: [sh, test.sh]
"""
# The text, the line of its fault, and words of the message or its fix. No JSON Schema accepts these either.
MISSHAPEN_SCRIPTS = [
    ("prompt: Go\n", 1, "Begin each entry with `-`"),
    ("[]\n", 1, "must be a non-empty list"),
    (HI + "- txet: Hi\n", 2, "Did you mean `text`?"),
    (HI + "- 42\n", 2, "quotes"),
    (HI + "- tool: write\n  answer: allow\n", 3, "allow_once"),
    (HI + "- {text: Hi, hang: false}\n", 2, "remove the line"),
    (HI + "- text: Hi\n  usage: {inputTokens: 1}\n", 3, "outputTokens"),
    (HI + "- error: {code: auth, message: No}\n", 2, "uppercase"),
    (HI + "- error: {status: 200, message: No}\n", 2, "status"),
    (HI + "- Hi\n- step: cancle\n", 3, "Did you mean `cancel`?"),
    (HI + "- child: []\n", 2, "non-empty"),
]
SENSELESS_SCRIPTS = [
    ("- Hi\n", 1, "Begin the script with `- prompt: TEXT`"),
    (HI + "- Hi\n- prompt: More\n", 3, "is a prompt with no reply"),
    ("- prompt: Go\n  text: Hi\n", 1, "a `-` of its own"),
    (HI + "- text: Hi\n  answer: allow_once\n", 3, "beside the `tool`"),
    (HI + "- {tool: a, arguments: {}, input: b}\n", 2, "both `arguments` and `input`"),
    (HI + "- {tool: a, calls: [{tool: b}]}\n", 2, "List every call under `calls`"),
    (HI + "- {text: a, hang: true}\n- Late\n", 3, "follows a hang"),
    (HI + "- {text: a, error: {status: 500, message: b}}\n", 2, "sent before any text"),
    (HI + "- error: {code: SERVER}\n", 2, "needs `message` or `body`"),
    (HI + "- error: {code: SERVER, message: a, headers: {Content-Length: 1}}\n", 2, "the server's to set"),
    (HI + "- {tool: a, id: x, answer: allow_once}\n- {tool: a, id: x}\n", 3, "its own `id`"),
    (HI + "- Hi\n- child: [a]\n- child: [b]\n", 3, "nothing says which"),
    (HI + "- Hi\n- {role: 3, child: [a]}\n", 3, "leaves a gap"),
    (HI + "- '{{fromRequest:(}}'\n", 2, "fromRequest"),
    (HI + "- chunks: [{type: block-end}]\n", 2, "cannot be served"),
    (HI + "- '{{fromRequest:absent}}'\n", 2, "matched nothing"),
    (HI + "- text: [\n", 2, "YAML"),
    (HI + "- tool: a\n  arguments: {path: {{cwd}}/a}\n", 3, "quotes"),
]
MISSHAPEN_EXPECTATIONS = [
    ("said: Hi\n", 1, "Begin each expectation with `-`"),
    ("- sayd: Hi\n", 1, "Did you mean `said`?"),
    ("- said: Hi\n  stopReason: end_turn\n", 1, "exactly one expectation"),
    ("- said: Hi\n- result: {}\n", 2, "must not be empty"),
    ("- stopReason: end-turn\n", 1, "end_turn"),
    ("- permission: {times: -1}\n", 1, "times"),
    ("- run: []\n", 1, "run"),
]
CANNOT_FAIL = [
    ("- said: ''\n", 1, "said"),
    ("- said: Hi\n- modelSaw: '.*'\n", 2, "is found in every text"),
    ("- said: 'Done|'\n", 1, "is found in every text"),
    ("- stderr: {never: '('}\n", 1, "never"),
    ("- file: {path: '*.txt', absent: true}\n", 1, "no wildcard"),
    ("- file: {path: '{{tmp}}/a', absent: true}\n", 1, "must name one file"),
    ("- file: {path: ../a, absent: true}\n", 1, "path"),
    ("- file: {path: a, absent: true, never: b}\n", 1, "Keep one of the two"),
    ("- sideCall: {name: titel, times: 0}\n", 1, "Did you mean `title`?"),
    ("- mcpCall: {server: notes, times: 0}\n", 1, "no MCP server notes"),
]


@pytest.fixture
def refusal(project, cli):
    project.configure(
        sessionHeader="x-session", sideCalls={"title": {"when": {"tools": False}, "reply": "T"}}
    )

    def refusal(script=HI + "- Hi\n", expect=None, **manifest):
        project.tell("it", script, expect, **manifest)
        before = project.files()
        status, output = cli.run("refresh")
        assert (status, project.files()) == (1, before), output
        return output

    return refusal


@pytest.mark.parametrize(("text", "line", "words"), MISSHAPEN_SCRIPTS + SENSELESS_SCRIPTS)
def test_a_faulty_script_gets_its_line_and_the_fix(refusal, text, line, words):
    output = refusal(text)

    assert f"acp/it/script.yml:{line}" in output
    assert words in output


@pytest.mark.parametrize(("text", "line", "words"), MISSHAPEN_EXPECTATIONS + CANNOT_FAIL)
def test_a_faulty_expectation_gets_its_line_and_the_fix(refusal, text, line, words):
    output = refusal(expect=text)

    assert f"acp/it/expect.yml:{line}" in output
    assert words in output


@pytest.mark.parametrize(
    ("script", "expect", "words"),
    [
        (HI + "- Hi\n" + HI + "- Hi\n", None, "script.yml:3: script[2] is a second prompt"),
        (HI + "- {tool: write, answer: allow_once}\n- Hi\n", None, "Only an ACP agent asks"),
        (HI + "- {text: a, hang: true}\n", None, "cancel: false"),
        (HI + "- Hi\n- step: cancel\n", None, "only a scenario with `profile: acp`"),
        (HI + "- Hi\n", "- permission: {times: 0}\n", "expect.yml:1: only an ACP agent asks"),
    ],
)
def test_what_only_acp_has_is_refused_elsewhere(project, refusal, script, expect, words):
    project.configure(args={"headless": ["{{task}}"]})

    assert words in refusal(script, expect, profile="headless")


@pytest.mark.parametrize(
    ("beside", "words"),
    [
        ({"files": {"input.json": "{}"}}, "has both script.yml and input.json"),
        ({"override": []}, "has both script.yml and replay.override.json"),
        ({"recording": "live"}, "cannot have `recording: live`"),
        ({"files": {"expect.yaml": "- said: Hi"}}, "Rename it to expect.yml"),
        ({"files": {"Expect.yml.txt": "- said: Hi"}}, "Rename it to expect.yml"),
    ],
)
def test_a_file_that_would_not_be_read_is_refused(refusal, beside, words):
    assert words in refusal(**beside)


def test_a_child_needs_a_header_that_tells_it_apart(project, refusal):
    project.configure()

    assert "script.yml:3: nothing tells a child's calls" in refusal(HI + "- Hi\n- child: [a]\n")


@pytest.mark.parametrize(
    ("name", "valid", "faulty"),
    [("script", EVERY_KEY, MISSHAPEN_SCRIPTS), ("expect", EVERY_EXPECTATION, MISSHAPEN_EXPECTATIONS)],
    ids=["script", "expect"],
)
def test_the_schemas_agree_with_the_readers(name, valid, faulty):
    validator = Draft7Validator(json.loads(schemas.generated()[f"{name}.schema.json"]))

    assert list(validator.iter_errors(yamlio.parse(valid, name).value)) == []
    assert [text for text, _, _ in faulty if validator.is_valid(yamlio.parse(text, name).value)] == []


@pytest.mark.usefixtures("refusal")
def test_every_key_is_read_however_the_file_was_saved(project, cli):
    folder = project.tell("it", EVERY_KEY, EVERY_EXPECTATION)
    shown, checked = cli.ok("show", folder), cli.run("check")

    for path in (folder / "script.yml", folder / "expect.yml"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n").rstrip())

    assert "More." in shown
    assert [name for name in ("script.yml", "expect.yml") if name in checked[1]] == []
    assert (cli.ok("show", folder), cli.run("check")[1].split("\n")[:-2]) == (
        shown,
        checked[1].split("\n")[:-2],
    )
