"""Requests and streams in each provider's own shape."""

PNG = "iVBORw0KGgo="
SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "description": "DESCRIBED path"}}}
CACHED = {"cache_control": {"type": "ephemeral"}}

CHAT_REQUEST = {
    "model": "m",
    "stream": True,
    "tool_choice": "auto",
    "messages": [
        {"role": "system", "content": "PROMPT one"},
        {"role": "developer", "content": [{"type": "text", "text": "PROMPT two", **CACHED}]},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Look"},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}", "detail": "low"}},
            ],
        },
        {
            "role": "assistant",
            "content": "On it",
            "reasoning_content": "Hm",
            "tool_calls": [
                {"id": "a", "type": "function", "function": {"name": "read", "arguments": '{"path":"a"}'}},
                {"id": "b", "type": "custom", "custom": {"name": "patch", "input": "*** Begin"}},
            ],
        },
        {"role": "tool", "tool_call_id": "a", "content": "first"},
        {"role": "tool", "tool_call_id": "b", "content": "second"},
        {"role": "user", "content": "More"},
    ],
    "tools": [
        {"type": "function", "function": {"name": "read", "description": "DESCRIBED", "parameters": SCHEMA}},
        {
            "type": "custom",
            "custom": {"name": "patch", "description": "DESCRIBED", "format": {"type": "text"}},
        },
    ],
}

MESSAGES_REQUEST = {
    "model": "m",
    "stream": True,
    "tool_choice": {"type": "auto"},
    "system": [{"type": "text", "text": "PROMPT one"}, {"type": "text", "text": "PROMPT two", **CACHED}],
    "messages": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Look"},
                {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm", "signature": "c2ln"},
                {"type": "text", "text": "On it"},
                {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "a"}},
                {"type": "tool_use", "id": "b", "name": "patch", "input": {}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "first"},
                {
                    "type": "tool_result",
                    "tool_use_id": "b",
                    "content": [{"type": "text", "text": "second"}],
                    "is_error": True,
                },
                {"type": "text", "text": "More", **CACHED},
            ],
        },
    ],
    "tools": [
        {"name": "read", "description": "DESCRIBED", "input_schema": SCHEMA},
        {"name": "patch", "type": "text_editor_20250728", **CACHED},
    ],
}

RESPONSES_REQUEST = {
    "model": "m",
    "stream": True,
    "tool_choice": "auto",
    "instructions": "PROMPT one",
    "tools": [{"type": "function", "name": "read", "description": "DESCRIBED", "parameters": SCHEMA}],
    "input": [
        {
            "type": "additional_tools",
            "role": "developer",
            "tools": [
                {
                    "type": "namespace",
                    "name": "files",
                    "description": "DESCRIBED group",
                    "tools": [{"type": "custom", "name": "patch", "description": "DESCRIBED"}],
                }
            ],
        },
        {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": "PROMPT two"}]},
        {
            "type": "message",
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Look"},
                {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
            ],
        },
        {
            "type": "reasoning",
            "id": "rs_1",
            "summary": [{"type": "summary_text", "text": "Hm"}],
            "content": None,
            "encrypted_content": "c2ln",
        },
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "On it"}]},
        {"type": "function_call", "call_id": "a", "name": "read", "arguments": '{"path":"a"}'},
        {"type": "custom_tool_call", "call_id": "b", "name": "patch", "namespace": "files", "input": "***"},
        {"type": "function_call_output", "call_id": "a", "output": "first"},
        {
            "type": "custom_tool_call_output",
            "call_id": "b",
            "output": [{"type": "input_text", "text": "second"}],
        },
        {"role": "user", "content": "More"},
    ],
}

