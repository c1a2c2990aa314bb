"""The output folder: where plans, results and actual output go, and how they are read back.

Only files that a run listed are ever removed from it, and no link in it is followed.
"""

import contextlib
import errno
import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import TypeVar

import msgspec

from snapshot import __version__
from snapshot.base import files, jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject
from snapshot.evidence.actual import Actual
from snapshot.results.result import Plan, Result

VERSION = 1
ACTUAL = "actual.json"
REQUESTS = "requests.jsonl"  # beside it, for a scenario that failed or ran with --keep
FINDINGS = "findings"
REPORTS = ("report.json", "report.html", "junit.xml")
_UNPORTABLE = re.compile(r'[:"<>|*?\r\n]|%(?=[0-9A-F]{2})')  # the last keeps two names apart
_NAME_BYTES = 255
_WRITTEN = ".written"
T = TypeVar("T")


class _Listing(msgspec.Struct):
    """What can be read from the plan of any release."""

    keys: list[str]
    release: str = ""


class Output:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.plan_path = root / "run.json"

    def result_path(self, key: str) -> Path:
        return self.root / "results" / f"{key}.json"

    def actual(self, key: str) -> Path:
        """Holds what the run produced, its `events.jsonl` and `stderr.txt`."""
        return self.root / "actual" / key

    def write_actual(self, key: str, contents: Mapping[str, bytes]) -> None:
        """Replace the files of a scenario's last run."""
        self.remove_actual(key)
        folder = self.actual(key)
        self._write(folder / _WRITTEN, jsonio.encode(list(contents)))
        for name, data in contents.items():
            (self._write if "/" in name else files.write_whole)(folder / name, data)  # `folder` is no link

    def _write(self, path: Path, data: bytes) -> None:
        self._refuse_links(path.parent)
        files.write_whole(path, data)

    def _refuse_links(self, folder: Path) -> None:
        """Behind a link lie files that this folder's runs did not write."""
        inner = folder.relative_to(self.root)
        for part in (inner, *inner.parents)[:-1]:
            if files.is_link(self.root / part):
                problem = "is a link, and links in the output folder are not followed"
                raise OSError(errno.ELOOP, problem, str(self.root / part))

    def remove_actual(self, key: str) -> None:
        """Only listed files are removed, so whatever else was put here stays."""
        folder = self.actual(key)
        try:
            listed = [*jsonio.loads((folder / _WRITTEN).read_bytes()), _WRITTEN]
        except (OSError, ValueError, TypeError):
            return
        self._remove(*(folder / str(name) for name in listed if files.is_plain_relative(str(name))))

    def remove_requests(self, key: str) -> None:
        self._remove(self.actual(key) / REQUESTS)

    def _remove(self, *paths: Path) -> None:
        """And each folder that this leaves empty. The deepest go first."""
        for folder, held in groupby(
            sorted(paths, key=lambda path: -len(path.parts)), lambda path: path.parent
        ):
            with contextlib.suppress(OSError):  # it is a link, or is not empty
                self._refuse_links(folder)
                for path in held:
                    with contextlib.suppress(OSError):
                        path.unlink()
                inner = folder.relative_to(self.root)
                for part in (inner, *inner.parents)[:-1]:
                    (self.root / part).rmdir()

    def add_finding(self, name: str) -> Path:
        """An empty folder for a scenario of `explore`."""
        folder = self.root / FINDINGS / name
        self._write(folder.parent / _WRITTEN, jsonio.encode([*self._findings(), name]))
        files.remove_tree(folder)
        folder.mkdir()
        return folder

    def _findings(self) -> list[str]:
        with contextlib.suppress(OSError, ValueError, TypeError):
            names = map(str, jsonio.loads((self.root / FINDINGS / _WRITTEN).read_bytes()))
            return [name for name in names if files.is_plain_relative(name) and "/" not in name]
        return []

    def clear_findings(self) -> None:
        """Only `explore` does, so that they outlast the refresh of the first one that is copied."""
        self._refuse_links(self.root / FINDINGS)
        for name in self._findings():
            files.remove_tree(self.root / FINDINGS / name)
        self._remove(self.root / FINDINGS / _WRITTEN)

    def create(self) -> None:
        """A folder that this tool made keeps itself out of version control."""
        if not self.root.exists():
            files.write_whole(self.root / ".gitignore", b"*\n")

    def begin(self, plan: Plan) -> None:
        """Clear the previous run away, so that nothing of it can be taken for this one's."""
        for folder in ("results", "actual"):
            self._refuse_links(self.root / folder)
        with contextlib.suppress(FormatError):
            self.remove(read(self.plan_path, _Listing).keys)
        self.write_plan(plan)

    def remove(self, keys: Iterable[str]) -> None:
        """Their results, and the reports that show them."""
        for key in filter(files.is_plain_relative, keys):
            self.remove_actual(key)
            self._remove(self.result_path(key))
        for name in REPORTS:
            self._remove(self.root / name)

    def read_actual(self, key: str) -> Actual:
        return read(self.actual(key) / ACTUAL, Actual)

    def write_plan(self, plan: Plan) -> None:
        write(self.plan_path, msgspec.structs.replace(plan, release=__version__))

    def read_plan(self) -> Plan:
        if (release := read(self.plan_path, _Listing).release) != __version__:
            raise FormatError(
                f"{self.root} was written by another version of agent-snapshot ({release or 'an earlier one'}"
                f"), and this is {__version__}",
                "Run it again, and use one version for every part of a run.",
            )
        return read(self.plan_path, Plan)

    def write_result(self, result: Result) -> None:
        self._write(self.result_path(result.key), encode(as_json(result)))

    def read_result(self, key: str) -> Result:
        return read(self.result_path(key), Result)

    def result_in(self, plan: Plan, key: str) -> Result:
        """The plan holds a failure whose own file could not be written."""
        return plan.unwritten.get(key) or self.read_result(key)


def portable(path: str) -> str:
    """A path of the agent's choosing, such that GitHub takes the folder as an artifact."""

    def name(part: str) -> str:
        escaped = _UNPORTABLE.sub(lambda found: f"%{ord(found[0]):02X}", part)
        fits = escaped == part or len(os.fsencode(escaped)) <= _NAME_BYTES
        return escaped if fits else hashlib.sha256(os.fsencode(part)).hexdigest()

    return "/".join(map(name, path.split("/")))


def encode(value: object) -> bytes:
    # Not msgspec's own JSON, which refuses the lone surrogates that an agent's text may hold.
    return jsonio.encode({"version": VERSION, **msgspec.to_builtins(value)}) + b"\n"


def write(path: Path, value: object) -> None:
    files.write_whole(path, encode(value))


def read(path: Path, kind: type[T]) -> T:
    """Raises FormatError for a file that is missing, cut short or from a later release."""
    try:
        data = jsonio.loads(files.read_bytes(path))
        if data["version"] != VERSION:
            raise FormatError(f"{path}: unknown version {data['version']}", "Upgrade agent-snapshot.")
        return msgspec.convert(data, kind)
    except (ValueError, TypeError, KeyError) as error:
        raise FormatError(f"{path}: truncated or malformed ({error})", "Run it again.") from None


def as_json(result: Result) -> JsonObject:
    """With each difference as text too, which is the form that other programs were promised."""
    data: JsonObject = msgspec.to_builtins(result)
    for failure, fields in zip(result.failures, data["failures"], strict=True):
        fields |= {"diff": failure.diff, "divergence": msgspec.to_builtins(failure.divergence)}
    for change, fields in zip(result.workspace_changes, data["workspaceChanges"], strict=True):
        fields["diff"] = change.diff
    return data
