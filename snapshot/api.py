"""The commands as functions. Each takes the command's flags as keywords, and returns its report.

They print nothing, and leave the caller's signal handlers, child processes and working folder alone. A failed
scenario is in the report. What would make the command exit 2 raises `SnapshotError`.

Each imports its command only when called, so that the first worker can start during those imports.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from snapshot.agent.sandbox.terms import Confinement
from snapshot.base.errors import Fault, SnapshotError, UsageError, of_disk
from snapshot.base.failure import Divergence, Failure, FailureKind, Nature
from snapshot.planning.options import Options, listed
from snapshot.report.model import Cause, Observer, Report, RunStatus, Verdict
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode
from snapshot.workers.worker_start import head_start

__all__ = [
    "Cause",
    "Confinement",
    "Divergence",
    "Failure",
    "FailureKind",
    "Fault",
    "Interrupted",
    "Nature",
    "Observer",
    "Report",
    "RunStatus",
    "SnapshotError",
    "Status",
    "Verdict",
    "accept",
    "check",
    "record",
    "refresh",
    "replay",
    "report",
    "stress",
    "upgrade",
]

Folder: TypeAlias = str | os.PathLike[str]

_SILENT = Observer()


class Interrupted(KeyboardInterrupt):
    """Ctrl-C came during a run. Its agents have been ended, and `report` holds what had finished."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def replay(
    *,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    platform: str | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    timeout: float = Options.timeout,
    strict: bool = False,
    fresh: bool = False,
    changed: bool = False,
    last_failed: bool = False,
    fail_fast: bool = False,
    confine: bool = False,
    allow_read: Iterable[Folder] = (),
    observer: Observer = _SILENT,
) -> Report:
    """Run the agent against the recorded model, and compare with the evidence."""
    options = Options.of(
        Mode.REPLAY,
        suite=suite,
        out=out,
        only=only,
        platform=platform,
        jobs=jobs,
        shard=shard,
        timeout=timeout,
        confine=confine,
        allow_read=allow_read,
        strict=strict,
        fresh=fresh,
        changed=changed,
        last_failed=last_failed,
        fail_fast=fail_fast,
    )
    return _run(options, observer)


def record(
    *,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    platform: str | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    timeout: float = Options.timeout,
    strict: bool = False,
    fresh: bool = False,
    last_failed: bool = False,
    fail_fast: bool = False,
    upstream: str | None = None,
    continue_: bool = False,
    confine: bool = False,
    allow_read: Iterable[Folder] = (),
    observer: Observer = _SILENT,
) -> Report:
    """Record the live scenarios from a real model, and store those that replay."""
    options = Options.of(
        Mode.RECORD,
        suite=suite,
        out=out,
        only=only,
        platform=platform,
        jobs=jobs,
        shard=shard,
        timeout=timeout,
        confine=confine,
        allow_read=allow_read,
        strict=strict,
        fresh=fresh,
        last_failed=last_failed,
        fail_fast=fail_fast,
        upstream=upstream,
        continue_=continue_,
    )
    return _run(options, observer)


def refresh(
    *,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    platform: str | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    timeout: float = Options.timeout,
    strict: bool = False,
    fresh: bool = False,
    last_failed: bool = False,
    fail_fast: bool = False,
    confine: bool = False,
    allow_read: Iterable[Folder] = (),
    observer: Observer = _SILENT,
) -> Report:
    """Run the agent against the recorded model, and rewrite the evidence."""
    options = Options.of(
        Mode.REFRESH,
        suite=suite,
        out=out,
        only=only,
        platform=platform,
        jobs=jobs,
        shard=shard,
        timeout=timeout,
        confine=confine,
        allow_read=allow_read,
        strict=strict,
        fresh=fresh,
        last_failed=last_failed,
        fail_fast=fail_fast,
    )
    return _run(options, observer)


