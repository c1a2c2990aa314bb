"""Every check that needs no run, and so no agent."""

import time

from snapshot.run import modes, selection, storing
from snapshot.run.options import Options
from snapshot.run.results import Plan, Result
from snapshot.suite import guards
from snapshot.suite.scenario import Suite
from snapshot.suite.tree import Tree


def check(suite: Suite, options: Options) -> tuple[Plan, list[Result]]:
    started, tree = time.monotonic(), Tree(suite.root)
    scenarios = selection.named(suite, options.only)
    plan = modes.new_plan(suite, options, scenarios, scenarios)
    results = []
    for scenario in scenarios:
        failures = [storing.as_failure(fault) for fault in guards.check_scenario(suite, scenario, tree)]
        status = "failed" if failures else "passed"
        results.append(
            Result(scenario.key, scenario.profile, status, scenario.composition.name, failures=failures)
        )
    plan.faults = guards.check_suite(suite, tree)
    plan.duration_ms = round((time.monotonic() - started) * 1000)
    return plan, results
