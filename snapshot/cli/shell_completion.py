"""Shell completion. Click writes the scripts, and asks here what a flag's value may be."""

import contextlib
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from snapshot.base.errors import SnapshotError, UsageError
from snapshot.planning.flags import Flag
from snapshot.planning.options import Options

SHELLS = ("bash", "zsh", "fish")


def script(shell: str) -> str:
    if shell not in SHELLS or not (kind := get_completion_class(shell)):
        raise UsageError(f"the shell must be bash, zsh or fish, not {shell!r}")
    return kind(click.Group(), {}, "snapshot", "_SNAPSHOT_COMPLETE").source()


def offers(flag: Flag, context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    if kind := {"DIR": "dir", "FILE": "file", "PATH": "file"}.get(flag.value):
        return [CompletionItem(typed, kind)]
    choices = flag.choices() if flag.choices else ()
    if flag.value in ("GLOB", "KEY"):
        from snapshot.suite import discover

        root = (context.params.get("suite") or [Options.suite])[0]
        with contextlib.suppress(SnapshotError):
            choices = list(discover.load_suite(Path(root)).scenarios)
    return [CompletionItem(choice) for choice in choices if choice.startswith(typed)]
