"""Commands and workers that are forked from a server which has already imported the package.

Importing costs several times what a small run does. Each is still a process of its own, which runs the real
entry point with the caller's environment, folder and umask. The server never runs a command, so it has no
state to pass on. But `/proc` shows the server's arguments and environment for it, and the server is its
parent. A test that looks at those, or at imports, needs a cold start.
"""

import atexit
import contextlib
import gc
import importlib
import itertools
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import traceback
from concurrent.futures import Future
from pathlib import Path
from threading import Thread

import snapshot.__main__
from snapshot.workers import worker_start

ROOT = Path(__file__).parents[2]
_READ_AT_START = ("PYTHON", "LANG", "LC_", "TZ", "LD_")
_cold_worker = worker_start.spawn


def _settings(env):
    """What Python reads only as it starts. An empty folder on its path changes nothing."""
    folders = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    added = [folder for folder in folders if folder != str(ROOT) and any(Path(folder).glob("*"))]
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)} | {
        "PYTHONPATH": added
    }


_ENV = {**os.environ, "PYTHONPATH": str(ROOT)}
_servers = {}
# Two take turns, so that evidence which depends on the seed of `hash` differs from one run to the next.
_turns = itertools.cycle(range(2))


def suits(env):
    # macOS does not allow a fork without an exec.
    return sys.platform == "linux" and _settings(env) == _settings(_ENV)


def start(words, cwd, env, wrapper=()):
    """The running `snapshot`, with stderr joined to stdout. The server starts through `wrapper`."""
    reading, writing = os.pipe()
    with open(os.devnull) as nothing:
        process = _Forked(_server(wrapper), words, cwd, env, [nothing.fileno(), writing, writing])
    os.close(writing)
    process.stdout = os.fdopen(reading, encoding="utf-8")
    return process


def spawn(hidden=()):
    """Stands in for `worker_start.spawn`."""
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    if not suits(env):
        return _cold_worker(hidden)
    (stdin, orders), (results, stdout), (printed, stderr) = os.pipe(), os.pipe(), os.pipe()
    process = _Forked(_server(), None, os.getcwd(), env, [stdin, stdout, stderr])
    for theirs in (stdin, stdout, stderr):
        os.close(theirs)
    process.stdin = os.fdopen(orders, "wb")
    process.stdout, process.stderr = os.fdopen(results, "rb"), os.fdopen(printed, "rb")
    return process


class _Forked:
    """As much of `Popen` as the pool and the tests use. The server sends its id, and later its status."""

    stdin = stdout = stderr = returncode = None

    def __init__(self, server, words, cwd, env, streams):
        self._line, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        umask = int(Path("/proc/self/status").read_text().partition("Umask:")[2].split()[0], 8)
        with theirs:
            request = json.dumps([words, cwd, env, umask], default=os.fspath).encode()
            # The way to the server goes along, so that a command can ask for its workers.
            socket.send_fds(server, [request], [theirs.fileno(), *streams, server.fileno()])
        self.pid = int(self._line.recv(32))

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._line], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired("snapshot", timeout)
            self.returncode = int(self._line.recv(32))
            self._line.close()
        return self.returncode

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def communicate(self, timeout):
        output = Future()
        Thread(target=lambda: output.set_result(self.stdout.read()), daemon=True).start()
        text = output.result(timeout)
        self.stdout.close()
        self.wait(timeout)
        return text, None

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """A worker outlasts its killed reaper by a moment, which a cold command spends in exiting."""
        with self.stdout, self.stderr:
            self.stdin.close()
            self.stdout.read()
        self.wait()


def _server(wrapper=()):
    key = tuple(wrapper) or next(_turns)
    if key not in _servers:
        _servers[key], theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [*wrapper, sys.executable, "-m", __name__]
            server = subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL, cwd=ROOT, env=_ENV)
        atexit.register(server.wait)
        atexit.register(_servers[key].close)
    return _servers[key]


def _import_everything():
    for module in pkgutil.walk_packages(snapshot.__path__, "snapshot."):
        if "pytest" not in module.name:
            importlib.import_module(module.name)
    for name in ("filelock", "httpcore", "anyio._backends._asyncio", "rich.live"):
        with contextlib.suppress(ImportError):  # it only saves time
            importlib.import_module(name)
    importlib.import_module("snapshot.report.page").template()
    gc.freeze()


def _serve():
    """Until every caller has gone."""
    lines = {}

    def reap(*_):
        for pid in list(lines):
            with contextlib.suppress(OSError):  # the caller has gone, or a nested call was first
                if (ended := os.waitpid(pid, os.WNOHANG))[0]:
                    with lines.pop(pid) as line:
                        line.send(b"%d" % os.waitstatus_to_exitcode(ended[1]))

    _import_everything()
    signal.signal(signal.SIGCHLD, reap)
    requests = socket.socket(fileno=0)
    while (received := socket.recv_fds(requests, 1 << 18, 5))[0]:
        request, (line, *streams) = received[:2]
        if not (pid := os.fork()):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _become(*json.loads(request), streams, line)
        lines[pid] = socket.socket(fileno=line)
        for stream in streams:
            os.close(stream)
        reap()
    os._exit(0)


def _become(words, cwd, env, umask, streams, line):
    """The command with these words, or else a worker."""
    global _turns
    status = 1
    try:
        if words is None:
            os.setsid()
        os.write(line, b"%d" % os.getpid())
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3 if words is None else 4, 1024)
        os.chdir(cwd)
        os.umask(umask)
        os.environ.clear()
        os.environ.update(env)
        if words is None:
            worker_start.boot()
        os.set_inheritable(3, False)
        _servers[0], _turns = socket.socket(fileno=3), itertools.repeat(0)
        sys.argv[1:], worker_start.spawn = words, spawn
        snapshot.__main__.main()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError):
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        _serve()
