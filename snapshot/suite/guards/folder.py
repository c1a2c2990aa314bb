"""One scenario as the guards see it. Each file is parsed once, and one that cannot be is a fault."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from snapshot.base.errors import Fault, FormatError
from snapshot.base.shapes import faults_of
from snapshot.formats import log, names
from snapshot.formats.log import Log
from snapshot.formats.names import FixtureName
from snapshot.formats.responses import StoredResponse
from snapshot.suite import expectations, fixtures, story
from snapshot.suite.expectations import Expectation
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Mode, Scenario, Suite
from snapshot.suite.steps import INPUT_FILE, InputScript, read_input
from snapshot.suite.story import Story

T = TypeVar("T")

REFRESH = "Run `snapshot refresh` to write it."
AUTHORED = MANIFEST_FILE, names.SCRIPT, names.EXPECT, INPUT_FILE, names.OVERRIDE, names.SEED


@dataclass(frozen=True)
class Family:
    """The evidence files whose names match `pattern`, and which of them a folder must hold."""

    pattern: str
    wanted: Callable[["Folder"], list[str]]
    stray: str  # the message for one that is not wanted; may use {key} and {file}
    otherwise: str  # the fix for that, besides deleting it
    missing: str = ""  # the message for one that is absent, if not `stray`
    aside: str = ""  # what opens either hint


class Folder:
    """`mode` is the mode that is about to write the evidence, or CHECK."""

    def __init__(
        self, suite: Suite, scenario: Scenario, tree: Tree, mode: Mode, families: list[Family]
    ) -> None:
        self.families = families
        self.suite = suite
        self.scenario = scenario
        self.tree = tree
        self.mode = mode
        self.key = scenario.key
        self.manifest = scenario.manifest
        self.names = tree.names(scenario.key)  # of what its author wrote and of its evidence, as if together
        if scenario.source != scenario.key:
            written = (name for name in tree.names(scenario.source) if name in AUTHORED)
            self.names = sorted([*written, *(name for name in self.names if name not in AUTHORED)])
        self.faults: list[Fault] = []

    def path(self, name: object) -> str:
        return f"{self.scenario.source if name in AUTHORED else self.key}/{name}"

    def report(self, message: str, hint: str, file: str = "", line: int = 0) -> None:
        self.faults.append(Fault(message, hint, self.key, file or self.path(MANIFEST_FILE), line))

    def attempt(self, file: str, read: Callable[[], T], prefix: str = "") -> T | None:
        """What `read` returns, or None with its faults reported against `file`."""
        try:
            return read()
        except FormatError as error:
            for fault in faults_of(error):
                self.report(prefix + fault.message, fault.hint, file, fault.line)
            return None

    def text(self, path: str) -> str | None:
        """None for a missing file too, which is for the presence guards to report."""
        return self.attempt(path, partial(self.tree.text, path)) if self.tree.exists(path) else None

    @property
    def is_scripted(self) -> bool:
        return names.SCRIPT in self.names

    @cached_property
    def story(self) -> Story | None:
        return self.attempt(self.path(names.SCRIPT), partial(story.read, self.tree, self.scenario))

    @cached_property
    def expectations(self) -> list[Expectation]:
        return (
            self.attempt(self.path(names.EXPECT), partial(expectations.read, self.tree, self.scenario)) or []
        )

    @cached_property
    def input(self) -> InputScript | None:
        if self.is_scripted:
            return self.story.input if self.story else None
        if INPUT_FILE not in self.names:
            return None
        return self.attempt(self.path(INPUT_FILE), partial(read_input, self.tree, self.scenario.source))

    @cached_property
    def responses(self) -> list[StoredResponse]:
        if self.mode in (Mode.RECORD, Mode.ACCEPT):  # which write the file without reading it
            return []
        read = partial(fixtures.read_responses, self.tree, self.scenario)
        return self.attempt(f"{self.scenario.fixture_owner}/{names.RESPONSES}", read) or []

    @cached_property
    def generations(self) -> list[FixtureName]:
        """Every fixture in this folder, selected or not."""
        prefix = f"{self.key}: "
        found = (self.attempt(self.path(name), partial(names.parse, name), prefix) for name in self.names)
        return [name for name in found if name is not None]

    @cached_property
    def selected(self) -> list[FixtureName]:
        """The fixture of each role, which a borrower finds in its owner's folder."""
        owner = self.scenario.fixture_owner
        if owner != self.key:
            return self.attempt("", partial(fixtures.inventory, self.tree, owner)) or []
        if not self.generations:
            return []
        return self.attempt("", partial(names.select, map(str, self.generations)), f"{self.key}: ") or []

    @cached_property
    def logs(self) -> dict[str, Log | None]:
        """The selected fixtures by path, parent first."""
        owner = self.scenario.fixture_owner
        return self._parsed((f"{owner}/{name}", name) for name in self.selected)

    @cached_property
    def writer_logs(self) -> dict[str, Log | None]:
        """What today's agent logs for a retained scenario."""
        roles = range(len(self.selected) if self.scenario.retained else 0)
        present = (name for name in map(names.writer, roles) if name in self.names)
        return self._parsed((self.path(name), None) for name in present)

    def _parsed(self, files: Iterable[tuple[str, FixtureName | None]]) -> dict[str, Log | None]:
        return {path: self.attempt(path, partial(self._log, path, name)) for path, name in files}

    def _log(self, path: str, name: FixtureName | None) -> Log:
        return log.parse(self.tree.text(path), path, name)


def whole(logs: dict[str, Log | None]) -> list[Log]:
    """All the logs, or none if any is unreadable: a check across roles would then only mislead."""
    readable = [one for one in logs.values() if one is not None]
    return readable if len(readable) == len(logs) else []
