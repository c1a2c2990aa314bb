"""A key of a file, declared on the attribute of a Struct that holds its value:

    pace_ms: int = key(0, "The delay before each streamed chunk.")

Its check, its messages, its schema, its reader and its row in the reference all follow from that.
No other attribute can be written in the file.
"""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from types import NoneType
from typing import Any, Literal, TypeVar, get_args, get_origin

from msgspec import NODEFAULT, Struct, field, structs

from snapshot.base import shapes
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.shapes import Field, Shape

T = TypeVar("T")
NO_DEFAULT: Any = NODEFAULT
_PLAIN = {str: shapes.filled(), int: shapes.count(0), bool: shapes.BOOLEAN, JsonObject: shapes.MAPPING}


@dataclass(frozen=True)
class _Key:
    """It is the attribute's default factory, since a field of msgspec has no other room for it."""

    default: Any
    description: str
    shape: Shape | Callable[[], Shape] | None
    at: str
    required: bool
    before: str
    read: Callable[[Json], Json]

    def __call__(self) -> Any:
        if self.default is NO_DEFAULT:
            raise TypeError(f"a value is missing: {self.description}")
        return copy(self.default)

    def as_field(self, kind: object) -> Field:
        shape = self.shape() if callable(self.shape) else self.shape or _shape_of(kind)
        # A default that could not be written only says that the key was left out.
        is_plain = isinstance(self.default, str | int) and self.default != ""
        if is_plain and not self.required and not list(shape.check(self.default, ())):
            shape = shape.having(default=self.default)
        return Field(shape, self.description, self.required or self.default is NO_DEFAULT)


def key(
    default: T,
    description: str,
    shape: Shape | Callable[[], Shape] | None = None,  # if not the type's; a function is called once needed
    *,
    at: str = "",  # its name or `section.name` in the file, if not the attribute's name in camelCase
    required: bool = False,  # in the file, though the attribute has a default
    before: str = "",  # an earlier key, which is to be checked after this one
    read: Callable[[Json], Json] = lambda value: value,  # from the file's form to the attribute's
) -> T:
    factory: Callable[[], T] = _Key(default, description, shape, at, required, before, read)
    return field(default_factory=factory)


def fields_of(*holders: type[Struct], within: str = "", **sections: Field) -> dict[str, Field]:
    """The keys at the top, or those `within` a section. A section stands where its first key does."""
    rows: list[tuple[str, Field]] = []
    for path, one, attribute in (row for holder in holders for row in _declared(holder)):
        section, _, name = path.rpartition(".")
        if section == within:
            position = [row[0] for row in rows].index(one.before) if one.before else len(rows)
            rows.insert(position, (name, one.as_field(attribute.type)))
        elif not within:
            rows.append((section, sections[section]))
    return dict(rows)


def attributes(holder: type[Struct], written: JsonObject) -> JsonObject:
    """What a valid file gives to `holder`, for `msgspec.convert`."""
    return {
        attribute.encode_name: one.read(value)
        for path, one, attribute in _declared(holder)
        if (value := dig(written, *path.split("."))) is not None
    }


@cache
def _declared(holder: type[Struct]) -> list[tuple[str, _Key, structs.FieldInfo]]:
    return [
        (one.at or attribute.encode_name, one, attribute)
        for attribute in structs.fields(holder)
        if isinstance(one := attribute.default_factory, _Key)
    ]


def _shape_of(kind: Any) -> Shape:
    origin, members = get_origin(kind), get_args(kind)
    if kind in _PLAIN:
        return _PLAIN[kind]
    if members[1:] == (NoneType,):
        return _shape_of(members[0])
    if origin is Literal:
        return shapes.choice(members)
    if origin is tuple:
        return shapes.listing(_shape_of(members[0]))
    if origin is Mapping:
        return shapes.table(*map(_shape_of, members))
    if isinstance(kind, type) and issubclass(kind, StrEnum):
        return shapes.choice([one.value for one in kind])
    if isinstance(kind, type) and issubclass(kind, Struct):
        return shapes.record(fields_of(kind))
    raise TypeError(f"{kind} has no usual shape, so its key needs one")
