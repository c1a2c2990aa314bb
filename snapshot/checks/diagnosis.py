"""Turning whatever stopped a run into a failure that says what to do."""

import re
import traceback
from itertools import product

from msgspec.structs import replace

from snapshot.agent.drivers.context import DriverContext, Phase
from snapshot.agent.drivers.rpc import START_HINT, unended_line
from snapshot.agent.sandbox.terms import Confinement
from snapshot.base import errors
from snapshot.base.errors import AgentError, OutOfTimeError, OutputError, SnapshotError
from snapshot.base.failure import Failure, FailureKind
from snapshot.cases.trace import Trace
from snapshot.evidence.actual import Actual
from snapshot.formats import dialogue, messages, script
from snapshot.formats.responses import Purpose
from snapshot.workers.job import Job, ScenarioInput

_KINDS = {
    OutOfTimeError: FailureKind.TIMEOUT,
    AgentError: FailureKind.AGENT,
    errors.ScriptError: FailureKind.SCRIPT,
    errors.RecordError: FailureKind.RECORD,
    errors.ServerError: FailureKind.SERVER,
}
_STDERR_SHOWN = 2000
# How programs say that they have met a wall of the sandbox.
_DENIED = re.compile(
    r"read-only file system|no such file|not found|cannot find|no module named|unreachable|connection refused"
    r"|name resolution|could not resolve|couldn't connect|fetch failed|permission denied"
    r"|\bE(?:ROFS|NOENT|CONNREFUSED|NETUNREACH|AI_AGAIN|NOTFOUND|ACCES)\b|snapshot-(?:user|host)",
    re.IGNORECASE,
)


def failure(error: BaseException, stderr: str = "") -> Failure:
    if isinstance(error, SnapshotError):
        kind = next((kind for known, kind in _KINDS.items() if isinstance(error, known)), FailureKind.GUARD)
        if not isinstance(error, AgentError):
            return Failure(kind, error.message, error.hint)
        tail = stderr.strip()[-_STDERR_SHOWN:]
        return Failure(
            kind, f"scenario failed: {error}" + (f"\nagent stderr:\n{tail}" if tail else ""), error.hint
        )
    if isinstance(error, OSError):
        return Failure(FailureKind.WRITE, errors.os_problem(error), errors.of_disk(error).hint)
    hint = "Please report this.\n" + "".join(traceback.format_exception(error))
    return Failure(FailureKind.INTERNAL, f"agent-snapshot itself failed: {error!r}", hint)


def out_of_time(seconds: float, doing: str, hint: str = "") -> OutOfTimeError:
    hint = hint or "If the agent is only slow, raise --timeout."
    return OutOfTimeError(f"timed out after {seconds:g} s, during {doing}", hint)


def cleanup(error: OSError, run_failed: bool) -> Failure:
    subject = "snapshot scenario and cleanup failed" if run_failed else "snapshot cleanup failed"
    return Failure(
        FailureKind.INTERNAL, f"{subject}: {errors.os_problem(error)}", "Remove what is left by hand."
    )


