"""What passed between an agent and one server, whatever the transport and the revision of MCP."""

from dataclasses import dataclass, field

from snapshot.base import jsonio
from snapshot.base.errors import ServerError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects
from snapshot.base.text import clip
from snapshot.cases.trace import McpCall, McpTraffic

DISCOVER = "server/discover"
ADDRESS_HINT = "Check its `url` and `headers`."
_OPENINGS = ("initialize", DISCOVER)
_LIST = "tools/list"
_CALLS = ("tools/call", "resources/read", "prompts/get")
_ASKED = ("arguments", "inputResponses")
# These carry the protocol from one message to the next, and say nothing of what the server did.
_ENVELOPE = ("ttlMs", "cacheScope", "requestState")
_RESERVED = "io.modelcontextprotocol/"


def messages(data: bytes) -> list[JsonObject]:
    """One message, or a batch. Raises ValueError for anything else."""
    found = jsonio.as_list(jsonio.loads(data))
    if not found or not all(dig(one, "jsonrpc") == "2.0" for one in found):
        raise ValueError("not JSON-RPC")
    return found


def quoted(data: bytes) -> str:
    return dumps(clip(data[:1000].decode(errors="replace").strip(), 200))


@dataclass
class Journal:
    traffic: McpTraffic = field(default_factory=McpTraffic)
    is_contacted: bool = False
    requests: int = 0  # of the agent
    listings: int = 0  # how often the agent has learnt all that there is to learn of the tools
    offers_tools: bool = True
    awaits_page: bool = False  # whether the agent has asked for tools, and has not been answered
    refusal: ServerError | None = None  # the last answer that left it without them; it may try again
    _refused_at: int = -1
    _earlier: dict[str, list[JsonObject]] = field(default_factory=dict)  # the tools before each cursor

    @property
    def has_listed(self) -> bool:
        """Whether the server has answered all that it was asked of its tools, which may be a first page."""
        is_open = self.awaits_page or self.refusal
        return bool(self.listings) or (self.traffic.first_pages is not None and not is_open)

    @property
    def stands_refused(self) -> bool:
        """Whether the agent has asked for nothing since that refusal."""
        return self._refused_at == self.requests

    @property
    def unanswered(self) -> list[McpCall]:
        return [call for call in self.traffic.calls if not call.outcome]

    def refuse(self, refusal: ServerError) -> None:
        self.refusal, self._refused_at, self.awaits_page = refusal, self.requests, False

    def take_opening(self, result: JsonObject) -> None:
        self.refusal, self.traffic.instructions = None, result.get("instructions")
        self.offers_tools = dig(result, "capabilities", "tools") is not None
        self.listings += not self.offers_tools

    def take_page(self, cursor: Json, page: JsonObject) -> None:
        """A cursor is opaque, so even an empty one leads on. It need not come back on the same connection."""
        self.awaits_page, self.refusal, following = False, None, page.get("nextCursor")
        tools = self._earlier.get(dumps(cursor), []) + objects(page["tools"])
        self.traffic.first_pages = None if following is None else tools
        if following is not None:
            self._earlier[dumps(following)] = tools
            return
        self.listings += 1
        if tools not in self.traffic.listings:
            self.traffic.listings.append(tools)


class Link:
    """Messages among which the agent's ids are unique. They are given as they pass."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.pending: dict[str, tuple[JsonObject, McpCall | None]] = {}
        self.methods: set[str] = set()  # that the agent has used

    def from_agent(self, data: bytes) -> list[JsonObject]:
        """The messages in it. Anything else is for the server to refuse."""
        try:
            sent = messages(data)
        except ValueError:
            return []
        for message in sent:
            self._note(message)
        return sent

    def _note(self, message: JsonObject) -> None:
        method, params, call = message.get("method"), message.get("params"), None
        self._journal.is_contacted = True
        self.methods.add(str(method))
        if method is None or "id" not in message:
            return
        self._journal.requests += 1
        self._journal.awaits_page |= method == _LIST
        if method in _CALLS:
            asked = {key: dig(params, key) for key in _ASKED if dig(params, key) is not None}
            call = McpCall(method, str(dig(params, "name") or dig(params, "uri")), asked)
            call.asks_for_progress = dig(params, "_meta", "progressToken") is not None
            self._journal.traffic.calls.append(call)
        self.pending[dumps(message["id"])] = message, call

    def from_server(self, message: JsonObject) -> None:
        journal = self._journal
        if "method" in message and "id" not in message:
            journal.traffic.notifications.append(message)
        if "method" in message or dumps(message.get("id")) not in self.pending:
            return
        request, call = self.pending.pop(dumps(message["id"]))
        method, result = request["method"], message.get("result")
        if call:
            call.outcome = {"error": message["error"]} if "error" in message else {"result": _bare(result)}
        elif method in _OPENINGS and isinstance(result, dict):
            journal.take_opening(result)
        elif method == _LIST and isinstance(dig(result, "tools"), list):
            journal.take_page(dig(request, "params", "cursor"), message["result"])
        else:
            self._refuse(method, clip(dumps(message.get("error", result)), 300))

    def turned_away(self, sent: list[JsonObject], status: int, body: bytes) -> None:
        """For requests that got an HTTP error, and perhaps no answer in MCP."""
        for id in (dumps(one["id"]) for one in sent if "method" in one and "id" in one):
            request, call = self.pending.pop(id, ({}, None))
            if call:
                call.outcome = {"http": status}
            elif request:
                self._refuse(request["method"], f"HTTP {status}: {quoted(body)}", ADDRESS_HINT)

    def _refuse(self, method: str, answer: str, hint: str = "") -> None:
        if method == "initialize" or (method == _LIST and self._journal.offers_tools):
            self._journal.refuse(ServerError(f"answered {method} with {answer}", hint))


def _bare(result: Json) -> Json:
    if not isinstance(result, dict):
        return result
    kept = {k: v for k, v in result.items() if k not in _ENVELOPE and (k, v) != ("resultType", "complete")}
    if isinstance(meta := kept.get("_meta"), dict):
        kept["_meta"] = {key: value for key, value in meta.items() if not key.startswith(_RESERVED)}
    return {key: value for key, value in kept.items() if (key, value) != ("_meta", {})}
