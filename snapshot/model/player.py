"""Answering model calls from a script.

A reply is held until the run has got as far as it had in the fixture, or as `script.yml` tells. A call too
many fails at once; a reply left over fails at the end.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from snapshot.base import files, waiting
from snapshot.base.errors import ScriptError
from snapshot.cases.trace import ServedReply
from snapshot.formats.chunks import Block
from snapshot.formats.log import Log
from snapshot.formats.responses import Purpose, Response
from snapshot.formats.script import Script, ScriptEntry, reached
from snapshot.formats.values import Values
from snapshot.model import delivery, lifelike
from snapshot.model.binding import Binding, LogView
from snapshot.model.calls import ModelCall, OtherCall, ParsedCall
from snapshot.model.lifelike import Position
from snapshot.model.repeater import Repeater, fits
from snapshot.model.router import OnReply
from snapshot.model.server import Exchange
from snapshot.suite import side_calls
from snapshot.suite.composition import Composition

_HANG_UP_SECONDS = 2.0  # after the turn has ended; real agents hang up before that


class Hang(NamedTuple):
    role: int
    entry: ScriptEntry  # as it was sent


def _hangs(entry: ScriptEntry) -> bool:
    return entry.response is None and delivery.plan(entry).ending == "hang"


class Player:
    def __init__(
        self,
        script: Script,
        composition: Composition,
        logs: LogView,
        values: Values,
        cwd: Path,
        question: Callable[[ParsedCall], str] = lambda _: "",
        cuts_text: bool = False,
    ) -> None:
        self._cuts_text = cuts_text
        self._script = script
        self._composition = composition
        self._logs = logs
        self._cwd = cwd
        self._binding = Binding(script, logs, values)
        self.repeater = Repeater(script, composition, self._binding, question)
        self._taken = [0] * len(script.roles)  # a reply that is held is taken, but not yet served
        self._titles = 0
        self._last_calls: dict[int, list[Block]] = {}
        self._answered = 0  # how many prompts there were at the parent's last call
        self.prompts: list[list[str]] = []  # the texts of each, as the driver sends it
        self.hanging: Hang | None = None  # one that is on the wire, and waits for the client's cancel
        self.cancelled_at = -1  # the number of the latest prompt whose turn was surely cancelled in time
        self.served: list[ServedReply] = []
        self.on_asked: Callable[[int], None] = lambda _: None  # is given the caller's role
        self.on_serving: Callable[[ServedReply], None] = lambda _: None
        self._seen: list[ModelCall] = []
        self._hang_coming = False
        self._hung: Exchange | None = None  # the parent's latest hang, until the client cancels
        self._cancelled: list[Exchange] = []
        self.cut: set[str] = set()  # the texts that were written in one piece, and sent in two

    @property
    def pending(self) -> list[tuple[int, str]]:
        last = sorted(self._last_calls.items(), key=lambda one: -one[0])
        return [(role, block["id"]) for role, blocks in last for block in blocks]

    @property
    def is_scripted(self) -> bool:
        return bool(self._script.file)

    @property
    def notes(self) -> list[str]:
        return [*self._script.notes, *dict.fromkeys(self.repeater.notes)]

    @property
    def is_stalling(self) -> bool:
        """Whether the agent waits on a hang that nobody has cancelled."""
        return bool(self._hung and not self._hung.gone.is_set())

    def ordered_logs(self) -> list[Log]:
        return self._binding.ordered()

    def log_of(self, role: int) -> Log | None:
        return next((log for log in self.ordered_logs() if self._binding.roles.get(log.id) == role), None)

    async def answer(self, call: ModelCall, on_reply: OnReply) -> None:
        self._seen = [*self._seen[:20], call]
        role = await self._binding.role(call.session)
        self.on_asked(role)
        entries, index = self._script.roles[role].entries, self._taken[role]
        if index == len(entries):
            raise self._exhausted(len(entries), self._why_one_more(role))
        if not role:
            self._require_its_prompt(entries[index])
            self._answered = len(self.prompts)
        self._taken[role] += 1
        entry = entries[index]
        child = f" to child {role}" * bool(role)
        place = f"{self._script.file}:{entry.line}" if entry.line else f"reply #{index + 1}{child}"
        await self._play(entry, role, call, on_reply, place)

    async def answer_other(self, call: OtherCall) -> None:
        await delivery.repeat(await self.repeater.other(call), call.exchange, self._composition.pace_ms)

    async def upcoming(self, call: ParsedCall, purpose: Purpose) -> Response | None:
        """The recorded response that this call would be served whole, if any."""
        if isinstance(call, OtherCall):
            return self.repeater.upcoming_other(call)
        if purpose is Purpose.TITLE:
            left = self._script.titles[self._titles :]
        else:
            left = self._left(await self._binding.role(call.session))
        return next((one.response for one in left[:1] if one.response and fits(one.response, call)), None)

    def _left(self, role: int) -> list[ScriptEntry]:
        return self._script.roles[role].entries[self._taken[role] :]

    def _position(self, role: int) -> Position:
        return Position(self._taken[role], role)

    def _why_one_more(self, role: int) -> str:
        typed = [text for texts in self.prompts for text in texts]
        is_first = not role and self._answered < len(self.prompts)
        # A child's calls are meant to differ.
        own = [call.request for call in self._seen if call.session == self._seen[-1].session]
        return side_calls.why_one_more(self._composition, own, typed, is_first)

    def _require_its_prompt(self, entry: ScriptEntry) -> None:
        """Otherwise the replies could slip by one, and each still be used."""
        place, sent = f"{self._script.file}:{entry.line}", len(self.prompts)
        if entry.line and entry.prompts > sent:
            raise ScriptError(
                f"script exhausted — the agent called the model once more than the script allows for prompt "
                f"#{sent}; {place} is the reply to a later prompt",
                self._why_one_more(0),
            )
        if entry.line and entry.prompts < sent:
            raise ScriptError(
                f"{place} was not used by the time of prompt #{sent}",
                "Remove it if the turn ends sooner, as it may at a rejected call. If the agent goes on by "
                "itself, add a wait step before that prompt.",
            )

    async def answer_title(self, call: ModelCall) -> None:
        if self._titles == len(self._script.titles):
            raise self._exhausted(self._titles, "The call asked for a title, and the fixture has no more.")
        self._titles += 1
        await self._play(self._script.titles[self._titles - 1], 0, call, lambda *_: None)

    def _exhausted(self, recorded: int, hint: str) -> ScriptError:
        return ScriptError(
            f"script exhausted — session requested model call #{recorded + 1} but its script has only "
            f"{recorded}; " + (self._script.remedy if self._script.authored else "re-record the scenario"),
            hint,
        )

    async def _play(
        self, entry: ScriptEntry, role: int, call: ModelCall, on_reply: OnReply, place: str = ""
    ) -> None:
        """A title has no `place`, since it is no part of the conversation."""
        hangs = _hangs(entry)
        position = self._position(role) if place else Position(self._titles, side_call="Title")
        is_late = self.cancelled_at == len(self.prompts)
        self._hang_coming |= hangs and role == 0
        # When time is up the reply goes out anyway, so that a changed agent gives a diff and not a hang.
        await waiting.until(lambda: call.exchange.gone.is_set() or self._is_due(entry))
        try:
            filled = await self.repeater.entry(entry, role, call, Purpose.REPLY if place else Purpose.TITLE)
        except ScriptError as error:
            if entry.line:
                raise ScriptError(f"{self._script.file}:{entry.line}: {error.message}", error.hint) from None
            raise
        sent_to = call
        if self.is_scripted and lifelike.is_for(entry):
            filled, sent_to = lifelike.dress(filled, call, position)
        if place:
            self.served.append(ServedReply(place, role, call.request, filled, len(self.prompts), is_late))
            self.on_serving(self.served[-1])
            self._last_calls[role] = filled.calls or self._last_calls.get(role, [])
        if filled.response:
            on_reply(filled.chunks)
            await delivery.repeat(filled.response, call.exchange, self._composition.pace_ms)
            return
        reply = delivery.plan(filled)
        on_reply(reply.logged)
        if self._composition.keeps_own_log:
            reply = delivery.with_code(reply, call.wire)
        elif self._cuts_text and reply.ending == "finish":
            reply, texts = delivery.in_two(reply)
            self.cut.update(texts)
        await delivery.deliver(reply, sent_to, self._composition.pace_ms)
        if hangs:
            await waiting.until(call.exchange.was_read)
            self._create(entry.ready_file)
            if role == 0:
                self._hang_coming, self._hung = False, call.exchange
            if entry.cancels:
                self.hanging = Hang(role, filled)
            await call.exchange.gone.wait()

    def _is_due(self, entry: ScriptEntry) -> bool:
        if any(sum(one.role == role for one in self.served) < count for role, count in entry.follows):
            return False
        if not any(entry.after):
            return True
        logs = self._logs()
        return bool(logs) and reached(logs[0].events, [log.id for log in logs[1:]]).covers(entry.after)

    def _create(self, ready_file: str) -> None:
        if not ready_file:
            return
        path = self._cwd / ready_file
        if not files.is_inside(path, self._cwd):
            raise ScriptError(f"readyFile {ready_file} leads outside the workspace", "Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    async def before_cancel(self) -> bool:
        """If a hang is next, wait until it is on the wire: a cancel that beat it would log another turn."""

        def ready() -> bool:
            coming = self._hang_coming or any(map(_hangs, self._left(0)[:1]))
            return bool(self._hung) or not coming

        await waiting.until(ready)
        hung, self._hung = self._hung, None
        self._cancelled += [hung] if hung else []
        return bool(hung)

    async def is_left_open(self) -> bool:
        """Whether the agent still listens to a reply of a cancelled turn, which a provider would bill."""
        return not await waiting.until(
            lambda: all(one.gone.is_set() for one in self._cancelled), _HANG_UP_SECONDS
        )

    async def finish(self) -> None:
        """Raises ScriptError if any reply was left over."""
        recorded = [len(role.entries) for role in self._script.roles]
        sessions = {role: session for session, role in self._binding.roles.items()}
        unbound = sum(1 for role, count in enumerate(recorded) if count and role not in sessions)
        problems = [f"{unbound} recorded script(s) never bound to a live session"] if unbound else []
        for role, session in sorted(sessions.items()):
            if self._left(role):
                who = f"session {{{{session:{role + 1}}}}}" if session else "the anonymous session"
                problems.append(f"{who} consumed {self._taken[role]}/{recorded[role]} recorded call(s)")
        # An agent that is not set up to ask for titles has no use for those of an older fixture.
        asks_titles = any(rule.replay for rule in self._composition.side_calls)
        if (asks_titles or self._script.file) and self._titles < len(self._script.titles):
            problems.append(f"{len(self._script.titles) - self._titles} recorded title(s) never asked for")
        if problems:
            left = [entry for role in range(len(recorded)) for entry in self._left(role)]
            line = min(entry.line for entry in [*left, *self._script.titles[self._titles :]])
            remedy = (
                f"{self._script.file}:{line} is the first unused reply. Remove it"
                if line
                else self._script.remedy.capitalize()
            )
            raise ScriptError(
                f"fixture not fully consumed — {'; '.join(problems)}; "
                "the scenario drove fewer model calls than recorded",
                self._not_retried() or f"{remedy}, or add a wait if the input ends before the agent does.",
            )
        self.repeater.finish()

    def _not_retried(self) -> str:
        for role, own in enumerate(self._script.roles):
            if (
                self._left(role)
                and self._taken[role]
                and (last := own.entries[self._taken[role] - 1]).breaks_off
            ):
                place = f"at {self._script.file}:{last.line}" if last.line else f"#{self._taken[role]}"
                return (
                    f"The agent did not call the model again after the reply {place}, which fails or is cut. "
                    "If it need not try again, remove the replies that follow."
                )
        return ""
