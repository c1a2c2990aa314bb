import pytest
from msgspec.structs import replace

from snapshot.base.errors import FormatError
from snapshot.formats.digests import Digester
from snapshot.suite.workspace import WorkspaceEntry
from tests.support.made import FRAMES, OTHER_TOOLS, PIN, PROMPT, TOOLS, event, judge, role, run, stored

CHANGING = {"prompts": (PROMPT, "Be quick."), "tools": (TOOLS, OTHER_TOOLS)}
CHILD = {"prompts": ("Be a child.",), "tools": (OTHER_TOOLS,)}
PARENT, FIRST_CHILD = "session {{session:1}}: ", "session {{session:2}}: "
FILE = WorkspaceEntry("a.txt", "text", "one\n")


@pytest.fixture
def suite(project):
    project.add("pin", header={**PIN, "changes": 1, "promptChanges": 1})
    project.add("plain", workspace={"final": True})
    project.add("family", header={"class": "default", "childSystemPrompts": [1], "childToolSchemas": [1]})
    runs = {"pin": run(**CHANGING), "plain": run(files=[FILE]), "family": run(role(1, **CHILD), role(2))}
    stored(project, **runs)
    assert [judge(project, name, actual) for name, actual in runs.items()] == [[], [], []]
    return project


def header_first():
    actual = run(files=[FILE])
    events = actual.roles[0].log.events
    events[1], events[2] = events[2], events[1]
    return actual


def plain(*children, **fields):
    return "plain", run(*children, **{"files": [FILE], **fields})


def pin(**fields):
    return "pin", run(**{**CHANGING, **fields})


def family(**fields):
    return "family", run(role(1, **{**CHILD, **fields}), role(2))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (plain(frames=FRAMES[:1]), "stdout.expected.jsonl mismatch"),
        (plain(reply="Ho"), "session.v4.jsonl mismatch"),
        (family(reply="Ho"), "session.1.v4.jsonl mismatch"),
        (plain(role(1)), "this scenario must persist one log per session fixture"),
        (("family", run(role(1, **CHILD))), "this scenario must persist one log per session fixture"),
        (plain(files=[]), "plain: complete final workspace"),
        (plain(tools=(TOOLS, TOOLS)), PARENT + "changed request/header count"),
        (pin(tools=(TOOLS,)), PARENT + "changed request/header count"),
        (plain(tools=(None,)), PARENT + "every request/header must carry an array-valued tools field"),
        (("plain", header_first()), PARENT + "a system/message must precede the first request/header"),
        (plain(prompts=(PROMPT, PROMPT)), PARENT + "system/message count"),
        (pin(prompts=(PROMPT,)), PARENT + "system/message count"),
        (plain(models=["n"]), PARENT + "request/header #1 diverged from the pinned (acp/pin) header"),
        (plain(tools=(OTHER_TOOLS,)), PARENT + "request/header #1 diverged from the pinned (acp/pin) header"),
        (
            plain(tools=(TOOLS, OTHER_TOOLS), reason="series"),
            PARENT + "request/header #2 diverged from the pinned (acp/pin) header",
        ),
        (pin(models=["m", "n"]), PARENT + "request/header #2 diverged from the pinned (acp/pin) header"),
        (
            plain(prompts=("No.",)),
            PARENT + "system prompt #1 diverged from acp/pin/system-prompt.expected.md",
        ),
        (
            pin(prompts=(PROMPT, "No.")),
            PARENT + "changed system prompts diverged from acp/pin/system-prompt.expected.md",
        ),
        (
            pin(tools=(TOOLS, [])),
            PARENT + "changed tool schemas diverged from acp/pin/tool-schemas.expected.json",
        ),
        (
            pin(tools=([dict(reversed(TOOLS[0].items()))], OTHER_TOOLS)),
            PARENT + "changed tool schemas diverged from acp/pin/tool-schemas.expected.json",
        ),
        (
            family(prompts=(PROMPT,)),
            FIRST_CHILD + "system prompt #1 diverged from system-prompt.1.expected.md",
        ),
        (family(tools=(TOOLS,)), FIRST_CHILD + "request/header #1 diverged from the pinned (acp/pin) header"),
        (family(models=["n"]), FIRST_CHILD + "request/header #1 diverged from the pinned (acp/pin) header"),
        (
            ("family", run(role(1, **CHILD), role(2, prompts=CHILD["prompts"]))),
            "session {{session:3}}: system prompt #1 diverged from acp/pin/system-prompt.expected.md",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_a_difference_fails_with_its_message_and_a_diff(suite, case, message):
    [failure] = [failure for failure in judge(suite, *case) if failure.message == message]
    assert failure.diff
    assert failure.divergence.expected != failure.divergence.actual


def test_a_child_with_settings_of_its_own_is_held_to_its_fixture(suite):
    suite.add("cheap", header={"class": "default", "childSettings": [1]})
    stored(suite, cheap=run(role(1, models=["n"]), role(2)))

    def messages(*children):
        return [failure.message for failure in judge(suite, "cheap", run(*children))]

    assert messages(role(1, models=["n"]), role(2)) == []
    assert messages(role(1), role(2)) == ["session.1.v4.jsonl mismatch"]
    assert "diverged from the pinned" in messages(role(1, models=["n"]), role(2, models=["n"]))[0]


def test_a_run_that_left_no_log_fails(suite):
    name, actual = plain()
    actual.roles.clear()
    assert [failure.kind for failure in judge(suite, name, actual)] == ["log"]


def test_a_child_sidecar_may_not_hold_changes(suite):
    suite.mutate('"changes": []', '"changes": [[]]', "acp/family/tool-schemas.1.expected.json")
    [failure] = judge(suite, *family())
    assert failure.message == FIRST_CHILD + "tool-schemas.1.expected.json has an unexpected tool-schema count"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "session.v4.jsonl",
            '"change"',
            '"series"',
            "the pinning fixture (acp/pin) has an unexpected request/",
        ),
        (
            "session.v4.jsonl",
            '"{{tools}}"},"reason":"i',
            '[]},"reason":"i',
            "header tools must equal {{tools}}",
        ),
        ("session.v4.jsonl", '"reason":"initial"', '"header":1', "pinned request header must be an object"),
        (
            "system-prompt.expected.md",
            "change 1",
            "x",
            "(acp/pin) has an unexpected system prompt change count",
        ),
        (
            "tool-schemas.expected.json",
            '"changes": [',
            '"changes": [[],',
            "has an unexpected tool-schema count",
        ),
        (
            "tool-schemas.expected.json",
            '"initial"',
            '"x"',
            "must carry array-valued initial and changes fields",
        ),
    ],
)
def test_a_faulty_pin_fails_its_whole_class(suite, file, old, new, message):
    suite.mutate(old, new, f"acp/pin/{file}")
    with pytest.raises(FormatError) as raised:
        judge(suite, *plain())
    assert message in raised.value.message


