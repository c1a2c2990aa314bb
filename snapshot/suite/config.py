"""`suite.yml`: merges each composition with its preset, checks it and builds it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from msgspec import convert

from snapshot.base import yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.yamlio import Document, KeyPath
from snapshot.suite.composition import Composition
from snapshot.suite.scenario import Profiles
from snapshot.suite.settings import composition_shape
from snapshot.suite.shapes import (
    NAME,
    Field,
    Problem,
    Shape,
    exactly,
    located,
    one_of,
    record,
    refuse,
    suggestion,
    table,
)

SUITE_FILE = "suite.yml"
PRESETS = Path(__file__).with_name("presets")


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yml"))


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


def _resolved(own: Json) -> Json:
    """A user's composition laid over its preset."""
    if dig(own, "preset") is None:
        return own
    base = _preset(own["preset"])
    if "command" in own:  # their own build of the agent, of which the preset can promise less
        own = {key: None for key in ("install", "reuse") if key in base} | own
    return _overlay(base, own)


def _check_composition(profiles: Profiles, own: Json, place: KeyPath) -> Iterator[Problem]:
    if isinstance(own, dict) and "preset" in own and own["preset"] not in (names := preset_names()):
        yield Problem((*place, "preset"), f"must be {one_of(names)}", suggestion(own["preset"], names))
        return
    for problem in composition_shape(profiles).check(_resolved(own), place):
        inside = problem.place[len(place) :]
        holder = dig(own, *inside[:-1])
        if inside and isinstance(holder, dict) and holder.get(inside[-1], "") is None:
            problem = replace(problem, hint="Give it a value. A null only removes an optional preset entry.")
        yield problem


def suite_shape(profiles: Profiles) -> Shape:
    composition = Shape(partial(_check_composition, profiles), {"$ref": "#/definitions/composition"})
    compositions = table(NAME, composition).where(
        bool, "must not be empty", "Add one, as in `default: {preset: dsh}`.", minProperties=1
    )
    about = "The agents under test, by name. A manifest that names none uses `default`."
    version = Field(exactly(1, "must equal 1"), "The format of this file, which is 1.", True)
    return record({"version": version, "compositions": Field(compositions, about, True)})


def parse_config(document: Document, profiles: Profiles) -> dict[str, Composition]:
    """The compositions by name. Raises InvalidFile with every fault."""
    refuse(located(document, "suite", suite_shape(profiles).check(document.value, ())))
    return {name: _composition(name, _resolved(own)) for name, own in document.value["compositions"].items()}


def _composition(name: str, value: JsonObject) -> Composition:
    """Most keys are fields of the same name. These few are held in another form."""
    scrub = {
        token: [text] if isinstance(text, str) else text for token, text in value.get("scrub", {}).items()
    }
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
    headers = {
        header.lower(): pattern or None for header, pattern in value["when"].get("headers", {}).items()
    }
    return {**value, **value["when"], "name": name, "headers": headers}
