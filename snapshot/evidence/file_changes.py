"""How two states of a workspace differ."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

from snapshot.base.failure import Differences, Where
from snapshot.base.text import clip, lines_of, ranges
from snapshot.cases.trace import FileChange, RunFiles
from snapshot.formats import diff, excerpt
from snapshot.formats.diff import ABSENT, Mismatch
from snapshot.suite.workspace import WorkspaceEntry

LISTED = 200  # of the files that a run has changed
_UNSEEN: dict[str, Callable[[str], str]] = {
    "its last line end": lambda text: text.removesuffix("\n").removesuffix("\r"),
    "its byte order mark": lambda text: text.removeprefix("\ufeff"),
}


class WorkspaceChange(Struct, frozen=True):
    """From the start of a run to its end."""

    path: str
    change: FileChange
    differences: Differences = Differences()

    @property
    def diff(self) -> str:
        return str(self.differences)


def differences(expected: list[WorkspaceEntry], actual: list[WorkspaceEntry]) -> dict[str, list[Mismatch]]:
    """For each path whose entries differ, how."""
    old, new = {e.path: e for e in expected}, {e.path: e for e in actual}
    changed = (path for path in sorted({*old, *new}) if old.get(path) != new.get(path))
    return {path: _places(path, old.get(path), new.get(path)) for path in changed}


def changes(files: RunFiles) -> list[WorkspaceChange]:
    old, new = ({entry.path: entry for entry in side or ()} for side in (files.before, files.after))
    return [
        WorkspaceChange(path, how, excerpt.describe(_places(path, old.get(path), new.get(path))))
        for path, how in islice(files.changed.items(), LISTED)
    ]


def _places(path: str, old: WorkspaceEntry | None, new: WorkspaceEntry | None) -> list[Mismatch]:
    if not (old and new and old.kind == new.kind == "text"):
        return [Mismatch(Where(path), str(old) if old else ABSENT, str(new) if new else ABSENT)]
    if old.content.replace("\r\n", "\n") == new.content.replace("\r\n", "\n"):
        where = Where(f"{path}: only the line ends differ")
        found = _line_ends(old.content, new.content)
        return [Mismatch(where, f"{was} on {which}", f"{now} on {which}") for was, now, which in found]
    return diff.text(old.content, new.content, path)


def _line_ends(old: str, new: str) -> Iterator[tuple[str, str, str]]:
    """The lines that have gained a carriage return, and those that have lost one."""
    pairs = list(zip(lines_of(old), lines_of(new), strict=True))
    for was, now, gained in (("LF", "CRLF", 1), ("CRLF", "LF", -1)):
        if numbers := [n for n, (a, b) in enumerate(pairs, 1) if len(b) - len(a) == gained]:
            which = f"line{'s' * bool(numbers[1:])} {', '.join(ranges(numbers))}"
            yield was, now, "every line" if len(numbers) == old.count("\n") else which


class Unseen(NamedTuple):
    """How a file differs, where reading it would not show that."""

    told: str
    gist: str  # apart from which lines


def unseen(expected: list[WorkspaceEntry], actual: list[WorkspaceEntry]) -> dict[str, Unseen]:
    before, found = {one.path: one.content for one in expected if one.kind == "text"}, {}
    for entry in actual:
        old, new = before.get(entry.path), entry.content
        if old is None or old == new or entry.kind != "text":
            continue
        if old.replace("\r\n", "\n") == new.replace("\r\n", "\n"):
            was, now, which = next(_line_ends(old, new))
            told = f"the end of {clip(which, 60)} is now {now}, and was {was}"
            found[entry.path] = Unseen(told, f"{now} for {was}")
        for what in (what for what, without in _UNSEEN.items() if without(old) == without(new)):
            told = f"{what} is {'new' if len(new) > len(old) else 'gone'}"
            found.setdefault(entry.path, Unseen(told, told))
    return found
