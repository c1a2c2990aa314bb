"""Reading an OpenAI Responses request."""

from snapshot.base.jsonio import Json, JsonObject
from snapshot.model.wires import requests
from snapshot.model.wires.fields import Fields, object_at, text_at
from snapshot.model.wires.replies import opaque
from snapshot.model.wires.responses_items import NAME, item_type, read_item, read_media
from snapshot.model.wires.wire import Request
from snapshot.session.chunks import Block

_ROLES = ("system", "developer", "user", "assistant")


def read(body: Json) -> Request:
    fields = Fields(body, "request")
    call = requests.model_and_stream(fields)
    prompt = requests.prompt_field(fields, "instructions", _part)
    tools = _tools(fields.children("tools"), {})
    messages: list[JsonObject] = []
    announcements = []
    for place, item in enumerate(_items(fields)):
        kind = item_type(item.rest)
        # Tools declared in the middle of the input belong with the others, where descriptions are digested.
        if kind in ("additional_tools", "tool_search_output"):
            tools += _tools(item.children("tools"), {"input": place})
        if kind == "additional_tools":
            announcements.append({"input": place, "item": item.rest})
        else:
            _add_item(messages, item, kind)
    if announcements:
        requests.add_config(fields, "additionalTools", announcements)
    messages = [_with_spelling(message) for message in messages]
    return requests.assemble(call, fields, prompt + messages, tools, {"field": "instructions"})


def _items(body: Fields) -> list[Fields]:
    if not isinstance(body.rest.get("input"), str):
        return body.children("input")
    text, body.rest["input"] = body.rest["input"], "string"
    parts = [{"type": "input_text", "text": text}]
    return [Fields({"type": "message", "role": "user", "content": parts}, "request.input")]


def _add_item(messages: list[JsonObject], item: Fields, kind: str) -> None:
    if kind == "message" and item.rest.get("role") != "assistant":
        role = requests.role_of(item, _ROLES)
        item.expect("type", "message")
        blocks = requests.content(item, "content", _part, ("parts",))
        messages.append(item.onto({"role": role, "content": blocks}))
    elif kind.endswith("_output"):
        messages.append(_result(item, kind))
    else:
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": [], "items": []})
        blocks, spelling = read_item(item)
        messages[-1]["content"] += blocks
        messages[-1]["items"].append(spelling)


def _with_spelling(message: JsonObject) -> JsonObject:
    """How the items were spelled goes on the message, so that its blocks stay those of the reply."""
    items = message.pop("items", [])
    return {**message, "extra": {"items": items}} if any(items) else message


def _result(item: Fields, kind: str) -> JsonObject:
    item.expect("type", "function_call_output")
    is_plain = kind in ("function_call_output", "custom_tool_call_output")
    call_id = item.need("call_id", str) if is_plain else item.take("call_id", str)
    if object_at(item.rest, "output"):
        blocks = [read_media(item.child("output"))]
        item.rest["output"] = "object"
    elif is_plain or isinstance(item.rest.get("output"), str):
        blocks = requests.content(item, "output", _part, ("string",))
    else:
        return {"role": "tool", "content": [opaque(NAME, item.rest)], "toolCallId": call_id}
    return item.onto({"role": "tool", "content": blocks, "toolCallId": call_id})


def _part(part: Fields) -> Block:
    if part.rest.get("type") not in ("input_text", "output_text", "text"):
        return read_media(part)
    part.expect("type", "input_text")
    return part.onto({"type": "text", "text": part.need("text", str)})


def _tools(declared: list[Fields], origin: JsonObject) -> list[JsonObject]:
    """A namespace is listed itself, for its description, and then its members."""
    found = []
    for tool in declared:
        kind = text_at(tool.rest, "type")
        members = tool.children("tools") if kind == "namespace" else []
        tool.expect("type", "function")
        own = requests.tool(tool, "parameters", "" if kind == "function" else kind)
        namespace = ".".join(filter(None, (origin.get("namespace"), own["name"])))
        found += [tool.onto({**own, **origin}), *_tools(members, {**origin, "namespace": namespace})]
    return found
