"""JSON Schemas for editors, generated from the files' own shapes. `invoke fixtures` writes them here.

A schema accepts every valid file. It cannot know what depends on other files or on a preset's content.
"""

from pathlib import Path

from snapshot.base import files, jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.suite.config import composition_shape, suite_shape
from snapshot.suite.expectations import EXPECT
from snapshot.suite.layers import preset_names
from snapshot.suite.manifest import manifest_shape
from snapshot.suite.script_file import SCRIPT
from snapshot.suite.steps import INPUT

SCHEMAS = ".schemas"  # in a suite, where `init` copies them

_DRAFT = "http://json-schema.org/draft-07/schema#"  # the one that editors support best
_NEEDS_THE_WHOLE = ("required", "minProperties", "maxProperties")


def generated() -> dict[str, str]:
    """Each schema's content, by file name."""
    schemas = {
        "snapshot": {"title": "snapshot.yml: a scenario's manifest", **manifest_shape().schema},
        "suite": {
            "title": "suite.yml: the agents under test",
            **suite_shape().schema,
            "definitions": {"composition": _composition(composition_shape().schema)},
        },
        "input": {"title": "input.json: the steps of an acp scenario", **INPUT.schema},
        "script": {"title": "script.yml: a scenario's prompts and replies", **SCRIPT.schema},
        "expect": {"title": "expect.yml: what a scenario must show", **EXPECT.schema},
    }
    return {f"{name}.schema.json": jsonio.pretty({"$schema": _DRAFT, **s}) for name, s in schemas.items()}


def renew(root: Path) -> None:
    """Bring a suite's copies up to this release, or an editor would mark its new keys as errors."""
    folder = root / SCHEMAS
    for name, text in generated().items() if folder.is_dir() and not files.is_link(folder) else ():
        path = folder / name
        if path.is_file() and not files.is_link(path) and not _says(path, text):
            files.write_whole(path, text.encode())


def _says(path: Path, text: str) -> bool:
    return path.read_bytes().splitlines() == text.encode().splitlines()  # a checkout may give it CRLF


def _composition(whole: JsonObject) -> JsonObject:
    overlay = _overlay(whole)
    described = whole["properties"]["preset"]["description"]
    overlay["properties"]["preset"] = {"description": described, "enum": preset_names()}
    return overlay | {"if": {"anyOf": [{"required": ["preset"]}, {"required": ["extends"]}]}, "else": whole}


def _overlay(schema: JsonObject) -> JsonObject:
    """What may be laid over a preset: any entry of a mapping may be left out, or be null."""
    loose = {key: value for key, value in schema.items() if key not in _NEEDS_THE_WHOLE}
    if "properties" in loose:
        loose["properties"] = {name: _removable(member) for name, member in loose["properties"].items()}
    if isinstance(loose.get("additionalProperties"), dict):
        loose["additionalProperties"] = _removable(loose["additionalProperties"])
    return loose


def _removable(schema: JsonObject) -> JsonObject:
    loose = _overlay(schema)
    if "type" in loose:
        loose["type"] = [loose["type"], "null"]
    if "enum" in loose:
        loose["enum"] = [*loose["enum"], None]
    if "anyOf" in loose:
        loose["anyOf"] = [*loose["anyOf"], {"type": "null"}]
    return loose
