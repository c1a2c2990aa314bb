"""Looking for secrets in a recording before any of it is written.

Evidence is refused, never edited: a redacted fixture would no longer match what the agent does.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote

from snapshot.base.jsonio import Json
from snapshot.evidence.actual import Actual
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.session import lanes, responses
from snapshot.session.responses import Response

# Only shapes with a fixed prefix: a test for randomness would also catch tool call ids and signatures.
_SHAPES = {
    "an API key (sk-...)": r"sk-(?=[A-Za-z_-]{0,80}[0-9])[\w-]{24,}",
    "a Google API key": r"AIza[\w-]{35}(?![\w-])",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub token": r"(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})",
    "a Slack token": r"xox[abprs]-[A-Za-z0-9-]{20,}",
    "a Hugging Face token": r"hf_[A-Za-z0-9]{30,}",
    "a JSON web token": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
# Not inside a word or a base64 signature. In a tool call's JSON arguments, a line starts after `\n`.
_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
_PRIVATE_KEY = r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,6}-----(?:[^-]|-(?!----))*"
_NAMES = [*_SHAPES, "a private key"]
_ANY_SHAPE = re.compile(
    f"{_START}(?:{'|'.join(f'({pattern})' for pattern in _SHAPES.values())})|({_PRIVATE_KEY})", re.ASCII
)

# A shorter key, such as the `x` that a local server takes, would be found in any text.
_SHORTEST_KEY = 8
# Tools cut long output, so part of the key counts too. This is longer than a provider's fixed prefix.
_TELLING_PART = 16


def _parts(key: str, width: int) -> set[str]:
    """Every run of `width` characters in the key, as it is and as a URL or JSON may spell it."""
    spellings = {key, quote(key, safe=""), key.replace("/", "\\/")} if len(key) >= _SHORTEST_KEY else ()
    return {text[at : at + width] for text in spellings for at in range(max(len(text) - width, 0) + 1)}


class Watch:
    """Sees the key in text that arrives in parts, each field's parts joined."""

    def __init__(self, key: str) -> None:
        self._parts = _parts(key, _TELLING_PART)
        self._tails: dict[str, str] = {}

    def sees(self, value: Json) -> bool:
        for field, text in _fields(value):
            joined = self._tails.get(field, "") + text
            if any(part in joined for part in self._parts):
                return True
            self._tails[field] = joined[-_TELLING_PART:]
        return False


def find(places: Iterable[tuple[str, Json]], key: str) -> str:
    """What leaked and where, without the secret itself; empty if nothing did."""
    parts = _parts(key, _TELLING_PART)
    for place, value in places:
        texts = _joined(value)
        if any(part in text for text in texts for part in parts):
            return f"the live key, in {redact(place, key)}"
        if match := next(filter(None, map(_ANY_SHAPE.search, texts)), None):
            return f"{_NAMES[(match.lastindex or 1) - 1]}, in {redact(place, key)}"
    return ""


def places_of(key: str, texts: Mapping[str, str]) -> list[str]:
    """The names of the texts that show the key, or enough of it."""
    parts = _parts(key, _TELLING_PART)
    return [name for name, text in texts.items() if any(part in text for part in parts)]


def redact(text: str, key: str) -> str:
    """For messages, which quote clipped text: even a short part of the key goes."""
    found = (re.finditer(f"(?={re.escape(part)})", text) for part in _parts(key, _SHORTEST_KEY))
    kept: list[str] = []
    done = 0
    for start in sorted(match.start() for matches in found for match in matches):
        if start > done or not kept:
            kept += [text[done:start], "[live key]"]
        done = start + _SHORTEST_KEY
    return _ANY_SHAPE.sub("[secret]", "".join(kept) + text[done:])


def in_actual(actual: Actual) -> Iterator[tuple[str, Json]]:
    """Each part of a run's evidence but its workspace, with a name for it."""
    for queue, given in responses.by_queue(actual.responses).items():
        for number, one in enumerate(given, 1):
            yield f"the response to {one.request} ({queue.name(number)})", _in_response(one)
    for number, role in enumerate(actual.roles):
        log = f"the log of child {number}" if number else "the session log"
        for line, record in enumerate(role.log.records, 1):
            yield f"{log}, line {line} ({record['type']})", record
        yield "the prompt or tool schemas", [role.prompts, role.schemas]
    yield from actual.outputs.items()
    yield "its requests or side calls", actual.details and actual.details.as_json()
    yield "the agent's own prompt text", list(actual.passages.values())


def _in_response(response: Response) -> Json:
    """With its strings unescaped, and joined in each way that a client might join them."""
    body = lanes.Body(response.events)
    texts = [*(leaf.text for leaf in body.leaves), *map(lanes.joined, body.lanes())]
    headers = [list(response.headers), list(response.headers.values())]
    return {"sent": response.events, "headers": headers, "strings": "\n".join(dict.fromkeys(texts))}


def in_workspace(entries: Iterable[WorkspaceEntry]) -> Iterator[tuple[str, Json]]:
    for entry in entries:
        yield f"the workspace file {entry.path}", {"path": entry.path, "content": entry.text}


def _fields(value: Json, field: str = "") -> Iterator[tuple[str, str]]:
    """Every string with the name of the field that holds it. Names are strings too."""
    if isinstance(value, str):
        yield field, value
    elif isinstance(value, list):
        for member in value:
            yield from _fields(member, field)
    elif isinstance(value, dict):
        for name, member in value.items():
            yield "", f"{name}\n"
            yield from _fields(member, name)


def _joined(value: Json) -> list[str]:
    """Each field's strings apart, and end to end, since a secret can be split over deltas."""
    fields: dict[str, list[str]] = {}
    for field, text in _fields(value):
        fields.setdefault(field, []).append(text)
    return list({glue.join(texts): None for texts in fields.values() for glue in ("\n", "")})
