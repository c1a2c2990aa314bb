"""For each rule on each wire: requests that break it, and near misses that break nothing."""

from dataclasses import replace
from typing import NamedTuple

from tests.checks.provider.talks import Ask, called, encoded, obj, png, said, thought


class Pair(NamedTuple):
    wire: str
    rule: str
    broken: list
    near: list
    subject: str = ""
    is_doubtful: bool = False  # as a sub-case
    also: tuple = ()  # the other rules that such a request cannot but break


PAIRS = []


def pairs_of(wire):
    def add(rule, broken, near, subject="", **more):
        asks = (one if isinstance(one, list) else [one] for one in (broken, near))
        PAIRS.append(Pair(wire, rule, *asks, subject, **more))

    return add


USER = {"role": "user", "content": "Go."}
DONE = {"role": "assistant", "content": "Done."}
STRING, ARRAY = {"type": "string"}, {"type": "array"}
LIST = {**ARRAY, "items": STRING}
CLOSED = {**obj(a=STRING), "required": ["a"], "additionalProperties": False}
SVG = encoded(b"<svg/>")
# Its names and its data look like keywords.
DECOY = obj(
    items=STRING,
    const=STRING,
    type=STRING,
    properties={**obj(), "default": ARRAY, "example": {"const": 1, "items": ARRAY}},
)


def chat(*messages, **fields):
    return {"model": "gpt-4.1", "messages": list(messages or [USER]), **fields}


def chat_calls(*ids, **fields):
    calls = [{"id": one, "type": "function", "function": {"name": "read", "arguments": "{}"}} for one in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls, **fields}


def chat_result(call_id="c1", content="Read."):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def function(parameters=None, name="find", **fields):
    return {"type": "function", "function": {"name": name, "parameters": parameters, **fields}}


