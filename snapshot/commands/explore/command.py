"""The stages of `explore`: the plain stories, then their variants, then an inquiry into each finding.

A finding counts once a new process has shown it again. If none does, its variants are run again on new
processes, and one that still cannot be repeated is only noted.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from textwrap import indent

from msgspec import structs

from snapshot.base.errors import UsageError
from snapshot.base.failure import Failure, FailureKind
from snapshot.base.text import counted
from snapshot.commands import execution
from snapshot.commands.explore import trials, variants
from snapshot.commands.explore.draft import Draft
from snapshot.commands.explore.inquiry import Attempt, Inquiries, Lead, Proof
from snapshot.commands.explore.kinds import PLAIN
from snapshot.commands.explore.trials import Trials
from snapshot.commands.explore.variants import Variant
from snapshot.planning import selection
from snapshot.planning.options import Options
from snapshot.planning.plan import plan_of
from snapshot.report import aggregate, publish
from snapshot.report.model import Observer, Report
from snapshot.results.output import FINDINGS, Output
from snapshot.results.result import Habits, Plan, Result, Status
from snapshot.rulebook.work import TURN_NO_HANG
from snapshot.suite import layers
from snapshot.suite.composition import Composition, Known
from snapshot.suite.config import SUITE_FILE
from snapshot.suite.scenario import Suite
from snapshot.workers.job import Job, Trial
from snapshot.workers.pool import Listener, Pool, Schedule, Work
from snapshot.workers.worker_start import Spawner

_USUAL_MS = 200
_SHOWN_LINES = 30  # of a finding's script


def explore(options: Options, observer: Observer, spawner: Spawner) -> Report:
    with (
        _suite_folder(options) as folder,
        execution.opened(replace(options, suite=folder), observer) as suite,
        tempfile.TemporaryDirectory(prefix=".explore-", dir=options.out) as scratch,
    ):
        _Exploration(suite, options, observer, spawner, Path(scratch).absolute()).run()
        report = aggregate.of_folder(options.out)
        publish.write_files(report, Path(options.out))
    return report


@contextmanager
def _suite_folder(options: Options) -> Iterator[str]:
    if not options.preset:
        if options.suite == Options.suite and not Path(options.suite).exists():
            hint = "Name a built-in agent with --preset, or describe your own with `snapshot init --command`."
            raise UsageError(f"explore needs an agent, and there is no {options.suite}/{SUITE_FILE}", hint)
        yield options.suite
        return
    if options.composition or options.suite != Options.suite:
        flag = "--composition" if options.composition else "--suite"
        raise UsageError(f"--preset uses no suite, so it takes no {flag}", "Leave one of the two out.")
    with tempfile.TemporaryDirectory(prefix="snapshot-preset-") as folder:
        Path(folder, SUITE_FILE).write_text(
            f"version: 1\ncompositions: {{default: {{preset: {options.preset}}}}}"
        )
        yield folder


class _Exploration:
    def __init__(
        self, suite: Suite, options: Options, observer: Observer, spawner: Spawner, scratch: Path
    ) -> None:
        self._started, self._options, self._observer = time.monotonic(), options, observer
        self._spawner, self._hidden, self._scratch = spawner, execution.live_keys(suite), scratch
        selection.require(options.platform)
        selected, (part, parts) = variants.select(suite, options), options.shard or (1, 1)
        self._variants = {one.key: one for one in selected[part - 1 :: parts]}
        self._plan, self._output = _plan(suite, options, selected, self._variants), Output(Path(options.out))
        self._plains = {(one := variants.plain(v.story)).key: one for v in self._variants.values()}
        self._trials = Trials(suite, [one.story for one in self._plains.values()], options, self._plan)
        self._results: dict[str, Result] = {}
        self._habits: dict[str, Habits | None] = {}  # by the key of each plain story
        self._proofs: dict[Lead, Proof] = {}
        self._schedule = Schedule([])

    def run(self) -> None:
        self._observer.planned(len(self._variants))
        self._output.begin(structs.replace(self._plan, running=True))
        self._output.clear_findings()
        try:
            execution.prepare_agents(list(self._trials.jobs.values()), self._options, self._observer)
            self._explore()
        except KeyboardInterrupt:
            self._plan.interrupted = True
        self._write_findings()
        self._plan.duration_ms = round((time.monotonic() - self._started) * 1000)
        self._output.write_plan(self._plan)

    def _explore(self) -> None:
        """Under --fail-fast a stage stops at its first failure, and goes on if that is not confirmed."""
        while waiting := [one for one in self._variants.values() if one.key not in self._results]:
            if self._options.fail_fast and any(one.failures for one in self._results.values()):
                for one in waiting:
                    self._skip(one, "not run, after --fail-fast")
                return
            for one in (one for one in waiting if self._obstacle(one)):
                self._skip(one, self._obstacle(one))
            plains = [one for key, one in self._plains.items() if key not in self._habits]
            plains = [one for one in plains if not self._obstacle(one)]
            self._fan_out(plains or [one for one in waiting if one.key not in self._results])
            if self._options.fail_fast:
                self._inquire()
        self._inquire()

    def _obstacle(self, variant: Variant) -> str:
        story, plain = variant.story, variants.plain(variant.story).key
        if lack := story.lacks or selection.lacking(story.settings.get("platform")):
            return lack
        return variant.obstacle(self._habits[plain]) if plain in self._habits else ""

    def _skip(self, variant: Variant, reason: str) -> None:
        profile, agent = variant.story.profile.name, variant.story.composition.name
        result = Result(variant.key, profile, Status.SKIPPED, agent, run_id=self._plan.run_id)
        self._save(structs.replace(result, skip_reason=reason, cell=variant.cell))

    def _save(self, result: Result) -> None:
        self._output.write_result(result)
        self._results[result.key] = result
        self._observer.finished(result)

    def _fan_out(self, chosen: list[Variant], is_final: bool = False) -> None:
        """A plain story that is not selected is run all the same, for the agent's habits."""
        self._schedule = Schedule([])
        for one in chosen:
            varied = one.varied
            number = one.draft.replies.index(varied.reply) + 1 if one.kind != PLAIN else 0
            trial = Trial(
                number, varied.answer, varied.has_command, one.kind == PLAIN and one.story.is_built_in
            )
            job = self._trials.job(one.story, one.key, one.draft, trial, is_final=is_final)
            job = job if one.key in self._variants else replace(job, out=self._scratch, keeps_folder=False)
            self._schedule.add(Work(job, _USUAL_MS))
        self._pool(self)

    def _pool(self, listener: Listener) -> None:
        Pool(self._options.workers, lambda: self._spawner.take(self._hidden), listener, self._schedule).run()

    def started(self, job: Job) -> None:
        if job.scenario.key in self._variants:
            self._observer.started(job.scenario.key)

    def finished(self, job: Job, result: Result, written: bool) -> None:
        if result.key in self._plains:
            self._habits[result.key] = result.habits
        if variant := self._variants.get(result.key):
            self._save(structs.replace(result, cell=variant.cell))
            if self._options.fail_fast and result.failures and job.is_impatient:
                self._schedule.clear()
        elif result.habits is None:  # or this part would only skip, and not say why
            self._plan.faults += [one.as_fault(result.key) for one in result.failures[:1]]

    def _leads(self) -> dict[Lead, list[Variant]]:
        """Those without a proof, each with its variants in the order of the plan."""
        found: dict[Lead, list[Variant]] = {}
        for key, variant in self._variants.items():
            for lead in Lead.all_of(self._results[key]) if key in self._results else ():
                found.setdefault(lead, []).append(variant)
        return {lead: shown for lead, shown in found.items() if lead not in self._proofs}

    def _inquire(self) -> None:
        doubtful = self._prove()
        self._fan_out(list(dict.fromkeys(one for shown in doubtful.values() for one in shown)), is_final=True)
        left = self._prove()
        for lead, shown in (doubtful | left).items():
            if lead not in self._proofs:
                self._withdraw(lead, shown[0], left.get(lead, []))

    def _prove(self) -> dict[Lead, list[Variant]]:
        """Gives the leads that still have no proof."""
        self._schedule, inquiries = Schedule([]), Inquiries(self._schedule_attempt, self._proofs)
        if leads := self._leads():
            self._observer.note(
                f"Shrinking {counted(len(leads), 'finding')}, to confirm each on a new process."
            )
        for lead, shown in leads.items():
            inquiries.open(lead, shown[0])
        self._pool(inquiries)
        return self._leads()

    def _schedule_attempt(self, variant: Variant, key: str, attempt: Attempt) -> None:
        job = self._trials.job(variant.story, key, attempt.draft, Trial(), is_final=attempt.is_final)
        job = replace(job, out=self._scratch, keeps_folder=False)
        self._schedule.add(Work(job, max(self._results[variant.key].duration_ms, _USUAL_MS), has_sequel=True))

    def _withdraw(self, lead: Lead, first: Variant, shown: list[Variant]) -> None:
        if shown or lead.rule != TURN_NO_HANG.id:  # otherwise the agent was only slow
            self._plan.notes.append(
                f"{first.key} showed {lead.label}, but a new process did not show it again."
            )
        for result in (self._results[one.key] for one in shown):
            finding = Lead.all_of(result)[lead]
            result.findings.remove(finding)
            result.failures = [one for one in result.failures if not _is_of(one, finding.label)]
            self._save(structs.replace(result, status=Status.FAILED if result.failures else Status.PASSED))

    def _write_findings(self) -> None:
        for lead, proof in sorted(self._proofs.items()):
            folder = self._output.add_finding(lead.name)
            trials.write(folder, proof.story, proof.draft, f"Shows {lead.label}.")
            for result in (one for one in self._results.values() if lead in Lead.all_of(one)):
                _refer(result, lead, proof.draft)
                self._output.write_result(result)


