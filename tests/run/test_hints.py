"""A hint is right, or absent."""

import re

import pytest

from tests.support.project import say

TWO_CALLS = "- prompt: Go.\n- {tool: shell, arguments: {command: 'true'}}\n- Done.\n"
HASHED = (
    '    body = {**SETTINGS, "messages": history,',
    '    first = {"role": "system", "content": f"cch={len(history) * 48271:x}; Be careful."}\n'
    '    body = {**SETTINGS, "messages": [first, *history[1:]],',
)


def test_a_hash_in_each_prompt_is_shown_and_the_scrub_line_that_is_offered_works(project):
    project.tell("one", TWO_CALLS)
    project.mutate(*HASHED)

    hint = project.run("refresh").failure("one")["hint"]

    assert ('has "cch=1791e; Be careful.", where' in hint, "promptChanges" in hint) == (True, False)
    project.mutate("    confine:", f"    {re.search('scrub: .*', hint)[0]}\n    confine:", "suite.yml")
    project.run("refresh", "--strict").passed()


@pytest.mark.parametrize(
    ("method", "path", "rules", "warned"),
    [
        ("HEAD", "/", {}, False),
        ("GET", "/v1/models", {}, True),
        ("GET", "/v1/models", {"models": {"when": {"path": "/models$"}, "status": 404}}, False),
    ],
)
def test_a_call_with_no_key_is_named_unless_it_is_harmless_or_allowed(project, method, path, rules, warned):
    project.configure(sideCalls=rules)
    project.add("one", [say("Hi")])
    url = 'os.environ["OPENAI_BASE_URL"].removeprefix("http://").removesuffix("/v1")'
    call = (
        f"    c = __import__('http.client').client.HTTPConnection({url}); c.request({method!r}, {path!r})\n"
    )
    project.mutate("def turn(session, text):\n", f"def turn(session, text):\n{call}    c.getresponse()\n")

    warnings = project.run("refresh").passed().scenario("one")["warnings"]

    assert [f"this run's key: {method} {path}." in one for one in warnings] == [True] * warned


def test_a_call_that_is_cut_on_purpose_is_not_blamed_for_a_missing_retry(project):
    cut = """{tool: write, arguments: '{"path": "a', finish: max-tokens}"""
    project.tell("one", f"- prompt: Go.\n- {cut}\n- Done.\n")
    project.mutate('if "tool_calls" not in reply:', "if True:")

    ran = project.run("refresh")

    [failure] = [one for one in ran.scenario("one")["failures"] if one["kind"] == "script"]
    assert "did not call the model again after the reply at acp/one/script.yml:2" in failure["hint"]
    assert "JSON" not in ran.output


@pytest.mark.parametrize(("old", "new", "hinted"), [("job 4711", "job 5823", True), ("built", "made", False)])
def test_stress_is_advised_only_for_what_looks_as_if_it_varies(played, old, new, hinted):
    played.tell("one", TWO_CALLS)
    played.change(results={"shell": old})
    played.run("refresh").passed()
    played.change(results={"shell": new})

    assert ("snapshot stress" in played.run("replay").output) == hinted
