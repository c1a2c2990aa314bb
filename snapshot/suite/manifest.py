"""`snapshot.yml`. Fields are listed in the order in which they are checked."""

import base64
import hashlib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PureWindowsPath

from msgspec import Struct, convert, field

from snapshot.base.jsonio import Json, JsonObject, dig, objects
from snapshot.base.yamlio import KeyPath, YamlDocument
from snapshot.formats import dsh
from snapshot.suite import profiles, shapes
from snapshot.suite.composition import PERMISSIONS
from snapshot.suite.shapes import Field, Problem, Shape, choice, count, filled, listing, record

MANIFEST_FILE = "snapshot.yml"
PLATFORMS = ("posix", "pwsh")


class Attachment(Struct, frozen=True, rename="camel"):
    id: str
    media_type: str
    data: str  # base64


class Manifest(Struct, frozen=True, rename="camel"):
    """A valid `snapshot.yml`. None means that the field was not written."""

    profile: str
    scenario: str | None = None
    composition: str = "default"
    recording: str = "authored"
    header_class: str = "default"
    pin: bool = False
    changes: int | None = None
    prompt_changes: int | None = None
    system_prompt_source: str | None = None
    tool_schemas_source: str | None = None
    child_system_prompts: tuple[int, ...] = ()
    child_tool_schemas: tuple[int, ...] = ()
    child_settings: tuple[int, ...] = ()
    override: bool = False
    platform: str | None = None
    permission: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    workspace_final: bool = False
    workspace_parent: str | None = None
    workspace_setup: str | None = None
    task: str | None = None
    attachments: tuple[Attachment, ...] = ()
    session_source: str | None = None
    retained_version: int | None = None
    allow_tool_errors: tuple[str, ...] = ()
    allow_calls: tuple[str, ...] = ()
    allow_side_calls: bool = False


COVERAGE = (
    "multi-hop",
    "packed-row",
    "retry-failure",
    "shipped-profile",
    "adjacent-migration",
    "retired-tools",
)


def _decoded(data: Json) -> bytes:
    """Empty unless `data` is base64, which may be wrapped over lines."""
    try:
        return base64.b64decode("".join(data.split()), validate=True) if isinstance(data, str) else b""
    except ValueError:
        return b""


def _matches_id(attachment: JsonObject, place: KeyPath) -> Iterator[Problem]:
    digest = "sha256:" + hashlib.sha256(_decoded(attachment["data"])).hexdigest()
    if attachment["id"] != digest:
        demand = "must be non-empty base64 of the bytes that id names"
        yield Problem((*place, "data"), demand, f"The id of these bytes is {digest}.")


def _unique_ids(value: JsonObject, place: KeyPath) -> Iterator[Problem]:
    ids = [entry["id"] for entry in objects(value.get("attachments")) if isinstance(entry.get("id"), str)]
    if len(set(ids)) < len(ids):
        yield Problem((*place, "attachments"), "must have unique ids", "List each attachment once.")


