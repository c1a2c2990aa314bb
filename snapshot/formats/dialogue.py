"""What a log tells of, without its bookkeeping: prompts, replies, tool calls with their results, and ends.

A reply is read from its stream, which is the copy that replay serves. `read` gives the five kinds of part
that evidence and expectations rest on. `read_events` adds the details that are only for people to read.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

from snapshot.base.jsonio import Json, JsonObject, dig, dumps, object_in, objects
from snapshot.formats import chunks, messages, script
from snapshot.formats.acp import CALL_ENDS, Permission
from snapshot.formats.chunks import Chunk
from snapshot.formats.log import Log

_DECISIONS = {"allowed-once": "allow", "rejected": "reject"}


class Prompt(NamedTuple):
    text: str


class Words(NamedTuple):
    is_thought: bool
    text: str


class Outcome(Enum):
    SUCCEEDED = "succeeded", "now succeeds"
    FAILED = "failed", "now fails"
    DENIED = "was denied", "is now denied"
    UNFINISHED = "had no result", "now has no result"


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: str
    result: str | None = None  # as the log has it
    failed: bool | None = None  # None where the log does not say
    namespace: str = ""
    role: int = 0
    answers: list[str] = field(default_factory=list)  # to the agent's requests for permission
    ends: list[JsonObject] = field(default_factory=list)  # the updates that told the client how it ended
    content: Json = field(default=None, compare=False, repr=False)  # the blocks that `result` is the text of
    decision: str = field(default="", compare=False, repr=False)  # on its permission, if the agent logs that

    @property
    def fields(self) -> JsonObject:
        """A model writes arguments as JSON text, and may get it wrong."""
        value = object_in(self.arguments)
        return value if value is not None else {"rawInput": self.arguments} if self.arguments else {}

    @property
    def any_result(self) -> str | None:
        """A turn may end before the model is told of a result, and then only the client has it."""
        if self.result is not None or not self.ends:
            return self.result
        return text_of([block.get("content") for block in objects(self.ends[-1].get("content"))])

    @property
    def has_failed(self) -> bool | None:
        """Most wires mark no failure, but the frames do. None where neither says."""
        statuses = {update["status"] for update in self.ends}
        return "failed" in statuses if len(statuses) == 1 and not self.failed else self.failed

    @property
    def outcome(self) -> Outcome:
        if self.result is None:
            return Outcome.UNFINISHED
        if not (self.failed or (self.failed is None and any(one["status"] == "failed" for one in self.ends))):
            return Outcome.SUCCEEDED  # also if it was refused, which it must not pass for
        return Outcome.DENIED if self.answers and self.answers[-1].startswith("reject") else Outcome.FAILED


class Breakdown(NamedTuple):
    """A model call that failed, or with no `failure`, that never finished."""

    failure: JsonObject | None


class End(NamedTuple):
    kind: str

    @property
    def reason(self) -> str:
        """As ACP and transcripts name it."""
        return "cancelled" if self.kind == "aborted" else self.kind


Part: TypeAlias = Prompt | Words | ToolCall | Breakdown | End


class Notice(NamedTuple):
    text: str


class TurnError(NamedTuple):
    """Why the turn ends."""

    message: str


class Decided(NamedTuple):
    """Where a call's permission was decided. A call that the log lacks has only its id, as in `Returned`."""

    call: ToolCall
    decision: str


class Returned(NamedTuple):
    """Where a call's result arrived."""

    call: ToolCall


Detail: TypeAlias = Notice | TurnError | Decided | Returned


class Dialogue:
    """The conversation of a run, or of its evidence: the logs, with what the client saw and answered."""

    def __init__(
        self, logs: Iterable[Log], frames: Iterable[Json] = (), permissions: Iterable[Permission] = ()
    ) -> None:
        self.roles = [read(log) for log in logs]  # the parent's parts, then each child's
        self.calls: list[ToolCall] = []
        self.other_permissions: list[Permission] = []  # those that name none of the calls
        self._by_id: dict[str, list[ToolCall]] = {}
        for role, parts in enumerate(self.roles):
            for call in (part for part in parts if isinstance(part, ToolCall)):
                call.role = role
                self.calls.append(call)
                self._by_id.setdefault(call.id, []).append(call)
        for asked in permissions:
            if named := [call for call in self._by_id.get(asked.call, ()) if call.role == asked.role]:
                named[0].answers.append(asked.answer)
            else:
                self.other_permissions.append(asked)
        for update in (dig(frame, "params", "update") for frame in frames):
            if dig(update, "status") in CALL_ENDS:
                for call in self.named(str(update.get("toolCallId"))):
                    call.ends.append(update)

    def named(self, reported: str) -> list[ToolCall]:
        """The calls that an id in a frame stands for. A frame names no role."""
        alike = (call for id, calls in self._by_id.items() if is_about(reported, id) for call in calls)
        return self._by_id.get(reported) or list(alike)


def is_about(reported: str, call: str) -> bool:
    """Whether an id or a name stands alone in a text. Some agents put the tool's name beside a call's id."""
    alone = rf"(?<![^\W_]){re.escape(call)}(?![^\W_])"
    return bool(call and call in reported and re.search(alone, reported))


def call_of(data: Json) -> str:
    """The id of the call that a `tool/call` or `tool/result` event is about."""
    message = dig(data, "message")
    ids = (
        dig(message, "content", 0, "toolCallId"),
        dig(message, "toolCallId"),
        dig(message, "source", "callId"),
    )
    return str(next(filter(None, (dig(data, "callId"), *ids)), ""))


def text_of(content: Json) -> str:
    """Text blocks as they are, and the type of any other."""
    shown = (messages.texts([block]) or [f"({block.get('type')})"] for block in objects(content))
    return content if isinstance(content, str) else "\n".join(text for texts in shown for text in texts)


