"""The record types as a JSON Schema, and a check of one record against them."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, NotRequired, get_args, get_origin, get_type_hints, is_typeddict

from .records import RECORD_TYPES

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", dict: "object", list: "array"}
_TIMESTAMP = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}Z$"
# What the types cannot say, by field name.
_BOUNDS: dict[str, dict[str, Any]] = {"seq": {"minimum": 1}, "ts": {"pattern": _TIMESTAMP}}


def json_schema() -> dict[str, Any]:
    """The schema of one line, as our writer emits it."""
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Transcript record",
        "description": "One line of events.jsonl. A reader must also accept other kinds and fields.",
        "oneOf": [{"$ref": f"#/$defs/{kind}"} for kind in RECORD_TYPES],
        "$defs": {
            kind: {"description": hint.__doc__, **_schema(hint)} for kind, hint in RECORD_TYPES.items()
        },
    }


def _schema(hint: Any) -> dict[str, Any]:
    origin = get_origin(hint)
    if hint is Any:
        return {}
    if origin is NotRequired:
        return _schema(get_args(hint)[0])
    if origin is Literal:
        return {"const": get_args(hint)[0]}
    if origin is list and get_args(hint) != (Any,):
        return {"type": "array", "items": _schema(get_args(hint)[0])}
    if not is_typeddict(hint):
        return {"type": _TYPE_NAMES[origin or hint]}
    fields = get_type_hints(hint, include_extras=True)
    return {
        "type": "object",
        "properties": {name: _schema(field) | _BOUNDS.get(name, {}) for name, field in fields.items()},
        "required": [name for name, field in fields.items() if get_origin(field) is not NotRequired],
        "additionalProperties": False,
    }


@cache
def _schema_of_kind(kind: str) -> dict[str, Any]:
    return _schema(RECORD_TYPES[kind])


def validate(record: object) -> list[str]:
    """Every way in which `record` breaks the types. For writers: an unknown kind or field is a fault."""
    if not isinstance(record, dict):
        return ["a record must be an object"]
    kind = record.get("kind")
    if not isinstance(kind, str) or kind not in RECORD_TYPES:
        return [f"unknown kind {kind!r}"]
    return list(_faults(record, _schema_of_kind(kind), kind))


def _faults(value: Any, schema: dict[str, Any], where: str) -> Iterator[str]:
    found = _TYPE_NAMES.get(type(value))
    wanted = schema.get("type", found)
    if found != wanted and (found, wanted) != ("integer", "number"):
        yield f"{where} must be of type {wanted}"
    elif "const" in schema and (type(value), value) != (type(schema["const"]), schema["const"]):
        yield f"{where} must be {schema['const']!r}"
    elif "minimum" in schema and value < schema["minimum"]:
        yield f"{where} must be at least {schema['minimum']}"
    elif "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        yield f"{where} must match {schema['pattern']}"
    elif "items" in schema:
        for place, member in enumerate(value):
            yield from _faults(member, schema["items"], f"{where}[{place}]")
    elif "properties" in schema:
        yield from (f"{where}.{name} is missing" for name in schema["required"] if name not in value)
        for name, member in value.items():
            if name in schema["properties"]:
                yield from _faults(member, schema["properties"][name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is not a known field"
