"""Each kind of expectation holds when it is true, and fails with what was found when it is not.

Those that look into the run's folder are in tests/run/test_probes.py.
"""

import pytest

from tests.support.project import call, say
from tests.support.recording import upstream as live
from tests.support.traces import case_of, judged, play, side_call

SCRIPT = """
    - prompt: Write it.
    - {tool: write, arguments: {path: a.sh, content: "echo PASS\\n"}, answer: allow_once}
    - {tool: shell, arguments: {command: 'sh a.sh; pwd'}}
    - Fixed.
    - prompt: Count.
    - {text: One, hang: true}
"""
AGENT = {
    "results": {"shell": "PASS\n{{cwd}}\n"},
    "side_calls": [side_call("Be brief.", "Name this")],
    "stderr": "starting a turn\n",
}
RULES = {name: {"when": {"model": m}, "reply": "T"} for name, m in (("title", "small"), ("summary", "big"))}
TRUE = [
    "result: {tool: shell, matches: '^PASS\\n{{cwd}}\\n$', isError: false, times: 1}",
    "result: {times: 2}",
    "result: {tool: link, times: 0}",
    "permission: {tool: write, times: 1}",
    "permission: {tool: shell, times: 0}",
    "modelSaw: careful test agent",
    "modelSaw: Make a symbolic link",
    "modelNeverSaw: careless",
    "said: Fixed",
    "said: {never: PASS}",
    "stopReason: cancelled",
    "stopReason: [end_turn, cancelled]",
    "stderr: {matches: starting, never: Traceback}",
    "sideCall: {name: title, times: 2}",
    "sideCall: {name: summary, times: 0}",
]
FALSE = {
    "result: {tool: write, matches: PASS}": '0 such results\n  write gave "written"',
    "result: {tool: shell, isError: true}": "0 such results",
    "result: {times: 1}": "2 such results",
    "result: {tool: link}": "0 such results",
    "permission: {times: 0}": "1 such request",
    "permission: {tool: shell}": "0 such requests\n  the agent asked about write",
    "modelSaw: careless": "nothing like it in 6 requests",
    "modelNeverSaw: Name this": 'a request holds "Name this"',
    "said: PASS": 'it said "Fixed.\\nOne"',
    "said: {never: Fix}": 'it said "Fixed."',
    "stopReason: end_turn": "end_turn, then cancelled",
    "stopReason: [cancelled]": "end_turn, then cancelled",
    "stderr: {never: starting}": 'stderr holds "starting a turn',
    "sideCall: {name: title, times: 1}": "2 such calls",
    "sideCall: summary": "0 such calls",
}


def listed(lines):
    return "".join(f"- {line}\n" for line in lines)


def attempt(lines):
    case = case_of(SCRIPT, listed(lines), composition={"sideCalls": RULES}, workspace={"final": True})
    return judged(case, play(case, **AGENT))


@pytest.fixture(scope="module")
def failures():
    return attempt(FALSE).failures


def test_what_is_true_passes():
    made = attempt(TRUE)

    assert (made.failures, made.warnings) == ([], [])


@pytest.mark.parametrize(("line", "written"), list(enumerate(FALSE, 1)))
def test_what_is_false_names_its_line_and_what_was_found(failures, line, written):
    [failure] = [one for one in failures if one.line == line]

    assert failure.kind == "expectation"
    assert failure.message.startswith(f"acp/one/expect.yml:{line}: expected {written.partition(':')[0]}:")
    assert FALSE[written] in failure.message.partition("\nfound: ")[2]


def test_no_command_stores_a_run_that_breaks_an_expectation(played):
    replies = [call("shell", command="echo PASS"), say("Done")]
    played.add("old-form", replies, files={"expect.yml": "- result: {matches: PASS}\n"})
    played.change(results={"shell": "PASS\n"})
    played.run("refresh").passed()
    played.change(results={"shell": ""})
    before = played.files()

    for mode in ("replay", "refresh"):
        ran = played.run(mode)
        assert ran.failure("old-form")["kind"] == "expectation"
        assert "snapshot accept" not in ran.output
        assert "does not meet its expect.yml" in played.run("accept").output
    assert played.files() == before


def test_a_refresh_that_turns_a_failing_call_into_a_passing_one(played):
    played.change(results={"shell": "allowed: no\n"})
    script = "- prompt: Go\n- {tool: shell, arguments: {command: ./may-i}}\n- Done.\n"
    folder = played.tell("denied", script, "- result: {matches: 'allowed: no'}\n")
    played.run("refresh").passed()
    played.change(results={"shell": "allowed: yes\n"})

    assert 'shell gave "allowed: yes\\n"' in played.run("refresh").failure("denied")["message"]

    # With no expectation it is stored, and the reviewer's file shows it.
    (folder / "expect.yml").unlink()
    played.run("refresh").passed()
    assert "  | allowed: yes\n" in (folder / "conversation.expected.txt").read_text()


def test_a_recording_that_breaks_an_expectation_is_not_stored(project, upstream):
    project.configure(upstream={"url": upstream.url, "keyEnv": "LIVE_KEY"})
    project.add("live", recording="live", files={"expect.yml": "- said: Hello\n"})
    before = project.files()

    upstream.follow({"": [live.say("Goodbye"), live.say("Hello")]})
    assert project.run("record", env={"LIVE_KEY": "sk-0123456789"}).failure("live")["kind"] == "expectation"
    assert project.files() == before
    project.run("record", env={"LIVE_KEY": "sk-0123456789"}).passed()


def test_a_tool_that_the_agent_lacks_is_refused_with_and_without_a_run(played):
    folder = played.tell("hi", "- prompt: Hi\n- Hello\n")
    played.run("refresh").passed()
    (folder / "expect.yml").write_text("- result: {tool: shel, times: 0}\n")

    for mode in ("check", "replay", "refresh"):
        ran = played.run(mode)
        assert (ran.status, "expect.yml:1: the agent has no tool shel" in ran.output) == (1, True)
        assert "Did you mean `shell`?" in ran.output


def test_an_edited_expectation_is_a_change(played):
    played.configure(watch=["agent.py"])
    folder = played.tell("hi", "- prompt: Hi\n- Hello\n", "- said: Hello\n")
    played.run("refresh").passed()
    played.run("replay").passed()
    assert played.run("replay", "--changed").scenario("hi")["status"] == "cached"

    (folder / "expect.yml").write_text("- said: Goodbye\n")

    assert played.run("replay", "--changed").status == 1


def test_a_kept_agent_gives_each_scenario_only_its_own_requests(project):
    project.configure(reuse=True)
    project.tell("first", "- prompt: Apples\n- Hello\n")
    second = project.tell("second", "- prompt: Pears\n- Hello\n")
    project.run("refresh").passed()
    (second / "expect.yml").write_text("- modelSaw: Pears\n")
    assert project.run("replay", "--jobs", 1).passed().scenario("second")["process"] == "kept"

    (second / "expect.yml").write_text("- modelSaw: Apples\n")

    assert project.run("replay", "--jobs", 1).failure("second")["kind"] == "expectation"


def test_an_accent_is_found_in_either_spelling(played):
    played.tell("accent", "- prompt: Hi\n- caf\u00e9\n", "- said: cafe\u0301\n")
    played.run("refresh").passed()

    played.mutate("caf\u00e9", "cafe\u0301", "acp/accent/script.yml")
    assert "The texts look alike" in played.run("replay").failure("accent")["hint"]

    played.mutate("said: cafe\u0301", "said: {never: caf\u00e9}", "acp/accent/expect.yml")
    assert played.run("refresh").failure("accent")["kind"] == "expectation"
