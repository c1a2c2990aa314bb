"""The pool of worker processes. A worker that dies or stalls costs only the scenario that it was running."""

import contextlib
import queue
import subprocess
import threading
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol

import psutil

from snapshot.agent import family
from snapshot.agent.folder import RunFolder
from snapshot.agent.process import how_it_ended
from snapshot.base import files
from snapshot.evidence.failure import Failure
from snapshot.run import channel, spawning
from snapshot.run.job import Job
from snapshot.run.output import Output
from snapshot.run.results import Result
from snapshot.run.schedule import Schedule

_GRACE_SECONDS = 60  # past a job's own time limit, for ending the agent and comparing
_STOP_SECONDS = 6  # for a worker to clean up after an interrupt; Nox waits 10


class Observer(Protocol):
    def started(self, key: str) -> None: ...

    def finished(self, result: Result) -> None:
        """A key may finish twice; the later result stands."""

    def note(self, text: str) -> None: ...


class _Worker:
    def __init__(self, inbox: "queue.Queue[tuple[_Worker, Any]]", hidden: Collection[str]) -> None:
        self.group = ""
        self.job: Job | None = None  # handed over, and not finished yet
        self.running: Job | None = None  # the same, or an earlier one that it is running again
        self.folder = ""
        self.finishing = False
        self.stalled = False
        self.deadline = float("inf")
        self.process = spawning.start(hidden)
        self._listener = threading.Thread(target=self._listen, args=(inbox,), daemon=True)
        self._listener.start()

    def _listen(self, inbox: "queue.Queue[tuple[_Worker, Any]]") -> None:
        assert self.process.stdout is not None
        with self.process.stdout as pipe:
            while (message := channel.receive(pipe)) is not None:
                # Noted here, where an interrupt cannot come between the message and the note.
                if message[0] == "folder":
                    self.folder = message[1]
                else:
                    inbox.put((self, message))
        inbox.put((self, ("gone", None)))

    def begin(self, job: Job) -> None:
        runs = 3 if job.mode == "record" else 1
        self.running, self.deadline = job, time.monotonic() + runs * job.timeout + _GRACE_SECONDS

    def send(self, message: Job | str) -> None:
        assert self.process.stdin is not None
        channel.send(self.process.stdin, message)

    def interrupt(self) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError):
            self.process.stdin.close()

    def kill(self) -> None:
        family.kill(family.descendants(self.process.pid))
        self.process.kill()

    def wait(self, seconds: float) -> None:
        """Until it has exited, by force if need be, and all that it said has been read."""
        self.interrupt()
        try:
            self.process.wait(max(0, seconds))
        except subprocess.TimeoutExpired:
            self.kill()
            self.process.wait()
        self._listener.join(_STOP_SECONDS)


class Pool:
    """`hidden` names the environment variables that workers must not inherit."""

    def __init__(
        self, size: int, observer: Observer, fail_fast: bool = False, hidden: Collection[str] = ()
    ) -> None:
        self.results: dict[tuple[Path, str], Result] = {}  # by output folder and key
        self._size = size
        self._observer = observer
        self._fail_fast = fail_fast
        self._hidden = hidden
        self._workers: list[_Worker] = []
        self._inbox: queue.Queue[tuple[_Worker, Any]] = queue.Queue()

    def run(self, schedule: Schedule) -> None:
        """On KeyboardInterrupt, every worker and agent is ended first, and `results` holds what finished."""
        family.adopt_orphans()
        self._schedule = schedule
        self._strangers = family.descendants()  # the caller's own children
        try:
            self._assign()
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
                worker.finishing, worker.group = True, ""
                worker.send(channel.FINISH)
        while len(self._workers) < self._size and (taken := self._schedule.take("", self._groups())):
            self._workers.append(_Worker(self._inbox, self._hidden))
            self._hand(self._workers[-1], *taken)

    def _groups(self, but: _Worker | None = None) -> list[str]:
        return [worker.group for worker in self._workers if worker is not but]

    def _hand(self, worker: _Worker, group: str, job: Job) -> None:
        worker.group, worker.job = group, job
        worker.begin(job)
        worker.send(job)
        self._observer.started(job.scenario.key)

    def _handle_next(self) -> None:
        try:
            worker, (kind, value) = self._inbox.get(timeout=0.5)
        except queue.Empty:
            # Only with nothing unread: after Ctrl-Z, it is this process that was stopped.
            for stalled in (worker for worker in self._workers if time.monotonic() > worker.deadline):
                stalled.stalled = True
                stalled.kill()
            return
        if kind == "busy":
            worker.begin(value)
        elif kind == "result" and worker.running:
            self._record(worker.running, value)
        elif kind == "ready":
            worker.job = None
        elif kind == "gone":
            self._bury(worker)

    def _record(self, job: Job, result: Result) -> None:
        self.results[job.out, result.key] = result
        self._observer.finished(result)
        if self._fail_fast and result.status == "failed":
            self._schedule.clear()

    def _bury(self, worker: _Worker) -> None:
        self._clear_up(worker)
        self._workers.remove(worker)
        status = worker.process.returncode
        # With no job in hand, it died while ending a kept agent, which was the last scenario's final check.
        if job := worker.job or (
            worker.running if status and worker.running and worker.running.keep else None
        ):
            how = "stopped responding" if worker.stalled else how_it_ended(status)
            failure = Failure("internal", f"the worker that ran this scenario {how}", "Run it again.")
            scenario = job.scenario
            result = Result(
                scenario.key,
                scenario.profile,
                "failed",
                scenario.composition.name,
                failures=[failure],
                run_id=job.run_id,
            )
            with contextlib.suppress(OSError):
                Output(job.out).write_result(result)
            self._record(job, result)

    def _stop(self) -> None:
        for worker in self._workers:
            worker.interrupt()
        deadline = time.monotonic() + _STOP_SECONDS
        for worker in self._workers:
            worker.wait(deadline - time.monotonic())
        for worker in self._workers:
            self._clear_up(worker)
        while not self._inbox.empty():  # what finished just before the interrupt belongs in the report
            worker, (kind, value) = self._inbox.get()
            if kind == "result" and worker.running:
                self.results[worker.running.out, value.key] = value

    def _clear_up(self, worker: _Worker) -> None:
        """End and remove whatever a worker could not."""
        worker.wait(_STOP_SECONDS)
        if worker.process.returncode:
            family.end(lambda: self._orphans(worker))
        if worker.folder:
            with contextlib.suppress(OSError):
                files.remove_tree(Path(worker.folder))

    def _orphans(self, dead: _Worker) -> set[psutil.Process]:
        if not family.ADOPTS:
            return family.marked("HOME", str(RunFolder(Path(dead.folder)).home)) if dead.folder else set()
        others = {worker.process.pid for worker in self._workers} | {p.pid for p in self._strangers}
        adopted = [child for child in psutil.Process().children() if child.pid not in others]
        return set(adopted).union(*(family.descendants(child.pid) for child in adopted))
