"""A `Case`: everything that one run needs, in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from snapshot.base.jsonio import JsonObject
from snapshot.formats.log import Log
from snapshot.formats.script import Script
from snapshot.suite.expectations import Expectation
from snapshot.suite.scenario import ScenarioSettings
from snapshot.suite.session_results import SessionResult
from snapshot.suite.steps import InputScript
from snapshot.suite.story import Story
from snapshot.suite.workspace import Seed


@dataclass(frozen=True)
class Hints:
    """What a run takes from its scenario's stored evidence. A case with no evidence has none."""

    side_calls: Collection[str] = ()  # the rules whose calls a kept agent is given time to make
    names_after: Mapping[str, list[str]] = field(default_factory=dict)  # as in the details
    files: Collection[str] = ()  # the names in its folder, by which it opts in to some evidence
    route: JsonObject = field(default_factory=dict)  # the model that a headless dsh was started with
    fixture_owner: str = ""  # for messages
    accepted: Collection[str] = ()  # as in the details
    is_unjudged_recording: bool = False  # it was stored before there were rules, so nothing lists those


@dataclass(frozen=True)
class Case:
    scenario: ScenarioSettings
    script: Script | None  # the model's replies; None if the live model answers
    steps: InputScript | None = None  # for a profile that has steps
    story: Story | None = None  # `script.yml`, if the steps and the script are read from that
    fixture: Log | None = None  # the parent's log, which is the input of a profile with neither
    seed: Seed = field(default_factory=Seed)
    expected: list[Expectation] = field(default_factory=list)
    session_results: list[SessionResult] = field(default_factory=list)
    continued: Script | None = None  # what answers in place of the live model, for as long as it fits
    inputs: Mapping[str, str] = field(default_factory=dict)  # digests of what it was compiled from
    hints: Hints = field(default_factory=Hints)

    @classmethod
    def of_story(cls, scenario: ScenarioSettings, story: Story) -> "Case":
        return cls(scenario, story.script, story.input if scenario.profile.has_steps else None, story)

    @property
    def has_model_turn(self) -> bool:
        return not self.steps or self.steps.has_model_turn
