"""Reading an Anthropic Messages request."""

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject
from snapshot.model.wires import requests
from snapshot.model.wires.fields import ABSENT, Fields, text_at
from snapshot.model.wires.replies import opaque
from snapshot.model.wires.wire import Request
from snapshot.session.chunks import Block

NAME = "messages"

_ROLES = ("user", "assistant", "system", "developer")


def read(body: Json) -> Request:
    fields = Fields(body, "request")
    call = requests.model_and_stream(fields)
    prompt = requests.prompt_field(fields, "system", read_block)
    messages = requests.split_results([_message(m) for m in fields.children("messages", required=True)])
    tools = [
        tool.onto(requests.tool(tool, "input_schema", text_at(tool.rest, "type")))
        for tool in fields.children("tools")
    ]
    return requests.assemble(call, fields, prompt + messages, tools, {"field": "system"})


def _message(message: Fields) -> JsonObject:
    role = requests.role_of(message, _ROLES)
    blocks = requests.content(message, "content", _user_part if role == "user" else read_block, ("parts",))
    return message.onto({"role": role, "content": blocks})


def _user_part(part: Fields) -> JsonObject:
    if part.rest.get("type") != "tool_result":
        return read_block(part)
    del part.rest["type"]
    result = {
        "role": "tool",
        "content": requests.content(part, "content", read_block, ("parts",)),
        "toolCallId": part.need("tool_use_id", str),
    }
    failed = {"isError": part.rest.pop("is_error")} if isinstance(part.rest.get("is_error"), bool) else {}
    return part.onto({**result, **failed})


def read_block(part: Fields) -> Block:
    """A content block. Replies are read by this too, so that an echoed block equals the served one."""
    kind = part.need("type", str)
    if kind == "text":
        return part.onto({"type": "text", "text": part.need("text", str)})
    if kind == "thinking":
        return _thinking(part)
    if kind == "tool_use":
        call = {"type": "tool-call", "id": part.need("id", str), "name": part.need("name", str)}
        return part.onto({**call, "arguments": jsonio.dumps(part.need("input", dict))})
    part.rest = {"type": kind, **part.rest}
    if text_at(part.rest, "source", "type") == "base64":
        media_type = text_at(part.rest, "source", "media_type") or "application/octet-stream"
        return requests.inline(part, ("source", "data"), media_type) or opaque(NAME, part.rest)
    return opaque(NAME, part.rest)


def _thinking(part: Fields) -> Block:
    block = {"type": "reasoning", "text": part.need("thinking", str)}
    if not isinstance(part.rest.get("signature"), str):
        part.rest.setdefault("signature", ABSENT)
    elif signature := part.rest.pop("signature"):
        block["signature"] = signature
    return part.onto(block)
