"""From a scenario's folders to a `Case`. After this, nothing is read from the suite until the comparison."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject, dig
from snapshot.cases.case import Case, Hints
from snapshot.formats import log, names, served_responses, sidecars
from snapshot.formats.log import Log
from snapshot.formats.normalise import tokenised
from snapshot.formats.script import Script
from snapshot.suite import details, expectations, fixtures, inputs, session_results, steps, story, workspace
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario


def compile_case(scenario: Scenario, with_replies: bool = True) -> Case:
    """Raises FormatError for a faulty file. A new recording does without the stored replies."""
    tree = Tree(scenario.root)
    expected = expectations.read(tree, scenario)
    told = story.read(tree, scenario)
    case = Case.of_story(scenario, told) if told else _of_fixtures(scenario, tree, with_replies)
    return replace(
        case,
        expected=expected,
        session_results=session_results.read(tree, scenario.key, told),
        inputs=inputs.of(tree, scenario),
        seed=workspace.Seed.read(scenario.seed),
        hints=_hints(scenario, tree, case.fixture),
    )


def with_replies(
    scenario: Scenario, case: Case, script: Script | None, logs: list[Log], accepted: Collection[str] = ()
) -> Case:
    """The case that the scenario would compile to, if a run with these were stored, and gave that script."""
    fixture = next(iter(logs), None)
    route = _route(scenario, Tree(scenario.root), fixture)
    hints = replace(case.hints, route=route, accepted=accepted, is_unjudged_recording=False)
    return replace(case, script=script, fixture=fixture, hints=hints)


def _of_fixtures(scenario: Scenario, tree: Tree, with_replies: bool) -> Case:
    taken = steps.read_input(tree, scenario.source) if scenario.profile.has_steps else None
    written = fixtures.read_fixtures(tree, scenario)
    logs = tokenised(written, scenario.composition.rules)
    script = fixtures.read_script(tree, scenario, logs) if with_replies else None
    if script and (stored := fixtures.read_responses(tree, scenario)):
        path = f"{scenario.fixture_owner}/{names.RESPONSES}"
        script = served_responses.with_responses(script, stored, written, path)
    return Case(scenario, script, taken, fixture=next(iter(logs), None))


def _hints(scenario: Scenario, tree: Tree, fixture: Log | None) -> Hints:
    # A new scenario has no details of its own, but shares its pin's prompt.
    known = {
        key: details.usable(tree, key) for key in dict.fromkeys((scenario.key, scenario.pin.prompt_owner))
    }
    names_after: dict[str, list[str]] = {}
    for token, leads in (pair for one in known.values() for pair in one.names_after.items()):
        names_after.setdefault(token, []).extend(leads)
    side_calls, route = list(known[scenario.key].side_calls), _route(scenario, tree, fixture)
    hints = Hints(side_calls, names_after, tree.names(scenario.key), route, scenario.fixture_owner)
    if scenario.manifest.recording != "live":
        return hints
    is_old = details.is_outdated(tree, scenario.key) or details.is_bare(tree, scenario)
    return replace(hints, accepted=known[scenario.key].provider_accepted, is_unjudged_recording=is_old)


def _route(scenario: Scenario, tree: Tree, fixture: Log | None) -> JsonObject:
    """No flag names the model. A class has one header, so under a scripted pin all take the default."""
    composition = scenario.composition
    is_free = scenario.profile.takes_task and composition.keeps_own_log and not composition.own_model
    if is_free and not tree.exists(f"{scenario.pin.source}/{names.SCRIPT}"):
        for config in map(sidecars.first_config, _routed(scenario, tree, fixture)):
            if all((route := {key: dig(config, key) for key in ("provider", "model")}).values()):
                return route
    return {}


def _routed(scenario: Scenario, tree: Tree, fixture: Log | None) -> Iterator[Log]:
    """The logs that may name the model. A retained fixture's may be long gone."""
    with suppress(FormatError):  # the guards report it
        if tree.exists(writer := f"{scenario.key}/{names.writer(0)}"):
            yield log.parse(tree.text(writer), writer)
        yield from filter(None, [fixture])
        yield fixtures.read_pinning_log(tree, scenario.pin)
