"""The commands that start no agent and store nothing: check, list and report."""

import time
from collections.abc import Iterable
from pathlib import Path

from snapshot.base.failure import Failure
from snapshot.base.jsonio import JsonObject
from snapshot.commands.execution import opened
from snapshot.evidence import clone_check, guards
from snapshot.planning import selection
from snapshot.planning.options import Options
from snapshot.planning.plan import new_plan
from snapshot.report import aggregate, merge, publish
from snapshot.report.model import Observer, Report
from snapshot.results.output import Output
from snapshot.results.result import Result, Status
from snapshot.suite import discover
from snapshot.suite.fixtures import Tree


def check(options: Options, observer: Observer) -> Report:
    """It writes no plan or results, so that the last run's can still be accepted."""
    with opened(options, observer) as suite:
        started, tree = time.monotonic(), Tree(suite.root)
        scenarios = selection.named(suite, options.only)
        plan, verdicts = new_plan(suite, options, scenarios, scenarios), []
        for scenario in scenarios:
            faults = guards.audit_scenario(suite, scenario, tree)
            result = Result.of(scenario, plan.run_id, list(map(Failure.of_fault, faults)))
            if faults == [guards.OUTDATED]:
                plan.faults, result.failures = faults, []
                result.status, result.skip_reason = Status.SKIPPED, guards.AWAITS_REFRESH
            verdicts.append(aggregate.judge(result, options.out))
        plan.faults += guards.check_suite(suite, tree) + clone_check.faults(suite, plan.keys)
        plan.duration_ms = round((time.monotonic() - started) * 1000)
        publish.write_files(report := aggregate.of_run(plan, verdicts), Path(options.out))
    return report


def merged(folders: Iterable[str], suite: Path | None, out: Path) -> Report:
    report = merge.merge(list(map(Path, folders)), discover.load_suite(suite) if suite else None)
    Output(out).create()
    publish.write_files(report, out)
    return report


def listing(options: Options) -> list[JsonObject]:
    suite = discover.load_suite(Path(options.suite))
    return [
        {
            "key": scenario.key,
            "name": scenario.name,
            "profile": scenario.profile.name,
            "composition": scenario.composition.name,
            "recording": scenario.manifest.recording,
            "platform": scenario.manifest.platform,
            "headerClass": scenario.manifest.header_class if scenario.composition.stores_all else None,
            "pin": scenario.pin.key if scenario.composition.stores_all else None,
        }
        for scenario in selection.shard(selection.select(suite, options), options.shard)
    ]
