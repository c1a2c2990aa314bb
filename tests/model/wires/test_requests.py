import base64
import hashlib

import pytest

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.model.wires import wire_for
from tests.model.wires import fuzz
from tests.model.wires.providers import CACHED, PNG, REQUESTS, SCHEMA
from tests.model.wires.scripts import (
    BY_NAME,
    CHAT,
    GEMINI,
    MESSAGES,
    RESPONSES,
    call,
    read_request,
    reasoning,
    text,
)

every_wire = pytest.mark.parametrize("wire", BY_NAME.values(), ids=BY_NAME)


def sample(wire):
    return read_request(wire, REQUESTS[wire.name])


@pytest.mark.parametrize(
    ("path", "wire"),
    [
        ("/chat/completions", CHAT),
        ("/openai/deployments/x/chat/completions?api-version=1", CHAT),
        ("/anthropic/v1/messages", MESSAGES),
        ("/backend/responses", RESPONSES),
        ("/v1beta/models/m:generateContent", GEMINI),
        ("/v1beta/models/m:streamGenerateContent", GEMINI),
        ("/v1/messages/count_tokens", None),
        ("/v1beta/models/m:countTokens", None),
        ("/v1/files", None),
    ],
)
def test_a_path_picks_its_wire(path, wire):
    assert wire_for(path) is wire


@every_wire
def test_the_same_conversation_reads_alike_on_every_wire(wire):
    request = sample(wire)
    assert (request.model, request.stream, request.system) == ("m", True, "PROMPT one\n\nPROMPT two")
    assert [m["role"] for m in request.messages] == ["user", "assistant", "tool", "tool", "user"]
    assert [b["type"] for b in request.messages[1]["content"]] == ["reasoning", "text", *["tool-call"] * 2]
    assert [(m["toolCallId"], m["content"]) for m in request.messages[2:4]] == [
        ("a", [text("first")]),
        ("b", [text("second")]),
    ]
    assert request.tools[0] == {"name": "read", "description": "DESCRIBED", "parameters": SCHEMA}


@every_wire
def test_prompts_descriptions_and_image_bytes_stay_out_of_the_other_fields(wire):
    request = sample(wire)
    elsewhere = jsonio.dumps([request.messages, request.config])
    assert [word for word in ("PROMPT", "DESCRIBED", PNG) if word in elsewhere] == []
    image = request.messages[0]["content"][1]
    digest = hashlib.sha256(base64.b64decode(PNG)).hexdigest()
    assert image["type"] == "image"
    assert image["attachment"] == {"attachmentId": f"sha256:{digest}", "mediaType": "image/png", "bytes": 8}


@every_wire
def test_every_single_edit_of_a_body_gives_a_request_of_its_own(wire):
    body = REQUESTS[wire.name]
    edits = [("delete", None), ("added", 1), *(("replace", new) for new in (None, "", "x", [], {}, False))]
    seen = {jsonio.canonical(vars(sample(wire))): body}
    for path in fuzz.places(body):
        for edit in edits:
            other = fuzz.changed(body, path, *edit)
            try:
                request = read_request(wire, other)
            except FormatError:
                continue
            assert jsonio.same(seen.setdefault(jsonio.canonical(vars(request)), other), other), (path, edit)
    assert len(seen) > 100


def user(*content):
    return {"role": "user", "content": list(content)}


def system(*texts):
    return {"system": [text(value) for value in texts], "messages": []}


def said(*texts):
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": t} for t in texts],
    }


RESULT = {"type": "tool_result", "tool_use_id": "a"}
TOOL = {"type": "function", "name": "f"}
ANNOUNCED = {"type": "additional_tools", "tools": [TOOL]}


