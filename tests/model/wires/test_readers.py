import pytest

from snapshot.base.errors import FormatError
from tests.model.wires.providers import (
    ANNOTATION,
    CITATION,
    CODE,
    SEARCH,
    STREAMS,
    candidate,
    chat_call,
    choice,
    content_block,
)
from tests.model.wires.scripts import (
    BY_NAME,
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    USAGE,
    blocks,
    call,
    deltas,
    events,
    finish,
    reasoning,
    stream,
    text,
    through,
    through_body,
    usage,
)

every_wire = pytest.mark.parametrize("wire", BY_NAME.values(), ids=BY_NAME)


def opaque(wire, value):
    return {"type": "opaque", "wire": wire, "value": value}


EXPECTED = {
    "chat": [
        reasoning("Hm"),
        opaque("chat", {"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}]}),
        text("On it"),
        call("a", "read", '{"path": "a"}', extra={"extra_content": {"s": 1}}),
        call("b", "patch", "*** Begin", custom=True),
    ],
    "messages": [
        reasoning("Hm", signature="c2ln"),
        opaque("messages", {"type": "redacted_thinking", "data": "aGlk"}),
        opaque("messages", {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"q": 1}}),
        text("On it", extra={"citations": [CITATION]}),
        call("a", "read", '{"path": "a"}'),
        call("b", "list", "{}"),
    ],
    "responses": [
        reasoning("Hm", itemId="rs_1", encryptedContent="c2ln"),
        reasoning("So", itemId="rs_1"),
        reasoning("", itemId="rs_2", encryptedContent="aGlk"),
        opaque("responses", SEARCH),
        text(
            "On it", itemId="msg_1", extra={"phase": "commentary", "content": {"annotations": [ANNOTATION]}}
        ),
        text("Not that", itemId="msg_1", refusal=True),
        call("a", "read", '{"path": "a"}', itemId="fc_1"),
        call("b", "apply_patch", "*** Begin", itemId="ctc_1", namespace="files", custom=True),
    ],
    "gemini": [
        reasoning("Hm"),
        text("On it", thoughtSignature="aGlk"),
        opaque("gemini", CODE),
        call("a", "read", '{"path":"a"}', thoughtSignature="c2ln"),
        call("b", "list", "{}"),
    ],
}


def recorded(wire):
    return wire.read_stream(events(*STREAMS[wire.name]))


@every_wire
def test_a_providers_stream_is_read_in_full(wire):
    chunks = recorded(wire)
    assert blocks(chunks) == EXPECTED[wire.name]
    assert deltas(chunks, [block.get("text") for block in blocks(chunks)].index("On it")) == ["On ", "it"]
    assert usage(chunks) == USAGE
    assert chunks[-1] == finish("tool-calls")


@every_wire
def test_a_recording_is_served_as_it_was_read(wire):
    assert through(wire, recorded(wire)) == recorded(wire)


@every_wire
def test_a_recording_keeps_its_blocks_in_a_whole_body(wire):
    def comparable(chunks):
        spaceless = ({**b, "arguments": b.get("arguments", "").replace(" ", "")} for b in blocks(chunks))
        return sorted(spaceless, key=lambda block: block["type"]), usage(chunks), chunks[-1]

    assert comparable(through_body(wire, recorded(wire))) == comparable(recorded(wire))


@every_wire
@pytest.mark.parametrize("source", BY_NAME.values(), ids=BY_NAME)
def test_a_recording_is_served_on_any_other_wire(source, wire):
    served = blocks(through(wire, recorded(source)))
    assert [block["id"] for block in served if block["type"] == "tool-call"] == ["a", "b"]
    assert any(block["type"] == "opaque" for block in served) == (wire is source)


@every_wire
def test_a_stream_that_is_cut_has_no_finish(wire):
    whole = STREAMS[wire.name][:-2] if wire is CHAT else STREAMS[wire.name]
    data = events(*whole)
    for length in range(0, len(data), 37):
        assert "finish" not in [chunk["type"] for chunk in wire.read_stream(data[:length])]


@pytest.mark.parametrize(
    ("wire", "error", "code"),
    [
        (CHAT, {"error": {"message": "Busy", "type": "server_error", "code": None}}, "server_error"),
        (CHAT, {**choice({}, "error"), "error": {"message": "Busy", "code": 502}}, "502"),
        (
            MESSAGES,
            {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}},
            "overloaded_error",
        ),
        (RESPONSES, {"type": "error", "code": "slow_down", "message": "Busy"}, "slow_down"),
        (
            RESPONSES,
            {"type": "response.failed", "response": {"error": {"code": "x", "message": "Busy"}}},
            "x",
        ),
        (GEMINI, {"error": {"code": 503, "message": "Busy", "status": "UNAVAILABLE"}}, "UNAVAILABLE"),
    ],
)
def test_an_error_event_is_an_error_finish(wire, error, code):
    chunks = wire.read_stream(events(*STREAMS[wire.name][:3], error))
    assert chunks[-1]["reason"] == {"kind": "error", "failure": {"message": "Busy", "code": code}}


