"""A scenario's logs as a replay will play them, for `snapshot show`.

The replies are the script's, whatever the fixture's other copies say. The fixture gives only the results, and
only of calls that are still the same.
"""

from collections.abc import Iterator

from snapshot.base.jsonio import JsonObject, dig
from snapshot.formats import chunks, dialogue, script
from snapshot.formats.dialogue import Breakdown, ToolCall
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.script import ScriptEntry
from snapshot.suite.steps import PROMPTS, Step
from snapshot.suite.story import Beat, Reply, Title


def _notice(text: str) -> JsonObject:
    return {"type": "notice", "data": {"text": text}}


def _reply(entry: ScriptEntry) -> Iterator[JsonObject]:
    content = list(chunks.blocks(entry.chunks).values())
    yield {"type": "assistant/message", "data": {"message": {"content": content}}}
    ending = next((one for one in dialogue.of_stream(entry.chunks) if isinstance(one, Breakdown)), None)
    if entry.kind == "throw":
        yield _notice(f"the model fails with {entry.code}: {entry.message}")
    elif ending and ending.failure is not None:
        code = ending.failure.get("code", ending.failure.get("status"))
        yield _notice(f"the model fails with {code}: {ending.failure.get('message', '')}".removesuffix(": "))
    elif ending:
        is_cut = entry.unfinished
        yield _notice(
            "the stream ends early"
            if is_cut
            else "the model hangs" + ", and the client cancels" * entry.cancels
        )


def _key(block: JsonObject) -> tuple[str, str, str]:
    return block["id"], block["name"], block["arguments"]


def of_fixture(log: Log, entries: list[ScriptEntry]) -> list[JsonObject]:
    """The log's events, with each of its replies replaced by the entry that is served in its place."""
    recorded = script.replies(log)
    own = [ScriptEntry("chunks", stream) for _, stream in recorded]
    served = {id(event): entry for (event, _), entry in zip(recorded, entries, strict=False)}
    logged = {block["id"] for entry in own for block in entry.calls}
    kept = {_key(b) for old, new in zip(own, entries, strict=False) for b in new.calls if b in old.calls}
    stale = logged - {call for call, _, _ in kept}
    events: list[JsonObject] = []
    for event in log.own_events:
        data, kind = event.get("data"), event["type"]
        result_of = dig(data, "message", "toolCallId") or dig(data, "message", "source", "callId")
        if id(event) in served:
            events += [event] * (kind == "compaction/summary") + list(_reply(served[id(event)]))
        elif kind == "tool/call":
            events += [event] * (str(dig(data, "callId")) not in logged)
        elif kind not in (*REPLIES, "llm/retry") and not (kind == "tool/result" and str(result_of) in stale):
            events.append(event)
    return events + [event for entry in entries[len(recorded) :] for event in _reply(entry)]


def of_story(beats: list[Beat], answers: dict[str, str], logs: list[Log]) -> list[JsonObject]:
    """`answers` holds what each call's permission request is answered with, by the call's id."""
    done = [part for log in logs for part in dialogue.read(log) if isinstance(part, ToolCall)]
    results = {(use.id, use.name, use.arguments): use for use in done if use.result is not None}
    events: list[JsonObject] = []
    for beat, before in zip(beats, [None, *beats], strict=False):
        if isinstance(beat, Step):
            typed = {"content": [{"type": "text", "text": dialogue.text_of(beat.blocks)}]}
            is_prompt = beat.op in PROMPTS
            events += [{"type": "user/message", "data": typed}] * is_prompt
            events += [_notice(f"step: {beat.op}")] * (not is_prompt and not beat.at_hang)
        elif isinstance(beat, Title):
            events.append(
                _notice(f"title: {dialogue.text_of(list(chunks.blocks(beat.entry.chunks).values()))}")
            )
        else:
            if beat.role != (before.role if isinstance(before, Reply) else 0):
                events.append(_notice(f"to child {beat.role}:" if beat.role else "to the parent:"))
            events += _reply(beat.entry)
            for block in beat.entry.calls:
                events += _outcome(block["id"], answers.get(block["id"], ""), results.get(_key(block)))
    return events


def of_override(steps: list[Step], entries: list[ScriptEntry]) -> list[JsonObject]:
    """With no fixture to say which prompt a reply is to, each that ends a turn is taken to end one."""
    prompts = [step for step in steps if step.op in PROMPTS]
    beats: list[Beat] = [*prompts[:1]]
    for entry in entries:
        beats.append(Reply(0, entry))
        if entry.ends_turn:
            prompts = prompts[1:]
            beats += prompts[:1]
    return of_story([*beats, *prompts[1:]], {}, [])


def _outcome(call: str, answer: str, use: ToolCall | None) -> Iterator[JsonObject]:
    if answer:
        yield {"type": "approval/asked", "data": {"id": call, "callId": call}}
        yield {"type": "approval/decided", "data": {"id": call, "outcome": answer}}
    if use:
        message = {
            "toolCallId": call,
            "content": [{"type": "text", "text": use.result}],
            "isError": use.failed,
        }
        yield {"type": "tool/result", "data": {"message": message}}
