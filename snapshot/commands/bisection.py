"""Finding the first release at which each behaviour changed."""

from collections.abc import Callable, Sequence

from snapshot.report.model import Cause, Report
from snapshot.results.result import Since


def first_showing(
    cause: Cause, target: Report, versions: Sequence[str], tried: Callable[[str], Report | None]
) -> Since:
    """`versions` runs from the pinned one to that of `target`. `tried` gives None if one cannot run."""
    good, bad = 0, len(versions) - 1
    unknown: set[int] = set()
    while untried := [n for n in range(good + 1, bad) if n not in unknown]:
        middle = untried[len(untried) // 2]
        shown = _shows(cause, target, tried(versions[middle]))
        if shown is None:
            unknown.add(middle)
        else:
            good, bad = (good, middle) if shown else (middle, bad)
    # That the pinned release passes is only assumed, and the answer now rests on it.
    if good == 0 and _shows(cause, target, tried(versions[0])):
        return Since(versions[0], is_pinned=True)
    return Since(versions[bad], list(versions[good + 1 : bad]))


def _shows(cause: Cause, target: Report, trial: Report | None) -> bool | None:
    """None if the trial cannot tell. A change may have taken another form before it took its last."""
    key = cause.scenarios[0]
    verdict = next((one for one in trial.scenarios if one.key == key), None) if trial else None
    if verdict is None:
        return None
    if not cause.topic:
        alike = [one for one in verdict.failures if one.kind is cause.kind]
        members = (one for other in target.causes for one in other.members if one is not cause)
        others = {failure.message for one in members for failure in one.failures.values()}
        return any(one.message == cause.failure.message or one.message not in others for one in alike)
    if any(failure.kind.ends_early for failure in verdict.failures) and not verdict.changes:
        return None
    [change], known = cause.failure.changes, {c.gist for one in target.causes for c in one.changes}
    return any(
        one.gist == change.gist or (one.subject == change.subject and one.gist not in known)
        for one in verdict.changes
    )
