"""What an agent's processes are doing: whether they are at work, and which of them run a call's command."""

import time
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress

import psutil

from snapshot.agent import process_tree
from snapshot.base import waiting

_BUSY_SHARE = 0.1  # of a core. An idle agent's timers take less, and one starved by others still gets more.
_WINDOW_SECONDS = 1.0
_BUSY_FACTOR = 4  # an agent that spins is given this many times as long as one that sleeps


def running(commands: Collection[str]) -> set[psutil.Process]:
    """The shells that were given one of these, and the programs that one of them names in full."""
    found = set()
    for process in process_tree.descendants() if commands else ():
        with suppress(psutil.Error):
            words = process.cmdline()
            line = " ".join(words)
            if words[1:] and any(line in command or command in words[-1] for command in commands):
                found.add(process)
    return found


def _cpu_seconds() -> float:
    total = 0.0
    for process in process_tree.descendants():
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


async def rest(progress: Callable[[], Hashable], seconds: float) -> None:
    """Return once `progress` has not changed for that long, and the agent has had no use for the CPU."""
    window = min(seconds, _WINDOW_SECONDS)
    while True:
        seen, since = progress(), time.monotonic()
        idle_since = since
        while not (await _changes(progress, seen, window / 2)):  # most never last, and cost no measuring
            before = _cpu_seconds()
            if await _changes(progress, seen, window / 2):
                break
            now = time.monotonic()
            idle_since = now if _cpu_seconds() - before > _BUSY_SHARE * window / 2 else idle_since
            if now - idle_since >= seconds or now - since >= _BUSY_FACTOR * max(seconds, _WINDOW_SECONDS):
                return


async def _changes(progress: Callable[[], Hashable], seen: Hashable, seconds: float) -> bool:
    return await waiting.until(lambda: progress() != seen, seconds)