def _chat():
    add = pairs_of("chat")

    def offer(*arguments, **fields):
        return chat(tools=[function(*arguments, **fields)])

    def loop(call_id="c1", content="Read.", **fields):
        return chat(USER, chat_calls(call_id), chat_result(call_id, content), **fields)

    def image(url):
        return {"type": "image_url", "image_url": {"url": url}}

    def show(url):
        return chat({"role": "user", "content": [image(url)]})

    def think(kept, reply=None, **fields):
        fields = {"model": "deepseek-v4", "tools": [function()], **fields}
        first = Ask(chat(**fields), reply or [thought(), called()])
        return [first, chat(USER, chat_calls("c1", **kept), chat_result(), DONE, USER, **fields)]

    two, one, other = chat_calls("c1", "c2"), chat_result(), chat_result("c2")
    add("call-has-result", chat(USER, two, one, USER), chat(USER, two, other, one, USER))
    add("call-has-result", chat(USER, two), chat(USER, two, one, other))
    add("call-has-result", chat(USER, two, one, USER, other), loop(), also=("result-has-call",))
    add("result-has-call", chat(USER, chat_calls("c1"), one, other), loop())
    add("result-has-call", chat(one), loop())
    add("result-unique", chat(USER, chat_calls("c1"), one, one), chat(USER, chat_calls("c1", "c1"), one, one))
    add("calls-not-empty", chat(USER, {**DONE, "tool_calls": []}), chat(USER, {**DONE, "tool_calls": None}))
    add("call-id-format", loop("c" * 41), loop("c" * 40))
    add("call-id-format", loop("c" * 41), [Ask(chat(), [called("c" * 41)]), loop("c" * 41)])
    add("tool-name-format", offer(name="a.b"), offer(name="a-B_1"), "a.b")
    add("tool-name-format", offer(name="a" * 65), offer(name="a" * 64), "a" * 65)
    add("tool-name-format", offer(name="a\n"), chat(tools=[{"type": "web_search"}]), "a\n")
    add("tool-name-format", chat(functions=[{"name": "a b"}]), chat(functions=[{"name": "ab"}]), "a b")
    custom = [chat(tools=[{"type": "custom", "custom": {"name": name}}]) for name in ("a b", "ab")]
    add("tool-name-format", *custom, "a b")
    add("tool-count", chat(tools=[function()] * 129), chat(tools=[function()] * 128))
    add("schema-root-object", offer(STRING), offer(None), "find")
    add("schema-root-object", offer({"properties": {}}), offer(obj()), "find")
    add("schema-root-object", offer({}), offer(obj()), "find", is_doubtful=True)
    for keyword in ("oneOf", "anyOf", "allOf", "enum", "not"):
        add("schema-root-combinator", offer({**obj(), keyword: []}), offer(obj(**{keyword: STRING})), "find")
    add("schema-array-items", offer(obj(a=ARRAY)), offer(obj(a={**ARRAY, "items": {}})), "find")
    add("schema-array-items", offer(obj(default={"type": ["array", "null"]})), offer(DECOY), "find")
    tuples = {**ARRAY, "prefixItems": [STRING]}
    add("schema-array-items", offer(obj(a=tuples)), offer(obj(a={**tuples, **LIST})), "find")
    data = {"const": ARRAY, "enum": [ARRAY], "examples": [ARRAY]}
    add(
        "schema-array-items", offer({**obj(), "$defs": {"a": {"anyOf": [ARRAY]}}}), offer(obj(a=data)), "find"
    )
    add("schema-strict", offer(obj(), strict=True), offer(obj(), strict=False), "find")
    add("schema-strict", offer({**CLOSED, "required": []}, strict=True), offer(CLOSED, strict=True), "find")
    inner = [offer({**CLOSED, **obj(a={**ARRAY, "items": one})}, strict=True) for one in (obj(), CLOSED)]
    add("schema-strict", *inner, "find")
    empty = [chat(USER, {**DONE, "content": content}, USER) for content in (None, "")]
    add("message-not-empty", *empty, "assistant")
    picture = [image(f"data:image/png;base64,{png()}")]
    add("result-text-only", loop(content=picture), loop(content=[said("Read.")]), "image_url")
    add("result-text-only", loop(content=picture, model="gpt-5.2"), loop(), "image_url", is_doubtful=True)
    usual = show(f"data:image/png;base64,{png()}")
    add("image-type", show(f"data:image/svg+xml;base64,{SVG}"), show("https://x.test/a.svg"), "image/svg+xml")
    add("image-type", show(f"data:image/bmp;base64,{png()}"), usual, "image/bmp", is_doubtful=True)
    kept = {"reasoning_content": "Hm."}
    add("reasoning-returned", think({}), think(kept))
    add("reasoning-returned", think({}), think({}, model="gpt-4.1"))
    add("reasoning-returned", think({}), think({}, thinking={"type": "disabled"}))
    add("reasoning-returned", think({}), think({}, reply=[called()]))
    switched = think({}, model="deepseek-chat", thinking={"type": "enabled"})
    add("reasoning-returned", switched, think({}, model="deepseek-chat"))
    add("reasoning-returned", think({"reasoning_content": ""}), think(kept), is_doubtful=True)
    add("no-lone-surrogate", loop(content="cut \ud83d"), loop(content="whole \U0001f600 \\ud83d"), "tool")
    add("no-lone-surrogate", offer(description="\udc00"), offer(description="", big=2**70), "find")
    echo = chat(USER, {**DONE, "content": "\ud83d"}, USER)
    add("no-lone-surrogate", echo, [Ask(chat(), [said("\ud83d")]), echo], "assistant")


def responses(*items, **fields):
    return {"model": "gpt-5", "input": list(items or [USER]), **fields}


def item_call(call_id="c1", name="read", **fields):
    return {"type": "function_call", "call_id": call_id, "name": name, "arguments": "{}", **fields}


def item_output(call_id="c1", output="Read."):
    return {"type": "function_call_output", "call_id": call_id, "output": output}


