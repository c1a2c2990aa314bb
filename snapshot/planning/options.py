"""What can be asked of the commands that run, check or accept scenarios.

A field of `Options` declares a flag. The `TypedDict` of a command says which flags it takes, on the command
line and as keywords of `snapshot.api`, and what Python may pass for each.
"""

import contextlib
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from snapshot.base.errors import UsageError
from snapshot.base.shapes import suggestion
from snapshot.planning import flags
from snapshot.planning.flags import Folder, Rerun, flag
from snapshot.suite import layers
from snapshot.suite.composition import is_base_url
from snapshot.suite.manifest import PLATFORMS
from snapshot.suite.scenario import Mode

_WAITING_WORKERS = 4  # under `explore`, agents spend much of their time backing off


def _folder(label: str, value: Folder) -> str:
    if not os.fspath(value):
        raise UsageError(f"{label} needs a value", "Name a folder.")
    return os.fspath(value)


def _whole_number(least: int, label: str, value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text := str(value)) or int(text) < least:
        raise UsageError(f"{label} must be a whole number of at least {least}, not {value!r}")
    return int(text)


def _seconds(_: str, value: object) -> float:
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(str(value))) < math.inf:
            return seconds
    raise UsageError(f"--timeout must be a positive number of seconds, not {value!r}")


def _shard(_: str, value: object) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard must be I/N with I from 1 to N, not {value!r}", "For example: --shard 2/3")
    return int(match[1]), int(match[2])


def _platform(_: str, text: str) -> str:
    if text not in PLATFORMS:
        raise UsageError(f"--platform must be posix or pwsh, not {text!r}")
    return text


def _upstream(_: str, text: str) -> str:
    if not is_base_url(text):  # the value is not quoted, since it may hold a key
        raise UsageError("--upstream must be an http or https URL with no credentials or query")
    return text


def the_presets() -> str:
    return f"The presets are {', '.join(layers.preset_names())}."


def preset_name(_: str, name: str) -> str:
    if name not in (presets := layers.preset_names()):
        raise UsageError(f"unknown preset {name!r}", suggestion(name, presets) or the_presets())
    return name


_selects = partial(flag, rerun=Rerun.SELECTS)
_decides = partial(flag, rerun=Rerun.DECIDES)