def _is_of(failure: Failure, label: str) -> bool:
    return failure.kind is FailureKind.FINDING and failure.subject == label


def _refer(result: Result, lead: Lead, draft: Draft) -> None:
    """Point the result to the finding's scenario."""
    own, lines = Lead.all_of(result)[lead], draft.script.splitlines()
    result.findings[result.findings.index(own)] = structs.replace(own, scenario=lead.name)
    script = indent("\n".join(lines[:_SHOWN_LINES] + ["…"] * (len(lines) > _SHOWN_LINES)), "  ")
    for at, failure in enumerate(result.failures):
        if _is_of(failure, own.label):
            hint = f"The scenario {FINDINGS}/{lead.name} shows it with this script:\n{script}\n{failure.hint}"
            result.failures[at] = structs.replace(failure, hint=hint)


def _plan(suite: Suite, options: Options, selected: list[Variant], share: dict[str, Variant]) -> Plan:
    agents = {one.story.composition.name: one.story.composition for one in selected}
    is_whole = not (options.only or options.kind or options.last_failed or options.fail_fast)
    profiles = {key: one.story.profile.name for key, one in share.items()}
    plan = plan_of(suite, options, [one.key for one in selected], profiles)
    known = {name: _within_reach(one) for name, one in agents.items() if is_whole}
    return structs.replace(plan, notes=_notes(selected), preset=options.preset, known=known)


def _notes(selected: list[Variant]) -> list[str]:
    without = ", ".join(
        sorted({one.story.profile.name for one in selected if not one.story.profile.has_steps})
    )
    return [f"A cancel, an answer or a kill needs ACP, so none was tried for {without}."] * bool(without)


def _within_reach(composition: Composition) -> list[Known]:
    """No story calls a tool of a server. A preset's list for its own release is not the user's to change."""
    listed = ("mcp-tool-offered", "mcp-parameters-offered") if composition.mcp_servers else ()
    presets = layers.preset_names() if composition.is_release else ()
    given = {Known(**one) for name in presets for one in layers.preset(name).get("known", ())}
    own = (one for one in composition.known if one not in given)
    return [one for one in own if not one.rule.startswith("mcp-") or one.rule in listed]
