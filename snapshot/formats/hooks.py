"""One run of a hook, and what it decided.

Claude Code and Gemini CLI share the protocol: a hook answers with JSON, or blocks by exiting with status 2.
"""

import re
from collections.abc import Iterable
from enum import StrEnum, auto

from msgspec import Struct, field

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.formats.dialogue import Dialogue, ToolCall

BLOCKS = 2  # the exit status
# Each in the order of a conversation.
OPENING = ("Setup", "SessionStart", "UserPromptExpansion", "UserPromptSubmit", "BeforeAgent")
GUARDS = ("PreToolUse", "BeforeTool", "PermissionRequest")  # a block keeps the call from running
_ORDER = (*OPENING, *GUARDS)
_LAST = ("SubagentStop", "Stop", "AfterAgent", "SessionEnd")

# Programs also exit with 2 when they cannot run the hook at all. These are the first words that they say.
_CANNOT_RUN = re.compile(
    r"Traceback \(most recent call last\):|\S*python[\d.]*: can't open file |Can't open perl script "
    r"|panic: |jq: (?:error|parse error)|error: Failed to spawn|usage: (?s:.*)\n\S+: error: "
    r"|\S*sh: \d+: (?:\.: )?(?:cannot|Can't) open "
)
_OF_AN_ANSWER = re.compile(r"continue|decision|reason|[a-z]+[A-Z]\w*")  # the input has no camel case
_SHELL_GIVES_UP = re.compile(
    r"(?:.*/)?([^/:\n]+): (?:-c: )?(?:line )?\d+: (?:.*: )?"
    r"(?:[Ss]yntax error|unexpected EOF|Illegal option|Bad substitution|invalid option|parameter not set)"
)


class Decision(StrEnum):
    BLOCK = auto()
    ASK = auto()
    ALLOW = auto()
    NONE = auto()  # it left the matter to the agent
    ERROR = auto()


_WORDS = {"deny": Decision.BLOCK, "block": Decision.BLOCK, "ask": Decision.ASK}
_WORDS |= {"allow": Decision.ALLOW, "approve": Decision.ALLOW}


class HookRun(Struct, frozen=True, omit_defaults=True):
    event: str
    decision: Decision
    status: int | None  # None if it never exited
    turn: int = 0  # the number of its prompt, unless it has `calls`
    calls: tuple[int, ...] = ()  # places in `Dialogue.calls`; several, if the agent does not say which
    said: JsonObject = field(default_factory=dict)  # the fields of its answer, `stdout` and `stderr`
    # These are for messages, and no evidence:
    command: str = ""
    fault: str = ""  # goes on from "the hook", as in "timed out"

    @property
    def verdict(self) -> str:
        return "still running" if self.status is None else f"{self.decision}, exit {self.status}"

    def blocked(self, told: Dialogue) -> list[ToolCall]:
        """The agent may not say which of a reply's calls it was, but the one that it blocked has failed."""
        is_guard = self.decision is Decision.BLOCK and self.event in GUARDS
        return [told.calls[at] for at in self.calls if is_guard and told.calls[at].has_failed]


def in_order(runs: Iterable[HookRun]) -> list[HookRun]:
    """The hooks of one event run side by side, so the order in which they ended means nothing."""

    def place(run: HookRun) -> tuple[object, ...]:
        first = _ORDER.index(run.event) if run.event in _ORDER else len(_ORDER)
        last = _LAST.index(run.event) if run.event in _LAST else -1
        decision = list(Decision).index(run.decision)
        return run.calls, run.turn, first, last, run.event, decision, jsonio.dumps(run.said)

    return sorted(runs, key=place)


def decided(answer: Json, *places: tuple[str, ...]) -> Decision:
    """The strictest of the words at these places, which are those that the agent reads."""
    words = {_WORDS.get(str(dig(answer, *place))) for place in places}
    is_stopped = dig(answer, "continue") is False
    return Decision.BLOCK if is_stopped else next((one for one in Decision if one in words), Decision.NONE)


def said(stdout: str, stderr: str) -> JsonObject:
    if (answer := jsonio.object_in(stdout)) is None:
        answer = {"stdout": stdout.strip()}
    if "hook_event_name" in answer:  # many hooks print their input, whose ids differ in each run
        answer = {name: value for name, value in answer.items() if _OF_AN_ANSWER.fullmatch(name)}
    own = answer.get("hookSpecificOutput")
    if isinstance(own, dict):
        answer = {**answer, **own, "hookSpecificOutput": None, "hookEventName": None}
    fields = {**answer, "stderr": stderr.strip()}
    return {name: value for name, value in fields.items() if value not in (None, "", {})}


def fault_of(status: int, stderr: str, command: str) -> str:
    """Empty for a hook that has done what it meant to."""
    if status not in (0, BLOCKS):
        return f"exited with status {status}"
    # A hook may pass on what a shell said of some other script.
    named = _SHELL_GIVES_UP.match(stderr.lstrip().replace("\r", ""))
    is_its_own = named and (named[1].endswith("sh") if not command else named[1] in f"bash dash {command}")
    if status and (is_its_own or _CANNOT_RUN.match(stderr.lstrip())):
        return f"crashed with status {BLOCKS}, which the agent takes for a block"
    return ""
