"""What `suite.yml` and `script.yml` can have a stub server say."""

from collections.abc import Iterator

from msgspec import Struct

from snapshot.base import jsonio, shapes
from snapshot.base.jsonio import Json, JsonObject
from snapshot.base.keys import NO_DEFAULT, fields_of, key
from snapshot.base.shapes import MAPPING, TEXT, Field, Problem, Shape, either, filled, listing, record
from snapshot.base.yamlio import KeyPath

HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
REVISIONS = (*HANDSHAKE_REVISIONS, "2026-07-28")


def _one_outcome(answer: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if len(answer.keys() & {"text", "result", "error"}) != 1:
        yield Problem(place, "must have exactly one of text, result, error")
    elif "isError" in answer and "text" not in answer:
        yield Problem(place, "has `isError` but no `text`", "Put it inside `result`.", "isError")


_INTEGER = shapes.leaf(lambda v: type(v) is int, "must be an integer", type="integer")
_ERROR = {
    "code": Field(_INTEGER, "The JSON-RPC code.", True),
    "message": Field(TEXT, "Its message.", True),
    "data": Field(shapes.CONTENT, "Its details."),
}
_SENT = {
    "method": Field(filled(), "Such as notifications/progress, or elicitation/create.", True),
    "params": Field(MAPPING, "As MCP spells them. The stub adds a progress token."),
}
_ANSWER = {
    "text": Field(TEXT, "The result's text."),
    "isError": Field(shapes.BOOLEAN, "Beside `text`: the tool reports that it failed."),
    "result": Field(shapes.MAPPING, "The whole result, as MCP spells it."),
    "error": Field(record(_ERROR), "A JSON-RPC error in place of a result."),
    "sends": Field(
        listing(record(_SENT)),
        "Notifications and requests that come first. It waits for each request's answer.",
    ),
    "arguments": Field(shapes.MAPPING, "It answers only a call with just these arguments."),
}
ANSWER = either(TEXT, mapping=record(_ANSWER, _one_outcome))
_OBJECT = shapes.MAPPING.where(lambda v: v.get("type") == "object", "must have `type: object`")


class StubTool(
    Struct,
    frozen=True,
    rename={"input_schema": "inputSchema", "output_schema": "outputSchema", "meta": "_meta"},
):
    name: str = key(NO_DEFAULT, "The tool's name.")
    description: str = key("", "What the model is told of it.", TEXT)
    input_schema: JsonObject = key(
        {"type": "object", "properties": {}}, "The JSON Schema of its arguments, if it has any.", _OBJECT
    )
    title: str | None = key(None, "Its name for people.")
    output_schema: JsonObject | None = key(None, "The JSON Schema of its structured content.")
    annotations: JsonObject | None = key(None, "Hints such as `readOnlyHint`.")
    icons: tuple[JsonObject, ...] | None = key(None, "Its icons.")
    execution: JsonObject | None = key(None, "Whether it runs as a task.")
    meta: JsonObject | None = key(None, "Anything else.")
    after: str = key("", "Another tool. This one is listed only once that has been called.")
    answers: tuple[Json, ...] = key(
        (),
        "What its calls get in every scenario, in order, and before any `returns` of a script. Each must "
        "be used.",
        listing(ANSWER),
    )


def _names_fit(tools: list[JsonObject], place: KeyPath) -> Iterator[Problem]:
    names = [tool["name"] for tool in tools]
    for index in (index for index, name in enumerate(names) if name in names[:index]):
        yield Problem((*place, index), f"repeats the name {jsonio.dumps(names[index])}", "Keep one.")
    for index, tool in enumerate(tools):
        if "after" in tool and tool["after"] not in {*names} - {tool["name"]}:
            hint = shapes.suggestion(tool["after"], names)
            yield Problem((*place, index, "after"), "must name another tool of this stub", hint)


def tools_shape() -> Shape:
    return listing(record(fields_of(StubTool))).also(_names_fit)


def _with(*forms: tuple[str, ...]) -> Shape:
    """Entries as MCP spells them, which the stub passes on whole."""
    demand = "must have " + ", or else ".join(" and ".join(f"`{name}`" for name in form) for form in forms)
    return listing(MAPPING.where(lambda v: any(v.keys() >= set(form) for form in forms), demand))


RESOURCES = _with(("uri", "name", "text"), ("uri", "name", "blob"), ("uriTemplate", "name"))
PROMPTS = _with(("name", "messages"))
