"""A person can see what a run did: its folder under `--keep`, and what it sent to the model."""

import json
import shutil
from pathlib import Path

import pytest

from snapshot.cases.trace import HttpCall, Trace
from snapshot.suite import discover
from snapshot.suite.scenario import Mode
from snapshot.workers import outcome
from snapshot.workers.job import Attempt, Job

SCRIPT = """
    - prompt: Go
    - {tool: shell, arguments: {command: 'echo $OPENAI_API_KEY > ~/key; echo A > a'}}
    - Done
"""


def requests(ran, key="acp/one"):
    return [
        json.loads(line) for line in (ran.out / "actual" / key / "requests.jsonl").read_bytes().splitlines()
    ]


@pytest.fixture
def stored(project):
    project.configure(reuse=True)
    for name in ("one", "two"):
        project.tell(name, SCRIPT, workspace={"final": True})
    project.run("refresh").passed()
    return project


def test_keep_leaves_each_folder_and_the_requests_and_only_keep_does(stored):
    ran = stored.run("replay", "--keep", "--jobs", 1).passed()

    folders = [Path(folder) for name in ("one", "two") for folder in ran.scenario(name)["runFolders"]]
    try:
        assert len(set(folders)) == 2
        assert [(folder / "snapshot-cwd/a").read_text() for folder in folders] == ["A\n"] * 2
        assert all(str(folder) in ran.output for folder in folders)
        key = (folders[0] / "home/key").read_text().strip()
    finally:
        for folder in folders:
            shutil.rmtree(folder)
    first, second = requests(ran)
    assert (first["request"], first["status"]) == ("POST /v1/chat/completions", 200)
    assert first["headers"]["authorization"] == "Bearer {{modelKey}}"
    assert [one["role"] for one in second["body"]["messages"]] == ["system", "user", "assistant", "tool"]
    assert second["body"]["tools"] == first["body"]["tools"] != []
    assert key not in json.dumps([first, second])

    ran = stored.run("replay").passed()
    assert ran.scenario("one")["runFolders"] == []
    assert list(ran.out.rglob("requests.jsonl")) == []


def test_a_failure_points_to_its_requests_even_one_that_cannot_be_read(stored):
    stored.mutate("json.dumps(body).encode()", "json.dumps(body).encode()[:-1]")

    ran = stored.run("replay", "--only", "one")

    [cut] = requests(ran)
    assert (cut["status"], cut["body"].startswith('{"model": "test-model"')) == (400, True)
    assert "actual/acp/one/requests.jsonl" in ran.output
    assert "--keep" in ran.output


def test_a_refresh_leaves_the_requests_only_of_a_run_that_it_refuses_to_store(stored):
    assert list(stored.out.rglob("requests.jsonl")) == []
    stored.mutate("You are a careful", "You are a bold")

    ran = stored.run("refresh", "--only", "two")

    assert ran.failure("two")["kind"] == "prompt"
    assert "You are a bold" in requests(ran, "acp/two")[0]["body"]["messages"][0]["content"]


def written(project, calls, **job):
    project.tell("one", SCRIPT)
    job = Job(discover.load_suite(project.suite).scenarios["acp/one"], Mode.REPLAY, project.out, "", **job)
    data = outcome.actual_files(job, Attempt([], trace=Trace(calls)))["requests.jsonl"]
    return [json.loads(line) for line in data.splitlines()]


def test_no_secret_is_in_the_requests(project, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "correct-horse")
    project.configure(passEnv=["DB_PASSWORD"])
    body = {"messages": ["use correct-horse", "and live-0123456789"]}
    call = HttpCall("POST", "/?p=correct-horse", {"x-vault-token": "hunter2", "x-team": "blue"}, body)

    [line] = written(project, [call], keeps_folder=True, live_key="live-0123456789")

    assert line["request"] == "POST /?p={{env:DB_PASSWORD}}"
    assert line["headers"] == {"x-vault-token": "{{secret}}", "x-team": "blue"}
    assert line["body"] == {"messages": ["use {{env:DB_PASSWORD}}", "and [live key]"]}


def test_past_its_limit_the_file_has_the_first_requests_and_the_last(project, monkeypatch):
    monkeypatch.setattr(outcome, "_REQUESTS_BYTES", 1500)
    calls = [HttpCall("POST", f"/{number}", {}, "x" * 1000) for number in range(9)]

    lines = written(project, calls, keeps_folder=True)

    assert [line.get("request", line) for line in lines] == ["POST /0", "POST /1", {"omitted": 6}, "POST /8"]