@pytest.mark.parametrize(
    ("wire", "one", "other"),
    [
        (CHAT, {"messages": [user(text("a"))]}, {"messages": [{"role": "user", "content": "a"}]}),
        (MESSAGES, system("a\n\nb", "c"), system("a", "b\n\nc")),
        (MESSAGES, system("a\n", "b"), system("a", "\nb")),
        (MESSAGES, system("a"), {"system": "a", "messages": []}),
        (
            MESSAGES,
            {"system": "a", "messages": []},
            {"messages": [{"role": "system", "content": [text("a")]}]},
        ),
        (MESSAGES, {"messages": [user(RESULT, RESULT)]}, {"messages": [user(RESULT), user(RESULT)]}),
        (MESSAGES, {"messages": [user(RESULT, text("a"))]}, {"messages": [user(RESULT), user(text("a"))]}),
        (MESSAGES, {"messages": [user(text("a"), RESULT)]}, {"messages": [user(text("a")), user(RESULT)]}),
        (RESPONSES, {"input": [said("a", "b")]}, {"input": [said("a"), said("b")]}),
        (RESPONSES, {"input": [ANNOUNCED, said("a")]}, {"input": [said("a"), ANNOUNCED]}),
        (RESPONSES, {"input": "a"}, {"input": [{"role": "user", "content": "a"}]}),
    ],
)
def test_regrouping_is_a_change(wire, one, other):
    assert read_request(wire, {"model": "m", **one}) != read_request(wire, {"model": "m", **other})


def test_a_plain_prompt_leaves_nothing_in_the_config():
    body = {"model": "m", "top_p": 1, "messages": [{"role": "system", "content": "Be brief"}]}
    request = read_request(CHAT, body)
    assert (request.system, request.stream, request.config) == ("Be brief", False, {"top_p": 1})


def test_a_later_system_message_stays_a_message():
    later = {"role": "system", "content": "Now this"}
    request = read_request(CHAT, {"model": "m", "messages": [{"role": "user", "content": "Hi"}, later]})
    assert request.system is None
    assert request.messages[1] == {"role": "system", "content": [text("Now this")]}


def test_the_layout_of_a_prompt_keeps_its_cache_marks():
    blocks = [{"type": "text", "lines": 1}, {"type": "text", "extra": CACHED}]
    assert sample(MESSAGES).config["systemLayout"][0]["content"] == blocks


def test_tools_in_the_input_are_listed_with_their_namespace():
    listed = [(tool["name"], tool.get("namespace")) for tool in sample(RESPONSES).tools]
    assert listed == [("read", None), ("files", None), ("patch", "files")]


def test_consecutive_items_are_one_assistant_message():
    assert sample(RESPONSES).messages[1]["content"] == [
        reasoning("Hm", encryptedContent="c2ln", itemId="rs_1"),
        text("On it"),
        call("a", "read", '{"path":"a"}'),
        call("b", "patch", "***", namespace="files", custom=True),
    ]


@pytest.mark.parametrize("wire", [MESSAGES, GEMINI], ids=["messages", "gemini"])
def test_a_failed_result_is_marked(wire):
    assert [message.get("isError") for message in sample(wire).messages[2:4]] == [None, True]


def test_gemini_has_its_model_and_its_mode_in_the_path():
    body = {"contents": [], "system_instruction": {"parts": [{"text": "Be brief"}]}}
    request = GEMINI.read_request("/x/v1beta/models/gemini-2.5-pro:generateContent", body)
    assert (request.model, request.stream, request.system) == ("gemini-2.5-pro", False, "Be brief")


@pytest.mark.parametrize(
    ("wire", "body", "message"),
    [
        (CHAT, [], "request must be an object"),
        (CHAT, {"model": 3, "messages": []}, "request.model must be a string"),
        (CHAT, {"model": "m", "stream": "yes"}, "request.stream must be true or false"),
        (
            CHAT,
            {"model": "m", "messages": [{"role": "tool"}]},
            "request.messages[0].tool_call_id must be a string",
        ),
        (MESSAGES, {"model": "m", "messages": [user(3)]}, "request.messages[0].content[0] must be an object"),
        (RESPONSES, {"model": "m", "input": 3}, "request.input must be an array"),
        (GEMINI, {"contents": [{"role": "robot"}]}, "request.contents[0].role must be user or model"),
    ],
)
def test_a_bad_body_names_the_field(wire, body, message):
    with pytest.raises(FormatError) as raised:
        read_request(wire, body)
    assert raised.value.message == message
