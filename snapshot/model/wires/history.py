"""Reading each message of a conversation once, although every request sends all the earlier ones again."""

from functools import cache

import msgspec

from snapshot.base import jsonio
from snapshot.base.jsonio import Json
from snapshot.model.wires.fields import Repeated

_KEYS = ("messages", "input", "contents")  # where the wires have the conversation
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_MEMBERS = msgspec.json.Decoder(list[msgspec.Raw])


class History(dict[bytes, Json]):
    """The messages of one scenario's requests, by their bytes."""

    def __init__(self) -> None:
        self._other = cache(jsonio.loads)  # the tools too are sent each time

    def __missing__(self, data: bytes) -> Json:
        value = jsonio.loads(data)
        self[data] = Repeated(value) if isinstance(value, dict) else value
        return self[data]

    def parse(self, body: bytes) -> Json:
        """As `jsonio.loads`, but a message that has been sent before is the same object as then."""
        try:
            return {key: self._field(key, bytes(raw)) for key, raw in _FIELDS.decode(body).items()}
        except (ValueError, RecursionError, msgspec.DecodeError):
            return jsonio.loads(body)  # which takes lone surrogates, and gives the place of a fault

    def _field(self, key: str, data: bytes) -> Json:
        if key in _KEYS and data.startswith(b"["):
            return [self[bytes(raw)] for raw in _MEMBERS.decode(data)]
        return self._other(data)
