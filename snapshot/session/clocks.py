"""Setting clocks to zero. Token usage and retry delays are evidence, and stay."""

from collections.abc import Mapping

from snapshot.base.jsonio import Json, JsonObject, dig, replace_at
from snapshot.session.log import REPLIES

_CLOCKS = {
    "session": ("createdAt",),
    "hook/result": ("data.durationMs",),
    "goal/change": ("data.createdAt", "data.updatedAt"),
    "feedback/message-put": ("data.item.createdAt", "data.item.updatedAt"),
    "subagent/catalog": ("data.childCreatedAt",),
}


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


def zero_clocks(record: JsonObject, extra: Mapping[str, tuple[str, ...]]) -> JsonObject:
    """`record` is a header or an event; `extra` is a composition's `clockFields`."""
    kind = record["type"]
    if "time" in record:
        record = {**record, "time": 0}
    if kind in REPLIES and isinstance(stream := dig(record, "data", "stream"), list):
        zeroed = list(map(_zero_member, stream))
        record = record if zeroed == stream else {**record, "data": {**record["data"], "stream": zeroed}}
    return zero_fields(record, (*_CLOCKS.get(kind, ()), *extra.get(kind, ()), *extra.get("*", ())))
