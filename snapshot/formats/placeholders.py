"""Finding the placeholders in a script entry, and filling them with this run's values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from snapshot.base import patterns
from snapshot.base.errors import ScriptError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, loads, strings
from snapshot.formats import chunks
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.rewrite import StringRewrite, map_chunks
from snapshot.formats.script import ScriptEntry
from snapshot.formats.tokens import LITERAL, NUMBERED, TOKEN, escape, unescape

FROM_REQUEST = "{{fromRequest:"

# It ends at the first `}}`, stretched over further braces so that a pattern may end in `\d{3}`. A session
# token inside it is part of the pattern.
_FROM_REQUEST = re.compile(r"\{\{fromRequest:(?:\{\{session:\d+\}\}|.)*?\}\}+", re.DOTALL)
_IN_ONE_STRING = re.compile(r'\{\{fromRequest:(?:\{\{session:\d+\}\}|\\.|[^"\\])*?\}\}+')
_ARGUMENTS = ("arguments", "argumentsDelta")


def find(entry: ScriptEntry) -> list[str]:
    """The tokens and escapes in the entry, then its `fromRequest` placeholders."""
    whole = [chunk for chunk in entry.chunks if chunk["type"] not in chunks.DELTA_TYPES]
    texts = [text for text in strings([list(chunks.blocks(entry.chunks).values()), whole]) if "{{" in text]
    texts.append(entry.message)
    for text in texts:
        if FROM_REQUEST in _FROM_REQUEST.sub("", text):
            raise ScriptError(f"fromRequest placeholder is unterminated in {dumps(text)}", "End it with }}.")
    tokens = [token for text in texts for token in TOKEN.findall(text) if not token.startswith(FROM_REQUEST)]
    tokens += [LITERAL] * any(LITERAL in text for text in texts)
    return list(dict.fromkeys(tokens + [found for text in texts for found in _FROM_REQUEST.findall(text)]))


def with_plain_patterns(arguments: str) -> str:
    """JSON text, without the escapes that writing it added to its `fromRequest` patterns."""
    return _IN_ONE_STRING.sub(lambda match: loads(f'"{match[0]}"'), arguments)


def from_request(placeholder: str, request_text: str, known: Mapping[str, str]) -> str:
    pattern = NUMBERED.sub(lambda match: known.get(match[0], match[0]), placeholder[len(FROM_REQUEST) : -2])
    try:
        found = patterns.spans(pattern, request_text)
    except ValueError as error:
        raise ScriptError(
            f"fromRequest has an invalid pattern {dumps(pattern)}: {error}", patterns.IF_INVALID
        ) from None
    if not found:
        raise ScriptError(
            f"fromRequest pattern {dumps(pattern)} matched nothing in the request",
            "The agent no longer sends that text, or the pattern is wrong.",
        )
    return request_text[slice(*found[-1])]


def fill(entry: ScriptEntry, values: Mapping[str, str]) -> ScriptEntry:
    """`entry` as it is sent: with these values in it, and its literal text no longer escaped."""
    return _changed(_changed(entry, _filler(values)) if values else entry, unescape)


def _changed(entry: ScriptEntry, change: StringRewrite) -> ScriptEntry:
    return replace(entry, chunks=map_chunks(entry.chunks, change), message=change(entry.message, ""))


def _filler(values: Mapping[str, str]) -> StringRewrite:
    known = re.compile("|".join(map(re.escape, sorted(values, key=len, reverse=True))))

    def value(placeholder: str, key: str) -> str:
        # Arguments are JSON, where a Windows path needs its backslashes escaped.
        as_json = key in _ARGUMENTS and not placeholder.startswith(FROM_REQUEST)
        return escape(dumps(values[placeholder])[1:-1] if as_json else values[placeholder])

    return lambda text, key: known.sub(lambda match: value(match[0], key), text)


def is_minted(token: str, fixture: Log) -> bool:
    """Whether the model made this id up, as it does a tool call's, and did not repeat the agent's."""
    first = next((e for e in fixture.events if any(token in text for text in strings(e))), None)
    return first is not None and first["type"] in (*REPLIES, "assistant/chunk")


def mint(token: str) -> str:
    """A stand-in that is numbered again just as the recorded id was."""
    return f"00000000-0000-4000-8000-{int.from_bytes(token.encode()) % 16**12:012x}"


def learn(fixture: Log, live: Log) -> dict[str, str]:
    """The live id behind each numbered token, read from the same place in the same event."""
    pending: dict[str, list[JsonObject]] = {}
    for event in reversed(live.records):
        pending.setdefault(event["type"], []).append(event)
    found: dict[str, str] = {}
    for event in fixture.records:
        if pending.get(event["type"]):
            for template, text in _pairs(event, pending[event["type"]].pop()):
                for token, value in _match(template, text).items():
                    found.setdefault(token, value)
    return found


def _pairs(recorded: Json, live: Json) -> Iterator[tuple[str, str]]:
    if isinstance(recorded, str):
        if "{{" in recorded and isinstance(live, str):
            yield recorded, live
    elif isinstance(recorded, dict | list):
        for step, member in recorded.items() if isinstance(recorded, dict) else enumerate(recorded):
            yield from _pairs(member, dig(live, step))


def _match(template: str, text: str) -> dict[str, str]:
    if NUMBERED.fullmatch(template):
        return {template: text}
    found: dict[str, str] = {}
    for token in NUMBERED.finditer(template):
        # Inside prose, an id is known by the words on either side of it.
        before = TOKEN.split(template[max(token.start() - 64, 0) : token.start()])[-1][-24:]
        after = TOKEN.split(template[token.end() : token.end() + 64])[0][:24]
        if before and (match := re.search(rf"{re.escape(before)}([\w.:-]+){re.escape(after)}", text)):
            found.setdefault(token[0], match[1])
    return found
