"""`record --continue`: stored responses while the agent asks what it asked before, then the live model."""

from collections.abc import Callable
from contextlib import suppress

from snapshot.base.errors import ScriptError
from snapshot.cases.trace import Spent
from snapshot.formats.responses import Purpose
from snapshot.model.binding import LogView
from snapshot.model.calls import ModelCall, OtherCall, ParsedCall
from snapshot.model.player import Player
from snapshot.model.proxy import Proxy
from snapshot.model.router import OnReply
from snapshot.suite.composition import Upstream


class Continuing(Proxy):
    """Once one call of the conversation differs, all that follow are live, even any that do not."""

    def __init__(
        self,
        upstream: Upstream,
        live_key: str,
        run_key: str,
        logs: LogView,
        stored: Player,
        question: Callable[[ParsedCall], str],
    ) -> None:
        super().__init__(upstream, live_key, run_key, logs)
        self._stored, self._question = stored, question
        self._is_live = False

    async def _is_stored(self, call: ParsedCall, purpose: Purpose) -> bool:
        if self._is_live:
            return False
        asked = self._question(call)
        with suppress(ScriptError):  # a child that was not there before
            if (response := await self._stored.upcoming(call, purpose)) and response.asked == asked:
                self._spent += Spent(reused=1)
                return True
        return False

    async def answer(self, call: ModelCall, on_reply: OnReply) -> None:
        if await self._is_stored(call, Purpose.REPLY):
            await self._stored.answer(call, on_reply)
        else:
            self._is_live = True
            await super().answer(call, on_reply)

    async def answer_title(self, call: ModelCall) -> None:
        if await self._is_stored(call, Purpose.TITLE):
            await self._stored.answer_title(call)
        else:
            await super().answer_title(call)

    async def answer_other(self, call: OtherCall) -> None:
        if await self._is_stored(call, Purpose.OTHER):
            await self._stored.answer_other(call)
        else:
            await super().answer_other(call)