def test_a_prompt_that_holds_the_change_marker_is_still_one_prompt(project):
    project.add("pin")
    actual = run(prompts=("A\n\n<!-- system/message change 1 -->\n\nB",))
    stored(project, pin=actual)
    assert judge(project, "pin", actual) == []
    assert judge(project, "pin", run(prompts=("A\n",)))[0].kind == "prompt"


def test_failures_come_in_the_order_of_the_run(suite):
    def kinds(**fields):
        return [failure.kind for failure in judge(suite, *pin(**fields))]

    greeting = [{"id": 1, "result": {}}, FRAMES[1]]
    assert kinds(frames=greeting, prompts=("No.", "Be quick.")) == ["transcript", "prompt"]
    assert kinds(frames=[*FRAMES, {"method": "late"}], prompts=("No.", "Be quick.")) == [
        "prompt",
        "transcript",
    ]
    assert kinds(reply="Ho", prompts=("No.", "Be quick.")) == ["prompt", "log"]
    assert kinds(reply="Ho", prompts=(PROMPT, "No.")) == ["log", "prompt"]


def test_a_child_that_differs_comes_before_what_its_parent_made_of_it(project):
    def made(text):
        actual = run(role(1, reply=text))
        steps = [
            event("subagent/catalog", childId="{{session:2}}"),
            event("tool/result"),
            event("note", text=text),
        ]
        actual.roles[0].log.events[3:3] = steps
        return actual

    project.add("pin")
    stored(project, pin=made("Hi"))
    assert [f.file for f in judge(project, "pin", made("Ho"))] == [
        "acp/pin/session.1.v4.jsonl",
        "acp/pin/session.v4.jsonl",
    ]


def test_under_digest_the_diff_gives_the_place_and_the_new_text(project):
    def digested(prompt, tools):
        digester = Digester()
        actual = run(prompts=(digester.prose(prompt),), tools=(digester.schemas(tools),))
        return replace(actual, passages=digester.passages)

    project.configure(sidecars="digest")
    project.add("pin")
    stored(project, pin=digested("One.\n\nTwo.\n\nThree.", TOOLS))
    failures = judge(project, "pin", digested("One.\n\nSecond.\n\nThree.", OTHER_TOOLS))
    assert [(f.divergence.where, f.divergence.actual.strip()) for f in failures] == [
        ("system prompt: paragraph 2", "Second."),
        ("tools[shell].description", "Walk it."),
    ]
    assert failures[0].line == 2
