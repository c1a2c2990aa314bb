"""The rules of MCP delivery, on traffic that is set beside a played conversation."""

import json

import pytest

from snapshot.cases.trace import McpCall, McpTraffic
from snapshot.checks import findings
from tests.support.traces import case_of, play

FIND = {
    "name": "find",
    "description": "Find a book by its author.",
    "inputSchema": {
        "type": "object",
        "properties": {"author": {"$ref": "#/$defs/Person"}},
        "$defs": {"Person": {"properties": {"surname": {}}}, "Unused": {"properties": {"other": {}}}},
    },
}
INLINED = {"type": "object", "properties": {"author": {"type": "object", "properties": {"surname": {}}}}}
NAME = "mcp__shelf__find"
CALL = f"- prompt: Go\n- {{tool: {NAME}, arguments: {{author: a}}}}\n- Done."
WEATHER = {"city": "Oslo", "degrees": 4}


def offer(name=NAME, parameters=INLINED, description=""):
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def found(traffic, script="- prompt: Go\n- Done.", composition=None, **agent):
    case = case_of(script, composition=composition)
    trace = play(case, **{"tools": [offer()], **agent}, trace={"mcp": {"shelf": traffic}})
    return [(one.rule, one.subject, one.standing) for one in findings.judge(case, trace).findings]


def listing(*tools):
    return McpTraffic(listings=[list(tools)])


def called(outcome, times=1):
    calls = [McpCall("tools/call", "find", {"arguments": {"author": "a"}}, outcome)] * times
    return McpTraffic(listings=[[FIND]], calls=calls)


def text(words, **more):
    return {"type": "text", "text": words, **more}


def test_a_tool_that_is_not_offered():
    assert found(listing(FIND), tools=[offer("shell")]) == [("mcp-tool-offered", "shelf", "fails")]
    assert found(listing(FIND), tools=[]) == [("mcp-tool-offered", "shelf", "note")]
    assert found(listing(FIND), tools=[offer("find_files")], system="Find the bug, and find it fast.") != []


@pytest.mark.parametrize(
    "agent",
    [
        {},
        {"tools": [offer("shelf-find")]},
        {"tools": [offer("find")]},
        {"tools": [offer("ToolSearch")]},
        {"tools": [offer("use_mcp_tool")]},
        {"tools": [offer("t17", description=FIND["description"])]},
        {"tools": [offer("shell")], "system": "These can be loaded: mcp__shelf__find"},
        {"tools": [offer("exec")], "composition": {"mcp": {"namespace": "mcp__{{server}}"}}},
    ],
)
def test_a_tool_that_is_renamed_or_deferred(agent):
    assert found(listing(FIND), **agent) == []


def test_a_name_that_was_cut():
    name = "find_a_book_by_the_surname_of_its_author_and_the_year_of_its_printing"
    tools = [offer(f"mcp__shelf__{name}"[:55] + "_0123abcd")]
    assert found(listing(FIND | {"name": name}), tools=tools) == []


def test_tools_that_need_not_be_offered():
    app, late = {"name": "zoom", "_meta": {"ui": {"visibility": ["app"]}}}, {"name": "late_tool"}
    assert found(listing(FIND, app)) == []
    assert found(McpTraffic(listings=[[FIND], [FIND, late]])) == []
    assert found(listing(FIND, late)) != []


def test_a_page_that_is_never_read():
    assert found(McpTraffic(first_pages=[FIND])) == [("mcp-tool-offered", "next page", "fails")]
    assert found(McpTraffic(listings=[[FIND]], first_pages=[FIND])) == []  # the run ended in a second listing


def test_a_parameter_that_is_lost():
    flattened = {"type": "object", "properties": {"author": {"type": "string"}}}
    lost = found(listing(FIND), tools=[offer(parameters=flattened)])
    assert lost == [("mcp-parameters-offered", "shelf/find", "fails")]
    assert found(listing(FIND), tools=[offer(parameters=FIND["inputSchema"])]) == []


