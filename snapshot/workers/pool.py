"""The pool of worker processes. A worker that dies or stalls costs only the scenario that it was running.

The pool sets no signal handler and looks at no process but its workers' trees, so any thread of any program
can run one.
"""

import queue
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from snapshot.agent.process import how_it_ended
from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure, FailureKind
from snapshot.results.output import Output
from snapshot.results.result import Result
from snapshot.workers import messages, remote, reuse_policy
from snapshot.workers.job import Job
from snapshot.workers.messages import Began, Finished, Hold, Holding, Idle, Message, NoMoreJobs
from snapshot.workers.remote import Remote, Standby
from snapshot.workers.worker_start import WorkerProcess

START_MS = 2000  # about what starting an agent costs; a further agent must save more than this


@dataclass(frozen=True)
class Work:
    job: Job
    cost_ms: int  # without the agent's start
    has_sequel: bool = False  # its result will add more work of its group


class Schedule:
    """Jobs that can share a process form a group; any other job is a group of its own."""

    def __init__(self, work: Iterable[Work]) -> None:
        self._groups: dict[Hashable, list[Work]] = {}
        self._left: Counter[Hashable] = Counter()
        self._numbers = count()
        for item in sorted(work, key=lambda item: -item.cost_ms):
            self.add(item)

    def add(self, item: Work) -> None:
        """It comes last in its group. A listener may add more while the pool runs."""
        key = reuse_policy.process_key(item.job.scenario) if item.job.reuses else next(self._numbers)
        self._groups.setdefault(key, []).insert(0, item)
        self._left[key] += item.cost_ms

    def __contains__(self, group: Hashable) -> bool:
        return group in self._groups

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
        return key, item.job if group or key == own or item.has_sequel else replace(item.job, reuses=False)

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


class Pool:
    def __init__(
        self,
        size: int,
        spawn: Callable[[], WorkerProcess],
        listener: Listener,
        schedule: Schedule,
        standby: Standby | None = None,
    ) -> None:
        self._size = size
        self._spawn = spawn
        self._listener = listener
        self._schedule = schedule
        self._workers: list[Remote] = []
        self._standby = standby or Standby()
        self._inbox = self._standby.inbox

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
        waiting = self._standby.workers
        for group in [key for key in waiting if key in self._schedule][: self._size - len(self._workers)]:
            self._workers.append(waiting[group])
            del waiting[group]
        for worker in [w for w in self._workers if w.job is None and not w.finishing]:
            if worker.stays and worker.group not in self._schedule:
                worker.finishing = True
                messages.send(worker.pipe, Hold())
            elif taken := self._schedule.take(worker.group, self._groups(but=worker)):
                self._hand(worker, *taken)
            else:
                worker.finishing, worker.group = True, None
                messages.send(worker.pipe, NoMoreJobs())
        while len(self._workers) < self._size and (taken := self._schedule.take(None, self._groups())):
            self._workers.append(Remote(self._spawn(), self._inbox))
            self._hand(self._workers[-1], *taken)

    def _groups(self, but: Remote | None = None) -> list[Hashable]:
        return [worker.group for worker in self._workers if worker is not but]

    def _hand(self, worker: Remote, group: Hashable, job: Job) -> None:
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
        if worker not in self._workers:
            return  # it belongs to the standby, which clears up after it
        if message is None:
            self._bury(worker)
        elif isinstance(message, Holding):
            worker.finishing, worker.running = False, None
            self._standby.workers[worker.group] = worker
            self._workers.remove(worker)
        else:
            self._handle(worker, message)

    def _handle(self, worker: Remote, message: Message) -> None:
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

    def _bury(self, worker: Remote) -> None:
        worker.clear_up(remote.STOP_SECONDS)
        printed, status = b"".join(worker.printed).decode(errors="replace"), worker.process.returncode
        self._workers.remove(worker)
        # With no job in hand, it died while ending a kept agent, or while rerunning what that had served.
        last = worker.running
        provisional = last if status and last and (last.reuses or last.suspicion is not None) else None
        if job := worker.job or provisional:
            how = "stopped responding" if worker.stalled else how_it_ended(status)
            self._lose(job, f"the worker that ran this scenario {how}", f"Run it again.\n{printed}".strip())

    def _stop(self) -> None:
        remote.stop(self._workers)
        while not self._inbox.empty():  # what finished just before the interrupt belongs in the report
            worker, message = self._inbox.get()
            if message is not None:
                self._handle(worker, message)
