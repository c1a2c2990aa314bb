"""Gemini CLI: `~/.gemini/tmp/PROJECT/chats/session-*.jsonl`."""

import re
from collections.abc import Iterator

from snapshot.base.jsonio import Json, JsonObject, dumps, objects, string, strings
from snapshot.commands.scaffold.sessions import items
from snapshot.commands.scaffold.sessions.items import Item, Items, Outcome, Rows

_CWD = re.compile(r"(?s)<session_context>.*?(?:Workspace Directories:\*\*\n +- |in the directory: )([^\n]+)")
_REJECTED = re.compile(r'Tool "[^"]*" was canceled by the user|\[Operation Cancelled\] Reason: User denied')
_STOPPED = ("Response was lost or interrupted", "[Operation Cancelled]")


def read(given: Rows) -> Items:
    seen: set[tuple[str, str]] = set()
    unanswered = ""
    for place, row in given:
        id = string(row, "id")
        # The opening context is in a `$set` row, or in a message of its own.
        yield from ((place, items.Setting(found[1])) for found in filter(None, map(_CWD.match, strings(row))))
        # It also takes back a prompt whose call has failed.
        if row.get("$rewindTo", unanswered) != unanswered:
            yield place, items.REWIND
        for item in _items(row):
            # A message is written again each time that it grows, and only what is new counts.
            if (key := (id, _part(item))) not in seen or isinstance(item, items.Returned):
                seen.add(key)
                unanswered = id if isinstance(item, items.Asked) else ""
                yield place, item


def _part(item: Item) -> str:
    if isinstance(item, items.Replied):
        return item.calls[0].id if item.calls else "text" if item.text else "reasoning" * bool(item.reasoning)
    return type(item).__name__


def _items(row: JsonObject) -> Iterator[Item]:
    content = row.get("displayContent") or row.get("content")
    parts = [{"text": content}] if isinstance(content, str) else objects(content)
    if row.get("type") == "gemini" and "model" in row:  # it makes up the others, to keep its history whole
        yield from _reply(row, "".join(string(part, "text") for part in parts))
    elif row.get("type") == "error":
        yield items.FAILED_CALL
    elif row.get("type") == "user" and not (results := list(_results(parts))):
        yield from _prompt([part for part in parts if not string(part, "text").startswith("<hook_context>")])
    elif row.get("type") == "user":
        yield from results


def _reply(row: JsonObject, text: str) -> Iterator[Item]:
    thoughts = (
        " ".join(filter(None, (string(one, "subject"), string(one, "description"))))
        for one in objects(row.get("thoughts"))
    )
    reply = items.Replied(string(row, "id"))
    yield reply._replace(reasoning="\n".join(thoughts))
    yield reply._replace(text=text)
    for one in objects(row.get("toolCalls")):
        yield reply._replace(calls=(items.Call(string(one, "id"), string(one, "name"), one.get("args")),))
        yield from [items.SUBAGENT] * (one.get("name") == "invoke_agent")
        yield from _results(objects(one.get("result")))


def _results(parts: list[JsonObject]) -> Iterator[Item]:
    for one in objects([part.get("functionResponse") for part in parts]):
        response, error = one.get("response"), string(one, "response", "error")
        outcome = Outcome.STOPPED if error.startswith(_STOPPED) else Outcome.RAN
        text = error or string(response, "output") or dumps(response)
        yield items.Returned(string(one, "id"), text, Outcome.REJECTED if _REJECTED.match(error) else outcome)


def _prompt(parts: list[JsonObject]) -> Iterator[Item]:
    first = string(parts, 0, "text")
    if "<state_snapshot>" in first:
        yield items.COMPACTION
    elif first.startswith("I ran the following shell command:"):
        yield items.OWN_COMMAND
    elif parts and not first.startswith("<session_context>"):
        yield items.Asked(list(map(_block, parts)))


def _block(part: Json) -> JsonObject:
    if (media_type := string(part, "inlineData", "mimeType")).startswith("image/"):
        return items.image_block(media_type, string(part, "inlineData", "data"))
    return items.text_block(string(part, "text")) if "text" in part else {"type": next(iter(part), None)}
