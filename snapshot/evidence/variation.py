"""How two runs of an unchanged agent differ: in a value, in the order of things, or in what is there.

Neither run is the right one, so records are paired by position, and each place keeps the path that a setting
in `suite.yml` would need.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from snapshot.base import jsonio
from snapshot.base.failure import Where
from snapshot.base.jsonio import Json
from snapshot.evidence import comparison, file_changes
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.evidence.kinds.kind import Form
from snapshot.formats import diff, digests, frames, names, normalise
from snapshot.formats.diff import ABSENT
from snapshot.formats.log import Log
from snapshot.formats.places import Places
from snapshot.formats.rules import Rules
from snapshot.suite.workspace import WorkspaceEntry

Steps = tuple[str | int, ...]

# Without these a transcript would show nothing of the conversation.
_NEVER_OMITTED = ("agent_message_chunk", "tool_call", "tool_call_update")
_MOST_OMITTED = 3


@dataclass(frozen=True)
class Variation:
    """One place that varies."""

    file: str
    form: Form
    where: Where
    nature: Literal["value", "order", "presence", "chunking"] = "value"  # the last is one text, cut two ways
    steps: Steps = ()  # from the record, or the file's one value, to this place
    line: int = 0  # within a text of several lines
    omitting: tuple[str, ...] = ()  # the kinds of update without which it would not vary

    @property
    def label(self) -> str:
        return f"{self.where}, line {self.line}" if self.line else str(self.where)


ValuePair = tuple[Variation, Json, Json]  # a place, and what each run has there


def between(first: Actual, second: Actual, rules: Rules) -> Iterator[ValuePair]:
    """Empty only if the runs give the same evidence."""
    passages = {**first.passages, **second.passages}
    for file, one, other, (lead, *_) in comparison.between(first, second, rules):
        place, old, new = Variation(file, one.form, Where(one.label)), one.content, other.content
        if one.form is Form.WORKSPACE:
            found = _in_workspace(place, old, new)
        elif one.form is Form.FRAMES:
            found = _in_frames(place, old, new)
        else:
            old, new = jsonio.map_strings([old, new], lambda text, _: digests.reveal(text, passages))
            is_log = one.form is Form.EVENTS
            found = _in_records(place, old, new, diff.event_kind) if is_log else _in_value(place, old, new)
        yield from list(found) or [(replace(place, where=lead.where), lead.expected, lead.actual)]


def opening(actual: Actual) -> Actual | None:
    """What every scenario of a header class has in common: the first prompt, tools and request header."""
    if not (actual.roles and actual.roles[0].schemas):
        return None
    role = actual.roles[0]
    header = next(event for event in role.log.events if event["type"] == "request/header")
    first = RoleEvidence(Log(role.log.header, [header]), role.prompts[:1], role.schemas[:1])
    return Actual([first], passages=actual.passages)


def _in_workspace(
    file: Variation, first: list[WorkspaceEntry], second: list[WorkspaceEntry]
) -> Iterator[ValuePair]:
    old, new = ({entry.path: str(entry) for entry in entries} for entries in (first, second))
    for path in file_changes.differences(first, second):
        place = replace(
            file, where=Where(path), nature="value" if path in old and path in new else "presence"
        )
        yield place, old.get(path, ABSENT), new.get(path, ABSENT)


def _in_frames(file: Variation, old: list[Json], new: list[Json]) -> Iterator[ValuePair]:
    joiner = normalise.Normaliser([], Places.of_cwd(None), Rules(join_chunks=True))
    joined = frames.transcript(old, joiner), frames.transcript(new, joiner)
    if file.file == names.STDOUT and _cuts(old) != _cuts(new) and _cuts(joined[0]) == _cuts(joined[1]):
        yield replace(file, where=Where("text chunks"), nature="chunking"), _cuts(old), _cuts(new)
        old, new = joined
    for place, *values in _in_records(file, old, new, diff.frame_kind):
        if place.steps or not (omitting := _to_omit(old, new)):
            yield place, values[0], values[1]
            continue
        yield replace(place, omitting=omitting), values[0], values[1]
        rest = ([f for f in side if frames.update_kind(f) not in omitting] for side in (old, new))
        yield from _in_frames(file, *rest)


def _cuts(stream: list[Json]) -> list[str]:
    texts = (jsonio.dig(frame, "params", "update", "content", "text") for frame in stream)
    return [text for text in texts if isinstance(text, str)]


def _to_omit(old: list[Json], new: list[Json]) -> tuple[str, ...]:
    """The fewest kinds of update without which the two sides line up."""
    kinds = sorted({str(kind) for f in old + new if (kind := frames.update_kind(f))} - {*_NEVER_OMITTED})
    for omitted in (c for size in range(1, _MOST_OMITTED + 1) for c in combinations(kinds, size)):
        left, right = ([f for f in side if frames.update_kind(f) not in omitted] for side in (old, new))
        if not _disorder(left, right, diff.frame_kind):
            return omitted
    return ()


def _disorder(
    old: list[Json], new: list[Json], kind: Callable[[Json], str]
) -> Literal["order", "presence", ""]:
    """Empty if the records pair off."""
    kinds, shapes = ([list(map(trait, side)) for side in (old, new)] for trait in (kind, diff.shape))
    if Counter(kinds[0]) != Counter(kinds[1]):
        return "presence"
    swapped = shapes[0] != shapes[1] and Counter(shapes[0]) == Counter(shapes[1])
    return "order" if swapped or kinds[0] != kinds[1] else ""


def _in_records(
    file: Variation, old: list[Json], new: list[Json], kind: Callable[[Json], str]
) -> Iterator[ValuePair]:
    labels = [diff.ordinals([kind(record) for record in side]) for side in (old, new)]
    nature = _disorder(old, new, kind)
    if nature == "presence":
        counts = [Counter(map(kind, side)) for side in (old, new)]
        uneven = next(name for name in {**counts[0], **counts[1]} if counts[0][name] != counts[1][name])
        left, right = (f"{count[uneven]} of them" for count in counts)
        yield replace(file, where=Where(uneven), nature=nature), left, right
    elif nature:
        same_kinds, named = labels[0] == labels[1], [list(map(str, side)) for side in labels]
        traits = [list(map(diff.shape, side)) for side in (old, new)] if same_kinds else named
        moved = [index for index, (a, b) in enumerate(zip(*traits, strict=True)) if a != b]
        shown = [[side[index] for index in moved[:4]] for side in ((old, new) if same_kinds else named)]
        yield replace(file, where=labels[0][moved[0]], nature=nature), shown[0], shown[1]
    else:
        for label, before, after in zip(labels[0], old, new, strict=True):
            yield from _in_value(replace(file, where=label), before, after)


def _in_value(place: Variation, old: Json, new: Json) -> Iterator[ValuePair]:
    def inside(step: str | int, spelled: str) -> Variation:
        where = Where(place.where.path + spelled, place.where.record, place.where.ordinal)
        return replace(place, where=where, steps=(*place.steps, step))

    if old is ABSENT or new is ABSENT:
        yield replace(place, nature="presence"), old, new
    elif jsonio.same(old, new):
        return
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            joint = "." if place.where.path else ""
            yield from _in_value(inside(key, joint + key), old.get(key, ABSENT), new.get(key, ABSENT))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        if sorted(map(jsonio.canonical, old)) == sorted(map(jsonio.canonical, new)):
            listed = [[diff.name(member) or member for member in side] for side in (old, new)]
            yield replace(place, nature="order"), listed[0], listed[1]
            return
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _in_value(inside(index, f"[{diff.name(pair[0]) or index}]"), *pair)
    elif isinstance(old, str) and isinstance(new, str):
        yield from _in_text(place, old, new)
    else:
        yield place, old, new


def _in_text(place: Variation, old: str, new: str) -> Iterator[ValuePair]:
    left, right = old.split("\n"), new.split("\n")
    if len(left) != len(right) or len(left) == 1:
        yield place, old, new
    elif sorted(left) == sorted(right):
        yield replace(place, nature="order"), old, new
    else:
        for number, (a, b) in enumerate(zip(left, right, strict=True), 1):
            if a != b:
                yield replace(place, line=number), a, b
