"""`snapshot.yml`. Keys are declared in the order in which they are checked."""

import base64
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PureWindowsPath
from typing import Literal

from msgspec import Struct, convert

from snapshot.base import shapes
from snapshot.base.jsonio import Json, JsonObject, objects
from snapshot.base.keys import NO_DEFAULT, attributes, fields_of, key
from snapshot.base.shapes import Field, Problem, Shape, choice, count, filled, listing, record
from snapshot.base.yamlio import KeyPath, YamlDocument
from snapshot.formats import dsh
from snapshot.formats.messages import attachment_id
from snapshot.suite import profiles
from snapshot.suite.composition import PERMISSIONS

MANIFEST_FILE = "snapshot.yml"
PLATFORMS = ("posix", "pwsh")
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
    digest = attachment_id(_decoded(attachment["data"]))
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


def _one_way_to_name_agents(manifest: JsonObject, place: KeyPath) -> Iterator[Problem]:
    for other, hint in (
        ("composition", "Keep one."),
        ("session", "Each agent needs a fixture of its own, so remove one of the two."),
        ("sessionFormat", "An old fixture is one agent's, so remove one of the two."),
    ):
        if "compositions" in manifest and other in manifest:
            yield Problem(place, f"must not have both `compositions` and `{other}`", hint, other)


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
COMPOSITIONS = shapes.distinct(
    shapes.NAME,
    "must be a non-empty list of different names",
    "Write the names of suite.yml in brackets, as in [claude, codex].",
    empty=False,
)
_ENVIRONMENT = shapes.MAPPING.also(
    _valid_environment, propertyNames=_VARIABLE.schema, additionalProperties={"type": "string"}
)
_ID = shapes.matching(r"sha256:[\s\S]*", "must start with sha256:")
_MIME = shapes.leaf(
    lambda v: isinstance(v, str) and "/" in v, "must be a MIME type", type="string", pattern="/"
)
_BASE64 = shapes.leaf(
    _decoded, "must be non-empty base64", type="string", pattern=r"^[A-Za-z0-9+/\s]+[=\s]*$"
)
_POSIX_PATH = filled().where(
    lambda v: not ("\\" in v or "\0" in v or PureWindowsPath(v).anchor),
    "must be a relative POSIX path",
    "Write it from this folder with forward slashes, as in ../text-turn/session.v4.jsonl.",
    **{"not": {"pattern": r"^/|^[A-Za-z]:|\\"}},
)
_COVERAGE = shapes.distinct(
    choice(COVERAGE),
    "must be a non-empty array of unique supported coverage names",
    f"The names are {', '.join(COVERAGE)}.",
    empty=False,
)


class Attachment(Struct, frozen=True, rename="camel"):
    id: str = key(NO_DEFAULT, "`sha256:` and the hash of the bytes.", _ID)
    media_type: str = key(NO_DEFAULT, "A MIME type, such as image/png.", _MIME)
    data: str = key(NO_DEFAULT, "The bytes, in base64.", _BASE64, read=lambda text: "".join(text.split()))


def _attachments() -> Shape:
    return listing(record(fields_of(Attachment)).also(_matches_id), "must be a non-empty array", empty=False)


