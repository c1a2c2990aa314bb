"""`input.json`: the steps and permission answers of an acp scenario."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct, convert

from snapshot.base import jsonio, limits, shapes
from snapshot.base.errors import Fault, FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.keys import NO_DEFAULT, fields_of, key
from snapshot.base.shapes import TEXT, Field, Problem, Shape, choice, count, listing, record
from snapshot.base.text import clip
from snapshot.base.yamlio import KeyPath
from snapshot.suite.fixtures import Tree

INPUT_FILE = "input.json"
ANSWER_KINDS = ("allow_once", "allow_always", "reject_once", "reject_always")
PENDING = "pending"  # in place of an answer: the client cancels the turn while the request is open
_WAIT_MS = 10_000
_MORE, _TIMED = "additionalDirectories", "timeoutMs"
_PHASE = choice(["active", "paused", "blocked", "complete"])
BLOCK = shapes.MAPPING.where(
    lambda v: type(v.get("type")) is str, "must have a string type", required=["type"]
)
_VALUE = shapes.leaf(
    lambda v: isinstance(v, str | bool), "must be a string or a boolean", type=["string", "boolean"]
)
ACTION = choice(["accept", "decline", "cancel"])


class Op(StrEnum):
    """The steps: each one's name in `input.json`, what it does, and the keys of `Step` that it takes."""

    about: str
    takes: tuple[str, ...]

    def __new__(cls, name: str, about: str = "", *takes: str) -> "Op":
        op = str.__new__(cls, name)
        op._value_, op.about, op.takes = name, about, takes
        return op

    INITIALIZE = "initialize", "Send `initialize`."
    AUTHENTICATE = "authenticate", "Sign in.", "methodId"
    LOGOUT = "logout", "Sign out."
    NEW_SESSION = "newSession", "Start a session, which becomes the current one.", _MORE
    NEW_SESSION_EXPECT_ERROR = "newSessionExpectError", "Ask for a session that the agent must refuse.", _MORE
    LOAD_SESSION = "loadSession", "Load a session again, with its history.", "session", _MORE
    RESUME_SESSION = "resumeSession", "Go on with a session, without its history.", "session", _MORE
    LIST_SESSIONS = "listSessions", "Ask for the sessions of the workspace."
    CLOSE_SESSION = "closeSession", "Close a session.", "session"
    DELETE_SESSION = "deleteSession", "Delete a session.", "session"
    SET_MODE = "setMode", "Switch the session's mode.", "modeId"
    SET_CONFIG_OPTION = "setConfigOption", "Set one of the session's options.", "configId", "value"
    PROMPT = "prompt", "Send a prompt and await the response.", "text"
    PROMPT_CONTENT = "promptContent", "Send content blocks and await the response.", "content"
    PROMPT_AND_WAIT = (
        "promptAndWaitForAgentMessage",
        "Send a prompt, then await the response and one message chunk.",
        *("text", "waitForText", _TIMED),
    )
    PROMPT_EXPECT_ERROR = "promptExpectError", "Send a prompt that must fail.", "text"
    PROMPT_AND_CANCEL = (
        "promptAndCancel",
        "Send a prompt and cancel it while it runs.",
        *("text", "waitForFile", "waitForText", "waitForCommand"),
    )
    CANCEL = "cancel", "Send `session/cancel`. Follow it with `waitForTurnEnd`.", "waitForFile"
    KILL = (
        "kill",
        "Kill the agent, start it again in the same home, and send `initialize`. After a turn with a "
        "cancel, it takes the cancel's place.",
    )
    WAIT_FOR_TURN_START = "waitForTurnStart", "Wait until the log has an open turn.", "minimumTurn", _TIMED
    WAIT_FOR_TURN_END = "waitForTurnEnd", "Wait until the log's last turn is closed.", _TIMED
    WAIT_FOR_CHILD = (
        "waitForSubagentTurnEnd",
        "Wait until a child has closed a turn.",
        *("child", "minimumTurn", _TIMED),
    )
    WAIT_FOR_GOAL_PHASE = "waitForGoalPhase", "Wait until a goal has reached a phase.", "phase", _TIMED
    WAIT_FOR_INBOX_MESSAGE = (
        "waitForInboxMessage",
        "Wait until a message is queued for the agent.",
        *("text", _TIMED),
    )
    WAIT_FOR_TITLE = "waitForTitleAfterTurnEnd", "Wait until a title follows the last turn.", _TIMED
    WAIT_FOR_EVENT = "waitForEventAfterTurnEnd", "Wait until an event follows the last turn.", "type", _TIMED
    WAIT_FOR_FILE = "waitForFile", "Wait until a file exists.", "path", _TIMED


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
BEYOND_A_SESSION = (*_OF_THE_AGENT, Op.RESUME_SESSION, Op.CLOSE_SESSION, Op.DELETE_SESSION, Op.KILL)


