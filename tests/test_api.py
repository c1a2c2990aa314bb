import ctypes
import inspect
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import pytest
from msgspec import to_builtins

from snapshot import api
from snapshot.cli.tasks import TASKS
from tests.support.ground import until
from tests.support.project import ROOT, Project, call, say


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("api"))
    project.add("hello", [say("Hi")])
    project.add("writes", [call("shell", command="echo a > a.txt"), say("Done")], workspace={"final": True})
    assert api.refresh(suite=project.suite, out=project.out, jobs=1).status == "passed"
    return project.suite


@pytest.fixture
def places(refreshed, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    shutil.copytree(refreshed, project.suite, dirs_exist_ok=True)
    return project


def assert_same(value, data):
    """Every field of report.json is an attribute."""
    if isinstance(data, dict) and not isinstance(value, dict):
        for key, member in data.items():
            assert_same(getattr(value, re.sub("([A-Z])", r"_\1", key).lower()), member)
    elif isinstance(data, list):
        for pair in zip(value, data, strict=True):
            assert_same(*pair)
    else:
        assert to_builtins(value) == data


def test_the_edit_loop_in_silence(places, capfd, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert api.replay(strict=True).counts == {"passed": 2, "failed": 0, "skipped": 0, "cached": 0}
    places.mutate("careful", "hasty")

    report = api.replay(suite=places.suite, only=["acp/*"], jobs=1, timeout=60.5)

    data = json.loads((places.out / "report.json").read_bytes())
    assert data.pop("version") == 1
    assert_same(report, data)
    assert report.status is api.RunStatus.FAILED
    assert [(cause.kind, cause.scenarios) for cause in report.causes] == [
        ("prompt", ["acp/hello", "acp/writes"])
    ]
    assert api.accept().scenarios[0].written == ["acp/hello/system-prompt.expected.md"]
    assert (api.check().status, api.replay(only="hello").counts["passed"]) == ("passed", 1)
    assert capfd.readouterr() == ("", "")


def test_shards_merge(places):
    for index in (1, 2):
        api.replay(shard=f"{index}/2", out=f"parts/{index}")

    assert api.report(from_=["parts"], suite="scenarios").counts["passed"] == 2
    assert api.report(from_=["parts/1"]).faults[0].message.startswith("missing shard 2/2")


@pytest.mark.parametrize(
    ("function", "flags", "message"),
    [
        (api.replay, {"suite": "none"}, "no such suite folder"),
        (api.replay, {"only": ["none"]}, "selects no scenario"),
        (api.replay, {"jobs": 0}, "--jobs must be"),
        (api.replay, {"jobs": True}, "--jobs must be"),
        (api.replay, {"timeout": -1}, "--timeout must be"),
        (api.replay, {"out": ""}, "--out needs a value"),
        (api.replay, {"out": "scenarios/agent.py/.out"}, "Not a directory"),
        (api.refresh, {"shard": "1/2"}, "refuses --shard"),
        (api.record, {}, "nothing to record"),
        (api.accept, {}, "holds no run to accept"),
        (api.report, {}, "needs --from"),
        (api.upgrade, {}, "needs --to"),
    ],
)
def test_what_would_exit_2_raises(project, monkeypatch, function, flags, message):
    monkeypatch.chdir(project.folder)
    project.add("hello", [say("Hi")])

    with pytest.raises(api.SnapshotError, match=message):
        function(**flags)


@pytest.mark.parametrize(
    "task", [task for task in TASKS if task.name in api.__all__], ids=lambda task: task.name
)
def test_the_keywords_are_the_flags(task):
    [keywords] = get_args(inspect.signature(getattr(api, task.name)).parameters["flags"].annotation)

    assert set(keywords.__annotations__) == {flag.parameter for flag in task.flags} - {"watch"}


@pytest.mark.parametrize(
    ("function", "keyword"),
    [(api.replay, "job"), (api.replay, "watch"), (api.stress, "keep"), (api.report, "observer")],
)
def test_a_keyword_that_the_function_does_not_take_is_a_type_error(function, keyword):
    with pytest.raises(TypeError, match=f"unexpected keyword argument '{keyword}'"):
        function(**{keyword: True})


def test_the_documented_example_runs(places, capsys):
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/reference/commands.md").read_text("utf-8"), re.DOTALL
    )

    exec(example[1], {})

    assert capsys.readouterr().out == "passed 2\n"


def adopts_orphans():
    flag = ctypes.c_int()
    ctypes.CDLL(None).prctl(37, ctypes.byref(flag), 0, 0, 0)  # PR_GET_CHILD_SUBREAPER
    return flag.value


def callers_state():
    return [
        *map(signal.getsignal, (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)),
        os.getcwd(),
        adopts_orphans(),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="reads a Linux process flag")
def test_a_killed_worker_costs_the_caller_nothing(ground, monkeypatch):
    ground.healthy().faulty("stalls")
    monkeypatch.setenv("TMPDIR", str(ground.tmp))
    before = callers_state()

    with ThreadPoolExecutor() as threads:
        running = threads.submit(api.replay, suite=ground.suite, out=ground.out, only=["stalls"])
        [agent] = ground.hanging()
        # One that started during the run, and one that has ended and is yet to be waited for.
        ended = subprocess.Popen(["sh", "-c", "exit 7"], env={})
        sleeper = subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={})
        agent.parent().kill()
        report = running.result()

    with sleeper:
        assert (sleeper.poll(), ended.wait()) == (None, 7)
    assert report.scenarios[0].failures[0].message.endswith("was killed by signal 9")
    assert callers_state() == before


def test_ctrl_c_goes_on_to_the_caller_with_the_report(ground):
    ground.healthy().faulty("stalls")
    program = (
        "import signal; from snapshot import api\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: api.replay(jobs=2)\n"
        "except KeyboardInterrupt as stop: print(stop.report.status, stop.report.counts['passed'])"
    )
    env = {**os.environ, **ground.env}
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=ground.folder, env=env, stdout=subprocess.PIPE
    ) as caller:
        ground.hanging()
        until((ground.out / "results/acp/healthy.json").exists)
        caller.send_signal(signal.SIGINT)

        assert caller.stdout.read() == b"interrupted 1\n"
