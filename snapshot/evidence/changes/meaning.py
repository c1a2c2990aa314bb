"""What a place in the evidence is about. Whatever is not known here to be wording is behaviour."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from snapshot.base.failure import Topic
from snapshot.base.jsonio import Json, dig, objects, strings
from snapshot.evidence.changes import calls
from snapshot.evidence.changes.rewording import RELEASE
from snapshot.formats import dialogue, messages
from snapshot.formats.diff import ABSENT, Key, Mismatch
from snapshot.formats.digests import CONTEXT
from snapshot.formats.log import REPLIES, Log

APART = 20  # changes of one kind that are told one by one

_NAMES_A_RELEASE = re.compile(r"(?i)(?!.*(?:protocol|api|schema|format)).*(?:version|user-?agent)")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")  # in a schema, a name follows these
_DATA = ("default", "const", "enum", "examples")


class Meaning(NamedTuple):
    topic: Topic
    subject: str  # of the title. With a `call`, it follows the tool's name.
    is_whole: bool = False  # all places with this subject are one change, whatever their edits
    call: str = ""  # the id of the tool call that it is about
    role: int | None = None
    title: str = ""  # if the edits have no part in it
    tool: str = ""  # the model's name for the tool that it is about, where no call says so
    is_source: bool = False  # an MCP server said it, and the agent's account of that tool only follows


STOP_REASON = Meaning(Topic.STOP, "The stop reason")
CONTEXT_TEXT = Meaning(Topic.CONTEXT, "Injected context")


def beyond_wording(means: Meaning, objection: str) -> Meaning:
    topic = Topic.TOOL if means.topic is Topic.DESCRIPTION else Topic.OTHER
    return means._replace(topic=topic, is_whole=True, title=f"{means.subject}: {objection}")


def told(topic: Topic, title: str) -> Meaning:
    return Meaning(topic, title, is_whole=True, title=title)


def of_value(place: Mismatch, holder: str) -> Meaning:
    """For a place that says nothing more particular. `holder` is what it stands in."""
    if _is_release(place):
        return Meaning(Topic.VERSION, "A version")
    if place.field == "stopReason":
        return STOP_REASON
    return Meaning(
        Topic.OTHER, f"{place.field} in {holder}" if place.field else holder[0].upper() + holder[1:]
    )


def _is_release(place: Mismatch) -> bool:
    old, new = place.expected, place.actual
    is_named = isinstance(old, str) and isinstance(new, str) and _NAMES_A_RELEASE.match(place.field)
    return bool(is_named) and RELEASE.sub("{}", old) == RELEASE.sub("{}", new)


def of_frame(place: Mismatch) -> Meaning:
    kind = place.where.record
    if call := _first(place, calls.reported_id):
        if kind == "session/request_permission":
            return Meaning(Topic.PERMISSION, _part("permission request", place), call=call)
        return Meaning(Topic.CALL, place.field or f"{kind} frame", call=call)
    if call := _first(place, lambda frame: _call_of(dig(frame, "params", "event"))):
        return Meaning(Topic.CALL, place.field or f"{kind} frame", call=call)
    return of_value(place, f"the {kind} frame")


def _part(whole: str, place: Mismatch) -> str:
    return f"{whole} ({place.field})" if place.field else whole


def _first(place: Mismatch, read: Callable[[Json], str]) -> str:
    return next(filter(None, map(read, place.records)), "")


def _call_of(event: Json) -> str:
    if dig(event, "type") not in ("tool/call", "tool/result"):
        return ""
    return dialogue.call_of(dig(event, "data"))


class Events:
    """The meanings of the places in one role's log."""

    def __init__(
        self,
        role: int,
        old: Log,
        new: Log,
        prompt_fields: Mapping[str, tuple[str, ...]],
        revealed: Callable[[str], str],
    ) -> None:
        self._role, self._prompt_fields = role, prompt_fields
        self._reworded: list[tuple[object, object]] = []
        # What is injected later may carry a result, such as a child's report or a hook's verdict.
        replies = (n for n, one in enumerate(old.records) if one["type"] in (*REPLIES, "assistant/chunk"))
        self._first_reply = next(replies, len(old.records))
        sent = revealed("\n".join(strings([one for one in new.events if one["type"] == "user/message"])))
        prompts = (part.text for part in dialogue.read(new) if isinstance(part, dialogue.Prompt))
        self._prompt_arrives = all(line in sent for line in next(prompts, "").splitlines())

    def __call__(self, place: Mismatch) -> Meaning:
        kind, keys = place.where.record, place.keys
        if call := _first(place, _call_of):
            is_text = place.field in ("text", "content", "")
            subject = "call" if kind == "tool/call" else "result"
            topic = Topic.RESULT if subject == "result" else Topic.CALL
            return Meaning(topic, subject if is_text else _part(subject, place), call=call, role=self._role)
        if kind == "turn/end" and keys[:2] == ("data", "reason"):
            return STOP_REASON
        if _is_prose(place) and (self._is_context(place) or self._is_prompt_field(place)):
            self._reworded.append((place.expected, place.actual))
            return CONTEXT_TEXT
        return of_value(place, f"the {kind} event")

    def _is_context(self, place: Mismatch) -> bool:
        path = CONTEXT.get(place.where.record)
        if not path or not self._prompt_arrives:
            return False
        if place.position >= self._first_reply:  # an agent may send its opening context again
            return (place.expected, place.actual) in self._reworded
        inner = place.keys[len(path) :]
        if not _begins(place.keys, path) or inner[:1] != ("content",) or inner[2:] not in ((), ("text",)):
            return False
        is_typed = messages.is_typed(dig(place.records[0], *place.keys[: len(path)]))
        # A child's task is its first block, and the agent adds its own instructions after it.
        return not is_typed or (self._role > 0 and inner[1:2] not in ((), (0,)))

    def _is_prompt_field(self, place: Mismatch) -> bool:
        paths = self._prompt_fields.get(place.where.record, ())
        return any(_begins(place.keys, path.split(".")) for path in paths)


