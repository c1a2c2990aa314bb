"""Answering model calls from a script, in the order that the fixture shows."""

from pathlib import Path

from snapshot.base import files, waiting
from snapshot.base.errors import ScriptError
from snapshot.evidence.failure import Failure
from snapshot.model import calls, delivery
from snapshot.model.binding import Binding, LogView
from snapshot.model.calls import ModelCall
from snapshot.model.router import OnReply
from snapshot.session.log import Log
from snapshot.session.script import Milestone, Script, ScriptEntry, reached
from snapshot.session.values import Values
from snapshot.suite.composition import Composition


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

    async def before_cancel(self) -> None:
        """If a hang is next, wait until it is on the wire: a cancel that beat it would log another turn."""

        def ready() -> bool:
            upcoming = self._script.roles[0].entries[self._served[0] :][:1]
            coming = self._hang_coming or any(delivery.plan(entry).ending == "hang" for entry in upcoming)
            return self._hang_written or not coming

        await waiting.until(ready)
        self._hang_written = False

    async def finish(self) -> None:
        """Raises ScriptError if any reply was left over."""
        counts = [
            (served, len(role.entries)) for served, role in zip(self._served, self._script.roles, strict=True)
        ]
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
