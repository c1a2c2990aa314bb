"""The keys of a composition in `suite.yml`, as they must be once its preset is merged in."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

from snapshot.base import patterns
from snapshot.base.jsonio import Json, JsonObject, dig, is_count
from snapshot.base.yamlio import KeyPath
from snapshot.session.tokens import ID_KINDS
from snapshot.suite import shapes
from snapshot.suite.composition import PERMISSIONS, PLACEHOLDERS, is_base_url
from snapshot.suite.scenario import Profiles
from snapshot.suite.shapes import TEXT, Field, Problem, Shape, choice, count, filled, listing, record


def _compiles(pattern: str, place: KeyPath) -> Iterator[Problem]:
    try:
        patterns.compiled(pattern)
    except ValueError as error:
        yield Problem(place, f"is not a valid pattern: {error}", "Put `\\` before a literal ( [ * + or ?.")


def _exactly_one(*names: str) -> shapes.Check:
    def check(value: JsonObject, place: KeyPath) -> Iterator[Problem]:
        if sum(name in value for name in names) != 1:
            hint = "Keep one. To drop one that a preset gives, set it to null."
            given = any(name in value for name in names)
            yield Problem(place, f"must have exactly one of {', '.join(names)}", hint if given else "")

    return check


def _keeps_the_run_sealed(composition: JsonObject, place: KeyPath) -> Iterator[Problem]:
    names, key = composition.get("passEnv"), dig(composition, "upstream", "keyEnv")
    for index, name in enumerate(names if isinstance(names, list) else ()):
        at = (*place, "passEnv", index)
        # Windows ignores the case of variable names.
        if isinstance(key, str) and str(name).upper() == key.upper():
            hint = f'Give the agent the throw-away key instead: env: {{{key}: "{{{{modelKey}}}}"}}.'
            yield Problem(at, f"must not name {name}, which holds the live key", hint)
        elif re.search(r"(^|_)PROXY$", str(name).upper()):
            hint = "Remove it: a proxy would capture the agent's calls to the local model server."
            yield Problem(at, f"must not name the proxy variable {name}", hint)


_FILLED_KEYS = ("command", "args", "env", "home", "patch", "setups")
_PLACEHOLDER = re.compile(r"\{\{( *(\w+) *)\}\}")


def _known_placeholders(profiles: Profiles, composition: JsonObject, place: KeyPath) -> Iterator[Problem]:
    with_task = [("args", profile.name) for profile in profiles if profile.takes_task]
    for key in _FILLED_KEYS:
        for at, text in _texts(composition.get(key), (key,)):
            for spelled, name in dict.fromkeys(_PLACEHOLDER.findall(text)):
                if objection := _objection(spelled, name, composition):
                    yield Problem((*place, *at), *objection)
                elif spelled == "task" and key != "command" and at[:2] not in with_task:
                    where = shapes.one_of([".".join(path) for path in with_task])
                    demand = "uses {{task}}, which only command and " + f"{where} may"
                    yield Problem((*place, *at), demand, f"Move it to {where}.")


def _objection(spelled: str, name: str, composition: JsonObject) -> tuple[str, str] | None:
    if spelled != name and name not in PLACEHOLDERS:
        return None  # the agent's own template syntax
    if spelled not in PLACEHOLDERS:
        hint = shapes.suggestion(name, PLACEHOLDERS) or f"The placeholders are {', '.join(PLACEHOLDERS)}."
        return "uses the unknown placeholder {{" + spelled + "}}", hint
    if name == "install" and "install" not in composition:
        hint = "Add `install`, or give the path itself. Setting `command` drops a preset's `install`."
        return "uses {{install}}, but the composition has no install", hint
    return None


def _texts(value: Json, place: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(member, (*place, step))


_ARGUMENT = TEXT.where(lambda v: "\0" not in v, "must not contain NUL")
_COMMAND = listing(
    _ARGUMENT,
    "must be a non-empty list of strings",
    empty=False,
    hint="No shell splits it, so list each argument: [python3, agent.py].",
).where(lambda v: v[0].strip(), "must start with a program")
_VARIABLE = shapes.matching("[A-Za-z_][A-Za-z0-9_]*", "must be an environment variable name")
_HEADER_NAME = shapes.matching("[A-Za-z0-9_.-]+", "must be an HTTP header name")
_WORDS = listing(filled())
_PATHS = listing(
    shapes.matching(r"[^.\s]+(\.[^.\s]+)*", "must be a dotted path", "Write it like data.items.*.time.")
)
_PATTERN = shapes.leaf(
    lambda v: isinstance(v, str) and v, "must be a pattern", type="string", minLength=1
).also(_compiles)
_PATTERNS = listing(_PATTERN)
_PATTERN_OR_LIST = Shape(
    lambda v, at: (_PATTERNS if isinstance(v, list) else _PATTERN).check(v, at),
    {"anyOf": [_PATTERN.schema, _PATTERNS.schema]},
)
_PATTERN_OR_FALSE = Shape(
    lambda v, at: () if v is False else _PATTERN.check(v, at), {"anyOf": [_PATTERN.schema, {"const": False}]}
)
_FILE_CONTENT = shapes.leaf(lambda v: v is not None, "must be text or a JSON value")

_INSTALL = {
    "pip": Field(
        shapes.matching(
            r"[A-Za-z0-9][A-Za-z0-9._-]*(\[[A-Za-z0-9._,-]+\])?==[0-9][A-Za-z0-9.!+_-]*",
            "must be a pinned package",
            "Write NAME==VERSION, so that every run tests the same agent.",
        ),
        "A Python package, as NAME==VERSION.",
    ),
    "npm": Field(
        shapes.matching(
            r"(@[A-Za-z0-9][A-Za-z0-9._-]*/)?[A-Za-z0-9][A-Za-z0-9._-]*@[0-9]+\.[0-9]+\.[0-9]+"
            r"([-+][A-Za-z0-9.+-]+)?",
            "must be a pinned package",
            "Write NAME@1.2.3, so that every run tests the same agent.",
        ),
        "An npm package, as NAME@VERSION.",
    ),
}
_URL_DEMAND = "must be an http or https URL with no credentials or query"
_UPSTREAM = {
    "url": Field(
        shapes.matching(r"https?://[^\s?#]+", _URL_DEMAND).where(is_base_url, _URL_DEMAND),
        "The provider's base URL. The request's path is appended to it.",
        True,
    ),
    "keyEnv": Field(_VARIABLE, "The name of the variable that holds the live key."),
    "set": Field(shapes.MAPPING, "Top-level request fields to overwrite when forwarding."),
    "drop": Field(_WORDS, "Top-level request fields to leave out when forwarding."),
}
_WHEN = {
    "path": Field(_PATTERN, "A pattern found in the request's path."),
    "model": Field(_PATTERN, "A pattern found in the model's name."),
    "system": Field(_PATTERN, "A pattern found in the system prompt."),
    "lastMessage": Field(_PATTERN, "A pattern found in the last message."),
    "tools": Field(shapes.BOOLEAN, "Whether the request offers tools."),
    "headers": Field(
        shapes.table(_HEADER_NAME, _PATTERN_OR_FALSE),
        "A pattern for each header, or false if it must be absent.",
    ),
}
_SIDE_CALL = {
    "when": Field(
        record(_WHEN).where(
            lambda v: any(condition != {} for condition in v.values()),
            "must have at least one condition",
            f"Add one of {', '.join(_WHEN)}; without one it would answer every call.",
            minProperties=1,
        ),
        "The conditions, all of which must hold.",
        True,
    ),
    "reply": Field(TEXT, "Answer with this text."),
    "status": Field(
        shapes.leaf(
            lambda v: is_count(v, 400) and v <= 599,
            "must be an HTTP status from 400 to 599",
            type="integer",
            minimum=400,
            maximum=599,
        ),
        "Answer with this HTTP error.",
    ),
    "replay": Field(choice(["title"]), "Answer with the fixture's next model-written title."),
}
_ROUTE = {
    "provider": Field(filled(), "The provider's name, as the agent knows it.", True),
    "model": Field(filled(), "The model's name.", True),
}
FIELDS: dict[str, Field] = {
    "preset": Field(TEXT, "A built-in composition to start from. Other keys override it."),
    "install": Field(
        record(_INSTALL, _exactly_one(*_INSTALL), minProperties=1, maxProperties=1),
        "A pinned package, installed once into the user's cache at {{install}}.",
    ),
    "command": Field(_COMMAND, "The program and its arguments; a `preset` supplies one.", True),
    "args": Field(shapes.MAPPING, "Arguments added for each profile."),
    "env": Field(shapes.table(_VARIABLE, _ARGUMENT), "Variables added to the agent's environment."),
    "passEnv": Field(listing(_VARIABLE), "Host variables that the agent may see."),
    "home": Field(
        shapes.table(shapes.RELATIVE_PATH, _FILE_CONTENT),
        "Files under the run's home: text, or a JSON value.",
    ),
    "patch": Field(shapes.table(filled(), shapes.MAPPING), "Rows, by id, of the file at {{patch}}."),
    "permission": Field(choice(PERMISSIONS), "The permission preset of scenarios that name none."),
    "log": Field(choice(["wire", "dsh"]), "Whether the log is kept from the model wire or by the agent."),
    "logVersion": Field(
        count(2), "The session format of the agent's log, in which `new` writes. Default: 4."
    ),
    "upstream": Field(record(_UPSTREAM), "Where record forwards model calls."),
    "sidecars": Field(choice(["text", "digest"]), "Whether prompts are committed as text or as hashes."),
    "reuse": Field(shapes.BOOLEAN, "Whether one agent process may serve several scenarios in turn."),
    "clientCapabilities": Field(shapes.MAPPING, "What the client announces in ACP's `initialize`."),
    "route": Field(record(_ROUTE), "The provider and model of an sdk scenario with no fixture yet."),
    "sessionHeader": Field(_HEADER_NAME, "The request header that names the calling session."),
    "sideCalls": Field(
        shapes.table(filled(), record(_SIDE_CALL, _exactly_one("reply", "status", "replay"))),
        "Model calls outside the conversation, by name, and their answers.",
    ),
    "maskRequest": Field(_PATHS, "Request fields whose values the wire log hides."),
    "paceMs": Field(count(0), "The delay before each streamed chunk, in milliseconds."),
    "ignorePaths": Field(_WORDS, "Globs left out of workspace captures."),
    "setups": Field(
        shapes.table(shapes.NAME, _COMMAND), "Commands, by name, that `workspace.setup` may run."
    ),
    "watch": Field(_WORDS, "Globs of the agent's own files, from the suite root, for --changed."),
    "idKeys": Field(
        shapes.table(filled(), choice(ID_KINDS)), "More keys that hold ids, and each one's kind."
    ),
    "clockFields": Field(shapes.table(filled(), _PATHS), "More fields to set to 0, by record type."),
    "promptFields": Field(
        shapes.table(filled(), _PATHS), "More fields that hold prompt text, by record type."
    ),
    "scrub": Field(
        shapes.table(
            shapes.matching("[a-z][A-Za-z0-9]*", "must be a camelCase token name"), _PATTERN_OR_LIST
        ),
        "Patterns, by token name, of varying text to replace with that token.",
    ),
    "spillRoots": Field(_PATTERNS, "Patterns of the folders where the agent saves oversized tool output."),
    "omitUpdates": Field(_WORDS, "Kinds of `session/update` left out of the transcript."),
    "joinChunks": Field(shapes.BOOLEAN, "Whether consecutive text chunks are joined in the transcript."),
}


@cache
def composition_shape(profiles: Profiles) -> Shape:
    args = replace(FIELDS["args"], shape=shapes.table(choice([p.name for p in profiles]), listing(_ARGUMENT)))
    return record({**FIELDS, "args": args}, partial(_known_placeholders, profiles), _keeps_the_run_sealed)
