"""`suite.yml`: the keys of a composition, checked once its preset has been merged in."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec import convert

from snapshot.base import files, yamledit, yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, as_list, dig
from snapshot.base.yamlio import KeyPath, YamlDocument
from snapshot.formats.tokens import ID_KINDS
from snapshot.suite import profiles, servers, shapes
from snapshot.suite.composition import (
    CWD,
    HOME,
    PERMISSIONS,
    PLACEHOLDERS,
    Composition,
    Confine,
    Install,
    is_base_url,
)
from snapshot.suite.layers import TOOLS, is_release, lineage, own_model, preset, preset_names, resolved
from snapshot.suite.shapes import PATTERN, TEXT, Field, Problem, Shape, choice, filled, listing, record, table

SUITE_FILE = "suite.yml"
_SUITE = "{{suite}}/"
_VERSION_OR_HASH = r"[1-9]\d*\.\d*[1-9]0+|\d{2,}[eE]\d+"  # a setting may well be 1.0, 0.50 or 1e6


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


_FILLED_KEYS = ("command", "args", "env", "home", "patch", "setups", "mcpServers")
_PLACEHOLDER = re.compile(r"\{\{( *(\w+) *)\}\}")


def _known_placeholders(composition: JsonObject, place: KeyPath) -> Iterator[Problem]:
    with_task = [("args", profile.name) for profile in profiles.PROFILES if profile.takes_task]
    for way in (*((key,) for key in _FILLED_KEYS), ("mcp", "args")):
        key = way[0]
        for at, text in _texts(dig(composition, *way), way):
            text = text.replace(servers.PORT, "") if key == "mcpServers" else text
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
    if name == "model" and "model" not in composition:
        return "uses {{model}}, but the composition has no model", "Add `model`, or give the name itself."
    return None


def _texts(value: Json, place: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(member, (*place, step))


_WORDS = listing(filled())
_PATHS = listing(
    shapes.matching(r"[^.\s]+(\.[^.\s]+)*", "must be a dotted path", "Write it like data.items.*.time.")
)
_PATTERNS = listing(PATTERN)
_PATTERN_OR_FALSE = Shape(
    lambda v, at: () if v is False else PATTERN.check(v, at), {"anyOf": [PATTERN.schema, {"const": False}]}
)

_LONGEST_GRACE_MS = 50_000  # the pool gives a worker a minute to end its agent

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
    "python": Field(filled(), "Beside `pip`: a version of Python to look for, or the path of one."),
}
_SCRUB = shapes.table(
    shapes.matching("[a-z][A-Za-z0-9]*", "must be a camelCase token name"),
    shapes.either(PATTERN, list=_PATTERNS),
)
_DESTINATION = (
    filled()
    .also(lambda v, at: shapes.RELATIVE_PATH.check(v.removeprefix(HOME).removeprefix(CWD), at))
    .where(
        lambda v: "{{" not in v.removeprefix(HOME).removeprefix(CWD),
        "must be a path from the workspace, or from {{home}}/",
    )
)
_SOURCE = shapes.ARGUMENT.where(
    lambda v: v.strip() and "{{" not in v.removeprefix(_SUITE), "must be a path from the folder of suite.yml"
)
_URL_DEMAND = "must be an http or https URL with no credentials or query"
_UPSTREAM = {
    "url": Field(
        shapes.matching(r"https?://[^\s?#]+", _URL_DEMAND).where(is_base_url, _URL_DEMAND),
        "The provider's base URL. The request's path is appended to it.",
        True,
    ),
    "keyEnv": Field(shapes.VARIABLE, "The name of the variable that holds the live key."),
    "set": Field(shapes.MAPPING, "Top-level request fields to overwrite when forwarding."),
    "drop": Field(_WORDS, "Top-level request fields to leave out when forwarding."),
}
_WHEN = {
    "path": Field(PATTERN, "A pattern found in the request's path."),
    "model": Field(PATTERN, "A pattern found in the model's name."),
    "system": Field(PATTERN, "A pattern found in the system prompt."),
    "lastMessage": Field(PATTERN, "A pattern found in the last message."),
    "tools": Field(shapes.BOOLEAN, "Whether the request offers tools."),
    "headers": Field(
        shapes.table(shapes.HEADER_NAME, _PATTERN_OR_FALSE),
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
        shapes.ERROR_STATUS,
        "Answer with this HTTP error.",
    ),
    "replay": Field(choice(["title"]), "Answer with the fixture's next model-written title."),
}
_ROUTE = {
    "provider": Field(filled(), "The provider's name, as the agent knows it.", True),
    "model": Field(filled(), "The model's name.", True),
}
_LAST_PORT = 65535
_ALLOW = {
    "read": Field(
        listing(_SOURCE), "More files and folders to show, from the folder of suite.yml or from ~."
    ),
    "write": Field(listing(_SOURCE), "The same, but they can be changed, and the changes stay."),
    "ports": Field(
        listing(shapes.count(1).where(lambda v: v <= _LAST_PORT, "must be a port", maximum=_LAST_PORT)),
        "TCP ports of this machine's loopback that can be reached.",
    ),
}
FIELDS: dict[str, Field] = {
    "preset": Field(TEXT, "A built-in composition to start from. Other keys override it."),
    "extends": Field(shapes.NAME, "Another composition of this file to start from, as from a preset."),
    "install": Field(
        record(_INSTALL, _exactly_one(*TOOLS), minProperties=1, **{"not": {"required": list(TOOLS)}}).where(
            lambda v: not {"npm", "python"} <= v.keys(), "has `python`, which is only for `pip`", "Remove it."
        ),
        "A pinned package, installed once into the user's cache at {{install}}.",
    ),
    "command": Field(shapes.COMMAND, "The program and its arguments; a `preset` supplies one.", True),
    "args": Field(shapes.MAPPING, "Arguments added for each profile."),
    "profiles": Field(_WORDS, "The only profiles that the agent has. `new` uses the first."),
    "model": Field(
        shapes.matching(r"""[^\s"'\\{}]+""", "must be a model's name, with no space, quote or brace"),
        "The value of {{model}}, which every preset uses.",
    ),
    "env": Field(
        shapes.table(shapes.VARIABLE, shapes.ARGUMENT), "Variables added to the agent's environment."
    ),
    "passEnv": Field(listing(shapes.VARIABLE), "Host variables that the agent may see."),
    "home": Field(
        shapes.table(shapes.RELATIVE_PATH, shapes.CONTENT),
        "Files under the run's home: text, or a JSON value.",
    ),
    "copy": Field(
        shapes.table(_DESTINATION, _SOURCE),
        "Your own files or folders, by where each run gets a copy: in the workspace, or under {{home}}/.",
    ),
    "mcpServers": Field(servers.SERVERS, "The MCP servers that the agent is handed, by name."),
    "mcp": Field(record(servers.CONVENTIONS), "How the agent takes MCP servers, and names their tools."),
    "patch": Field(shapes.table(filled(), shapes.MAPPING), "Rows, by id, of the file at {{patch}}."),
    "permission": Field(choice(PERMISSIONS), "The permission preset of scenarios that name none."),
    "confine": Field(
        choice([one.value for one in Confine]),
        "When runs are kept from your files and the network. Default: auto, where the host allows.",
    ),
    "allow": Field(record(_ALLOW), "What a confined run may touch beyond its own folder and servers."),
    "log": Field(choice(["wire", "dsh"]), "Whether the log is kept from the model wire or by the agent."),
    "logVersion": Field(shapes.count(2), "The session format of the agent's own log. Default: 4."),
    "upstream": Field(record(_UPSTREAM), "Where record forwards model calls."),
    "sidecars": Field(choice(["text", "digest"]), "Whether prompts are committed as text or as hashes."),
    "reuse": Field(
        shapes.leaf(
            lambda v: isinstance(v, bool) or v == "auto",
            "must be true or false, or auto",
            enum=[True, False, "auto"],
        ),
        "Whether one agent process serves several scenarios: always, never, or where that is exact.",
    ),
    "readAtStart": Field(
        _WORDS, "Globs of the names in a workspace that the agent reads only once a process."
    ),
    "exitGraceMs": Field(
        shapes.count(1).where(
            lambda v: v <= _LONGEST_GRACE_MS,
            f"must be at most {_LONGEST_GRACE_MS}",
            maximum=_LONGEST_GRACE_MS,
        ),
        "How long the agent may take to exit once its input ends, in milliseconds. Default: 5000.",
    ),
    "mayOutlive": Field(_WORDS, "Globs of the names of processes that may outlive the agent."),
    "clientCapabilities": Field(shapes.MAPPING, "What the client announces in ACP's `initialize`."),
    "route": Field(record(_ROUTE), "The provider and model of an sdk scenario with no fixture yet."),
    "sessionHeader": Field(
        shapes.either(shapes.HEADER_NAME, list=listing(shapes.HEADER_NAME)),
        "The request header that names the calling session. Of a list, the first that a request has.",
    ),
    "injectedText": Field(_PATTERNS, "Patterns of the text blocks that the agent puts beside a prompt."),
    "sideCalls": Field(
        shapes.table(filled(), record(_SIDE_CALL, _exactly_one("reply", "status", "replay"))),
        "Model calls outside the conversation, by name, and their answers.",
    ),
    "maskRequest": Field(_PATHS, "Request fields whose values the wire log hides."),
    "maskHeaders": Field(_WORDS, "Globs of request headers and query fields whose values are not compared."),
    "paceMs": Field(shapes.count(0), "The delay before each streamed chunk, in milliseconds."),
    "ignorePaths": Field(_WORDS, "Globs left out of workspace captures."),
    "setups": Field(
        shapes.table(shapes.NAME, shapes.COMMAND), "Commands, by name, that `workspace.setup` may run."
    ),
    "watch": Field(_WORDS, "Globs of the agent's own files, from the suite root, for --changed."),
    "idKeys": Field(
        shapes.table(filled(), choice(ID_KINDS)), "More keys that hold ids, and each one's kind."
    ),
    "clockFields": Field(shapes.table(filled(), _PATHS), "More fields to set to 0, by record type."),
    "promptFields": Field(
        shapes.table(filled(), _PATHS), "More fields that hold prompt text, by record type."
    ),
    "scrub": Field(_SCRUB, "Patterns, by token name, of varying text to replace with that token."),
    "spillRoots": Field(_PATTERNS, "Patterns of the folders where the agent saves oversized tool output."),
    "omitUpdates": Field(_WORDS, "Kinds of `session/update` left out of the transcript."),
    "omitWhenCancelled": Field(_WORDS, "The same, but only in a turn that ends as cancelled."),
    "joinChunks": Field(shapes.BOOLEAN, "Whether consecutive text chunks are joined in the transcript."),
}


