import asyncio

import pytest
from msgspec import convert

from snapshot.agent.drivers import waits
from snapshot.base.errors import AgentError
from snapshot.suite.steps import Op, Step
from tests.agent.drivers.conversations import event, log, run_of, typed

START, END, SECOND = event("turn/start", turn=1), event("turn/end", turn=1), event("turn/start", turn=2)
TITLE, HEADER, DESCRIPTOR = event("session/title"), event("request/header"), event("subagent/descriptor")


def wait(run, **step):
    asyncio.run(waits.wait(run, convert({"timeoutMs": 0, **step}, Step)))


def goal(phase):
    return event("goal/change", goal={"phase": phase})


def inbox(text):
    return event("agent/inbox/spliced", inserted=[typed(text)])


@pytest.mark.parametrize(
    ("step", "too_little", "enough", "lacking"),
    [
        ({"op": "waitForTurnStart"}, [START, END], [START], "turn/start"),
        (
            {"op": "waitForTurnStart", "minimumTurn": 2},
            [START],
            [START, END, SECOND],
            "turn/start at or beyond turn 2",
        ),
        ({"op": "waitForTurnEnd"}, [START, END, SECOND], [START, END], "turn/end"),
        (
            {"op": "waitForGoalPhase", "phase": "paused"},
            [goal("active")],
            [goal("paused"), goal("active")],
            'goal phase "paused"',
        ),
        (
            {"op": "waitForInboxMessage", "text": "done"},
            [inbox("Done")],
            [inbox("all done now")],
            "expected inbox message",
        ),
        ({"op": "waitForTitleAfterTurnEnd"}, [TITLE, END], [END, TITLE], "session/title after turn/end"),
        (
            {"op": "waitForEventAfterTurnEnd", "type": "x/y"},
            [END, event("x/y"), END],
            [END, event("x/y")],
            "x/y after turn/end",
        ),
    ],
)
def test_a_wait_ends_on_its_evidence_and_otherwise_names_it(step, too_little, enough, lacking):
    wait(run_of(log(*enough)), **step)
    for run in (run_of(log(*too_little)), run_of(), run_of(log(*enough, session="another"))):
        with pytest.raises(AgentError) as error:
            wait(run, **step)
        assert error.value.message == f'session "live" did not persist {lacking} within 0ms'


def test_a_wait_sees_what_is_logged_meanwhile():
    live = log(START)

    async def scenario():
        waiting = asyncio.create_task(waits.wait(run_of(live), Step(Op.WAIT_FOR_TURN_END)))
        await asyncio.sleep(0)
        assert not waiting.done()
        live.events.append(END)
        await waiting

    asyncio.run(scenario())


@pytest.mark.parametrize("turn", [0, "1", True, None])
def test_a_malformed_open_turn_ends_the_wait(turn):
    with pytest.raises(AgentError, match=r"^invalid persisted turn/start record$"):
        wait(run_of(log(event("turn/start", turn=turn))), op="waitForTurnStart")


@pytest.mark.parametrize(
    ("children", "cause"),
    [
        ([], "no log"),
        ([log(HEADER, START, END, DESCRIPTOR)], "not called the model"),
        ([log(DESCRIPTOR, START, HEADER)], "still open"),
        ([log(DESCRIPTOR, SECOND, HEADER, event("turn/end", turn=2))], "closed are [2]"),
    ],
)
def test_the_wait_for_a_child_gives_its_cause(children, cause):
    wait(run_of(log(), log(DESCRIPTOR, START, HEADER, END)), op="waitForSubagentTurnEnd")
    with pytest.raises(AgentError) as error:
        wait(run_of(log(), *children), op="waitForSubagentTurnEnd")
    assert error.value.message == "subagent child #1 did not persist closed turn 1 within 0ms"
    assert cause in error.value.hint


def test_the_wait_for_a_file(tmp_path):
    with pytest.raises(AgentError, match=r'^workspace file "a b" did not appear within 0ms$'):
        wait(run_of(cwd=tmp_path), op="waitForFile", path="a b")
    (tmp_path / "a b").touch()
    wait(run_of(cwd=tmp_path), op="waitForFile", path="a b")
