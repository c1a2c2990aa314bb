"""From what a run produced to its result, and to its files in the output folder."""

from dataclasses import replace

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.evidence import compare
from snapshot.evidence.actual import Actual
from snapshot.evidence.failure import Failure
from snapshot.run import explain, output
from snapshot.run.job import Job
from snapshot.run.results import Result
from snapshot.run.stages import Outcome
from snapshot.session import digests, names, sidecars
from snapshot.suite.tree import Tree

_STDERR_KEPT = 4000


def judge(job: Job, outcome: Outcome) -> None:
    """Add the comparisons' failures. Record and refresh are compared later, against their staged files."""
    actual, scenario = outcome.actual, job.scenario
    if actual is None or job.mode != "replay":
        return
    tree = Tree(scenario.root)
    with outcome.timed("compare"):
        try:
            if not outcome.failures:
                outcome.failures = compare.compare(scenario, actual, tree)
            elif outcome.failures[0].kind == "script":
                outcome.failures[0] = _with_lead(outcome.failures[0], compare.logs(scenario, actual, tree))
        except FormatError as error:
            outcome.failures.append(explain.failure(error))


def _with_lead(failure: Failure, differences: list[Failure]) -> Failure:
    """A call too many or too few has a cause, and it is usually where the log first differs."""
    if not differences:
        return failure
    return replace(differences[0], kind=failure.kind, message=failure.message, hint=failure.hint)


def result(job: Job, outcome: Outcome, process: str, inputs: str) -> Result:
    strict = [
        Failure("warning", text, "Warnings fail under --strict.") for text in outcome.warnings if job.strict
    ]
    failures = outcome.failures + strict
    return Result(
        job.scenario.key,
        job.scenario.profile,
        "failed" if failures else "passed",
        composition=job.scenario.composition.name,
        failures=failures,
        warnings=outcome.warnings,
        process=process,
        timings=outcome.timings,
        stderr=outcome.stderr[-_STDERR_KEPT:],
        workspace_changes=outcome.changes,
        inputs=inputs,
        run_id=job.run_id,
    )


def actual_files(outcome: Outcome) -> dict[str, bytes]:
    found = {"events.jsonl": outcome.events, "stderr.txt": outcome.stderr.encode()}
    if outcome.actual:
        found |= {output.ACTUAL: output.encode(outcome.actual), **_readable(outcome.actual)}
    if any(failure.kind == "workspace" for failure in outcome.failures):
        found |= {f"workspace/{e.path}": e.data for e in outcome.final if e.kind in ("text", "binary")}
    return found


def _readable(actual: Actual) -> dict[str, bytes]:
    """The evidence under its usual names, but with the full text behind a sidecar's digests."""
    found = {name: actual.output_bytes(name) for name in actual.outputs}
    for number, role in enumerate(actual.roles):
        found[str(names.FixtureName(number, role.log.version))] = jsonio.lines(role.log.records)
        if role.schema_sets:
            prompts = [digests.reveal(prompt, actual.passages) for prompt in role.prompts]
            sets = jsonio.map_strings(role.schema_sets, lambda text, _: actual.passages.get(text, text))
            found[names.prompt_sidecar(number)] = sidecars.write_prompts(prompts, role.log.version).encode()
            found[names.schemas_sidecar(number)] = sidecars.write_schemas(sets).encode()
    return found
