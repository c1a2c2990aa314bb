"""One scenario to run, as the pool hands it to a worker."""

from dataclasses import dataclass, field
from pathlib import Path

from snapshot.suite.composition import Upstream
from snapshot.suite.scenario import Scenario


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    mode: str  # replay compares; refresh and record leave their output for the main process to store
    out: Path
    run_id: str
    timeout: float
    strict: bool = False
    keep: bool = False  # whether it may run on, and leave behind, a running agent
    seed: str = ""  # varies stream pacing, byte boundaries and the run folder's name
    upstream: Upstream | None = None
    live_key: str = field(default="", repr=False)
