"""The stages of one scenario on one agent process. `run` lists them.

A failure before the agent is launched ends the run there. After that, the stages go on, so that the report
can show how far the agent got. The agent is left running only if it is to be kept and all went well.
"""

import asyncio
import glob
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from snapshot.agent import folder, install, repository, surroundings
from snapshot.agent.drivers.context import DriverContext, Sharing
from snapshot.agent.drivers.events import EventWriter
from snapshot.agent.dsh.logs import AgentLogs
from snapshot.agent.instance import AgentInstance
from snapshot.agent.mcp.hub import Hub
from snapshot.agent.process import AgentProcess
from snapshot.base import files, secrets, waiting
from snapshot.base.errors import AgentError, FormatError, ScriptError, SnapshotError
from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import JsonObject
from snapshot.cases.trace import Trace
from snapshot.checks import acp, diagnosis, expected
from snapshot.evidence import file_changes
from snapshot.evidence.actual import Actual
from snapshot.evidence.comparison import differences, notes, read_expected, why_unstorable
from snapshot.evidence.kinds import KINDS, LOGS
from snapshot.evidence.kinds.details import new_faults
from snapshot.evidence.rendering import normalise, settler
from snapshot.formats import names, served_responses
from snapshot.formats.log import Log
from snapshot.formats.normalise import Normaliser, tokenised
from snapshot.formats.values import Values
from snapshot.model.binding import LogView
from snapshot.model.player import Player
from snapshot.model.response_recorder import RequestDigests, ResponseRecorder
from snapshot.model.router import Router, Source
from snapshot.model.wirelog import WireLog
from snapshot.run.drivers import DRIVERS
from snapshot.suite import copies, details, expectations, fixtures, inputs, steps, story, workspace
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode
from snapshot.suite.workspace import WorkspaceEntry
from snapshot.workers import first_request
from snapshot.workers.job import Attempt, Job, ScenarioInput, Timings

_PATIENCE_AFTER_FAILURE = 0.5  # seconds; enough for most agents to flush their log
_SIDE_CALL_SECONDS = 1.0


async def run(job: Job, given: ScenarioInput, agent: AgentInstance, sharing: Sharing) -> Attempt:
    timings, deadline = Timings(), asyncio.get_running_loop().time() + job.timeout
    try:
        with surroundings.umask(surroundings.UMASK):
            with timings.of("seed"):
                seeded = await seed(job, given, agent, sharing.keep)
            with timings.of("agent"), serve(job, given, seeded, sharing) as served:
                async with aclosing(served.context.servers):
                    process = await launch(served)
                    driven = await drive(served, process)
    except (SnapshotError, OSError) as error:
        return Attempt([diagnosis.failure(agent.folder.explained(error))], timings=timings)
    with timings.of("normalise"):
        harvested = harvest(driven)
        actual = normalise(job, given, harvested)
    if player := driven.context.player:
        actual.astray = player.doubts.astray(job.scenario)
        actual.wrong_calls = player.doubts.wrong_calls(job.scenario, driven.context.servers.unshown_tools)
    failures, warnings = diagnosis.of_run(job, given, driven.context, harvested, actual)
    if warnings:  # a kept process might not give them again
        actual.details.inputs.pop(inputs.AGENT, None)
    attempt = Attempt(
        failures, warnings, timings, harvested, actual, driven.reached_end, driven.context.has_run_all
    )
    if job.compares:
        with timings.of("compare"):
            attempt.failures, attempt.notes = compare(job, actual, failures)
            if any(failure.changes for failure in attempt.failures) and not failures:
                attempt.unstorable = why_unstorable(job.scenario, actual)
            if details.is_bare(Tree(job.scenario.root), job.scenario):
                attempt.warnings.append(details.BARE)
    if given.expected and not driven.context.error:
        with timings.of("expect"), surroundings.umask(surroundings.UMASK):
            attempt.failures[:0] = await expected.failures(
                given.expected, driven.context, harvested, deadline
            )
    attempt.notes += driven.context.notes
    if player and given.script:
        attempt.notes += [*given.script.notes, *dict.fromkeys(player.repeater.notes)]
        attempt.notes += diagnosis.codes_lost(job, given, actual)
    return attempt


