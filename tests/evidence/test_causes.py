"""One change is one cause, with a title that says what happened. Two changes are two."""

import json

import pytest

from snapshot.base.jsonio import strings
from snapshot.evidence.changes import events, sections
from snapshot.formats import diff
from snapshot.formats.log import Log
from snapshot.suite.servers import McpConventions
from tests.support import made
from tests.support.project import WRITE
from tests.support.traces import TOOLS

FINAL = {"final": True}
SKILLS = "These skills are there to use, each with what it is for:\n\n"
LISTED = ["- lint: Finds the slips in a file before a commit.\n", "- ship: Makes a release of the project.\n"]


def shell(command):
    return f"- prompt: Go.\n- {{tool: shell, arguments: {{command: {command}}}}}\n- Done.\n"


def leaving(**files):
    def run(cwd):
        for name, text in files.items():
            (cwd / f"{name}.cfg").write_bytes(text.encode())
        return ""

    return {"shell": run}


def causes(played):
    found = played.run("replay").report["causes"]
    return [(one["summary"], [other["summary"] for other in one["consequences"]]) for one in found]


def titles(played):
    return [title for title, _ in causes(played)]


def renamed(old, new):
    return json.loads(json.dumps(TOOLS).replace(f'"{old}"', f'"{new}"'))


def test_a_renamed_tool_leads_its_calls_its_files_and_its_expectations(played):
    played.tell("note", WRITE, "- file: {path: todo.txt, matches: milk}", workspace=FINAL)
    played.tell("quiet", "- prompt: Hi.\n- Hello.\n")
    played.run("refresh").passed()
    played.change(tools=renamed("write", "save"), results={"write": "There is no tool write."})

    [(title, (expectation, *changes))] = causes(played)

    assert title == "The tool write is now called save"
    assert expectation.startswith("acp/note/expect.yml:1: expected file")
    assert sorted(changes) == [
        "todo.txt is gone",
        'write\'s result: "written" is now "There is no tool write."',
    ]


def test_a_renamed_parameter_takes_the_list_of_required_ones_with_it(played):
    played.tell("quiet", "- prompt: Hi.\n- Hello.\n")
    played.run("refresh").passed()
    played.change(tools=renamed("target", "to"))

    assert titles(played) == ["link's parameter target is now called to"]


def test_a_run_that_strays_from_its_script_stands_under_the_change_that_made_it(played):
    played.tell("note", WRITE, workspace=FINAL)
    played.run("refresh").passed()
    played.change(asks=False)

    [(title, beneath)] = causes(played)

    assert title == "write no longer asks for permission"
    assert "but the agent did not ask for permission" in beneath[0]


def test_a_change_that_also_shows_alone_is_a_cause_of_its_own(played):
    played.tell("note", WRITE, workspace=FINAL)
    played.tell("quiet", "- prompt: Hi.\n- Hello.\n")
    played.run("refresh").passed()
    played.change(asks=False, updates=[{"sessionUpdate": "plan", "entries": []}])

    assert titles(played) == ["write no longer asks for permission", "The client's plan message is new"]


@pytest.mark.parametrize(
    ("old", "new", "count"),
    [
        (["Ran make in 3 s.", "Ran tox in 12 s."], ["Did make in 3 s.", "Did tox in 12 s."], 1),
        (["built", "tested"], ["[ok] built", "[ok] tested"], 1),
        (["verbose = false", "allow_root = false"], ["verbose = true", "allow_root = true"], 2),
        (["status 0", "status 0"], ["status 1", "status 2"], 2),
    ],
)
def test_results_are_one_cause_only_if_their_lines_are_the_same_but_for_the_call(played, old, new, count):
    for name, text in zip(("make", "tox"), old, strict=True):
        played.tell(name, shell(name))
        played.change(name, results={"shell": text})
    played.run("refresh").passed()
    for name, text in zip(("make", "tox"), new, strict=True):
        played.change(name, results={"shell": text})

    assert len(causes(played)) == count


def test_the_same_edit_to_two_lines_of_a_file_is_two_causes(played):
    for name in ("verbose", "allow_root"):
        played.tell(name, shell("make"), workspace=FINAL)
        played.change(name, results=leaving(app=f"{name} = false\n"))
    played.run("refresh").passed()
    for name in ("verbose", "allow_root"):
        played.change(name, results=leaving(app=f"{name} = true\n"))

    assert titles(played) == [
        'app.cfg: "allow_root = false" is now "allow_root = true"',
        'app.cfg: "verbose = false" is now "verbose = true"',
    ]


