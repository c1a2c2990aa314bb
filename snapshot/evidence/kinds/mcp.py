"""What MCP servers told the agent: their tools, which a class shares through its pin, and each call."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from snapshot.base import jsonio
from snapshot.base.failure import FailureKind, Topic
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.cases.trace import McpCall, McpTraffic
from snapshot.evidence.actual import Actual
from snapshot.evidence.changes import meaning
from snapshot.evidence.changes.calls import turn
from snapshot.evidence.changes.grouping import FileMismatch
from snapshot.evidence.changes.meaning import Meaning
from snapshot.evidence.kinds.kind import BEFORE_ANY_TURN, END, Check, Files, Kind, Rendering, Writing
from snapshot.formats import diff, names
from snapshot.formats.dialogue import Outcome
from snapshot.formats.diff import Mismatch
from snapshot.suite import fixtures
from snapshot.suite.fixtures import Tree
from snapshot.suite.guards.folder import Family, Folder
from snapshot.suite.scenario import Scenario
from snapshot.suite.servers import McpConventions, McpTool

FILES = names.MCP_TOOLS, names.MCP_CALLS
_WIDTH = 120
_OUTCOMES = ("result",), ("error",), ("http",)


def _wanted(scenario: Scenario) -> list[str]:
    return [
        name for name in FILES if scenario.composition.mcp_servers and _owner(scenario, name) == scenario.key
    ]


def _owner(scenario: Scenario, name: str) -> str:
    return scenario.pin.key if name == names.MCP_TOOLS else scenario.key


def _parses(folder: Folder) -> None:
    for path in (folder.path(name) for name in _wanted(folder.scenario) if name in folder.names):
        folder.attempt(path, partial(fixtures.read_json, folder.tree, path))


class Mcp(Kind[dict[str, Json]]):
    families = (
        Family(
            "|".join(map(re.escape, FILES)),
            lambda folder: _wanted(folder.scenario),
            "{key}/{file} is not compared in this scenario",
            "give the composition its `mcpServers` again",
            "{key}/{file} is missing",
        ),
    )
    guards = (_parses,)

    def outputs(self, run: Rendering) -> dict[str, Json]:
        if not run.scenario.composition.mcp_servers:
            return {}
        servers = run.trace.mcp
        offers = map_strings({name: _offer(traffic) for name, traffic in servers.items()}, run.shown)
        calls = {name: found for name, traffic in servers.items() if (found := _use(traffic, run.shown))}
        # A scenario with no session has learnt nothing of them.
        return ({names.MCP_TOOLS: offers} if servers else {}) | {names.MCP_CALLS: calls}

    def read(self, scenario: Scenario, actual: Actual, tree: Tree) -> dict[str, Json] | None:
        made = (name for name in FILES if name in actual.outputs)
        return {name: fixtures.read_json(tree, f"{_owner(scenario, name)}/{name}") for name in made} or None

    def compare(self, scenario: Scenario, expected: dict[str, Json], actual: Actual) -> list[FileMismatch]:
        found = []
        for name, old in expected.items():
            places, owner = list(diff.leaves(old, actual.outputs[name])), _owner(scenario, name)
            is_offer = name == names.MCP_TOOLS
            message = "an MCP server offers something else" if is_offer else "the calls to MCP servers differ"
            spelled = scenario.composition.mcp
            means = (
                partial(_of_offer, spelled) if is_offer else partial(_of_use, spelled, actual.outputs[name])
            )
            # What a server says explains what the agent does with it. What it is asked follows from the rest.
            is_cause = is_offer or all(place.keys[4:5] in _OUTCOMES for place in places)
            check = Check(FailureKind.MCP, message, means, BEFORE_ANY_TURN if is_cause else END)
            found += check.of(places, f"{owner}/{name}", actual)
        return found

    def compare_retold(
        self, scenario: Scenario, expected: dict[str, Json], actual: Actual
    ) -> list[FileMismatch]:
        return self.compare(scenario, {n: v for n, v in expected.items() if n == names.MCP_TOOLS}, actual)

    def store(self, scenario: Scenario, actual: Actual, writing: Writing) -> Files:
        made = (name for name in _wanted(scenario) if name in actual.outputs)
        spelled = jsonio.pretty if scenario.composition.stores_all else lambda value: _compact(value) + "\n"
        return {f"{scenario.key}/{name}": spelled(actual.outputs[name]).encode() for name in made}


def _compact(value: Json, indent: str = "") -> str:
    """What fits on a line stays on one, since each scenario of an extension has its own copy."""
    line, inner = msgspec.json.format(jsonio.encode(value), indent=0).decode(), indent + "  "
    if len(indent + line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _compact(one, inner) for one in value) + f"\n{indent}]"
    members = (f"{inner}{jsonio.dumps(key)}: {_compact(one, inner)}" for key, one in value.items())
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"


def _by_name(tools: list[JsonObject]) -> JsonObject:
    found: JsonObject = {}
    for tool in tools:
        name = str(tool.get("name"))
        while name in found:
            name += " (again)"
        found[name] = {key: value for key, value in tool.items() if key != "name"}
    return found


def _offer(traffic: McpTraffic) -> JsonObject:
    told = {} if traffic.instructions is None else {"instructions": traffic.instructions}
    return {**told, "tools": _by_name(dig(traffic.listings, 0) or [])}


def _use(traffic: McpTraffic, shown: Callable[[str, str], str]) -> JsonObject:
    """Calls are listed under what they name, so that two tools may be called in either order."""
    found: JsonObject = {}
    for method, name, entry in sorted(_entries(traffic.calls, shown), key=_order):
        found.setdefault(method, {}).setdefault(name, []).append(entry)
    later = map_strings(list(map(_by_name, traffic.listings[1:])), shown)
    return found | ({"tools/list": later} if later else {})


def _entries(calls: list[McpCall], shown: Callable[[str, str], str]) -> Iterator[tuple[str, str, JsonObject]]:
    for call in calls:
        yield call.method, shown(call.name, ""), map_strings({**call.asked, **call.outcome}, shown)


def _order(one: tuple[str, str, JsonObject]) -> tuple[str, str, bytes]:
    """An agent may make several at once. Those that ask for the same keep the order in which they came."""
    return one[0], one[1], jsonio.canonical(one[2].get("arguments"))


def _of_offer(conventions: McpConventions, place: Mismatch) -> Meaning:
    server, part, name = (*map(str, place.keys[:3]), "", "", "")[:3]
    if part == "instructions":
        subject, called = (
            f"The instructions of the MCP server {server}",
            conventions.name_of(McpTool(server, "")),
        )
        title = f"{subject} are {place.presence}" * bool(place.presence)
        return Meaning(Topic.DESCRIPTION, subject, is_whole=True, title=title, tool=called, is_source=True)
    if not name:
        return Meaning(Topic.TOOL, f"The MCP server {server}".strip(), is_whole=True)
    tool = McpTool(server, name)
    inside = ("parameters" if key == "inputSchema" else key for key in place.keys[3:4])
    means = meaning.of_tools(place._replace(keys=(str(tool), *inside, *place.keys[4:])))
    return means._replace(tool=conventions.name_of(tool), is_source=True)


def _of_use(conventions: McpConventions, calls: Json, place: Mismatch) -> Meaning:
    server, method, name = (*map(str, place.keys[:3]), "", "", "")[:3]
    if method == "tools/list" or not name:
        return Meaning(
            Topic.CALL, f"The use of the MCP server {server}".strip() + f" ({method})" * bool(method)
        )
    tool = McpTool(server, name)
    if place.keys[4:5] not in _OUTCOMES:
        subject = f"The call to {tool}" + f" ({place.field})" * bool(place.keys[4:])
        return Meaning(Topic.CALL, subject, tool=conventions.name_of(tool))
    if place.keys[4:] == ("result", "isError") and (place.expected is True) != (place.actual is True):
        outcomes = (Outcome.FAILED, Outcome.SUCCEEDED)[:: 1 if place.expected is True else -1]
        means = meaning.of_outcome(turn(str(tool), *outcomes))
        return means._replace(tool=conventions.name_of(tool), is_source=True)
    asked = tuple(jsonio.strings(dig(calls, *place.keys[:4], "arguments")))
    # A server repeats its structured result as text, in which a change is harder to read.
    is_vague = "structuredContent" not in place.keys
    means = Meaning(Topic.RESULT, f"{tool}'s result", is_whole=True, is_source=True, is_vague=is_vague)
    return means._replace(tool=conventions.name_of(tool), asked=asked)
