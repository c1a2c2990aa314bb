"""A v4 session log kept from the wire, for agents that keep none that the suite can read.

Each request's whole message list is checked against the log's surface, and any difference is logged as a
replacement. History that an agent loses or rewrites therefore shows.
"""

import uuid
from collections.abc import Callable

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.model import hostfacts
from snapshot.model.calls import Call
from snapshot.session import chunks, messages
from snapshot.session.chunks import Chunk
from snapshot.session.log import LATEST, Log


class WireLog:
    def __init__(self, cwd: str) -> None:
        self._cwd = cwd
        self._typed: list[str] = []
        self._sessions: list[_Session] = []
        self._callers: dict[str, _Session] = {}

    def logs(self) -> list[Log]:
        return [session.log for session in self._sessions]

    def _open(self, session_id: str) -> "_Session":
        header = {"type": "session", "version": LATEST, "id": session_id, "createdAt": len(self._sessions)}
        parent = {"parentSession": self._sessions[0].log.id} if self._sessions else {}
        rest = {"cwd": self._cwd, **parent, "isSeeded": False, "delegationDepth": len(parent)}
        self._sessions.append(_Session(Log({**header, **rest}, [])))
        return self._sessions[-1]

    def _root(self, session_id: str = "") -> "_Session":
        return self._sessions[0] if self._sessions else self._open(session_id or str(uuid.uuid4()))

    def start_turn(self, session_id: str, prompt: list[JsonObject]) -> None:
        texts = messages.texts(prompt)
        self._typed += texts
        root = self._root(session_id)
        typed = _stamped({"role": "user", "content": [{"type": "text", "text": t} for t in texts]}, "user")
        root.add("agent/inbox/spliced", {"target": "next-turn", "start": 0, "inserted": [typed]})
        root.start_turn()

    def end_turn(self, reason: JsonObject) -> None:
        self._root().end_turn(reason)

    def request(self, call: Call) -> Callable[[list[Chunk]], None]:
        """Log what the model is shown. The result logs its reply."""
        if call.session and call.session not in self._callers:
            self._callers[call.session] = self._open(call.session) if self._callers else self._root()
        session = self._callers[call.session] if call.session else self._root()
        request = call.request
        if session.log.is_child and not session.log.events:
            # A child's task is how it is recognised in a later run.
            self._typed += messages.texts(dig(request.messages, -1, "content"))
        system = {
            "role": "system",
            "content": [{"type": "text", "text": request.system}] if request.system else [],
        }
        history = [(self._general(system), "system-prompt"), *map(self._sourced, request.messages)]
        config = {
            **request.config,
            "provider": call.wire.name,
            "model": request.model,
            "stream": request.stream,
        }
        if "provider" in request.config:
            config["requestedProvider"] = request.config["provider"]
        return session.step(history, self._general({"config": config, "tools": request.tools}))

    def _general(self, value: JsonObject) -> JsonObject:
        typed = "\n".join(self._typed)
        return dict(map_strings(value, lambda text, _: hostfacts.tokenise(text, typed)))

    def _sourced(self, message: JsonObject) -> tuple[JsonObject, str]:
        if message["role"] in ("assistant", "tool"):
            return message, "model" if message["role"] == "assistant" else "tool"
        if message["role"] == "user" and all(t in self._typed for t in messages.texts(message["content"])):
            return message, "user"
        return self._general(message), "context"


def _stamped(message: JsonObject, kind: str) -> JsonObject:
    call = {"callId": message.get("toolCallId")} if kind == "tool" else {}
    return {**message, "source": {"kind": kind, **call}, "id": str(uuid.uuid4())}


