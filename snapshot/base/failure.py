"""Why a scenario failed. A difference stays structured here; its text is made when a report asks for it."""

from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from snapshot.base.errors import Fault
from snapshot.base.text import counted


class FailureKind(StrEnum):
    TRANSCRIPT = auto()
    LOG = auto()
    HEADER = auto()
    PROMPT = auto()
    SCHEMAS = auto()
    OUTPUT = auto()
    WORKSPACE = auto()
    AGENT = auto()
    SCRIPT = auto()
    TIMEOUT = auto()
    GUARD = auto()
    RECORD = auto()
    WRITE = auto()
    WARNING = auto()
    INTERNAL = auto()
    UNSTABLE = auto()
    REQUEST = auto()
    FILES = auto()
    LEAK = auto()
    CONVERSATION = auto()
    EXPECTATION = auto()
    MCP = auto()
    SERVER = auto()
    SECRET = auto()
    FINDING = auto()
    EXTENSION = auto()
    SESSION = auto()

    @property
    def is_difference(self) -> bool:
        """Evidence differs. `snapshot accept` can take a run that failed only in such ways."""
        kind = FailureKind
        pinned = kind.HEADER, kind.PROMPT, kind.SCHEMAS
        details = kind.REQUEST, kind.FILES, kind.LEAK, kind.CONVERSATION
        return self in (kind.TRANSCRIPT, kind.LOG, *pinned, kind.OUTPUT, kind.WORKSPACE, kind.MCP, *details)

    @property
    def ends_early(self) -> bool:
        """The run may be partial, so that what it does not show says nothing."""
        whole = FailureKind.EXPECTATION, FailureKind.WARNING, FailureKind.FINDING, FailureKind.SESSION
        return not self.is_difference and self not in whole

    @property
    def refusal(self) -> str:
        """Why a run that failed so, and not by differing, cannot be accepted."""
        return {
            FailureKind.GUARD: "it failed a check",
            FailureKind.UNSTABLE: "it is unstable",
            FailureKind.SECRET: "it holds a secret",
            FailureKind.WRITE: "a write failed",
            FailureKind.WARNING: "it has a warning",
            FailureKind.FINDING: "it breaks a rule",
            FailureKind.EXTENSION: "a hook or a plugin is broken",
            FailureKind.SESSION: "its results are not those of its session",
            FailureKind.EXPECTATION: "it does not meet its expect.yml",
        }.get(self, "its run did not finish")


class Where(Struct, frozen=True):
    """A place in a file, such as `tool/result #2: data.message.content[0].text`."""

    path: str = ""
    record: str = ""  # the kind of event or frame, if the file is a list of them
    ordinal: int = 0  # among the records of that kind

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.record and f"{self.record} #{self.ordinal}", self.path)))

    @property
    def general(self) -> str:
        """The same for the same place in any record of its kind."""
        return ": ".join(filter(None, (self.record, self.path)))


class Sign(StrEnum):
    SAME = " "
    EXPECTED = "-"
    ACTUAL = "+"


class Row(NamedTuple):
    sign: Sign
    text: str


class Difference(Struct, frozen=True):
    """One place that differs: the part of each side around the change, and the lines that changed."""

    where: Where | None  # None for rows that only list values
    expected: str | None = None  # None where that side has nothing
    actual: str | None = None
    rows: tuple[Row, ...] = ()

    @property
    def changed(self) -> tuple[Row, ...]:
        return tuple(row for row in self.rows if row.sign is not Sign.SAME)


class Differences(Struct, frozen=True):
    shown: tuple[Difference, ...] = ()
    omitted: int = 0

    def __str__(self) -> str:
        lines = []
        for one in self.shown:
            lines += [f"@@ {one.where}"] * bool(one.where) + [f"{sign} {text}" for sign, text in one.rows]
        return "\n".join(lines + [f"@@ {self.remark}"] * bool(self.omitted))

    @property
    def remark(self) -> str:
        return f"and {counted(self.omitted, 'more place')}"


class Divergence(Struct, frozen=True):
    """The first place where a run differs from its evidence, as `report.json` gives it."""

    where: str
    expected: str | None
    actual: str | None


