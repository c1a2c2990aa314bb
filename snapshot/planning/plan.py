"""From a suite and the options to a plan and its jobs. Raises UsageError if nothing can run."""

import os
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from snapshot.base.errors import UsageError
from snapshot.planning import confinement_policy, selection
from snapshot.planning.options import Options
from snapshot.results import fingerprints, recordings
from snapshot.results.result import Plan
from snapshot.suite.composition import Upstream
from snapshot.suite.scenario import Mode, Scenario, Suite
from snapshot.workers.job import Job


class Planned(NamedTuple):
    plan: Plan
    jobs: dict[str, Job]
    skipped: dict[str, str]  # why, for each of the plan's keys that has no job


def plan_run(suite: Suite, options: Options, run_id: str = "") -> Planned:
    """With `run_id`, the results of that run count as this one's."""
    selection.require(options.platform)
    selected = selection.select(suite, options)
    reasons = {scenario.key: selection.skip_reason(scenario, options.mode) for scenario in selected}
    if all(reasons.values()):
        hint = "; ".join(f"{key}: {reason}" for key, reason in list(reasons.items())[:3])
        raise UsageError(f"nothing to {options.mode}: every selected scenario is skipped", hint)
    share = selection.shard(selected, options.shard)
    plan = new_plan(suite, options, selected, share)
    plan.run_id = run_id or plan.run_id
    jobs = {
        scenario.key: _job(suite, scenario, options, plan) for scenario in share if not reasons[scenario.key]
    }
    jobs = confinement_policy.with_terms(suite, jobs, options, plan.notes.append)
    own = {
        one.name
        for job in jobs.values()
        if (one := job.scenario.composition).reuse == "auto" and not one.install
    }
    if own and options.mode is Mode.REPLAY and not options.fresh:
        named = ", ".join(sorted(own))
        plan.notes.append(
            f"`reuse: auto` keeps only a preset's own release. For {named}, write `reuse: true`."
        )
    return Planned(plan, jobs, {key: reasons[key] for key in plan.keys if reasons[key]})


def new_plan(suite: Suite, options: Options, selected: list[Scenario], share: list[Scenario]) -> Plan:
    profiles = {scenario.key: scenario.profile.name for scenario in share}
    return plan_of(suite, options, [scenario.key for scenario in selected], profiles)


def plan_of(suite: Suite, options: Options, selected: list[str], profiles: dict[str, str]) -> Plan:
    """`profiles` has the keys of this part's share."""
    return Plan(
        uuid.uuid4().hex,
        options.mode,
        options.suite,
        options.out,
        fingerprints.suite_hash(suite),
        selection=selected,
        keys=list(profiles),
        shard=options.shard,
        platform=options.platform,
        host=sys.platform,
        strict=options.strict,
        flags=options.deciding_flags,
        selecting=options.selecting_flags,
        profiles=profiles,
    )


def _job(suite: Suite, scenario: Scenario, options: Options, plan: Plan) -> Job:
    out = Path(options.out).absolute()
    job = Job(
        scenario,
        options.mode,
        out,
        plan.run_id,
        options.strict,
        timeout=options.timeout,
        keeps_folder=options.keep,
    )
    if options.mode is not Mode.RECORD:
        return job
    is_stored = scenario.pin.key not in plan.keys or selection.skip_reason(
        suite.scenarios[scenario.pin.key], job.mode
    )
    job = replace(job, is_recording=True, continues=options.continue_, has_stored_pin=bool(is_stored))
    upstream = scenario.composition.upstream
    if options.continue_ and recordings.finished(scenario):
        return replace(job, upstream=upstream, is_recorded=True)
    if options.upstream:
        upstream = structs.replace(upstream or Upstream(""), url=options.upstream)
    if upstream is None:
        raise UsageError(
            f"composition {scenario.composition.name} has no upstream to record from",
            "Add `upstream: {url: ..., keyEnv: ...}` to it in suite.yml, or pass --upstream.",
        )
    key = os.environ.get(upstream.key_env, "").strip()
    if upstream.key_env and not (key and key.isascii() and key.isprintable()):
        problem = "holds characters that no key has" if key else "is not set"
        hint = f"Recording {scenario.key} needs the key for {upstream.url}."
        hint += " If that server wants none, write `upstream: {keyEnv: null}` in suite.yml." * (not key)
        raise UsageError(f"{upstream.key_env} {problem}", hint)
    return replace(job, upstream=upstream, live_key=key)
