"""A hint follows from how far the run got, whatever words its names hold."""

import pytest

from tests.support.project import TEST_AGENT, say

BASE_URL = "may be ignoring the base URL"


@pytest.mark.parametrize("name", ["seed-returns", "prompt-task", "initialize"])
@pytest.mark.parametrize(
    ("code", "kind"), [("exit(3)", "agent"), ("import time; time.sleep(600)", "timeout")]
)
def test_a_failing_setup_is_not_blamed_on_the_agent(project, name, code, kind):
    project.configure(setups={name: ["{{python}}", "-c", code]})
    project.add("seeded", [say("Hi")], workspace={"setup": name})

    failure = project.run("refresh", "--timeout", "1" if kind == "timeout" else "60").failure("seeded")

    assert (failure["kind"], f"workspace setup {name}" in failure["message"]) == (kind, True)
    assert BASE_URL not in failure["hint"]
    assert "protocol on stdio" not in failure["hint"]


def test_the_base_url_is_blamed_only_once_the_agent_has_been_prompted(project):
    project.configure(env={**TEST_AGENT["env"], "OPENAI_BASE_URL": "nowhere"})
    project.add("prompted", [say("Hi")])
    project.add("waits", [say("Hi")], [{"op": "waitForTurnEnd", "timeoutMs": 0}])

    ran = project.run("refresh")

    assert BASE_URL in ran.failure("prompted")["hint"]
    assert "did not persist turn/end" in ran.failure("waits")["message"]
    assert BASE_URL not in ran.failure("waits")["hint"]
