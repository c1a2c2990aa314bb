import copy
import itertools

import pytest

from snapshot.base.jsonio import dig
from snapshot.formats import chunks, messages, script
from snapshot.formats.script import RoleScript, Script, ScriptEntry
from tests.model.bench import CHAT, assistant, bench, chat, run_async, user
from tests.support.project import call, say

READ = {"type": "function", "function": {"name": "read", "description": "Read.", "parameters": {}}}
CALL = {"id": "call_1", "type": "function", "function": {"name": "read", "arguments": '{"path": "a"}'}}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "A"}
HISTORY = [user("One"), assistant(None, tool_calls=[CALL]), RESULT, assistant("Read it"), user("Two")]
REPLIES = [call("read", path="a"), say("Read it"), say("Bye")]
LAST = chat(*HISTORY, tools=[READ], temperature=0)


async def converse(model, last=LAST):
    await model.turn("One", *({**LAST, "messages": LAST["messages"][:end]} for end in (2, 4)))
    await model.turn("Two", last)
    assert model.error is None


def replacements(events):
    return [event for event in events if dig(event, "surfaceOp", "op") == "replace"]


def surface(events):
    """The messages that the log says the model is shown next."""
    seqs = []
    for seq, event in enumerate(events):
        op = event.get("surfaceOp")
        if op == "append":
            seqs.append(seq)
        elif op:
            seqs[seqs.index(op["startSeq"]) : seqs.index(op["endSeq"]) + 1] = [seq]
    found = (events[seq]["data"].get("message", events[seq]["data"]) for seq in seqs)
    return [(message["role"], "".join(messages.texts(message["content"]))) for message in found]


@run_async
async def test_a_conversation_is_logged_as_turns_and_steps():
    async with bench(REPLIES) as model:
        await converse(model)
    assert " ".join(event["type"] for event in model.events) == (
        "agent/inbox/spliced turn/start step/start system/message user/message request/header "
        "assistant/message tool/call tool/result step/end step/start assistant/message step/end turn/end "
        "agent/inbox/spliced turn/start step/start user/message assistant/message step/end turn/end"
    )
    assert model.events[8]["sourceEventSeqs"] == [7]
    assert replacements(model.events) == []


def edited(index, **fields):
    return [{**message, **fields} if at == index else message for at, message in enumerate(HISTORY)]


HISTORIES = {
    "first lost": HISTORY[1:],
    "reply lost": HISTORY[:3] + HISTORY[4:],
    "all but the prompt lost": HISTORY[4:],
    "the tail lost": HISTORY[:1],
    "prompt rewritten": edited(0, content="One!"),
    "result rewritten": edited(2, content="[pruned]"),
    "reply rewritten": edited(3, content="Read it "),
    "reordered": [HISTORY[3], *HISTORY[:3], HISTORY[4]],
    "inserted": [HISTORY[0], user("Reminder"), *HISTORY[1:]],
    "repeated": [*HISTORY, HISTORY[4]],
    "extra on a prompt": edited(0, name="ada"),
    "extra on a reply": edited(3, prefix=True),
    "empty text for null": edited(1, content=""),
    "arguments respaced": edited(
        1, tool_calls=[{**CALL, "function": {"name": "read", "arguments": '{"path":"a"}'}}]
    ),
}
REQUESTS = {
    "system prompt": chat(*HISTORY, system="Be bold.", tools=[READ], temperature=0),
    "no system prompt": {**LAST, "messages": HISTORY},
    "model": {**LAST, "model": "other"},
    "setting": {**LAST, "temperature": False},
    "new setting": {**LAST, "seed": 1},
    "routing": {**LAST, "provider": {"order": ["a"]}},
    "streaming": {**LAST, "stream": True},
    "no tools": {**LAST, "tools": []},
    "description": {**LAST, "tools": [{**READ, "function": {**READ["function"], "description": "Skim."}}]},
}


@run_async
async def test_each_change_in_what_the_model_sees_gives_evidence_of_its_own():
    lasts = {name: chat(*history, tools=[READ], temperature=0) for name, history in HISTORIES.items()}
    evidence = {}
    for name, last in {"unchanged": LAST, **lasts, **REQUESTS}.items():
        async with bench(REPLIES) as model:
            await converse(model, last)
        evidence[name] = model.evidence()
    assert [
        pair for pair in itertools.combinations(evidence, 2) if len({evidence[n] for n in pair}) == 1
    ] == []