@cache
def composition_shape() -> Shape:
    profile = choice(profiles.NAMES)
    by_profile = shapes.table(profile, listing(shapes.ARGUMENT))
    conventions = {**servers.CONVENTIONS, "args": replace(servers.CONVENTIONS["args"], shape=by_profile)}
    shaped = {"args": by_profile, "profiles": listing(profile), "mcp": record(conventions)}
    fields = {name: replace(one, shape=shaped.get(name, one.shape)) for name, one in FIELDS.items()}
    return record(fields, _known_placeholders, _keeps_the_run_sealed)


def preset_installs() -> dict[str, Install]:
    pinned = ((name, _install(preset(name))) for name in preset_names())
    return {name: install for name, install in pinned if install}


def is_pinned(install: Install) -> bool:
    return not any(_INSTALL[install.tool].shape.check(install.spec, ()))


def _check_origin(name: str, compositions: JsonObject, place: KeyPath) -> Iterator[Problem]:
    own, presets = compositions[name], preset_names()
    if not isinstance(own, dict):
        return
    if "preset" in own and "extends" in own:
        hint = "Keep one. A composition has the preset of the one that it extends."
        yield Problem(place, "must not have both `preset` and `extends`", hint, "extends")
    elif "preset" in own and own["preset"] not in presets:
        hint = shapes.suggestion(own["preset"], presets)
        yield Problem((*place, "preset"), f"must be {shapes.one_of(presets)}", hint)
    elif "extends" in own and own["extends"] not in list(compositions):
        hint = shapes.suggestion(own["extends"], compositions) or "For a built-in one, write `preset`."
        yield Problem((*place, "extends"), "must name another composition of this file", hint)
    elif dig(compositions, (line := lineage(name, compositions))[-1], "extends") == name:
        circle = " -> ".join([*line, name])
        yield Problem((*place, "extends"), f"leads back to itself: {circle}", "Remove one of these.")


