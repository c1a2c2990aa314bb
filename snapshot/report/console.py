"""The one way text reaches stdout. Whatever it holds, it cannot steer a terminal or a CI runner."""

import os
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TypeAlias

from snapshot.base.text import printable

Span: TypeAlias = tuple[str, str]  # text and style
Line: TypeAlias = list[Span]

_STYLES = {
    "bold": "1",
    "dim": "2",
    "red": "31",
    "green": "32",
    "yellow": "33",
    "cyan": "36",
    "alarm": "1;31",
    "removed": "7;31",
    "added": "7;32",
}
STATUS_STYLES = {"passed": "green", "failed": "alarm", "interrupted": "yellow"}

# A GitHub runner obeys `::` after any blanks at the start of a line, and `##[` anywhere.
_COMMAND = re.compile(r"^([^\w!-~\n]*)(?=::)", re.MULTILINE)


def is_terminal() -> bool:
    try:
        return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    except (AttributeError, ValueError):  # absent or closed
        return False


def _takes_escapes() -> bool:
    # The old Windows console prints escape sequences as they are.
    capable = os.name != "nt" or "WT_SESSION" in os.environ or "TERM" in os.environ
    return capable and is_terminal()


def has_colour() -> bool:
    return _takes_escapes() and not os.environ.get("NO_COLOR")


def defuse(text: str) -> str:
    """`text` with a backslash in anything that a runner would take for a workflow command."""
    return _COMMAND.sub(r"\1\\", text).replace("##[", "##\\[")


def block(text: str, style: str = "", indent: int = 0) -> list[Line]:
    return [[(" " * indent, ""), (line, style)] if line else [] for line in text.rstrip("\n").split("\n")]


def render(lines: Iterable[Line], colour: bool) -> str:
    def paint(text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if colour and style and text else text

    return defuse("".join("".join(paint(printable(t), style) for t, style in line) + "\n" for line in lines))


def encodable(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def say(lines: Iterable[Line]) -> None:
    write(render(lines, has_colour()))


def clear() -> None:
    """On a terminal, scroll what is there out of sight. Elsewhere, leave a blank line."""
    write("\x1b[2J\x1b[H" if _takes_escapes() else "\n")


def write(text: str) -> None:
    """Write text that is already safe. A reader that has gone away does not change the verdict."""
    try:
        sys.stdout.write(encodable(text))
        sys.stdout.flush()
    except (OSError, ValueError, AttributeError):
        # Python flushes once more at exit, and would end with status 120.
        with suppress(OSError, ValueError, AttributeError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes else f"{milliseconds / 1000:.1f} s"
