"""Keeping a rewritten fixture as close to the old one as its meaning allows."""

from snapshot.base.jsonio import Json, JsonObject, same
from snapshot.session.log import Log
from snapshot.session.normalise import with_birth_times
from snapshot.session.rules import Rules, zero_clocks
from snapshot.session.values import forward_slashes


def stabilise(new: list[Log], old: list[Log], rules: Rules) -> list[Log]:
    """`new`, in the stored form, with the clocks and separators of `old` wherever the two line up."""
    kept = [_like(log, before, rules) for log, before in zip(new, old, strict=False)]
    return with_birth_times(kept + new[len(old) :])


def _like(new: Log, old: Log, rules: Rules) -> Log:
    header = _merge(new.header, old.header, old.header) | {"createdAt": old.header["createdAt"]}
    events = list(new.events)
    for place, before in _aligned(new.events, old.events):
        events[place] = _merge(events[place], before, zero_clocks(before, rules.clock_fields))
    return Log(header, events)


def _aligned(new: list[JsonObject], old: list[JsonObject]) -> list[tuple[int, JsonObject]]:
    """Each old event with its place in `new`; none unless only titles were added."""
    pairs: list[tuple[int, JsonObject]] = []
    for place, event in enumerate(new):
        if len(pairs) < len(old) and old[len(pairs)]["type"] == event["type"]:
            pairs.append((place, old[len(pairs)]))
        elif event["type"] != "session/title":
            return []
    return pairs if len(pairs) == len(old) else []


def _merge(new: Json, old: Json, zeroed: Json, key: str = "") -> Json:
    if isinstance(new, str) and isinstance(zeroed, str):
        return old if forward_slashes(new, key) == forward_slashes(zeroed, key) else new
    if same(new, zeroed):
        return old
    if all(isinstance(value, dict) for value in (new, old, zeroed)):
        return {k: _merge(new[k], old[k], zeroed[k], k) if k in old else new[k] for k in new}
    if all(isinstance(value, list) for value in (new, old, zeroed)) and len(new) == len(old):
        return [_merge(*members) for members in zip(new, old, zeroed, strict=True)]
    return new
