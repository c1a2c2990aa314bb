"""The least that any tool must do for a scenario: serve the model, start dsh and drive the turn.

It checks nothing, compares nothing and leaves its folders for the caller to remove.
Usage: floor.py DSH CACHE FOLDER AGENTS PARALLEL SESSIONS, where each agent serves that many sessions.
"""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

_CALL = {"type": "tool_use", "id": "call_1", "name": "bash", "input": {}}
_ARGUMENTS = json.dumps({"command": "echo item", "description": "Print a word"})


class _Model(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        answered = b'"tool_result"' in self.rfile.read(int(self.headers["content-length"]))
        block = {"type": "text", "text": ""} if answered else _CALL
        text = {"type": "text_delta", "text": "Printed."}
        delta = text if answered else {"type": "input_json_delta", "partial_json": _ARGUMENTS}
        stop = {"stop_reason": "end_turn" if answered else "tool_use"}
        events: dict[str, dict[str, Any]] = {
            "message_start": {"message": {"usage": {"input_tokens": 1}}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_delta": {"index": 0, "delta": delta},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": stop, "usage": {"output_tokens": 1}},
            "message_stop": {},
        }
        frames = (
            f"event: {kind}\ndata: {json.dumps({'type': kind, **rest})}\n\n" for kind, rest in events.items()
        )
        self.wfile.write(
            b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + "".join(frames).encode()
        )


def _launch(dsh: str, cache: str, folder: Path, port: int) -> "subprocess.Popen[bytes]":
    for part in ("cwd", "home", "tmp"):
        (folder / part).mkdir(parents=True)
    off = ("session-telemetry-otel", "session-log-deepseek", "plugin-package-inventory-deepseek")
    logs = {
        "id": "session-persistence-jsonl",
        "config": {"root": str(folder / "logs"), "compression": "none"},
    }
    (folder / "patch.yml").write_text(json.dumps([logs, *({"id": row, "disabled": True} for row in off)]))
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "DSH_HOME": str(folder / "home/.dsh"),
        "DSH_PERMISSION_MODE": "danger-full-access",
        "DSH_TELEMETRY_DISABLED": "1",
        "PKG_NATIVE_CACHE_PATH": cache,  # as the preset does; else each start unpacks 83 MB
        "DEEPSEEK_BASE_URL": f"http://127.0.0.1:{port}",
        "DEEPSEEK_API_KEY": "none",
    }
    argv = [dsh, "--profile", "acp", "--patch", str(folder / "patch.yml")]
    return subprocess.Popen(argv, cwd=folder / "cwd", env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def _serve(dsh: str, cache: str, folder: Path, port: int, sessions: int) -> None:
    with _launch(dsh, cache, folder, port) as agent:

        def call(method: str, **params: object) -> Any:
            assert agent.stdin and agent.stdout  # noqa: PT018
            frame = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            agent.stdin.write(json.dumps(frame).encode() + b"\n")
            agent.stdin.flush()
            return next(f for f in map(json.loads, agent.stdout) if f.get("id") == method)["result"]

        call("initialize", protocolVersion=1, clientCapabilities={})
        for _ in range(sessions):
            session = call("session/new", cwd=str(folder / "cwd"), mcpServers=[])["sessionId"]
            call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Print item"}])
            if sessions > 1:
                call("session/close", sessionId=session)
        agent.communicate()


def main(dsh: str, cache: str, folder: str, count: str, parallel: str, sessions: str) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    folders = [Path(folder, str(number)) for number in range(int(count))]
    with ThreadPoolExecutor(int(parallel)) as pool:
        list(pool.map(lambda own: _serve(dsh, cache, own, server.server_port, int(sessions)), folders))


if __name__ == "__main__":
    main(*sys.argv[1:])
