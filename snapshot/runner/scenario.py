"""The stages of one scenario on one agent process. `run` lists them.

A failure before the agent is launched ends the run there. After that, the stages go on, so that the report
can show how far the agent got. The agent is left running only if it is to be kept and all went well.
"""

import asyncio
import glob
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from snapshot import profiles
from snapshot.agent import folder
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import AgentProcess
from snapshot.base import files
from snapshot.base.errors import AgentError, FormatError, SnapshotError
from snapshot.drivers.conversation import Conversation, Sharing
from snapshot.drivers.events import EventWriter
from snapshot.dsh.logs import AgentLogs
from snapshot.evidence import workspace
from snapshot.evidence.actual import Actual, Harvest
from snapshot.evidence.compare import differences, read_expected
from snapshot.evidence.failure import Failure, FailureKind
from snapshot.evidence.kinds import KINDS, LOGS
from snapshot.evidence.kinds.kind import Capture
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.model.player import Player
from snapshot.model.router import Router, Source
from snapshot.model.wirelog import WireLog
from snapshot.runner import diagnosis
from snapshot.runner.job import Attempt, Job, ScenarioInput, Timings
from snapshot.session.log import Log
from snapshot.session.normalise import Normaliser, tokenised
from snapshot.session.values import Values
from snapshot.suite import fixtures, steps
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode

_PATIENCE_AFTER_FAILURE = 0.5  # seconds; enough for most agents to flush their log


async def run(job: Job, given: ScenarioInput, agent: AgentInstance, sharing: Sharing) -> Attempt:
    timings = Timings()
    try:
        with timings.of("seed"):
            seeded = await seed(job, given, agent)
        with timings.of("agent"), serve(job, given, seeded, sharing) as served:
            process = await launch(served)
            driven = await drive(served, process)
    except (SnapshotError, OSError) as error:
        return Attempt([diagnosis.failure(error)], timings=timings)
    with timings.of("normalise"):
        harvested = harvest(driven)
        actual = normalise(job, given, harvested)
    failures, warnings = diagnosis.of_run(job, given, driven.talk, harvested, actual)
    if not job.mode.stores:  # otherwise the command compares, with the files that it is about to store
        with timings.of("compare"):
            failures = compare(job, actual, failures)
    return Attempt(failures, warnings, timings, harvested, actual, driven.reached_end)


async def open_agent(announce: Callable[[Path], None], job: Job) -> AgentInstance:
    """`announce` is told of the run folder, so that the pool can clear up after a killed worker."""
    place = folder.create(job.scenario.manifest.workspace_parent is not None, job.seed)
    try:
        announce(place.root)
        agent = AgentInstance(job.scenario, place)
        await agent.server.start()
    except BaseException:
        files.remove_tree(place.root)
        raise
    return agent


def read(job: Job) -> ScenarioInput:
    scenario, tree = job.scenario, Tree(job.scenario.root)
    inputs = steps.read_input(tree, scenario.key) if scenario.profile.has_steps else None
    logs = tokenised(fixtures.read_fixtures(tree, scenario), scenario.composition.rules)
    script = None if job.mode is Mode.RECORD else fixtures.read_script(tree, scenario, logs)
    return ScenarioInput(inputs, logs, script)


@dataclass(frozen=True)
class Seeded:
    agent: AgentInstance
    ignored: list[str]  # globs
    workspace: list[WorkspaceEntry]
    seconds_left: float


async def seed(job: Job, given: ScenarioInput, agent: AgentInstance) -> Seeded:
    scenario, left = job.scenario, job.timeout
    workspace.seed(scenario.folder / workspace.SEED, agent.folder.cwd)
    if routine := scenario.manifest.workspace_setup:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + left
        try:
            async with asyncio.timeout(left):
                await agent.set_up(routine)
        except TimeoutError:
            raise diagnosis.out_of_time(job.timeout, f"workspace setup {routine}") from None
        left = deadline - loop.time()
    ready_files = given.script.ready_files if given.script else []
    ignored = [*scenario.composition.ignore_paths, *map(glob.escape, ready_files)]
    return Seeded(agent, ignored, _capture(agent, ignored), left)


def _capture(agent: AgentInstance, ignored: list[str]) -> list[WorkspaceEntry]:
    if files.is_link(agent.folder.cwd):
        raise AgentError("the agent replaced the workspace with a link")
    return workspace.capture(agent.folder.cwd, ignored)


@dataclass(frozen=True)
class Served:
    seeded: Seeded
    talk: Conversation
    own_logs: AgentLogs


