"""Adding to a scripted reply what its provider would: signatures, ids, token counts and the mark of a cut.

Each value comes of the reply's place in the script. The request's text has paths, dates and the agent's own
wording in it, and calls arrive in no fixed order, so neither has any part.
"""

import re
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from snapshot.base import jsonio
from snapshot.base.jsonio import dig
from snapshot.formats import chunks
from snapshot.formats.chunks import Block, Chunk
from snapshot.formats.model_request import ModelRequest
from snapshot.formats.script import ScriptEntry
from snapshot.model import delivery
from snapshot.model.calls import ModelCall
from snapshot.model.wires import chat, gemini, messages, replies, responses_items
from snapshot.model.wires.replies import Usage
from snapshot.model.wires.wire import Wire
from snapshot.suite.script_file import ExactStream

Blocks: TypeAlias = dict[int, Block]

# The 2,000th call reads about 6,000 tokens, which is far from where an agent compacts.
_FIRST_INPUT, _OUTPUT, _GROWTH = 100, 2, 3
_GEMINI_BEFORE_THINKING = re.compile(r"gemini-(?:1\.|2\.0)")


class Position(NamedTuple):
    """Which reply of a run this is."""

    number: int  # from 1, among those of its role or its kind of side call
    role: int = 0
    side_call: str = ""  # letters and digits

    @property
    def serial(self) -> str:
        return f"{self.side_call or f'Child{self.role}' * bool(self.role)}Reply{self.number}"


class _End(Enum):
    FINISHED = auto()
    AT_LIMIT = auto()
    BROKEN_OFF = auto()  # by a hang, an error or a lost connection


def is_for(written: ScriptEntry) -> bool:
    """Of an entry of `script.yml`, before its placeholders are filled."""
    return not isinstance(written.chunks, ExactStream)


def dress(entry: ScriptEntry, call: ModelCall, position: Position) -> tuple[ScriptEntry, ModelCall]:
    """The entry as it is sent, and the call with the serial that the reply's own id is made of."""
    request = replace(call.request, serial=position.serial)
    return dressed(entry, call.wire, request, position), replace(call, request=request)


def dressed(entry: ScriptEntry, wire: Wire, request: ModelRequest, position: Position) -> ScriptEntry:
    planned = delivery.plan(entry)
    if planned.ending in ("status", "mute") or not (request.stream or planned.ending == "finish"):
        return entry  # none of it is sent
    at_limit = dig(planned.chunks, -1, "reason", "kind") == "max-tokens"
    end = _End.BROKEN_OFF if planned.ending != "finish" else _End.AT_LIMIT if at_limit else _End.FINISHED
    ended = {chunk["index"] for chunk in entry.chunks if chunk["type"] == "block-end"}
    written = chunks.blocks(entry.chunks)
    blocks = _with_cut_call(written, end)
    if wire.name == messages.NAME:
        blocks = _for_messages(blocks, ended, position)
    elif wire.name == responses_items.NAME:
        blocks = _for_responses(blocks, ended, end, position)
    elif wire.name == gemini.NAME:
        blocks = _for_gemini(blocks, end, request.model, position)
    stream = [_ending(c["index"], blocks) if c["type"] == "block-end" else c for c in entry.chunks]
    added = [_ending(index, blocks) for index in blocks.keys() - ended if blocks[index] != written[index]]
    closing = [chunk for chunk in stream if chunk["type"] in ("usage", "finish")]
    if _reports_usage(wire, request, end) and all(chunk["type"] != "usage" for chunk in closing):
        added.append(_usage(blocks, position).chunk())
    return replace(entry, chunks=[*stream[: len(stream) - len(closing)], *added, *closing])


def _ending(index: int, blocks: Blocks) -> Chunk:
    return {"type": "block-end", "index": index, "block": blocks[index]}


def _with(blocks: Blocks, indexes: list[int], **fields: str | bool) -> Blocks:
    return blocks | {index: {**blocks[index], **fields} for index in indexes}


def _of_type(blocks: Blocks, kind: str) -> list[int]:
    return [index for index, block in blocks.items() if block["type"] == kind]


def _with_cut_call(blocks: Blocks, end: _End) -> Blocks:
    """A call whose JSON is whole was written before the reply stopped. Free text does not show its end."""

    def is_cut(call: Block) -> bool:
        if call.get("custom"):
            return end is _End.AT_LIMIT
        return end is not _End.FINISHED and jsonio.object_in(call["arguments"]) is None

    return _with(blocks, [n for n in _of_type(blocks, "tool-call")[-1:] if is_cut(blocks[n])], cut=True)


def _opaque(word: str, position: Position) -> str:
    """Letters and digits in fours are base64 that a client decodes and encodes again unchanged."""
    text = word + position.serial
    return text + "x" * (-len(text) % 4)


def _for_messages(blocks: Blocks, ended: set[int], position: Position) -> Blocks:
    thoughts = [index for index in _of_type(blocks, "reasoning") if index in ended]
    return _with(blocks, thoughts, signature=_opaque("signed", position))


def _for_responses(blocks: Blocks, ended: set[int], end: _End, position: Position) -> Blocks:
    thoughts = [index for index in _of_type(blocks, "reasoning") if index in ended]
    last_text = [n for n in list(blocks)[-1:] if blocks[n]["type"] == "text" and end is _End.AT_LIMIT]
    blocks = _with(blocks, thoughts, encryptedContent=_opaque("sealed", position))
    blocks = _with(blocks, [*last_text, *(blocks.keys() - ended)], cut=True)
    return {
        index: {**block, "itemId": responses_items.id_of(block, f"{position.serial}_{index}")}
        for index, block in blocks.items()
    }


def _for_gemini(blocks: Blocks, end: _End, model: str, position: Position) -> Blocks:
    """This wire sends a call whole or not at all."""
    unsent = [index for index, block in blocks.items() if replies.is_broken_call(block)]
    blocks = _with(blocks, unsent, cut=True)
    if _GEMINI_BEFORE_THINKING.search(model) and not _of_type(blocks, "reasoning"):
        return blocks
    sent = {index: block for index, block in blocks.items() if index not in unsent}
    last = [] if end is _End.BROKEN_OFF else list(sent)[-1:]
    return _with(
        blocks, _of_type(sent, "tool-call")[:1] or last, thoughtSignature=_opaque("signed", position)
    )


def _reports_usage(wire: Wire, request: ModelRequest, end: _End) -> bool:
    if end is _End.BROKEN_OFF:
        return wire.name == messages.NAME  # whose first event has the counts
    return wire.name != chat.NAME or chat.reports_usage(request)


def _usage(blocks: Blocks, position: Position) -> Usage:
    if position.side_call:
        return Usage()  # it races with the conversation, so any count would make an agent's totals vary
    thought = _OUTPUT // 2 if _of_type(blocks, "reasoning") else None
    return Usage(_FIRST_INPUT + _GROWTH * (position.number - 1), _OUTPUT, reasoning=thought)