@pytest.mark.parametrize(
    ("result", "right", "wrong", "subject"),
    [
        ({"content": [text("one"), text('a "b"\n<é>')]}, json.dumps(['one a "b"\n<é>']), "one", "text"),
        ({"content": [text("你好")]}, json.dumps("你好"), "", "text"),
        ({"content": [text("start " + "row " * 900)]}, "start " + "row " * 20 + "(cut)", "(cut)", "text"),
        ({"content": [{"type": "image", "data": "AAAA", "mimeType": "image/png"}]}, "[image]", "ok", "image"),
        ({"content": [{"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}]}, "AAAA", "ok", "audio"),
        (
            {"content": [{"type": "resource_link", "uri": "n://1", "name": "N"}]},
            "n://1",
            "ok",
            "resource_link",
        ),
        (
            {"content": [{"type": "resource", "resource": {"uri": "n://1", "text": "body"}}]},
            "body",
            "n://1",
            "resource",
        ),
        (
            {"content": [{"type": "resource", "resource": {"uri": "n://1", "blob": "AAAA"}}]},
            "n://1",
            "ok",
            "binary resource",
        ),
        ({"content": [], "structuredContent": WEATHER}, "city: Oslo", "ok", "structuredContent"),
        ({"content": [], "structuredContent": {"sum": 42}}, '{"sum": 42}', "ok", "structuredContent"),
        (
            {"content": [text("It is cold.")], "structuredContent": WEATHER},
            "It is cold. Oslo",
            json.dumps(WEATHER),
            "text beside structuredContent",
        ),
    ],
)
def test_each_part_of_a_result_arrives(result, right, wrong, subject):
    traffic = called({"result": result})
    assert found(traffic, CALL, results={NAME: wrong}) == [("mcp-result-delivered", subject, "fails")]
    assert found(traffic, CALL, results={NAME: right}) == []


def test_a_text_that_speaks_of_an_image_does_not_pass_for_it():
    image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
    traffic = called({"result": {"content": [text("The image:"), image]}})
    assert found(traffic, CALL, results={NAME: "The image:"}) == [("mcp-result-delivered", "image", "fails")]
    assert found(traffic, CALL, results={NAME: "The image: (image left out)"}) == []


def test_an_error_arrives():
    traffic = called({"error": {"code": 1, "message": "locked"}})
    assert found(traffic, CALL, results={NAME: "Failed."}) == [("mcp-result-delivered", "error", "fails")]
    assert found(traffic, CALL, results={NAME: "Failed: locked"}) == []


def test_parts_that_need_not_arrive():
    copy = {"content": [text(json.dumps(WEATHER, indent=2, sort_keys=True))], "structuredContent": WEATHER}
    assert found(called({"result": copy}), CALL, results={NAME: "Oslo"}) == []
    private = {"content": [text("yours", annotations={"audience": ["user"]}), text("x" * 9000)]}
    assert found(called({"result": private}), CALL, results={NAME: "Saved to a file."}) == []
    summed_up = called({"result": {"content": [text("Cold.")], "structuredContent": WEATHER}})
    assert found(summed_up, CALL, results={NAME: "Cold."}) == [
        ("mcp-result-delivered", "structuredContent", "note")
    ]
    assert found(called({"result": {"content": [text("for a hook")]}})) == []


def test_a_call_reaches_its_server_once():
    done, agent = {"result": {"content": [text("ok")]}}, {"results": {NAME: "ok"}}
    assert found(called(done, 2), CALL, **agent) == [("turn-call-runs-once", NAME, "fails")]
    retried = called(done)
    retried.calls[:0] = called({"error": {"message": "expired"}}).calls
    assert found(retried, CALL, **agent) == []


def test_a_refused_call_does_not_reach_its_server():
    script = CALL.replace("}}", "}, answer: reject_once}")
    reached = found(called({"result": {"content": []}}), script, asks_for=[NAME])
    assert reached == [("turn-refusal-holds", NAME, "fails")]
    assert found(listing(FIND), script, asks_for=[NAME]) == []


def test_a_call_that_the_agent_drops_without_a_word():
    trace = play(case := case_of(CALL), tools=[offer()], trace={"mcp": {"shelf": listing(FIND)}})
    assert findings.judge(case, trace).findings == []  # the agent's own refusal is a result

    [call] = trace.dialogue.calls
    call.result, call.ends = None, []

    assert [(one.rule, one.subject) for one in findings.judge(case, trace).findings] == [
        ("mcp-result-delivered", "call")
    ]
