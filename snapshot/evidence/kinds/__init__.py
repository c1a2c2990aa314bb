"""The table of the kinds of evidence. Each row says how it is compared, stored and guarded."""

import os
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from snapshot.base.jsonio import Json, dig, map_strings
from snapshot.cases.trace import Trace
from snapshot.evidence.kinds.conversation import ConversationFile
from snapshot.evidence.kinds.details import RunDetails
from snapshot.evidence.kinds.extension import ToldConversation
from snapshot.evidence.kinds.files import FinalWorkspace, JsonFile
from snapshot.evidence.kinds.kind import Kind
from snapshot.evidence.kinds.logs import Logs
from snapshot.evidence.kinds.mcp import Mcp
from snapshot.evidence.kinds.pins import Pins
from snapshot.evidence.kinds.requests import SentRequests
from snapshot.evidence.kinds.responses import RecordedResponses
from snapshot.formats import frames, names
from snapshot.formats.normalise import SESSION_ID, Normaliser
from snapshot.suite.scenario import ScenarioSettings

_OUTSIDE_ACP = "{key}: ACP transcript outside ACP", "set `profile: acp`"


def _frames(run: Trace, normaliser: Normaliser, native: bool = False) -> Json:
    return frames.transcript(run.frames, normaliser, native)


def _result(run: Trace, normaliser: Normaliser) -> Json:
    return map_strings(run.result, normaliser.plain())


def _notifications(run: Trace, normaliser: Normaliser) -> Json:
    return frames.notifications(run.frames, normaliser, dig(run.sessions, 0))


def _of_sdk(name: str, take: Callable[[Trace, Normaliser], Json]) -> JsonFile:
    def wanted(scenario: ScenarioSettings, present: Collection[str]) -> bool:
        pair = names.notifications(scenario.retained), names.RESULT  # either file opts in to both
        return scenario.profile.name == "sdk" and name in pair and any(one in present for one in pair)

    stray = "{key}/{file} is not one of this scenario's sdk wire files"
    fix = "check `profile: sdk`; the name has `.current` exactly when the manifest has `sessionFormat`"
    return JsonFile(name, take, wanted, stray, fix)


LOGS, PINS, DETAILS = Logs(), Pins(), RunDetails()
FRAMES = JsonFile(names.STDOUT, _frames, lambda scenario, _: scenario.profile.has_steps, *_OUTSIDE_ACP)

MCP, WORKSPACE, TOLD = Mcp(), FinalWorkspace(), ToldConversation()

KINDS: tuple[Kind[Any], ...] = (
    LOGS,
    FRAMES,
    JsonFile(
        names.WINDOWS_STDOUT,
        partial(_frames, native=True),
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
    _of_sdk(names.notifications(retained=False), _notifications),
    _of_sdk(names.notifications(retained=True), _notifications),
    _of_sdk(names.RESULT, lambda *run: {"sessionId": SESSION_ID, "finalResponse": _result(*run)}),
    PINS,
    SentRequests(),
    MCP,
    RecordedResponses(),
    WORKSPACE,
    DETAILS,
    ConversationFile(),
)


def kinds_of(scenario: ScenarioSettings) -> tuple[Kind[Any], ...]:
    """The first is the one that tells what the model was asked and what it said."""
    return KINDS if scenario.composition.stores_all else (TOLD, MCP, WORKSPACE)
