"""Replies that may test nothing: a call that the agent cannot run, or a reply that a side call took.

An agent answers either without failing, and its answer would be stored as the truth.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.text import clip
from snapshot.formats.chunks import OVERFLOW, Block
from snapshot.formats.script import ScriptEntry
from snapshot.model import calls
from snapshot.model.calls import ModelCall
from snapshot.suite.scenario import Scenario
from snapshot.suite.shapes import suggestion

_DEFAULT_NAMESPACE = "functions"  # Responses takes a call with none to be in this one
_LISTED = 12


class _Taken(NamedTuple):
    """The first reply that went to a request with these tools and this prompt."""

    place: str
    call: ModelCall
    entry: ScriptEntry

    @property
    def tools(self) -> set[str]:
        return set(offered(self.call.request.tools))

    @property
    def opens(self) -> bool:
        return all(message["role"] != "assistant" for message in self.call.request.messages)


def offered(tools: list[JsonObject]) -> dict[str, JsonObject]:
    return {tool["name"]: tool for tool in tools if dig(tool, "extra", "type") != "namespace"}


class ScriptWarnings:
    def __init__(self) -> None:
        self._calls: list[tuple[str, str, str]] = []  # the place, the tool, and what is wrong
        self._taken: dict[int, dict[object, _Taken]] = {}  # by role
        self._overflowed: set[int] = set()  # the roles whose next call asks for a summary, in its own words

    def note(self, place: str, role: int, call: ModelCall, entry: ScriptEntry) -> None:
        """`entry` is the reply as it is sent, and `place` says where it is written."""
        tools = offered(call.request.tools)
        for block in entry.calls if not entry.unfinished and entry.kind == "chunks" else ():
            if objection := _objection(block, tools):
                self._calls.append((place, block["name"], objection))
        taken = self._taken.setdefault(role, {})
        # A prompt that changes with each call would keep every request alive.
        if len(taken) < 20 and role not in self._overflowed:
            taken.setdefault((*tools, call.request.system), _Taken(place, call, entry))
        if entry.error_code == OVERFLOW:
            self._overflowed.add(role)
        elif not entry.error_code:
            self._overflowed.discard(role)

    def wrong_calls(self, scenario: Scenario, unshown: set[str]) -> list[str]:
        """Without those that the scenario says it means, or that only went to the wrong request."""
        manifest, file = scenario.manifest, f"{scenario.key}/snapshot.yml"
        on_purpose = "UNKNOWN_TOOL" in manifest.allow_tool_errors
        explained = {one.place for one, _ in self._astray(scenario)}
        return [
            f"{place} calls {clip(tool, 80)}, {objection} If that is meant, add "
            f"`allowCalls: [{clip(tool, 80)}]` to {file}."
            for place, tool, objection in self._calls
            if not (tool in manifest.allow_calls or tool in unshown or on_purpose or place in explained)
        ]

    def astray(self, scenario: Scenario) -> list[str]:
        return [
            f"{one.place} went to what looks like a side call, and not to the conversation. "
            f"{calls.rule_for(scenario.composition, one.call, main.call)}\n"
            f"Only if the reply is meant for that call, add `allowSideCalls: true` to "
            f"{scenario.key}/snapshot.yml."
            for one, main in self._astray(scenario)
        ]

    def _astray(self, scenario: Scenario) -> list[tuple[_Taken, _Taken]]:
        roles = () if scenario.manifest.allow_side_calls else self._taken.values()
        return [pair for taken in roles for pair in _side_calls(list(taken.values()))]


def _side_calls(taken: list[_Taken]) -> Iterator[tuple[_Taken, _Taken]]:
    """Each with the conversation's own call. A child has tools, and a summary is sent the history."""
    main = max(taken, key=lambda one: (len(one.tools), len(one.call.request.system or "")))
    for one in taken:
        is_alone = not one.tools & main.tools and one is not main
        if is_alone and (one.entry.calls or (one.opens and (main.tools or main.opens))):
            yield one, main


def _objection(block: Block, tools: dict[str, JsonObject]) -> str:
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
    try:
        arguments = jsonio.loads(written or "{}")
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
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
