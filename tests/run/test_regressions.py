"""One-place regressions, each in its own copy of the test agent. One replay runs them all."""

from typing import NamedTuple

import pytest

from tests.support.project import Project, call, prompt, say
from tests.support.seeded import replay_copies


class Regression(NamedTuple):
    old: str
    new: str
    kind: str
    message: str  # part of it
    where: str | None


PROMPT, PINNED = "system prompt #1 diverged from", "request/header #1 diverged from the pinned"
LOG, FRAMES, FILES = "session.v4.jsonl mismatch", "stdout.expected.jsonl mismatch", "complete final workspace"
TOOL_RESULT = '            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})'
ANNOUNCE = 'update(session, "tool_call", toolCallId=call["id"], title=name, rawInput=arguments)'
FINISH = 'update(session, "tool_call_update"'
USE = 'result = use(session, call["id"], name, arguments)'
FINAL = '            return reply["content"]'
LINK = '    tool("link", "Make a symbolic link.", "path", "target"),\n'
WRITE = '    tool("write", "Write a file, with permission.", "path", "content"),\n'
ACP = {
    "prompt-wording": ("a careful", "a bold", "prompt", PROMPT, "system prompt: line 1"),
    "prompt-line": ('{cwd}."', '{cwd}.\\nBe brief."', "prompt", PROMPT, "system prompt: line 4"),
    "tool-description": ("Run a shell", "Start a shell", "schemas", PINNED, "tools[shell].description"),
    "tool-schema": (
        '"required": list(fields)',
        '"required": list(fields[1:])',
        "schemas",
        PINNED,
        "tools[shell].parameters.required[0]",
    ),
    "tool-removed": (LINK, "", "schemas", PINNED, "tools[link]"),
    "tool-order": (WRITE + LINK, LINK + WRITE, "schemas", PINNED, "tools: order"),
    "temperature": ('"temperature": 0', '"temperature": 1', "header", PINNED, "header.config.temperature"),
    "new-setting": ('"stream": True', '"stream": True, "top_p": 1', "header", PINNED, "header.config.top_p"),
    "user-text": (
        '"user", "content": text}',
        '"user", "content": text + "!"}',
        "log",
        LOG,
        "user/message #1: data.content[0].text",
    ),
    "lost-history": (
        "history = histories.setdefault(",
        "history = {}.setdefault(",
        "log",
        LOG,
        "user/message #2: sourceEventSeqs",
    ),
    "tool-result": (
        '"content": result}',
        '"content": result.upper()}',
        "log",
        LOG,
        "tool/result #1: data.message.content[0].text",
    ),
    "swapped-ids": (
        '"tool_call_id": call["id"]',
        '"tool_call_id": call["id"].translate({49: 50, 50: 49})',
        "finding",
        "result-has-call",
        None,
    ),
    "extra-call": (
        FINAL,
        f'            text == "Again" and complete(None, history)\n{FINAL}',
        "script",
        "script exhausted — session requested model call #6",
        "turn/end #2",
    ),
    "missing-call": (
        "    while True:\n        reply",
        '    while text == "Go":\n        reply',
        "script",
        "fixture not fully consumed",
        "step/start #5",
    ),
    "capabilities": (
        '"loadSession": True',
        '"loadSession": False',
        "transcript",
        FRAMES,
        "response #1: result.agentCapabilities.loadSession",
    ),
    "dropped-frame": (FINISH, f'name == "link" or {FINISH}', "transcript", FRAMES, "tool_call_update #2"),
    "extra-frame": (
        USE,
        f'{USE}; name == "link" and update(session, "plan", entries=[])',
        "transcript",
        FRAMES,
        "plan #1",
    ),
    "reordered-frames": (
        f"{ANNOUNCE}\n            {USE}",
        f"{USE}\n            {ANNOUNCE}",
        "transcript",
        FRAMES,
        "session/request_permission #1: order",
    ),
    "permission-option": (
        '"name": "No"',
        '"name": "Never"',
        "transcript",
        FRAMES,
        "session/request_permission #1: params.options[1].name",
    ),
    "stop-reason": ('else "end_turn"', 'else "refusal"', "log", LOG, "turn/end #1: data.reason.kind"),
    "file-bytes": (
        '["content"].encode()',
        '["content"].upper().encode()',
        "workspace",
        FILES,
        "a.txt: line 1",
    ),
    "line-ends": (
        '["content"].encode()',
        '["content"].encode().replace(b"\\n", b"\\r\\n")',
        "workspace",
        FILES,
        "a.txt: only the line ends differ",
    ),
    "stray-file": (
        'return "linked"',
        'open("stray", "w").close(); return "linked"',
        "workspace",
        FILES,
        "stray",
    ),
    "link-target": (
        'os.symlink(arguments["target"]',
        'os.symlink("./" + arguments["target"]',
        "workspace",
        FILES,
        "b.txt",
    ),
    "stray-output": (
        "def serve():\n",
        'def serve():\n    print("hello", flush=True)\n',
        "agent",
        '"hello"',
        None,
    ),
    "unclean-exit": ("os._exit(0)", "os._exit(3)", "agent", "exited with status 3", None),
}
HEADLESS = {
    "exit-status": ("os._exit(0)", "os._exit(3)", "log", LOG, "turn/end #1: data.reason.kind"),
    "printed-text": (
        "print(turn(None, sys.argv[1]))",
        'print(turn(None, sys.argv[1]), end=".")',
        "output",
        "output.expected.json mismatch",
        "stdout",
    ),
    "task-text": (
        "turn(None, sys.argv[1])",
        "turn(None, sys.argv[1].lower())",
        "log",
        LOG,
        "user/message #1: data.content[0].text",
    ),
}
REGRESSIONS = {name: Regression(*row) for name, row in (ACP | HEADLESS).items()}


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("regressions"))
    replies = [
        call("write", path="a.txt", content="one\n"),
        call("link", "call_2", path="b.txt", target="a.txt"),
        call("shell", "call_3", command="echo fine"),
        say("Done"),
        say("Bye"),
    ]
    steps = [prompt("Go"), prompt("Again")]
    work = project.add("work", replies, steps, answers=["allow_once"], workspace={"final": True})
    task = project.add("task", [say("Hi")], profile="headless", input={"task": "Greet"})
    project.run("refresh").passed()
    edits = {name: (work if name in ACP else task, row[:2]) for name, row in REGRESSIONS.items()}
    return replay_copies(project, "acp/work", {"control": (work,), **edits})


def test_only_the_regressions_fail(replayed):
    assert replayed.status == 1
    assert [s["key"] for s in replayed.report["scenarios"] if s["status"] == "passed"] == [
        "acp/control",
        "acp/work",
        "headless/task",
    ]
    assert replayed.report["counts"]["failed"] == len(REGRESSIONS) >= 25


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_is_named(replayed, name):
    expected, failure = REGRESSIONS[name], replayed.failure(name)
    where = failure["divergence"] and failure["divergence"]["where"]
    assert (failure["kind"], where) == (expected.kind, expected.where)
    assert expected.message in failure["message"]


@pytest.mark.parametrize("name", ["dropped-frame", "extra-frame", "reordered-frames"])
def test_one_frame_out_of_place_makes_no_other_differ(replayed, name):
    assert replayed.failure(name)["diff"].count("@@ ") == 1
    assert len([one for one in replayed.report["causes"] if f"acp/{name}" in one["scenarios"]]) == 1
