"""The acp profile: the steps of `input.json`, with those that prompt and cancel.

Every frame is kept, in the order that it came. A turn ends at its response and nowhere else. A new step is a
function and a row in `STEPS`.
"""

import asyncio
from collections.abc import Callable, Coroutine, Iterator
from contextlib import aclosing
from itertools import pairwise

from snapshot.agent import activity, process_tree
from snapshot.agent.drivers import sessions, settings, waits
from snapshot.agent.drivers.client import Client
from snapshot.agent.drivers.context import DriverContext
from snapshot.agent.process import AgentProcess
from snapshot.base import waiting
from snapshot.base.errors import AgentError, OutputError
from snapshot.base.jsonio import JsonObject, dig, dumps
from snapshot.base.text import clip
from snapshot.formats import chunks, messages
from snapshot.formats.acp import Sender, SentFrame
from snapshot.formats.frames import said
from snapshot.suite.steps import InputScript, Op, Step

_CLOSED = "ACP test agent update stream closed before a matching session update arrived"
_REST_SECONDS = 0.4  # for what an agent does by the way, such as writing its log a little later
_STOP_SECONDS = 5.0  # for a cancelled command; some agents send SIGTERM, and wait before they force it
_HELD_BACK_SECONDS = 1.0


async def prompt(client: Client, step: Step) -> None:
    response = await client.prompt(step.blocks)
    if not step.may_fail:
        client.take_end(response)


async def prompt_expect_error(client: Client, step: Step) -> None:
    if "error" not in await client.prompt(step.blocks):
        raise AgentError(
            "expected the prompt to fail but it succeeded", "If it should now succeed, use the step `prompt`."
        )


async def prompt_and_wait(client: Client, step: Step) -> None:
    since = len(client.context.frames)
    await prompt(client, step)
    await _agent_message(client, step, since)


async def _agent_message(client: Client, step: Step, since: int) -> None:
    def arrived() -> bool:
        return step.wait_for_text in said(client.context.frames[since:])

    ms = step.timeout_ms
    if not await waiting.until(arrived, ms / 1000):
        raise AgentError(
            f"no agent_message_chunk with the text {dumps(step.wait_for_text)} arrived within {ms}ms",
            "waitForText must equal the whole text of one chunk.",
        )


async def prompt_and_cancel(client: Client, step: Step) -> None:
    since = len(client.context.frames)
    response = client.prompt(step.blocks)
    if step.at_hang:
        await _cancel_at_hang(client, response)
        return
    if step.wait_for_command:
        await _cancel_at_command(client, response)
        return
    if step.wait_for_text is not None:
        await _agent_message(client, step, since)
    elif not step.wait_for_file:
        await waits.wait(client.context, Step(Op.WAIT_FOR_TURN_START))
    await cancel(client, step)
    client.take_end(await response)


async def _cancel_at_command(client: Client, response: asyncio.Future[JsonObject]) -> None:
    """A command that ends at once is passed over. If none lasts, only a lenient scenario may go on."""
    context = client.context
    while not response.done():
        await activity.rest(context.progress, _REST_SECONDS)
        if not response.done() and activity.running(commands := context.commands):
            context.aftermath.stopped_command = True
            context.on_cancel()
            client.cancel()
            if not await waiting.until(lambda: not activity.running(commands), _STOP_SECONDS):
                context.aftermath.commands += [one for one in commands if activity.running([one])]
                if not response.done():  # it might never be
                    process_tree.kill(activity.running(commands))
            client.take_end(await response)
            return
    if not context.is_lenient:
        hint = "Give the turn a `shell` call that lasts, such as `sleep 45`."
        raise AgentError(f"{context.doing}: the turn ended, and no command had been running", hint)


async def _cancel_at_hang(client: Client, response: asyncio.Future[JsonObject] | None = None) -> None:
    context, player = client.context, client.context.player
    assert player is not None
    # Slow tools may come first, so only the scenario's own time limit bounds this.
    await waiting.until(lambda: player.hanging or (response and response.done()), float("inf"))
    hang, player.hanging = player.hanging, None
    if hang:
        # dsh passes text on only when it is final. What others send late would be a frame in some runs only.
        if context.is_lenient and hang.entry.calls:  # no frame need show that the agent has taken them in
            await activity.rest(context.progress, _REST_SECONDS)
        elif context.wire and not hang.role:
            await _passed_on(client, hang.entry.chunks)
        await cancel(client, Step(Op.CANCEL))
    if response:
        client.take_end(await response)
    if hang and not context.wire and not context.is_lenient:
        await waits.wait(context, Step(Op.WAIT_FOR_TURN_END))


async def _passed_on(client: Client, stream: list[chunks.Chunk]) -> None:
    blocks = list(chunks.blocks(stream).values())
    text = "".join(messages.texts(blocks)).strip()
    kind = "agent_message_chunk" if text else "agent_thought_chunk"
    text = text or "".join(block["text"] for block in blocks if block["type"] == "reasoning").strip()
    context = client.context

    def has_come() -> bool:
        return text in "".join(said(context.frames[client.prompted_at :], kind))

    if context.is_lenient:
        await waiting.until(has_come, _HELD_BACK_SECONDS)
    elif not await waiting.until(has_come):
        context.notes.append(
            f"{context.scenario.key} waited {waiting.BUDGET_SECONDS:g} s for the agent to pass on the text "
            "of its hang. If the agent holds text back, give the hang none."
        )


