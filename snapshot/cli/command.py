"""What makes a function a task: its flags, its errors and its exit status."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable
from typing import Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from snapshot.base.errors import SnapshotError, of_disk
from snapshot.base.text import printable
from snapshot.planning.flags import Flag
from snapshot.report import console
from snapshot.report.model import RunStatus

NOTHING_RAN = 2
EXIT_STATUS = {RunStatus.PASSED: 0, RunStatus.FAILED: 1, RunStatus.INTERRUPTED: 130}


class Command(Task[Callable[..., None]]):
    """An Invoke task whose arguments are `flags`. `function` gets those that were given, as keywords."""

    def __init__(self, flags: tuple[Flag, ...], function: Callable[..., RunStatus | None]) -> None:
        def body(context: Context, /, **given: Any) -> None:
            always = {flag.parameter for flag in flags if flag.positional}
            given = {name: value for name, value in given.items() if value or name in always}
            if status := _status(lambda: function(**given)):
                raise Exit(code=status)

        self.flags, self.description = flags, inspect.getdoc(function) or ""
        self.summary = self.description.partition("\n")[0]
        body.__name__, body.__doc__ = function.__name__, self.description
        super().__init__(body, name=function.__name__.rstrip("_"), positional=[])

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [
            Argument(
                flag.name.removeprefix("--"),
                kind=list if flag.repeats else str if flag.value else bool,
                default=[] if flag.repeats else None if flag.value else False,
                help=flag.help,
                positional=flag.positional,
                attr_name=flag.parameter if "_" in flag.parameter else None,
            )
            for flag in self.flags
        ]


def command(*flags: Flag) -> Callable[[Callable[..., RunStatus | None]], Command]:
    return functools.partial(Command, flags)


def complain(message: str, hint: str = "") -> None:
    sys.stderr.write(console.defuse(printable(f"error: {message}\n" + (f"{hint}\n" if hint else ""))))


def _interrupt(*_: object) -> None:
    # Only the first counts: a second would cut short the clean-up that the first began.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    raise KeyboardInterrupt


def _status(body: Callable[[], RunStatus | None]) -> int:
    before = {number: signal.signal(number, _interrupt) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        return EXIT_STATUS[body() or RunStatus.PASSED]
    except (SnapshotError, OSError) as error:
        refusal = of_disk(error) if isinstance(error, OSError) else error
        complain(refusal.message, refusal.hint)
        return NOTHING_RAN
    except KeyboardInterrupt:
        return EXIT_STATUS[RunStatus.INTERRUPTED]
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
