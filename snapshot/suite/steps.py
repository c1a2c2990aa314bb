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
PENDING = "pending"  # in place of an answer: the client cancels the turn while the request is open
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
_WHICH = {
    "session": Field(count(1), "Which session, counted as they were started. Default: the current one.")
}
_METHOD = {"methodId": Field(filled(), "One of the agent's `authMethods`.", True)}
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
    AUTHENTICATE = "authenticate", "Sign in.", _METHOD
    LOGOUT = "logout", "Sign out."
    NEW_SESSION = "newSession", "Start a session, which becomes the current one.", _MORE
    NEW_SESSION_EXPECT_ERROR = "newSessionExpectError", "Ask for a session that the agent must refuse.", _MORE
    LOAD_SESSION = "loadSession", "Load a session again, with its history.", _WHICH | _MORE
    RESUME_SESSION = "resumeSession", "Go on with a session, without its history.", _WHICH | _MORE
    LIST_SESSIONS = "listSessions", "Ask for the sessions of the workspace."
    CLOSE_SESSION = "closeSession", "Close a session.", _WHICH
    DELETE_SESSION = "deleteSession", "Delete a session.", _WHICH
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
_OF_THE_AGENT = (Op.AUTHENTICATE, Op.LOGOUT, Op.LIST_SESSIONS)
NEED_NO_SESSION = (
    Op.INITIALIZE,
    *_OF_THE_AGENT,
    Op.NEW_SESSION_EXPECT_ERROR,
    Op.WAIT_FOR_CHILD,
    Op.WAIT_FOR_FILE,
)
# These see or change what the scenarios of one agent process would share.
BEYOND_A_SESSION = (*_OF_THE_AGENT, Op.RESUME_SESSION, Op.CLOSE_SESSION, Op.DELETE_SESSION)


class FileWait(Struct, frozen=True, rename="camel"):
    path: str
    timeout_ms: int = _WAIT_MS


class Step(Struct, frozen=True, rename="camel"):
    """`Op` says which fields each op takes. The others keep their defaults."""

    op: Op
    text: str = ""
    content: list[JsonObject] | None = None
    additional_directories: list[str] | None = None
    session: int = 0
    method_id: str = ""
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


class Elicited(Struct, frozen=True):
    """The user's answer to one `elicitation/create`."""

    action: str
    content: JsonObject | None = None
    place: str = INPUT_FILE  # where it is written


@dataclass(frozen=True)
class InputScript:
    steps: tuple[Step, ...]
    permission_answers: tuple[str, ...] = ()
    calls: tuple[ScriptedCall, ...] | None = None  # from `script.yml`, which ties each answer to its call
    file: str = ""  # that script
    elicitation_answers: tuple[Elicited, ...] = ()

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
_ANSWER = record({"kind": Field(choice([*ANSWER_KINDS, PENDING]), "The kind of option to pick.", True)})
ACTION = choice(["accept", "decline", "cancel"])
ELICITED = record(
    {
        "action": Field(ACTION, "What the user does.", True),
        "content": Field(shapes.MAPPING, "Beside `accept`: the values of the form's fields."),
    }
).where(
    lambda v: v["action"] == "accept" or "content" not in v,
    "has `content`, which only accept sends",
    "Remove it.",
)
INPUT = record(
    {
        "$schema": Field(TEXT, "The schema that an editor should use. The suite ignores it."),
        "steps": Field(
            listing(STEP, "must be a non-empty list", empty=False, hint='Start with {"op": "initialize"}.'),
            "What the client does, in order.",
            True,
        ),
        "permissionAnswers": Field(listing(_ANSWER), "Answers to the agent's permission requests, in order."),
        "elicitationAnswers": Field(listing(ELICITED), "Answers to the agent's questions, in order."),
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
    elicited = tuple(Elicited(**one, place=path) for one in value.get("elicitationAnswers", ()))
    return InputScript(convert(value["steps"], tuple[Step, ...]), answers, elicitation_answers=elicited)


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
