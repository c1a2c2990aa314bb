"""From a `Case` to its `Trace`, on one agent process. `run` lists the stages. None of them reads evidence.

A failure before the agent is launched ends the run there. After that, the stages go on, so that the report
can show how far the agent got. The agent is left running only if it is to be kept and all went well.
"""

import asyncio
import glob
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from snapshot.agent import activity, folder, install, repository, surroundings
from snapshot.agent.drivers.context import DriverContext, Phase, Sharing
from snapshot.agent.drivers.events import EventWriter
from snapshot.agent.drivers.rpc import START_HINT, unended_line
from snapshot.agent.dsh.logs import AgentLogs
from snapshot.agent.instance import AgentInstance
from snapshot.agent.mcp.hub import Hub
from snapshot.agent.process import AgentProcess
from snapshot.base import files, secrets, waiting
from snapshot.base.errors import AgentError, OutOfTimeError, PluginError, ScriptError, SnapshotError
from snapshot.base.jsonio import JsonObject
from snapshot.cases.case import Case
from snapshot.cases.trace import Aftermath, RunFiles, Trace, UpstreamUse
from snapshot.formats import hooks
from snapshot.formats.host_facts import HostFacts
from snapshot.formats.log import Log
from snapshot.formats.normalise import Normaliser
from snapshot.formats.values import Values
from snapshot.model import lenient
from snapshot.model.player import Player
from snapshot.model.response_recorder import RequestDigests, ResponseRecorder
from snapshot.model.router import Router
from snapshot.model.wirelog import WireLog
from snapshot.run import probes
from snapshot.run.conditions import Conditions, Timings
from snapshot.run.drivers import DRIVERS
from snapshot.run.file_watch import FileWatch
from snapshot.suite import copies, side_calls, workspace
from snapshot.suite.composition import Upstream
from snapshot.suite.scenario import ScenarioSettings
from snapshot.suite.workspace import WorkspaceEntry

_PATIENCE_AFTER_FAILURE = 0.5  # seconds; enough for most agents to flush their log
_SIDE_CALL_SECONDS = 1.0
# How long an idle agent may be silent in a lenient scenario. After a rate limit, some wait for a minute.
_SILENCE_SECONDS, _AFTER_RATE_LIMIT_SECONDS, _IMPATIENT_SECONDS = 30, 90, 10


async def run(
    case: Case,
    conditions: Conditions,
    agent: AgentInstance,
    sharing: Sharing,
    before_first_call: Callable[[Trace], None] | None = None,
) -> Trace:
    """`before_first_call` sees the run as it stands then, and may raise to keep the call from the model."""
    timings, deadline = Timings(), asyncio.get_running_loop().time() + conditions.timeout
    with surroundings.umask(surroundings.UMASK):
        try:
            with timings.of("seed"):
                seeded = await seed(case, conditions, agent, sharing.reuses, deadline)
            with timings.of("agent"), serve(case, conditions, agent, sharing) as served:
                if before_first_call:
                    served.context.router.before_first = lambda: before_first_call(
                        _so_far(served.context, seeded)
                    )
                async with aclosing(served.context.servers):
                    process = await launch(served.context)
                    driven = await drive(served, seeded, process, conditions, deadline)
        except (SnapshotError, OSError) as error:
            return Trace(error=agent.folder.explained(error), timings=timings)
        trace = collect(served, seeded, driven)
        if case.expected and not trace.error:
            with timings.of("expect"):
                trace = replace(trace, probes=await probes.take(case.expected, agent, deadline))
    return replace(trace, timings=timings)


async def open_agent(
    scenario: ScenarioSettings, conditions: Conditions, announce: Callable[[Path], None] = lambda _: None
) -> AgentInstance:
    """`announce` is told of the run folder, so that the pool can clear up after a killed worker."""
    around = conditions.surroundings
    place = folder.create(scenario.manifest.workspace_parent is not None, conditions.seed, around.temp)
    try:
        announce(place.root)
        agent = AgentInstance(scenario, place, around, conditions.terms, conditions.keeps_folder)
    except BaseException:
        place.remove()
        raise
    try:
        await agent.open()
    except BaseException:
        await agent.close()
        raise
    return agent


@dataclass(frozen=True)
class Seeded:
    ignored: list[str]  # globs
    workspace: list[WorkspaceEntry]
    modes: dict[str, int]
    copied: list[WorkspaceEntry]
    in_home: list[WorkspaceEntry]


