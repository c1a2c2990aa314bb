"""Starting worker processes. The first can start early, so that its imports overlap with the command's."""

import os
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import snapshot
from snapshot.agent import family

_BOOT = (
    "import gc, sys; gc.disable(); sys.path.append(sys.argv[1]); "
    "from snapshot.run.worker import main; gc.freeze(); gc.enable(); main()"
)

_early: list["subprocess.Popen[bytes]"] = []


def start(hidden: Collection[str] = ()) -> "subprocess.Popen[bytes]":
    """A worker that has not inherited the `hidden` environment variables."""
    if _early and not any(name in os.environ for name in hidden):
        return _early.pop()
    _dismiss()
    # -P keeps a `snapshot` folder in the user's project from being imported instead of this package.
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOT, str(Path(snapshot.__file__).parent.parent)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={name: value for name, value in os.environ.items() if name not in hidden},
        **family.own_group(),
    )


@contextmanager
def head_start() -> Iterator[None]:
    _early.append(start())
    try:
        yield
    finally:
        _dismiss()


def _dismiss() -> None:
    while _early:
        with _early.pop() as unused:
            unused.kill()