class FileWait(Struct, frozen=True, rename="camel"):
    path: str = key(NO_DEFAULT, "A path in the workspace.", shapes.RELATIVE_PATH)
    timeout_ms: int = key(_WAIT_MS, "How long to wait, in milliseconds.")


class Step(Struct, frozen=True, rename="camel"):
    """`Op` says which fields each op takes. The others keep their defaults."""

    op: Op
    text: str = key("", "The prompt's text.", TEXT, required=True)
    content: list[JsonObject] | None = key(
        None, "ACP content blocks, sent unchanged.", listing(BLOCK), required=True
    )
    additional_directories: list[str] | None = key(
        None, "More folders to ask for, in the workspace or under {{home}}/.", listing(TEXT)
    )
    session: int = key(0, "Which session, counted as they were started. Default: the current one.", count(1))
    method_id: str = key("", "One of the agent's `authMethods`.", required=True)
    mode_id: str = key("", "The mode's id.", required=True)
    config_id: str = key("", "The option's id.", required=True)
    value: str | bool = key("", "Its new value.", _VALUE, required=True)
    wait_for_text: str | None = key(None, "The whole text of a message chunk to wait for first.", TEXT)
    wait_for_file: FileWait | None = key(None, "A workspace file to wait for first.")
    wait_for_command: bool = key(False, "Wait first until the command of a `shell` call is running.")
    minimum_turn: int | None = key(None, "The lowest turn number that counts.", count(1))
    child: int = key(1, "The child's role.", count(1))
    phase: str = key("", "The phase.", _PHASE, required=True)
    type: str = key("session/title", "The event's type.", required=True)
    path: str = key("", "A path in the workspace.", shapes.RELATIVE_PATH, required=True)
    timeout_ms: int = key(_WAIT_MS, "How long to wait, in milliseconds.")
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

    action: str = key(NO_DEFAULT, "What the user does.", ACTION)
    content: JsonObject | None = key(None, "Beside `accept`: the values of the form's fields.")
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


# Where an op means something else by a key.
_OTHERWISE = {
    Op.PROMPT_AND_WAIT: {"waitForText": Field(TEXT, "The whole text of that chunk.", True)},
    Op.WAIT_FOR_INBOX_MESSAGE: {"text": Field(TEXT, "Text that the message contains.", True)},
}


def _shape_of(op: Op, fields: Mapping[str, Field]) -> Shape:
    own = {name: fields[name] for name in op.takes} | _OTHERWISE.get(op, {})
    return record({"op": Field(choice([op.value]), op.about, True), **own}, description=op.about)


_FIELDS = fields_of(Step)
_SHAPES = {op: _shape_of(op, _FIELDS) for op in Op}


def _check_step(step: Json, place: KeyPath) -> Iterator[Problem]:
    name = dig(step, "op")
    if name in OPS:
        yield from _SHAPES[name].check(step, place)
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


STEP = Shape(_check_step, {"oneOf": [shape.schema for shape in _SHAPES.values()]})
_ANSWER = record({"kind": Field(choice([*ANSWER_KINDS, PENDING]), "The kind of option to pick.", True)})
ELICITED = record(fields_of(Elicited)).where(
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
        "permissionAnswers": Field(
            listing(_ANSWER),
            "Answers to the agent's requests for permission, in order. With none left, the manifest's "
            "`answers` decides, or else the request is cancelled. One left over is a warning.",
        ),
        "elicitationAnswers": Field(
            listing(ELICITED),
            "Answers to the agent's questions, in order. Each must be used, and fit its form.",
        ),
    },
    _check_order,
)


def read_input(tree: Tree, scenario: str) -> InputScript:
    """Raises FormatError, which lists every fault."""
    path = f"{scenario}/{INPUT_FILE}"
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
