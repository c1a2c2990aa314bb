"""An authored conversation: read from a short YAML list, and written as a fixture for refresh to fill out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from snapshot.base import jsonio, yamlio
from snapshot.base.jsonio import Json, JsonObject, dig
from snapshot.base.yamlio import KeyPath
from snapshot.session import chunks
from snapshot.session.chunks import Chunk
from snapshot.suite import script_file, shapes
from snapshot.suite.shapes import TEXT, Field, Problem, filled, listing, record


@dataclass
class Turn:
    prompt: str
    replies: list[list[Chunk]] = field(default_factory=list)

    @property
    def fails(self) -> bool:
        return bool(dig(self.replies, -1, -1, "reason", "kind") == "error")


_CALL = {
    "tool": Field(filled(), "The tool's name.", True),
    "arguments": Field(shapes.MAPPING, "Its arguments."),
}
_ERROR = {
    "code": Field(
        script_file.CODE,
        "AUTH, RATE_LIMIT, SERVER, TRANSPORT, STREAM_CLOSED or a code of your own.",
        True,
    ),
    "message": Field(filled(), "What the provider says.", True),
}


def _fits_together(entry: JsonObject, place: KeyPath) -> Iterator[Problem]:
    if not entry:
        yield Problem(place, "must not be empty", "Give it `text`, `tool`, `error` or `prompt`.")
    elif "prompt" in entry and len(entry) > 1:
        yield Problem(place, "must hold `prompt` alone", "Begin the reply to it with a `-` of its own.")
    elif "tool" in entry and "calls" in entry:
        yield Problem(place, "must not have both `tool` and `calls`", "List every call under `calls`.")
    elif "arguments" in entry and "tool" not in entry:
        yield Problem(place, "has `arguments` but no `tool`", "Name the tool beside its arguments.")


FIELDS = {
    "prompt": Field(filled(), "The user's next prompt."),
    "reasoning": Field(TEXT, "What the model thinks first."),
    "text": Field(TEXT, "What the model says."),
    "tool": Field(filled(), "The tool that the model calls."),
    "arguments": _CALL["arguments"],
    "calls": Field(listing(record(_CALL), "must be a non-empty list", empty=False), "Several calls."),
    "error": Field(record(_ERROR), "How the provider fails."),
}
_ENTRY = shapes.either(TEXT, mapping=record(FIELDS, _fits_together))
_REPLIES = listing(
    _ENTRY, "must be a non-empty list", empty=False, hint="Begin each reply with `-`, as in `- text: Hi`."
)


def _is_prompt(entry: Json) -> bool:
    return dig(entry, "prompt") is not None


def _order_problems(entries: list[Json], prompted: bool) -> Iterator[Problem]:
    if prompted and _is_prompt(entries[0]):
        yield Problem((0,), "is a prompt, and so is --prompt", "Give the first prompt in one place.")
    if not prompted and not _is_prompt(entries[0]):
        yield Problem((0,), "answers no prompt", "Pass --prompt TEXT, or begin with `- prompt: TEXT`.")
    for index, entry in enumerate(entries):
        if _is_prompt(entry) and all(map(_is_prompt, entries[index + 1 : index + 2])):
            yield Problem((index,), "is a prompt with no reply", "Follow it with one, such as `- text: Hi`.")


def read(path: Path, prompt: str | None) -> list[Turn]:
    """Raises FormatError, with the line of every fault."""
    document = yamlio.read(path, str(path))
    shapes.refuse(shapes.located(document, "replies", _REPLIES.check(document.value, ())))
    shapes.refuse(shapes.located(document, "replies", _order_problems(document.value, prompt is not None)))
    turns, numbers = [] if prompt is None else [Turn(prompt)], count(1)
    for entry in document.value:
        if _is_prompt(entry):
            turns.append(Turn(entry["prompt"]))
        else:
            turns[-1].replies.append(
                script_file.stream(entry if isinstance(entry, dict) else {"text": entry}, numbers)
            )
    return turns


def paired(prompts: Sequence[str], texts: Sequence[str]) -> list[Turn]:
    return [
        Turn(p, [script_file.stream({"text": text}, count())]) for p, text in zip(prompts, texts, strict=True)
    ]


def skeleton(turns: list[Turn], version: int) -> bytes:
    """Only what a run reads from a fixture: each turn's prompt, and the stream of each reply."""
    header = {"id": "{{session:1}}", "createdAt": 0, "cwd": "{{cwd}}", "isSeeded": False}
    records: list[JsonObject] = [{"type": "session", "version": version, **header}]
    for number, turn in enumerate(turns, 1):
        typed = {"content": [{"type": "text", "text": turn.prompt}], "source": {"kind": "user"}}
        records.append({"type": "user/message", "data": typed})
        for step, reply in enumerate(turn.replies, 1):
            data = {"turn": number, "step": step, "stream": chunks.pack(reply)}
            records.append({"type": "assistant/message", "data": data})
        records.append({"type": "turn/end", "data": {"turn": number}})
    return jsonio.lines(records)
