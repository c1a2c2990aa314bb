"""The first refresh of a script that was made from a session."""

import pytest

SCRIPT = """
    - prompt: Look.
    - {tool: read, arguments: {path: a}}
    - {tool: shell, arguments: {command: pwd}}
    - Done.
"""
RESULTS = """
- {call: 'read {"path":"a"}', result: old}
- {call: 'shell {"command":"pwd"}', result: "{{cwd}}"}
"""
FILE = "acp/one/session-results.yml"


@pytest.fixture
def made(played):
    played.tell("one", SCRIPT, files={"session-results.yml": RESULTS})
    played.change(results={"read": "old", "shell": "{{cwd}}\n"})
    return played


def test_equal_results_are_stored_and_the_file_goes(made):
    made.run("refresh").passed()

    assert FILE not in made.files()
    made.run("replay").passed()


def test_another_result_is_shown_beside_the_sessions_and_nothing_is_stored(made):
    made.change(results={"read": "new", "shell": "{{cwd}}"})
    before = made.files()

    ran = made.run("refresh")

    assert (ran.failure("one")["kind"], made.files()) == ("session", before)
    assert "expected: old" in ran.output
    assert "actual:   new" in ran.output
    assert f"{FILE}:2" in ran.output
    assert made.run("accept").status != 0
    assert made.files() == before


def test_a_result_that_the_author_removes_is_not_compared(made):
    made.change(results={"read": "new", "shell": "{{cwd}}"})
    made.mutate(", result: old", "", FILE)

    made.run("refresh").passed()


def test_results_stay_with_their_calls_when_the_script_is_edited(made):
    made.mutate("- {tool: read, arguments: {path: a}}\n", "", "acp/one/script.yml")
    made.change(results={"shell": "elsewhere"})

    assert "1 call gave another result" in made.run("refresh").failure("one")["message"]


def test_a_faulty_file_is_refused_with_its_line(made):
    made.mutate("result: old", "reslt: old", FILE)

    ran = made.run("refresh")

    assert ran.status != 0
    assert f"{FILE}:2" in ran.output