@pytest.mark.parametrize("name", HISTORIES)
@run_async
async def test_the_surface_is_the_last_request_and_its_log_replays_to_itself(name):
    last = chat(*HISTORIES[name], tools=[READ], temperature=0)
    async with bench(REPLIES) as first:
        await converse(first, last)
    sent = [(message["role"], message["content"] or "") for message in last["messages"]]
    assert surface(first.events) == [*sent, ("assistant", "Bye")]

    async with bench(script.derive(first.fixtures())) as second:
        await converse(second, last)
        await second.player.finish()
    assert second.evidence() == first.evidence()


@run_async
async def test_a_header_is_logged_only_when_it_changes():
    async with bench([say("")] * 4) as model:
        await model.turn("One", chat(user("One"), a=1, b=2), chat(user("One"), b=2, a=1))
        await model.post(chat(user("One"), a=1, b=3))
        await model.post(chat(user("One"), a=1, b=3), **{"anthropic-beta": "long-context"})
    headers = model.wire.logs()[0].data("request/header")
    assert [data["reason"] for data in headers] == ["initial", "change", "change"]
    assert headers[2]["header"]["config"]["httpHeaders"] == {"anthropic-beta": "long-context"}


@run_async
async def test_retries_share_a_step_and_replay_from_the_log():
    failures = [
        ScriptEntry("throw", [], "Slow down", "RATE_LIMIT"),
        ScriptEntry("throw", say("Ha")[:2], "Oops", "SERVER", True),
    ]
    bodies = [chat(user("One"), stream=True)] * 3
    async with bench([*failures, say("Hi")]) as first:
        responses = await first.turn("One", *bodies)
    replies = [event for event in first.events if event["type"].startswith("assistant/")]
    assert [response.status_code for response in responses] == [429, 200, 200]
    assert [(event["type"], event["data"]["step"]) for event in replies] == [
        ("assistant/attempt", 1),
        ("assistant/attempt", 1),
        ("assistant/message", 1),
    ]

    async with bench(script.derive(first.fixtures())) as second:
        again = await second.turn("One", *bodies)
    assert [response.content for response in again] == [response.content for response in responses]
    assert second.evidence() == first.evidence()


# Each wire's path, the body field of its history, a first message, and where a reply holds its own.
WIRES = {
    CHAT: ("messages", user("One"), lambda body: [body["choices"][0]["message"]]),
    "/v1/messages": ("messages", user("One"), lambda body: [assistant(body["content"])]),
    "/v1/responses": ("input", user("One"), lambda body: body["output"]),
    "/v1beta/models/m:generateContent": (
        "contents",
        {"role": "user", "parts": [{"text": "One"}]},
        lambda body: [body["candidates"][0]["content"]],
    ),
}
RICH = chunks.reply(
    [
        {"type": "reasoning", "text": "Hm", "signature": "c2ln"},
        {"type": "text", "text": "On it"},
        {"type": "tool-call", "id": "call_1", "name": "read", "arguments": '{ "path": "é" }'},
    ]
)


@pytest.mark.parametrize("path", WIRES)
@run_async
async def test_only_a_word_for_word_echo_of_a_reply_is_no_replacement(path):
    field, first, echo = WIRES[path]

    async def replaced(change):
        async with bench([RICH, say("Bye")]) as model:
            reply = await model.post({"model": "m", field: [first]}, path)
            await model.post({"model": "m", field: [first, *change(echo(reply.json())), first]}, path)
        assert model.error is None
        assert script.entries(model.fixtures()[0])[0].chunks == RICH
        return len(replacements(model.events))

    def marked(echoed):
        echoed = copy.deepcopy(echoed)
        echoed[-1]["cache_control"] = {"type": "ephemeral"}
        return echoed

    assert await replaced(lambda echoed: echoed) == 0
    assert await replaced(marked) == 1


@run_async
async def test_a_scrubbed_clock_is_no_change_whether_or_not_it_ticks():
    async def evidence(later, **keys):
        async with bench([say("Hi"), say("Bye")], **keys) as model:
            await model.turn("One", chat(user("One"), system="Uptime 1 s.", user="at 1 s"))
            history = user("One"), assistant("Hi"), user("Two")
            await model.turn("Two", chat(*history, system=f"Uptime {later} s.", user=f"at {later} s"))
        return model.evidence()

    scrub = {"seconds": r"(?:Uptime|at) (\d+) s"}
    assert await evidence(1, scrub=scrub) == await evidence(2, scrub=scrub)
    assert await evidence(1) != await evidence(2)


