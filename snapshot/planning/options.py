"""What was asked of a command. The command line gives text and Python values; both are checked here."""

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from snapshot.base.errors import UsageError
from snapshot.suite.composition import is_base_url
from snapshot.suite.manifest import PLATFORMS
from snapshot.suite.scenario import Mode


@dataclass(frozen=True)
class Options:
    mode: Mode
    suite: str = "scenarios"
    out: str = ".snapshot"
    only: tuple[str, ...] = ()
    platform: str = ""
    jobs: int = 0  # 0 for the mode's default
    shard: tuple[int, int] | None = None
    timeout: float = 120
    strict: bool = False
    fresh: bool = False
    changed: bool = False
    last_failed: bool = False
    fail_fast: bool = False
    keep: bool = False  # whether each run folder is left in place
    confine: bool = False  # whether the suite is not trusted
    allow_read: tuple[str, ...] = ()
    upstream: str = ""
    continue_: bool = False
    runs: int = 10  # of each scenario, under stress
    seed: int = 0
    fix: bool = False  # whether stress writes its settings into suite.yml
    cause: tuple[str, ...] = ()  # this and the next two choose what accept takes
    wording: bool = False
    review: bool = False
    to: str = ""  # this and the next two are for upgrade
    composition: str = ""
    bisect: bool = False

    @classmethod
    def of(cls, mode: Mode, **flags: Any) -> "Options":
        """A flag that is None takes its default."""
        if mode.stores and flags.get("shard"):
            raise UsageError(
                f"{mode} refuses --shard", "A header class is stored whole. Select with --only instead."
            )
        given: dict[str, Any] = {k: _CHECKS.get(k, bool)(v) for k, v in flags.items() if v is not None}
        return cls(mode, **given)

    @property
    def workers(self) -> int:
        # Recording is serial by default, to stay inside a provider's rate limit.
        return self.jobs or (1 if self.mode is Mode.RECORD else usable_cores())

    @property
    def deciding_flags(self) -> list[str]:
        """Those that a rerun needs, to give the same verdict."""
        flags = ["--runs", str(self.runs), "--seed", str(self.seed)] if self.mode is Mode.STRESS else []
        flags += ["--fresh"] if self.fresh and self.mode is Mode.REPLAY else []
        flags += ["--confine"] if self.confine else []
        flags += [word for path in self.allow_read for word in ("--allow-read", path)]
        flags += ["--upstream", self.upstream] if self.upstream else []
        flags += ["--continue"] if self.continue_ else []
        return flags + (["--timeout", f"{self.timeout:g}"] if self.timeout != Options.timeout else [])

    @property
    def selecting_flags(self) -> list[str]:
        flags = [word for pattern in self.only for word in ("--only", pattern)]
        flags += ["--platform", self.platform] if self.platform else []
        return flags + (["--shard", "{}/{}".format(*self.shard)] if self.shard else [])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _folder(flag: str, value: str | os.PathLike[str]) -> str:
    if not os.fspath(value):
        raise UsageError(f"{flag} needs a value", "Name a folder.")
    return os.fspath(value)


def listed(value: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return tuple(map(str, [value] if isinstance(value, str | os.PathLike) else value))


def _whole_number(flag: str, least: int, value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text := str(value)) or int(text) < least:
        raise UsageError(f"{flag} must be a whole number of at least {least}, not {value!r}")
    return int(text)


def _seconds(value: object) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(str(value))) < math.inf:
            return seconds
    raise UsageError(f"--timeout must be a positive number of seconds, not {value!r}")


def _shard(value: object) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard must be I/N with I from 1 to N, not {value!r}", "For example: --shard 2/3")
    return int(match[1]), int(match[2])


def _platform(text: str) -> str:
    if text not in PLATFORMS:
        raise UsageError(f"--platform must be posix or pwsh, not {text!r}")
    return text


def _upstream(text: str) -> str:
    if not is_base_url(text):  # the value is not quoted, since it may hold a key
        raise UsageError("--upstream must be an http or https URL with no credentials or query")
    return text


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "suite": partial(_folder, "--suite"),
    "out": partial(_folder, "--out"),
    "only": listed,
    "cause": listed,
    "allow_read": listed,
    "to": str,
    "composition": str,
    "jobs": partial(_whole_number, "--jobs", 1),
    "runs": partial(_whole_number, "--runs", 2),
    "seed": partial(_whole_number, "--seed", 0),
    "timeout": _seconds,
    "shard": _shard,
    "platform": _platform,
    "upstream": _upstream,
}
