"""The model script: what to answer to each call, derived from the fixtures.

Parents, children and titles call the model side by side, in an order that is left to chance. So each entry
carries the milestone that the parent had reached when the fixture shows its effect, and replay holds the
reply until the parent is there again.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, dig, objects, strings
from snapshot.formats import chunks, messages
from snapshot.formats.chunks import Block, Chunk
from snapshot.formats.log import REPLIES, Log
from snapshot.formats.responses import Purpose, Queue, Response


class Milestone(NamedTuple):
    """How far the parent has got, as counts of events in its log."""

    turns: int = 0  # closed
    steps: int = 0  # started
    notices: int = 0  # inbox messages from children

    def covers(self, other: "Milestone") -> bool:
        return all(mine >= theirs for mine, theirs in zip(self, other, strict=True))


def senders(event: JsonObject, children: Collection[str]) -> list[str]:
    """The children whose notices this event delivers."""
    texts = [text for m in messages.inserted(event) if not messages.is_typed(m) for text in strings(m)]
    return [child for child in children if any(child in text for text in texts)] if texts else []


def walk(events: list[JsonObject], children: Collection[str]) -> Iterator[tuple[Milestone, JsonObject]]:
    """Each event, with the progress made before it."""
    made = Milestone()
    for event in events:
        yield made, event
        if event["type"] == "turn/end":
            made = Milestone(made.turns + 1, made.steps, made.notices)
        elif event["type"] == "step/start":
            made = Milestone(made.turns, made.steps + 1, made.notices)
        elif children:
            made = Milestone(made.turns, made.steps, made.notices + len(senders(event, children)))


def reached(events: list[JsonObject], children: Collection[str]) -> Milestone:
    return max(progress for progress, _ in walk([*events, {"type": ""}], children))


_ANYTIME = Milestone()


@dataclass(frozen=True)
class ScriptEntry:
    """The answer to one model call."""

    kind: Literal["chunks", "throw", "hang"]
    chunks: list[Chunk]
    message: str = ""  # throw
    code: str = ""
    accepted: bool = False
    ready_file: str = ""  # hang
    place: str = ""  # `<turn>/<step>` of a derived entry
    after: Milestone = _ANYTIME  # held until the parent has got this far
    response: Response | None = None  # as the live model sent it; served in place of the chunks
    # Of an entry of `script.yml`:
    line: int = 0
    prompts: int = 0  # above it
    follows: tuple[tuple[int, int], ...] = ()  # each other role, and how many of its replies come first
    cancels: bool = False  # a hang at which the client cancels

    @cached_property
    def calls(self) -> list[Block]:
        return [block for block in chunks.blocks(self.chunks).values() if block["type"] == "tool-call"]

    @property
    def ends_turn(self) -> bool:
        """As far as the reply itself shows: an agent may retry after an error, and goes on after a call."""
        failed = self.kind == "throw" or dig(self.chunks, -1, "reason", "kind") == "error"
        return not (failed or self.calls)

    @property
    def error_code(self) -> Json:
        """Of a throw, or of chunks that end in a failure."""
        return self.code or dig(self.chunks, -1, "reason", "failure", "code")

    @property
    def unfinished(self) -> bool:
        return self.kind == "chunks" and dig(self.chunks, -1, "type") != "finish"

    @property
    def breaks_off(self) -> bool:
        """Whether it fails, or ends before the model has said all."""
        return (
            bool(self.error_code)
            or self.unfinished
            or dig(self.chunks, -1, "reason", "kind") in ("error", "max-tokens")
        )


@dataclass(frozen=True)
class RoleScript:
    entries: list[ScriptEntry]
    prompt: str | None = None  # what a child was asked; with `label`, how a live child is recognised
    label: str | None = None


@dataclass(frozen=True)
class Script:
    roles: list[RoleScript]  # the parent, then its children
    titles: list[ScriptEntry] = field(default_factory=list)
    fixtures: list[Log] = field(default_factory=list)  # tokenised; they show where each id comes from
    file: str = ""  # the `script.yml` that it is read from, if any
    authored: bool = False  # if so, recording again is no remedy
    others: list[Response] = field(default_factory=list)  # to calls on none of the wires
    notes: list[str] = field(default_factory=list)  # on replies that are not served as they were recorded

    @property
    def remedy(self) -> str:
        if self.file:
            return f"edit {self.file}"
        return "edit the scenario's replies" if self.authored else "record the scenario again"

    @property
    def queues(self) -> dict[Queue, list[ScriptEntry]]:
        replies = {Queue(Purpose.REPLY, role): one.entries for role, one in enumerate(self.roles)}
        return {**replies, Queue(Purpose.TITLE): self.titles}

    @property
    def recorded_requests(self) -> set[str]:
        """The digest of each request that a live model answered."""
        return {one.response.asked for queue in self.queues.values() for one in queue if one.response} - {""}

    @property
    def ready_files(self) -> list[str]:
        return [entry.ready_file for entry in self.roles[0].entries if entry.ready_file]


def entries(log: Log, children: list[str] | None = None) -> list[ScriptEntry]:
    """One entry for each call in the log, finished or not. `children` are their session ids."""
    return [
        ScriptEntry("chunks", stream, place=_place(event), after=Milestone(notices=before.notices))
        for before, event, stream in _calls(log, children or [])
        if stream
    ]


def replies(log: Log) -> list[tuple[JsonObject, list[Chunk]]]:
    """The stream of each of those entries, and the event at which it begins."""
    return [(event, stream) for _, event, stream in _calls(log, []) if stream]


def require_finished(script: list[ScriptEntry]) -> list[ScriptEntry]:
    for entry in script:
        if entry.place and entry.unfinished:
            raise FormatError(
                f"model call {entry.place} ended without a finish chunk (a thrown stream); "
                "this scenario needs a replay.override.json sidecar",
                "Give that call a `throw` or `hang` entry there, and set `replay: {override: true}`.",
            )
    return script


def _place(event: JsonObject) -> str:
    return f"{dig(event, 'data', 'turn')}/{dig(event, 'data', 'step')}"


def _calls(log: Log, children: list[str]) -> Iterator[tuple[Milestone, JsonObject, list[Chunk]]]:
    events = log.own_events
    # v0 and v1 log each chunk as an event.
    calls = {call[0]: call for call in Log(log.header, events).chunk_calls()}
    for place, (before, event) in enumerate(walk(events, children)):
        kind = event["type"]
        if place in calls:
            yield before, event, [events[member]["data"]["chunk"] for member in calls[place]]
        elif kind in REPLIES and log.version >= 2:
            yield before, event, chunks.unpack(event["data"]["stream"])
        elif kind == "compaction/summary" and dig(event, "data", "llmStreamCall") is True:
            yield before, event, _summary(event["data"])


def _summary(data: JsonObject) -> list[Chunk]:
    hint = "Record the scenario again."
    if not isinstance(data.get("rawOutput"), list):
        raise FormatError("compaction/summary marks an LLM stream call without rawOutput", hint)
    try:
        for block in objects(data["rawOutput"]):
            chunks.check({"type": "block-end", "index": 0, "block": block})
        if data.get("usage"):
            chunks.check({"type": "usage", "usage": data["usage"]})
    except ValueError as error:
        raise FormatError(f"compaction/summary has malformed output: {error}", hint) from None
    return chunks.reply(data["rawOutput"], data.get("usage"), "stop")


def _child(log: Log, parent: Log, children: list[str]) -> RoleScript:
    """Each call waits for the point where the parent next heard from this child."""
    walked = walk(parent.events, children)
    notices = [before for before, event in walked if log.id in senders(event, children)]
    held: list[ScriptEntry] = []
    for entry in require_finished(entries(log)):
        held.append(replace(entry, after=notices[0] if notices else _ANYTIME))
        ends_turn = dig(entry.chunks, -1, "reason", "kind") in ("stop", "max-tokens")
        if ends_turn or any(parent.id in text for text in strings(entry.chunks)):
            notices = notices[1:]
    return RoleScript(held, messages.first_prompt(log), messages.label(log))


def is_title(event: JsonObject) -> bool:
    """Whether it logs a title that the model wrote."""
    return bool(event["type"] == "session/title" and dig(event, "data", "source", "kind") == "provider")


def _titles(parent: Log) -> list[ScriptEntry]:
    # A title that once beat the first answer did so by chance; after the turn it has one place.
    return [
        ScriptEntry(
            "chunks",
            chunks.reply([{"type": "text", "text": str(dig(event, "data", "title"))}]),
            after=Milestone(turns=max(before.turns, 1)),
        )
        for before, event in walk(parent.events, [])
        if is_title(event)
    ]


def logged(fixtures: list[Log]) -> dict[Queue, list[list[Chunk]]]:
    """The streams of the entries that `derive` gives, whether or not they can be played."""
    found = {Queue(Purpose.REPLY, n): [one for _, one in replies(log)] for n, log in enumerate(fixtures)}
    return found | {Queue(Purpose.TITLE): [one.chunks for log in fixtures[:1] for one in _titles(log)]}


def derive(fixtures: list[Log], parent: list[ScriptEntry] | None = None) -> Script:
    """`parent` stands in for the parent's own entries when there is an override."""
    if not fixtures:
        return Script([RoleScript(parent or [])])
    children = [log.id for log in fixtures[1:]]
    first = require_finished(entries(fixtures[0], children) if parent is None else parent)
    roles = [RoleScript(first), *(_child(log, fixtures[0], children) for log in fixtures[1:])]
    return Script(roles, _titles(fixtures[0]), fixtures)
