"""What the tasks that give a report do. Each returns the report's status."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snapshot.base import jsonio
from snapshot.report import aggregate, console, merge, page, publish, terminal
from snapshot.report.progress import Progress
from snapshot.run import accepting, checking, fingerprints, modes, selection
from snapshot.run.options import Options
from snapshot.run.output import Output
from snapshot.run.results import Plan, Result
from snapshot.suite import discover
from snapshot.suite.scenario import Suite


def note(text: str) -> None:
    console.say(console.block(text))


def published(plan: Plan, results: list[Result]) -> str:
    output = Output(Path(plan.out))
    report = aggregate.build(plan, results, output.actual)
    publish.publish(report, output.root)
    return report.status


def _suite_run(suite: Suite, options: Options) -> modes.SuiteRun:
    if options.mode != "stress":
        return modes.SuiteRun(suite, options)
    from snapshot.run.stressing import StressRun

    return StressRun(suite, options)


@contextmanager
def _page_made_ready() -> Iterator[None]:
    """Compile the report's template while this process only waits for the first agent to start."""
    timer = threading.Timer(0.5, page.template)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def run(options: Options) -> str:
    with modes.opened(options, note) as suite:
        suite_run = _suite_run(suite, options)
        with Progress(len(suite_run.scenarios)) as progress, _page_made_ready():
            suite_run.execute(progress)
        return published(suite_run.plan, list(suite_run.results.values()))


def check(options: Options) -> str:
    with modes.opened(options, note) as suite:
        return published(*checking.check(suite, options))


def accept(options: Options) -> str:
    """The last run's report stays, so that more of that run can be accepted."""
    with modes.opened(options, note) as suite:
        report = aggregate.build(*accepting.accept(suite, options), Output(Path(options.out)).actual)
    console.say(terminal.lines(report, None, console.has_colour()))
    return report.status


def report(folders: list[str], suite: str, out: str) -> str:
    loaded = discover.load_suite(Path(suite)) if suite else None
    keys, digest = (list(loaded.scenarios), fingerprints.suite_hash(loaded)) if loaded else (None, None)
    merged = merge.merge([Path(folder) for folder in folders], keys, digest)
    modes.make_out(Path(out))
    publish.publish(merged, Path(out))
    return merged.status


def listing(options: Options, as_json: bool) -> None:
    suite = discover.load_suite(Path(options.suite))
    scenarios = selection.shard(selection.select(suite, options), options.shard)
    if not as_json:
        console.say(line for scenario in scenarios for line in console.block(scenario.key))
        return
    rows = [
        {
            "key": scenario.key,
            "name": scenario.name,
            "profile": scenario.profile,
            "composition": scenario.composition.name,
            "recording": scenario.manifest.recording,
            "platform": scenario.manifest.platform,
            "headerClass": scenario.manifest.header_class,
            "pin": scenario.pin.key,
        }
        for scenario in scenarios
    ]
    console.write(jsonio.pretty(rows))