def _begins(keys: tuple[Key, ...], path: list[str]) -> bool:
    return len(keys) >= len(path) and all(step in ("*", key) for step, key in zip(path, keys, strict=False))


def _is_prose(place: Mismatch) -> bool:
    """Text that is changed or added. With text that is gone, the agent may have lost a feature."""
    old, new = place.expected, place.actual
    if old is ABSENT:
        return isinstance(new, str) or any(block.get("type") == "text" for block in objects([new]))
    return isinstance(old, str) and isinstance(new, str) and bool(new.strip())


def of_prompt(is_childs: bool) -> Meaning:
    return Meaning(
        Topic.PROMPT, "A child's system prompt" if is_childs else "The system prompt", is_whole=True
    )


def of_tools(place: Mismatch) -> Meaning:
    if not isinstance(tool := next(iter(place.keys), None), str):
        return Meaning(Topic.TOOL, "The list of tools", is_whole=True)
    return _of_tool(place, tool, list(place.keys[1:]))._replace(tool=tool)


def _of_tool(place: Mismatch, tool: str, keys: list[Key]) -> Meaning:
    is_text = all(side is ABSENT or isinstance(side, str) for side in (place.expected, place.actual))
    if is_text and _is_description(keys):
        return Meaning(Topic.DESCRIPTION, f"{tool}'s description", is_whole=True)
    if keys[:2] == ["parameters", "properties"] and keys[2:]:
        return Meaning(Topic.TOOL, f"{tool}'s parameter {keys[2]}" + f" ({place.field})" * bool(keys[3:]))
    return Meaning(Topic.TOOL, f"{tool}'s {place.field}" if keys else f"The tool {tool}")


def _is_description(keys: list[Key]) -> bool:
    """The keyword, and not a parameter of that name or a part of a default."""
    is_name = False
    for key in keys[:-1]:
        if not is_name and key in _DATA:
            return False
        is_name = not is_name and key in _NAMED
    return keys[-1:] == ["description"] and not is_name


def of_files(changed: Mapping[str, list[Mismatch]]) -> dict[str, Meaning]:
    """By path. Each file is a change of its own, unless many changed in the same way."""
    alike: dict[str, list[str]] = {}
    for path, (place, *_) in changed.items():
        is_whole = not place.is_lines and (place.expected is ABSENT or place.actual is ABSENT)
        how = "differ" if not is_whole else "are new" if place.expected is ABSENT else "are gone"
        alike.setdefault(how, []).append(path)
    return {
        path: told(Topic.FILE, f"{len(paths)} files {how}")
        if len(paths) > APART
        else Meaning(Topic.FILE, path, True)
        for how, paths in alike.items()
        for path in paths
    }


def of_side_call(name: str, place: Mismatch) -> Meaning:
    is_text = place.field in ("system", "messages", "content", "text")
    if place.keys[:1] in (("system",), ("messages",)) and is_text and _is_prose(place):
        return Meaning(Topic.SIDE_CALL, f"The prompt of the side call {name}", is_whole=True)
    return of_value(place, f"the side call {name}")
