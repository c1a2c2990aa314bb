"""A program: it makes a sandbox's namespaces and mounts, and starts `sandbox_init.py` in it.

Every confined run waits for it, so it imports little. Its layers come on stdin, from `sandbox.py`. It stays
outside the sandbox's processes, and exits once the last of them is gone.
"""

import ctypes
import marshal
import os
import struct
import sys

ID = 1000  # of the user and the group inside
INIT = "/run/sandbox_init.py"

EMPTY = 0  # a folder that holds only the layers inside it
SCRATCH = 1  # the same, but writable, and gone with the sandbox
READ = 2  # the host's folder as an overlay, through which its sockets and pipes lead nowhere
BIND = 3  # the host's own, read-only
WRITE = 4  # the host's own
DRAFT = 5  # as READ, but of any folder, and with changes kept in memory
LINK = 6
TEXT = 7  # a file
Layer = tuple[int, str, str]  # its kind, its path, and a draft's source, a link's target or a file's text

# Who root's processes are on the host. Systems keep this id unused, so it owns nothing.
_UNUSED_ID = 0x7FFFFFF0
_ROOTS_OWN = ("/boot", "/etc", "/sys", "/usr", "/var")  # where root's files stay root's
_NEW_USER = 0x10000000
_NEW_ALL = _NEW_USER | 0x20000 | 0x4000000 | 0x8000000 | 0x20000000 | 0x40000000  # mount, UTS, IPC, PID, net
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # the same on every processor
_KEYCTL = {"x86_64": 250, "aarch64": 219, "riscv64": 219}
_READ_ONLY, _NO_SUID, _NO_DEV, _NO_EXEC, _MAPPED, _NO_LINKS = 1, 2, 4, 8, 0x100000, 0x200000
_HERE, _ITSELF, _RECURSIVE, _PRIVATE = -100, 0x1000, 0x8000, 0x40000
_STAGE = "/proc"  # any folder would do, once nothing more is needed from the host
_ROOT = f"{_STAGE}/root"


def _call(doing: str, function: str, *arguments: int | str | bytes) -> int:
    typed = [ctypes.c_long(one) if isinstance(one, int) else os.fsencode(one) for one in arguments]
    result: int = getattr(_libc, function)(*typed)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), doing.removeprefix(_ROOT))
    return result


def _write(path: str, text: str) -> None:
    with open(path, "wb") as file:
        file.write(os.fsencode(text))


def _mount(kind: str, path: str, options: str = "", flags: int = _NO_SUID | _NO_DEV) -> None:
    os.makedirs(path, exist_ok=True)
    _call(f"mounting {kind} on {path.removeprefix(_ROOT)}", "mount", kind, path, kind, flags, options)


def _restrict(at: int, path: str, flags: int, reach: int = _RECURSIVE, owners: int = 0) -> None:
    wanted = struct.pack("=4Q", flags, 0, _PRIVATE, owners)
    _call(f"restricting {path}".strip(), "syscall", _MOUNT_SETATTR, at, path, _ITSELF | reach, wanted, 32)


def _clone(path: str, flags: int, owners: int = 0) -> int:
    """A mount of `path` that is attached nowhere yet. `owners` is a namespace that renames its owners."""
    clone, no_automount = 1, 0x800
    tree = _call(path, "syscall", _OPEN_TREE, _HERE, path, clone | no_automount | _RECURSIVE | os.O_CLOEXEC)
    _restrict(tree, "", flags | _NO_SUID | _MAPPED * bool(owners), owners=owners)
    return tree


def _attach(tree: int, path: str) -> None:
    if not os.path.lexists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.mkdir(path) if os.path.isdir(tree) else _write(path, "")
    _call(path, "syscall", _MOVE_MOUNT, tree, "", _HERE, path, 4)


def _trees(layers: list[Layer], owners: int = 0) -> dict[Layer, int]:
    found = {}
    for layer in (layer for layer in layers if layer[0] in (READ, BIND, WRITE, DRAFT)):
        kind, path = layer[0], layer[2] or layer[1]
        is_device = path.startswith("/dev/")
        flags = _READ_ONLY * (kind != WRITE) | _NO_DEV * (not is_device)
        try:
            found[layer] = _clone(path, flags, 0 if is_device or path in _ROOTS_OWN else owners)
        except OSError:
            if kind == WRITE:
                raise
            if os.path.exists(path):  # a broken mount of the host's is left out
                found[layer] = _clone(path, flags)
    return found


def _map(process: int | str, users: str, groups: str) -> None:
    _write(f"/proc/{process}/uid_map", users)
    _write(f"/proc/{process}/gid_map", groups)


def _owners() -> int:
    """A user namespace in which the unused id is root."""
    (made, done), (held, release) = os.pipe(), os.pipe()
    if not (child := os.fork()):
        _libc.unshare(_NEW_USER)
        os.close(done)
        os.close(release)
        os._exit(len(os.read(held, 1)))
    try:
        os.close(done)
        os.read(made, 1)
        _map(child, f"0 {_UNUSED_ID} 1", f"0 {_UNUSED_ID} 1")
        return os.open(f"/proc/{child}/ns/user", os.O_RDONLY)
    finally:
        os.close(release)
        os.waitpid(child, 0)


