"""`input.json`: the steps and permission answers of an acp scenario."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, convert

from snapshot.base import jsonio, limits
from snapshot.base.errors import Fault, FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.text import clip
from snapshot.base.yamlio import KeyPath
from snapshot.suite.problems import Problem, refuse, suggestion
from snapshot.suite.shapes import (
    MAPPING,
    RELATIVE_PATH,
    TEXT,
    Field,
    Shape,
    choice,
    count,
    filled,
    leaf,
    listing,
    record,
)
from snapshot.suite.tree import Tree

INPUT_FILE = "input.json"
ANSWER_KINDS = ("allow_once", "allow_always", "reject_once", "reject_always")
_WAIT_MS = 10_000


class Op(StrEnum):
    INITIALIZE = "initialize"
    NEW_SESSION = "newSession"
    NEW_SESSION_EXPECT_ERROR = "newSessionExpectError"
    LOAD_SESSION = "loadSession"
    SET_MODE = "setMode"
    SET_CONFIG_OPTION = "setConfigOption"
    PROMPT = "prompt"
    PROMPT_CONTENT = "promptContent"
    PROMPT_AND_WAIT_FOR_AGENT_MESSAGE = "promptAndWaitForAgentMessage"
    PROMPT_EXPECT_ERROR = "promptExpectError"
    PROMPT_AND_CANCEL = "promptAndCancel"
    CANCEL = "cancel"
    WAIT_FOR_TURN_START = "waitForTurnStart"
    WAIT_FOR_TURN_END = "waitForTurnEnd"
    WAIT_FOR_SUBAGENT_TURN_END = "waitForSubagentTurnEnd"
    WAIT_FOR_GOAL_PHASE = "waitForGoalPhase"
    WAIT_FOR_INBOX_MESSAGE = "waitForInboxMessage"
    WAIT_FOR_TITLE_AFTER_TURN_END = "waitForTitleAfterTurnEnd"
    WAIT_FOR_EVENT_AFTER_TURN_END = "waitForEventAfterTurnEnd"
    WAIT_FOR_FILE = "waitForFile"


class FileWait(Struct, frozen=True, rename="camel"):
    path: str
    timeout_ms: int = _WAIT_MS


class Step(Struct, frozen=True, rename="camel"):
    """`_OPS` says which fields each op takes. The others keep their defaults."""

    op: Op
    text: str = ""
    content: list[JsonObject] | None = None
    additional_directories: list[str] | None = None
    mode_id: str = ""
    config_id: str = ""
    value: str | bool = ""
    wait_for_text: str | None = None
    wait_for_file: FileWait | None = None
    minimum_turn: int | None = None
    child: int = 1
    phase: str = ""
    type: str = "session/title"  # of the event to wait for
    path: str = ""
    timeout_ms: int = _WAIT_MS


@dataclass(frozen=True)
class InputScript:
    steps: tuple[Step, ...]
    permission_answers: tuple[str, ...] = ()

    @property
    def has_model_turn(self) -> bool:
        return any(_OPS[step.op].prompts for step in self.steps)


class _Rules(NamedTuple):
    shape: Shape
    needs_session: bool
    prompts: bool


def _op(
    op: Op, about: str, session: bool = True, prompts: bool = False, **fields: Field
) -> tuple[str, _Rules]:
    shape = record({"op": Field(choice([op.value]), about, True), **fields}, description=about)
    return op.value, _Rules(shape, session, prompts)


_TEXT = Field(TEXT, "The prompt's text.", True)
_TIMEOUT = Field(count(0), "How long to wait, in milliseconds. Default: 10000.")
_PATH = Field(RELATIVE_PATH, "A path in the workspace.", True)
_FILE = Field(record({"path": _PATH, "timeoutMs": _TIMEOUT}), "A workspace file to wait for first.")
_BLOCKS = listing(
    MAPPING.where(lambda v: isinstance(v.get("type"), str), "must have a string type", required=["type"])
)
_OPTION_VALUE = leaf(
    lambda v: isinstance(v, str | bool), "must be a string or a boolean", type=["string", "boolean"]
)

_OPS = dict(
    [
        _op(Op.INITIALIZE, "Send `initialize`.", session=False),
        _op(Op.NEW_SESSION, "Start a session, which becomes the current one.", session=False),
        _op(
            Op.NEW_SESSION_EXPECT_ERROR,
            "Ask for a session that the agent must refuse.",
            session=False,
            additionalDirectories=Field(listing(TEXT), "More folders to ask for."),
        ),
        _op(Op.LOAD_SESSION, "Load the current session again."),
        _op(Op.SET_MODE, "Switch the session's mode.", modeId=Field(filled(), "The mode's id.", True)),
        _op(
            Op.SET_CONFIG_OPTION,
            "Set one of the session's options.",
            configId=Field(filled(), "The option's id.", True),
            value=Field(_OPTION_VALUE, "Its new value.", True),
        ),
        _op(Op.PROMPT, "Send a prompt and await the response.", prompts=True, text=_TEXT),
        _op(
            Op.PROMPT_CONTENT,
            "Send content blocks and await the response.",
            prompts=True,
            content=Field(_BLOCKS, "ACP content blocks, sent unchanged.", True),
        ),
        _op(
            Op.PROMPT_AND_WAIT_FOR_AGENT_MESSAGE,
            "Send a prompt, then await the response and one message chunk.",
            prompts=True,
            text=_TEXT,
            waitForText=Field(TEXT, "The whole text of that chunk.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op(Op.PROMPT_EXPECT_ERROR, "Send a prompt that must fail.", prompts=True, text=_TEXT),
        _op(
            Op.PROMPT_AND_CANCEL,
            "Send a prompt and cancel it while it runs.",
            prompts=True,
            text=_TEXT,
            waitForFile=_FILE,
            waitForText=Field(TEXT, "The whole text of a message chunk to wait for first."),
        ),
        _op(Op.CANCEL, "Send `session/cancel`.", waitForFile=_FILE),
        _op(
            Op.WAIT_FOR_TURN_START,
            "Wait until the log has an open turn.",
            minimumTurn=Field(count(1), "The lowest turn number that counts."),
            timeoutMs=_TIMEOUT,
        ),
        _op(Op.WAIT_FOR_TURN_END, "Wait until the log's last turn is closed.", timeoutMs=_TIMEOUT),
        _op(
            Op.WAIT_FOR_SUBAGENT_TURN_END,
            "Wait until a child has closed a turn.",
            session=False,
            child=Field(count(1), "The child's role. Default: 1."),
            minimumTurn=Field(count(1), "The turn that must be closed. Default: 1."),
            timeoutMs=_TIMEOUT,
        ),
        _op(
            Op.WAIT_FOR_GOAL_PHASE,
            "Wait until a goal has reached a phase.",
            phase=Field(choice(["active", "paused", "blocked", "complete"]), "The phase.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op(
            Op.WAIT_FOR_INBOX_MESSAGE,
            "Wait until a message is queued for the agent.",
            text=Field(TEXT, "Text that the message contains.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op(
            Op.WAIT_FOR_TITLE_AFTER_TURN_END, "Wait until a title follows the last turn.", timeoutMs=_TIMEOUT
        ),
        _op(
            Op.WAIT_FOR_EVENT_AFTER_TURN_END,
            "Wait until an event follows the last turn.",
            type=Field(filled(), "The event's type.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op(Op.WAIT_FOR_FILE, "Wait until a file exists.", session=False, path=_PATH, timeoutMs=_TIMEOUT),
    ]
)
OPS = tuple(_OPS)


def _check_step(step: Json, place: KeyPath) -> Iterator[Problem]:
    name = dig(step, "op")
    if name in OPS:
        yield from _OPS[name].shape.check(step, place)
    else:
        hint = suggestion(name, OPS) or f'Write each step as {{"op": ...}}, with one of {", ".join(OPS)}.'
        yield Problem(place, f": unknown input op {clip(jsonio.dumps(step), 400)}", hint)


def _check_order(script: JsonObject, place: KeyPath) -> Iterator[Problem]:
    steps = script.get("steps")
    for index, step in enumerate(steps if isinstance(steps, list) else ()):
        name = dig(step, "op")
        if name == Op.NEW_SESSION:
            return
        if name in OPS and _OPS[name].needs_session:
            hint = 'Put {"op": "newSession"} before this step.'
            yield Problem((*place, "steps", index), f": {name} before newSession", hint)


_STEP = Shape(_check_step, {"oneOf": [op.shape.schema for op in _OPS.values()]})
_ANSWER = record({"kind": Field(choice(ANSWER_KINDS), "The kind of option to pick.", True)})
INPUT = record(
    {
        "$schema": Field(TEXT, "The schema that an editor should use. The suite ignores it."),
        "steps": Field(
            listing(_STEP, "must be a non-empty list", empty=False, hint='Start with {"op": "initialize"}.'),
            "What the client does, in order.",
            True,
        ),
        "permissionAnswers": Field(listing(_ANSWER), "Answers to the agent's permission requests, in order."),
    },
    _check_order,
)


def read_input(tree: Tree, key: str) -> InputScript:
    """Raises FormatError, which lists every fault."""
    path = f"{key}/{INPUT_FILE}"
    text = tree.text(path, limits.CONFIG_BYTES)
    value = _parsed(text, path)
    # Only the standard library can show a repeated key; `_parsed` has already bounded the nesting.
    problems = [*_repeated_keys(json.loads(text, object_pairs_hook=tuple), ()), *INPUT.check(value, ())]
    refuse([Fault(f"{path}: {problem.sentence('input')}", problem.hint) for problem in problems])
    answers = tuple(entry["kind"] for entry in value.get("permissionAnswers", ()))
    return InputScript(convert(value["steps"], tuple[Step, ...]), answers)


def _parsed(text: str, path: str) -> Json:
    try:
        return jsonio.loads(text)
    except ValueError as error:
        line, reason = getattr(error, "lineno", 1), getattr(error, "msg", error)
        hint = "Write plain JSON: double quotes, no comments, no comma before a closing bracket."
        raise FormatError(f"{path}:{line}: invalid JSON: {reason}", hint, line) from None


def _repeated_keys(value: Json, place: KeyPath) -> Iterator[Problem]:
    """`value` has a tuple of pairs for each object."""
    if not isinstance(value, tuple | list):
        return
    seen = set()
    for step, member in value if isinstance(value, tuple) else enumerate(value):
        if step in seen:
            yield Problem(place, f"has the duplicate key {jsonio.dumps(step)}", "Keep one.")
        seen.add(step)
        yield from _repeated_keys(member, (*place, step))
