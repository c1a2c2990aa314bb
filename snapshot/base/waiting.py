"""Waiting for something, always with a deadline."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

BUDGET_SECONDS = 10.0
_POLL_SECONDS = 0.01


async def until(condition: Callable[[], object], seconds: float = BUDGET_SECONDS) -> bool:
    """Whether `condition` came true in time. It is tried once more when time is up."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_POLL_SECONDS)
    return True


async def first_of(*work: Coroutine[Any, Any, object]) -> int:
    """Which of these ended first. The others are cancelled, and what it raised is raised."""
    tasks = list(map(asyncio.create_task, work))
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    first = next(task for task in tasks if task in done)
    first.result()
    return tasks.index(first)