class Manifest(Struct, frozen=True, rename="camel"):
    """A valid `snapshot.yml`. None means that the field was not written."""

    profile: str = key(NO_DEFAULT, "The interface through which the agent is driven.", profiles.PROFILE)
    scenario: str | None = key(None, "The folder's name, repeated.", shapes.NAME, before="profile")
    composition: str = key("default", "The agent's entry in suite.yml.", shapes.NAME)
    compositions: tuple[str, ...] = key(
        (),
        "Several entries, in place of `composition`. Each runs the scenario, and stores its evidence, as "
        "KEY@NAME.",
        COMPOSITIONS,
    )
    answers: Literal["allow", "reject"] | None = key(
        None, "What each request for permission gets, once, if the scenario has no answer to it."
    )
    recording: str = key(
        "authored",
        "Whether the replies came from a real model or were written. Only a `live` scenario is recorded.",
        choice(["live", "authored"]),
    )
    pin: bool = key(
        False,
        "This scenario stores those for its class. Each class has exactly one pin.",
        _FLAG,
        at="header.pin",
    )
    changes: int | None = key(
        None, "How often the pin's settings or tools change, if ever.", at="header.changes"
    )
    prompt_changes: int | None = key(
        None, "How often the pin's system prompt changes, if ever.", at="header.promptChanges"
    )
    header_class: str = key(
        "default",
        "Scenarios of one agent that send the same settings, system prompt and tools share a class. "
        "Without `header`, it is `default`.",
        shapes.NAME,
        at="header.class",
        required=True,
    )
    system_prompt_source: str | None = key(
        None,
        "Another pin that must always have the same prompt, by key or by a name in this folder. It must "
        "hold the file itself, and have the same `promptChanges`.",
        _SOURCE,
        at="header.systemPromptSource",
    )
    tool_schemas_source: str | None = key(
        None,
        "Another pin that must always have the same tools. It must hold the file itself, and have the "
        "same `changes`.",
        _SOURCE,
        at="header.toolSchemasSource",
    )
    child_system_prompts: tuple[int, ...] = key(
        (),
        "The subagents that have a system prompt of their own, counted from 1.",
        _CHILDREN,
        at="header.childSystemPrompts",
    )
    child_tool_schemas: tuple[int, ...] = key(
        (),
        "The subagents that have tools of their own.",
        _CHILDREN,
        at="header.childToolSchemas",
    )
    child_settings: tuple[int, ...] = key(
        (),
        "The subagents that have settings of their own, such as another model.",
        _CHILDREN,
        at="header.childSettings",
    )
    override: bool = key(
        False,
        "`true` says that the folder holds replay.override.json.",
        shapes.exactly(True, "must equal true", "Without an override, remove `replay`."),
        at="replay.override",
        required=True,
    )
    platform: str | None = key(
        None,
        "The host that the scenario needs: Linux or macOS, or one where `pwsh` starts. Any other skips it.",
        choice(PLATFORMS),
    )
    permission: str | None = key(None, "Replaces the composition's `permission`.", choice(PERMISSIONS))
    environment: Mapping[str, str] = key({}, "Variables added to the agent's environment.", _ENVIRONMENT)
    workspace_final: bool = key(
        False,
        "Compare the final files with workspace.expected/. Without it, a changed file is a warning.",
        _FLAG,
        at="workspace.final",
    )
    workspace_parent: str | None = key(
        None,
        "Run outside the system's temporary folder, which an agent's own sandbox leaves writable.",
        choice(["outside-temp"], "must equal outside-temp"),
        at="workspace.parent",
    )
    workspace_setup: str | None = key(
        None,
        "A name under `setups`, which runs before the agent starts. The built-in `git` makes a repository "
        "on `main`, with one commit and fixed hashes.",
        shapes.NAME,
        at="workspace.setup",
    )
    task: str | None = key(
        None,
        "The task, where no script or fixture supplies one.",
        filled("must be a non-empty string when present"),
        at="input.task",
    )
    attachments: tuple[Attachment, ...] = key(
        (),
        "Bytes that the session log keeps only by id.",
        _attachments,
        at="input.attachments",
        read=lambda given: [attributes(Attachment, one) for one in given],
    )
    session_source: str | None = key(
        None,
        "The parent's log in another scenario, as a path from this folder. An acp scenario cannot borrow, "
        "and nothing can borrow from a borrower.",
        _POSIX_PATH,
        at="session.source",
        required=True,
    )
    lenient: bool = key(
        False,
        "The script copes with retries and unused replies, and the agent is held to the rules of recovery.",
        _FLAG,
    )
    allow_tool_errors: tuple[str, ...] = key(
        (),
        "Tool errors that this scenario is about, and that would otherwise mean a broken run.",
        listing(choice(list(dsh.REFUSED_CODES))),
    )
    allow_calls: tuple[str, ...] = key(
        (),
        "Tools that the model is meant to call though they are not offered, or with wrong arguments. Any "
        "other such call gets a warning.",
    )
    allow_side_calls: bool = key(False, "A call that looks like a side call is meant to take a reply.", _FLAG)
    retained_version: int | None = key(
        None,
        "The generation that is kept.",
        count(0, "must be a non-negative safe integer"),
        at="sessionFormat.version",
        required=True,
    )


def _section(name: str, *whole: shapes.Check, **unread: Field) -> Shape:
    return record(fields_of(Manifest, within=name) | unread, *whole)


@cache
def manifest_shape() -> Shape:
    workspace = _section("workspace").where(bool, "must not be empty", "Remove `workspace`.", minProperties=1)
    given = _section("input", _unique_ids).where(
        bool, "must declare task or attachments", "Add one, or remove `input`.", minProperties=1
    )
    coverage = Field(_COVERAGE, "Labels for what the old log is kept to exercise.", True)
    fields = {"version": Field(shapes.exactly(1, "must equal 1"), "The manifest format, which is 1.", True)}
    fields |= fields_of(
        Manifest,
        header=Field(_section("header"), "The header class, and what this scenario pins."),
        replay=Field(_section("replay"), "Model calls that a log cannot express."),
        workspace=Field(workspace, "How the working folder is prepared and checked."),
        input=Field(given, "Input that the fixture cannot supply."),
        session=Field(_section("session"), "Borrow a fixture instead of owning one."),
        sessionFormat=Field(
            _section("sessionFormat", coverage=coverage), "Keep an old fixture generation on purpose."
        ),
    )
    checks = _owns_retained_fixtures, _one_way_to_name_agents
    return record(fields, *checks, **{"not": {"required": ["session", "sessionFormat"]}})


def parse_manifest(document: YamlDocument) -> Manifest:
    """Raises InvalidFile with every fault."""
    shapes.refuse(shapes.located(document, "manifest", manifest_shape().check(document.value, ())))
    return convert(attributes(Manifest, document.value), Manifest)
