"""Recording one scenario. It is stored only if it replays, without a key, to the same evidence twice."""

from dataclasses import replace

from snapshot.base.errors import FormatError
from snapshot.evidence import compare, secrets, workspace
from snapshot.evidence.failure import Failure
from snapshot.evidence.mismatch import mismatch
from snapshot.run.hosting import Hosting
from snapshot.run.job import Job
from snapshot.run.stages import Material, Outcome
from snapshot.session import script

_UNSTABLE = (
    "Nothing was stored. Change the prompt so that tools give the same output each time, or make the value a "
    "token with `scrub`, `idKeys` or `clockFields` in suite.yml."
)


async def record(job: Job, material: Material, hosting: Hosting) -> Outcome:
    """Only a proven outcome has an `actual`, so nothing else can reach the output folder."""
    from_task = job.scenario.manifest.task is not None
    live = await hosting.fresh(job, Material(material.input, [] if from_task else material.fixtures, None))
    if refusal := _unusable(live, job.live_key, ""):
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


def _proven(job: Job, live: Outcome, refreshed: Outcome, replayed: Outcome) -> Outcome:
    assert refreshed.actual is not None
    assert replayed.actual is not None
    differences = compare.runs(refreshed.actual, replayed.actual, job.scenario.composition.rules)
    changed = workspace.differences(live.final, refreshed.final)
    differences["the workspace"] = [place for places in changed.values() for place in places]
    passages = {**refreshed.actual.passages, **replayed.actual.passages}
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
    refreshed.timings = {
        stage: sum(run.timings.values())
        for stage, run in (("live", live), ("refresh", refreshed), ("proof", replayed))
    }
    return replace(refreshed, stderr=secrets.redact(refreshed.stderr, job.live_key))


def _unusable(outcome: Outcome, key: str, prefix: str) -> Outcome | None:
    leak = outcome.actual and secrets.find(replace(outcome.actual, workspace=outcome.final), key)
    if leak:
        # No stderr, transcript or diff either: any of them could hold the secret in pieces.
        hint = (
            "Nothing was stored. Keep it out of the prompt, the workspace and tool output; rotate it if real."
        )
        return Outcome(failures=[Failure("record", f"the recording holds {leak}", hint)])
    failures = [replace(failure, message=prefix + failure.message) for failure in outcome.failures]
    return _failed(outcome, failures, key) if failures else None


def _failed(outcome: Outcome, failures: list[Failure], key: str) -> Outcome:
    # Diffs come from output that was scanned; messages and stderr can quote anything.
    clean = [
        replace(f, message=secrets.redact(f.message, key), hint=secrets.redact(f.hint, key)) for f in failures
    ]
    return Outcome(failures=clean, stderr=secrets.redact(outcome.stderr, key), timings=outcome.timings)
