"""What is particular to replay, and to record and refresh, once the jobs have passed their guards."""

from collections.abc import Hashable
from dataclasses import replace

from snapshot.base.failure import Failure
from snapshot.commands import paid_calls, storage
from snapshot.commands.execution import Run
from snapshot.evidence import clone_check, guards
from snapshot.planning.changes import Fingerprints, PassedWith
from snapshot.results.result import Process, Status
from snapshot.suite import schemas
from snapshot.suite.scenario import Mode
from snapshot.workers import reuse_policy
from snapshot.workers.job import Job


def replay(run: Run, jobs: list[Job]) -> None:
    prints, needed, before = Fingerprints(run.suite.root), [], {}
    for job in jobs:
        key = job.scenario.key
        reuses = not run.options.fresh and reuse_policy.may_share(job.scenario, run.tree)
        before[key] = prints.of(job.scenario, job.terms)
        if run.options.changed and key in run.last and run.last[key].has_passed_with(before[key], reuses):
            run.decide(key, Status.CACHED)
        else:
            needed.append(replace(job, reuses=reuses))
    run.fan_out(needed)
    # Not before now: a kept agent has its last check when it ends, and a file may be edited during a run.
    prints = Fingerprints(run.suite.root)
    for job in needed:
        if (after := prints.of(job.scenario, job.terms)) == before[job.scenario.key]:
            run.proven[job.scenario.key] = PassedWith(after, job.reuses)


def rewrite(run: Run, jobs: list[Job]) -> None:
    """Record or refresh, and store what ran well."""
    results = {}
    try:
        jobs = _worth_recording(run, jobs) if run.options.mode is Mode.RECORD else jobs
        _run_to_store(run, jobs)
        results = {key: run.output.result_in(run.plan, key) for key in run.jobs}
        replaceable = list(results) if run.options.mode is Mode.RECORD else []
        run.plan.notes += storage.store_all(run.suite, results, run.output, run.options.mode, replaceable)
    except KeyboardInterrupt:
        # What was never stored must not show as passed.
        for key in (key for key in run.jobs if key in run.statuses or run.output.result_path(key).exists()):
            result = results.setdefault(key, run.output.result_in(run.plan, key))
            if result.status is Status.PASSED and not result.is_stored:
                result.status, result.held_back = Status.SKIPPED, True
                result.skip_reason = "not stored: the run was interrupted"
        raise
    finally:
        for result in results.values():
            if result.status is not Status.FAILED and not run.options.keep:
                run.output.remove_requests(result.key)
            run.save(result)
    if run.options.mode is Mode.REFRESH:
        schemas.renew(run.suite.root)
    run.plan.faults += clone_check.faults(run.suite, run.plan.keys)
    for key in (key for key in run.plan.keys if key not in run.jobs):
        faults = guards.check_scenario(run.suite, run.suite.scenarios[key], run.tree)
        if faults == [guards.OUTDATED]:
            run.plan.notes.append(f"{key} was skipped, so its evidence is still in the older form.")
        elif faults:
            run.decide(key, Status.FAILED, failures=list(map(Failure.of_fault, faults)))


def _worth_recording(run: Run, jobs: list[Job]) -> list[Job]:
    """Without those that could not be stored, or that need the files of one that could not."""
    paid_calls.require_room(run.suite, jobs)
    for job in jobs:
        if failures := paid_calls.objections(job):
            run.decide(job.scenario.key, Status.FAILED, failures=failures)
    failed = set(run.statuses).intersection(run.jobs)
    for scenario in (job.scenario for job in jobs if job.scenario.key not in failed):
        for key in [key for key in storage.needs(scenario) if key in failed][:1]:
            reason = f"not recorded: it needs the files of {key}, which failed"
            run.decide(scenario.key, Status.SKIPPED, skip_reason=reason)
    return [job for job in jobs if job.scenario.key not in run.statuses]


def _run_to_store(run: Run, jobs: list[Job]) -> None:
    """A kept process may only confirm the stored evidence. Whatever is written comes from a new one."""
    shared = _may_confirm(run, jobs)
    run.fan_out([replace(job, reuses=job.scenario.key in shared) for job in jobs])
    while shared:
        results = {key: run.output.result_in(run.plan, key) for key in run.jobs}
        shared = {key: job for key, job in shared.items() if results[key].process is not Process.RERUN}
        changing = storage.would_change(run.suite, results, run.output, shared) & shared.keys()
        # What has changed in the first session of a process might show in each, if each were the first.
        firsts = (shared[key].scenario for key in changing if results[key].process is Process.FRESH)
        groups = set(map(reuse_policy.process_key, firsts))
        changing |= {key for key, job in shared.items() if reuse_policy.process_key(job.scenario) in groups}
        if not changing:
            return
        for key in changing:
            del run.statuses[key]
        run.fan_out([replace(shared.pop(key), suspicion="") for key in sorted(changing)])


def _may_confirm(run: Run, jobs: list[Job]) -> dict[str, Job]:
    """One that is known to need new evidence, or that nobody shares a process with, would only run twice."""
    if run.options.mode is not Mode.REFRESH or run.options.fresh:
        return {}
    groups: dict[Hashable, list[Job]] = {}
    for job in jobs:
        scenario, last = job.scenario, run.last.get(job.scenario.key)
        may_share = reuse_policy.may_share(scenario, run.tree) and not (last and last.failed)
        if may_share and not guards.check_scenario(run.suite, scenario, run.tree):
            groups.setdefault(reuse_policy.process_key(scenario), []).append(job)
    return {job.scenario.key: job for group in groups.values() if len(group) > 1 for job in group}