def stress(
    *,
    runs: int = Options.runs,
    seed: int = Options.seed,
    fix: bool = False,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    platform: str | None = None,
    jobs: int | None = None,
    timeout: float = Options.timeout,
    confine: bool = False,
    allow_read: Iterable[Folder] = (),
    observer: Observer = _SILENT,
) -> Report:
    """Repeat scenarios under varied timing and surroundings, and name what is unstable."""
    options = Options.of(
        Mode.STRESS,
        runs=runs,
        seed=seed,
        fix=fix,
        suite=suite,
        out=out,
        only=only,
        platform=platform,
        jobs=jobs,
        timeout=timeout,
        confine=confine,
        allow_read=allow_read,
    )
    return _run(options, observer)


def upgrade(
    *,
    to: str = "",
    composition: str = "",
    bisect: bool = False,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    platform: str | None = None,
    jobs: int | None = None,
    timeout: float = Options.timeout,
    confine: bool = False,
    allow_read: Iterable[Folder] = (),
    observer: Observer = _SILENT,
) -> Report:
    """Replay the suite on another release of its agent. The report passes if no behaviour changed."""
    if not to:
        raise UsageError("upgrade needs --to VERSION", "Name the release to try, as in --to 1.2.3.")
    options = Options.of(
        Mode.REPLAY,
        to=to,
        composition=composition,
        bisect=bisect,
        suite=suite,
        out=out,
        only=only,
        platform=platform,
        jobs=jobs,
        timeout=timeout,
        confine=confine,
        allow_read=allow_read,
    )
    with _refusing_disk_errors(), head_start() as spawner:
        from snapshot.commands import upgrade as upgrading

        return _unless_interrupted(upgrading.upgrade(options, observer, spawner))


def accept(
    *,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    cause: Iterable[str] = (),
    wording: bool = False,
    review: bool = False,
    observer: Observer = _SILENT,
) -> Report:
    """Store the last run's actual output as the new evidence. Only `review` prints, and reads answers."""
    options = Options.of(
        Mode.ACCEPT, suite=suite, out=out, only=only, cause=cause, wording=wording, review=review
    )
    with _refusing_disk_errors():
        from snapshot.commands import accept as accepting

        if keys := accepting.kept_recordings(options):
            return record(suite=suite, out=out, only=keys, continue_=True, observer=observer)
        return accepting.accept(options, observer)


def check(
    *,
    suite: Folder = Options.suite,
    out: Folder = Options.out,
    only: Iterable[str] = (),
    observer: Observer = _SILENT,
) -> Report:
    """Make every check that needs no run, and no agent."""
    options = Options.of(Mode.CHECK, suite=suite, out=out, only=only)
    with _refusing_disk_errors():
        from snapshot.commands import inspection

        return inspection.check(options, observer)


def report(*, from_: Iterable[Folder] = (), suite: Folder | None = None, out: Folder = Options.out) -> Report:
    """Merge output folders into one report. With `suite`, they must cover all of that suite."""
    options = Options.of(Mode.REPLAY, suite=suite, out=out)
    if not (folders := listed(from_)):
        raise UsageError("report needs --from DIR", "Give it once for each part's output folder.")
    with _refusing_disk_errors():
        from snapshot.commands import inspection

        return inspection.merged(folders, Path(options.suite) if suite else None, Path(options.out))


def _run(options: Options, observer: Observer) -> Report:
    """Any of the commands that run agents."""
    with _refusing_disk_errors(), head_start() as spawner:
        from snapshot.commands import execution, modes

        perform = modes.rewrite if options.mode.stores else modes.replay
        if options.mode is Mode.STRESS:
            from snapshot.commands import stress as stressing

            perform = stressing.stress
        return _unless_interrupted(execution.execute(options, observer, spawner, perform))


def _unless_interrupted(found: Report) -> Report:
    if found.status is RunStatus.INTERRUPTED:
        raise Interrupted(found)
    return found


@contextmanager
def _refusing_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise of_disk(error) from error
