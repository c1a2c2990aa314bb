"""A worker process: it takes jobs on stdin, runs one at a time, and writes a JSON result for each.

A scenario may get a second result, if the kept agent that it passed on misbehaves later. That one stands.
"""

import asyncio
import contextlib
import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path
from typing import IO

from snapshot.agent import process_tree, surroundings
from snapshot.agent.instance import AgentInstance
from snapshot.cases import compiler
from snapshot.checks import diagnosis
from snapshot.results import fingerprints
from snapshot.results.output import Output
from snapshot.results.result import Process, Result, Status
from snapshot.run import stages
from snapshot.suite.scenario import Mode
from snapshot.workers import exploring, messages, recording, redaction, second_run
from snapshot.workers.job import Attempt, Job
from snapshot.workers.messages import Began, Finished, Hold, Holding, Idle, MadeFolder, Order
from snapshot.workers.outcome import actual_files, result_of
from snapshot.workers.process_reuse import AgentManager

_INTERRUPTED = 130


class Worker:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._tell = partial(messages.send, pipe)
        self._agents = AgentManager(self._open_agent)
        self._kept_folders: list[str] = []  # of the job in hand
        self._last: tuple[Job, Result] | None = None

    async def _open_agent(self, job: Job) -> AgentInstance:
        def announce(folder: Path) -> None:
            self._tell(MadeFolder(folder, job.keeps_folder))
            self._kept_folders += [str(folder)] * job.keeps_folder

        return await stages.open_agent(job.scenario, job, announce)

    async def serve(self, inbox: asyncio.Queue[Order]) -> None:
        try:
            while await self._obey(await inbox.get()):
                pass
        finally:
            with contextlib.suppress(OSError):  # the pool tries once more
                await self._agents.discard()

    async def _obey(self, order: Order) -> bool:
        """False if it was the last."""
        if isinstance(order, Job):
            await self._make_way(order)
            with surroundings.umask(order.surroundings.umask):
                await self._run(order)
            await self._rerun()
            self._tell(Idle())
        elif isinstance(order, Hold) and self._agents.hold():
            self._last = None
            self._tell(Holding())
        else:
            await self._make_way(None)
            return False
        return True

    async def _make_way(self, coming: Job | None) -> None:
        """A kept agent's clean-up is the last step of the last scenario that it served."""
        try:
            await self._agents.make_way(coming)
        except OSError as error:
            if self._last is None:
                return  # it was held, and what it served has been reported
            job, result = self._last
            result.status = Status.FAILED
            result.failures.append(diagnosis.cleanup(error, bool(result.failures)))
            self._tell(Began(job))
            self._report(job, result)
        await self._rerun()

    async def _rerun(self) -> None:
        while self._agents.reruns:
            await self._run(self._agents.reruns.pop(0))

    async def _run(self, job: Job) -> None:
        self._tell(Began(job))
        started, inputs, attempt, process = time.monotonic(), "", Attempt([]), Process.FRESH
        try:
            inputs = "" if job.trial else fingerprints.scenario_inputs(job.scenario)
            attempt, process = await self._attempt(job)
            attempt = redaction.cleared(job, attempt)
            Output(job.out).write_actual(job.scenario.key, actual_files(job, attempt))
        except Exception as error:
            attempt.failures.append(diagnosis.failure(error))
            await self._agents.abandon(attempt)
            attempt = redaction.cleared(job, attempt)
        result = result_of(job, attempt, process)
        result.inputs, result.duration_ms = inputs, round((time.monotonic() - started) * 1000)
        result.run_folders, self._kept_folders = self._kept_folders, []
        self._report(job, result)

    async def _attempt(self, job: Job) -> tuple[Attempt, Process]:
        restart = partial(self._tell, Began(job))
        if job.trial:
            return await exploring.explore(job, job.trial, self._agents, restart)
        case = compiler.compile_case(job.scenario, job.mode is not Mode.RECORD or job.continues)
        if job.mode is Mode.RECORD:
            return await recording.record(job, case, self._agents), Process.FRESH
        attempt, process = await self._agents.run(job, case, restart)
        # What a kept agent gives is never stored.
        if job.mode is Mode.REFRESH and (not job.reuses or process is Process.RERUN):
            attempt = await second_run.confirmed(job, case, attempt, self._agents, restart)
        return attempt, process

    def _report(self, job: Job, result: Result) -> None:
        self._last, unwritten = (job, result), None
        try:
            Output(job.out).write_result(result)
        except OSError as error:
            result.status, result.failures = Status.FAILED, [*result.failures, diagnosis.failure(error)]
            unwritten = result
        self._tell(Finished(unwritten))


async def _main(jobs: IO[bytes], pipe: IO[bytes]) -> int:
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[Order] = asyncio.Queue()
    serving = asyncio.create_task(Worker(pipe).serve(inbox))

    def stop() -> None:
        if not serving.cancelling():  # a second cancel would cut the clean-up short
            serving.cancel()

    def listen() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            while (message := messages.receive(jobs)) is not None:
                loop.call_soon_threadsafe(inbox.put_nowait, message)
            loop.call_soon_threadsafe(stop)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    if sys.platform == "linux":
        loop.add_signal_handler(signal.SIGCHLD, process_tree.reap_orphans)
    threading.Thread(target=listen, daemon=True).start()
    await asyncio.wait([serving])
    if serving.cancelled():
        process_tree.end(process_tree.descendants)  # the interrupt may have come while an agent was starting
        return _INTERRUPTED
    serving.result()
    return 0


def main() -> None:
    process_tree.adopt_orphans()
    process_tree.take_descendants_along()
    # A stray print must not land among the messages.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    status = asyncio.run(_main(os.fdopen(os.dup(0), "rb"), pipe))
    sys.stderr.flush()
    os._exit(status)  # the listener is still blocked on its pipe, and a normal exit would wait for that file
