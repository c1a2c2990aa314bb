"""The parts of a report as plain text, in the words that the terminal, the page and CI all use."""

from pathlib import Path, PurePath

from snapshot.base import files
from snapshot.base.errors import Fault
from snapshot.base.failure import Failure, labelled
from snapshot.base.text import clip, some
from snapshot.report import diff_lines
from snapshot.report.model import Cause, Report, Stored, Verdict

KEYS_NAMED = 5  # more would bury what is said of them; report.json names them all


def location(report: Report, file: str, line: int = 0) -> str:
    """A file of the suite, spelled so that it opens from where the command ran."""
    return PurePath(report.suite, file).as_posix() + (f":{line}" if line else "")


def fault_text(report: Report, fault: Fault) -> str:
    if not fault.file:
        return fault.message if fault.key in fault.message else f"{fault.key}: {fault.message}"
    # A reader's message may open with the same place already.
    message = fault.message.removeprefix(f"{fault.file}:{fault.line}: ").removeprefix(f"{fault.file}: ")
    return f"{location(report, fault.file, fault.line)}: {message}"


def title(cause: Cause) -> str:
    return f"{cause.nature}: {cause.summary}"


def stored_text(stored: Stored) -> str:
    more = f", and with it: {some(stored.consequences, 2)}" * bool(stored.consequences)
    return f"{stored.change.nature}: {stored.change.title} ({named(stored.scenarios)}){more}"


def known_texts(report: Report) -> list[str]:
    return [
        f"{labelled(one.rule, one.subject)} in {named(one.scenarios, 1)}"
        + f": {one.why}" * bool(one.why)
        + (f" See {files.from_here(Path(one.scenario))}" if one.scenario else "")
        for one in report.findings
        if one.known
    ]


def named(labels: list[str], most: int = KEYS_NAMED) -> str:
    return some(labels, most)


def cause_text(cause: Cause, verdict: Verdict, width: int) -> str:
    """One scenario's part in a cause as plain text, for formats that quote it."""
    texts = []
    for one in (one for one in cause.members if verdict in one.parts):
        own = [_failure_text(part, width) for part in one.parts[verdict]]
        heading = title(one) if one.topic else ""
        texts += [f"With it: {heading}".strip() if one is not cause else heading, *own]
    return "\n".join(filter(None, [*texts, cause.parts[verdict][0].hint]))


def _failure_text(failure: Failure, width: int) -> str:
    """`width` bounds the message and the diff."""
    lines = diff_lines.divergence(failure.divergence, colour=False) if failure.divergence else []
    values = ["".join(text for text, _ in line).removeprefix("  ") for line in lines]
    parts = *values, clip(failure.message, width), clip(failure.diff, width)
    return "\n".join(filter(None, parts))
