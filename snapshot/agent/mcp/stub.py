"""A server made from `suite.yml`: what it declares, and answers that must each be used once."""

from collections.abc import Generator, Iterator
from itertools import count
from typing import TypeAlias

import msgspec

from snapshot.base import jsonio
from snapshot.base.errors import ServerError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps
from snapshot.base.shapes import suggestion
from snapshot.base.text import clip, counted
from snapshot.suite.servers import McpServer
from snapshot.suite.stubs import HANDSHAKE_REVISIONS

_WHERE = "`returns` beside the call in script.yml, or `answers` in suite.yml"
_RESERVED = "io.modelcontextprotocol/"
_NOT_FOUND, _INVALID_PARAMS, _UNSUPPORTED_REVISION = -32601, -32602, -32022
_CONTENTS = ("uri", "mimeType", "text", "blob")

_Serving: TypeAlias = Generator[JsonObject, None, JsonObject]  # what it sends first, and then its outcome


class Stub:
    """It serves every connection of a scenario, so an answer is used once however often it is started."""

    def __init__(self, name: str, config: McpServer) -> None:
        self.config, self.about = config, {"name": name, "version": "1"}
        self._left = {tool.name: list(tool.answers) for tool in config.tools or ()}
        self._called = {""}

    @property
    def tools(self) -> list[JsonObject]:
        listed = (msgspec.to_builtins(one) for one in self.config.tools or () if one.after in self._called)
        return [_without(one, "answers", "after") for one in jsonio.loads(jsonio.encode(list(listed)))]

    @property
    def offer(self) -> JsonObject:
        config = self.config
        answers = (answer for tool in config.tools or () for answer in tool.answers)
        logs = any(one["method"] == "notifications/message" for a in answers for one in dig(a, "sends") or ())
        optional = {"resources": config.resources, "prompts": config.prompts, "logging": logs}
        tools = {"listChanged": True} if any(tool.after for tool in config.tools or ()) else {}
        capabilities = {"tools": tools, **{name: {} for name, given in optional.items() if given}}
        return _without({"capabilities": capabilities, "instructions": config.instructions or None})

    def take(self, tool: str, arguments: Json) -> Json:
        """Raises ServerError for a call that it has no answer to."""
        if tool not in self._left:
            hint = suggestion(tool, self._left) or "Add it to the stub's `tools`."
            raise ServerError(f"got a call to {clip(tool, 80)}, which it does not declare", hint)
        left = self._left[tool]
        self._called.add(tool)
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


