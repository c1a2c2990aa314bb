"""Gathering the places of one scenario into changes. A change may show in several files."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from snapshot.base.failure import Change, Differences, Failure, Mark, Nature, Topic
from snapshot.base.text import clip, counted
from snapshot.evidence.changes import edits
from snapshot.evidence.changes.calls import Calls
from snapshot.evidence.changes.edits import ValueEdit
from snapshot.evidence.changes.meaning import APART, Meaning
from snapshot.formats.diff import ABSENT, Mismatch

_TITLE_WIDTH = 160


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


@dataclass
class _Member:
    finding: int
    seen: ExplainedMismatch
    edits: tuple[ValueEdit, ...]
    topic: Topic
    subject: str
    group: Hashable
    title: str = ""  # if the edits have no part in it
    follows: bool = False  # it is shown and stored with its group, but has no part in that one's name

    @property
    def is_file(self) -> bool:
        return self.topic is Topic.FILE and self.seen.meaning.is_whole


def with_changes(
    findings: list[FileMismatch], calls: Calls, describe: Callable[[list[Mismatch]], Differences]
) -> list[Failure]:
    """The failure of each finding, with its part in each change."""
    groups: dict[Hashable, list[_Member]] = {}
    each = (_bounded([_member(n, seen, calls) for seen in one.seen]) for n, one in enumerate(findings))
    for member in _with_sources([member for members in each for member in members], calls):
        groups.setdefault(member.group, []).append(member)
    changes: list[list[Change]] = [[] for _ in findings]
    for members in sorted(groups.values(), key=lambda members: min(one.topic.rank for one in members)):
        leading = [one for one in members if not one.follows]
        lead = min(leading, key=lambda one: one.topic.rank)
        made = list(dict.fromkeys(edit for one in leading for edit in one.edits))
        title = clip(lead.title or _title(lead, made), _TITLE_WIDTH)
        id = edits.digest(lead.topic, lead.subject, sorted(map(edits.digest, made)))[:8]
        parts: dict[tuple[int, str], list[_Member]] = {}
        for one in members:
            parts.setdefault((one.finding, one.seen.owner), []).append(one)
        for (number, owner), part in parts.items():
            shown = describe([one.seen.place for one in part])
            marks = tuple(dict.fromkeys(mark for one in part for mark in _marks(one)))
            line = part[0].seen.line
            changes[number].append(Change(id, lead.topic, title, shown, owner, marks, line, lead.subject))
    return [replace(one.failure, changes=tuple(own)) for one, own in zip(findings, changes, strict=True)]


def _with_sources(members: list[_Member], calls: Calls) -> list[_Member]:
    """What an MCP server changed is one change, however each agent passes it on."""

    def about(one: _Member) -> Hashable:
        meaning = one.seen.meaning
        if call := calls.find(meaning.call, meaning.role) if meaning.call else None:
            return None if meaning.topic is Topic.PERMISSION else (call.name, Topic.RESULT)
        return (meaning.tool, one.topic) if meaning.tool else None

    sources = {about(one): one.group for one in reversed(members) if one.seen.meaning.is_source}
    for one in members if sources else ():
        if not one.seen.meaning.is_source and about(one) in sources:
            one.group, one.follows = sources[about(one)], True
    return members


def _marks(member: _Member) -> list[Mark]:
    digest = edits.digest(member.topic.nature, member.seen.place.where.general, member.edits)
    return [Mark(file, digest) for file in member.seen.files]


def _member(finding: int, seen: ExplainedMismatch, calls: Calls) -> _Member:
    meaning, made = seen.meaning, edits.of(seen.place)
    call = calls.find(meaning.call, meaning.role) if meaning.call else None
    if call and (title := calls.turned(call)):
        return _Member(finding, seen, made, Topic.OUTCOME, title, title, title)
    tool = call.name if call else "A tool"
    subject = f"{tool}'s {meaning.subject}" if meaning.call else meaning.subject
    if meaning.is_whole:
        return _Member(finding, seen, made, meaning.topic, subject, (meaning.topic, subject), meaning.title)
    about = subject if meaning.topic is Topic.TOOL else tool if meaning.call else ""
    return _Member(finding, seen, made, meaning.topic, subject, (meaning.topic.nature, about, made))


def _bounded(members: list[_Member]) -> list[_Member]:
    """A file's own places decide this, so that storing another file changes no id."""
    kept: dict[Nature, set[Hashable]] = {nature: set() for nature in Nature}
    rest: dict[Nature, list[_Member]] = {nature: [] for nature in Nature}
    for member in sorted(members, key=lambda one: one.topic.rank):
        nature = member.topic.nature
        if len(kept[nature]) < APART or member.group in kept[nature] or member.is_file:
            kept[nature].add(member.group)
        else:
            rest[nature].append(member)
    for nature, others in rest.items():
        more = counted(len({one.group for one in others}), "more change")
        for one in others:
            name = "".join(one.seen.files[:1]).rpartition("/")[2]
            one.group, one.subject = (nature, one.finding), name
            one.title = f"{more} of {nature}" + f" in {name}" * bool(name)
    return members


def _title(lead: _Member, made: list[ValueEdit]) -> str:
    place = lead.seen.place
    if lead.topic.is_prose:
        return f"{lead.subject}: {edits.size(made)}"
    if place.is_order:
        return f"{lead.subject} " + (
            "is in another order" if place.keys or not place.records else "has moved"
        )
    if not place.is_lines and (place.expected is ABSENT or place.actual is ABSENT):
        item = ": an item" if place.keys and isinstance(place.keys[-1], int) else ""
        return f"{lead.subject}{item} is {'new' if place.expected is ABSENT else 'gone'}"
    return f"{lead.subject}: {edits.told(made)}"
