"""The table of the kinds of evidence. Each row says how it is captured, compared, stored and guarded."""

import os
from collections.abc import Collection
from functools import partial
from typing import Any

from snapshot.base.jsonio import Json, dig, map_strings
from snapshot.evidence.actual import Harvest
from snapshot.evidence.kinds.files import FinalWorkspace, JsonFile
from snapshot.evidence.kinds.kind import Kind
from snapshot.evidence.kinds.logs import Logs
from snapshot.evidence.kinds.pins import Pins
from snapshot.session import frames, names
from snapshot.session.normalise import SESSION_ID, Normaliser
from snapshot.suite.scenario import Scenario

_OUTSIDE_ACP = "{key}: ACP transcript outside ACP", "set `profile: acp`"
_OUTSIDE_SDK = (
    "{key}/{file} is not one of this scenario's sdk wire files",
    "check `profile: sdk`; the name has `.current` exactly when the manifest has `sessionFormat`",
)


def _result(harvest: Harvest, normaliser: Normaliser) -> Json:
    return map_strings(harvest.result, normaliser.plain())


def _sdk_pair(name: str, scenario: Scenario, present: Collection[str]) -> bool:
    """Either file opts in to both."""
    pair = names.notifications(scenario.retained), names.RESULT
    return scenario.profile.name == "sdk" and name in pair and any(one in present for one in pair)


LOGS = Logs()

# Captured in this order. Frames follow the logs, so that an id which only they name takes no log's number,
# and come before the pins, since that id may also show in a prompt.
KINDS: tuple[Kind[Any], ...] = (
    LOGS,
    JsonFile(
        names.STDOUT,
        lambda harvest, normaliser: frames.transcript(harvest.frames, normaliser),
        lambda scenario, _: scenario.profile.has_steps,
        *_OUTSIDE_ACP,
    ),
    JsonFile(
        names.WINDOWS_STDOUT,
        lambda harvest, normaliser: frames.transcript(harvest.frames, normaliser, native=True),
        lambda scenario, present: scenario.profile.has_steps and names.WINDOWS_STDOUT in present,
        *_OUTSIDE_ACP,
        on_this_host=os.name == "nt",
    ),
    JsonFile(
        names.OUTPUT,
        _result,
        lambda scenario, _: scenario.profile.takes_task and not scenario.composition.keeps_own_log,
        "{key}/{file} belongs only to a headless scenario with `log: wire`",
        "correct the manifest's `profile` or `composition`",
    ),
    *(
        JsonFile(
            name,
            lambda run, normaliser: frames.notifications(run.frames, normaliser, dig(run.sessions, 0)),
            partial(_sdk_pair, name),
            *_OUTSIDE_SDK,
        )
        for name in map(names.notifications, (False, True))
    ),
    JsonFile(
        names.RESULT,
        lambda harvest, normaliser: {"sessionId": SESSION_ID, "finalResponse": _result(harvest, normaliser)},
        partial(_sdk_pair, names.RESULT),
        *_OUTSIDE_SDK,
    ),
    Pins(),
    FinalWorkspace(),
)
