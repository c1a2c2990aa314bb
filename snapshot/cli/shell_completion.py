"""Shell completion. Click writes the scripts, and asks here what a flag's value may be."""

import contextlib
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from snapshot.base.errors import SnapshotError, UsageError
from snapshot.cli.flags import Flag
from snapshot.planning.options import Options
from snapshot.suite import composition, discover, layers, profiles, steps
from snapshot.suite.manifest import PLATFORMS

SHELLS = ("bash", "zsh", "fish")


def script(shell: str) -> str:
    if shell not in SHELLS or not (kind := get_completion_class(shell)):
        raise UsageError(f"the shell must be bash, zsh or fish, not {shell!r}")
    return kind(click.Group(), {}, "snapshot", "_SNAPSHOT_COMPLETE").source()


def offers(flag: Flag, context: click.Context, typed: str) -> list[CompletionItem]:
    if kind := {"DIR": "dir", "FILE": "file", "PATH": "file"}.get(flag.value):
        return [CompletionItem(typed, kind)]
    choices = {
        "preset": layers.preset_names(),
        "profile": profiles.NAMES,
        "permission": composition.PERMISSIONS,
        "answer": steps.ANSWER_KINDS,
        "platform": PLATFORMS,
        "shell": SHELLS,
    }.get(flag.parameter, ())
    with contextlib.suppress(SnapshotError):
        if flag.value in ("GLOB", "KEY"):
            root, *_ = context.params.get("suite") or [Options.suite]
            choices = list(discover.load_suite(Path(root)).scenarios)
    return [CompletionItem(choice) for choice in choices if choice.startswith(typed)]
