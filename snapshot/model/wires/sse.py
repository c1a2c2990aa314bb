"""Server-sent events, as the HTML standard defines them.

Lines are cut as bytes and decoded whole. A character split between two reads therefore survives, and only CR
and LF end a line, never U+2028 or U+0085.
"""

import codecs
from dataclasses import dataclass

from snapshot.base import jsonio
from snapshot.base.jsonio import Json


@dataclass(frozen=True)
class Event:
    name: str  # empty when the frame has no `event` field
    data: str


class Parser:
    """Takes bytes cut anywhere. An event that no blank line has closed is only in `unclosed`."""

    def __init__(self) -> None:
        self._partial = bytearray()
        self._after_cr = False
        self._first_line = True
        self._name = ""
        self._data: list[str] = []

    def feed(self, data: bytes) -> list[Event]:
        """The events that these bytes complete. Only new bytes are searched, so time is linear."""
        if not data:
            return []
        rest_of_crlf = self._after_cr and data.startswith(b"\n")
        self._after_cr = data.endswith(b"\r")
        *lines, tail = _lines(data[1:] if rest_of_crlf else data)
        if lines:
            lines[0] = bytes(self._partial) + lines[0]
            self._partial.clear()
        self._partial += tail
        return [event for line in lines if (event := self._read_line(line))]

    @property
    def is_between_events(self) -> bool:
        return not (self._partial or self._data or self._name)

    def unclosed(self) -> list[Event]:
        """The event that the whole lines since the last blank one make, if any."""
        return [Event(self._name, "\n".join(self._data))] if self._data else []

    def _read_line(self, line: bytes) -> Event | None:
        if self._first_line:
            line, self._first_line = line.removeprefix(codecs.BOM_UTF8), False
        if not line:
            event = Event(self._name, "\n".join(self._data)) if self._data else None
            self._name, self._data = "", []
            return event
        field, _, raw = line.partition(b":")
        value = raw.removeprefix(b" ").decode(errors="replace")
        if field == b"data":
            self._data.append(value)
        elif field == b"event":
            self._name = value
        return None


def _lines(data: bytes) -> list[bytes]:
    """The last is what follows the last line end."""
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")


def parse(data: bytes) -> list[Event]:
    return Parser().feed(data)


def frame(data: bytes, name: str = "") -> bytes:
    """One event. Each line of `data` gets a field of its own."""
    head = f"event: {name}\n".encode() if name else b""
    return head + b"".join(b"data: " + line + b"\n" for line in _lines(data)) + b"\n"


def json_frame(value: Json, name: str = "") -> bytes:
    return frame(jsonio.encode(value), name)
