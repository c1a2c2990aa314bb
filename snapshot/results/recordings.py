"""Recordings that a provider was paid for, and that the suite does not hold yet.

They wait in the user's cache, since any later run clears the output folder.
"""

import contextlib
from pathlib import Path

from msgspec import Struct

from snapshot.base import cache, files, jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json
from snapshot.evidence.actual import Actual
from snapshot.results import output
from snapshot.suite import fixtures, inputs
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Scenario


class Recording(Struct, rename="camel"):
    live: Actual
    said: Json  # the agent's output, in the form in which it is compared with a replay's
    is_finished: bool  # whether the agent asked nothing more
    task: str  # a digest of what the agent was asked to do
    settings: str  # and one of the settings that its run was normalised under
    was_forced: bool  # whether it ran under --confine


def folder(root: Path) -> Path:
    return cache.of_suite("recordings", root)


def path(scenario: Scenario) -> Path:
    return folder(scenario.root) / f"{scenario.key}.json"


def task_of(scenario: Scenario) -> str:
    tree = Tree(scenario.root)
    has_own = scenario.profile.has_steps or scenario.manifest.task is not None
    logs = [] if has_own else fixtures.read_fixtures(tree, scenario)
    return jsonio.digest([inputs.written(tree, scenario), [log.records for log in logs]], 16)


def read(scenario: Scenario) -> Recording | None:
    with contextlib.suppress(FormatError):
        return output.read(path(scenario), Recording)
    return None


def finished(scenario: Scenario) -> Recording | None:
    """One that can be stored with no call to the model."""
    with contextlib.suppress(FormatError):
        if (found := read(scenario)) and found.is_finished and found.task == task_of(scenario):
            return found
    return None


def keep(scenario: Scenario, recording: Recording) -> None:
    """A part never takes the place of a whole."""
    if recording.is_finished or not finished(scenario):
        output.write(path(scenario), recording)


def discard(scenario: Scenario) -> None:
    with contextlib.suppress(OSError):
        files.remove_tree(path(scenario))
