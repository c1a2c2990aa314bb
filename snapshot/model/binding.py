"""Binding each live session to a recorded role, and filling a reply's tokens with this run's values.

The first caller is the parent, and a child is known by its task.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from snapshot.base import waiting
from snapshot.base.errors import ScriptError
from snapshot.base.jsonio import dumps
from snapshot.base.text import clip
from snapshot.formats import dsh, messages, placeholders
from snapshot.formats.identities import Identities
from snapshot.formats.log import Log
from snapshot.formats.script import Script, ScriptEntry
from snapshot.formats.tokens import NUMBERED, escape, unescape
from snapshot.formats.values import Values
from snapshot.model.calls import ModelCall, ParsedCall

LogView: TypeAlias = Callable[[], list[Log]]  # the run's logs so far, parent first


class Binding:
    def __init__(self, script: Script, logs: LogView, values: Values) -> None:
        self.roles: dict[str, int] = {}  # live session id -> role; the empty id is an anonymous caller
        self._script = script
        self._logs = logs
        self._values = values
        self._if_meant = f"If the agent was meant to change, {script.remedy}."

    async def role(self, session: str) -> int:
        # No child can exist before its parent has called the model.
        if not self.roles or not session:
            return self.roles.setdefault(session, 0)
        if session not in self.roles and self._free():
            await waiting.until(lambda: self._asked(session) is not None)
            self.bind_children()
        if session in self.roles:
            return self.roles[session]
        if self._free():
            asked = dumps(clip(self._asked(session) or "", 200))
            raise ScriptError(f"a child was asked {asked}, which no recorded child was", self._if_meant)
        raise ScriptError(
            f"a model call arrived from an unrecorded session (#{len(self._script.roles) + 1}); the scenario "
            f"recorded only {len(self._script.roles)} session(s) — "
            + (self._script.remedy if self._script.authored else "re-record it")
        )

    def _free(self) -> list[int]:
        return [role for role in range(1, len(self._script.roles)) if role not in self.roles.values()]

    def _asked(self, session: str) -> str | None:
        return next((messages.first_prompt(log) for log in self._logs() if log.id == session), None)

    def bind_children(self) -> None:
        """Bind by prompt and label. The logs' own order only breaks ties."""
        for log in self._logs()[1:]:
            if log.id not in self.roles and (free := self._free()) and messages.first_prompt(log) is not None:
                best = max(free, key=lambda role: (self._likeness(role, log), -role))
                recorded = self._script.roles[best]
                if self._likeness(best, log) or len(free) == 1 or not (recorded.prompt or recorded.label):
                    self.roles[log.id] = best

    def _likeness(self, role: int, log: Log) -> int:
        recorded = self._script.roles[role]
        prompt = self._alike(recorded.prompt, messages.first_prompt(log))
        return 2 * prompt + self._alike(recorded.label, messages.label(log))

    def _alike(self, recorded: str | None, live: str | None) -> bool:
        if recorded is None or live is None:
            return False
        around_ids = map(unescape, NUMBERED.split(recorded)[::3])
        return re.fullmatch(r"[\w.:-]+".join(map(re.escape, around_ids)), self._values(live)) is not None

    def ordered(self) -> list[Log]:
        """The logs by role. Any that no role fits come last."""
        self.bind_children()
        logs = self._logs()
        return logs[:1] + sorted(logs[1:], key=lambda log: self.roles.get(log.id, len(self._script.roles)))

    async def filled(self, entry: ScriptEntry, role: int, call: ModelCall) -> ScriptEntry:
        wanted = placeholders.find(entry)
        return placeholders.fill(entry, await self.values(wanted, role, call)) if wanted else entry

    async def values(self, wanted: list[str], role: int, call: ParsedCall) -> dict[str, str]:
        """Of those placeholders that have one in this run."""
        places = self._values.places
        if all(token in places.values for token in wanted):
            return {token: places.values[token] for token in wanted}  # without a search of the whole history
        text, shown = call.text, call.shown
        known = {**self._values.originals(shown), **places.values}
        values: dict[str, str] = {}
        for placeholder in wanted:
            if placeholder.startswith(placeholders.FROM_REQUEST):
                values[placeholder] = placeholders.from_request(placeholder, text, values)
            elif match := NUMBERED.fullmatch(placeholder):
                is_session = match[1] == "session" and (number := int(match[2])) <= len(self._script.roles)
                found = self._session(number, text) if is_session else await self._id(placeholder, role)
                values[placeholder] = found or self._unbound(placeholder)
            elif placeholder in known:
                values[placeholder] = known[placeholder]
        return values

    def _session(self, number: int, request_text: str) -> str:
        self.bind_children()
        for session in dsh.STARTED_CHILD.findall(request_text):
            if session not in self.roles and number - 1 in (free := self._free()):
                self.roles[session] = free[0]
        bound = [session for session, role in self.roles.items() if session and role == number - 1]
        return next(iter(bound or [log.id for log in self._logs()[:1] if number == 1]), "")

    async def _id(self, token: str, role: int) -> str:
        fixtures = self._script.fixtures

        def learnt() -> str:
            pairs = zip(fixtures, self.ordered(), strict=False)
            return next(filter(None, (placeholders.learn(*pair).get(token) for pair in pairs)), "")

        def numbered() -> str:
            ids = Identities(self._values.rules)
            ids.claim_logs(self.ordered())
            return next((value for value, known in ids.table.items() if known == token), "")

        if self._script.file and not token.startswith("{{session:"):
            await waiting.until(numbered)  # `script.yml` must not depend on the fixture
            return numbered()
        if not token.startswith("{{session:") and role < len(fixtures):
            if placeholders.is_minted(token, fixtures[role]):
                return placeholders.mint(token)
            await waiting.until(learnt)
        return learnt()

    def _unbound(self, token: str) -> str:
        as_text = f"If the reply means it as plain text, write {escape(token)}."
        if token.startswith("{{session:"):
            message = f"session token {token} was used before that recorded session bound"
            raise ScriptError(message, f"{self._if_meant} {as_text}")
        raise ScriptError(
            f"the script repeats {token}, but the agent has not logged that id in this run",
            f"{self._if_meant} {{{{fromRequest:<pattern>}}}} takes any text from the request. {as_text}",
        )
