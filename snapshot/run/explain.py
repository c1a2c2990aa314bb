"""Turning whatever stopped a run into a failure that says what to do."""

import traceback

from snapshot.base.errors import AgentError, FormatError, RecordError, ScriptError, SnapshotError
from snapshot.drivers.rpc import START_HINT
from snapshot.evidence.failure import Failure
from snapshot.suite.composition import Composition

_KINDS = {AgentError: "agent", ScriptError: "script", RecordError: "record", FormatError: "guard"}
_STDERR_SHOWN = 2000


def failure(error: BaseException, stderr: str = "") -> Failure:
    if isinstance(error, AgentError):
        return Failure("agent", scenario_failed(error.message, stderr), error.hint)
    if isinstance(error, SnapshotError):
        return Failure(_KINDS.get(type(error), "guard"), error.message, error.hint)
    if isinstance(error, OSError):
        return Failure("write", os_problem(error), "Check free space and permissions there.")
    trace = "".join(traceback.format_exception(error))
    return Failure("internal", f"agent-snapshot itself failed: {error!r}", f"Please report this.\n{trace}")


def os_problem(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)


def scenario_failed(detail: str, stderr: str) -> str:
    tail = stderr.strip()[-_STDERR_SHOWN:]
    return f"scenario failed: {detail}" + (f"\nagent stderr:\n{tail}" if tail else "")


def timeout(seconds: float, doing: str, stderr: str) -> Failure:
    hint = START_HINT if "initialize" in doing else "If the agent is only slow, raise --timeout."
    return Failure("timeout", scenario_failed(f"timed out after {seconds:g} s, during {doing}", stderr), hint)


def cleanup(error: BaseException, run_failed: bool) -> Failure:
    subject = "snapshot scenario and cleanup failed" if run_failed else "snapshot cleanup failed"
    detail = os_problem(error) if isinstance(error, OSError) else repr(error)
    return Failure("internal", f"{subject}: {detail}", "Remove what is left by hand.")


def never_called(composition: Composition, refused: int) -> str:
    cause = (
        "The agent called the model server without this run's key. Pass it the key"
        if refused
        else "The agent never called the model server, so it may be ignoring the base URL. Point it there"
    )
    return (
        f"{cause} in suite.yml, under the names that it reads:\n"
        f"  compositions:\n    {composition.name}:\n      env:\n"
        '        OPENAI_BASE_URL: "{{modelUrl}}/v1"\n        OPENAI_API_KEY: "{{modelKey}}"'
    )
