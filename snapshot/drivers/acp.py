"""The acp profile: the client's half of ACP, and the steps of `input.json`.

Every frame is kept, in the order that it came. A turn ends at its response and nowhere else. A new step is a
function here and a row in `STEPS`.
"""

import asyncio
from collections.abc import Awaitable, Callable

from snapshot.acp.conformance import VERSION, Sender
from snapshot.agent import family
from snapshot.agent.process import AgentProcess
from snapshot.base import waiting
from snapshot.base.errors import AgentError, OutputError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects
from snapshot.base.text import clip
from snapshot.drivers import answers, turns, waits
from snapshot.drivers.conversation import Conversation, Phase
from snapshot.drivers.rpc import Peer, result_of
from snapshot.drivers.services import Refusal, Services
from snapshot.evidence.details import Permission
from snapshot.session import chunks, messages
from snapshot.session.frames import said
from snapshot.suite.steps import InputScript, Op, Step

_CANCELLED = {"outcome": {"outcome": "cancelled"}}
TURN_ENDS: dict[str, JsonObject] = {
    "end_turn": {"kind": "completed"},
    "cancelled": {"kind": "aborted", "reason": {"kind": "user"}},
    "max_tokens": {"kind": "max-tokens"},
}
_CLOSED = "ACP test agent update stream closed before a matching session update arrived"


class Client:
    def __init__(self, talk: Conversation, process: AgentProcess, script: InputScript) -> None:
        self.talk = talk
        self.peer = Peer(process, self._receive)
        talk.traffic = self.peer.traffic
        self.answers = (answers.InOrder if script.calls is None else answers.ByCall)(script, talk.warnings)
        self.prompted_at = 0  # how many frames had come by the last prompt
        self.problem: Exception | None = None  # raised once the current step has finished
        capabilities = talk.scenario.composition.client_capabilities
        self._services = Services(capabilities, talk.agent.launcher)
        self._serving: set[asyncio.Task[None]] = set()

    @property
    def session(self) -> JsonObject:
        return {"sessionId": self.talk.sessions[-1]}

    def prompt(self, blocks: list[JsonObject]) -> asyncio.Future[JsonObject]:
        """Send a prompt. The turn ends at its response, and nowhere else."""
        self.talk.phase, self.prompted_at = Phase.PROMPTED, len(self.talk.frames)
        if self.talk.story:
            blocks = turns.filled(self.talk, blocks, self.talk.sessions)
        self.talk.prompting(blocks)
        self.talk.events.prompt(blocks)
        if self.talk.wire:
            self.talk.wire.start_turn(self.talk.sessions[-1], blocks)
        response = self.peer.request("session/prompt", {**self.session, "prompt": blocks})
        response.add_done_callback(self._turn_ended)
        return response

    def _turn_ended(self, future: asyncio.Future[JsonObject]) -> None:
        if future.cancelled():
            return
        response = future.result()
        self.talk.events.turn_end(response)
        stop = str(dig(response, "result", "stopReason"))
        self.talk.stop_reasons.append(stop if "result" in response else "error")
        failed = {"kind": "error", "error": response.get("error")}
        if self.talk.wire:
            self.talk.wire.end_turn(TURN_ENDS.get(stop, {"kind": stop}) if "result" in response else failed)

    def _receive(self, frame: JsonObject) -> None:
        method, params = frame.get("method"), frame.get("params")
        if (session := str(dig(params, "sessionId"))) in self.talk.sharing.earlier:
            self.talk.sharing.late.add(session)
            self.peer.traffic.pop()  # that session's own rerun will judge it
            return
        self.talk.frames.append(frame)
        if method == "session/update":
            self.talk.events.update(dig(params, "update"))
        elif method == "session/request_permission" and "id" in frame:
            self.peer.send({"id": frame["id"], "result": self._permission(params)})
        elif method is not None and "id" in frame:
            task = asyncio.create_task(self._serve(frame))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)

    def _permission(self, params: Json) -> JsonObject:
        call = str(dig(params, "toolCall", "toolCallId") or "")
        options = objects(dig(params, "options"))
        # While recording, an agent's own log may not have the call yet.
        meant = answers.candidates(call, self.talk.source.pending or [(0, call)] * (not self.talk.player))
        kind, written_in = self.answers.take([known for _, known in meant])
        role, known = meant[0] if len(meant) == 1 else (0, "")
        self.talk.permissions.append(Permission(kind or "cancelled", known, role))
        option = next((option for option in options if kind and option.get("kind") == kind), None)
        if kind is None or option is None:
            if kind is not None:
                offered = ", ".join(str(option.get("kind")) for option in options)
                message = f"scripted permission answer {kind} not among the offered options [{offered}]"
                self.problem = self.problem or AgentError(message, f"Change {written_in}.")
            self.talk.events.permission(call, "cancelled")
            return _CANCELLED
        self.talk.events.permission(call, kind.partition("_")[0], option.get("optionId"))
        return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}

    async def _serve(self, frame: JsonObject) -> None:
        try:
            answer = {"result": await self._services.serve(str(frame["method"]), frame.get("params"))}
        except Refusal as refusal:
            answer = {"error": refusal.error}
        self.peer.send({"id": frame["id"], **answer})

    async def close(self) -> None:
        for task in self._serving:
            task.cancel()
        await self._services.close()


