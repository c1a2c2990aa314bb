"""Each kind of expectation holds when it is true, and fails with what was found when it is not."""

import pytest

from tests.support.project import Project, call, say
from tests.support.recording import upstream as live

SCRIPT = """
    - prompt: Write it.
    - {tool: write, arguments: {path: a.sh, content: "echo PASS\\n"}, answer: allow_once}
    - {tool: shell, arguments: {command: 'sh a.sh; pwd; echo tabs > ~/.rc'}}
    - Fixed.
    - prompt: Count.
    - {text: One, hang: true}
"""
SIDE_CALL = """def turn(session, text):
    print("starting a turn", file=sys.stderr)
    post({"model": "small", "messages": [{"role": "user", "content": "Name this"}]}).read()
"""
TRUE = [
    "file: a.sh",
    "file: {path: '{{cwd}}/a.sh', matches: PASS, never: FAIL, executable: false}",
    "file: {path: '{{home}}/.rc', matches: tabs}",
    "file: {path: b.sh, absent: true}",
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
    "run: [sh, -c, 'rm a.sh']",
]
FALSE = {
    "file: b.sh": "no such file; {{cwd}} holds a.sh",
    "file: {path: a.sh, matches: FAIL}": 'it holds "echo PASS\\n"',
    "file: {path: a.sh, never: PASS}": 'it holds "echo PASS\\n"',
    "file: {path: a.sh, executable: true}": "its mode is 644",
    "file: {path: '{{home}}/.rc', absent: true}": "it exists",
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
    "run: [sh, -c, 'echo broken; exit 3']": 'after "broken"',
    "run: [no-such-program]": "no-such-program is not a program that can be started",
}


def listed(lines):
    return "".join(f"- {line}\n" for line in lines)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    rules = {
        name: {"when": {"model": m}, "reply": "T"} for name, m in (("title", "small"), ("summary", "big"))
    }
    project = Project(tmp_path_factory.mktemp("expecting"), sideCalls=rules)
    project.mutate("def turn(session, text):\n", SIDE_CALL)
    project.tell("true", SCRIPT, listed(TRUE), workspace={"final": True})
    project.run("refresh", "--strict").passed()
    return project


@pytest.fixture(scope="module")
def failures(suite):
    suite.tell("false", SCRIPT, listed(FALSE), workspace={"final": True})
    return suite.run("refresh", "--only", "false").scenario("false")["failures"]


def test_what_is_true_passes_and_a_command_changes_no_evidence(suite):
    suite.run("replay", "--strict", "--only", "true").passed()

    assert (suite.suite / "acp/true/workspace.expected/a.sh").is_file()


@pytest.mark.parametrize(("line", "written"), list(enumerate(FALSE, 1)))
def test_what_is_false_names_its_line_and_what_was_found(failures, line, written):
    [failure] = [one for one in failures if one["line"] == line]

    assert failure["kind"] == "expectation"
    assert failure["message"].startswith(
        f"acp/false/expect.yml:{line}: expected {written.partition(':')[0]}:"
    )
    assert FALSE[written] in failure["message"].partition("\nfound: ")[2]


def test_no_command_stores_a_run_that_breaks_an_expectation(project):
    replies = [call("shell", command="echo PASS"), say("Done")]
    project.add("old-form", replies, files={"expect.yml": "- result: {matches: PASS}\n"})
    project.run("refresh").passed()
    project.mutate(").stdout", ").stderr")
    before = project.files()

    for mode in ("replay", "refresh"):
        ran = project.run(mode)
        assert ran.failure("old-form")["kind"] == "expectation"
        assert "snapshot accept" not in ran.output
        assert "does not meet its expect.yml" in project.run("accept").output
    assert project.files() == before


def test_a_recording_that_breaks_an_expectation_is_not_stored(project, upstream):
    project.configure(upstream={"url": upstream.url, "keyEnv": "LIVE_KEY"})
    project.add("live", recording="live", files={"expect.yml": "- said: Hello\n"})
    before = project.files()

    upstream.follow({"": [live.say("Goodbye"), live.say("Hello")]})
    assert project.run("record", env={"LIVE_KEY": "sk-0123456789"}).failure("live")["kind"] == "expectation"
    assert project.files() == before
    project.run("record", env={"LIVE_KEY": "sk-0123456789"}).passed()


def test_a_tool_that_the_agent_lacks_is_refused_with_and_without_a_run(project):
    folder = project.tell("hi", "- prompt: Hi\n- Hello\n")
    project.run("refresh").passed()
    (folder / "expect.yml").write_text("- result: {tool: shel, times: 0}\n")

    for mode in ("check", "replay", "refresh"):
        ran = project.run(mode)
        assert (ran.status, "expect.yml:1: the agent has no tool shel" in ran.output) == (1, True)
        assert "Did you mean `shell`?" in ran.output


def test_an_edited_expectation_is_a_change(project):
    project.configure(watch=["agent.py"])
    folder = project.tell("hi", "- prompt: Hi\n- Hello\n", "- said: Hello\n")
    project.run("refresh").passed()
    project.run("replay").passed()
    assert project.run("replay", "--changed").scenario("hi")["status"] == "cached"

    (folder / "expect.yml").write_text("- said: Goodbye\n")

    assert project.run("replay", "--changed").status == 1


def test_a_kept_agent_gives_each_scenario_only_its_own_requests(project):
    project.configure(reuse=True)
    project.tell("first", "- prompt: Apples\n- Hello\n")
    second = project.tell("second", "- prompt: Pears\n- Hello\n")
    project.run("refresh").passed()
    (second / "expect.yml").write_text("- modelSaw: Pears\n")
    assert project.run("replay", "--jobs", 1).passed().scenario("second")["process"] == "kept"

    (second / "expect.yml").write_text("- modelSaw: Apples\n")

    assert project.run("replay", "--jobs", 1).failure("second")["kind"] == "expectation"


def test_an_accent_is_found_in_either_spelling(project):
    project.tell("accent", "- prompt: Hi\n- caf\u00e9\n", "- said: cafe\u0301\n")
    project.run("refresh").passed()

    project.mutate("caf\u00e9", "cafe\u0301", "acp/accent/script.yml")
    assert "The texts look alike" in project.run("replay").failure("accent")["hint"]

    project.mutate("said: cafe\u0301", "said: {never: caf\u00e9}", "acp/accent/expect.yml")
    assert project.run("refresh").failure("accent")["kind"] == "expectation"
