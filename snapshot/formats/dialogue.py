"""What a log tells of, without its bookkeeping: prompts, replies, tool calls with their results, and ends.

A reply is read from its stream, which is the copy that replay serves.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects
from snapshot.formats import chunks, messages, script
from snapshot.formats.acp import Permission
from snapshot.formats.chunks import Chunk
from snapshot.formats.log import Log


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


Part: TypeAlias = Prompt | Words | ToolCall | Breakdown | End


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
            if dig(update, "status") in ("completed", "failed"):
                for call in self.named(str(update.get("toolCallId"))):
                    call.ends.append(update)

    def named(self, reported: str) -> list[ToolCall]:
        """The calls that an id in a frame stands for. A frame names no role."""
        alike = (call for id, calls in self._by_id.items() if is_about(reported, id) for call in calls)
        return self._by_id.get(reported) or list(alike)


def is_about(reported: str, call: str) -> bool:
    """Whether an id in a frame is that call's. Some agents put the tool's name beside the model's id."""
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
    for block in chunks.blocks(stream).values():
        if block["type"] == "tool-call":
            yield ToolCall(
                block["id"], block["name"], block["arguments"], namespace=block.get("namespace", "")
            )
        elif block["type"] in ("text", "reasoning") and block["text"]:
            yield Words(block["type"] == "reasoning", block["text"])
    reason = dig(stream, -1, "reason")
    if dig(reason, "kind") in (None, "aborted", "error"):
        yield Breakdown(next(iter(objects([dig(reason, "failure")])), None))


def read(log: Log) -> list[Part]:
    streams = {id(event): stream for event, stream in script.replies(log)}
    parts: list[Part] = []
    queued: set[str] = set()
    waiting: dict[str, ToolCall] = {}
    for event in log.own_events:
        data, before = event.get("data"), len(parts)
        if id(event) in streams:
            parts += of_stream(streams[id(event)])
        elif event["type"] == "tool/call" and str(dig(data, "callId")) not in waiting:  # the agent's own
            given = dig(data, "arguments")
            arguments = given if isinstance(given, str) else dumps(given)
            parts.append(ToolCall(str(dig(data, "callId")), str(dig(data, "name")), arguments))
        elif event["type"] == "tool/result":
            _add_result(data, waiting, event.get("surfaceOp") == "append")
        elif event["type"] == "turn/end":
            parts.append(End(str(dig(data, "reason", "kind") or "completed")))
        else:
            parts += _prompts(event, queued, log.is_child)
        waiting |= {part.id: part for part in parts[before:] if isinstance(part, ToolCall)}
    return parts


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


def _add_result(data: Json, waiting: dict[str, ToolCall], is_new: bool) -> None:
    """Only the first result of a call counts. A later one is the agent rewriting its history."""
    message = dig(data, "message")
    wrapped = [block for block in objects(dig(message, "content")) if block.get("type") == "tool-result"]
    for result in wrapped or objects([message]):
        call = result.get("toolCallId") or dig(message, "source", "callId")
        if is_new and str(call) not in waiting:  # the agent may have named it, or answer by order
            call = next((one for one in waiting if one.startswith(chunks.UNNAMED)), call)
        if use := waiting.pop(str(call), None):
            use.result = text_of(result.get("content"))
            use.failed = True if dig(data, "error") else result.get("isError")
