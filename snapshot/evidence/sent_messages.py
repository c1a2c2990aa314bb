"""What an agent sent to the model, for one whose own log may say something else.

Every request repeats the conversation, so a message is listed once and requests give its number.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.base.text import ranges
from snapshot.cases.trace import HttpCall
from snapshot.formats.model_request import ModelRequest


def by_session(calls: Iterable[HttpCall]) -> dict[str, list[JsonObject]]:
    sessions: dict[str, _SessionRecords] = defaultdict(_SessionRecords)
    for call in calls:
        if call.request and not call.side_call:
            sessions[call.session].add(call.request)
    return {caller: session.records for caller, session in sessions.items()}


class _SessionRecords:
    def __init__(self) -> None:
        self.records: list[JsonObject] = []
        self._header: JsonObject = {}
        self._last: list[tuple[JsonObject, int]] = []  # the messages of the last request, with their numbers
        self._count = 0

    def add(self, request: ModelRequest) -> None:
        header = request.asked
        messages = header.pop("messages")
        changed = {k: v for k, v in header.items() if not jsonio.same(v, self._header.get(k))}
        self._header, record = header, {"type": "request", **changed}
        self.records.append(record)
        pairs = zip(self._last, messages, strict=False)
        same = next((n for n, ((old, _), new) in enumerate(pairs) if old is not new), None)
        same = min(len(self._last), len(messages)) if same is None else same
        moved: dict[bytes, deque[int]] = defaultdict(deque)
        for message, number in self._last[same:]:
            moved[jsonio.canonical(message)].append(number)
        self._last[same:] = [(one, self._number(one, moved)) for one in messages[same:]]
        record["messages"] = ", ".join(ranges(number for _, number in self._last))

    def _number(self, message: JsonObject, moved: dict[bytes, deque[int]]) -> int:
        if moved and (numbers := moved.get(jsonio.canonical(message))):
            return numbers.popleft()
        self._count += 1
        self.records.append({"type": message["role"], **{k: v for k, v in message.items() if k != "role"}})
        return self._count
