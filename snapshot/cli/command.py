"""What every task has in common: its help, its errors and its exit status."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from invoke.exceptions import Exit
from invoke.tasks import Task

from snapshot.base.errors import SnapshotError
from snapshot.base.text import printable
from snapshot.cli import flags

NOTHING_RAN = 2
EXIT_STATUS = {"passed": 0, "failed": 1, "interrupted": 130}


@dataclass(frozen=True)
class Flag:
    """One parameter of a task, as the command line has it."""

    parameter: str
    value: str  # what help calls its value; empty for a switch
    help: str
    repeats: bool
    positional: bool

    @property
    def name(self) -> str:
        return "--" + self.parameter.strip("_").replace("_", "-")


class Command(Task[Callable[..., None]]):
    """A task, with what the parser, help and completion need to know of it."""

    flags: list[Flag]

    @property
    def description(self) -> str:
        return inspect.getdoc(self.body) or ""

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    def arg_opts(self, name: str, default: str, taken_names: set[str]) -> dict[str, Any]:
        # Invoke takes a flag's kind from its default, and `tuple` would split a value into characters.
        options = super().arg_opts(name, default, taken_names)
        return options | {"kind": list, "default": []} if name in self.iterable else options


def complain(message: str, hint: str = "") -> None:
    from snapshot.report import console

    text = f"error: {message}\n" + (f"{hint}\n" if hint else "")
    sys.stderr.write(console.defuse(printable(text)))


def _interrupt(*_: object) -> None:
    # Only the first counts: a second would cut short the clean-up that the first began.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _status(body: Callable[[], str | None]) -> int:
    before = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return EXIT_STATUS[body() or "passed"]
    except SnapshotError as error:
        complain(error.message, error.hint)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        complain(f"{place}{error.strerror or error}", "Check free space and permissions there.")
    except KeyboardInterrupt:
        return EXIT_STATUS["interrupted"]
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return NOTHING_RAN


def command(
    name: str = "", own_help: Mapping[str, tuple[str, str]] | None = None
) -> Callable[[Callable[..., str | None]], Command]:
    """Make a task of a function that returns a report's status. A parameter whose default is `()` repeats."""

    def decorate(function: Callable[..., str | None]) -> Command:
        @functools.wraps(function)
        def body(*arguments: Any, **given: Any) -> None:
            if status := _status(lambda: function(*arguments, **given)):
                raise Exit(code=status)

        texts = {**flags.HELP, **(own_help or {})}
        parameters = list(inspect.signature(function).parameters.values())[1:]
        own = [Flag(p.name, *texts[p.name], p.default == (), p.default is p.empty) for p in parameters]
        task = Command(
            body,
            name=name or function.__name__,
            auto_shortflags=False,
            iterable=[flag.parameter for flag in own if flag.repeats],
            help={flag.parameter: flag.help for flag in own},
        )
        task.flags = own
        return task

    return decorate
