"""Binding, holds and placeholders, on hand-made logs and with no socket."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import pytest

from snapshot.base import waiting
from snapshot.base.errors import ScriptError
from snapshot.formats import chunks, script
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.rules import Rules
from snapshot.formats.values import Values
from snapshot.model import delivery
from snapshot.model.calls import ModelCall
from snapshot.model.player import Player
from snapshot.suite.composition import Composition, SideCall
from tests.formats.samples import (
    NO_RULES,
    event,
    message,
    places,
    reply,
    said,
    session,
    stored,
    tool_call,
    uuid,
    words,
)

PARENT = "live-parent"
TURN_END, STEP = event("turn/end"), event("step/start")
TITLE = event("session/title", title="A title", source={"kind": "provider"})
PATIENCE = 100  # turns of the event loop


@pytest.fixture(autouse=True)
def without_clock_or_wire(monkeypatch):
    async def until(condition, *_):
        for _ in range(PATIENCE):
            if condition():
                return True
            await asyncio.sleep(0)
        return False

    async def deliver(planned, call, *_):
        call.exchange.text = "".join(b[chunks.block_field(b)] for b in chunks.blocks(planned.chunks).values())

    monkeypatch.setattr(waiting, "until", until)
    monkeypatch.setattr(delivery, "deliver", deliver)


class Stage:
    """A player, and the live logs that it sees."""

    def __init__(self, *fixtures, rules=NO_RULES, side_calls=()):
        self.logs = [session(id=PARENT)]
        composition = Composition("default", ("agent",), side_calls=side_calls)
        played = script.derive(stored(*fixtures))
        self.player = Player(played, composition, lambda: self.logs, Values(places(), rules), Path())

    async def answer(self, caller=PARENT, *texts, title=False):
        exchange = SimpleNamespace(gone=asyncio.Event(), path="/v1/messages", headers={})
        request = ModelRequest("m", True, None, [message(text) for text in texts or ["hi"]], [], {})
        call = ModelCall(exchange, None, {}, request, caller)
        await (self.player.answer_title(call) if title else self.player.answer(call, lambda *_: None))
        return exchange.text

    def ask(self, *arguments):
        return asyncio.run(self.answer(*arguments))

    def refusal(self, *arguments):
        with pytest.raises(ScriptError) as caught:
            self.ask(*arguments)
        return caught.value.message

    def leftovers(self):
        with pytest.raises(ScriptError) as caught:
            asyncio.run(self.player.finish())
        return caught.value.message

    def start(self, name, prompt, label=None):
        self.logs.append(child(name, prompt, label=label))

    def held_until(self, events, *arguments, **options):
        """The answer, which must not come before the last of these events is in the parent's log."""

        async def play():
            task = asyncio.create_task(self.answer(*arguments, **options))
            for one in [*events, None]:
                for _ in range(PATIENCE // 10):
                    await asyncio.sleep(0)
                assert task.done() == (one is None)
                self.logs[0].events += [one] if one else []
            return task.result()

        return asyncio.run(play())


def answers(*texts):
    return [reply(words(text)) for text in texts]


def child(name, prompt, *texts, label=None):
    descriptor = [event("subagent/descriptor", label=label)] if label else []
    return session(*descriptor, said(prompt), *answers(*texts), id=name, parentSession=uuid(0))


def notice(sender):
    return event("agent/inbox/spliced", inserted=[message(f"{sender} is done", "subagent")])


def with_children(*children, later=()):
    stage = Stage(session(*answers("first", *later)), *children)
    assert stage.ask() == "first"
    return stage


def test_the_nth_call_gets_the_nth_entry_until_the_script_runs_out():
    stage = Stage(session(*answers("a", "b")))
    assert [stage.ask(), stage.ask()] == ["a", "b"]
    asyncio.run(stage.player.finish())
    assert stage.refusal() == (
        "script exhausted — session requested model call #3 but its script has only 2; re-record the scenario"
    )


def test_one_session_too_many():
    assert with_children().refusal("stranger") == (
        "a model call arrived from an unrecorded session (#2); the scenario recorded only 1 session(s) "
        "— re-record it"
    )


def test_leftovers_are_listed():
    stage = with_children(child(uuid(1), "A", "a1", "a2"), child(uuid(2), "B", "b"), later=["second"])
    stage.start("live-a", "A")
    stage.ask("live-a")
    assert stage.leftovers() == (
        "fixture not fully consumed — 1 recorded script(s) never bound to a live session; "
        "session {{session:1}} consumed 1/2 recorded call(s); session {{session:2}} consumed 1/2 recorded "
        "call(s); the scenario drove fewer model calls than recorded"
    )


def test_a_caller_that_gives_no_id_is_the_anonymous_session():
    stage = Stage(session(*answers("a", "b")))
    stage.ask("")
    assert "— the anonymous session consumed 1/2 recorded call(s);" in stage.leftovers()


@pytest.mark.parametrize(
    ("recorded", "live"),
    [
        ([("A", None), ("B", None)], [("B", None), ("A", None)]),
        (
            [("Read /w/run/a", None), ("Read /w/run/b", None)],
            [("Read /w/run/b", None), ("Read /w/run/a", None)],
        ),
        ([("Go", "a"), ("Go", "b")], [("Go", "b"), ("Go", "a")]),
        ([("A", "a"), ("B", "b")], [("Reworded", "b"), ("Reworded", "a")]),
        ([("A", "a"), ("B", "b")], [("B", "a"), ("A", "b")]),
        ([(f"A {uuid(0)}", None), (f"B {uuid(0)}", None)], [(f"B {uuid(7)}", None), (f"A {uuid(7)}", None)]),
        ([("A", None), ("B", None)], [("B", None), ("The last one, by elimination", None)]),
    ],
)
def test_children_are_bound_by_what_they_were_asked_and_not_by_arrival(recorded, live):
    stage = with_children(*(child(uuid(n), p, f"role {n}", label=b) for n, (p, b) in enumerate(recorded, 1)))
    stage.start("early", *live[0])
    stage.start("late", *live[1])
    assert [stage.ask("early"), stage.ask("late")] == ["role 2", "role 1"]
    assert [log.id for log in stage.player.ordered_logs()] == [PARENT, "late", "early"]


def test_the_order_of_the_logs_breaks_a_tie_whoever_calls_first():
    stage = with_children(child(uuid(1), "Go", "one"), child(uuid(2), "Go", "two"))
    stage.start("early", "Go")
    stage.start("late", "Go")
    assert [stage.ask("late"), stage.ask("early")] == ["two", "one"]


def test_a_fork_is_bound_by_its_own_prompt_and_not_by_the_inherited_one():
    def fork(name, prompt, *texts):
        events = said("Parent's"), *answers("inherited"), event("session/end-seed", inherited=True)
        return session(*events, said(prompt), *answers(*texts), id=name, parentSession="p", isSeeded=True)

    stage = with_children(fork(uuid(1), "A", "a"), fork(uuid(2), "B", "b"))
    stage.logs.append(fork("live-b", "B"))
    assert stage.ask("live-b") == "b"


def test_a_child_that_fits_no_role_is_not_guessed_at():
    stage = with_children(child(uuid(1), "A", "a"), child(uuid(2), "B", "b"))
    stage.start("odd", "C")
    assert stage.refusal("odd") == 'a child was asked "C", which no recorded child was'


def test_a_childs_reply_waits_for_the_point_where_the_parent_heard_from_it():
    stage = Stage(session(*answers("first"), STEP, TURN_END, notice(uuid(1))), child(uuid(1), "A", "a"))
    stage.ask()
    stage.start("live-a", "A")
    assert stage.held_until([STEP, TURN_END], "live-a") == "a"


def test_parallel_children_finish_in_the_recorded_order():
    parent = session(*answers("first"), notice(uuid(2)), notice(uuid(1)))
    stage = Stage(parent, child(uuid(1), "A", "a"), child(uuid(2), "B", "b"))
    stage.ask()
    stage.start("live-a", "A")
    stage.start("live-b", "B")
    assert stage.held_until([], "live-b") == "b"
    assert stage.held_until([notice("live-b")], "live-a") == "a"


def test_a_parents_reply_waits_for_the_notices_that_came_before_it():
    stage = Stage(session(*answers("first"), notice(uuid(1)), *answers("second")), child(uuid(1), "A", "a"))
    stage.ask()
    stage.start("live-a", "A")
    assert stage.held_until([notice("live-a")]) == "second"


@pytest.mark.parametrize(("before", "turns"), [([], 1), ([TURN_END], 1), ([TURN_END, TURN_END], 2)])
def test_a_title_waits_for_as_many_turns_as_preceded_it_and_at_least_one(before, turns):
    assert Stage(session(*before, TITLE)).held_until([TURN_END] * turns, title=True) == "A title"


def test_a_hold_lets_go_when_time_is_up():
    assert asyncio.run(Stage(session(TITLE)).answer(title=True)) == "A title"


def test_a_title_is_left_over_only_for_an_agent_that_asks_for_titles():
    asyncio.run(Stage(session(TITLE)).player.finish())
    asking = Stage(session(TITLE), side_calls=(SideCall("title", replay="title"),))
    assert "1 recorded title(s) never asked for" in asking.leftovers()


def test_cwd_and_the_parents_id_are_filled_in_and_unknown_tokens_stay():
    stage = Stage(session(reply(words("/w/", "run ", uuid(0), " {{name}}"))))
    assert stage.ask() == f"/w/run {PARENT} {{{{name}}}}"


def test_a_child_that_has_not_called_yet_is_learnt_from_the_request():
    stage = with_children(child(uuid(1), "A"), child(uuid(2), "B"), later=[f"{uuid(2)} {uuid(1)}"])
    request = '"started subagent kid-1"', "started subagent kid-1 and <b>started subagent kid-2</b>"
    assert stage.ask(PARENT, *request) == "kid-2 kid-1"


def test_a_session_token_cannot_be_used_before_its_session_is_known():
    stage = with_children(child(uuid(1), "A"), later=[uuid(1)])
    assert stage.refusal() == "session token {{session:2}} was used before that recorded session bound"


@pytest.mark.parametrize(
    "make", [lambda value: event("goal/change", id=value), lambda value: said(f"as message {value}.")]
)
def test_an_id_that_the_model_repeats_is_read_from_the_live_log(make):
    stage = Stage(session(make(uuid(1)), reply(tool_call('{"id":"', uuid(1)[:5], uuid(1)[5:], '"}'))))
    stage.logs[0].events.append(make(uuid(7)))
    assert stage.ask() == f'{{"id":"{uuid(7)}"}}'


def test_an_id_that_the_agent_never_logs_is_named():
    stage = Stage(session(event("goal/change", id=uuid(1)), *answers(uuid(1))))
    assert stage.refusal() == "the script repeats {{id:1}}, but the agent has not logged that id in this run"


def test_an_id_that_the_model_made_up_gets_a_stand_in_that_is_numbered_alike():
    def calls(first, second):
        return session(reply(tool_call(first, call_id=first)), reply(tool_call(second, call_id=second)))

    stage = Stage(calls(uuid(1), uuid(2)))
    assert stored(calls(stage.ask(), stage.ask())) == stored(calls(uuid(1), uuid(2)))


def test_a_spill_locator_and_a_scrubbed_value_are_found_in_the_request():
    path = "/w/run/.spill/session-0123456789ab/0123456789ab-out.txt"
    stage = Stage(
        session(*answers(f"{path} {{{{pid}}}}")), rules=Rules(scrub={"pid": (r"pid (\d+)",)}, is_dsh=True)
    )
    assert stage.ask(PARENT, f"pid 41, saved to {path}") == f"{path} 41"


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        ([r"{{fromRequest:job-\d+}}"], "job-456"),
        ([r"<{{fromRequest:job-(\d)}}>"], "<4>"),
        ([r"{{fromRequest:(?<n>\d+) and}}"], "123"),
        ([r"{{fromRequest:job-\d{3}}}!"], "job-456!"),
        (["a {{from", "Request:job-1", r"\d+}", "} b"], "a job-123 b"),
        ([r"{{fromRequest:and\n(\w+)}}"], "user"),
        (["{{fromRequest:{{session:1}} has (.)}}"], "j"),
    ],
)
def test_from_request_takes_the_last_match_in_the_requests_strings(pieces, expected):
    recorded = session(reply(words(*pieces)), id="{{session:1}}")
    assert Stage(recorded).ask(PARENT, "job-123 and", f"{PARENT} has job-456") == expected


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("{{fromRequest:HI}}", 'fromRequest pattern "HI" matched nothing in the request'),
        ("{{fromRequest:(}}", 'fromRequest has an invalid pattern "(": '),
        ("a {{fromRequest:hi}", 'fromRequest placeholder is unterminated in "a {{fromRequest:hi}"'),
    ],
)
def test_a_faulty_from_request(text, fault):
    assert Stage(session(*answers(text))).refusal().startswith(fault)


def test_a_prompt_is_recognised_whatever_ids_it_holds():
    parent = session(event("goal/change", id=f"goal-{uuid(5)}"), *answers("first"))
    stage = Stage(parent, *(child(uuid(n), f"Part {n} of goal-{uuid(5)}.", f"role {n}") for n in (1, 2)))
    stage.ask()
    stage.start("early", f"Part 2 of goal-{uuid(6)}.")
    assert stage.ask("early") == "role 2"
