"""A small agent for tests: ACP on stdio, or one task as an argument, over the Chat Completions wire.

Tests give it a fault by editing one place in a copy of this source; see `Project.mutate`.
"""

import json
import os
import queue
import socket
import subprocess
import sys
import threading
import urllib.error
import urllib.request
import uuid

SYSTEM = "You are a careful test agent.\n\nYou work in {cwd}."
SETTINGS = {"model": "test-model", "temperature": 0, "stream": True}
CAPABILITIES = {"loadSession": True, "sessionCapabilities": {"close": {}}}


def tool(name, description, *fields):
    properties = {field: {"type": "string"} for field in fields}
    parameters = {"type": "object", "properties": properties, "required": list(fields)}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


TOOLS = [
    tool("shell", "Run a shell command.", "command"),
    tool("write", "Write a file, with permission.", "path", "content"),
    tool("link", "Make a symbolic link.", "path", "target"),
    tool("client", "Call a method of the client.", "method", "params"),
]
inbox = queue.Queue()
cancelled = threading.Event()
histories = {}
printing = threading.Lock()


def send(frame):
    with printing:
        sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **frame}).encode() + b"\n")
        sys.stdout.buffer.flush()


def update(session, kind, **fields):
    if session:
        send(
            {
                "method": "session/update",
                "params": {"sessionId": session, "update": {"sessionUpdate": kind, **fields}},
            }
        )


def ask(method, params):
    send({"id": f"ask-{uuid.uuid4()}", "method": method, "params": params})
    return inbox.get() or {}


def post(body):
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers))


def lines_until_cancelled(response):
    lines = queue.Queue()

    def read():
        try:
            for line in response:
                lines.put(line)
        finally:
            lines.put(None)

    threading.Thread(target=read, daemon=True).start()
    while True:
        try:
            line = lines.get(timeout=0.02)
        except queue.Empty:
            line = None if cancelled.is_set() else b""
            if line is None and response.fp:
                response.fp.raw._sock.shutdown(socket.SHUT_RDWR)
        if line is None or line.startswith(b"data: [DONE]"):
            return
        yield line


def complete(session, history):
    body = {**SETTINGS, "messages": history, "tools": TOOLS}
    try:
        response = post(body)
    except urllib.error.HTTPError as error:
        if error.code != 429:
            raise
        response = post(body)
    text, calls = "", {}
    for line in lines_until_cancelled(response):
        choices = json.loads(line[5:]).get("choices") if line.startswith(b"data:") else None
        delta = choices[0].get("delta", {}) if choices else {}
        if delta.get("content"):
            text += delta["content"]
            update(session, "agent_message_chunk", content={"type": "text", "text": delta["content"]})
        for part in delta.get("tool_calls", ()):
            function = {"name": part["function"].get("name"), "arguments": ""}
            call = calls.setdefault(
                part["index"], {"id": part.get("id"), "type": "function", "function": function}
            )
            call["function"]["arguments"] += part["function"].get("arguments", "")
    return {
        "role": "assistant",
        "content": text or None,
        **({"tool_calls": [*calls.values()]} if calls else {}),
    }


def is_allowed(session, call):
    options = [
        {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
        {"optionId": "no", "name": "No", "kind": "reject_once"},
    ]
    answer = ask(
        "session/request_permission",
        {"sessionId": session, "toolCall": {"toolCallId": call}, "options": options},
    )
    return answer["result"]["outcome"].get("optionId") == "yes"


def use(session, call, name, arguments):
    if name == "shell":
        return subprocess.run(
            arguments["command"], shell=True, capture_output=True, text=True, input=""
        ).stdout
    if name == "client":
        answer = ask(arguments["method"], {"sessionId": session, **arguments["params"]})
        return json.dumps(answer.get("result", answer.get("error")))
    if name == "link":
        os.symlink(arguments["target"], arguments["path"])
        return "linked"
    if session and not is_allowed(session, call):
        return "refused"
    with open(arguments["path"], "wb") as file:
        file.write(arguments["content"].encode())
    return "written"


def turn(session, text):
    history = histories.setdefault(session, [{"role": "system", "content": SYSTEM.format(cwd=os.getcwd())}])
    history.append({"role": "user", "content": text})
    while True:
        reply = complete(session, history)
        history.append(reply)
        if "tool_calls" not in reply:
            return reply["content"]
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            update(session, "tool_call", toolCallId=call["id"], title=name, rawInput=arguments)
            result = use(session, call["id"], name, arguments)
            update(session, "tool_call_update", toolCallId=call["id"], status="completed", rawOutput=result)
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def answer(method, params):
    if method == "initialize":
        return {"result": {"protocolVersion": 1, "agentCapabilities": CAPABILITIES}}
    if method == "session/new" and not params.get("additionalDirectories"):
        return {"result": {"sessionId": str(uuid.uuid4())}}
    if method == "session/prompt":
        try:
            turn(params["sessionId"], params["prompt"][0]["text"])
        except urllib.error.URLError as error:
            return {"error": {"code": -32603, "message": f"the model failed: {error}"}}
        stop = "cancelled" if cancelled.is_set() else "end_turn"
        cancelled.clear()
        return {"result": {"stopReason": stop}}
    if method == "session/close":
        histories.pop(params["sessionId"], None)
        return {"result": {}}
    if method in ("session/load", "session/set_mode", "session/set_config_option"):
        return {"result": {"_meta": params}}
    return {"error": {"code": -32602, "message": "refused"}}


def listen():
    for line in os.fdopen(os.dup(0), "rb"):
        frame = json.loads(line)
        if frame.get("method") == "session/cancel":
            cancelled.set()
        else:
            inbox.put(frame)
    inbox.put(None)


def serve():
    threading.Thread(target=listen, daemon=True).start()
    while request := inbox.get():
        send({"id": request["id"], **answer(request["method"], request["params"])})


if __name__ == "__main__":
    if sys.argv[1:]:
        print(turn(None, sys.argv[1]))
    else:
        serve()
    sys.stdout.flush()
    os._exit(0)
