"""Keeping a rewritten fixture as close to the old one as its meaning allows."""

from snapshot.base.jsonio import Json, JsonObject, same
from snapshot.session.clocks import zero_clocks
from snapshot.session.log import Log
from snapshot.session.normalise import with_birth_times
from snapshot.session.rules import Rules


def stabilise(new: list[Log], old: list[Log], rules: Rules) -> list[Log]:
    """`new`, in the stored form, with the clocks of `old` wherever the two line up."""
    kept = [_with_old_clocks(log, before, rules) for log, before in zip(new, old, strict=False)]
    return with_birth_times(kept + new[len(old) :])


def _with_old_clocks(new: Log, old: Log, rules: Rules) -> Log:
    header = {**new.header, "createdAt": old.header["createdAt"]}
    titled = any(event["type"] == "session/title" for event in old.events)
    places = [i for i, event in enumerate(new.events) if titled or event["type"] != "session/title"]
    if [new.events[i]["type"] for i in places] != [event["type"] for event in old.events]:
        return Log(header, new.events)
    events: list[JsonObject] = list(new.events)
    for place, before in zip(places, old.events, strict=True):
        events[place] = _merge(events[place], before, zero_clocks(before, rules.clock_fields))
    return Log(header, events)


def _merge(new: Json, old: Json, zeroed: Json) -> Json:
    if same(new, zeroed):
        return old
    if all(isinstance(value, dict) for value in (new, old, zeroed)):
        return {key: _merge(new[key], old[key], zeroed[key]) if key in old else new[key] for key in new}
    if all(isinstance(value, list) for value in (new, old, zeroed)) and len(new) == len(old):
        return [_merge(*members) for members in zip(new, old, zeroed, strict=True)]
    return new
