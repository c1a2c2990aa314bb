import asyncio
import os
import sys

import psutil
import pytest

from snapshot.agent.drivers.services import INVALID_PARAMS, METHOD_NOT_FOUND, Refusal, Services
from snapshot.agent.launcher import Launcher
from snapshot.base import waiting
from tests.model.bench import run_async

EVERYTHING = {"fs": {"readTextFile": True, "writeTextFile": True}, "terminal": True}
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links, signals or sh")


@pytest.fixture
def cwd(tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    (tmp_path / "workspace").mkdir()
    return (tmp_path / "workspace").resolve()


@pytest.fixture
def services(cwd):
    needed = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    return Services(EVERYTHING, Launcher({**needed, "SEALED": "yes"}, cwd, cwd))


async def refusal(services, method, params):
    with pytest.raises(Refusal) as caught:
        await services.serve(method, params)
    return caught.value.error["code"]


@run_async
async def test_files_are_written_and_read_byte_for_byte(services, cwd):
    path, text = str(cwd / "new" / "a.txt"), "one\r\ntw\u2028o\nthree"
    assert await services.serve("fs/write_text_file", {"path": path, "content": text}) == {}
    assert (cwd / "new" / "a.txt").read_bytes() == text.encode()
    assert await services.serve("fs/read_text_file", {"path": path}) == {"content": text}
    second = await services.serve("fs/read_text_file", {"path": path, "line": 2, "limit": 1})
    assert second == {"content": "tw\u2028o\n"}
    assert await refusal(services, "fs/read_text_file", {"path": str(cwd / "missing")}) == -32002


@pytest.mark.parametrize(
    "path",
    [
        "../outside.txt",
        "{cwd}/../outside.txt",
        "{cwd.parent}/outside.txt",
        "{cwd}-sibling/a.txt",
        "new/../../outside.txt",
        *(pytest.param(link, marks=posix_only) for link in ("file-link", "folder-link/new.txt", "dangling")),
    ],
)
@run_async
async def test_nothing_outside_the_workspace_is_served(services, cwd, path):
    if os.name != "nt":
        for name, target in {
            "file-link": "../outside.txt",
            "folder-link": "..",
            "dangling": "../new",
        }.items():
            (cwd / name).symlink_to(target)
    path = path.format(cwd=cwd)
    assert await refusal(services, "fs/read_text_file", {"path": path}) == INVALID_PARAMS
    assert await refusal(services, "fs/write_text_file", {"path": path, "content": "x"}) == INVALID_PARAMS
    assert await refusal(services, "terminal/create", {"command": "true", "cwd": path}) == INVALID_PARAMS
    assert sorted(os.listdir(cwd.parent)) == ["outside.txt", "workspace"]
    assert (cwd.parent / "outside.txt").read_text() == "private"


@run_async
async def test_what_was_not_offered_is_an_unknown_method(cwd):
    reader = Services({"fs": {"readTextFile": True, "writeTextFile": False}}, Launcher({}, cwd, cwd))
    for method in ("fs/write_text_file", "terminal/create", "terminal/output", "_vendor/ask"):
        params = {"path": "a.txt", "content": "x", "command": "true"}
        assert await refusal(reader, method, params) == METHOD_NOT_FOUND
    assert os.listdir(cwd) == []


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("fs/read_text_file", None),
        ("fs/read_text_file", {"path": "a\0b"}),
        ("fs/read_text_file", {"path": "."}),
        ("fs/write_text_file", {"path": "a.txt"}),
        ("fs/write_text_file", {"path": ".", "content": "x"}),
        ("fs/write_text_file", {"path": "x" * 5000, "content": "x"}),
        ("terminal/create", []),
        ("terminal/create", {"command": ""}),
        ("terminal/create", {"command": "a", "args": [1]}),
        ("terminal/create", {"command": "no-such-program"}),
        ("terminal/create", {"command": sys.executable, "args": ["-V"], "cwd": "missing"}),
        ("terminal/output", {"terminalId": "terminal-1"}),
    ],
)
@run_async
async def test_a_bad_request_is_an_error_for_the_agent(services, method, params):
    assert await refusal(services, method, params) in (INVALID_PARAMS, -32603)


async def start(services, code, **params):
    return await services.serve(
        "terminal/create", {"command": sys.executable, "args": ["-I", "-S", "-c", code], **params}
    )


@run_async
async def test_a_terminal_runs_in_the_workspace_with_the_agents_environment(services, cwd, monkeypatch):
    monkeypatch.setenv("HOST_ONLY", "leaked")
    code = (
        "import os; e = os.environ.get\n"
        'os.write(1, f\'{os.getcwd()} {e("SEALED")} {e("ADDED")} {e("HOST_ONLY")}\'.encode())\n'
        "os.write(2, b' err'); raise SystemExit(3)"
    )
    terminal = await start(services, code, env=[{"name": "ADDED", "value": "too"}])
    status = {"exitCode": 3, "signal": None}
    assert await services.serve("terminal/wait_for_exit", terminal) == status
    assert await services.serve("terminal/output", terminal) == {
        "output": f"{cwd} yes too None err",
        "truncated": False,
        "exitStatus": status,
    }
    await services.serve("terminal/release", terminal)
    assert await refusal(services, "terminal/output", terminal) == INVALID_PARAMS


@run_async
async def test_long_output_keeps_its_end_and_whole_characters(services):
    terminal = await start(services, r"import os; os.write(1, 'a\u5317\u5317z'.encode())", outputByteLimit=6)
    await services.serve("terminal/wait_for_exit", terminal)
    output = await services.serve("terminal/output", terminal)
    assert (output["output"], output["truncated"]) == ("北z", True)
    await services.close()


@posix_only
@pytest.mark.parametrize("how", ["terminal/kill", "close"])
@run_async
async def test_ending_a_terminal_ends_its_children(services, how):
    terminal = await services.serve("terminal/create", {"command": "sleep 600 & echo $!; wait"})
    while not (running := await services.serve("terminal/output", terminal))["output"].endswith("\n"):
        await asyncio.sleep(0.01)
    assert "exitStatus" not in running
    child = psutil.Process(int(running["output"]))
    if how == "terminal/kill":
        await services.serve(how, terminal)
        assert await services.serve("terminal/wait_for_exit", terminal) == {
            "exitCode": None,
            "signal": "SIGKILL",
        }
    await services.close()

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert await waiting.until(ended, 60)