def _workspace(client: Client) -> JsonObject:
    return {"cwd": client.talk.cwd, "mcpServers": []}


async def initialize(client: Client, step: Step) -> None:
    talk = client.talk
    capabilities = talk.scenario.composition.client_capabilities
    talk.phase = Phase.HANDSHAKE
    await client.peer.initialize({"protocolVersion": VERSION, "clientCapabilities": capabilities})
    talk.phase = Phase.READY
    if talk.sharing.keep and not talk.agent.own_processes:
        talk.agent.own_processes = family.descendants()


async def new_session(client: Client, step: Step) -> None:
    session = dig(await client.peer.call("session/new", _workspace(client)), "sessionId")
    if not isinstance(session, str) or not session:
        raise AgentError("the agent answered session/new without a sessionId")
    client.talk.sessions.append(session)
    client.talk.events.session_id = session


async def new_session_expect_error(client: Client, step: Step) -> None:
    folders = step.additional_directories
    more = {} if folders is None else {"additionalDirectories": folders}
    if "error" not in await client.peer.request("session/new", {**_workspace(client), **more}):
        raise AgentError("expected session/new to be rejected but it succeeded")


async def load_session(client: Client, step: Step) -> None:
    await client.peer.call("session/load", {**client.session, **_workspace(client)})


async def set_mode(client: Client, step: Step) -> None:
    await client.peer.call("session/set_mode", {**client.session, "modeId": step.mode_id})


async def set_config_option(client: Client, step: Step) -> None:
    kind = {"type": "boolean"} if isinstance(step.value, bool) else {}
    option = {"configId": step.config_id, **kind, "value": step.value}
    await client.peer.call("session/set_config_option", {**client.session, **option})


async def prompt(client: Client, step: Step) -> None:
    response = await client.prompt(step.blocks)
    if not step.may_fail:
        result_of("session/prompt", response)


async def prompt_expect_error(client: Client, step: Step) -> None:
    if "error" not in await client.prompt(step.blocks):
        raise AgentError("expected the prompt to fail but it succeeded")


async def prompt_and_wait(client: Client, step: Step) -> None:
    since = len(client.talk.frames)
    await prompt(client, step)
    await _agent_message(client, step, since)


async def _agent_message(client: Client, step: Step, since: int) -> None:
    def arrived() -> bool:
        return step.wait_for_text in said(client.talk.frames[since:])

    ms = step.timeout_ms
    if not await waiting.until(arrived, ms / 1000):
        raise AgentError(
            f"no agent_message_chunk with the text {dumps(step.wait_for_text)} arrived within {ms}ms",
            "waitForText must equal the whole text of one chunk.",
        )


async def prompt_and_cancel(client: Client, step: Step) -> None:
    since = len(client.talk.frames)
    response = client.prompt(step.blocks)
    if step.at_hang:
        await _cancel_at_hang(client, response)
        return
    if step.wait_for_text is not None:
        await _agent_message(client, step, since)
    elif not step.wait_for_file:
        await waits.wait(client.talk, Step(Op.WAIT_FOR_TURN_START))
    await cancel(client, step)
    result_of("session/prompt", await response)


