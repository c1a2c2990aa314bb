"""The headless profile: one task as an argument, one answer on stdout."""

import asyncio

from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.drivers import turns
from snapshot.drivers.conversation import Conversation
from snapshot.evidence import diff
from snapshot.evidence.mismatch import mismatch
from snapshot.session import chunks, messages, names
from snapshot.session.log import REPLIES, Log
from snapshot.session.normalise import Normaliser


def task(run: Conversation) -> str:
    events = run.fixture.events if run.fixture else []
    queued = [
        message for event in events for message in messages.inserted(event) if messages.is_typed(message)
    ]
    for message in queued + messages.typed(events):
        texts = messages.texts(message.get("content"))
        if len(texts) == 1 == len(message["content"]):
            return str(turns.filled(run, texts[0], []))
    if run.scenario.manifest.task is None:
        raise turns.no_input(run)
    return str(turns.filled(run, run.scenario.manifest.task, []))


async def drive(run: Conversation) -> None:
    text = task(run)
    if run.wire:
        run.wire.start_turn("", [{"type": "text", "text": text}])
    process = await run.host.launch(text)
    process.close_stdin()
    run.doing = "the task"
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
        await run.end_agent(any_status=True)
        await reader
    finally:
        reader.cancel()
        exited.cancel()
    run.result = {"stdout": b"".join(printed).decode(errors="backslashreplace"), "exitStatus": process.status}
    if run.wire:
        failed = {"kind": "error", "error": {"code": "EXIT", "message": f"exit status {process.status}"}}
        run.wire.end_turn(failed if process.status else {"kind": "completed"})
    else:
        _check_against_log(run, {**run.result, "stderr": process.peek_stderr()})


def outputs(run: Conversation, normaliser: Normaliser) -> dict[str, Json]:
    return {names.OUTPUT: map_strings(run.result, normaliser.plain())} if run.wire else {}


def _check_against_log(run: Conversation, printed: JsonObject) -> None:
    """What dsh prints follows from its log, and the log is compared with the fixture."""
    logs = run.logs()
    if not logs:
        raise AgentError(f"the agent exited with status {printed['exitStatus']} and left no session log")
    expected = expected_output(logs[0], rejected_task=run.scenario.manifest.task is not None)
    places = list(diff.leaves(expected, printed))
    hint = "dsh must print the last reply on stdout and its reasoning on stderr, and exit 0 only on success."
    run.failures += mismatch(
        "agent", "headless output does not follow from the session log", places, hint=hint
    )


def expected_output(log: Log, rejected_task: bool) -> JsonObject:
    reason = dig(log.data("turn/end"), -1, "reason")
    stderr = "".join(f"dsh: reasoning:\n{t}" + ("" if t.endswith("\n") else "\n") for t in _reasoning(log))
    if dig(reason, "kind") == "error":
        stderr += f"dsh: {dig(reason, 'error', 'code')}: {dig(reason, 'error', 'message')}\n"
    succeeded = dig(reason, "kind") == "completed" or (reason is None and rejected_task)
    return {"stdout": turns.last_reply(log.events) + "\n", "exitStatus": int(not succeeded), "stderr": stderr}


def _reasoning(log: Log) -> list[str]:
    """Each unbroken run of reasoning."""
    runs = [""]
    for event in log.events:
        for chunk in chunks.unpack(event["data"].get("stream", [])) if event["type"] in REPLIES else ():
            block = chunk.get("blockType") or dig(chunk, "block", "type")
            if chunk["type"] == "reasoning-delta":
                runs[-1] += chunk["text"]
            elif chunk["type"] != "usage" and block != "reasoning":
                runs.append("")
        runs.append("")
    return [text for text in runs if text]
