"""Keeping secrets out of what a worker hands on: its result, and the output folder."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import msgspec

from snapshot import transcript
from snapshot.base import jsonio, secrets
from snapshot.base.failure import Failure, Finding
from snapshot.base.jsonio import Json, map_strings
from snapshot.checks.mcp.deliveries import Delivery
from snapshot.checks.prompt_cache import CacheUse
from snapshot.evidence import leaks
from snapshot.evidence.file_changes import WorkspaceChange
from snapshot.workers.job import Attempt, Job

T = TypeVar("T")

_NAMES = (
    "kind",
    "topic",
    "topics",
    "change",
    "standing",
    "fate",
)  # fields whose values are the suite's own words


def written(attempt: Attempt) -> Iterator[tuple[str, Json]]:
    """All that could reach the suite or the output folder, but for messages."""
    if attempt.actual:
        yield from leaks.in_actual(attempt.actual)
    changed = {change.path: change.differences.shown for change in attempt.changes}
    yield from leaks.in_workspace(entry for entry in attempt.trace.files.after or () if entry.path in changed)
    for path, shown in changed.items():
        texts = (t for one in shown for t in (one.expected, one.actual, *(row.text for row in one.rows)))
        yield f"the workspace file {path}", "\n".join(filter(None, texts))
    yield "the conversation (events.jsonl)", list(transcript.parse(attempt.trace.events).records)


def cleared(job: Job, attempt: Attempt) -> Attempt:
    """With a token for each variable of `passEnv`, or else a failure and nothing more."""
    scenario, actual = job.scenario, attempt.actual
    passed = secrets.passed_by(scenario.composition.pass_env)
    if actual and job.mode.stores and (leak := leaks.in_evidence(scenario, actual)):
        return Attempt([leaks.failure(leak)], spent=attempt.spent)
    if not passed:
        return attempt
    attempt = rewritten(attempt, lambda text: secrets.without(text, passed))
    # What is left is in a file, or in pieces, and so has no token.
    if actual and (leak := secrets.find(leaks.in_actual(actual), passed=passed, is_known=lambda _: True)):
        return Attempt([leaks.failure(leak)], spent=attempt.spent)
    return attempt


def rewritten(attempt: Attempt, change: Callable[[str], str]) -> Attempt:
    """With `change` made in every text that is not evidence."""

    def within(value: T, kind: type[T]) -> T:
        # By way of JSON, so that no field, however deep, can be missed.
        plain = jsonio.loads(jsonio.encode(msgspec.to_builtins(value)))
        return msgspec.convert(
            map_strings(plain, lambda text, key: text if key in _NAMES else change(text)), kind
        )

    trace, events = attempt.trace, attempt.trace.events.decode(errors="replace")
    return replace(
        attempt,
        failures=within(attempt.failures, list[Failure]),
        findings=within(attempt.findings, list[Finding]),
        prompt_cache=attempt.prompt_cache and within(attempt.prompt_cache, CacheUse),
        deliveries=within(attempt.deliveries, list[Delivery]),
        warnings=list(map(change, attempt.warnings)),
        notes=list(map(change, attempt.notes)),
        unstorable=change(attempt.unstorable),
        changes=within(attempt.changes, list[WorkspaceChange]),
        trace=replace(
            trace,
            stderr=change(trace.stderr),
            servers_stderr=change(trace.servers_stderr),
            events=change(events).encode(),
        ),
    )
