"""Reading a message once must give what reading it each time would."""

import pytest

from snapshot.base import jsonio
from snapshot.model.wires.history import History
from tests.model.wires.providers import REQUESTS
from tests.model.wires.scripts import BY_NAME, read_request


@pytest.mark.parametrize("wire", BY_NAME.values(), ids=BY_NAME)
def test_a_history_that_grows_shrinks_and_repeats_reads_as_it_would_alone(wire):
    body, history = REQUESTS[wire.name], History()
    [key] = body.keys() & {"messages", "input", "contents"}
    whole = body[key]
    parts = [whole[start:end] for end in range(1, len(whole) + 1) for start in range(end)]
    for messages in [*parts, whole * 2, whole[::-1], whole]:
        sent = jsonio.encode({**body, key: messages})
        assert read_request(wire, history.parse(sent)) == read_request(wire, jsonio.loads(sent))


@pytest.mark.parametrize(
    "sent",
    [
        rb'{"messages": [{"content": "\ud800"}], "\ud800": 1}',
        b'{"messages": [1, 1.0, true, "a", null, [], 123456789012345678901234567890]}',
        b'{"input": "text", "messages": [], "messages": [{"a": 1, "a": 2}]}',
        b"[]",
    ],
)
def test_odd_json_is_parsed_as_anywhere_else(sent):
    assert jsonio.encode(History().parse(sent)) == jsonio.encode(jsonio.loads(sent))


def test_only_a_message_that_is_sent_again_byte_for_byte_is_the_same_object():
    history = History()
    first = history.parse(b'{"tools": [{}], "messages": [{"a": 1}, {"b": 2}]}')
    again = history.parse(b'{"tools": [{}], "messages": [{"a": 1}, {"b": 3}]}')
    assert again == {"tools": [{}], "messages": [{"a": 1}, {"b": 3}]}
    assert [old is new for old, new in zip(first["messages"], again["messages"], strict=True)] == [
        True,
        False,
    ]
    assert again["tools"] is first["tools"]
