"""All JSON reading and writing.

orjson does the work. The standard library steps in for what orjson loses or refuses: integers past 64 bits
and lone surrogates.
"""

import gc
import hashlib
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any, NoReturn, TypeAlias

import orjson

from snapshot.base import limits

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

SAFE_INTEGER = 2**53 - 1

_LONG_NUMBER = b"0" * 19  # may pass 64 bits. Found this way three times as fast as with a pattern.
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")
_WHOLE_FLOAT = re.compile(rb"\.0(?:[,\]}\n]|$)")
_SURROGATE = re.compile("[\ud800-\udfff]")
_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")
_TOO_DEEP = f"nested deeper than the limit of {limits.NESTING} levels"


def loads(source: str | bytes) -> Json:
    """Parse one JSON value, or raise ValueError."""
    data = source.encode("utf-8", "surrogatepass") if isinstance(source, str) else source
    try:
        value = _exact(source) if _LONG_NUMBER in data.translate(_DIGITS_AS_ZERO) else orjson.loads(data)
    except orjson.JSONDecodeError:
        value = _exact(source)
    if len(data) > limits.NESTING and data.count(b"[") + data.count(b"{") > limits.NESTING:
        _check_depth(value)
    return value


def object_in(text: str) -> JsonObject | None:
    """None unless the text is one JSON object."""
    with suppress(ValueError):
        if isinstance(value := loads(text), dict):
            return value
    return None


def _exact(source: str | bytes) -> Json:
    text = source if isinstance(source, str) else source.decode()
    try:
        return json.loads(text, parse_constant=_refuse, parse_float=_finite)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def _refuse(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    return number if math.isfinite(number) else _refuse(text)


def _check_depth(value: Json) -> None:
    level = [value]
    for _ in range(limits.NESTING):
        if not (level := gc.get_referents(*level)):  # their members, ten times as fast as a loop lists them
            return
    if any(isinstance(member, dict | list) for member in level):
        raise ValueError(_TOO_DEEP)


def encode(value: Json, *, indent: bool = False, sort: bool = False) -> bytes:
    """Compact UTF-8, with whole numbers printed as JavaScript prints them."""
    option = (orjson.OPT_INDENT_2 if indent else 0) | (orjson.OPT_SORT_KEYS if sort else 0)
    try:
        data = orjson.dumps(value, option=option)
        return orjson.dumps(_whole(value), option=option) if _WHOLE_FLOAT.search(data) else data
    except orjson.JSONEncodeError:
        width, marks = (2, (",", ": ")) if indent else (None, (",", ":"))
        text = json.dumps(_whole(value), ensure_ascii=False, indent=width, separators=marks, sort_keys=sort)
        escaped = _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
        # Halves that met when two deltas were joined are one character to every reader.
        return (
            encode(json.loads(escaped), indent=indent, sort=sort) if _PAIR.search(text) else escaped.encode()
        )


def _whole(value: Json) -> Json:
    if isinstance(value, float) and value.is_integer() and abs(value) <= SAFE_INTEGER:
        return int(value)
    if isinstance(value, dict):
        return {key: _whole(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_whole(member) for member in value]
    return value


def dumps(value: Json) -> str:
    return encode(value).decode()


def pretty(value: Json) -> str:
    """Two-space indentation and one final newline."""
    return encode(value, indent=True).decode() + "\n"


def lines(records: Iterable[Json]) -> bytes:
    return b"".join(encode(record) + b"\n" for record in records)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The non-blank lines, counted from 1. Only `\\n` ends a line: U+2028 is legal inside JSON."""
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip(" \t\r"))


def canonical(value: Json) -> bytes:
    """Equal for equal values, whatever their key order."""
    return encode(value, sort=True)


def digest(value: Json, length: int) -> str:
    """That many hex digits, equal for equal values."""
    return hashlib.sha256(canonical(value)).hexdigest()[:length]


def same(left: Json, right: Json) -> bool:
    """JSON equality. Python's `==` would take `true` for `1`."""
    return canonical(left) == canonical(right)


def is_count(value: Json, minimum: int = 0) -> bool:
    """Whether `value` is a safe integer of at least `minimum`. A boolean is not."""
    return type(value) is int and minimum <= value <= SAFE_INTEGER


def dig(value: Json, *path: str | int) -> Json:
    """The member at `path`, or None where the path leads nowhere."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def string(value: Json, *path: str | int) -> str:
    """Empty unless a string stands there."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def objects(value: Json) -> list[JsonObject]:
    """The objects in `value`, if it is a list."""
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def strings(value: Json) -> Iterator[str]:
    """Every string value, depth first."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, (dict, list)):
        for member in value.values() if isinstance(value, dict) else value:
            if type(member) is str:
                yield member
            elif isinstance(member, (dict, list, str)):
                yield from strings(member)


def map_strings(value: Json, change: Callable[[str, str], str], key: str = "") -> Json:
    """A copy with each string value replaced by `change(text, key)`. Members of a list have no key."""
    if isinstance(value, dict):
        copy = {}
        for name, member in value.items():  # most members are strings, and a call for each would double this
            copy[name] = change(member, name) if type(member) is str else map_strings(member, change, name)
        return copy
    if isinstance(value, list):
        return list(map(map_strings, value, repeat(change)))
    return change(value, key) if isinstance(value, str) else value


def replace_at(value: Json, path: list[str], change: Callable[[Json], Json]) -> Json:
    """A copy with the members at `path` changed, where present. `*` stands for every key or index."""
    if not path:
        return change(value)
    step, rest = path[0], path[1:]
    if isinstance(value, dict):
        if step == "*":
            return {key: replace_at(member, rest, change) for key, member in value.items()}
        return {**value, step: replace_at(value[step], rest, change)} if step in value else {**value}
    if isinstance(value, list):
        return [replace_at(v, rest, change) if step in ("*", str(i)) else v for i, v in enumerate(value)]
    return value
