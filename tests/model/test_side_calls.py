import asyncio
import textwrap

import pytest
import yaml

from snapshot.base.errors import ScriptError
from tests.model.bench import assistant, bench, chat, run_async, text_of, user
from tests.support.project import say

TOOLS = [{"type": "function", "function": {"name": "read"}}]
MAIN = chat(user("Fix it"), system="You are an agent in /srv/place.\nBe brief.", tools=TOOLS)
RULES = {
    "title": {"when": {"system": "Write a title"}, "reply": "A title"},
    "suggest": {"when": {"system": "(?i)suggest"}, "reply": "A suggestion"},
}


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "reversed"])
@run_async
async def test_concurrent_calls_with_one_user_text_each_get_their_own_answer(step):
    bodies = [MAIN, *(chat(user("Fix it"), system=s) for s in ("Write a title.", "Suggest a follow-up."))]
    async with bench([say("Fixed")], sideCalls=RULES) as model:
        responses = await asyncio.gather(*map(model.post, bodies[::step]))
        await model.player.finish()
    assert [text_of(response) for response in responses][::step] == ["Fixed", "A title", "A suggestion"]
    assert len(model.wire.logs()[0].data("user/message")) == 1


@pytest.mark.parametrize(
    ("when", "answered"),
    [
        ({"path": "completions$"}, True),
        ({"path": "/messages"}, False),
        ({"model": "^m$", "tools": True, "lastMessage": "Fix"}, True),
        ({"model": "^m$", "tools": False}, False),
        ({"lastMessage": "agent"}, False),
        ({"headers": {"X-Kind": "^title$"}}, True),
        ({"headers": {"X-Kind": False}}, False),
        ({"headers": {"X-Other": False}}, True),
        ({"headers": {"X-Other": ".*"}}, False),
    ],
)
@run_async
async def test_a_rule_answers_only_if_all_its_conditions_hold(when, answered):
    async with bench([say("Main")], sideCalls={"side": {"when": when, "reply": "Side"}}) as model:
        response = await model.post(MAIN, **{"x-kind": "title"})
    assert text_of(response) == ("Side" if answered else "Main")


@run_async
async def test_a_rule_can_stream_refuse_or_answer_what_is_no_model_call():
    rules = {
        "models": {"when": {"path": "/models$"}, "reply": '{"data": []}'},
        "count": {"when": {"path": "/count_tokens$"}, "status": 404},
        **RULES,
    }
    async with bench(sideCalls=rules) as model:
        assert (await model.client.get("/v1/models")).json() == {"data": []}
        assert (await model.post(MAIN, "/v1/messages/count_tokens")).status_code == 404
        streamed = await model.post(chat(user("Fix it"), system="Write a title.", stream=True))
    assert '"content":"A title"' in streamed.text
    assert (model.error, model.wire.logs()) == (None, [])


@run_async
async def test_a_rule_that_swallows_the_conversation_fails_the_run():
    async with bench([say("Main")], sideCalls={"all": {"when": {"model": "m"}, "reply": "Side"}}) as model:
        await model.post(MAIN)
        with pytest.raises(ScriptError, match="fixture not fully consumed"):
            await model.player.finish()


def suggested(error):
    lines = textwrap.dedent(error.hint.partition("suite.yml:\n")[2])
    return yaml.safe_load(lines)["compositions"]["default"]["sideCalls"]


@run_async
async def test_an_unscripted_path_shows_lines_that_answer_it():
    rules = {}
    for path in ("/v1/models", "/v1/models/m.1"):
        async with bench(sideCalls=rules) as model:
            assert (await model.client.get(path + "?limit=1")).status_code == 400
        assert model.error.message == f"the agent sent GET {path}, which nobody scripted"
        rules = {**rules, **suggested(model.error)}
    async with bench(sideCalls=rules) as model:
        statuses = [(await model.client.get(path)).status_code for path in ("/v1/models", "/v1/models/m.1")]
    assert (statuses, model.error) == ([404, 404], None)


def system(text):
    return {**MAIN, "messages": [{"role": "system", "content": text}, user("Fix it")]}


SIDE_CALLS = {
    "a model named like the main one": lambda _: {**MAIN, "model": ""},
    "another model": lambda _: {**MAIN, "model": "m (small)"},
    "another prompt": lambda run: system(f'/tmp/{run}: name this "chat" [briefly]?'),
    "the same opening": lambda run: system(f"You are an agent in /srv/place.\nAt {run}, write a title."),
    "no tools": lambda _: {**MAIN, "tools": []},
    "another last message": lambda run: {
        **MAIN,
        "messages": [*MAIN["messages"], assistant("Main"), user(f"Fix it\nSummarise {run} (briefly).")],
    },
}


@pytest.mark.parametrize("name", SIDE_CALLS)
@run_async
async def test_an_unscripted_call_shows_lines_that_answer_it_and_nothing_else(name):
    async with bench([say("Main")]) as model:
        await model.post(MAIN)
        assert (await model.post(SIDE_CALLS[name]("run1"))).status_code == 400
    assert "requested model call #2 but its script has only 1" in model.error.message

    async with bench([say("Main")], sideCalls=suggested(model.error)) as model:
        answers = [text_of(await model.post(body)) for body in (SIDE_CALLS[name]("run2"), MAIN)]
    assert answers == ["A canned answer", "Main"]


@run_async
async def test_a_side_call_that_took_the_first_reply_is_the_one_named():
    async with bench([say("Main")]) as model:
        await model.post(chat(user("Fix it"), system="Write a title."))
        await model.post(MAIN)
    assert model.error.hint.startswith("Call #1 is unlike the others.")
    assert suggested(model.error)["extra"]["when"] == {"system": r"Write a title\."}


@run_async
async def test_a_retry_is_not_taken_for_a_side_call():
    async with bench([say("Main")]) as model:
        await model.post(MAIN)
        await model.post(MAIN)
    assert "an entry for each attempt" in model.error.hint


@pytest.mark.parametrize(
    ("rules", "said"),
    [({}, '"input_tokens": 100'), ({"own": {"when": {"path": "/count_tokens$"}, "reply": "Mine"}}, "Mine")],
)
def test_a_script_answers_a_count_of_tokens_unless_a_rule_does(project, rules, said):
    project.configure(sideCalls=rules)
    counting = """
    key = {"x-api-key": os.environ["OPENAI_API_KEY"]}
    asked = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/messages/count_tokens", b"{}", key)
    print(urllib.request.urlopen(asked).read(), file=sys.stderr, flush=True)"""
    project.mutate("def turn(session, text):", "def turn(session, text):" + counting)
    project.tell("one", "- prompt: Go\n- Done.\n", f"- stderr: '{said}'\n")

    project.run("refresh").passed()