def of_run(
    job: Job, given: ScenarioInput, context: DriverContext, harvest: Trace, actual: Actual
) -> tuple[list[Failure], list[str]]:
    """The failures and warnings that need no evidence to be seen."""
    found: list[Failure] = []
    for log, (code, hint) in product(actual.logs, job.scenario.refused_codes.items()):
        if calls := messages.failed_calls(log, code):
            message = f"session {log.id}: snapshot scenarios must not accept {code} ({', '.join(calls)})"
            message += dialogue.tools_of(log, calls)
            found.append(Failure(FailureKind.AGENT, message, hint))
    error, doubts = context.error, list(actual.doubts)
    # An answer that the script lacks is the likely cause of whatever stopped the run afterwards.
    found += [one for one in context.failures if not error or one.kind is FailureKind.SCRIPT]
    if isinstance(error, TimeoutError):
        doing = context.doing + (unended_line(context.agent.process) if context.agent.process else "")
        for name, server in context.servers.servers.items():
            doing += "".join(
                f"; the MCP server {name} had not answered {c.name}" for c in server.journal.unanswered[:1]
            )
        error = out_of_time(job.timeout, doing, START_HINT if context.phase is Phase.HANDSHAKE else "")
    elif not error and given.script is None and actual.has_model_turn:
        error = _on_no_wire(harvest) if context.router.count else AgentError("nothing was recorded")
    if error:
        found.append(failure(error, harvest.stderr))
        if _may_have_missed_the_model(error, given, context):
            found[-1] = replace(found[-1], hint=f"{_never_called(context)}\n{found[-1].hint}".strip())
        elif doubts and isinstance(error, AgentError):
            # The error's own hint would have the scenario expect less, until it passes and tests nothing.
            found[-1] = replace(
                found[-1], hint=f"Mend this first, since it may be the cause: {doubts.pop(0)}"
            )
    unseen = bool(harvest.changes) and not job.scenario.manifest.workspace_final
    warnings = [f"{job.scenario.name}: a changed workspace requires workspace.final"] * unseen
    warnings += context.warnings + (doubts if job.mode.stores else [])
    return [*map(context.source.blame, found[:1]), *found[1:]], warnings


def of_confinement(job: Job, failures: list[Failure], stderr: str) -> list[str]:
    """A note, if the run may have failed for being confined."""
    said = [text for one in failures for text in (one.message, one.diff, stderr)]
    if not (job.terms.confinement.holds and any(map(_DENIED.search, said))):
        return []
    fix = (
        "Show it a path with --allow-read."
        if job.terms.confinement is Confinement.FORCED
        else "Name a path or a port under `allow` in suite.yml, or write `confine: off` to compare."
    )
    return [
        "A scenario that failed was confined: it had no network, another user name, no sight of your home "
        f"or of /tmp, and could write only in its own folder. {fix}"
    ]


def _on_no_wire(harvest: Trace) -> AgentError | None:
    """For a recording whose calls were all passed on unread, so that it has no conversation."""
    lines = [one.response.request for one in harvest.responses if one.response]
    if not lines or any(one.purpose is not Purpose.OTHER for one in harvest.responses):
        return None
    return AgentError(
        f"the agent sent {lines[-1]}, and made no call on a wire that the suite can read",
        "Set it to use Chat Completions, Responses, Messages or Gemini's API, and check its base URL.",
    )


def codes_lost(job: Job, given: ScenarioInput, actual: Actual) -> list[str]:
    """An agent with a log of its own names an error itself, and that name is what is stored."""
    if not (given.script and job.mode.stores and job.scenario.composition.keeps_own_log):
        return []
    notes = []
    for role, log in zip(given.script.roles, actual.logs, strict=False):
        for entry, logged in zip(role.entries, script.entries(log), strict=False):
            meant, taken = entry.error_code, logged.error_code
            if meant and taken and meant != taken:
                notes.append(
                    f"{job.scenario.key}: the agent took the error {meant} for {taken}, and logs it so."
                )
    return notes


def _may_have_missed_the_model(error: Exception, given: ScenarioInput, context: DriverContext) -> bool:
    if context.router.count or (given.script and not given.script.roles[0].entries):
        return False
    if not isinstance(error, AgentError | errors.ScriptError) or isinstance(error, OutputError):
        return False  # the cause is known
    # An agent with a log of its own comes from a preset, so its crash has some other cause.
    crashed = not context.wire and context.agent.process and (context.agent.process.status or 0) > 0
    return context.phase is Phase.PROMPTED and not crashed


def _never_called(context: DriverContext) -> str:
    cause = (
        "The agent called the model server without this run's key. Pass it the key"
        if context.agent.server.refused
        else "The agent never called the model server, so it may be ignoring the base URL. Point it there"
    )
    return (
        f"{cause} in suite.yml, under the names that it reads:\n"
        f"  compositions:\n    {context.scenario.composition.name}:\n      env:\n"
        '        OPENAI_BASE_URL: "{{modelUrl}}/v1"\n        OPENAI_API_KEY: "{{modelKey}}"'
    )
