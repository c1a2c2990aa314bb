"""The output folder: where plans, results and actual output go, and how they are read back."""

import contextlib
import dataclasses
import errno
import re
import types
import typing
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from snapshot.base import files, jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json
from snapshot.evidence.actual import Actual
from snapshot.run.results import Plan, Result

VERSION = 1
ACTUAL = "actual.json"
REPORTS = ("report.json", "report.html", "junit.xml")
_WRITTEN = ".written"

T = TypeVar("T")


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
            self._write(folder / name, data)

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
        for name in listed:
            if files.is_plain_relative(str(name)):
                self._remove(folder / str(name))

    def _remove(self, path: Path) -> None:
        with contextlib.suppress(OSError):  # it is gone already, or its folder is not empty
            self._refuse_links(path.parent)
            path.unlink()
            for parent in path.relative_to(self.root).parents[:-1]:
                (self.root / parent).rmdir()

    def begin(self, plan: Plan) -> None:
        """Clear the previous run away, so that nothing of it can be taken for this one's."""
        for folder in ("results", "actual"):
            self._refuse_links(self.root / folder)
        with contextlib.suppress(FormatError):
            for key in filter(files.is_plain_relative, self.read_plan().keys):
                self.remove_actual(key)
                self._remove(self.result_path(key))
            for name in REPORTS:
                self._remove(self.root / name)
        self.write_plan(plan)

    def read_actual(self, key: str) -> Actual:
        return read(self.actual(key) / ACTUAL, Actual)

    def write_plan(self, plan: Plan) -> None:
        write(self.plan_path, plan)

    def read_plan(self) -> Plan:
        return read(self.plan_path, Plan)

    def write_result(self, result: Result) -> None:
        self._write(self.result_path(result.key), encode(result))

    def read_result(self, key: str) -> Result:
        return read(self.result_path(key), Result)


def encode(value: object) -> bytes:
    return jsonio.encode({"version": VERSION, **to_json(value)}) + b"\n"


def write(path: Path, value: object) -> None:
    files.write_whole(path, encode(value))


def read(path: Path, kind: type[T]) -> T:
    """Raises FormatError for a file that is missing, cut short or from a later release."""
    try:
        data = jsonio.loads(files.read_bytes(path))
        if data["version"] != VERSION:
            raise FormatError(f"{path}: unknown version {data['version']}", "Upgrade agent-snapshot.")
        return typing.cast(T, _from_json(kind, data))
    except (ValueError, TypeError, KeyError) as error:
        raise FormatError(f"{path}: truncated or malformed ({error})", "Run it again.") from None


def to_json(value: object) -> Json:
    """A dataclass as JSON, with camelCase field names."""
    if dataclasses.is_dataclass(value):
        return {_camel(f.name): to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return [to_json(member) for member in value]
    return value


@cache
def _camel(name: str) -> str:
    return re.sub(r"_(.)", lambda match: match[1].upper(), name)


@cache
def _hints(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _from_json(kind: Any, data: Json) -> object:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return data
    if origin is types.UnionType:
        return None if data is None else _from_json(arguments[0], data)
    if kind is float and type(data) is int:  # a whole number is written without its point
        return float(data)
    is_record = dataclasses.is_dataclass(kind)
    expected: Any = dict if is_record else list if origin is tuple else origin or kind
    if not isinstance(data, expected):
        raise TypeError(f"expected {expected.__name__}, found {type(data).__name__}")
    if is_record:
        present = {name: hint for name, hint in _hints(kind).items() if _camel(name) in data}
        return kind(**{name: _from_json(hint, data[_camel(name)]) for name, hint in present.items()})
    if origin is tuple:
        return tuple(_from_json(hint, member) for hint, member in zip(arguments, data, strict=True))
    if origin is list:
        return [_from_json(arguments[0], member) for member in data]
    return data
