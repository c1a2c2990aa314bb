"""A conversation as labelled pieces of text, for the page and for `snapshot show`. It knows no file.

Logs and scripts come as the parts of a dialogue. What a client was told comes as the entries of a transcript.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from snapshot.base.jsonio import Json, JsonObject, dig, objects, string
from snapshot.base.text import counted
from snapshot.formats.dialogue import (
    Breakdown,
    Decided,
    Detail,
    End,
    Notice,
    Part,
    Prompt,
    Returned,
    ToolCall,
    TurnError,
    Words,
)
from snapshot.formats.event_records import error_text
from snapshot.report.console import duration
from snapshot.transcript import Call, Entry, Message, Other, TurnEnd

_DAY_MS = 86_400_000
_MEDIA = ("image", "audio")  # their data is base64, which nobody reads


class Role(StrEnum):
    USER = auto()
    THOUGHT = auto()
    ASSISTANT = auto()
    TOOL = auto()
    END = auto()
    SESSION = auto()
    PLAN = auto()
    ERROR = auto()
    NOTE = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Item:
    role: Role
    title: str = ""
    text: str = ""
    result: str | None = None  # of a tool call that finished
    failed: bool = False


def note(text: str) -> Item:
    title, _, rest = text.strip("\n").partition("\n")
    return Item(Role.NOTE, title.removesuffix("\r"), rest)


def error(title: str, text: str) -> Item:
    return Item(Role.ERROR, title, text, failed=True)


def of_unreadable(lines: list[int]) -> Iterator[Item]:
    if lines:
        yield note(f"{counted(len(lines), 'unreadable line')} left out, the first at line {lines[0]}")


def of_entries(entries: Iterable[Entry]) -> Iterator[Item]:
    current = ""
    for entry in entries:
        if current and entry.session_id not in ("", current):
            yield Item(Role.SESSION, entry.session_id)
        current = entry.session_id or current
        yield _of_entry(entry)


def of_parts(parts: Iterable[Part | Detail]) -> Iterator[Item]:
    for part in parts:
        match part:
            case Prompt(text):
                yield Item(Role.USER, text=text.strip("\r\n"))
            case Words(is_thought, text):
                yield Item(Role.THOUGHT if is_thought else Role.ASSISTANT, text=text.strip("\r\n"))
            case (ToolCall() as call) | Returned(ToolCall(name="", arguments="") as call):
                result = None if call.result is None else _result(call.content or call.result)
                yield _tool(call.name, call.fields, result, bool(call.failed), call.decision)
            case Decided(ToolCall(name="", arguments="") as call, decision):
                yield _permission(call.id, decision)
            case Breakdown():
                yield _breakdown(part)
            case Notice(text):
                yield note(text)
            case TurnError(message):
                yield error("", message)
            case End():
                yield _end(part.reason)


def _tool(name: str, arguments: Json, result: str | None, failed: bool, decision: str, *more: str) -> Item:
    outcome = "failed" if failed else "no result" if result is None else ""
    remarks = ", ".join(filter(None, (decision and f"permission: {decision}", outcome, *more)))
    title = (name or "unknown") + (f" ({remarks})" if remarks else "")
    return Item(Role.TOOL, title, _fields(arguments), result and result.rstrip("\r\n"), failed)


def _permission(call: str, decision: str) -> Item:
    return note(f"permission for the call {call}: {decision}")


def _end(reason: str) -> Item:
    return Item(Role.END, reason, failed=reason == "error")


def _breakdown(part: Breakdown) -> Item:
    if part.failure is None:
        return note("the model's reply did not finish")
    code = part.failure.get("code", part.failure.get("status"))
    return error("the model failed" + (f" with {code}" if code else ""), string(part.failure.get("message")))


def _of_entry(entry: Entry) -> Item:
    if isinstance(entry, Message):
        lines = [entry.text.strip("\r\n"), *(f"({kind})" for kind in entry.attachments)]
        return Item(Role(entry.role), entry.source, "\n".join(filter(None, lines)))
    if isinstance(entry, Call):
        result = _result(entry.result) if entry.finished else None
        took = duration(entry.duration_ms) if entry.duration_ms and 0 < entry.duration_ms < _DAY_MS else ""
        return _tool(entry.name, entry.arguments, result, entry.is_error, entry.decision, took, entry.pr_url)
    if isinstance(entry, TurnEnd):
        return _end(entry.reason)
    return _in_words(entry) or Item(
        Role.OTHER, entry.kind, _fields(entry.fields), failed=entry.kind == "error"
    )


def _in_words(entry: Other) -> Item | None:
    """None for a kind that is unknown, or a record that lacks its kind's fields."""
    fields = entry.fields
    if entry.kind == "notice" and isinstance(fields.get("text"), str):
        return note(fields["text"])
    if entry.kind == "error" and (text := error_text(fields.get("error"))):
        return error("", text)
    if entry.kind == "permission-resolved" and string(fields.get("decision")):
        return _permission(_plain(fields.get("toolCallId")), fields["decision"])
    if entry.kind == "plan" and (steps := objects(fields.get("entries"))):
        return Item(Role.PLAN, text="\n".join(map(_step, steps)))
    return None


def _step(step: JsonObject) -> str:
    status = string(step.get("status")).replace("_", " ")
    return "- " + (string(step.get("content")) or _plain(step)) + (f" ({status})" if status else "")


def is_text(result: Json) -> bool:
    """Whether a result has text, and nothing that could only be shown as data."""
    texts = list(map(_block_text, result)) if isinstance(result, list) else [string(result)]
    return None not in texts and any(texts)


def _result(value: Json) -> str:
    if value is None:
        return "(the agent reported no output)"
    if isinstance(value, list) and objects(value) == value:
        texts = ((block, _block_text(block)) for block in value)
        return "\n".join(_fields(block) if text is None else text for block, text in texts)
    return _fields(value)


def _block_text(block: Json) -> str | None:
    """Of one of ACP's content blocks, or of a log's."""
    inner = dig(block, "content") if dig(block, "type") == "content" else block
    if (kind := dig(inner, "type")) in _MEDIA:
        return f"({kind})"
    text = dig(inner, "text")
    return text if isinstance(text, str) else None


def _fields(value: Json) -> str:
    if not isinstance(value, dict):
        return _plain(value)
    return "\n".join(f"{k}: " + _plain(v).rstrip("\n").replace("\n", "\n  ") for k, v in value.items())


def _plain(value: Json) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"
