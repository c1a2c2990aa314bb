"""From a `Case` and its `Trace` to what is compared and stored. It touches no file."""

import re
from collections.abc import Iterator
from dataclasses import replace

import msgspec

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.checks import script_warnings
from snapshot.evidence import run_details
from snapshot.evidence.actual import Actual, RoleEvidence
from snapshot.evidence.kinds import kinds_of, responses
from snapshot.evidence.kinds.kind import Rendering
from snapshot.formats import chunks, frames, host_facts, relations
from snapshot.formats.host_facts import HostFacts
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.response_tokens import Tokeniser
from snapshot.formats.rewrite import map_log
from snapshot.formats.rules import Rules
from snapshot.formats.tokens import escape
from snapshot.suite.workspace import WorkspaceEntry

# In JSON: two braces in a string, or one at the end of a string, where a delta may have been cut.
_BRACES = re.compile(rb'\{(?:\{|"[,\]}])')


def render(case: Case, trace: Trace, guessing: bool = False) -> Actual:
    """With `guessing`, the host's names are also looked for where the evidence has not shown them."""
    run = _prepared(case, trace, guessing)
    normaliser = run.normaliser
    # Frames follow the logs, so that an id which only they name takes no log's number, and come before the
    # prompts, since that id may also show there.
    logs = normaliser.stored()
    outputs = {name: value for kind in kinds_of(case.scenario) for name, value in kind.outputs(run).items()}
    roles = [
        RoleEvidence(stored, normaliser.prompts(live), normaliser.schemas(live))
        for stored, live in zip(logs, run.trace.logs, strict=True)
    ]
    files, (misrouted, wrong_calls) = _final_workspace(case, trace), script_warnings.of(case, trace)
    own = [value for token, value in trace.places.values.items() if token in ("{{run}}", "{{modelKey}}")]
    actual = Actual(
        roles,
        case.has_model_turn,
        outputs,
        files,
        passages=normaliser.digester.passages,
        unrepeatable=[entry.path for entry in files if any(text in entry.content for text in own)],
        misrouted=misrouted,
        wrong_calls=wrong_calls,
        responses=responses.rendered(run, logs),
        stores_all=case.scenario.composition.stores_all,
    )
    if not actual.stores_all:
        return actual
    return msgspec.structs.replace(actual, details=run_details.render(run, actual))


def _prepared(case: Case, trace: Trace, guessing: bool) -> Rendering:
    """With the tokens that need no table of ids."""
    assert trace.host is not None
    composition, host, places = case.scenario.composition, trace.host, trace.places
    facts = HostFacts(host, list(_own_texts(case, trace)), dict(case.hints.names_after), guessing=guessing)
    trace = trace if case.script else _gathered(trace, composition.rules)
    trace = _escaped(replace(trace, frames=frames.kept(trace.frames, composition.rules)))
    if not composition.keeps_own_log:
        # Paths come first, since one may hold the user's name.
        logs = [host_facts.in_log(log, lambda text, _: facts(places.tokenise(text))) for log in trace.logs]
        trace = replace(trace, logs=logs)
    if host.is_shifted:
        trace = replace(trace, logs=[map_log(log, host.as_utc) for log in trace.logs])
    normaliser = Normaliser(trace.logs, places, composition.rules, trace.sessions)
    normaliser.announced = {*relations.announced(trace.frames), *(one.session for one in trace.calls)}
    return Rendering(case, trace, normaliser, facts)


def _own_texts(case: Case, trace: Trace) -> Iterator[str]:
    """What the scenario's author wrote. A date or a name there is not the host's."""
    yield from trace.typed
    seeded = (entry for entry in (*case.seed.entries, *trace.files.copied) if entry.kind == "text")
    yield from (text for entry in seeded for text in (entry.path, entry.content))
    entries = [entry for role in case.script.roles for entry in role.entries] if case.script else []
    yield from jsonio.strings([list(chunks.blocks(entry.chunks).values()) for entry in entries])
    yield from case.scenario.composition.filled_texts


def _final_workspace(case: Case, trace: Trace) -> list[WorkspaceEntry]:
    """What the composition copied in is evidence only once the agent has changed it."""
    copied = set(trace.files.copied).difference(case.seed.entries)
    after = trace.files.after if case.scenario.manifest.workspace_final else None
    return [entry for entry in after or () if entry not in copied]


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
        calls=[replace(one, asked=gather(one.asked)) for one in live.calls],
    )


def _escaped(trace: Trace) -> Trace:
    def has_braces(value: Json) -> bool:
        return _BRACES.search(jsonio.encode(value)) is not None

    return replace(
        trace,
        logs=[map_log(log, escape) if any(map(has_braces, log.records)) else log for log in trace.logs],
        frames=[frames.map_frame(one, escape) if has_braces(one) else one for one in trace.frames],
        result=map_strings(trace.result, escape),
    )
