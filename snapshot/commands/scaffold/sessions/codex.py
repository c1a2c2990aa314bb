"""Codex: `~/.codex/sessions/YEAR/MONTH/DAY/rollout-*.jsonl`."""

import re
from collections.abc import Iterator

from snapshot.base.jsonio import Json, JsonObject, dig, objects, string, strings
from snapshot.commands.scaffold.sessions import items
from snapshot.commands.scaffold.sessions.items import Item, Items, Outcome, Rows

_DATA_URL = re.compile(r"data:([^;,]+);base64,(.*)")
_WRITING = {"write", "workspace-write", "danger-full-access", "disabled"}


def read(given: Rows) -> Items:
    replies = 0
    for place, row in given:
        kind, payload = row.get("type"), row.get("payload")
        replies += kind == "token_usage_record" or dig(payload, "type") == "token_count"
        if kind == "compacted":
            yield place, items.COMPACTION
        elif kind in ("session_meta", "turn_context"):
            allowed = strings([dig(payload, "permission_profile"), dig(payload, "sandbox_policy")])
            mode = "" if _WRITING.isdisjoint(allowed) else "workspace-write"
            yield place, items.Setting(string(payload, "cwd"), mode)
        elif kind == "event_msg":
            yield from ((place, item) for item in _event(payload))
        elif kind == "response_item" and not dig(row, "metadata", "compaction_output"):
            yield from ((place, item) for item in _response(payload, str(replies)))


def _event(event: Json) -> Iterator[Item]:
    """A message with the user's role may be the agent's own, so prompts are taken from here."""
    kind = dig(event, "type")
    if kind == "item_completed" and dig(event, "item", "type") == "UserMessage":
        yield items.Asked(list(map(_block, objects(dig(event, "item", "content")))))
    elif kind == "user_message":
        images = (_block({"type": "image", "image_url": url}) for url in strings(dig(event, "images")))
        yield items.Asked([items.text_block(string(event, "message")), *images])
    elif kind == "thread_rolled_back":
        yield items.REWIND
    elif kind in ("task_complete", "turn_aborted"):
        yield from [items.FAILED_CALL] * bool(dig(event, "error"))
        yield items.Ended()


def _block(block: JsonObject) -> JsonObject:
    if image := _DATA_URL.fullmatch(string(block, "image_url")):
        return items.image_block(image[1], image[2])
    return items.text_block(string(block, "text")) if block.get("type") == "text" else block


def _response(item: Json, reply: str) -> Iterator[Item]:
    kind, call, name = string(item, "type"), string(item, "call_id"), string(item, "name")
    if kind == "reasoning":
        yield items.Replied(reply, reasoning=_text(item.get("summary")))
    elif kind == "message" and item.get("role") == "assistant":
        yield items.Replied(reply, text=_text(item.get("content")))
    elif kind == "message" and _text(item.get("content")).startswith("<user_shell_command>"):
        yield items.OWN_COMMAND
    elif kind in ("function_call", "custom_tool_call"):
        given, is_free_form = string(item, "input") or string(item, "arguments"), "input" in item
        made = items.Call(call, name, given, is_free_form, string(item, "namespace"))
        yield items.Replied(reply, calls=(made,))
        yield from [items.SUBAGENT] * (name == "spawn_agent")
    elif kind in ("function_call_output", "custom_tool_call_output"):
        text = _text(item.get("output"))
        is_stopped = text.rpartition("\n")[2].startswith("aborted by user")
        yield items.Returned(call, text, Outcome.STOPPED if is_stopped else Outcome.RAN)
    elif kind.endswith("_call"):
        yield items.unknown(kind, "a reply")


def _text(content: Json) -> str:
    texts = (string(one, "text") if "text" in one else "(image)" for one in objects(content))
    return content if isinstance(content, str) else "\n".join(texts)
