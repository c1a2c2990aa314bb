"""Reads a transcript from any writer, and folds its raw records into a conversation.

Nothing here raises on content. A record that is unknown, malformed or out of place is kept as `Other`.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

_Raw: TypeAlias = Mapping[str, Any]

_ENVELOPE = ("seq", "ts", "kind", "sessionId")
_BOOKKEEPING = ("usage_update", "usage_snapshot")


@dataclass(frozen=True)
class Transcript:
    records: list[dict[str, Any]]
    unreadable: list[int]  # the lines, from 1, that hold no record: a torn last line, for one


@dataclass
class Message:
    session_id: str
    role: Literal["user", "thought", "assistant"]
    text: str
    source: str = ""
    attachments: tuple[str, ...] = ()  # such as `image`


@dataclass
class Call:
    session_id: str
    id: str
    name: str
    arguments: Any
    finished: bool = False
    result: Any = None
    is_error: bool = False
    duration_ms: float | None = None
    decision: str = ""  # the answer to its permission request
    pr_url: str = ""


@dataclass
class TurnEnd:
    session_id: str
    reason: str


@dataclass
class Other:
    session_id: str
    kind: str
    fields: dict[str, Any]


Entry: TypeAlias = Message | Call | TurnEnd | Other


def parse(source: str | bytes) -> Transcript:
    """The records of an `events.jsonl`. Only `\\n` ends a line: U+2028 is legal inside JSON."""
    text = source if isinstance(source, str) else source.decode(errors="replace")
    transcript = Transcript([], [])
    for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict) and isinstance(record.get("kind"), str):
            transcript.records.append(record)
        else:
            transcript.unreadable.append(number)
    return transcript


def fold(records: Iterable[Mapping[str, Any]]) -> list[Entry]:
    """The conversation: pieces of text joined, and all that concerns one call in one entry."""
    entries: list[Entry] = []
    sessions: dict[str, _Session] = {}
    for record in records:
        session_id = _string(record, "sessionId")
        if session_id not in sessions:
            sessions[session_id] = _Session(session_id, entries)
        sessions[session_id].add(record)
    for session in sessions.values():
        session.end_texts()
    return entries


def _string(record: _Raw, field: str) -> str:
    value = record.get(field)
    return value if isinstance(value, str) else ""


def _strings(record: _Raw, field: str) -> tuple[str, ...]:
    value = record.get(field)
    return tuple(member for member in value if isinstance(member, str)) if isinstance(value, list) else ()


class _Text:
    """A message that is still arriving."""

    def __init__(self, message: Message) -> None:
        self._message = message
        self._pieces: list[str] = []
        self._partial = ""

    def add(self, text: str, partial: bool) -> None:
        # Some writers repeat the partial text in the next record. Ours sends only the rest, and ends the
        # partial text with an empty record wherever the rest would look like a repetition.
        self._partial = text if text.startswith(self._partial) else self._partial + text
        if not partial:
            self._pieces.append(self._partial)
            self._partial = ""

    def end(self) -> None:
        # A JavaScript agent may cut its text between the two halves of one character.
        units = ("".join(self._pieces) + self._partial).encode("utf-16-le", "surrogatepass")
        self._message.text = units.decode("utf-16-le", "surrogatepass")


class _Session:
    def __init__(self, session_id: str, entries: list[Entry]) -> None:
        self._id = session_id
        self._entries = entries
        self._texts: dict[str, _Text] = {}
        self._calls: dict[str, Call] = {}
        self._just_finished: Call | None = None

    def add(self, record: _Raw) -> None:
        kind = _string(record, "kind")
        if kind in _BOOKKEEPING:
            return
        if kind in ("thought", "text-delta") and isinstance(record.get("text"), str):
            self._add_text(kind, record)
            return
        if not record.get("isUpdate"):
            self.end_texts()
        finished, self._just_finished = self._just_finished, None
        call_id = record.get("toolCallId")
        if kind == "user-prompt" and isinstance(record.get("text"), str):
            source, attachments = _string(record, "source"), _strings(record, "attachments")
            self._entries.append(Message(self._id, "user", record["text"], source, attachments))
        elif kind == "tool-call" and isinstance(call_id, str):
            self._add_call(call_id, record)
        elif kind == "tool-result" and isinstance(call_id, str):
            self._add_result(call_id, record)
        elif kind == "tool-call-record" and finished:
            _add_summary(finished, record)
        elif kind == "permission-resolved" and isinstance(call_id, str) and call_id in self._calls:
            self._calls[call_id].decision = _string(record, "decision")
        elif kind == "turn-end":
            self._entries.append(TurnEnd(self._id, _string(record, "reason")))
        else:
            fields = {name: value for name, value in record.items() if name not in _ENVELOPE}
            self._entries.append(Other(self._id, kind, fields))

    def end_texts(self) -> None:
        for text in self._texts.values():
            text.end()
        self._texts.clear()

    def _add_text(self, kind: str, record: _Raw) -> None:
        if record.get("startsMessage") is True and kind in self._texts:
            self._texts.pop(kind).end()
        # Writers buffer the two kinds apart, so the tail of a thought may follow the start of the reply.
        if kind not in self._texts:
            message = Message(self._id, "thought" if kind == "thought" else "assistant", "")
            self._entries.append(message)
            self._texts[kind] = _Text(message)
        text = record["text"]
        if record.get("crlf") is True and text.endswith("\n"):
            text = text[:-1] + "\r\n"
        self._texts[kind].add(text, record.get("partial") is True)

    def _new_call(self, call_id: str) -> Call:
        call = self._calls[call_id] = Call(self._id, call_id, "", {})
        self._entries.append(call)
        return call

    def _add_call(self, call_id: str, record: _Raw) -> None:
        call = (self._calls.get(call_id) if record.get("isUpdate") else None) or self._new_call(call_id)
        call.name = _string(record, "toolName") or call.name
        call.arguments = record.get("arguments") or call.arguments

    def _add_result(self, call_id: str, record: _Raw) -> None:
        call = self._calls.get(call_id)
        if call is None or call.finished:
            call = self._new_call(call_id)
        call.finished, call.result, call.is_error = True, record.get("result"), record.get("isError") is True
        self._just_finished = call


def _add_summary(call: Call, record: _Raw) -> None:
    duration = record.get("durationMs")
    call.name = call.name or _string(record, "tool")
    call.is_error = call.is_error or record.get("isError") is True
    call.duration_ms = duration if type(duration) in (int, float) else None
    call.pr_url = _string(record, "createdPrUrl")
