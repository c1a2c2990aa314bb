"""What a log tells of, without its bookkeeping: prompts, replies, tool calls with their results, and ends.

A reply is read from its stream, which is the copy that replay serves.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects
from snapshot.session import chunks, messages, script
from snapshot.session.chunks import Chunk
from snapshot.session.log import Log


class Prompt(NamedTuple):
    text: str


class Words(NamedTuple):
    is_thought: bool
    text: str


@dataclass
class ToolUse:
    id: str
    name: str
    arguments: str
    result: str | None = None
    failed: bool | None = None  # None where the log does not say
    namespace: str = ""


class Breakdown(NamedTuple):
    """A model call that failed, or with no `failure`, that never finished."""

    failure: JsonObject | None


class End(NamedTuple):
    kind: str


Part: TypeAlias = Prompt | Words | ToolUse | Breakdown | End


def is_about(reported: str, call: str) -> bool:
    """Whether an id in a frame is that call's. Some agents put the tool's name beside the model's id."""
    return bool(call) and re.search(rf"(?<![^\W_]){re.escape(call)}(?![^\W_])", reported) is not None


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
            yield ToolUse(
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
    waiting: dict[str, ToolUse] = {}
    for event in log.own_events:
        data, before = event.get("data"), len(parts)
        if id(event) in streams:
            parts += of_stream(streams[id(event)])
        elif event["type"] == "tool/call" and str(dig(data, "callId")) not in waiting:  # the agent's own
            given = dig(data, "arguments")
            arguments = given if isinstance(given, str) else dumps(given)
            parts.append(ToolUse(str(dig(data, "callId")), str(dig(data, "name")), arguments))
        elif event["type"] == "tool/result":
            _settle(data, waiting, event.get("surfaceOp") == "append")
        elif event["type"] == "turn/end":
            parts.append(End(str(dig(data, "reason", "kind") or "completed")))
        else:
            parts += _prompts(event, queued, log.is_child)
        waiting |= {part.id: part for part in parts[before:] if isinstance(part, ToolUse)}
    return parts


def tools_of(log: Log, calls: list[str]) -> str:
    """The end of a message that has named these calls by id."""
    tools = [part.name for part in read(log) if isinstance(part, ToolUse) and part.id in calls]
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


def _settle(data: Json, waiting: dict[str, ToolUse], is_new: bool) -> None:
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
