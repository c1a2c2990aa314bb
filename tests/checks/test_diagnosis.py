"""A hint follows from how far the run got."""

from snapshot.base.errors import AgentError
from tests.support.traces import case_of, judged, play

BASE_URL = "may be ignoring the base URL"


def test_the_base_url_is_blamed_once_the_agent_has_been_prompted():
    case = case_of("- prompt: Go\n- Hi\n")
    trace = play(case, trace={"calls": (), "error": AgentError("the agent answered with an error")})

    assert BASE_URL in judged(case, trace).failures[0].hint


def test_the_base_url_is_not_blamed_before_that():
    case = case_of("- step: {op: waitForTurnEnd, timeoutMs: 0}\n- prompt: Go\n- Hi\n")

    [failure] = judged(case, play(case)).failures

    assert "did not persist turn/end" in failure.message
    assert BASE_URL not in failure.hint
