"""A program: `renamed.py HOSTNAME USER COMMAND...` becomes the command, under other names.

It uses namespaces, so it works only on Linux, and changes nothing for any other process. The command gains
no rights: the caller's own only go by another name.
"""

import ctypes
import os
import signal
import socket
import sys

_NEW_USER_AND_HOSTNAME = 0x10000000 | 0x04000000


def main(hostname: str, user: str, *command: str) -> None:
    if sys.platform == "linux":
        import pwd

        shown = pwd.getpwnam(user)
        maps = {"uid_map": f"{shown.pw_uid} {os.getuid()} 1", "gid_map": f"{shown.pw_gid} {os.getgid()} 1"}
        if ctypes.CDLL(None, use_errno=True).unshare(_NEW_USER_AND_HOSTNAME):
            sys.exit(f"no namespace: {os.strerror(ctypes.get_errno())}")
        for name, text in {"setgroups": "deny", **maps}.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
        socket.sethostname(hostname)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and the command would too
            signal.signal(number, signal.SIG_DFL)
        os.execv(command[0], command)
    sys.exit("no namespace: this is not Linux")


if __name__ == "__main__":
    main(*sys.argv[1:])
