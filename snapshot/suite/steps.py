"""`input.json`: the steps and permission answers of an acp scenario."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, convert

from snapshot.base import jsonio, limits
from snapshot.base.errors import Fault, FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.text import clip
from snapshot.base.yamlio import KeyPath
from snapshot.suite import shapes
from snapshot.suite.fixtures import Tree
from snapshot.suite.shapes import TEXT, Field, Problem, Shape, choice, count, filled, listing, record

INPUT_FILE = "input.json"
ANSWER_KINDS = ("allow_once", "allow_always", "reject_once", "reject_always")
_WAIT_MS = 10_000
_TEXT = Field(TEXT, "The prompt's text.", True)
_TIMEOUT = Field(count(0), "How long to wait, in milliseconds. Default: 10000.")
_PATH = Field(shapes.RELATIVE_PATH, "A path in the workspace.", True)
_FILE = Field(record({"path": _PATH, "timeoutMs": _TIMEOUT}), "A workspace file to wait for first.")
BLOCK = shapes.MAPPING.where(
    lambda v: type(v.get("type")) is str, "must have a string type", required=["type"]
)
_VALUE = shapes.leaf(
    lambda v: isinstance(v, str | bool), "must be a string or a boolean", type=["string", "boolean"]
)
_TIMED = {"timeoutMs": _TIMEOUT}
_MORE = {"additionalDirectories": Field(listing(TEXT), "More folders to ask for.")}
_OPTION = {
    "configId": Field(filled(), "The option's id.", True),
    "value": Field(_VALUE, "Its new value.", True),
}
_CONTENT = Field(listing(BLOCK), "ACP content blocks, sent unchanged.", True)
_CHUNK = Field(TEXT, "The whole text of a message chunk to wait for first.")
_CANCELLED = {"text": _TEXT, "waitForFile": _FILE, "waitForText": _CHUNK}
_TURN = {"minimumTurn": Field(count(1), "The lowest turn number that counts."), **_TIMED}
_CHILD = {"child": Field(count(1), "The child's role. Default: 1.")}
_CHILD |= {"minimumTurn": Field(count(1), "The turn that must be closed. Default: 1."), **_TIMED}
_GOAL = {"phase": Field(choice(["active", "paused", "blocked", "complete"]), "The phase.", True), **_TIMED}
_QUEUED = {"text": Field(TEXT, "Text that the message contains.", True), **_TIMED}
_EVENT = {"type": Field(filled(), "The event's type.", True), **_TIMED}


class Op(StrEnum):
    """The steps: each one's name in `input.json`, what it does, and its fields."""

    shape: Shape

    def __new__(cls, name: str, about: str = "", fields: Mapping[str, Field] = {}) -> "Op":
        op = str.__new__(cls, name)
        op._value_, op.shape = (
            name,
            record({"op": Field(choice([name]), about, True), **fields}, description=about),
        )
        return op

    INITIALIZE = "initialize", "Send `initialize`."
    NEW_SESSION = "newSession", "Start a session, which becomes the current one."
    NEW_SESSION_EXPECT_ERROR = "newSessionExpectError", "Ask for a session that the agent must refuse.", _MORE
    LOAD_SESSION = "loadSession", "Load the current session again."
    SET_MODE = "setMode", "Switch the session's mode.", {"modeId": Field(filled(), "The mode's id.", True)}
    SET_CONFIG_OPTION = "setConfigOption", "Set one of the session's options.", _OPTION
    PROMPT = "prompt", "Send a prompt and await the response.", {"text": _TEXT}
    PROMPT_CONTENT = "promptContent", "Send content blocks and await the response.", {"content": _CONTENT}
    PROMPT_AND_WAIT = (
        "promptAndWaitForAgentMessage",
        "Send a prompt, then await the response and one message chunk.",
        {"text": _TEXT, "waitForText": Field(TEXT, "The whole text of that chunk.", True), **_TIMED},
    )
    PROMPT_EXPECT_ERROR = "promptExpectError", "Send a prompt that must fail.", {"text": _TEXT}
    PROMPT_AND_CANCEL = "promptAndCancel", "Send a prompt and cancel it while it runs.", _CANCELLED
    CANCEL = "cancel", "Send `session/cancel`.", {"waitForFile": _FILE}
    WAIT_FOR_TURN_START = "waitForTurnStart", "Wait until the log has an open turn.", _TURN
    WAIT_FOR_TURN_END = "waitForTurnEnd", "Wait until the log's last turn is closed.", _TIMED
    WAIT_FOR_CHILD = "waitForSubagentTurnEnd", "Wait until a child has closed a turn.", _CHILD
    WAIT_FOR_GOAL_PHASE = "waitForGoalPhase", "Wait until a goal has reached a phase.", _GOAL
    WAIT_FOR_INBOX_MESSAGE = "waitForInboxMessage", "Wait until a message is queued for the agent.", _QUEUED
    WAIT_FOR_TITLE = "waitForTitleAfterTurnEnd", "Wait until a title follows the last turn.", _TIMED
    WAIT_FOR_EVENT = "waitForEventAfterTurnEnd", "Wait until an event follows the last turn.", _EVENT
    WAIT_FOR_FILE = "waitForFile", "Wait until a file exists.", {"path": _PATH, **_TIMED}


