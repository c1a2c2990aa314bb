"""The pool of worker processes. A worker that dies or stalls costs only the scenario that it was running."""

import contextlib
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any, Protocol

import snapshot
from snapshot.agent import family
from snapshot.base import files
from snapshot.evidence.failure import Failure
from snapshot.run import channel
from snapshot.run.job import Job
from snapshot.run.output import Output
from snapshot.run.results import Result
from snapshot.run.schedule import Schedule

_GRACE_SECONDS = 60  # past a job's own time limit, for ending the agent and comparing
_STOP_SECONDS = 6  # for a worker to clean up after an interrupt; Nox waits 10
_BOOT = "import sys; sys.path.append(sys.argv[1]); from snapshot.run.worker import main; main()"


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
        self.deadline = float("inf")
        # -P keeps a `snapshot` folder in the user's project from being imported instead of this package.
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOT, str(Path(snapshot.__file__).parent.parent)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name not in hidden},
            **family.own_group(),
        )
        threading.Thread(target=self._listen, args=(inbox,), daemon=True).start()

    def _listen(self, inbox: "queue.Queue[tuple[_Worker, Any]]") -> None:
        assert self.process.stdout is not None
        with self.process.stdout as pipe:
            while (message := channel.receive(pipe)) is not None:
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

    def clear_up(self) -> None:
        """Once it has exited: end and remove whatever it could not."""
        self.interrupt()
        self.process.wait()
        if self.folder and os.path.exists(self.folder):
            family.end_those_in(self.folder)
            with contextlib.suppress(OSError):
                files.remove_tree(Path(self.folder))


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
        for stalled in (worker for worker in self._workers if time.monotonic() > worker.deadline):
            stalled.kill()
        try:
            worker, (kind, value) = self._inbox.get(timeout=0.5)
        except queue.Empty:
            return
        if kind == "folder":
            worker.folder = value
        elif kind == "busy":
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
        self._workers.remove(worker)
        worker.clear_up()
        status = worker.process.returncode
        # With no job in hand, it died while ending a kept agent, which was the last scenario's final check.
        if job := worker.job or (
            worker.running if status and worker.running and worker.running.keep else None
        ):
            how = "stopped responding" if time.monotonic() > worker.deadline else f"died (status {status})"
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
            try:
                worker.process.wait(max(0, deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                worker.kill()
        # Every worker has gone, so this ends; the last word on a folder may still be in the queue.
        waiting = set(self._workers)
        while waiting:
            worker, (kind, value) = self._inbox.get()
            if kind == "folder":
                worker.folder = value
            elif kind == "gone":
                waiting.discard(worker)
                worker.clear_up()
