"""Taking the last run's actual output as the new evidence."""

from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from snapshot.base.errors import FormatError, UsageError
from snapshot.commands import storing
from snapshot.commands.running import opened
from snapshot.evidence import compare, guards
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.planning import selection
from snapshot.planning.options import Options
from snapshot.planning.plan import new_plan
from snapshot.report import aggregate
from snapshot.report.model import Observer, Report
from snapshot.results import fingerprints
from snapshot.results.output import Output
from snapshot.results.result import Plan, Result, Status
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario, Suite

_RUN_AGAIN = "Run `snapshot replay` again, then accept that."
_WHY = {
    FailureKind.GUARD: "it failed a check",
    FailureKind.UNSTABLE: "it is unstable",
    FailureKind.WRITE: "a write failed",
    FailureKind.EXPECTATION: "it does not meet its expect.yml",
}


def accept(options: Options, observer: Observer) -> Report:
    """The last run's report stays, so that more of that run can be accepted."""
    with opened(options, observer) as suite:
        return _accept(suite, options)


def _accept(suite: Suite, options: Options) -> Report:
    output = Output(Path(options.out))
    try:
        last = output.read_plan()
    except FormatError:
        raise UsageError(f"{options.out} holds no run to accept", "Run `snapshot replay` first.") from None
    named = [scenario for scenario in selection.named(suite, options.only) if scenario.key in last.keys]
    found = {scenario.key: _last_result(scenario, output, last) for scenario in named}
    waiting = {key: result for key, result in found.items() if result and _awaits_accept(result)}
    if not waiting:
        raise UsageError("nothing to accept: no selected scenario failed in the last run", _RUN_AGAIN)
    results = {key: _candidate(suite, suite.scenarios[key], result) for key, result in waiting.items()}
    for result in (result for result in results.values() if result.status is Status.PASSED):
        _add_doubts(result, output, last.strict)
    scenarios = [suite.scenarios[key] for key in results]
    plan = new_plan(suite, options, scenarios, scenarios)
    # Only a difference that the last report showed can be accepted, or refresh's rule would mean nothing.
    shown = {key for key in waiting if FailureKind.WORKSPACE in (f.kind for f in waiting[key].failures)}
    stale = storing.store_units(suite, results, output, Mode.ACCEPT, shown)
    kept = _keep_passing(suite, output, last, results)
    plan.notes += storing.notes(suite, results, {key: stale[key] for key in stale if key not in kept})
    if written := ", ".join(path for paths in kept.values() for path in paths):
        plan.notes.append(f"These did not change with their pin, so they now hold their own copy: {written}")
    for key in (key for key, result in results.items() if result.status is Status.PASSED):
        # The rest of that run can still be accepted, and this one is not offered twice.
        output.write_result(replace(waiting[key], accepted=True))
    return aggregate.of_run(
        plan, [aggregate.judge(r, options.out, output.actual(r.key)) for r in results.values()]
    )


def _add_doubts(result: Result, output: Output, strict: bool) -> None:
    with suppress(FormatError):  # storing says that it cannot be read
        result.warnings = output.read_actual(result.key).doubts
    if strict and result.warnings:
        result.status, result.failures = Status.FAILED, list(map(Failure.of_warning, result.warnings))


def _keep_passing(
    suite: Suite, output: Output, last: Plan, accepted: dict[str, Result]
) -> dict[str, list[str]]:
    """A scenario that passed may share context or a sidecar with a pin, and not have changed with it.

    Nobody asked for that sharing, so the scenario gets its own copy from the run in which it passed. Returns
    the files that each such scenario got.
    """
    changed = {key for key, result in accepted.items() if result.written and suite.scenarios[key].is_pin}
    others = (suite.scenarios[key] for key in last.keys if key in suite.scenarios and key not in accepted)
    results = {}
    for scenario in (one for one in others if changed & {one.context_owner, *one.pin.same_as}):
        result = _last_result(scenario, output, last)
        if result and result.status is Status.PASSED and _would_now_fail(scenario, result, output):
            results[scenario.key] = replace(result, written=[])
    storing.store_units(suite, results, output, Mode.ACCEPT, ())
    return {key: result.written for key, result in results.items() if result.written}


def _would_now_fail(scenario: Scenario, result: Result, output: Output) -> bool:
    if result.inputs == fingerprints.scenario_inputs(scenario):
        with suppress(FormatError):
            expected = compare.read_expected(scenario, output.read_actual(scenario.key), Tree(scenario.root))
            return bool(compare.differences(scenario, expected))
    return False


def _awaits_accept(result: Result) -> bool:
    return not result.accepted and (result.status is Status.FAILED or result.held_back)


def _last_result(scenario: Scenario, output: Output, last: Plan) -> Result | None:
    try:
        result = output.result_in(last, scenario.key)
        if result.run_id == last.run_id:
            return result
        problem = "its result is from another run"
    except FormatError as error:
        if (last.interrupted or last.running) and not output.result_path(scenario.key).exists():
            return None
        problem = error.message
    return Result.of(scenario, last.run_id, [Failure(FailureKind.INTERNAL, problem)])


def _candidate(suite: Suite, scenario: Scenario, result: Result) -> Result:
    """`result` as passed, ready to store, or as failed with the reason that it cannot be."""
    warned = [failure for failure in result.failures if failure.kind is FailureKind.WARNING]
    broken = next((f for f in result.failures if not f.kind.is_difference and f not in warned), None)
    if broken:
        why = _WHY.get(broken.kind, "its run did not finish")
        message = f"{scenario.key} cannot be accepted, since {why}: {broken.message}"
        failures = [Failure(FailureKind.GUARD, message, broken.hint or _RUN_AGAIN)]
    elif result.inputs != fingerprints.scenario_inputs(scenario):
        failures = [Failure(FailureKind.GUARD, f"{scenario.key} has changed since it ran", _RUN_AGAIN)]
    else:
        faults = guards.check_inputs(suite, scenario, Tree(suite.root), Mode.ACCEPT)
        failures = [*map(Failure.of_fault, faults), *warned]
    status = Status.FAILED if failures else Status.PASSED
    return replace(result, status=status, failures=failures, skip_reason="", held_back=False, warnings=[])
