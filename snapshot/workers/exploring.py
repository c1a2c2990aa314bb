"""Running one variant of `explore`. It has no evidence, so only the rules judge it."""

from collections.abc import Callable
from dataclasses import replace

from msgspec import structs

from snapshot.agent.drivers import sessions
from snapshot.base import yamlio
from snapshot.base.errors import SnapshotError
from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import dig, objects
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.checks import diagnosis, findings, prompts, recovery, script_warnings
from snapshot.checks.acp import traffic
from snapshot.formats import names
from snapshot.formats.acp import is_offered
from snapshot.results.result import Ask, Habits, Process
from snapshot.suite import story
from snapshot.suite.steps import Op
from snapshot.workers.job import Attempt, Job, Trial
from snapshot.workers.process_reuse import AgentManager

_REOPENS = {Op.LOAD_SESSION: sessions.LOAD, Op.RESUME_SESSION: sessions.RESUME}


async def explore(
    job: Job, trial: Trial, agents: AgentManager, restart: Callable[[], None]
) -> tuple[Attempt, Process]:
    scenario, label = job.scenario, f"actual/{job.scenario.key}/{names.SCRIPT}"
    told = story.parse(yamlio.parse(trial.script, label), scenario.profile, scenario.composition, trial.seed)
    case = replace(Case.of_story(scenario, told), seed=trial.seed)
    attempt, process = await agents.run(job, case, restart)
    return judged(trial, case, attempt), process


def judged(trial: Trial, case: Case, ran: Attempt) -> Attempt:
    """A variant that stopped, or went wrong, for a reason that no rule names has tested nothing."""
    trace, rules = ran.trace, findings.judge(case, ran.trace)
    failures = [structs.replace(one, file="", line=0) for one in rules.failures]  # no file of the suite's
    made = Attempt(failures, [*trace.warnings], timings=ran.timings, trace=trace, findings=rules.findings)
    made.failures += ran.failures[bool(trace.error) :]  # such as of the clean-up
    is_explained = not trace.error or any(recovery.ending(case, trace, prompts.turns(case, trace)))
    if not is_explained and trial.reply and trace.served and isinstance(trace.error, SnapshotError):
        made.skip_reason = f"the run stopped, for a reason that no rule names: {trace.error.message}"
    elif not is_explained:
        made.failures += diagnosis.of_run(case, trace, [])
    elif not trace.error:
        made.skip_reason = _unreached(trial, case, trace)
    made.habits = _habits(case, trace) if not trace.error or (is_explained and trace.ran_all_steps) else None
    if trial.must_fit and (misfits := _misfits(case, trace)):
        made.failures, made.habits = misfits + made.failures, None
    return made


def _misfits(case: Case, trace: Trace) -> list[Failure]:
    """The agent would answer "no such tool" in every variant, and each would pass."""
    hint = (
        f"Correct `tools` in the composition {case.scenario.composition.name} in suite.yml, or start the "
        "agent so that it offers this tool."
    )
    return [
        Failure(FailureKind.SCRIPT, f"the story calls {one.tool}, {one.objection}", hint)
        for one in script_warnings.wrong_calls(trace.served, trace)
    ][:1]


def _unreached(trial: Trial, case: Case, trace: Trace) -> str:
    assert case.script is not None
    aimed = case.script.roles[0].entries[trial.reply - 1 : trial.reply]
    if aimed and all(one.entry.line != aimed[0].line for one in trace.served):
        return "the turn ended before that reply"
    if trial.answer and all(one.answer != trial.answer for one in trace.permissions):
        return "the agent does not ask for permission there"
    if trial.has_command and not trace.aftermath.stopped_command:
        return "the agent does not run the command"
    return ""


def _habits(case: Case, trace: Trace) -> Habits:
    assert case.script is not None
    messages = traffic.read(trace.traffic)
    offer = next(
        (dig(one.result, "agentCapabilities") for one in messages if one.answers("initialize")), None
    )
    places = {
        call["id"]: (reply, index)
        for reply, entry in enumerate(case.script.roles[0].entries, 1)
        for index, call in enumerate(entry.calls)
    }
    requests = (one for one in trace.frames if one.get("method") == "session/request_permission")
    asks = [
        Ask(
            places.get(asked.call), [str(one.get("kind")) for one in objects(dig(frame, "params", "options"))]
        )
        for frame, asked in zip(requests, trace.permissions, strict=False)
    ]
    last = len(trace.prompts)  # the closing turn's call is not the story's own
    own = (one for one in trace.effects if one.reply.prompts < last or last == 1)
    changes_files = any(effect.before != effect.after for effect in own)
    return Habits([op for op, path in _REOPENS.items() if is_offered(offer, *path)], asks, changes_files)
