"""Typed access to JSON that someone else wrote."""

from collections.abc import Callable
from typing import Any, TypeVar

from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig

T = TypeVar("T")

# Stands under `extra` for a field that is usually present, so that leaving it out is a change too.
ABSENT = "(absent)"

_NOUNS: dict[type, str] = {str: "a string", list: "an array", dict: "an object", int: "an integer"}


def malformed(where: str, problem: str) -> FormatError:
    return FormatError(f"{where} {problem}", "Check that both ends speak the same model API.")


class Repeated(dict[str, Any]):
    """A message that later requests send again, with what has been made of it. Nobody may change either."""

    reader: object = None
    made: Any = None


class Fields:
    """An object that is read by taking fields out of it, so that `rest` is all that was not understood."""

    def __init__(self, value: Json, where: str) -> None:
        if not isinstance(value, dict):
            raise malformed(where, "must be an object")
        self.rest: JsonObject = dict(value)
        self.where = where

    def need(self, key: str, kind: type[T]) -> T:
        value = self.rest.pop(key, None)
        if type(value) is not kind:
            raise malformed(f"{self.where}.{key}", f"must be {_NOUNS[kind]}")
        return value

    def take(self, key: str, kind: type[T]) -> T:
        """An optional field. A null or empty one stays in `rest`, which tells it from a missing one."""
        value = self.rest.get(key)
        return kind() if value is None or (type(value) is kind and not value) else self.need(key, kind)

    def expect(self, key: str, usual: str) -> None:
        """Take a field only if it has its usual value."""
        if self.rest.setdefault(key, ABSENT) == usual:
            del self.rest[key]

    def child(self, key: str) -> "Fields":
        return Fields(self.rest.pop(key, None), f"{self.where}.{key}")

    def children(self, key: str, *, required: bool = False) -> "list[Fields]":
        members = self.need(key, list) if required else self.take(key, list)
        return [Fields(member, f"{self.where}.{key}[{place}]") for place, member in enumerate(members)]

    def first_alternatives(self, key: str) -> "list[Fields]":
        """Of a reply's choices, those with index 0: chunks hold only the first."""
        return [one for place, one in enumerate(self.children(key)) if not one.rest.get("index", place)]

    def optional(self, key: str) -> "Fields":
        """A child that may be missing, null or empty."""
        return Fields(self.take(key, dict), f"{self.where}.{key}")

    def each(self, key: str, read: Callable[["Fields"], T], *, required: bool = False) -> list[T]:
        """What `read` makes of each child. One that is repeated is read only the first time."""

        def anew(place: int, member: Json) -> T:
            made = read(Fields(member, f"{self.where}.{key}[{place}]"))
            if isinstance(member, Repeated):
                member.reader, member.made = read, made
            return made

        members = self.need(key, list) if required else self.take(key, list)
        return [
            member.made if type(member) is Repeated and member.reader is read else anew(place, member)
            for place, member in enumerate(members)
        ]

    def keep(self, key: str, child: "Fields") -> None:
        """Put back what is left of a child."""
        if child.rest:
            self.rest[key] = child.rest

    def onto(self, neutral: JsonObject) -> JsonObject:
        """`neutral`, with the fields that are left under `extra`."""
        return {**neutral, "extra": self.rest} if self.rest else neutral


def text_at(value: Json, *path: str | int) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def object_at(value: Json, *path: str | int) -> JsonObject:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def integer_at(value: Json, *path: str | int) -> int | None:
    found = dig(value, *path)
    return found if type(found) is int else None


def present(**fields: Json) -> JsonObject:
    """The fields that are not None."""
    return {key: value for key, value in fields.items() if value is not None}


def filled(value: JsonObject, *without: str) -> JsonObject:
    """The fields that say something: providers pad their replies with nulls and empty lists."""
    return {k: v for k, v in value.items() if k not in without and v not in (None, "", [], {})}
