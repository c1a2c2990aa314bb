"""The keys of the files that people write, from the schemas of those files."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from docgen.markdown import marked_up, names, table
from snapshot.base import jsonio, shapes
from snapshot.base.jsonio import Json, JsonObject
from snapshot.rulebook import RULES
from snapshot.suite import composition, config, expectations, manifest, script_file, steps

Row: TypeAlias = tuple[str, str, str, str]
Described: TypeAlias = tuple[tuple[str, str], ...]  # keys, each with its meaning

_HEAD = ("Key", "Type", "Default", "Meaning")
_NAMED = {"name": shapes.NAME, "pattern": shapes.PATTERN, "step": steps.STEP}
_REPEATS = ("calls", "child")  # their entries have the keys of a reply
_APART = ("mcpServers", "mcp", "sideCalls", "tools")  # each has a table of its own


def blocks() -> dict[str, str]:
    agent, keys = config.composition_shape().schema["properties"], _Keys()
    expect = expectations.EXPECT.schema["items"]["properties"]
    by_op = dict(zip(steps.Op, steps.STEP.schema["oneOf"], strict=True))
    placeholders = ((f"`{{{{{name}}}}}`", marked_up(text)) for name, text in composition.PLACEHOLDERS.items())
    return {
        "suite": keys.table(config.suite_shape().schema),
        "composition": keys.table({"properties": {k: v for k, v in agent.items() if k not in _APART}}),
        **{name: keys.table({"properties": {name: agent[name]}}) for name in _APART},
        "placeholders": table(("Placeholder", "Value"), placeholders),
        "manifest": keys.table(manifest.manifest_shape().schema),
        "script": keys.table(script_file.SCRIPT.schema["items"]),
        "expectations": table(
            ("Expectation", "Takes", "Holds if"),
            (
                (f"`{one}`", _takes(expect[one]), marked_up(one.field.description))
                for one in expectations.Subject
            ),
        ),
        "conditions": keys.table(_union({one: expect[one] for one in expectations.Subject})),
        "input": keys.table(steps.INPUT.schema),
        "steps": table(
            ("Step", "Takes", "Does"),
            (
                (f"`{op}`", names(name for name in own["properties"] if name != "op"), op.about)
                for op, own in by_op.items()
            ),
        ),
        "fields": keys.table(_union(by_op, but="op")),
    }


class _Keys:
    """Keys that stand below several others are listed only at the first."""

    def __init__(self) -> None:
        self._listed: dict[Described, str] = {}

    def table(self, schema: JsonObject) -> str:
        return table(_HEAD, self._rows(schema, ""))

    def _rows(self, schema: JsonObject, prefix: str) -> Iterator[Row]:
        for form in _forms(schema):
            if member := form.get("items") or form.get("additionalProperties"):
                yield from self._rows(member, f"{prefix}*.")
            for name, one in form.get("properties", {}).items():
                yield from self._key(f"{prefix}{name}", one, name in form.get("required", ()))

    def _key(self, path: str, schema: JsonObject, is_required: bool) -> Iterator[Row]:
        below = _below(schema)
        first = self._listed.get(below, "")
        if below:
            self._listed.setdefault(below, path)
        default = "required" if is_required else _quoted(schema["default"]) if "default" in schema else ""
        same = f" It has the keys of `{first}` above." * bool(first)
        yield f"`{path}`", _type(schema), default, marked_up(schema["description"]) + same
        yield from () if first or path in _REPEATS else self._rows(schema, f"{path}.")


def _forms(schema: JsonObject) -> list[JsonObject]:
    return list(schema.get("anyOf", [schema]))


def _below(schema: JsonObject) -> Described:
    """The keys that a value, or each of its entries, may have."""
    for form in _forms(schema):
        if "properties" in form:
            return tuple((name, one["description"]) for name, one in form["properties"].items())
        if "items" in form and (found := _below(form["items"])):
            return found
    return ()


def _union(owners: Mapping[Any, JsonObject], but: str = "") -> JsonObject:
    """Each key of these once, with any other meaning that it has in one of them."""
    found: JsonObject = {}
    optional = set()
    for owner, form in ((owner, form) for owner, schema in owners.items() for form in _forms(schema)):
        for name, one in (pair for pair in form.get("properties", {}).items() if pair[0] != but):
            first, meaning = found.setdefault(name, dict(one)), one["description"]
            if meaning not in first["description"]:
                first["description"] += f" For `{owner}`: {meaning}"
            optional |= {name} - set(form.get("required", ()))
    return {"properties": dict(sorted(found.items())), "required": found.keys() - optional}


def _takes(schema: JsonObject) -> str:
    return ", or ".join(
        names(one["properties"]) if "properties" in one else _type(one) for one in _forms(schema)
    )


def _type(schema: JsonObject) -> str:
    for name, shape in _NAMED.items():
        if shape.schema.items() <= schema.items():
            return name
    match schema:
        case {"anyOf": [one, {"items": member}]} if _type(one) == _type(member):
            return f"{_type(one)}, or a list of those"
        case {"anyOf": forms}:
            return ", or ".join(map(_type, forms))
        case {"const": value}:
            return _quoted(value)
        case {"enum": values} if values == list(RULES):
            return "a [rule](rules.md)"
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
