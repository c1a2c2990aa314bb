"""File names of session logs, and the choice among generations."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from snapshot.base.errors import FormatError

_NAME = re.compile(r"session(?:\.([1-9][0-9]{0,15}))?(?:\.v([1-9][0-9]{0,15}))?\.jsonl")

STDOUT = "stdout.expected.jsonl"
WINDOWS_STDOUT = "stdout.expected.windows.jsonl"
OUTPUT = "output.expected.json"
RESULT = "result.expected.json"
DETAILS = "details.expected.json"
REQUESTS = "requests.expected.jsonl"
MCP_TOOLS = "mcp-tools.expected.json"
MCP_CALLS = "mcp-calls.expected.json"
OVERRIDE = "replay.override.json"
RESPONSES = "responses.jsonl"
SCRIPT = "script.yml"
EXPECT = "expect.yml"
SESSION_RESULTS = "session-results.yml"
CONTEXT = "context.expected.md"
CONVERSATION = "conversation.expected.txt"
SEED = "workspace"
WORKSPACES = SEED, "workspace.expected"


class FixtureName(NamedTuple):
    role: int  # 0 is the parent
    generation: int

    def __str__(self) -> str:
        return f"session{_role(self.role)}{f'.v{self.generation}' if self.generation else ''}.jsonl"


def _role(role: int) -> str:
    return f".{role}" if role else ""


def parse(name: str) -> FixtureName | None:
    """None for a file that is not a session log."""
    if not (name.startswith("session") and name.endswith(".jsonl")):
        return None
    match = _NAME.fullmatch(name)
    if match is None:
        raise FormatError(
            f"invalid session fixture name: {name}",
            "Name it session[.<role>][.v<generation>].jsonl, leaving out a role or generation of 0.",
        )
    return FixtureName(int(match[1] or 0), int(match[2] or 0))


def is_fixture(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def every(names: Iterable[str]) -> list[FixtureName]:
    """All the session logs among `names`, by role and then generation."""
    found: set[FixtureName] = set()
    for name in names:
        if (fixture := parse(name)) in found:
            raise FormatError(f"duplicate session fixture generation: {name}", "Keep one of the two.")
        if fixture is not None:
            found.add(fixture)
    return sorted(found)


def select(names: Iterable[str]) -> list[FixtureName]:
    """The highest generation of each role, parent first."""
    selected = list({fixture.role: fixture for fixture in every(names)}.values())
    if not selected or selected[0].role != 0:
        raise FormatError("missing parent session fixture", "Record the scenario, or author its replies.")
    for index, fixture in enumerate(selected):
        if fixture.role != index:
            raise FormatError(
                f"session fixture roles must be contiguous: expected index {index}, found {fixture}",
                "Number the children from 1 without gaps.",
            )
    return selected


def prompt_sidecar(role: int = 0) -> str:
    return f"system-prompt{_role(role)}.expected.md"


def schemas_sidecar(role: int = 0) -> str:
    return f"tool-schemas{_role(role)}.expected.json"


def writer(role: int) -> str:
    return f"writer{_role(role)}.expected.jsonl"


def notifications(retained: bool) -> str:
    return f"notifications{'.current' if retained else ''}.expected.jsonl"
