"""v4 session logs kept from the wire, for agents that keep none that the suite can read.

This file turns a call into messages and a header; `wiresession` turns those into events.
"""

import uuid
from collections.abc import Callable, Sequence

from snapshot.base import patterns
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject, dig
from snapshot.formats import messages
from snapshot.formats.chunks import Chunk
from snapshot.formats.log import LATEST, Log
from snapshot.formats.rewrite import StringRewrite
from snapshot.model.calls import ModelCall
from snapshot.model.wiresession import WireSession, stamped


class WireLog:
    """`normalise` is what the evidence will do to a string: a difference that it removes is no difference.

    `injected` are the patterns of the text blocks that the agent puts beside a prompt.
    """

    def __init__(
        self, cwd: str, normalise: StringRewrite = lambda text, _: text, injected: Sequence[str] = ()
    ) -> None:
        self._cwd = cwd
        self._normalise = normalise
        self._injected = injected
        self.typed: set[str] = set()  # the prompts, and the tasks of children
        self.expanded: set[str] = set()  # those that the agent made of a prompt, as of a command
        self._sessions: list[WireSession] = []
        self._callers: dict[str, WireSession] = {}

    def logs(self) -> list[Log]:
        return [session.log for session in self._sessions]

    def _open(self, session_id: str) -> WireSession:
        header = {"type": "session", "version": LATEST, "id": session_id, "createdAt": len(self._sessions)}
        parent = {"parentSession": self._sessions[0].log.id} if self._sessions else {}
        rest = {"cwd": self._cwd, **parent, "isSeeded": False, "delegationDepth": len(parent)}
        self._sessions.append(WireSession(Log({**header, **rest}, []), self._normalise))
        return self._sessions[-1]

    def _root(self, session_id: str = "") -> WireSession:
        return self._sessions[0] if self._sessions else self._open(session_id or str(uuid.uuid4()))

    def start_turn(self, session_id: str, prompt: list[JsonObject]) -> None:
        texts = messages.texts(prompt)
        self.typed.update(texts)
        root = self._root(session_id)
        _queue(root, texts)
        root.start_turn()

    def end_turn(self, reason: JsonObject) -> None:
        self._root().end_turn(reason)

    def request(self, call: ModelCall) -> Callable[[list[Chunk]], None]:
        """Log what the model is shown. The result logs its reply."""
        session, request = self._caller(call), call.request
        prompt = [{"type": "text", "text": request.system}] if request.system else []
        system = {"role": "system", "content": prompt}
        history, header = [system, *request.messages], {"config": _config(call), "tools": request.tools}
        seq = session.step(history, lambda at: self._source(history[at]) if at else "system-prompt", header)
        return lambda stream: session.reply(seq, stream, _echo(call, stream))

    def _caller(self, call: ModelCall) -> WireSession:
        """The first caller is the parent, and so is any without an id."""
        if call.session not in self._callers:
            is_child = bool(call.session and self._callers)
            self._callers[call.session] = self._open(call.session) if is_child else self._root(call.session)
            # A child's task is how it is recognised in a later run. Stored logs treat a parent's alike.
            said = [one for one in call.request.messages if one["role"] != "system"] if call.session else []
            texts = messages.texts(said[-1]["content"]) if dig(said, -1, "role") == "user" else []
            task = [text for text in texts if not any(patterns.search(one, text) for one in self._injected)]
            self.expanded.update(() if is_child else set(task) - self.typed)
            self.typed.update(task)
            if is_child and task != texts:  # so its message will be logged as context
                _queue(self._callers[call.session], task)
        return self._callers[call.session]

    def _source(self, message: JsonObject) -> str:
        if message["role"] in ("assistant", "tool"):
            return "model" if message["role"] == "assistant" else "tool"
        is_typed = message["role"] == "user" and self.typed.issuperset(messages.texts(message["content"]))
        return "user" if is_typed else "context"


def _queue(session: WireSession, texts: list[str]) -> None:
    typed = stamped({"role": "user", "content": [{"type": "text", "text": t} for t in texts]}, "user")
    session.add("agent/inbox/spliced", {"target": "next-turn", "start": 0, "inserted": [typed]})


def _config(call: ModelCall) -> JsonObject:
    request = call.request
    config = {**request.config, "provider": call.wire.name, "model": request.model, "stream": request.stream}
    if "provider" in request.config:
        config["requestedProvider"] = request.config["provider"]
    if call.features:
        config["httpHeaders"] = call.features
    return config


def _echo(call: ModelCall, stream: list[Chunk]) -> JsonObject | None:
    """The reply as the next request has it, if the agent sends back exactly what the wire gave it."""
    try:
        echoed = call.wire.read_echo(call.wire.write_body(stream, call.request)).messages
    except FormatError:
        return None
    return echoed[0] if len(echoed) == 1 else None