def _responses():
    add = pairs_of("responses")
    call, output = item_call(), item_output()
    reasoning = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"}
    bare, named = {**reasoning, "encrypted_content": None}, item_call(id="fc_1")

    def after(*items, encrypted="x", **fields):
        reply = [thought(itemId="rs_1", encryptedContent=encrypted), called(itemId="fc_1")]
        return [Ask(responses(**fields), reply, "resp_a"), responses(*items, **fields)]

    def chained(*items, previous="resp_a", **fields):
        return [after(**fields)[0], responses(*items, previous_response_id=previous, **fields)]

    def tool(parameters=None, name="find", **fields):
        return {"type": "function", "name": name, "parameters": parameters, **fields}

    def offer(*arguments, **fields):
        return responses(tools=[tool(*arguments, **fields)])

    def nested(schema):
        space = {"type": "namespace", "name": "mcp", "tools": [tool(schema)]}
        return responses({"type": "additional_tools", "role": "developer", "tools": [space]}, USER)

    def loop(call_id="c1", name="read", result="Read."):
        return responses(USER, item_call(call_id, name), item_output(call_id, result))

    def refer(item_id):
        return {"type": "item_reference", "id": item_id}

    add("call-has-result", responses(USER, call, USER), responses(USER, call, USER, output))
    add("call-has-result", responses(USER, call), responses(USER, {**call, "async": True}))
    custom = {"type": "custom_tool_call", "call_id": "c1", "name": "exec", "input": ""}
    add(
        "call-has-result", responses(custom), responses(custom, {**output, "type": "custom_tool_call_output"})
    )
    add("call-has-result", chained(USER), chained(output))
    add("call-has-result", [loop(), responses(USER, call, USER)], [loop(), responses(USER, USER)])
    add("result-has-call", responses(USER, output), loop())
    add("result-has-call", chained(output, item_output("c2")), chained(item_output("c2"), previous="resp_b"))
    add("result-has-call", responses(output), responses(output, conversation="conv_1"))
    add("result-has-call", responses(output), responses(refer("fc_9"), output))
    references = refer("rs_1"), refer("fc_1")
    add("result-has-call", after(*references, output, item_output("c2")), after(*references, output))
    same = {**USER, "id": "msg_1"}
    add("item-id-unique", responses(same, same), responses(USER, USER), "message")
    add("item-id-unique", chained(named, output), chained(output), "function_call")
    add("call-id-format", loop("c" * 65), loop("c" * 64))
    add("call-id-format", loop(""), [Ask(responses(), [called("c" * 65)]), loop("c" * 65)])
    add("tool-name-format", offer(name="a.b"), responses(tools=[{"type": "web_search"}]), "a.b")
    add("tool-name-format", offer(name="a" * 129), offer(name="a" * 128), "a" * 129, is_doubtful=True)
    add(
        "tool-name-format",
        loop(name="a.b"),
        [Ask(responses(), [called(name="a.b")]), loop(name="a.b")],
        "a.b",
    )
    add("schema-array-items", offer(obj(a=ARRAY)), offer(DECOY), "find")
    add("schema-array-items", nested(obj(a=ARRAY)), nested(obj(a=LIST)), "find")
    add("schema-strict", offer(obj(), strict=True), offer(obj()), "find")
    add("schema-strict", offer({**CLOSED, "required": []}, strict=True), offer(CLOSED, strict=True), "find")
    whole = reasoning, named, output
    add("reasoning-has-follower", after(reasoning, call, output), after(*whole))
    add("reasoning-has-follower", after(USER, reasoning), responses(USER, reasoning))
    unstored = after(*whole, store=False)
    add("reasoning-has-follower", after(reasoning, call, output, store=False), unstored, is_doubtful=True)
    add("reasoning-returned", after(named, output), after(call, output))
    add("reasoning-returned", after(named, output, store=False), unstored, is_doubtful=True)
    stripped = after(bare, named, output, store=False)
    add("unstored-item", stripped, after(bare, named, output), "reasoning")
    add("unstored-item", stripped, after(bare, named, output, store=False, encrypted=""), "reasoning")
    add("unstored-item", after(*references, output, store=False), unstored, "item_reference")
    add("unstored-item", chained(output, store=False), chained(output), "previous_response_id")
    shown = [
        loop(result=[{"type": "input_image", "image_url": f"data:image/{kind};base64,{SVG}"}])
        for kind in ("bmp", "webp")
    ]
    add("image-type", *shown, "image/bmp")


