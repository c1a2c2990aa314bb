"""`suite.yml`: the keys of a composition, checked once its preset has been merged in."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from msgspec import convert

from snapshot.base import files, yamledit, yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.yamlio import Document, KeyPath
from snapshot.session.tokens import ID_KINDS
from snapshot.suite import shapes
from snapshot.suite.composition import PERMISSIONS, PLACEHOLDERS, Composition, Install, is_base_url
from snapshot.suite.scenario import Profiles
from snapshot.suite.shapes import PATTERN, TEXT, Field, Problem, Shape, choice, filled, listing, record, table

SUITE_FILE = "suite.yml"
PRESETS = Path(__file__).with_name("presets")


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


_VARIABLE = shapes.matching("[A-Za-z_][A-Za-z0-9_]*", "must be an environment variable name")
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
FIELDS: dict[str, Field] = {
    "preset": Field(TEXT, "A built-in composition to start from. Other keys override it."),
    "extends": Field(shapes.NAME, "Another composition of this file to start from, as from a preset."),
    "install": Field(
        record(_INSTALL, _exactly_one(*_INSTALL), minProperties=1, maxProperties=1),
        "A pinned package, installed once into the user's cache at {{install}}.",
    ),
    "command": Field(shapes.COMMAND, "The program and its arguments; a `preset` supplies one.", True),
    "args": Field(shapes.MAPPING, "Arguments added for each profile."),
    "env": Field(shapes.table(_VARIABLE, shapes.ARGUMENT), "Variables added to the agent's environment."),
    "passEnv": Field(listing(_VARIABLE), "Host variables that the agent may see."),
    "home": Field(
        shapes.table(shapes.RELATIVE_PATH, shapes.CONTENT),
        "Files under the run's home: text, or a JSON value.",
    ),
    "patch": Field(shapes.table(filled(), shapes.MAPPING), "Rows, by id, of the file at {{patch}}."),
    "permission": Field(choice(PERMISSIONS), "The permission preset of scenarios that name none."),
    "log": Field(choice(["wire", "dsh"]), "Whether the log is kept from the model wire or by the agent."),
    "logVersion": Field(
        shapes.count(2), "The session format of the agent's log, in which `new` writes. Default: 4."
    ),
    "upstream": Field(record(_UPSTREAM), "Where record forwards model calls."),
    "sidecars": Field(choice(["text", "digest"]), "Whether prompts are committed as text or as hashes."),
    "reuse": Field(shapes.BOOLEAN, "Whether one agent process may serve several scenarios in turn."),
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
    "sessionHeader": Field(shapes.HEADER_NAME, "The request header that names the calling session."),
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
    "scrub": Field(
        shapes.table(
            shapes.matching("[a-z][A-Za-z0-9]*", "must be a camelCase token name"),
            shapes.either(PATTERN, list=_PATTERNS),
        ),
        "Patterns, by token name, of varying text to replace with that token.",
    ),
    "spillRoots": Field(_PATTERNS, "Patterns of the folders where the agent saves oversized tool output."),
    "omitUpdates": Field(_WORDS, "Kinds of `session/update` left out of the transcript."),
    "joinChunks": Field(shapes.BOOLEAN, "Whether consecutive text chunks are joined in the transcript."),
}


@cache
def composition_shape(profiles: Profiles) -> Shape:
    args = replace(
        FIELDS["args"], shape=shapes.table(choice([p.name for p in profiles]), listing(shapes.ARGUMENT))
    )
    return record({**FIELDS, "args": args}, partial(_known_placeholders, profiles), _keeps_the_run_sealed)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yml"))


def preset_installs() -> dict[str, Install]:
    pinned = ((name, _preset(name).get("install", {})) for name in preset_names())
    return {name: Install(tool, spec) for name, install in pinned for tool, spec in install.items()}


def is_pinned(install: Install) -> bool:
    return not any(_INSTALL[install.tool].shape.check(install.spec, ()))


def _preset(name: str, inheritors: tuple[str, ...] = ()) -> JsonObject:
    path = PRESETS / f"{name}.yml"
    if name in inheritors:
        raise FormatError(f"{path}: preset {name} starts from itself", "Remove its `preset` line.")
    own: JsonObject = yamlio.read(path, str(path)).value
    return _overlay(_preset(own["preset"], (*inheritors, name)), own) if "preset" in own else own


def _overlay(base: JsonObject, own: JsonObject) -> JsonObject:
    # Merging `{pip: ...}` into `{npm: ...}` would name two packages.
    return _merged(base | {"install": {}} if own.get("install") and "install" in base else base, own)


def _merged(base: JsonObject, own: JsonObject) -> JsonObject:
    merged = dict(base)
    for key, value in own.items():
        if value is None and key in base:
            del merged[key]
        elif isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merged(base[key], value)
        else:
            merged[key] = value
    return merged


def _resolved(name: str, compositions: JsonObject) -> Json:
    """A user's composition laid over its preset, or over the one that it extends."""
    *heirs, own = (compositions[one] for one in _lineage(name, compositions))
    if dig(own, "preset") is not None:
        heirs, own = [*heirs, own], _preset(own["preset"])
    for heir in reversed(heirs):
        if "command" in heir:  # their own build of the agent, of which the base can promise less
            heir = {key: None for key in ("install", "reuse") if key in own} | heir
        own = _overlay(own, heir)
    return own


