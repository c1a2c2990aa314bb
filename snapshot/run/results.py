"""What a run leaves in its output folder: one plan, and one result per scenario."""

from dataclasses import dataclass, field

from snapshot.base.errors import Fault
from snapshot.evidence.failure import Failure

HELD_BACK = "not stored:"


@dataclass(frozen=True)
class WorkspaceChange:
    path: str
    change: str  # added, removed or changed, from the start of the run to its end
    diff: str = ""


@dataclass
class Result:
    key: str
    profile: str
    status: str  # passed, failed, skipped or cached
    composition: str = ""
    duration_ms: int = 0
    failures: list[Failure] = field(default_factory=list)  # the earliest in the run comes first
    warnings: list[str] = field(default_factory=list)
    skip_reason: str = ""
    process: str = ""  # fresh, kept, or rerun (failed on a kept process, then ran fresh); empty if none ran
    timings: dict[str, int] = field(default_factory=dict)  # stage -> milliseconds, in order
    stderr: str = ""  # the end of the agent's
    workspace_changes: list[WorkspaceChange] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # files changed, relative to the suite root
    inputs: str = ""  # a hash of the scenario's files when it ran
    run_id: str = ""
    accepted: bool = False  # whether `accept` has stored this run since

    @property
    def held_back(self) -> bool:
        """It ran well in a record or refresh, but was not stored because another of its class did not."""
        return self.status == "skipped" and self.skip_reason.startswith(HELD_BACK)


@dataclass
class Plan:
    """Written before anything runs, so that a result that never arrives is missed."""

    run_id: str
    mode: str  # replay, record, refresh, accept, check or stress
    suite: str  # as given on the command line
    out: str  # likewise
    suite_hash: str  # equal for equal suites on any machine, so that a foreign shard shows
    selection: list[str]  # every key selected, before sharding
    keys: list[str]  # this part's share
    shard: tuple[int, int] | None = None  # I of N, from 1
    platform: str = ""  # the `--platform` flag
    host: str = ""  # `sys.platform`
    strict: bool = False
    faults: list[Fault] = field(default_factory=list)  # guard faults that belong to no result
    notes: list[str] = field(default_factory=list)  # remarks on the run as a whole
    flags: list[str] = field(default_factory=list)  # those that a rerun needs to give the same verdict
    running: bool = False  # still set if the command was killed
    interrupted: bool = False
    duration_ms: int = 0
