"""The web profile: dsh's web server, driven through the API that its page uses. The page is not opened."""

import asyncio
import re
import uuid
from collections.abc import Iterable
from typing import TYPE_CHECKING

from snapshot.agent.drivers import turns, waits
from snapshot.agent.drivers.context import DriverContext
from snapshot.agent.drivers.rpc import START_SECONDS
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import AgentProcess, Exit, how_it_ended
from snapshot.base import jsonio, waiting
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps
from snapshot.base.text import clip
from snapshot.formats import messages

if TYPE_CHECKING:
    import httpx

# Only loopback: the suite never follows an address that leads off this machine.
_ADDRESS = re.compile(r"(http://(?:127\.0\.0\.1|localhost):(\d+))/\S*", re.ASCII)


async def drive(context: DriverContext, process: AgentProcess) -> None:
    prompts: list[str] = []
    if await waiting.first_of(_ask(context, process, turns.turns(context), prompts), process.exited.wait()):
        raise AgentError(f"the agent {how_it_ended(process.status)} during {context.doing}")
    if not context.sharing.reuses:
        await context.end_agent(terminate=True)
    roots = [log for log in context.logs() if not log.is_child]
    asked = [[t for m in messages.typed(log.events) if (t := _joined(m.get("content")))] for log in roots]
    if asked.count(prompts) != 1:
        raise AgentError(
            f"Web replay fixture {context.case.hints.fixture_owner} must match one live root session",
            "Exactly one session must log the scenario's prompts. If the change is meant, record it again.",
        )


async def end_kept(agent: AgentInstance) -> Exit | None:
    return await agent.stop(agent.grace, terminate=True)


def _joined(content: Json) -> str:
    return "".join(messages.texts(content))


async def _address(process: AgentProcess) -> str:
    try:
        async with asyncio.timeout(START_SECONDS):
            while (line := await process.read_line()) is not None:
                if match := _ADDRESS.search(line.decode(errors="replace")):
                    return match[0]
            await process.exited.wait()
            raise AgentError(f"the agent {how_it_ended(process.status)} during its start")
    except TimeoutError:
        pass
    raise AgentError(
        "the agent printed no loopback address for its web server", "Check `args.web` in suite.yml."
    )


async def _ask(
    context: DriverContext, process: AgentProcess, script: Iterable[turns.Turn], prompts: list[str]
) -> None:
    """Each text that is sent is added to `prompts`."""
    import httpx  # slow to import, and every worker loads this module

    def events() -> list[JsonObject]:
        log = waits.session_log(context)
        return log.events if log else []

    past = context.sharing.past
    past.address = past.address or await _address(process)
    context.has_started()
    address = _ADDRESS.match(past.address)
    assert address is not None
    context.literals["{{webUrl}}"] = address[1]
    try:
        # Plain HTTP, so loading certificates would only cost time.
        async with (
            context.agent.network.unix_socket_to(int(address[2])) as unix_socket,
            httpx.AsyncClient(
                base_url=address[1],
                transport=httpx.AsyncHTTPTransport(verify=False, uds=unix_socket),
                trust_env=False,
                timeout=None,
            ) as client,
        ):
            await client.get(address[0])  # sets the cookie that every call needs
            created = await _call(client, "session/create", {"cwd": context.cwd})
            context.sessions.append(str(dig(created, "sessionId")))
            for turn in script:
                if text := turns.filled(context, _joined(turn.content), [log.id for log in context.logs()]):
                    prompts.append(text)
                    context.prompting(content := [{"type": "text", "text": text}])
                    ids = {"requestId": str(uuid.uuid4()), "sessionId": context.sessions[0]}
                    await _call(client, "session/prompt", {**ids, "mode": "queue", "content": content})
                await turns.await_turn(context, turn, events)
    except httpx.HTTPError as error:
        raise AgentError(
            f"the agent's web server failed: {error or type(error).__name__}",
            "Check `args.web` in suite.yml.",
        ) from None
    await turns.await_trailing(context, events)


async def _call(client: "httpx.AsyncClient", method: str, request: JsonObject) -> Json:
    envelope = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method}
    body = jsonio.encode({**envelope, "payload": {"args": {"request": request}}})
    response = await client.post(f"/api/{method}", content=body, headers={"content-type": "application/json"})
    try:
        result = dig(jsonio.loads(response.content), "result")
    except ValueError:
        result = None
    if dig(result, "ok") is not True:
        detail = clip(dumps(result) if result else f"status {response.status_code}", 500)
        raise AgentError(f"the agent's web API refused {method}: {detail}")
    return result.get("value")
