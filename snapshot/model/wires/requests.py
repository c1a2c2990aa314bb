"""What the request readers share.

The rule is that two bodies that differ give requests that differ. Where a provider allows several spellings
of one thing, the usual one leaves no trace, and any other is named under `extra`, at the key that held it.
"""

import base64
import re
from collections.abc import Callable
from itertools import groupby, takewhile
from typing import NamedTuple
from urllib.parse import unquote

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject
from snapshot.formats.chunks import Block
from snapshot.formats.messages import attachment_id
from snapshot.formats.model_request import ModelRequest
from snapshot.model.wires.fields import ABSENT, Fields, malformed, object_at

PROMPT_ROLES = ("system", "developer")

# Results and the user text around them usually share a message, so a break between them is marked.
_BREAKS = {("tool", "tool"), ("tool", "user"), ("user", "tool")}
_DATA_URL = re.compile(r"data:([^,]*);base64,(.*)", re.DOTALL)
# As Azure, Vertex and others spell it.
_MODEL_IN_PATH = re.compile(r"/(?:deployments|engines|models?|endpoints)/([^/:]+)")


def content(
    owner: Fields, key: str, read_part: Callable[[Fields], Block], usual: tuple[str, ...]
) -> list[Block]:
    """The blocks of a field that holds a string or parts. The `usual` forms must give different blocks."""
    value = owner.rest.get(key)
    if isinstance(value, list):
        form, blocks = "parts", [read_part(part) for part in owner.children(key, required=True)]
    elif isinstance(value, str):
        form, blocks = ("string", [{"type": "text", "text": value}]) if value else ("empty", [])
    elif value is None:
        form, blocks = "null" if key in owner.rest else ABSENT, []
    else:
        raise malformed(f"{owner.where}.{key}", "must be a string or an array")
    owner.rest.pop(key, None)
    if form not in usual:
        owner.rest[key] = form
    return blocks


def role_of(message: Fields, roles: tuple[str, ...]) -> str:
    role = message.need("role", str)
    if role not in roles:
        raise malformed(f"{message.where}.role", f"must be one of {', '.join(roles)}")
    return role


def attachment(media_type: str, encoded: str) -> JsonObject:
    """What stands in for inline bytes: their digest, type and size."""
    data, encoding = _decode(encoded)
    found = {"attachmentId": attachment_id(data), "mediaType": media_type, "bytes": len(data)}
    return found if encoding == "base64" else {**found, "encoding": encoding}


def _decode(encoded: str) -> tuple[bytes, str]:
    raw = encoded.encode("utf-8", "surrogatepass")
    for encoding, alphabet in (("base64", b"+/"), ("base64url", b"-_")):
        try:
            data = base64.b64decode(raw, alphabet, validate=True)
        except ValueError:
            continue
        if base64.b64encode(data, alphabet) == raw:
            return data, encoding
    return raw, "text"


def inline(part: Fields, path: tuple[str, ...], media_type: str = "") -> Block | None:
    """The image or file block of a part that has bytes at `path`: a data URL, or base64 of `media_type`."""
    encoded = jsonio.dig(part.rest, *path)
    if not isinstance(encoded, str):
        return None
    if not media_type:
        url = _DATA_URL.fullmatch(encoded)
        if url is None:
            return None
        media_type, encoded = url.groups()
    part.rest = _without(part.rest, path)
    kind = "image" if media_type.startswith("image/") else "file"
    return part.onto({"type": kind, "attachment": attachment(media_type, encoded)})


def _without(value: JsonObject, path: tuple[str, ...]) -> JsonObject:
    """The key stays, as a null, because it tells where the bytes were."""
    return {**value, path[0]: _without(value[path[0]], path[1:]) if path[1:] else None}


