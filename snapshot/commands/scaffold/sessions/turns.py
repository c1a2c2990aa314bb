"""Gathering a session's items into the chosen turns. A turn is a prompt that got a reply."""

from collections.abc import Callable
from dataclasses import dataclass, field

from snapshot.base import jsonio, limits
from snapshot.base.errors import UsageError
from snapshot.base.jsonio import Json, JsonObject, string
from snapshot.base.text import clip, counted, printable
from snapshot.commands.scaffold.sessions import items, rows
from snapshot.commands.scaffold.sessions.items import Item, Items, Obstacle, Place


@dataclass
class Reply:
    place: Place
    pieces: list[items.Replied] = field(default_factory=list)
    results: dict[str, items.Returned] = field(default_factory=dict)
    children: dict[str, "Turn"] = field(default_factory=dict)  # by the call that began each

    @property
    def calls(self) -> list[items.Call]:
        return [call for piece in self.pieces for call in piece.calls]


@dataclass
class Turn:
    place: Place
    blocks: list[JsonObject]
    replies: list[Reply] = field(default_factory=list)


class Session:
    """Holds only the chosen turns, and of each result only what `shorten` leaves."""

    def __init__(self, chosen: range, shorten: Callable[[str, str], str]) -> None:
        self.turns: list[Turn] = []
        self.notes: list[str] = []
        self.cwd = self.mode = ""
        self._chosen, self._shorten = chosen, shorten
        self._number = self._size = self._parts = 0
        self._is_open = False
        self._asked: Turn | None = None  # until it gets a reply
        self._obstacle: tuple[Place, str] | None = None  # the first since the last reply
        self._next_mode = ""
        self._of_call: dict[str, Reply] = {}

    def read(self, file: str, found: Items) -> None:
        for place, item in found:
            self._take(place, item)
            if self._number >= self._chosen.stop:
                return
        self._leave_prompt()
        if not self._number:
            raise UsageError(f"{file} holds no prompt that got a reply", rows.KINDS)
        if not self.turns:
            raise UsageError(f"{file} has only {counted(self._number, 'turn')}", "Correct --turns.")

    @property
    def _is_chosen(self) -> bool:
        return self._number in self._chosen

    def _take(self, place: Place, item: Item) -> None:
        match item:
            case items.Setting(cwd, mode):
                self.cwd, self._next_mode = self.cwd or cwd, mode or self._next_mode
            case items.Asked(blocks):
                self._leave_prompt()
                self._asked, self._is_open = Turn(place, blocks), False
            case items.Ended():
                self._leave_prompt()
                self._is_open = False
            case items.Replied():
                self._reply(place, item)
            case items.Returned(call, text) if call in self._of_call:
                self._of_call[call].results[call] = item._replace(text=self._shorten(text, self.cwd))
            case items.Delegated(call, own) if call in self._of_call:
                self._of_call[call].children[call] = self._child(place, own)
            case Obstacle(what, is_in_turn=True):
                self._open(place)
                self._refuse_if_chosen(place, what)
            case Obstacle(what):
                self._obstacle = self._obstacle or (place, what)
            case items.Skipped(what):
                self._note(place, what, self._number + (not self._is_open))

    def _note(self, place: Place, what: str, number: int) -> None:
        if number in self._chosen:
            self.notes.append(f"left out {what} ({place})")
            self._grow(place, self.notes[-1])

    def _leave_prompt(self) -> None:
        if asked := self._asked:
            text = jsonio.dumps(clip(string(asked.blocks, 0, "text"), 40))
            self._note(asked.place, f"the prompt {text}, which got no reply", self._number + 1)
        self._asked = None

    def _open(self, place: Place) -> None:
        """Something follows that belongs to a turn."""
        obstacle, asked, self._obstacle, self._asked = self._obstacle, self._asked, None, None
        if self._is_open:
            if obstacle:
                self._refuse_if_chosen(*obstacle)
            return
        self._number, self._is_open, self._of_call = self._number + 1, True, {}
        if not self._is_chosen:
            return
        if obstacle and self.turns:
            raise self._refusal(*obstacle, f"before turn {self._number}", self._number)
        if asked is None:
            raise self._refusal(place, "a reply that no prompt asked for")
        for block in (one for one in asked.blocks if not _can_be_sent(one)):
            raise self._refusal(asked.place, items.unknown(block.get("type"), "a prompt").what)
        self.turns.append(asked)
        self.mode = self._next_mode
        self._grow(asked.place, asked.blocks)

    def _reply(self, place: Place, piece: items.Replied) -> None:
        self._open(place)
        if self._is_chosen:
            replies = self.turns[-1].replies
            if not replies or replies[-1].pieces[0].id != piece.id:
                replies.append(Reply(place))
            replies[-1].pieces.append(piece)
            self._of_call |= {call.id: replies[-1] for call in piece.calls}
            self._grow(
                place,
                [piece.reasoning, piece.text, *map(list, piece.calls)],
                len(piece.calls) or bool(piece.text),
            )

    def _child(self, place: Place, own: Items) -> Turn:
        child = Session(range(1, 3), self._shorten)
        child.cwd = self.cwd
        try:
            child.read(place.file, own)
        except UsageError as error:
            raise self._refusal(place, f"a subagent ({error.message})") from None
        first, *later = child.turns
        if later or first.replies[-1].calls or any(reply.children for reply in first.replies):
            raise self._refusal(place, "a subagent that was stopped, was asked again or had one of its own")
        self.notes += child.notes
        self._size += child._size
        self._grow(place, None, child._parts)
        return first

    def _grow(self, place: Place, value: Json, parts: int = 0) -> None:
        self._size, self._parts = self._size + len(jsonio.encode(value)), self._parts + parts
        if self._size > limits.SCRIPT_BYTES or self._parts > limits.SCRIPT_PARTS:
            limit = f"{limits.size(limits.SCRIPT_BYTES)} or {limits.SCRIPT_PARTS} calls and texts"
            message = f"{place}: turn {self._number} takes the script past its limit of {limit}"
            raise UsageError(message, self._others(self._number + (len(self.turns) < 2)))

    def _refuse_if_chosen(self, place: Place, what: str) -> None:
        if self._is_chosen:
            raise self._refusal(place, what)

    def _refusal(self, place: Place, what: str, where: str = "", later: int = 0) -> UsageError:
        message = f"{place}: a script cannot hold {clip(what, 400)}, {where or f'in turn {self._number}'}"
        return UsageError(printable(message), self._others(later or self._number + 1))

    def _others(self, later: int) -> str:
        first, last = self._chosen.start, self._number - 1
        earlier = f"the turns before it, with --turns {first}{f'-{last}' * (last > first)}, or "
        return f"Take {earlier * (last >= first)}any later ones, with --turns {later}-"


def _can_be_sent(block: JsonObject) -> bool:
    kind = block.get("type")
    return (
        isinstance(block.get("text"), str) if kind == "text" else kind == "image" and bool(block.get("data"))
    )
