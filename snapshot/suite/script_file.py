"""The shape of `script.yml`, and the model's stream for one of its replies."""

from collections.abc import Iterator

from snapshot.base import jsonio, shapes
from snapshot.base.jsonio import JsonObject, as_list
from snapshot.base.shapes import TEXT, Field, Problem, Shape, choice, count, either, filled, listing, record
from snapshot.base.yamlio import KeyPath
from snapshot.formats import chunks, placeholders
from snapshot.formats.chunks import Block, Chunk
from snapshot.suite import servers, steps, stubs, verbs

NO_ANSWER = "cancelled"
_TRUE = shapes.exactly(True, "must equal true", "To turn it off, remove the line.")
_SOME = "must be a non-empty list"
_PIECES = either(TEXT, list=listing(TEXT, _SOME, empty=False))
_KIND = choice([*steps.ANSWER_KINDS, NO_ANSWER, steps.PENDING])
CALL = {
    "tool": Field(servers.TOOL_NAME, "The tool that the model calls, or mcp:SERVER/TOOL."),
    **verbs.FIELDS,
    "arguments": Field(
        either(shapes.MAPPING, string=TEXT, list=listing(TEXT, _SOME, empty=False)),
        "The call's arguments: a mapping, or the very text that the model writes, which may be broken JSON.",
    ),
    "input": Field(
        _PIECES, "The text for a free-form tool, such as Codex's `exec`, in place of `arguments`."
    ),
    "namespace": Field(filled(), "The namespace that the request offers the tool in."),
    "id": Field(filled(), "The call's id. Default: call_1, call_2 and so on."),
    "answer": Field(
        either(_KIND, list=listing(_KIND, _SOME, empty=False)),
        "The answer to this call's request for permission, which must come unless a hook blocks the call. "
        "With `pending`, the user cancels the turn instead. A list answers several requests.",
    ),
    "returns": Field(
        either(stubs.ANSWER, list=listing(stubs.ANSWER, _SOME, empty=False)),
        "For a tool of a stub server: what the stub answers. A list is for a call that takes several rounds.",
    ),
}
CODE = shapes.matching(
    "[A-Z][A-Z_]*", "must be an uppercase code", "Use AUTH, RATE_LIMIT, SERVER or the like."
)
_HEADER = shapes.HEADER_NAME.where(
    lambda v: v.lower() not in ("content-length", "transfer-encoding"), "is the server's to set", "Remove it."
)
_HEADER_VALUE = either(shapes.HEADER_VALUE, number=count(0))
_ERROR = {
    "code": Field(
        CODE,
        f"AUTH, RATE_LIMIT, SERVER, {chunks.OVERFLOW}, TRANSPORT, STREAM_CLOSED, NO_RESPONSE or your own.",
    ),
    "message": Field(filled(), "What the provider says."),
    "status": Field(shapes.ERROR_STATUS, "The HTTP status. Default: that of the code."),
    "headers": Field(shapes.table(_HEADER, _HEADER_VALUE), "More response headers."),
    "body": Field(shapes.CONTENT, "The whole body."),
}
_WORDS = [chunks.OVERFLOW]  # errors that need no more than their code
_USAGE = {
    "inputTokens": Field(count(0), "Tokens read, without those from the cache.", True),
    "outputTokens": Field(count(0), "Tokens written, with those of reasoning.", True),
    "cacheReadTokens": Field(count(0), "Tokens read from the cache."),
    "cacheWriteTokens": Field(count(0), "Tokens written to the cache."),
    "reasoningTokens": Field(count(0), "Tokens of reasoning."),
}


_NAMES_A_CALL = ("tool", *verbs.FIELDS)


