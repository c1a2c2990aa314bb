import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from snapshot import transcript
from snapshot.agent.drivers.events import EventWriter
from snapshot.formats import event_records
from snapshot.formats.event_records import Recorder


class Rig:
    def __init__(self, path):
        self.path = path
        self.now = 1_900_000_000.0
        self.writer = EventWriter(path, lambda: self.now)
        self.writer.session_id = "s"

    def say(self, text, kind="agent_message_chunk"):
        self.writer.update({"sessionUpdate": kind, "content": {"type": "text", "text": text}})

    def call(self, **fields):
        self.writer.update({"sessionUpdate": "tool_call", "toolCallId": "c", **fields})

    def amend(self, **fields):
        self.writer.update({"sessionUpdate": "tool_call_update", "toolCallId": "c", **fields})

    def records(self):
        """What is on disk now. Every test thereby checks real output against the types."""
        records = transcript.parse(self.path.read_bytes()).records
        assert [fault for record in records for fault in transcript.validate(record)] == []
        assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
        return records

    def bodies(self):
        return [body(record) for record in self.records()]


def body(record):
    return {name: value for name, value in record.items() if name not in ("seq", "ts", "sessionId")}


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path / "actual" / "events.jsonl")
    yield rig
    rig.writer.close()


def test_writes_every_kind_that_the_types_know(rig):
    rig.writer.prompt([{"type": "text", "text": "a"}, {"type": "image"}, {"type": "text", "text": "北"}])
    rig.say("hm", "agent_thought_chunk")
    rig.say("ok\ud83d")
    rig.writer.update({"sessionUpdate": "plan", "entries": [{"content": "x"}]})
    rig.call(title="ls")
    rig.writer.permission("c", "allow", "once")
    rig.writer.permission("c", "cancelled", None)
    rig.amend(status="completed")
    cost = {"amount": 0.5, "currency": "EUR"}
    rig.writer.update({"sessionUpdate": "usage_update", "size": 9, "used": 1, "cost": cost})
    rig.writer.notice("n")
    rig.writer.turn_end({"error": {"code": -32603, "message": "boom"}})
    assert {record["kind"] for record in rig.records()} == set(transcript.RECORD_TYPES)
    assert rig.path.read_bytes().decode().split("\n")[0] == (
        '{"seq":1,"ts":"2030-03-17T17:46:40.000Z","kind":"user-prompt","sessionId":"s","text":"a\\n北",'
        '"attachments":["image"]}'
    )
    assert rig.bodies()[-2:] == [
        {"kind": "error", "error": {"message": "boom"}},
        {"kind": "turn-end", "reason": "error"},
    ]


def test_whole_lines_are_written_at_once_and_the_rest_on_close(rig):
    for piece in ("one\r", "\ntw", "", "o\nthr"):
        rig.say(piece)
    assert [record["text"] for record in rig.records()] == ["one\n", "two\n"]
    rig.writer.close()
    rig.say("too late\n")
    assert rig.bodies()[2:] == [{"kind": "text-delta", "text": "thr"}]


def test_a_remainder_that_sat_is_partial_and_leaves_the_buffer(rig):
    rig.say("a")
    rig.now += 0.125
    rig.say("b")
    rig.now += 0.125
    rig.say("c\n")
    assert rig.bodies() == [
        {"kind": "text-delta", "text": "ab", "partial": True},
        {"kind": "text-delta", "text": "c\n"},
    ]


def test_the_event_loop_writes_a_remainder_with_no_further_update(rig):
    async def wait():
        rig.say("waiting")
        async with asyncio.timeout(30):
            while not rig.records():
                await asyncio.sleep(0.02)

    asyncio.run(wait())
    assert rig.bodies() == [{"kind": "text-delta", "text": "waiting", "partial": True}]


