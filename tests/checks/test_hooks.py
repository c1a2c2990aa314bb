"""What follows from a run's hooks: their crashes, the `hook` expectation, and the evidence."""

import pytest

from snapshot.base.errors import FormatError
from snapshot.formats import hooks
from snapshot.formats.hooks import Decision, HookRun
from tests.support.traces import VERBS, case_of, judged, play

CLAUDE = {"dialect": "claude", "tools": VERBS}
SCRIPT = "[prompt: Go., shell: ls, shell: rm -r a, Done.]"
QUIET = HookRun("PreToolUse", Decision.NONE, 0, calls=(0,))
ASKS = HookRun("PreToolUse", Decision.ASK, 0, calls=(1,), said={"reason": "It removes a tree."})
CRASH = HookRun(
    "Stop",
    Decision.ERROR,
    1,
    1,
    said={"stderr": "No module x"},
    command="stop.py",
    fault="exited with status 1",
)


def failures(expect, *runs):
    case = case_of(SCRIPT, expect, composition=CLAUDE)
    return [(one.kind, one.message) for one in judged(case, play(case, trace={"hooks": runs})).failures]


@pytest.mark.parametrize(
    ("fields", "holds"),
    [
        ("decision: ask", True),
        ("decision: block", False),
        ("decision: deny", False),
        ("shell: rm -r a, decision: ask, matches: removes a tree", True),
        ("shell: ls, decision: ask", False),
        ("shell: never run, times: 0", False),
        ("matches: another reason", False),
        ("times: 2", True),
        ("times: 0", False),
    ],
)
def test_the_expectation_holds_only_for_the_run_that_it_names(fields, holds):
    found = failures(f"- hook: {{event: PreToolUse, {fields}}}", QUIET, ASKS)
    assert [kind for kind, _ in found] == ([] if holds else ["expectation"])


def test_a_crash_fails_alone_with_its_own_words_unless_it_is_expected():
    [(kind, message)] = failures("- said: Something else", QUIET, CRASH, CRASH)

    assert (kind, message) == (
        "extension",
        "the Stop hook exited with status 1\ncommand: stop.py\n  No module x",
    )
    assert failures("- hook: {event: Stop, decision: error}", CRASH) == []
    assert failures("- hook: {event: Stop, decision: error, matches: other}", CRASH)[0][0] == "extension"


def test_a_block_that_did_not_keep_the_call_from_running_fails():
    [(_, message)] = failures(None, HookRun("PreToolUse", Decision.BLOCK, 2, calls=(1,)))
    assert "the call ran all the same" in message


@pytest.mark.parametrize(
    ("stderr", "is_crash"),
    [
        ("python3: can't open file '/a/guard.py': [Errno 2] No such file or directory", True),
        ('/a/guard.sh: 2: Syntax error: "fi" unexpected', True),
        ("/a/guard.sh: line 3: syntax error near unexpected token `fi'", True),
        ("sh: 0: cannot open /a/guard.sh: No such file", True),
        ("jq: error (at <stdin>:1): Cannot index", True),
        ("Lock files are generated.", False),
        ("build.sh: line 3: syntax error near unexpected token `fi'", False),
        ("The tests fail:\nTraceback (most recent call last):", False),
    ],
)
def test_status_2_is_a_block_unless_the_hook_could_not_run(stderr, is_crash):
    assert bool(hooks.fault_of(2, stderr, "sh /a/guard.sh")) == is_crash


@pytest.mark.parametrize(
    ("composition", "fields", "cause"),
    [
        ({}, "event: Stop", "cannot see the hooks of default"),
        (CLAUDE, "event: PreToolUze, times: 0", "Did you mean `PreToolUse`"),
        ({"dialect": "gemini"}, "event: BeforeTool, times: 0", "profile: headless"),
    ],
)
def test_an_expectation_of_a_hook_that_cannot_be_seen_is_refused(composition, fields, cause):
    with pytest.raises(FormatError) as caught:
        case_of("[prompt: Go., Done.]", f"- hook: {{{fields}}}", composition=composition)
    assert cause in f"{caught.value} {caught.value.hint}"


@pytest.mark.parametrize("evidence", ["all", "extension"])
def test_hooks_stand_in_the_conversation_and_a_change_fails(played, evidence):
    played.configure(**CLAUDE, evidence=evidence)
    played.tell("one", SCRIPT, **({"header": None} if evidence == "extension" else {}))
    played.change(trace={"hooks": [QUIET, ASKS]})
    played.run("refresh").passed()

    told = played.files()["acp/one/conversation.expected.txt"].decode()
    assert told.index("rm -r a") < told.index("hook: PreToolUse (ask, exit 0)\n  reason: It removes a tree.")
    played.run("check").passed()
    played.change(trace={"hooks": [ASKS]})
    assert "The PreToolUse hook no longer runs" in played.run("replay").output


def test_a_file_that_is_missed_elsewhere_too_stands_under_the_expectation_that_needs_it(played):
    played.configure(evidence="extension", copy={"RULES": "RULES"})
    (played.suite / "RULES").write_text("The first rule is here.\nThe second rule is here.\n")
    played.tell("one", "[prompt: Go., Done.]", "- modelSaw: second rule", header=None)
    played.tell("two", "[prompt: Go., Done.]")
    played.change(system="The first rule is here.")
    played.change("one", system="The first rule is here.\nThe second rule is here.")
    played.run("refresh").passed()
    played.change(system="Be brief.")

    ran = played.run("replay")

    assert ran.output.count("FAILED") == 1
    assert "in acp/one, acp/two" in ran.output


def test_a_broken_expectation_is_not_buried_under_what_comes_with_it(played):
    played.configure(**CLAUDE)
    played.tell("one", SCRIPT, "- hook: {event: PreToolUse, decision: ask}")
    played.change(trace={"hooks": [ASKS]})
    played.run("refresh").passed()
    results = iter(["", "removed"])
    played.change(trace={"hooks": []}, results={"shell": lambda _: next(results)})

    output = played.run("replay").output

    assert output.count("FAILED") == 1
    assert "with it:\n    acp/one/expect.yml:1: expected hook" in output
    assert len(output.splitlines()) < 25
    assert "snapshot accept" not in output


def test_a_hook_that_prints_its_input_has_said_only_what_it_adds():
    echoed = (
        '{"hook_event_name": "Stop", "prompt_id": "4c9d", "cwd": "/a", "systemMessage": "Hi", "reason": "No"}'
    )

    assert hooks.said(echoed, "") == {"systemMessage": "Hi", "reason": "No"}
