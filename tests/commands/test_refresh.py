from tests.support.project import call, prompt, say


def test_refresh_gives_evidence_that_replays_and_a_second_changes_no_byte(project):
    replies = [
        call("write", path="a.txt", content="a\r\nb"),
        call("shell", "call_2", command="pwd"),
        say("Done"),
    ]
    project.add(
        "work",
        [*replies, say("Bye")],
        [prompt("Go"), prompt("Again")],
        answers=["allow_once"],
        workspace={"final": True},
    )
    project.add("task", [say("Hi")], profile="headless", input={"task": "Greet"})
    project.add("cancel", steps=[{"op": "promptAndCancel", "text": "Go"}], override=[{"kind": "hang"}])
    project.run("refresh").passed()
    written = project.files()

    assert project.run("replay", "--strict").passed().report["counts"]["passed"] == 3
    project.run("refresh").passed()
    assert project.files() == written
    assert written["acp/work/workspace.expected/a.txt"] == b"a\r\nb"
