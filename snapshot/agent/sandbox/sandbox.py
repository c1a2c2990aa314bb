"""The suite's end of a sandbox: making it, starting processes in it, and ending it with all of them."""

import asyncio
import contextlib
import errno
import marshal
import os
import select
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import psutil

from snapshot.agent.sandbox import builder, sandbox_init, view
from snapshot.agent.sandbox.loopback import Loopback
from snapshot.agent.sandbox.sandbox_process import SandboxProcess, SandboxTransport
from snapshot.base import cache
from snapshot.base.errors import AgentError, os_problem

# Not ordinary words, so that the evidence has a token wherever an agent tells the model of them.
HOSTNAME, USER = "snapshot-host", "snapshot-user"
_TIMEOUT = 30  # seconds


class SandboxError(AgentError):
    """The sandbox could not be made, or no longer answers."""


def _pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    ours.settimeout(_TIMEOUT)
    return ours, theirs


def _receive(channel: socket.socket) -> tuple[int, int]:
    """The sender's id on the host, and any descriptor that it sent. Raises the error that it reports."""
    try:
        said, extras, _, _ = channel.recvmsg(16, 256, socket.MSG_CMSG_CLOEXEC)
        number = int(said)
    except (OSError, ValueError):
        raise SandboxError("the confined run's first process is gone, or does not answer") from None
    if number:
        raise OSError(number, os.strerror(number))
    first = {kind: struct.unpack_from("i", data)[0] for _, kind, data in extras}
    return first[socket.SCM_CREDENTIALS], first.get(socket.SCM_RIGHTS, -1)


class Sandbox:
    """`folder` is the run's, and the only one that it can change unless `write` names more."""

    def __init__(
        self,
        folder: Path,
        read: Iterable[str],
        write: Iterable[str] = (),
        hostname: str = HOSTNAME,
        user: str = USER,
        first_cache: Path | None = None,  # in place of the shared one
    ) -> None:
        layers = view.layers(read, write, folder, hostname, user, first_cache or cache.shared())
        self._control, theirs = _pair()
        self._init: psutil.Process | None = None
        with theirs:
            self._builder = subprocess.Popen(
                [sys.executable, "-I", "-S", builder.__file__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd="/",
                # Some builds of Python cannot start without it.
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        assert self._builder.stdin
        assert self._builder.stdout
        with self._builder.stdout as output:
            try:
                with contextlib.suppress(BrokenPipeError), self._builder.stdin as pipe:
                    pipe.write(marshal.dumps((layers, str(folder), hostname)))
                first, self._guarded = _receive(self._control)
                self._init = psutil.Process(first)
            except SandboxError:
                self.close()
                os.set_blocking(output.fileno(), False)
                why = (output.read() or b"no answer").decode(errors="replace").strip()
                raise SandboxError(why.rpartition("\n")[2], "Check `allow` in suite.yml.") from None
        self.network = Loopback(self._socket, Path(f"/proc/{self._builder.pid}/net/tcp"))
        # The run's folder, by a way on which the kernel follows no link.
        self.guarded = Path(f"/proc/self/fd/{self._guarded}")
        self.own_pids = {self._builder.pid, first}  # its processes that are not the run's

    def _socket(self, family: int) -> socket.socket:
        self._control.send(sandbox_init.IPV4 if family == socket.AF_INET else sandbox_init.IPV6)
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, _receive(self._control)[1])

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, pipes: Sequence[int]
    ) -> SandboxProcess:
        """`argv` begins with a path. `pipes` are its stdin, stdout and stderr."""
        umask = os.umask(0)
        os.umask(umask)
        words, table = list(map(os.fsencode, argv)), {os.fsencode(k): os.fsencode(v) for k, v in env.items()}
        ours, theirs = _pair()
        try:
            with theirs, open(os.memfd_create("command"), "wb", buffering=0) as command:
                command.write(marshal.dumps((words, table, bytes(cwd), umask)))
                socket.send_fds(
                    self._control, [sandbox_init.START], [theirs.fileno(), command.fileno(), *pipes]
                )
            confined = SandboxProcess(_receive(ours)[0], ours)
            _receive(ours)
        except BaseException:
            ours.close()
            raise
        return confined

    async def start(
        self,
        protocol: asyncio.SubprocessProtocol,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: Path,
        stdin: int = subprocess.PIPE,
        stderr: int = subprocess.PIPE,
    ) -> None:
        """As asyncio's `subprocess_exec`. `stdin` may be DEVNULL, and `stderr` STDOUT."""
        await SandboxTransport.open(protocol, lambda pipes: self.spawn(argv, env, cwd, pipes), stdin, stderr)

    def run(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, seconds: float) -> tuple[int, str]:
        """Its status and its output, for a caller that has no event loop."""
        with open(os.devnull, "rb") as nothing, open(os.memfd_create("output"), "r+b") as output:
            confined = self.spawn(argv, env, cwd, [nothing.fileno(), output.fileno(), output.fileno()])
            with confined.channel:
                if not select.select([confined.channel], [], [], seconds)[0]:
                    raise OSError(errno.ETIMEDOUT, f"still running after {seconds:g} s")
                status = confined.status()
            output.seek(max(output.seek(0, os.SEEK_END) - (1 << 16), 0))
            return status, output.read().decode(errors="replace")

    def close(self) -> None:
        """Returns once no process is left in it."""
        if self._control.fileno() < 0:
            return
        self._control.close()
        if self._init:
            os.close(self._guarded)
            with contextlib.suppress(psutil.Error):  # a process inside may have stopped it
                self._init.kill()
        with contextlib.suppress(OSError), open(os.pidfd_open(self._builder.pid), "rb") as ended:
            select.select([ended], [], [], _TIMEOUT)
        self._builder.kill()
        self._builder.wait()


def obstacle(needed: Iterable[str]) -> tuple[str, str] | None:
    """Why this host cannot confine a run, and the fix."""
    if sys.platform != "linux":
        return "that needs Linux", "Run it in a Linux virtual machine."
    try:
        with tempfile.TemporaryDirectory(prefix="snapshot-") as folder:
            Sandbox(Path(folder), needed).close()
    except (SandboxError, OSError) as error:
        why = error.message if isinstance(error, SandboxError) else os_problem(error)
        return why, fix_for(why)
    return None


_SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


def fix_for(why: str, settings: Path = Path("/proc/sys")) -> str:
    for name, (forbids, allows) in _SWITCHES.items():
        with contextlib.suppress(OSError):
            if (settings / name.replace(".", "/")).read_text().strip() == forbids:
                return f"Allow user namespaces with `sudo sysctl -w {name}={allows}`."
    if why.endswith(os.strerror(errno.ENOSYS)):
        return "Use Linux 5.12 or later."
    options = " ".join(f"--security-opt {one}=unconfined" for one in ("seccomp", "apparmor", "systempaths"))
    return f"A container must allow user namespaces and a new /proc. For Docker, pass {options}."
