"""The `snapshot` command: one task a call, and no flag or word that goes unused."""

import difflib
import inspect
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
from snapshot.cli.command import NOTHING_RAN, Command, complain

_HELP = ("--help", "-h")
_WIDTH = 100


def flag_name(parameter: str) -> str:
    return "--" + parameter.strip("_").replace("_", "-")


def parameters(task: Command) -> list[inspect.Parameter]:
    return list(inspect.signature(task.body).parameters.values())[1:]


def _is_positional(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty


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
        if words[0] in ("--version", "-V"):
            self.print_version()
        elif words[0] in _HELP:
            print(self._task_help(self._task(words[1])) if words[1:] else self._overview())
        elif (given := self._arguments(task := self._task(words[0]), words[1:])) is None:
            print(self._task_help(task))
        else:
            # Lazy, so that no invoke.yaml of the user's changes what a task does.
            task(Context(Config(lazy=True)), **given)

    def _task(self, name: str) -> Command:
        if name not in self._tasks:
            raise _unknown("task", name, list(self._tasks), "`snapshot --help` lists the tasks.")
        return self._tasks[name]

    def _arguments(self, task: Command, words: list[str]) -> dict[str, Any] | None:
        """None if help was asked for."""
        flags = {flag_name(p.name): p for p in parameters(task) if not _is_positional(p)}
        wanted = [p.name for p in parameters(task) if _is_positional(p)]
        given: dict[str, Any] = {}
        rest = iter(words)
        for word in rest:
            name, joined, value = word.partition("=")
            if word in _HELP:
                return None
            if not word.startswith("-") and wanted:
                given[wanted.pop(0)] = word
            elif not word.startswith("-"):
                hint = f"To select a scenario, write --only {word}." if "--only" in flags else ""
                raise UsageError(f"{task.name} does not take {word!r}", hint)
            elif name not in flags:
                raise _unknown("flag", name, list(flags), f"`snapshot {task.name} --help` lists its flags.")
            elif flags[name].default is False:
                if joined:
                    raise UsageError(f"{name} takes no value")
                given[flags[name].name] = True
            else:
                self._take(given, flags[name], value if joined else next(rest, ""), bool(joined))
        if wanted:
            raise UsageError(
                f"{task.name} needs {task.flag_help[wanted[0]][0]}", task.flag_help[wanted[0]][1]
            )
        return given

    def _take(self, given: dict[str, Any], parameter: inspect.Parameter, value: str, joined: bool) -> None:
        flag = flag_name(parameter.name)
        if not value or (value.startswith("--") and not joined):
            raise UsageError(f"{flag} needs a value", f"Write {flag}=VALUE if the value begins with --.")
        if parameter.default == ():
            given.setdefault(parameter.name, []).append(value)
        elif given.setdefault(parameter.name, value) != value:
            raise UsageError(f"{flag} is given twice, as {given[parameter.name]!r} and as {value!r}")

    def _overview(self) -> str:
        rows = [
            (name, (inspect.getdoc(task.body) or "").partition("\n")[0]) for name, task in self._tasks.items()
        ]
        return (
            "Usage: snapshot TASK [flags]\n\nTest a real coding agent against a recorded model.\n\n"
            f"Tasks:\n{_table(rows)}\n\n"
            "`snapshot TASK --help` gives a task's flags, and `--version` the version.\n"
            "Exit status: 0 passed, 1 failed, 2 nothing could run, 130 interrupted."
        )

    def _task_help(self, task: Command) -> str:
        positional = "".join(f" {task.flag_help[p.name][0]}" for p in parameters(task) if _is_positional(p))
        rows = [
            (value if _is_positional(p) else f"{flag_name(p.name)} {value}".strip(), text)
            for p in parameters(task)
            for value, text in [task.flag_help[p.name]]
        ]
        usage = f"Usage: snapshot {task.name}{positional} [flags]"
        return f"{usage}\n\n{inspect.getdoc(task.body)}\n\n{_table(rows)}"


def main() -> None:
    Snapshot().run()
