"""Looking for secrets in whatever is about to be written.

Evidence is refused, never edited: a redacted fixture would no longer match what the agent does.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from types import MappingProxyType
from urllib.parse import quote

from snapshot.base import files, jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json

# Only shapes with a fixed prefix: a test for randomness would also catch tool call ids and signatures.
_SHAPES = {
    "an API key (sk-...)": r"sk-(?=[A-Za-z_-]{0,80}[0-9])[\w-]{24,}",
    "a Google API key": r"AIza[\w-]{35}(?![\w-])",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub token": r"(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})",
    "a Slack token": r"xox[abprs]-[A-Za-z0-9-]{20,}",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}\b",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{24,}",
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

# Several times faster to search for, and most texts have none.
_ANYWHERE = re.compile("|".join([*_SHAPES.values(), _PRIVATE_KEY]), re.ASCII)

# A shorter key, such as the `x` that a local server takes, would be found in any text.
_SHORTEST_KEY = 8
# Tools cut long output, so part of the key counts too. This is longer than a provider's fixed prefix.
TELLING_PART = 16
_SECRET_NAME = re.compile(
    r"(?i).*(?:key|token|secret|password|passwd|credentials?|cookie|(?:^|_)(?:pass|pin|pat))"
)
_SHORTEST_SECRET = 4
# Such as `true`, `8080` or `production`: a setting, which any text may hold by chance.
_ORDINARY = re.compile(r"(?s).{0,7}|[A-Za-z]{0,11}")
IF_MADE_UP = "If it is real, rotate it. If it is made up, give it a shape that no real key has."
_NONE: Mapping[str, str] = MappingProxyType({})


def private(variables: Mapping[str, str]) -> dict[str, str]:
    """Those whose values can be told from ordinary text, or whose names say that they are secret."""
    return {
        name: value
        for name, spaced in variables.items()
        if len(value := spaced.strip()) >= _SHORTEST_SECRET and value.lower() not in ("true", "false")
        if _SECRET_NAME.fullmatch(name) or not _ORDINARY.fullmatch(value)
    }


def tokens(passed: Mapping[str, str]) -> dict[str, str]:
    return {f"{{{{env:{name}}}}}": value for name, value in passed.items()}


def _telling_parts(name: str, value: str, width: int) -> set[str]:
    """A part of a path or an address is no secret, and shows in others too. A password in one is."""
    password = re.search(r"://[^/:@]*:([^/@]+)@", value)
    looks_random = re.fullmatch(r"(?=.*\d)[\w+=.-]{20,}", value)
    is_secret = looks_random or (_SECRET_NAME.fullmatch(name) and not os.path.exists(value))
    secret = password[1] if password else re.sub("-----.*?-----", "", value) if is_secret else ""
    return {value} | {part for line in secret.split() for part in _parts(line, width)}


def _parts(key: str, width: int) -> set[str]:
    """Every run of `width` characters in the key, as it is and as a URL or JSON may spell it."""
    spellings = {key, quote(key, safe=""), key.replace("/", "\\/")} if len(key) >= _SHORTEST_KEY else ()
    return {text[at : at + width] for text in spellings for at in range(max(len(text) - width, 0) + 1)}


class Watch:
    """Sees the key in text that arrives in parts, each field's parts joined."""

    def __init__(self, key: str) -> None:
        self._parts = _parts(key, TELLING_PART)
        self._tails: dict[str, str] = {}

    def sees(self, value: Json) -> bool:
        for field, text in _fields(value):
            joined = self._tails.get(field, "") + text
            if any(part in joined for part in self._parts):
                return True
            self._tails[field] = joined[-TELLING_PART:]
        return False


def find(
    places: Iterable[tuple[str, Json]],
    key: str = "",
    passed: Mapping[str, str] = _NONE,
    is_known: Callable[[str], bool] = lambda _: False,
) -> str:
    """What leaked and where, without the secret itself; empty if nothing did.

    `passed` are private variables. `is_known` is asked about whatever only looks like a secret.
    """
    sought = {f"the value of {n}": _telling_parts(n, value, TELLING_PART) for n, value in passed.items()}
    sought["the live key"] = _parts(key, TELLING_PART)
    for place, value in places:
        texts = _joined(value)
        found = (name for name, parts in sought.items() if any(p in text for text in texts for p in parts))
        matches = (match for text in filter(_ANYWHERE.search, texts) for match in _ANY_SHAPE.finditer(text))
        shaped = (_NAMES[(match.lastindex or 1) - 1] for match in matches if not is_known(match[0]))
        if name := next(chain(found, shaped), ""):
            return f"{name}, in {redact(place, key, passed)}"
    return ""


def passed_by(names: Iterable[str]) -> dict[str, str]:
    """Those of these variables of the host that are private."""
    return private({name: os.environ.get(name, "") for name in names})


def places_of(key: str, texts: Mapping[str, str]) -> list[str]:
    """The names of the texts that show the key, or enough of it."""
    parts = _parts(key, TELLING_PART)
    return [name for name, text in texts.items() if any(part in text for part in parts)]


def is_in_file(key: str, path: Path) -> bool:
    """Only the whole key counts here: agents keep a few characters of one, to know it again."""
    try:
        return key.encode() in files.read_bytes(path)
    except FormatError:
        return False


def redact(text: str, key: str = "", passed: Mapping[str, str] = _NONE) -> str:
    """For messages, which quote clipped text: even a short part of a secret goes."""
    text = _blanked(without(text, passed), _parts(key, _SHORTEST_KEY), "[live key]")
    return _ANY_SHAPE.sub("[secret]", text)


def without(text: str, passed: Mapping[str, str]) -> str:
    """`text`, with a token for each of these variables."""
    for name, value in sorted(passed.items(), key=lambda one: -len(one[1])):
        spellings = {jsonio.dumps(value)[1:-1], *_telling_parts(name, value, _SHORTEST_KEY)}
        text = _blanked(text, spellings, f"{{{{env:{name}}}}}")
    return text


def _blanked(text: str, parts: Iterable[str], mark: str) -> str:
    """Parts that overlap or touch become one mark."""
    found = ((part, re.finditer(f"(?={re.escape(part)})", text)) for part in parts if part in text)
    kept: list[str] = []
    done = 0
    for start, length in sorted((match.start(), len(part)) for part, matches in found for match in matches):
        if start > done or not kept:
            kept += [text[done:start], mark]
        done = max(done, start + length)
    return "".join(kept) + text[done:]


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


SECRET_NAME = re.compile(
    r"(?:.*[-_])?(?:auth(?:orization)?|(?:api)?key|token|secret|password|cookie|signature)"
)
