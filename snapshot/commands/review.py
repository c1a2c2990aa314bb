"""Asking at the terminal, cause by cause, what to accept."""

import sys
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure
from snapshot.base.text import counted
from snapshot.evidence import comparison
from snapshot.report import causes, console, terminal
from snapshot.report.console import Line, block
from snapshot.report.model import Cause, Report
from snapshot.results.output import Output
from snapshot.suite.fixtures import Tree
from snapshot.suite.scenario import Suite

_QUESTION = "[a]ccept, [s]kip, [d]iff to show all, or [q]uit and skip the rest? "
_ACCEPT, _SKIP = ("a", "accept", "y", "yes"), ("s", "skip", "n", "no")
_SHOW, _QUIT = ("d", "diff", "show", "show all"), ("q", "quit")


def ask(suite: Suite, output: Output, report: Report, offered: list[Cause]) -> list[Cause]:
    """The accepted ones. The end of the input skips the rest."""
    accepted = []
    for number, cause in enumerate(offered, 1):
        heading = f"Cause {number} of {len(offered)}, in {counted(len(cause.scenarios), 'scenario')}"
        console.say([[], [(heading, "bold")], *terminal.cause_lines(report, cause, console.has_colour()), []])
        while (answer := _answer()) not in (*_ACCEPT, *_SKIP, *_QUIT):
            console.say(_whole(suite, output, cause) if answer in _SHOW else [])
        if answer in _QUIT:
            break
        accepted += [cause] * (answer in _ACCEPT)
    return accepted


def _answer() -> str:
    console.write(_QUESTION)
    line = sys.stdin.readline() if sys.stdin else ""
    if not (line.endswith("\n") and sys.stdin.isatty()):  # nothing has echoed a line end
        console.write("\n")
    return line.strip().lower() if line else _QUIT[0]


def _whole(suite: Suite, output: Output, cause: Cause) -> Iterator[Line]:
    for part in _uncut(suite, output, cause):
        yield from block(part.file or part.message, "bold", 2)
        yield from terminal.whole_diff(part.differences)
    yield from block("\n".join(["in these scenarios:", *(f"  {key}" for key in cause.scenarios)]), "dim", 2)


def _uncut(suite: Suite, output: Output, cause: Cause) -> list[Failure]:
    """A result holds only excerpts, so the run is compared again."""
    verdict = cause.owners[0]
    scenario = suite.scenarios[verdict.key]
    with suppress(FormatError):
        actual = output.read_actual(verdict.key)
        expected = comparison.read_expected(scenario, actual, Tree(suite.root))
        again = replace(verdict, failures=comparison.differences(scenario, expected, actual, whole=True))
        for same in (one for one in causes.of([again]) if one.id == cause.id):
            return same.parts[again]
    return cause.parts[verdict]