class _Session:
    def __init__(self, log: Log) -> None:
        self.log = log
        self._turn = 0
        self._step = 0
        self._in_turn = False
        self._in_step = False
        self._answered = False
        self._surface: list[tuple[int, bytes]] = []  # each message's seq and content
        self._header: bytes | None = None
        self._calls: dict[str, int] = {}  # tool call id -> seq
        self._unlogged: list[JsonObject] = []  # the last reply's tool calls

    def add(self, kind: str, data: Json, **envelope: Json) -> int:
        self.log.events.append({"type": kind, "data": data, **envelope})
        return len(self.log.events) - 1

    @property
    def _place(self) -> JsonObject:
        return {"turn": self._turn, "step": self._step}

    def start_turn(self) -> None:
        self.end_turn({"kind": "completed"})
        self._turn, self._step, self._in_turn = self._turn + 1, 0, True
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

    def step(
        self, history: list[tuple[JsonObject, str]], header: JsonObject
    ) -> Callable[[list[Chunk]], None]:
        if not self._in_turn:
            self.start_turn()  # one that the agent began by itself
        self._log_calls()
        if not self._in_step:
            self._next_step()
        for index, (message, kind) in enumerate(history):
            # Tool results, and the agent's retelling of the last reply, belong to the step that is ending.
            if index >= len(self._surface) and kind != "tool":
                self._next_step()
            self._show(index, message, kind, is_last=index == len(history) - 1)
        self._next_step()
        self._log_header(header)
        seq = self.add("assistant/attempt", {**self._place, "stream": []})
        return lambda stream: self._reply(seq, stream)

    def _next_step(self) -> None:
        """Start a step, unless the open one has no answer yet: a retry shares its step."""
        if self._answered or not self._in_step:
            self._end_step()
            self._step, self._in_step, self._answered = self._step + 1, True, False
            self.add("step/start", self._place)

    def _show(self, index: int, message: JsonObject, kind: str, is_last: bool) -> None:
        """Make the surface hold `message` at `index`, and nothing after the request's last."""
        content = jsonio.canonical(message)
        hidden = self._surface[index:] if is_last else self._surface[index : index + 1]
        if [known for _, known in hidden] == [content]:
            return
        cited = [seq for seq, _ in hidden]
        envelope: JsonObject = {"surfaceOp": "append"}
        if cited:
            envelope = {"surfaceOp": {"op": "replace", "startSeq": cited[0], "endSeq": cited[-1]}}
        if kind == "tool" and message.get("toolCallId") in self._calls:
            cited = [self._calls[message["toolCallId"]], *cited]
        seq = self._message(
            _stamped(message, kind), {**({"sourceEventSeqs": cited} if cited else {}), **envelope}
        )
        self._surface[index : index + len(hidden)] = [(seq, content)]

    def _message(self, message: JsonObject, envelope: JsonObject) -> int:
        kind = message["source"]["kind"]
        if kind in ("user", "context"):
            return self.add("user/message", message, **envelope)
        event = {"system-prompt": "system/message", "tool": "tool/result", "model": "assistant/message"}[kind]
        # An empty stream gives no script entry: the agent wrote this message, not the model.
        stream: JsonObject = {"stream": []} if kind == "model" else {}
        return self.add(event, {**self._place, "message": message, **stream}, **envelope)

    def _log_header(self, header: JsonObject) -> None:
        if (content := jsonio.canonical(header)) != self._header:
            self.add("request/header", {"header": header, "reason": "change" if self._header else "initial"})
            self._header = content

    def _reply(self, seq: int, stream: list[Chunk]) -> None:
        event = self.log.events[seq]
        event["data"]["stream"] = chunks.pack(stream)
        finish = dig(stream, -1, "reason", "kind")
        if finish == "error":
            return
        message = {"role": "assistant", "content": list(chunks.blocks(stream).values())}
        event.update(type="assistant/message", surfaceOp="append")
        event["data"].update(message=_stamped(message, "model"), **({} if finish else {"interrupted": True}))
        self._surface.append((seq, jsonio.canonical(message)))
        self._answered = True
        if finish:
            self._unlogged = [
                block for block in chunks.blocks(stream).values() if block["type"] == "tool-call"
            ]
