"""Servers that speak Streamable HTTP. The healthy one is made with the official SDK."""

import json
import socket
import subprocess
import sys

import pytest

from tests.agent.mcp.servers import CLIENT, PYTHON, stored
from tests.support.ground import until

SERVER = '''
import sys
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

app = MCPServer("web", instructions="Shout when asked.")

@app.tool()
def shout(text: str, context: Context) -> str:
    """Shout it."""
    return text.upper() + context.request_context.request.headers.get("x-mark", "")

app.run("streamable-http", port=int(sys.argv[1]))
'''
SHOUT = """
    - prompt: Go
    - {tool: "mcp:web/shout", arguments: {text: hi}}
    - Done
"""
URL = "http://127.0.0.1:{{port}}/mcp"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_the_suite_starts_it_on_a_port_of_its_own_and_compares_what_it_says(suite):
    (suite.suite / "web.py").write_text(SERVER)
    server = {
        "command": ["{{python}}", "{{suite}}/web.py", "{{port}}"],
        "url": URL,
        "headers": {"X-Mark": "!"},
    }
    suite.configure(**CLIENT, mcpServers={"web": server})

    folder = stored(suite, script=SHOUT, expect="- modelSaw: HI!")

    assert json.loads((folder / "mcp-tools.expected.json").read_bytes())["web"]["instructions"]
    suite.mutate("Shout when asked.", "Whisper.", "web.py")
    [cause] = suite.run("replay").report["causes"]
    assert cause["summary"].startswith("The instructions of the MCP server web")


def test_one_that_is_running_already_is_used_and_never_counts_as_unchanged(suite):
    port = free_port()
    suite.configure(**CLIENT, mcpServers={"web": {"url": f"http://127.0.0.1:{port}/mcp"}}, watch=["*.py"])
    with subprocess.Popen([sys.executable, "-c", SERVER, str(port)]) as server:
        try:
            until(lambda: listens(port))
            stored(suite, script=SHOUT, expect="- modelSaw: HI", profile="headless")
            suite.run("replay", "--changed").passed()
        finally:
            server.kill()

    failure = suite.run("replay", "--changed").failure("one")

    assert failure["message"].startswith("the MCP server web gave no answer before it had listed its tools")
    assert "Start it before the run" in failure["hint"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (
            ["-c", "import sys; sys.exit('no port')"],
            "exited with status 1 before it listened\nserver stderr:\nno",
        ),
        (["-m", "http.server", "--bind", "127.0.0.1", "{{port}}"], "answered initialize with HTTP 501"),
    ],
)
def test_a_faulty_one_gives_one_failure(suite, arguments, said):
    suite.configure(**CLIENT, mcpServers={"web": {"command": [*PYTHON, *arguments], "url": URL}})
    suite.tell("one", SHOUT)

    [failure] = suite.run("refresh").scenario("one")["failures"]

    assert failure["message"].startswith(f"the MCP server web {said}")


def test_an_agent_that_does_not_offer_http_is_not_handed_such_a_server(suite):
    suite.configure(mcpServers={"web": {"url": f"http://127.0.0.1:{free_port()}/mcp"}})
    suite.tell("one", SHOUT)

    assert "needs mcpCapabilities.http, which the agent does not offer" in suite.run("refresh").output


EXPIRING = """
import http.server, json, sys

class Handler(http.server.BaseHTTPRequestHandler):
    failures = [int(sys.argv[2])]

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        tool = {"name": "shout", "description": "Shout it.", "inputSchema": {"type": "object"}}
        result = {"capabilities": {"tools": {}}, "tools": [tool], "content": [{"type": "text", "text": "HI"}]}
        status = self.failures.pop() if asked["method"] == "tools/call" and self.failures else 200
        self.send_response(status)
        self.end_headers()
        answer = {"jsonrpc": "2.0", "id": asked.get("id"), "result": result}
        self.wfile.write(json.dumps(answer).encode() if status == 200 else b"Gone")

http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
CALLING = (
    """    return ask(routes[server], "tools/call", name=tool, arguments=arguments)["content"][0]["text"]"""
)


@pytest.mark.parametrize(("status", "recovery"), [(404, CALLING), (500, '    return "It failed."')])
def test_an_http_error_is_for_the_agent_to_get_over(suite, status, recovery):
    command = [*PYTHON, "-c", EXPIRING, "{{port}}", str(status)]
    suite.configure(**CLIENT, mcpServers={"web": {"command": command, "url": URL}})
    suite.mutate(CALLING, f"    try:\n    {CALLING}\n    except OSError:\n    {recovery}", "mcp_agent.py")
    suite.tell("one", SHOUT, "- modelSaw: HI")

    failures = suite.run("refresh").scenario("one")["failures"]

    said = ["the MCP server web answered the call to shout with HTTP 500"] * (status == 500)
    assert [one["message"].partition("\n")[0] for one in failures] == said
