"""The system prompt and tool schemas: reading them from a log, and leaving tokens in their place."""

from snapshot.base.jsonio import Json, JsonObject, dig, objects, replace_at
from snapshot.session.log import Log

SYSTEM = "{{system}}"
TOOLS = "{{tools}}"


def hide_prompt(event: JsonObject, version: int) -> JsonObject:
    if event["type"] == "system/message":
        event = replace_at(event, ["data", "message", "content", "0", "text"], lambda _: SYSTEM)
    elif event["type"] == "request/header" and version < 3:
        event = replace_at(event, ["data", "header", "system"], lambda _: SYSTEM)
    return event


def hide_tools(event: JsonObject, keep_names: bool) -> JsonObject:
    def hidden(tools: Json) -> Json:
        if keep_names and isinstance(tools, list):
            return [tool.get("name") if isinstance(tool, dict) else tool for tool in tools]
        return TOOLS

    if event["type"] == "request/header":
        event = replace_at(event, ["data", "header", "tools"], hidden)
    return event


def keeps_tool_names(log: Log) -> bool:
    """A `developer/message` adds and removes tools by name, so the names stay beside it."""
    return any(event["type"] == "developer/message" for event in log.events)


def without_prompts(log: Log) -> Log:
    return Log(log.header, [hide_prompt(event, log.version) for event in log.events], log.lines)


def without_tools(log: Log) -> Log:
    keep_names = keeps_tool_names(log)
    return Log(log.header, [hide_tools(event, keep_names) for event in log.events], log.lines)


def requests(log: Log) -> list[JsonObject]:
    """The `data` of each `request/header`: `{header, reason}`."""
    return objects(log.data("request/header"))


def pinned_requests(log: Log) -> list[JsonObject]:
    """Those that a pin counts: a `series` only repeats the one before."""
    return [request for request in requests(log) if request.get("reason") != "series"]


def prompts(log: Log) -> list[str]:
    """Each system prompt in order; the empty string stands for none."""
    if log.version < 3:
        return [str(dig(request, "header", "system") or "") for request in pinned_requests(log)]
    return [str(dig(data, "message", "content", 0, "text") or "") for data in log.data("system/message")]


def prompt_comes_first(log: Log) -> bool:
    kinds = (event["type"] for event in log.events if event["type"] in ("system/message", "request/header"))
    return log.version < 3 or next(kinds, "") != "request/header"