def stopped(reason, **more):
    return [{"type": "message_delta", "delta": {"stop_reason": reason, **more}}, {"type": "message_stop"}]


def incomplete(reason):
    return [{"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}}]


@pytest.mark.parametrize(
    ("wire", "ending", "kind", "word"),
    [
        (CHAT, [choice({}, "length")], "max-tokens", "length"),
        (CHAT, [choice({}, "content_filter")], "stop", "content_filter"),
        (CHAT, [choice({"refusal": "No"}, "stop")], "stop", '"refusal":"No"'),
        (MESSAGES, stopped("max_tokens"), "max-tokens", "max_tokens"),
        (MESSAGES, stopped("model_context_window_exceeded"), "max-tokens", "model_context_window_exceeded"),
        (MESSAGES, stopped("refusal"), "stop", "refusal"),
        (MESSAGES, stopped("stop_sequence", stop_sequence="END"), "stop", '"stop_sequence":"END"'),
        (RESPONSES, incomplete("max_output_tokens"), "max-tokens", "response.incomplete"),
        (RESPONSES, incomplete("content_filter"), "stop", "content_filter"),
        (GEMINI, [candidate(finishReason="MAX_TOKENS")], "max-tokens", "MAX_TOKENS"),
        (GEMINI, [{"candidates": [{"finishReason": "SAFETY"}]}], "stop", "SAFETY"),
        (GEMINI, [{"promptFeedback": {"blockReason": "OTHER"}}], "stop", '"blockReason":"OTHER"'),
    ],
)
def test_a_stop_reason_is_served_in_the_providers_words(wire, ending, kind, word):
    chunks = wire.read_stream(events(*ending))
    assert chunks[-1]["reason"] == {"kind": kind}
    assert word.encode() in stream(wire, chunks)
    assert through(wire, chunks)[-1] == through_body(wire, chunks)[-1] == chunks[-1]


@pytest.mark.parametrize("ending", [choice({}, "stop"), "[DONE]"])
def test_chat_needs_only_one_of_its_two_endings(ending):
    assert CHAT.read_stream(events(choice({"content": "Hi"}), ending))[-1] == finish("stop")


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_chat_calls_without_their_own_index_are_told_apart_by_id(index):
    data = events(
        chat_call(id="a", function={"name": "f", "arguments": "{"}, **index),
        chat_call(function={"arguments": "}"}, **index),
        chat_call(id="b", function={"name": "g", "arguments": "{}"}, **index),
        "[DONE]",
    )
    assert blocks(CHAT.read_stream(data)) == [call("a", "f", "{}"), call("b", "g", "{}")]


def test_messages_content_may_come_with_the_blocks_start():
    data = events(
        *content_block(0, {"type": "text", "text": "A"}, {"type": "text_delta", "text": "B"}),
        *content_block(1, {"type": "tool_use", "id": "a", "name": "f", "input": {"n": 1}}),
        *stopped("tool_use"),
    )
    assert blocks(MESSAGES.read_stream(data)) == [text("AB"), call("a", "f", '{"n":1}')]


MESSAGE = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}


@pytest.mark.parametrize(
    ("opening", "output", "expected"),
    [
        ([], [MESSAGE], ["Hi"]),
        ([{"type": "response.output_item.done", "item": MESSAGE}], [], ["Hi"]),
        ([{"type": "response.output_text.delta", "delta": piece} for piece in "Hi"], [MESSAGE], ["H", "i"]),
        ([{"type": "response.output_text.delta", "delta": "stale"}], [MESSAGE], ["Hi"]),
    ],
)
def test_responses_from_a_server_that_leaves_events_out(opening, output, expected):
    chunks = RESPONSES.read_stream(
        events(*opening, {"type": "response.completed", "response": {"output": output}})
    )
    assert (blocks(chunks), deltas(chunks, 0)) == ([text("Hi")], expected)


def test_the_end_of_a_response_ends_its_open_items():
    data = events({"type": "response.output_text.delta", "delta": "Hi"}, *incomplete("max_output_tokens"))
    assert RESPONSES.read_stream(data)[-2] == {"type": "block-end", "index": 0, "block": text("Hi")}


def test_a_chat_refusal_that_was_cut_stays_a_refusal():
    chunks = CHAT.read_stream(events(choice({"content": "So"}), choice({"refusal": "No"})))
    assert blocks(through(CHAT, chunks)) == [text("So"), text("No", refusal=True)]


def test_a_gemini_body_gives_one_delta_a_block():
    assert deltas(GEMINI.read_body(candidate({"text": "A"}, {"text": "B"})), 0) == ["AB"]


def test_gemini_calls_without_an_id_get_distinct_ones():
    part = {"functionCall": {"name": "f", "args": {}}}

    chunks = GEMINI.read_body(candidate(part, part, finishReason="STOP"))

    assert [block["id"] for block in blocks(chunks)] == ["unnamed_0", "unnamed_1"]


def test_gemini_arguments_that_are_streamed_make_one_call():
    def piece(*arguments, **more):
        return candidate({"functionCall": {"partialArgs": list(arguments), "willContinue": True, **more}})

    data = events(
        candidate({"functionCall": {"name": "f", "id": "a", "willContinue": True}, "thoughtSignature": "s"}),
        piece({"jsonPath": "$.city.name", "stringValue": "Bos", "willContinue": True}),
        piece({"jsonPath": "$.city.name", "stringValue": "ton"}, {"jsonPath": "$.n[0]", "numberValue": 0}),
        piece(
            {"jsonPath": "$.n[1]['a.b']", "boolValue": False}, {"jsonPath": "$.z", "nullValue": "NULL_VALUE"}
        ),
        candidate({"functionCall": {}}),
        candidate({"functionCall": {"name": "g", "id": "b", "args": {}}}, finishReason="STOP"),
    )

    assert blocks(GEMINI.read_stream(data)) == [
        {
            **call("a", "f", '{"city":{"name":"Boston"},"n":[0,{"a.b":false}],"z":null}'),
            "thoughtSignature": "s",
        },
        call("b", "g", "{}"),
    ]


@every_wire
def test_bytes_of_another_kind_are_refused(wire):
    others = [events(*sample) for name, sample in STREAMS.items() if name != wire.name]
    for data in (b"<html>Bad gateway</html>", b'{"ok": true}', b"data: {broken\n\n", *others):
        with pytest.raises(FormatError):
            wire.read_stream(data)
    with pytest.raises(FormatError):
        wire.read_body({"ok": True})


@pytest.mark.parametrize(
    ("wire", "frame"),
    [
        (CHAT, {"choices": [{"index": 1, "delta": {"content": "B"}}]}),
        (GEMINI, candidate({"text": "B"}, index=1)),
    ],
)
def test_a_second_choice_is_not_mixed_in(wire, frame):
    assert wire.read_stream(events(frame, *STREAMS[wire.name])) == wire.read_stream(
        events(*STREAMS[wire.name])
    )