async def open_agent(announce: Callable[[Path], None], job: Job) -> AgentInstance:
    """`announce` is told of the run folder, so that the pool can clear up after a killed worker."""
    place = folder.create(job.scenario.manifest.workspace_parent is not None, job.seed, job.surroundings.temp)
    try:
        announce(place.root)
        agent = AgentInstance(job.scenario, place, job.surroundings, job.terms)
    except BaseException:
        place.remove()
        raise
    try:
        await agent.open()
    except BaseException:
        await agent.close()
        raise
    return agent


def read(job: Job) -> ScenarioInput:
    scenario, tree = job.scenario, Tree(job.scenario.root)
    expected, digests = expectations.read(tree, scenario), partial(inputs.of, tree, scenario)
    if told := story.read(tree, scenario):
        taken = told.input if scenario.profile.has_steps else None
        return ScenarioInput(taken, [], told.script, told, expected, digests())
    taken = steps.read_input(tree, scenario.key) if scenario.profile.has_steps else None
    written = fixtures.read_fixtures(tree, scenario)
    logs, script = tokenised(written, scenario.composition.rules), None
    if job.mode is not Mode.RECORD or job.continues:
        script = fixtures.read_script(tree, scenario, logs)
        if stored := fixtures.read_responses(tree, scenario):
            path = f"{scenario.fixture_owner}/{names.RESPONSES}"
            script = served_responses.with_responses(script, stored, written, path)
    return ScenarioInput(taken, logs, script, None, expected, digests())


@dataclass(frozen=True)
class Seeded:
    agent: AgentInstance
    ignored: list[str]  # globs
    workspace: list[WorkspaceEntry]
    modes: dict[str, int]
    texts: list[str]  # of the scenario's own files, without what a setup has made
    seconds_left: float
    copied: set[WorkspaceEntry]  # from the composition; they are evidence only if the agent changes them


async def seed(job: Job, given: ScenarioInput, agent: AgentInstance, is_kept: bool) -> Seeded:
    scenario, left = job.scenario, job.timeout
    agent.folder.guarded.set_modes(surroundings.UMASK)
    copied = copies.into_run(scenario, agent.folder.guarded.cwd, agent.folder.guarded.home)
    own = workspace.seed(scenario.folder / workspace.SEED, agent.folder.guarded.cwd)
    if routine := scenario.manifest.workspace_setup:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + left
        try:
            async with asyncio.timeout(left):
                await agent.set_up(routine, is_kept)
        except TimeoutError:
            raise diagnosis.out_of_time(job.timeout, f"workspace setup {routine}") from None
        left = deadline - loop.time()
    ready_files = given.script.ready_files if given.script else []
    ignored = [*scenario.composition.ignore_paths, *map(glob.escape, ready_files)]
    ignored += [".git"] * scenario.has_repository
    entries = _capture(agent, ignored)
    texts = [
        text for entry in (*own, *copied) for text in (entry.path, entry.content) if entry.kind == "text"
    ]
    modes = workspace.modes(agent.folder.guarded.cwd, entries)
    return Seeded(agent, ignored, entries, modes, texts, left, set(copied) - set(own))


def _capture(agent: AgentInstance, ignored: list[str]) -> list[WorkspaceEntry]:
    if files.is_link(agent.folder.guarded.cwd):
        raise AgentError("the agent replaced the workspace with a link")
    return workspace.capture(agent.folder.guarded.cwd, ignored)


@dataclass(frozen=True)
class Served:
    seeded: Seeded
    context: DriverContext
    own_logs: AgentLogs


