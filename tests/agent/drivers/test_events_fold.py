"""What the writer is told is what `fold` gives back."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from snapshot import transcript
from snapshot.agent.drivers.events import EventWriter
from snapshot.base import jsonio
from snapshot.formats import event_records
from snapshot.formats.event_records import Recorder
from snapshot.transcript import Message, Other, TurnEnd

UPDATES = {"assistant": "agent_message_chunk", "thought": "agent_thought_chunk"}
# Few characters, so that a piece often starts with the one before it.
PIECES = st.lists(st.sampled_from([*"1110\r\n \u2028\ufeff", "\ud83c", "\udf75"]), max_size=3).map("".join)
SAID = st.tuples(st.sampled_from(["assistant", "assistant", "thought"]), PIECES, st.booleans())
BETWEEN = st.sampled_from(["usage", "amend", "call", "new message", "other session"])


def chunk(text, role="assistant", **fields):
    return {"sessionUpdate": UPDATES[role], "content": {"type": "text", "text": text}, **fields}


class Taken:
    def __init__(self):
        self.records, self.now = [], 0.0
        self.recorder = Recorder(self.records.append, lambda: self.now)

    def pause(self):
        self.now += 0.3
        self.recorder.write_partials(self.now)

    def folded(self):
        self.recorder.flush()
        assert [fault for record in self.records for fault in transcript.validate(record)] == []
        return transcript.fold(transcript.parse(jsonio.lines(self.records)).records)


def units(text):
    """As JSON counts them: a pair of surrogates is the character that it spells."""
    return text.encode("utf-16-le", "surrogatepass")


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(st.lists(st.one_of(SAID, SAID, SAID, BETWEEN), min_size=4, max_size=14))
@example([("assistant", "1", True), "call", ("assistant", "0", True), ("assistant", "01", False)])
@example(
    [("assistant", "1", True), "usage", "amend", "other session", "other session", ("assistant", "1", True)]
)
def test_any_text_folds_back_exactly_however_it_is_cut(steps):
    taken, message_id = Taken(), 0
    recorder = taken.recorder
    said = {(session, role): [""] for session in ("", "b") for role in UPDATES}
    for step in steps:
        if step == "usage":
            recorder.update({"sessionUpdate": "usage_update", "size": 2, "used": 1})
        elif step == "amend":
            recorder.update({"sessionUpdate": "tool_call_update", "toolCallId": "c", "title": "t"})
        elif step == "other session":
            recorder.session_id = "" if recorder.session_id else "b"
        elif step in ("call", "new message"):
            if step == "call":
                recorder.update({"sessionUpdate": "tool_call", "toolCallId": "c"})
            message_id += step == "new message"
            for (session, _), texts in said.items():
                texts += [""] * (session == recorder.session_id or step == "new message")
        else:
            role, text, pauses = step
            recorder.update(chunk(text, role, messageId=str(message_id)))
            said[recorder.session_id, role][-1] += text
            if pauses:
                taken.pause()
    messages = [entry for entry in taken.folded() if isinstance(entry, Message)]
    for whose, texts in said.items():
        found = [units(one.text) for one in messages if (one.session_id, one.role) == whose]
        assert found == [units(text) for text in texts if text]


@pytest.mark.parametrize(
    ("pieces", "whole"),
    [
        (["1", "10 files"], "110 files"),
        (["ha", "ha", "haha!\n"], "hahahaha!\n"),
        (["a\r\nb\r", "\n", "\r", "\r\r\n"], "a\r\nb\r\n\r\r\r\n"),
        (["\ud83c", "\udf75"], "🍵"),
    ],
    ids=["digits", "laughter", "line ends", "half a character"],
)
def test_pieces_with_pauses_between_them(pieces, whole):
    taken = Taken()
    for piece in pieces:
        taken.recorder.update(chunk(piece))
        taken.pause()
    assert taken.folded() == [Message("", "assistant", whole)]


def test_a_reader_that_only_concatenates_is_right_too():
    taken = Taken()
    for piece in ("1", "10 files"):
        taken.recorder.update(chunk(piece))
        taken.pause()
    assert [record["text"] for record in taken.records] == ["1", "", "10 files"]


def test_a_reopened_file_that_ends_in_partial_text(tmp_path):
    path = tmp_path / "events.jsonl"
    path.write_bytes(jsonio.lines([{"kind": "text-delta", "sessionId": "", "text": "1", "partial": True}]))
    writer = EventWriter(path)
    writer.update(chunk("10 files"))
    writer.close()
    assert transcript.fold(transcript.parse(path.read_bytes()).records)[0].text == "110 files"


def test_two_replies_in_a_log_are_two_messages():
    replies = [{"content": [{"type": "text", "text": text} for text in texts]} for texts in ("ab", "c")]
    events = [{"type": "assistant/message", "data": {"message": reply}} for reply in replies]
    taken = Taken()
    event_records.feed(taken.recorder, events)
    assert [entry.text for entry in taken.folded()] == ["ab", "c"]


def test_what_is_not_text_leaves_a_sign():
    taken, image = Taken(), {"type": "image", "data": "AAAA"}
    taken.recorder.prompt([image])
    taken.recorder.update({"sessionUpdate": "agent_message_chunk", "content": image})
    taken.recorder.turn_end({"result": {"stopReason": "refusal"}})
    assert taken.folded() == [
        Message("", "user", "", attachments=("image",)),
        Other("", "notice", {"text": "the agent sent a block of type image"}),
        Other("", "notice", {"text": "the agent gave the stop reason refusal"}),
        TurnEnd("", "completed"),
    ]


@pytest.mark.parametrize(
    ("error", "text"),
    [
        ({"message": "Internal error", "data": {"details": "no key"}}, "Internal error: no key"),
        ({"message": "Internal error", "data": {"message": "no key"}}, "Internal error: no key"),
        ({"message": "Failed: no key", "data": "no key"}, "Failed: no key"),
        ({"data": "no key"}, "no key"),
    ],
)
def test_an_error_keeps_its_reason(error, text):
    taken = Taken()
    taken.recorder.turn_end({"error": error})
    assert taken.folded()[0].fields == {"error": {"message": text}}
