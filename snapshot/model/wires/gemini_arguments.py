"""A function call whose arguments Vertex streams, one `partialArgs` value at a time."""

import re

from snapshot.base import limits
from snapshot.base.jsonio import Json, JsonObject, objects
from snapshot.model.wires.fields import filled, malformed, text_at

_STEP = re.compile(r"""\.([^.\[]+)|\[([0-9]{1,9})\]|\[(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")\]""")
_VALUES = ("stringValue", "numberValue", "boolValue")


def is_partial(call: JsonObject) -> bool:
    return bool(call.get("willContinue") or call.get("partialArgs"))


class StreamedCall:
    """`part` is the whole part, as far as it has come."""

    def __init__(self) -> None:
        self.part: JsonObject = {"functionCall": {"args": {}}}
        self.ended = False

    def add(self, part: JsonObject) -> None:
        piece, call = part["functionCall"], self.part["functionCall"]
        self.part |= filled(part, "functionCall")
        call |= filled(piece, "partialArgs", "willContinue")
        for argument in objects(piece.get("partialArgs")):
            value = next((argument[key] for key in _VALUES if key in argument), None)
            if value is not None or "nullValue" in argument:
                call["args"] = _with(call["args"], _steps(text_at(argument, "jsonPath")), value)
        self.ended = not piece.get("willContinue")


def _steps(path: str) -> list[str | int]:
    found = list(_STEP.finditer(path, 1))
    if "$" + "".join(match[0] for match in found) != path or not 0 < len(found) < limits.NESTING:
        raise malformed("a streamed argument", "has a jsonPath that names no one place")
    return [
        int(match[2]) if match[2] else match[1] or re.sub(r"\\(.)", r"\1", match[3] or match[4] or "")
        for match in found
    ]


def _with(holder: Json, steps: list[str | int], value: Json) -> Json:
    """A string goes on from where the last one for its place stopped."""
    if not steps:
        return holder + value if isinstance(holder, str) and isinstance(value, str) else value
    step, *rest = steps
    if isinstance(step, str):
        fields = holder if isinstance(holder, dict) else {}
        return {**fields, step: _with(fields.get(step), rest, value)}
    members = holder if isinstance(holder, list) else []
    return [*members[:step], _with(next(iter(members[step:]), None), rest, value), *members[step + 1 :]]
