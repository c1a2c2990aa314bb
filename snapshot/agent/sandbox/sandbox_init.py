"""A program: the first process of a sandbox. It starts the others, and makes its loopback's sockets.

It has no more rights than they have. When the suite hangs up it exits, and the kernel ends them all.
"""

# The wrappers of these two would add a quarter to the time that a sandbox takes to start.
import _signal as signal  # type: ignore[import-not-found]
import _socket as socket
import marshal
import os
import select
import sys

START, IPV4, IPV6 = b"start", b"4", b"6"
_INT = 4  # bytes


def _exec(command: int, pipes: list[int]) -> None:
    argv, env, cwd, umask = marshal.loads(os.pread(command, os.fstat(command).st_size, 0))
    os.setsid()
    os.umask(umask)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would too
        signal.signal(number, signal.SIG_DFL)
    for standard, pipe in enumerate(pipes):
        os.dup2(pipe, standard)
    os.chdir(cwd)
    os.execve(argv[0], argv, env)


def _start(channel: int, command: int, *pipes: int) -> int:
    """The channel gets a message from the new process, then an error number or 0, and later its status."""
    failure, failed = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(channel, b"0")  # the kernel adds the id by which the host knows the sender
            _exec(command, list(pipes))
        except OSError as error:
            os.write(failed, b"%d" % (error.errno or 0))
        except ValueError:
            os.write(failed, b"22")  # EINVAL
        finally:
            os._exit(127)
    for one in (failed, command, *pipes):
        os.close(one)
    _send(channel, int(os.read(failure, 16) or 0))
    os.close(failure)
    return child


def _send(channel: int, number: int) -> None:
    try:  # noqa: SIM105 - contextlib is slow to import
        os.write(channel, b"%d" % number)
    except OSError:
        pass


def _reap(channels: dict[int, int]) -> None:
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if channel := channels.pop(ended[0], None):
                _send(channel, os.waitstatus_to_exitcode(ended[1]))
                os.close(channel)
    except ChildProcessError:
        pass


def _send_descriptor(control: socket.socket, descriptor: int) -> None:
    try:
        rights = socket.SOL_SOCKET, socket.SCM_RIGHTS, descriptor.to_bytes(_INT, sys.byteorder)
        control.sendmsg([b"0"], [rights])
    finally:
        os.close(descriptor)


def _send_socket(control: socket.socket, family: int) -> None:
    try:
        _send_descriptor(control, socket.socket(family).detach())
    except OSError as error:
        control.send(b"%d" % (error.errno or 0))


def main(control: socket.socket, guarded: int) -> None:
    os.set_inheritable(control.fileno(), False)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a first process gets no signal that it does not handle
    _send_descriptor(control, guarded)
    channels: dict[int, int] = {}
    while True:
        if woken in select.select([control.fileno(), woken], [], [])[0]:
            os.read(woken, 1 << 16)
            _reap(channels)
            continue
        request, extras, _, _ = control.recvmsg(16, 256, socket.MSG_CMSG_CLOEXEC)
        if request == START:
            given = memoryview(extras[0][2]).cast("i")
            channels[_start(*given)] = given[0]
        elif request:
            _send_socket(control, socket.AF_INET if request == IPV4 else socket.AF_INET6)
        else:
            os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