def test_a_flush_writes_reasoning_then_reply_then_the_latest_update(rig):
    rig.call(kind="read")
    rig.amend(title="Read a", rawInput={"path": "a"})
    rig.amend(rawInput={"path": "b"})
    rig.amend(status="in_progress")
    rig.say("reply")
    rig.say("reasoning", "agent_thought_chunk")
    rig.now += 0.125
    rig.amend(status="failed", content=[{"type": "diff"}])
    call = {"kind": "tool-call", "toolCallId": "c"}
    assert rig.bodies() == [
        {**call, "toolName": "read", "arguments": {}},
        {"kind": "thought", "text": "reasoning"},
        {"kind": "text-delta", "text": "reply"},
        {**call, "toolName": "Read a", "arguments": {"path": "b"}, "isUpdate": True},
        {"kind": "tool-result", "toolCallId": "c", "result": [{"type": "diff"}], "isError": True},
        {"kind": "tool-call-record", "tool": "Read a", "isError": True, "durationMs": 125},
    ]


def test_buffered_text_keeps_its_own_session(rig):
    rig.say("first")
    rig.writer.session_id = "t"
    rig.say("second\n")
    assert [record["sessionId"] for record in rig.records()] == ["s", "t"]


@pytest.mark.parametrize(
    ("fields", "arguments"),
    [
        ({"rawInput": {"a": 1}, "locations": [{"path": "p"}]}, {"a": 1}),
        ({"rawInput": {}, "locations": [{"path": "p", "line": 3}]}, {"path": "p", "line": 3}),
        ({"locations": [{"path": "p"}, {"path": "q"}], "content": [1]}, {"paths": ["p", "q"]}),
        ({"locations": [], "content": [1]}, {"content": [1]}),
        ({"rawInput": "ls"}, {"rawInput": "ls"}),
    ],
)
def test_arguments_are_the_first_that_is_not_empty(rig, fields, arguments):
    rig.call(**fields)
    assert rig.bodies() == [
        {"kind": "tool-call", "toolCallId": "c", "toolName": "tool", "arguments": arguments}
    ]


@pytest.mark.parametrize(
    ("call", "status", "number"),
    [
        ({"rawInput": {"command": "git push && gh pr create -t 'x'"}}, "completed", 12),
        ({"title": "gh pr create"}, "completed", 12),
        ({"rawInput": {"command": "gh pr create"}}, "failed", None),
        ({"rawInput": {"command": 'echo "say \\" gh pr create"'}}, "completed", None),
        ({"rawInput": {"command": "echo 'gh pr create'"}, "title": "gh pr create"}, "completed", None),
    ],
)
def test_a_created_pull_request_is_noted(rig, call, status, number):
    rig.call(**call)
    rig.amend(status=status, rawOutput="https://h/r/pull/7 https://h/r/pull/12\nhttps://h/r/pull/13/files")
    summary = rig.records()[-1]
    assert summary.get("createdPrNumber") == number
    assert summary.get("createdPrUrl") == (number and "https://h/r/pull/12")


@pytest.mark.parametrize(("args", "kept"), [(["-l"], True), (["-l", 1], False)])
def test_a_summary_keeps_args_only_as_a_list_of_strings(rig, args, kept):
    rig.call(rawInput={"command": "ls", "args": args})
    rig.amend(status="completed")
    assert (rig.records()[-1]["command"], "args" in rig.records()[-1]) == ("ls", kept)


@pytest.mark.parametrize(
    ("stop", "reason"), [("cancelled", "cancelled"), ("max_turns", "max_turns"), ("end_turn", "completed")]
)
def test_stop_reasons(rig, stop, reason):
    rig.writer.turn_end({"result": {"stopReason": stop}})
    assert rig.bodies() == [{"kind": "turn-end", "reason": reason}]


def test_a_reopened_file_continues_after_a_torn_line(rig):
    rig.writer.notice("before")
    rig.writer.close()
    rig.path.write_bytes(rig.path.read_bytes() + b'{"seq":2,"ts"')
    rig.writer = EventWriter(rig.path)
    rig.writer.notice("after")
    assert [record["text"] for record in rig.records()] == ["before", "after"]