@contextmanager
def serve(job: Job, given: ScenarioInput, seeded: Seeded, sharing: Sharing) -> Iterator[Served]:
    """While this lasts, the agent's model server answers from the script, or from the live model."""
    agent, composition = seeded.agent, job.scenario.composition
    own_logs = AgentLogs(agent.folder.guarded.sessions)
    values, wire = Values(agent.places(), composition.rules), None
    settle = settler(values, agent.host)
    if not composition.keeps_own_log:
        wire = WireLog(str(agent.folder.cwd), settle, composition.injected_text)
    logs = wire.logs if wire else own_logs.logs

    def so_far(caller: str) -> Normaliser:
        sessions = filter(None, [*context.sessions, caller])
        return Normaliser(logs(), agent.places(context.literals), composition.rules, sessions)

    question = RequestDigests(so_far, settle, job.upstream)
    script = given.script or given.continued
    cwd, cuts_text = agent.folder.guarded.cwd, bool(given.story and given.steps)
    stored = Player(script, composition, logs, values, cwd, question, cuts_text) if script else None
    player = stored if given.script else None
    source = player or _live(job, agent, logs, stored, question)
    agent.folder.guarded.events.unlink(missing_ok=True)
    router, events = Router(composition, source, wire, job.seed), EventWriter(agent.folder.guarded.events)
    router.texts = {} if expected.reads_requests(given.expected) else None
    router.tape = ResponseRecorder(values, question) if job.mode is Mode.RECORD else None
    parent = next(iter(given.fixtures), None)
    servers = Hub(agent, composition, given.story.returns if given.story else [], router.fail)
    context = DriverContext(
        job.scenario, given.steps, parent, agent, router, servers, events, sharing, player, given.story
    )
    if job.has_stored_pin and player is None:
        router.before_first = partial(first_request.require_pinned, job, given, context, seeded.texts)
    agent.server.handler, agent.server.refused = router.handle, 0
    try:
        yield Served(seeded, context, own_logs)
    finally:
        agent.server.handler = None
        events.close()


def _live(
    job: Job, agent: AgentInstance, logs: LogView, stored: Player | None, question: RequestDigests
) -> Source:
    from snapshot.model.continuation import Continuing  # httpx is slow to import
    from snapshot.model.proxy import Proxy

    assert job.upstream is not None
    reach = job.upstream, job.live_key, agent.server.key, logs
    return Continuing(*reach, stored, question) if stored else Proxy(*reach)


async def launch(served: Served) -> AgentProcess:
    """On a kept agent, this is the process that is running already."""
    profile = DRIVERS[served.context.scenario.profile.name]
    context = served.context
    await context.servers.start()
    context.literals |= context.servers.literals
    rows = profile.own_patch(context) if profile.own_patch and not context.wire else {}
    task = profile.task(context) if profile.task else None
    try:
        return await context.agent.launch(task, rows)
    except AgentError as error:
        raise _judge_install(context, error, has_run=False) or error from None


def _judge_install(context: DriverContext, error: Exception | None, *, has_run: bool) -> Exception | None:
    """`error`, which says so if the install is given up because its agent has never run."""
    if pinned := context.scenario.composition.install:
        if has_run:
            install.has_started(pinned)
        elif isinstance(error, AgentError | ScriptError) and install.distrust(pinned):
            anew = f"{pinned.spec} has never started here, so the next run installs it anew."
            error.hint = f"{error.hint}\n{anew}".strip()
    return error


@dataclass(frozen=True)
class Driven:
    context: DriverContext
    reached_end: bool
    seeded: Seeded
    final: list[WorkspaceEntry] | None  # None after an error
    git: JsonObject


async def drive(served: Served, process: AgentProcess) -> Driven:
    context, seeded, failed = served.context, served.seeded, served.context.router.failed
    reached_end, final, git = False, None, {}
    try:
        async with asyncio.timeout(seeded.seconds_left):
            reached_end = await _converse(context, process)
            if reached_end and context.sharing.keep and context.agent.exit is None:
                await _await_side_calls(context)
                await context.agent.come_to_rest()
            await context.source.finish()
            if reached_end:
                context.servers.finish(was_prompted=bool(context.router.count))
            if reached_end and context.scenario.has_repository:
                context.doing = "the reading of the git repository"
                git = await repository.state(context.agent, seeded.ignored)
        served.own_logs.logs()
        served.own_logs.require_whole()
        final = _capture(context.agent, seeded.ignored)
    except (SnapshotError, OSError) as caught:  # a TimeoutError is an OSError
        context.error = caught
    context.error = failed.result() if failed.done() else context.error
    context.error = context.error and context.agent.folder.explained(context.error)
    has_run = bool(context.frames or context.router.count or context.servers.traffic)
    if has_run or process.status:
        _judge_install(context, context.error, has_run=has_run)
    if context.error:
        await context.servers.aclose()
        await context.agent.stop(_PATIENCE_AFTER_FAILURE)
    if not context.scenario.profile.has_steps and (logs := _logs(context)):  # its driver sees no ACP updates
        context.events.session_id = logs[0].id
        context.events.log(logs[0].events)
    return Driven(context, reached_end, seeded, final, git)