async def seed(
    case: Case, conditions: Conditions, agent: AgentInstance, is_kept: bool, deadline: float
) -> Seeded:
    scenario, own = case.scenario, agent.folder.guarded
    own.set_modes(surroundings.UMASK)
    copied, in_home = copies.into_run(scenario, own.cwd, own.home)
    case.seed.write(own.cwd)
    if routine := scenario.manifest.workspace_setup:
        try:
            async with asyncio.timeout_at(deadline):
                await agent.set_up(routine, is_kept)
        except TimeoutError:
            raise _out_of_time(conditions, f"workspace setup {routine}") from None
    ready_files = case.script.ready_files if case.script else []
    ignored = [*scenario.composition.ignore_paths, *map(glob.escape, ready_files)]
    ignored += [".git"] * scenario.has_repository
    entries = _capture(agent, ignored)
    return Seeded(ignored, entries, workspace.modes(own.cwd, entries), copied, in_home)


def _capture(agent: AgentInstance, ignored: list[str]) -> list[WorkspaceEntry]:
    if files.is_link(agent.folder.guarded.cwd):
        raise AgentError("the agent replaced the workspace with a link")
    return workspace.capture(agent.folder.guarded.cwd, ignored)


def _out_of_time(conditions: Conditions, doing: str, hint: str = "") -> OutOfTimeError:
    hint = hint or "If the agent is only slow, raise --timeout."
    return OutOfTimeError(f"timed out after {conditions.timeout:g} s, during {doing}", hint)


@dataclass(frozen=True)
class Served:
    context: DriverContext
    own_logs: AgentLogs
    upstream: Callable[[], UpstreamUse]
    watch: FileWatch


@contextmanager
def serve(case: Case, conditions: Conditions, agent: AgentInstance, sharing: Sharing) -> Iterator[Served]:
    """While this lasts, the agent's model server answers from the script, or from the live model."""
    composition, own = case.scenario.composition, agent.folder.guarded
    own_logs, values = AgentLogs(own.sessions), Values(agent.places(), composition.rules)

    def normalised(text: str, _: str) -> str:
        """As the evidence will have it, for a log that must not show what the evidence will not."""
        return values(HostFacts(agent.host())(values.places.tokenise(text)))

    def so_far(caller: str) -> Normaliser:
        sessions = filter(None, [*context.sessions, caller])
        return Normaliser(logs(), agent.places(context.literals), composition.rules, sessions)

    wire = (
        None
        if composition.keeps_own_log
        else WireLog(str(agent.folder.cwd), normalised, composition.injected_text)
    )
    logs = wire.logs if wire else own_logs.logs
    digests, script = RequestDigests(so_far, normalised, conditions.upstream), case.script or case.continued
    cuts_text = bool(case.story and case.steps)
    kind, aftermath = Player, Aftermath()
    if case.script and (case.story or case.scenario.manifest.lenient):
        composition = side_calls.with_token_counts(composition)
    if case.script and case.scenario.manifest.lenient:
        kind, composition = lenient.LenientPlayer, lenient.with_side_calls(composition)
    stored = kind(script, composition, logs, values, own.cwd, digests, cuts_text) if script else None
    player, watch = stored if case.script else None, FileWatch(case, agent.folder, aftermath)
    if player:
        player.on_asked, player.on_serving = watch.asked, watch.serving
    else:
        from snapshot.model.proxy import ContinuingProxy, Proxy  # httpx is slow to import

        assert conditions.upstream is not None
        reach = conditions.upstream, conditions.live_key, agent.server.key, logs
        live = ContinuingProxy(*reach, stored, digests) if stored else Proxy(*reach)
    router = Router(composition, player or live, wire, conditions.seed)
    router.recorder = ResponseRecorder(values, digests) if conditions.is_recording else None
    if case.script and case.hints.is_unjudged_recording and (recorded := case.script.recorded_requests):
        as_recorded = RequestDigests(so_far, normalised, composition.upstream or Upstream(""))
        router.is_unlike_recorded = lambda call: as_recorded(call) not in recorded
    own.events.unlink(missing_ok=True)
    agent.hooks.begin()
    servers = Hub(agent, composition, case.story.returns if case.story else [], router.fail)
    context = DriverContext(case, agent, router, servers, EventWriter(own.events), sharing, player)
    context.aftermath, context.on_cancel = aftermath, watch.cancelled
    agent.server.handler, agent.server.refused = router.handle, []
    try:
        yield Served(context, own_logs, UpstreamUse if player else live.use, watch)
    finally:
        agent.server.handler = None
        context.events.close()


