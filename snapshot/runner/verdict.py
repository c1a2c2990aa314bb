"""From the attempt that stands to its result, and to its files in the output folder."""

from snapshot.base import jsonio
from snapshot.evidence.actual import Actual
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.results import output
from snapshot.results.result import Process, Result
from snapshot.runner.job import Attempt, Job
from snapshot.session import digests, names, request_headers

_STDERR_KEPT = 4000


def result(job: Job, attempt: Attempt, process: Process) -> Result:
    strict = [
        Failure(FailureKind.WARNING, text, "Warnings fail under --strict.") for text in attempt.warnings
    ]
    found = Result.of(job.scenario, job.run_id, attempt.failures + (strict if job.strict else []))
    found.warnings, found.process, found.timings = attempt.warnings, process, dict(attempt.timings)
    found.stderr, found.workspace_changes = attempt.harvest.stderr[-_STDERR_KEPT:], attempt.harvest.changes
    return found


def actual_files(attempt: Attempt) -> dict[str, bytes]:
    harvest = attempt.harvest
    found = {"events.jsonl": harvest.events, "stderr.txt": harvest.stderr.encode()}
    if attempt.actual:
        found |= {output.ACTUAL: output.encode(attempt.actual), **_readable(attempt.actual)}
    if any(failure.kind is FailureKind.WORKSPACE for failure in attempt.failures):
        found |= {f"workspace/{e.path}": e.data for e in harvest.workspace if e.kind in ("text", "binary")}
    return found


def _readable(actual: Actual) -> dict[str, bytes]:
    """The evidence under its usual names, but with the full text behind a sidecar's digests."""
    found = {name: actual.output_bytes(name) for name in actual.outputs}
    for number, role in enumerate(actual.roles):
        found[str(names.FixtureName(number, role.log.version))] = jsonio.lines(role.log.records)
        if role.schema_sets:
            prompts = [digests.reveal(prompt, actual.passages) for prompt in role.prompts]
            sets = jsonio.map_strings(role.schema_sets, lambda text, _: actual.passages.get(text, text))
            found[names.prompt_sidecar(number)] = request_headers.write_prompts(
                prompts, role.log.version
            ).encode()
            found[names.schemas_sidecar(number)] = request_headers.write_schemas(sets).encode()
    return found
