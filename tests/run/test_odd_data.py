"""Data that has broken other tools."""

from tests.support.project import call, prompt, say

ODD = "a\u2028b\x85c 北 \ud83d"


def test_separators_surrogates_and_big_integers_survive(ground):
    folder = ground.add("odd", [say(ODD)], [prompt(ODD)], environment={"FAULT": "odd-frame"})
    ground.add("late", [say("Hi")], environment={"FAULT": "late-update"})
    ground.run("refresh").passed()
    written = ground.files()
    stored = ODD.replace("\ud83d", "\\ud83d").encode()
    assert written["acp/odd/stdout.expected.jsonl"].count(stored) == 2
    assert stored in written["acp/odd/session.v4.jsonl"]
    assert b'"late"' in written["acp/late/stdout.expected.jsonl"].splitlines()[-1]

    ground.run("refresh").passed()
    assert ground.files() == written

    ground.mutate(str(2**64), str(2**64 + 1), folder / "stdout.expected.jsonl")
    ground.mutate('"odd","text":"a', '"odd","text":"A', folder / "stdout.expected.jsonl")
    ran = ground.run("replay")
    assert ran.scenario("late")["status"] == "passed"
    for shown in ("18446744073709551616", "18446744073709551617", "\\ud83d"):
        assert shown in ran.output


def test_a_five_megabyte_frame_each_way(ground):
    there, back = "there " * 850_000, "back " * 1_000_000
    ground.add("large", [say(back)], [prompt(there)])

    ground.run("refresh").passed()

    assert back.encode() in ground.files()["acp/large/stdout.expected.jsonl"]
    assert there.encode() in ground.files()["acp/large/session.v4.jsonl"]


def test_odd_file_names_are_stored_and_named(ground):
    names = (
        r"""printf a > "$(printf 'caf\351')"; printf b > "$(printf 'two\nlines')"; printf c > """ + "n" * 255
    )
    folder = ground.add("names", [call("shell", command=names), say("Done")], workspace={"final": True})
    ground.run("refresh").passed()
    (folder / "workspace.expected/caf\udce9").write_text("other")

    ran = ground.run("replay")

    assert [failure["kind"] for failure in ran.scenario("names")["failures"]] == ["workspace"]
    assert "caf\\udce9" in ran.output
    assert (ground.out / "actual/acp/names/workspace" / ("n" * 255)).read_text() == "c"


def test_the_output_folder_holds_no_name_that_an_artifact_refuses(ground):
    made = (
        "mkdir 'a|b'; echo 1 > 'a|b/run-12:00.log'; echo 2 > 'a|b/run-12%3A00.log'; echo 3 > " + "\\?" * 200
    )
    folder = ground.add("names", [call("shell", command=made), say("Done")], workspace={"final": True})
    ground.run("refresh").passed()
    (folder / "workspace.expected/more").touch()

    ground.run("replay")

    copied = ground.out / "actual/acp/names/workspace"
    found = {
        path.read_text(): path.relative_to(copied).as_posix() for path in copied.rglob("*") if path.is_file()
    }
    assert (found["1\n"], found["2\n"]) == ("a%7Cb/run-12%3A00.log", "a%7Cb/run-12%253A00.log")
    assert found["3\n"].isalnum()
