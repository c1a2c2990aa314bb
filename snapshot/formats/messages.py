"""Questions about what a log holds."""

import hashlib
from collections.abc import Iterable

from snapshot.base.jsonio import Json, JsonObject, dig, objects
from snapshot.formats import dsh
from snapshot.formats.log import Log


def texts(content: Json) -> list[str]:
    """The texts of a message's text blocks."""
    blocks = (block for block in objects(content) if block.get("type") == "text")
    return [block["text"] for block in blocks if isinstance(block.get("text"), str)]


def attachment_id(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def is_typed(message: Json) -> bool:
    """Whether a person, and not the agent, wrote this message."""
    return bool(dig(message, "source", "kind") == "user")


def typed(events: Iterable[JsonObject]) -> list[JsonObject]:
    return [e["data"] for e in events if e["type"] == "user/message" and is_typed(e.get("data"))]


def inserted(event: JsonObject) -> list[JsonObject]:
    """The messages that this event puts in the inbox."""
    return objects(dig(event, "data", "inserted")) if event["type"] == "agent/inbox/spliced" else []


def queued(events: Iterable[JsonObject]) -> list[JsonObject]:
    """What a person put in the inbox."""
    return [message for event in events for message in inserted(event) if is_typed(message)]


def first_prompt(log: Log) -> str | None:
    """What this session was first asked."""
    events = log.own_events
    return next(
        (text for message in queued(events) + typed(events) for text in texts(message.get("content"))), None
    )


def label(log: Log) -> str | None:
    descriptors = [event for event in log.own_events if event["type"] == "subagent/descriptor"]
    found = dig(descriptors, -1, "data", "label")
    return found if isinstance(found, str) else None


def after_last(log: Log, kind: str) -> list[JsonObject] | None:
    """The events after the last one of this type; None if there is none."""
    for place in reversed(range(len(log.events))):
        if log.events[place]["type"] == kind:
            return log.events[place + 1 :]
    return None


def turn_closed(log: Log) -> bool:
    later = after_last(log, "turn/end")
    return later is not None and all(event["type"] != "turn/start" for event in later)


def failed_calls(log: Log, code: str) -> list[str]:
    """The call id of each tool result that failed with this code."""
    return [
        str(dig(data, "message", "source", "callId") or "<missing callId>")
        for data in log.data("tool/result")
        if error_code(data) == code
    ]


def error_code(result: Json) -> Json:
    """Of a `tool/result`, also where the agent gives only its words."""
    if dig(result, "message", "isError") is True:
        said = "".join(texts(dig(result, "message", "content")))
        if code := next((code for code, words in dsh.UNCODED.items() if words.match(said)), None):
            return code
    return dig(result, "error", "code")


def last_reply(events: list[JsonObject]) -> str:
    replies = [event for event in events if event["type"] == "assistant/message"]
    return "".join(texts(dig(replies, -1, "data", "message", "content")))
