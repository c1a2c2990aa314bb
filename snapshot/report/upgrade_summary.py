"""What a trial of another release comes to, in sentences."""

from collections.abc import Iterator

from snapshot.base.failure import FailureKind, Nature, labelled
from snapshot.base.text import counted, some
from snapshot.report.model import Report, RunStatus, Verdict
from snapshot.results.result import Since

_NAMED = 5


def opening(report: Report) -> Iterator[str]:
    """Whether every expectation still holds, and which findings came or went."""
    upgrade = report.upgrade
    if upgrade is None or upgrade.version in upgrade.skipped or report.status is RunStatus.INTERRUPTED:
        return
    yield _expectations(report.scenarios)
    now = list(dict.fromkeys(labelled(one.rule, one.subject) for one in report.findings))
    if upgrade.findings is None:
        yield f"{upgrade.pinned} could not be run, so it is not known which findings are new."
        return
    came, went = (
        [one for one in a if one not in b] for a, b in ((now, upgrade.findings), (upgrade.findings, now))
    )
    gone = "not seen in the runs that broke, or gone" if _broken(report.scenarios) else "gone"
    yield from [f"Findings that are new: {', '.join(came)}."] * bool(came)
    yield from [f"Findings that are {gone}: {', '.join(went)}."] * bool(went)
    yield from ["No finding came or went."] * (not came and not went)


def _expectations(verdicts: list[Verdict]) -> str:
    failures = [
        one for verdict in verdicts for one in verdict.failures if one.kind is FailureKind.EXPECTATION
    ]
    places = some(list(dict.fromkeys(f"{one.file}:{one.line}" for one in failures)), _NAMED)
    total, broken = sum(one.expectations for one in verdicts), _broken(verdicts)
    if failures:
        told = f"Not every expectation holds: {places}."
    elif total:
        told = f"Every expectation {'that could be checked' if broken else 'still'} holds ({total})."
    else:
        told = "No expectation was checked."
    return told + f" These runs broke: {some(broken, _NAMED)}." * bool(broken)


def _broken(verdicts: list[Verdict]) -> list[str]:
    return [verdict.key for verdict in verdicts if any(one.kind.ends_early for one in verdict.failures)]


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
