"""An MCP server on stdio with a tool for each feature. One tool tells what the client has asked of it."""

import base64
import json
import sys

import msgspec

from snapshot.agent.mcp.stub import Connection, Stub
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.suite.servers import McpServer

_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
_WAV = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQIAAACAgA=="
_BLOB = base64.b64encode(bytes(range(64))).decode()
_STRUCTURE = {"shelf": "north gallery", "books": 412}
_RESERVED = "io.modelcontextprotocol/"
REPORT = "report"


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _result(*content: JsonObject, **more: Json) -> JsonObject:
    return {"result": {"content": list(content), **more}}


def _resource(name: str, media_type: str, **body: str) -> JsonObject:
    return _result(
        {"type": "resource", "resource": {"uri": f"shelf://{name}", "mimeType": media_type, **body}}
    )


ANSWERS = {
    "text": _result(_text("The shelf holds forty books.")),
    "image": _result({"type": "image", "mimeType": "image/png", "data": _PNG}),
    "audio": _result({"type": "audio", "mimeType": "audio/wav", "data": _WAV}),
    "link": _result({"type": "resource_link", "uri": "shelf://catalogue", "name": "catalogue"}),
    "text_resource": _resource("rules", "text/plain", text="Return each book within a month."),
    "binary_resource": _resource("seal", "application/octet-stream", blob=_BLOB),
    "structure": _result(structuredContent=_STRUCTURE),
    "structure_and_text": _result(_text("Most of them are lent out."), structuredContent=_STRUCTURE),
    "failure": _result(_text("That book is not on the shelf."), isError=True),
    "protocol_error": {"error": {"code": -32603, "message": "The catalogue is locked."}},
    "long_text": _result(_text("".join(f"Book {n:05} stands in row {n % 97:02}.\n" for n in range(6667)))),
}
_SCHEMA = {
    "type": "object",
    "properties": {
        "row": {"type": "integer", "minimum": 3, "maximum": 97, "default": 41},
        "code": {"type": "string", "pattern": "^[A-Z]{4}$"},
        "reader": {"$ref": "#/$defs/reader"},
    },
    "$defs": {"reader": {"type": "object", "properties": {"card": {"type": "string"}}}},
}
TOOLS = [
    *({"name": name, "description": f"Gives a {name}.", "answers": [one]} for name, one in ANSWERS.items()),
    {"name": "long_description", "description": " ".join(f"Rule {n} applies." for n in range(300))},
    {"name": "constraints", "description": "Finds a book.", "inputSchema": _SCHEMA},
    {"name": REPORT, "description": "Tells what the client asked."},
    {"name": "second_page", "description": "Is on the second page."},
]
CONFIG = {
    "instructions": "Look in the catalogue before you lend a book.",
    "tools": [*TOOLS, {"name": "added_later", "description": "Is listed after a call.", "after": "text"}],
    "pageSize": len(TOOLS) - 1,
    "resources": [{"uri": "shelf://catalogue", "name": "catalogue", "text": "Forty books."}],
    "prompts": [{"name": "lend", "messages": [{"role": "user", "content": _text("Lend me a book.")}]}],
}


def _seen(requests: list[JsonObject]) -> JsonObject:
    """The last request is the call that asks for this."""
    opening = next((one["params"] for one in requests if one.get("method") == "initialize"), None)
    meta = dig(requests[-1], "params", "_meta") or {}
    return {
        "revision": meta.get(f"{_RESERVED}protocolVersion") or dig(opening, "protocolVersion"),
        "capabilities": sorted(
            meta.get(f"{_RESERVED}clientCapabilities") or dig(opening, "capabilities") or ()
        ),
        "methods": sorted({one["method"] for one in requests if "method" in one}),
        "progress": "progressToken" in meta,
    }


def main() -> None:
    connection, requests = Connection(Stub("shelf", msgspec.convert(CONFIG, McpServer))), []
    for message in map(json.loads, sys.stdin):
        requests.append(message)
        if dig(message, "params", "name") == REPORT:
            outcome = _result(_text(json.dumps(_seen(requests))), resultType="complete")
            said = [{"jsonrpc": "2.0", "id": message["id"], **outcome}]
        else:
            said = list(connection.take(message))
        sys.stdout.writelines(json.dumps(one) + "\n" for one in said)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
