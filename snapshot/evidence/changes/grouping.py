"""Gathering the places of one scenario into changes. A change may show in several files."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from snapshot.base.failure import Change, Failure, Mark, Nature, Topic
from snapshot.base.jsonio import strings
from snapshot.base.text import clip, counted
from snapshot.evidence.changes import consequences, edits, meaning, renames, titles
from snapshot.evidence.changes.calls import Calls
from snapshot.evidence.changes.consequences import Happening
from snapshot.evidence.changes.meaning import APART, Meaning
from snapshot.formats import excerpt
from snapshot.formats.diff import Mismatch

_TITLE_WIDTH = 200
_VARIES = "If this value differs in each run, `snapshot stress --fix` finds the setting for it."


class ExplainedMismatch(NamedTuple):
    """One place that differs."""

    place: Mismatch
    meaning: Meaning
    owner: str  # the scenario whose evidence would have to change, if storing any can mend it
    files: tuple[str, ...]  # those that would change
    line: int = 0


class FileMismatch(NamedTuple):
    """How one file differs."""

    moment: int
    failure: Failure
    seen: list[ExplainedMismatch]
    only_follows: bool = False  # from a record that is new or gone


@dataclass
class _Member:
    file: int
    seen: ExplainedMismatch
    readable: Mismatch  # with the text behind its digests, as far as that is known
    meaning: Meaning
    gist: str
    group: Hashable


@dataclass(eq=False)
class _Group:
    members: list[_Member]

    def __post_init__(self) -> None:
        self.lead = min(self.members, key=lambda one: (one.meaning.topic.rank, one.meaning.is_vague))
        means = self.lead.meaning
        telling = [one for one in self.members if one.meaning.is_vague == means.is_vague]
        distinct = {one.gist: one for one in reversed(telling) if one.file == self.lead.file}
        places = [one.readable for one in telling if distinct.get(one.gist) is one]
        gists: object = sorted({one.gist for one in telling})
        if means.is_stream:
            places = [edits.joined([one.readable for one in self.members])]
            gists = means.subject, edits.gist(places[0])
        self.gist = edits.digest(means.gist or gists)
        self.title = clip(means.title or titles.of(means.subject, places, means.is_file), _TITLE_WIDTH)
        steps = (one.meaning.step for one in self.members if one.meaning.step is not None)
        self.happening = Happening(
            means,
            {edit for one in self.members for edit in edits.of(one.readable)},
            {one.meaning.tool for one in self.members} - {""},
            {text for one in self.members for text in one.meaning.asked or ()},
            min(steps, default=None),
            all(one.readable.presence and not one.readable.keys for one in self.members),
        )


def with_changes(
    found: list[FileMismatch],
    calls: Calls,
    passages: Mapping[str, str],
    readable: Callable[[Mismatch], Mismatch],
) -> list[Failure]:
    """The failure of each file, with its part in each change."""
    members: dict[Hashable, list[_Member]] = {}
    for number, file in enumerate(found):
        own = [_member(number, seen, readable(seen.place), calls) for seen in _with_renames(file.seen)]
        for member in _bounded(own):
            members.setdefault(member.group, []).append(member)
    groups = sorted(map(_Group, members.values()), key=lambda group: group.lead.meaning.topic.rank)
    leads = _leads(groups, found)
    changes: list[list[Change]] = [[] for _ in found]
    for group in groups:
        parts: dict[tuple[int, str], list[_Member]] = {}
        for one in group.members:
            parts.setdefault((one.file, one.seen.owner), []).append(one)
        for (number, _), part in parts.items():
            changes[number].append(_change(group, part, leads.get(group), passages))
    return [
        replace(one.failure, changes=tuple(own), hint=one.failure.hint or _VARIES * _may_vary(one))
        for one, own in zip(found, changes, strict=True)
    ]


def _may_vary(file: FileMismatch) -> bool:
    return all(edits.may_vary(one.place) and one.meaning.topic is not Topic.VERSION for one in file.seen)


def _change(group: _Group, part: list[_Member], lead: _Group | None, passages: Mapping[str, str]) -> Change:
    means, made = group.lead.meaning, [edits.exact(one.seen.place) for one in part]
    marks = (
        Mark(file, edits.digest(one.meaning.topic.nature, one.seen.place.where.general, own))
        for one, own in zip(part, made, strict=True)
        for file in one.seen.files
    )
    return Change(
        edits.digest(means.topic, means.subject, sorted(set(map(edits.digest, made))))[:8],
        means.topic,
        group.title,
        excerpt.in_full([one.seen.place for one in part], passages),
        part[0].seen.owner,
        tuple(dict.fromkeys(marks)),
        part[0].seen.line,
        means.subject,
        group.gist,
        lead.gist if lead and lead.gist != group.gist else "",
    )


def _leads(groups: list[_Group], found: list[FileMismatch]) -> dict[_Group, _Group]:
    own = {group.happening: group for group in groups if not found[group.lead.file].only_follows}
    leads = {own[one]: own[lead] for one, lead in consequences.leads(list(own)).items()}
    reshaping = (group for group in own.values() if any(is_reshaping(one.seen) for one in group.members))
    for first in [leads.get(group, group) for group in reshaping][:1]:
        leads |= {group: first for group in groups if group.happening not in own}
    return leads


def is_reshaping(seen: ExplainedMismatch) -> bool:
    """Whether a whole record is new, gone or elsewhere."""
    return bool(seen.place.records) and not seen.place.keys and seen.meaning.topic.nature is Nature.BEHAVIOUR


def _with_renames(seen: list[ExplainedMismatch]) -> list[ExplainedMismatch]:
    meanings, last = {id(one.place): one.meaning for one in seen}, set()
    for old, new in renames.among([one.place for one in seen if not one.meaning.title]):
        first, names = meanings[id(old)], (renames.name_of(old), renames.name_of(new))
        last.add(id(new))
        for place in (old, new):
            meanings[id(place)] = meaning.renamed(first, *names)._replace(tool=meanings[id(place)].tool)
    in_order = sorted(seen, key=lambda one: id(one.place) in last)
    return [one._replace(meaning=meanings[id(one.place)]) for one in in_order]


def _gist(means: Meaning, place: Mismatch) -> object:
    if means.is_file:
        return means.subject, edits.exact(place)
    if means.topic is Topic.SIDE_CALL:  # its line often quotes the scenario's own prompt
        return means.subject, edits.of(place)
    return edits.gist(place, means.asked)


def _member(file: int, seen: ExplainedMismatch, readable: Mismatch, calls: Calls) -> _Member:
    means = meaning.with_entry(seen.meaning, readable)
    if means.call:
        means = _of_call(means, calls)
    gist = edits.digest(_gist(means, readable))
    about = means.subject if means.topic is Topic.TOOL else means.tool
    group = (
        (means.topic, means.title or means.subject) if means.is_whole else (means.topic.nature, about, gist)
    )
    return _Member(file, seen, readable, means, gist, group)


def _of_call(means: Meaning, calls: Calls) -> Meaning:
    call = calls.find(means.call, means.role)
    if call and (title := calls.turned(call)):
        means = meaning.of_outcome(title)
    else:
        name = f"{call.name if call else 'A tool'}'s "
        means = means._replace(subject=name + means.subject, title=means.title and name + means.title)
    if call is None:
        return means
    return means._replace(
        tool=call.name, step=calls.step(call), asked=tuple(filter(None, strings(call.fields)))
    )


def _bounded(members: list[_Member]) -> list[_Member]:
    """A file's own places decide this, so that storing another file changes no id."""
    kept: dict[Nature, set[Hashable]] = {nature: set() for nature in Nature}
    rest: dict[Nature, list[_Member]] = {nature: [] for nature in Nature}
    for member in sorted(members, key=lambda one: one.meaning.topic.rank):
        nature = member.meaning.topic.nature
        if len(kept[nature]) < APART or member.group in kept[nature] or member.meaning.is_file:
            kept[nature].add(member.group)
        else:
            rest[nature].append(member)
    for nature, others in rest.items():
        more = counted(len({one.group for one in others}), "more change")
        for one in others:
            name = "".join(one.seen.files[:1]).rpartition("/")[2]
            title = f"{more} of {nature}" + f" in {name}" * bool(name)
            one.group, one.meaning = (nature, one.file), Meaning(one.meaning.topic, name, title=title)
    return members
