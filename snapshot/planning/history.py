"""How each scenario last fared in this output folder, for `--changed`, `--last-failed` and scheduling."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from snapshot.base.errors import FormatError
from snapshot.results import output
from snapshot.results.result import Process, Result, Status

_FILE = "history.json"


class Proof(NamedTuple):
    fingerprint: str  # of the inputs that a replay ran with
    shared: bool  # whether it may have run on a kept process, which cannot show all that a fresh one does


class Last(Struct, rename="camel"):
    key: str
    failed: bool
    fingerprint: str = ""  # of its inputs, if it passed a replay with no warning
    duration_ms: int = 0
    process: Process = Process.NONE
    shared: bool = False

    def cost_ms(self, start_ms: int) -> int:
        """Without the agent's start. A rerun's time is of two runs, and says little."""
        return {Process.KEPT: self.duration_ms, Process.FRESH: self.duration_ms - start_ms}.get(
            self.process, 0
        )

    def vouches_for(self, fingerprint: str, may_share: bool) -> bool:
        return bool(fingerprint) and fingerprint == self.fingerprint and (may_share or not self.shared)


class _Stored(Struct):
    suite: str
    scenarios: list[Last]


def read(out: Path, suite: Path) -> dict[str, Last]:
    """A missing or damaged file only means that everything runs."""
    with contextlib.suppress(FormatError):
        stored = output.read(out / _FILE, _Stored)
        if stored.suite == str(suite):
            return {last.key: last for last in stored.scenarios}
    return {}


def update(out: Path, suite: Path, results: Iterable[Result], proven: dict[str, Proof]) -> None:
    known = read(out, suite)
    for result in results:
        if result.status in (Status.PASSED, Status.FAILED):
            clean = result.status is Status.PASSED and not result.warnings
            fingerprint, shared = proven[result.key] if clean and result.key in proven else ("", False)
            failed = result.status is Status.FAILED
            known[result.key] = Last(
                result.key, failed, fingerprint, result.duration_ms, result.process, shared
            )
    output.write(out / _FILE, _Stored(str(suite), list(known.values())))
