"""Setting clocks to zero. Token usage and retry delays are evidence, and stay."""

from collections.abc import Mapping

from snapshot.base.jsonio import JsonObject, replace_at

_STREAM = ("data.stream.*.time", "data.stream.*.time0", "data.stream.*.dt.*")
_CLOCKS = {
    "session": ("createdAt",),
    "assistant/message": _STREAM,
    "assistant/attempt": _STREAM,
    "hook/result": ("data.durationMs",),
    "goal/change": ("data.createdAt", "data.updatedAt"),
    "feedback/message-put": ("data.item.createdAt", "data.item.updatedAt"),
    "subagent/catalog": ("data.childCreatedAt",),
}


def zero_fields(record: JsonObject, paths: tuple[str, ...]) -> JsonObject:
    for path in paths:
        record = replace_at(record, path.split("."), lambda _: 0)
    return record


def zero_clocks(record: JsonObject, extra: Mapping[str, tuple[str, ...]]) -> JsonObject:
    """`record` is a header or an event; `extra` is a composition's `clockFields`."""
    kind = record["type"]
    paths = (*_CLOCKS.get(kind, ()), *extra.get(kind, ()), *extra.get("*", ()))
    return zero_fields({**record, "time": 0} if "time" in record else record, paths)
