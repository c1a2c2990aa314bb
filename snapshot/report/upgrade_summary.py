"""What a trial of another release comes to, in sentences."""

from collections.abc import Iterator

from snapshot.base.failure import Nature
from snapshot.base.text import counted
from snapshot.report.model import Report, RunStatus
from snapshot.results.result import Since


def conclusion(report: Report) -> Iterator[str]:
    """It ends with what to put in `suite.yml`."""
    if (upgrade := report.upgrade) is None:
        return
    yield from (f"Skipped {version}: {why}" for version, why in upgrade.skipped.items())
    for cause in (cause for cause in report.causes if cause.id in upgrade.since):
        yield f"{_since(upgrade.since[cause.id])}: {cause.summary}"
    if report.status is RunStatus.INTERRUPTED or upgrade.version in upgrade.skipped:
        return
    behaviour, wording = (sum(cause.nature is nature for cause in report.causes) for nature in Nature)
    changes = (counted(n, "change") if n else "no change" for n in (behaviour, wording))
    yield "From {} to {}: {} of behaviour, and {} of wording.".format(upgrade.pinned, upgrade.tried, *changes)
    then = ", then replay and accept" * bool(report.causes)
    yield f"To take it, put this in the composition {upgrade.composition} in suite.yml{then}:"
    yield from (f"  {line}" for line in upgrade.lines)


def _since(since: Since) -> str:
    if since.is_pinned:
        return f"Already in the pinned {since.version}"
    doubt = f" (or in {', '.join(since.untested)}, which could not be tested)" if since.untested else ""
    return f"First in {since.version}{doubt}"
