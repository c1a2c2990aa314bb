"""Gathering the failures of all scenarios by what caused them, with what follows from a cause beneath it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from snapshot.base.failure import Change, Failure, FailureKind, Nature
from snapshot.base.text import clip
from snapshot.evidence.changes import edits
from snapshot.report.model import Cause, Verdict, id_of

_SUMMARY_WIDTH = 200


class _Part(NamedTuple):
    key: str  # equal for the parts of one cause
    lead: str  # the key of the cause that it stands under, or its own
    failure: Failure


def of(verdicts: Iterable[Verdict]) -> list[Cause]:
    """Findings come first, then runs that broke, broken expectations, behaviour and wording."""
    verdicts = list(verdicts)
    # A change that shows without what it seems to follow from is a cause of its own.
    alone = {c.gist for one in verdicts if not _blocker(one) for c in one.changes if not c.follows}
    parts = [(verdict, part) for verdict in verdicts for part in _parts(verdict, alone)]
    found: dict[tuple[str, str], Cause] = {}
    for verdict, (key, lead, failure) in sorted(parts, key=lambda pair: pair[1].key != pair[1].lead):
        if (lead, key) not in found:
            found[lead, key] = _cause(key, failure)
            if key != lead:
                found[lead, lead].consequences.append(found[lead, key])
        found[lead, key].parts.setdefault(verdict, []).append(failure)
    for cause in found.values():
        cause.consequences.sort(key=_rank)
        if cause.topic:
            cause.topic = min((one.topic for one in cause.own_changes), key=lambda topic: topic.rank)
            cause.id = id_of(cause.changes)
        for owner in cause.owners[:1]:  # the others would only say to accept it with them
            cause.hint = cause.parts[owner][0].hint
    return sorted((cause for (lead, key), cause in found.items() if lead == key), key=_rank)


def _cause(key: str, failure: Failure) -> Cause:
    for change in failure.changes:
        return Cause(change.title, failure.kind, failure.divergence, failure.hint, topic=change.topic)
    return Cause(summary(failure), failure.kind, failure.divergence, failure.hint, key)


def _rank(cause: Cause) -> tuple[int, int]:
    kinds = {one.kind for one in cause.members if not one.topic}
    stages = (
        FailureKind.FINDING in kinds,
        bool(kinds - {FailureKind.EXPECTATION}),
        bool(kinds),
        cause.nature is Nature.BEHAVIOUR,
        True,
    )
    return stages.index(True), cause.topic.rank if cause.topic else -1


def _explanation(failure: Failure, verdict: Verdict) -> Change | None:
    """Wording explains nothing, so that it can hide nothing."""
    found = (one for topic in failure.topics for one in verdict.changes if one.topic is topic)
    return next((one for one in found if one.nature is Nature.BEHAVIOUR), None)


def _blocker(verdict: Verdict) -> Failure | None:
    """A broken rule or run, to which the scenario's changes only add."""
    for failure in (one for one in verdict.failures if not one.changes):
        is_broken = failure.kind in (FailureKind.SCRIPT, FailureKind.AGENT)
        if failure.kind is FailureKind.FINDING or (is_broken and not _explanation(failure, verdict)):
            return failure
    return None


def _parts(verdict: Verdict, alone: set[str]) -> Iterator[_Part]:
    keys: dict[int, str] = {}
    for failure in (one for one in verdict.failures if not one.changes):
        key = edits.digest(_identity(failure, verdict))[:8]
        keys[id(failure)] = edits.digest(key, failure.message)[:8] if key in keys.values() else key
    blocker = _blocker(verdict)

    def lead_of(change: Change) -> str:
        first = change.gist if change.gist in alone else change.follows or change.gist
        is_blocked = first not in alone and natures[first] is Nature.BEHAVIOUR
        return keys[id(blocker)] if blocker and is_blocked else first

    natures = {one.gist: one.nature for one in sorted(verdict.changes, key=lambda one: -one.topic.rank)}
    for failure in verdict.failures:
        if not failure.changes:
            own, change = keys[id(failure)], _explanation(failure, verdict)
            yield _Part(own, lead_of(change) if change else own, failure)
        for change in failure.changes:
            yield _Part(change.gist, lead_of(change), _only(failure, change))


def _only(failure: Failure, change: Change) -> Failure:
    """The failure, as if that change were all of it."""
    is_workspace = failure.kind is FailureKind.WORKSPACE and bool(change.marks)
    file = change.marks[0].file if is_workspace else failure.file
    line = change.line or (failure.line if not failure.first else 0)
    return replace(failure, differences=change.differences, file=file, line=line, changes=(change,))


def _identity(failure: Failure, verdict: Verdict) -> object:
    """Equal for the same failure in any scenario or agent."""
    if failure.kind in (FailureKind.UNSTABLE, FailureKind.FINDING):  # their messages differ by their nature
        return failure.kind, failure.subject or failure.message, failure.hint
    if failure.kind is FailureKind.EXPECTATION:
        return failure.kind, failure.file, failure.line, failure.message.partition("\n")[0]
    return (
        failure.kind,
        failure.message.replace(verdict.key, ""),
        [one.changed for one in failure.differences.shown],
    )


def summary(failure: Failure) -> str:
    headline = failure.message.strip().partition("\n")[0]
    place = f" at {first.where.general}" if (first := failure.first) and first.where else ""
    return clip(headline + place, _SUMMARY_WIDTH)


def by_id(verdicts: list[Verdict], causes: list[Cause]) -> dict[str, set[str]]:
    """What `--cause` may name in a run: a change, a cause, all of a scenario, or all wording."""
    wording = [one for cause in causes if cause.nature is Nature.WORDING for one in cause.changes]
    whole = [wording, *(verdict.changes for verdict in verdicts), *(cause.changes for cause in causes)]
    single = ([change] for verdict in verdicts for change in verdict.changes)
    return {id_of(changes): {one.id for one in changes} for changes in (*whole, *single) if changes}
