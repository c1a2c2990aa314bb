"""The failure of a hook that did not do its work. An agent passes over one, or takes it for a block."""

from collections.abc import Collection

from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import dumps
from snapshot.base.text import clip, printable
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.formats.hooks import GUARDS, Decision, HookRun

_LINES, _WIDTH = 12, 200


def _fault(run: HookRun, trace: Trace) -> str:
    calls = [trace.dialogue.calls[at] for at in run.calls]
    has_run = calls and all(call.has_failed is False for call in calls)
    if run.decision is Decision.BLOCK and run.event in GUARDS and has_run and "continue" not in run.said:
        return "decided to block, but the call ran all the same"
    return run.fault


def _words(run: HookRun) -> list[str]:
    """The start and the end of what it said. Runtimes put an error's name at one or the other."""
    said = dict(run.said)
    streams = [str(said.pop(name)) for name in ("stdout", "stderr") if name in said]
    lines = "\n".join([*(f"{name}: {dumps(value)}" for name, value in said.items()), *streams]).splitlines()
    return lines if len(lines) <= _LINES else [*lines[: _LINES // 2], "…", *lines[1 - _LINES // 2 :]]


def failures(case: Case, trace: Trace, expected: Collection[HookRun]) -> list[Failure]:
    """One for each distinct fault. `expected` are the runs whose error the scenario is about."""
    found: dict[str, Failure] = {}
    for run in (run for run in trace.hooks if run not in expected):
        if fault := _fault(run, trace):
            words = _words(run)
            lines = [f"the {run.event} hook {fault}", *[f"command: {run.command}"] * bool(run.command)]
            text = trace.places.tokenise("\n".join([*lines, *(f"  {line}" for line in words)]))
            lines = case.scenario.composition.in_sources(text).split("\n")
            message = printable("\n".join(clip(line, _WIDTH) for line in lines))
            hint = (
                f"Mend it. If it is meant to fail, expect `hook: {{event: {run.event}, decision: error}}`."
                + " If it lacks a file of your project, add that to `copy` in suite.yml."
                * bool(case.scenario.composition.copy)
                if run.fault
                else "A hook that runs in the background cannot block."
            )
            # A module that several hooks import fails in each of them.
            cause = f"{fault} {max(words[-1:], default=run.event)}"
            found.setdefault(cause, Failure(FailureKind.EXTENSION, message, hint))
    return list(found.values())
