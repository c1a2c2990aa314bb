"""The flags that tasks share: their help, and their values checked and converted.

Invoke takes a flag's type from its default and shows a traceback for a bad number, so numbers come as text.
"""

import math
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from snapshot.base.errors import UsageError
from snapshot.run.options import Options

# Flag -> the name of its value, and what it does.
HELP = {
    "suite": ("DIR", "The suite's root. Default: scenarios."),
    "out": ("DIR", "Where results and reports go. Default: .snapshot."),
    "only": ("GLOB", "Select scenarios by key or name. Repeats."),
    "platform": ("NAME", "Select the posix or the pwsh scenarios, and fail if this host cannot run them."),
    "jobs": ("N", "Worker processes. Default: the usable cores, or 1 when recording."),
    "shard": ("I/N", "Take the I-th of N parts of the selection."),
    "timeout": ("S", "Seconds allowed for each scenario. Default: 120."),
    "strict": ("", "Fail on warnings."),
    "fresh": ("", "Start a new agent process for each scenario."),
    "changed": ("", "Skip scenarios that last passed with the same inputs."),
    "last_failed": ("", "Select only what failed last time."),
    "fail_fast": ("", "Start no more scenarios after a failure."),
    "upstream": ("URL", "Record from this server instead of the composition's."),
    "runs": ("N", "Runs of each scenario, at least 2. Default: 10."),
    "seed": ("S", "A whole number that fixes how the runs are varied. Default: 0."),
    "json": ("", "Print JSON, for tools."),
    "from_": ("DIR", "The output folder of one part, or a folder of them. Repeats."),
    "path": ("PATH", "A scenario folder or an events.jsonl."),
}


def whole_number(flag: str, text: str, least: int = 1) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < least:
        raise UsageError(f"{flag} must be a whole number of at least {least}, not {text!r}")
    return int(text)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise UsageError(f"--timeout must be a positive number of seconds, not {text!r}")


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard must be I/N with I from 1 to N, not {text!r}", "For example: --shard 2/3")
    return int(match[1]), int(match[2])


def _platform(text: str) -> str:
    if text not in ("posix", "pwsh"):
        raise UsageError(f"--platform must be posix or pwsh, not {text!r}")
    return text


def _upstream(text: str) -> str:
    try:
        parts = urlsplit(text)
        plain = parts.username is None and not re.search(r"[\s?#]", text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            return text
    except ValueError:
        pass
    # The value is not quoted, since it may hold a key.
    raise UsageError("--upstream must be an http or https URL with no credentials or query")


_CONVERTERS: dict[str, Any] = {
    "only": tuple,
    "jobs": lambda text: whole_number("--jobs", text),
    "runs": lambda text: whole_number("--runs", text, 2),
    "seed": lambda text: whole_number("--seed", text, 0),
    "timeout": _seconds,
    "shard": _shard,
    "platform": _platform,
    "upstream": _upstream,
}


def options(mode: str, flags: Mapping[str, Any]) -> Options:
    """`flags` is a task's arguments. Those left empty take their defaults."""
    given = {name: value for name, value in flags.items() if value and name in Options.__dataclass_fields__}
    return Options(mode, **{name: _CONVERTERS.get(name, lambda v: v)(value) for name, value in given.items()})
