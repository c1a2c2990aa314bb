"""Taking the last run's actual output as the new evidence."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from snapshot.base.errors import FormatError, UsageError
from snapshot.base.failure import Change, Failure, FailureKind, Mark, Nature
from snapshot.commands import partial_accept, review, storage
from snapshot.commands.execution import opened
from snapshot.commands.partial_accept import Choice
from snapshot.evidence import comparison, guards
from snapshot.evidence.kinds.kind import Part
from snapshot.planning import selection
from snapshot.planning.options import Options
from snapshot.planning.plan import new_plan
from snapshot.report import aggregate
from snapshot.report.causes import summary
from snapshot.report.model import Observer, Report, RunStatus
from snapshot.results import approvals, fingerprints, recordings
from snapshot.results.output import Output
from snapshot.results.result import Plan, Result, Status
from snapshot.suite import discover
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario, Suite

_RUN_AGAIN = "Run `snapshot replay` again, then accept that."
_DONE_BEFORE = "That was accepted before, so nothing has changed."
_WAITING = "These files also hold a change that is not accepted, and are stored once it is"


def accept(options: Options, observer: Observer) -> Report:
    """The last run's report stays, so that more of that run can be accepted."""
    with opened(options, observer) as suite:
        return _accept(suite, options)


def kept_recordings(options: Options) -> tuple[str, ...]:
    """The finished recordings that wait to be stored, if the last run has nothing else to accept.

    Storing one runs its agent, so one that was made under --confine is left to the command that was offered.
    """
    if options.chooses_causes or not recordings.folder(Path(options.suite)).exists():
        return ()
    suite, output = discover.load_suite(Path(options.suite)), Output(Path(options.out))
    named = selection.named(suite, options.only)
    with suppress(FormatError):
        last = output.read_plan()
        results = (_last_result(one, output, last) for one in named if one.key in last.keys)
        waiting = (one for one in results if one and _awaits_accept(one))
        if last.mode is not Mode.RECORD and any(one.may_store(Nature.BEHAVIOUR) for one in waiting):
            return ()
    kept = (
        (one.key, recordings.finished(one)) for one in named if not selection.skip_reason(one, Mode.RECORD)
    )
    return tuple(key for key, recording in kept if recording and not recording.was_forced)


def _accept(suite: Suite, options: Options) -> Report:
    output = Output(Path(options.out))
    try:
        last = output.read_plan()
    except FormatError as error:
        why = f": {error.message}" * output.plan_path.exists()
        raise UsageError(
            f"{options.out} holds no run to accept{why}", "Run `snapshot replay` first."
        ) from None
    named = {scenario.key for scenario in selection.named(suite, options.only)}
    ran = (scenario for key, scenario in suite.scenarios.items() if key in last.keys)
    found = {scenario.key: _last_result(scenario, output, last) for scenario in ran}
    failed = {
        key: one for key, one in found.items() if one and (one.status is Status.FAILED or one.held_back)
    }
    run = _Accepting(suite, options, output, last, failed, [key for key in failed if key in named])
    waiting = [key for key in run.named if not failed[key].accepted]
    if not waiting and not options.cause:
        raise UsageError("nothing to accept: no selected scenario failed in the last run", _RUN_AGAIN)
    return run.by_cause() if options.chooses_causes else run.whole(waiting)


