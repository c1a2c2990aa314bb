"""The conversations of one run, read from its folder under `actual/`.

The parent's is `events.jsonl`, which is what the client was told. The logs add what an agent keeps from its
client, and the frames add the requests that it refused. A run that failed may lack any of these files.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from pathlib import Path

from snapshot import transcript
from snapshot.base import files, jsonio, limits
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import JsonObject, dig, objects
from snapshot.formats import dialogue, log, messages, names
from snapshot.formats.dialogue import Dialogue, End, Part, Words
from snapshot.formats.event_records import error_text
from snapshot.report import items
from snapshot.report.items import Item, Role
from snapshot.transcript import Call, Entry, Message, TurnEnd

EVENTS = "events.jsonl"


@dataclass(frozen=True)
class Section:
    title: str  # empty for the parent
    file: str  # the one that holds it
    items: list[Item]
    is_whole: bool = True


def read(folder: Path, limit: int = limits.FILE_BYTES) -> list[Section]:
    """The parent's conversation, then each child's. No more than `limit` bytes of a file are read."""
    logs = _log_names(folder)
    logged = Dialogue([])
    if 0 in logs:
        with suppress(FormatError):  # the events still tell what the client saw
            logged = Dialogue([_log(folder, logs[0], limit)[0]])
    data, is_whole = _head(folder / EVENTS, limit)
    parsed = transcript.parse(data)
    entries = transcript.fold(parsed.records)
    _add_results(entries, logged)
    shown = list(items.of_entries(_in_turns(entries, logged)))
    shown = _with_refusals(shown, _responses(folder, limit)) if is_whole else shown
    parent = Section("", EVENTS, [*shown, *items.of_unreadable(parsed.unreadable)], is_whole)
    return [parent, *(_child(folder, role, name, limit) for role, name in logs.items() if role)]


def _head(path: Path, limit: int) -> tuple[bytes, bool]:
    """The whole lines within the limit, and whether they are all of the file."""
    try:
        with path.open("rb") as file:
            data = file.read(min(limit, path.stat().st_size) + 1)
    except OSError:
        return b"", True
    return (data, True) if len(data) <= limit else (data.rpartition(b"\n")[0], False)


def _log_names(folder: Path) -> dict[int, str]:
    found = []
    for path in folder.glob("session*.jsonl"):
        with suppress(FormatError):  # a file that someone else put here
            found.append(names.parse(path.name))
    return {name.role: str(name) for name in sorted(filter(None, found))}


def _log(folder: Path, name: str, limit: int) -> tuple[log.Log, bool]:
    data, is_whole = _head(folder / name, limit)
    return log.parse(files.decode(data, name), name), is_whole


def _child(folder: Path, role: int, name: str, limit: int) -> Section:
    try:
        child, is_whole = _log(folder, name, limit)
        parts = dialogue.read(child)
    except FormatError as problem:
        return Section(f"child {role}", name, [items.error("its log cannot be read", problem.message)])
    title = ": ".join(filter(None, (f"child {role}", messages.label(child))))
    return Section(title, name, list(items.of_parts(parts)), is_whole)


def _add_results(entries: list[Entry], logged: Dialogue) -> None:
    """Where the client got no text for a call, give it the result that the model got."""
    taken: set[int] = set()  # calls may share an id
    for call in (entry for entry in entries if isinstance(entry, Call)):
        same = next((one for one in logged.named(call.id) if id(one) not in taken), None)
        taken.add(id(same))
        if same and same.result is not None and not items.is_text(call.result):
            call.finished, call.result, call.is_error = True, same.result, call.is_error or bool(same.failed)


@dataclass
class _Reply:
    text: str
    end: End | None = None  # of the turn that it closes


def _replies(parts: Iterable[Part]) -> list[_Reply]:
    replies: list[_Reply] = []
    last = None
    for part in parts:
        if isinstance(part, End) and last:
            last.end, last = part, None
        elif not isinstance(part, Words):
            last = None
        elif not part.is_thought and last:
            last.text += part.text
        elif not part.is_thought:
            replies.append(last := _Reply(part.text))
    return replies


def _in_turns(entries: list[Entry], logged: Dialogue) -> Iterator[Entry]:
    """An agent may go on to further turns by itself, which ACP shows as one turn and often as one message."""
    replies = _replies(chain(*logged.roles))
    for entry, following in zip_longest(entries, entries[1:]):
        if not (
            isinstance(entry, Message)
            and entry.role == "assistant"
            and (run := _take_spelling(entry.text, replies))
        ):
            yield entry
            continue
        goes_on = isinstance(following, Call) or (isinstance(following, Message) and following.role != "user")
        for reply in run:
            yield replace(entry, text=reply.text)
            if reply.end and (goes_on or reply is not run[-1]):
                yield TurnEnd(entry.session_id, reply.end.kind)


def _take_spelling(text: str, replies: list[_Reply]) -> list[_Reply]:
    """The first replies in a row that spell exactly `text`. They and all before them leave the list."""
    for start in range(len(replies)):
        end, spelled = start, 0
        while end < len(replies) and text.startswith(replies[end].text, spelled):
            end, spelled = end + 1, spelled + len(replies[end].text)
        if end > start and spelled == len(text):
            run, replies[:end] = replies[start:end], []
            return run
    return []


def _responses(folder: Path, limit: int) -> list[JsonObject]:
    data, _ = _head(folder / names.STDOUT, limit)
    if b'"error"' not in data:
        return []  # most runs, and the frames are the largest file
    try:
        frames = objects([jsonio.loads(line) for line in data.split(b"\n") if line.strip()])
    except ValueError:
        return []
    return [frame for frame in frames if "method" not in frame]


def _with_refusals(shown: list[Item], responses: list[JsonObject]) -> list[Item]:
    """A response does not name its request. The errors that ended no turn are those of other requests."""
    of_turns = [item.text for item in shown if item.role is Role.ERROR]
    surplus = sum(dig(response, "error") is not None for response in responses) - len(of_turns)
    prompts = [place for place, item in enumerate(shown) if item.role is Role.USER] + [len(shown)]
    refusals: list[tuple[int, Item]] = []
    answered, greeted, has_session = 0, False, False
    for response in responses:
        text = None if dig(response, "error") is None else error_text(response["error"])
        if text is not None and len(refusals) < surplus and not (has_session and text in of_turns):
            what = "to open a session" if greeted and not has_session else "a request"
            place = prompts[min(answered, len(prompts) - 1)]
            refusals.append((place, items.error(f"the agent refused {what}", text)))
        elif text is not None or dig(response, "result", "stopReason"):
            answered += 1
        greeted, has_session = True, has_session or bool(dig(response, "result", "sessionId"))
    whole = list(shown)
    for place, refusal in reversed(refusals):
        whole.insert(place, refusal)
    return whole
