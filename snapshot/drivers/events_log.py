"""The conversation in a session log of any generation, as transcript records."""

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, objects
from snapshot.drivers.events_recorder import Recorder, string, text_of

_BLOCK_KINDS = {"reasoning": "thought", "text": "text-delta"}
_DECISIONS = {"allowed-once": "allow", "rejected": "reject"}
_LAST_MS = 253_402_300_799_000  # the year 9999, past which a timestamp cannot be written


def records(events: list[JsonObject], session_id: str = "") -> list[JsonObject]:
    """The records of these events. An event without a time, as in a fixture, is dated at the epoch."""
    found: list[JsonObject] = []
    recorder = Recorder(found.append, lambda: 0.0)
    recorder.session_id = session_id
    feed(recorder, events)
    return found


def feed(recorder: Recorder, events: list[JsonObject]) -> None:
    """Tell `recorder` of each event, at the event's own time where it has one."""
    clock, reader = recorder.clock, _Reader(recorder)
    recorder.flush()
    now = clock()
    recorder.clock = lambda: now
    try:
        for event in objects(events):
            if jsonio.is_count(event.get("time"), 1) and event["time"] <= _LAST_MS:
                now = event["time"] / 1000
            # A replacement rewrites what the model sees; it is not something new that was said.
            if isinstance(event.get("data"), dict) and not isinstance(event.get("surfaceOp"), dict):
                reader.read(string(event.get("type")), event["data"])
    finally:
        recorder.clock = clock


class _Reader:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._open_calls: set[str] = set()
        self._approvals: dict[str, str] = {}

    def read(self, kind: str, data: JsonObject) -> None:
        if kind == "user/message":
            self._message(string(dig(data, "source", "kind")), data.get("content"))
        elif kind == "assistant/message":
            self._reply(objects(dig(data, "message", "content")))
        elif kind == "tool/call":
            self._call(string(data.get("callId")), data)
        elif kind == "tool/result":
            self._result(data)
        elif kind == "approval/asked":
            self._approvals[string(data.get("id"))] = string(data.get("callId"))
        elif kind == "approval/decided":
            outcome, call_id = string(data.get("outcome")), self._approvals.get(string(data.get("id")), "")
            self._recorder.permission(call_id, _DECISIONS.get(outcome, outcome))
        elif kind == "llm/retry":
            self._recorder.notice(f"model call retried: {string(dig(data, 'failure', 'message'))}")
        elif kind == "compaction/summary":
            self._recorder.notice("history compacted")
        elif kind == "turn/end":
            self._end(data.get("reason"))

    def _message(self, source: str, content: Json) -> None:
        if source in ("", "user"):
            self._recorder.prompt(content)
        else:  # context that the agent adds opens no turn
            self._recorder.notice(f"message from {source}: {text_of(content)}")

    def _reply(self, blocks: list[JsonObject]) -> None:
        for block in blocks:
            kind = string(block.get("type"))
            if kind == "tool-call":
                self._call(string(block.get("id")), block)
            elif kind in _BLOCK_KINDS and (text := string(block.get("text"))):
                self._recorder.text(_BLOCK_KINDS[kind], text)
                self._recorder.flush()

    def _call(self, call_id: str, call: JsonObject) -> None:
        # A call is logged twice, in the reply and when it starts, unless the turn is cancelled in between.
        if call_id not in self._open_calls:
            self._open_calls.add(call_id)
            self._recorder.call(
                call_id, string(call.get("name")) or "tool", _arguments(call.get("arguments"))
            )

    def _result(self, data: JsonObject) -> None:
        message = data.get("message")
        wrapped = [block for block in objects(dig(message, "content")) if block.get("type") == "tool-result"]
        for result in wrapped or objects([message]):
            call_id = string(result.get("toolCallId")) or string(dig(message, "source", "callId"))
            content = result.get("content")
            only_text = isinstance(content, list) and all(dig(block, "type") == "text" for block in content)
            failed = result.get("isError") is True or bool(data.get("error"))
            self._open_calls.discard(call_id)
            self._recorder.result(call_id, text_of(content) if only_text else content, failed)

    def _end(self, reason: Json) -> None:
        kind = string(dig(reason, "kind")) or "completed"
        self._open_calls.clear()
        if kind == "error":
            self._recorder.fail(string(dig(reason, "error", "message")))
        else:
            self._recorder.end("cancelled" if kind == "aborted" else kind)


def _arguments(source: Json) -> JsonObject:
    """A model writes arguments as JSON text, and may get it wrong."""
    try:
        value = jsonio.loads(source) if isinstance(source, str) else source
    except ValueError:
        value = source
    return value if isinstance(value, dict) else {"rawInput": source} if source else {}
