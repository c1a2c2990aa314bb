"""The steps of an input script. A new one is a function here and a row in `STEPS`."""

from collections.abc import Awaitable, Callable

from snapshot.agent import family
from snapshot.base import waiting
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import JsonObject, dig, dumps
from snapshot.drivers import waits
from snapshot.drivers.acp_client import Client
from snapshot.drivers.rpc import result_of
from snapshot.session.frames import update_kind


def _text(step: JsonObject) -> list[JsonObject]:
    return [{"type": "text", "text": step["text"]}]


def _workspace(client: Client) -> JsonObject:
    return {"cwd": client.run.cwd, "mcpServers": []}


async def initialize(client: Client, step: JsonObject) -> None:
    run = client.run
    capabilities = run.scenario.composition.client_capabilities
    await client.peer.initialize({"protocolVersion": 1, "clientCapabilities": capabilities})
    if run.keep and not run.host.own_processes:
        run.host.own_processes = family.descendants()


async def new_session(client: Client, step: JsonObject) -> None:
    session = dig(await client.peer.call("session/new", _workspace(client)), "sessionId")
    if not isinstance(session, str) or not session:
        raise AgentError("the agent answered session/new without a sessionId")
    client.run.sessions.append(session)
    client.run.events.session_id = session


async def new_session_expect_error(client: Client, step: JsonObject) -> None:
    more: JsonObject = {key: step[key] for key in ("additionalDirectories",) if key in step}
    if "error" not in await client.peer.request("session/new", {**_workspace(client), **more}):
        raise AgentError("expected session/new to be rejected but it succeeded")


async def load_session(client: Client, step: JsonObject) -> None:
    await client.peer.call("session/load", {**client.session, **_workspace(client)})


async def set_mode(client: Client, step: JsonObject) -> None:
    await client.peer.call("session/set_mode", {**client.session, "modeId": step["modeId"]})


async def set_config_option(client: Client, step: JsonObject) -> None:
    kind = {"type": "boolean"} if isinstance(step["value"], bool) else {}
    option = {"configId": step["configId"], **kind, "value": step["value"]}
    await client.peer.call("session/set_config_option", {**client.session, **option})


async def prompt(client: Client, step: JsonObject) -> None:
    result_of("session/prompt", await client.prompt(step["content"] if "content" in step else _text(step)))


async def prompt_expect_error(client: Client, step: JsonObject) -> None:
    if "error" not in await client.prompt(_text(step)):
        raise AgentError("expected the prompt to fail but it succeeded")


async def prompt_and_wait(client: Client, step: JsonObject) -> None:
    since = len(client.run.frames)
    await prompt(client, step)
    await _agent_message(client, step, since)


async def _agent_message(client: Client, step: JsonObject, since: int) -> None:
    def arrived() -> bool:
        chunks = (frame for frame in client.run.frames[since:] if update_kind(frame) == "agent_message_chunk")
        return any(
            dig(chunk, "params", "update", "content", "text") == step["waitForText"] for chunk in chunks
        )

    ms = step.get("timeoutMs", waits.BUDGET_MS)
    if not await waiting.until(arrived, ms / 1000):
        raise AgentError(
            f"no agent_message_chunk with the text {dumps(step['waitForText'])} arrived within {ms}ms",
            "waitForText must equal the whole text of one chunk.",
        )


async def prompt_and_cancel(client: Client, step: JsonObject) -> None:
    since = len(client.run.frames)
    response = client.prompt(_text(step))
    if "waitForText" in step:
        await _agent_message(client, step, since)
    elif "waitForFile" not in step:
        await waits.wait(client.run, {"op": "waitForTurnStart"})
    await cancel(client, step)
    result_of("session/prompt", await response)


async def cancel(client: Client, step: JsonObject) -> None:
    if "waitForFile" in step:
        await waits.wait(client.run, {"op": "waitForFile", **step["waitForFile"]})
    await client.run.source.before_cancel()
    client.peer.send({"method": "session/cancel", "params": client.session})


async def wait(client: Client, step: JsonObject) -> None:
    await waits.wait(client.run, step)


STEPS: dict[str, Callable[[Client, JsonObject], Awaitable[None]]] = {
    "initialize": initialize,
    "newSession": new_session,
    "newSessionExpectError": new_session_expect_error,
    "loadSession": load_session,
    "setMode": set_mode,
    "setConfigOption": set_config_option,
    "prompt": prompt,
    "promptContent": prompt,
    "promptExpectError": prompt_expect_error,
    "promptAndWaitForAgentMessage": prompt_and_wait,
    "promptAndCancel": prompt_and_cancel,
    "cancel": cancel,
    **dict.fromkeys(waits.OPS, wait),
}
