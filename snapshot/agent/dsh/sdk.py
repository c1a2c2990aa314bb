"""The sdk profile: dsh's own JSON-RPC interface, which mirrors every log event as a notification."""

from snapshot.agent.drivers import turns
from snapshot.agent.drivers.context import DriverContext, Phase
from snapshot.agent.drivers.rpc import Peer
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import AgentProcess, Exit
from snapshot.base import jsonio, waiting
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import JsonObject, dig
from snapshot.formats import messages, sidecars

ROOT = "fixture-root-session"
_SHUTDOWN = "the-last-request"


async def drive(context: DriverContext, process: AgentProcess) -> None:
    script = turns.turns(context)
    # No session can be closed, so each has a name of its own, of the same length.
    earlier = context.sharing.past.scenarios
    context.sessions.append(f"{ROOT[:-7]}{earlier:07}" if earlier else ROOT)
    peer = Peer(process, lambda frame: _receive(context, peer, frame))
    async with peer.reading():
        context.phase, context.doing = Phase.HANDSHAKE, "initialize"
        await peer.watch(peer.initialize({"cwd": context.cwd, **route(context)}), context.doing)
        context.has_started()
        for turn in script:
            await peer.watch(_turn(context, peer, turn), f"turn {turn.number}")
        await peer.watch(_await_rest(context), "the wait after the last turn")
        if not context.sharing.reuses:
            context.doing = "shutdown"
            await peer.watch(peer.call("shutdown", {}), context.doing)
            await context.end_agent()
            await peer.drain()
    seen = {frame["method"] for frame in context.frames}
    if len(context.logs()) > 1 and not {"subagent.started", "subagent.finished"} <= seen:
        raise AgentError("the agent ran a child without sending both subagent.started and subagent.finished")


async def end_kept(agent: AgentInstance) -> Exit | None:
    """Stdout is left unread, but for the reply."""
    process = agent.process
    assert process is not None
    process.write(
        jsonio.encode({"jsonrpc": "2.0", "id": _SHUTDOWN, "method": "shutdown", "params": {}}) + b"\n"
    )

    def replies() -> list[bytes]:
        return [line for line in process.lines if _SHUTDOWN.encode() in line and b'"result"' in line]

    await waiting.until(lambda: replies() or process.exited.is_set(), agent.grace)
    ended, answered = await agent.stop(agent.grace), replies()
    for line in answered:
        process.lines.remove(line)
    return ended if answered else None


def _receive(context: DriverContext, peer: Peer, frame: JsonObject) -> None:
    if not isinstance(frame.get("method"), str) or context.is_for_earlier(frame):
        return
    context.frames.append(frame)
    if "id" in frame:
        peer.send({"id": frame["id"], "error": {"code": -32601, "message": "Method not found"}})
    elif frame["method"] == "subagent.started":
        context.sessions.append(str(dig(frame, "params", "childSessionId")))


def route(context: DriverContext) -> JsonObject:
    is_free = not context.scenario.composition.own_model
    config = sidecars.first_config(context.case.fixture) if context.case.fixture and is_free else None
    found = {k: dig(config, k) or context.scenario.composition.route.get(k) for k in ("provider", "model")}
    if not all(found.values()):
        raise FormatError(
            f"{context.scenario.name}: the fixture names no provider and model",
            "Set `route: {provider: ..., model: ...}` in suite.yml.",
        )
    return found


def _of_root(context: DriverContext, since: int = 0) -> list[JsonObject]:
    root = context.sessions[0]
    return [frame["params"] for frame in context.frames[since:] if dig(frame, "params", "sessionId") == root]


def _events(context: DriverContext, since: int = 0) -> list[JsonObject]:
    return [p["event"] for p in _of_root(context, since) if isinstance(dig(p, "event", "type"), str)]


def _is_idle(context: DriverContext) -> bool:
    return bool(dig([params for params in _of_root(context) if "status" in params], -1, "status") == "idle")


async def _turn(context: DriverContext, peer: Peer, turn: turns.Turn) -> None:
    since = len(context.frames)
    if turn.content is not None:
        blocks = [
            sent_block(context, block) for block in turns.filled(context, turn.content, context.sessions)
        ]
        context.prompting(blocks)
        await peer.call("session/prompt", {"sessionId": context.sessions[0], "contentBlocks": blocks})
    await turns.await_turn(context, turn, lambda: _events(context))
    if turn.content is not None:
        await waiting.until(lambda: _is_idle(context), float("inf"))
        # Later turns, which the agent starts itself, may have begun by now; they are not this prompt's.
        events = _events(context, since)
        ends = [place for place, event in enumerate(events) if event["type"] == "turn/end"]
        context.result = messages.last_reply(events[: ends[0]] if ends else events)


async def _await_rest(context: DriverContext) -> None:
    await turns.await_trailing(context, lambda: _events(context))
    await waiting.until(lambda: _is_idle(context) and all(map(messages.turn_closed, context.logs())))


def sent_block(context: DriverContext, block: JsonObject) -> JsonObject:
    if block.get("type") != "image" or (context.case.story and "data" in block):
        return block
    wanted = dig(block, "attachment", "attachmentId")
    for attachment in context.scenario.manifest.attachments:
        if attachment.id == wanted:
            return {"type": "image", "data": attachment.data, "mimeType": attachment.media_type}
    raise FormatError(
        f"{context.scenario.name}: no input bytes for image attachment {wanted}",
        "Add it under `input.attachments` in snapshot.yml.",
    )
