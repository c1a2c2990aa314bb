"""Serving recorded responses whole, and keeping account of them so that the run can be stored again."""

import re
from collections.abc import Callable
from dataclasses import replace

from snapshot.base.errors import FormatError, ScriptError
from snapshot.cases.trace import GivenResponse
from snapshot.formats import names, response_tokens
from snapshot.formats.responses import BodyForm, Purpose, Response
from snapshot.formats.script import Script, ScriptEntry
from snapshot.formats.tokens import NUMBERED, TOKEN
from snapshot.model import calls
from snapshot.model.binding import Binding
from snapshot.model.calls import ModelCall, OtherCall, ParsedCall
from snapshot.model.live_reply import read_reply
from snapshot.suite import side_calls
from snapshot.suite.composition import Composition

_FORMS = {BodyForm.WHOLE: "unstreamed", BodyForm.EVENTS: "streamed", BodyForm.ARRAY: "streamed as an array"}


def fits(response: Response, call: ModelCall) -> bool:
    """A refusal has one form, whichever was asked for."""
    return response.wire == call.wire.name and (response.form is call.form or response.status >= 400)


class Repeater:
    def __init__(
        self,
        script: Script,
        composition: Composition,
        binding: Binding,
        question: Callable[[ParsedCall], str],
    ) -> None:
        self.given: list[GivenResponse] = []
        self.notes: list[str] = []
        self._script, self._composition = script, composition
        self._binding, self._question = binding, question
        # Those that have not been asked for yet. A rule that has been added since answers its calls now.
        ruled = [r.path for r in composition.side_calls if r.path and r.is_by_path]
        self._others = [one for one in script.others if not any(calls.found(p, one.path) for p in ruled)]

    async def entry(self, stored: ScriptEntry, role: int, call: ModelCall, purpose: Purpose) -> ScriptEntry:
        """As it is sent. It keeps its response only if that is what is served."""
        if stored.response is None:
            self.given.append(GivenResponse(call.session, purpose))
            return await self._binding.filled(stored, role, call)
        response = await self._filled(stored.response, role, call)
        if stored.chunks and not fits(response, call):
            self.notes.append(
                f"A reply was recorded on the {response.wire} wire, {_FORMS[response.form]}, and the agent "
                f"called on the {call.wire.name} wire, {_FORMS[call.form]}. So the fixture's chunks were "
                f"served, without what only {names.RESPONSES} holds. "
                "To end this note, record it again."
            )
            return await self._binding.filled(replace(stored, response=None), role, call)
        try:
            return replace(stored, chunks=read_reply(call, response.status, response.body), response=response)
        except (ValueError, FormatError) as error:
            message = f"a response in {names.RESPONSES} is not a {call.wire.name} reply: {error}"
            raise ScriptError(message, "Restore the file, or record the scenario again.") from None

    async def _filled(self, stored: Response, role: int, call: ParsedCall) -> Response:
        wanted = response_tokens.find(stored)
        echoes = {
            t: response_tokens.echoed(t, call.body) for t in wanted if response_tokens.ECHO.fullmatch(t)
        }
        values = await self._binding.values([token for token in wanted if token not in echoes], role, call)
        ids = {token: value for token, value in values.items() if NUMBERED.fullmatch(token)}
        self.given.append(GivenResponse(call.session, stored.purpose, stored, ids))
        return response_tokens.fill(stored, values | echoes)

    def upcoming_other(self, call: OtherCall) -> Response | None:
        """Such calls may be made side by side, so order decides only where their bodies do not."""
        alike = [one for one in self._others if _is_for(one, call)]
        asked = self._question(call) if len({one.asked for one in alike}) > 1 else ""
        return next((one for one in alike if one.asked == asked), next(iter(alike), None))

    async def other(self, call: OtherCall) -> Response:
        if stored := self.upcoming_other(call):
            self._others.remove(stored)
            return await self._filled(stored, 0, call)
        hint = side_calls.path_rule(self._composition, call.exchange.path)
        if count := sum(_is_for(one, call) for one in self._script.others):
            message = f"the agent sent {call.exchange.line} once more than the {count} recorded"
        else:
            message = f"the agent sent {call.exchange.line}, which nobody scripted"
        raise ScriptError(message, hint if self._script.authored else f"Record the scenario again. {hint}")

    def finish(self) -> None:
        for one in self._others[:1]:
            raise ScriptError(
                f"fixture not fully consumed — the agent never sent {one.request}, which {names.RESPONSES} "
                "has a response to",
                f"Record the scenario again. {side_calls.path_rule(self._composition, one.path)}",
            )


def _is_for(response: Response, call: OtherCall) -> bool:
    return (
        re.fullmatch(".+".join(map(re.escape, TOKEN.split(response.request))), call.exchange.line) is not None
    )
