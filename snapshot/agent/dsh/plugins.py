"""The rows of dsh's patch that give it a model and MCP servers where no protocol does."""

from snapshot.agent.drivers.context import DriverContext
from snapshot.base.jsonio import JsonObject


def rows(context: DriverContext) -> JsonObject:
    composition = context.scenario.composition
    clients = [_client(name, entry) for name, entry in context.servers.entries.items()]
    route = dict(composition.route) if composition.own_model else context.case.hints.route
    model = {"agent-default-model": {"config": route}} if route else {}
    return model | ({"": {"insert": clients}} if clients else {})


def _client(name: str, entry: JsonObject) -> JsonObject:
    config = {key: value for key, value in entry.items() if key != "type"}
    config |= {"serverName": name, "transport": "streamable-http" if "url" in entry else "stdio"}
    return {"id": f"mcp-{name}", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
