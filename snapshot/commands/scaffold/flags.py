"""The flags of `init` and `new`, apart from the commands, so that help need not import those."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from snapshot.base.errors import UsageError
from snapshot.base.shapes import NAME, filled
from snapshot.base.text import clip
from snapshot.planning.flags import UNLISTED, fitting, flag
from snapshot.planning.options import preset_name
from snapshot.suite import layers, profiles
from snapshot.suite.composition import PERMISSIONS
from snapshot.suite.manifest import PLATFORMS
from snapshot.suite.scenario import Mode

USUAL_AGENTS = ("claude", "codex", "gemini", "opencode")
ALL_TURNS = range(1, 10**9)


def _answers() -> Sequence[str]:
    from snapshot.suite import steps

    return steps.ANSWER_KINDS


def _turns(label: str, given: object) -> range:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(-([0-9]{1,9})?)?", str(given))
    chosen = found and range(int(found[1]), int(found[3] or ALL_TURNS[-1] if found[2] else found[1]) + 1)
    if not chosen:
        raise UsageError(
            f"{label} {clip(str(given), 40)} is no range of turns", "Write it like 2, 2-4 or 2-."
        )
    return chosen


@dataclass(frozen=True)
class InitFlags:
    root: Path
    preset: Sequence[str] = flag(
        (),
        "PRESET",
        "A built-in agent, such as dsh. Repeats.",
        choices=layers.preset_names,
        parse=preset_name,
    )
    command: str = flag(
        "", "TEXT", "What starts your agent, as typed in this folder. With a preset, your own build."
    )
    server: str = flag(
        "",
        "TEXT",
        f"What starts your MCP server, or its URL. It is for each --preset, or {', '.join(USUAL_AGENTS)}.",
    )
    noxfile: bool = flag(False, "", "Also write noxfile.py.")
    workflow: bool = flag(False, "", "Also write a GitHub Actions workflow.")
    source: str = flag("", "URL", "The git URL or wheel that the workflow installs agent-snapshot from.")

    @property
    def names_an_agent(self) -> bool:
        return bool(self.preset or self.command or self.server)


@dataclass(frozen=True)
class NewFlags:
    root: Path
    name: str = flag(
        "", "NAME", "The scenario's name, in lower-kebab-case.", positional=True, parse=fitting(NAME)
    )
    prompt: Sequence[str] = flag(
        (), "TEXT", "What the user asks. Repeats, for more turns.", parse=fitting(filled("must not be blank"))
    )
    reply: Sequence[str] = flag((), "TEXT", "What the model answers. Give one for each --prompt.")
    script: str = flag("", "FILE", "The whole story, to keep as the scenario's script.yml.")
    from_session: str = flag(
        "", "FILE", "Make the script from a session file of Claude Code, Codex, Gemini CLI or dsh."
    )
    turns: range | None = flag(
        None, "RANGE", "Of that session, such as 2, 2-4 or 2-. Default: all.", parse=_turns
    )
    profile: str = flag(
        "",
        "PROFILE",
        "acp, headless, sdk or web. Default: acp, if the agent has it.",
        choices=lambda: profiles.NAMES,
    )
    composition: Sequence[str] = flag(
        (), "NAME", "An agent's entry in suite.yml. Repeats. Default: `default` if there is one, or else all."
    )
    class_: str = flag(
        "", "NAME", "The header class. The first scenario of a class becomes its pin.", parse=fitting(NAME)
    )
    prompt_source: str = flag("", "KEY", "For a new class: the pin whose system prompt it shares.")
    tools_source: str = flag("", "KEY", "For a new class: the pin whose tools it shares.")
    workspace: str = flag(
        "",
        "DIR",
        "The agent starts with what git would take from this folder, or with this git revision.",
    )
    final: bool = flag(False, "", UNLISTED)
    permission: str = flag(
        "",
        "MODE",
        "Start with read-only, workspace-write or danger-full-access.",
        choices=lambda: PERMISSIONS,
    )
    answer: Sequence[str] = flag(
        (),
        "KIND",
        "In a live scenario: the next permission answer, such as allow_once. Repeats.",
        choices=_answers,
    )
    platform: str = flag("", "NAME", "The host that it needs: posix or pwsh.", choices=lambda: PLATFORMS)

    @property
    def key(self) -> str:
        return f"{self.profile}/{self.name}"

    @property
    def authored(self) -> bool:
        return bool(self.reply or self.script or self.from_session)

    @property
    def mode(self) -> Mode:
        """The one that writes its first evidence."""
        return Mode.REFRESH if self.authored else Mode.RECORD

    @property
    def in_repository(self) -> bool:
        return self.is_revision or (bool(self.workspace) and os.path.lexists(Path(self.workspace, ".git")))

    @property
    def is_revision(self) -> bool:
        return bool(self.workspace) and not os.path.isdir(self.workspace)

    @property
    def rules(self) -> profiles.Profile:
        return profiles.named(self.profile)
