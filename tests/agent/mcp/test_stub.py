"""The built-in stub server."""

import json

import pytest

from tests.agent.mcp.servers import CLIENT, stored

SCHEMA = {"type": "object", "properties": {"key": {"type": "string"}}}


def with_stub(suite, *answers, **composition):
    tool = {"name": "lookup", "description": "Find a note.", "inputSchema": SCHEMA, "answers": list(answers)}
    suite.configure(**{**CLIENT, **composition}, mcpServers={"notes": {"tools": [tool]}})


def script(*calls):
    return json.dumps([{"prompt": "Go"}, *({"tool": "mcp:notes/lookup", **one} for one in calls), "Done"])


def test_answers_come_in_order_from_the_suite_and_then_the_script(suite):
    with_stub(suite, "first", {"text": "keyed", "arguments": {"key": "b"}})
    calls = [{}, {"returns": "second"}, {"arguments": {"key": "b"}}]

    folder = stored(suite, script=script(*calls))

    lines = (folder / "conversation.expected.txt").read_text().splitlines()
    assert [line[4:] for line in lines if line.startswith("  | ")] == ["first", "second", "keyed"]
    suite.run("replay", "--strict").passed()


@pytest.mark.parametrize(
    ("answers", "calls", "said"),
    [
        (["a", "b"], [{}], 'has 1 unused answer for lookup, the first of which is "b"'),
        (["a"], [{}, {}], "has no answer left for lookup with {}"),
        ([{"text": "a", "arguments": {"key": "b"}}], [{}], "has no answer left for lookup with {}"),
        ([], [{"tool": "mcp__notes__lookp"}], "got a call to lookp, which it does not declare"),
    ],
)
def test_a_call_and_an_answer_must_each_find_the_other(suite, answers, calls, said):
    with_stub(suite, *answers)
    suite.tell("one", script(*calls))
    before = suite.files()

    assert suite.run("refresh").failure("one")["message"] == f"the MCP server notes {said}"
    assert suite.files() == before


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ({"tool": "mcp:notes/lookp"}, "the stub notes has no tool lookp"),
        ({"tool": "mcp:note/lookup"}, "suite.yml has no MCP server note"),
        ({"tool": "mcp:notes"}, "must name a server and a tool"),
        ({"tool": "shell", "returns": "x"}, "has `returns`, but its tool is no mcp:STUB/TOOL"),
    ],
)
def test_a_slip_in_a_script_is_found_before_any_agent_starts(suite, call, said):
    with_stub(suite)
    suite.tell("one", script(call))

    ran = suite.run("check")

    assert ran.status != 0
    assert "acp/one/script.yml:1: " in ran.output
    assert said in ran.output
