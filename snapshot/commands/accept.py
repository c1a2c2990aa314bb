"""Taking the last run's actual output as the new evidence."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from snapshot.base.errors import FormatError, UsageError
from snapshot.base.failure import Failure, FailureKind, Mark, Nature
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
from snapshot.report.model import Cause, Observer, Report
from snapshot.results import approvals, fingerprints, recordings
from snapshot.results.output import Output
from snapshot.results.result import Plan, Result, Status
from snapshot.suite import discover
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Mode, Scenario, Suite

_RUN_AGAIN = "Run `snapshot replay` again, then accept that."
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
    named = [scenario for scenario in selection.named(suite, options.only) if scenario.key in last.keys]
    found = {scenario.key: _last_result(scenario, output, last) for scenario in named}
    waiting = {key: result for key, result in found.items() if result and _awaits_accept(result)}
    if not waiting:
        raise UsageError("nothing to accept: no selected scenario failed in the last run", _RUN_AGAIN)
    run = _Accepting(suite, options, output, last, waiting)
    return run.by_cause() if options.chooses_causes else run.whole()


@dataclass
class _Accepting:
    suite: Suite
    options: Options
    output: Output
    last: Plan
    waiting: dict[str, Result]  # as the last run left them
    notes: list[str] = field(default_factory=list)

    def whole(self) -> Report:
        results = {key: self._candidate(key, Nature.BEHAVIOUR) for key in self.waiting}
        self._store(results)
        for key in (key for key, result in results.items() if result.status is Status.PASSED):
            # The rest of that run can still be accepted, and this one is not offered twice.
            self.output.write_result(replace(self.waiting[key], accepted=True))
        return self._report(results)

    def by_cause(self) -> Report:
        if self.last.mode not in (Mode.REPLAY, Mode.UPGRADE):
            message = f"only a replay can be accepted by cause, and the last run was a {self.last.mode}"
            raise UsageError(message, _RUN_AGAIN)
        approved, chosen = approvals.read(self.output), self._chosen()
        choice = Choice(self.waiting, {cause.id for cause in chosen}, approved)
        results = {key: self._candidate(key, Nature.WORDING) for key in choice.keys}
        for cause in (cause for cause in chosen if not cause.owners):
            results |= {key: self._refused(key, cause) for key in cause.scenarios}
        unedited = [key for key, result in self.waiting.items() if result.inputs == self._inputs(key)]
        self._store(results, choice.parts())
        done = [key for key, result in results.items() if result.status is Status.PASSED]
        before = {key: choice.taken(key) for key in self.waiting}
        choice.note_stored(done)
        approvals.write(self.output, approved | {key: choice.waiting(key) for key in done})
        for key in self.waiting:
            self._note_taken(key, choice, key in unedited)
            if key in done or key not in results:
                results[key] = self._after(results.get(key), key, choice, before[key])
        if files := ", ".join(dict.fromkeys(mark.file for key in done for mark in choice.waiting(key))):
            self.notes.append(f"{_WAITING}: {files}")
        return self._report({key: results[key] for key in self.waiting})

    def _chosen(self) -> list[Cause]:
        verdicts = [aggregate.judge(result, self.options.out) for result in self.waiting.values()]
        report, earlier = aggregate.of_run(self.last, verdicts), Choice(self.waiting, (), {})
        left = {change.id for key in self.waiting for change in earlier.left(key)}
        causes = [cause for cause in report.causes if cause.id in left or not cause.topic]
        chosen = partial_accept.named(causes, self.options)
        if self.options.review:
            offered = [cause for cause in causes if cause.owners and cause not in chosen]
            chosen += review.ask(self.suite, self.output, report, offered)
        return chosen

    def _refused(self, key: str, cause: Cause) -> Result:
        result = self._candidate(key, cause.nature)
        owners = {change.owner for change in self.waiting[key].changes if change.id == cause.id}
        if others := ", ".join(sorted(owners - {key, ""})):
            why = f"it would be stored in {others}, and no run of that can be accepted with the same change"
        else:
            why = result.unstorable or "it is no change that evidence can take alone"
        refusal = Failure(FailureKind.GUARD, f"cause {cause.id} cannot be accepted: {why}", cause.hint)
        return replace(result, status=Status.FAILED, failures=result.failures or [refusal], unstorable="")

    def _note_taken(self, key: str, choice: Choice, is_unedited: bool) -> None:
        """The rest of the run can still be accepted, although its folder has changed."""
        last = self.waiting[key]
        is_done = (
            last.may_store(Nature.BEHAVIOUR)
            and all(f.changes for f in last.failures)
            and not choice.left(key)
        )
        inputs = self._inputs(key) if is_unedited else last.inputs
        if (now := replace(last, taken=choice.taken(key), inputs=inputs, accepted=is_done)) != last:
            self.output.write_result(now)

    def _after(self, stored: Result | None, key: str, choice: Choice, before: list[Mark]) -> Result:
        """It passes only if nothing is left for which it would fail."""
        last = self.waiting[key]
        result, new = stored or replace(last, failures=[], warnings=[]), {*choice.taken(key)} - {*before}
        changes = {one.id: one.headline for one in last.changes if new.intersection(one.marks)}
        left = [
            *(summary(f) for f in last.failures if not f.changes),
            *(one.title for one in choice.left(key)),
        ]
        first, *more = list(dict.fromkeys(left)) or [""]
        reason = first and f"still fails: {first}" + f", and {len(more)} more" * bool(more)
        status = Status.SKIPPED if left else Status.PASSED
        return replace(result, status=status, skip_reason=reason, stored=list(changes.values()))

    def _inputs(self, key: str) -> str:
        return fingerprints.scenario_inputs(self.suite.scenarios[key])

    def _candidate(self, key: str, nature: Nature) -> Result:
        result = _candidate(self.suite, self.suite.scenarios[key], self.waiting[key], nature)
        if result.status is Status.PASSED:
            _add_script_warnings(result, self.output, self.last.strict)
        return result

    def _store(self, results: dict[str, Result], parts: dict[str, Part] | None = None) -> None:
        # Only a difference that the last report showed can be accepted, or refresh's rule would mean nothing.
        shown = {k for k in results if FailureKind.WORKSPACE in (f.kind for f in self.waiting[k].failures)}
        stale = storage.store_units(self.suite, results, self.output, Mode.ACCEPT, shown, parts)
        kept = _keep_passing(self.suite, self.output, self.last, results)
        # By cause, the report says of each scenario that failed whether it still does.
        known = {*kept, *(self.waiting if parts is not None else ())}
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
        message = f"{scenario.key} cannot be accepted, since {broken.kind.refusal}: {broken.message}"
        failures = [Failure(FailureKind.GUARD, message, broken.hint or _RUN_AGAIN)]
    elif result.inputs != fingerprints.scenario_inputs(scenario):
        failures = [Failure(FailureKind.GUARD, f"{scenario.key} has changed since it ran", _RUN_AGAIN)]
    else:
        faults = guards.check_inputs(suite, scenario, Tree(suite.root), Mode.ACCEPT)
        failures = [*map(Failure.of_fault, faults), *warned]
    status = Status.FAILED if failures else Status.PASSED
    fresh = replace(result, skip_reason="", held_back=False, warnings=[], written=[], stored=[])
    return replace(fresh, status=status, failures=failures)
