"""A program: `as_user.py PERSON FOLDERS COMMAND...` becomes the command, as one of the tests' people.

It changes only namespaces of its own. `FOLDERS` are those that the command has to reach, with `:` between.
"""

import ctypes
import os
import sys
from pathlib import Path

UNPRIVILEGED = 54321
NEW_MOUNTS, NEW_USER, BIND, RECURSIVE, PRIVATE = 0x20000, 0x10000000, 0x1000, 0x4000, 0x40000


def call(name, *arguments):
    libc = ctypes.CDLL(None, use_errno=True)
    if getattr(libc, name)(*(os.fsencode(one) if isinstance(one, str | Path) else one for one in arguments)):
        sys.exit(f"{name}: {os.strerror(ctypes.get_errno())}")


def unprivileged(folders):
    """Python may lie in root's home, so each closed folder on the way is replaced by an open one."""
    call("unshare", NEW_MOUNTS)
    call("mount", None, "/", None, RECURSIVE | PRIVATE, None)
    held = {folder: os.open(folder, os.O_PATH) for folder in folders}
    for folder in sorted(folders):
        if closed := next((one for one in reversed(folder.parents) if not one.stat().st_mode & 1), None):
            call("mount", "tmpfs", closed, "tmpfs", 0, "mode=755")
        if not folder.exists():
            folder.mkdir(parents=True)
            call("mount", f"/proc/self/fd/{held[folder]}", folder, None, BIND | RECURSIVE, None)
    os.chdir(os.getcwd())
    os.setgroups([])
    os.setgid(UNPRIVILEGED)
    os.setuid(UNPRIVILEGED)


def renamed(inside):
    user, group = os.getuid(), os.getgid()
    call("unshare", NEW_USER)
    maps = {"setgroups": "deny", "uid_map": f"{inside} {user} 1", "gid_map": f"{inside} {group} 1"}
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)


def main(person, folders, *command):
    if person == "unprivileged" and os.getuid() == 0:
        unprivileged([Path(one).resolve() for one in folders.split(":")])
    elif person == "contained root":
        renamed(0)
    elif person == "barred":
        renamed(0)
        Path("/proc/sys/user/max_user_namespaces").write_text("0")  # of this namespace alone
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
