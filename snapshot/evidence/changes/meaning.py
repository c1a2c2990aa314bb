"""What a place in the evidence is about. Whatever is not known here to be wording is behaviour."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from snapshot.base.failure import Topic
from snapshot.base.jsonio import Json, dig, objects
from snapshot.evidence.changes import calls, entries
from snapshot.evidence.changes.entries import Entry
from snapshot.evidence.changes.rewording import RELEASE, Objection
from snapshot.evidence.file_changes import Unseen
from snapshot.formats import dialogue
from snapshot.formats.acp import CALL_ENDS
from snapshot.formats.diff import ABSENT, Key, Mismatch
from snapshot.formats.hooks import OPENING, Decision

APART = 20  # changes of one kind that are told one by one
BEFORE_ANY_CALL = -1

_NAMES_A_RELEASE = re.compile(r"(?i)(?!.*(?:protocol|api|schema|format)).*(?:version|user-?agent)")
_NAMED = ("properties", "patternProperties", "$defs", "definitions")  # in a schema, a name follows these
_DATA = ("default", "const", "enum", "examples")
_SHOWN = {
    "agent_message_chunk": "the reply that the client is shown",
    "agent_thought_chunk": "the thought that the client is shown",
    "user_message_chunk": "the prompt that the client is shown",
}
_OUTPUTS = {"rawOutput", "content", "toolResponse"}
_ANSWERS = {"protocolVersion": "initialize", "sessionId": "session/new", "stopReason": "session/prompt"}


class Meaning(NamedTuple):
    topic: Topic
    subject: str  # of the title. With a `call`, it follows the tool's name.
    is_whole: bool = False  # all places with this subject are one change, whatever their edits
    call: str = ""  # the id of the tool call that it is about
    role: int | None = None
    title: str = ""  # if the edits have no part in it
    tool: str = ""  # the model's name for the tool that it is about, where no call says so
    is_source: bool = False  # an MCP server said it, and the agent's account of that tool only follows
    gist: str = ""  # what makes it the same change in another scenario, if its edits do not
    is_a_turn: bool = False  # the run goes another way from here, or a call to this tool would
    step: int | None = None  # how many calls come before it, if that is known
    asked: tuple[str, ...] | None = None  # the texts among the arguments of its call
    names: tuple[str, ...] = ()  # of what is new, gone or renamed, which other changes may quote
    parameter: bool = False  # those names are a parameter's, and so say nothing of another tool
    entry: Entry | None = None
    is_file: bool = False  # of the workspace
    is_stream: bool = False  # its places are the chunks of one text
    is_vague: bool = False  # another place of the same change says it better


STOP_REASON = Meaning(Topic.STOP, "The stop reason", is_whole=True, is_a_turn=True, is_vague=True)
CONTEXT_TEXT = Meaning(Topic.CONTEXT, "Injected context", step=BEFORE_ANY_CALL)


def beyond_wording(means: Meaning, objection: Objection) -> Meaning:
    topic = Topic.TOOL if means.topic is Topic.DESCRIPTION else Topic.OTHER
    title = f"{means.subject}: {objection.text}" if objection.text else ""
    return means._replace(topic=topic, is_whole=True, title=title)


def told(topic: Topic, title: str) -> Meaning:
    return Meaning(topic, title, is_whole=True, title=title, gist=title)


def of_outcome(title: str) -> Meaning:
    return told(Topic.OUTCOME, title)._replace(is_a_turn=True)


def renamed(old: Meaning, was: str, now: str) -> Meaning:
    """`old` is the meaning of the place that is gone."""
    title, names = f"{old.subject} is now called {now}", (was, now) * bool(old.names)
    return old._replace(is_whole=True, title=title, gist=f"{was} is now {now}", names=names)


def with_entry(means: Meaning, place: Mismatch) -> Meaning:
    """By its name, if the place is where the model is told of a skill or a subagent."""
    may_list = means.topic.is_prose or means.topic is Topic.OTHER
    return of_entry(means, entry) if may_list and not means.entry and (entry := entries.of(place)) else means


def of_entry(means: Meaning, entry: Entry) -> Meaning:
    title = f"{entry} is {entry.presence}" * bool(entry.presence)
    gist = f"{entry.kind} {entry.bare} {entry.presence}" * bool(entry.presence)
    names = (entry.bare,) * bool(entry.presence)
    return means._replace(subject=str(entry), is_whole=True, title=title, gist=gist, names=names, entry=entry)


def of_hook(event: str, old: str | None, new: str | None, step: int | None) -> Meaning:
    """`old` and `new` are its decisions; None if it did not run."""
    step = BEFORE_ANY_CALL if event in OPENING else step
    if old == new:
        return Meaning(Topic.HOOK, f"What the {event} hook says", step=step)
    if old is None or new is None:
        how = "now runs" if new else "no longer runs"
    elif Decision.BLOCK in (old, new):
        how = "now blocks" if new == Decision.BLOCK else "no longer blocks"
    else:
        how = f"now decides {new}, and decided {old}"
    return told(Topic.HOOK, f"The {event} hook {how}")._replace(is_a_turn=True, step=step)


def of_value(place: Mismatch, holder: str) -> Meaning:
    """For a place that says nothing more particular. `holder` is what it stands in."""
    if _is_release(place):
        return Meaning(Topic.VERSION, "A version")
    if place.field == "stopReason":
        return STOP_REASON._replace(is_vague=False)
    is_all = place.field in ("", "text") or (place.field == "content" and not place.presence)
    return Meaning(Topic.OTHER, holder[0].upper() + holder[1:] if is_all else f"{place.field} in {holder}")


def of_request(place: Mismatch) -> Meaning:
    return of_value(place, "the request to the model")._replace(step=BEFORE_ANY_CALL)


def _is_release(place: Mismatch) -> bool:
    old, new = place.expected, place.actual
    is_named = isinstance(old, str) and isinstance(new, str) and _NAMES_A_RELEASE.match(place.field)
    return bool(is_named) and RELEASE.sub("{}", old) == RELEASE.sub("{}", new)


def of_frame(place: Mismatch) -> Meaning:
    kind = place.where.record
    if call := first(place, calls.reported_id):
        if kind == "session/request_permission":
            return Meaning(Topic.PERMISSION, part("permission request", place), call=call)
        if _OUTPUTS.intersection(place.keys) and kind != "tool_call":
            return Meaning(Topic.RESULT, "result as the client is shown it", call=call, is_vague=True)
        has_ended = first(place, lambda frame: str(dig(frame, "params", "update", "status"))) in CALL_ENDS
        whole = "start" if kind == "tool_call" else "end" if has_ended else "progress"
        return Meaning(Topic.CALL, place.field or f"report of the call's {whole}", call=call)
    if call := first(place, lambda frame: call_of(dig(frame, "params", "event"))):
        return Meaning(Topic.CALL, place.field or "notification", call=call)
    if kind == "response":
        return _of_answer(place)
    means = of_value(place, _SHOWN.get(kind) or f"the client's {spoken(kind)} message")
    is_stream = kind in _SHOWN and place.field in ("", "text") and not place.is_order
    return means._replace(is_whole=is_stream, is_stream=is_stream)


def _of_answer(place: Mismatch) -> Meaning:
    if any(dig(frame, "error") for frame in place.records):
        return of_value(place, "the error that the client gets")
    method = first(
        place, lambda frame: next((m for key, m in _ANSWERS.items() if dig(frame, "result", key)), "")
    )
    means = of_value(place, f"the answer to {method or 'the client'}")
    return means._replace(step=BEFORE_ANY_CALL) if method in ("initialize", "session/new") else means


def spoken(kind: str) -> str:
    return re.sub("[_/]", " ", kind)


def part(whole: str, place: Mismatch) -> str:
    return f"{whole} ({place.field})" if place.field else whole


def first(place: Mismatch, read: Callable[[Json], str]) -> str:
    return next(filter(None, map(read, (one for one in place.records if one is not ABSENT))), "")


def call_of(event: Json) -> str:
    if dig(event, "type") not in ("tool/call", "tool/result"):
        return ""
    return dialogue.call_of(dig(event, "data"))


def is_prose(place: Mismatch) -> bool:
    """Text that is changed or added. With text that is gone, the agent may have lost a feature."""
    old, new = place.expected, place.actual
    if old is ABSENT:
        return isinstance(new, str) or any(block.get("type") == "text" for block in objects([new]))
    return isinstance(old, str) and isinstance(new, str) and bool(new.strip())


def of_prompt(role: int) -> Meaning:
    """`role` is 0, unless the prompt is a child's own."""
    subject = "A subagent's system prompt" if role else "The system prompt"
    return Meaning(Topic.PROMPT, subject, is_whole=True, role=role, step=None if role else BEFORE_ANY_CALL)


