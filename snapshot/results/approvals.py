"""Changes that were accepted, but whose files wait for their other changes to be accepted too.

They outlast a rerun, so that causes which share a file can be rerun and accepted one after the other.
"""

from collections.abc import Iterable

from msgspec import Struct

from snapshot.base.errors import FormatError
from snapshot.base.failure import Mark
from snapshot.results import output
from snapshot.results.output import Output
from snapshot.results.result import Result

_FILE = "accepted.json"


class _Approvals(Struct):
    waiting: dict[str, list[Mark]]  # by the key of the scenario that owns the file


def read(out: Output) -> dict[str, list[Mark]]:
    try:
        return output.read(out.root / _FILE, _Approvals).waiting
    except FormatError:  # with none, nothing is stored unasked
        return {}


def write(out: Output, waiting: dict[str, list[Mark]]) -> None:
    if waiting := {key: marks for key, marks in waiting.items() if marks}:
        output.write(out.root / _FILE, _Approvals(waiting))
    else:
        (out.root / _FILE).unlink(missing_ok=True)


def prune(out: Output, results: Iterable[Result]) -> None:
    """An approval ends with the first run that does not show its change."""
    waiting = read(out)
    for result in (result for result in results if result.key in waiting):
        shown = {mark for change in result.changes for mark in change.marks}
        waiting[result.key] = [mark for mark in waiting[result.key] if mark in shown]
    write(out, waiting)
