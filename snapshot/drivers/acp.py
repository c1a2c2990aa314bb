"""The acp profile: run the steps of `input.json`, and keep every frame."""

from snapshot.agent.process import AgentProcess
from snapshot.base.errors import OutputError
from snapshot.base.jsonio import dumps
from snapshot.base.text import clip
from snapshot.drivers.acp_steps import STEPS, Client
from snapshot.drivers.conversation import Conversation

_CLOSED = "ACP test agent update stream closed before a matching session update arrived"


async def drive(talk: Conversation, process: AgentProcess) -> None:
    assert talk.input is not None
    client = Client(talk, process, talk.input.permission_answers)
    async with client.peer.reading():
        try:
            for number, step in enumerate(talk.input.steps, 1):
                talk.doing = f"step {number} ({step.op})"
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
    if client.answers:
        talk.warnings.append(f"permission answers were left unused: {', '.join(client.answers)}")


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
