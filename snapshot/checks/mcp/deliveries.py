"""Each thing that a server said, beside what the model got of it. Nothing here fails a run."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects, strings
from snapshot.base.text import clip, counted
from snapshot.cases.trace import McpCall, Trace
from snapshot.checks.mcp import fates
from snapshot.checks.mcp.fates import LOST, Arrival, Fate, Received
from snapshot.checks.mcp.model_view import ModelView, Server
from snapshot.formats import messages
from snapshot.formats.dialogue import ToolCall
from snapshot.suite.servers import McpTool

_KEPT = 600  # characters of each side; the evidence has all


class Delivery(Struct, frozen=True):
    tool: str  # as SERVER/TOOL, or the server alone
    call: str  # its arguments, which tell it from the tool's other calls. Empty for what is offered.
    part: str
    sent: str
    fate: Fate
    how: str
    got: str  # for a call, its whole result

    @property
    def arrival(self) -> Arrival:
        return Arrival(self.fate, self.how)


class Part(NamedTuple):
    name: str
    sent: str
    arrival: Arrival
    got: str = ""


class Offer(NamedTuple):
    tool: str
    called: str  # the model's name for it
    parts: list[Part]


def of(trace: Trace) -> list[Delivery]:
    view = ModelView(trace)

    def delivery(tool: str, call: str, part: Part) -> Delivery:
        call, sent, got = (clip(trace.places.tokenise(text), _KEPT) for text in (call, part.sent, part.got))
        return Delivery(tool, call, part.name, sent, *part.arrival, got)

    found = [delivery(offer.tool, "", part) for offer in offers(view) for part in offer.parts]
    return found + [delivery(*one) for one in _results(view, trace)]


def offers(view: ModelView) -> Iterator[Offer]:
    for server in view.servers if view.requests else ():
        if isinstance(sent := server.traffic.instructions, str) and sent.strip():
            told = "\n".join(strings([view.requests[0].asked, view.requests[-1].system, view.looked_up]))
            yield Offer(server.name, "", [Part("instructions", sent, fates.of_prose(sent, told))])
        yield from (_offer(view, server, name, tool) for name, tool in server.traffic.tools.items())


def _offer(view: ModelView, server: Server, name: str, tool: JsonObject) -> Offer:
    description, schema = str(tool.get("description") or "").strip(), tool.get("inputSchema")
    label = McpTool(server.name, name)
    called = server.conventions.name_of(label)
    listed = [one for one in (called, *view.offered) if one in view.offered and server.is_called(name, one)]
    if listed and (listed[0] == called or listed[0] != name):
        called, form = listed[0], view.offered[listed[0]]
        prose, parameters = str(form.get("description", "")), form.get("parameters")
        arrivals, spelled = (
            [fates.of_prose(description, prose), fates.of_schema(schema, parameters)],
            dumps(parameters),
        )
    elif found := next((text for text in view.looked_up if text.partition("\n")[0] == called), ""):
        prose = found.partition("\n")[2].replace(str(server.traffic.instructions or "").strip(), "", 1)
        spelled = prose.replace(description, "", 1).strip()
        arrivals = [fates.of_prose(description, prose), fates.of_declaration(schema, spelled)]
    else:
        called = prose = spelled = ""
        arrivals = [Arrival(Fate.HELD_BACK) if view.has_unseen_tools else LOST] * 2
    names = dig(schema, "properties")
    parts = [Part("description", description, arrivals[0], prose)] * bool(description)
    sent = ", ".join(names) if isinstance(names, dict) and names else "(none)"
    return Offer(str(label), called, [*parts, Part("parameters", sent, arrivals[1], spelled)])


def answers(view: ModelView, trace: Trace) -> Iterator[tuple[ToolCall, McpTool, McpCall]]:
    """Each call of the model that a server answered. Calls that are alike may have run in any order."""
    left = {server.name: server.answered for server in view.servers}
    for call in trace.dialogue.calls:
        if (named := view.tool_of(call)) is None or (
            call.answers and not call.answers[-1].startswith("allow")
        ):
            continue
        server, tool = named
        same_tool = [one for one in left[server.name] if one.name == tool]
        alike = [one for one in same_tool if jsonio.same(one.arguments, call.fields)]
        # An agent may mend the arguments, but then the server has none of the model's own.
        made = [one.fields for one in trace.dialogue.calls if one.name == call.name]
        if fitting := alike or [one for one in same_tool if one.arguments not in made]:
            answer = (
                min(fitting, key=lambda one: _lost(view.told(call), one, trace))
                if fitting[1:]
                else fitting[0]
            )
            left[server.name] = [one for one in left[server.name] if one is not answer]
            yield call, McpTool(server.name, tool), answer


def _lost(told: list[JsonObject], answer: McpCall, trace: Trace) -> int:
    return sum(part.arrival.fate is Fate.LOST for part in _parts(told, answer, trace))


def shown_to_model(told: list[JsonObject], answer: McpCall | None, trace: Trace) -> list[JsonObject]:
    """Of the messages after a result, only those in which an agent passes its bytes on, or says why not."""
    parts = objects(dig(answer and answer.outcome, "result", "content"))
    has_bytes = any("data" in part or dig(part, "resource", "blob") for part in parts)

    def belongs(message: JsonObject) -> bool:
        is_prompt = any(text in trace.typed for text in messages.texts(message["content"]))
        is_attached = answer is None and any("attachment" in block for block in message["content"])
        return message["role"] == "user" and not is_prompt and (has_bytes or is_attached)

    return [message for message in told if message["role"] == "tool" or belongs(message)]


def _results(view: ModelView, trace: Trace) -> Iterator[tuple[str, str, Part]]:
    made: Counter[tuple[McpTool, str]] = Counter()
    for call, tool, answer in answers(view, trace):
        made[tool, arguments := dumps(call.fields)] += 1
        told, seen = view.told(call), Counter[str]()
        label = arguments + f" #{made[tool, arguments]}" * (made[tool, arguments] > 1)
        for part in _parts(told, answer, trace) if told else ():
            seen[part.name] += 1
            yield (
                str(tool),
                label,
                part._replace(name=part.name + f" {seen[part.name]}" * (seen[part.name] > 1)),
            )


def _parts(told: list[JsonObject], answer: McpCall, trace: Trace) -> Iterator[Part]:
    told, result = shown_to_model(told, answer, trace), answer.outcome.get("result")
    got = "\n".join(fates.as_text(block) for message in told for block in message["content"])
    received = Received(told, result, trace.places.tokenise(got))
    for part in objects(dig(result, "content")):
        name, sent, arrival = _part(part, received)
        if arrival == LOST and dig(part, "annotations", "audience") == ["user"]:
            arrival = Arrival(Fate.LOST, "for the user")
        if sent.strip():
            yield Part(name, sent, arrival, got)
    if (structure := dig(result, "structuredContent")) is not None:
        yield Part("structure", dumps(structure), received.structure(), got)
    if dig(result, "isError") is True:
        yield Part("isError", "true", received.failure(), got)
    if "error" in answer.outcome:
        message = str(dig(answer.outcome, "error", "message"))
        yield Part("error", str(dig(answer.outcome, "error", "code")), received.failure(message), got)
        yield Part("message", message, received.text(message), got)


def _part(part: JsonObject, received: Received) -> tuple[str, str, Arrival]:
    kind, resource = str(part.get("type")), part.get("resource")
    if kind == "resource_link":
        return "link", str(part.get("uri")), received.link(str(part.get("uri")))
    if isinstance(text := dig(resource or part, "text"), str):
        return kind, text, received.text(text)
    data: Json = dig(resource, "blob") or part.get("data")
    media_type = dig(resource or part, "mimeType")
    return (
        kind,
        f"{media_type}, {counted(len(fates.decoded(data)), 'byte')}",
        received.binary(data, media_type),
    )
