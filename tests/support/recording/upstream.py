"""A provider on loopback. Each call is answered by the next step of the plan whose name it mentions."""

import contextlib
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.recording import shapes

PATIENCE = 120  # seconds; reached only when a test has already gone wrong
_PATHS = {"/chat/completions": "chat", "/messages": "messages", "/responses": "responses", "ontent": "gemini"}


class Call(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.text = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.body = json.loads(self.text or "{}")
        self.close_connection = True
        with contextlib.suppress(ConnectionError):
            self.server.step_for(self)(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass

    @property
    def streamed(self):
        return self.body.get("stream") or "alt=sse" in self.path

    def shaped(self, *parts, call=None):
        """The reply's frames, or its body as one."""
        wire = next(wire for end, wire in _PATHS.items() if self.path.partition("?")[0].endswith(end))
        frames, body = shapes.WIRES[wire](parts, call)
        return frames if self.streamed else [json.dumps(body).encode()]

    def start(self, status=200, headers=None):
        kind = "text/event-stream" if status == 200 and self.streamed else "application/json"
        self.send_response(status)
        for name, value in {"content-type": kind, "transfer-encoding": "chunked", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()

    def write(self, *pieces):
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))

    def end(self):
        self.write(b"")

    def answer(self, pieces, status=200, headers=None):
        self.start(status, headers)
        self.write(*pieces)
        self.end()

    def stall(self):
        """Keep the body open until the other side closes."""
        self.rfile.read(1)


def say(*parts, headers=None):
    return lambda call: call.answer(call.shaped(*parts), headers=headers)


def run(command, call_id="call_7Qm"):
    return lambda call: call.answer(call.shaped(call=shapes.Call({"command": command}, call_id)))


def send(*pieces, status=200, headers=None):
    """Exactly these bytes."""
    return lambda call: call.answer(pieces, status, headers)


def refuse(status, message, headers=None):
    return lambda call: call.answer([json.dumps({"error": {"message": message}}).encode()], status, headers)


class Upstream(ThreadingHTTPServer):
    """A plan named by the empty string takes every call that no other does."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Call)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.follow({})

    def follow(self, plans):
        self.plans = plans
        self.calls = defaultdict(list)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def step_for(self, call):
        name = max((name for name in self.plans if name in (call.text or call.path)), key=len, default="")
        self.calls[name].append(call)
        steps = self.plans.get(name, [])[len(self.calls[name]) - 1 :]
        return steps[0] if steps else refuse(400, "This call is not in the plan.")
