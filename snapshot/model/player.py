"""Answering model calls from a script.

Each live session is bound to a recorded role: the first caller is the parent, and a child is known by its
task. A reply is held until the parent has got as far as it had in the fixture, and its tokens are filled with
this run's values. A call too many fails at once; a reply left over fails at the end.
"""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from snapshot.base import files, waiting
from snapshot.base.errors import ScriptError
from snapshot.base.jsonio import dumps, strings
from snapshot.base.text import clip
from snapshot.dsh import dialect
from snapshot.evidence.failure import Failure
from snapshot.model import calls, delivery
from snapshot.model.calls import ModelCall
from snapshot.model.router import OnReply
from snapshot.session import messages, placeholders
from snapshot.session.log import Log
from snapshot.session.script import Milestone, Script, ScriptEntry, reached
from snapshot.session.tokens import NUMBERED, escape, unescape
from snapshot.session.values import Values
from snapshot.suite.composition import Composition

LogView: TypeAlias = Callable[[], list[Log]]  # the run's logs so far, parent first

_RERECORD = "If the agent was meant to change, record the scenario again."


class Binding:
    def __init__(self, script: Script, logs: LogView, values: Values) -> None:
        self.roles: dict[str, int] = {}  # live session id -> role; the empty id is an anonymous caller
        self._script = script
        self._logs = logs
        self._values = values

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
            raise ScriptError(f"a child was asked {asked}, which no recorded child was", _RERECORD)
        raise ScriptError(
            f"a model call arrived from an unrecorded session (#{len(self._script.roles) + 1}); the scenario "
            f"recorded only {len(self._script.roles)} session(s) — re-record it"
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
        if not wanted:
            return entry
        text = "\n".join(strings(call.request.messages))
        shown = f"{call.request.system or ''}\n{text}"
        known = {**self._values.originals(shown), **self._values.places.values_for(shown)}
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
        return placeholders.fill(entry, values)

    def _session(self, number: int, request_text: str) -> str:
        self.bind_children()
        for session in dialect.STARTED_CHILD.findall(request_text):
            if session not in self.roles and number - 1 in (free := self._free()):
                self.roles[session] = free[0]
        bound = [session for session, role in self.roles.items() if session and role == number - 1]
        return next(iter(bound or [log.id for log in self._logs()[:1] if number == 1]), "")

    async def _id(self, token: str, role: int) -> str:
        fixtures = self._script.fixtures

        def learnt() -> str:
            pairs = zip(fixtures, self.ordered(), strict=False)
            return next(filter(None, (placeholders.learn(*pair).get(token) for pair in pairs)), "")

        if not token.startswith("{{session:") and role < len(fixtures):
            if placeholders.is_minted(token, fixtures[role]):
                return placeholders.mint(token)
            await waiting.until(learnt)
        return learnt()

    def _unbound(self, token: str) -> str:
        as_text = f"If the reply means it as plain text, write {escape(token)}."
        if token.startswith("{{session:"):
            message = f"session token {token} was used before that recorded session bound"
            raise ScriptError(message, f"{_RERECORD} {as_text}")
        raise ScriptError(
            f"the script repeats {token}, but the agent has not logged that id in this run",
            f"{_RERECORD} In an override, use {{{{fromRequest:<pattern>}}}} instead. {as_text}",
        )


class Player:
    def __init__(
        self, script: Script, composition: Composition, logs: LogView, values: Values, cwd: Path
    ) -> None:
        self._script = script
        self._composition = composition
        self._logs = logs
        self._cwd = cwd
        self._binding = Binding(script, logs, values)
        self._served = [0] * len(script.roles)
        self._titles = 0
        self._seen: list[ModelCall] = []
        self._hang_coming = False
        self._hang_written = False

    def ordered_logs(self) -> list[Log]:
        return self._binding.ordered()

    def blame(self, failure: Failure) -> Failure:
        return failure

    def log_of(self, role: int) -> Log | None:
        return next((log for log in self.ordered_logs() if self._binding.roles.get(log.id) == role), None)

    async def answer(self, call: ModelCall, on_reply: OnReply) -> None:
        self._seen = [*self._seen[:20], call]
        role = await self._binding.role(call.session)
        entries, index = self._script.roles[role].entries, self._served[role]
        if index == len(entries):
            raise self._exhausted(len(entries), calls.why_one_more(self._composition, self._seen))
        self._served[role] += 1
        await self._play(entries[index], role, call, on_reply)

    async def answer_title(self, call: ModelCall) -> None:
        if self._titles == len(self._script.titles):
            raise self._exhausted(self._titles, "The call asked for a title, and the fixture has no more.")
        self._titles += 1
        await self._play(self._script.titles[self._titles - 1], 0, call, lambda *_: None)

    def _exhausted(self, recorded: int, hint: str) -> ScriptError:
        return ScriptError(
            f"script exhausted — session requested model call #{recorded + 1} but its script has only "
            f"{recorded}; re-record the scenario",
            hint,
        )

    async def _play(self, entry: ScriptEntry, role: int, call: ModelCall, on_reply: OnReply) -> None:
        hangs = delivery.plan(entry).ending == "hang"
        self._hang_coming |= hangs and role == 0
        # When time is up the reply goes out anyway, so that a changed agent gives a diff and not a hang.
        await waiting.until(lambda: call.exchange.gone.is_set() or self._has_reached(entry.after))
        reply = delivery.plan(await self._binding.filled(entry, role, call))
        on_reply(reply.logged)
        await delivery.deliver(reply, call, self._composition.pace_ms)
        if hangs:
            await waiting.until(call.exchange.was_read)
            self._create(entry.ready_file)
            if role == 0:
                self._hang_coming, self._hang_written = False, True
            await call.exchange.gone.wait()

    def _has_reached(self, wanted: Milestone) -> bool:
        if not any(wanted):
            return True
        logs = self._logs()
        return bool(logs) and reached(logs[0].events, [log.id for log in logs[1:]]).covers(wanted)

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
            upcoming = self._script.roles[0].entries[self._served[0] :][:1]
            coming = self._hang_coming or any(delivery.plan(entry).ending == "hang" for entry in upcoming)
            return self._hang_written or not coming

        await waiting.until(ready)
        stuck, self._hang_written = self._hang_written, False
        return stuck

    async def finish(self) -> None:
        """Raises ScriptError if any reply was left over."""
        counts = [(n, len(role.entries)) for n, role in zip(self._served, self._script.roles, strict=True)]
        sessions = {role: session for session, role in self._binding.roles.items()}
        unbound = sum(1 for role, (_, recorded) in enumerate(counts) if recorded and role not in sessions)
        problems = [f"{unbound} recorded script(s) never bound to a live session"] if unbound else []
        for role, session in sorted(sessions.items()):
            served, recorded = counts[role]
            if served < recorded:
                who = f"session {{{{session:{role + 1}}}}}" if session else "the anonymous session"
                problems.append(f"{who} consumed {served}/{recorded} recorded call(s)")
        # An agent that is not set up to ask for titles has no use for those of an older fixture.
        asks_titles = any(rule.replay for rule in self._composition.side_calls)
        if asks_titles and self._titles < len(self._script.titles):
            problems.append(f"{len(self._script.titles) - self._titles} recorded title(s) never asked for")
        if problems:
            raise ScriptError(
                f"fixture not fully consumed — {'; '.join(problems)}; "
                "the scenario drove fewer model calls than recorded",
                "Record the scenario again, or add a wait if the input ends before the agent does.",
            )