async def _converse(context: DriverContext, process: AgentProcess) -> bool:
    """False if the model server failed first: what the agent does after that is of no interest."""
    profile = DRIVERS[context.scenario.profile.name]
    driving = asyncio.create_task(profile.drive(context, process))
    either: list[asyncio.Future[Any]] = [driving, context.router.failed]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        driving.cancel()
        await asyncio.wait([driving])
    if not driving.cancelled():
        driving.result()
        if profile.against_own_log and not context.wire:
            profile.against_own_log(context, process)
    if context.agent.server.refused:
        context.warnings.append("the model server refused a call that lacked this run's key")
    return not driving.cancelled()


async def _await_side_calls(context: DriverContext) -> None:
    """One that follows the turn, as Codex's for a title does, would land in the next scenario."""
    stored = details.usable(Tree(context.scenario.root), context.scenario.key).side_calls.keys()
    await waiting.until(
        lambda: stored <= {one.side_call for one in context.router.received}, _SIDE_CALL_SECONDS
    )


def _logs(context: DriverContext) -> list[Log]:
    try:
        return context.logs()
    except (SnapshotError, OSError):
        return []  # the run has already failed, perhaps on this very log


def harvest(driven: Driven) -> Trace:
    context, agent, seeded = driven.context, driven.context.agent, driven.seeded
    stderr, final = agent.process.take_stderr() if agent.process else "", driven.final or []
    before, own = set(seeded.workspace), agent.folder.guarded
    written = {f"the workspace file {e.path}": f"{e.path}\n{e.text}" for e in final if e not in before}
    new_files = context.scenario.manifest.workspace_final  # otherwise not even their names are evidence
    return Trace(
        logs=_logs(context),
        frames=context.frames,
        sessions=context.sessions,
        result=context.result,
        workspace=[entry for entry in final if entry not in seeded.copied],
        changes=[] if driven.final is None else file_changes.changes(seeded.workspace, final),
        stderr=stderr,
        events=own.events.read_bytes() if own.events.is_file() else b"",
        places=agent.places(context.literals),
        host=agent.host(),
        typed=sorted(context.wire.typed) if context.wire else [],
        seeded=seeded.texts,
        requests=[one for one in context.router.received if one.session not in context.sharing.past.sessions],
        passed=agent.passed,
        violations=acp.violations(context.traffic),
        modes=workspace.set_modes(seeded.modes, workspace.modes(own.cwd, final), new_files),
        strays=[] if driven.final is None else agent.strays(),
        key_shown_in=secrets.places_of(agent.server.key, {"stderr": stderr, **written}) + agent.key_holders(),
        open_after_cancel=context.open_after_cancel,
        sent=context.router.sent.records if context.router.sent else {},
        permissions=context.permissions,
        git=driven.git,
        responses=context.responses,
        spent=context.source.spent,
        mcp=context.servers.traffic,
    )


def compare(job: Job, actual: Actual, failures: list[Failure]) -> tuple[list[Failure], list[str]]:
    """The failures and notes. A run that has failed already is partial, so most differences mean nothing."""
    scenario, tree = job.scenario, Tree(job.scenario.root)
    try:
        if failures and (known := details.read(tree, scenario.key)):
            failures = failures + new_faults(scenario, known, actual.details)  # one may be the cause
        if failures and failures[0].kind is not FailureKind.SCRIPT:
            return failures, []
        expected = read_expected(scenario, actual, tree, [LOGS] if failures else KINDS)
        found = differences(scenario, expected, actual)
    except FormatError as error:
        return [*failures, diagnosis.failure(error)], []
    if not (failures and found):
        return failures or found, notes(expected, actual)
    # A call too many or too few has a cause, and it is usually where the log first differs.
    first, *rest = failures
    return [replace(found[0], kind=first.kind, message=first.message, hint=first.hint, changes=()), *rest], []
