"""Which files of a run may be stored when only some of its causes are accepted."""

from collections.abc import Collection, Iterable, Mapping

from snapshot.base.errors import UsageError
from snapshot.base.failure import Change, Mark, Nature
from snapshot.evidence.kinds.kind import Part
from snapshot.planning.options import Options
from snapshot.report import causes
from snapshot.report.model import Report
from snapshot.results.result import Result

_LISTED = 20
_ONLY_THOSE = (
    "An id stands for just the changes that its report showed. Run the `rerun` command beside it, and if the "
    "changes are others by now, read the new report."
)


def named(report: Report, options: Options, earlier: Collection[str]) -> list[set[str]]:
    """The ids of the changes that `--cause` and `--wording` ask for. `earlier` ones were accepted."""
    known = causes.by_id(report.scenarios, report.causes)
    for id in (id for id in options.cause if id not in known and id not in earlier):
        for cause in (cause for cause in report.causes if cause.id == id):
            raise UsageError(f"cause {id} is no change that can be accepted: {cause.summary}", cause.hint)
        rows = [f"  {cause.id}  {cause.nature}: {cause.summary}" for cause in report.causes[:_LISTED]]
        raise UsageError(
            f"the last run has no cause {id}, so nothing was stored",
            "\n".join([_ONLY_THOSE, *["The last run has these:"] * bool(rows), *rows]),
        )
    wording = [cause for cause in report.causes if options.wording and cause.nature is Nature.WORDING]
    if options.wording and not (wording or options.cause or options.review):
        raise UsageError("nothing to accept: no wording changed in the last run", "Every cause is behaviour.")
    # Wording that cannot be stored is left, unless that leaves nothing to do.
    wording = [cause for cause in wording if cause.owners] or wording
    return [known[id] for id in (*options.cause, *(cause.id for cause in wording)) if id in known]


class Choice:
    """`waiting` holds the marks that earlier commands approved and could not store yet.

    `results` are all that failed, since one may have stored what another shares. Only those `among` store.
    """

    def __init__(
        self,
        results: Mapping[str, Result],
        ids: Collection[str],
        waiting: Mapping[str, list[Mark]],
        among: Iterable[str] = (),
    ) -> None:
        self._results, self._ids = results, ids
        self._taken = {mark for result in results.values() for mark in result.taken}
        self._approved = {mark for marks in waiting.values() for mark in marks}
        self.keys = [key for key in among if self._chosen(results[key]) and not results[key].accepted]
        for key in self.keys:
            self._approved |= _own(key, self._chosen(results[key]))
        self._ready = {key: self._ready_marks(key) for key in self.keys}

    def _chosen(self, result: Result) -> list[Change]:
        return [one for one in result.changes if one.id in self._ids and result.may_store(one.nature)]

    def _ready_marks(self, key: str) -> set[Mark]:
        left = _own(key, self._results[key].changes) - self._taken
        blocked = {mark.file for mark in left - self._approved}
        return {mark for mark in left if mark.file not in blocked}

    def parts(self) -> dict[str, Part]:
        stored = self._taken.union(*self._ready.values())

        def part(key: str) -> Part:
            behaviour = (one for one in self._results[key].changes if one.nature is Nature.BEHAVIOUR)
            has_all_behaviour = all(stored.issuperset(one.marks) for one in behaviour)
            left = {mark.file for mark in _own(key, self._results[key].changes) - stored}
            return Part({mark.file for mark in self._ready[key]}, left, has_all_behaviour)

        return {key: part(key) for key in self.keys}

    def note_stored(self, keys: Iterable[str]) -> None:
        self._taken = self._taken.union(*(self._ready[key] for key in keys))

    def taken(self, key: str) -> list[Mark]:
        return sorted({mark for change in self._results[key].changes for mark in change.marks} & self._taken)

    def waiting(self, key: str) -> list[Mark]:
        return sorted((_own(key, self._results[key].changes) & self._approved) - self._taken)

    def left(self, key: str) -> list[Change]:
        """The changes for which this scenario would still fail."""
        return [change for change in self._results[key].changes if not self._is_done(change)]

    def _is_done(self, change: Change) -> bool:
        if change.marks:
            return self._taken.issuperset(change.marks)
        # A header is stored in its pin's log, where the same change shows.
        owner = self._results.get(change.owner)
        there = {
            mark for one in (owner.changes if owner else ()) if one.gist == change.gist for mark in one.marks
        }
        return bool(there) and there <= self._taken


def _own(key: str, changes: Iterable[Change]) -> set[Mark]:
    return {mark for change in changes if change.owner == key for mark in change.marks}
