"""The events of one session that is logged from the wire.

Each request's whole message list is checked against the log's surface, and any difference is logged as a
replacement. History that an agent loses or rewrites therefore shows. Just one spelling of a message counts
as unchanged: with two, an agent could move from one to the other unseen.

Messages that the agent drops are replaced, together with the one that follows them, by that one.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.formats import chunks
from snapshot.formats.chunks import Chunk
from snapshot.formats.log import Log
from snapshot.formats.rewrite import StringRewrite

_EVENTS = {"system-prompt": "system/message", "tool": "tool/result", "model": "assistant/message"}


def stamped(message: JsonObject, kind: str) -> JsonObject:
    call = {"callId": message.get("toolCallId")} if kind == "tool" else {}
    return {**message, "source": {"kind": kind, **call}, "id": str(uuid.uuid4())}


@dataclass
class _SurfaceMessage:
    seq: int
    message: JsonObject
    normalise: StringRewrite

    @cached_property
    def normalised(self) -> bytes:
        return jsonio.canonical(map_strings(self.message, self.normalise))


class WireSession:
    def __init__(self, log: Log, normalise: StringRewrite) -> None:
        self.log = log
        self._normalise = normalise
        self._turn = 0
        self._step = 0
        self._in_turn = False
        self._prompted = False  # whether a driver began the turn, and so will end it
        self._in_step = False
        self._answered = False
        self._surface: list[_SurfaceMessage] = []
        self._header: JsonObject = {}
        self._calls: dict[str, int] = {}  # tool call id -> seq
        self._unlogged: list[JsonObject] = []  # the last reply's tool calls

    def add(self, kind: str, data: Json, **envelope: Json) -> int:
        self.log.events.append({"type": kind, "data": data, **envelope})
        return len(self.log.events) - 1

    @property
    def _place(self) -> JsonObject:
        return {"turn": self._turn, "step": self._step}

    def start_turn(self, prompted: bool = True) -> None:
        self.end_turn({"kind": "completed"})
        self._turn, self._step, self._in_turn, self._prompted = self._turn + 1, 0, True, prompted
        self.add("turn/start", {"turn": self._turn})

    def end_turn(self, reason: JsonObject) -> None:
        self._end_step()
        if self._in_turn:
            self._in_turn = False
            self.add("turn/end", {"turn": self._turn, "reason": reason})

    def _log_calls(self) -> None:
        for block in self._unlogged:
            call = {"callId": block["id"], "name": block["name"], "arguments": block["arguments"]}
            self._calls[block["id"]] = self.add("tool/call", {**self._place, **call})
        self._unlogged = []

    def _end_step(self) -> None:
        self._log_calls()
        if self._in_step:
            self._in_step = False
            self.add("step/end", self._place)

    def step(self, history: list[JsonObject], source: Callable[[int], str], header: JsonObject) -> int:
        """Log a request. `source` gives the kind of each message. Returns the seq that awaits the reply."""
        if not self._in_turn:
            self.start_turn(prompted=False)
        self._log_calls()
        if not self._in_step:
            self._next_step()
        surface, last = self._surface, len(history) - 1
        for index, message in enumerate(history):
            is_new = index >= len(surface)
            if is_new or index == last or surface[index].message is not message:
                kind = source(index)
                # Tool results, and the retelling of the last reply, belong to the step that is ending.
                if is_new and kind != "tool":
                    self._next_step()
                self._show(index, history, kind)
        self._next_step()
        self._log_header(header)
        return self.add("assistant/attempt", {**self._place, "stream": []})

    def _next_step(self) -> None:
        """Start a step, unless the open one has no answer yet: a retry shares its step."""
        if self._answered or not self._in_step:
            self._end_step()
            self._step, self._in_step, self._answered = self._step + 1, True, False
            self.add("step/start", self._place)

    def _same(self, known: Json, sent: Json) -> bool:
        """Otherwise a scrubbed clock would log a replacement on just those runs in which it had ticked."""
        return jsonio.same(known, sent) or jsonio.same(*map_strings([known, sent], self._normalise))

    def _dropped(self, index: int, history: list[JsonObject]) -> int:
        """How many messages are gone at `index`. It takes two in a row to show where the history goes on."""
        surface, wanted = self._surface, history[index : index + 2]
        if len(wanted) < 2 or len(surface) < index + 3:
            return 0
        first, second = (_SurfaceMessage(0, message, self._normalise).normalised for message in wanted)
        for later in range(index + 1, len(surface) - 1):
            if surface[later].normalised == first and surface[later + 1].normalised == second:
                return later - index
        return 0

    def _show(self, index: int, history: list[JsonObject], kind: str) -> None:
        """Make the surface hold that message at `index`, and nothing after the request's last."""
        message, is_last = history[index], index == len(history) - 1
        hidden = self._surface[index:] if is_last else self._surface[index : index + 1]
        if len(hidden) == 1 and self._same(hidden[0].message, message):
            hidden[0].message = message  # so that the next request's is known at a glance
            return
        if dropped := self._dropped(index, history):
            hidden = self._surface[index : index + dropped + 1]
        cited = [one.seq for one in hidden]
        envelope: JsonObject = {"surfaceOp": "append"}
        if cited:
            envelope = {"surfaceOp": {"op": "replace", "startSeq": cited[0], "endSeq": cited[-1]}}
        if dropped:
            envelope["dropped"] = dropped
        if kind == "tool" and message.get("toolCallId") in self._calls:
            cited = [self._calls[message["toolCallId"]], *cited]
        sources = {"sourceEventSeqs": cited} if cited else {}
        seq = self._message(stamped(message, kind), {**sources, **envelope})
        self._surface[index : index + len(hidden)] = [_SurfaceMessage(seq, message, self._normalise)]

    def _message(self, message: JsonObject, envelope: JsonObject) -> int:
        kind = message["source"]["kind"]
        if kind not in _EVENTS:
            return self.add("user/message", message, **envelope)
        # An empty stream gives no script entry: the agent wrote this message, not the model.
        stream: JsonObject = {"stream": []} if kind == "model" else {}
        return self.add(_EVENTS[kind], {**self._place, "message": message, **stream}, **envelope)

    def _log_header(self, header: JsonObject) -> None:
        if not self._same(self._header, header):
            self.add("request/header", {"header": header, "reason": "change" if self._header else "initial"})
            self._header = header

    def reply(self, seq: int, stream: list[Chunk], echo: JsonObject | None) -> None:
        """`echo` is the spelling of this reply that later requests are held to."""
        event = self.log.events[seq]
        event["data"]["stream"] = chunks.pack(stream)
        finish = dig(stream, -1, "reason", "kind")
        if finish == "error":
            return
        blocks = list(chunks.blocks(stream).values())
        message = {"role": "assistant", "content": blocks}
        event.update(type="assistant/message", surfaceOp="append")
        event["data"].update(message=stamped(message, "model"), **({} if finish else {"interrupted": True}))
        self._surface.append(_SurfaceMessage(seq, echo or message, self._normalise))
        self._answered = True
        if finish:
            self._unlogged = [block for block in blocks if block["type"] == "tool-call"]
            if not (self._prompted or self._unlogged):
                self.end_turn({"kind": "max-tokens" if finish == "max-tokens" else "completed"})
