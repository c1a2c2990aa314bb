"""`input.json`: the steps and permission answers of an acp scenario."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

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


@dataclass(frozen=True)
class InputScript:
    steps: tuple[JsonObject, ...]
    permission_answers: tuple[str, ...] = ()

    @property
    def has_model_turn(self) -> bool:
        return any(step["op"].startswith("prompt") for step in self.steps)


@dataclass(frozen=True)
class _Op:
    shape: Shape
    needs_session: bool


def _op(name: str, description: str, *, session: bool = True, **fields: Field) -> tuple[str, _Op]:
    shape = record({"op": Field(choice([name]), description, True), **fields}, description=description)
    return name, _Op(shape, session)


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
        _op("initialize", "Send `initialize`.", session=False),
        _op("newSession", "Start a session, which becomes the current one.", session=False),
        _op(
            "newSessionExpectError",
            "Ask for a session that the agent must refuse.",
            session=False,
            additionalDirectories=Field(listing(TEXT), "More folders to ask for."),
        ),
        _op("loadSession", "Load the current session again."),
        _op("setMode", "Switch the session's mode.", modeId=Field(filled(), "The mode's id.", True)),
        _op(
            "setConfigOption",
            "Set one of the session's options.",
            configId=Field(filled(), "The option's id.", True),
            value=Field(_OPTION_VALUE, "Its new value.", True),
        ),
        _op("prompt", "Send a prompt and await the response.", text=_TEXT),
        _op(
            "promptContent",
            "Send content blocks and await the response.",
            content=Field(_BLOCKS, "ACP content blocks, sent unchanged.", True),
        ),
        _op(
            "promptAndWaitForAgentMessage",
            "Send a prompt, then await the response and one message chunk.",
            text=_TEXT,
            waitForText=Field(TEXT, "The whole text of that chunk.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op("promptExpectError", "Send a prompt that must fail.", text=_TEXT),
        _op(
            "promptAndCancel",
            "Send a prompt and cancel it while it runs.",
            text=_TEXT,
            waitForFile=_FILE,
            waitForText=Field(TEXT, "The whole text of a message chunk to wait for first."),
        ),
        _op("cancel", "Send `session/cancel`.", waitForFile=_FILE),
        _op(
            "waitForTurnStart",
            "Wait until the log has an open turn.",
            minimumTurn=Field(count(1), "The lowest turn number that counts."),
            timeoutMs=_TIMEOUT,
        ),
        _op("waitForTurnEnd", "Wait until the log's last turn is closed.", timeoutMs=_TIMEOUT),
        _op(
            "waitForSubagentTurnEnd",
            "Wait until a child has closed a turn.",
            session=False,
            child=Field(count(1), "The child's role. Default: 1."),
            minimumTurn=Field(count(1), "The turn that must be closed. Default: 1."),
            timeoutMs=_TIMEOUT,
        ),
        _op(
            "waitForGoalPhase",
            "Wait until a goal has reached a phase.",
            phase=Field(choice(["active", "paused", "blocked", "complete"]), "The phase.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op(
            "waitForInboxMessage",
            "Wait until a message is queued for the agent.",
            text=Field(TEXT, "Text that the message contains.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op("waitForTitleAfterTurnEnd", "Wait until a title follows the last turn.", timeoutMs=_TIMEOUT),
        _op(
            "waitForEventAfterTurnEnd",
            "Wait until an event follows the last turn.",
            type=Field(filled(), "The event's type.", True),
            timeoutMs=_TIMEOUT,
        ),
        _op("waitForFile", "Wait until a file exists.", session=False, path=_PATH, timeoutMs=_TIMEOUT),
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
        if name == "newSession":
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
    return InputScript(
        tuple(value["steps"]), tuple(entry["kind"] for entry in value.get("permissionAnswers", ()))
    )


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
