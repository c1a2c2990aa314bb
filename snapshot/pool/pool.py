"""The pool of worker processes. A worker that dies or stalls costs only the scenario that it was running.

The pool sets no signal handler and looks at no process but its workers' trees, so any thread of any program
can run one.
"""

import contextlib
import queue
import subprocess
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Thread
from typing import Protocol, TypeAlias

from snapshot.agent import family
from snapshot.agent.folder import RunFolder
from snapshot.agent.process import how_it_ended
from snapshot.base import files
from snapshot.base.errors import FormatError
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.pool import messages
from snapshot.pool.messages import Began, Finished, Idle, MadeFolder, Message, NoMoreJobs
from snapshot.pool.spawning import WorkerProcess
from snapshot.results.output import Output
from snapshot.results.result import Result
from snapshot.runner import reuse
from snapshot.runner.job import Job
from snapshot.suite.scenario import Mode

START_MS = 2000  # about what starting an agent costs; a further agent must save more than this
_GRACE_SECONDS = 60  # past a job's own time limit, for ending the agent and comparing
_STOP_SECONDS = 6  # for a worker to clean up after an interrupt; Nox waits 10
_LINES_SHOWN = 40

_Inbox: TypeAlias = "queue.Queue[tuple[_Worker, Message | None]]"  # None: that worker has gone


@dataclass(frozen=True)
class Work:
    job: Job
    cost_ms: int  # without the agent's start


class Schedule:
    """Jobs that can share a process form a group; any other job is a group of its own."""

    def __init__(self, work: Iterable[Work]) -> None:
        self._groups: dict[Hashable, list[Work]] = {}
        for number, item in enumerate(sorted(work, key=lambda item: -item.cost_ms)):
            key = reuse.process_key(item.job.scenario) if item.job.keep else number
            self._groups.setdefault(key, []).insert(0, item)
        self._left = {key: sum(item.cost_ms for item in group) for key, group in self._groups.items()}

    def clear(self) -> None:
        self._groups.clear()

    def take(self, own: Hashable, others: list[Hashable]) -> tuple[Hashable, Job] | None:
        """`own` is the group whose agent this worker has running, and `others` are the other workers'."""
        key = own if own in self._groups else self._worth_starting(others)
        if key is None:
            return None
        group = self._groups[key]
        item = group.pop()
        self._left[key] -= item.cost_ms
        if not group:
            del self._groups[key]
        # With nothing left to share it with, a new agent may as well end in the ordinary way.
        return key, item.job if group or key == own else replace(item.job, keep=False)

    def _worth_starting(self, others: list[Hashable]) -> Hashable:
        """The longest group that nobody serves; failing that, one that will outlast another agent's start."""
        if unserved := [key for key in self._groups if key not in others]:
            return max(unserved, key=self._left.__getitem__)
        waits = {key: self._left[key] / others.count(key) for key in self._groups}
        return max((key for key in waits if waits[key] > START_MS), key=waits.__getitem__, default=None)


class Listener(Protocol):
    def started(self, job: Job) -> None: ...

    def finished(self, job: Job, result: Result, written: bool) -> None:
        """A job may finish twice; the later result stands. One that is not `written` is always a failure."""


class _Worker:
    def __init__(self, process: WorkerProcess, inbox: _Inbox) -> None:
        assert process.stdin is not None
        self.process, self.pipe = process, process.stdin
        self.group: Hashable = None
        self.job: Job | None = None  # handed over, and not finished yet
        self.running: Job | None = None  # the same, or an earlier one that it is running again
        self.folder: Path | None = None
        self.finishing = self.stalled = False
        self.deadline = float("inf")
        self.printed: deque[bytes] = deque(maxlen=_LINES_SHOWN)  # only a crash prints anything
        self._readers = [Thread(target=t, daemon=True) for t in (lambda: self._listen(inbox), self._overhear)]
        for reader in self._readers:
            reader.start()

    def _overhear(self) -> None:
        assert self.process.stderr is not None
        with self.process.stderr as pipe:
            self.printed.extend(pipe)

    def _listen(self, inbox: _Inbox) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as pipe:
            while (message := messages.receive(pipe)) is not None:
                # Noted here, where an interrupt cannot come between the message and the note.
                if isinstance(message, MadeFolder):
                    self.folder = message.path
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
        if self.process.poll() is None:
            family.end(lambda: family.descendants(self.process.pid))
            self.process.kill()

    def clear_up(self, seconds: float) -> None:
        """Wait for its exit, by force if need be, and remove what it could not."""
        self.interrupt()
        try:
            self.process.wait(max(0, seconds))
        except subprocess.TimeoutExpired:
            self.kill()
            self.process.wait()
        for reader in self._readers:
            reader.join(_STOP_SECONDS)
        if folder := self.folder:
            if self.process.returncode:  # for when there was no reaper, or that was killed too
                family.end(lambda: family.marked("HOME", str(RunFolder(folder).home), folder))
            with contextlib.suppress(OSError):
                files.remove_tree(folder)


