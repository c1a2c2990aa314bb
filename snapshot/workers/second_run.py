"""Running a scenario again before a refresh stores it, since the next replay would be just that run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure, FailureKind
from snapshot.cases import compiler
from snapshot.cases.case import Case
from snapshot.evidence import comparison
from snapshot.evidence.actual import Actual
from snapshot.formats import excerpt, names, served_responses
from snapshot.suite import details, fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario
from snapshot.workers.job import Attempt, Job
from snapshot.workers.process_reuse import AgentManager

_HINT = (
    "Nothing was stored, since the next replay would fail. Make the value the same in every run, or let "
    "`snapshot stress --fix` find the setting for it."
)


async def confirmed(
    job: Job, case: Case, first: Attempt, agents: AgentManager, restart: Callable[[], None]
) -> Attempt:
    """`first`, with a failure if another run does not give the same."""
    scenario, actual = job.scenario, first.actual
    if first.failures or actual is None or actual.unrepeatable or _is_stored(scenario, actual):
        return first
    restart()
    second = await agents.fresh(job, _as_stored(scenario, case, actual))
    first.timings["second run"] = sum(second.timings.values())
    if second.failures or second.actual is None:
        again = (structs.replace(one, message=f"in a second run: {one.message}") for one in second.failures)
        # A difference that needs no evidence must not pass for one that can be accepted.
        failures = [
            structs.replace(f, kind=FailureKind.UNSTABLE) if f.kind.is_difference else f for f in again
        ]
        return replace(second, failures=failures)
    actual, other = _with_either_fault(actual.for_fresh_runs() if second.warnings else actual, second.actual)
    warnings = list(dict.fromkeys(first.warnings + second.warnings))
    return replace(first, actual=actual, failures=_differences(scenario, actual, other), warnings=warnings)


def _is_stored(scenario: Scenario, actual: Actual) -> bool:
    """Then the run that the evidence came from is the other one."""
    tree = Tree(scenario.root)
    present = {*tree.names(scenario.key), names.MCP_TOOLS}
    wanted = {*actual.outputs, *[names.DETAILS] * actual.stores_all}
    if details.is_outdated(tree, scenario.key) or not present >= wanted:
        return False
    with suppress(FormatError):
        expected = comparison.read_expected(scenario, actual, tree)
        return not (comparison.differences(scenario, expected, actual) or comparison.notes(expected, actual))
    return False


def _as_stored(scenario: Scenario, case: Case, actual: Actual) -> Case:
    """A fixture that is about to be rewritten is also the next run's script."""
    if case.story or scenario.borrows or scenario.retained or not actual.has_model_turn:
        return case
    script = fixtures.read_script(Tree(scenario.root), scenario, actual.logs)
    if actual.responses:
        script = served_responses.with_own_responses(script, actual.responses, actual.logs)
    return compiler.with_replies(scenario, case, script, actual.logs, actual.details.provider_accepted)


def _with_either_fault(first: Actual, second: Actual) -> tuple[Actual, Actual]:
    """A replay need not show each known fault, nor make each side call."""
    old, new = first.details, second.details
    faults = {
        "key_shown_in": list(dict.fromkeys(old.key_shown_in + new.key_shown_in)),
        "open_after_cancel": old.open_after_cancel or new.open_after_cancel,
    }
    unseen = {
        name: [call for call in calls if call not in old.side_calls.get(name, ())]
        for name, calls in new.side_calls.items()
    }
    return first.with_details(**faults), second.with_details(**faults, side_calls=unseen)


def _differences(scenario: Scenario, first: Actual, second: Actual) -> list[Failure]:
    """In the first file that has any."""
    for one in comparison.between(first, second, scenario.composition.rules):
        message, passages = f"{one.file} is not the same in a second run", first.passages | second.passages
        return excerpt.failures(FailureKind.UNSTABLE, message, one.mismatches, passages=passages, hint=_HINT)
    return []
