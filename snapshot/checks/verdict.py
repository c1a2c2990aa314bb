"""All the checks on one run."""

from typing import NamedTuple

from snapshot.base.errors import AgentError
from snapshot.base.failure import Failure
from snapshot.base.text import printable
from snapshot.cases.case import Case
from snapshot.cases.trace import Trace
from snapshot.checks import (
    diagnosis,
    dsh_output,
    expected,
    findings,
    hooks,
    prompt_cache,
    script_warnings,
    session_results,
)
from snapshot.checks.prompt_cache import CacheUse


class Checked(NamedTuple):
    broken: list[Failure]  # of the run itself, which may then be partial
    unmet: list[Failure]  # its expectations
    warnings: list[str]
    notes: list[str]
    rules: findings.Judged
    cache: CacheUse


def check(case: Case, trace: Trace, is_to_be_stored: bool = False) -> Checked:
    """What may make a scenario test nothing is said once, when its run is stored."""
    scenario, (misrouted, wrong_calls) = case.scenario, script_warnings.of(case, trace)
    broken = diagnosis.of_run(case, trace, causes := misrouted + wrong_calls)
    warnings, notes = list(trace.warnings), list(trace.notes)
    if trace.files.changed and not scenario.manifest.workspace_final:
        warnings.insert(0, f"{scenario.name}: a changed workspace requires workspace.final")
    if is_to_be_stored:
        warnings += causes[1:] if isinstance(trace.error, AgentError) else causes  # the first is its hint
        notes += diagnosis.codes_lost(case, trace)
    rules, cache = findings.judge(case, trace), prompt_cache.measure(trace.calls)
    cache = CacheUse(cache.shares, printable(trace.places.tokenise(cache.first_break)))
    if crashes := hooks.failures(case, trace, expected.hooks_meant_to_fail(case, trace)):
        return Checked(crashes, [], [], [], rules, cache)  # whatever else went wrong may follow from them
    if trace.error:
        return Checked(broken, [], warnings, notes, rules, cache)
    unmet = expected.failures(case, trace, cache) if case.expected else []
    if case.session_results:
        unlike, more = session_results.check(case, trace, expected.calls_meant_to_fail(case, trace))
        unmet, notes = unmet + unlike, notes + more
    return Checked(broken + dsh_output.failures(case, trace), unmet, warnings, notes, rules, cache)