GEMINI_REQUEST = {
    "toolConfig": {"functionCallingConfig": {"mode": "AUTO"}},
    "systemInstruction": {"role": "user", "parts": [{"text": "PROMPT one"}, {"text": "PROMPT two"}]},
    "contents": [
        {"role": "user", "parts": [{"text": "Look"}, {"inlineData": {"mimeType": "image/png", "data": PNG}}]},
        {
            "role": "model",
            "parts": [
                {"text": "Hm", "thought": True},
                {"text": "On it"},
                {
                    "functionCall": {"id": "a", "name": "read", "args": {"path": "a"}},
                    "thoughtSignature": "c2ln",
                },
                {"functionCall": {"id": "b", "name": "patch", "args": {}}},
            ],
        },
        {
            "role": "user",
            "parts": [
                {"functionResponse": {"id": "a", "name": "read", "response": {"output": "first"}}},
                {"functionResponse": {"id": "b", "name": "patch", "response": {"error": "second"}}},
                {"text": "More"},
            ],
        },
    ],
    "tools": [
        {
            "functionDeclarations": [
                {"name": "read", "description": "DESCRIBED", "parametersJsonSchema": SCHEMA},
                {"name": "patch", "description": "DESCRIBED", "parameters": SCHEMA},
            ]
        },
        {"googleSearch": {}},
    ],
}

REQUESTS = {
    "chat": CHAT_REQUEST,
    "messages": MESSAGES_REQUEST,
    "responses": RESPONSES_REQUEST,
    "gemini": GEMINI_REQUEST,
}


def choice(delta, reason=None):
    return {"id": "c", "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}]}


def chat_call(**fields):
    return choice({"tool_calls": [fields]})


CHAT_STREAM = [
    {"choices": [], "prompt_filter_results": []},
    choice({"role": "assistant", "content": "", "refusal": None}),
    choice({"content": None, "reasoning_content": "Hm"}),
    choice({"reasoning_details": [{"type": "reasoning.encrypted", "data": "c2ln"}]}),
    choice({"content": "On "}),
    choice({"content": "it"}),
    chat_call(
        index=0, id="a", type="function", function={"name": "read", "arguments": ""}, extra_content={"s": 1}
    ),
    chat_call(index=1, id="b", type="custom", custom={"name": "patch", "input": "*** "}),
    chat_call(index=0, id=None, function={"name": "", "arguments": '{"path": "a"}'}),
    chat_call(index=1, custom={"input": "Begin"}),
    choice({}, "tool_calls"),
    {
        "choices": [],
        "usage": {
            "prompt_tokens": 16,
            "completion_tokens": 7,
            "prompt_cache_hit_tokens": 5,
            "completion_tokens_details": {"reasoning_tokens": 3},
        },
    },
    "[DONE]",
]


def content_block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def partial_json(*texts):
    return [{"type": "input_json_delta", "partial_json": text} for text in texts]


CITATION = {"type": "char_location", "cited_text": "it", "document_index": 0}
MESSAGES_STREAM = [
    {
        "type": "message_start",
        "message": {"usage": {"input_tokens": 11, "output_tokens": 1, "cache_read_input_tokens": 5}},
    },
    {"type": "ping"},
    *content_block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Hm"},
        {"type": "signature_delta", "signature": "c2ln"},
    ),
    *content_block(1, {"type": "redacted_thinking", "data": "aGlk"}),
    *content_block(
        2,
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}},
        *partial_json('{"q"', ":1}"),
    ),
    *content_block(
        3,
        {"type": "text", "text": "", "citations": None},
        {"type": "citations_delta", "citation": CITATION},
        {"type": "text_delta", "text": "On "},
        {"type": "text_delta", "text": "it"},
    ),
    *content_block(
        4,
        {"type": "tool_use", "id": "a", "name": "read", "input": {}},
        *partial_json("", '{"path"', ': "a"}'),
    ),
    *content_block(5, {"type": "tool_use", "id": "b", "name": "list", "input": {}}, *partial_json("")),
    {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use", "stop_sequence": None},
        "usage": {"input_tokens": None, "output_tokens": 7, "output_tokens_details": {"thinking_tokens": 3}},
    },
    {"type": "message_stop"},
]


