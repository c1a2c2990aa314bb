"""A server made from `suite.yml`: declared tools, and answers that must each be used once."""

from collections.abc import Sequence

from snapshot.base import jsonio
from snapshot.base.errors import ServerError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps
from snapshot.base.shapes import suggestion
from snapshot.base.text import clip, counted
from snapshot.suite.servers import StubTool

_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_WHERE = "`returns` beside the call in script.yml, or `answers` in suite.yml"


class Stub:
    """It serves every connection of a scenario, so an answer is used once however often it is started."""

    def __init__(self, name: str, tools: Sequence[StubTool]) -> None:
        self._name, self._tools = name, tools
        self._left = {tool.name: list(tool.answers) for tool in tools}

    def respond(self, request: JsonObject) -> JsonObject | None:
        """None for a notification. Raises ServerError for a call that it has no answer to."""
        if "id" not in request or "method" not in request:
            return None
        return {
            "jsonrpc": "2.0",
            "id": request["id"],
            **self._outcome(request["method"], request.get("params")),
        }

    def _outcome(self, method: Json, params: Json) -> JsonObject:
        match method:
            case "initialize":
                asked = dig(params, "protocolVersion")
                revision = asked if asked in _REVISIONS else _REVISIONS[-1]
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": self._name, "version": "1"}}
                return {"result": {"protocolVersion": revision, **about}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": list(map(_listed, self._tools))}}
            case "tools/call":
                return _spelled(self._take(str(dig(params, "name")), dig(params, "arguments") or {}))
        return {"error": {"code": -32601, "message": "Method not found"}}

    def _take(self, tool: str, arguments: Json) -> Json:
        if tool not in self._left:
            hint = suggestion(tool, self._left) or "Add it to the stub's `tools`."
            raise ServerError(f"got a call to {clip(tool, 80)}, which it does not declare", hint)
        left = self._left[tool]
        for index, answer in enumerate(left):
            if dig(answer, "arguments") is None or jsonio.same(answer["arguments"], arguments):
                return left.pop(index)
        wanted = f"The next answer is for {clip(dumps(left[0]['arguments']), 200)}. " if left else ""
        raise ServerError(
            f"has no answer left for {tool} with {clip(dumps(arguments), 200)}", f"{wanted}Add one: {_WHERE}."
        )

    def finish(self) -> None:
        for tool, left in ((tool, left) for tool, left in self._left.items() if left):
            raise ServerError(
                f"has {counted(len(left), 'unused answer')} for {tool}, the first of which is "
                f"{clip(dumps(left[0]), 200)}",
                f"The call did not reach it. If none should, remove the answer: {_WHERE}.",
            )


def _listed(tool: StubTool) -> JsonObject:
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}


def _spelled(answer: Json) -> JsonObject:
    answer = {"text": answer} if isinstance(answer, str) else answer
    if "text" not in answer:
        return {key: answer[key] for key in ("result", "error") if key in answer}
    return {
        "result": {
            "content": [{"type": "text", "text": answer["text"]}],
            "isError": bool(answer.get("isError")),
        }
    }
