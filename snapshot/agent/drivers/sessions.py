"""The steps that open and end things: the connection, a sign-in, and sessions.

The protocol forbids a request that the agent has not offered, so each step checks that first.
"""

from snapshot.agent.drivers.client import Client
from snapshot.agent.drivers.context import Phase
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import JsonObject, dig, dumps
from snapshot.base.shapes import suggestion
from snapshot.base.text import counted
from snapshot.formats.acp import VERSION
from snapshot.suite.steps import Step

CLOSE = "sessionCapabilities", "close"
LOAD = ("loadSession",)
RESUME = "sessionCapabilities", "resume"


def _require(client: Client, capability: tuple[str, ...], hint: str = "Remove the step.") -> None:
    if not client.offers(*capability):
        name = ".".join(capability)
        raise AgentError(f"{client.context.doing} needs {name}, which the agent does not offer", hint)


async def initialize(client: Client, step: Step) -> None:
    context = client.context
    capabilities = context.scenario.composition.client_capabilities
    context.phase = Phase.HANDSHAKE
    asked = {"protocolVersion": VERSION, "clientCapabilities": capabilities}
    client.handshake = await client.peer.initialize(asked)
    context.has_started()
    # One that is missing or is no number is a fault of the frame, and is reported as that.
    if type(version := dig(client.handshake, "protocolVersion")) in (int, float) and version != VERSION:
        hint = f"The suite speaks only version {VERSION}. Start the agent so that it does too."
        raise AgentError(f"the agent answered initialize with version {version} of ACP", hint)


async def authenticate(client: Client, step: Step) -> None:
    if step.method_id not in (methods := client.auth_methods):
        offered = f"It offers {', '.join(methods)}." if methods else "It offers none, so remove the step."
        raise AgentError(
            f"{client.context.doing}: the agent offers no method {dumps(step.method_id)}",
            suggestion(step.method_id, methods) or offered,
        )
    await client.call("authenticate", {"methodId": step.method_id})


async def logout(client: Client, step: Step) -> None:
    _require(client, ("auth", "logout"))
    await client.call("logout", {})


def _workspace(client: Client) -> JsonObject:
    servers = client.context.servers.for_acp()
    if any("url" in server for server in servers):
        _require(client, ("mcpCapabilities", "http"), "Give it only MCP servers that speak on stdio.")
    return {"cwd": client.context.cwd, "mcpServers": servers, **client.context.agent.hooks.session_fields}


async def _open(client: Client, step: Step, method: str, which: JsonObject) -> JsonObject:
    if client.context.phase is Phase.LAUNCHED:
        hint = 'Put {"op": "initialize"} before this step.'
        raise FormatError(f"{client.context.doing} comes before initialize", hint)
    agent, more = client.context.agent, {}
    folders = [agent.folder.cwd / path for path in agent.expand(step.additional_directories or [])]
    if folders:
        _require(client, ("sessionCapabilities", "additionalDirectories"), "Remove that field.")
        more = {"additionalDirectories": list(map(str, folders))}
    for written, folder in zip(step.additional_directories or (), folders, strict=True):
        if not folder.is_dir():
            hint = "Name one in the workspace, or one that `home` or `copy` makes under {{home}}/."
            raise FormatError(f"{client.context.doing}: {written} is no folder", hint)
    client.services.folders += folders
    result = await client.call(method, {**which, **_workspace(client), **more})
    await client.context.servers.ready()
    return result if isinstance(result, dict) else {}


async def new(client: Client, step: Step) -> None:
    session = (await _open(client, step, "session/new", {})).get("sessionId")
    if not isinstance(session, str) or not session:
        raise AgentError("the agent answered session/new without a sessionId")
    client.context.sessions.append(session)
    client.current = client.context.events.session_id = session


async def new_expect_error(client: Client, step: Step) -> None:
    """The folders go as they are written, since they may be the very mistake that the agent is to refuse."""
    folders = step.additional_directories
    more = {} if folders is None else {"additionalDirectories": folders}
    if "error" not in await client.peer.request("session/new", {**_workspace(client), **more}):
        raise AgentError(
            "expected session/new to be rejected but it succeeded",
            "If it should now succeed, use the step `newSession`.",
        )


def _chosen(client: Client, step: Step) -> str:
    started = client.context.sessions
    if step.session > len(started):
        so_far = counted(len(started), "session")
        raise FormatError(
            f"{client.context.doing} names session {step.session}, after only {so_far}",
            "Sessions count from 1, in the order of the newSession steps.",
        )
    return started[step.session - 1] if step.session else client.current


async def _reopen(client: Client, step: Step, method: str) -> None:
    client.current = client.context.events.session_id = _chosen(client, step)
    await _open(client, step, method, client.session)


async def load(client: Client, step: Step) -> None:
    _require(client, LOAD, "Use resumeSession." if client.offers(*RESUME) else "Remove the step.")
    await _reopen(client, step, "session/load")


async def resume(client: Client, step: Step) -> None:
    _require(client, RESUME, "Use loadSession." if client.offers(*LOAD) else "Remove the step.")
    await _reopen(client, step, "session/resume")


async def list_all(client: Client, step: Step) -> None:
    _require(client, ("sessionCapabilities", "list"))
    page: JsonObject = {}
    seen = set()
    while cursor := dig(await client.call("session/list", {"cwd": client.context.cwd, **page}), "nextCursor"):
        if dumps(cursor) in seen:
            raise AgentError("the agent answered session/list with a nextCursor that it had given before")
        seen.add(dumps(cursor))
        page = {"cursor": cursor}


async def close(client: Client, step: Step) -> None:
    _require(client, CLOSE)
    await client.call("session/close", {"sessionId": _chosen(client, step)})


async def delete(client: Client, step: Step) -> None:
    _require(client, ("sessionCapabilities", "delete"))
    await client.call("session/delete", {"sessionId": _chosen(client, step)})
