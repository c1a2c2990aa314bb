"""The sdk profile: dsh's own JSON-RPC interface, which mirrors every log event as a notification."""

from typing import TYPE_CHECKING

from snapshot.agent.process import AgentProcess, Exit
from snapshot.base import jsonio, waiting
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import JsonObject, dig
from snapshot.drivers import turns
from snapshot.drivers.conversation import Conversation, Phase
from snapshot.drivers.rpc import Peer
from snapshot.session import messages, sidecars

if TYPE_CHECKING:
    from snapshot.agent.instance import AgentInstance

ROOT = "fixture-root-session"
_SHUTDOWN = "the-last-request"


async def drive(talk: Conversation, process: AgentProcess) -> None:
    script = turns.turns(talk)
    # No session can be closed, so each has a name of its own, of the same length.
    earlier = talk.sharing.past.scenarios
    talk.sessions.append(f"{ROOT[:-7]}{earlier:07}" if earlier else ROOT)
    peer = Peer(process, lambda frame: _receive(talk, peer, frame))
    async with peer.reading():
        talk.phase, talk.doing = Phase.HANDSHAKE, "initialize"
        await peer.watch(peer.initialize({"cwd": talk.cwd, **route(talk)}), talk.doing)
        talk.has_started()
        for turn in script:
            await peer.watch(_turn(talk, peer, turn), f"turn {turn.number}")
        await peer.watch(_settle(talk), "the wait after the last turn")
        if not talk.sharing.keep:
            talk.doing = "shutdown"
            await peer.watch(peer.call("shutdown", {}), talk.doing)
            await talk.end_agent()
            await peer.drain()
    seen = {frame["method"] for frame in talk.frames}
    if len(talk.logs()) > 1 and not {"subagent.started", "subagent.finished"} <= seen:
        raise AgentError("the agent ran a child without sending both subagent.started and subagent.finished")


async def end_kept(agent: "AgentInstance") -> Exit | None:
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


def _receive(talk: Conversation, peer: Peer, frame: JsonObject) -> None:
    if not isinstance(frame.get("method"), str) or talk.is_for_earlier(frame):
        return
    talk.frames.append(frame)
    if "id" in frame:
        peer.send({"id": frame["id"], "error": {"code": -32601, "message": "Method not found"}})
    elif frame["method"] == "subagent.started":
        talk.sessions.append(str(dig(frame, "params", "childSessionId")))


def route(talk: Conversation) -> JsonObject:
    is_free = not talk.scenario.composition.own_model
    config = sidecars.first_config(talk.fixture) if talk.fixture and is_free else None
    found = {k: dig(config, k) or talk.scenario.composition.route.get(k) for k in ("provider", "model")}
    if not all(found.values()):
        raise FormatError(
            f"{talk.scenario.name}: the fixture names no provider and model",
            "Set `route: {provider: ..., model: ...}` in suite.yml.",
        )
    return found


def _of_root(talk: Conversation, since: int = 0) -> list[JsonObject]:
    root = talk.sessions[0]
    return [frame["params"] for frame in talk.frames[since:] if dig(frame, "params", "sessionId") == root]


def _events(talk: Conversation, since: int = 0) -> list[JsonObject]:
    return [p["event"] for p in _of_root(talk, since) if isinstance(dig(p, "event", "type"), str)]


def _is_idle(talk: Conversation) -> bool:
    return bool(dig([params for params in _of_root(talk) if "status" in params], -1, "status") == "idle")


async def _turn(talk: Conversation, peer: Peer, turn: turns.Turn) -> None:
    since = len(talk.frames)
    if turn.content is not None:
        blocks = [sent_block(talk, block) for block in turns.filled(talk, turn.content, talk.sessions)]
        talk.prompting(blocks)
        await peer.call("session/prompt", {"sessionId": talk.sessions[0], "contentBlocks": blocks})
    await turns.await_turn(talk, turn, lambda: _events(talk))
    if turn.content is not None:
        await waiting.until(lambda: _is_idle(talk), float("inf"))
        # Later turns, which the agent starts itself, may have begun by now; they are not this prompt's.
        events = _events(talk, since)
        ends = [place for place, event in enumerate(events) if event["type"] == "turn/end"]
        talk.result = turns.last_reply(events[: ends[0]] if ends else events)


async def _settle(talk: Conversation) -> None:
    await turns.await_trailing(talk, lambda: _events(talk))
    await waiting.until(lambda: _is_idle(talk) and all(map(messages.turn_closed, talk.logs())))


def sent_block(talk: Conversation, block: JsonObject) -> JsonObject:
    if block.get("type") != "image" or (talk.story and "data" in block):
        return block
    wanted = dig(block, "attachment", "attachmentId")
    for attachment in talk.scenario.manifest.attachments:
        if attachment.id == wanted:
            return {"type": "image", "data": attachment.data, "mimeType": attachment.media_type}
    raise FormatError(
        f"{talk.scenario.name}: no input bytes for image attachment {wanted}",
        "Add it under `input.attachments` in snapshot.yml.",
    )
