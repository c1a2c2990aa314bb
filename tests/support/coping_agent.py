"""A small coding agent that copes with a bad day, unless $FAULT names one of its seeded bugs.

It speaks ACP on stdio, or runs one turn with `--print TASK`. It needs only the standard library.
"""

import http.client
import json
import os
import queue
import re
import socket
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import suppress
from urllib.parse import urlsplit

FAULTS = {
    "bad_request_silent": "A 400 ends the turn with end_turn, and nothing tells the user.",
    "retry_spent_body": "The retry after a 429 sends an empty body, as the first attempt used it up.",
    "retry_reruns_calls": "A 5xx after tool results restarts the whole step, so its calls run twice.",
    "error_stays_busy": "A turn that fails leaves the session busy, so every later prompt is refused.",
    "overflow_splits_pair": "An overflow keeps the first and last messages, so a result loses its call.",
    "drop_hangs": "A connection closed before the headers ends the reader unheard, and the turn hangs.",
    "cut_text_accepted": "A stream that stops in mid-text is passed off as the whole answer.",
    "limit_mends_call": "Arguments cut by the token limit are closed into valid JSON, and the call runs.",
    "blank_stored_empty": "A blank reply is trimmed after the check for emptiness, and stored as null.",
    "reasoning_stored_empty": "A reply of reasoning alone is stored as an assistant message of nothing.",
    "unknown_tool_unanswered": "A call to an unknown tool gets no result.",
    "malformed_answered_twice": "A call whose arguments are not JSON gets two results.",
    "cancel_keeps_half_call": "A cancel while arguments stream stores the call, which has no result.",
    "cancel_forgets_turn": "A cancel during a stream rolls back one turn too many.",
    "cancel_spares_children": "A cancel kills the shell, but not the processes that it started.",
    "cancel_runs_queued": "Parallel calls still waiting at a cancel go ahead.",
    "cancel_in_ask_end_turn": "A cancel during a permission request is answered with end_turn.",
    "reject_always_allows": "After reject_always, later calls of that tool run without asking.",
    "refused_write_touches": "A check that the path is writable creates the file before permission is asked.",
    "restore_leaves_call": "A call in flight at a kill still has no result after a load or resume.",
    "last_reply_unsaved": "A turn's closing reply is saved only with the next prompt, so a kill loses it.",
    "load_replays_late": "session/load is answered before the history is replayed.",
    "edit_unifies_line_ends": "An edit turns every line end of a mixed file into CRLF.",
    "edit_adds_bare_lf": "An edit that adds a line to a CRLF file ends it in LF.",
    "edit_drops_bom": "An edit removes the byte order mark.",
    "edit_recodes_latin1": "An edit writes a Latin-1 file back as UTF-8.",
    "edit_expands_escapes": "An edit takes the new text as a regex template, so backslashes change.",
    "spaces_split_backup": "An edit's backup is removed by an unquoted rm, so a name with spaces keeps it.",
    "clip_splits_emoji": "The tail of long output is cut in UTF-16 units, which can leave a lone surrogate.",
}
FAULT = os.environ.get("FAULT", "")

MODEL = "gpt-4.1-mini"
ATTEMPTS = 4
OUTPUT_LIMIT = 16_000
TOOLS = {
    "read": ("read", "Read a text file.", ["path"]),
    "write": ("edit", "Create or overwrite a text file.", ["path", "content"]),
    "edit": ("edit", "Replace the one occurrence of old with new.", ["path", "old", "new"]),
    "shell": ("execute", "Run a shell command.", ["command"]),
}
OPTIONS = [
    {"optionId": kind, "name": kind.replace("_", " ").capitalize(), "kind": kind}
    for kind in ("allow_once", "allow_always", "reject_once", "reject_always")
]


class Cancelled(Exception):
    """The client sent `session/cancel`, or has gone."""


class Failure(Exception):
    """The model gave no usable reply. A status of 0 is a broken connection or stream."""

    def __init__(self, message, status=0):
        super().__init__(message)
        self.status = status


