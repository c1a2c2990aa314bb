"""What the user answers the agent.

A permission request gets the next answer in `input.json`, or that of its call in `script.yml`. A question
gets the next in either. The manifest's `answers` is for a request that those leave unanswered.
"""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from snapshot.agent.drivers.context import DriverContext
from snapshot.agent.drivers.services import INVALID_PARAMS, METHOD_NOT_FOUND, Refusal
from snapshot.base.errors import AgentError
from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, strings
from snapshot.base.shapes import suggestion
from snapshot.base.text import clip
from snapshot.formats.dialogue import is_about
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.script_file import NO_ANSWER
from snapshot.suite.steps import InputScript


class Answer(NamedTuple):
    kind: str | None  # None cancels the request
    written_in: str = ""


def candidates(reported: str, pending: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """The calls that a request may be about. An agent that makes up its own ids could mean any of them."""
    named = [(role, call) for role, call in pending if is_about(reported, call)]
    return named or [(role, call) for role, call in pending if role == pending[0][0]]


def _otherwise(context: DriverContext) -> Answer | None:
    scenario = context.scenario
    if scenario.manifest.answers is None:
        return None
    return Answer(f"{scenario.manifest.answers}_once", f"`answers` in {scenario.source}/{MANIFEST_FILE}")


class InOrder:
    def __init__(self, script: InputScript, context: DriverContext) -> None:
        self._left, self._warnings = deque(script.permission_answers), context.warnings
        self._otherwise = _otherwise(context)

    def take(self, ids: Collection[str]) -> Answer:
        if self._otherwise and not self._left:
            return self._otherwise
        return Answer(self._left.popleft() if self._left else None, "permissionAnswers in input.json")

    def finish(self) -> None:
        if self._left:
            self._warnings.append(f"permission answers were left unused: {', '.join(self._left)}")


class ByCall:
    def __init__(self, script: InputScript, context: DriverContext) -> None:
        self._file, self._failures, self._is_lenient = script.file, context.failures, context.is_lenient
        self._left = {call: deque(call.answers) for call in script.calls or ()}
        self._otherwise, self._unasked = _otherwise(context), context.unasked

    def take(self, ids: Collection[str]) -> Answer:
        calls = [call for call in self._left if call.id in ids]
        for call in (call for call in calls if self._left[call]):
            kind = self._left[call].popleft()
            return Answer(None if kind == NO_ANSWER else kind, f"`answer` at {self._file}:{call.line}")
        if self._otherwise:
            return self._otherwise
        if self._is_lenient:
            return Answer("allow_once", f"{self._file}, so that each call has an `answer` that is offered")
        subject = f":{calls[0].line}: {calls[0].tool}" if calls else ": the agent"
        message = f"{self._file}{subject} asked for permission, and the script has no answer"
        hint = (
            f"If it should ask, give the call an `answer`, such as allow_once, reject_once or {NO_ANSWER}. "
            f"To allow every call, write `answers: allow` in {MANIFEST_FILE}."
        )
        self._failures.append(Failure(FailureKind.SCRIPT, message, hint))
        return Answer(None)

    def finish(self) -> None:
        for call in (call for call, left in self._left.items() if left and not self._is_lenient):
            self._unasked[call.id] = AgentError(
                f"{self._file}:{call.line}: {call.tool} has the answer {self._left[call][0]}, but the agent "
                "did not ask for permission",
                "If it need not ask, remove `answer`.",
            )


class Questions:
    """For `elicitation/create`."""

    def __init__(self, script: InputScript, capabilities: JsonObject, context: DriverContext) -> None:
        self._left, self._file, self._context = deque(script.elicitation_answers), script.file, context
        self._offer = capabilities.get("elicitation")

    def take(self, params: Json) -> JsonObject:
        if self._offer is None:
            raise Refusal(METHOD_NOT_FOUND, "Method not found")
        if dig(self._offer, str(dig(params, "mode"))) is None:
            raise Refusal(INVALID_PARAMS, "The client does not offer this mode")
        if not self._left:
            problem = f"the agent asked {clip(dumps(dig(params, 'message')), 200)}, and there is no answer"
            if self._file:
                hint = "If it should ask, add an `elicitation` entry, such as `- elicitation: cancel`."
                self._context.failures.append(Failure(FailureKind.SCRIPT, f"{self._file}: {problem}", hint))
            else:
                self._context.warnings.append(
                    f"{problem}, so it was cancelled; add it to `elicitationAnswers`"
                )
            return {"action": "cancel"}
        answer = self._left.popleft()
        if answer.action == "accept" and (form := dig(params, "requestedSchema")):
            _require_fit(answer.content or {}, form, answer.place)
        return {"action": answer.action, **({} if answer.content is None else {"content": answer.content})}

    def finish(self) -> None:
        if self._left:
            offer = "Offer it with `clientCapabilities: {elicitation: {form: {}}}` in suite.yml."
            raise AgentError(
                f"{self._left[0].place}: an answer to a question is left, which the agent did not ask",
                offer if self._offer is None else "If it need not ask, remove the answer.",
            )


def _require_fit(content: JsonObject, form: Json, place: str) -> None:
    """No user could send such an answer, so what the agent makes of it would show nothing."""
    fields = dig(form, "properties")
    fields = fields if isinstance(fields, dict) else {}
    listed = f"The form's fields are {clip(', '.join(fields), 400) or 'none'}."
    for name in (name for name in content if name not in fields):
        raise AgentError(f"{place}: the form has no field {dumps(name)}", suggestion(name, fields) or listed)
    for name in (name for name in strings(dig(form, "required")) if name not in content):
        raise AgentError(
            f"{place}: the answer lacks the required field {dumps(name)}", "Add it to `content`."
        )
