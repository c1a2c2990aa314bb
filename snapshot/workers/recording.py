"""Recording one scenario: a live run, a refresh from its log, and a replay of that, each in a new folder.

The live run is kept at once, so that the rest can be done again without it. A run that holds a secret is
refused, and messages are redacted.
"""

from dataclasses import replace
from functools import partial

import msgspec

from snapshot.agent.sandbox.terms import Confinement
from snapshot.base import secrets
from snapshot.base.errors import FormatError, os_problem
from snapshot.base.failure import Failure, FailureKind
from snapshot.cases import compiler
from snapshot.cases.case import Case
from snapshot.cases.trace import Spent, Trace
from snapshot.evidence import comparison
from snapshot.evidence.actual import Actual
from snapshot.formats import excerpt, names, script, served_responses
from snapshot.formats.script import Script
from snapshot.results import fingerprints, recordings
from snapshot.results.recordings import Recording
from snapshot.run.conditions import Timings
from snapshot.workers import proof, redaction
from snapshot.workers.job import Attempt, Job
from snapshot.workers.process_reuse import AgentManager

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
_CUT_SHORT = (FailureKind.RECORD, FailureKind.TIMEOUT)


async def record(job: Job, case: Case, agents: AgentManager) -> Attempt:
    """Only a proven attempt has an `actual`, so nothing else can reach the output folder."""
    scenario, stored = job.scenario, case.script
    turns = [case.fixture] if case.fixture and scenario.manifest.task is None else []
    case = compiler.with_replies(scenario, case, None, turns)
    kept = recordings.read(scenario) if job.continues else None
    if job.is_recorded:
        if kept is None:
            raise FormatError(f"{recordings.path(scenario)}: the recording is gone", "Record it again.")
        attempt = await _proven(job, case, agents, kept, Timings())
        return replace(attempt, spent=Spent(reused=len(kept.live.responses)))
    stored, task = _script_of(kept.live) if kept else stored, recordings.task_of(scenario)
    live = await agents.fresh(job, replace(case, continued=stored))
    attempt = await _from_live(job, case, agents, live, task)
    has_none = stored and stored.fixtures and not any(e.response for e in stored.roles[0].entries)
    notes = attempt.notes + [_NOTHING_TO_CONTINUE] * bool(has_none)
    return replace(attempt, spent=live.trace.upstream.spent, notes=notes)


def _script_of(actual: Actual) -> Script:
    logs = actual.logs if actual.has_model_turn else []
    return served_responses.with_own_responses(script.derive(logs), actual.responses, logs)


def _settings(job: Job) -> str:
    composition = job.scenario.composition
    hiding = composition.mask_request, composition.mask_headers, composition.ignore_paths
    return fingerprints.digest([composition.rules, *hiding, job.scenario.manifest.workspace_final])


async def _from_live(job: Job, case: Case, agents: AgentManager, live: Attempt, task: str) -> Attempt:
    if any(failure.kind is FailureKind.RECORD for failure in live.failures):
        # After a reply that went wrong, stderr may echo deltas that no log holds and no scan has seen.
        live.trace = replace(live.trace, stderr="")
    if refusal := _leak(job, live):
        return refusal
    if live.actual is None:
        return _failed(job, live, live.failures)
    try:
        _script_of(live.actual)
    except FormatError as error:
        failure = Failure(FailureKind.RECORD, f"the recording cannot be replayed: {error}", error.hint)
        return _failed(job, live, live.failures or [failure])
    is_finished = live.trace.ran_all_steps and not any(one.kind in _CUT_SHORT for one in live.failures)
    said, was_forced = (
        proof.output(job.scenario, live.trace).content,
        job.terms.confinement is Confinement.FORCED,
    )
    recording, notes = Recording(live.actual, said, is_finished, task, _settings(job), was_forced), []
    try:
        if any(one.status < 400 for one in live.actual.responses):
            recordings.keep(job.scenario, recording)
    except OSError as error:  # it may be stored all the same
        notes.append(f"No spare copy of the recording of {job.scenario.key} was kept: {os_problem(error)}")
    if live.failures:
        return replace(_failed(job, live, live.failures), notes=notes)
    attempt = await _proven(job, case, agents, recording, Timings(live=sum(live.timings.values())))
    return replace(attempt, notes=attempt.notes + notes)


