"""Turns ACP updates, or the dialogue of a session log, into transcript records. It knows no file.

Text is written a line at a time, and only the latest update of a call is kept. Both are flushed before any
other record. Updates come straight from the agent, so no field is trusted to have its type.

`transcript.fold` must give back exactly the text that was taken in, wherever it was cut or paused.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, objects, string
from snapshot.formats import dialogue
from snapshot.formats.acp import CALL_ENDS
from snapshot.formats.dialogue import (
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
from snapshot.formats.log import Log

PARTIAL_SECONDS = 0.25  # how long an unfinished line waits for its end

_TEXT_KINDS = {"agent_thought_chunk": "thought", "agent_message_chunk": "text-delta"}
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_CREATES_PR = re.compile(r"(?<![\w-])gh\s+pr\s+create(?![\w-])")
_PR_URL = re.compile(r"https?://[^\s\"'<>]{1,500}?/pull/([0-9]{1,15})(?![\w/])")
_STOPS = ("end_turn", "cancelled", "max_turns")  # those that the reason of a `turn-end` tells apart
_LAST_MS = 253_402_300_799_000  # the year 9999, past which a timestamp cannot be written


@dataclass
class _Call:
    name: str = ""
    arguments: JsonObject = field(default_factory=dict)
    announced: float | None = None


@dataclass
class _Remainder:
    since: float
    pieces: list[str]


class Recorder:
    """Hands each record to `emit`, numbered from `seq` + 1."""

    def __init__(self, emit: Callable[[JsonObject], None], clock: Callable[[], float], seq: int = 0) -> None:
        self.clock = clock
        self._emit = emit
        self._seq = seq
        self._session_id = ""
        self._remainders: dict[str, _Remainder] = {}
        self._message_ids: dict[str, str] = {}
        self._starting: set[str] = set()  # the kinds whose next text is a new message
        # By session and kind: each message that a reader holds open, with the partial text at its end.
        self._open: dict[str, dict[str, str]] = {}
        self._held: dict[str, JsonObject] = {}
        self._calls: dict[tuple[str, str], _Call] = {}

    @property
    def session_id(self) -> str:
        return self._session_id

    @session_id.setter
    def session_id(self, value: str) -> None:
        if value != self._session_id:
            self.flush()  # what is buffered belongs to the earlier session
            self._session_id = string(value)

    def prompt(self, blocks: Json) -> None:
        others = _other_types(blocks)
        self._record("user-prompt", text=text_of(blocks), **({"attachments": others} if others else {}))

    def update(self, update: JsonObject) -> None:
        """Take the `update` of an ACP `session/update`."""
        self.write_partials(self.clock() - PARTIAL_SECONDS)
        kind = string(dig(update, "sessionUpdate"))
        if kind in _TEXT_KINDS:
            self._chunk(_TEXT_KINDS[kind], update)
        elif kind == "tool_call":
            name = string(update.get("title")) or string(update.get("kind")) or "tool"
            self.call(string(update.get("toolCallId")), name, _arguments(update))
        elif kind == "tool_call_update":
            self._call_update(update)
        elif kind == "usage_update":
            self._usage(update)
        elif kind == "plan":
            self._record("plan", entries=objects(update.get("entries")))

    def permission(self, tool_call_id: str, decision: str, option_id: str | None = None) -> None:
        option = {"optionId": option_id} if string(option_id) else {}
        self._record("permission-resolved", toolCallId=string(tool_call_id), decision=decision, **option)

    def turn_end(self, response: JsonObject) -> None:
        """Take the JSON-RPC response to a prompt."""
        reason = dig(response, "result", "stopReason")
        if dig(response, "error") is not None:
            self.error(error_text(response["error"]))
            self.end("error")
            return
        if string(reason) and reason not in _STOPS:
            self.notice(f"the agent gave the stop reason {reason}")
        self.end(reason if reason in ("cancelled", "max_turns") else "completed")

    def notice(self, text: str) -> None:
        self._record("notice", text=text)

    def end(self, reason: str) -> None:
        self._record("turn-end", reason=reason)

    def error(self, message: str) -> None:
        self._record("error", error={"message": message})

    def start_message(self, kind: str) -> None:
        """The next text of this kind does not continue the last."""
        self.flush()
        self._starting.add(kind)

    def text(self, kind: str, text: str) -> None:
        *ends, rest = text.split("\n")
        for end in ends:
            self._write_text(kind, self._take(kind) + end + "\n")
        if rest:
            self._remainders.setdefault(kind, _Remainder(self.clock(), [])).pieces.append(rest)

    def call(self, call_id: str, name: str, arguments: JsonObject) -> None:
        self._calls[self._session_id, call_id] = _Call(name, arguments, self.clock())
        self._record("tool-call", toolCallId=call_id, toolName=name, arguments=arguments)

    def result(self, call_id: str, result: Json, failed: bool) -> None:
        call = self._calls.pop((self._session_id, call_id), _Call())
        self._record("tool-result", toolCallId=call_id, result=result, isError=failed)
        summary = {"tool": call.name or "unknown", **_command(call.arguments), "isError": failed}
        if call.announced is not None:
            summary["durationMs"] = max(0, round((self.clock() - call.announced) * 1000))
        created = {} if failed else _pull_request(summary.get("command", call.name), result)
        self._write("tool-call-record", **summary, **created)

    def waiting_since(self) -> float | None:
        """When the oldest unfinished line began."""
        return min((remainder.since for remainder in self._remainders.values()), default=None)

    def write_partials(self, cutoff: float) -> None:
        """Write the unfinished lines that began no later than `cutoff`."""
        for kind in _TEXT_KINDS.values():
            if kind in self._remainders and self._remainders[kind].since <= cutoff:
                self._write_text(kind, self._take(kind), partial=True)

    def flush(self) -> None:
        for kind in _TEXT_KINDS.values():
            if text := self._take(kind):
                self._write_text(kind, text)
        for call_id, view in self._held.items():
            self._write("tool-call", toolCallId=call_id, **view, isUpdate=True)
        self._held.clear()

    def _chunk(self, kind: str, update: JsonObject) -> None:
        if message_id := string(update.get("messageId")):
            if self._message_ids.get(kind, message_id) != message_id:
                self.start_message(kind)
            self._message_ids[kind] = message_id
        for other in _other_types([update.get("content")]):
            self.notice(f"the agent sent a block of type {other}")
        self.text(kind, text_of([update.get("content")]))

    def _write_text(self, kind: str, text: str, **flags: bool) -> None:
        partial = self._open.get(self._session_id, {}).get(kind)
        if partial is not None and kind in self._starting:
            flags["startsMessage"] = True
        elif partial and text.startswith(partial):
            self._write(kind, text="")  # ends the partial text, so that no reader takes this for a repetition
        self._starting.discard(kind)
        if text.endswith("\r\n"):
            text, flags["crlf"] = text[:-2] + "\n", True
        self._write(kind, text=text, **flags)

    def _follow(self, record: JsonObject) -> None:
        """Keep in step with what a reader makes of the records so far."""
        kind, texts = record["kind"], self._open.setdefault(string(record.get("sessionId")), {})
        if kind in _TEXT_KINDS.values():
            before = "" if record.get("startsMessage") else texts.get(kind, "")
            texts[kind] = before + string(record.get("text")) if record.get("partial") else ""
        elif kind != "usage_update" and not record.get("isUpdate"):
            texts.clear()

    def _take(self, kind: str) -> str:
        return "".join(self._remainders.pop(kind).pieces) if kind in self._remainders else ""

    def _call_update(self, update: JsonObject) -> None:
        call_id, status = string(update.get("toolCallId")), update.get("status")
        if status in CALL_ENDS:
            output = update.get("rawOutput")
            self.result(call_id, update.get("content") if output is None else output, status == "failed")
            return
        name, arguments = string(update.get("title")), _arguments(update)
        if name or arguments:
            call = self._calls.setdefault((self._session_id, call_id), _Call())
            call.name, call.arguments = name or call.name, arguments or call.arguments
            name = name or self._held.get(call_id, {}).get("toolName", "")
            self._held[call_id] = {"toolName": name, "arguments": call.arguments}

    def _usage(self, update: JsonObject) -> None:
        names = ("size", "used", "tokensIn", "tokensOut")
        fields = {name: update[name] for name in names if _is_number(update.get(name))}
        amount, currency = dig(update, "cost", "amount"), dig(update, "cost", "currency")
        if _is_number(amount) and isinstance(currency, str):
            fields["cost"] = {"amount": amount, "currency": currency}
        if "size" in fields and "used" in fields:
            self._record("usage_update", **fields)

    def _record(self, kind: str, **fields: Json) -> None:
        self.flush()
        self._write(kind, **fields)

    def _write(self, kind: str, **fields: Json) -> None:
        self._seq += 1
        now = datetime.fromtimestamp(self.clock(), UTC).isoformat(timespec="milliseconds")
        stamp = {"seq": self._seq, "ts": now.replace("+00:00", "Z")}
        record = {**stamp, "kind": kind, "sessionId": self._session_id, **fields}
        self._follow(record)
        self._emit(record)


def text_of(blocks: Json) -> str:
    return "\n".join(string(block.get("text")) for block in objects(blocks) if block.get("type") == "text")


def error_text(error: Json) -> str:
    """A JSON-RPC error in words. Many agents say only `Internal error`, and give the reason under `data`."""
    message, data = string(dig(error, "message")) or string(error), dig(error, "data")
    reason = string(data) or string(dig(data, "details")) or string(dig(data, "message"))
    return message if reason in message else f"{message}: {reason}".removeprefix(": ")


def _other_types(blocks: Json) -> list[str]:
    return [kind for block in objects(blocks) if (kind := string(block.get("type"))) not in ("", "text")]


def _is_number(value: Json) -> bool:
    return type(value) in (int, float)


def _arguments(update: JsonObject) -> JsonObject:
    """`arguments` must be an object, so any other value goes under the name it came with."""
    raw, content = update.get("rawInput"), update.get("content")
    places = [place for place in objects(update.get("locations")) if string(place.get("path"))]
    if raw not in (None, "", [], {}):
        return raw if isinstance(raw, dict) else {"rawInput": raw}
    if len(places) == 1:
        return {name: places[0][name] for name in ("path", "line") if places[0].get(name) is not None}
    if places:
        return {"paths": [place["path"] for place in places]}
    if content:
        return content if isinstance(content, dict) else {"content": content}
    return {}


def _command(arguments: JsonObject) -> JsonObject:
    command, args = arguments.get("command"), arguments.get("args")
    if not isinstance(command, str):
        return {}
    listed = isinstance(args, list) and all(isinstance(member, str) for member in args)
    return {"command": command, "args": args} if listed else {"command": command}


def _pull_request(command: str, result: Json) -> JsonObject:
    if not (isinstance(result, str) and _CREATES_PR.search(_QUOTED.sub("''", command))):
        return {}
    found = list(_PR_URL.finditer(result))
    return {"createdPrUrl": found[-1][0], "createdPrNumber": int(found[-1][1])} if found else {}


def feed(recorder: Recorder, events: list[JsonObject]) -> None:
    """Tell `recorder` of a session log's events, each at its own time where it has one."""
    log = Log({}, [event for event in events if isinstance(event.get("data"), dict)])
    recorder.flush()
    clock, now = recorder.clock, recorder.clock()
    recorder.clock = lambda: now
    try:
        for event, parts in dialogue.read_events(log, from_messages=True):
            if jsonio.is_count(event.get("time"), 1) and event["time"] <= _LAST_MS:
                now = event["time"] / 1000
            for kind in _TEXT_KINDS.values():
                recorder.start_message(kind)
            for part in parts:
                _write_part(recorder, part, event)
    finally:
        recorder.clock = clock


def _write_part(recorder: Recorder, part: Part | Detail, event: JsonObject) -> None:
    match part:
        case Prompt():
            recorder.prompt(event["data"].get("content"))
        case Words(is_thought, text):
            recorder.text("thought" if is_thought else "text-delta", text)
            recorder.flush()
        case ToolCall():
            recorder.call(part.id, part.name or "tool", part.fields)
        case Decided(call, decision):
            recorder.permission(call.id, decision)
        case Returned(call):
            is_text = isinstance(call.content, list) and not _other_types(call.content)
            recorder.result(call.id, call.result if is_text else call.content, bool(call.failed))
        case Notice(text):
            recorder.notice(text)
        case TurnError(message):
            recorder.error(message)
        case End():
            recorder.end(part.reason)