class Connection:
    """One client of a stub. From revision 2026-07-28 on, each request names its revision, and none opens."""

    def __init__(self, stub: Stub) -> None:
        self._stub, self._ids = stub, count(1)
        self._handshakes = [one for one in HANDSHAKE_REVISIONS if one in stub.config.revisions]
        self._later = [one for one in stub.config.revisions if one not in HANDSHAKE_REVISIONS]
        self._waiting: dict[str, Iterator[JsonObject]] = {}  # by the id of the stub's own request
        self._listeners: list[Json] = []  # the ids of the subscriptions to its list of tools

    def take(self, message: JsonObject) -> Iterator[JsonObject]:
        """What it says upon that message. Raises ServerError for a call that it has no answer to."""
        if "id" not in message:
            return
        rest = (
            self._serve(message) if "method" in message else self._waiting.pop(dumps(message["id"]), iter(()))
        )
        for said in rest:
            yield {"jsonrpc": "2.0", **said}
            if "method" in said and "id" in said:
                self._waiting[dumps(said["id"])] = rest
                return

    def _serve(self, request: JsonObject) -> Iterator[JsonObject]:
        id, method, params = request["id"], request["method"], request.get("params")
        revision = dig(params, "_meta", f"{_RESERVED}protocolVersion") if self._later else None
        if method == "initialize" and self._handshakes:
            asked = dig(params, "protocolVersion")
            chosen = {"protocolVersion": asked if asked in self._handshakes else self._handshakes[-1]}
            yield {"id": id, "result": {**chosen, **self._stub.offer, "serverInfo": self._stub.about}}
        elif method == "initialize" or revision not in (None, *self._later):
            data = {"supported": self._later, "requested": revision or dig(params, "protocolVersion")}
            yield {"id": id, **_error(_UNSUPPORTED_REVISION, "Unsupported protocol version", data)}
        elif method == "subscriptions/listen" and revision:
            yield self._listen(id, dig(params, "notifications", "toolsListChanged"))
        else:
            outcome = yield from self._outcome(method, params, bool(revision))
            yield {"id": id, **(self._stamped(method, outcome) if revision else outcome)}

    def _listen(self, id: Json, to_tools: Json) -> JsonObject:
        """The request stays open."""
        self._listeners += [id] * bool(to_tools)
        params = {"notifications": {"toolsListChanged": True} if to_tools else {}, **_subscription(id)}
        return {"method": "notifications/subscriptions/acknowledged", "params": params}

    def _stamped(self, method: str, outcome: JsonObject) -> JsonObject:
        if "result" not in outcome:
            return outcome
        result = outcome["result"]
        caching = {} if method in ("tools/call", "prompts/get") else {"ttlMs": 0, "cacheScope": "private"}
        meta = {f"{_RESERVED}serverInfo": self._stub.about, **(dig(result, "_meta") or {})}
        return {"result": {"resultType": "complete", **caching, **result, "_meta": meta}}

    def _outcome(self, method: Json, params: Json, is_later: bool) -> _Serving:
        stub, config = self._stub, self._stub.config
        match method:
            case "tools/call":
                return (yield from self._call(params, is_later))
            case "server/discover" if is_later:
                return {"result": {"supportedVersions": self._later, **stub.offer}}
            case "ping" | "logging/setLevel" if not is_later:
                return {"result": {}}
            case "tools/list":
                return self._page("tools", stub.tools, params)
            case "resources/list" if config.resources:
                listed = [_without(one, "text", "blob") for one in config.resources if "uri" in one]
                return self._page("resources", listed, params)
            case "resources/templates/list" if config.resources:
                return self._page(
                    "resourceTemplates", [o for o in config.resources if "uri" not in o], params
                )
            case "resources/read" if config.resources:
                named = [one for one in config.resources if one.get("uri", "") == dig(params, "uri")]
                contents = [{key: one[key] for key in _CONTENTS if key in one} for one in named]
                return (
                    {"result": {"contents": contents}}
                    if named
                    else _error(_INVALID_PARAMS, "No such resource")
                )
            case "prompts/list" if config.prompts:
                return self._page("prompts", [_without(one, "messages") for one in config.prompts], params)
            case "prompts/get" if config.prompts:
                named = [one for one in config.prompts if one["name"] == dig(params, "name")]
                return (
                    {"result": {"messages": named[0]["messages"]}}
                    if named
                    else _error(_INVALID_PARAMS, "No such prompt")
                )
        return _error(_NOT_FOUND, "Method not found")

    def _page(self, name: str, entries: list[JsonObject], params: Json) -> JsonObject:
        size, cursor = self._stub.config.page_size or len(entries) + 1, dig(params, "cursor")
        starts = {str(start) if start else None: start for start in range(0, max(len(entries), 1), size)}
        if not isinstance(cursor, str | None) or cursor not in starts:
            return _error(_INVALID_PARAMS, "Invalid cursor")
        end = starts[cursor] + size
        return {
            "result": {
                name: entries[starts[cursor] : end],
                **({"nextCursor": str(end)} if entries[end:] else {}),
            }
        }

    def _call(self, params: Json, is_later: bool) -> _Serving:
        before, token = self._stub.tools, dig(params, "_meta", "progressToken")
        answer = self._stub.take(str(dig(params, "name")), dig(params, "arguments") or {})
        for sent in dig(answer, "sends") or ():
            if not sent["method"].startswith("notifications/"):
                yield {"id": f"stub-{next(self._ids)}", **sent}
            elif sent["method"] != "notifications/progress":
                yield sent
            elif token is not None:  # progress is only for a client that asks
                yield {**sent, "params": {**sent.get("params", {}), "progressToken": token}}
        if self._stub.tools != before:
            for tag in map(_subscription, self._listeners) if is_later else [{}]:
                yield {"method": "notifications/tools/list_changed", "params": tag}
        return _spelled(answer)


def _without(entry: JsonObject, *keys: str) -> JsonObject:
    """Also without what is not set."""
    return {key: value for key, value in entry.items() if key not in keys and value is not None}


def _subscription(id: Json) -> JsonObject:
    return {"_meta": {f"{_RESERVED}subscriptionId": id}}


def _error(code: int, message: str, data: Json = None) -> JsonObject:
    return {"error": _without({"code": code, "message": message, "data": data})}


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