def of_tools(place: Mismatch, role: int = 0) -> Meaning:
    if not isinstance(tool := next(iter(place.keys), None), str):
        return Meaning(Topic.TOOL, "The list of tools", is_whole=True, role=role)
    if place.keys[1:]:
        return _of_tool(place, tool, list(place.keys[1:]))._replace(tool=tool, role=role)
    subject = f"A subagent's tool {tool}" if role else f"The tool {tool}"
    names = (tool.rpartition("/")[2],)
    return Meaning(Topic.TOOL, subject, tool=tool, role=role, names=names, is_a_turn=True)


def _of_tool(place: Mismatch, tool: str, keys: list[Key]) -> Meaning:
    is_text = all(side is ABSENT or isinstance(side, str) for side in (place.expected, place.actual))
    if is_text and _is_description(keys):
        return Meaning(Topic.DESCRIPTION, f"{tool}'s description", is_whole=True)
    is_parameter = keys[:2] == ["parameters", "properties"] and bool(keys[2:])
    may_refuse = keys[0] == "parameters" and _may_refuse(place, is_parameter and not keys[3:])
    if is_parameter:
        subject = f"{tool}'s parameter {keys[2]}" + f" ({place.field})" * bool(keys[3:])
        names = () if keys[3:] else (str(keys[2]),)
        return Meaning(Topic.TOOL, subject, is_a_turn=may_refuse, names=names, parameter=True)
    subject = "list of required parameters" if place.field == "required" else place.field
    return Meaning(Topic.TOOL, f"{tool}'s {subject}", is_a_turn=may_refuse)


