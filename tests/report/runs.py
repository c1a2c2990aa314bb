"""The files that a run leaves under `actual/`, to read conversations from."""

from snapshot.base import jsonio
from snapshot.formats.names import FixtureName
from snapshot.results.output import Output
from tests.report.samples import write_events

KEY = "acp/a"
END = {"type": "turn/end", "data": {"reason": {"kind": "completed"}}}


def prompt(text, *more):
    content = [{"type": "text", "text": text}, *more]
    return {"type": "user/message", "data": {"content": content, "source": {"kind": "user"}}}


def reply(*blocks, reason=None):
    blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    chunks = [{"type": "block-end", "index": n, "block": block} for n, block in enumerate(blocks)]
    chunks.append({"type": "finish", "reason": reason or {"kind": "stop"}})
    stream = [{"type": "chunk", "time": 0, "chunk": chunk} for chunk in chunks]
    return {"type": "assistant/message", "data": {"message": {"content": blocks}, "stream": stream}}


def call(call_id, result):
    block = {"type": "tool-call", "id": call_id, "name": "write", "arguments": '{"path":"a.txt"}'}
    message = {"toolCallId": call_id, "content": [{"type": "text", "text": result}]}
    return [reply(block), {"type": "tool/result", "data": {"message": message}}]


def reported(call_id, result):
    return [
        {"kind": "tool-call", "toolCallId": call_id, "toolName": "Write", "arguments": {}},
        {"kind": "tool-result", "toolCallId": call_id, "result": result},
    ]


def write_run(out, records, *logs, frames=()):
    """`logs` are the events of the parent, then of each child."""
    write_events(out, KEY, jsonio.lines(records).decode())
    folder = Output(out).actual(KEY)
    for role, events in enumerate(logs):
        header = {"type": "session", "version": 4, "id": f"s{role}", "createdAt": 0, "isSeeded": False}
        header |= {"parentSession": "s0"} if role else {}
        (folder / str(FixtureName(role, 4))).write_bytes(jsonio.lines([header, *events]))
    (folder / "stdout.expected.jsonl").write_bytes(jsonio.lines(frames))
    return folder


def write_family(out, label="fruit"):
    """A parent that answers in three turns, which its client saw as one, and two children."""
    replies = ["Both are running.", "The metal is tin.", "The fruit is a pear."]
    records = [
        {"kind": "user-prompt", "text": "Ask two helpers.", "attachments": ["image"]},
        *reported("c1", None),
        {"kind": "text-delta", "text": "".join(replies)},
        {"kind": "turn-end", "reason": "completed"},
    ]
    turns = [event for text in replies for event in (reply(text), END)]
    named = {"type": "subagent/descriptor", "data": {"label": label}}
    return write_run(
        out,
        records,
        [prompt("Ask two helpers."), *call("c1", "started"), *turns],
        [named, prompt("Name one fruit."), reply("Pear."), END],
        [prompt("Name one metal."), reply("Tin."), END],
    )
