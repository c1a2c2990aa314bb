"""The narrowest `suite.yml` settings, and patterns, that would stop each variation from showing."""

import glob
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import yaml

from snapshot.base import patterns
from snapshot.base.jsonio import Json, JsonObject
from snapshot.evidence.kinds.kind import Form
from snapshot.evidence.variation import Steps, Variation
from snapshot.formats import diff, names
from snapshot.formats.diff import ABSENT
from snapshot.formats.tokens import TOKEN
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

# A word keeps its inner punctuation, so that a date or a duration varies as a whole.
_PIECE = re.compile(rf"{TOKEN.pattern}|[A-Za-z0-9]+(?:[-:.+_][A-Za-z0-9]+)*|.", re.DOTALL)
_RUN = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_FINE_PIECE = re.compile(f"{TOKEN.pattern}|{_RUN.pattern}", re.DOTALL)
_CONTEXT = 6  # pieces before a varying word; half as many after it
_RANDOM_LENGTH = 8  # a run of this fixed length is an id or a clock, and its length narrows the pattern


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
    if not all(isinstance(value, str) and "\n" not in value for value in values):
        return []
    pieces = [_FINE_PIECE.findall(value) for value in values]
    if len(set(map(len, pieces))) != 1:
        return []
    columns = list(zip(*pieces, strict=True))
    hashes = {index: _hash(column) for index, column in enumerate(columns) if len(set(column)) > 1}
    if not all(hashes.values()):
        return []
    masks = [one for one in _for_place(place, values, composition) if one.setting == "maskRequest"]
    return masks or [Remedy("scrub", _HASH_TOKEN, _pattern(columns, i, hashes)) for i in reversed(hashes)]


def _hash(seen: Sequence[str]) -> str:
    """A pattern for such words, if they look like hashes. A few samples must not narrow its alphabet."""
    text, shortest = "".join(seen), min(map(len, seen))
    if re.fullmatch("[0-9a-f]+", text) and shortest >= (6 if text.isdigit() else 3):
        return "[0-9a-f]+"
    is_mixed = re.fullmatch("[0-9A-Za-z]+", text) and all(re.search("[0-9].*[A-Za-z]", one) for one in seen)
    return "[0-9A-Za-z]+" if is_mixed and shortest >= 6 else ""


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


def escaped(text: str) -> str:
    """`re.escape` would also mark blanks and dashes, which makes a pattern hard to read."""
    return re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text).replace("\r", r"\r").replace("\t", r"\t")


def scrub_patterns(texts: Sequence[str]) -> list[str]:
    """Each has one group, which is what varies. Empty if the texts differ by more than some words."""
    pieces = [_PIECE.findall(text) for text in texts]
    if len({len(one) for one in pieces}) != 1 or any("\n" in text for text in texts):
        return []
    columns = list(zip(*pieces, strict=True))
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    if not all(word[0].isalnum() and word.isascii() for index in varying for word in columns[index]):
        return []
    found = [_pattern(columns, index, {}) for index in reversed(varying)]
    scrubbed = list(texts)
    for pattern in found:
        scrubbed = [
            patterns.replace(t, patterns.spans(pattern, t), lambda _: "{{varying}}") for t in scrubbed
        ]
    return found if len(set(scrubbed)) == 1 else []


def _pattern(columns: list[tuple[str, ...]], index: int, known: Mapping[int, str]) -> str:
    """`known` has the patterns of some columns."""
    # A token is not there yet when a pattern is tried, and a varying word to the right has just become one.
    before = list(takewhile(lambda c: not TOKEN.fullmatch(c[0]), columns[:index][::-1][:_CONTEXT]))[::-1]
    following = columns[index + 1 :][: _CONTEXT // 2]
    after = list(takewhile(lambda c: len(set(c)) == 1 and not TOKEN.fullmatch(c[0]), following))
    start = "^" if len(before) == index else ""
    end = "$" if len(after) == len(columns) - index - 1 else ""
    left = "".join(known.get(i) or _word(columns[i]) for i in range(index - len(before), index))
    right, own = "".join(map(_word, after)), known.get(index) or _word(columns[index])
    return f"{'(?m)' if start or end else ''}{start}{left}({own}){right}{end}"


def _word(words: Sequence[str]) -> str:
    runs = [_RUN.findall(word) for word in words]
    if len({tuple("" if run[0].isalnum() else run for run in one) for one in runs}) > 1:
        marks = {mark for word in words for mark in word if not mark.isalnum()}
        inner = "".join(sorted(marks, key=lambda mark: (mark == "-", mark)))
        return f"{_alphabet(''.join(filter(str.isalnum, ''.join(words))))[:-1]}{inner}]+"
    return "".join(_run(column) for column in zip(*runs, strict=True))


def _run(seen: Sequence[str]) -> str:
    """Digits never stay literal: the year of a date is the same in every run, but only until it ends."""
    if len(shapes := {re.sub(r"[0-9]+", "0", run) for run in seen}) == 1 and not _is_random(seen):
        return escaped(shapes.pop()).replace("0", "[0-9]+")
    return _alphabet("".join(seen)) + (f"{{{len(seen[0])}}}" if _is_random(seen) else "+")


def _is_random(seen: Sequence[str]) -> bool:
    return len(set(seen)) > 1 and len(set(map(len, seen))) == 1 and len(seen[0]) >= _RANDOM_LENGTH


def _alphabet(text: str) -> str:
    return next(a for a in ("[0-9]", "[0-9a-f]", "[0-9a-z]", "[0-9A-Za-z]") if re.fullmatch(f"{a}*", text))


def glob_for(paths: Sequence[str]) -> str:
    """One glob for a file whose name differs from run to run; empty if nothing but `*` would do."""
    pieces = [_RUN.findall(path) for path in paths]
    head = min(diff.shared(pieces[0], one) for one in pieces)
    tail = min(diff.shared(pieces[0][head:][::-1], one[head:][::-1]) for one in pieces)
    start, end = "".join(pieces[0][:head]), "".join(pieces[0][len(pieces[0]) - tail :])
    return f"{glob.escape(start)}*{glob.escape(end)}" if start or end else ""