def _owns_retained_fixtures(manifest: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if "session" in manifest and "sessionFormat" in manifest:
        demand = "is only valid when the scenario owns its Session fixtures"
        yield Problem((*place, "sessionFormat"), demand, "Remove `session` or `sessionFormat`.")


def _valid_environment(value: JsonObject, place: KeyPath) -> Iterator[Problem]:
    for name, text in value.items():
        if list(_VARIABLE.check(name, ())) or not isinstance(text, str) or "\0" in text:
            hint = 'Write each as NAME: "value", with quotes around numbers and booleans.'
            yield Problem(place, "must map uppercase environment names to strings", hint, name)


_VARIABLE = shapes.matching("[A-Z][A-Z0-9_]*", "must be an uppercase name")
_FLAG = shapes.exactly(True, "must equal true when present", "To turn it off, remove the line.")
_SOURCE = shapes.matching(
    f"{shapes.KEBAB}(/{shapes.KEBAB})*",
    "must be a lower-kebab-case name or corpus-relative path",
    "Name a scenario beside this one, or give a key such as acp/text-turn.",
)
_CHILDREN = shapes.distinct(
    count(1), "must be an array of unique positive integers", "Children count from 1, as in [1, 2]."
)
_HEADER = {
    "pin": Field(_FLAG, "This scenario supplies the request header, prompt and tools of its class."),
    "changes": Field(count(0), "How often the pin's request header changes."),
    "promptChanges": Field(count(0), "How often the pin's system prompt changes."),
    "class": Field(
        shapes.NAME, "Scenarios whose requests have one header share a class, such as `default`.", True
    ),
    "systemPromptSource": Field(_SOURCE, "Another pin, whose prompt sidecar this pin shares."),
    "toolSchemasSource": Field(_SOURCE, "Another pin, whose tool-schema sidecar this pin shares."),
    "childSystemPrompts": Field(_CHILDREN, "The children that have a prompt sidecar of their own."),
    "childToolSchemas": Field(_CHILDREN, "The children that have a tool-schema sidecar of their own."),
    "childSettings": Field(_CHILDREN, "The children whose request settings differ from the class's."),
}
_REPLAY = {
    "override": Field(
        shapes.exactly(True, "must equal true", "Without an override, remove `replay`."),
        "`true` says that the folder holds replay.override.json.",
        True,
    ),
}
_WORKSPACE = {
    "final": Field(_FLAG, "Compare the final workspace with workspace.expected/."),
    "parent": Field(
        choice(["outside-temp"], "must equal outside-temp"), "Run outside the system's temporary folder."
    ),
    "setup": Field(shapes.NAME, "`git`, or a routine from `setups`, run before the agent starts."),
}
_ATTACHMENT = {
    "id": Field(
        shapes.matching(r"sha256:[\s\S]*", "must start with sha256:"),
        "`sha256:` and the hash of the bytes.",
        True,
    ),
    "mediaType": Field(
        shapes.leaf(
            lambda v: isinstance(v, str) and "/" in v, "must be a MIME type", type="string", pattern="/"
        ),
        "A MIME type, such as image/png.",
        True,
    ),
    "data": Field(
        shapes.leaf(_decoded, "must be non-empty base64", type="string", pattern=r"^[A-Za-z0-9+/\s]+[=\s]*$"),
        "The bytes, in base64.",
        True,
    ),
}
_INPUT = {
    "task": Field(
        filled("must be a non-empty string when present"), "The task, where no fixture supplies one."
    ),
    "attachments": Field(
        listing(record(_ATTACHMENT).also(_matches_id), "must be a non-empty array", empty=False),
        "Bytes that the session log keeps only by id.",
    ),
}
_SESSION = {
    "source": Field(
        filled().where(
            lambda v: not ("\\" in v or "\0" in v or PureWindowsPath(v).anchor),
            "must be a relative POSIX path",
            "Write it from this folder with forward slashes, as in ../text-turn/session.v4.jsonl.",
            **{"not": {"pattern": r"^/|^[A-Za-z]:|\\"}},
        ),
        "Another scenario's parent fixture, as a path from this folder.",
        True,
    ),
}
_SESSION_FORMAT = {
    "version": Field(count(0, "must be a non-negative safe integer"), "The generation that is kept.", True),
    "coverage": Field(
        shapes.distinct(
            choice(COVERAGE),
            "must be a non-empty array of unique supported coverage names",
            f"The names are {', '.join(COVERAGE)}.",
            empty=False,
        ),
        "What the old fixture is kept to exercise.",
        True,
    ),
}


@cache
def manifest_shape() -> Shape:
    fields = {
        "version": Field(shapes.exactly(1, "must equal 1"), "The manifest format, which is 1.", True),
        "scenario": Field(shapes.NAME, "The folder's name, repeated."),
        "profile": Field(choice(profiles.NAMES), "The interface through which the agent is driven.", True),
        "composition": Field(shapes.NAME, "The agent's entry in suite.yml. Default: `default`."),
        "recording": Field(choice(["live", "authored"]), "Only a `live` scenario is recorded again."),
        "header": Field(record(_HEADER), "The header class, and what this scenario pins."),
        "replay": Field(record(_REPLAY), "Model calls that a log cannot express."),
        "platform": Field(choice(PLATFORMS), "The host that the scenario needs."),
        "permission": Field(choice(PERMISSIONS), "The permission preset that the agent starts with."),
        "environment": Field(
            shapes.MAPPING.also(
                _valid_environment, propertyNames=_VARIABLE.schema, additionalProperties={"type": "string"}
            ),
            "Variables added to the agent's environment.",
        ),
        "workspace": Field(
            record(_WORKSPACE).where(bool, "must not be empty", "Remove `workspace`.", minProperties=1),
            "How the working folder is prepared and checked.",
        ),
        "input": Field(
            record(_INPUT, _unique_ids).where(
                bool, "must declare task or attachments", "Add one, or remove `input`.", minProperties=1
            ),
            "Input that the fixture cannot supply.",
        ),
        "session": Field(record(_SESSION), "Borrow a fixture instead of owning one."),
        "allowToolErrors": Field(
            listing(choice(list(dsh.REFUSED_CODES))),
            "Tool errors that this scenario is about, and that would otherwise mean a broken run.",
        ),
        "allowCalls": Field(
            listing(filled()),
            "Tools that the model is meant to call though not offered, or in the wrong form.",
        ),
        "allowSideCalls": Field(_FLAG, "A call that looks like a side call is meant to take a reply."),
        "sessionFormat": Field(record(_SESSION_FORMAT), "Keep an old fixture generation on purpose."),
    }
    return record(fields, _owns_retained_fixtures, **{"not": {"required": ["session", "sessionFormat"]}})


def parse_manifest(document: YamlDocument) -> Manifest:
    """Raises InvalidFile with every fault."""
    shapes.refuse(shapes.located(document, "manifest", manifest_shape().check(document.value, ())))
    value = document.value
    header, given = value.get("header", {}), value.get("input", {})
    flat = {f"workspace{key.title()}": member for key, member in value.get("workspace", {}).items()}
    flat |= {
        "headerClass": header.get("class", "default"),
        "override": "replay" in value,
        "attachments": [
            {**one, "data": "".join(one["data"].split())} for one in given.get("attachments", ())
        ],
        "sessionSource": dig(value, "session", "source"),
        "retainedVersion": dig(value, "sessionFormat", "version"),
    }
    return convert({**value, **header, **given, **flat}, Manifest)
