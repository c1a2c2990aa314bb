"""The headless profile: one task as an argument, one answer on stdout."""

import asyncio

from snapshot.agent.process import AgentProcess
from snapshot.base.jsonio import dig
from snapshot.drivers import turns
from snapshot.drivers.conversation import Conversation, Phase
from snapshot.session import messages


def task(talk: Conversation) -> str:
    if talk.story:
        return str(turns.filled(talk, dig(next(iter(turns.turns(talk))).content, 0, "text"), []))
    events = talk.fixture.events if talk.fixture else []
    for message in messages.queued(events) + messages.typed(events):
        texts = messages.texts(message.get("content"))
        if len(texts) == 1 == len(message["content"]):
            return str(turns.filled(talk, texts[0], []))
    if talk.scenario.manifest.task is None:
        raise turns.no_input(talk)
    return str(turns.filled(talk, talk.scenario.manifest.task, []))


def begin(talk: Conversation) -> str:
    """The task, which opens the one turn: the agent may call the model as soon as it is launched."""
    text = task(talk)
    talk.prompting([{"type": "text", "text": text}])
    if talk.wire:
        talk.wire.start_turn("", [{"type": "text", "text": text}])
    return text


async def drive(talk: Conversation, process: AgentProcess) -> None:
    process.close_stdin()
    talk.phase, talk.doing = Phase.PROMPTED, "the task"
    printed: list[bytes] = []

    async def read() -> None:
        while (line := await process.read_line()) is not None:
            printed.append(line)

    reader, exited = asyncio.create_task(read()), asyncio.create_task(process.exited.wait())
    try:
        await asyncio.wait([reader, exited], return_when=asyncio.FIRST_COMPLETED)
        if reader.done():
            reader.result()
        await exited
        await talk.end_agent(any_status=True)
        await reader
    finally:
        reader.cancel()
        exited.cancel()
    stdout = b"".join(printed).decode(errors="backslashreplace")
    talk.result = {"stdout": stdout, "exitStatus": process.status}
    if talk.wire:
        failed = {"kind": "error", "error": {"code": "EXIT", "message": f"exit status {process.status}"}}
        talk.wire.end_turn(failed if process.status else {"kind": "completed"})
