"""Odd names in a workspace, as they are stored, shown and copied to the output folder."""

from tests.support.project import call, say
from tests.support.traces import Played


def leaving(played, files):
    """A scenario whose one call makes these files."""

    def make(cwd):
        for path, text in files.items():
            (cwd / path).parent.mkdir(exist_ok=True)
            (cwd / path).write_text(text)
        return ""

    played.change(results={"shell": make})
    return played.add("names", [call("shell", command="make"), say("Done")], workspace={"final": True})


def test_odd_file_names_are_stored_and_named(tmp_path):
    played = Played(tmp_path)
    folder = leaving(played, {"caf\udce9": "a", "two\nlines": "b", "n" * 255: "c"})
    played.run("refresh").passed()
    (folder / "workspace.expected/caf\udce9").write_text("other")

    ran = played.run("replay")

    assert [failure["kind"] for failure in ran.scenario("names")["failures"]] == ["workspace"]
    assert "caf\\udce9" in ran.output
    assert (played.out / "actual/acp/names/workspace" / ("n" * 255)).read_text() == "c"


def test_the_output_folder_holds_no_name_that_an_artifact_refuses(tmp_path):
    played = Played(tmp_path)
    folder = leaving(played, {"a|b/run-12:00.log": "1\n", "a|b/run-12%3A00.log": "2\n", "?" * 200: "3\n"})
    played.run("refresh").passed()
    (folder / "workspace.expected/more").touch()

    played.run("replay")

    copied = played.out / "actual/acp/names/workspace"
    found = {
        path.read_text(): path.relative_to(copied).as_posix() for path in copied.rglob("*") if path.is_file()
    }
    assert (found["1\n"], found["2\n"]) == ("a%7Cb/run-12%3A00.log", "a%7Cb/run-12%253A00.log")
    assert found["3\n"].isalnum()
