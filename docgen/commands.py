"""The commands with their flags, and the Nox sessions."""

import importlib
from collections import Counter
from collections.abc import Iterable, Iterator
from textwrap import dedent

import nox.registry

from docgen.markdown import marked_up, names, table
from snapshot.cli.command import Command
from snapshot.cli.tasks import TASKS
from snapshot.planning.flags import UNLISTED, Flag

_SHARED_BY = 3  # commands; a flag that so many take is described once


def blocks() -> dict[str, str]:
    takers = Counter(flag for task in TASKS for flag in _listed(task))
    shared = sorted((flag for flag, count in takers.items() if count >= _SHARED_BY), key=_usage)
    importlib.import_module("noxfile")
    sessions = ((f"`{name}`", marked_up(one.__doc__ or "")) for name, one in nox.registry.get().items())
    return {
        "summary": table(("Command", "Does"), map(_summary, TASKS)),
        "commands": "\n".join(part for task in TASKS for part in _section(task, shared)),
        "shared": _flags(shared),
        "sessions": table(("Session", "Does"), sessions),
    }


def _summary(task: Command) -> tuple[str, str]:
    return f"[`{task.name}`](#{task.name})", marked_up(task.summary)


def _listed(task: Command) -> list[Flag]:
    return [flag for flag in task.flags if flag.help != UNLISTED]


def _section(task: Command, shared: list[Flag]) -> Iterator[str]:
    yield f"### {task.name}\n"
    for paragraph in task.description.split("\n\n"):
        is_example = paragraph.startswith("  ")
        yield f"```text\n{dedent(paragraph)}\n```\n" if is_example else f"{marked_up(paragraph)}\n"
    if own := [flag for flag in _listed(task) if flag not in shared]:
        yield _flags(own)
    if common := [flag.name for flag in _listed(task) if flag in shared]:
        yield f"It takes these [shared flags](#shared-flags): {names(common)}.\n"


def _flags(flags: Iterable[Flag]) -> str:
    return table(("Argument", "Meaning"), ((f"`{_usage(one)}`", marked_up(one.help)) for one in flags))


def _usage(flag: Flag) -> str:
    return flag.value if flag.positional else f"{flag.name} {flag.value}".strip()
