"""`suite.yml`: merges each composition with its preset, checks it and builds it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from snapshot.base import yamlio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.yamlio import Document, KeyPath
from snapshot.session.rules import Rules
from snapshot.suite.composition import Composition, Install, SideCall, Upstream
from snapshot.suite.problems import Problem, located, one_of, refuse, suggestion
from snapshot.suite.scenario import Profiles
from snapshot.suite.settings import composition_shape
from snapshot.suite.shapes import NAME, Field, Shape, exactly, record, table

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
    return Composition(
        name=name,
        command=tuple(value["command"]),
        install=next((Install(tool, spec) for tool, spec in value.get("install", {}).items()), None),
        args=_tuples(value.get("args", {})),
        env=value.get("env", {}),
        pass_env=tuple(value.get("passEnv", ())),
        home=value.get("home", {}),
        patch=value.get("patch", {}),
        permission=value.get("permission", Composition.permission),
        log=value.get("log", Composition.log),
        log_version=value.get("logVersion", Composition.log_version),
        upstream=_upstream(value["upstream"]) if "upstream" in value else None,
        reuse=value.get("reuse", False),
        client_capabilities=value.get("clientCapabilities", {}),
        route=value.get("route", {}),
        session_header=value.get("sessionHeader", "").lower(),
        side_calls=tuple(_side_call(*entry) for entry in value.get("sideCalls", {}).items()),
        mask_request=tuple(value.get("maskRequest", ())),
        pace_ms=value.get("paceMs", 0),
        ignore_paths=tuple(value.get("ignorePaths", ())),
        setups=_tuples(value.get("setups", {})),
        watch=tuple(value.get("watch", ())),
        rules=_rules(value),
    )


def _upstream(value: JsonObject) -> Upstream:
    return Upstream(value["url"], value.get("keyEnv", ""), value.get("set", {}), tuple(value.get("drop", ())))


def _side_call(name: str, value: JsonObject) -> SideCall:
    when = value["when"]
    return SideCall(
        name=name,
        path=when.get("path"),
        model=when.get("model"),
        system=when.get("system"),
        last_message=when.get("lastMessage"),
        tools=when.get("tools"),
        headers={header.lower(): pattern or None for header, pattern in when.get("headers", {}).items()},
        reply=value.get("reply"),
        status=value.get("status"),
        replay=value.get("replay"),
    )


def _rules(value: JsonObject) -> Rules:
    return Rules(
        id_keys=value.get("idKeys", {}),
        clock_fields=_tuples(value.get("clockFields", {})),
        scrub=_tuples(value.get("scrub", {})),
        spill_roots=tuple(value.get("spillRoots", ())),
        omit_updates=tuple(value.get("omitUpdates", ())),
        join_chunks=value.get("joinChunks", False),
        digest=value.get("sidecars") == "digest",
        prompt_fields=_tuples(value.get("promptFields", {})),
    )


def _tuples(lists: Mapping[str, str | list[str]]) -> dict[str, tuple[str, ...]]:
    return {key: (value,) if isinstance(value, str) else tuple(value) for key, value in lists.items()}
