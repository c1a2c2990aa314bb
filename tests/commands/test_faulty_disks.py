"""Whole commands that are killed while they store, or that meet a full or read-only disk."""

import ctypes
import json
import os
import resource
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.project import call, say

KILLED_BETWEEN_TWO_MOVES = """
import os, sys

def watch(event, arguments):
    if event == "os.rename" and os.fspath(arguments[0]).endswith("/1.new"):
        os.kill(os.getpid(), 9)

sys.addaudithook(watch)
"""
FULL_SUITE = """
import os

def fsync(_):
    raise OSError(28, "No space left on device")

os.fsync = fsync
"""


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        choice = {"index": 0, "delta": {"role": "assistant", "content": "Live"}, "finish_reason": "stop"}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


@pytest.fixture
def upstream():
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def outdated(ground):
    """The agent has changed in a way that shows in several files."""
    ground.healthy()
    ground.mutate("a careful test agent", "a changed test agent")
    ground.mutate('"loadSession": True', '"loadSession": False')
    return ground


@pytest.mark.parametrize("mode", ["refresh", "record", "accept"])
def test_the_next_command_undoes_a_write_that_was_killed(outdated, upstream, mode):
    ground = outdated
    if mode == "record":
        ground.mutate("profile: acp", "profile: acp\nrecording: live", "acp/healthy/snapshot.yml")
    elif mode == "accept":
        assert ground.run("replay").status == 1
    before = ground.files()
    ground.inject(KILLED_BETWEEN_TWO_MOVES)
    assert ground.run(mode, *(["--upstream", upstream] if mode == "record" else [])).status == -9
    assert ground.files() != before

    ground.inject()
    assert "Its changes have been undone" in ground.run("check").passed().output
    assert ground.files() == before


def test_a_full_disk_under_the_suite(outdated):
    before = outdated.files()
    outdated.inject(FULL_SUITE)

    ran = outdated.run("refresh")

    message = ran.failure("healthy")["message"]
    assert message.startswith(f"the evidence could not be stored: {outdated.suite}/acp/healthy/")
    assert message.endswith(": No space left on device")
    assert (ran.status, outdated.files()) == (1, before)


@pytest.mark.parametrize("room", [0, 700])
def test_no_room_for_any_file(outdated, room):
    before = outdated.files()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    # Python would leave its own cache files cut short.
    ran = outdated.finish(outdated.start("refresh", env={"PYTHONDONTWRITEBYTECODE": "1"}, preexec_fn=limit))

    assert ran.status in (1, 2)
    assert ".snapshot/" in ran.output
    assert "File too large" in ran.output
    assert outdated.files() == before
    assert not list(outdated.out.rglob("*.tmp"))


def as_a_user(ground, *arguments):
    """Root obeys file modes too, once it has given up the capabilities that override them."""
    if os.geteuid():
        return ground.run(*arguments)
    if sys.platform != "linux":
        pytest.skip("root ignores file modes here")
    prctl = ctypes.CDLL(None).prctl
    ran = ground.finish(
        ground.start(
            *arguments, preexec_fn=lambda: any(prctl(24, c, 0, 0, 0) for c in (1, 2)) and os._exit(77)
        )
    )
    if ran.status == 77:
        pytest.skip("root cannot drop its capabilities here")
    return ran


def test_a_read_only_suite_replays_and_refuses_a_refresh(ground):
    locked = "mkdir -p ~/a/b ~/c; touch ~/a/b/f; chmod 500 ~/a/b; chmod 0 ~/a ~/c"
    ground.add("one", [call("shell", command=locked), say("Hi")], files={"workspace/seed": "x"})
    as_a_user(ground, "refresh").passed()
    folders = [path for path in (ground.suite, *ground.suite.rglob("*")) if path.is_dir()]
    before = ground.files(), [folder.stat().st_mtime_ns for folder in folders]
    for folder in folders[1:]:
        folder.chmod(0o555)

    as_a_user(ground, "replay").passed()
    assert (ground.files(), [folder.stat().st_mtime_ns for folder in folders]) == before

    ground.mutate("a careful test agent", "a changed test agent")
    changed = ground.files()
    ran = as_a_user(ground, "refresh")
    assert ran.failure("one")["message"].endswith("acp/one/system-prompt.expected.md: Permission denied")
    assert (ran.status, ground.files()) == (1, changed)
    for folder in folders:
        folder.chmod(0o755)


def test_a_read_only_output_folder(ground):
    ground.healthy().out.mkdir(0o555)

    ran = as_a_user(ground, "replay")

    assert ran.status == 2
    assert f"error: {ground.out}/" in ran.output
    assert "Permission denied" in ran.output