def _may_refuse(place: Mismatch, is_parameter: bool) -> bool:
    """Whether a call that fitted the schema before may no longer do so."""
    if place.is_order or place.field in ("default", "examples", "title"):
        return False
    return place.presence != ("new" if is_parameter or place.field == "enum" else "gone")


def _is_description(keys: list[Key]) -> bool:
    """The keyword, and not a parameter of that name or a part of a default."""
    is_name = False
    for key in keys[:-1]:
        if not is_name and key in _DATA:
            return False
        is_name = not is_name and key in _NAMED
    return keys[-1:] == ["description"] and not is_name


def of_files(changed: Mapping[str, list[Mismatch]], unseen: Mapping[str, Unseen]) -> dict[str, Meaning]:
    """By path. Each file is a change of its own, unless many changed in the same way."""
    alike: dict[str, list[str]] = {}
    for path, (place, *_) in changed.items():
        alike.setdefault(f"are {place.presence}" if place.presence else "differ", []).append(path)
    return {
        path: Meaning(Topic.FILE, title, True, title=title, is_file=True)
        if len(paths) > APART and (title := f"{len(paths)} files {how}")
        else _of_file(path, unseen.get(path))
        for how, paths in alike.items()
        for path in paths
    }


def _of_file(path: str, how: Unseen | None) -> Meaning:
    """What no line shows is one change, whichever files it is made to."""
    means = Meaning(Topic.FILE, path, is_whole=True, is_file=True)
    return means._replace(title=f"{path}: {how.told}", gist=how.gist) if how else means


def of_side_call(name: str, place: Mismatch) -> Meaning:
    is_text = place.field in ("system", "messages", "content", "text")
    if place.keys[:1] in (("system",), ("messages",)) and is_text and is_prose(place):
        return Meaning(Topic.SIDE_CALL, f"The prompt of the side call {name}", is_whole=True)
    return of_value(place, f"the side call {name}")
