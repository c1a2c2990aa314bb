"""From plans and their results to one report. Nothing passes by omission.

A run's own report is read from its output folder just as a shard's is, so the two cannot disagree. Each
failure ends with commands that are ready to paste.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import asdict

from snapshot.base.errors import Fault, FormatError
from snapshot.base.failure import Failure, FailureKind, Nature, Standing
from snapshot.base.text import counted
from snapshot.cases.trace import Spent
from snapshot.planning.options import Options
from snapshot.report import causes, grid, offers
from snapshot.report.model import Found, Report, RunStatus, Verdict
from snapshot.results.output import Output
from snapshot.results.result import Plan, Result, Status
from snapshot.suite.scenario import Mode

_DIED = "Its worker died or never started. Run it again."


def of_folder(out: str) -> Report:
    plan = Output(Path(out)).read_plan()
    return of_run(plan, list(read_verdicts(plan, out)))


def of_run(plan: Plan, verdicts: list[Verdict]) -> Report:
    # One part of a split may have nothing to run; the merged report judges the whole.
    return conclude([plan], verdicts, plan.faults, plan.out, plan.interrupted, may_be_empty=bool(plan.shard))


def read_verdicts(plan: Plan, out: str, name: str = "", hint: str = _DIED) -> Iterator[Verdict]:
    """One for each key of the plan. `name` is what messages call the folder."""
    output = Output(Path(out))
    for key in plan.keys:
        try:
            result = output.result_in(plan, key)
        except FormatError as error:
            problem = error.message if output.result_path(key).exists() else f"missing from {name or out}"
        else:
            if (result.run_id, result.key) == (plan.run_id, key):
                yield judge(result, out, output.actual(key))
                continue
            problem = f"stale in {name or out}, left by another run"
        profile = plan.profiles.get(key, "")
        if plan.interrupted:
            yield Verdict(key, profile, Status.SKIPPED, skip_reason="the run was interrupted", out=out)
        else:
            yield missing(key, profile, f"no result for {key}: {problem}", hint, out)


def judge(result: Result, out: str, actual: Path | None = None) -> Verdict:
    """A result whose status and failures disagree is a failure."""
    verdict = Verdict(**asdict(result), out=out)
    if verdict.status is Status.FAILED and not verdict.failures:
        verdict.failures = [Failure(FailureKind.INTERNAL, f"{result.key} failed and gives no reason")]
    verdict.status = Status.FAILED if verdict.failures else verdict.status
    verdict.actual = actual if verdict.status in (Status.PASSED, Status.FAILED) else None
    # Those of a shard may lie on another machine.
    verdict.run_folders = list(filter(os.path.isdir, result.run_folders))
    return verdict


def missing(key: str, profile: str, message: str, hint: str, out: str = Options.out) -> Verdict:
    """Stands in for a result that should exist."""
    return Verdict(
        key, profile, Status.FAILED, failures=[Failure(FailureKind.INTERNAL, message, hint)], out=out
    )


def conclude(
    plans: list[Plan],
    verdicts: list[Verdict],
    faults: Iterable[Fault],
    out: str = Options.out,
    interrupted: bool = False,
    may_be_empty: bool = False,
) -> Report:
    statuses, faults = {verdict.status for verdict in verdicts}, list(dict.fromkeys(faults))
    if not (interrupted or may_be_empty or faults or statuses - {Status.SKIPPED}):
        why = "every selected scenario was skipped" if verdicts else "no scenario was selected"
        faults = [Fault(f"nothing ran: {why}", "Select a scenario that this host can run in this mode.")]
    found, upgrade = causes.of(verdicts), plans[0].upgrade if len(plans) == 1 else None
    # A release may say things in other words.
    failing = [cause for cause in found if not upgrade or cause.nature is Nature.BEHAVIOUR]
    status = RunStatus.FAILED if faults or failing else RunStatus.PASSED
    report = Report(
        Mode.REPLAY,
        RunStatus.INTERRUPTED if interrupted else status,
        verdicts,
        found,
        faults,
        upgrade=upgrade,
    )
    notes = [*(note for plan in plans for note in plan.notes), *(n for one in verdicts for n in one.notes)]
    report.notes, report.out = list(dict.fromkeys(notes)), out
    if plans:
        report.mode, report.suite, report.flags = plans[0].mode, plans[0].suite, plans[0].flags
        report.selecting = plans[0].selecting if len(plans) == 1 else []
        report.preset = plans[0].preset
        report.duration_ms = max(plan.duration_ms for plan in plans)
    offered = offers.Offers(report)
    for verdict in (verdict for verdict in verdicts if verdict.failures):
        verdict.commands = offered.for_scenario(verdict)
    for cause in report.causes:
        cause.commands = offered.for_causes([cause])
    report.notes += [
        *_doubts(verdicts),
        *grid.unseen_known(plans, verdicts),
        *_outdated_recordings(report),
        *_spent(verdicts),
    ]
    return report


def _doubts(verdicts: list[Verdict]) -> Iterator[str]:
    """One note for each rule that is broken, but may not hold for this agent."""
    by_rule: dict[str, list[Found]] = {}
    for one in Found.gather(verdicts, Standing.NOTE):
        by_rule.setdefault(one.rule, []).append(one)
    for first, *others in by_rule.values():
        more = len({key for one in (first, *others) for key in one.scenarios}) - 1
        where = first.scenarios[0] + f" and {more} more" * bool(more)
        yield f"{first.rule} in {where}: {first.message}. This does not fail, since {first.why}."


def _spent(verdicts: list[Verdict]) -> Iterator[str]:
    if each := [verdict.spent for verdict in verdicts if verdict.spent]:
        total = sum(each, Spent())
        yield (
            f"Recording used {counted(total.calls, 'call')} to the upstream, with {total.input_tokens} input "
            f"and {total.output_tokens} output tokens."
            + f" Stored responses answered {total.reused} more."
            * bool(total.reused)
        )


def _outdated_recordings(report: Report) -> Iterator[str]:
    """A replay cannot show what a model would answer to the new words."""
    if report.mode is Mode.RECORD:
        return
    live = [
        verdict.key
        for verdict in report.scenarios
        if verdict.live and any(one.nature is Nature.WORDING for one in (*verdict.changes, *verdict.stored))
    ]
    if live:
        yield (
            "These live recordings were made under the old words, and a model may answer the new ones in "
            f"another way. `snapshot record` asks it again: {', '.join(dict.fromkeys(live))}"
        )
