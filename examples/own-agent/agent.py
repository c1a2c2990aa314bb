"""A small coding agent: ACP on stdio, a Chat Completions model, and one tool.

It knows nothing about the suite that tests it, and needs only the standard library.
"""

import json
import os
import queue
import socket
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias
from urllib.request import Request, urlopen

Json: TypeAlias = dict[str, Any]

MODEL = "gpt-4.1-mini"
SYSTEM_PROMPT = """You are a careful coding assistant. Answer briefly.

You work in {cwd}. Give paths relative to it."""
WRITE_FILE = {
    "name": "write_file",
    "description": "Create or overwrite a text file.",
    "parameters": {
        "type": "object",
        "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
        "required": ["path", "content"],
    },
}
OPTIONS = [
    {"optionId": "allow", "name": "Allow", "kind": "allow_once"},
    {"optionId": "reject", "name": "Reject", "kind": "reject_once"},
]


class Cancelled(Exception):
    """The client sent `session/cancel`."""


class Client:
    """JSON-RPC with the editor, one message a line. A thread reads, so that a cancel is seen mid-turn."""

    def __init__(self) -> None:
        self.requests: queue.Queue[Json | None] = queue.Queue()
        self.cancelled = threading.Event()
        self._responses: queue.Queue[Json] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in sys.stdin.buffer:
            message = json.loads(line)
            if message.get("method") == "session/cancel":
                self.cancelled.set()
            elif "method" not in message:
                self._responses.put(message)
            elif "id" in message:
                if message["method"] == "session/prompt":
                    self.cancelled.clear()
                self.requests.put(message)
        # The editor has gone, so nothing may go on waiting for it.
        self.cancelled.set()
        self._responses.put({})
        self.requests.put(None)

    def send(self, **message: Any) -> None:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def ask(self, method: str, **params: Any) -> Json:
        self.send(id=str(uuid.uuid4()), method=method, params=params)
        return self._responses.get().get("result") or {}


def model_deltas(messages: list[Json], cancelled: threading.Event) -> Iterator[Json]:
    """Stream one reply. A thread reads it, so that a stalled stream cannot hold up a cancel."""
    tools = [{"type": "function", "function": WRITE_FILE}]
    request = Request(
        os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1") + "/chat/completions",
        json.dumps({"model": MODEL, "stream": True, "messages": messages, "tools": tools}).encode(),
        {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"},
    )
    lines: queue.Queue[bytes | Exception] = queue.Queue()
    response = urlopen(request)
    connection = socket.socket(fileno=socket.dup(response.fileno()))

    def read() -> None:
        try:
            with response:
                for line in response:
                    lines.put(line)
            raise ConnectionError("the model's stream ended early")
        except Exception as error:
            lines.put(error)

    threading.Thread(target=read, daemon=True).start()
    with connection:
        while not cancelled.is_set():
            try:
                line = lines.get(timeout=0.05)
            except queue.Empty:
                continue
            if isinstance(line, Exception):
                raise line
            if line.startswith(b"data: [DONE]"):
                return
            if line.startswith(b"data: "):
                yield from (choice["delta"] for choice in json.loads(line[6:])["choices"])
        with suppress(OSError):  # a provider goes on, and bills for it, until the client hangs up
            connection.shutdown(socket.SHUT_RDWR)
    raise Cancelled


@dataclass
class Session:
    client: Client
    cwd: Path
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    history: list[Json] = field(default_factory=list)

    def update(self, kind: str, /, **fields: Any) -> None:
        update = {"sessionUpdate": kind, **fields}
        self.client.send(method="session/update", params={"sessionId": self.id, "update": update})

    def turn(self, text: str) -> None:
        """Call the model, and run its tools, until it asks for none."""
        self.history.append({"role": "user", "content": text})
        while calls := self.call_model():
            for call in calls:  # each needs a result, or the provider refuses every later request
                result = "The user cancelled." if self.client.cancelled.is_set() else self.run(call)
                self.history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            if self.client.cancelled.is_set():
                raise Cancelled

    def call_model(self) -> list[Json]:
        system = {"role": "system", "content": SYSTEM_PROMPT.format(cwd=self.cwd)}
        text = ""
        calls: list[Json] = []
        for delta in model_deltas([system, *self.history], self.client.cancelled):
            if delta.get("content"):
                text += delta["content"]
                self.update("agent_message_chunk", content={"type": "text", "text": delta["content"]})
            for part in delta.get("tool_calls") or ():
                if part["index"] == len(calls):
                    function = {"name": part["function"]["name"], "arguments": ""}
                    calls.append({"id": part["id"], "type": "function", "function": function})
                calls[part["index"]]["function"]["arguments"] += part["function"].get("arguments", "")
        reply = {"role": "assistant", "content": text or None}
        if text or calls:
            self.history.append({**reply, "tool_calls": calls} if calls else reply)
        return calls

    def run(self, call: Json) -> str:
        """The result is what the model is told, of its own mistakes too."""
        if call["function"]["name"] != WRITE_FILE["name"]:
            return f"There is no tool {call['function']['name']}."
        try:
            return self.write_file(call["id"], json.loads(call["function"]["arguments"]))
        except (ValueError, LookupError, TypeError, OSError) as error:
            return f"The call failed: {error!r}"

    def write_file(self, call_id: str, arguments: Json) -> str:
        name = arguments["path"]
        path = (self.cwd / name).resolve()
        self.update("tool_call", toolCallId=call_id, title=f"Write {name}", kind="edit", rawInput=arguments)
        if not path.is_relative_to(self.cwd):
            status, result = "failed", f"{name} is outside the workspace."
        elif not self.is_allowed(call_id):
            status, result = "failed", "The user refused."
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(arguments["content"].encode())
            status, result = "completed", f"Wrote {name}."
        self.update("tool_call_update", toolCallId=call_id, status=status)
        return result

    def is_allowed(self, call_id: str) -> bool:
        answer = self.client.ask(
            "session/request_permission", sessionId=self.id, toolCall={"toolCallId": call_id}, options=OPTIONS
        )
        return bool(answer.get("outcome", {}).get("optionId") == "allow")


def respond(client: Client, sessions: dict[str, Session], method: str, params: Json) -> Json:
    if method == "initialize":
        return {"result": {"protocolVersion": 1, "agentCapabilities": {}}}
    if method == "session/new":
        session = Session(client, Path(params["cwd"]).resolve())
        sessions[session.id] = session
        return {"result": {"sessionId": session.id}}
    if method != "session/prompt":
        return {"error": {"code": -32601, "message": "Method not found"}}
    try:
        sessions[params["sessionId"]].turn("\n".join(block.get("text", "") for block in params["prompt"]))
    except Cancelled:
        return {"result": {"stopReason": "cancelled"}}
    except Exception as error:
        return {"error": {"code": -32603, "message": f"The turn failed: {error}"}}
    return {"result": {"stopReason": "end_turn"}}


def main() -> None:
    client = Client()
    sessions: dict[str, Session] = {}
    while request := client.requests.get():
        client.send(id=request["id"], **respond(client, sessions, request["method"], request["params"]))


if __name__ == "__main__":
    main()
