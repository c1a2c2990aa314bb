"""Turning whatever stopped a run into a failure that says what to do."""

import traceback
from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from snapshot.base import errors
from snapshot.base.errors import AgentError, OutOfTimeError, OutputError, SnapshotError
from snapshot.base.failure import Failure, FailureKind
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace, UpstreamUse
from snapshot.formats import dialogue, messages, script
from snapshot.formats.responses import Purpose

_KINDS = {
    OutOfTimeError: FailureKind.TIMEOUT,
    AgentError: FailureKind.AGENT,
    errors.ScriptError: FailureKind.SCRIPT,
    errors.RecordError: FailureKind.RECORD,
    errors.ServerError: FailureKind.SERVER,
    errors.PluginError: FailureKind.EXTENSION,
}
_STDERR_SHOWN = 2000
_STALLED = "Nothing was stored. The upstream was still answering; if it is only slow, raise --timeout."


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


def cleanup(error: OSError, run_failed: bool) -> Failure:
    subject = "snapshot scenario and cleanup failed" if run_failed else "snapshot cleanup failed"
    return Failure(
        FailureKind.INTERNAL, f"{subject}: {errors.os_problem(error)}", "Remove what is left by hand."
    )


def of_run(case: Case, trace: Trace, causes: list[str]) -> list[Failure]:
    """What stopped the run, or shows that it was broken. `causes` are the script's warnings."""
    found = list(_refused_codes(case, trace))
    error = trace.error or _nothing_recorded(case, trace)
    # An answer that the script lacks is the likely cause of whatever stopped the run afterwards.
    found += [one for one in trace.failures if not trace.error or one.kind is FailureKind.SCRIPT]
    if error:
        stopped = failure(error, trace.stderr)
        if _may_have_missed_the_model(error, case, trace):
            stopped = replace(stopped, hint=f"{_never_called(case, trace)}\n{stopped.hint}".strip())
        elif causes and isinstance(error, AgentError):
            # The error's own hint would have the scenario expect less, until it passes and tests nothing.
            stopped = replace(stopped, hint=f"Mend this first, since it may be the cause: {causes[0]}")
        found.append(stopped)
    return [_or_upstream(one, trace.upstream) for one in found[:1]] + found[1:]


def _refused_codes(case: Case, trace: Trace) -> Iterator[Failure]:
    for (role, log), (code, hint) in product(enumerate(trace.logs), case.scenario.refused_codes.items()):
        if ids := messages.failed_calls(log, code):
            message = f"session {{{{session:{role + 1}}}}}: snapshot scenarios must not accept {code}"
            message += f" ({', '.join(ids)})" + dialogue.tools_of(log, ids)
            yield Failure(FailureKind.AGENT, message, hint)


def _or_upstream(found: Failure, upstream: UpstreamUse) -> Failure:
    """An agent that is refused or kept waiting fails in words of its own, which hide the cause."""
    if upstream.refusal and found.kind in (FailureKind.AGENT, FailureKind.TIMEOUT):
        return Failure(FailureKind.RECORD, upstream.refusal.message, upstream.refusal.hint)
    is_stalled = upstream.is_answering and found.kind is FailureKind.TIMEOUT
    return replace(found, hint=_STALLED) if is_stalled else found


def _nothing_recorded(case: Case, trace: Trace) -> AgentError | None:
    if case.script or not case.has_model_turn:
        return None
    if not trace.calls:
        return AgentError("nothing was recorded")
    lines = [one.response.request for one in trace.responses if one.response]
    if not lines or any(one.purpose is not Purpose.OTHER for one in trace.responses):
        return None
    return AgentError(
        f"the agent sent {lines[-1]}, and made no call on a wire that the suite can read",
        "Set it to use Chat Completions, Responses, Messages or Gemini's API, and check its base URL.",
    )


def codes_lost(case: Case, trace: Trace) -> Iterator[str]:
    """An agent with a log of its own names an error itself, and that name is what is stored."""
    roles = case.script.roles if case.script and case.scenario.composition.keeps_own_log else []
    for role, log in zip(roles, trace.logs, strict=False):
        for entry, logged in zip(role.entries, script.entries(log), strict=False):
            meant, taken = entry.error_code, logged.error_code
            if meant and taken and meant != taken:
                yield f"{case.scenario.key}: the agent took the error {meant} for {taken}, and logs it so."


def _may_have_missed_the_model(error: Exception, case: Case, trace: Trace) -> bool:
    if trace.calls or (case.script and not case.script.roles[0].entries):
        return False
    if not isinstance(error, AgentError | errors.ScriptError) or isinstance(error, OutputError):
        return False  # the cause is known
    # An agent with a log of its own comes from a preset, so its crash has some other cause.
    crashed = case.scenario.composition.keeps_own_log and (trace.exit_status or 0) > 0
    return trace.was_prompted and not crashed


def _never_called(case: Case, trace: Trace) -> str:
    cause = (
        "The agent called the model server without this run's key. Pass it the key"
        if trace.keyless_calls
        else "The agent never called the model server, so it may be ignoring the base URL. Point it there"
    )
    return (
        f"{cause} in suite.yml, under the names that it reads, in `env` or in a file under `home`:\n"
        f"  compositions:\n    {case.scenario.composition.name}:\n      env:\n"
        '        OPENAI_BASE_URL: "{{modelUrl}}/v1"\n        OPENAI_API_KEY: "{{modelKey}}"'
    )
