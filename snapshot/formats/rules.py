"""What a composition says about normalising its agent's output, and setting clocks to zero by it.

Token usage and retry delays look like clocks, but they are evidence and stay.
"""

from collections.abc import Mapping

from msgspec import Struct, field

from snapshot.base.jsonio import Json, JsonObject, dig, replace_at
from snapshot.formats import dsh
from snapshot.formats.log import REPLIES


class Rules(Struct, frozen=True, rename="camel"):
    id_keys: Mapping[str, str] = field(default_factory=dict)  # key -> kind of numbered token
    clock_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # record type -> dotted paths
    scrub: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # token name -> patterns
    spill_roots: tuple[str, ...] = ()  # patterns, matched after paths have become tokens
    omit_updates: tuple[str, ...] = ()
    omit_when_cancelled: tuple[str, ...] = ()
    join_chunks: bool = False
    digest: bool = False
    is_dsh: bool = False  # whether the log is dsh's own, so that its dialect applies
    prompt_fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # event type -> dotted paths


def zero_fields(record: JsonObject, paths: tuple[str, ...]) -> JsonObject:
    for path in paths:
        record = replace_at(record, path.split("."), lambda _: 0)
    return record


def _zero_member(member: Json) -> Json:
    if not isinstance(member, dict):
        return member
    zeros: JsonObject = {key: 0 for key in ("time", "time0") if key in member}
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
