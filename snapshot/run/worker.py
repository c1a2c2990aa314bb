"""A worker process: it takes jobs on stdin, runs one at a time, and writes a JSON result for each.

It tells the pool `("folder", path)`, `("busy", job)`, `("result", result)` and `("ready", None)`. The end of
its input means that the run was interrupted, or that the pool has died.
"""

import asyncio
import contextlib
import importlib
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable
from typing import IO

from snapshot.agent import family, windows
from snapshot.run import channel, explain, fingerprints, recording, verdict
from snapshot.run.hosting import Hosting
from snapshot.run.job import Job
from snapshot.run.output import Output
from snapshot.run.results import Result
from snapshot.run.stages import Material, Outcome
from snapshot.session import normalise
from snapshot.suite import fixtures, steps
from snapshot.suite.tree import Tree

_INTERRUPTED = 130


def _material(job: Job) -> Material:
    scenario, tree = job.scenario, Tree(job.scenario.root)
    script_input = steps.read_input(tree, scenario.key) if scenario.profile == "acp" else None
    logs = normalise.tokenised(fixtures.read_fixtures(tree, scenario), scenario.composition.rules)
    return Material(
        script_input, logs, None if job.mode == "record" else fixtures.read_script(tree, scenario, logs)
    )


class Worker:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._hosting = Hosting(lambda folder: self._tell("folder", folder))
        # While scenarios fail, a try on a shared process would only double their cost.
        self._failing = False
        self._last: tuple[Job, Result] | None = None

    def _tell(self, kind: str, value: object = None) -> None:
        channel.send(self._pipe, (kind, value))

    async def serve(self, inbox: asyncio.Queue[Job | str]) -> None:
        try:
            while isinstance(job := await inbox.get(), Job):
                await self._let_go(self._hosting.make_way(job))
                await self._rerun_suspects()
                await self._run(job)
                await self._rerun_suspects()
                self._tell("ready")
            await self._let_go(self._hosting.retire())
            await self._rerun_suspects()
        finally:
            with contextlib.suppress(OSError):  # the pool tries once more
                await self._hosting.discard()

    async def _let_go(self, ending: Awaitable[None]) -> None:
        """A kept agent's clean-up is the last step of the last scenario that it served."""
        try:
            await ending
        except OSError as error:
            assert self._last is not None
            job, result = self._last
            result.status = "failed"
            result.failures.append(explain.cleanup(error, bool(result.failures)))
            self._tell("busy", job)
            self._report(job, result)

    async def _discard(self, outcome: Outcome) -> bool:
        """End the kept agent. False if that failed, and with it `outcome`."""
        try:
            await self._hosting.discard()
        except OSError as error:
            outcome.failures.append(explain.cleanup(error, bool(outcome.failures)))
            return False
        return True

    async def _rerun_suspects(self) -> None:
        while self._hosting.suspects:
            await self._run(*self._hosting.suspects.pop(0))

    async def _run(self, job: Job, suspicion: str | None = None) -> None:
        """A `suspicion`, even an empty one, means a run on a new process after one on a kept process."""
        self._tell("busy", job)
        started, inputs, outcome, process = time.monotonic(), "", Outcome(), "fresh"
        try:
            inputs = fingerprints.scenario_inputs(job.scenario)
            outcome, process = await self._outcome(job, _material(job), suspicion)
            Output(job.out).write_actual(job.scenario.key, verdict.actual_files(outcome))
        except Exception as error:
            outcome.failures.append(explain.failure(error))
            await self._discard(outcome)
        result = verdict.result(job, outcome, process, inputs)
        result.duration_ms = round((time.monotonic() - started) * 1000)
        self._report(job, result)

    def _report(self, job: Job, result: Result) -> None:
        self._last = job, result
        try:
            Output(job.out).write_result(result)
        except OSError as error:
            result.status, result.failures = "failed", [*result.failures, explain.failure(error)]
        self._tell("result", result)

    async def _outcome(self, job: Job, material: Material, suspicion: str | None) -> tuple[Outcome, str]:
        if job.mode == "record":
            return await recording.record(job, material, self._hosting), "fresh"
        process, was_running = "fresh" if suspicion is None else "rerun", False
        if job.keep and suspicion is None and not self._failing:
            was_running = self._hosting.has_served
            outcome = await self._hosting.shared(job, material)
            verdict.judge(job, outcome)
            if not outcome.failures and self._hosting.passed(job, outcome):
                return outcome, "kept" if was_running else "fresh"
            if not await self._discard(outcome):
                return outcome, "kept" if was_running else "fresh"
            # A first scenario that never got as far as its ending ran exactly as it would have alone.
            if not was_running and outcome.failures and not outcome.reached_end:
                self._failing = True
                return outcome, "fresh"
            process, suspicion = "rerun", next((f.message.partition("\n")[0] for f in outcome.failures), "")
            self._tell("busy", job)
        outcome = await self._hosting.fresh(job, material)
        verdict.judge(job, outcome)
        self._failing = bool(outcome.failures)
        if suspicion and not outcome.failures:
            outcome.warnings.append(f"passed on a new agent process, but failed on a kept one: {suspicion}")
            if was_running:
                self._hosting.blame_last()
        return outcome, process


async def _main(jobs: IO[bytes], pipe: IO[bytes]) -> int:
    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[Job | str] = asyncio.Queue()
    serving = asyncio.create_task(Worker(pipe).serve(inbox))

    def stop() -> None:
        if not serving.cancelling():  # a second cancel would cut the clean-up short
            serving.cancel()

    def listen() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            while (message := channel.receive(jobs)) is not None:
                loop.call_soon_threadsafe(inbox.put_nowait, message)
            loop.call_soon_threadsafe(stop)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    if sys.platform == "linux":
        loop.add_signal_handler(signal.SIGCHLD, family.reap_orphans)
    threading.Thread(target=listen, daemon=True).start()
    await asyncio.wait([serving])
    if serving.cancelled():
        family.end(family.descendants)  # the interrupt may have come while an agent was starting
        return _INTERRUPTED
    serving.result()
    return 0


def main() -> None:
    # Most jobs need these, and the first is usually still being checked.
    for module in ("regex", "platformdirs", "snapshot.drivers.acp"):
        importlib.import_module(module)
    family.adopt_orphans()
    windows.take_descendants_along()
    # A stray print must not land among the messages.
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    status = asyncio.run(_main(os.fdopen(os.dup(0), "rb"), pipe))
    sys.stderr.flush()
    os._exit(status)  # the listener is still blocked on its pipe, and a normal exit would wait for that file


if __name__ == "__main__":
    main()