def _names_its_tool(call: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if not call.keys() & set(_NAMES_A_CALL):
        yield Problem(
            place,
            "must name what the model calls",
            f"Add {shapes.one_of([f'`{n}`' for n in _NAMES_A_CALL])}.",
        )


def _one_form(call: JsonObject, place: KeyPath) -> Iterator[Problem]:
    named = [name for name in _NAMES_A_CALL if name in call]
    spelled = [name for name in ("arguments", "input", "namespace") if name in call]
    if named[1:]:
        hint = "Begin each call with a `-` of its own, or list them under `calls`."
        yield Problem(place, f"must not have both `{named[0]}` and `{named[1]}`", hint, named[1])
    elif named and spelled and "tool" not in call:
        hint = "A verb's call is spelled by `tools` in suite.yml. To spell it here, use `tool`."
        yield Problem(place, f"must not have both `{named[0]}` and `{spelled[0]}`", hint, spelled[0])
    elif "arguments" in call and "input" in call:
        hint = "A function takes `arguments`, and a free-form tool `input`."
        yield Problem(place, "must not have both `arguments` and `input`", hint)


def _says_how(error: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if not error.keys() & {"code", "status"}:
        yield Problem(place, "needs `code` or `status`", "Write it like {code: AUTH, message: No key.}.")
    elif not error.keys() & {"message", "body"} and error.get("code") != chunks.OVERFLOW:
        yield Problem(place, "needs `message` or `body`", "Add what the provider says.")
    elif error.get("code") in ("TRANSPORT", "STREAM_CLOSED", "NO_RESPONSE") and error.keys() & {
        "headers",
        "body",
    }:
        yield Problem(place, "cuts the connection, so it sends no `headers` or `body`", "Use another code.")


def _can_be_served(chunk: JsonObject, place: KeyPath) -> Iterator[Problem]:
    try:
        chunks.check(chunk)
    except ValueError as error:
        yield Problem(place, f"cannot be served: {error}", "Most replies need only `text` or `tool`.")


_REPLY = {
    "reasoning": Field(_PIECES, "What the model thinks first. A list is streamed piece by piece."),
    "text": Field(_PIECES, "What the model says. A list is streamed piece by piece."),
    **CALL,
    "calls": Field(
        listing(record(CALL, _names_its_tool, _one_form), _SOME, empty=False),
        "Several calls, each with the keys from `tool` to `returns`.",
    ),
    "usage": Field(
        record(_USAGE),
        "The token counts that the provider reports. By default they start at 100, and grow by 3 with "
        "each reply.",
    ),
    "finish": Field(
        choice(["stop", "tool-calls", "max-tokens"]), "Why the reply ends. Only `max-tokens` needs saying."
    ),
    "error": Field(
        either(record(_ERROR, _says_how), string=choice(_WORDS)),
        "How the provider fails. It needs a `code` or a `status`, and a `message` or a `body`. After a "
        "`text`, it comes inside the stream.",
    ),
    "hang": Field(
        _TRUE,
        "The stream stays open, and the user cancels once the agent has passed the text on. Give no text "
        "to an agent that holds it back, or each run waits 10 s.",
    ),
    "cancel": Field(shapes.BOOLEAN, "Beside `hang`, false leaves the cancel to a step or to the agent."),
    "chunks": Field(
        listing(shapes.MAPPING.also(_can_be_served)),
        "The whole stream, served as it is, where no other key can say it.",
    ),
}
_CONTENT = {"reasoning", "text", *_NAMES_A_CALL, "calls"}
# A key, those that it needs one of, and the fix.
_NEEDS = (
    *(
        (name, _NAMES_A_CALL, "Name the tool beside it.")
        for name in CALL
        if name not in (*_NAMES_A_CALL, "answer")
    ),
    ("answer", (*_NAMES_A_CALL, "chunks"), "Put it beside the `tool` whose request it answers."),
    ("cancel", ("hang",), "Add `hang: true`, or write `- step: cancel` as an entry of its own."),
)
_EXCLUDES = (
    *((name, ("calls",), "List every call under `calls`.") for name in _NAMES_A_CALL),
    ("hang", ("error", "finish"), "A reply ends in one way."),
    ("error", ("finish",), "A reply ends in one way."),
    ("chunks", (*sorted(_CONTENT), "usage", "finish", "error"), "`chunks` is the whole stream."),
)


def _fits_together(entry: JsonObject, place: KeyPath) -> Iterator[Problem]:
    alone = next((name for name in ("prompt", "step", "title", "child", "elicitation") if name in entry), "")
    if not entry:
        yield Problem(place, "must not be empty", "Give it `text`, `tool`, `error` or `prompt`.")
    elif alone and entry.keys() - {alone, "role" * (alone == "child")}:
        yield Problem(place, f"must hold `{alone}` alone", "Begin what follows it with a `-` of its own.")
    elif "role" in entry and not alone:
        yield Problem(place, "has `role` but no `child`", "Only a child has a role.", "role")
    elif not alone:
        yield from _reply_problems(entry, place)


def _reply_problems(entry: JsonObject, place: KeyPath) -> Iterator[Problem]:
    for name, needed, hint in _NEEDS:
        if name in entry and not entry.keys() & set(needed):
            yield Problem(place, f"has `{name}` but no `{needed[0]}`", hint, name)
    for name, others, hint in _EXCLUDES:
        for other in (other for other in others if name in entry and other in entry):
            yield Problem(place, f"must not have both `{name}` and `{other}`", hint, other)
    yield from _one_form(entry, place)
    error = entry.get("error")
    if isinstance(error, dict) and error.keys() & {"status", "headers"} and entry.keys() & _CONTENT:
        hint = "They are sent before any text. Remove them, and the error comes inside the stream."
        yield Problem(place, "streams something, so its error can have no `status` or `headers`", hint)
    elif jsonio.dig(error, "code") == "NO_RESPONSE" and entry.keys() & _CONTENT:
        yield Problem(place, "streams something, so its error cannot be NO_RESPONSE", "Use TRANSPORT.")


def _entries(fields: dict[str, Field]) -> Shape:
    entry = either(TEXT, mapping=record(fields, _fits_together))
    return listing(entry, _SOME, empty=False, hint="Begin each entry with `-`, as in `- prompt: Hi`.")


def _named_step(name: str, place: KeyPath) -> Iterator[Problem]:
    yield from steps.STEP.check({"op": name}, place)


FIELDS = {
    "prompt": Field(
        either(filled(), list=listing(steps.BLOCK, _SOME, empty=False)),
        "The user's next prompt: text, or ACP content blocks.",
    ),
    **_REPLY,
    "step": Field(
        either(steps.STEP, string=TEXT.also(_named_step, enum=list(steps.OPS))),
        "A step, or the name of one that needs no field. `initialize` and `newSession` are implied.",
    ),
    "elicitation": Field(
        either(steps.ELICITED, string=steps.ACTION),
        "The user's answer to the agent's next question. `clientCapabilities` must offer elicitation.",
    ),
    "title": Field(filled(), "The reply to a side call that has `replay: title`."),
    "child": Field(
        _entries({"prompt": Field(filled(), "What the child was asked, by which it is known."), **_REPLY}),
        "The replies that a new subagent gets at this point, after the `prompt` by which it is known.",
    ),
    "role": Field(count(1), "Beside `child`: its number, to go on with an earlier one."),
}
SCRIPT = _entries(FIELDS)


def calls_of(entry: JsonObject) -> list[JsonObject]:
    return [entry] if entry.keys() & set(_NAMES_A_CALL) else list(entry.get("calls", ()))


class ExactStream(list[Chunk]):
    """What a script gives as `chunks`. The server adds nothing to it."""


def stream(entry: JsonObject, numbers: Iterator[int]) -> list[Chunk]:
    """The chunks of a valid reply. Each call takes one of `numbers` for its id."""
    if "chunks" in entry:
        return ExactStream(entry["chunks"])
    parts = [({"type": kind}, as_list(entry[kind])) for kind in ("reasoning", "text") if kind in entry]
    parts += [_call(call, next(numbers)) for call in calls_of(entry)]
    found = [chunk for index, part in enumerate(parts) for chunk in _block(index, *part)]
    if "hang" in entry:
        found = found if calls_of(entry) else found[:-1]  # it stops in the middle of its last text
    found += [Chunk(type="usage", usage=entry["usage"])] if "usage" in entry else []
    return found if "hang" in entry else [*found, Chunk(type="finish", reason=_reason(entry))]


def as_json_text(arguments: JsonObject) -> str:
    return placeholders.with_plain_patterns(jsonio.dumps(arguments))


def _call(call: JsonObject, number: int) -> tuple[Block, list[str]]:
    written = call.get("input", call.get("arguments", {}))
    if isinstance(written, dict):
        written = as_json_text(written)
    block = {
        "type": "tool-call",
        "id": call.get("id", f"call_{number}"),
        "name": call["tool"],
        "arguments": "",
    }
    block |= {"namespace": call["namespace"]} if "namespace" in call else {}
    return block | ({"custom": True} if "input" in call else {}), as_list(written)


def _block(index: int, block: Block, pieces: list[str]) -> list[Chunk]:
    block = {**block, chunks.block_field(block): "".join(pieces)}
    deltas = [chunks.delta(index, block, piece) for piece in pieces if piece or block["type"] == "tool-call"]
    start = Chunk(type="block-start", index=index, blockType=block["type"])
    return [start, *deltas, Chunk(type="block-end", index=index, block=block)]


def _reason(entry: JsonObject) -> JsonObject:
    if "error" not in entry:
        return {"kind": entry.get("finish", "tool-calls" if calls_of(entry) else "stop")}
    error = entry["error"] if isinstance(entry["error"], dict) else {"code": entry["error"]}
    own = {"body": error["body"]} if "body" in error else {}
    if "headers" in error:
        own["headers"] = {name.lower(): str(value) for name, value in error["headers"].items()}
    failure = {key: value for key, value in error.items() if key not in own}
    return {"kind": "error", "failure": failure | ({"response": own} if own else {})}
