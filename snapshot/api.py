"""The commands as functions. Each takes the command's flags as keywords, and returns its report.

They print nothing, and leave the caller's signal handlers, child processes and working folder alone. A failed
scenario is in the report. What would make the command exit 2 raises `SnapshotError`.

Each imports its command only when called, so that the first worker can start during those imports.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Unpack

from snapshot.agent.sandbox.terms import Confinement
from snapshot.base.errors import Fault, SnapshotError, UsageError, of_disk
from snapshot.base.failure import Divergence, Failure, FailureKind, Nature
from snapshot.planning.options import (
    AcceptKeywords,
    CheckKeywords,
    ExploreKeywords,
    Options,
    RecordKeywords,
    RefreshKeywords,
    ReplayKeywords,
    ReportKeywords,
    StressKeywords,
    UpgradeKeywords,
)
from snapshot.report.model import Cause, Observer, Report, RunStatus, Verdict
from snapshot.results.result import Status
from snapshot.suite.scenario import Mode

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
    "explore",
    "record",
    "refresh",
    "replay",
    "report",
    "stress",
    "upgrade",
]

_SILENT = Observer()


class Interrupted(KeyboardInterrupt):
    """Ctrl-C came during a run. Its agents have been ended, and `report` holds what had finished."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def replay(*, observer: Observer = _SILENT, **flags: Unpack[ReplayKeywords]) -> Report:
    """Run the agent against the recorded model, and compare with the evidence."""
    return _run(_options(Mode.REPLAY, ReplayKeywords, flags), observer)


def record(*, observer: Observer = _SILENT, **flags: Unpack[RecordKeywords]) -> Report:
    """Record the live scenarios from a real model, and store those that replay."""
    return _run(_options(Mode.RECORD, RecordKeywords, flags), observer)


def refresh(*, observer: Observer = _SILENT, **flags: Unpack[RefreshKeywords]) -> Report:
    """Run the agent against the recorded model, and rewrite the evidence."""
    return _run(_options(Mode.REFRESH, RefreshKeywords, flags), observer)


def stress(*, observer: Observer = _SILENT, **flags: Unpack[StressKeywords]) -> Report:
    """Repeat scenarios under varied timing and surroundings, and name what is unstable."""
    return _run(_options(Mode.STRESS, StressKeywords, flags), observer)


def explore(*, observer: Observer = _SILENT, **flags: Unpack[ExploreKeywords]) -> Report:
    """Put an agent through faults, cancels, kills and odd files, and write a scenario for each finding."""
    return _run(_options(Mode.EXPLORE, ExploreKeywords, flags), observer)


def upgrade(*, observer: Observer = _SILENT, **flags: Unpack[UpgradeKeywords]) -> Report:
    """Replay the suite on another release of its agent. The report passes if no behaviour changed."""
    options = _options(Mode.REPLAY, UpgradeKeywords, flags)
    if not options.to:
        raise UsageError("upgrade needs --to VERSION", "Name the release to try, as in --to 1.2.3.")
    return _run(options, observer)


def accept(*, observer: Observer = _SILENT, **flags: Unpack[AcceptKeywords]) -> Report:
    """Store the last run's actual output as the new evidence. Only `review` prints, and reads answers."""
    options = _options(Mode.ACCEPT, AcceptKeywords, flags)
    with _refusing_disk_errors():
        from snapshot.commands import accept as accepting

        if keys := accepting.kept_recordings(options):
            return record(suite=options.suite, out=options.out, only=keys, continue_=True, observer=observer)
        return accepting.accept(options, observer)


def check(*, observer: Observer = _SILENT, **flags: Unpack[CheckKeywords]) -> Report:
    """Make every check that needs no run, and no agent."""
    options = _options(Mode.CHECK, CheckKeywords, flags)
    with _refusing_disk_errors():
        from snapshot.commands import inspection

        return inspection.check(options, observer)


def report(**flags: Unpack[ReportKeywords]) -> Report:
    """Merge output folders into one report. With `suite`, they must cover all of that suite."""
    options = _options(Mode.REPLAY, ReportKeywords, flags)
    if not options.from_:
        raise UsageError("report needs --from DIR", "Give it once for each part's output folder.")
    with _refusing_disk_errors():
        from snapshot.commands import inspection

        suite = Path(options.suite) if flags.get("suite") else None
        return inspection.merged(options.from_, suite, Path(options.out))


def _options(mode: Mode, keywords: type, flags: Mapping[str, object]) -> Options:
    """Python itself lets any keyword into `**flags`."""
    if unknown := [name for name in flags if name not in keywords.__annotations__]:
        known = ", ".join(keywords.__annotations__)
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}; the flags are {known}")
    return Options.of(mode, **flags)


def _run(options: Options, observer: Observer) -> Report:
    """Any of the commands that run agents."""
    from snapshot.workers.worker_start import head_start

    with _refusing_disk_errors(), head_start() as spawner:
        from snapshot.commands import execution, modes

        if options.to:
            from snapshot.commands import upgrade as upgrading

            found = upgrading.upgrade(options, observer, spawner)
        elif options.mode is Mode.EXPLORE:
            from snapshot.commands.explore import command as exploring

            found = exploring.explore(options, observer, spawner)
        elif options.mode is Mode.STRESS:
            from snapshot.commands import stress as stressing

            found = execution.execute(options, observer, spawner, stressing.stress)
        else:
            perform = modes.rewrite if options.mode.stores else modes.replay
            found = execution.execute(options, observer, spawner, perform)
    if found.status is RunStatus.INTERRUPTED:
        raise Interrupted(found)
    return found


@contextmanager
def _refusing_disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise of_disk(error) from error
