"""Worker processes as the pool sees them: one at work, and those that wait with a running agent."""

import contextlib
import queue
import subprocess
import time
from collections import deque
from collections.abc import Collection, Hashable, Iterable
from threading import Thread
from typing import TypeAlias

from snapshot.agent import process_tree
from snapshot.agent.folder import RunFolder
from snapshot.base import files
from snapshot.suite.scenario import Mode
from snapshot.workers import messages
from snapshot.workers.job import Job
from snapshot.workers.messages import MadeFolder, Message
from snapshot.workers.worker_start import WorkerProcess

STOP_SECONDS = 6  # for a worker to clean up after an interrupt; Nox waits 10
_GRACE_SECONDS = 60  # past a job's own time limit, for ending the agent and comparing
_LINES_SHOWN = 40

Inbox: TypeAlias = "queue.Queue[tuple[Remote, Message | None]]"  # None: that worker has gone


class Remote:
    def __init__(self, process: WorkerProcess, inbox: Inbox) -> None:
        assert process.stdin is not None
        self.process, self.pipe = process, process.stdin
        self.group: Hashable = None
        self.job: Job | None = None  # handed over, and not finished yet
        self.running: Job | None = None  # the same, or an earlier one that it is running again
        self.folder: MadeFolder | None = None
        self.finishing = self.stalled = False
        self.stays = False  # whether it goes back to the standby when its group is done
        self.deadline = float("inf")
        self.printed: deque[bytes] = deque(maxlen=_LINES_SHOWN)  # only a crash prints anything
        self._readers = [Thread(target=t, daemon=True) for t in (lambda: self._listen(inbox), self._overhear)]
        for reader in self._readers:
            reader.start()

    def _overhear(self) -> None:
        assert self.process.stderr is not None
        with self.process.stderr as pipe:
            self.printed.extend(pipe)

    def _listen(self, inbox: Inbox) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as pipe:
            while (message := messages.receive(pipe)) is not None:
                # Noted here, where an interrupt cannot come between the message and the note.
                if isinstance(message, MadeFolder):
                    self.folder = message
                else:
                    inbox.put((self, message))
        inbox.put((self, None))

    def begin(self, job: Job) -> None:
        runs = 3 if job.mode is Mode.RECORD else 1
        self.running, self.deadline = job, time.monotonic() + runs * job.timeout + _GRACE_SECONDS

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            self.pipe.close()

    def kill(self) -> None:
        process_tree.kill_tree(self.process)

    def clear_up(self, seconds: float) -> None:
        """Wait for its exit, by force if need be, and remove what it could not."""
        self.interrupt()
        try:
            self.process.wait(max(0, seconds))
        except subprocess.TimeoutExpired:
            self.kill()
            self.process.wait()
        for reader in self._readers:
            reader.join(STOP_SECONDS)
        if self.folder:
            folder = self.folder.path
            if self.process.returncode:  # for when there was no reaper, or that was killed too
                process_tree.end(lambda: process_tree.marked("HOME", str(RunFolder(folder).home), folder))
            if not self.folder.stays:
                with contextlib.suppress(OSError):
                    files.remove_tree(folder)


def stop(workers: Collection[Remote]) -> None:
    for worker in workers:
        worker.interrupt()
    deadline = time.monotonic() + STOP_SECONDS
    for worker in workers:
        worker.clear_up(deadline - time.monotonic())


class Standby:
    """The workers that keep an agent running from one pool to the next, by `process_key`."""

    def __init__(self) -> None:
        self.inbox: Inbox = queue.Queue()
        self.workers: dict[Hashable, Remote] = {}

    def add(self, group: Hashable, process: WorkerProcess) -> None:
        """It stays only if the next pool has a job of that group, and leaves the agent fit for more."""
        worker = self.workers[group] = Remote(process, self.inbox)
        worker.group, worker.stays = group, True

    def keep_only(self, groups: Iterable[Hashable]) -> None:
        alive = {key for key in groups if key in self.workers and self.workers[key].process.poll() is None}
        stop([worker for key, worker in self.workers.items() if key not in alive])
        self.workers = {key: worker for key, worker in self.workers.items() if key in alive}