async def launch(context: DriverContext) -> AgentProcess:
    """On a kept agent, this is the process that is running already."""
    driver = DRIVERS[context.scenario.profile.name]
    await context.servers.start()
    context.literals |= context.servers.literals
    rows = driver.own_patch(context) if driver.own_patch and not context.wire else {}
    task = driver.task(context) if driver.task else None
    try:
        return await context.agent.launch(task, rows)
    except AgentError as error:
        _judge_install(context, error, has_run=False)
        raise


def _judge_install(context: DriverContext, error: Exception | None, *, has_run: bool) -> None:
    """`error` is made to say so, if the install is given up because its agent has never run."""
    if pinned := context.scenario.composition.install:
        if has_run:
            install.has_started(pinned)
        elif isinstance(error, AgentError | ScriptError) and install.distrust(pinned):
            anew = f"{pinned.spec} has never started here, so the next run installs it anew."
            error.hint = f"{error.hint}\n{anew}".strip()


@dataclass(frozen=True)
class Driven:
    error: Exception | None
    reached_end: bool
    workspace: list[WorkspaceEntry] | None
    git: JsonObject


async def drive(
    served: Served, seeded: Seeded, process: AgentProcess, conditions: Conditions, deadline: float
) -> Driven:
    context, agent, router = served.context, served.context.agent, served.context.router
    error: Exception | None = None
    reached_end, final, git = False, None, {}
    try:
        async with asyncio.timeout_at(deadline):
            reached_end = await _converse(context, process, conditions)
            if reached_end and context.sharing.reuses and agent.exit is None:
                await _await_side_calls(context)
                await agent.come_to_rest()
            await context.source.finish()
            if reached_end:
                context.servers.finish(was_prompted=bool(router.calls))
            if reached_end and context.scenario.has_repository:
                context.doing = "the reading of the git repository"
                git = await repository.state(agent, seeded.ignored)
        served.own_logs.logs()
        served.own_logs.require_whole()
        final = _capture(agent, seeded.ignored)
    except (SnapshotError, OSError) as caught:  # a TimeoutError is an OSError
        error = caught
    error = router.failed.result() if router.failed.done() else error and (context.servers.refusal or error)
    error = error and agent.folder.explained(error)
    has_run = bool(context.frames or router.calls or context.servers.traffic)
    if has_run or process.status:
        _judge_install(context, error, has_run=has_run)
    if error:
        await context.servers.aclose()
        await agent.stop(_PATIENCE_AFTER_FAILURE)
    if isinstance(error, TimeoutError):
        error = _timed_out(context, agent.process or process, conditions)
    if not context.scenario.profile.has_steps and (logs := _logs(context)):  # its driver sees no ACP updates
        context.events.session_id = logs[0].id
        context.events.log(logs[0].events)
    return Driven(error, reached_end, final, git)


async def _converse(context: DriverContext, process: AgentProcess, conditions: Conditions) -> bool:
    """False if the model server failed first: what the agent does after that is of no interest."""
    work = DRIVERS[context.scenario.profile.name].drive(context, process)
    driving = asyncio.create_task(
        waiting.first_of(work, _fail_at_hang(context, conditions)) if context.is_lenient else work
    )
    either: list[asyncio.Future[Any]] = [driving, context.router.failed]
    try:
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        driving.cancel()
        await asyncio.wait([driving])
    if not driving.cancelled():
        driving.result()
    context.warnings += context.router.keyless(context.agent.server.refused)
    return not driving.cancelled()


async def _fail_at_hang(context: DriverContext, conditions: Conditions) -> None:
    def is_excused() -> bool:
        is_waiting = context.ran_all_steps or not context.router.calls  # these have limits of their own
        has_call = any(server.journal.unanswered for server in context.servers.servers.values())
        is_stalled = bool(context.player and context.player.is_stalling)
        return is_waiting or has_call or is_stalled or bool(activity.running(context.commands))

    silent, seen = 0, context.progress()
    while True:
        await activity.rest(context.progress, _IMPATIENT_SECONDS)
        before, seen = seen, context.progress()
        silent = 0 if is_excused() else _IMPATIENT_SECONDS + silent * (before == seen)
        was_limited = any(call.response.status == 429 for call in context.router.calls[-1:])
        limit = _AFTER_RATE_LIMIT_SECONDS if was_limited else _SILENCE_SECONDS
        if silent >= (_IMPATIENT_SECONDS if conditions.is_impatient else limit):
            raise OutOfTimeError(f"the agent did nothing for {silent} s, during {context.doing}")