async def _cancel_at_hang(client: Client, response: asyncio.Future[JsonObject] | None = None) -> None:
    talk, player = client.talk, client.talk.player
    assert player is not None
    # Slow tools may come first, so only the scenario's own time limit bounds this.
    await waiting.until(lambda: player.hanging or (response and response.done()), float("inf"))
    hang, player.hanging = player.hanging, None
    if hang:
        # dsh passes text on only when it is final. What others send late would be a frame in some runs only.
        if talk.wire and not hang.role:
            await _passed_on(client, hang.entry.chunks)
        await cancel(client, Step(Op.CANCEL))
    if response:
        result_of("session/prompt", await response)
    if hang and not talk.wire:
        await waits.wait(talk, Step(Op.WAIT_FOR_TURN_END))


async def _passed_on(client: Client, stream: list[chunks.Chunk]) -> None:
    blocks = list(chunks.blocks(stream).values())
    text = "".join(messages.texts(blocks)).strip()
    kind = "agent_message_chunk" if text else "agent_thought_chunk"
    text = text or "".join(block["text"] for block in blocks if block["type"] == "reasoning").strip()
    talk = client.talk
    if not await waiting.until(lambda: text in "".join(said(talk.frames[client.prompted_at :], kind))):
        talk.notes.append(
            f"{talk.scenario.key} waited {waiting.BUDGET_SECONDS:g} s for the agent to pass on the text of "
            "its hang. If the agent holds text back, give the hang none."
        )


async def cancel(client: Client, step: Step) -> None:
    if step.at_hang:
        await _cancel_at_hang(client)
        return
    if file := step.wait_for_file:
        await waits.wait(client.talk, Step(Op.WAIT_FOR_FILE, path=file.path, timeout_ms=file.timeout_ms))
    sender = Sender.CLIENT if await client.talk.source.before_cancel() else Sender.CLIENT_PERHAPS_LATE
    client.peer.send({"method": "session/cancel", "params": client.session}, sender)


async def wait(client: Client, step: Step) -> None:
    await waits.wait(client.talk, step)


STEPS: dict[Op, Callable[[Client, Step], Awaitable[None]]] = {
    Op.INITIALIZE: initialize,
    Op.NEW_SESSION: new_session,
    Op.NEW_SESSION_EXPECT_ERROR: new_session_expect_error,
    Op.LOAD_SESSION: load_session,
    Op.SET_MODE: set_mode,
    Op.SET_CONFIG_OPTION: set_config_option,
    Op.PROMPT: prompt,
    Op.PROMPT_CONTENT: prompt,
    Op.PROMPT_EXPECT_ERROR: prompt_expect_error,
    Op.PROMPT_AND_WAIT: prompt_and_wait,
    Op.PROMPT_AND_CANCEL: prompt_and_cancel,
    Op.CANCEL: cancel,
    **dict.fromkeys(waits.OPS, wait),
}


async def drive(talk: Conversation, process: AgentProcess) -> None:
    assert talk.input is not None
    client = Client(talk, process, talk.input)
    async with client.peer.reading():
        try:
            for number, step in enumerate(talk.input.steps, 1):
                place = f"{talk.input.file}:{step.line}" if step.line else f"step {number}"
                talk.doing = f"{place} ({step.op})"
                if_closed = "" if step.wait_for_text is None else _CLOSED
                await client.peer.watch(STEPS[step.op](client, step), talk.doing, if_closed)
                if client.problem:
                    raise client.problem
            await client.close()  # or its terminals would count as processes that the agent left
            await _end(client)
        finally:
            await client.close()
    if client.problem:
        raise client.problem
    if talk.story:
        await talk.source.finish()  # a call that was never served explains its unused answer
    client.answers.finish()


async def _end(client: Client) -> None:
    talk, peer = client.talk, client.peer
    closing = talk.sessions if talk.sharing.closes else []
    keep = talk.sharing.keep and bool(closing)
    for session in closing:
        talk.doing = "session/close"
        reply = await peer.watch(peer.close(session, last=session == closing[-1]), talk.doing)
        keep &= "result" in reply
    if keep:
        return
    await talk.end_agent()
    await peer.drain()
    if late := peer.process.unread.strip():
        line = clip(late.partition(b"\n")[0].decode(errors="replace"), 300)
        raise OutputError(f"the agent wrote to stdout after its reply to session/close: {dumps(line)}")
