"""Recording one scenario: a live run, a refresh from its log, and a replay of that, each in a new folder.

Nothing leaves this module unscanned. Evidence that holds a secret is refused; messages are redacted.
"""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from snapshot import transcript
from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, map_strings
from snapshot.evidence import compare, excerpt, secrets
from snapshot.evidence.actual import Harvest
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.runner import proof
from snapshot.runner.job import Attempt, Job, ScenarioInput, Timings
from snapshot.runner.keeper import AgentKeeper
from snapshot.session import names, script, serving
from snapshot.session.responses import Stored

_UNSTABLE = (
    "Nothing was stored. Change the prompt so that tools give the same output each time, or make the value a "
    "token with `scrub`, `idKeys` or `clockFields` in suite.yml."
)
_UNLIKE_LIVE = (
    "The lines with - are the live run's, and those with + its replay's. "
    f"{_UNSTABLE} If a kind of update depends on the model's pace, list it under `omitUpdates`."
)
_NOTHING_TO_CONTINUE = (
    f"--continue needs the {names.RESPONSES} of an earlier recording, with its first reply unedited. Where "
    "there was none, every call went to the live model."
)
_LEAKED = "Nothing was stored. Keep it out of the prompt, the workspace and tool output; rotate it if real."


async def record(job: Job, given: ScenarioInput, keeper: AgentKeeper) -> Attempt:
    """Only a proven attempt has an `actual`, so nothing else can reach the output folder."""
    from_task = job.scenario.manifest.task is not None
    stored, fixtures = given.script, [] if from_task else given.fixtures
    given = ScenarioInput(given.steps, fixtures, None, expected=given.expected)
    live = await keeper.fresh(job, replace(given, continued=stored))
    spent, attempt = live.harvest.spent, await _tried(job, given, keeper, live)
    is_earlier = stored and stored.fixtures and not any(e.response for e in stored.roles[0].entries)
    return replace(attempt, spent=spent, notes=attempt.notes + [_NOTHING_TO_CONTINUE] * bool(is_earlier))


async def _tried(job: Job, given: ScenarioInput, keeper: AgentKeeper, live: Attempt) -> Attempt:
    if live.failures and live.failures[0].kind is FailureKind.RECORD:
        # After a reply that went wrong, stderr may echo deltas that no log holds and no scan has seen.
        live.harvest = msgspec.structs.replace(live.harvest, stderr="")
    if refusal := _unusable(live, job.live_key, ""):
        return refusal
    runs = [live]
    for stage in ("refreshing from it", "replaying it"):
        logs = actual.logs if (actual := runs[-1].actual) and actual.has_model_turn else []
        whole = [Stored(one, 0, False) for one in actual.responses] if actual else []
        try:
            derived = replace(
                given, fixtures=logs, script=serving.with_responses(script.derive(logs), whole, logs)
            )
        except FormatError as error:
            failure = Failure(FailureKind.RECORD, f"the recording cannot be replayed: {error}", error.hint)
            return _failed(live, [failure], job.live_key)
        runs.append(await keeper.fresh(job, derived))
        if refusal := _unusable(runs[-1], job.live_key, f"the recording failed while {stage}: "):
            return refusal
    return _proven(job, *runs)


def _proven(job: Job, live: Attempt, refreshed: Attempt, replayed: Attempt) -> Attempt:
    second, third = (run.actual for run in (refreshed, replayed) if run.actual)
    unequal = {d.file: d.mismatches for d in compare.between(second, third, job.scenario.composition.rules)}
    failures, passages = [], {**second.passages, **third.passages}
    hint = _UNSTABLE if unequal else _UNLIKE_LIVE
    for file, places in unequal.items() or proof.differences(job.scenario, live, refreshed):
        message = f"the recording does not replay: {file} differs"
        failures += excerpt.failures(FailureKind.RECORD, message, places, passages=passages, hint=hint)
    if failures:
        return _failed(refreshed, failures, job.live_key)
    stages = {"live": live, "refresh": refreshed, "proof": replayed}
    stderr = secrets.redact(refreshed.harvest.stderr, job.live_key)
    return replace(
        refreshed,
        timings=Timings({stage: sum(run.timings.values()) for stage, run in stages.items()}),
        harvest=msgspec.structs.replace(refreshed.harvest, stderr=stderr),
        warnings=[secrets.redact(warning, job.live_key) for warning in refreshed.warnings],
    )


def _written(attempt: Attempt) -> Iterator[tuple[str, Json]]:
    """All that could reach the suite or the output folder, but for messages."""
    if attempt.actual:
        yield from secrets.in_actual(attempt.actual)
        yield from secrets.in_workspace(attempt.actual.workspace)
    changed = {change.path: change.differences.shown for change in attempt.harvest.changes}
    yield from secrets.in_workspace(entry for entry in attempt.harvest.workspace if entry.path in changed)
    for path, shown in changed.items():
        texts = (t for one in shown for t in (one.expected, one.actual, *(row.text for row in one.rows)))
        yield f"the workspace file {path}", "\n".join(filter(None, texts))
    yield "the conversation (events.jsonl)", list(transcript.parse(attempt.harvest.events).records)


def _unusable(attempt: Attempt, key: str, prefix: str) -> Attempt | None:
    if leak := secrets.find(_written(attempt), key):
        # No stderr, transcript or diff either: any of them could hold the secret in pieces.
        return Attempt([Failure(FailureKind.RECORD, f"the recording holds {leak}", _LEAKED)])
    failures = [msgspec.structs.replace(one, message=prefix + one.message) for one in attempt.failures]
    return _failed(attempt, failures, key) if failures else None


def _failed(attempt: Attempt, failures: list[Failure], key: str) -> Attempt:
    def redacted(text: str, field: str) -> str:
        return text if field == "kind" else secrets.redact(text, key)

    # By way of JSON, so that no field, however deep, can be missed.
    clean = map_strings(jsonio.loads(jsonio.encode(msgspec.to_builtins(failures))), redacted)
    harvest = Harvest(stderr=secrets.redact(attempt.harvest.stderr, key))
    return Attempt(msgspec.convert(clean, list[Failure]), timings=attempt.timings, harvest=harvest)
