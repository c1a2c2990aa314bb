"""The headless profile: one task as an argument, one answer on stdout."""

from snapshot.agent.drivers import turns
from snapshot.agent.drivers.context import DriverContext, Phase
from snapshot.agent.process import AgentProcess
from snapshot.base import waiting
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import dig
from snapshot.formats import messages


def task(context: DriverContext) -> str:
    if context.case.story:
        return str(turns.filled(context, dig(next(iter(turns.turns(context))).content, 0, "text"), []))
    events = context.case.fixture.events if context.case.fixture else []
    for message in messages.queued(events) + messages.typed(events):
        texts = messages.texts(message.get("content"))
        if len(texts) == 1 == len(message["content"]):
            return str(turns.filled(context, texts[0], []))
    return str(turns.filled(context, turns.manifest_task(context), []))


def begin(context: DriverContext) -> str:
    """The task, which opens the one turn: the agent may call the model as soon as it is launched."""
    text = task(context)
    context.prompting([{"type": "text", "text": text}])
    if context.wire:
        context.wire.start_turn("", [{"type": "text", "text": text}])
    return text


async def drive(context: DriverContext, process: AgentProcess) -> None:
    process.close_stdin()
    context.phase, context.doing = Phase.PROMPTED, "the task"
    printed: list[bytes] = []

    async def read() -> None:
        while (line := await process.read_line()) is not None:
            printed.append(line)

    await waiting.first_of(read(), process.exited.wait())
    await process.exited.wait()
    await context.end_agent(any_status=True)
    await read()  # to its end, now that no child holds stdout open
    stdout = b"".join(printed).decode(errors="backslashreplace")
    context.result = {"stdout": stdout, "exitStatus": process.status}
    if context.wire:
        failed = {"kind": "error", "error": {"code": "EXIT", "message": f"exit status {process.status}"}}
        context.wire.end_turn(failed if process.status else {"kind": "completed"})
    elif not context.logs():
        raise AgentError(
            f"the agent exited with status {process.status} and left no session log",
            "Read its stderr. If it keeps no log of its own, write `log: wire` in suite.yml.",
        )
