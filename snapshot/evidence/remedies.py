"""The narrowest `suite.yml` settings that would stop each variation from showing."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject
from snapshot.evidence import generalise
from snapshot.evidence.diff import ABSENT
from snapshot.evidence.kinds.kind import Form
from snapshot.evidence.variation import Spot, Steps
from snapshot.session import names
from snapshot.suite.composition import Composition

_SCRUB_TOKEN = "varying"
_ID_KEY = re.compile(r".+(?:Id|ID|[_-]id)")
_ID = re.compile(r"[\w.:-]+")
_CLOCK_KEY = re.compile(r"(?i:time|date|stamp|duration|elapsed)|(?:At|_at|^at|^ts)$")
_REQUEST_FIELDS = ("data", "header", "config")
_NOT_IN_THE_BODY = {"httpHeaders", "systemLayout", "additionalTools", "provider", "requestedProvider"}

Seen = Mapping[Spot, Mapping[int, Json]]  # the value in each run, by its number


class Remedy(NamedTuple):
    setting: str
    entry: str  # the key under that setting, if it is a mapping
    value: Json  # or one member, if it is a list


def find(seen: Seen, composition: Composition) -> dict[Spot, list[Remedy]]:
    """An empty list where no setting would help."""
    found = {spot: _for_spot(spot, list(values.values()), composition) for spot, values in seen.items()}
    ids = [spot for spot, remedies in found.items() if remedies and remedies[0].setting == "idKeys"]
    for spot in seen:
        # An id is replaced wherever it shows, though one that only frames name is unknown to the log.
        for source in (s for s in ids if s.form is Form.EVENTS or spot.form is not Form.EVENTS):
            if _explains(seen[source], seen[spot]):
                found[spot] = found[source]
    return found | _for_names([s for s in seen if s.form is Form.WORKSPACE and s.nature == "presence"])


def _explains(ids: Mapping[int, Json], texts: Mapping[int, Json]) -> bool:
    runs = [run for run in texts if run in ids and isinstance(texts[run], str)]
    return len(runs) > 1 and len({texts[run].replace(ids[run], "") for run in runs}) == 1


def _for_spot(spot: Spot, values: list[Json], composition: Composition) -> list[Remedy]:
    if spot.form is Form.WORKSPACE:
        return [Remedy("ignorePaths", "", generalise.literal_glob(spot.where.path))]
    if spot.nature == "chunking":
        return [Remedy("joinChunks", "", True)]
    if spot.omitting:
        return [Remedy("omitUpdates", "", kind) for kind in spot.omitting]
    if spot.nature != "value" or any(value is ABSENT for value in values):
        return []
    in_request = spot.where.record == "request/header" and spot.steps[:3] == _REQUEST_FIELDS
    if not composition.keeps_own_log and in_request and not {*spot.steps[3:4]} & _NOT_IN_THE_BODY:
        return [Remedy("maskRequest", "", _dotted(spot.steps[3:]))]
    return _for_value(spot, values)


def _for_value(spot: Spot, values: list[Json]) -> list[Remedy]:
    key = next((step for step in reversed(spot.steps) if isinstance(step, str)), "")
    if all(type(value) in (int, float) for value in values):
        return _zeroing(spot)
    if not all(isinstance(value, str) for value in values):
        return []
    if (
        spot.where.record
        and spot.steps[-1:] == (key,)
        and _ID_KEY.fullmatch(key)
        and all(map(_ID.fullmatch, values))
    ):
        return [Remedy("idKeys", key, "id")]
    zeroing = _zeroing(spot) if _CLOCK_KEY.search(key) else []
    return zeroing or [Remedy("scrub", _SCRUB_TOKEN, found) for found in generalise.scrub_patterns(values)]


def _zeroing(spot: Spot) -> list[Remedy]:
    steps = spot.steps
    if spot.where.record and (spot.form is Form.EVENTS or spot.file in (names.STDOUT, names.WINDOWS_STDOUT)):
        return [Remedy("clockFields", spot.where.record, _dotted(steps))]
    # An sdk notification that holds a log event is normalised as that event.
    return (
        [Remedy("clockFields", spot.where.record, _dotted(steps[2:]))]
        if steps[:2] == ("params", "event")
        else []
    )


def _dotted(steps: Steps) -> str:
    return ".".join(str(step) if re.fullmatch(r"[^.\s]+", str(step)) else "*" for step in steps)


def _for_names(spots: list[Spot]) -> dict[Spot, list[Remedy]]:
    """Paths that only some runs leave, and that differ only where they hold digits, are one file."""
    families: dict[str, list[Spot]] = {}
    for spot in spots:
        random_parts = r"[A-Za-z0-9]*[0-9][A-Za-z0-9]*|[A-Za-z]{8,}"
        families.setdefault(re.sub(random_parts, "*", spot.where.path), []).append(spot)
    globs = (
        (family, generalise.glob_for([spot.where.path for spot in family])) for family in families.values()
    )
    return {
        spot: [Remedy("ignorePaths", "", glob)] if glob else []
        for family, glob in globs
        if len(family) > 1
        for spot in family
    }


def settings(remedies: Iterable[Remedy], composition: Composition) -> JsonObject:
    """A list replaces the preset's, so each one repeats what the composition already has there."""
    rules = composition.rules
    lists = {
        "maskRequest": composition.mask_request,
        "omitUpdates": rules.omit_updates,
        "ignorePaths": composition.ignore_paths,
    }
    tables = {"clockFields": rules.clock_fields, "scrub": rules.scrub}
    found: JsonObject = {}
    for setting, entry, value in remedies:
        if setting in lists:
            found[setting] = list(dict.fromkeys([*found.get(setting, lists[setting]), value]))
        elif setting in tables:
            table = found.setdefault(setting, {})
            table[entry] = list(dict.fromkeys([*table.get(entry, tables[setting].get(entry, ())), value]))
        else:
            found[setting] = {**found.get(setting, {}), entry: value} if entry else value
    return found


def as_yaml(by_composition: Mapping[str, JsonObject]) -> str:
    lines = ["compositions:"]
    for name, found in by_composition.items():
        lines.append(f"  {name}:")
        for setting, value in found.items():
            if isinstance(value, dict):
                lines += [f"    {setting}:", *(f"      {_yaml(k)}: {_yaml(v)}" for k, v in value.items())]
            else:
                lines.append(f"    {setting}: {_yaml(value)}")
    return "\n".join(lines)


def _yaml(value: Json) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if not isinstance(value, str) or not value.isprintable() or value in ("true", "false", "null"):
        return jsonio.dumps(value)
    return value if re.fullmatch(r"[A-Za-z_][\w./-]*", value) else "'" + value.replace("'", "''") + "'"