def output_item(index, item, *deltas):
    opening = {key: item[key] for key in ("id", "type", "call_id", "name") if key in item}
    return [
        {"type": "response.output_item.added", "output_index": index, "item": opening},
        *(
            {"type": f"response.{kind}.delta", "output_index": index, "delta": text, **place}
            for kind, text, place in deltas
        ),
        {"type": "response.output_item.done", "output_index": index, "item": item},
    ]


ANNOTATION = {"type": "file_path", "file_id": "file_1", "index": 0}
SEARCH = {"id": "ws_1", "type": "web_search_call", "status": "completed", "action": {"type": "search"}}
RESPONSES_STREAM = [
    {"type": "response.created", "response": {"id": "resp_1"}},
    {"type": "keepalive"},
    *output_item(
        0,
        {
            "id": "rs_1",
            "type": "reasoning",
            "encrypted_content": "c2ln",
            "summary": [{"type": "summary_text", "text": "Hm"}, {"type": "summary_text", "text": "So"}],
        },
        ("reasoning_summary_text", "Hm", {"summary_index": 0}),
        ("reasoning_summary_text", "S", {"summary_index": 1}),
        ("reasoning_summary_text", "o", {"summary_index": 1}),
    ),
    *output_item(1, {"id": "rs_2", "type": "reasoning", "encrypted_content": "aGlk", "summary": []}),
    *output_item(2, SEARCH),
    *output_item(
        3,
        {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "phase": "commentary",
            "content": [
                {"type": "output_text", "text": "On it", "annotations": [ANNOTATION], "logprobs": []},
                {"type": "refusal", "refusal": "Not that"},
            ],
        },
        ("output_text", "On ", {"content_index": 0}),
        ("output_text", "it", {"content_index": 0}),
        ("refusal", "Not that", {"content_index": 1}),
    ),
    *output_item(
        4,
        {"id": "fc_1", "type": "function_call", "call_id": "a", "name": "read", "arguments": '{"path": "a"}'},
        ("function_call_arguments", '{"path"', {}),
        ("function_call_arguments", ': "a"}', {}),
    ),
    *output_item(
        5,
        {
            "id": "ctc_1",
            "type": "custom_tool_call",
            "call_id": "b",
            "name": "apply_patch",
            "namespace": "files",
            "input": "*** Begin",
        },
        ("custom_tool_call_input", "*** Begin", {}),
    ),
    {
        "type": "response.completed",
        "response": {
            "output": [],
            "usage": {
                "input_tokens": 16,
                "input_tokens_details": {"cached_tokens": 5},
                "output_tokens": 7,
                "output_tokens_details": {"reasoning_tokens": 3},
            },
        },
    },
]


def candidate(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}], "responseId": "r1"}


CODE = {"executableCode": {"language": "PYTHON", "code": "1"}}
GEMINI_STREAM = [
    {**candidate({"text": "Hm", "thought": True}), "usageMetadata": {"promptTokenCount": 16}},
    candidate({"text": "On "}),
    candidate({"text": "it"}, {"text": "", "thoughtSignature": "aGlk"}, CODE),
    {
        **candidate(
            {"functionCall": {"id": "a", "name": "read", "args": {"path": "a"}}, "thoughtSignature": "c2ln"},
            {"functionCall": {"id": "b", "name": "list"}},
            finishReason="STOP",
        ),
        "usageMetadata": {
            "promptTokenCount": 16,
            "cachedContentTokenCount": 5,
            "candidatesTokenCount": 4,
            "thoughtsTokenCount": 3,
        },
    },
]

STREAMS = {
    "chat": CHAT_STREAM,
    "messages": MESSAGES_STREAM,
    "responses": RESPONSES_STREAM,
    "gemini": GEMINI_STREAM,
}
