"""Which scenarios may share an agent process, and on what terms. `process_reuse` enforces them.

Only kinds that have been shown to give the same evidence on a kept process share one.
"""

import contextlib
from collections.abc import Hashable

from snapshot.base.errors import FormatError
from snapshot.base.patterns import is_among
from snapshot.suite import details, expectations, fixtures, inputs, steps, story, workspace
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario
from snapshot.suite.steps import InputScript

# An agent's memory grows with each session, and a bad exit reruns all that a process served.
SESSIONS_A_PROCESS = 200
FOR_GOOD = {"allow_always", "reject_always"}


def can_be_kept(scenario: Scenario) -> bool:
    composition = scenario.composition
    # Some agents keep a server, and offer its tools to the next session.
    return bool(composition.reuse) and not (
        composition.mcp_servers or composition.own_files or scenario.profile.takes_task
    )


def may_share(scenario: Scenario, tree: Tree) -> bool:
    composition = scenario.composition
    if not can_be_kept(scenario):
        return False
    with contextlib.suppress(FormatError):  # the worker reports it
        if any(one.needs_own_process for one in expectations.read(tree, scenario)):
            return False
        if composition.reuse == "auto" and not _has_passed_alone(scenario, tree):
            return False
        told = story.read(tree, scenario)
        # An agent may make such a call only once a process.
        if _seeds_settings(scenario, tree) or (not told and fixtures.has_calls_on_no_wire(tree, scenario)):
            return False
        if scenario.profile.has_steps:
            return _stays_in_its_session(told.input if told else steps.read_input(tree, scenario.source))
        return True
    return False


def _has_passed_alone(scenario: Scenario, tree: Tree) -> bool:
    """Whether its evidence is what a new process made of this very agent and these very inputs."""
    stored = details.usable(tree, scenario.key).inputs
    return inputs.AGENT in stored and stored == inputs.of(tree, scenario)


def _seeds_settings(scenario: Scenario, tree: Tree) -> bool:
    """Whether its workspace may begin with a file that a kept agent would not read."""
    globs = scenario.composition.read_at_start
    is_made = scenario.manifest.workspace_setup and not scenario.has_repository
    seeded = tree.names(f"{scenario.source}/{workspace.SEED}")
    return bool(globs and is_made) or any(is_among(name, globs) for name in seeded)


def _stays_in_its_session(script: InputScript) -> bool:
    answers = {*script.permission_answers, *(one for call in script.calls or () for one in call.answers)}
    return not (answers & FOR_GOOD or any(step.op in steps.BEYOND_A_SESSION for step in script.steps))


def process_key(scenario: Scenario) -> Hashable:
    """Equal for scenarios that launch the same process, in the same kind of workspace."""
    manifest = scenario.manifest
    place = manifest.workspace_setup, manifest.workspace_parent
    environment = frozenset(manifest.environment.items())
    return scenario.composition.name, scenario.profile.name, scenario.permission, environment, place
