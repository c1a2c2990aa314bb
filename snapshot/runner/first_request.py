"""Refusing a recording that its header class could not take, before its first call is paid for."""

from snapshot.base.errors import RecordError
from snapshot.drivers.conversation import Conversation
from snapshot.evidence import compare
from snapshot.evidence.actual import Harvest
from snapshot.evidence.kinds import PINS
from snapshot.runner.job import Job, ScenarioInput
from snapshot.runner.normalising import normalise
from snapshot.suite.fixtures import Tree

_NAMED = 3


def require_pinned(job: Job, given: ScenarioInput, talk: Conversation, seeded: list[str]) -> None:
    """An agent that has not yet written the request to its own log is held to the pin when it is stored."""
    scenario, agent = job.scenario, talk.agent
    so_far = Harvest(
        logs=talk.logs(),
        frames=talk.frames,
        sessions=talk.sessions,
        places=agent.places(talk.literals),
        host=agent.host(),
        typed=sorted(talk.wire.typed) if talk.wire else [],
        seeded=seeded,
        requests=talk.router.received,
    )
    actual = normalise(job, given, so_far)
    expected = compare.read_expected(scenario, actual, Tree(scenario.root), [PINS])
    failures = compare.differences(scenario, expected, actual)
    if titles := list(dict.fromkeys(change.title for failure in failures for change in failure.changes)):
        raise RecordError(
            f"the agent's first request is unlike that of its pin, {scenario.pin.key}, so it was not "
            f"passed on: {'; '.join(titles[:_NAMED])}",
            f"If the agent has changed, run `snapshot refresh --only {scenario.pin.key}` first. If this "
            "scenario is meant to differ, give it a header class of its own.",
        )