def _lineage(name: str, compositions: JsonObject) -> list[str]:
    """It and those that it extends, as far as they exist and do not repeat."""
    found = [name]
    while isinstance(base := dig(compositions, found[-1], "extends"), str) and base not in found:
        if not isinstance(compositions.get(base), dict):
            break
        found.append(base)
    return found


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
    elif dig(compositions, (lineage := _lineage(name, compositions))[-1], "extends") == name:
        circle = " -> ".join([*lineage, name])
        yield Problem((*place, "extends"), f"leads back to itself: {circle}", "Remove one of these.")


def _check_compositions(profiles: Profiles, compositions: JsonObject, place: KeyPath) -> Iterator[Problem]:
    """A fault is reported where it is written, and not again in each composition that extends that one."""
    found: dict[str, list[Problem]] = {}
    for name in sorted(compositions, key=lambda name: len(_lineage(name, compositions))):
        at, bases = (*place, name), _lineage(name, compositions)[1:]
        found[name] = list(_check_origin(name, compositions, at))
        if not found[name] and not any(found.get(base, True) for base in bases):
            problems = composition_shape(profiles).check(_resolved(name, compositions), at)
            found[name] = [_about_null(one, compositions[name], len(at)) for one in problems]
    yield from (problem for name in compositions for problem in found[name])


def _about_null(problem: Problem, own: Json, depth: int) -> Problem:
    inside = problem.place[depth:]
    holder = dig(own, *inside[:-1])
    if inside and isinstance(holder, dict) and holder.get(inside[-1], "") is None:
        return replace(problem, hint="Give it a value. A null only removes an optional preset entry.")
    return problem


def suite_shape(profiles: Profiles) -> Shape:
    named = table(shapes.NAME, Shape(lambda *_: (), {"$ref": "#/definitions/composition"}))

    def check(value: Json, place: KeyPath) -> Iterator[Problem]:
        yield from named.check(value, place)
        yield from _check_compositions(profiles, value, place) if isinstance(value, dict) else ()

    compositions = Shape(check, named.schema).where(
        bool, "must not be empty", "Add one, as in `default: {preset: dsh}`.", minProperties=1
    )
    about = "The agents under test, by name. A manifest that names none uses `default`."
    version = Field(shapes.exactly(1, "must equal 1"), "The format of this file, which is 1.", True)
    others = Field(_WORDS, "Globs of the names of other tools' files that have `.expected.` in them.")
    return record(
        {"version": version, "compositions": Field(compositions, about, True), "otherFiles": others}
    )


def parse_config(document: Document, profiles: Profiles) -> dict[str, Composition]:
    """The compositions by name. Raises InvalidFile with every fault."""
    shapes.refuse(shapes.located(document, "suite", suite_shape(profiles).check(document.value, ())))
    compositions = document.value["compositions"]
    return {name: _composition(name, _resolved(name, compositions)) for name in compositions}


def add_settings(root: Path, by_composition: JsonObject, profiles: Profiles) -> None:
    """Write these into `suite.yml`. Raises FormatError, with the file as it was, if they will not go in."""
    path, new = (root / SUITE_FILE).resolve(), {"compositions": by_composition}
    data = files.read_bytes(path, SUITE_FILE)
    old = files.decode(data, SUITE_FILE)
    before = yamlio.parse(old, SUITE_FILE)
    parse_config(before, profiles)  # it may have been edited since the run began
    text = yamledit.merge(old, new)
    document = yamlio.parse(text, SUITE_FILE)
    if document.value != yamledit.merged(before.value, new):
        raise FormatError(f"{SUITE_FILE} shares that part through an anchor, so more would change")
    parse_config(document, profiles)
    encoding, mode = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8", path.stat().st_mode
    files.write_whole(path, text.replace("\n", "\r\n" if b"\r\n" in data else "\n").encode(encoding))
    path.chmod(mode)


def _composition(name: str, value: JsonObject) -> Composition:
    """Most keys are fields of the same name. These few are held in another form."""
    scrub = {key: [text] if isinstance(text, str) else text for key, text in value.get("scrub", {}).items()}
    reshaped = {
        "install": next(
            ({"tool": tool, "spec": spec} for tool, spec in value.get("install", {}).items()), None
        ),
        "sessionHeader": value.get("sessionHeader", "").lower(),
        "sideCalls": [_side_call(*entry) for entry in value.get("sideCalls", {}).items()],
        "rules": {**value, "scrub": scrub, "digest": value.get("sidecars") == "digest"},
    }
    return convert({**value, **reshaped, "name": name}, Composition)


def _side_call(name: str, value: JsonObject) -> JsonObject:
    headers = {key.lower(): pattern or None for key, pattern in value["when"].get("headers", {}).items()}
    return {**value, **value["when"], "name": name, "headers": headers}
