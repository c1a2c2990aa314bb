"""Replies that may test nothing: a call that the agent cannot run, or a reply that a side call took.

An agent answers either without failing, and its answer would be stored as the truth.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.shapes import suggestion
from snapshot.base.text import clip
from snapshot.cases.case import Case
from snapshot.cases.trace import ServedReply, Trace
from snapshot.formats.chunks import OVERFLOW, Block
from snapshot.formats.model_request import ModelRequest
from snapshot.suite import side_calls

_DEFAULT_NAMESPACE = "functions"  # Responses takes a call with none to be in this one
_LISTED = 12
_PROMPTS = 20  # an agent may change its prompt with each call


class WrongCall(NamedTuple):
    place: str
    tool: str
    objection: str


class ScriptWarnings(NamedTuple):
    misrouted: list[str]  # replies that a side call took
    wrong_calls: list[str]


def of(case: Case, trace: Trace) -> ScriptWarnings:
    """Without those that the scenario says it means. A misrouted reply explains its own calls."""
    scenario, manifest = case.scenario, case.scenario.manifest
    if manifest.lenient:
        return ScriptWarnings([], [])
    file = f"{scenario.source}/snapshot.yml"
    misrouted = [] if manifest.allow_side_calls else list(_misrouted(trace.served))
    explained = {one.place for one, _ in misrouted}
    whole = (one for one in trace.served if not one.entry.unfinished and one.entry.kind == "chunks")
    checked = () if "UNKNOWN_TOOL" in manifest.allow_tool_errors else whole
    return ScriptWarnings(
        [
            f"{one.place} went to what looks like a side call, and not to the conversation. "
            f"{side_calls.rule_for(scenario.composition, one.request, main.request)}\n"
            f"Only if the reply is meant for that call, add `allowSideCalls: true` to {file}."
            for one, main in misrouted
        ],
        [
            f"{one.place} calls {one.tool}, {one.objection} If that is meant, add "
            f"`allowCalls: [{one.tool}]` to {file}."
            for one in wrong_calls(checked, trace, manifest.allow_calls)
            if one.place not in explained
        ],
    )


def wrong_calls(
    replies: Iterable[ServedReply], trace: Trace, meant: Collection[str] = ()
) -> Iterator[WrongCall]:
    for one in replies:
        for block, tools in _with_tools(one, trace):
            if block["name"] not in meant and (objection := objection_to(block, tools)):
                yield WrongCall(one.place, clip(block["name"], 80), objection)


def _with_tools(reply: ServedReply, trace: Trace) -> Iterator[tuple[Block, dict[str, JsonObject]]]:
    """Each call, with the tools that it may name. One through a gateway is also a call to a server."""
    gateway, unshown = trace.conventions.through, trace.unshown_tools
    calls = reply.entry.calls
    is_cut = reply.entry.breaks_off and calls and jsonio.object_in(calls[-1]["arguments"]) is None
    for block in calls[:-1] if is_cut else calls:  # a script cuts one on purpose
        if gateway or block["name"] not in unshown:
            yield block, reply.request.offered
        if gateway and (inner := gateway.unwrapped(block["name"], block["arguments"])):
            tools = {name: {"parameters": tool.get("inputSchema")} for name, tool in unshown.items()}
            yield {"name": inner[0], "arguments": inner[1]}, tools


def _misrouted(served: Iterable[ServedReply]) -> Iterator[tuple[ServedReply, ServedReply]]:
    """Each with the conversation's own reply. A child has tools, and a summary is sent the history."""
    for firsts in _firsts(served):
        if len(firsts) < 2:
            continue
        main = max(firsts, key=lambda one: (len(one.request.offered), len(one.request.system or "")))
        tools = main.request.offered.keys()
        for one in (one for one in firsts if one is not main and tools.isdisjoint(one.request.offered)):
            if one.entry.calls or (_opens(one.request) and (tools or _opens(main.request))):
                yield one, main


def _firsts(served: Iterable[ServedReply]) -> list[list[ServedReply]]:
    """For each role, the first reply that went to each prompt and set of tools."""
    found: dict[int, dict[object, ServedReply]] = {}
    overflowed: set[int] = set()  # the roles whose next call asks for a summary, in its own words
    for one in served:
        firsts = found.setdefault(one.role, {})
        if len(firsts) < _PROMPTS and one.role not in overflowed:
            firsts.setdefault((*one.request.offered, one.request.system), one)
        if one.entry.error_code == OVERFLOW:
            overflowed.add(one.role)
        elif not one.entry.error_code:
            overflowed.discard(one.role)
    return [list(firsts.values()) for firsts in found.values()]


def _opens(request: ModelRequest) -> bool:
    return all(message["role"] != "assistant" for message in request.messages)


def objection_to(block: Block, tools: dict[str, JsonObject]) -> str:
    name, is_text = block["name"], bool(block.get("custom"))
    tool = tools.get(name)
    if tool is None:
        # A free-form tool may run others, which only its description lists. Codex takes those directly too.
        word = re.compile(rf"`{re.escape(name)}`")
        host = next(
            (n for n, t in tools.items() if _is_free(t) and word.search(t.get("description", ""))), ""
        )
        if host and is_text:
            return ""
        listed = ", ".join(list(tools)[:_LISTED]) + ", …" * (len(tools) > _LISTED)
        near = suggestion(name, tools) or (f"It offers {listed}." if tools else "It offers no tool.")
        inside = f"Call it from {host} or, if it is free-form, give its text as `input` in script.yml."
        return f"which the request does not offer. {inside if host else near}"
    if _is_free(tool) != is_text:
        if is_text:
            return "which is not free-form. Give it `arguments` in place of `input`."
        return "which is free-form. Give its text as `input` in script.yml, in place of `arguments`."
    if tool.get("namespace", _DEFAULT_NAMESPACE) != block.get("namespace", _DEFAULT_NAMESPACE):
        return (
            f"which is in another namespace. Write `namespace: {tool.get('namespace', _DEFAULT_NAMESPACE)}`."
        )
    return "" if is_text else _misfit(block["arguments"], tool.get("parameters"))


def _is_free(tool: JsonObject) -> bool:
    return bool(dig(tool, "extra", "type") == "custom")


def _misfit(written: str, schema: Json) -> str:
    """Only the top level is checked: a slip shows there, and agents' schemas come in many dialects."""
    if (arguments := jsonio.object_in(written or "{}")) is None:
        return "but its arguments are not a JSON object."
    known, required = dig(schema, "properties"), dig(schema, "required")
    known = known if isinstance(known, dict) else {}
    unknown = [name for name in arguments if name not in known]
    for name in (name for name in jsonio.strings(required) if name not in arguments):
        slip = next((one for one in unknown if suggestion(one, [name])), "")
        return f"without its required argument `{name}`." + f" It has `{slip}` instead." * bool(slip)
    for name in unknown if dig(schema, "additionalProperties") is False else ():
        return f"with the unknown argument `{clip(name, 80)}`. {suggestion(name, known)}".strip()
    for name, value in arguments.items():
        # What YAML makes of an unquoted 8080, true or null.
        is_lost = value is None and name in jsonio.strings(required)
        if (is_lost or isinstance(value, int | float)) and str(dig(known, name, "type")).lower() == "string":
            return f"but its argument `{name}` must be a string. Put it in quotes."
    return ""
