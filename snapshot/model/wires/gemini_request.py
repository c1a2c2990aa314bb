"""Reading a Gemini request."""

import re

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject
from snapshot.model.wires import requests
from snapshot.model.wires.fields import ABSENT, Fields, malformed, text_at
from snapshot.model.wires.replies import opaque
from snapshot.model.wires.wire import Request
from snapshot.session.chunks import Block

NAME = "gemini"

STREAM = ":streamGenerateContent"
METHODS = (":generateContent", STREAM)

_ROLES = {"user": "user", "model": "assistant", "function": "user", "tool": "user", "system": "system"}


def read(path: str, body: Json) -> Request:
    fields = Fields(body, "request")
    path = path.partition("?")[0]
    model = path.rpartition(":")[0].rpartition("/")[2]
    messages = requests.split_results([_message(m) for m in fields.children("contents", required=True)])
    tools = [tool for place, group in enumerate(fields.children("tools")) for tool in _tools(group, place)]
    call = model, path.endswith(STREAM)
    return requests.assemble(call, fields, _prompt(fields) + messages, tools, {"field": "systemInstruction"})


def _key(owner: Fields, *names: str) -> str:
    """Which of these fields the object has. The API takes each in snake case too."""
    spellings = [key for name in names for key in (name, re.sub("([A-Z])", r"_\1", name).lower())]
    return next((key for key in spellings if owner.rest.get(key) is not None), names[0])


def _prompt(body: Fields) -> list[JsonObject]:
    key = _key(body, "systemInstruction")
    if body.rest.get(key) is None:
        return []
    if isinstance(body.rest[key], str):
        return [{"field": key, "form": "string", "content": [{"type": "text", "text": body.need(key, str)}]}]
    prompt = body.child(key)
    prompt.expect("role", "user")
    return [prompt.onto({"field": key, "content": [read_part(part) for part in prompt.children("parts")]})]


def _message(message: Fields) -> JsonObject:
    spelled = message.rest.get("role") or "user"
    if not isinstance(spelled, str) or spelled not in _ROLES:
        raise malformed(f"{message.where}.role", "must be user or model")
    role = _ROLES[spelled]
    message.expect("role", "model" if role == "assistant" else role)
    blocks = [(_user_part if role == "user" else read_part)(part) for part in message.children("parts")]
    return message.onto({"role": role, "content": blocks})


def _user_part(part: Fields) -> JsonObject:
    if part.rest.get("functionResponse") is None:
        return read_part(part)
    result = part.child("functionResponse")
    blocks = _response(result) + [read_part(media) for media in result.children("parts")]
    found: JsonObject = {"role": "tool", "content": blocks, "toolCallId": result.take("id", str)}
    if result.rest.get("response") == "error":
        found["isError"] = True
    part.keep("functionResponse", result)
    return part.onto(found)


def _response(result: Fields) -> list[Block]:
    """A lone string is given as it is: written as JSON, the paths in it would be hard to recognise."""
    if result.rest.get("response") is None:
        result.rest.setdefault("response", ABSENT)
        return []
    response = result.need("response", dict)
    key = next((key for key in ("output", "error", "result") if response.keys() == {key}), "")
    if not isinstance(response.get(key), str) or not key:
        key = "json"
    if key != "output":
        result.rest["response"] = key
    return [{"type": "text", "text": jsonio.dumps(response) if key == "json" else response[key]}]


def read_part(part: Fields) -> Block:
    """A part. Replies are read by this too, so that an echoed block equals the served one."""
    if part.rest.get("functionCall") is not None:
        block = _call(part)
    elif part.rest.get("text") is not None:
        is_thought = part.rest.get("thought") is True and part.rest.pop("thought")
        block = {"type": "reasoning" if is_thought else "text", "text": part.need("text", str)}
    else:
        return _media(part)
    if signature := part.take("thoughtSignature", str):
        block["thoughtSignature"] = signature
    return part.onto(block)


def _call(part: Fields) -> Block:
    call = part.child("functionCall")
    block = {"type": "tool-call", "id": call.take("id", str), "name": call.need("name", str)}
    has_arguments = call.rest.setdefault("args", ABSENT) not in (None, ABSENT)
    arguments = call.need("args", dict) if has_arguments else {}
    part.keep("functionCall", call)
    return {**block, "arguments": jsonio.dumps(arguments)}


def _media(part: Fields) -> Block:
    key = _key(part, "inlineData")
    media_type = text_at(part.rest, key, "mimeType") or text_at(part.rest, key, "mime_type")
    block = requests.inline(part, (key, "data"), media_type or "application/octet-stream")
    return block or opaque(NAME, part.rest)


def _tools(group: Fields, place: int) -> list[JsonObject]:
    """The functions of one group, then its built-in tools, such as `googleSearch`."""
    key = _key(group, "functionDeclarations")
    origin: JsonObject = {"group": place} if place else {}
    spelling = {} if key == "functionDeclarations" else {"field": key}
    found = [{**_function(declared), **origin, **spelling} for declared in group.children(key)]
    if group.rest or not found:
        found.append({"name": next(iter(sorted(group.rest)), ""), "builtIn": group.rest, **origin})
    return found


def _function(declared: Fields) -> JsonObject:
    key = _key(declared, "parametersJsonSchema", "parameters")
    found = requests.tool(declared, key)
    if "parameters" in found and key != "parametersJsonSchema":
        found["schemaField"] = key
    return declared.onto(found)
