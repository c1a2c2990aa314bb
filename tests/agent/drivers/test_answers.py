"""Each permission request takes the answer of its own call in script.yml."""

import pytest

from tests.support.project import WRITE
from tests.support.traces import Played

FINAL = {"final": True}


@pytest.mark.parametrize("mode", ["replay", "refresh"])
def test_a_permission_that_is_no_longer_asked_fails_and_cannot_be_stored(tmp_path, mode):
    played = Played(tmp_path)
    played.tell("note", WRITE, workspace=FINAL)
    played.run("refresh").passed()
    played.change(asks=False)
    before = played.files()

    assert (
        "script.yml:2: write has the answer allow_once, but the agent did not ask" in played.run(mode).output
    )
    assert played.run("accept").status == 1
    assert played.files() == before


def test_an_answer_goes_to_its_own_call(tmp_path):
    played = Played(tmp_path)
    folder = played.tell(
        "two",
        """
        - prompt: Write both.
        - calls:
            - {tool: write, arguments: {path: a, content: A}}
            - {tool: write, arguments: {path: b, content: B}, answer: allow_once}
        - Done.
        """,
        workspace=FINAL,
    )

    assert "script.yml:3: write asked for permission" in played.run("refresh", "--strict").output
    played.mutate("content: A}", "content: A}, answer: cancelled", "acp/two/script.yml")
    played.run("refresh", "--strict").passed()
    assert [path.name for path in (folder / "workspace.expected").iterdir()] == ["b"]


def test_a_permission_request_that_the_script_does_not_answer_fails(tmp_path):
    played = Played(tmp_path)
    script = "- prompt: Go\n- {tool: write, arguments: {path: a, content: b}}\n- Done\n"
    played.tell("one", script)

    failure = played.run("refresh").failure("one")

    assert (
        failure["message"] == "acp/one/script.yml:2: write asked for permission, and the script has no answer"
    )
    played.mutate("b}}", "b}, answer: cancelled}", "acp/one/script.yml")
    played.run("refresh", "--strict").passed()
