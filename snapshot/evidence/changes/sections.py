"""Comparing two conversation files of an extension: call with call, hook with hook and source with source."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from snapshot.base.failure import Topic
from snapshot.base.text import lines_of
from snapshot.evidence.changes import calls, entries, meaning
from snapshot.evidence.changes.meaning import BEFORE_ANY_CALL, Meaning
from snapshot.formats import diff
from snapshot.formats.dialogue import Outcome
from snapshot.formats.diff import Mismatch
from snapshot.suite import servers
from snapshot.suite.servers import McpConventions

_HEADING = re.compile(r"(tool: |offered: |hook: |from |)(\"(?:\\.|[^\"])*\"|\S*)(?:.*?\((.*)\))?")
_GUTTER = re.compile(r"(?m)^  (?:\| ?)?")
_SUBJECTS = {
    "files": (Topic.FILE, "The list of changed files"),
    "git": (Topic.FILE, "The git repository"),
    "==": (Topic.OTHER, "What a subagent is given"),
    "turn": (Topic.STOP, "The stop reason"),
}


class _Section(NamedTuple):
    kind: str
    name: str
    remarks: str
    text: str
    position: int
    step: int  # of the latest call
    role: int

    @property
    def body(self) -> str:
        return self.text.partition("\n")[2]

    @property
    def outcome(self) -> Outcome:
        if "no result" in self.remarks:
            return Outcome.UNFINISHED
        return Outcome.FAILED if "failed" in self.remarks else Outcome.SUCCEEDED


def _sections(text: str) -> list[_Section]:
    found: list[_Section] = []
    position, step, role = 0, BEFORE_ANY_CALL, 0
    for part in filter(None, re.split(r"(?m)^(?=\S)", text)):
        kind, name, remarks = next(_HEADING.finditer(part.partition("\n")[0])).groups("")
        step, role = step + (kind == "tool: "), role + (name == "==")
        found.append(
            _Section(kind.strip(": "), name, remarks, part.rstrip("\n") + "\n", position, step, role)
        )
        position += part.count("\n")
    return found


def differences(
    expected: str, actual: str, conventions: McpConventions
) -> Iterator[tuple[Mismatch, Meaning]]:
    if expected == actual:
        return
    old, new = _sections(expected), _sections(actual)
    was, now = ([one.text for one in side] for side in (old, new))
    if was == now:
        spacing = Meaning(Topic.OTHER, "The conversation")
        yield from ((place, spacing) for place in diff.text(expected, actual, "conversation"))
        return
    kinds = [[f"{one.kind} {one.name}" for one in side] for side in (old, new)]
    sources, position = _Sources(old, new), 0
    for i, j, equal in diff.paired(was, now, (kinds[0], kinds[1])):
        before, after = None if i is None else old[i], None if j is None else new[j]
        position = before.position if before else position
        for place in (
            () if equal else diff.text(before.text if before else "", after.text if after else "", "")
        ):
            at = position + place.position
            place = place._replace(
                where=replace(place.where, path=f"conversation: line {at + 1}"), position=at
            )
            yield place, _meaning(before, after, place, sources, conventions)
        position += len(lines_of(before.text)) if before else 0


def plain(place: Mismatch) -> Mismatch:
    """Without the marks that begin its lines."""
    old, new = (_GUTTER.sub("", s) if isinstance(s, str) else s for s in (place.expected, place.actual))
    return place._replace(expected=old, actual=new) if old != new else place


class _Sources:
    """The files that the model was told of before, or is now, but not both."""

    def __init__(self, old: list[_Section], new: list[_Section]) -> None:
        was, now = ({one.name: one.body for one in side[::-1] if one.kind == "from"} for side in (old, new))
        self.presence = dict.fromkeys(was.keys() - now, "gone") | dict.fromkeys(now.keys() - was, "new")
        arrived = {body: name for name, body in now.items() if name not in was}
        moved = ((name, arrived[body]) for name, body in was.items() if name not in now and body in arrived)
        self.renamed = {name: pair for pair in moved for name in pair}

    def meaning(self, one: _Section) -> Meaning:
        if one.name in self.renamed:
            was, now = self.renamed[one.name]
            old, new = (entries.of_file(name) for name in (was, now))
            means = self._named(was, "gone")
            return meaning.renamed(means, *((old.name, new.name) if old and new else (was, now)))
        return self._named(one.name, self.presence.get(one.name, ""))

    def _named(self, path: str, presence: str) -> Meaning:
        means = Meaning(Topic.OTHER, f"What the model is told from {path}", is_whole=True)
        if entry := entries.of_file(path):
            return meaning.of_entry(means, entry._replace(presence=presence))
        return meaning.told(Topic.OTHER, f"{means.subject} is {presence}") if presence else means


def _meaning(
    old: _Section | None,
    new: _Section | None,
    place: Mismatch,
    sources: _Sources,
    conventions: McpConventions,
) -> Meaning:
    one = new or old
    assert one is not None
    if one.kind == "from":
        return sources.meaning(one)
    if one.kind == "hook":
        decisions = [side.remarks.partition(",")[0] if side else None for side in (old, new)]
        return meaning.of_hook(one.name, decisions[0], decisions[1], one.step)
    if one.kind not in ("tool", "offered"):
        return Meaning(*_SUBJECTS.get(one.name, (Topic.OTHER, "The conversation")), role=one.role)
    tool = servers.named_tool(one.name)
    name, called = (str(tool).rstrip("/"), conventions.name_of(tool)) if tool else (one.name, one.name)
    if one.kind == "offered":
        return Meaning(Topic.TOOL, f"What the model is told of {name}", is_whole=True, tool=called)
    asked = (line.strip().partition(": ")[2] for line in one.body.splitlines() if not line.startswith("  |"))
    means = _of_call(name, old, new, place)
    return means._replace(tool=called, step=one.step, role=one.role, asked=tuple(filter(None, asked)))


def _of_call(name: str, old: _Section | None, new: _Section | None, place: Mismatch) -> Meaning:
    if not (old and new):
        return meaning.told(Topic.CALL, f"The call to {name} is {'new' if new else 'gone'}")
    if old.outcome is not new.outcome:
        return meaning.of_outcome(calls.turn(name, old.outcome, new.outcome))
    if any(isinstance(side, str) and side.startswith("  |") for side in (place.expected, place.actual)):
        return Meaning(Topic.RESULT, f"What the model gets from {name}", is_whole=True)
    return Meaning(Topic.CALL, f"The call to {name}", is_whole=True)
