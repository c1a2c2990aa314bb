"""Recording one scenario: a live run, a refresh from its log, and a replay of that, each in a new folder.

Nothing leaves this module unscanned. Evidence that holds a secret is refused; messages are redacted.
"""

from collections.abc import Iterator
from dataclasses import replace

from snapshot import transcript
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, dig, map_strings
from snapshot.evidence import compare, diff, secrets, workspace
from snapshot.evidence.actual import Actual
from snapshot.evidence.diff import Place
from snapshot.evidence.failure import Divergence, Failure
from snapshot.evidence.mismatch import mismatch
from snapshot.run import explain
from snapshot.run.hosting import Hosting
from snapshot.run.job import Job
from snapshot.run.stages import Material, Outcome
from snapshot.session import script
from snapshot.session.tokens import NUMBERED

_UNSTABLE = (
    "Nothing was stored. Change the prompt so that tools give the same output each time, or make the value a "
    "token with `scrub`, `idKeys` or `clockFields` in suite.yml."
)
_LEAKED = "Nothing was stored. Keep it out of the prompt, the workspace and tool output; rotate it if real."
_STALLED = "Nothing was stored. The upstream was still answering; if it is only slow, raise --timeout."


async def record(job: Job, material: Material, hosting: Hosting) -> Outcome:
    """Only a proven outcome has an `actual`, so nothing else can reach the output folder."""
    from_task = job.scenario.manifest.task is not None
    live = await hosting.fresh(job, Material(material.input, [] if from_task else material.fixtures, None))
    if refusal := _unusable(_blaming_upstream(live), job.live_key, ""):
        return refusal
    runs = [live]
    for stage in ("refreshing from it", "replaying it"):
        logs = actual.logs if (actual := runs[-1].actual) and actual.has_model_turn else []
        try:
            derived = Material(material.input, logs, script.derive(logs))
        except FormatError as error:
            failure = Failure("record", f"the recording cannot be replayed: {error}", error.hint)
            return _failed(live, [failure], job.live_key)
        runs.append(await hosting.fresh(job, derived))
        if refusal := _unusable(runs[-1], job.live_key, f"the recording failed while {stage}: "):
            return refusal
    return _proven(job, *runs)


def _blaming_upstream(live: Outcome) -> Outcome:
    """An agent that is refused or kept waiting fails in words of its own, which hide the cause."""
    from snapshot.model.proxy import Proxy  # httpx is slow to import

    proxy, first = live.source, next(iter(live.failures), None)
    if first is None or not isinstance(proxy, Proxy):
        return live
    if proxy.refusals and first.kind in ("agent", "timeout"):
        first = explain.failure(next(iter(proxy.refusals.values())))
    elif proxy.unanswered and first.kind == "timeout":
        first = replace(first, hint=_STALLED)
    # After a reply that went wrong, stderr may echo deltas that no log holds and no scan has seen.
    return replace(
        live, failures=[first, *live.failures[1:]], stderr="" if first.kind == "record" else live.stderr
    )


def _proven(job: Job, live: Outcome, refreshed: Outcome, replayed: Outcome) -> Outcome:
    first, second, third = live.actual, refreshed.actual, replayed.actual
    assert first
    assert second
    assert third
    differences = compare.runs(second, third, job.scenario.composition.rules) or _from_live(first, second)
    passages = {**second.passages, **third.passages}
    failures = [
        failure
        for file, places in differences.items()
        for failure in mismatch(
            "record",
            f"the recording does not replay: {file} differs",
            places,
            passages=passages,
            hint=_UNSTABLE,
        )
    ]
    if failures:
        return _failed(refreshed, failures, job.live_key)
    stages = {"live": live, "refresh": refreshed, "proof": replayed}
    return replace(
        refreshed,
        timings={stage: sum(run.timings.values()) for stage, run in stages.items()},
        stderr=secrets.redact(refreshed.stderr, job.live_key),
        warnings=[secrets.redact(warning, job.live_key) for warning in refreshed.warnings],
    )


def _from_live(live: Actual, refreshed: Actual) -> dict[str, list[Place]]:
    """What the model's replies rest on. The rest of a live log follows the upstream's pace."""
    changed = workspace.differences(live.workspace, refreshed.workspace)
    return {
        "tool output": list(diff.leaves(_tool_results(live), _tool_results(refreshed))),
        workspace.EXPECTED: [place for places in changed.values() for place in places],
    }


def _tool_results(actual: Actual) -> Json:
    """Ids lose their numbers, which follow the order of events."""
    results = [dig(data, "message", "content") for log in actual.logs for data in log.data("tool/result")]
    named = {f"tool/result #{number}": content for number, content in enumerate(results, 1)}
    return map_strings(named, lambda text, _: NUMBERED.sub(r"{{\1}}", text))


def _written(outcome: Outcome) -> Iterator[tuple[str, Json]]:
    """All that could reach the suite or the output folder, but for messages."""
    if outcome.actual:
        yield from secrets.in_actual(outcome.actual)
        yield from secrets.in_workspace(outcome.actual.workspace)
    changed = {change.path: change.diff for change in outcome.changes}
    yield from secrets.in_workspace(entry for entry in outcome.final if entry.path in changed)
    yield from ((f"the workspace file {path}", text) for path, text in changed.items())
    yield "the conversation (events.jsonl)", list(transcript.parse(outcome.events).records)


def _unusable(outcome: Outcome, key: str, prefix: str) -> Outcome | None:
    if leak := secrets.find(_written(outcome), key):
        # No stderr, transcript or diff either: any of them could hold the secret in pieces.
        return Outcome(failures=[Failure("record", f"the recording holds {leak}", _LEAKED)])
    failures = [replace(failure, message=prefix + failure.message) for failure in outcome.failures]
    return _failed(outcome, failures, key) if failures else None


def _failed(outcome: Outcome, failures: list[Failure], key: str) -> Outcome:
    clean = [_redacted(failure, key) for failure in failures]
    return Outcome(failures=clean, stderr=secrets.redact(outcome.stderr, key), timings=outcome.timings)


def _redacted(failure: Failure, key: str) -> Failure:
    message, hint, lines = (secrets.redact(t, key) for t in (failure.message, failure.hint, failure.diff))
    if at := failure.divergence:
        old, new = (side and secrets.redact(side, key) for side in (at.expected, at.actual))
        at = Divergence(secrets.redact(at.where, key), old, new)
    return replace(failure, message=message, hint=hint, diff=lines, divergence=at)
