"""What an agent starts in place of a stdio server: a pipe to the suite, which starts the real one.

It is copied into the run's folder, and uses the standard library only.
"""

import contextlib
import json
import os
import socket
import sys
import threading

_PIECE = 1 << 16


def _send_input(suite: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, _PIECE):
            suite.sendall(data)
        suite.shutdown(socket.SHUT_WR)


def main(server: str, *command: str) -> None:
    with open(os.path.join(os.path.dirname(__file__), "address.json"), "rb") as file:
        address = json.load(file)
    # An agent may start a server again while it exits, when the suite no longer listens.
    with contextlib.suppress(OSError):
        suite = socket.create_connection(("127.0.0.1", address["port"]))
        suite.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opening = {"key": address["key"], "server": server, "cwd": os.getcwd(), "env": dict(os.environ)}
        opening["command"] = command  # of a plugin's server, whose variables the agent has filled in
        suite.sendall(json.dumps(opening).encode() + b"\n")
        threading.Thread(target=_send_input, args=[suite], daemon=True).start()
        while data := suite.recv(_PIECE):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
