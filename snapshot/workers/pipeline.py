"""The path of one scenario: its `Case` is run to a `Trace`, which is checked, rendered and compared."""

from functools import partial

from msgspec.structs import replace

from snapshot.agent.drivers.context import Sharing
from snapshot.agent.instance import AgentInstance
from snapshot.base.errors import FormatError, RecordError
from snapshot.base.failure import Failure, FailureKind, Topic
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.checks import diagnosis
from snapshot.checks.mcp import deliveries
from snapshot.checks.verdict import check
from snapshot.evidence import comparison, file_changes
from snapshot.evidence.actual import Actual
from snapshot.evidence.kinds import MCP, PINS, kinds_of
from snapshot.evidence.kinds.details import new_faults
from snapshot.evidence.rendering import render
from snapshot.run import stages
from snapshot.run.conditions import Timings
from snapshot.suite import details
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario
from snapshot.workers.job import Attempt, Job

_NAMED = 3
_STRAYED = (FailureKind.SCRIPT, FailureKind.AGENT)
_TURNS = (Topic.HOOK, Topic.OUTCOME)  # what may explain those


async def attempt(job: Job, case: Case, agent: AgentInstance, sharing: Sharing) -> Attempt:
    is_guarded = job.has_stored_pin and case.script is None
    guard = partial(_require_pinned, job.scenario, case) if is_guarded else None
    return judge(job, case, await stages.run(case, job, agent, sharing, guard))


def judge(job: Job, case: Case, trace: Trace) -> Attempt:
    """All that follows the run. It starts no process, and only `_compare` reads the suite."""
    timings = Timings(trace.timings)
    if job.trial:  # its findings are no reason to give up a kept agent, so they are looked for later
        return Attempt([diagnosis.failure(trace.error)] if trace.error else [], timings=timings, trace=trace)
    if trace.error and trace.host is None:
        return Attempt([diagnosis.failure(trace.error)], timings=timings)
    with timings.of("normalise"):
        broken, unmet, warnings, notes, rules, cache = check(case, trace, job.mode.stores)
        actual = render(case, trace, guessing=not job.compares).with_details(
            provider_accepted=sorted(rules.accepted)
        )
        actual = actual.for_fresh_runs() if warnings or trace.hooks else actual
    made = Attempt(broken, warnings, [], timings, trace, actual, file_changes.changes(trace.files))
    if job.compares:
        with timings.of("compare"):
            has_ended = trace.reached_end and trace.files.after is not None
            made.failures, made.notes = _compare(job.scenario, actual, broken, has_ended)
            if not broken and any(failure.changes for failure in made.failures):
                made.unstorable = comparison.why_unstorable(job.scenario, actual)
            made.warnings += [details.BARE] * details.is_bare(Tree(job.scenario.root), job.scenario)
    failures = rules.failures + unmet + made.failures
    made.failures = sorted(failures, key=lambda one: one.kind is not FailureKind.EXTENSION)
    made.notes += notes
    made.expectations = 0 if broken else len(case.expected)
    made.findings, made.prompt_cache = rules.findings, cache if cache.shares else None
    if case.scenario.is_compared and not any(one.kind is FailureKind.EXTENSION for one in broken):
        made.deliveries = deliveries.of(trace)
    return made


def _compare(
    scenario: Scenario, actual: Actual, failures: list[Failure], has_ended: bool
) -> tuple[list[Failure], list[str]]:
    """The failures and notes. In a run that was cut short, most differences mean nothing."""
    tree, kinds, kind = Tree(scenario.root), kinds_of(scenario), failures[0].kind if failures else None
    is_whole = not kind or (has_ended and kind in _STRAYED)
    try:
        if not is_whole and (known := details.read(tree, scenario.key)):
            failures = failures + new_faults(scenario, known, actual.details)  # one may be the cause
        if not is_whole and kind is not FailureKind.SCRIPT:
            return failures, []
        kinds = kinds if is_whole else tuple(one for one in kinds if one in (kinds[0], PINS, MCP))
        expected = comparison.read_expected(scenario, actual, tree, kinds)
        found = comparison.differences(scenario, expected, actual)
    except FormatError as error:
        return [*failures, diagnosis.failure(error)], []
    if changed := found if is_whole else _first_turn(found):
        strayed = (replace(one, topics=_TURNS) if one.kind in _STRAYED else one for one in failures)
        return [*strayed, *changed], comparison.notes(expected, actual)
    # A call too many or too few has a cause, and it is usually where the log first differs.
    for log in [one for one in found if one.kind in (FailureKind.LOG, FailureKind.CONVERSATION)][:1]:
        first, *rest = failures
        return [replace(log, kind=first.kind, message=first.message, hint=first.hint, changes=()), *rest], []
    return failures, comparison.notes(expected, actual)


def _first_turn(found: list[Failure]) -> list[Failure]:
    """Only the first call that ends in another way, and the change that this follows from."""
    turns = [change for failure in found for change in failure.changes if change.topic in _TURNS]
    gists = {gist for one in turns[:1] for gist in (one.gist, one.follows)}
    kept = (replace(f, changes=tuple(one for one in f.changes if one.gist in gists)) for f in found)
    return [failure for failure in kept if failure.changes]


def _require_pinned(scenario: Scenario, case: Case, so_far: Trace) -> None:
    """Refuse a recording that its header class could not take, before its first call is paid for.

    An agent that has not yet written the request to its own log is held to the pin when it is stored.
    """
    actual = render(case, so_far, guessing=True)
    expected = comparison.read_expected(scenario, actual, Tree(scenario.root), [PINS])
    failures = comparison.differences(scenario, expected, actual)
    if titles := list(dict.fromkeys(change.title for failure in failures for change in failure.changes)):
        raise RecordError(
            f"the agent's first request is unlike that of its pin, {scenario.pin.key}, so it was not "
            f"passed on: {'; '.join(titles[:_NAMED])}",
            f"If the agent has changed, run `snapshot refresh --only {scenario.pin.key}` first. If this "
            "scenario is meant to differ, give it a header class of its own.",
        )
