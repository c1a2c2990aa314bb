"""What a kind of evidence must say about itself, and how its differences are put in the order of a run.

Logs and frames share no clock, but both show tool calls and turns ending. A moment is how many have ended.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from enum import Enum, auto
from itertools import chain
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.failure import FailureKind, Where
from snapshot.base.jsonio import Json, dig, map_strings
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.evidence import file_changes
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes.grouping import ExplainedMismatch, FileMismatch
from snapshot.evidence.changes.meaning import Meaning
from snapshot.formats import diff, excerpt, frames, hooks
from snapshot.formats.acp import CALL_ENDS
from snapshot.formats.diff import Mismatch
from snapshot.formats.hooks import HookRun
from snapshot.formats.host_facts import HostFacts
from snapshot.formats.log import Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.rewrite import StringRewrite
from snapshot.formats.tokens import escape
from snapshot.formats.values import forward_slashes
from snapshot.suite import workspace
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import Family, Folder
from snapshot.suite.scenario import Mode, Scenario, ScenarioSettings

Expected = TypeVar("Expected")
Guard: TypeAlias = Callable[[Folder], None]
Files: TypeAlias = dict[str, bytes | list[workspace.WorkspaceEntry]]  # by path in the suite

FIRST = -2
BEFORE_ANY_TURN = -1
END = 1 << 62
IF_ALONE = END + 1  # for what a new or missing record brings with it, and so stands beneath one
LAST_RESORT = END + 2  # for what only repeats other evidence
_ENDINGS = ("tool/result", "turn/end")


class Form(Enum):
    EVENTS = auto()
    FRAMES = auto()
    VALUE = auto()
    TEXT = auto()
    WORKSPACE = auto()
    DETAILS = auto()


class Document(NamedTuple):
    """The content of one evidence file, such that an unchanged agent gives an equal one."""

    form: Form
    content: Json
    label: str = ""  # what a place in a value or a text begins with

    def mismatches(self, actual: Json, file: str = "") -> list[Mismatch]:
        """Where other content of this form differs from this. `file` names a value that differs whole."""
        match self.form:
            case Form.EVENTS:
                return diff.records(self.content, actual, diff.event_kind)
            case Form.FRAMES:
                return diff.records(self.content, actual, diff.frame_kind)
            case Form.VALUE | Form.DETAILS:
                found = diff.leaves(self.content, actual, self.label)
                return [one if one.where.path else one._replace(where=Where(file)) for one in found]
            case Form.TEXT:
                return diff.text(self.content, actual, self.label)
            case Form.WORKSPACE:
                return list(chain(*file_changes.differences(self.content, actual).values()))


class Rendering(NamedTuple):
    """A run that is being turned into evidence."""

    case: Case
    trace: Trace
    normaliser: Normaliser
    facts: HostFacts

    @property
    def scenario(self) -> ScenarioSettings:
        return self.case.scenario

    @property
    def shown(self) -> StringRewrite:
        """For text that is like the model's own, but in no log."""
        facts, places, prose = self.facts, self.trace.places, self.normaliser.prose(native=True)
        return lambda text, key: forward_slashes(prose(facts(places.tokenise(escape(text))), key), key)

    @property
    def hooks(self) -> list[HookRun]:
        shown = (
            replace(one, said=map_strings(one.said, self.shown), command="", fault="")
            for one in self.trace.hooks
        )
        return hooks.in_order(shown)


class Writing(NamedTuple):
    tree: Tree
    mode: Mode
    new_workspace: bool  # whether a `workspace.expected/` that exists may be replaced
    staged: Files  # of the scenarios that are stored with this one, and have been staged already


class Part(NamedTuple):
    """What to store of a run of which only some changes are accepted."""

    files: Collection[str]  # every difference in these is accepted
    kept: Collection[str] = ()  # these have one that is not
    is_complete: bool = False  # whether no change of behaviour is left, once `files` are stored


class Kind(ABC, Generic[Expected]):
    """Only `read` and those that store may look at the suite. Nothing here writes to it."""

    families: Sequence[Family] = ()  # its files, so that a stray or a missing one is a fault
    input_guards: Sequence[Guard] = ()  # must pass before new evidence is made
    guards: Sequence[Guard] = ()  # must pass on the evidence itself
    audits: Sequence[Guard] = ()  # for `check` alone: they find without a run what a replay finds with one

    def outputs(self, run: Rendering) -> dict[str, Json]:
        """Its files by name, for `Actual.outputs`, unless `Actual` has a field for it."""
        return {}

    @abstractmethod
    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> Expected | None:
        """What `actual` is to be compared with; None if this run has nothing of the kind."""

    @abstractmethod
    def compare(self, scenario: Scenario, expected: Expected, actual: Actual) -> list[FileMismatch]: ...

    def compare_retold(self, scenario: Scenario, expected: Expected, actual: Actual) -> list[FileMismatch]:
        """What is still worth comparing when the model has been asked again."""
        return []

    @abstractmethod
    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        """The evidence that this run gives. Raises FormatError if it cannot give any."""

    def store_part(self, scenario: Scenario, actual: Actual, writing: Writing, part: Part) -> Files:
        whole = self.store(scenario, actual, writing)
        return {path: data for path, data in whole.items() if path in part.files}


class Check(NamedTuple):
    """How the differences in one file are reported."""

    kind: FailureKind
    message: str
    means: Callable[[Mismatch], Meaning]
    moment: int = END
    hint: str = ""

    def of(
        self, places: list[Mismatch], file: str, actual: Actual, lines: Sequence[int] = ()
    ) -> list[FileMismatch]:
        """Nothing, if there is no place. `lines` gives the file's line for each of its records."""
        found = excerpt.failures(
            self.kind, self.message, places, file, passages=actual.passages, lines=lines, hint=self.hint
        )
        owner = file.rpartition("/")[0]
        seen = [ExplainedMismatch(p, self.means(p), owner, (file,), excerpt.line(p, lines)) for p in places]
        return [FileMismatch(self.moment, failure, seen) for failure in found]


def of_explained(
    kind: FailureKind,
    message: str,
    explained: Sequence[tuple[Mismatch, Meaning]],
    file: str,
    actual: Actual,
    lines: Sequence[int] = (),
) -> list[FileMismatch]:
    """For places whose meaning was known when they were found."""
    meanings = {id(place): means for place, means in explained}
    check = Check(kind, message, lambda place: meanings[id(place)])
    return check.of([place for place, _ in explained], file, actual, lines)


def in_log(logs: list[Log], role: int, position: int) -> int:
    """`position` counts events. All that a child does is put where its parent first names it."""
    events = logs[0].events
    if role:
        naming = (i for i, e in enumerate(events) if any(logs[role].id in text for text in jsonio.strings(e)))
        position = next(naming, 0)
    return sum(event["type"] in _ENDINGS for event in events[:position])


def in_frames(stream: list[Json], position: int) -> int:
    if all(map(_is_handshake, stream[: position + 1])):
        return BEFORE_ANY_TURN
    return sum(map(_is_ending, stream[:position]))


def _is_handshake(frame: Json) -> bool:
    return dig(frame, "result") is not None and not _is_ending(frame)


def _is_ending(frame: Json) -> bool:
    if frames.update_kind(frame) == "tool_call_update":
        return dig(frame, "params", "update", "status") in CALL_ENDS
    return bool(dig(frame, "result", "stopReason")) or dig(frame, "params", "event", "type") in _ENDINGS
