"""What a run shows while it lasts: a live view on a terminal, else one line per scenario that ran."""

import time
from collections import Counter
from typing import TYPE_CHECKING

from snapshot.base.text import printable
from snapshot.report import console
from snapshot.report.model import Observer
from snapshot.results.result import Result, Status

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

_BAR_WIDTH = 24
_SHOWN_RUNNING = 8


class Progress(Observer):
    def __init__(self, stores: bool = False) -> None:
        # A run that went well has not passed until its class is stored, so it is only said to have run.
        self._names = {Status.PASSED: "ran"} if stores else {}
        self._total = 0
        self._running: dict[str, float] = {}
        self._statuses: dict[str, Status] = {}
        self._live: Live | None = None

    def planned(self, total: int) -> None:
        self._total = total
        if console.is_terminal():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(color_system="auto" if console.has_colour() else None),
                get_renderable=self._view,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start(refresh=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def started(self, key: str) -> None:
        self._running[key] = time.monotonic()

    def finished(self, result: Result) -> None:
        """A later result for the same key replaces the earlier."""
        self._running.pop(result.key, None)
        earlier = self._statuses.get(result.key)
        self._statuses[result.key] = result.status
        # The report lists skips, and the live view counts passes.
        quiet = (Status.SKIPPED, Status.CACHED, *[Status.PASSED] * bool(self._live))
        if result.status != earlier and (earlier is Status.FAILED or result.status not in quiet):
            count = f"[{len(self._statuses)}/{self._total}] "
            status = (
                self._names.get(result.status, result.status),
                console.STATUS_STYLES.get(result.status, ""),
            )
            took = f" ({console.duration(result.duration_ms)})"
            self._say([[(count, "dim"), status, (f" {result.key}", ""), (took, "dim")]])

    def note(self, text: str) -> None:
        self._say(console.block(text))

    def _say(self, lines: list[console.Line]) -> None:
        if self._live:
            from rich.text import Text

            text = console.encodable(console.render(lines, console.has_colour()))
            self._live.console.print(Text.from_ansi(text.removesuffix("\n")), soft_wrap=True)
        else:
            console.say(lines)

    def _view(self) -> "Text":
        """Called from rich's own thread, so it works on copies."""
        from rich.text import Text

        counts, running = Counter(self._statuses.copy().values()), self._running.copy()
        filled = min(_BAR_WIDTH, _BAR_WIDTH * counts.total() // max(self._total, 1))
        full, empty = "━─" if console.encodable("━─") == "━─" else "#-"
        view = Text(no_wrap=True, overflow="crop")
        view.append(full * filled, "red" if counts[Status.FAILED] else "green")
        view.append(empty * (_BAR_WIDTH - filled), "dim")
        view.append(f" {counts.total()}/{self._total}  ", "bold")
        view.append(
            ", ".join(
                f"{counts[status]} {self._names.get(status, status)}" for status in Status if counts[status]
            )
        )
        for key, since in list(running.items())[:_SHOWN_RUNNING]:
            view.append(f"\n  {console.encodable(printable(key))} {time.monotonic() - since:.0f} s", "dim")
        return view
