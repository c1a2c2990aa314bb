"""What becomes of the evidence when a person edits a scenario's folder."""

import json

import pytest

from tests.support.project import WRITE, call, say

FINAL = {"final": True}


def write_corrupt(cwd):
    (cwd / "todo.txt").write_text("corrupt")
    return "written"


def test_an_edited_word_fails_until_refresh_and_then_all_the_evidence_follows(played):
    played.tell("note", WRITE, workspace=FINAL)
    played.run("refresh").passed()

    played.mutate("milk", "bread", "acp/note/script.yml")

    assert played.run("replay").status == 1
    played.run("refresh", "--strict").passed()
    played.run("replay", "--strict").passed()
    assert [path for path, data in played.files().items() if b"milk" in data] == []
    assert played.files()["acp/note/workspace.expected/todo.txt"] == b"bread"


def test_refresh_still_holds_the_agent_to_its_files_when_only_words_were_edited(played):
    played.tell("note", WRITE, workspace=FINAL)
    played.run("refresh").passed()
    played.mutate("Noted.", "Done.", "acp/note/script.yml")
    played.change(results={"write": write_corrupt})

    assert played.run("refresh").failure("note")["kind"] == "workspace"
    assert played.files()["acp/note/workspace.expected/todo.txt"] == b"milk"


def test_the_fixture_is_only_evidence(played):
    folder = played.tell("note", WRITE, workspace=FINAL)
    played.run("refresh").passed()
    before = played.files()
    (folder / "session.v4.jsonl").write_text("<<<<<<< ours\n")

    assert played.run("replay").status == 1
    played.run("refresh").passed()
    assert played.files() == before


def test_a_fixture_whose_copies_of_a_reply_disagree(played):
    write = call("write", path="todo.txt", content="A")
    folder = played.add("note", [write, say("Done")], answers=["allow_once"], workspace={"final": True})
    assert "todo.txt" in played.run("show", folder).passed().output
    played.run("refresh").passed()
    lines = (folder / "session.v4.jsonl").read_text().splitlines()
    number = next(n for n, line in enumerate(lines) if '"block-end"' in line and "todo.txt" in line)
    before, mark, after = lines[number].partition('"block-end"')
    lines[number] = before + mark + after.replace("todo.txt", "other.txt", 1)
    (folder / "session.v4.jsonl").write_text("\n".join(lines) + "\n")

    checked, shown = played.run("check"), played.run("show", folder).passed().output

    assert checked.status == 1
    assert f"session.v4.jsonl:{number + 1}: the copies of a reply disagree" in checked.output
    assert ("other.txt" in shown, "todo.txt" in shown) == (True, False)


def test_a_generation_0_scenario_with_no_prompt_is_refreshed_once_and_for_all(played):
    header = {"type": "session", "version": 0, "id": "00000000-0000-0000-0000-000000000000", "createdAt": 0}
    played.add("pin", [say("Hi")])
    played.add("handshake", steps=[], files={"session.jsonl": json.dumps(header)})

    played.run("refresh").passed()

    played.run("replay", "--strict").passed()


@pytest.mark.parametrize("place", ["acp/pin", "elsewhere"])
def test_a_suite_allows_another_tools_files(played, place):
    played.add("pin", [say("Hi")])
    played.run("refresh").passed()
    (played.suite / place).mkdir(exist_ok=True)
    (played.suite / place / "reply.expected.md").write_text("Theirs.")
    assert played.run("check").status == 1

    with (played.suite / "suite.yml").open("a") as file:
        file.write("otherFiles: [reply.*]\n")

    played.run("refresh").passed()
    played.run("replay", "--strict").passed()
    assert (played.suite / place / "reply.expected.md").read_text() == "Theirs."
