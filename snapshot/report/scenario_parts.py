"""A scenario's dialogue as a replay will play it, for `snapshot show`.

The replies are the script's, whatever the fixture's other copies say. The fixture gives only the results, and
only of calls that are still the same.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from snapshot.formats import chunks, dialogue, script
from snapshot.formats.dialogue import Breakdown, Detail, Dialogue, Notice, Part, Prompt, ToolCall
from snapshot.formats.log import Log
from snapshot.formats.script import ScriptEntry
from snapshot.suite.steps import PROMPTS, Step
from snapshot.suite.story import Reply, Story, Title


def of_fixture(log: Log, entries: list[ScriptEntry]) -> Iterator[Part | Detail]:
    """The log's parts, with each of its replies replaced by the entry that is served in its place."""
    replies, unserved = {id(event) for event, _ in script.replies(log)}, iter(entries)
    for event, parts in dialogue.read_events(log):
        if id(event) in replies:
            yield from (part for part in parts if isinstance(part, Notice))
            calls = [part for part in parts if isinstance(part, ToolCall)]
            if entry := next(unserved, None):
                yield from _reply(entry, calls, {call.id: call.decision for call in calls})
        elif event["type"] != "llm/retry":  # the failure that it quotes may not be served
            yield from parts
    for entry in unserved:
        yield from _reply(entry)


def of_story(story: Story, served: Story, logs: Iterable[Log]) -> Iterator[Part | Detail]:
    """`served` is the same story with its verbs and its servers' tools as the agent spells them."""
    as_written = dict(zip(map(_identity, _calls(served)), _calls(story), strict=True))
    own = ((call, as_written.get(_identity(call), call)) for call in Dialogue(logs).calls)
    recorded, role = [replace(call, name=one.name, arguments=one.arguments) for call, one in own], 0
    decisions = {call.id: ", ".join(call.answers) for call in story.calls}
    for beat in story.beats:
        if isinstance(beat, Reply):
            if beat.role != role:
                yield Notice(f"to child {beat.role}:" if beat.role else "to the parent:")
            yield from _reply(beat.entry, recorded, decisions)
        elif isinstance(beat, Title):
            yield Notice(f"title: {dialogue.text_of(list(chunks.blocks(beat.entry.chunks).values()))}")
        elif beat.op in PROMPTS:
            yield Prompt(dialogue.text_of(beat.blocks))
        elif not beat.at_hang:
            yield Notice(f"step: {beat.op}")
        role = beat.role if isinstance(beat, Reply) else 0


def of_override(steps: Iterable[Step], entries: list[ScriptEntry]) -> Iterator[Part | Detail]:
    """With no fixture to say which prompt a reply is to, each that ends a turn is taken to end one."""
    prompts = (Prompt(dialogue.text_of(step.blocks)) for step in steps if step.op in PROMPTS)
    yield from islice(prompts, 1)
    for entry in entries:
        yield from _reply(entry)
        yield from islice(prompts, int(entry.ends_turn))
    yield from prompts


def _reply(
    entry: ScriptEntry, recorded: Sequence[ToolCall] = (), decisions: Mapping[str, str] = {}
) -> Iterator[Part | Detail]:
    """`decisions` holds what each call's permission request is answered with, by the call's id."""
    parts = list(dialogue.of_stream(entry.chunks))
    for part in parts:
        if isinstance(part, ToolCall):
            same = (one for one in recorded if _identity(one) == _identity(part))
            yield replace(next(same, part), decision=decisions.get(part.id, ""))
        elif not isinstance(part, Breakdown) or (part.failure is not None and entry.kind != "throw"):
            yield part
    if entry.kind == "throw":
        yield Breakdown({"code": entry.code, "message": entry.message})
    elif entry.unfinished:
        yield Notice("the stream ends early")
    elif Breakdown(None) in parts:
        yield Notice("the model hangs" + ", and the client cancels" * entry.cancels)


def _calls(story: Story) -> list[ToolCall]:
    streams = (beat.entry.chunks for beat in story.beats if isinstance(beat, Reply))
    return [part for stream in streams for part in dialogue.of_stream(stream) if isinstance(part, ToolCall)]


def _identity(call: ToolCall) -> tuple[str, str, str]:
    return call.id, call.name, call.arguments
