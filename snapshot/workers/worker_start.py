"""Starting worker processes, without changing the process that starts them.

On Linux a worker runs below a small reaper, which adopts the orphans of its tree. If the worker is killed,
the reaper ends whatever its agent left. This module is quick to import, so that a worker can start early.
"""

import gc
import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from subprocess import PIPE
from typing import TypeAlias

import snapshot
from snapshot.agent import process_tree

_BOOT = "import sys; sys.path.append(sys.argv[1]); from snapshot.workers.worker_start import boot; boot()"

WorkerProcess: TypeAlias = "subprocess.Popen[bytes]"
_outer: "ContextVar[Spawner]" = ContextVar("spawner")


def spawn(hidden: Collection[str] = ()) -> WorkerProcess:
    # -P keeps a `snapshot` folder in the user's project from being imported instead of this package.
    command = [sys.executable, "-P", "-c", _BOOT, str(Path(snapshot.__file__).parent.parent)]
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    return subprocess.Popen(
        command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, **process_tree.own_group()
    )


class Spawner:
    """Starts one worker at once, so that its imports overlap with the command's own imports and checks."""

    def __init__(self) -> None:
        self._spares = [spawn()]
        self._hidden: set[str] = set()  # the variables that they have not inherited

    def prepare(self, count: int, hidden: Collection[str]) -> None:
        """Have this many waiting, none of which has inherited the `hidden` environment variables."""
        if any(name in os.environ and name not in self._hidden for name in hidden):
            self.close()
        self._hidden = set(hidden) & self._hidden if self._spares else set(hidden)
        self._spares += [spawn(hidden) for _ in range(count - len(self._spares))]

    def take(self, hidden: Collection[str]) -> WorkerProcess:
        self.prepare(1, hidden)
        return self._spares.pop(0)

    def close(self) -> None:
        while self._spares:
            with self._spares.pop() as unused:
                unused.kill()


@contextmanager
def head_start() -> Iterator[Spawner]:
    """Inside another head start, this is the same one."""
    spawner = _outer.get(None) or Spawner()
    token = _outer.set(spawner)
    try:
        yield spawner
    finally:
        _outer.reset(token)
        spawner.close()


def boot() -> None:
    if sys.platform == "linux" and process_tree.ADOPTS:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if the caller ignores it, no status can be had
        process_tree.adopt_orphans()
        if worker_id := os.fork():
            while (ended := os.wait())[0] != worker_id:
                pass
            if status := os.waitstatus_to_exitcode(ended[1]):
                process_tree.end(process_tree.descendants)
            if status < 0:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                signal.raise_signal(-status)  # so that the pool sees how the worker ended
            os._exit(status)
        process_tree.end_with_parent()
    gc.disable()  # importing makes many objects and no garbage
    from snapshot.workers import worker

    gc.freeze()
    gc.enable()
    worker.main()
