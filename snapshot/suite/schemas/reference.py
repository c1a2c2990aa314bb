"""`docs/keys.md`, made from the schemas. `invoke fixtures` writes it."""

from collections.abc import Iterator

from snapshot.base import jsonio, shapes
from snapshot.base.jsonio import Json, JsonObject
from snapshot.suite import config, expectations, manifest, script_file, steps

_OPENING = """\
# Keys

Every key of the files that you write. `invoke fixtures` makes this page from the code, so do not edit it.

In a key, `*` stands for each entry of a list or a mapping. A required key below another is needed only if
that one is given. A *name* is written in lower-kebab-case. A *pattern* is a regular expression that may match
anywhere in a text. The type of a list's or a mapping's entries is in brackets. A key whose type is `true`
cannot be `false`, so leave it out instead.
"""
_HEAD = "| Key | Type | Default | Meaning |\n|---|---|---|---|"
_NAMED = {"name": shapes.NAME, "pattern": shapes.PATTERN, "step": steps.STEP}
_REPEATS = ("calls", "child")  # their entries have the keys of a reply


def page() -> str:
    sections = (
        ("`suite.yml`", "suite.md", _rows(config.suite_shape().schema)),
        ("A composition", "suite.md#starting-the-agent", _rows(config.composition_shape().schema)),
        ("`snapshot.yml`", "scenarios.md#manifest", _rows(manifest.manifest_shape().schema)),
        ("`input.json`", "scenarios.md#input-steps", _rows(steps.INPUT.schema)),
        ("Steps", "scenarios.md#input-steps", _steps()),
        ("`script.yml`", "scripts.md#scriptyml", _rows(script_file.SCRIPT.schema["items"])),
        ("`expect.yml`", "scripts.md#expectyml", _rows(expectations.EXPECT.schema["items"])),
    )
    lines = [_OPENING]
    for title, link, rows in sections:
        lines += f"## {title}\n", f"See the [examples and limits]({link}).\n", _HEAD, *rows, ""
    return "\n".join(lines)


def _steps() -> Iterator[str]:
    for op, schema in zip(steps.Op, steps.STEP.schema["oneOf"], strict=True):
        _, *rows = _rows(schema, f"{op}.")  # the first is that of `op` itself
        yield from (f"| `{op}` | `op` |  | {op.about} |", *rows)


def _rows(schema: Json, prefix: str = "") -> Iterator[str]:
    for form in schema.get("anyOf", [schema]):
        if member := form.get("items") or form.get("additionalProperties"):
            yield from _rows(member, f"{prefix}*.")
        for name, one in form.get("properties", {}).items():
            default = _quoted(one["default"]) if "default" in one else ""
            default = "required" if name in form.get("required", ()) else default
            yield f"| `{prefix}{name}` | {_type(one)} | {default} | {one['description']} |"
            yield from () if name in _REPEATS else _rows(one, f"{prefix}{name}.")


def _type(schema: JsonObject) -> str:
    for name, shape in _NAMED.items():
        if shape.schema.items() <= schema.items():
            return name
    match schema:
        case {"anyOf": forms}:
            return ", or ".join(map(_type, forms))
        case {"const": value}:
            return _quoted(value)
        case {"enum": values}:
            return "its `op`" if values == list(steps.OPS) else ", ".join(map(_quoted, values))
        case {"items": member}:
            return f"list ({_type(member)})"
        case {"additionalProperties": dict(member)} if "$ref" not in member:
            return f"mapping ({_type(member)})"
        case {"minimum": least, "maximum": most}:
            return f"integer from {least}" + ("" if most == jsonio.SAFE_INTEGER else f" to {most}")
    kinds = ", or ".join(jsonio.as_list(schema.get("type", "any")))
    return kinds.replace("string", "text").replace("object", "mapping")


def _quoted(value: Json) -> str:
    return f"`{value if isinstance(value, str) else jsonio.dumps(value)}`"