FIELDS = "toolCallId title kind status rawInput rawOutput content locations entries size used cost".split()  # noqa: SIM905
KINDS = ["agent_message_chunk", "tool_call", "tool_call_update", "usage_update", "plan", None, []]
JUNK = st.recursive(
    st.sampled_from([None, True, 1, 1.5, "", "text", "completed", "a\n"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "text", "path", "command", "args", "amount"]), inner, max_size=3
        )
    ),
    max_leaves=4,
)
UPDATES = st.fixed_dictionaries(
    {"sessionUpdate": st.sampled_from(KINDS)}, optional=dict.fromkeys(FIELDS, JUNK)
)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(UPDATES | JUNK, max_size=4))
def test_malformed_updates_still_give_valid_records(updates):
    records = []
    recorder = Recorder(records.append, lambda: 0.0)
    for update in updates:
        recorder.update(update)
        recorder.prompt(update)
        recorder.turn_end({"error": update})
    assert [fault for record in records for fault in transcript.validate(record)] == []


def event(kind, **data):
    return {"type": kind, "data": data}


def records_of(events):
    records = []
    event_records.feed(Recorder(records.append, lambda: 0.0), events)
    return records


def texts(*values):
    return [{"type": "text", "text": value} for value in values]


@pytest.mark.parametrize(
    "message",
    [
        {"role": "tool", "toolCallId": "c", "content": texts("denied"), "isError": True},
        {
            "content": [
                {"type": "tool-result", "toolCallId": "c", "content": texts("denied"), "isError": True}
            ]
        },
    ],
    ids=["v4", "v3"],
)
def test_a_session_log_becomes_a_conversation(rig, message):
    call = {"name": "bash", "arguments": '{"command":"ls"}'}
    blocks = [{"type": "reasoning", "text": "hm"}, *texts("on it"), {"type": "tool-call", "id": "c", **call}]
    events = [
        event("user/message", content=texts("go"), source={"kind": "user"}),
        event("user/message", content=texts("cwd"), source={"kind": "plugin"}),
        event("assistant/message", message={"content": blocks}),
        {**event("assistant/message", message={"content": texts("again")}), "surfaceOp": {"op": "replace"}},
        event("tool/call", callId="c", **call),
        event("approval/asked", id="a", callId="c"),
        event("approval/decided", id="a", outcome="rejected"),
        event("tool/result", message=message),
        {"type": "tool/call", "data": None},
        event("turn/end", reason={"kind": "aborted"}),
    ]
    rig.writer.log(events)
    assert rig.bodies() == [body(record) for record in records_of(events)]
    assert rig.bodies() == [
        {"kind": "user-prompt", "text": "go"},
        {"kind": "notice", "text": "message from plugin: cwd"},
        {"kind": "thought", "text": "hm"},
        {"kind": "text-delta", "text": "on it"},
        {"kind": "tool-call", "toolCallId": "c", "toolName": "bash", "arguments": {"command": "ls"}},
        {"kind": "permission-resolved", "toolCallId": "c", "decision": "reject"},
        {"kind": "tool-result", "toolCallId": "c", "result": "denied", "isError": True},
        {"kind": "tool-call-record", "tool": "bash", "command": "ls", "isError": True, "durationMs": 0},
        {"kind": "turn-end", "reason": "cancelled"},
    ]


def test_a_log_gives_its_own_times_and_keeps_arguments_that_are_not_json():
    call = {**event("tool/call", callId="c", name="bash", arguments="{oops"), "time": 1000}
    result = {**event("tool/result", message={"toolCallId": "c"}), "time": 1750}
    announced, _, summary = records_of([call, result])
    assert (announced["ts"], announced["arguments"]) == ("1970-01-01T00:00:01.000Z", {"rawInput": "{oops"})
    assert summary["durationMs"] == 750