@pytest.mark.parametrize(
    ("files", "title"),
    [
        ({"a": "x\r\ny\r\nz\n"}, "a.cfg: the end of line 2 is now CRLF, and was LF"),
        ({"a": "x\r\ny\nz"}, "a.cfg: its last line end is gone"),
        ({"a": "\ufeffx\r\ny\nz\n"}, "a.cfg: its byte order mark is new"),
        ({"a": "x\r\nz\ny\n"}, "a.cfg: its lines are in another order"),
        ({"a": "x\r\nY\nZ\n"}, 'a.cfg: "y" is now "Y", and 1 more line changed'),
        ({"b": "x\r\ny\nz\n"}, "a.cfg is now called b.cfg"),
    ],
)
def test_a_title_says_how_a_file_differs(played, files, title):
    played.tell("make", shell("make"), workspace=FINAL)
    played.change(results=leaving(a="x\r\ny\nz\n"))
    played.run("refresh").passed()
    played.change(results=leaving(**files))

    assert titles(played) == [title]


def test_many_files_that_have_moved_are_not_told_one_by_one(played):
    played.tell("make", shell("make"), workspace=FINAL)
    played.change(results=leaving(**{f"a{n}": str(n) for n in range(30)}))
    played.run("refresh").passed()
    played.change(results=leaving(**{f"b{n}": str(n) for n in range(30)}))

    assert titles(played) == ["30 files are gone", "30 files are new"]


def test_a_reordered_list_is_one_cause_whatever_it_holds(played):
    def plan(*contents):
        entries = [{"content": text, "priority": "low", "status": "pending"} for text in contents]
        return [{"sessionUpdate": "plan", "entries": entries}]

    for name in "abc":
        played.tell(name, "- prompt: Hi.\n- Hello.\n")
        played.change(name, updates=plan(name, "test", "ship"))
    played.run("refresh").passed()
    for name in "abc":
        played.change(name, updates=plan("ship", "test", name))

    assert titles(played) == ["entries in the client's plan message is in another order"]


@pytest.mark.parametrize("sidecars", ["text", "digest"])
def test_a_title_names_the_skill(played, sidecars):
    played.configure(sidecars=sidecars)
    played.tell("quiet", "- prompt: Hi.\n- Hello.\n")
    played.change(messages=[SKILLS + "".join(LISTED), "{{prompt}}"])
    played.run("refresh").passed()
    assert (b"Makes a release" in b"".join(played.files().values())) == (sidecars == "text")

    played.change(messages=[SKILLS + LISTED[0], "{{prompt}}"])
    assert titles(played) == ["The skill ship is gone"]
    played.change(messages=[SKILLS + "".join(LISTED).replace("slips", "faults"), "{{prompt}}"])
    [title] = titles(played)
    assert (title.startswith("The skill lint: "), "faults" in title) == (True, True)


def test_the_log_of_a_new_child_is_part_of_its_change(project):
    project.add("pin", header=made.PIN)
    made.stored(project, pin=made.run())

    [failure] = made.judge(project, "pin", made.run(made.role(1, reply="Unread")))

    [change] = failure.changes
    assert (change.title, "Unread" in str(change.differences)) == (
        "The agent keeps 2 sessions, and kept 1",
        True,
    )


def test_a_title_says_what_is_no_longer_sent_back():
    def reply(*texts, **envelope):
        content = [{"type": "text", "text": text} for text in texts]
        return {
            "type": "assistant/message",
            "data": {"message": {"content": content}, "stream": []},
            **envelope,
        }

    retold = reply("Hi.", surfaceOp={"op": "replace", "startSeq": 0, "endSeq": 0})
    old, new = (
        Log({"type": "session", "version": 4}, [reply("\n", "Hi."), *more]) for more in ([], [retold])
    )
    told = [
        events.Events(0, *logs, {}, str)(*diff.records(*(log.events for log in logs), diff.event_kind)).title
        for logs in ((old, new), (new, old))
    ]

    assert told == [
        "An earlier reply is sent back to the model without its blank text block",
        "An earlier reply is now sent back to the model as it was",
    ]


TOLD = """from plugin/skills/ship/SKILL.md
  | Makes a release.

tool: Bash (failed)
  command: rm x
  | Not here.

hook: PreToolUse (block, exit 2)
  stderr: Not here.
"""


@pytest.mark.parametrize(
    ("old", "new", "title"),
    [
        ("from plugin/skills/ship/SKILL.md\n  | Makes a release.\n\n", "", "The skill ship is gone"),
        ("skills/ship", "skills/release", "The skill ship is now called release"),
        (" (failed)", "", "Bash failed, and now succeeds"),
        ("block, exit 2", "none, exit 0", "The PreToolUse hook no longer blocks"),
        (
            "\nhook: PreToolUse (block, exit 2)\n  stderr: Not here.\n",
            "",
            "The PreToolUse hook no longer runs",
        ),
    ],
)
def test_the_conversation_of_an_extension_is_compared_part_by_part(old, new, title):
    found = list(sections.differences(TOLD, TOLD.replace(old, new), McpConventions()))

    assert {means.title for _, means in found} == {title}
    assert all(text in TOLD for place, _ in found for text in strings(place.expected))