class Pool:
    def __init__(
        self, size: int, spawn: Callable[[], WorkerProcess], listener: Listener, schedule: Schedule
    ) -> None:
        self._size = size
        self._spawn = spawn
        self._listener = listener
        self._schedule = schedule
        self._workers: list[_Worker] = []
        self._inbox: _Inbox = queue.Queue()

    def run(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        """`meanwhile` is called while the first agents start. Even on Ctrl-C, every worker is ended first."""
        try:
            self._assign()
            meanwhile()
            while self._workers:
                self._handle_next()
                self._assign()
        finally:
            self._stop()

    def _assign(self) -> None:
        for worker in [w for w in self._workers if w.job is None and not w.finishing]:
            if taken := self._schedule.take(worker.group, self._groups(but=worker)):
                self._hand(worker, *taken)
            else:
                worker.finishing, worker.group = True, None
                messages.send(worker.pipe, NoMoreJobs())
        while len(self._workers) < self._size and (taken := self._schedule.take(None, self._groups())):
            self._workers.append(_Worker(self._spawn(), self._inbox))
            self._hand(self._workers[-1], *taken)

    def _groups(self, but: _Worker | None = None) -> list[Hashable]:
        return [worker.group for worker in self._workers if worker is not but]

    def _hand(self, worker: _Worker, group: Hashable, job: Job) -> None:
        worker.group, worker.job = group, job
        worker.begin(job)
        messages.send(worker.pipe, job)
        self._listener.started(job)

    def _handle_next(self) -> None:
        try:
            worker, message = self._inbox.get(timeout=0.5)
        except queue.Empty:
            # Only with nothing unread: after Ctrl-Z, it is this process that was stopped.
            for stalled in (worker for worker in self._workers if time.monotonic() > worker.deadline):
                stalled.stalled = True
                stalled.kill()
            return
        if message is None:
            self._bury(worker)
        else:
            self._handle(worker, message)

    def _handle(self, worker: _Worker, message: Message) -> None:
        if isinstance(message, Began):
            worker.begin(message.job)
        elif isinstance(message, Idle):
            worker.job = None
        elif isinstance(message, Finished) and (job := worker.running):
            try:
                result = message.unwritten or Output(job.out).read_result(job.scenario.key)
            except FormatError as error:
                self._lose(job, error.message, error.hint)
            else:
                self._listener.finished(job, result, message.unwritten is None)

    def _lose(self, job: Job, message: str, hint: str) -> None:
        result = Result.of(job.scenario, job.run_id, [Failure(FailureKind.INTERNAL, message, hint)])
        result.confinement, result.allowed = job.terms.confinement, job.terms.allowed
        self._listener.finished(job, result, False)

    def _bury(self, worker: _Worker) -> None:
        worker.clear_up(_STOP_SECONDS)
        printed, status = b"".join(worker.printed).decode(errors="replace"), worker.process.returncode
        self._workers.remove(worker)
        # With no job in hand, it died while ending a kept agent, or while rerunning what that had served.
        last = worker.running
        provisional = last if status and last and (last.keep or last.suspicion is not None) else None
        if job := worker.job or provisional:
            how = "stopped responding" if worker.stalled else how_it_ended(status)
            self._lose(job, f"the worker that ran this scenario {how}", f"Run it again.\n{printed}".strip())

    def _stop(self) -> None:
        for worker in self._workers:
            worker.interrupt()
        deadline = time.monotonic() + _STOP_SECONDS
        for worker in self._workers:
            worker.clear_up(deadline - time.monotonic())
        while not self._inbox.empty():  # what finished just before the interrupt belongs in the report
            worker, message = self._inbox.get()
            if message is not None:
                self._handle(worker, message)