@dataclass(frozen=True)
class Options:
    """Help, and the commands that a report offers, give the flags in this order."""

    mode: Mode
    to: str = flag("", "VERSION", "The release to try.")
    preset: str = _decides(
        "",
        "PRESET",
        "Explore this built-in agent, with no suite.",
        choices=layers.preset_names,
        parse=preset_name,
    )
    composition: str = flag("", "NAME", "The agent's entry in suite.yml. Default: default.")
    bisect: bool = flag(False, "", "Also find the first release at which each behaviour changed.")
    runs: int = flag(
        10, "N", "Runs of each scenario, at least 2. Default: {}.", parse=partial(_whole_number, 2)
    )
    seed: int = flag(
        0,
        "S",
        "A whole number that fixes how the runs are varied. Default: {}.",
        parse=partial(_whole_number, 0),
    )
    fix: bool = flag(False, "", "Write the settings that it proposes into suite.yml.")
    from_: tuple[str, ...] = flag((), "DIR", "The output folder of one part, or a folder of them. Repeats.")
    suite: str = flag("scenarios", "DIR", "The suite's root. Default: {}.", parse=_folder)
    out: str = flag(".snapshot", "DIR", "Where results and reports go. Default: {}.", parse=_folder)
    only: tuple[str, ...] = _selects((), "GLOB", "Select scenarios by key, name or folder. Repeats.")
    kind: tuple[str, ...] = _selects((), "KIND", "Try only this kind of variant, or this family. Repeats.")
    platform: str = _selects(
        "",
        "NAME",
        "Select the posix or the pwsh scenarios, and fail if this host cannot run them.",
        choices=lambda: PLATFORMS,
        parse=_platform,
    )
    shard: tuple[int, int] | None = _selects(
        None, "I/N", "Take the I-th of N parts of near-equal cost.", parse=_shard, form="{0[0]}/{0[1]}"
    )
    last_failed: bool = flag(False, "", "Select only what failed last time in this output folder.")
    changed: bool = flag(False, "", "Skip scenarios that last passed with the same inputs.")
    jobs: int = flag(
        0,
        "N",
        "Worker processes. Default: the usable cores, or 1 when recording.",
        parse=partial(_whole_number, 1),
    )
    strict: bool = flag(False, "", "Fail on warnings.")
    fail_fast: bool = flag(False, "", "Start no more scenarios after a failure.")
    fresh: bool = _decides(False, "", "Start a new agent process for each scenario.")
    keep: bool = _decides(False, "", "Leave each run's folder in place, and print where. Implies --fresh.")
    confine: bool = _decides(
        False, "", "Do not trust the suite: confine every run, and grant nothing that it asks for."
    )
    allow_read: tuple[str, ...] = _decides((), "PATH", "Show confined runs this file or folder too. Repeats.")
    upstream: str = _decides(
        "", "URL", "Record from this server instead of the composition's.", parse=_upstream
    )
    continue_: bool = _decides(
        False, "", "Store a recording that was kept, or reuse responses until a request differs."
    )
    timeout: float = _decides(
        120, "S", "Seconds allowed for each scenario. Default: {}.", parse=_seconds, form="{:g}"
    )
    cause: tuple[str, ...] = flag((), "ID", "Accept this cause of the last report. Repeats.")
    wording: bool = flag(False, "", "Accept every cause that is only wording.")
    review: bool = flag(False, "", "Show each cause, and ask whether to accept it.")

    def __post_init__(self) -> None:
        if self.keep:  # scenarios that share a process share its folder too
            object.__setattr__(self, "fresh", True)

    @classmethod
    def of(cls, mode: Mode, **given: Any) -> "Options":
        """A flag that is None takes its default."""
        if mode.stores and given.get("shard"):
            raise UsageError(
                f"{mode} refuses --shard", "A header class is stored whole. Select with --only instead."
            )
        return cls(mode, **flags.read(cls, given))

    @property
    def workers(self) -> int:
        # Recording is serial by default, to stay inside a provider's rate limit.
        usual = 1 if self.mode is Mode.RECORD else usable_cores()
        return self.jobs or usual + _WAITING_WORKERS * (self.mode is Mode.EXPLORE)

    @property
    def chooses_causes(self) -> bool:
        return bool(self.cause or self.wording or self.review)

    @property
    def deciding_flags(self) -> list[str]:
        """Those that a rerun needs, to give the same verdict."""
        names = self._given(Rerun.DECIDES)
        if self.mode is not Mode.REPLAY or self.keep:  # it decides nothing more there
            names = [name for name in names if name != "fresh"]
        names += ["seed"] * (self.mode is Mode.EXPLORE and bool(self.seed))
        return self.words("runs", "seed", *names) if self.mode is Mode.STRESS else self.words(*names)

    @property
    def selecting_flags(self) -> list[str]:
        agent = ["composition"] * (self.mode is Mode.EXPLORE and bool(self.composition))
        return self.words(*agent, *self._given(Rerun.SELECTS))

    def words(self, *names: str) -> list[str]:
        """These flags, as on a command line."""
        return [word for name in names for word in FLAGS[name].words(getattr(self, name))]

    def _given(self, rerun: Rerun) -> list[str]:
        names = (name for name, one in FLAGS.items() if one.rerun is rerun)
        return [name for name in names if getattr(self, name) != getattr(Options, name)]


FLAGS = flags.declared(Options)


class CheckKeywords(TypedDict, total=False):
    suite: Folder
    out: Folder
    only: Iterable[str]


class _Running(CheckKeywords, total=False):
    platform: str | None
    jobs: int | None
    timeout: float
    confine: bool
    allow_read: Iterable[Folder]


class RefreshKeywords(_Running, total=False):
    shard: str | None
    last_failed: bool
    strict: bool
    fail_fast: bool
    fresh: bool
    keep: bool


class ReplayKeywords(RefreshKeywords, total=False):
    changed: bool


class RecordKeywords(RefreshKeywords, total=False):
    upstream: str | None
    continue_: bool


class StressKeywords(_Running, total=False):
    runs: int
    seed: int
    fix: bool


class ExploreKeywords(RefreshKeywords, total=False):
    preset: str
    composition: str
    kind: Iterable[str]
    seed: int


class UpgradeKeywords(_Running, total=False):
    to: str
    composition: str
    bisect: bool
    keep: bool


class AcceptKeywords(CheckKeywords, total=False):
    cause: Iterable[str]
    wording: bool
    review: bool


class ReportKeywords(TypedDict, total=False):
    from_: Iterable[Folder]
    suite: Folder | None
    out: Folder


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
