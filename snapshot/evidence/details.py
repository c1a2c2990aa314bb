"""`details.expected.json`: what a run did that its log, its frames and its workspace do not show."""

from typing import Final, Literal

import msgspec
from msgspec import Struct, field

from snapshot.acp.conformance import Violation
from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject, dig
from snapshot.session import names
from snapshot.session.tokens import Edition
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario

VERSION: Final = 1


class Permission(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    answer: str
    call: str = ""  # the model's id for the call that was asked about, if that can be told
    role: int = 0


class Details(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    version: Literal[1]
    ids: dict[str, str] = field(default_factory=dict)  # place -> the id that each frame has there
    requests: list[JsonObject] = field(default_factory=list)  # each way in which model calls were made
    side_calls: dict[str, list[JsonObject]] = field(default_factory=dict)  # by the name of their rule
    modes: dict[str, str] = field(default_factory=dict)  # workspace path -> octal, where the agent set it
    backslashes: list[str] = field(default_factory=list)  # paths that other files hold as if they had none
    from_windows: bool = False  # if so, it says nothing of those two
    stray_files: list[str] = field(default_factory=list)
    key_shown_in: list[str] = field(default_factory=list)
    known_violations: list[Violation] = field(default_factory=list)
    dates: dict[str, dict[str, str]] = field(default_factory=dict)  # a date's tokens -> its traits
    names_after: dict[str, list[str]] = field(default_factory=dict)  # guides tokens, and is not compared
    git: JsonObject = field(default_factory=dict)
    # For the conversation file, and compared there:
    permissions: list[Permission] = field(default_factory=list)
    changed_files: dict[str, str] = field(default_factory=dict)
    script_calls: str = ""  # a digest of the calls and answers in `script.yml`; it tells refresh of an edit

    @property
    def faults(self) -> list[str]:
        """What the agent should not do, though it may be past the user's power to mend."""
        return [
            *(f"invalid ACP in {violation}" for violation in self.known_violations),
            *(f"the run's key shows in {place}" for place in self.key_shown_in),
        ]

    def as_json(self) -> JsonObject:
        return dict(msgspec.to_builtins(self))

    def encode(self) -> bytes:
        return jsonio.pretty(self.as_json()).encode()


def edition(tree: Tree, key: str) -> Edition:
    """That of the evidence in this scenario's folder."""
    return Edition.EXACT if tree.exists(f"{key}/{names.DETAILS}") else Edition.EARLIER


def needs_earlier(tree: Tree, scenario: Scenario) -> bool:
    """Whether any evidence that the scenario is compared with is of the earlier edition."""
    owners = {scenario.key, scenario.fixture_owner, *scenario.pin.owners, scenario.pin.fixture_owner}
    return any(edition(tree, key) is Edition.EARLIER for key in owners)


def read(tree: Tree, key: str) -> Details | None:
    """None if the scenario has no such file. Raises FormatError for a faulty one."""
    path = f"{key}/{names.DETAILS}"
    if not tree.exists(path):
        return None
    value = fixtures.read_json(tree, path)
    if jsonio.is_count(version := dig(value, "version"), VERSION + 1):
        raise FormatError(f"{path} has the unknown version {version}", "Upgrade agent-snapshot.")
    try:
        return msgspec.convert(value, Details)
    except msgspec.ValidationError as error:
        raise FormatError(f"{path} is malformed: {error}", "Run `snapshot refresh` to write it.") from None


def usable(tree: Tree, key: str) -> Details:
    """As much as a run can take from it. A faulty one is for the guards to report, or refresh to replace."""
    try:
        return read(tree, key) or Details(VERSION)
    except FormatError:
        return Details(VERSION)
