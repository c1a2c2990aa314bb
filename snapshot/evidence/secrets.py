"""Looking for secrets in a recording before any of it is written."""

import re
from collections.abc import Iterator

from snapshot.base.jsonio import Json, map_strings
from snapshot.evidence.actual import Actual

# Only shapes with a fixed prefix: a test for randomness would also catch tool call ids and signatures.
_SHAPES = {
    "an API key (sk-...)": r"\bsk-(?=[A-Za-z_-]*[0-9])[A-Za-z0-9_-]{24,}",
    "a Google API key": r"\bAIza[A-Za-z0-9_-]{35}(?![A-Za-z0-9_-])",
    "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})",
    "a Slack token": r"\bxox[abprs]-[A-Za-z0-9-]{20,}",
    "a Hugging Face token": r"\bhf_[A-Za-z0-9]{30,}",
    "a private key": r"-----BEGIN [A-Z ]*PRIVATE KEY-----",
    "a JSON web token": r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
_ANY_SHAPE = re.compile("|".join(f"({pattern})" for pattern in _SHAPES.values()))

# A shorter key, such as the `x` that a local server takes, would be found in any text.
_SHORTEST_KEY = 8


def find(actual: Actual, key: str) -> str:
    """What leaked and where, without the secret itself; empty if nothing did."""
    for place, text in _texts(actual):
        if len(key) >= _SHORTEST_KEY and key in text:
            return f"the live key, in {place}"
        if match := _ANY_SHAPE.search(text):
            return f"{list(_SHAPES)[(match.lastindex or 1) - 1]}, in {place}"
    return ""


def redact(text: str, key: str) -> str:
    return _ANY_SHAPE.sub("[secret]", text.replace(key, "[live key]") if len(key) >= _SHORTEST_KEY else text)


def _texts(actual: Actual) -> Iterator[tuple[str, str]]:
    for number, role in enumerate(actual.roles):
        log = f"the log of child {number}" if number else "the session log"
        for line, record in enumerate(role.log.records, 1):
            yield from ((f"{log}, line {line} ({record['type']})", text) for text in _joined(record))
        yield from (("the prompt or tool schemas", text) for text in _joined([role.prompts, role.schemas]))
    for name, value in actual.outputs.items():
        yield from ((name, text) for text in _joined(value))
    yield from (("the agent's own prompt text", text) for text in actual.passages.values())
    for entry in actual.workspace:
        data = entry.data if entry.kind == "binary" else entry.content.encode("utf-8", "replace")
        yield "the workspace", f"{entry.path}\n{data.decode('latin-1')}"


def _joined(value: Json) -> list[str]:
    """Every string, and each field's strings end to end, since a secret can be split over deltas."""
    fields: dict[str, list[str]] = {}

    def collect(text: str, key: str) -> str:
        fields.setdefault(key, []).append(text)
        return text

    map_strings(value, collect)
    return [glue.join(texts) for texts in fields.values() for glue in ("\n", "")]
