"""What became of one part of a result, or of a tool's schema, on its way to the model."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects, strings
from snapshot.base.text import clip, counted, some
from snapshot.cases.trace import SAYS_FAILED
from snapshot.checks.mcp.model_view import letters
from snapshot.formats import messages

_TELLING = 12  # characters, from which a text is not found by chance
_SAMPLE = 24
_NAMED = 3
_JSON = json.JSONDecoder()
_OPENING = re.compile(r'\{\s*"|\[\s*["{\d]')
_OWN_FILE = re.compile(r"\{\{(?:home|tmp)\}\}[/\\]")
_MOST_TRIES = 2000  # a long text may be full of what only looks like JSON
_NO_CONSTRAINT = ("$schema", "$id", "title")
_IN_ITS_SYNTAX = ("type", "required", "additionalProperties", "$ref")  # of a declaration
_BY_NAME = ("properties", "$defs", "definitions")
_WORD = re.compile(r"\w+")


class Fate(StrEnum):
    INTACT = auto()
    CHANGED = auto()
    LOST = auto()
    HELD_BACK = "held back"  # until the model asks for it, which this one did not


class Arrival(NamedTuple):
    fate: Fate
    how: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


INTACT, LOST = Arrival(Fate.INTACT), Arrival(Fate.LOST)


def changed(how: str) -> Arrival:
    return Arrival(Fate.CHANGED, how)


def as_text(block: JsonObject) -> str:
    """Of what a request holds."""
    if attachment := block.get("attachment"):
        return f"({attachment['mediaType']}, {counted(attachment['bytes'], 'byte')})"
    return next(iter(messages.texts([block])), f"({block.get('type')})")


def decoded(data: Json) -> bytes:
    with suppress(ValueError, TypeError):
        return base64.b64decode(data)
    return b""


def _within(value: Json) -> Iterator[Json]:
    yield value
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _within(member)


class Received:
    """What the model got for the server's `result`. `tokenised` is its text, with tokens for the paths."""

    def __init__(self, told: list[JsonObject], result: Json, tokenised: str) -> None:
        self._blocks = [block for message in told for block in message["content"]]
        self._is_flagged = any(message.get("isError") for message in told)
        self._texts = messages.texts(self._blocks)
        self._all = "\n".join(self._texts)
        self._structure, self._parts = dig(result, "structuredContent"), objects(dig(result, "content"))
        own = (dig(part, "text") or dig(part, "resource", "text") for part in self._parts)
        self._own = sorted(
            (text.strip() for text in strings(list(own)) if text.strip()), key=len, reverse=True
        )
        self._result, self._tokenised = result, tokenised

    @cached_property
    def _is_filed(self) -> bool:
        """Whether the text names a file of the agent's own, and not one that the server spoke of."""
        sent, paths = dumps(self._result), re.findall(r"(?:/[\w.-]+){3,}", self._all)
        return bool(_OWN_FILE.search(self._tokenised)) and not any(one in sent for one in paths)

    @cached_property
    def _values(self) -> list[tuple[str, Json]]:
        """Each piece of JSON in the text, as it is spelled and as it reads."""
        found, end = [], 0
        for _ in range(_MOST_TRIES):
            if (opening := _OPENING.search(self._all, end)) is None:
                break
            try:
                value, end = _JSON.raw_decode(self._all, opening.start())
                found.append((self._all[opening.start() : end], value))
            except (ValueError, RecursionError):
                end = opening.start() + 1
        return found

    def _holds(self, wanted: Json) -> bool:
        return any(jsonio.same(one, wanted) for _, value in self._values for one in _within(value))

    def text(self, sent: str) -> Arrival:
        text = sent.strip()
        around = [spelled for spelled, _ in self._values if spelled not in text]
        if block := next((one for one in self._texts if self._stands_in(text, _without(around, one))), ""):
            return Arrival(Fate.INTACT, "wrapped" * self._is_wrapped(text, block))
        if any(
            text in one for _, value in self._values for one in strings(value) if self._stands_in(text, one)
        ):
            is_copied = text in (one.strip() for one in strings(self._structure)) and not self._holds(
                self._parts
            )
            return changed("in the structure" if is_copied else "as JSON")
        with suppress(ValueError):
            if self._holds(value := jsonio.loads(text)) or (
                self._structure and value in _leaves(self._structure) and self._holds(self._structure)
            ):
                return changed("respelled")
        own, got = letters(text), letters(self._all)
        if len(own) >= _TELLING and own in got:
            return changed("respelled")
        if self._is_filed:
            return changed("in a file")
        return (
            changed("cut") if own[2 * _SAMPLE :] and (own[:_SAMPLE] in got or own[-_SAMPLE:] in got) else LOST
        )

    def _stands_in(self, text: str, holder: str) -> bool:
        """A short text may also be a word of the agent's own, so it must end a line, or meet another part."""
        if len(text) >= _TELLING or text not in holder:
            return text in holder
        others = "".join(f"|{re.escape(one[:_SAMPLE])}" for one in self._own if one != text)
        ends = "".join(f"|{re.escape(one[-_SAMPLE:])}" for one in self._own if one != text)
        return bool(re.search(rf"(?m)(?:^|\s{ends}){re.escape(text)}(?:[ \t]*${others})", holder))

    def _is_wrapped(self, text: str, block: str) -> bool:
        """Whether the agent has put words of its own on the text's line, or on both sides of it."""
        before, _, after = (_without(self._own, side) for side in block.partition(text))
        is_on_its_line = before.rpartition("\n")[2].strip() or after.partition("\n")[0].strip()
        return bool(is_on_its_line or (before.strip() and after.strip()))

    def binary(self, data: Json, media_type: Json) -> Arrival:
        attached = [block["attachment"] for block in self._blocks if "attachment" in block]
        if messages.attachment_id(decoded(data)) in (one["attachmentId"] for one in attached):
            return INTACT
        ids = {messages.attachment_id(decoded(one)) for one in strings(self._parts)}
        kind = str(media_type).partition("/")[0]
        if any(
            one["attachmentId"] not in ids and one["mediaType"].startswith(f"{kind}/") for one in attached
        ):
            return changed("re-encoded")
        if isinstance(data, str) and data and data[: 4 * _SAMPLE] in self._all:
            return changed("as base64 text")
        return changed("in a file") if self._is_filed else LOST

    def link(self, uri: str) -> Arrival:
        if any(uri in strings(value) for spelled, value in self._values if spelled not in self._own):
            return changed("as JSON")
        return changed("as text") if uri in _without(self._own, self._all) else LOST

    def structure(self) -> Arrival:
        if self._holds(self._structure):
            return INTACT
        leaves = [one if isinstance(one, str) else dumps(one) for one in _leaves(self._structure)]
        is_told = all(re.search(rf"(?<!\w){re.escape(one)}(?!\w)", self._all) for one in leaves)
        if leaves and is_told:
            return changed("only its values")
        return changed("in a file") if self._is_filed else LOST

    def failure(self, message: str = "") -> Arrival:
        if self._is_flagged:
            return INTACT
        beside = _without([message, *self._own], self._all)
        return (
            changed("in words")
            if SAYS_FAILED.search(beside) or re.search(r"(?i)error|fail", beside)
            else LOST
        )


