"""dsh: `session*.jsonl` in its folder of sessions, which it compresses as shipped."""

from collections.abc import Iterator

from snapshot.base.jsonio import Json, JsonObject, dig, objects, string
from snapshot.commands.scaffold.sessions import items
from snapshot.commands.scaffold.sessions.items import Item, Items, Outcome, Rows
from snapshot.formats import messages
from snapshot.formats.dialogue import call_of, text_of

_EVENTS: dict[str, Item] = {
    "turn/end": items.Ended(),
    "assistant/attempt": items.FAILED_CALL,
    "compaction/summary": items.COMPACTION,
    "subagent/catalog": items.SUBAGENT,
}
_REFUSALS = {"rejected": Outcome.REJECTED, "cancelled": Outcome.STOPPED}


def read(given: Rows) -> Items:
    asked: dict[str, str] = {}  # the call that each approval is for
    refused: dict[str, Outcome] = {}
    for place, row in given:
        kind, data = string(row, "type"), row.get("data")
        if kind == "session":
            yield place, items.Setting(string(row, "cwd"))
        elif kind in _EVENTS:
            yield place, _EVENTS[kind]
        elif isinstance(row.get("surfaceOp"), dict):
            continue  # it rewrites what the model sees, and says nothing new
        elif kind == "user/message" and messages.is_typed(data):
            yield place, items.Asked(objects(dig(data, "content")))
        elif kind == "assistant/message":
            yield from ((place, item) for item in _reply(data, str(place.line)))
        elif kind == "approval/asked":
            asked[string(data, "id")] = string(data, "callId")
        elif kind == "approval/decided":
            refused[asked.pop(string(data, "id"), "")] = _REFUSALS.get(string(data, "outcome"), Outcome.RAN)
        elif kind == "tool/result":
            outcome = Outcome.STOPPED if string(data, "error", "code").startswith("ABORTED") else Outcome.RAN
            outcome = refused.pop(call_of(data), outcome)
            yield place, items.Returned(call_of(data), _result(dig(data, "message", "content")), outcome)


def _reply(data: Json, id: str) -> Iterator[Item]:
    reply = items.Replied(id, is_cut=bool(dig(data, "interrupted")))
    for block in objects(dig(data, "message", "content")):
        yield from _block(block, reply)


def _block(block: JsonObject, reply: items.Replied) -> Iterator[Item]:
    if block.get("type") == "tool-call":
        call = items.Call(string(block, "id"), string(block, "name"), block.get("arguments"))
        yield reply._replace(calls=(call,))
        yield from [items.SUBAGENT] * call.tool.startswith("subagent")
    elif block.get("type") == "reasoning":
        yield reply._replace(reasoning=string(block, "text"))
    elif block.get("type") == "text":
        yield reply._replace(text=string(block, "text"))
    else:
        yield items.unknown(block.get("type"), "a reply")


def _result(content: Json) -> str:
    is_wrapped = dig(content, 0, "type") == "tool-result"  # before v4
    return text_of(dig(content, 0, "content") if is_wrapped else content)
