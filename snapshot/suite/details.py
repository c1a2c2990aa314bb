"""`details.expected.json`: what a run did that its log, its frames and its workspace do not show."""

from typing import Final, Literal

import msgspec
from msgspec import Struct, field

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.failure import FailureKind
from snapshot.base.jsonio import JsonObject, dig
from snapshot.formats import names
from snapshot.formats.acp import Permission
from snapshot.formats.hooks import HookRun
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario

VERSION: Final = 2  # of all the evidence in its folder
BARE = (
    f"it has no {names.DETAILS}, so it was compared only on the files that it has; "
    "`snapshot refresh` adds the rest"
)
_LEFT_OPEN = "the model's stream stays open after a cancel"
# The format that other tools share has none of these.
_OWN_FILES = {
    *(names.DETAILS, names.CONVERSATION, names.CONTEXT, names.MCP_TOOLS, names.MCP_CALLS),
    *(names.SCRIPT, names.EXPECT, names.RESPONSES, names.REQUESTS),
}


class Details(Struct, frozen=True, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    version: Literal[1, 2]  # refresh keeps what an older one knows of side calls and of the script
    ids: dict[str, str] = field(default_factory=dict)  # place -> the id that each frame has there
    used_tokens: str = ""  # what each usage update says, as far as the host has no part in it
    requests: list[JsonObject] = field(default_factory=list)  # each way in which model calls were made
    side_calls: dict[str, list[JsonObject]] = field(default_factory=dict)  # by the name of their rule
    modes: dict[str, str] = field(default_factory=dict)  # workspace path -> octal, where the agent set it
    backslashes: list[str] = field(default_factory=list)  # paths that other files hold as if they had none
    from_windows: bool = False  # if so, it says nothing of those two
    stray_files: list[str] = field(default_factory=list)
    key_shown_in: list[str] = field(default_factory=list)
    open_after_cancel: bool = False  # whether the agent went on waiting for a reply of a cancelled turn
    dates: dict[str, dict[str, str]] = field(default_factory=dict)  # a date's tokens -> its traits
    names_after: dict[str, list[str]] = field(default_factory=dict)  # guides tokens, and is not compared
    git: JsonObject = field(default_factory=dict)
    hooks: list[HookRun] = field(default_factory=list)
    # For the conversation file, and compared there:
    permissions: list[Permission] = field(default_factory=list)
    changed_files: dict[str, str] = field(default_factory=dict)
    script_calls: str = ""  # a digest of the calls and answers in `script.yml`; it tells refresh of an edit
    # Not compared with a run:
    recorded_prompts: str = ""  # a digest of the prompts that a live model was answering
    inputs: dict[str, str] = field(default_factory=dict)  # digests of what it was stored from
    files: list[str] = field(default_factory=list)  # evidence whose loss nothing else would show
    responses: int = 0
    provider_accepted: list[str] = field(default_factory=list)  # rules broken in requests that were recorded
    digests: dict[str, str] = field(default_factory=dict)  # the outline of the text behind each

    @property
    def faults(self) -> dict[str, FailureKind]:
        """What the agent should not do, though it may be past the user's power to mend."""
        return {
            **{f"the run's key shows in {place}": FailureKind.LEAK for place in self.key_shown_in},
            **({_LEFT_OPEN: FailureKind.REQUEST} if self.open_after_cancel else {}),
        }

    def as_json(self) -> JsonObject:
        return dict(msgspec.to_builtins(self))

    def encode(self) -> bytes:
        return jsonio.pretty(self.as_json()).encode()


def is_bare(tree: Tree, scenario: Scenario) -> bool:
    """Whether its folder may come from another tool. Only then can it do without this file."""
    is_ours = scenario.has_repository or scenario.manifest.compositions
    return not is_ours and _OWN_FILES.isdisjoint(tree.names(scenario.key))


def is_outdated(tree: Tree, key: str) -> bool:
    return usable(tree, key).version < VERSION


def read(tree: Tree, key: str) -> Details | None:
    """None if the scenario has no such file. Raises FormatError for a faulty one."""
    path = f"{key}/{names.DETAILS}"
    if not tree.exists(path):
        return None
    value = fixtures.read_json(tree, path)
    if jsonio.is_count(version := dig(value, "version"), VERSION + 1):
        raise FormatError(f"{path} has the unknown version {version}", "Upgrade agent-snapshot.")
    if version == 1:
        value = {name: member for name, member in value.items() if name != "knownViolations"}  # now `known`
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
