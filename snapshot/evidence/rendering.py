"""From what a run left to what is compared and stored."""

import dataclasses
import re
from collections.abc import Callable

from msgspec.structs import replace

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.cases.trace import Trace
from snapshot.evidence.actual import Actual
from snapshot.evidence.kinds import KINDS
from snapshot.evidence.kinds.kind import Capture
from snapshot.formats import chunks, frames, host_facts, relations
from snapshot.formats.host_facts import Host, HostFacts
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.response_tokens import Tokeniser
from snapshot.formats.rewrite import StringRewrite, map_log
from snapshot.formats.rules import Rules
from snapshot.formats.tokens import escape
from snapshot.formats.values import Values
from snapshot.suite import details
from snapshot.suite.fixtures import Tree
from snapshot.workers.job import Job, ScenarioInput

# In JSON: two braces in a string, or one at the end of a string, where a delta may have been cut.
_BRACES = re.compile(rb'\{(?:\{|"[,\]}])')


def normalise(job: Job, given: ScenarioInput, harvest: Trace) -> Actual:
    assert harvest.host is not None
    scenario, tree, host, places = job.scenario, Tree(job.scenario.root), harvest.host, harvest.places
    harvest = harvest if given.script else _gathered(harvest, scenario.composition.rules)
    harvest = replace(harvest, frames=frames.kept(harvest.frames, scenario.composition.rules))
    own = [*harvest.typed, *harvest.seeded, *_replies(given), *scenario.composition.filled_texts]
    known = HostFacts(host, own, _leads(job, tree), guessing=not job.compares)
    # Paths come first, since one may hold the user's name.
    actual = _captured(job, given, _escaped(harvest), lambda text, _: known(places.tokenise(text)), known)
    calls = given.story.digest_of_calls if given.story else ""
    actual.details = replace(actual.details, script_calls=calls, inputs=dict(given.inputs))
    return actual


def settler(values: Values, host: Callable[[], Host]) -> StringRewrite:
    """What the evidence will make of a string, for a log that must not show what the evidence will not."""
    return lambda text, _: values(HostFacts(host())(values.places.tokenise(text)))


def _gathered(live: Trace, rules: Rules) -> Trace:
    """A value that the model cut across unknown fields is made whole, as a replay will have it."""
    normaliser = Normaliser(live.logs, live.places, rules, live.sessions)
    gather = Tokeniser(normaliser, normaliser.stored()).gathered

    def event(one: JsonObject) -> JsonObject:
        stream = dig(one, "data", "stream") if one["type"] in REPLIES else None
        if not stream:
            return dict(gather(one))
        ends = [member if dig(member, "chunk", "type") == "block-end" else None for member in stream]
        data = gather({**one["data"], "stream": ends})
        stream = [new or old for new, old in zip(data["stream"], stream, strict=True)]
        return {**one, "data": {**data, "stream": stream}}

    return replace(
        live,
        logs=[Log(log.header, list(map(event, log.events)), log.lines) for log in live.logs],
        requests=[dataclasses.replace(one, asked=gather(one.asked)) for one in live.requests],
    )


def _leads(job: Job, tree: Tree) -> dict[str, list[str]]:
    """A new scenario has none of its own, but shares its pin's prompt."""
    found: dict[str, list[str]] = {}
    for key in dict.fromkeys((job.scenario.key, job.scenario.pin.prompt_owner)):
        for token, leads in details.usable(tree, key).names_after.items():
            found.setdefault(token, []).extend(leads)
    return found


def _replies(given: ScenarioInput) -> list[str]:
    entries = [entry for role in given.script.roles for entry in role.entries] if given.script else []
    return list(jsonio.strings([list(chunks.blocks(entry.chunks).values()) for entry in entries]))


def _escaped(harvest: Trace) -> Trace:
    def has_braces(value: Json) -> bool:
        return _BRACES.search(jsonio.encode(value)) is not None

    return replace(
        harvest,
        logs=[map_log(log, escape) if any(map(has_braces, log.records)) else log for log in harvest.logs],
        frames=[frames.map_frame(one, escape) if has_braces(one) else one for one in harvest.frames],
        result=map_strings(harvest.result, escape),
    )


def _announced(run: Trace) -> set[str]:
    return {*relations.announced(run.frames), *(one.session for one in run.requests)}


def _captured(job: Job, given: ScenarioInput, run: Trace, of_host: StringRewrite, known: HostFacts) -> Actual:
    scenario = job.scenario
    if not scenario.composition.keeps_own_log:
        run = replace(run, logs=[host_facts.in_log(log, of_host) for log in run.logs])
    if run.host and run.host.is_shifted:
        logs = [map_log(log, run.host.as_utc) for log in run.logs]
        run = replace(run, logs=logs, sent=dict(map_strings(run.sent, run.host.as_utc)))
    normaliser = Normaliser(run.logs, run.places, scenario.composition.rules, run.sessions)
    normaliser.announced = _announced(run)
    actual = Actual([], not given.steps or given.steps.has_model_turn, passages=normaliser.digester.passages)
    capture = Capture(scenario, Tree(scenario.root).names(scenario.key), run, normaliser, known)
    for kind in KINDS:
        kind.capture(capture, actual)
    return actual
