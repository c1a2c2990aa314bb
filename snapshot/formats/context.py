"""Context that an agent injects into every scenario alike: the pin stores it, and fixtures cite it.

`{{context:2}}` stands for the second passage, and `{{context:2.3-9}}` for its lines 3 to 9 in the sidecar. A
fixture is compared with its citations written out, so a citation hides nothing.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import cache

from snapshot.base.jsonio import Json, JsonObject, map_strings, replace_at
from snapshot.base.text import lines_of
from snapshot.formats import dialogue, messages
from snapshot.formats.digests import CONTEXT, DIGEST, LONG_PASSAGE
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.sidecars import SPELLED, spelled_out
from snapshot.formats.tokens import NUMBERED

_TITLE = "Context that the agent injects. The fixtures of this class cite it. `snapshot refresh` writes it.\n"
_CITATION = re.compile(r"\{\{context:([1-9][0-9]{0,5})(?:\.([1-9][0-9]{0,8})-([1-9][0-9]{0,8}))?\}\}")
_HEADING = re.compile(r"\n\{\{context:[0-9]+\}\}\n")
_JOIN = "{{join}}\n"
_WIDTH = 300
_MOST_PAIRS = 1_000_000  # of lines to set beside each other; matching is quadratic


def _is_worth_citing(text: str) -> bool:
    return len(text) >= LONG_PASSAGE or DIGEST.search(text) is not None


def _lines(text: str) -> list[str]:
    """A long line is cut by its words and not by its length, so that a changed word moves no other cut."""
    return [piece for line in lines_of(text) for piece in _wrapped(line)]


def _wrapped(line: str) -> Iterator[str]:
    piece = ""
    for word in re.findall(rf"(?s)[^ ]{{0,{_WIDTH}}} ?", line) if len(line) > _WIDTH else [line]:
        piece += word
        is_a_break = word.endswith(". ") or zlib.crc32(word.encode(errors="replace")) % 16 == 0
        if len(piece) >= _WIDTH or (is_a_break and len(piece) >= _WIDTH // 5):
            yield piece
            piece = ""
    yield from filter(None, [piece])


def _changed(log: Log, change: Callable[[str], str], end: int | None = None) -> Log:
    def message(one: Json) -> Json:
        return one if messages.is_typed(one) else map_strings(one, lambda text, _: change(text))

    def event(one: JsonObject) -> JsonObject:
        return dict(replace_at(one, CONTEXT[one["type"]], message)) if one["type"] in CONTEXT else one

    return Log(log.header, list(map(event, log.events[:end])), log.lines)


def passages(log: Log) -> list[str]:
    """What the agent injected before the model's first reply, without a prompt that it is joined to."""
    prompt = next((part.text for part in dialogue.read(log) if isinstance(part, dialogue.Prompt)), "")
    found: dict[str, None] = {}

    def note(text: str) -> str:
        own = text.removesuffix(prompt) if text.endswith(prompt) else text.removeprefix(prompt)
        # An id's number is one scenario's, and playback looks for ids in the fixture itself.
        if _is_worth_citing(own) and not NUMBERED.search(own) and _can_be_stored(own):
            found[own] = None
        return text

    replies = (n for n, event in enumerate(log.events) if event["type"] in (*REPLIES, "assistant/chunk"))
    _changed(log, note, next(replies, None))
    return list(found)


def _can_be_stored(passage: str) -> bool:
    return read(write([passage]).encode(errors="replace").decode()) == [passage]


def write(pinned: list[str]) -> str:
    def lines(passage: str) -> str:
        *others, last = _lines(passage)
        text = "".join(line if line.endswith("\n") else line + _JOIN for line in others) + last
        return spelled_out(text)

    return _TITLE + "".join(f"\n{{{{context:{n}}}}}\n{lines(one)}\n" for n, one in enumerate(pinned, 1))


def read(text: str) -> list[str]:
    text = text.replace(_JOIN, "")
    for character, token in SPELLED.items():
        text = text.replace(token, character)
    return [passage.removesuffix("\n") for passage in _HEADING.split(text)[1:]]


def written_out(log: Log, pinned: list[str]) -> Log:
    """A citation of what `pinned` lacks stays, and so differs from any live text."""
    return _changed(log, lambda text: _written_out(text, pinned)) if pinned else log


def _written_out(text: str, pinned: list[str]) -> str:
    def cited(match: re.Match[str]) -> str:
        if int(match[1]) > len(pinned):
            return match[0]
        passage = pinned[int(match[1]) - 1]
        return "".join(_lines(passage)[int(match[2]) - 1 : int(match[3])]) if match[2] else passage

    return _CITATION.sub(cited, text) if "{{context:" in text else text


def dangles(log: Log, pinned: list[str]) -> bool:
    """Whether it cites a passage that is not there."""
    whole = written_out(log, pinned)
    return _changed(whole, lambda text: _CITATION.sub("", text)) != whole


def cited(log: Log, pinned: list[str]) -> Log:
    """`log`, with a citation in place of all that it shares with `pinned`."""
    longest_first = sorted(enumerate(pinned, 1), key=lambda one: -len(one[1]))

    @cache
    def cite(text: str) -> str:
        short = text
        for number, passage in longest_first if _is_worth_citing(text) else ():
            whole = short.replace(passage, f"{{{{context:{number}}}}}")
            short = whole if whole != short else _cite_lines(short, number, _lines(passage))
        return short if _written_out(short, pinned) == text else text

    return _changed(log, cite) if pinned else log


def _cite_lines(text: str, number: int, known: list[str]) -> str:
    lines = _lines(text)
    if len(lines) * len(known) > _MOST_PAIRS:
        return text
    for mine, theirs, size in reversed(SequenceMatcher(None, lines, known).get_matching_blocks()):
        if _is_worth_citing("".join(lines[mine : mine + size])):
            lines[mine : mine + size] = [f"{{{{context:{number}.{theirs + 1}-{theirs + size}}}}}"]
    return "".join(lines)