async def _proven(
    job: Job, case: Case, agents: AgentManager, recording: Recording, timings: Timings
) -> Attempt:
    runs, actuals = [], [recording.live]
    for stage, doing in (("refresh", "refreshing from it"), ("proof", "replaying it")):
        derived = _script_of(actuals[-1])
        accepted = recording.live.details.provider_accepted
        run = await agents.fresh(
            job, compiler.with_replies(job.scenario, case, derived, derived.fixtures, accepted)
        )
        if refusal := _leak(job, run):
            return refusal
        if run.failures or run.actual is None:
            prefix = f"the recording failed while {doing}: "
            return _failed(
                job, run, [msgspec.structs.replace(f, message=prefix + f.message) for f in run.failures]
            )
        runs.append(run)
        actuals.append(run.actual)
        timings[stage] = sum(run.timings.values())
    if failures := _differences(job, recording, runs[0].trace, *actuals[1:]):
        return _failed(job, runs[0], failures)
    runs[0].warnings += _unanswered(case, runs[0].trace)
    return replace(redaction.rewritten(runs[0], partial(secrets.redact, key=job.live_key)), timings=timings)


def _unanswered(case: Case, trace: Trace) -> list[str]:
    """Nobody can know before a recording which calls the model will make."""
    given = case.steps.permission_answers if case.steps else ()
    if case.scenario.manifest.answers or len(trace.permissions) <= len(given):
        return []
    return [
        "the agent asked for permission and got no answer, so that call did not run. To allow it, write "
        f"`answers: allow` in {case.scenario.source}/snapshot.yml, and record again"
    ]


def _differences(
    job: Job, recording: Recording, trace: Trace, second: Actual, third: Actual
) -> list[Failure]:
    """In the first file that has any."""
    unequal = [
        (d.file, d.mismatches) for d in comparison.between(second, third, job.scenario.composition.rules)
    ]
    hint = _UNSTABLE if unequal else _UNLIKE_LIVE
    # Under new settings, the live run lacks tokens that these have. A refresh would not look back either.
    if not unequal and recording.settings == _settings(job):
        replayed = proof.output(job.scenario, trace)
        said = replayed._replace(content=recording.said), replayed.content
        unequal = [one for one in proof.differences(recording.live, second, said) if one[1]]
    passages = {**second.passages, **third.passages}
    for file, places in unequal[:1]:
        message = f"the recording does not replay: {file} differs"
        return excerpt.failures(FailureKind.RECORD, message, places, passages=passages, hint=hint)
    return []


def _leak(job: Job, attempt: Attempt) -> Attempt | None:
    passed = secrets.passed_by(job.scenario.composition.pass_env)
    shown = redaction.rewritten(attempt, partial(secrets.without, passed=passed)) if passed else attempt
    if leak := secrets.find(redaction.written(shown), job.live_key, passed):
        # No stderr, transcript or diff either: any of them could hold the secret in pieces.
        return Attempt([Failure(FailureKind.RECORD, f"the recording holds {leak}", _LEAKED)])
    return None


def _failed(job: Job, attempt: Attempt, failures: list[Failure]) -> Attempt:
    bare = Attempt(
        failures,
        timings=attempt.timings,
        findings=attempt.findings,
        trace=Trace(attempt.trace.calls, stderr=attempt.trace.stderr, places=attempt.trace.places),
    )
    passed = secrets.passed_by(job.scenario.composition.pass_env)
    return redaction.rewritten(bare, partial(secrets.redact, key=job.live_key, passed=passed))
