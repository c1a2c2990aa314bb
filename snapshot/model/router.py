"""Sending each request of one scenario to whatever answers it."""

import asyncio
import random
from collections import Counter
from collections.abc import Callable
from typing import Protocol, TypeAlias

from snapshot.base.errors import SnapshotError
from snapshot.base.text import clip
from snapshot.cases.trace import UNRULED, HttpCall
from snapshot.formats import chunks
from snapshot.formats.chunks import Chunk
from snapshot.formats.log import Log
from snapshot.formats.responses import Purpose
from snapshot.formats.script import ScriptEntry
from snapshot.model import calls, delivery, lifelike
from snapshot.model.calls import ModelCall, OtherCall, ParsedCall
from snapshot.model.lifelike import Position
from snapshot.model.response_recorder import ResponseRecorder
from snapshot.model.server import Exchange
from snapshot.model.wirelog import WireLog
from snapshot.model.wires.history import History
from snapshot.suite.composition import Composition, SideCall

OnReply: TypeAlias = Callable[[list[Chunk]], None]


class Source(Protocol):
    """Where replies come from: a script, or a live model."""

    @property
    def pending(self) -> list[tuple[int, str]]:
        """The role and id of each session's latest calls. Children come first."""

    @property
    def is_scripted(self) -> bool:
        """Whether the replies are those of a `script.yml`."""

    async def answer(self, call: ModelCall, on_reply: OnReply) -> None: ...

    async def answer_title(self, call: ModelCall) -> None: ...

    async def answer_other(self, call: OtherCall) -> None: ...

    async def before_cancel(self) -> bool:
        """Whether the turn is known to be stuck until it is cancelled."""

    async def finish(self) -> None:
        """Called when the agent is done. Raises if the calls as a whole were not what they should be."""

    def ordered_logs(self) -> list[Log]: ...

    def log_of(self, role: int) -> Log | None: ...


class Router:
    """`failed` gets the first error. The run fails on that, whatever the agent makes of the refusal."""

    def __init__(self, composition: Composition, source: Source, log: WireLog | None, seed: str = "") -> None:
        self.failed: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()
        self.calls: list[HttpCall] = []
        self.recorder: ResponseRecorder | None = None  # if set, it gets every response that is not fixed
        self.before_first: Callable[[], None] | None = None  # may refuse the first call of the conversation
        self.is_unlike_recorded: Callable[[ModelCall], bool] = lambda _: False
        self._composition = composition
        self.source = source
        self.log = log
        self._seed = seed
        self._history = History()
        self._canned: Counter[str] = Counter()  # the replies of each rule

    async def handle(self, exchange: Exchange) -> None:
        if _wants_websocket(exchange) and not self._rule(exchange, None):
            # Clients that try one first take this status, and no other, as a reason to use HTTP at once.
            exchange.answer(426, {"error": {"message": "This server speaks only HTTP."}})
            return
        if self._seed:
            exchange.jitter = random.Random(f"{self._seed}/{len(self.calls) + 1}")
        noted = len(self.calls)
        try:
            await self._route(exchange)
        except Exception as error:
            self.fail(error)
            if len(self.calls) == noted:  # it could not be read
                self._note(exchange, None, "")
            # No agent retries a 400, so it ends the turn at once.
            if not exchange.started:
                message = str(error) if isinstance(error, SnapshotError) else "The model server failed."
                exchange.answer(400, {"error": {"message": message}})

    def fail(self, error: Exception) -> None:
        if not self.failed.done():
            self.failed.set_result(error)

    def keyless(self, refused: list[Exchange]) -> list[str]:
        """A warning, unless a rule names each of these calls."""
        return [
            f"the model server refused a call that lacked this run's key: {one.method} "
            f"{clip(one.path, 200)}. Pass the agent {{{{modelKey}}}} for it. If it needs no answer, name its "
            "path under `sideCalls`."
            for one in refused
            if not self._rule(one, None)
        ][:1]

    def _rule(self, exchange: Exchange, call: ModelCall | None) -> SideCall | None:
        return next((r for r in self._composition.side_calls if calls.matches(r, exchange, call)), None)

    async def _route(self, exchange: Exchange) -> None:
        call = calls.read(exchange, self._composition, self._history)
        rule = self._rule(exchange, call)
        if rule and not rule.replay:
            self._note(exchange, call, rule.name)
            await self._answer_canned(rule, exchange, call)
        elif call is None:
            other = calls.read_other(exchange, self._composition)
            self._note(exchange, other, "", Purpose.OTHER)
            await self.source.answer_other(other)
        elif rule:
            self._note(exchange, call, rule.name, Purpose.TITLE)
            await self.source.answer_title(call)
        else:
            on_reply = self.log.request(call) if self.log else lambda _: None
            self._note(exchange, call, "", Purpose.REPLY)
            if self.before_first:
                self.before_first()
                self.before_first = None
            await self.source.answer(call, on_reply)

    async def _answer_canned(self, rule: SideCall, exchange: Exchange, call: ModelCall | None) -> None:
        if rule.status:
            message = f"Refused by the side call rule {rule.name}."
            exchange.answer(rule.status, {"error": {"message": message}})
        elif call is None:
            exchange.answer(200, (rule.reply or "").encode())
        else:
            entry = ScriptEntry("chunks", chunks.reply([{"type": "text", "text": rule.reply}]))
            self._canned[rule.name] += 1
            if self.source.is_scripted:
                label = f"Rule{self._composition.side_calls.index(rule) + 1}"
                entry, call = lifelike.dress(entry, call, Position(self._canned[rule.name], side_call=label))
            await delivery.deliver(delivery.plan(entry), call)

    def _note(
        self, exchange: Exchange, call: ParsedCall | None, rule: str, purpose: Purpose | None = None
    ) -> None:
        """A call with no `purpose` has a fixed answer."""
        model = call if isinstance(call, ModelCall) else None
        self.calls.append(
            HttpCall(
                exchange.method,
                exchange.target,
                exchange.headers,
                model.body if model else calls.body_of(exchange),
                exchange.sent,
                wire=model.wire.name if model else "",
                request=model.request if model else None,
                session=calls.caller(exchange, self._composition),
                side_call=UNRULED if purpose is Purpose.OTHER else rule,
                is_unlike_recorded=bool(model and purpose and self.is_unlike_recorded(model)),
                asked=call.asked if call and purpose is not Purpose.REPLY else None,
            )
        )
        if self.recorder and call and purpose:
            self.recorder.add(call, purpose)


def _wants_websocket(exchange: Exchange) -> bool:
    return "websocket" in exchange.headers.get("upgrade", "").lower()