class Nature(StrEnum):
    BEHAVIOUR = auto()
    WORDING = auto()  # prose that the agent sends to the model on its own account, and version strings


class Topic(StrEnum):
    """What a change is about, in the order in which reports tell of them."""

    HOOK = auto()
    OUTCOME = auto()  # a call ends in another way
    PERMISSION = auto()
    FILE = auto()
    STOP = auto()
    RESULT = auto()
    CALL = auto()
    TOOL = auto()  # what the model is offered
    OTHER = auto()
    PROMPT = auto()  # this and all that follow are wording
    DESCRIPTION = auto()
    CONTEXT = auto()
    SIDE_CALL = auto()
    VERSION = auto()

    @property
    def rank(self) -> int:
        return _RANKS[self]

    @property
    def nature(self) -> Nature:
        return Nature.WORDING if self.rank >= Topic.PROMPT.rank else Nature.BEHAVIOUR

    @property
    def is_prose(self) -> bool:
        return self.nature is Nature.WORDING and self is not Topic.VERSION


_RANKS = {topic: rank for rank, topic in enumerate(Topic)}


class Mark(NamedTuple):
    """Stands for one edit at one place. Accepting a change approves its marks, and no others."""

    file: str
    digest: str


class Change(Struct, frozen=True):
    """One thing that changed, as far as it shows in one failure."""

    id: str  # of the very lines that changed, so that a command which names it can store no others
    topic: Topic
    title: str
    differences: Differences  # all of them, unless some are `omitted` for their size
    owner: str  # the scenario whose evidence would have to change; empty if a manifest would
    marks: tuple[Mark, ...] = ()
    line: int = 0
    subject: str = ""  # what changed, apart from how
    gist: str = ""  # the same in every file, scenario and agent that shows this change
    follows: str = ""  # the gist of the change in this scenario that it comes from

    @property
    def nature(self) -> Nature:
        return self.topic.nature

    @property
    def headline(self) -> "Change":
        return replace(self, differences=Differences(), marks=())


class Standing(StrEnum):
    FAILS = auto()
    KNOWN = auto()
    NOTE = auto()  # the rule may not hold for this agent


def labelled(rule: str, subject: str) -> str:
    return f"{rule} ({subject})" if subject else rule


class Finding(Struct, frozen=True):
    """A rule that a run breaks."""

    rule: str
    subject: str
    message: str
    harm: str
    source: str
    standing: Standing
    why: str = ""  # it does not fail
    scenario: str = ""  # the name of the one that `explore` has written for it

    @property
    def label(self) -> str:
        return labelled(self.rule, self.subject)


class Failure(Struct, frozen=True):
    kind: FailureKind
    message: str
    hint: str = ""
    differences: Differences = Differences()
    file: str = ""  # the evidence that differs, relative to the suite root
    line: int = 0
    subject: str = ""  # what makes it the same cause as another, where the message would say too much
    changes: tuple[Change, ...] = ()  # every difference from the evidence is in one
    topics: tuple[Topic, ...] = ()  # with none: those of the changes that may be its cause, likeliest first

    @classmethod
    def of_fault(cls, fault: Fault) -> "Failure":
        return cls(FailureKind.GUARD, fault.message, fault.hint, file=fault.file, line=fault.line)

    @classmethod
    def of_warning(cls, warning: str) -> "Failure":
        return cls(FailureKind.WARNING, warning, "Warnings fail under --strict.")

    def as_fault(self, key: str) -> Fault:
        return Fault(self.message, self.hint, key)

    def allows(self, nature: Nature) -> bool:
        """Whether changes of that nature may be stored from a run that failed so."""
        return self.kind.is_difference or (self.kind is FailureKind.EXPECTATION and nature is Nature.WORDING)

    @property
    def refusal(self) -> str:
        has_strayed = self.topics and self.kind.ends_early
        return "it does not go as its script says" if has_strayed else self.kind.refusal

    @property
    def first(self) -> Difference | None:
        return next((one for one in self.differences.shown if one.where), None)

    @property
    def divergence(self) -> Divergence | None:
        first = self.first
        return Divergence(str(first.where), first.expected, first.actual) if first else None

    @property
    def diff(self) -> str:
        return str(self.differences)
