"""A small MCP server on stdio: it looks words up in a glossary."""

import json
import sys

GLOSSARY = {
    "fixture": "A stored session log.",
    "pin": "The scenario that holds a prompt for its class.",
}
TOOLS = [
    {
        "name": "define",
        "description": "Give the project's meaning of a word.",
        "inputSchema": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
    }
]


def define(word: str) -> dict[str, object]:
    text = GLOSSARY.get(word.lower(), f"The glossary has no entry for {word}.")
    return {"content": [{"type": "text", "text": text}], "isError": word.lower() not in GLOSSARY}


for line in sys.stdin:
    request = json.loads(line)
    answer: dict[str, object]
    match request:
        case {"method": "initialize"}:
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "glossary", "version": "1.0.0"}}
            answer = {"result": {"protocolVersion": "2025-06-18", **about}}
        case {"method": "tools/list"}:
            answer = {"result": {"tools": TOOLS}}
        case {"method": "tools/call", "params": {"name": "define", "arguments": {"word": str(word)}}}:
            answer = {"result": define(word)}
        case {"method": "ping"}:
            answer = {"result": {}}
        case _:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
