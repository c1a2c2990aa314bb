"""Waiting for something, always with a deadline."""

import asyncio
import time
from collections.abc import Callable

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