@dataclass
class _Accepting:
    suite: Suite
    options: Options
    output: Output
    last: Plan
    failed: dict[str, Result]  # as the last run, and each accept since, left them
    named: list[str]  # those of them that are selected
    notes: list[str] = field(default_factory=list)

    def whole(self, keys: list[str]) -> Report:
        results = {key: self._candidate(key, Nature.BEHAVIOUR) for key in keys}
        self._store(results)
        for key in (key for key, result in results.items() if result.status is Status.PASSED):
            # The rest of that run can still be accepted, and this one is not offered twice.
            taken = [mark for change in self.failed[key].changes for mark in change.marks]
            self.output.write_result(replace(self.failed[key], accepted=True, taken=taken))
        return self._report(results)

    def by_cause(self) -> Report:
        approved, is_replay = approvals.read(self.output), self.last.mode in (Mode.REPLAY, Mode.UPGRADE)
        if not is_replay and (self.options.wording or self.options.review):
            raise self._only_whole()
        chosen = self._chosen(approved.causes)
        report = self._in_part(chosen, approved) if is_replay else self.whole(self._covered(chosen))
        if report.status is RunStatus.PASSED:
            approvals.write(self.output, replace(approved, causes=[*approved.causes, *self.options.cause]))
            is_idle = self.options.cause and not (self.notes or any(one.written for one in report.scenarios))
            report.notes += [_DONE_BEFORE] * bool(is_idle)
        return report

    def _only_whole(self) -> UsageError:
        message = f"only a replay can be accepted in part, and the last run was a {self.last.mode}"
        return UsageError(message, _RUN_AGAIN)

    def _covered(self, chosen: list[set[str]]) -> list[str]:
        """The scenarios that still wait, and have no changes but these."""
        ids = set[str]().union(*chosen)
        keys = [key for key in self.named if (own := self.failed[key].changes) and ids >= {c.id for c in own}]
        if ids and not keys:
            raise self._only_whole()
        return [key for key in keys if not self.failed[key].accepted]

    def _in_part(self, chosen: list[set[str]], approved: approvals.Approvals) -> Report:
        choice = Choice(self.failed, set[str]().union(*chosen), approved.waiting, self.named)
        results = {key: self._candidate(key, Nature.WORDING) for key in choice.keys}
        for ids in chosen:
            results |= self._refusals(ids, choice)
        unedited = [key for key, result in self.failed.items() if result.inputs == self._inputs(key)]
        self._store(results, choice.parts())
        done = [key for key, result in results.items() if result.status is Status.PASSED]
        before = {key: choice.taken(key) for key in self.failed}
        choice.note_stored(done)
        approved.waiting |= {key: choice.waiting(key) for key in done}
        approvals.write(self.output, approved)
        for key in self.failed:
            self._note_taken(key, choice, key in unedited)
        for key in (key for key in self.named if key in done or key not in results):
            results[key] = self._after(results.get(key), key, choice, before[key])
        if files := ", ".join(dict.fromkeys(mark.file for key in done for mark in choice.waiting(key))):
            self.notes.append(f"{_WAITING}: {files}")
        return self._report({key: results[key] for key in self.named})

    def _chosen(self, earlier: list[str]) -> list[set[str]]:
        """The ids of the changes of each cause. Causes are those of the whole run, as its report had them."""
        verdicts = [aggregate.judge(result, self.options.out) for result in self.failed.values()]
        report, so_far = aggregate.of_run(self.last, verdicts), Choice(self.failed, (), {})
        chosen = partial_accept.named(report, self.options, earlier)
        if self.options.review:
            left = {change.id for key in self.named for change in so_far.left(key)}.difference(*chosen)
            offered = [
                one
                for one in report.causes
                if one.topic and one.owners and left & {c.id for c in one.changes}
            ]
            chosen += ({change.id for change in cause.changes} for cause in review.ask(report, offered))
        return chosen

    def _refusals(self, ids: set[str], choice: Choice) -> dict[str, Result]:
        """For the scenarios that show these changes, if none of them can store any."""
        own = ((key, one) for key in self.named for one in self.failed[key].changes if one.id in ids)
        if any(one.owner == key and self.failed[key].may_store(one.nature) for key, one in own):
            return {}
        left = ((key, one) for key in self.named for one in reversed(choice.left(key)) if one.id in ids)
        return {key: self._refused(key, change) for key, change in dict(left).items()}

    def _refused(self, key: str, change: Change) -> Result:
        result = self._candidate(key, change.nature)
        if change.owner not in (key, ""):
            why = f"it would be stored in {change.owner}, and no run of that can be accepted with it"
        else:
            why = result.unstorable or "it is no change that evidence can take alone"
        hint = next(failure.hint for failure in self.failed[key].failures if change in failure.changes)
        refusal = Failure(FailureKind.GUARD, f"cause {change.id} cannot be accepted: {why}", hint)
        return replace(result, status=Status.FAILED, failures=result.failures or [refusal], unstorable="")

    def _note_taken(self, key: str, choice: Choice, is_unedited: bool) -> None:
        """The rest of the run can still be accepted, although its folder has changed."""
        last = self.failed[key]
        is_done = last.accepted or (
            last.may_store(Nature.BEHAVIOUR)
            and all(f.changes for f in last.failures)
            and not choice.left(key)
        )
        inputs = self._inputs(key) if is_unedited else last.inputs
        if (now := replace(last, taken=choice.taken(key), inputs=inputs, accepted=is_done)) != last:
            self.output.write_result(now)

    def _after(self, stored: Result | None, key: str, choice: Choice, before: list[Mark]) -> Result:
        """It passes only if nothing is left for which it would fail."""
        last = self.failed[key]
        result, new = stored or replace(last, failures=[], warnings=[]), {*choice.taken(key)} - {*before}
        changes = [one.headline for one in last.changes if new.intersection(one.marks)]
        left = [
            *(summary(f) for f in last.failures if not f.changes),
            *(one.title for one in choice.left(key)),
        ]
        first, *more = list(dict.fromkeys(left)) or [""]
        reason = first and f"still fails: {first}" + f", and {len(more)} more" * bool(more)
        status = Status.SKIPPED if left else Status.PASSED
        return replace(result, status=status, skip_reason=reason, stored=changes)

    def _inputs(self, key: str) -> str:
        return fingerprints.scenario_inputs(self.suite.scenarios[key])

    def _candidate(self, key: str, nature: Nature) -> Result:
        result = _candidate(self.suite, self.suite.scenarios[key], self.failed[key], nature)
        if result.status is Status.PASSED:
            _add_script_warnings(result, self.output, self.last.strict)
        return result

    def _store(self, results: dict[str, Result], parts: dict[str, Part] | None = None) -> None:
        # Only a difference that the last report showed can be accepted, or refresh's rule would mean nothing.
        shown = {k for k in results if FailureKind.WORKSPACE in (f.kind for f in self.failed[k].failures)}
        stale = storage.store_units(self.suite, results, self.output, Mode.ACCEPT, shown, parts)
        kept = _keep_passing(self.suite, self.output, self.last, results)
        known = {*kept, *self.failed}  # one that failed with its pin passes now, or has a change of its own
        self.notes += storage.notes(self.suite, results, {k: v for k, v in stale.items() if k not in known})
        if written := ", ".join(path for paths in kept.values() for path in paths):
            self.notes.append(
                f"These did not change with their pin, so they now hold their own copy: {written}"
            )

    def _report(self, results: dict[str, Result]) -> Report:
        scenarios = [self.suite.scenarios[key] for key in results]
        plan = new_plan(self.suite, self.options, scenarios, scenarios)
        plan.notes += self.notes
        verdicts = [aggregate.judge(r, self.options.out, self.output.actual(r.key)) for r in results.values()]
        return aggregate.conclude([plan], verdicts, plan.faults, plan.out, may_be_empty=True)


