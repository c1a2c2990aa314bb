"""The narrowest `suite.yml` settings, and patterns, that would stop each variation from showing."""

import glob
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import yaml

from snapshot.base.jsonio import Json, JsonObject
from snapshot.evidence.kinds.kind import Form
from snapshot.evidence.variation import Steps, Variation
from snapshot.formats import names
from snapshot.formats.diff import ABSENT
from snapshot.formats.varying import glob_for, hash_patterns, scrub_patterns
from snapshot.suite.composition import Composition

_SCRUB_TOKEN, _HASH_TOKEN = "varying", "hash"
_HIDES = {
    "scrub": "what the group of {value} matches, in every text",
    "idKeys": "the value of every {entry}, though not which of them are equal",
    "clockFields": "the value of {value} in every {entry}",
    "maskRequest": "the value of {value} in every request",
    "maskHeaders": "the value of {value} in every request's headers and query",
    "omitUpdates": "every {value} update",
    "joinChunks": "where the text of a message is cut into chunks",
    "ignorePaths": "every file that matches {value}",
}
_ID_KEY = re.compile(r".+(?:Id|ID|[_-]id)")
_ID = re.compile(r"[\w.:-]+")
_CLOCK_KEY = re.compile(r"(?i:time|date|stamp|duration|elapsed)|(?:At|_at|^at|^ts)$")
_REQUEST_FIELDS = ("data", "header", "config")
_NOT_IN_THE_BODY = {"httpHeaders", "systemLayout", "additionalTools", "provider", "requestedProvider"}


class Remedy(NamedTuple):
    setting: str
    entry: str  # the key under that setting, if it is a mapping
    value: Json  # or one member, if it is a list


def find(
    seen: Mapping[Variation, Mapping[int, Json]], composition: Composition
) -> dict[Variation, list[Remedy]]:
    """`seen` has the value in each run, by its number. A list is empty where no setting would help."""
    found = {place: _for_place(place, list(values.values()), composition) for place, values in seen.items()}
    ids = [place for place, remedies in found.items() if remedies and remedies[0].setting == "idKeys"]
    for place in seen:
        # An id is replaced wherever it shows, though one that only frames name is unknown to the log.
        for source in (s for s in ids if s.form is Form.EVENTS or place.form is not Form.EVENTS):
            if _explains(seen[source], seen[place]):
                found[place] = found[source]
    return found | _for_names([s for s in seen if s.form is Form.WORKSPACE and s.nature == "presence"])


def _explains(ids: Mapping[int, Json], texts: Mapping[int, Json]) -> bool:
    runs = [run for run in texts if run in ids and isinstance(texts[run], str)]
    return len(runs) > 1 and len({texts[run].replace(ids[run], "") for run in runs}) == 1


def _for_place(place: Variation, values: list[Json], composition: Composition) -> list[Remedy]:
    if place.form is Form.WORKSPACE:
        return [Remedy("ignorePaths", "", glob.escape(place.where.path))]
    if place.nature == "chunking":
        return [Remedy("joinChunks", "", True)]
    if place.omitting:
        return [Remedy("omitUpdates", "", kind) for kind in place.omitting]
    if place.nature != "value" or any(value is ABSENT for value in values):
        return []
    if place.form is Form.DETAILS:
        return _for_details(place, values)
    if place.file == names.REQUESTS and place.steps[:1] == ("settings",):
        return [Remedy("maskRequest", "", _dotted(place.steps[1:]))]
    in_request = place.where.record == "request/header" and place.steps[:3] == _REQUEST_FIELDS
    if not composition.keeps_own_log and in_request and not {*place.steps[3:4]} & _NOT_IN_THE_BODY:
        return [Remedy("maskRequest", "", _dotted(place.steps[3:]))]
    return _for_value(place, values)


def _for_details(place: Variation, values: list[Json]) -> list[Remedy]:
    match place.steps:
        case ("requests", _, "headers" | "query", name) | ("headers" | "query", name):
            return [Remedy("maskHeaders", "", glob.escape(str(name)))]
        case ("settings", *field):
            return [Remedy("maskRequest", "", _dotted(tuple(field)))]
        case ("strayFiles", _):
            return [Remedy("ignorePaths", "", found)] if (found := glob_for(values)) != "../*" else []
        case ("system" | "messages" | "tools" | "request", *_) | ("requests", _, "request"):
            return _for_value(place, values)
    return []


def for_hash(place: Variation, values: list[Json], composition: Composition) -> list[Remedy]:
    """For a place that differs between the scenarios of a class. Only a hash there is no real difference."""
    is_text = all(isinstance(value, str) for value in values)
    if not is_text or not (found := hash_patterns(values)):
        return []
    masks = [one for one in _for_place(place, values, composition) if one.setting == "maskRequest"]
    return masks or [Remedy("scrub", _HASH_TOKEN, pattern) for pattern in found]


def hides(remedy: Remedy) -> str:
    """What a replay can no longer catch, once it is set."""
    return f"`{remedy.setting}` hides {_HIDES[remedy.setting].format(entry=remedy.entry, value=remedy.value)}"


def _for_value(place: Variation, values: list[Json]) -> list[Remedy]:
    key = next((step for step in reversed(place.steps) if isinstance(step, str)), "")
    if all(type(value) in (int, float) for value in values):
        return _zeroing(place)
    if not all(isinstance(value, str) for value in values):
        return []
    names_an_id = place.where.record and place.steps[-1:] == (key,) and _ID_KEY.fullmatch(key)
    if names_an_id and all(map(_ID.fullmatch, values)):
        return [Remedy("idKeys", key, "id")]
    zeroing = _zeroing(place) if _CLOCK_KEY.search(key) else []
    return zeroing or [Remedy("scrub", _SCRUB_TOKEN, found) for found in scrub_patterns(values)]


def _zeroing(place: Variation) -> list[Remedy]:
    steps = place.steps
    if place.file == names.REQUESTS:
        return []
    if place.where.record and (
        place.form is Form.EVENTS or place.file in (names.STDOUT, names.WINDOWS_STDOUT)
    ):
        return [Remedy("clockFields", place.where.record, _dotted(steps))]
    # An sdk notification that holds a log event is normalised as that event.
    embedded = steps[:2] == ("params", "event")
    return [Remedy("clockFields", place.where.record, _dotted(steps[2:]))] if embedded else []


def _dotted(steps: Steps) -> str:
    return ".".join(str(step) if re.fullmatch(r"[^.\s]+", str(step)) else "*" for step in steps)


def _for_names(places: list[Variation]) -> dict[Variation, list[Remedy]]:
    """Paths that only some runs leave, and that differ only where they hold digits, are one file."""
    families: dict[str, list[Variation]] = {}
    for place in places:
        random_parts = r"[A-Za-z0-9]*[0-9][A-Za-z0-9]*|[A-Za-z]{8,}"
        families.setdefault(re.sub(random_parts, "*", place.where.path), []).append(place)
    globs = ((family, glob_for([place.where.path for place in family])) for family in families.values())
    return {
        place: [Remedy("ignorePaths", "", one)] if one else []
        for family, one in globs
        if len(family) > 1
        for place in family
    }


def settings(remedies: Iterable[Remedy], composition: Composition) -> JsonObject:
    """A list replaces the preset's, so each one repeats what the composition already has there."""
    rules = composition.rules
    lists = {
        "maskRequest": composition.mask_request,
        "maskHeaders": composition.mask_headers,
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
    return yaml.safe_dump(
        {"compositions": by_composition}, sort_keys=False, allow_unicode=True, width=10**6
    ).strip()
