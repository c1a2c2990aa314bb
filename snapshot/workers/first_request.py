"""Refusing a recording that its header class could not take, before its first call is paid for."""

from snapshot.agent.drivers.context import DriverContext
from snapshot.base.errors import RecordError
from snapshot.cases.trace import Trace
from snapshot.evidence import comparison
from snapshot.evidence.kinds import PINS
from snapshot.evidence.rendering import normalise
from snapshot.suite.fixtures import Tree
from snapshot.workers.job import Job, ScenarioInput

_NAMED = 3


def require_pinned(job: Job, given: ScenarioInput, context: DriverContext, seeded: list[str]) -> None:
    """An agent that has not yet written the request to its own log is held to the pin when it is stored."""
    scenario, agent = job.scenario, context.agent
    so_far = Trace(
        logs=context.logs(),
        frames=context.frames,
        sessions=context.sessions,
        places=agent.places(context.literals),
        host=agent.host(),
        typed=sorted(context.wire.typed) if context.wire else [],
        seeded=seeded,
        requests=context.router.received,
    )
    actual = normalise(job, given, so_far)
    expected = comparison.read_expected(scenario, actual, Tree(scenario.root), [PINS])
    failures = comparison.differences(scenario, expected, actual)
    if titles := list(dict.fromkeys(change.title for failure in failures for change in failure.changes)):
        raise RecordError(
            f"the agent's first request is unlike that of its pin, {scenario.pin.key}, so it was not "
            f"passed on: {'; '.join(titles[:_NAMED])}",
            f"If the agent has changed, run `snapshot refresh --only {scenario.pin.key}` first. If this "
            "scenario is meant to differ, give it a header class of its own.",
        )