def of_stream(stream: list[Chunk]) -> Iterator[Part]:
    yield from _of_blocks(chunks.blocks(stream).values())
    reason = dig(stream, -1, "reason")
    if dig(reason, "kind") in (None, "aborted", "error"):
        yield Breakdown(next(iter(objects([dig(reason, "failure")])), None))


def _of_blocks(blocks: Iterable[JsonObject]) -> Iterator[Part]:
    for block in blocks:
        if block.get("type") == "tool-call":
            yield _call(block.get("id"), block)
        elif block.get("type") in ("text", "reasoning") and block.get("text"):
            yield Words(block["type"] == "reasoning", str(block["text"]))


def _call(id: Json, data: Json) -> ToolCall:
    given = dig(data, "arguments")
    arguments = given if isinstance(given, str) else dumps(given)
    return ToolCall(str(id), str(dig(data, "name")), arguments, namespace=dig(data, "namespace") or "")


def read(log: Log) -> list[Part]:
    """A prompt stands where it was queued, since the model may never be shown it."""
    parts: list[Part] = []
    queued: set[str] = set()
    for event, found in read_events(log):
        parts += (part for part in found if isinstance(part, Words | ToolCall | Breakdown | End))
        parts += _prompts(event, queued, log.is_child)
    return parts


def read_events(log: Log, from_messages: bool = False) -> list[tuple[JsonObject, list[Part | Detail]]]:
    """Each event, with what it adds. A prompt stands where the model was shown it.

    `from_messages` reads each reply from the message that the agent made of it, which a failed one lacks.
    """
    replies = {id(event): of_stream(one) for event, one in ([] if from_messages else script.replies(log))}
    found = []
    waiting: dict[str, ToolCall] = {}
    approvals: dict[str, str] = {}  # the id of the call that each is for
    for event in log.own_events:
        kind, data = event["type"], event.get("data")
        # A replacement rewrites what the model sees; it is not something new that was said.
        is_said = not isinstance(event.get("surfaceOp"), dict)
        parts: list[Part | Detail] = [*_of_event(kind, data)] if is_said or kind == "turn/end" else []
        if id(event) in replies:
            parts += replies[id(event)]
        elif kind == "assistant/message" and from_messages and is_said:
            parts += _of_blocks(objects(dig(data, "message", "content")))
        elif kind == "tool/call" and str(dig(data, "callId")) not in waiting:  # the agent's own
            parts.append(_call(dig(data, "callId"), data))
        elif kind == "tool/result":
            parts += (Returned(one) for one in _finish(event, waiting) if one.name or is_said)
        elif kind == "approval/asked":
            approvals[_string(data, "id")] = _string(data, "callId")
        elif kind == "approval/decided":
            call_id, outcome = approvals.get(_string(data, "id"), ""), _string(data, "outcome")
            call = waiting.get(call_id) or ToolCall(call_id, "", "")
            call.decision = _DECISIONS.get(outcome, outcome)
            parts.append(Decided(call, call.decision))
        waiting |= {part.id: part for part in parts if isinstance(part, ToolCall)}
        found.append((event, parts))
    return found


def _of_event(kind: str, data: Json) -> Iterator[Part | Detail]:
    """What needs no other event to be understood."""
    if kind == "user/message":
        source, text = _string(data, "source", "kind"), text_of(dig(data, "content"))
        # Context that the agent adds opens no turn.
        yield Prompt(text) if source in ("", "user") else Notice(f"message from {source}: {text}")
    elif kind == "llm/retry":
        yield Notice(f"model call retried: {_string(data, 'failure', 'message')}")
    elif kind == "compaction/summary":
        yield Notice("history compacted")
    elif kind == "turn/end":
        if dig(data, "reason", "kind") == "error":
            yield TurnError(_string(data, "reason", "error", "message"))
        yield End(str(dig(data, "reason", "kind") or "completed"))


def _string(data: Json, *path: str) -> str:
    return str(dig(data, *path) or "")


def tools_of(log: Log, calls: list[str]) -> str:
    """The end of a message that has named these calls by id."""
    tools = [part.name for part in read(log) if isinstance(part, ToolCall) and part.id in calls]
    return f", for the tool {', '.join(dict.fromkeys(tools))}" if tools else ""


def _prompts(event: JsonObject, queued: set[str], in_child: bool) -> Iterator[Prompt]:
    """A prompt is logged when it is queued, and again when the model is shown it."""

    def text(message: JsonObject) -> str:
        # What follows a child's task is the agent's own.
        return text_of(objects(message.get("content"))[: 1 if in_child else None])

    for message in messages.queued([event]):
        queued.add(text(message))
        yield Prompt(text(message))
    if not queued and not isinstance(event.get("surfaceOp"), dict):
        yield from (Prompt(text(message)) for message in messages.typed([event]))


def _finish(event: JsonObject, waiting: dict[str, ToolCall]) -> Iterator[ToolCall]:
    """Only the first result of a call counts. A later one is the agent rewriting its history."""
    message = dig(event, "data", "message")
    wrapped = [block for block in objects(dig(message, "content")) if block.get("type") == "tool-result"]
    for result in wrapped or objects([message]):
        id = str(result.get("toolCallId") or dig(message, "source", "callId"))
        if event.get("surfaceOp") == "append" and id not in waiting:
            # The agent may have named the call, or answer by order.
            id = next((one for one in waiting if one.startswith(chunks.UNNAMED)), id)
        call = waiting.pop(id, None) or ToolCall(id, "", "")
        call.content, call.result = result.get("content"), text_of(result.get("content"))
        call.failed = True if dig(event, "data", "error") else result.get("isError")
        yield call
