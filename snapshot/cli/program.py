"""The `snapshot` command: one task a call, and no flag or word that goes unused."""

import difflib
import re
import sys
import textwrap
from typing import Any

from invoke.config import Config
from invoke.context import Context
from invoke.exceptions import Exit
from invoke.program import Program

from snapshot import __version__
from snapshot.base.errors import UsageError
from snapshot.cli import registry
from snapshot.cli.command import NOTHING_RAN, Command, Flag, complain

_HELP = ("--help", "-h")
_WIDTH = 100
_LOOKS_LIKE_A_FLAG = re.compile(r"--([A-Za-z][\w-]*(=.*)?)?", re.DOTALL)


def _unknown(what: str, word: str, known: list[str], fallback: str) -> UsageError:
    close = difflib.get_close_matches(word, known, 1)
    return UsageError(f"unknown {what} {word!r}", f"Did you mean {close[0]}?" if close else fallback)


def _table(rows: list[tuple[str, str]]) -> str:
    indent = max(len(left) for left, _ in rows) + 4
    return "\n".join(
        textwrap.fill(text, _WIDTH, initial_indent=f"  {left}".ljust(indent), subsequent_indent=" " * indent)
        for left, text in rows
    )


class Snapshot(Program):
    """Invoke's own parser would swallow core flags such as `--dry`, and read a bare word as another task."""

    def __init__(self) -> None:
        super().__init__(
            version=__version__, namespace=registry.collection(), name="snapshot", binary="snapshot"
        )
        self._tasks = {task.name: task for task in registry.TASKS}

    def run(self, argv: list[str] | None = None, exit: bool = True) -> None:
        try:
            self._dispatch((sys.argv if argv is None else argv)[1:])
        except UsageError as error:
            complain(error.message, error.hint)
            self._leave(NOTHING_RAN, exit)
        except Exit as stop:
            self._leave(stop.code, exit)

    def _leave(self, status: int, exit: bool) -> None:
        if exit:
            sys.exit(status)

    def _dispatch(self, words: list[str]) -> None:
        if not words:
            raise UsageError("no task was given", self._overview())
        first, *rest = words
        if first in ("--version", "-V"):
            _refuse_more(first, rest)
            self.print_version()
        elif first in _HELP:
            _refuse_more(first, rest[1:])
            print(_task_help(self._task(rest[0])) if rest else self._overview())
        elif (given := self._arguments(task := self._task(first), rest)) is None:
            print(_task_help(task))
        else:
            # Lazy, so that no invoke.yaml of the user's changes what a task does.
            task(Context(Config(lazy=True)), **given)

    def _task(self, name: str) -> Command:
        if name.startswith("-"):
            raise UsageError(f"a task must come before {name}", "`snapshot --help` lists the tasks.")
        if name not in self._tasks:
            raise _unknown("task", name, list(self._tasks), "`snapshot --help` lists the tasks.")
        return self._tasks[name]

    def _arguments(self, task: Command, words: list[str]) -> dict[str, Any] | None:
        """None if help was asked for."""
        flags = {flag.name: flag for flag in task.flags if not flag.positional}
        wanted = [flag for flag in task.flags if flag.positional]
        given: dict[str, Any] = {}
        rest = iter(words)
        for word in rest:
            name, joined, value = word.partition("=")
            if word in _HELP:
                return None
            if not word.startswith("-") and wanted:
                given[wanted.pop(0).parameter] = word
            elif not word.startswith("-"):
                raise UsageError(f"{task.name} does not take {word!r}", self._stray_hint(word, flags))
            elif name not in flags:
                raise _unknown("flag", name, list(flags), f"`snapshot {task.name} --help` lists its flags.")
            elif flags[name].value:
                _take(given, flags[name], value if joined else next(rest, ""), bool(joined))
            elif joined:
                raise UsageError(f"{name} takes no value")
            else:
                given[flags[name].parameter] = True
        if wanted:
            raise UsageError(f"{task.name} needs {wanted[0].value}", wanted[0].help)
        return given

    def _stray_hint(self, word: str, flags: dict[str, Flag]) -> str:
        if word in self._tasks:
            return "Give one task a call."
        if "--only" in flags:
            return f"To select a scenario, write --only {word}."
        return "Put quotes around a value that holds spaces."

    def _overview(self) -> str:
        rows = [(name, task.summary) for name, task in self._tasks.items()]
        return (
            "Usage: snapshot TASK [flags]\n\nTest a real coding agent against a recorded model.\n\n"
            f"Tasks:\n{_table(rows)}\n\n"
            "`snapshot TASK --help` gives a task's flags, and `--version` the version.\n"
            "Exit status: 0 passed, 1 failed, 2 nothing could run, 130 interrupted."
        )


def _refuse_more(flag: str, words: list[str]) -> None:
    if words:
        raise UsageError(f"{flag} does not take {words[0]!r}")


def _take(given: dict[str, Any], flag: Flag, value: str, joined: bool) -> None:
    if not value:
        raise UsageError(f"{flag.name} needs a value", f"{flag.name} {flag.value}: {flag.help}")
    if not joined and _LOOKS_LIKE_A_FLAG.fullmatch(value):
        raise UsageError(f"{flag.name} needs a value", f"If {value} is the value, write {flag.name}={value}.")
    if flag.repeats:
        given.setdefault(flag.parameter, []).append(value)
    elif given.setdefault(flag.parameter, value) != value:
        raise UsageError(f"{flag.name} is given twice, as {given[flag.parameter]!r} and as {value!r}")


def _task_help(task: Command) -> str:
    positional = "".join(f" {flag.value}" for flag in task.flags if flag.positional)
    optional = "" if all(flag.positional for flag in task.flags) else " [flags]"
    rows = [(f.value if f.positional else f"{f.name} {f.value}".strip(), f.help) for f in task.flags]
    return f"Usage: snapshot {task.name}{positional}{optional}\n\n{task.description}\n\n{_table(rows)}"
