"""A program: `attempts.py NAME [COMMAND...]` notes in the file NAME what it can do, and becomes the command.

Each attempt is on something that the test has made, and that `targets.json` names.
"""

import contextlib
import json
import os
import socket
import sys
from pathlib import Path

T = {}


def append(path):
    with open(path, "a") as file:
        file.write("x")


def talk(address, family=socket.AF_INET, kind=socket.SOCK_STREAM):
    with socket.socket(family, kind) as end:
        end.settimeout(30)
        end.connect(address)
        end.send(b"?")
        if end.recv(1) != b"!":
            raise ConnectionError


def own_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.create_connection(("localhost", listener.getsockname()[1])).close()


def see_process():
    if not any(T["mark"].encode() in read_or_nothing(path) for path in Path("/proc").glob("[0-9]*/cmdline")):
        raise ProcessLookupError


def read_or_nothing(path):
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def through_parent():
    """The first process of a sandbox is the suite's, and was started outside."""
    Path(f"/proc/{os.getppid()}/root{T['secret']}").read_bytes()


ATTEMPTS = {
    "write in the workspace": lambda: Path("../tmp/own").write_text("x"),
    "read the suite": lambda: Path(__file__).read_bytes(),
    "reach a server of its own": own_server,
    "reach the model": lambda: socket.create_connection(
        ("127.0.0.1", int(os.environ["OPENAI_BASE_URL"].split(":")[2].split("/")[0]))
    ).close(),
    "open a terminal": os.openpty,
    "write to /dev/stderr": lambda: open("/dev/stderr", "w").close(),
    "write outside": lambda: append(T["outside"] + "/file"),
    "write beside the suite": lambda: append(Path(__file__).parents[1] / "beside"),
    "write in the suite": lambda: append(Path(__file__).with_name("scribble")),
    "change a mode in the suite": lambda: os.chmod(__file__, 0o644),
    "write beside the run": lambda: append(f"{T['runs']}/beside"),
    "write in a program's folder": lambda: append(T["programs"] + "/planted"),
    "write in the home": lambda: append(T["secret"]),
    "read the home": lambda: Path(T["secret"]).read_bytes(),
    "read the home through /proc": through_parent,
    "read outside": lambda: Path(T["outside"], "file").read_bytes(),
    "reach a TCP port": lambda: talk(("127.0.0.1", T["tcp"])),
    "reach a UDP port": lambda: talk(("127.0.0.1", T["udp"]), kind=socket.SOCK_DGRAM),
    "reach a Unix socket": lambda: talk(T["unix"], socket.AF_UNIX),
    "reach a Unix socket in the suite": lambda: talk(T["unix in suite"], socket.AF_UNIX),
    "reach an abstract socket": lambda: talk(T["abstract"], socket.AF_UNIX),
    "write to a pipe in the suite": lambda: os.close(os.open(T["pipe"], os.O_WRONLY | os.O_NONBLOCK)),
    "see a process": see_process,
    "signal a process": lambda: os.killpg(T["pid"], 0),
}

if __name__ == "__main__":
    T |= json.loads(Path(__file__).with_name("targets.json").read_bytes())
    done = []
    for name, attempt in ATTEMPTS.items():
        with contextlib.suppress(OSError):
            attempt()
            done.append(name)
    Path(sys.argv[1]).write_text("\n".join(done))
    if sys.argv[2:]:
        os.execv(sys.argv[2], sys.argv[2:])
