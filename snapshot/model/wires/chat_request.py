"""Reading an OpenAI Chat Completions request."""

from snapshot.base.jsonio import Json, JsonObject
from snapshot.model.wires import requests
from snapshot.model.wires.fields import Fields, text_at
from snapshot.model.wires.replies import opaque
from snapshot.model.wires.wire import Request
from snapshot.session.chunks import Block

NAME = "chat"

# The fields of an assistant message that hold text, in the order a model writes them, and their blocks.
# `reasoning_content` is DeepSeek's name; vLLM and OpenRouter say `reasoning`.
TEXT_FIELDS: dict[str, Block] = {
    "reasoning_content": {"type": "reasoning"},
    "reasoning": {"type": "reasoning", "raw": True},
    "content": {"type": "text"},
    "refusal": {"type": "text", "refusal": True},
}

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def read(body: Json) -> Request:
    fields = Fields(body, "request")
    call = requests.model_and_stream(fields)
    messages = [_message(message) for message in fields.children("messages", required=True)]
    tools = [_tool(tool) for tool in fields.children("tools")]
    # The older spelling of `tools`; it must not reach the config, where descriptions are kept as text.
    tools += [
        f.onto({**requests.tool(f, "parameters"), "legacy": True}) for f in fields.children("functions")
    ]
    return requests.assemble(call, fields, messages, tools, {"role": "system"})


def _message(message: Fields) -> JsonObject:
    role = requests.role_of(message, _ROLES)
    if role == "assistant":
        return message.onto({"role": role, "content": _assistant_blocks(message)})
    found: JsonObject = {"role": role, "content": requests.content(message, "content", _part, ("string",))}
    if role == "tool":
        found["toolCallId"] = message.need("tool_call_id", str)
    elif role == "function":
        found |= {"role": "tool", "toolCallId": message.need("name", str)}
        message.rest["role"] = role
    return message.onto(found)


def _assistant_blocks(message: Fields) -> list[Block]:
    blocks: list[Block] = []
    for key, shape in TEXT_FIELDS.items():
        if key == "content":
            blocks += requests.content(message, key, _part, ("string", "null"))
        elif text_at(message.rest, key):
            blocks.append({**shape, "text": message.need(key, str)})
    return blocks + [_call(call) for call in message.children("tool_calls")]


def _part(part: Fields) -> Block:
    kind = part.rest.get("type")
    if kind == "text":
        del part.rest["type"]
    if kind in ("text", "refusal"):
        return part.onto({"type": "text", "text": part.need(kind, str)})
    return (
        requests.inline(part, ("image_url", "url"))
        or requests.inline(part, ("file", "file_data"))
        or requests.inline(
            part, ("input_audio", "data"), f"audio/{text_at(part.rest, 'input_audio', 'format')}"
        )
        or opaque(NAME, part.rest)
    )


def _call(call: Fields) -> Block:
    custom = call.rest.get("type") == "custom"
    kind, key = call_keys(custom)
    call.expect("type", kind)
    inner = call.child(kind)
    block = {
        "type": "tool-call",
        "id": call.need("id", str),
        "name": inner.need("name", str),
        "arguments": inner.need(key, str),
    }
    call.keep(kind, inner)
    return call.onto({**block, "custom": True} if custom else block)


def call_keys(custom: object) -> tuple[str, str]:
    """The key of a call's details, and the key of the arguments in those."""
    return ("custom", "input") if custom else ("function", "arguments")


def _tool(tool: Fields) -> JsonObject:
    kind = text_at(tool.rest, "type") or "function"
    if kind not in ("function", "custom"):
        return tool.onto(requests.tool(tool, "parameters", kind))
    tool.expect("type", "function")
    inner = tool.child(kind)
    found = requests.tool(inner, "parameters")
    tool.keep(kind, inner)
    return tool.onto(found)
