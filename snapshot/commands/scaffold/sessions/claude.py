"""Claude Code: `~/.claude/projects/PROJECT/ID.jsonl`, with its subagents in `ID/subagents/`."""

import re
from collections.abc import Iterator
from pathlib import Path

from snapshot.base.jsonio import JsonObject, dig, objects, string
from snapshot.commands.scaffold.sessions import items, rows
from snapshot.commands.scaffold.sessions.items import Item, Items, Obstacle, Outcome, Rows
from snapshot.formats.dialogue import text_of

_COMMAND = re.compile(r"(?s)<command-(name|args)>(.*?)</command-\1>")
_NOT_TYPED = ("<local-command-", "<bash-stdout>", "<system-reminder>")
_INTERRUPTED = "[Request interrupted by user"
_STOPPED = (_INTERRUPTED, "The user doesn't want to ", "Tool permission request failed")


def read(given: Rows, is_child: bool = False) -> Items:
    since_prompt: set[str] = set()
    delegating: set[str] = set()
    for place, row in given:
        if row.get("isSidechain") and not is_child:
            continue
        found = list(_items(row, delegating, Path(place.file)))
        if any(isinstance(item, items.Asked) for item in found):
            # Each row names the one before it, and a rewind starts a new branch from an earlier turn.
            found[:0] = [items.REWIND] * bool(since_prompt and string(row, "parentUuid") not in since_prompt)
            since_prompt = set()
        since_prompt.update([string(row, "uuid")] * bool(since_prompt or found) if "uuid" in row else ())
        yield from ((place, item) for item in (items.Setting(string(row, "cwd")), *found))


def _items(row: JsonObject, delegating: set[str], path: Path) -> Iterator[Item]:
    queued = dig(row, "attachment", "type") == "queued_command"
    content = dig(row, "attachment", "prompt") if queued else dig(row, "message", "content")
    blocks = [items.text_block(content)] if isinstance(content, str) else objects(content)
    results = [block for block in blocks if block.get("type") == "tool_result"]
    if row.get("subtype") == "compact_boundary":
        yield items.COMPACTION
    elif dig(row, "promptSubmitEnding", "ending", "kind") == "blocked_by_hook":
        yield items.Skipped("a prompt that a hook blocked")
    elif row.get("isApiErrorMessage"):
        yield items.FAILED_CALL
    elif row.get("type") == "assistant" and dig(row, "message", "model") != "<synthetic>":
        delegating.update(string(one, "id") for one in blocks if one.get("name") in ("Agent", "Task"))
        yield from (_reply(row, block) for block in blocks if block.get("type") != "redacted_thinking")
    elif results and row.get("type") == "user":
        yield from (_result(row, block, delegating, path) for block in results)
        said = (string(one, "text") for one in blocks if one.get("type") == "text")
        is_typed = any(not text.startswith((*_NOT_TYPED, _INTERRUPTED)) for text in said)
        yield from [items.Skipped("a remark beside a call's result")] * is_typed
    elif (queued or row.get("type") == "user") and not (row.get("isMeta") or row.get("isCompactSummary")):
        yield from _prompt([one for one in blocks if not string(one, "text").startswith(_NOT_TYPED)])


def _reply(row: JsonObject, block: JsonObject) -> Item:
    if block.get("type") not in ("thinking", "text", "tool_use"):
        return items.unknown(block.get("type"), "a reply")
    call = items.Call(string(block, "id"), string(block, "name"), block.get("input"))
    words = string(block, "thinking"), string(block, "text")
    calls = (call,) * (block["type"] == "tool_use")
    return items.Replied(string(row, "message", "id"), *words, calls, bool(row.get("isAbortedMidStream")))


def _result(row: JsonObject, block: JsonObject, delegating: set[str], path: Path) -> Item:
    call, text = string(block, "tool_use_id"), text_of(block.get("content"))
    agent = string(row, "toolUseResult", "agentId")
    if dig(row, "permissionDecision", "source") == "user_reject":
        return items.Returned(call, text, Outcome.REJECTED)
    if block.get("is_error"):
        return items.Returned(call, text, Outcome.STOPPED if text.startswith(_STOPPED) else Outcome.RAN)
    if not agent and call not in delegating:
        return items.Returned(call, text)
    if dig(row, "toolUseResult", "status") != "completed" or not agent.isalnum():
        return Obstacle("a subagent that ran on its own", is_in_turn=True)
    if not (own := path.with_suffix("") / "subagents" / f"agent-{agent}.jsonl").is_file():
        return Obstacle(f"a subagent whose file, {own}, is missing", is_in_turn=True)
    return items.Delegated(call, read(rows.read(own), is_child=True))


def _prompt(blocks: list[JsonObject]) -> Iterator[Item]:
    first = string(blocks, 0, "text")
    if first.startswith((_INTERRUPTED, "<task-notification>")):
        yield items.Ended()
    elif first.startswith("<bash-input>"):
        yield from (items.Ended(), items.OWN_COMMAND)
    elif first.startswith("<command-"):
        parts = dict(_COMMAND.findall(first))
        yield items.Asked([items.text_block(f"{parts.get('name', '')} {parts.get('args', '')}".strip())])
    elif blocks:
        yield items.Asked(list(map(_block, blocks)))


def _block(block: JsonObject) -> JsonObject:
    if block.get("type") == "image":
        return items.image_block(string(block, "source", "media_type"), string(block, "source", "data"))
    return items.text_block(string(block, "text")) if block.get("type") == "text" else block
