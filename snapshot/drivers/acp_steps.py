"""The steps of an input script. A new one is a function here and a row in `STEPS`."""

from collections.abc import Awaitable, Callable

from snapshot.agent import family
from snapshot.base import waiting
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import JsonObject, dig, dumps
from snapshot.drivers import waits
from snapshot.drivers.acp_client import Client
from snapshot.drivers.conversation import Phase
from snapshot.drivers.rpc import result_of
from snapshot.session.frames import update_kind
from snapshot.suite.steps import Op, Step


def _text(step: Step) -> list[JsonObject]:
    return [{"type": "text", "text": step.text}]


def _workspace(client: Client) -> JsonObject:
    return {"cwd": client.talk.cwd, "mcpServers": []}


async def initialize(client: Client, step: Step) -> None:
    talk = client.talk
    capabilities = talk.scenario.composition.client_capabilities
    talk.phase = Phase.HANDSHAKE
    await client.peer.initialize({"protocolVersion": 1, "clientCapabilities": capabilities})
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
    more = (
        {} if step.additional_directories is None else {"additionalDirectories": step.additional_directories}
    )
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
    result_of("session/prompt", await client.prompt(_text(step) if step.content is None else step.content))


async def prompt_expect_error(client: Client, step: Step) -> None:
    if "error" not in await client.prompt(_text(step)):
        raise AgentError("expected the prompt to fail but it succeeded")


async def prompt_and_wait(client: Client, step: Step) -> None:
    since = len(client.talk.frames)
    await prompt(client, step)
    await _agent_message(client, step, since)


async def _agent_message(client: Client, step: Step, since: int) -> None:
    def arrived() -> bool:
        chunks = (
            frame for frame in client.talk.frames[since:] if update_kind(frame) == "agent_message_chunk"
        )
        return any(
            dig(chunk, "params", "update", "content", "text") == step.wait_for_text for chunk in chunks
        )

    ms = step.timeout_ms
    if not await waiting.until(arrived, ms / 1000):
        raise AgentError(
            f"no agent_message_chunk with the text {dumps(step.wait_for_text)} arrived within {ms}ms",
            "waitForText must equal the whole text of one chunk.",
        )


async def prompt_and_cancel(client: Client, step: Step) -> None:
    since = len(client.talk.frames)
    response = client.prompt(_text(step))
    if step.wait_for_text is not None:
        await _agent_message(client, step, since)
    elif not step.wait_for_file:
        await waits.wait(client.talk, Step(Op.WAIT_FOR_TURN_START))
    await cancel(client, step)
    result_of("session/prompt", await response)


async def cancel(client: Client, step: Step) -> None:
    if file := step.wait_for_file:
        await waits.wait(client.talk, Step(Op.WAIT_FOR_FILE, path=file.path, timeout_ms=file.timeout_ms))
    await client.talk.source.before_cancel()
    client.peer.send({"method": "session/cancel", "params": client.session})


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
    Op.PROMPT_AND_WAIT_FOR_AGENT_MESSAGE: prompt_and_wait,
    Op.PROMPT_AND_CANCEL: prompt_and_cancel,
    Op.CANCEL: cancel,
    **dict.fromkeys(waits.OPS, wait),
}
