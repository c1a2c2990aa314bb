"""The files that a sandbox shows: the host's, read-only, without the places that are the user's own."""

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from snapshot.agent.sandbox import builder
from snapshot.agent.sandbox.builder import BIND, DRAFT, EMPTY, LINK, READ, SCRATCH, TEXT, WRITE, Layer
from snapshot.base import cache as user_cache

_SCRATCH = ("/tmp", "/var/tmp", "/dev/shm")
_PRIVATE = ("/home", "/root", "/mnt", "/media", "/run", "/var/run", "/dev", *_SCRATCH)
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_DEVICE_LINKS = {"fd": "/proc/self/fd", "ptmx": "pts/ptmx"} | {
    name: f"/proc/self/fd/{number}" for number, name in enumerate(("stdin", "stdout", "stderr"))
}
_MOST_LINKS = 40


def _account() -> tuple[str, str]:
    """The user's home and shell."""
    import pwd

    with contextlib.suppress(KeyError):  # a container's user may have no name
        own = pwd.getpwuid(os.getuid())
        return own.pw_dir, own.pw_shell
    return "", "/bin/sh"


def private_places() -> set[Path]:
    own = _account()[0], os.environ.get("HOME"), os.environ.get("XDG_RUNTIME_DIR"), tempfile.gettempdir()
    named = (os.path.realpath(one) for one in (*_PRIVATE, *own, user_cache.root()) if one)
    return {Path(one) for one in named if os.path.isdir(one) and one != "/"}


def _inside(path: str, folder: str | Path) -> bool:
    return f"{path}/".startswith(f"{folder}/".replace("//", "/"))


def _way_to(path: str, kind: int) -> Iterator[Layer]:
    """The links on the way to `path`, and then what it leads to."""
    here, ahead, links = "/", path.split("/"), 0
    while ahead and links < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop(0)))
        if os.path.islink(step):
            target, links = os.readlink(step), links + 1
            yield LINK, step, target
            here, ahead = "/" if os.path.isabs(target) else here, target.split("/") + ahead
        else:
            here = step
    if os.path.exists(here) and here != "/":
        yield kind, here, ""


def _host() -> Iterator[Layer]:
    private = private_places()
    # Root's run folders may lie at the top.
    for entry in (entry for entry in os.scandir("/") if not entry.name.startswith("snapshot-")):
        if entry.is_symlink():
            yield LINK, entry.path, os.readlink(entry)
        elif entry.name != "proc" and Path(entry) not in private and (entry.is_dir() or entry.is_file()):
            yield BIND if entry.name == "sys" else READ, entry.path, ""
    for place in sorted(map(str, private)):
        yield SCRATCH if place in _SCRATCH else EMPTY, place, ""
    yield from ((BIND, f"/dev/{name}", "") for name in _DEVICES)
    yield from ((LINK, f"/dev/{name}", target) for name, target in _DEVICE_LINKS.items())


def _names(hostname: str, user: str, home: Path) -> Iterator[Layer]:
    ids, shell = f"{builder.ID}:{builder.ID}", _account()[1]  # some agents run their commands in that shell
    texts = {
        "passwd": f"{user}:x:{ids}::{home}:{shell}\nroot:x:0:0::/root:/bin/sh\nother:x:65534:65534::/:\n",
        "group": f"{user}:x:{builder.ID}:\nroot:x:0:\nother:x:65534:\n",
        "hosts": f"127.0.0.1 localhost {hostname}\n::1 ip6-localhost\n",
        "hostname": f"{hostname}\n",
    }
    for name, text in texts.items():
        if os.path.isfile(path := os.path.realpath(f"/etc/{name}")):
            yield TEXT, path, text


def _sockets() -> Iterator[Layer]:
    """A plain mount lets a socket through, so each that the host lists is covered with an empty file."""
    listed = re.findall(rb"(?m)^(?:\S+ +){7}(/.*)$", Path("/proc/net/unix").read_bytes())
    for path in {os.path.realpath(os.fsdecode(one)) for one in set(listed)}:
        with contextlib.suppress(OSError):
            if stat.S_ISSOCK(os.lstat(path).st_mode):
                yield TEXT, path, ""


def _mount_points() -> list[str]:
    rows = Path("/proc/self/mountinfo").read_bytes().splitlines()
    spelled = (re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), row.split()[4]) for row in rows)
    return list(map(os.fsdecode, spelled))


@cache
def _init() -> Layer:
    return TEXT, builder.INIT, Path(__file__).with_name("sandbox_init.py").read_text("utf-8")


def _is_needed(layer: Layer, under: Layer) -> bool:
    (kind, path, text), is_the_hosts = layer, under[0] not in (EMPTY, SCRATCH)
    if kind == TEXT and not text:
        return under[0] in (READ, BIND) and under[1] != path
    if kind in (LINK, READ):
        return not is_the_hosts
    return kind != EMPTY or under[0] != EMPTY


def _cache(source: Path) -> Iterator[Layer]:
    """Plain memory is quicker than an overlay of nothing."""
    is_filled = source.is_dir() and any(source.iterdir())
    for kind, path, text in _way_to(str(user_cache.shared()), DRAFT if is_filled else SCRATCH):
        yield kind, path, str(source.resolve()) if kind == DRAFT else text


def layers(
    read: Iterable[str], write: Iterable[str], folder: Path, hostname: str, user: str, first_cache: Path
) -> list[Layer]:
    """In the order of mounting. `folder` is the run's."""
    with contextlib.suppress(OSError):  # a cache may be read-only
        user_cache.shared().mkdir(parents=True, exist_ok=True)
    granted = [
        *(layer for path in read for layer in _way_to(path, READ)),
        *_cache(first_cache),
        *(layer for path in (*write, str(folder)) for layer in _way_to(path, WRITE)),
    ]
    # Other runs lie beside this one, and the way to what is granted must not be writable.
    above = [os.path.dirname(os.path.realpath(folder))]
    above += (found[0] for _, path, _ in granted if (found := re.match(r"(/var)?/tmp/[^/]+(?=/)", path)))
    closed = [(EMPTY, path, "") for path in above if path not in _SCRATCH]
    shown = {path for _, path, _ in granted}
    hidden = (one for one in (*_host(), *closed) if one[0] not in (EMPTY, SCRATCH) or one[1] not in shown)
    wanted = [*hidden, *granted, *_sockets(), *_names(hostname, user, folder / "home"), _init()]
    found_layers: list[Layer] = [(EMPTY, "/", "")]
    for layer in sorted(dict.fromkeys(wanted), key=lambda layer: layer[1].rstrip("/").count("/")):
        if _is_needed(layer, next(one for one in reversed(found_layers) if _inside(layer[1], one[1]))):
            found_layers.append(layer)
    mounts = _mount_points()

    def takes_overlay(path: str) -> bool:
        return os.path.isdir(path) and not any(one != path and _inside(one, path) for one in mounts)

    return [(BIND if k == READ and not takes_overlay(path) else k, path, t) for k, path, t in found_layers]