OPS = tuple(op.value for op in Op)
PROMPTS = (Op.PROMPT, Op.PROMPT_CONTENT, Op.PROMPT_AND_WAIT, Op.PROMPT_EXPECT_ERROR, Op.PROMPT_AND_CANCEL)
NEED_NO_SESSION = (Op.INITIALIZE, Op.NEW_SESSION_EXPECT_ERROR, Op.WAIT_FOR_CHILD, Op.WAIT_FOR_FILE)


class FileWait(Struct, frozen=True, rename="camel"):
    path: str
    timeout_ms: int = _WAIT_MS


class Step(Struct, frozen=True, rename="camel"):
    """`Op` says which fields each op takes. The others keep their defaults."""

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
    # Of a step of `script.yml`:
    line: int = 0
    may_fail: bool = False  # the model fails last, which some agents answer with an error and some do not
    at_hang: bool = False  # it cancels once the next hang has arrived

    @property
    def blocks(self) -> list[JsonObject]:
        return [{"type": "text", "text": self.text}] if self.content is None else self.content


class ScriptedCall(NamedTuple):
    id: str
    tool: str
    line: int
    answers: tuple[str, ...]


@dataclass(frozen=True)
class InputScript:
    steps: tuple[Step, ...]
    permission_answers: tuple[str, ...] = ()
    calls: tuple[ScriptedCall, ...] | None = None  # from `script.yml`, which ties each answer to its call
    file: str = ""  # that script

    @property
    def has_model_turn(self) -> bool:
        return any(step.op in PROMPTS for step in self.steps)


def _check_step(step: Json, place: KeyPath) -> Iterator[Problem]:
    name = dig(step, "op")
    if name in OPS:
        yield from Op(name).shape.check(step, place)
    else:
        hint = (
            shapes.suggestion(name, OPS) or f'Write each step as {{"op": ...}}, with one of {", ".join(OPS)}.'
        )
        yield Problem(place, f": unknown input op {clip(jsonio.dumps(step), 400)}", hint)


def _check_order(script: JsonObject, place: KeyPath) -> Iterator[Problem]:
    steps = script.get("steps")
    for index, step in enumerate(steps if isinstance(steps, list) else ()):
        name = dig(step, "op")
        if name == Op.NEW_SESSION:
            return
        if name in OPS and name not in NEED_NO_SESSION:
            hint = 'Put {"op": "newSession"} before this step.'
            yield Problem((*place, "steps", index), f": {name} before newSession", hint)


STEP = Shape(_check_step, {"oneOf": [op.shape.schema for op in Op]})
_ANSWER = record({"kind": Field(choice(ANSWER_KINDS), "The kind of option to pick.", True)})
INPUT = record(
    {
        "$schema": Field(TEXT, "The schema that an editor should use. The suite ignores it."),
        "steps": Field(
            listing(STEP, "must be a non-empty list", empty=False, hint='Start with {"op": "initialize"}.'),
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
    shapes.refuse([Fault(f"{path}: {problem.sentence('input')}", problem.hint) for problem in problems])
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
