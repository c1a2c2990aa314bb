"""The expectations that look into a real run's folder, or run a command there."""

import pytest

from tests.support.project import Project

SCRIPT = """
    - prompt: Write it.
    - {tool: write, arguments: {path: a.sh, content: "echo PASS\\n"}, answer: allow_once}
    - {tool: shell, arguments: {command: 'echo tabs > ~/.rc'}}
    - Fixed.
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
    "run: [sh, -c, 'rm a.sh']",
    "stderr: starting",
    "sideCall: title",
]
FALSE = {
    "file: b.sh": "no such file; {{cwd}} holds a.sh",
    "file: {path: a.sh, matches: FAIL}": 'it holds "echo PASS\\n"',
    "file: {path: a.sh, never: PASS}": 'it holds "echo PASS\\n"',
    "file: {path: a.sh, executable: true}": "its mode is 644",
    "file: {path: '{{home}}/.rc', absent: true}": "it exists",
    "run: [sh, -c, 'echo broken; exit 3']": 'after "broken"',
    "run: [no-such-program]": "no-such-program is not a program that can be started",
}


def listed(lines):
    return "".join(f"- {line}\n" for line in lines)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    rules = {"title": {"when": {"model": "small"}, "reply": "T"}}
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
