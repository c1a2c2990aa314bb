"""The test agent, with the fault that $FAULT names."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

sys.path.insert(0, os.path.dirname(__file__))
import agent

HOME = os.environ["HOME"]
ODD = "a\u2028b\x85c 北 \ud83d"


def out(data):
    with agent.printing:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def die(status=3):
    os.write(2, b"last words\n")
    os._exit(status)


def mark(name):
    with open(f"{HOME}/mark", "w") as file:
        file.write(str(os.getpid()))
    os.rename(f"{HOME}/mark", f"{HOME}/{name}")


def hang(name="hanging"):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.write(2, b"last words\n")
    mark(name)
    time.sleep(600)


def brood():
    """One that shares the pipes, one in its own session, and an orphan that keeps nothing of the run's."""
    subprocess.Popen(["sleep", "600"])
    subprocess.Popen(["sleep", "600"], start_new_session=True)
    twice = ["sh", "-c", f"sh -c 'sleep 600 & echo; wait' {HOME} &"]
    with subprocess.Popen(twice, stdout=subprocess.PIPE, start_new_session=True, env={}, cwd="/") as shell:
        shell.stdout.readline()


def flood(data):
    while True:
        out(data)


def wait_for_an_orphan():
    shell = subprocess.Popen(["sh", "-c", "sleep 0.05 &"], start_new_session=True)
    shell.wait()
    try:
        while True:
            os.killpg(shell.pid, 0)
            time.sleep(0.01)
    except (ProcessLookupError, PermissionError):
        pass


def wait_for(path):
    mark("hanging")
    while not os.path.exists(path):
        time.sleep(0.01)


def odd_frame(session):
    update = {"sessionUpdate": "odd", "text": ODD, "big": int(os.environ.get("BIG", 2**64))}
    frame = {"jsonrpc": "2.0", "method": "session/update", "params": {"sessionId": session, "update": update}}
    out(json.dumps(frame, ensure_ascii=False).replace("\ud83d", "\\ud83d").encode() + b"\r\n\n")


def shapeless_frames():
    updates = [None, [], {"sessionUpdate": []}, {"sessionUpdate": "tool_call", "toolCallId": {}}]
    updates += [{"sessionUpdate": kind, "content": 1} for kind in ("agent_message_chunk", "tool_call_update")]
    frames = [{}, {"id": []}, {"id": 99, "result": 1}, {"method": {}}, {"method": "session/update"}]
    for frame in [*frames, *({"method": "session/update", "params": {"update": u}} for u in updates)]:
        agent.send(frame)


def late_update(session):
    def later():
        time.sleep(0.05)
        agent.update(session, "late")

    threading.Thread(target=later).start()


def swap_cwd_for_a_link():
    cwd = os.getcwd()
    os.rmdir(cwd)
    os.symlink(os.environ["TARGET"], cwd)


def describe():
    with open(os.environ["REPORT"], "w") as file:
        json.dump({"env": dict(os.environ), "cwd": os.getcwd()}, file)


TICK = b'{"jsonrpc":"2.0","method":"_tick"}\n'
# Fault -> when it shows (start, prompt, reply or exit), and what happens then. Each gets the session's id.
FAULTS = {
    "dies-at-start": ("start", lambda _: die()),
    "dies-mid-turn": ("reply", lambda _: die()),
    "dies-with-brood": ("reply", lambda _: (brood(), die())),
    "is-killed": ("reply", lambda _: os.kill(os.getpid(), signal.SIGKILL)),
    "exits-early": ("reply", lambda _: die(0)),
    "closes-stdout": ("reply", lambda _: (os.close(1), hang())),
    "fails-at-exit": ("exit", lambda _: die(4)),
    "says-hello": ("start", lambda _: (out(b"hello\n"), hang())),
    "says-goodbye": ("exit", lambda _: out(b"goodbye")),
    "prints-a-list": ("prompt", lambda _: out(b"[1]\n")),
    "prints-latin-1": ("prompt", lambda _: out(b'{"a":"\xe9"}\n')),
    "prints-deep": ("prompt", lambda _: out(b"[" * 100_000 + b"\n")),
    "prints-shapeless": ("reply", lambda _: shapeless_frames()),
    "asks-to-log-in": ("start", lambda _: (out(b"Log in? "), hang("expire-45"))),
    "hangs": ("reply", lambda _: (brood(), hang("expire-120"))),
    "ignores-eof": ("exit", lambda _: hang("expire-5")),
    "ignores-url": ("start", lambda _: setattr(agent, "turn", lambda *_: None)),
    "ignores-key": ("start", lambda _: os.environ.update(OPENAI_API_KEY="sk-of-its-own")),
    "calls-twice": ("reply", lambda session: agent.turn(session, "More")),
    "floods-one-line": ("reply", lambda _: flood(b"x" * 65536)),
    "floods-blank-lines": ("reply", lambda _: flood(b"\n" * 65536)),
    "floods-frames": ("reply", lambda _: flood(TICK * 100)),
    "floods-bytes": ("reply", lambda _: flood(b" " * 1_000_000 + TICK)),
    "floods-stderr": ("reply", lambda _: sys.stderr.write("x" * 20_000_000 + "the end\n")),
    "leaves-brood": ("reply", lambda _: brood()),
    "waits-for-an-orphan": ("reply", lambda _: wait_for_an_orphan()),
    "removes-cwd": ("reply", lambda _: shutil.rmtree(os.getcwd())),
    "links-cwd": ("reply", lambda _: swap_cwd_for_a_link()),
    "stalls": ("reply", lambda _: (brood(), hang())),
    "waits": ("reply", lambda _: wait_for(os.environ["GO"])),
    "odd-frame": ("reply", odd_frame),
    "late-update": ("reply", late_update),
    "describes": ("start", lambda _: describe()),
}


def reach(moment, session=None):
    when, fault = FAULTS.get(os.environ.get("FAULT"), (None, None))
    if when == moment:
        fault(session)


def answer(method, params, healthy=agent.answer):
    if method != "session/prompt":
        return healthy(method, params)
    reach("prompt", params["sessionId"])
    response = healthy(method, params)
    reach("reply", params["sessionId"])
    return response


if __name__ == "__main__":
    agent.answer = answer
    reach("start")
    if sys.argv[1:]:
        print(agent.turn(None, sys.argv[1]), flush=True)
        reach("reply")
    else:
        agent.serve()
    reach("exit")
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join()
    sys.stderr.flush()
    os._exit(0)
