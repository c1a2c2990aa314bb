"""A loaded suite and its scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path

from snapshot.formats import dsh, names
from snapshot.suite.composition import Composition
from snapshot.suite.manifest import Manifest
from snapshot.suite.profiles import Profile

GIT = "git"  # the built-in workspace setup


class Mode(StrEnum):
    """What a command does with the scenarios that it selects."""

    REPLAY = auto()
    RECORD = auto()
    REFRESH = auto()
    ACCEPT = auto()
    CHECK = auto()
    STRESS = auto()
    EXPLORE = auto()
    UPGRADE = auto()  # of a report; its scenarios are replayed

    @property
    def stores(self) -> bool:
        return self in (Mode.RECORD, Mode.REFRESH, Mode.ACCEPT)


@dataclass(frozen=True)
class Pin:
    """Where a header class keeps its content. The names are scenario keys."""

    key: str
    prompt_owner: str
    schemas_owner: str
    fixture_owner: str  # the pin itself, unless it borrows its fixture
    changes: int = 0
    prompt_changes: int = 0
    same_as: tuple[str, ...] = ()  # the pins that refresh has found to hold the same sidecars
    is_open: bool = False  # a lenient one declares no counts, since they depend on how the agent copes

    @property
    def source(self) -> str:
        """The folder of what the pin's author wrote."""
        return self.key.rpartition("@")[0] or self.key

    @classmethod
    def alone(cls, key: str) -> "Pin":
        """For a scenario that shares no evidence."""
        return cls(key, key, key, key)

    @property
    def owners(self) -> tuple[str, ...]:
        return self.key, self.prompt_owner, self.schemas_owner, *self.same_as


@dataclass(frozen=True)
class ScenarioSettings:
    """All that a run knows of its scenario. It names no folder, so one can be made in memory."""

    root: Path  # the value of {{suite}}, absolute
    key: str
    manifest: Manifest
    profile: Profile
    composition: Composition

    @property
    def source(self) -> str:
        """The folder of what its author wrote. Its evidence is in the folder that its key names."""
        return self.key.rpartition("@")[0] if self.manifest.compositions else self.key

    @property
    def name(self) -> str:
        return self.source.rpartition("/")[2]

    @property
    def is_compared(self) -> bool:
        """Whether a report sets it beside other agents, and beside what its servers sent."""
        return bool(self.manifest.compositions) or not self.composition.stores_all

    @property
    def permission(self) -> str:
        return self.manifest.permission or self.composition.permission

    @property
    def refused_codes(self) -> dict[str, str]:
        """The tool errors that would mean a broken run, each with its hint."""
        allowed = self.manifest.allow_tool_errors
        return {
            code: f"{hint} If this error is the scenario's subject, add `allowToolErrors: [{code}]` to its "
            "snapshot.yml."
            for code, hint in dsh.REFUSED_CODES.items()
            if code not in allowed and not self.manifest.lenient
        }

    @property
    def has_repository(self) -> bool:
        return self.manifest.workspace_setup == GIT and GIT not in self.composition.setups

    @property
    def retained(self) -> bool:
        return self.manifest.retained_version is not None

    @property
    def borrows(self) -> bool:
        return self.manifest.session_source is not None


@dataclass(frozen=True)
class Scenario(ScenarioSettings):
    """One that a suite holds, with the folders of its input and its evidence."""

    pin: Pin
    fixture_owner: str  # the key of the folder that holds its session fixtures
    context_owner: str  # that folder's pin, whose context those fixtures cite

    @property
    def folder(self) -> Path:
        return self.root / self.key

    @property
    def seed(self) -> Path:
        return self.root / self.source / names.SEED

    @property
    def inputs(self) -> tuple[str, ...]:
        """The keys of the folders that its verdict depends on."""
        own = self.key, self.source, self.fixture_owner, self.context_owner
        return *own, self.pin.fixture_owner, *self.pin.owners

    @property
    def is_pin(self) -> bool:
        return self.pin.key == self.key and self.composition.stores_all


@dataclass(frozen=True)
class Suite:
    root: Path
    compositions: Mapping[str, Composition]
    scenarios: Mapping[str, Scenario]  # by key, sorted
    orphans: tuple[str, ...] = ()  # folders with scenario files but no manifest
    other_files: tuple[str, ...] = ()  # globs of names that look like evidence, but are another tool's

    @cached_property
    def folders(self) -> dict[str, Scenario]:
        """Each folder that a scenario is written or stored in, with the first such scenario."""
        found: dict[str, Scenario] = {}
        for scenario in self.scenarios.values():
            found |= {key: scenario for key in (scenario.source, scenario.key) if key not in found}
        return found