@contextmanager
def serve(job: Job, given: ScenarioInput, seeded: Seeded, sharing: Sharing) -> Iterator[Served]:
    """While this lasts, the agent's model server answers from the script, or from the live model."""
    agent, composition = seeded.agent, job.scenario.composition
    own_logs, values = AgentLogs(agent.folder.sessions), Values(agent.places(), composition.rules)
    wire = None if composition.keeps_own_log else WireLog(str(agent.folder.cwd), values)
    logs = wire.logs if wire else own_logs.logs
    if given.script is not None:
        source: Source = Player(given.script, composition, logs, values, agent.folder.cwd)
    else:
        from snapshot.model.proxy import Proxy  # httpx is slow to import

        assert job.upstream is not None
        source = Proxy(job.upstream, job.live_key, agent.server.key, logs)
    agent.folder.events.unlink(missing_ok=True)
    router, events = Router(composition, source, wire, job.seed), EventWriter(agent.folder.events)
    parent = next(iter(given.fixtures), None)
    agent.server.handler, agent.server.refused = router.handle, 0
    try:
        yield Served(
            seeded, Conversation(job.scenario, given.steps, parent, agent, router, events, sharing), own_logs
        )
    finally:
        agent.server.handler = None
        events.close()


async def launch(served: Served) -> AgentProcess:
    """On a kept agent, this is the process that is running already."""
    profile = profiles.named(served.talk.scenario.profile.name)
    return await served.talk.agent.launch(profile.task(served.talk) if profile.task else None)


@dataclass(frozen=True)
class Driven:
    talk: Conversation
    reached_end: bool
    initial: list[WorkspaceEntry]
    final: list[WorkspaceEntry] | None  # None after an error


async def drive(served: Served, process: AgentProcess) -> Driven:
    talk, seeded, failed = served.talk, served.seeded, served.talk.router.failed
    reached_end, final = False, None
    try:
        async with asyncio.timeout(seeded.seconds_left):
            reached_end = await _converse(talk, process)
            await talk.source.finish()
        served.own_logs.logs()
        served.own_logs.require_whole()
        final = _capture(talk.agent, seeded.ignored)
    except (SnapshotError, OSError) as caught:  # a TimeoutError is an OSError
        talk.error = caught
    talk.error = failed.result() if failed.done() else talk.error
    if talk.error:
        await talk.agent.stop(_PATIENCE_AFTER_FAILURE)
    if not talk.scenario.profile.has_steps and (logs := _logs(talk)):  # its driver sees no ACP updates
        talk.events.session_id = logs[0].id
        talk.events.log(logs[0].events)
    return Driven(talk, reached_end, seeded.workspace, final)


async def _converse(talk: Conversation, process: AgentProcess) -> bool:
    """False if the model server failed first: what the agent does after that is of no interest."""
    profile = profiles.named(talk.scenario.profile.name)
    driving = asyncio.create_task(profile.drive(talk, process))
    either: list[asyncio.Future[Any]] = [driving, talk.router.failed]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        driving.cancel()
        await asyncio.wait([driving])
    if not driving.cancelled():
        driving.result()
        if profile.against_own_log and not talk.wire:
            profile.against_own_log(talk, process)
    if talk.agent.server.refused:
        talk.warnings.append("the model server refused a call that lacked this run's key")
    return not driving.cancelled()


def _logs(talk: Conversation) -> list[Log]:
    try:
        return talk.logs()
    except (SnapshotError, OSError):
        return []  # the run has already failed, perhaps on this very log


def harvest(driven: Driven) -> Harvest:
    talk, agent = driven.talk, driven.talk.agent
    return Harvest(
        logs=_logs(talk),
        frames=talk.frames,
        sessions=talk.sessions,
        result=talk.result,
        workspace=driven.final or [],
        changes=[] if driven.final is None else workspace.changes(driven.initial, driven.final),
        stderr=agent.process.take_stderr() if agent.process else "",
        events=agent.folder.events.read_bytes() if agent.folder.events.exists() else b"",
        places=agent.places(talk.literals),
    )


def normalise(job: Job, given: ScenarioInput, harvested: Harvest) -> Actual:
    scenario = job.scenario
    normaliser = Normaliser(harvested.logs, harvested.places, scenario.composition.rules, harvested.sessions)
    actual = Actual([], not given.steps or given.steps.has_model_turn, passages=normaliser.digester.passages)
    capture = Capture(scenario, Tree(scenario.root).names(scenario.key), harvested, normaliser)
    for kind in KINDS:
        kind.capture(capture, actual)
    return actual


def compare(job: Job, actual: Actual, failures: list[Failure]) -> list[Failure]:
    """A run that has failed already is partial, so most differences would mean nothing."""
    if failures and failures[0].kind is not FailureKind.SCRIPT:
        return failures
    try:
        expected = read_expected(job.scenario, actual, Tree(job.scenario.root), [LOGS] if failures else KINDS)
        found = differences(job.scenario, expected, actual)
    except FormatError as error:
        return [*failures, diagnosis.failure(error)]
    if not (failures and found):
        return failures or found
    # A call too many or too few has a cause, and it is usually where the log first differs.
    first, *rest = failures
    return [replace(found[0], kind=first.kind, message=first.message, hint=first.hint), *rest]
