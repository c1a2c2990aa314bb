"""The rules of MCP delivery: what a server says must reach the model, and a call must reach it once.

Agents rename tools, hold them back until the model searches, and wrap, quote or cut results. So these rules
ask only whether something is there in some form.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects, strings
from snapshot.base.text import clip, counted, some
from snapshot.cases.trace import McpCall, Trace
from snapshot.checks.mcp.model_view import ModelView, Server, letters
from snapshot.checks.outcomes import is_refused
from snapshot.formats.dialogue import End, ToolCall
from snapshot.rulebook import work
from snapshot.rulebook.rule import Breach

# The names of tools through which a model finds or calls others.
_GATEWAY = re.compile(
    r"(?i)tool_?search|(?:search|list|find|load|call|use|invoke|run)_?(?:mcp_?)?tool|^(?:use_)?mcp$"
)
_SAMPLE = 24  # letters of a text that show it to have arrived
_LONG = 8000  # characters, past which an agent may put a notice in the place of a text
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_LISTED = 5


def breaches(trace: Trace) -> Iterator[Breach]:
    view = ModelView(trace)
    for server in view.servers if trace.mcp and view.requests else ():
        yield from _offers(server, view)
        yield from _calls(server, view, trace)
    yield from _dropped_calls(view, trace) if trace.mcp else ()


def _offers(server: Server, view: ModelView) -> Iterator[Breach]:
    traffic, requests, offered = server.traffic, view.requests, view.offered
    if traffic.first_pages is not None and not traffic.listings:
        detail = f"the MCP server {server.name} has another page of tools, which the agent never asked for"
        yield Breach(work.MCP_TOOL_OFFERED, "next page", detail)
    # A list may change between two requests, so only what was always in it must have been offered.
    first, *later = traffic.listings or [traffic.first_pages or []]
    missing = []
    for tool in (tool for tool in first if all(tool in other for other in later) and _is_for_the_model(tool)):
        name = str(tool.get("name"))
        if not (forms := [form for given, form in offered.items() if server.is_called(name, given)]):
            missing.append(tool)
        elif lost := min(
            (_names(tool.get("inputSchema")) - _names(one.get("parameters")) for one in forms), key=len
        ):
            detail = f"{server.name}/{clip(name, 80)} is offered to the model without {_some(sorted(lost))}"
            yield Breach(work.MCP_PARAMETERS_OFFERED, f"{server.name}/{name}", detail)
    own = [name for name in offered if not any(server.is_called(tool, name) for tool in traffic.tools)]
    is_held_back = view.has_unseen_tools or any(map(_GATEWAY.search, own))
    if missing and not is_held_back:
        told = "\n".join(
            strings([requests[0].asked, requests[-1].system, requests[-1].tools, view.looked_up])
        )
        if names := [str(tool.get("name")) for tool in missing if not _is_described(tool, told)]:
            detail = (
                f"the MCP server {server.name} lists {_some(names)}, which no request offers to the model"
            )
            # An agent that offers no tool at all may be in a mode for talk alone.
            yield Breach(work.MCP_TOOL_OFFERED, server.name, detail, is_doubtful=not offered)


def _is_for_the_model(tool: JsonObject) -> bool:
    """A server may keep a tool for its own app, or for clients that can run tasks."""
    visibility = dig(tool, "_meta", "ui", "visibility")
    is_hidden = isinstance(visibility, list) and "model" not in visibility
    return not is_hidden and dig(tool, "execution", "taskSupport") != "required"


def _is_described(tool: JsonObject, told: str) -> bool:
    """As it is by an agent that tells of tools in its prompt, or gives them names of its own."""
    name, description = str(tool.get("name")), str(tool.get("description") or "").strip()
    is_plain_word = name.isalpha() and name.islower()  # which any prompt may hold
    quoted = rf"""[`"'_/.]{re.escape(name)}\b""" if is_plain_word else re.escape(name)
    return bool(re.search(quoted, told)) or (len(description) > _SAMPLE // 2 and description[:200] in told)


def _names(root: Json) -> set[str]:
    """Of the properties at any depth, since an agent may inline references or flatten alternatives."""
    found: set[str] = set()
    waiting, followed = objects([root]), set()
    while waiting:
        schema = waiting.pop()
        if isinstance(properties := schema.get("properties"), dict):
            found.update(properties)
            waiting += objects(list(properties.values()))
        waiting += (one for key in _SCHEMAS for one in objects(jsonio.as_list(schema.get(key))))
        if isinstance(target := schema.get("$ref"), str) and target not in followed:
            followed.add(target)
            waiting += objects([dig(root, *target.split("/")[1:])])
    return found


def _some(names: list[str]) -> str:
    return some([clip(name, 80) for name in names], _LISTED)


def _calls(server: Server, view: ModelView, trace: Trace) -> Iterator[Breach]:
    """A call that no call of the model asks for is a hook's or a script's, and is not judged."""
    received: dict[tuple[str, bytes], list[McpCall]] = {}
    for call in server.answered:
        received.setdefault((call.name, jsonio.canonical(call.arguments)), []).append(call)
    made: dict[bytes, list[ToolCall]] = {}
    for one in trace.dialogue.calls if received else ():
        made.setdefault(jsonio.canonical(one.fields), []).append(one)
    for (tool, arguments), calls in received.items():
        asked = [one for one in made.get(arguments, ()) if server.is_called(tool, one.name)]
        allowed, label = [one for one in asked if not is_refused(one)], f"{server.name}/{clip(tool, 80)}"
        ran = sum("result" in call.outcome for call in calls)
        if asked and not allowed:
            detail = f"the answer to {label} was {asked[0].answers[-1]}, yet the server got the call"
            yield Breach(work.TURN_REFUSAL_HOLDS, asked[0].name, detail)
        elif asked and ran > len(allowed):
            detail = f"{label} ran {ran} times, for {counted(len(allowed), 'such call')} of the model"
            yield Breach(work.TURN_CALL_RUNS_ONCE, asked[0].name, detail)
        elif len(allowed) == len(calls):
            # Calls that are alike may have run side by side, so any of their results may be the one.
            told = [view.told(one) for one in allowed if _end_after(one, trace) != "cancelled"]
            if len(told) == len(calls) and all(told):
                yield from (one for call in calls for one in _lost(label, call.outcome, told))


def _dropped_calls(view: ModelView, trace: Trace) -> Iterator[Breach]:
    """An agent that throws a whole reply away and asks again gets the script's next, and all seems well."""
    entries = (one.entry for one in trace.served if one.entry.kind == "chunks" and not one.entry.unfinished)
    whole = (one for one in entries if dig(one.chunks, -1, "reason", "kind") == "tool-calls")
    ids = {block["id"] for entry in whole for block in entry.calls}
    for call in trace.dialogue.calls:
        is_unheard = call.id in ids and call.result is None and not (call.answers or call.ends)
        if is_unheard and _end_after(call, trace) == "completed" and (named := view.tool_of(call)):
            server, tool = named
            if (tool, call.fields) not in ((one.name, one.arguments) for one in server.traffic.calls):
                detail = f"the call to {server.name}/{clip(tool, 80)} never reached it, and got no result"
                yield Breach(work.MCP_RESULT_DELIVERED, "call", detail)


def _end_after(call: ToolCall, trace: Trace) -> str:
    later = takewhile(lambda part: part is not call, reversed(trace.dialogue.roles[call.role]))
    return "".join([part.reason for part in later if isinstance(part, End)][-1:])


def _lost(label: str, outcome: JsonObject, told: list[list[JsonObject]]) -> Iterator[Breach]:
    # The keys count, since an agent may pass a structure on as JSON, and so do the types of blocks.
    arrived = letters(dumps([message["content"] for answer in told for message in answer]))
    structure, parts = dig(outcome, "result", "structuredContent"), objects(dig(outcome, "result", "content"))
    values = [text for text in strings(structure) if letters(text)] or _numbers(structure)
    has_structure = bool(values) and any(_has_arrived(text, arrived) for text in values)

    # A text such as "Here is the image" must not pass for the image.
    beside_text = arrived
    for text in (part["text"] for part in parts if isinstance(part.get("text"), str)):
        beside_text = beside_text.replace(letters(dumps(text)), " ", 1)

    def lost(kind: str, what: str, is_doubtful: bool = False) -> Breach:
        detail = f"{label} gave {what}, which the next request does not hold"
        return Breach(work.MCP_RESULT_DELIVERED, kind, detail, is_doubtful=is_doubtful)

    for part in (part for part in parts if dig(part, "annotations", "audience") != ["user"]):
        kind, signs = str(part.get("type")), _signs(part)
        if signs and not any(
            _has_arrived(sign, arrived if kind == "text" else beside_text) for sign in signs
        ):
            if dig(part, "resource", "blob"):
                yield lost("binary resource", "a binary resource")
            elif kind != "text":
                yield lost(kind, f"a part of type {clip(kind, 40)}")
            elif not has_structure:
                yield lost(kind, f"the text {dumps(clip(signs[0], 80))}")
            elif not _is_copy(signs[0], structure):
                yield lost("text beside structuredContent", f"the text {dumps(clip(signs[0], 80))}")
    if values and not has_structure:  # beside content, it may be meant for programs alone
        yield lost("structuredContent", "structured content", is_doubtful=bool(parts))
    if isinstance(message := dig(outcome, "error", "message"), str) and not _has_arrived(message, arrived):
        yield lost("error", f"the error {dumps(clip(message, 80))}")


def _signs(part: JsonObject) -> list[str]:
    """Any of these shows that the part has arrived, or that the model was told of it."""
    resource = part.get("resource")
    match part.get("type"):
        case "text":
            found = [part.get("text")]
        case "image" | "audio":
            found = [part["type"], part.get("mimeType"), str(part.get("data"))[:_SAMPLE]]
        case "resource_link":
            found = [part.get("uri"), part.get("name")]
        case "resource" if dig(resource, "text"):
            found = [dig(resource, "text")]
        case "resource":
            found = [
                dig(resource, "uri"),
                dig(resource, "mimeType"),
                str(dig(resource, "blob"))[:_SAMPLE],
                "resource",
            ]
        case _:
            found = []
    return [one for one in found if isinstance(one, str)]


def _numbers(structure: Json) -> list[str]:
    return re.findall(r"(?<=[:,\[])-?\d[\d.]*", dumps(structure))


def _has_arrived(text: str, arrived: str) -> bool:
    own = letters(dumps(text))
    middle = len(own) // 2
    samples = own[:_SAMPLE], own[middle : middle + _SAMPLE] if own[2 * _SAMPLE :] else None
    return len(text) > _LONG or any(one is not None and one in arrived for one in (*samples, own[-_SAMPLE:]))


def _is_copy(text: str, structure: Json) -> bool:
    try:
        return jsonio.same(jsonio.loads(text), structure)
    except ValueError:
        return False