async def cancel(client: Client, step: Step) -> None:
    if step.at_hang:
        await _cancel_at_hang(client)
        return
    if file := step.wait_for_file:
        await waits.wait(client.context, Step(Op.WAIT_FOR_FILE, path=file.path, timeout_ms=file.timeout_ms))
    sender = Sender.CLIENT if await client.context.source.before_cancel() else Sender.CLIENT_PERHAPS_LATE
    client.cancel(sender)


async def _start_again(client: Client, step: Step) -> None:
    """The rest of a kill, once `drive` has replaced the process."""
    script = client.context.case.steps
    await sessions.initialize(client, step)
    for earlier in script.steps[: script.steps.index(step)] if script else ():
        if earlier.op is Op.AUTHENTICATE:
            await sessions.authenticate(client, earlier)


STEPS: dict[Op, Callable[[Client, Step], Coroutine[None, None, None]]] = {
    Op.INITIALIZE: sessions.initialize,
    Op.AUTHENTICATE: sessions.authenticate,
    Op.LOGOUT: sessions.logout,
    Op.NEW_SESSION: sessions.new,
    Op.NEW_SESSION_EXPECT_ERROR: sessions.new_expect_error,
    Op.LOAD_SESSION: sessions.load,
    Op.RESUME_SESSION: sessions.resume,
    Op.LIST_SESSIONS: sessions.list_all,
    Op.CLOSE_SESSION: sessions.close,
    Op.DELETE_SESSION: sessions.delete,
    Op.SET_MODE: settings.set_mode,
    Op.SET_CONFIG_OPTION: settings.set_config_option,
    Op.PROMPT: prompt,
    Op.PROMPT_CONTENT: prompt,
    Op.PROMPT_EXPECT_ERROR: prompt_expect_error,
    Op.PROMPT_AND_WAIT: prompt_and_wait,
    Op.PROMPT_AND_CANCEL: prompt_and_cancel,
    Op.CANCEL: cancel,
    Op.KILL: _start_again,
    **dict.fromkeys(waits.OPS, lambda client, step: waits.wait(client.context, step)),
}


async def drive(context: DriverContext, process: AgentProcess) -> None:
    script = context.case.steps
    assert script is not None
    client = Client(context, process, script)
    *killed, last = _lives(script)
    for numbers in killed:
        async with client.peer.reading(), aclosing(client):
            await _take(client, script, numbers)
            await client.peer.watch(activity.rest(context.progress, _REST_SECONDS), context.doing)
            await client.peer.process.kill()  # first, so that it does not hear of its terminals' end
        client.peer.turn_to(await context.agent.restart())
        if context.wire and client.kill and client.kill.is_set():
            context.wire.end_turn({"kind": "interrupted"})
    async with client.peer.reading(), aclosing(client):
        await _take(client, script, last)
        await waiting.until(lambda: context.agent.hooks.is_idle, context.agent.grace)
        context.open_after_cancel = bool(context.player and await context.player.is_left_open())
        await client.aclose()  # or its terminals would count as processes that the agent left
        await _end(client, script)
    if client.problem:
        raise client.problem
    if context.case.story:
        await context.source.finish()  # a call that was never served explains its unused answer
    client.answers.finish()
    client.questions.finish()


def _lives(script: InputScript) -> Iterator[range]:
    """The steps of each process. All but the first begin with a kill."""
    kills = [at for at, step in enumerate(script.steps) if step.op is Op.KILL]
    return (range(*ends) for ends in pairwise([0, *kills, len(script.steps)]))


async def _take(client: Client, script: InputScript, numbers: range) -> None:
    context = client.context
    for at in numbers:
        step = script.steps[at]
        place = f"{script.file}:{step.line}" if step.line else f"step {at + 1}"
        context.doing = f"{place} ({step.op})"
        client.kill = asyncio.Event() if at + 1 == numbers.stop < len(script.steps) else None
        taken = STEPS[step.op](client, step)
        work = waiting.first_of(taken, client.kill.wait()) if client.kill else taken
        await client.peer.watch(work, context.doing, "" if step.wait_for_text is None else _CLOSED)
        if client.problem:
            raise client.problem


def _repeat_greeting(context: DriverContext, script: InputScript) -> None:
    """What a process says of itself before its first session, it says once, but to every scenario."""
    if [step.op for step in script.steps[:2]] != [Op.INITIALIZE, Op.NEW_SESSION]:
        return
    first, second = [at for at, frame in enumerate(context.frames) if frame.get("method") is None][:2]
    between, past = context.frames[first + 1 : second], context.sharing.past
    notices = [one for one in between if "id" not in one and dig(one, "params", "sessionId") is None]
    if not past.scenarios:
        past.greeting = notices
    elif not notices:
        context.frames[first + 1 : first + 1] = past.greeting
        context.traffic += [SentFrame(Sender.AGENT, frame) for frame in past.greeting]


async def _end(client: Client, script: InputScript) -> None:
    context, peer = client.context, client.peer
    keep = context.sharing.reuses
    closing = context.sessions if keep and client.offers(*sessions.CLOSE) else []
    for session in closing:
        context.doing = "session/close"
        reply = await peer.watch(peer.close(session, last=session == closing[-1]), context.doing)
        keep &= "result" in reply
    if context.sharing.reuses:
        _repeat_greeting(context, script)
    if keep:
        return
    await context.end_agent()
    await peer.drain()
    if late := peer.process.unread.strip():
        line = clip(late.partition(b"\n")[0].decode(errors="replace"), 300)
        raise OutputError(
            f"the agent wrote to stdout after its reply to session/close: {dumps(line)}",
            "Have it send a session's last update before that reply.",
        )
