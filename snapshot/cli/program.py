"""The `snapshot` command: Click reads the line, and one Invoke task runs.

Invoke's own parser would swallow core flags such as `--dry`, and read a bare word as another task. Click's is
made stricter here, so that no word can go unused: a run that lost its `--strict` could pass wrongly.
"""

import re
from functools import partial
from itertools import pairwise
from typing import Any

import click
from invoke.config import Config
from invoke.context import Context
from invoke.exceptions import Exit

from snapshot import __version__
from snapshot.base.errors import UsageError
from snapshot.cli import shell_completion
from snapshot.cli.command import NOTHING_RAN, Command, complain
from snapshot.cli.tasks import TASKS
from snapshot.planning.flags import UNLISTED, Flag

_HELP = {"-h", "--help"}
_LOOKS_LIKE_A_FLAG = re.compile(r"--([A-Za-z][\w-]*(=.*)?)?", re.DOTALL)


class _Parser(click.Command):
    allow_extra_args = True  # so that `invoke` can say what was meant

    def __init__(self, task: Command) -> None:
        self._task = task
        text = task.description.replace("\n\n  ", "\n\n\b\n  ")  # Click's mark for unwrapped lines
        super().__init__(task.name, params=list(map(_parameter, task.flags)), help=text)
        self.short_help = task.summary
        self.epilog = " ".join(f"{flag.value}: {flag.help}" for flag in task.flags if flag.positional)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {flag.name for flag in self._task.flags if flag.value and not flag.positional}
        for word, value in () if ctx.resilient_parsing else pairwise(args):
            if word in valued and _LOOKS_LIKE_A_FLAG.fullmatch(value):
                raise UsageError(f"{word} needs a value", f"If {value} is the value, write {word}={value}.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        if ctx.args:
            word = ctx.args[0]
            hint = f"To select a scenario, write --only {word}." if "only" in ctx.params else ""
            hint = "Give one task a call." if word in PROGRAM.commands else hint
            raise UsageError(
                f"{self.name} does not take {word!r}", hint or "Put quotes around a value that holds spaces."
            )
        given = {flag.parameter: _value(flag, ctx.params[flag.parameter]) for flag in self._task.flags}
        self._task(Context(Config(lazy=True)), **given)  # lazy, so that no invoke.yaml is read


def _parameter(flag: Flag) -> click.Parameter:
    complete, names = partial(shell_completion.offers, flag), [flag.parameter, flag.name]
    if flag.positional:
        return click.Argument([flag.parameter], metavar=flag.value, shell_complete=complete)
    option = partial(click.Option, names, help=flag.help, hidden=flag.help == UNLISTED)
    if not flag.value:
        return option(is_flag=True)
    return option(multiple=True, metavar=flag.value, shell_complete=complete)


def _value(flag: Flag, given: Any) -> Any:
    """Every option is read as one that repeats, or the last of two values would win in silence."""
    if flag.positional or not flag.value:
        return given
    if "" in given:
        raise UsageError(f"{flag.name} needs a value", f"{flag.name} {flag.value}: {flag.help}")
    if not flag.repeats and len(distinct := list(dict.fromkeys(given))) > 1:
        raise UsageError(f"{flag.name} is given twice, as {distinct[0]!r} and as {distinct[1]!r}")
    return list(given) if flag.repeats else next(iter(given), None)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order of a user's first need for each."""
        return list(self.commands)


PROGRAM = _Program(
    "snapshot",
    [_Parser(task) for task in TASKS],
    help="Test a real coding agent against a recorded model.",
    epilog="Exit status: 0 passed, 1 failed, 2 nothing could run, 130 interrupted.",
    context_settings={"help_option_names": sorted(_HELP), "max_content_width": 100},
    no_args_is_help=False,
)
click.version_option(__version__, "-V", "--version", message="snapshot %(version)s")(PROGRAM)


def run(words: list[str]) -> int:
    """The exit status. Passing the words keeps Click from expanding globs itself on Windows."""
    try:
        if words[1:] and words[0] in ("-V", "--version"):
            raise UsageError(f"{words[0]} does not take {words[1]!r}")
        PROGRAM.main(words[::-1] if {*words[:1]} & _HELP else words, "snapshot", standalone_mode=False)
    except Exit as stop:
        return stop.code
    except UsageError as error:
        complain(error.message, error.hint)
    except click.UsageError as error:
        complain(
            error.format_message(),
            f"`{error.ctx.command_path if error.ctx else 'snapshot'} --help` lists what it takes.",
        )
    else:
        return 0
    return NOTHING_RAN
