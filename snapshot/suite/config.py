"""`suite.yml`: reading it, and the checks across keys, made once a preset has been merged in."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from msgspec import convert

from snapshot.base import files, shapes, yamledit, yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.keys import attributes, fields_of
from snapshot.base.shapes import TEXT, Field, Problem, Shape, filled, listing, record, table
from snapshot.base.yamlio import KeyPath, YamlDocument
from snapshot.formats.rules import Rules
from snapshot.suite import plugins, profiles, servers
from snapshot.suite.composition import PLACEHOLDERS, SUITE, Composition
from snapshot.suite.layers import is_release, lineage, own_model, preset, preset_names, resolved
from snapshot.suite.package import INSTALL, Install, install_of

SUITE_FILE = "suite.yml"
_VERSION_OR_HASH = r"[1-9]\d*\.\d*[1-9]0+|\d{2,}[eE]\d+"  # a setting may well be 1.0, 0.50 or 1e6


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


@cache
def composition_shape() -> Shape:
    origins = {
        "preset": Field(TEXT, "A built-in agent to start from. Your other keys are laid over its own."),
        "extends": Field(shapes.NAME, "Another composition of this file to start from, as from a preset."),
    }
    checks = _known_placeholders, _keeps_the_run_sealed, plugins.check_key
    return record(origins | fields_of(Composition, Rules), *checks)


def preset_installs() -> dict[str, Install]:
    pinned = ((name, _install(preset(name))) for name in preset_names())
    return {name: install for name, install in pinned if install}


def is_pinned(install: Install) -> bool:
    return not any(INSTALL[install.tool].shape.check(install.spec, ()))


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
    others = Field(
        listing(filled()),
        "Globs of other tools' files with `.expected.` in their names. Any other such file is refused if "
        "nothing compares it.",
    )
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
    if "install" not in value:
        return None
    fields = install_of(value["install"])
    if re.search(r"[/\\]", fields["python"]):
        fields["python"] = str(root / os.path.expanduser(fields["python"].removeprefix(SUITE)))
    return Install(**fields)


def _composition(name: str, compositions: JsonObject, root: Path) -> Composition:
    value = resolved(name, compositions)
    from_more_than_a_key = {
        "name": name,
        "install": _install(value, root),
        "isRelease": is_release(name, compositions),
        "ownModel": own_model(name, compositions) or "",
        "rules": attributes(Rules, value) | {"isDsh": value.get("log") == "dsh"},
    }
    return plugins.installed(
        convert(attributes(Composition, value) | from_more_than_a_key, Composition), root
    )