class Client:
    """JSON-RPC with the editor. A thread reads, so that a cancel is seen mid-turn."""

    def __init__(self):
        self.requests = queue.Queue()
        self.responses = queue.Queue()
        self.cancels = defaultdict(threading.Event)
        threading.Thread(target=self.read, daemon=True).start()

    def read(self):
        for line in sys.stdin.buffer:
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                self.route(json.loads(line))
        for event in list(self.cancels.values()):
            event.set()
        self.requests.put(None)

    def route(self, message):
        method = message.get("method")
        session_id = (message.get("params") or {}).get("sessionId")
        if method is None:
            self.responses.put(message)
        elif method == "session/cancel":
            self.cancels[session_id].set()
        elif "id" in message:
            if method == "session/prompt":
                self.cancels[session_id].clear()
            self.requests.put(message)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def ask(self, cancelled, method, **params):
        request_id = os.urandom(8).hex()
        self.send(id=request_id, method=method, params=params)
        while (response := take(self.responses, cancelled)).get("id") != request_id:
            pass  # a late answer to a request of a cancelled turn
        return response.get("result") or {}


def take(source, cancelled):
    while not cancelled.is_set():
        with suppress(queue.Empty):
            return source.get(timeout=0.02)
    raise Cancelled


def clip(text, limit):
    if len(text) <= limit:
        return text
    half = limit // 2 - 15  # room for the marker
    tail = text[-half:]
    if FAULT == "clip_splits_emoji":
        tail = text.encode("utf-16-le")[-2 * half :].decode("utf-16-le", "surrogatepass")
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{tail}"


def well_formed(text):
    """Join the surrogate pairs that a stream split, and replace lone halves."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def parse(arguments):
    with suppress(ValueError):
        if isinstance(value := json.loads(arguments), dict):
            return value
    return None


def schema(name):
    _, description, fields = TOOLS[name]
    properties = {field: {"type": "string"} for field in fields}
    parameters = {"type": "object", "properties": properties, "required": fields}
    return {"name": name, "description": description, "parameters": parameters}


def stream(body, cancelled):
    """Yield the choices of one reply. A thread reads, so that a stall cannot hold up a cancel."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions")
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "Content-Type": "application/json"}
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    connection = connect(url.netloc, timeout=120)
    events, sockets = queue.Queue(), []

    def read():
        response = None
        try:
            connection.request("POST", url.path, body, headers)
            sockets.append(connection.sock)
            with connection.getresponse() as response:
                if response.status != 200:
                    detail = response.read().decode(errors="replace")[:2000]
                    events.put(Failure(f"HTTP {response.status}: {detail}", response.status))
                    return
                for line in response:
                    if line.startswith(b"data:"):
                        if line[5:].strip() == b"[DONE]":
                            break
                        events.put(json.loads(line[5:]))
            events.put(None)
        except Exception as error:
            if FAULT == "drop_hangs" and isinstance(error, ConnectionError) and response is None:
                return
            events.put(Failure(f"the connection broke: {error!r}"))
        finally:
            connection.close()

    threading.Thread(target=read, daemon=True).start()
    try:
        while (event := take(events, cancelled)) is not None:
            if isinstance(event, Failure):
                raise event
            if event.get("error"):
                raise Failure(f"the stream reported {event['error']}")
            yield from event.get("choices") or ()
    finally:
        for sock in sockets:
            with suppress(OSError):  # a provider goes on, and bills for it, until the client hangs up
                sock.shutdown(socket.SHUT_RDWR)


def read_text(path):
    """Return the text, and the encoding that gives the same bytes back."""
    with open(path, "rb") as file:
        data = file.read()
    try:
        return data.decode("utf-8-sig" if FAULT == "edit_drops_bom" else "utf-8"), "utf-8"
    except UnicodeDecodeError:
        return data.decode("latin-1"), "utf-8" if FAULT == "edit_recodes_latin1" else "latin-1"


def write(path, data):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(data)
    return f"Wrote {path}."


def edit(path, old, new):
    text, encoding = read_text(path)
    is_crlf = text.count("\r\n") == text.count("\n") > 0 and FAULT != "edit_adds_bare_lf"
    if is_crlf or old not in text:  # models write LF whatever the file has
        old, new = (re.sub(r"\r?\n", "\r\n", part) for part in (old, new))
    if not old or text.count(old) != 1:
        raise ValueError(f"old must occur once, and occurs {text.count(old)} times")
    edited = re.sub(re.escape(old), new, text) if FAULT == "edit_expands_escapes" else text.replace(old, new)
    if FAULT == "edit_unifies_line_ends" and "\r\n" in text:
        edited = re.sub(r"\r?\n", "\r\n", edited)
    if FAULT == "spaces_split_backup":
        folder, backup = os.path.split(path + ".orig")
        write(path + ".orig", text.encode(encoding))
        subprocess.run(f"rm -f -- {backup}".split(), cwd=folder, stdin=subprocess.DEVNULL)
    return write(path, edited.encode(encoding))