def _without(texts: list[str], holder: str) -> str:
    for text in filter(None, texts):
        holder = holder.replace(text, "\n")
    return holder


def _leaves(value: Json) -> list[Json]:
    return [one for one in _within(value) if not isinstance(one, dict | list)]


def of_prose(sent: str, told: str) -> Arrival:
    """For a description, or a server's instructions."""
    if " ".join(sent.split()) in " ".join(told.split()):  # an agent may indent it
        return INTACT
    own, got = letters(sent), letters(told)
    if own and own in got:
        return changed("respelled")
    return changed("cut") if own[2 * _SAMPLE :] and own[: 2 * _SAMPLE] in got else LOST


def of_schema(sent: Json, told: Json) -> Arrival:
    """What an agent adds, such as a parameter of its own, takes nothing from the server's."""
    return _lacking(_keywords_lost(sent, told)) or INTACT


def of_declaration(sent: Json, told: str) -> Arrival:
    """For a schema that an agent spells as a type in some language."""
    words = f" {' '.join(_WORD.findall(told))} "

    def is_told(value: Json) -> bool:
        spelled = (one if isinstance(one, str) else dumps(one) for one in _leaves(value))
        return all(f" {' '.join(_WORD.findall(one))} ".replace("  ", " ") in words for one in spelled)

    def lost(schema: Json) -> Iterator[str]:
        for key, value in schema.items() if isinstance(schema, dict) else ():
            if key in _BY_NAME and isinstance(value, dict):
                yield from (name for name in value if key == "properties" and not is_told(name))
                yield from (one for member in value.values() for one in lost(member))
            elif members := objects(jsonio.as_list(value)) if key not in ("default", "examples") else []:
                yield from (one for member in members for one in lost(member))
            elif key not in (*_NO_CONSTRAINT, *_IN_ITS_SYNTAX) and not is_told(value):
                yield key

    return _lacking(lost(sent)) or Arrival(Fate.INTACT, "as text" * bool(dig(sent, "properties")))


def _lacking(names: Iterator[str]) -> Arrival | None:
    gone = [clip(one, 40) for one in sorted(set(names))]
    return changed(f"without {some(gone, _NAMED)}") if gone else None


def _keywords_lost(sent: Json, told: Json, are_names: bool = False) -> Iterator[str]:
    for key, value in sent.items() if isinstance(sent, dict) else ():
        other = dig(told, key)
        if not are_names and (key in _NO_CONSTRAINT or value in ({}, [])):
            continue
        if isinstance(value, dict) and isinstance(other, dict):
            yield from _keywords_lost(value, other, not are_names and key in _BY_NAME)
        elif objects(value) and isinstance(other, list) and len(value) == len(other):
            yield from (one for pair in zip(value, other, strict=True) for one in _keywords_lost(*pair))
        elif not jsonio.same(value, other.lower() if key == "type" and isinstance(other, str) else other):
            yield key
