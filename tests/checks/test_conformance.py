"""The rules that depend on what was said before."""

import pytest

from snapshot.checks.acp import violations
from snapshot.formats.acp import Sender, SentFrame


def client(sender=Sender.CLIENT, **frame):
    return SentFrame(sender, frame)


def agent(**frame):
    return SentFrame(Sender.AGENT, {"jsonrpc": "2.0", **frame})


def update(kind, session="s", **fields):
    params = {"sessionId": session, "update": {"sessionUpdate": kind, **fields}}
    return agent(method="session/update", params=params)


def asks(method, **params):
    return agent(id="a", method=method, params={"sessionId": "s", **params})


def ends(reason):
    return agent(id=3, result={"stopReason": reason})


def cancel(sender=Sender.CLIENT):
    return client(sender, method="session/cancel", params={"sessionId": "s"})


def broken(*traffic, **offers):
    start = [
        client(id=1, method="initialize", params={"clientCapabilities": offers}),
        agent(id=1, result={"protocolVersion": 1}),
        client(id=2, method="session/new"),
        agent(id=2, result={"sessionId": "s"}),
        client(id=3, method="session/prompt", params={"sessionId": "s"}),
    ]
    return list(map(str, violations([*start, *traffic])))


CALL = update("tool_call", toolCallId="c", title="Read")
DONE = update("tool_call_update", toolCallId="c")
PERMISSION = asks("session/request_permission", toolCall={"toolCallId": "c"}, options=[])
LOAD = client(id=4, method="session/load", params={"sessionId": "s"})
PROMPT = client(id=5, method="session/prompt", params={"sessionId": "s"})


@pytest.mark.parametrize(
    "traffic",
    [
        [CALL, DONE, ends("end_turn")],
        [PERMISSION, DONE],
        [PERMISSION, CALL],
        [CALL, ends("end_turn"), LOAD, CALL],
        [cancel(), CALL, ends("cancelled")],
        [cancel(), ends("cancelled"), CALL, PROMPT],
        [cancel(Sender.CLIENT_PERHAPS_LATE), ends("end_turn")],
        [cancel(Sender.CLIENT_PERHAPS_LATE), ends("cancelled")],
        [PERMISSION, client(id="a", result={"outcome": {"outcome": "cancelled"}}), ends("cancelled")],
        [update("subagent_update", sessionId="child"), update("plan", "child", entries=[])],
        [agent(method="_vendor/anything", params=7), agent(id=3, error={"code": -32603, "message": "No"})],
        [update("tool_call", toolCallId="c", title="Read", locations=[{"path": "C:\\a"}], later="field")],
    ],
)
def test_what_the_protocol_allows(traffic):
    assert broken(*traffic) == []


@pytest.mark.parametrize(
    ("traffic", "violation"),
    [
        ([DONE, DONE], "tool_call_update: toolCallId must name a tool call that was announced"),
        ([CALL, CALL], "tool_call: toolCallId must be unique within its session"),
        (
            [update("plan", "other", entries=[])],
            "plan: params.sessionId must name a session that the agent announced",
        ),
        (
            [cancel(), agent(id=3, error={"code": -32800, "message": "Cancelled"})],
            "session/prompt response: after session/cancel, the turn must end with the stopReason cancelled",
        ),
        (
            [cancel(), ends("cancelled"), CALL],
            "tool_call: the updates of a cancelled turn must come before its response",
        ),
        ([agent(id="3", result={})], "response: id must be that of a request which has had no response"),
        ([agent(id=3, error={"message": "No"})], "session/prompt response: error.code is required"),
        (
            [asks("fs/write_text_file", path="/a", content="")],
            "fs/write_text_file: the client did not offer fs.writeTextFile in its capabilities",
        ),
        ([asks("fs/read_text_file", path="a")], "fs/read_text_file: params.path must be absolute"),
        (
            [asks("terminal/kill", terminalId="t")],
            "terminal/kill: params.terminalId must name a terminal that terminal/create returned",
        ),
        (
            [agent(method="terminal/create", params={"sessionId": "s", "command": "ls"})],
            "terminal/create: a request must have an id",
        ),
    ],
)
def test_a_broken_rule_is_named_once_in_the_words_that_suites_store(traffic, violation):
    assert broken(*traffic, fs={"readTextFile": True}, terminal=True) == [violation]


@pytest.mark.parametrize("junk", [None, 1, "x", [], [1], {}, {"sessionId": [], "update": [], "toolCall": 1}])
def test_junk_anywhere_is_a_violation_and_no_crash(junk):
    for frame in (
        agent(id=junk, method=junk, params=junk),
        agent(id=junk, result=junk, error=junk),
        agent(id=3, result=junk),
        agent(method="session/update", params=junk),
        agent(id=1, method="session/request_permission", params=junk),
        update(junk, junk, toolCallId=junk),
    ):
        assert broken(frame)
