"""Setting the results of a run beside those of the session that its script was made from."""

from collections.abc import Collection

from snapshot.base.failure import Failure, FailureKind, Where
from snapshot.base.text import counted, printable
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.formats import excerpt, names
from snapshot.formats.diff import Mismatch
from snapshot.suite.session_results import comparable, tokenised


def check(case: Case, trace: Trace, refused: Collection[str]) -> tuple[list[Failure], list[str]]:
    """The failure and the notes. `refused` are the calls that fail just as `expect.yml` says they must."""
    key, places, notes = case.scenario.key, list[Mismatch](), []
    results = {call.id: call.any_result for call in trace.dialogue.calls}
    for at, one in enumerate(case.session_results):
        text = "(no result)" if (result := results.get(one.id)) is None else result
        now = comparable(tokenised(trace.places, text), case.scenario.composition)
        if now != one.result and one.id in refused:
            if later := len(case.session_results[at + 1 :]):
                what = f"{counted(later, 'later result')} went unchecked against the session"
                notes.append(printable(f"{one.call} is now refused, as expected, so {what}"))
            break
        places += [Mismatch(Where(printable(one.call)), one.result, now, at)] * (now != one.result)
    path = f"{key}/{names.SESSION_RESULTS}"
    hint = (
        f"{key}/{names.SEED}/ must hold the files that the first turn began with. If a difference is "
        f"harmless, such as a time, remove that `result` from {path}, or delete the file."
    )
    message = f"{counted(len(places), 'call')} gave another result than in the session"
    lines = [one.line for one in case.session_results]
    return excerpt.failures(FailureKind.SESSION, message, places, path, lines=lines, hint=hint), notes
