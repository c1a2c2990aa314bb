"""Asking git what it would do with some files. Each answer is None where git cannot say."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A folder from someone else may hold a repository of its own, whose settings could name a program to run.
_COMMAND = ("git", "-c", "core.fsmonitor=false", "-c", "safe.bareRepository=explicit")
_OF_A_HOOK = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # they hold only at the top of its checkout
IGNORED = ("--others", "--ignored", "--exclude-standard", "--directory")


def paths(folder: Path, *words: str) -> list[str] | None:
    """What `git ls-files` lists there."""
    return _run(folder, "ls-files", "-z", *words)


def ignored(folder: Path) -> list[str] | None:
    """What `git add` would leave out there, even if it is in no checkout yet."""
    if (found := paths(folder, *IGNORED)) is not None:
        return found
    with _empty_repository() as top:
        return _run(folder, f"--git-dir={top / '.git'}", "--work-tree=.", "ls-files", "-z", *IGNORED)


def hidden_by(rules: bytes, names: list[str]) -> list[str] | None:
    """Those of these paths that a `.gitignore` with this content leaves out."""
    with _empty_repository() as top:
        (top / ".gitignore").write_bytes(rules)
        words = "-c", f"core.excludesFile={os.devnull}", "check-ignore", "-z", "--stdin"
        return _run(top, *words, given="".join(f"./{name}\0" for name in names), none_found=1)


@contextmanager
def checked_out(folder: Path, revision: str) -> Iterator[Path | None]:
    """A copy of that folder as the revision has it. The checkout and its index stay as they are."""
    with tempfile.TemporaryDirectory(prefix="git-") as scratch:
        top, index = Path(scratch, "files"), str(Path(scratch, "index"))
        quiet = "-c", f"core.hooksPath={os.devnull}", "-c", "core.splitIndex=false"
        steps = [("read-tree", "--end-of-options", revision), ("checkout-index", "--all", f"--prefix={top}/")]
        above = next((one for one in (folder, *folder.parents) if os.path.lexists(one / ".git")), None)
        is_made = above and all(_run(folder, *quiet, *words, index=index) is not None for words in steps)
        yield top / folder.relative_to(above) if above and is_made else None


def _run(
    folder: Path, *words: str, given: str = "", none_found: int = 0, index: str = ""
) -> list[str] | None:
    env = {name: value for name, value in os.environ.items() if name not in _OF_A_HOOK}
    env |= {"GIT_INDEX_FILE": index} if index else {}
    try:
        done = subprocess.run(
            [*_COMMAND, *words], cwd=folder, env=env, input=os.fsencode(given), capture_output=True
        )
    except OSError:
        return None
    return os.fsdecode(done.stdout).split("\0")[:-1] if done.returncode in (0, none_found) else None


@contextmanager
def _empty_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="git-") as folder:
        _run(Path(folder), "init", "--quiet", "--template=")
        yield Path(folder)