@run_async
async def test_a_masked_field_may_vary_but_not_vanish():
    async def evidence(metadata):
        async with bench([say("Hi")], maskRequest=["metadata.nonce"]) as model:
            await model.turn("One", chat(user("One"), metadata=metadata))
        return model.evidence()

    assert await evidence({"nonce": 1}) == await evidence({"nonce": 2})
    assert await evidence({"nonce": 1}) != await evidence({})


@run_async
async def test_what_the_agent_adds_to_the_conversation_is_context():
    async with bench([say("Hi")]) as model:
        await model.turn("One", chat(user("Rules"), user("One")))
    assert [data["source"]["kind"] for data in model.wire.logs()[0].data("user/message")] == [
        "context",
        "user",
    ]


@pytest.mark.parametrize("parent", [{"x-session": "parent-id"}, {}], ids=["named", "anonymous"])
@run_async
async def test_children_get_their_own_logs_whichever_calls_first(parent):
    def role(answer, task=None):
        return RoleScript([ScriptEntry("chunks", say(answer))], task)

    async def run(plan, tasks):
        async with bench(plan, sessionHeader="X-Session") as model:
            model.wire.start_turn("root-session", [{"type": "text", "text": "One"}])
            await model.post(chat(user("One")), **parent)
            for task in tasks:
                await model.post(chat(user(task)), **{"x-session": f"child-for-{task}"})
            await model.player.finish()
        return model

    first = await run(Script([role("Hi"), role("4", "Add"), role("0", "Subtract")]), ["Add", "Subtract"])
    children = first.fixtures()[1:]
    assert [surface(child.events)[1:] for child in children] == [
        [("user", "Add"), ("assistant", "4")],
        [("user", "Subtract"), ("assistant", "0")],
    ]
    assert all(messages.turn_closed(c) and c.header["parentSession"] == "{{session:1}}" for c in children)

    second = await run(script.derive(first.fixtures()), ["Subtract", "Add"])
    assert second.evidence() == first.evidence()


@pytest.mark.parametrize("after", [[], [{"role": "system", "content": "Today is Monday."}]])
@run_async
async def test_what_the_agent_puts_beside_a_task_is_not_taken_for_the_task(after):
    def asking(task):
        return chat(user([{"type": "text", "text": text} for text in ("<note>Be good.", task)]), *after)

    tasks = [("Hi", None), ("4", "Add"), ("0", "Subtract")]
    plan = Script([RoleScript([ScriptEntry("chunks", say(answer))], task) for answer, task in tasks])
    async with bench(plan, sessionHeader=["x-agent", "x-session"], injectedText=["^<note>"]) as model:
        model.wire.start_turn("root-session", [{"type": "text", "text": "One"}])
        await model.post(asking("One"), **{"x-session": "shared"})
        for task in ("Subtract", "Add"):
            await model.post(asking(task), **{"x-session": "shared", "x-agent": f"for-{task}"})
        await model.player.finish()

    assert model.error is None
    assert model.wire.typed == {"One", "Add", "Subtract"}
    assert [messages.first_prompt(log) for log in model.fixtures()] == ["One", "Add", "Subtract"]


async def slide(turns, window, edit=lambda messages: messages):
    """An agent that sends only its last messages. `edit` changes its last request."""
    history = []
    async with bench([say(f"Reply {number}") for number in range(turns)]) as model:
        for number in range(turns):
            history.append(user(f"Prompt {number}"))
            sent = edit(history[-window:]) if number == turns - 1 else history[-window:]
            await model.turn(f"Prompt {number}", chat(*sent))
            history.append(assistant(f"Reply {number}"))
    assert model.error is None
    assert surface(model.events)[1:-1] == [(message["role"], message["content"]) for message in sent]
    return model


@run_async
async def test_a_sliding_history_logs_one_event_for_what_each_call_drops():
    model = await slide(12, window=9)
    assert [event["dropped"] for event in replacements(model.events)] == [2] * 7


@run_async
async def test_each_change_to_a_sliding_history_gives_evidence_of_its_own():
    edits = [
        lambda sent: sent,
        lambda sent: sent[1:],
        lambda sent: sent[:4] + sent[5:],
        lambda sent: sent[:4] + sent[6:],
        lambda sent: [*sent[:4], user("Other"), *sent[5:]],
        lambda sent: [*sent[2:4], *sent[:2], *sent[4:]],
    ]
    assert len({(await slide(8, 9, edit)).evidence() for edit in edits}) == len(edits)
