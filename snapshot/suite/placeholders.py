"""Checks the `{{name}}` placeholders of a composition."""

import re
from collections.abc import Iterator

from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.yamlio import Place
from snapshot.suite.composition import PLACEHOLDERS
from snapshot.suite.problems import Problem, suggestion

_FILLED_KEYS = ("command", "args", "env", "home", "patch", "setups")
_PLACEHOLDER = re.compile(r"\{\{( *(\w+) *)\}\}")


def check(composition: JsonObject, place: Place) -> Iterator[Problem]:
    for key in _FILLED_KEYS:
        for at, text in _texts(composition.get(key), (key,)):
            for spelled, name in dict.fromkeys(_PLACEHOLDER.findall(text)):
                if objection := _objection(spelled, name, at, composition):
                    yield Problem((*place, *at), *objection)


def _objection(spelled: str, name: str, at: Place, composition: JsonObject) -> tuple[str, str] | None:
    if spelled != name and name not in PLACEHOLDERS:
        return None  # the agent's own template syntax
    if spelled not in PLACEHOLDERS:
        hint = suggestion(name, PLACEHOLDERS) or f"The placeholders are {', '.join(PLACEHOLDERS)}."
        return "uses the unknown placeholder {{" + spelled + "}}", hint
    if name == "install" and "install" not in composition:
        hint = "Add `install`, or give the path itself. Setting `command` drops a preset's `install`."
        return "uses {{install}}, but the composition has no install", hint
    if name == "task" and at[0] != "command" and at[:2] != ("args", "headless"):
        return "uses {{task}}, which only command and args.headless may", "Move it to args.headless."
    return None


def _texts(value: Json, place: Place) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(member, (*place, step))
