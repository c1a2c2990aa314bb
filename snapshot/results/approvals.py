"""Changes that were accepted, but whose files wait for their other changes to be accepted too.

They outlast a rerun, so that causes which share a file can be rerun and accepted one after the other. So do
the ids of the latest causes that were accepted, so that a command which is given twice is known.
"""

from collections.abc import Iterable

from msgspec import Struct

from snapshot.base.errors import FormatError
from snapshot.base.failure import Mark
from snapshot.results import output
from snapshot.results.output import Output
from snapshot.results.result import Result

_FILE = "accepted.json"
_REMEMBERED = 1000


class Approvals(Struct):
    waiting: dict[str, list[Mark]] = {}  # by the key of the scenario that owns the file
    causes: list[str] = []


def read(out: Output) -> Approvals:
    try:
        return output.read(out.root / _FILE, Approvals)
    except FormatError:  # with none, nothing is stored unasked
        return Approvals()


def write(out: Output, approved: Approvals) -> None:
    waiting = {key: marks for key, marks in approved.waiting.items() if marks}
    if waiting or approved.causes:
        output.write(
            out.root / _FILE, Approvals(waiting, list(dict.fromkeys(approved.causes))[-_REMEMBERED:])
        )
    else:
        (out.root / _FILE).unlink(missing_ok=True)


def prune(out: Output, results: Iterable[Result]) -> None:
    """An approval ends with the first run that does not show its change."""
    approved = read(out)
    for result in (result for result in results if result.key in approved.waiting):
        shown = {mark for change in result.changes for mark in change.marks}
        approved.waiting[result.key] = [mark for mark in approved.waiting[result.key] if mark in shown]
    write(out, approved)
