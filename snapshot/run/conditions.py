"""The conditions that a case is run under."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from snapshot.agent.sandbox.terms import Terms
from snapshot.agent.surroundings import Surroundings
from snapshot.suite.composition import Upstream


@dataclass(frozen=True, kw_only=True)
class Conditions:
    timeout: float = 120
    is_impatient: bool = False  # a short silence counts as a hang, which a later run must then confirm
    seed: str = ""  # varies stream pacing, byte boundaries and the run folder's name
    surroundings: Surroundings = field(default_factory=Surroundings)
    terms: Terms = field(default_factory=Terms)
    keeps_folder: bool = False
    is_recording: bool = False  # whether responses are kept as they were sent
    upstream: Upstream | None = None  # it answers a case that has no script
    live_key: str = field(default="", repr=False)


class Timings(dict[str, int]):
    """Milliseconds by stage, in order."""

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self[stage] = round((time.monotonic() - started) * 1000)