def tool(declared: Fields, schema_key: str, fallback_name: str = "") -> JsonObject:
    """The neutral fields of a tool. A provider's built-in tools have only a type to be named by."""
    if fallback_name and "name" not in declared.rest:
        found: JsonObject = {"name": fallback_name}
        declared.rest["name"] = ABSENT
    else:
        found = {"name": declared.need("name", str)}
    for neutral, key, kind in (("description", "description", str), ("parameters", schema_key, dict)):
        if isinstance(declared.rest.get(key), kind):
            found[neutral] = declared.rest.pop(key)
    return found


class Split(NamedTuple):
    """A message, with the tool messages that sit among its blocks lifted out."""

    parts: list[JsonObject]
    after_break: list[JsonObject]  # the same, as they are given after a break


def split_results(message: JsonObject) -> Split:
    parts: list[JsonObject] = []
    for are_results, run in groupby(message["content"], lambda block: "toolCallId" in block):
        members = list(run)
        parts += members if are_results else [{"role": message["role"], "content": members}]
    first, *others = parts or [{"role": message["role"], "content": []}]
    extra = object_at(message, "extra")
    marked = {**first, "extra": {**object_at(first, "extra"), "message": extra}}
    if extra:
        first = marked if first["role"] == "tool" else {**first, "extra": extra}
    return Split([first, *others], [marked, *others])


def flattened(messages: list[Split]) -> list[JsonObject]:
    flat: list[JsonObject] = []
    for parts, after_break in messages:
        flat += after_break if flat and (flat[-1]["role"], parts[0]["role"]) in _BREAKS else parts
    return flat


def prompt_field(body: Fields, key: str, read_part: Callable[[Fields], Block]) -> list[JsonObject]:
    """A system prompt that has a body field to itself, shaped as a message."""
    if body.rest.get(key) is None:
        return []
    holder = Fields({key: body.rest.pop(key)}, body.where)
    return [holder.onto({"field": key, "content": content(holder, key, read_part, ("string",))})]


def model_and_stream(body: Fields, path: str) -> tuple[str, bool]:
    stream = body.rest.get("stream")
    if not (stream is None or isinstance(stream, bool)):
        raise malformed(f"{body.where}.stream", "must be true or false")
    if stream:
        del body.rest["stream"]
    if "model" not in body.rest:  # the path names it, or the server has only one
        add_config(body, "modelField", ABSENT)
        return unquote(next(iter(_MODEL_IN_PATH.findall(path)), "")), bool(stream)
    return body.need("model", str), bool(stream)


def assemble(
    call: tuple[str, bool],
    body: Fields,
    messages: list[JsonObject],
    tools: list[JsonObject],
    plain_prompt: JsonObject,
) -> ModelRequest:
    """Move the leading prompt messages to `system`. Unless it is `plain_prompt`, their layout is config."""
    prompts = list(takewhile(lambda message: message.get("role", "system") in PROMPT_ROLES, messages))
    texts = [block["text"] for prompt in prompts for block in prompt["content"] if block["type"] == "text"]
    layout = _layout(prompts, len(texts))
    if layout not in ([], [{**plain_prompt, "content": [{"type": "text"}]}]):
        add_config(body, "systemLayout", layout)
    system = "\n\n".join(texts) if prompts else None
    return ModelRequest(*call, system, messages[len(prompts) :], tools, body.rest)


def _layout(prompts: list[JsonObject], texts: int) -> list[JsonObject]:
    """The prompts without their text. Cuts are given in lines, since lengths vary with paths and dates."""
    layout = []
    for prompt in prompts:
        blocks = [dict(block) for block in prompt["content"]]
        for block in (block for block in blocks if block["type"] == "text"):
            lines, texts = block.pop("text").count("\n") + 1, texts - 1
            if texts:
                block["lines"] = lines
        layout.append({**prompt, "content": blocks})
    return layout


def add_config(body: Fields, key: str, value: Json) -> None:
    if key in body.rest:
        raise malformed(f"{body.where}.{key}", "is not a field of this API")
    body.rest[key] = value