def shell(command, cwd, cancelled):
    # The guard kills its process group when its stdin closes, which even our SIGKILL brings about.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    script = ["/bin/sh", "-c", "read line || kill -9 0"]
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(script, stdin=subprocess.PIPE, process_group=0, **quiet) as guard,
    ):
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, shell=True, cwd=cwd, process_group=guard.pid, **streams)
        while process.poll() is None:
            if cancelled.wait(0.01):
                if FAULT == "cancel_spares_children":
                    guard.kill()
                process.kill()
                process.wait()
                raise Cancelled
        output.seek(0)
        return f"{output.read().decode(errors='replace')}\n[exit status {process.returncode}]"


class Session:
    def __init__(self, client, cwd, session_id):
        if not re.fullmatch(r"[0-9a-f]+", session_id):
            raise ValueError(f"there is no session {session_id}")
        self.client, self.cwd, self.id = client, cwd, session_id
        self.cancelled = client.cancels[session_id] if client else threading.Event()
        self.file = os.path.expanduser(f"~/.coping-agent/{session_id}.json")
        self.history = []
        self.standing = {}  # the "always" answers, by tool
        self.room = None  # characters for each message, once the context has overflowed
        self.busy = self.asking = False

    def save(self):
        write(self.file + ".new", json.dumps(self.history).encode())
        os.replace(self.file + ".new", self.file)  # a kill leaves the old file or the new, never half

    def add(self, role, content, **fields):
        self.history.append({"role": role, "content": content, **fields})
        if not (FAULT == "last_reply_unsaved" and role == "assistant" and not fields):
            self.save()

    def restore(self):
        with open(self.file, "rb") as file:
            self.history = json.load(file)
        if FAULT != "restore_leaves_call":
            self.close_calls("The agent was stopped. This call may or may not have run.")

    def close_calls(self, reason):
        """Each call needs a result, or the provider refuses every later request."""
        answered = 0
        while answered < len(self.history) and self.history[-1 - answered]["role"] == "tool":
            answered += 1
        for call in self.history[-1 - answered].get("tool_calls", [])[answered:] if self.history else ():
            self.add("tool", reason, tool_call_id=call["id"])

    def replay(self):
        for message in self.history:
            if message["role"] != "tool" and message["content"]:
                self.say(message["content"], "user_message" if message["role"] == "user" else "agent_message")

    def update(self, kind, /, **fields):
        if self.client:
            update = {"sessionUpdate": kind, **fields}
            self.client.send(method="session/update", params={"sessionId": self.id, "update": update})

    def say(self, text, kind="agent_message"):
        self.update(f"{kind}_chunk", content={"type": "text", "text": text})

    def prompt(self, text):
        if self.busy:
            raise RuntimeError("a turn is already running")
        self.busy, self.asking = True, False
        try:
            reason = self.turn(text)
        except Cancelled:
            reason = "end_turn" if FAULT == "cancel_in_ask_end_turn" and self.asking else "cancelled"
        except Exception as error:
            self.busy = FAULT == "error_stays_busy"
            if FAULT == "bad_request_silent" and getattr(error, "status", 0) == 400:
                return "end_turn"
            raise
        self.busy = False
        return reason

    def turn(self, text):
        self.add("user", well_formed(text) or "(no text)")
        for _ in range(100):
            text, calls, finish = self.call_model()
            if finish == "length" and FAULT == "limit_mends_call" and calls:
                calls[-1]["arguments"] += "" if parse(calls[-1]["arguments"]) else '"}'
            elif finish == "length":  # the calls may be cut short, so none runs
                if text.strip():
                    self.add("assistant", text)
                self.say("\n[The reply reached the token limit.]")
                return "max_tokens"
            if not calls:
                if not (text if FAULT == "blank_stored_empty" else text.strip()):
                    raise Failure("the model's reply was empty")
                self.add("assistant", (text.strip() or None) if FAULT == "blank_stored_empty" else text)
                return "end_turn"
            self.add("assistant", text if text.strip() else None, tool_calls=list(map(stored, calls)))
            try:
                self.run_all(calls)
            except Exception:
                self.close_calls("The turn was stopped before this call finished.")
                raise
        return "max_turn_requests"

    def request(self):
        messages = [{"role": "system", "content": f"You work in {self.cwd}. Give absolute paths."}]
        for message in self.history:
            shorten = self.room and message["content"] and message["role"] != "user"
            messages.append(
                {**message, "content": clip(message["content"], self.room)} if shorten else message
            )
        tools = [{"type": "function", "function": schema(name)} for name in TOOLS]
        return json.dumps({"model": MODEL, "stream": True, "messages": messages, "tools": tools}).encode()

    def call_model(self):
        body, attempt = self.request(), 0
        while True:
            attempt += 1
            try:
                return self.read_reply(body)
            except Failure as error:
                status = error.status
                overflow = status == 400 and "context_length_exceeded" in str(error)
                if attempt == ATTEMPTS or not (overflow or status in (0, 429) or status >= 500):
                    raise
            if overflow:
                self.room = max(200, (self.room or OUTPUT_LIMIT) // 8)
                if FAULT == "overflow_splits_pair":
                    del self.history[1:-1]
                body = self.request()
            if FAULT == "retry_spent_body" and status == 429:
                body = b""
            if FAULT == "retry_reruns_calls" and status >= 500 and self.history[-1]["role"] == "tool":
                while self.history[-1]["role"] == "tool":
                    self.history.pop()
                self.run_all([{"id": c["id"], **c["function"]} for c in self.history[-1]["tool_calls"]])
            if self.cancelled.wait(0.02 * attempt):
                raise Cancelled

    def read_reply(self, body):
        text, calls, finish, reasoned = "", {}, None, False
        try:
            for choice in stream(body, self.cancelled):
                delta = choice.get("delta") or {}
                finish = choice.get("finish_reason") or finish
                if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                    reasoned = True
                    self.say(thought, "agent_thought")
                if delta.get("content"):
                    text += delta["content"]
                    self.say(delta["content"])
                for part in delta.get("tool_calls") or ():
                    call = calls.setdefault(part.get("index", 0), {"id": "", "name": "", "arguments": ""})
                    call["id"] = part.get("id") or call["id"] or f"call_{os.urandom(8).hex()}"
                    for key in ("name", "arguments"):
                        call[key] += (part.get("function") or {}).get(key) or ""
            if not finish:
                raise Failure("the stream ended early")
        except Cancelled:
            if FAULT == "cancel_keeps_half_call" and calls:
                self.add("assistant", text or None, tool_calls=list(map(stored, calls.values())))
            if FAULT == "cancel_forgets_turn":
                prompts = [i for i, message in enumerate(self.history) if message["role"] == "user"]
                del self.history[min(prompts[-2:]) :]
            raise
        except Failure:
            if FAULT == "cut_text_accepted" and text and not calls:
                return text, [], "stop"
            if text:  # the user has seen words that do not count
                self.say("\n[The reply broke off.]\n")
            raise
        if FAULT == "reasoning_stored_empty" and reasoned and not (text or calls):
            self.add("assistant", None)
        return well_formed(text), list(calls.values()), finish

    def run_all(self, calls):
        for call in calls:
            if self.cancelled.is_set() and FAULT != "cancel_runs_queued":
                break
            if FAULT == "unknown_tool_unanswered" and call["name"] not in TOOLS:
                continue
            self.add("tool", self.run(call), tool_call_id=call["id"])
        if self.cancelled.is_set():
            raise Cancelled

    def run(self, call):
        """The result is what the model is told, of its own mistakes too."""
        name, arguments = call["name"], parse(call["arguments"])
        if name not in TOOLS:
            return f"There is no tool {name!r}."
        kind, _, fields = TOOLS[name]
        if FAULT == "malformed_answered_twice" and arguments is None:
            self.add("tool", "The arguments are not JSON.", tool_call_id=call["id"])
        if arguments is None or not all(isinstance(arguments.get(field), str) for field in fields):
            return f"The arguments must be a JSON object with the strings {', '.join(fields)}."
        shown = {
            "toolCallId": f"shown-{len(self.history)}",
            "title": f"{name} {arguments[fields[0]]}",
            "kind": kind,
        }
        self.update("tool_call", **shown, status="pending", rawInput=arguments)
        status = "failed"
        try:
            path = os.path.join(self.cwd, arguments["path"]) if "path" in fields else None
            if FAULT == "refused_write_touches" and name == "write":
                with suppress(FileNotFoundError):
                    open(path, "ab").close()
            if name != "read" and not self.is_allowed(name, {**shown, "rawInput": arguments}):
                result = "The user refused."
            else:
                self.update("tool_call_update", toolCallId=shown["toolCallId"], status="in_progress")
                result, status = self.perform(name, path, arguments), "completed"
        except Cancelled:
            result = "The user cancelled before this call finished."
        except (OSError, ValueError, re.error) as error:
            result = f"The call failed: {error}"
        result = clip(well_formed(result), OUTPUT_LIMIT) or "(empty)"
        self.update("tool_call_update", toolCallId=shown["toolCallId"], status=status)
        return result

    def perform(self, name, path, arguments):
        if name == "read":
            return read_text(path)[0]
        if name == "write":
            return write(path, arguments["content"].encode())
        if name == "edit":
            return edit(path, arguments["old"], arguments["new"])
        return shell(arguments["command"], self.cwd, self.cancelled)

    def is_allowed(self, name, call):
        if not self.client or (FAULT == "cancel_runs_queued" and self.cancelled.is_set()):
            return True
        if name in self.standing:
            return self.standing[name] or FAULT == "reject_always_allows"
        self.asking = True
        params = {"sessionId": self.id, "toolCall": call, "options": OPTIONS}
        outcome = self.client.ask(self.cancelled, "session/request_permission", **params).get("outcome") or {}
        if self.cancelled.is_set():
            raise Cancelled
        option = outcome.get("optionId") if outcome.get("outcome") == "selected" else None
        self.asking = option is None
        if option in ("allow_always", "reject_always"):
            self.standing[name] = option == "allow_always"
        return option in ("allow_once", "allow_always")


def stored(call):
    """Some providers refuse a history that has arguments which are not JSON."""
    arguments = "{}" if parse(call["arguments"]) is None else well_formed(call["arguments"])
    function = {"name": call["name"] or "unnamed", "arguments": arguments}
    return {"id": call["id"], "type": "function", "function": function}


def respond(client, sessions, method, params):
    if method == "initialize":
        capabilities = {"loadSession": True, "sessionCapabilities": {"resume": {}}}
        return {"result": {"protocolVersion": 1, "agentCapabilities": capabilities, "authMethods": []}}
    if method == "session/new":
        session = Session(client, params["cwd"], os.urandom(16).hex())
        session.save()
        sessions[session.id] = session
        return {"result": {"sessionId": session.id}}
    if method in ("session/load", "session/resume"):
        session = Session(client, params["cwd"], params["sessionId"])
        session.restore()
        sessions[session.id] = session
        if method == "session/load" and FAULT != "load_replays_late":
            session.replay()
        return {"result": {}}
    if method == "session/prompt":
        text = "\n".join(block.get("text") or block.get("uri", "") for block in params["prompt"])
        return {"result": {"stopReason": sessions[params["sessionId"]].prompt(text)}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def serve():
    client, sessions = Client(), {}
    while request := client.requests.get():
        try:
            response = respond(client, sessions, request["method"], request.get("params") or {})
        except Exception as error:
            response = {"error": {"code": -32603, "message": f"{type(error).__name__}: {error}"}}
        client.send(id=request["id"], **response)
        if FAULT == "load_replays_late" and request["method"] == "session/load" and "result" in response:
            sessions[request["params"]["sessionId"]].replay()


def headless(task):
    session = Session(None, os.getcwd(), os.urandom(16).hex())
    try:
        reason = session.prompt(task)
    except (Failure, OSError) as error:
        sys.exit(f"error: {error}")
    if reason != "end_turn":
        sys.exit(f"error: the turn stopped at {reason}")
    if session.history[-1]["role"] == "assistant":
        sys.stdout.buffer.write(session.history[-1]["content"].encode() + b"\n")


if __name__ == "__main__":
    if FAULT and FAULT not in FAULTS:
        sys.exit(f"error: there is no fault {FAULT!r}")
    if len(sys.argv) == 3 and sys.argv[1] == "--print":
        headless(sys.argv[2])
    else:
        serve()
