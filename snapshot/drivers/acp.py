"""The acp profile: run the steps of `input.json`, and keep every frame."""

import os

from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, dumps
from snapshot.base.text import clip
from snapshot.drivers.acp_client import Client
from snapshot.drivers.acp_steps import STEPS
from snapshot.drivers.conversation import Conversation
from snapshot.session import frames, names
from snapshot.session.normalise import Normaliser

_CLOSED = "ACP test agent update stream closed before a matching session update arrived"


async def drive(run: Conversation) -> None:
    assert run.input is not None
    client = Client(run, await run.host.launch(), run.input.permission_answers)
    async with client.peer.reading():
        try:
            for number, step in enumerate(run.input.steps, 1):
                run.doing = f"step {number} ({step['op']})"
                if_closed = _CLOSED if "waitForText" in step else ""
                await client.peer.watch(STEPS[step["op"]](client, step), run.doing, if_closed)
                if client.problem:
                    raise client.problem
            await client.close()  # or its terminals would count as processes that the agent left
            await _end(client)
        finally:
            await client.close()
    if client.problem:
        raise client.problem
    if client.answers:
        run.warnings.append(f"permission answers were left unused: {', '.join(client.answers)}")


async def _end(client: Client) -> None:
    run, peer = client.run, client.peer
    closing = run.sessions if run.closes else []
    for session in closing:
        run.doing = "session/close"
        reply = await peer.watch(peer.close(session, last=session == closing[-1]), run.doing)
        run.keep &= "result" in reply
    run.keep &= bool(closing)
    if run.keep:
        return
    await run.end_agent()
    await peer.drain()
    if late := peer.process.unread.strip():
        line = clip(late.partition(b"\n")[0].decode(errors="replace"), 300)
        raise AgentError(f"the agent wrote to stdout after its reply to session/close: {dumps(line)}")


def outputs(run: Conversation, normaliser: Normaliser, windows: bool = os.name == "nt") -> dict[str, Json]:
    found = {names.STDOUT: frames.transcript(run.frames, normaliser)}
    if windows and (run.scenario.folder / names.WINDOWS_STDOUT).exists():
        found[names.WINDOWS_STDOUT] = frames.transcript(run.frames, normaliser, native=True)
    return found
