"""Evidence that is missing, or that no longer fits what people wrote, fails with a run and without one."""

import shutil
import uuid

import pytest

from snapshot import api
from snapshot.base import limits
from tests.support.project import call, say
from tests.support.traces import Played

SCRIPT = "- prompt: Go\n- {tool: shell, arguments: {command: cat a}}\n- Done\n"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    played = Played(tmp_path_factory.mktemp("whole"))
    played.tell("told", SCRIPT, files={"workspace/a": "A"}, workspace={"final": True})
    played.add("steps", [say("Hi")], override={"patches": []})
    played.run("refresh", "--strict").passed()
    return played


@pytest.fixture
def copy(original, played):
    shutil.copytree(original.suite, played.suite, dirs_exist_ok=True)
    with played.playing():
        yield played


def faults(played, command=api.check):
    report = command(suite=played.suite, out=played.out)
    return [failure.message for verdict in report.scenarios for failure in verdict.failures]


def test_no_file_of_evidence_can_be_deleted(copy):
    names = [path for path in copy.files() if ".expected" in path or "session" in path]
    assert len(names) == 11
    for path in (copy.suite / name for name in names):
        data = path.read_bytes()
        path.unlink()
        assert faults(copy), path
        path.write_bytes(data)
    assert faults(copy) == []


@pytest.mark.parametrize(
    ("path", "old", "new", "name"),
    [
        ("acp/told/script.yml", "Done", "Ready", "script.yml"),
        ("acp/told/script.yml", "prompt: Go", "prompt: Stop", "script.yml"),
        ("acp/told/workspace/a", "A", "B", "workspace"),
        ("acp/steps/input.json", '"Go"', '"Stop"', "input.json"),
        (
            "acp/steps/replay.override.json",
            "[]",
            '[{"at": 0, "entry": {"kind": "hang"}}]',
            "replay.override.json",
        ),
    ],
)
def test_check_sees_an_edit_of_what_the_evidence_came_from(copy, path, old, new, name):
    copy.mutate(old, new, path)

    [fault] = faults(copy)

    assert fault.endswith(f"{name} has changed since the evidence was stored")


def test_comments_layout_and_litter_are_no_edit(copy):
    text = '\ufeff# Why.\r\n- prompt: "Go"\r\n- tool: shell\r\n  arguments: {command: cat a}\r\n- text: Done'
    (copy.suite / "acp/told/script.yml").write_bytes(text.encode())
    (copy.suite / "acp/told/workspace/.DS_Store").touch()

    assert faults(copy) == []


@pytest.mark.parametrize("flags", [{}, {"cause": True}], ids=["whole", "by cause"])
def test_accepting_the_run_of_an_edited_script_makes_it_current(copy, flags):
    copy.mutate("Done", "Ready", "acp/told/script.yml")
    causes = api.replay(suite=copy.suite, out=copy.out).causes

    api.accept(suite=copy.suite, out=copy.out, cause=[one.id for one in causes if flags])

    assert faults(copy) == []


@pytest.mark.parametrize("command", [api.check, api.replay, api.refresh])
@pytest.mark.parametrize("place", ["acp/told/workspace/big", "kit/big"])
def test_an_input_past_the_limit_fails_before_a_run(copy, command, place):
    (copy.suite / "kit").mkdir()
    copy.configure(copy={"{{home}}/kit": "kit"})
    with (copy.suite / place).open("wb") as file:
        file.truncate(limits.WORKSPACE_BYTES + 1)

    report = command(suite=copy.suite, out=copy.out, only=["told"])

    [verdict] = report.scenarios
    assert "big takes the workspace past its size limit" in verdict.failures[0].message
    assert verdict.process == ""


def print_a_name(_):
    return f"tmp.{uuid.uuid4().hex[:10]}"


def make_a_folder(cwd):
    (cwd / print_a_name(cwd)).mkdir()
    return ""


@pytest.mark.parametrize("shell", [print_a_name, make_a_folder])
def test_refresh_does_not_store_what_its_second_run_would_fail(played, shell):
    played.change(results={"shell": shell})
    played.add("one", [call("shell", command="mktemp"), say("Done")], workspace={"final": True})
    before = played.files()

    failure = played.run("refresh").failure("one")

    assert (failure["kind"], played.files()) == ("unstable", before)
    assert "is not the same in a second run" in failure["message"]
    assert played.run("accept").status == 1
    assert played.files() == before


def test_evidence_that_stays_as_it_is_takes_one_run(copy):
    report = api.refresh(suite=copy.suite, out=copy.out)

    assert [("second run" in one.timings, one.written) for one in report.scenarios] == [(False, [])] * 2
