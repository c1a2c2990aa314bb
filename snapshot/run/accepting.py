"""Taking the last run's actual output as the new evidence."""

from dataclasses import replace
from pathlib import Path

from snapshot.base.errors import FormatError, UsageError
from snapshot.evidence.failure import EVIDENCE_KINDS, Failure
from snapshot.run import fingerprints, modes, selection, storing
from snapshot.run.options import Options
from snapshot.run.output import Output
from snapshot.run.results import Plan, Result
from snapshot.suite import guards
from snapshot.suite.scenario import Scenario, Suite
from snapshot.suite.tree import Tree

_RUN_AGAIN = "Run `snapshot replay` again, then accept that."
_WHY = {"guard": "it failed a check", "unstable": "it is unstable", "write": "a write failed"}


def accept(suite: Suite, options: Options) -> tuple[Plan, list[Result]]:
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
    scenarios = [suite.scenarios[key] for key in results]
    plan = modes.new_plan(suite, options, scenarios, scenarios)
    # Only a difference that the last report showed can be accepted, or refresh's rule would mean nothing.
    shown = {key for key, result in waiting.items() if any(f.kind == "workspace" for f in result.failures)}
    plan.notes += storing.store_all(suite, results, output, "accept", shown)
    for key in (key for key, result in results.items() if result.status == "passed"):
        # The rest of that run can still be accepted, and this one is not offered twice.
        output.write_result(replace(waiting[key], accepted=True))
    return plan, [replace(result, run_id=plan.run_id) for result in results.values()]


def _awaits_accept(result: Result) -> bool:
    return not result.accepted and (result.status == "failed" or result.held_back)


def _last_result(scenario: Scenario, output: Output, last: Plan) -> Result | None:
    if (last.interrupted or last.running) and not output.result_path(scenario.key).exists():
        return None
    try:
        result = output.read_result(scenario.key)
        if result.run_id == last.run_id:
            return result
        problem = "its result is from another run"
    except FormatError as error:
        problem = error.message
    return Result(scenario.key, scenario.profile, "failed", failures=[Failure("internal", problem)])


def _candidate(suite: Suite, scenario: Scenario, result: Result) -> Result:
    """`result` as passed, ready to store, or as failed with the reason that it cannot be."""
    broken = next((f for f in result.failures if f.kind not in (*EVIDENCE_KINDS, "warning")), None)
    if broken:
        why = _WHY.get(broken.kind, "its run did not finish")
        message = f"{scenario.key} cannot be accepted, since {why}: {broken.message}"
        failures = [Failure("guard", message, broken.hint or _RUN_AGAIN)]
    elif result.inputs != fingerprints.scenario_inputs(scenario):
        failures = [Failure("guard", f"{scenario.key} has changed since it ran", _RUN_AGAIN)]
    else:
        failures = [
            storing.as_failure(f) for f in guards.check_inputs(suite, scenario, Tree(suite.root), "accept")
        ]
        failures += [failure for failure in result.failures if failure.kind == "warning"]
    return replace(
        result, status="failed" if failures else "passed", failures=failures, skip_reason="", warnings=[]
    )
