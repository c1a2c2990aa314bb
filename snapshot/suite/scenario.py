"""A loaded suite and its scenarios."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from snapshot.suite.composition import Composition


@dataclass(frozen=True)
class Attachment:
    id: str
    media_type: str
    data: str  # base64


@dataclass(frozen=True)
class Manifest:
    """A valid `snapshot.yml`. None means that the field was not written."""

    profile: str
    scenario: str | None = None
    composition: str = "default"
    recording: str = "authored"
    header_class: str = "default"
    pin: bool = False
    changes: int | None = None
    prompt_changes: int | None = None
    system_prompt_source: str | None = None
    tool_schemas_source: str | None = None
    child_system_prompts: tuple[int, ...] = ()
    child_tool_schemas: tuple[int, ...] = ()
    override: bool = False
    platform: str | None = None
    permission: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    workspace_final: bool = False
    workspace_parent: str | None = None
    workspace_setup: str | None = None
    task: str | None = None
    attachments: tuple[Attachment, ...] = ()
    session_source: str | None = None
    retained_version: int | None = None
    coverage: tuple[str, ...] = ()


@dataclass(frozen=True)
class Pin:
    """Where a header class keeps its content. The three names are scenario keys."""

    key: str
    prompt_owner: str
    schemas_owner: str
    fixture_owner: str  # the pin itself, unless it borrows its fixture
    changes: int = 0
    prompt_changes: int = 0


@dataclass(frozen=True)
class Scenario:
    """All that a worker needs to run one scenario."""

    root: Path  # the suite's, absolute
    key: str
    manifest: Manifest
    composition: Composition
    pin: Pin
    fixture_owner: str  # the key of the folder that holds its session fixtures

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def folder(self) -> Path:
        return self.root / self.key

    @property
    def profile(self) -> str:
        return self.manifest.profile

    @property
    def permission(self) -> str:
        return self.manifest.permission or self.composition.permission

    @property
    def is_pin(self) -> bool:
        return self.pin.key == self.key

    @property
    def retained(self) -> bool:
        return self.manifest.retained_version is not None

    @property
    def borrows(self) -> bool:
        return self.manifest.session_source is not None


@dataclass(frozen=True)
class Suite:
    root: Path
    compositions: Mapping[str, Composition]
    scenarios: Mapping[str, Scenario]  # by key, sorted
    orphans: tuple[str, ...] = ()  # folders with scenario files but no manifest