def _enter_with_unused_id() -> None:
    """Only a process that stays outside may map more ids than its own."""
    entered, tell = os.pipe()
    if not (child := os.fork()):
        os.close(tell)
        if os.read(entered, 1):
            _map(os.getppid(), *[f"0 0 1\n{ID} {_UNUSED_ID} 1"] * 2)
        os._exit(0)
    _call("making namespaces", "unshare", _NEW_ALL)
    os.write(tell, b".")
    os.waitpid(child, 0)


def _enter(layers: list[Layer], folder: str) -> tuple[dict[Layer, int], int]:
    """Gives the mounts of the layers, and one of the run's folder that follows no link.

    Even with no capabilities, root may change the kernel's settings. So its processes take the unused id,
    for which the mounts show root's files as their own. Not every file system can do that.
    """
    user, group, trees = os.geteuid(), os.getegid(), {}
    if user == 0:
        try:
            trees, guarded = _trees(layers, _owners()), _clone(folder, _NO_LINKS)
        except OSError:
            pass
        else:
            _enter_with_unused_id()
            os.setgroups([])
            return trees, guarded
    _call("making namespaces", "unshare", _NEW_ALL)
    _write("/proc/self/setgroups", "deny")
    _map("self", f"{ID} {user} 1", f"{ID} {group} 1")
    return _trees(layers), _clone(folder, _NO_LINKS)


def _overlay(tree: int, source: str, path: str, is_draft: bool) -> None:
    _attach(tree, source)
    options = f"lowerdir={source}:{_STAGE}/nothing,xino=off"
    if is_draft:
        for part in ("changes", "work"):
            os.mkdir(f"{source}-{part}")
        os.chown(f"{source}-changes", ID, ID)
        options += f",upperdir={source}-changes,workdir={source}-work,userxattr"
    try:
        _mount("overlay", path, options)
    except OSError:  # such as for a file system that ignores case
        if is_draft:
            _mount("tmpfs", path, "mode=1777")
        else:
            _attach(_clone(source, _READ_ONLY), path)


def _lay(layers: list[Layer], trees: dict[Layer, int]) -> None:
    _restrict(_HERE, "/", 0)  # or the host's later mounts would show here
    _mount("tmpfs", _STAGE)
    os.mkdir(f"{_STAGE}/nothing")
    for number, layer in enumerate(layers):
        kind, path, source = layer[0], _ROOT + layer[1], f"{_STAGE}/{number}"
        if kind in (EMPTY, SCRATCH):
            _mount("tmpfs", path, "mode=755" if kind == EMPTY else "mode=1777")
        elif kind == LINK:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.symlink(layer[2], path)
        elif kind == TEXT and (layer[2] or os.path.lexists(path)):
            _write(source, layer[2])
            _attach(_clone(source, _READ_ONLY), path)
        elif layer in trees and kind in (READ, DRAFT):
            _overlay(trees[layer], source, path, kind == DRAFT)
        elif layer in trees:
            _attach(trees[layer], path)
    _mount("devpts", f"{_ROOT}/dev/pts", "newinstance,ptmxmode=666", _NO_SUID | _NO_EXEC)
    _mount("proc", f"{_ROOT}/proc", flags=_NO_SUID | _NO_DEV | _NO_EXEC)
    for path in (path for kind, path, _ in layers if kind == EMPTY):
        _restrict(_HERE, _ROOT + path, _READ_ONLY, 0)
    os.chdir(_ROOT)
    _call("changing the root", "pivot_root", ".", ".")
    _call("dropping the host's root", "umount2", ".", 2)
    os.chdir("/")


def _finish(hostname: str, first_id: int) -> None:
    _call("naming the host", "sethostname", hostname, len(hostname))
    up = struct.pack("16sh22x", b"lo", 1)
    _call("starting loopback", "ioctl", _call("a socket", "socket", 2, 2 | os.O_CLOEXEC, 0), 0x8914, up)
    # Process ids must vary as they do outside, or one could get into the evidence unnoticed.
    if os.access(last := "/proc/sys/kernel/ns_last_pid", os.W_OK):
        _write(last, str(first_id))
    if os.stat("/proc/sys").st_uid == ID:  # root could not take the unused id
        for entry in os.scandir("/proc"):
            if not (entry.name.isdigit() or entry.is_symlink()):
                _attach(_clone(entry.path, _READ_ONLY), entry.path)
    if keyctl := _KEYCTL.get(os.uname().machine):
        _libc.syscall(keyctl, 1, None)  # leaves the user's keyring, if the host allows that call
    os.setresgid(ID, ID, ID)
    os.setresuid(ID, ID, ID)
    _call("giving up privileges", "prctl", 38, 1, 0, 0, 0)


def main(control: int) -> None:
    layers, folder, hostname = marshal.loads(sys.stdin.buffer.read())
    os.umask(0o022)
    _libc.signal(17, None)  # if the caller ignores SIGCHLD, no child can be waited for
    first_id = os.getpid()
    trees, guarded = _enter(layers, folder)
    if init := os.fork():
        os.closerange(0, max(control, guarded, *trees.values()) + 1)
        os.waitpid(init, 0)
        os._exit(0)
    _lay(layers, trees)
    _finish(hostname, first_id)
    os.set_inheritable(guarded, True)
    # Started anew, so that no process inside runs a program by way of the host's own mounts.
    os.execv(sys.executable, [sys.executable, "-I", "-S", INIT, str(control), str(guarded)])


if __name__ == "__main__":
    _libc = ctypes.CDLL(None, use_errno=True)
    try:
        main(int(sys.argv[1]))
    except OSError as error:
        sys.exit(f"{error.filename or sys.executable}: {error.strerror}")
