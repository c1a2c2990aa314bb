"""Which answer a permission request gets: the next in `input.json`, or that of its call in `script.yml`."""

from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from snapshot.base.errors import AgentError
from snapshot.session.dialogue import is_about
from snapshot.suite.script_file import NO_ANSWER
from snapshot.suite.steps import InputScript


class Answer(NamedTuple):
    kind: str | None  # None cancels the request
    written_in: str = ""


def candidates(reported: str, pending: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """The calls that a request may be about. An agent that makes up its own ids could mean any of them."""
    named = [(role, call) for role, call in pending if is_about(reported, call)]
    return named or [(role, call) for role, call in pending if role == pending[0][0]]


class InOrder:
    def __init__(self, script: InputScript, warnings: list[str]) -> None:
        self._left, self._warnings = deque(script.permission_answers), warnings

    def take(self, ids: Collection[str]) -> Answer:
        return Answer(self._left.popleft() if self._left else None, "permissionAnswers in input.json")

    def finish(self) -> None:
        if self._left:
            self._warnings.append(f"permission answers were left unused: {', '.join(self._left)}")


class ByCall:
    def __init__(self, script: InputScript, warnings: list[str]) -> None:
        self._file, self._warnings = script.file, warnings
        self._left = {call: deque(call.answers) for call in script.calls or ()}

    def take(self, ids: Collection[str]) -> Answer:
        calls = [call for call in self._left if call.id in ids]
        for call in (call for call in calls if self._left[call]):
            kind = self._left[call].popleft()
            return Answer(None if kind == NO_ANSWER else kind, f"`answer` at {self._file}:{call.line}")
        subject = f":{calls[0].line}: {calls[0].tool}" if calls else ": the agent"
        self._warnings.append(
            f"{self._file}{subject} asked for permission, and the script has no answer, so the request was "
            f"cancelled; give the call an `answer`, such as allow_once or {NO_ANSWER}"
        )
        return Answer(None)

    def finish(self) -> None:
        for call in (call for call, left in self._left.items() if left):
            raise AgentError(
                f"{self._file}:{call.line}: {call.tool} has the answer {self._left[call][0]}, but the agent "
                "did not ask for permission",
                "If it need not ask, remove `answer`.",
            )
