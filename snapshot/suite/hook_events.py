"""The events whose hooks a run can see, by agent and profile. Each was found by running the agent."""

import difflib

from snapshot.base import shapes
from snapshot.base.text import clip
from snapshot.formats.hooks import Decision
from snapshot.suite.composition import Dialect
from snapshot.suite.scenario import ScenarioSettings

_OF_GEMINI = ("BeforeAgent", "PreCompress", "BeforeModel", "BeforeToolSelection", "AfterModel", "AfterAgent")
_OVER_ACP = {
    Dialect.CLAUDE: (
        *("SessionStart", "UserPromptSubmit", "UserPromptExpansion", "PreToolUse", "PermissionRequest"),
        *("PostToolUse", "PostToolUseFailure", "PostToolBatch", "MessageDisplay"),
        *("SubagentStart", "SubagentStop", "Stop"),
    ),
    Dialect.GEMINI: (*_OF_GEMINI, "SessionEnd"),
}
_HEADLESS = {Dialect.GEMINI: ("SessionStart", *_OF_GEMINI, "BeforeTool", "AfterTool", "SessionEnd")}
DIALECTS = tuple(_OVER_ACP)


def meant_by(event: str, dialect: Dialect) -> str:
    """The event that this one is a slip for, if any. One that is far from all may be of a newer release."""
    known = {one.lower(): one for one in (*_OVER_ACP[dialect], *_HEADLESS.get(dialect, ()))}
    close = [known[one] for one in difflib.get_close_matches(event.lower()[:80], known, n=1, cutoff=0.88)]
    return "".join(one for one in close if one != event)


def objection(event: str, decision: str, scenario: ScenarioSettings) -> tuple[str, str] | None:
    """Why no such hook can be seen to run, and the fix."""
    dialect, name = scenario.composition.dialect, scenario.composition.name
    if dialect not in DIALECTS or dialect is None:
        hint = f"Only the presets {' and '.join(DIALECTS)} show them. Use `only` or `except`."
        return f"the suite cannot see the hooks of {name}", hint
    over_acp = _OVER_ACP[dialect]
    headless = _HEADLESS.get(dialect, over_acp if decision == Decision.ERROR else ())
    own, other = (over_acp, "headless") if scenario.profile.has_steps else (headless, "acp")
    if event in own:
        return None
    if event in (*over_acp, *headless):
        return f"{name} shows no {event} hook in this profile", f"Use `profile: {other}`."
    known = list(dict.fromkeys((*over_acp, *headless)))
    hint = shapes.suggestion(event, known) or f"It shows {', '.join(known)}. Expect another hook's effect."
    return f"{name} shows no hook for the event {clip(event, 80)}", hint