def _add_script_warnings(result: Result, output: Output, strict: bool) -> None:
    with suppress(FormatError):  # storing says that it cannot be read
        result.warnings = output.read_actual(result.key).script_warnings
    if strict and result.warnings:
        result.status, result.failures = Status.FAILED, list(map(Failure.of_warning, result.warnings))


def _keep_passing(
    suite: Suite, output: Output, last: Plan, accepted: dict[str, Result]
) -> dict[str, list[str]]:
    """A scenario that passed may share context or a sidecar with a pin, and not have changed with it.

    Nobody asked for that sharing, so the scenario gets its own copy from the run in which it passed. Returns
    the files that each such scenario got.
    """
    changed = {key for key, result in accepted.items() if result.written and suite.scenarios[key].is_pin}
    others = (suite.scenarios[key] for key in last.keys if key in suite.scenarios and key not in accepted)
    results = {}
    for scenario in (one for one in others if changed & {one.context_owner, *one.pin.same_as}):
        result = _last_result(scenario, output, last)
        if result and result.status is Status.PASSED and _would_now_fail(scenario, result, output):
            results[scenario.key] = replace(result, written=[])
    storage.store_units(suite, results, output, Mode.ACCEPT, ())
    return {key: result.written for key, result in results.items() if result.written}


def _would_now_fail(scenario: Scenario, result: Result, output: Output) -> bool:
    if result.inputs == fingerprints.scenario_inputs(scenario):
        with suppress(FormatError):
            actual = output.read_actual(scenario.key)
            expected = comparison.read_expected(scenario, actual, Tree(scenario.root))
            return bool(comparison.differences(scenario, expected, actual))
    return False


def _awaits_accept(result: Result) -> bool:
    return not result.accepted and (result.status is Status.FAILED or result.held_back)


def _last_result(scenario: Scenario, output: Output, last: Plan) -> Result | None:
    try:
        result = output.result_in(last, scenario.key)
        if result.run_id == last.run_id:
            return result
        problem = "its result is from another run"
    except FormatError as error:
        if (last.interrupted or last.running) and not output.result_path(scenario.key).exists():
            return None
        problem = error.message
    return Result.of(scenario, last.run_id, [Failure(FailureKind.INTERNAL, problem)])


def _candidate(suite: Suite, scenario: Scenario, result: Result, nature: Nature) -> Result:
    """`result` as passed, ready to store, or as failed with the reason that it cannot be."""
    warned = [failure for failure in result.failures if failure.kind is FailureKind.WARNING]
    broken = next((f for f in result.failures if not f.allows(nature) and f not in warned), None)
    if broken:
        message = f"{scenario.key} cannot be accepted, since {broken.refusal}: {broken.message}"
        failures = [Failure(FailureKind.GUARD, message, broken.hint or _RUN_AGAIN)]
    elif result.inputs != fingerprints.scenario_inputs(scenario):
        failures = [Failure(FailureKind.GUARD, f"{scenario.key} has changed since it ran", _RUN_AGAIN)]
    else:
        faults = guards.check_inputs(suite, scenario, Tree(suite.root), Mode.ACCEPT)
        failures = [*map(Failure.of_fault, faults), *warned]
    status = Status.FAILED if failures else Status.PASSED
    fresh = replace(result, skip_reason="", held_back=False, warnings=[], written=[], stored=[])
    return replace(fresh, status=status, failures=failures)
