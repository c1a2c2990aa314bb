"""Which ids are the same, in output whose own file has one token for them all.

For each place, such as the `sessionId` of message chunks, the result lists the id that each frame has there.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from snapshot.base.jsonio import Json, dig, encode, strings
from snapshot.base.text import repeated
from snapshot.formats.identities import UUID
from snapshot.formats.log import Log
from snapshot.formats.normalise import MESSAGE_ID, SESSION_ID, Normaliser

ID_KEY = re.compile(r"id|.*(?:Id|ID|[_-]id)")


def announced(value: Json, key: str = "") -> Iterator[str]:
    """The UUIDs that stand under the key of an id."""
    if isinstance(value, str):
        if len(value) >= 36 and ID_KEY.fullmatch(key):
            yield from UUID.findall(value)
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from announced(member, name)
    elif isinstance(value, list):
        for member in value:
            yield from announced(member, key.removesuffix("s"))


class Relations:
    """An id is named as the stored logs name it. One that they lack is numbered by first sight."""

    def __init__(self, normaliser: Normaliser, stored: list[Log]) -> None:
        self._normaliser, self._stored = normaliser, stored
        table = normaliser.identities.table
        self._names = {uuid: token for value, token in table.items() for uuid in UUID.findall(value)} | table
        self._sessions = sorted(filter(None, normaliser.sessions), key=len, reverse=True)
        self._others = 0
        self._places: dict[str, list[str]] = {}

    def add(self, label: str, live: Json, plain: Json, path: str = "") -> None:
        """`plain` is `live` normalised, which shows where to look."""
        if isinstance(plain, str):
            if isinstance(live, str) and (plain == MESSAGE_ID or SESSION_ID in plain):
                found = [live] if plain == MESSAGE_ID or live in self._names else self._inside(live)
                place = f"{label}: {path}" if path else label
                self._places.setdefault(place, []).extend(map(self._name, found))
        elif b"Id}}" not in encode(plain):  # the end of both tokens
            return
        elif isinstance(plain, dict):
            # A reply's deltas are cut anew, and its log has the same ids.
            for key in sorted(plain.keys() - {"stream"}):
                self.add(label, dig(live, key), plain[key], f"{path}.{key}" if path else key)
        elif isinstance(plain, list):
            for index, member in enumerate(plain):
                self.add(label, dig(live, index), member, f"{path}[]")

    def _inside(self, text: str) -> list[str]:
        sessions = [re.escape(one) for one in self._sessions if not UUID.fullmatch(one)]
        found = re.findall("|".join([*sessions, UUID.pattern]), self._normaliser.values(text))
        return [one for one in found if one not in self._normaliser.identities.extra]

    @cached_property
    def _lasting(self) -> set[str]:
        """The UUIDs that a stored log still holds, which are therefore the same in every run."""
        texts = (text for log in self._stored for text in strings(log.events) if len(text) >= 36)
        return {one for text in texts for one in UUID.findall(text)}

    def _name(self, value: str) -> str:
        if value not in self._names and value not in self._lasting:
            self._others += 1
            self._names[value] = f"other:{self._others}"
        return self._names.get(value, value).strip("{}")

    def listed(self) -> dict[str, str]:
        return {place: repeated(names) for place, names in self._places.items() if names}
