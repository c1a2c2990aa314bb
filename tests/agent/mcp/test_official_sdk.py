"""The official SDK's client as the agent, before the stub and before the SDK's own server, in both eras."""

import json

from tests.agent.mcp.servers import CLIENT, stored
from tests.support.project import known

AGENT = """
import asyncio, json, os, sys
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import ElicitResult
sys.path.insert(0, os.path.dirname(__file__))
import agent

entry = json.load(open(sys.argv[1]))["mcpServers"]["notes"]

async def accept(context, params):
    return ElicitResult(action="accept", content={"name": "Ada"})

def connect(mode):
    return Client(entry.get("url") or StdioServerParameters(**entry), mode=mode, elicitation_callback=accept)

def plain(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)

%s

seen = asyncio.run(main())
agent.turn(None, sys.argv[2])
print(json.dumps(seen))
"""
OF_THE_STUB = """
async def tools(client):
    page = await client.list_tools(cache_mode="bypass")
    pages = [page]
    while page.next_cursor is not None:
        pages.append(page := await client.list_tools(cursor=page.next_cursor, cache_mode="bypass"))
    return [list(map(plain, one.tools)) for one in pages]

async def visit(mode):
    async def note(*report):
        seen["progress"] = report

    async with connect(mode) as client:
        seen = {"revision": client.protocol_version, "instructions": client.instructions, "calls": []}
        seen["pages"] = await tools(client)
        for _ in range(5):
            try:
                result = await client.call_tool("lookup", {"key": "a"}, progress_callback=note)
                texts = [part.text for part in result.content]
                seen["calls"].append([texts, result.is_error, result.structured_content])
            except MCPError as error:
                seen["calls"].append([error.code, error.message, error.data])
        seen["later"] = [tool["name"] for page in await tools(client) for tool in page]
        seen["resources"] = [one.name for one in (await client.list_resources()).resources]
        seen["read"] = (await client.read_resource("notes://a")).contents[0].text
        seen["prompt"] = (await client.get_prompt("sum-up")).messages[0].content.text
        return seen

async def main():
    return [await visit("legacy"), await visit("auto")]
"""
# Both clients number their requests alike, and the first call ends last.
AT_ONCE = """
async def main():
    async with connect("auto") as one, connect("auto") as two, connect("legacy") as old:
        for client in (one, two, old):
            await client.list_tools()
        await asyncio.gather(one.call_tool("wait"), two.call_tool("release"), old.call_tool("count"))
        return [client.protocol_version for client in (one, two, old)]
"""
SERVER = """
import asyncio, sys
from mcp.server import MCPServer

app, started, released = MCPServer("web"), asyncio.Event(), asyncio.Event()

@app.tool()
async def wait() -> str:
    started.set()
    await released.wait()
    return "waited"

@app.tool()
async def release() -> str:
    await started.wait()
    released.set()
    return "released"

@app.tool()
async def count() -> str:
    return "counted"

app.run("streamable-http", port=int(sys.argv[1]))
"""
LOOKUP = {"name": "lookup", "description": "Find a note.", "inputSchema": {"type": "object"}}
WHOLE = {
    **LOOKUP,
    "name": "whole",
    "title": "Everything",
    "outputSchema": {"type": "object"},
    "annotations": {"readOnlyHint": True},
    "icons": [{"src": "notes://icon"}],
    "_meta": {"team": "docs"},
}
QUESTION = {
    "method": "elicitation/create",
    "params": {
        "message": "Who?",
        "requestedSchema": {"type": "object", "properties": {"name": {"type": "string"}}},
    },
}
PROGRESS = {"method": "notifications/progress", "params": {"progress": 1, "total": 2, "message": "Half"}}
ANSWERS = [
    {"text": "plain", "sends": [PROGRESS]},
    {"text": "broken", "isError": True},
    {"result": {"content": [], "structuredContent": {"n": 1}}},
    {"error": {"code": -32602, "message": "Bad key", "data": [1]}},
]


def run(suite, program, server, expect=None):
    (suite.suite / "sdk.py").write_text(AGENT % program)
    command = ["{{python}}", "-B", "{{suite}}/sdk.py"]
    suite.configure(
        **{**CLIENT, "command": command}, **known("mcp-tool-offered"), mcpServers={"notes": server}
    )
    folder = stored(suite, script="- prompt: Go\n- Done", expect=expect, profile="headless")
    printed = "".join(json.loads((folder / "output.expected.json").read_bytes())["stdout"])
    return json.loads(printed), json.loads((folder / "mcp-calls.expected.json").read_bytes())["notes"][
        "tools/call"
    ]


def test_it_reads_all_that_the_stub_can_say(suite):
    asking = {"result": {"resultType": "input_required", "inputRequests": {"who": QUESTION}}}
    answers = [*ANSWERS, {"text": "asked", "sends": [QUESTION]}, *ANSWERS, asking, "asked"]
    stub = {
        "tools": [{**LOOKUP, "answers": answers}, WHOLE, {"name": "added", "after": "lookup"}],
        "pageSize": 1,
        "instructions": "Look first.",
        "resources": [{"uri": "notes://a", "name": "a", "text": "A note."}],
        "prompts": [
            {"name": "sum-up", "messages": [{"role": "user", "content": {"type": "text", "text": "Sum up."}}]}
        ],
    }

    (old, new), calls = run(
        suite,
        OF_THE_STUB,
        stub,
        "- mcpNotification: {server: notes, method: progress, matches: Half, times: 2}",
    )

    assert (old.pop("revision"), new.pop("revision")) == ("2025-11-25", "2026-07-28")
    assert old.pop("pages") == new.pop("pages")[:2] == [[LOOKUP], [WHOLE]]
    assert (
        old
        == new
        == {
            "instructions": "Look first.",
            "progress": [1, 2, "Half"],
            "calls": [
                [["plain"], False, None],
                [["broken"], True, None],
                [[], False, {"n": 1}],
                [-32602, "Bad key", [1]],
                [["asked"], False, None],
            ],
            "later": ["lookup", "whole", "added"],
            "resources": ["a"],
            "read": "A note.",
            "prompt": "Sum up.",
        }
    )
    assert calls["lookup"][-1]["inputResponses"] == {"who": {"action": "accept", "content": {"name": "Ada"}}}


def test_each_result_is_stored_under_its_own_call_when_clients_have_no_session(suite):
    (suite.suite / "web.py").write_text(SERVER)
    server = {
        "command": ["{{python}}", "{{suite}}/web.py", "{{port}}"],
        "url": "http://127.0.0.1:{{port}}/mcp",
    }

    revisions, calls = run(suite, AT_ONCE, server)

    assert revisions == ["2026-07-28", "2026-07-28", "2025-11-25"]
    texts = {tool: call["result"]["content"][0]["text"] for tool, [call] in calls.items()}
    assert texts == {"wait": "waited", "release": "released", "count": "counted"}
