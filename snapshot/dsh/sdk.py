"""The sdk profile: dsh's own JSON-RPC interface, which mirrors every log event as a notification."""

from snapshot.base import waiting
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.drivers import turns
from snapshot.drivers.conversation import Conversation
from snapshot.drivers.rpc import Peer
from snapshot.session import frames, messages, names, request_headers
from snapshot.session.normalise import SESSION_ID, Normaliser

ROOT = "fixture-root-session"


async def drive(run: Conversation) -> None:
    script = turns.turns(run)
    run.sessions.append(ROOT)
    peer = Peer(await run.host.launch(), lambda frame: _receive(run, peer, frame))
    async with peer.reading():
        run.doing = "initialize"
        await peer.watch(peer.initialize({"cwd": run.cwd, **route(run)}), run.doing)
        for turn in script:
            await peer.watch(_turn(run, peer, turn), f"turn {turn.number}")
        await peer.watch(_settle(run), "the wait after the last turn")
        run.doing = "shutdown"
        await peer.watch(peer.call("shutdown", {}), run.doing)
        await run.end_agent()
        await peer.drain()
    seen = {frame["method"] for frame in run.frames}
    if len(run.logs()) > 1 and not {"subagent.started", "subagent.finished"} <= seen:
        raise AgentError("the agent ran a child without sending both subagent.started and subagent.finished")


def _receive(run: Conversation, peer: Peer, frame: JsonObject) -> None:
    if not isinstance(frame.get("method"), str):
        return
    run.frames.append(frame)
    if "id" in frame:
        peer.send({"id": frame["id"], "error": {"code": -32601, "message": "Method not found"}})
    elif frame["method"] == "subagent.started":
        run.sessions.append(str(dig(frame, "params", "childSessionId")))


def route(run: Conversation) -> JsonObject:
    config = dig(request_headers.requests(run.fixture), 0, "header", "config") if run.fixture else None
    found = {
        key: dig(config, key) or run.scenario.composition.route.get(key) for key in ("provider", "model")
    }
    if not all(found.values()):
        raise FormatError(
            f"{run.scenario.name}: the fixture names no provider and model",
            "Set `route: {provider: ..., model: ...}` in suite.yml.",
        )
    return found


def _of_root(run: Conversation, since: int = 0) -> list[JsonObject]:
    return [frame["params"] for frame in run.frames[since:] if dig(frame, "params", "sessionId") == ROOT]


def _events(run: Conversation, since: int = 0) -> list[JsonObject]:
    return [p["event"] for p in _of_root(run, since) if isinstance(dig(p, "event", "type"), str)]


def _is_idle(run: Conversation) -> bool:
    return bool(dig([params for params in _of_root(run) if "status" in params], -1, "status") == "idle")


async def _turn(run: Conversation, peer: Peer, turn: turns.Turn) -> None:
    since = len(run.frames)
    if turn.content is not None:
        blocks = [sent_block(run, block) for block in turns.filled(run, turn.content, run.sessions)]
        await peer.call("session/prompt", {"sessionId": ROOT, "contentBlocks": blocks})
    await turns.await_turn(run, turn, lambda: _events(run))
    if turn.content is not None:
        await waiting.until(lambda: _is_idle(run), float("inf"))
        # Later turns, which the agent starts itself, may have begun by now; they are not this prompt's.
        events = _events(run, since)
        ends = [place for place, event in enumerate(events) if event["type"] == "turn/end"]
        run.result = turns.last_reply(events[: ends[0]] if ends else events)


async def _settle(run: Conversation) -> None:
    await turns.await_trailing(run, lambda: _events(run))
    await waiting.until(lambda: _is_idle(run) and all(map(messages.turn_closed, run.logs())))


def sent_block(run: Conversation, block: JsonObject) -> JsonObject:
    if block.get("type") != "image":
        return block
    wanted = dig(block, "attachment", "attachmentId")
    for attachment in run.scenario.manifest.attachments:
        if attachment.id == wanted:
            return {"type": "image", "data": attachment.data, "mimeType": attachment.media_type}
    raise FormatError(
        f"{run.scenario.name}: no input bytes for image attachment {wanted}",
        "Add it under `input.attachments` in snapshot.yml.",
    )


def outputs(run: Conversation, normaliser: Normaliser) -> dict[str, Json]:
    notified = names.notifications(run.scenario.retained)
    if not any((run.scenario.folder / name).exists() for name in (notified, names.RESULT)):
        return {}
    result = {"sessionId": SESSION_ID, "finalResponse": map_strings(run.result, normaliser.plain())}
    return {notified: frames.notifications(run.frames, normaliser, ROOT), names.RESULT: result}
