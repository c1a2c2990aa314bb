"""Reading a session log or fixture of any generation.

Every spelling of one log reads alike: packed or not, with or without `seq` and `time`. Whatever is accepted
here can be served and compared, so later stages check no shapes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from snapshot.base import jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig, is_count
from snapshot.base.memo import ParsedTexts
from snapshot.formats import chunks
from snapshot.formats.names import FixtureName

LATEST = 4
REPLIES = ("assistant/message", "assistant/attempt")
# In v0 and v1, these end the chunk events of a model call.
CALL_ENDS = ("assistant/message", "step/end", "turn/end", "llm/retry", "llm/retry-started")

# Ranges let a short file cite without limit. Real logs cite each event once or twice.
_CITED_IN_RANGES = 10_000_000

_PARSED = ParsedTexts()  # a fixture is read to be played and again to be compared, and a pin's for its class

_HINT = "Fix that line, restore the file from version control, or record the scenario again."
_ONE_A_LINE = "Each line must be one whole JSON object; undo any pretty-printing or merge conflict."


def _is_text(value: Json) -> bool:
    return isinstance(value, str)


_HEADER_FIELDS: dict[str, tuple[Callable[[Json], bool], str]] = {
    "type": (_is_text, "a string"),
    "version": (is_count, "a non-negative safe integer"),
    "id": (lambda value: _is_text(value) and value != "", "a non-empty string"),
    "createdAt": (is_count, "a non-negative safe integer"),
    "cwd": (_is_text, "a string"),
    "parentSession": (_is_text, "a string"),
    "seedLength": (is_count, "a non-negative safe integer"),
    "isSeeded": (lambda value: isinstance(value, bool), "a boolean"),
    "origin": (_is_text, "a string"),
    "delegationDepth": (is_count, "a non-negative safe integer"),
    "agentPreset": (_is_text, "a string"),
}


@dataclass
class Log:
    """Events have no `seq` or `time`, and packed rows and abbreviated citations are expanded."""

    header: JsonObject
    events: list[JsonObject]
    lines: list[int] = field(default_factory=list, compare=False)  # each event's line in its file

    @property
    def version(self) -> int:
        return int(self.header.get("version", 0))

    @property
    def id(self) -> str:
        return str(self.header["id"])

    @property
    def is_child(self) -> bool:
        return "parentSession" in self.header

    @property
    def records(self) -> list[JsonObject]:
        return [self.header, *self.events]

    @property
    def own_events(self) -> list[JsonObject]:
        """The events after those that a fork copied from its parent."""
        inherited = self.header.get("seedLength", 0)
        for place, event in enumerate(self.events):
            if event["type"] == "session/end-seed" and dig(event, "data", "inherited") is True:
                inherited = place
        return self.events[inherited:]

    def chunk_calls(self) -> Iterator[list[int]]:
        """The places of the `assistant/chunk` events of each model call."""
        call: list[int] = []
        for place, event in enumerate(self.events):
            is_chunk = event["type"] == "assistant/chunk"
            if call and (event["type"] in CALL_ENDS or (is_chunk and _ends(self.events[call[-1]], event))):
                yield call
                call = []
            if is_chunk:
                call.append(place)
        if call:
            yield call

    def data(self, kind: str) -> list[Json]:
        """The `data` of each event of this type."""
        return [event.get("data") for event in self.events if event["type"] == kind]


def _ends(last: JsonObject, following: JsonObject) -> bool:
    moved = any(last["data"].get(key) != following["data"].get(key) for key in ("turn", "step"))
    return moved or last["data"]["chunk"]["type"] == "finish"


class Reader:
    """Builds a log a line at a time, so that a growing file is parsed once."""

    def __init__(self, label: str, name: FixtureName | None = None) -> None:
        self.log: Log | None = None
        self._label = label
        self._name = name
        self._complete: bool | None = None  # whether rows carry `seq` and `time`
        self._cited = 0

    def add(self, number: int, line: str | bytes) -> None:
        if self.log is None:
            self.log = Log(self._header(number, line), [])
            return
        try:
            row = jsonio.loads(line)
        except ValueError as error:
            raise self._fault(number, " contains invalid JSON", f"{error}. {_ONE_A_LINE}") from None
        if not isinstance(row, dict):
            raise self._fault(number, " must be a JSON object", _ONE_A_LINE)
        try:
            row = self._without_envelope(number, row, len(self.log.events))
            if "sourceEventSeqs" in row:
                row["sourceEventSeqs"] = self._expand(row["sourceEventSeqs"], len(self.log.events))
            events = _events(row, self.log.version)
        except ValueError as error:
            raise self._fault(number, f": {error}") from None
        self.log.events += events
        self.log.lines += [number] * len(events)

    def _fault(self, number: int, detail: str, hint: str = _HINT) -> FormatError:
        return FormatError(f"{self._label}: session snapshot line {number}{detail}", hint, number)

    def _header(self, number: int, line: str | bytes) -> JsonObject:
        try:
            header = jsonio.loads(line)
        except ValueError:
            raise FormatError(f"{self._label}: session header contains invalid JSON", _ONE_A_LINE) from None
        if not isinstance(header, dict) or header.get("type") != "session":
            if self._name is None:
                raise FormatError(f"{self._label}: session snapshot must start with a session header", _HINT)
            raise FormatError(f"{self._label}: first record must be a Session header", _HINT)
        if problem := _version_problem(header, self._name):
            raise FormatError(f"{self._label}: {problem}", "Make the name and the header's version agree.")
        if problem := _header_problem(header):
            raise self._fault(number, f": {problem}")
        return header

    def _without_envelope(self, number: int, row: JsonObject, position: int) -> JsonObject:
        seq, time = ("seq0", "time0") if row.get("type") in chunks.RUN_TYPES else ("seq", "time")
        if (seq in row) != (time in row):
            raise self._fault(number, f" must contain both {seq} and {time}, or neither")
        if self._complete not in (None, seq in row):
            raise self._fault(number, " cannot mix projected and complete body rows")
        self._complete = seq in row
        # `seq` is not stored, so this is the only place where a wrong one can show.
        if self._complete and not (is_count(row[seq]) and row[seq] == position):
            raise ValueError(f"{seq} must be {position}, counting events from 0 without gaps")
        row.pop(seq, None)
        row.pop(time, None)
        return row

    def _expand(self, cited: Json, position: int) -> list[int]:
        if not isinstance(cited, list):
            raise ValueError("sourceEventSeqs must be an array")
        seqs: list[int] = []
        for member in cited:
            if is_count(member):
                seqs.append(member)
                continue
            is_pair = isinstance(member, list) and len(member) == 2 and all(map(is_count, member))
            if not is_pair or not member[0] <= member[1] < position:
                raise ValueError(
                    "sourceEventSeqs must list earlier events, as numbers or [first, last] pairs"
                )
            self._cited += member[1] + 1 - member[0]
            if self._cited > _CITED_IN_RANGES:
                raise ValueError(f"sourceEventSeqs ranges pass the limit of {_CITED_IN_RANGES} events a log")
            seqs += range(member[0], member[1] + 1)
        return seqs


def parse(text: str, label: str, name: FixtureName | None = None) -> Log:
    """`label` names the file in errors. With `name`, the header must agree with it."""
    return Log(*_PARSED.value(f"{name}\n{text}", lambda: _parsed(text, label, name)))


def _parsed(
    text: str, label: str, name: FixtureName | None
) -> tuple[JsonObject, list[JsonObject], list[int]]:
    reader = Reader(label, name)
    for number, line in jsonio.numbered_lines(text):
        reader.add(number, line)
    if reader.log is None:
        raise FormatError(f"{label}: session fixture is empty", "Restore the file, or record it again.")
    return reader.log.header, reader.log.events, reader.log.lines


def _version_problem(header: JsonObject, name: FixtureName | None) -> str:
    version = header.get("version", 0)
    if name and name.generation and "version" not in header:
        return "a versionless projected Session header is format v0"
    if not is_count(version):
        return "Session header version must be a non-negative safe integer"
    if name and name.generation != version:
        return f"filename declares Session format v{name.generation}, header declares v{version}"
    return ""


def _header_problem(header: JsonObject) -> str:
    version = header.get("version", 0)
    unknown = sorted(set(header) - set(_HEADER_FIELDS))
    # A later generation may add fields; they are compared like any others.
    if unknown and version <= LATEST:
        return f"the header has unknown field(s): {', '.join(unknown)}"
    if "seedLength" in header and 2 <= version <= LATEST:
        return "the header's seedLength belongs to v0 and v1; later generations have isSeeded"
    required = ("id", "createdAt", "isSeeded") if 2 <= version <= LATEST else ("id", "createdAt")
    for key, (valid, expected) in _HEADER_FIELDS.items():
        if (key in header or key in required) and not valid(header.get(key)):
            return f"the header's {key} must be {expected}"
    return ""


def _events(row: JsonObject, version: int) -> list[JsonObject]:
    kind, data = row.get("type"), row.get("data")
    if not isinstance(kind, str):
        raise ValueError("an event must have a string type")
    if kind in chunks.RUN_TYPES:
        run = data if isinstance(data, dict) else {}
        deltas = chunks.expand_run(kind, run)
        chunks.check(deltas[0])
        place = {key: run[key] for key in ("turn", "step") if key in run}
        return [{**row, "type": "assistant/chunk", "data": {**place, "chunk": delta}} for delta in deltas]
    if kind == "assistant/chunk":
        chunk = dig(data, "chunk")
        chunks.check(chunk if isinstance(chunk, dict) else {})
    elif kind in REPLIES and (version >= 2 or dig(data, "stream") is not None):
        chunks.check_stream(dig(data, "stream"))
    return [row]
