"""A conversation as labelled pieces of text, the same for the terminal and the page."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from snapshot import transcript
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.text import counted
from snapshot.report.console import duration
from snapshot.transcript import Call, Entry, Message, TurnEnd

_DAY_MS = 86_400_000


@dataclass(frozen=True)
class Item:
    role: str  # user, thought, assistant, tool, end, session or other
    title: str = ""
    text: str = ""
    result: str | None = None  # of a tool call that finished
    failed: bool = False


def of_transcript(parsed: transcript.Transcript) -> list[Item]:
    items = list(of_records(parsed.records))
    if parsed.unreadable:
        count, first = counted(len(parsed.unreadable), "unreadable line"), parsed.unreadable[0]
        items.append(Item("other", f"{count} left out, the first at line {first}"))
    return items


def of_records(records: Iterable[JsonObject]) -> Iterator[Item]:
    entries = transcript.fold(records)
    current = next((entry.session_id for entry in entries if entry.session_id), "")
    for entry in entries:
        if entry.session_id not in ("", current):
            current = entry.session_id
            yield Item("session", current)
        yield _item(entry)


def _item(entry: Entry) -> Item:
    if isinstance(entry, Message):
        return Item(entry.role, entry.source, entry.text.strip("\n"))
    if isinstance(entry, Call):
        result = _result(entry.result).rstrip("\n") if entry.finished else None
        return Item("tool", _call_title(entry), _fields(entry.arguments), result, entry.is_error)
    if isinstance(entry, TurnEnd):
        return Item("end", entry.reason, failed=entry.reason == "error")
    return Item("other", entry.kind, _fields(entry.fields), failed=entry.kind == "error")


def _call_title(call: Call) -> str:
    remarks = (
        call.decision and f"permission: {call.decision}",
        "failed" if call.is_error else "" if call.finished else "no result",
        duration(call.duration_ms) if call.duration_ms and 0 < call.duration_ms < _DAY_MS else "",
        call.pr_url,
    )
    listed = ", ".join(filter(None, remarks))
    return (call.name or "unknown") + (f" ({listed})" if listed else "")


def _result(value: Json) -> str:
    """Text as text, also where it comes in ACP's or a log's content blocks."""
    if isinstance(value, list) and value:
        texts = [dig(block, "content", "text") or dig(block, "text") for block in value]
        if all(isinstance(text, str) for text in texts):
            return "\n".join(texts)
    return _fields(value)


def _fields(value: Json) -> str:
    if not isinstance(value, dict):
        return _plain(value)
    return "\n".join(f"{k}: " + _plain(v).rstrip("\n").replace("\n", "\n  ") for k, v in value.items())


def _plain(value: Json) -> str:
    try:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "(nested too deeply to show)"
