"""How two runs of an unchanged agent differ: in a value, in the order of things, or in what is there."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.evidence import compare, diff, workspace
from snapshot.evidence.actual import Actual
from snapshot.evidence.diff import ABSENT
from snapshot.session import digests, frames, names, normalise
from snapshot.session.places import Places
from snapshot.session.rules import Rules

Steps = tuple[str | int, ...]

# Without these a transcript would show nothing of the conversation.
_NEVER_OMITTED = ("agent_message_chunk", "tool_call", "tool_call_update")
_MOST_OMITTED = 3


@dataclass(frozen=True)
class Spot:
    """One place that varies."""

    file: str
    where: str
    nature: str  # value, order, presence, or chunking for the same text cut differently
    record: str = ""  # the kind of event or frame
    steps: Steps = ()  # from that record to the value; for the workspace, the path
    omitting: tuple[str, ...] = ()  # the kinds of update without which it would not vary


Sighting = tuple[Spot, Json, Json]


def between(first: Actual, second: Actual, rules: Rules) -> Iterator[Sighting]:
    """Empty only if the runs give the same evidence."""
    passages = {**first.passages, **second.passages}
    for file, places in compare.runs(first, second, rules).items():
        found = list(_in_file(file, first, second, rules, passages))
        yield from found or ((Spot(file, p.where, "value"), p.expected, p.actual) for p in places[:1])


def _in_file(
    file: str, first: Actual, second: Actual, rules: Rules, passages: dict[str, str]
) -> Iterator[Sighting]:
    def revealed(value: Json) -> Json:
        return jsonio.map_strings(value, lambda text, _: digests.reveal(text, passages))

    if file == workspace.EXPECTED:
        yield from _in_workspace(first.workspace, second.workspace)
    elif file in first.outputs and file.endswith(".jsonl"):
        yield from _in_frames(file, first.outputs[file], second.outputs[file])
    elif file in first.outputs:
        yield from _in_value(Spot(file, "", "value"), first.outputs[file], second.outputs[file])
    for number, (old, new) in enumerate(zip(first.roles, second.roles, strict=False)):
        if file == names.prompt_sidecar(number):
            prompts = ("\n".join(revealed(role.prompts)) for role in (old, new))
            yield from _in_value(Spot(file, "system prompt", "value"), *prompts)
        elif file == names.schemas_sidecar(number):
            yield from _in_value(Spot(file, "tools", "value"), *revealed([old.schemas, new.schemas]))
        elif file == str(names.FixtureName(number, new.log.version)):
            sides = (revealed(normalise.comparable(run.logs, rules)[number]) for run in (first, second))
            yield from _in_records(file, next(sides), next(sides), compare.event_kind)


def _in_workspace(
    first: list[workspace.WorkspaceEntry], second: list[workspace.WorkspaceEntry]
) -> Iterator[Sighting]:
    old, new = ({entry.path: str(entry) for entry in entries} for entries in (first, second))
    for path in workspace.differences(first, second):
        nature = "value" if path in old and path in new else "presence"
        yield (
            Spot(workspace.EXPECTED, path, nature, steps=(path,)),
            old.get(path, ABSENT),
            new.get(path, ABSENT),
        )


def _in_frames(file: str, old: list[Json], new: list[Json]) -> Iterator[Sighting]:
    joiner = normalise.Normaliser([], Places.of_cwd(None), Rules(join_chunks=True))
    joined = frames.transcript(old, joiner), frames.transcript(new, joiner)
    if file == names.STDOUT and _cuts(old) != _cuts(new) and _cuts(joined[0]) == _cuts(joined[1]):
        yield Spot(file, "text chunks", "chunking"), _cuts(old), _cuts(new)
        old, new = joined
    for spot, *values in _in_records(file, old, new, compare.frame_kind):
        if spot.record or not (omitting := _to_omit(old, new)):
            yield spot, values[0], values[1]
            continue
        yield replace(spot, omitting=omitting), values[0], values[1]
        rest = ([f for f in side if frames.update_kind(f) not in omitting] for side in (old, new))
        yield from _in_frames(file, *rest)


def _cuts(stream: list[Json]) -> list[str]:
    texts = (jsonio.dig(frame, "params", "update", "content", "text") for frame in stream)
    return [text for text in texts if isinstance(text, str)]


def _to_omit(old: list[Json], new: list[Json]) -> tuple[str, ...]:
    """The fewest kinds of update without which the two sides line up."""
    kinds = sorted(
        {str(frames.update_kind(f)) for f in old + new if frames.update_kind(f)} - {*_NEVER_OMITTED}
    )
    for omitted in (c for size in range(1, _MOST_OMITTED + 1) for c in combinations(kinds, size)):
        left, right = ([f for f in side if frames.update_kind(f) not in omitted] for side in (old, new))
        if not _disorder(left, right, compare.frame_kind):
            return omitted
    return ()


def _disorder(old: list[Json], new: list[Json], kind: Callable[[Json], str]) -> str:
    """`order` or `presence`; empty if the records pair off."""
    kinds, shapes = ([list(map(trait, side)) for side in (old, new)] for trait in (kind, diff.shape))
    if Counter(kinds[0]) != Counter(kinds[1]):
        return "presence"
    swapped = shapes[0] != shapes[1] and Counter(shapes[0]) == Counter(shapes[1])
    return "order" if swapped or kinds[0] != kinds[1] else ""


def _in_records(
    file: str, old: list[Json], new: list[Json], kind: Callable[[Json], str]
) -> Iterator[Sighting]:
    labels = [diff.ordinals([kind(record) for record in side]) for side in (old, new)]
    nature = _disorder(old, new, kind)
    if nature == "presence":
        counts = [Counter(map(kind, side)) for side in (old, new)]
        uneven = next(name for name in {**counts[0], **counts[1]} if counts[0][name] != counts[1][name])
        yield Spot(file, uneven, nature), *(f"{count[uneven]} of them" for count in counts)  # type: ignore[misc]
    elif nature:
        same_kinds = labels[0] == labels[1]
        traits = [list(map(diff.shape, side)) for side in (old, new)] if same_kinds else labels
        moved = [index for index, (a, b) in enumerate(zip(*traits, strict=True)) if a != b]
        shown = [[side[index] for index in moved[:4]] for side in ((old, new) if same_kinds else labels)]
        yield Spot(file, labels[0][moved[0]], nature), shown[0], shown[1]
    else:
        for label, before, after in zip(labels[0], old, new, strict=True):
            yield from _in_value(Spot(file, f"{label}:", "value", kind(before)), before, after)


def _in_value(spot: Spot, old: Json, new: Json) -> Iterator[Sighting]:
    def inside(step: str | int, spelled: str) -> Spot:
        return replace(spot, where=spot.where + spelled, steps=(*spot.steps, step))

    if old is ABSENT or new is ABSENT:
        yield replace(spot, nature="presence"), old, new
    elif jsonio.same(old, new):
        return
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            joint = " " if spot.where.endswith(":") else "." if spot.where else ""
            yield from _in_value(inside(key, joint + key), old.get(key, ABSENT), new.get(key, ABSENT))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        if sorted(map(jsonio.canonical, old)) == sorted(map(jsonio.canonical, new)):
            listed = [[diff.name(member) or member for member in side] for side in (old, new)]
            yield replace(spot, nature="order"), listed[0], listed[1]
            return
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _in_value(inside(index, f"[{diff.name(pair[0]) or index}]"), *pair)
    elif isinstance(old, str) and isinstance(new, str):
        yield from _in_text(spot, old, new)
    else:
        yield spot, old, new


def _in_text(spot: Spot, old: str, new: str) -> Iterator[Sighting]:
    left, right = old.split("\n"), new.split("\n")
    if len(left) != len(right) or len(left) == 1:
        yield spot, old, new
    elif sorted(left) == sorted(right):
        yield replace(spot, nature="order"), old, new
    else:
        for number, (a, b) in enumerate(zip(left, right, strict=True), 1):
            if a != b:
                yield replace(spot, where=f"{spot.where}, line {number}"), a, b
