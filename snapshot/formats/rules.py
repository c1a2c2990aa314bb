"""What a composition says about normalising its agent's output, and setting clocks to zero by it.

Token usage and retry delays look like clocks, but they are evidence and stay.
"""

from collections.abc import Mapping

from msgspec import Struct

from snapshot.base import shapes
from snapshot.base.jsonio import Json, JsonObject, as_list, dig, replace_at
from snapshot.base.keys import key
from snapshot.base.shapes import PATTERN, PATTERNS, choice, filled, table
from snapshot.formats import dsh
from snapshot.formats.log import REPLIES
from snapshot.formats.tokens import ID_KINDS

_ByName = Mapping[str, tuple[str, ...]]
_FIELDS = table(filled(), shapes.DOTTED_PATHS)
_TOKEN = shapes.matching("[a-z][A-Za-z0-9]*", "must be a camelCase token name")


class Rules(Struct, frozen=True, rename="camel"):
    """Its keys are those of a composition in `suite.yml`."""

    id_keys: Mapping[str, str] = key(
        {},
        "More keys that hold ids, and each one's kind. `jobId: id` stores the first such value as "
        "{{id:1}}, wherever it occurs.",
        table(filled(), choice(ID_KINDS)),
    )
    clock_fields: _ByName = key(
        {},
        "Dotted paths of more fields to set to 0. Each list is for a type of log event, or `*` for all of "
        "them, or for a kind of `session/update`, another method, or `response`.",
        _FIELDS,
    )
    prompt_fields: _ByName = key(
        {},
        "Dotted paths of more fields that hold prompt text, by type of log event. A change to one can "
        "count as wording.",
        _FIELDS,
    )
    scrub: _ByName = key(
        {},
        "Patterns of varying text, by the name of the token that replaces a pattern's first group, or "
        "else its whole match. Paths are tokens by then, so match {{cwd}}.",
        table(_TOKEN, shapes.either(PATTERN, list=PATTERNS)),
        read=lambda given: {token: as_list(text) for token, text in given.items()},
    )
    # Matched after paths have become tokens.
    spill_roots: tuple[str, ...] = key(
        (), "Patterns of the folders where the agent saves oversized tool output.", PATTERNS
    )
    omit_updates: tuple[str, ...] = key((), "Kinds of `session/update` that are not compared.")
    omit_when_cancelled: tuple[str, ...] = key(
        (), "Kinds of `session/update` that are not compared in a turn that ends as cancelled."
    )
    join_chunks: bool = key(
        False, "Whether neighbouring chunks of the agent's message are joined before they are compared."
    )
    digest: bool = key(
        False,
        "Whether prompts and tool descriptions are committed as text or as hashes. Use `digest` if they "
        "are not yours to publish. Every change still fails, but a diff shows only the new text.",
        choice(["text", "digest"]).having(default="text"),
        at="sidecars",
        before="reuse",
        read=lambda given: given == "digest",
    )
    is_dsh: bool = False  # whether the log is dsh's own, so that its dialect applies


def zero_fields(record: JsonObject, paths: tuple[str, ...]) -> JsonObject:
    for path in paths:
        record = replace_at(record, path.split("."), lambda _: 0)
    return record


def _zero_member(member: Json) -> Json:
    if not isinstance(member, dict):
        return member
    zeros: JsonObject = {name: 0 for name in ("time", "time0") if name in member}
    if isinstance(member.get("dt"), list):
        zeros["dt"] = [0] * len(member["dt"])
    return {**member, **zeros}


def zero_clocks(record: JsonObject, rules: Rules) -> JsonObject:
    """`record` is a header or an event."""
    kind, extra = record["type"], rules.clock_fields
    if "time" in record:
        record = {**record, "time": 0}
    if kind in REPLIES and isinstance(stream := dig(record, "data", "stream"), list):
        zeroed = list(map(_zero_member, stream))
        record = record if zeroed == stream else {**record, "data": {**record["data"], "stream": zeroed}}
    own = ("createdAt",) if kind == "session" else dsh.CLOCKS.get(kind, ()) * rules.is_dsh
    return zero_fields(record, (*own, *extra.get(kind, ()), *extra.get("*", ())))
