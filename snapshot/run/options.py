"""What was asked of a run."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    mode: str = "replay"
    suite: str = "scenarios"
    out: str = ".snapshot"
    only: tuple[str, ...] = ()
    platform: str = ""
    jobs: int = 0  # 0 for the mode's default
    shard: tuple[int, int] | None = None
    timeout: float = 120
    strict: bool = False
    fresh: bool = False
    changed: bool = False
    last_failed: bool = False
    fail_fast: bool = False
    upstream: str = ""
    runs: int = 10  # of each scenario, under stress
    seed: int = 0

    @property
    def stores(self) -> bool:
        return self.mode in ("record", "refresh", "accept")

    @property
    def workers(self) -> int:
        # Recording is serial by default, to stay inside a provider's rate limit.
        return self.jobs or (1 if self.mode == "record" else usable_cores())


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
