"""The test agent as a client of MCP servers. With $HIDE_TOOLS, it tells the model nothing of them."""

import itertools
import json
import os
import subprocess
import sys
import urllib.request

sys.path.insert(0, os.path.dirname(__file__))
import agent

ids = itertools.count()
routes = {}
plain_answer, plain_use = agent.answer, agent.use


def as_table(pairs):
    return pairs if isinstance(pairs, dict) else {pair["name"]: pair["value"] for pair in pairs}


def over_stdio(entry):
    command, env = [entry["command"], *entry["args"]], {**os.environ, **as_table(entry["env"])}
    server = subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def exchange(message):
        server.stdin.write(json.dumps(message).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline()) if "id" in message else None

    return exchange


def over_http(entry):
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    headers |= as_table(entry["headers"])

    def exchange(message):
        request = urllib.request.Request(entry["url"], json.dumps(message).encode(), headers)
        with urllib.request.urlopen(request) as response:
            if session := response.headers["mcp-session-id"]:
                headers["mcp-session-id"] = session
            body = response.read().decode()
        return json.loads(body.rpartition("data: ")[2]) if "id" in message else None

    return exchange


def ask(exchange, method, **params):
    answer = exchange({"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params})
    return answer.get("result") or {"content": [{"text": answer["error"]["message"]}]}


def connect(name, entry):
    exchange = (over_http if "url" in entry else over_stdio)(entry)
    client = {"name": "test", "version": "1"}
    ask(exchange, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
    is_new, routes[name] = name not in routes, exchange
    for tool in ask(exchange, "tools/list")["tools"]:
        about = {"description": tool["description"], "parameters": tool["inputSchema"]}
        if is_new and not os.environ.get("HIDE_TOOLS"):
            function = {"name": f"mcp__{name}__{tool['name']}", **about}
            agent.TOOLS.append({"type": "function", "function": function})


def answer(method, params):
    for entry in params.get("mcpServers", ()):
        connect(entry["name"], entry)
    return {"result": {}} if method in ("session/load", "session/resume") else plain_answer(method, params)


def use(session, call, name, arguments):
    if not name.startswith("mcp__"):
        return plain_use(session, call, name, arguments)
    _, server, tool = name.split("__")
    return ask(routes[server], "tools/call", name=tool, arguments=arguments)["content"][0]["text"]


agent.answer, agent.use = answer, use
agent.CAPABILITIES |= {"mcpCapabilities": {"http": True}, "sessionCapabilities": {"close": {}, "resume": {}}}
if sys.argv[2:]:
    with open(sys.argv[1], "rb") as file:
        for name, entry in json.load(file)["mcpServers"].items():
            connect(name, entry)
if sys.argv[1:]:
    print(agent.turn(None, sys.argv[-1]), flush=True)
else:
    agent.serve()
os._exit(0)
