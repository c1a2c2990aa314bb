"""The model of a lenient scenario, which copes with any number of calls.

A reply that its turn did not need is skipped, and a call too many gets plain words. So one script fits an
agent that retries, one that gives up, and one that has since been mended.
"""

from dataclasses import replace
from functools import cached_property

from msgspec import structs

from snapshot.base.errors import AgentError, OutOfTimeError, ScriptError
from snapshot.formats import chunks
from snapshot.formats.script import ScriptEntry
from snapshot.model import delivery
from snapshot.model.calls import ModelCall
from snapshot.model.lifelike import Position
from snapshot.model.player import Player
from snapshot.model.router import OnReply
from snapshot.suite.composition import Composition, SideCall

_WORDS = "Understood."
_PLAIN = ScriptEntry("chunks", chunks.reply([{"type": "text", "text": _WORDS}]))
_MOST_UNSCRIPTED = 25  # in one turn; the most patient agent seen tries 11 times
_WORTH_A_RETRY = (408, 409, 429)


def with_side_calls(composition: Composition) -> Composition:
    """An agent that has tools offers them in its conversation, so a call without any is beside it."""
    aside = [SideCall("without-tools", tools=False, reply=_WORDS)] * bool(composition.tools)
    return structs.replace(composition, side_calls=(*composition.side_calls, *aside))


def _is_final(entry: ScriptEntry) -> bool:
    """Whether a provider would refuse the same request in the same way again."""
    planned = delivery.plan(entry)
    status = delivery.status_of(planned.failure or {})
    is_refusal = planned.ending == "status" and status < 500 and status not in _WORTH_A_RETRY
    return is_refusal and entry.error_code != chunks.OVERFLOW


class LenientPlayer(Player):
    @cached_property
    def _asked(self) -> list[tuple[int, int]]:
        """The role of each call so far, and the number of prompts before it."""
        return []

    async def answer(self, call: ModelCall, on_reply: OnReply) -> None:
        try:
            role = await self._binding.role(call.session)
        except ScriptError:  # a child that the script knows nothing of
            await self._play(_PLAIN, 0, call, on_reply)
            return
        sent = len(self.prompts)
        self._asked.append((role, sent))
        left = self._left(role)
        if left and (role or left[0].prompts == sent):
            self._taken[role] = len(self._script.roles[role].entries) - len(left) + 1
            await self._play(left[0], role, call, on_reply, f"{self._script.file}:{left[0].line}")
            return
        own = [one for one in self._script.roles[role].entries if role or one.prompts == sent]
        if (calls := self._asked.count((role, sent))) > len(own) + _MOST_UNSCRIPTED:
            raise OutOfTimeError(f"the agent called the model {calls} times for prompt {sent}, without end")
        entry = own[-1] if own and _is_final(own[-1]) else replace(_PLAIN, prompts=sent)
        await self._play(entry, role, call, on_reply, f"an unscripted reply to prompt {sent}")

    def _left(self, role: int) -> list[ScriptEntry]:
        return [one for one in super()._left(role) if role or one.prompts >= len(self.prompts)]

    def _position(self, role: int) -> Position:
        return Position(sum(asker == role for asker, _ in self._asked), role)

    async def answer_title(self, call: ModelCall) -> None:
        if self._titles < len(self._script.titles):
            await super().answer_title(call)
        else:
            await self._play(_PLAIN, 0, call, lambda _: None)

    async def finish(self) -> None:
        if self._script.roles[0].entries and not self.served:
            hint = "If the agent calls the model with no tools, remove `tools` from suite.yml."
            raise AgentError("the agent asked for none of the script's replies", hint)