def claude(*messages, **fields):
    return {"model": "claude-opus-5-5", "max_tokens": 4096, "messages": list(messages or [USER]), **fields}


def user(*content):
    return {"role": "user", "content": list(content)}


def assistant(*content):
    return {"role": "assistant", "content": list(content)}


def use(call_id="c1"):
    return {"type": "tool_use", "id": call_id, "name": "read", "input": {}}


def result(call_id="c1", content="Read.", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def thinking(text="Hm.", signature="s1"):
    return {"type": "thinking", "thinking": text, "signature": signature}


def picture(data, media_type="image/png"):
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def claude_tool(schema=None, name="find", **fields):
    return {"name": name, "input_schema": obj() if schema is None else schema, **fields}


def _messages():
    add = pairs_of("messages")

    def loop(*ids, **fields):
        return claude(USER, assistant(*map(use, ids)), user(*map(result, ids)), **fields)

    def offer(*arguments, **fields):
        return claude(tools=[claude_tool(*arguments, **fields)])

    def marked(ttl=None):
        return {**said("Go."), "cache_control": {"type": "ephemeral", **({"ttl": ttl} if ttl else {})}}

    def budget(tokens, kind="enabled"):
        return claude(thinking={"type": kind, "budget_tokens": tokens})

    call, answer, system = assistant(use()), user(result()), {"role": "system", "content": "Be brief."}
    searched = assistant({**use(), "type": "server_tool_use"}, {**result(), "type": "web_search_tool_result"})
    split = claude(USER, call, assistant(use("c2")), user(result("c2")), answer)
    add("call-has-result", claude(USER, assistant(use(), use("c2")), answer), split)
    add("call-has-result", claude(USER, call, USER), claude(USER, searched, USER))
    add("result-has-call", claude(USER, call, answer, DONE, answer), loop("c1"))
    add("result-has-call", claude(answer), loop("c1"))
    add("results-first", claude(USER, call, USER, answer), claude(USER, call, answer, USER), "text")
    twice = loop("c1", "c1")
    add("call-id-unique", twice, [Ask(claude(), [called(), called()]), twice])
    add("call-id-unique", claude(USER, call, answer, call, answer), loop("c1", "c2"), is_doubtful=True)
    add("result-unique", claude(USER, call, answer, answer), loop("c1"))
    add("call-id-format", loop("read:1"), loop("read_1-A"))
    add("call-id-format", loop("read:1"), [Ask(claude(), [called("read:1")]), loop("read:1")])
    add("tool-name-format", offer(name="a.b"), offer(name="a" * 128), "a.b")
    add("tool-name-format", offer(name="a" * 129), claude(tools=[{"type": "mcp_toolset"}] * 2), "a" * 129)
    cased = claude(tools=[claude_tool(), claude_tool(name="Find")])
    add("tool-name-unique", claude(tools=[claude_tool()] * 2), cased, "find")
    add("schema-root-object", offer({}), claude(tools=[{"type": "bash_20250124", "name": "bash"}]), "find")
    add("schema-root-object", offer(STRING, type="custom"), offer(obj(a=ARRAY)), "find")
    add("schema-root-combinator", offer({**obj(), "oneOf": []}), offer({**obj(), "not": STRING}), "find")
    add("schema-property-name", offer(obj(**{"a[]": STRING})), offer(obj(a=obj(**{"a[]": STRING}))), "find")
    add("schema-property-name", offer(obj(**{"a" * 65: STRING})), offer(obj(**{"a." * 32: STRING})), "find")
    blank, padded = (claude(USER, assistant(said(text), use()), answer) for text in ("\n\n", "\nx\n"))
    add("text-not-blank", [Ask(claude(), [said("\n\n"), called()]), blank], padded, "assistant")
    add(
        "text-not-blank", claude({**USER, "content": " "}), claude(USER, call, user(result("c1", ""))), "user"
    )
    old = {"model": "claude-sonnet-4-5-20250929"}
    add("message-not-empty", claude(USER, assistant(), USER), claude(USER, assistant(), **old), "assistant")
    add("message-not-empty", claude({**USER, "content": ""}), claude(USER, user()), "user")
    add("no-prefill", claude(USER, DONE), claude(USER, DONE, **old))
    dated = claude(USER, DONE, model="claude-opus-4-20250514")
    add("no-prefill", claude(USER, DONE, model="us.anthropic.claude-sonnet-4-6-v1:0"), dated)
    add("no-prefill", claude(USER, DONE), claude(USER, searched))
    effort = {"role": "system", "content": [], "output_config": {"effort": "low"}}
    add("system-position", claude(system, DONE, USER), claude(effort, USER))
    add("system-position", claude(USER, system, USER), claude(USER, system, system, DONE, USER, system))
    add("system-position", claude(USER, DONE, system), claude(USER, searched, system))
    add("system-position", claude(USER, system, **old), claude(USER, system, model="claude-opus-4-8"))
    add("thinking-budget", budget(1023), budget(1024))
    add("thinking-budget", budget(4096), budget(4095))
    interleaved = Ask(budget(4096), headers={"anthropic-beta": "a,interleaved-thinking-2025-05-14"})
    add("thinking-budget", interleaved, budget(1, "disabled"), is_doubtful=True)
    short = {"type": "ephemeral"}
    head = {"system": [marked()], "tools": [claude_tool(obj(cache_control=STRING), cache_control=short)]}
    four = USER, call, user(result("c1", [marked()]), marked(), said("On."))
    add("cache-marker-count", claude(*four, **head, cache_control=short), claude(*four, **head))
    kept = [claude(*[user(marked())] * n, **head) for n in (1, 2, 3)]
    add("cache-marker-count", kept, [claude(*[USER] * n, user(marked()), **head) for n in range(4)])
    add("cache-ttl-order", claude(user(marked("1h")), **head), claude(user(marked()), system=[marked("1h")]))
    own = [claude(system=[marked(ttl)], cache_control={**short, "ttl": "1h"}) for ttl in ("5m", "1h")]
    add("cache-ttl-order", *own)
    add("no-lone-surrogate", claude(user(said("\ud83d"))), claude(user(said("\U0001f600"))), "user")
    add("no-lone-surrogate", claude(system="\ude00"), claude(system="é"), "system")
    shown = [claude(USER, call, user(result("c1", [picture(png(), f"image/{k}")]))) for k in ("jpg", "jpeg")]
    add("image-type", *shown, "image/jpg")
    add("image-size", claude(user(picture(png(1, 8001)))), claude(user(picture(png(8000, 8000)))))
    add("image-size", *(claude(user(picture(png(2001))), *[user(picture(png()))] * n) for n in (20, 19)))


def _thinking():
    add = pairs_of("messages")
    signed = [thought(signature="s1"), called()]

    def echo(*thoughts, reply=signed, prompt=USER, then=None, **fields):
        fields = {"system": "Be brief.", "tools": [claude_tool(), claude_tool(name="read")], **fields}
        second = claude(prompt, assistant(*thoughts, use()), user(result()), **(fields | (then or {})))
        return [Ask(claude(**fields), reply), second]

    kept, unsigned = echo(thinking()), [thought(), called()]
    add("signature-valid", echo(thinking(signature="")), kept)
    add("signature-valid", echo(thinking(signature="s2")), echo(thinking(signature=""), reply=unsigned))
    hidden = [thought("", signature="s1"), called()]
    resumed = [Ask(claude(), hidden), claude(USER, assistant(thinking("", "old"), said("Hi.")), USER)]
    add("signature-valid", echo(thinking("", "s2"), reply=hidden), resumed)
    two = [thought(signature="s1"), thought("So.", signature="s2"), called()]
    both = thinking(), thinking("So.", "s2")
    swapped = echo(thinking("Hm.", "s2"), thinking("So.", "s1"), reply=two)
    add("signature-valid", swapped, echo(*both, reply=two))
    add("reasoning-unchanged", echo(thinking("Edited.")), kept)
    add("reasoning-unchanged", echo(*reversed(both), reply=two), echo(*both, reply=two))
    redacted = {"type": "redacted_thinking", "data": "x"}
    opaque = [{"type": "opaque", "wire": "messages", "value": redacted}, *signed]
    add("reasoning-unchanged", echo(thinking(), reply=opaque), echo(redacted, thinking(), reply=opaque))
    enabled = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    add("reasoning-returned", echo(**enabled), echo(thinking(), **enabled))
    add("reasoning-returned", echo(**enabled), echo(thinking={"type": "adaptive"}))
    add("reasoning-returned", echo(**enabled), echo(reply=unsigned, **enabled))
    respelled = user({**said("Go.\n"), "cache_control": {"type": "ephemeral"}})
    add(
        "reasoning-prefix",
        echo(thinking(), prompt=user(said("Stop."))),
        echo(thinking(), prompt=respelled),
        "messages",
    )
    dated = {"system": "Be brief. It is noon."}
    changed = echo(thinking(), then=dated)
    add("reasoning-prefix", changed, echo(thinking(), then=dated, model="claude-opus-5"), "system")
    add("reasoning-prefix", [*kept, changed[1]], echo(then=dated), "system")
    foreign = claude(USER, assistant(thinking("Of old."), said("Hi.")), USER, DONE, USER)
    add("reasoning-prefix", changed, [kept[0], foreign], "system")
    dropping = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    add("reasoning-prefix", changed, echo(thinking(), then=dated, thinking=dropping), "system")
    billed = [{"system": [said(f"x-anthropic-billing-header: cch={n};"), said("Be brief.")]} for n in (1, 2)]
    add("reasoning-prefix", changed, echo(thinking(), then=billed[1], **billed[0]), "system")
    reordered = [claude_tool(name="read"), claude_tool(name="late", defer_loading=True), claude_tool()]
    add(
        "reasoning-prefix",
        *(echo(thinking(), then={"tools": t}) for t in (reordered[:1], reordered)),
        "tools",
    )


ASKED = {"role": "user", "parts": [{"text": "Go."}]}
TOLD = {"role": "model", "parts": [{"text": "Done."}]}


def gemini(*contents, **fields):
    return {"contents": list(contents or [ASKED]), **fields}


def calling(*ids, **first):
    parts = [{"functionCall": {"id": one, "name": "read", "args": {}}} for one in ids]
    return {"role": "model", "parts": [{**parts[0], **first}, *parts[1:]]}


def answering(*ids):
    return {"parts": [{"functionResponse": {"id": one, "name": "read", "response": {}}} for one in ids]}


def _gemini():
    add = pairs_of("gemini")

    def declare(*declarations, key="functionDeclarations"):
        return gemini(tools=[{"googleSearch": {}}, {key: list(declarations)}])

    def offer(schema, key="parameters"):
        return declare({"name": "find", key: schema})

    def signed(*contents, signature="s1", model="gemini-3-pro"):
        target = f"/v1beta/models/{model}:generateContent"
        first = Ask(gemini(), [called(thoughtSignature=signature), called("c2", "list")], target=target)
        return [first, replace(first, body=gemini(ASKED, *contents), reply=None)]

    def show(media_type):
        return gemini({"parts": [{"inline_data": {"mime_type": media_type, "data": SVG}}]})

    call, answer = calling("c1"), answering("c1")
    loop, three = gemini(ASKED, call, answer), calling("c1", "c2", "c3")
    add("call-has-result", gemini(ASKED, three, ASKED), gemini(ASKED, three, answering("c1", "c2", "c3")))
    add("call-has-result", gemini(ASKED, three, TOLD, ASKED), loop)
    add("call-has-result", gemini(ASKED, call, answering("c1", "c1")), gemini(ASKED, call, answer, ASKED))
    snake = {"role": "model", "parts": [{"function_call": {"name": "read"}}]}
    add("call-has-result", gemini(ASKED, snake), gemini(ASKED, snake, {"parts": [{"function_response": {}}]}))
    add("call-has-result", gemini(ASKED, call, TOLD, answer), loop, is_doubtful=True)
    add("result-has-call", gemini(ASKED, TOLD, answer), loop)
    add("result-has-call", gemini(ASKED, call, answer, answer), gemini(answer, cachedContent="c"))
    add("call-after-user", gemini(call, answer), gemini(ASKED, call, answer, call, answer))
    add("call-after-user", gemini(ASKED, TOLD, call, answer), loop, is_doubtful=True)
    add("role-valid", gemini(ASKED, call, {**answer, "role": "function"}), loop, "function")
    add("tool-name-format", declare({"name": "1a"}), declare({"name": "_a.b:c-1"}), "1a")
    long = [declare({"name": "a" * n}, key="function_declarations") for n in (129, 128)]
    add("tool-name-format", *long, "a" * 129)
    groups = [
        gemini(tools=[{"functionDeclarations": [{"name": n}]} for n in names]) for names in ("aa", "ab")
    ]
    add("tool-name-unique", *groups, "a")
    add("tool-count", *(declare(*({"name": f"t{n}"} for n in range(count))) for count in (513, 512)))
    fields = [
        declare({"name": "find", "parameters": one, "parameters_json_schema": obj()}) for one in ({}, None)
    ]
    add("schema-one-field", *fields, "find")
    whole = "parametersJsonSchema"
    add("schema-root-object", offer(STRING, whole), offer(obj(), whole), "find")
    add("schema-root-object", offer({"$ref": "#/a"}, whole), offer(obj(), whole), "find", is_doubtful=True)
    for keyword in ("$schema", "const", "additionalProperties", "exclusiveMinimum", "propertyNames"):
        add("schema-subset", offer(obj(a={keyword: 1})), offer(obj(a={keyword: 1}), whole), "find")
    add("schema-subset", offer(obj(a={"any_of": [{"const": 1}]})), offer(DECOY), "find")
    bounded = offer(obj(a={**LIST, "min_items": 1, "maxItems": 2}))
    add("schema-subset", offer(obj(a={**LIST, "uniqueItems": True})), bounded, "find", is_doubtful=True)
    vertex = Ask(
        offer({**obj(), "additionalProperties": False}), target="/publishers/google/models/g:generateContent"
    )
    add("schema-subset", vertex, offer(obj()), "find", is_doubtful=True)
    add("schema-array-items", offer(obj(a={"type": "ARRAY"})), offer(obj(a=ARRAY), whole), "find")
    words = offer(obj(a={"type": "STRING", "enum": ["1"]}))
    add("schema-enum-strings", offer(obj(a={**STRING, "enum": ["1", 2]})), words, "find")
    add("schema-enum-strings", offer(obj(a={"enum": ["1"]})), offer(obj(a={"enum": [1]}), whole), "find")
    numbers = offer(obj(a={"type": "INTEGER", "format": "enum", "enum": ["1"]}))
    add("schema-enum-strings", numbers, words, "find", is_doubtful=True)
    add("schema-required-defined", *(offer({**obj(a=STRING), "required": [name]}) for name in "ba"), "find")
    add("message-not-empty", gemini(ASKED, {**TOLD, "parts": []}, ASKED), gemini(ASKED, TOLD, ASKED), "model")
    blank = [gemini({"parts": [part]}) for part in ({"text": ""}, {"text": " "})]
    add("text-not-blank", *blank, "user")
    both = answering("c1", "c2")
    lost = signed(calling("c1", "c2"), both)
    add("reasoning-returned", lost, signed(calling("c1", "c2", thoughtSignature="s1"), both))
    skipped = calling("c1", thought_signature="skip_thought_signature_validator")
    add("reasoning-returned", signed(calling(""), answer), signed(skipped, answer))
    add("reasoning-returned", lost, signed(call, answer, TOLD, ASKED))
    add("reasoning-returned", lost, signed(call, answer, model="gemini-2.5-pro"))
    add("reasoning-returned", lost, signed(call, answer, signature=""))
    add("image-type", show("image/svg+xml"), show("image/heic"), "image/svg+xml")
    add("image-type", show("image/gif"), show("application/pdf"), "image/gif", is_doubtful=True)


for _add_pairs in (_chat, _responses, _messages, _thinking, _gemini):
    _add_pairs()
