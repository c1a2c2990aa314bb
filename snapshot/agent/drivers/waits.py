"""The waits of an input script. They read the session logs, never stdout."""

import os
from collections.abc import Callable

from snapshot.agent.drivers.context import DriverContext
from snapshot.base import waiting
from snapshot.base.errors import AgentError, SnapshotError
from snapshot.base.jsonio import dig, is_count
from snapshot.formats import messages
from snapshot.formats.log import Log
from snapshot.suite.steps import Op, Step

_HINT = "Its log so far is in the output folder. If the agent is only slow, raise the step's timeoutMs."


def _turn_started(log: Log, step: Step) -> bool:
    later = messages.after_last(log, "turn/start")
    if later is None or any(event["type"] == "turn/end" for event in later):
        return False
    turn = dig(log.data("turn/start"), -1, "turn")
    if not is_count(turn, 1):
        raise AgentError("invalid persisted turn/start record")
    return bool(turn >= (step.minimum_turn or 1))


def _goal_reached(log: Log, step: Step) -> bool:
    return any(dig(data, "goal", "phase") == step.phase for data in log.data("goal/change"))


def _in_inbox(log: Log, step: Step) -> bool:
    queued = (message for event in log.events for message in messages.inserted(event))
    return any(step.text in text for message in queued for text in messages.texts(message.get("content")))


def _follows_turn(log: Log, step: Step) -> bool:
    return any(event["type"] == step.type for event in messages.after_last(log, "turn/end") or ())


def _turn_start(step: Step) -> str:
    return "turn/start" + (f" at or beyond turn {step.minimum_turn}" if step.minimum_turn else "")


# Op -> when it is satisfied, and what the session "did not persist" if it never is.
_ON_LOG: dict[Op, tuple[Callable[[Log, Step], bool], Callable[[Step], str]]] = {
    Op.WAIT_FOR_TURN_START: (_turn_started, _turn_start),
    Op.WAIT_FOR_TURN_END: (lambda log, _: messages.turn_closed(log), lambda _: "turn/end"),
    Op.WAIT_FOR_GOAL_PHASE: (_goal_reached, lambda step: f'goal phase "{step.phase}"'),
    Op.WAIT_FOR_INBOX_MESSAGE: (_in_inbox, lambda _: "expected inbox message"),
    Op.WAIT_FOR_TITLE: (_follows_turn, lambda _: "session/title after turn/end"),
    Op.WAIT_FOR_EVENT: (_follows_turn, lambda step: f"{step.type} after turn/end"),
}
OPS = (*_ON_LOG, Op.WAIT_FOR_CHILD, Op.WAIT_FOR_FILE)


def session_log(context: DriverContext) -> Log | None:
    """The current session's. The wire cannot tell one session from the next, so there it is the first."""
    logs = context.logs()
    return next(iter(logs if context.wire else (log for log in logs if log.id == context.sessions[-1])), None)


async def wait(context: DriverContext, step: Step) -> None:
    ms = step.timeout_ms
    if step.op is Op.WAIT_FOR_FILE:
        if not await waiting.until(lambda: os.path.lexists(context.agent.folder.cwd / step.path), ms / 1000):
            raise AgentError(f'workspace file "{step.path}" did not appear within {ms}ms', _HINT)
    elif step.op is Op.WAIT_FOR_CHILD:
        await _child(context, step.child, step.minimum_turn or 1, ms)
    else:
        satisfied, subject = _ON_LOG[step.op]
        if not await waiting.until(lambda: (log := session_log(context)) and satisfied(log, step), ms / 1000):
            raise AgentError(
                f'session "{context.sessions[-1]}" did not persist {subject(step)} within {ms}ms', _HINT
            )


async def _child(context: DriverContext, child: int, turn: int, ms: int) -> None:
    try:
        if await waiting.until(lambda: not _child_lacks(context, child, turn), ms / 1000):
            return
        cause = _child_lacks(context, child, turn)
    except SnapshotError as error:
        cause = error.message
    raise AgentError(f"subagent child #{child} did not persist closed turn {turn} within {ms}ms", cause)


def _child_lacks(context: DriverContext, child: int, turn: int) -> str:
    log = context.source.log_of(child)
    if log is None:
        return "That child has no log."
    own = messages.after_last(log, "subagent/descriptor")
    if not any(event["type"] == "request/header" for event in (log.events if own is None else own)):
        return "It has not called the model."
    if not messages.turn_closed(log):
        return "Its last turn is still open."
    closed = [dig(data, "turn") for data in log.data("turn/end")]
    return "" if turn in closed else f"The turns that it has closed are {closed}."
