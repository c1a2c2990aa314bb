"""Asking at the terminal, cause by cause, what to accept."""

import sys
from collections.abc import Iterator

from snapshot.base.text import counted
from snapshot.report import cause_lines, console, diff_lines
from snapshot.report.console import Line, block
from snapshot.report.model import Cause, Report

_QUESTION = "[a]ccept, [s]kip, [d]iff to show all, or [q]uit and skip the rest? "
_ACCEPT, _SKIP = ("a", "accept", "y", "yes"), ("s", "skip", "n", "no")
_SHOW, _QUIT = ("d", "diff", "show", "show all"), ("q", "quit")


def ask(report: Report, offered: list[Cause]) -> list[Cause]:
    """The accepted ones. The end of the input skips the rest."""
    accepted = []
    for number, cause in enumerate(offered, 1):
        heading = f"Cause {number} of {len(offered)}, in {counted(len(cause.scenarios), 'scenario')}"
        shown = cause_lines.account(report, cause, console.has_colour())
        unread = cause_lines.unread([cause], shown.whole)
        rest = block(f"Answer d to read the {counted(unread, 'other changed line')} first.", "yellow", 2)
        console.say([[], [(heading, "bold")], *shown.lines, *rest * bool(unread), []])
        while (answer := _answer()) not in (*_ACCEPT, *_SKIP, *_QUIT):
            console.say(_whole(cause) if answer in _SHOW else [])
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


def _whole(cause: Cause) -> Iterator[Line]:
    parts = (part for one in cause.members for parts in one.parts.values() for part in parts if part.changes)
    for part in {part.changes[0].id: part for part in parts}.values():
        yield from block(f"{part.changes[0].title}, in {part.file or part.message}", "bold", 2)
        yield from diff_lines.in_full(part.differences)
    yield from block("\n".join(["in these scenarios:", *(f"  {key}" for key in cause.scenarios)]), "dim", 2)
