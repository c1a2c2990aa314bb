"""How a flag is declared: as a field of a dataclass, with `flag(...)` for its default.

The command line, help, completion, the check of a value and the reference all read that declaration.
"""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias, TypeVar

from snapshot.base.errors import UsageError
from snapshot.base.shapes import Shape, choice

T = TypeVar("T")
Folder: TypeAlias = str | os.PathLike[str]
Parse: TypeAlias = Callable[[str, Any], Any]  # from a flag's label and one given value; raises UsageError
UNLISTED = ""  # the help of a flag that a task understands, but that nobody has a reason to give it


class Rerun(Enum):
    """Why a command that repeats a run needs the flag again."""

    SELECTS = auto()
    DECIDES = auto()


class Flag(NamedTuple):
    parameter: str  # its name in Python
    value: str  # what help calls its value; empty for a switch
    help: str
    repeats: bool = False
    positional: bool = False
    choices: Callable[[], Sequence[str]] | None = None  # a function, since help must not wait for them
    parse: Parse | None = None  # without it, a value is any text, or one of `choices`
    rerun: Rerun | None = None
    form: str = "{}"  # how a parsed value is written on a command line

    @property
    def name(self) -> str:
        return "--" * (not self.positional) + self.parameter.rstrip("_").replace("_", "-")

    def read(self, given: Any) -> Any:
        """The command line gives text, and the API gives Python values."""
        if not self.value:
            return bool(given)
        if self.repeats:
            return tuple(map(self._read_one, [given] if isinstance(given, str | os.PathLike) else given))
        return self._read_one(given)

    def _read_one(self, given: Any) -> Any:
        parse = self.parse or (self.choices and fitting(choice(self.choices())))
        return parse(f"the {self.name}" if self.positional else self.name, given) if parse else str(given)

    def words(self, value: Any) -> list[str]:
        """What gives it that value on a command line."""
        if not self.value:
            return [self.name]
        values: Iterable[Any] = value if self.repeats else [value]
        return [word for one in values for word in (self.name, self.form.format(one))]


def flag(default: T, value: str, help: str, **more: Any) -> T:
    """A flag repeats if its default is `()`. In `help`, `{}` stands for the default."""
    declaration = Flag("", value, help.format(default), repeats=default == (), **more)
    return dataclasses.field(default=default, metadata={Flag: declaration})


def declared(holder: type) -> dict[str, Flag]:
    """The flags among a dataclass's fields, by parameter."""
    fields = (one for one in dataclasses.fields(holder) if Flag in one.metadata)
    return {one.name: one.metadata[Flag]._replace(parameter=one.name) for one in fields}


def read(holder: type, given: Mapping[str, Any]) -> dict[str, Any]:
    """The checked values, for making that dataclass. A flag that is None takes its default."""
    flags = declared(holder)
    return {name: flags[name].read(value) for name, value in given.items() if value is not None}


def fitting(shape: Shape) -> Parse:
    def parse(label: str, value: str) -> str:
        for problem in shape.check(value, ()):
            raise UsageError(f"{label} {problem.demand}, not {value!r}", problem.hint)
        return value

    return parse