def _check_compositions(compositions: JsonObject, place: KeyPath) -> Iterator[Problem]:
    """A fault is reported where it is written, and not again in each composition that extends that one."""
    found: dict[str, list[Problem]] = {}
    for name in sorted(compositions, key=lambda name: len(lineage(name, compositions))):
        at, bases = (*place, name), lineage(name, compositions)[1:]
        found[name] = list(_check_origin(name, compositions, at))
        if not found[name] and not any(found.get(base, True) for base in bases):
            value = resolved(name, compositions)
            problems = list(composition_shape().check(value, at))
            if not problems and (model := compositions[name].get("model")):
                problems += _model_is_used(model, value, at)
            found[name] = [_about_null(one, compositions[name], len(at)) for one in problems]
    yield from (problem for name in compositions for problem in found[name])


def _model_is_used(model: str, composition: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if not any(model in text for at, text in _texts(composition, ()) if at != ("model",)):
        hint = "Write {{model}} where the agent takes the name: in `command`, `env` or `home`."
        yield Problem((*place, "model"), "never reaches the agent", hint)


def _about_null(problem: Problem, own: Json, depth: int) -> Problem:
    inside = problem.place[depth:]
    holder = dig(own, *inside[:-1])
    if inside and isinstance(holder, dict) and holder.get(inside[-1], "") is None:
        return replace(problem, hint="Give it a value. A null only removes an optional preset entry.")
    return problem


def suite_shape() -> Shape:
    named = table(shapes.NAME, Shape(lambda *_: (), {"$ref": "#/definitions/composition"}))

    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        yield from named.check(value, place)
        yield from _check_compositions(value, place) if isinstance(value, dict) else ()

    compositions = Shape(check, named.schema).where(
        bool, "must not be empty", "Add one, as in `default: {preset: dsh}`.", minProperties=1
    )
    about = "The agents under test, by name. A manifest that names none uses `default`."
    version = Field(shapes.exactly(1, "must equal 1"), "The format of this file, which is 1.", True)
    others = Field(_WORDS, "Globs of the names of other tools' files that have `.expected.` in them.")
    return record(
        {"version": version, "compositions": Field(compositions, about, True), "otherFiles": others}
    )


def parse_config(document: YamlDocument, root: Path = Path()) -> dict[str, Composition]:
    """The compositions by name. `root` is the file's folder. Raises InvalidFile with every fault."""
    shapes.refuse(shapes.located(document, "suite", suite_shape().check(document.value, ())))
    shapes.refuse(shapes.located(document, "suite", shapes.respelled(document, _VERSION_OR_HASH)))
    compositions = document.value["compositions"]
    return {name: _composition(name, compositions, root) for name in compositions}


def add_settings(root: Path, by_composition: JsonObject) -> None:
    """Write these into `suite.yml`. Raises FormatError, with the file as it was, if they will not go in."""
    path, new = (root / SUITE_FILE).resolve(), {"compositions": by_composition}
    data = files.read_bytes(path, SUITE_FILE)
    old = files.decode(data, SUITE_FILE)
    before = yamlio.parse(old, SUITE_FILE)
    parse_config(before)  # it may have been edited since the run began
    text = yamledit.merge(old, new)
    document = yamlio.parse(text, SUITE_FILE)
    if document.value != yamledit.merged(before.value, new):
        raise FormatError(f"{SUITE_FILE} shares that part through an anchor, so more would change")
    parse_config(document)
    encoding, mode = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8", path.stat().st_mode
    files.write_whole(path, text.replace("\n", "\r\n" if b"\r\n" in data else "\n").encode(encoding))
    path.chmod(mode)


def _install(value: JsonObject, root: Path = Path()) -> Install | None:
    given = value.get("install", {})
    python = given.get("python", "")
    if re.search(r"[/\\]", python):
        python = str(root / os.path.expanduser(python.removeprefix(_SUITE)))
    return next((Install(tool, given[tool], python) for tool in TOOLS if tool in given), None)


def _composition(name: str, compositions: JsonObject, root: Path) -> Composition:
    """Most keys are fields of the same name. These few are held in another form."""
    value = resolved(name, compositions)
    scrub = {token: as_list(text) for token, text in value.get("scrub", {}).items()}
    digest = value.get("sidecars") == "digest"
    reshaped = {
        "install": _install(value, root),
        "isRelease": is_release(name, compositions),
        "ownModel": own_model(name, compositions) or "",
        "copy": {
            to.removeprefix(CWD): source.removeprefix(_SUITE) for to, source in value.get("copy", {}).items()
        },
        "sessionHeaders": [one.lower() for one in as_list(value.get("sessionHeader", []))],
        "sideCalls": [_side_call(*entry) for entry in value.get("sideCalls", {}).items()],
        "rules": {**value, "scrub": scrub, "digest": digest, "isDsh": value.get("log") == "dsh"},
    }
    return convert({**value, **reshaped, "name": name}, Composition)


def _side_call(name: str, value: JsonObject) -> JsonObject:
    headers = {key.lower(): pattern or None for key, pattern in value["when"].get("headers", {}).items()}
    return {**value, **value["when"], "name": name, "headers": headers}