async def _await_side_calls(context: DriverContext) -> None:
    """One that follows the turn, as Codex's for a title does, would land in the next scenario."""
    wanted, calls = set(context.case.hints.side_calls), context.router.calls
    await waiting.until(lambda: wanted <= {one.side_call for one in calls}, _SIDE_CALL_SECONDS)


def _timed_out(context: DriverContext, process: AgentProcess, conditions: Conditions) -> OutOfTimeError:
    doing = context.doing + unended_line(process)
    for name, server in context.servers.servers.items():
        for call in server.journal.unanswered[:1]:
            doing += f"; the MCP server {name} had not answered {call.name}"
    return _out_of_time(conditions, doing, START_HINT if context.phase is Phase.HANDSHAKE else "")


def _logs(context: DriverContext) -> list[Log]:
    try:
        return context.logs()
    except (SnapshotError, OSError):
        return []  # the run has already failed, perhaps on this very log


def _so_far(context: DriverContext, seeded: Seeded) -> Trace:
    """What can be seen without disturbing a run that goes on."""
    agent, router, player = context.agent, context.router, context.player
    return Trace(
        calls=[one for one in router.calls if one.session not in context.sharing.past.sessions],
        logs=_logs(context),
        frames=context.frames,
        traffic=context.traffic,
        sessions=context.sessions,
        result=context.result,
        stop_reasons=context.stop_reasons,
        permissions=context.permissions,
        mcp=context.servers.traffic,
        files=RunFiles(seeded.workspace, copied=seeded.copied),
        open_after_cancel=context.open_after_cancel,
        aftermath=context.aftermath,
        keyless_calls=len(agent.server.refused),
        served=player.served if player else (),
        prompts=list(map("\n".join, player.prompts)) if player else (),
        conventions=context.scenario.composition.mcp,
        places=agent.places(context.literals),
        host=agent.host(),
        passed=agent.passed,
        typed=sorted(context.wire.typed) if context.wire else (),
        expanded=sorted(context.wire.expanded) if context.wire else (),
        failures=context.failures,
        warnings=context.warnings,
        notes=context.notes + (player.notes if player else []),
        was_prompted=context.phase is Phase.PROMPTED,
        ran_all_steps=context.ran_all_steps,
    )


def collect(served: Served, seeded: Seeded, driven: Driven) -> Trace:
    context, agent, final = served.context, served.context.agent, driven.workspace or []
    own, recorder, player = agent.folder.guarded, context.router.recorder, context.player
    stderr, before = agent.take_stderr(), set(seeded.workspace)
    written = {f"the workspace file {e.path}": f"{e.path}\n{e.text}" for e in final if e not in before}
    new_files = context.scenario.manifest.workspace_final  # otherwise not even their names are evidence
    modes = workspace.set_modes(seeded.modes, workspace.modes(own.cwd, final), new_files)
    strays = [] if driven.workspace is None else agent.strays()
    if not driven.error:  # otherwise a call may have been stopped halfway
        served.watch.finish()
    so_far = _so_far(context, seeded)
    runs = hooks.in_order(agent.hooks.runs(so_far))
    # A hook that blocks a call leaves nothing to ask. So one script serves before and after it is mended.
    blocked = {call.id for run in runs for call in run.blocked(so_far.dialogue)}
    error = driven.error or next((one for id, one in context.unasked.items() if id not in blocked), None)
    try:
        if not agent.hooks.plugin_query:
            agent.require_plugins(stderr)
    except PluginError as cause:
        error = cause
    return replace(
        so_far,
        hooks=runs,
        effects=served.watch.effects,
        files=RunFiles(
            seeded.workspace, driven.workspace, seeded.copied, modes, strays, driven.git, seeded.in_home
        ),
        stderr=stderr,
        servers_stderr=context.servers.stderr,
        exit_status=agent.process.status if agent.process else None,
        events=own.events.read_bytes() if own.events.is_file() else b"",
        key_shown_in=secrets.places_of(agent.server.key, {"stderr": stderr, **written}) + agent.key_holders(),
        # A recording's are read from the bytes that were sent, so that the proof sees those.
        responses=recorder.given() if recorder else player.repeater.given if player else (),
        upstream=served.upstream(),
        error=error,
        reached_end=driven.reached_end,
    )
