"""What a worker leaves of an attempt in the output folder: its result, and the files under `actual/`."""

import re
from functools import cache

from snapshot.agent.sandbox.terms import Confinement
from snapshot.base import jsonio, limits, secrets
from snapshot.base.failure import Failure, FailureKind, Sign, Topic
from snapshot.base.jsonio import map_strings
from snapshot.cases.trace import HttpCall, Trace
from snapshot.evidence.actual import Actual
from snapshot.formats import digests, names, sidecars
from snapshot.results import output
from snapshot.results.result import Process, Result, Status
from snapshot.workers.job import Attempt, Job

_STDERR_KEPT = 4000
_REQUESTS_BYTES = 32 * limits.MIB


def result_of(job: Job, attempt: Attempt, process: Process) -> Result:
    strict = list(map(Failure.of_warning, attempt.warnings))
    found = Result.of(job.scenario, job.run_id, attempt.failures + (strict if job.strict else []))
    found.warnings, found.process, found.timings = attempt.warnings, process, dict(attempt.timings)
    found.stderr, found.workspace_changes = attempt.trace.stderr[-_STDERR_KEPT:], attempt.changes
    found.notes, found.unstorable, found.spent = attempt.notes, attempt.unstorable, attempt.spent
    found.confinement, found.allowed = job.terms.confinement, job.terms.allowed
    found.findings, found.prompt_cache = attempt.findings, attempt.prompt_cache
    found.habits, found.deliveries = attempt.habits, attempt.deliveries
    found.expectations = attempt.expectations
    if attempt.skip_reason and not found.failures:
        found.status, found.skip_reason = Status.SKIPPED, attempt.skip_reason
    found.notes += _confinement_notes(job, found.failures, found.stderr)
    return found


def actual_files(job: Job, attempt: Attempt) -> dict[str, bytes]:
    trace = attempt.trace
    found = {"events.jsonl": trace.events, "stderr.txt": trace.stderr.encode()}
    if trace.servers_stderr:
        found["servers-stderr.txt"] = trace.servers_stderr.encode()
    if job.trial:
        found[names.SCRIPT] = job.trial.script.encode()
    if attempt.actual:
        found |= {output.ACTUAL: output.encode(attempt.actual), **_readable(attempt.actual)}
    may_fail = attempt.failures or (job.strict and attempt.warnings) or job.mode.stores  # as it is stored
    if trace.calls and (may_fail or job.keeps_folder):
        found[output.REQUESTS] = _requests(job, trace)
    if attempt.actual and any(failure.kind is FailureKind.WORKSPACE for failure in attempt.failures):
        kept = (entry for entry in attempt.actual.workspace if entry.kind in ("text", "binary"))
        found |= {f"workspace/{output.portable(entry.path)}": entry.data for entry in kept}
    return found


def _requests(job: Job, trace: Trace) -> bytes:
    """Each request on a line. A long session repeats itself so often that its middle may have to go."""
    key, passed = (
        trace.places.values.get("{{modelKey}}", ""),
        secrets.passed_by(job.scenario.composition.pass_env),
    )

    @cache
    def masked(text: str, _: str) -> str:
        return secrets.redact(text.replace(key, "{{modelKey}}") if key else text, job.live_key, passed)

    def line(call: HttpCall) -> bytes:
        headers = {
            name: "{{secret}}"
            if secrets.SECRET_NAME.fullmatch(name) and not (key and key in value)
            else value
            for name, value in call.headers.items()
        }
        fields = {
            "request": f"{call.method} {call.target}",
            "status": call.response.status,
            "headers": headers,
        }
        return jsonio.lines([map_strings({**fields, "body": call.body}, masked)])

    lines, size = [], 0
    for number, call in enumerate(trace.calls[:-1]):
        if size > _REQUESTS_BYTES:
            lines.append(jsonio.lines([{"omitted": len(trace.calls) - 1 - number}]))
            break
        lines.append(line(call))
        size += len(lines[-1])
    return b"".join([*lines, line(trace.calls[-1])])


def _readable(actual: Actual) -> dict[str, bytes]:
    """The evidence under its usual names, but with the full text behind a sidecar's digests."""
    found = {name: actual.output_bytes(name) for name in actual.outputs}
    found[names.DETAILS] = actual.details.encode()
    for number, role in enumerate(actual.roles):
        found[str(names.FixtureName(number, role.log.version))] = jsonio.lines(role.log.records)
        if role.schema_sets:
            prompts = [digests.reveal(prompt, actual.passages) for prompt in role.prompts]
            sets = jsonio.map_strings(role.schema_sets, lambda text, _: actual.passages.get(text, text))
            found[names.prompt_sidecar(number)] = sidecars.write_prompts(prompts, role.log.version).encode()
            found[names.schemas_sidecar(number)] = sidecars.write_schemas(sets).encode()
    return found


# How programs say that they have met a wall of the sandbox.
_DENIED = re.compile(
    r"read-only file system|no such file|(?:command|:) not found|cannot find|no module named"
    r"|unreachable|connection refused|name resolution|could not resolve|couldn't connect|fetch failed"
    r"|permission denied|\bE(?:ROFS|NOENT|CONNREFUSED|NETUNREACH|AI_AGAIN|NOTFOUND|ACCES)\b"
    r"|snapshot-(?:user|host)",
    re.IGNORECASE,
)
_UNWALLED = (Topic.TOOL, Topic.DESCRIPTION)  # a tool's own words may speak of such errors


def _confinement_notes(job: Job, failures: list[Failure], stderr: str) -> list[str]:
    """A note, if the run may have failed for being confined."""
    changes = [change for one in failures for change in one.changes]
    # No wall breaks a rule, or explains what a change to the agent does.
    others = (
        f for f in failures if f.kind is not FailureKind.FINDING and not (f.changes or (f.topics and changes))
    )
    said = [text for one in others for text in (one.message, one.diff, stderr)]
    for change in (one for one in changes if not one.follows and one.topic not in _UNWALLED):
        rows = (row for place in change.differences.shown for row in place.rows)
        said += (row.text for row in rows if row.sign is Sign.ACTUAL)
    if not (job.terms.confinement.holds and any(map(_DENIED.search, said))):
        return []
    fix = (
        "Show it a path with --allow-read."
        if job.terms.confinement is Confinement.FORCED
        else "Name a path or a port under `allow` in suite.yml, or write `confine: off` to compare."
    )
    return [
        "A scenario that failed was confined: it had no network, another user name, no sight of your home "
        f"or of /tmp, and could write only in its own folder. {fix}"
    ]
