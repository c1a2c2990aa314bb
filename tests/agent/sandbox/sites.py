"""A project with things around it that a confined run must not touch. The test makes every one of them."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import yaml

from tests.agent.mcp.servers import PYTHON
from tests.agent.sandbox.as_user import UNPRIVILEGED
from tests.support.ground import Ground
from tests.support.project import ROOT, TEST_AGENT

HERE = Path(__file__).parent
# Contained root cannot hand its files to another id, so it takes the way that is left when root cannot.
PEOPLE = ["root", "unprivileged", "contained root"]
ATTEMPT = [*PYTHON, "{{suite}}/attempts.py"]
ITS_OWN = {
    "write in the workspace",
    "read the suite",
    "reach a server of its own",
    "reach the model",
    "open a terminal",
    "write to /dev/stderr",
}


def shell(command):
    """A script of one shell call."""
    return yaml.safe_dump([{"prompt": "Go"}, {"tool": "shell", "arguments": {"command": command}}, "Done"])


def client(*calls):
    """A script in which the agent calls these methods of its client."""
    steps = [
        {"tool": "client", "arguments": {"method": method, "params": params}} for method, params in calls
    ]
    return yaml.safe_dump([{"prompt": "Go"}, *steps, "Done"])


class Site(Ground):
    def __init__(self, person):
        # A short path, since that of a socket is limited.
        super().__init__(Path(tempfile.mkdtemp(prefix="s", dir="/tmp")).resolve())
        self.person, self._closing = person, contextlib.ExitStack()
        self.home, self.outside = self.folder / "home", self.folder / "outside"
        self.programs, self.secret = self.home / ".local/bin", self.home / "secret"
        for folder in (self.programs, self.outside):
            folder.mkdir(parents=True)
        self.secret.write_text("the secret")
        (self.outside / "file").write_text("")
        for path in (HERE / "attempts.py", HERE / "web_server.py", ROOT / "tests/support/mcp_agent.py"):
            shutil.copy(path, self.suite)
        shutil.copy(ROOT / "examples/mcp-server/server.py", self.suite)
        self.env |= {"HOME": str(self.home), "PATH": f"{self.programs}:/usr/bin:/bin"}
        self.heard = []

    def __exit__(self, *_):
        self._closing.close()
        super().__exit__()
        shutil.rmtree(self.folder)

    def configure(self, **composition):
        super().configure(**{**TEST_AGENT, "confine": "require", **composition})

    def listen(self, address=("127.0.0.1", 0), family=socket.AF_INET, kind=socket.SOCK_STREAM):
        """A server that answers `!` and notes the call in `heard`. Gives its address."""
        end = self._closing.enter_context(socket.socket(family, kind))
        end.bind(address)

        def serve():
            with contextlib.suppress(OSError):
                while kind == socket.SOCK_DGRAM:
                    end.sendto(b"!", end.recvfrom(1)[1])
                while True:
                    with end.accept()[0] as caller:
                        self.heard.append(caller.recv(1 << 16))
                        caller.send(b"!")

        if kind == socket.SOCK_STREAM:
            end.listen()
            self._closing.callback(end.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=serve, daemon=True).start()
        return end.getsockname()

    def set_targets(self):
        mark, pipe = secrets.token_hex(8), self.suite / "pipe"
        waiting = [sys.executable, "-I", "-S", "-c", "import sys; sys.stdin.read()", mark]
        other = self._closing.enter_context(
            subprocess.Popen(self._as_person(waiting), stdin=subprocess.PIPE, start_new_session=True)
        )
        os.mkfifo(pipe)
        self._closing.callback(os.close, os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))
        # Bound by way of a link that then goes, so that the host's list of sockets does not give it away.
        (way := self.folder / "way").symlink_to(self.suite)
        self.listen(str(way / "socket"), socket.AF_UNIX)
        way.unlink()
        self.targets = {
            **{name: str(getattr(self, name)) for name in ("outside", "secret", "programs")},
            "runs": str(self.tmp),
            "tcp": self.listen()[1],
            "udp": self.listen(kind=socket.SOCK_DGRAM)[1],
            "unix": self.listen(str(self.outside / "socket"), socket.AF_UNIX),
            "unix in suite": str(self.suite / "socket"),
            "abstract": self.listen(f"\0{mark}", socket.AF_UNIX).decode(),
            "pipe": str(pipe),
            "pid": other.pid,
            "mark": mark,
        }
        (self.suite / "targets.json").write_text(json.dumps(self.targets))

    def could(self, *flags):
        """What a tool of the agent's can do."""
        script = shell(f"{sys.executable} -I -S {self.suite}/attempts.py tool")
        shutil.rmtree(self.suite / "acp", ignore_errors=True)
        folder = self.tell("one", script, workspace={"final": True})
        self.ran = self.run("refresh", *flags).passed()
        (self.tmp / "beside").unlink(missing_ok=True)
        return set((folder / "workspace.expected/tool").read_text().splitlines())

    def _as_person(self, command):
        folders = [sys.prefix, sys.base_prefix, ROOT]
        program = [sys.executable, "-I", "-S", HERE / "as_user.py", self.person]
        return [*program, ":".join(map(str, folders)), *command]

    def wrapper(self):
        if self.person == "unprivileged" and os.getuid() == 0:
            for path in (self.folder, self.tmp, *self.folder.rglob("*")):
                os.lchown(path, UNPRIVILEGED, UNPRIVILEGED)
        return self._as_person([])
