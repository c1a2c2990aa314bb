"""What every task has in common: its help, its errors and its exit status."""

import functools
import inspect
import signal
import sys
from collections.abc import Callable, Mapping
from typing import Any

from invoke.exceptions import Exit
from invoke.tasks import Task

from snapshot.base.errors import SnapshotError
from snapshot.base.text import printable
from snapshot.cli import flags

NOTHING_RAN = 2
EXIT_STATUS = {"passed": 0, "failed": 1, "interrupted": 130}


class Command(Task[Callable[..., None]]):
    """A task, with what `snapshot --help` says of each of its flags."""

    flag_help: Mapping[str, tuple[str, str]]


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

        parameters = list(inspect.signature(function).parameters.values())[1:]
        described = {p.name: {**flags.HELP, **(own_help or {})}[p.name] for p in parameters}
        task = Command(
            body,
            name=name or function.__name__,
            auto_shortflags=False,
            iterable=[p.name for p in parameters if p.default == ()],
            help={flag: text for flag, (_, text) in described.items()},
        )
        task.flag_help = described
        return task

    return decorate
