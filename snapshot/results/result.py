"""What a run leaves in its output folder: one plan, and one result per scenario."""

from enum import StrEnum, auto

from msgspec import Struct, field

from snapshot.agent.sandbox.terms import Confinement
from snapshot.base.errors import Fault
from snapshot.base.failure import Change, Failure, Finding, Mark, Nature
from snapshot.cases.trace import Spent
from snapshot.checks.mcp.deliveries import Delivery
from snapshot.checks.prompt_cache import CacheUse
from snapshot.evidence.file_changes import WorkspaceChange
from snapshot.suite.composition import Allowance, Known
from snapshot.suite.scenario import Mode, Scenario
from snapshot.suite.steps import Op


class Status(StrEnum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    CACHED = auto()


class Process(StrEnum):
    """The agent process that a verdict comes from."""

    NONE = ""
    FRESH = auto()
    KEPT = auto()
    RERUN = auto()  # a fresh one, after trouble on a kept one


class Cell(Struct, frozen=True):
    """Where a variant of `explore` stands in the grid."""

    story: str
    family: str
    kind: str
    row: int


class Ask(Struct):
    call: tuple[int, int] | None  # its reply from 1, and its index there; None if the request does not say
    kinds: list[str]


class Habits(Struct, rename="camel"):
    """What a story shows of its agent, by which `explore` spares itself the variants that cannot apply."""

    reopens: list[Op]
    asks: list[Ask]
    changes_files: bool


class Result(Struct, rename="camel"):
    key: str
    profile: str
    status: Status
    composition: str = ""
    duration_ms: int = 0
    failures: list[Failure] = field(default_factory=list)  # the earliest in the run comes first
    warnings: list[str] = field(default_factory=list)
    skip_reason: str = ""
    process: Process = Process.NONE
    timings: dict[str, int] = field(default_factory=dict)  # stage -> milliseconds, in order
    stderr: str = ""  # the end of the agent's
    workspace_changes: list[WorkspaceChange] = field(default_factory=list)
    written: list[str] = field(default_factory=list)  # files changed, relative to the suite root
    inputs: str = ""  # a hash of the scenario's files when it ran
    run_id: str = ""
    accepted: bool = False  # whether `accept` has stored this run since
    is_stored: bool = False  # whether its own command has
    held_back: bool = False  # it ran well, but was not stored because one whose files it needs was not
    notes: list[str] = field(default_factory=list)  # for the report's own, which has each once
    live: bool = False  # whether a real model made its recording
    unstorable: str = ""  # why this run cannot be evidence, though it only differs
    taken: list[Mark] = field(default_factory=list)  # of its changes, those that `accept` has stored since
    stored: list[Change] = field(default_factory=list)  # how what this command stored differs from before
    spent: Spent | None = None  # of a recording, stored or not
    confinement: Confinement = Confinement.NONE
    allowed: Allowance = Allowance()  # beyond what every confined run has
    findings: list[Finding] = field(default_factory=list)  # those that fail are among `failures` too
    prompt_cache: CacheUse | None = None  # if any request followed another
    run_folders: list[str] = field(default_factory=list)  # under --keep, in the order of its runs
    cell: Cell | None = None
    habits: Habits | None = None
    story: str = ""  # its key without the agent's name, if it has a place in the table of agents
    deliveries: list[Delivery] = field(default_factory=list)
    expectations: int = 0  # how many it was held to

    @property
    def changes(self) -> list[Change]:
        return [change for failure in self.failures for change in failure.changes]

    def may_store(self, nature: Nature) -> bool:
        """Whether changes of that nature can be accepted from this run."""
        return not self.refusal(nature)

    def refusal(self, nature: Nature) -> str:
        broken = next((failure for failure in self.failures if not failure.allows(nature)), None)
        return broken.refusal if broken else self.unstorable

    @classmethod
    def of(
        cls, scenario: Scenario, run_id: str, failures: list[Failure], otherwise: Status = Status.PASSED
    ) -> "Result":
        status = Status.FAILED if failures else otherwise
        key, profile, composition = scenario.key, scenario.profile.name, scenario.composition.name
        live = scenario.manifest.recording == "live"
        story = scenario.source * scenario.is_compared
        return cls(
            key, profile, status, composition, failures=failures, run_id=run_id, live=live, story=story
        )


class Since(Struct, rename="camel"):
    """The first release that shows a change."""

    version: str
    untested: list[str] = field(default_factory=list)  # those just before it, which may show it too
    is_pinned: bool = False  # so the change has nothing to do with the upgrade


class Upgrade(Struct, rename="camel"):
    composition: str
    pinned: str  # as `install` spells it
    tried: str
    version: str  # of `tried`
    lines: list[str]  # for `suite.yml`
    since: dict[str, Since] = field(default_factory=dict)  # by the id of each cause that was bisected
    skipped: dict[str, str] = field(default_factory=dict)  # version -> why it could not be tried
    findings: list[str] | None = None  # the labels of those of the pinned release, if they are known


class Plan(Struct, rename="camel"):
    """Written before anything runs, so that a result that never arrives is missed."""

    run_id: str
    mode: Mode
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
    selecting: list[str] = field(default_factory=list)  # and those that it needs to run the same scenarios
    running: bool = False  # still set if the command was killed
    interrupted: bool = False
    duration_ms: int = 0
    profiles: dict[str, str] = field(default_factory=dict)  # of each key, for a result that never arrives
    unwritten: dict[str, Result] = field(default_factory=dict)  # failures whose files cannot be written
    upgrade: Upgrade | None = None
    preset: str = ""  # that is explored, with no suite
    known: dict[str, list[Known]] = field(
        default_factory=dict
    )  # those that `explore` could show, by composition
    release: str = ""  # of agent-snapshot, once it is written
