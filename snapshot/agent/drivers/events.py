"""Writes a run's conversation to `events.jsonl`, a record at a time, so that a crash loses little."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from snapshot import transcript
from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.formats.event_records import PARTIAL_SECONDS, Recorder, feed


class EventWriter(Recorder):
    """Appends to `path`. `clock` gives seconds since the epoch."""

    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        earlier = path.read_bytes() if path.exists() else b""
        records = transcript.parse(earlier).records
        numbers = (record.get("seq", 0) for record in records)
        super().__init__(self._append, clock, max(filter(jsonio.is_count, numbers), default=0))
        for record in records:
            self._follow(record)
        self._timer: asyncio.TimerHandle | None = None
        self._file = path.open("ab")
        if earlier and not earlier.endswith(b"\n"):
            self._file.write(b"\n")  # or the next record would be lost with the torn one

    def update(self, update: JsonObject) -> None:
        super().update(update)
        self._arm()

    def log(self, events: list[JsonObject]) -> None:
        """Write the conversation of a session log's events."""
        feed(self, events)

    def close(self) -> None:
        self.flush()
        if self._timer:
            self._timer.cancel()
        self._file.close()

    def _append(self, record: JsonObject) -> None:
        if not self._file.closed:  # an agent may still speak while it is being stopped
            self._file.write(jsonio.encode(record) + b"\n")
            self._file.flush()

    def _arm(self) -> None:
        since = self.waiting_since()
        if since is None or self._timer or self._file.closed:
            return
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return  # the next update or flush writes the remainder
        self._timer = loop.call_later(since + PARTIAL_SECONDS - self.clock(), self._fire, since)

    def _fire(self, since: float) -> None:
        self._timer = None
        self.write_partials(since)
        self._arm()
