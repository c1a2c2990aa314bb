"""Looking at the files that a reply's calls name: as the reply is sent, and when its caller asks again.

A later call may change a file again, so the final workspace cannot show what one call did.
"""

import os
import re
import stat
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from snapshot.agent.folder import RunFolder
from snapshot.base import files, jsonio
from snapshot.base.errors import FormatError
from snapshot.cases.case import Case
from snapshot.cases.trace import Aftermath, Effect, FileState, ServedReply, WatchedCall
from snapshot.formats.chunks import Block
from snapshot.suite import verbs
from snapshot.suite.verbs import Verb

_WORD = re.compile(r"""'([^'\n]+)'|"([^"\n]+)"|([^\s'";&|<>()=,]+)""")
_WORDS = 40  # of one call, which are tried as paths

_States: TypeAlias = dict[str, FileState | None]


class FileWatch:
    """In a lenient scenario a reply's files are watched until the next calls, across retries and restarts."""

    def __init__(self, case: Case, folder: RunFolder, aftermath: Aftermath) -> None:
        self._is_lenient, self._aftermath = case.scenario.manifest.lenient, aftermath
        self._half: tuple[ServedReply, _States] | None = None  # a reply whose only call was cut short
        self._at_cancel: _States = {}
        self._tools, self._cwd, self._reached = (
            case.scenario.composition.tools,
            folder.cwd,
            folder.guarded.cwd,
        )
        answers = case.steps.permission_answers if case.steps else ()
        # `cancelled` is listed only with its call.
        own = [answer for call in (case.steps and case.steps.calls) or () for answer in call.answers]
        self._may_refuse = not all(answer.startswith("allow") for answer in (*answers, *own))
        self._open: dict[int, Effect] = {}  # by role
        self._seen: dict[str, FileState] = {}  # so that a long run holds each content once
        self.effects: list[Effect] = []

    def serving(self, reply: ServedReply) -> None:
        if reply.entry.calls and self._is_lenient:
            self._look_back(reply.role)
            if all(block.get("cut") for block in reply.entry.calls):
                named = islice(_words(reply.entry.calls[0]["arguments"].replace("\\n", "\n")), _WORDS)
                self._half = reply, self._states(set(filter(None, map(self._relative, named))))
        if not reply.entry.calls or reply.entry.kind != "chunks" or reply.entry.error_code:
            return
        calls = [self._watched(block) for block in reply.entry.calls if not block.get("cut")]
        # A parent that only waits for its child changes nothing meanwhile.
        is_alone = not any(call.act and call.may_write for one in self._open.values() for call in one.calls)
        if any(call.may_write for call in calls):
            self._open = {role: one._replace(is_alone=False) for role, one in self._open.items()}
        before = self._states({path for call in calls for path in call.paths})
        self._open[reply.role] = Effect(reply, calls, before, {}, is_alone)

    def cancelled(self) -> None:
        self._at_cancel = self._states({path for effect in self._open.values() for path in effect.before})

    def _look_back(self, role: int) -> None:
        self.asked(role)
        self._aftermath.changed += self._changed(self._at_cancel)
        if self._half:
            self._aftermath.half_run += [(self._half[0], path) for path in self._changed(self._half[1])]
        self._half, self._at_cancel = None, {}

    def _changed(self, before: _States) -> list[str]:
        return sorted(path for path, state in self._states(set(before)).items() if state != before[path])

    def asked(self, role: int) -> None:
        if effect := self._open.pop(role, None):
            self.effects.append(effect._replace(after=self._states(set(effect.before))))

    def finish(self) -> None:
        self._look_back(0)
        for role in list(self._open):
            self.asked(role)

    def _watched(self, block: Block) -> WatchedCall:
        act = verbs.act_of(self._tools, block["name"], block["arguments"])
        if act and act.verb is not Verb.SHELL:
            named = [] if act.verb is Verb.READ else [act.path]
        elif self._may_refuse or (act and ">>" in act.command):
            named = list(islice(_words(block["arguments"]), _WORDS))
        else:
            named = []
        return WatchedCall(block, act, list(dict.fromkeys(filter(None, map(self._relative, named)))))

    def _relative(self, path: str) -> str:
        """Empty for what lies outside the workspace."""
        whole = Path(os.path.normpath(self._cwd / path))
        return whole.relative_to(self._cwd).as_posix() if self._cwd in whole.parents else ""

    def _states(self, paths: set[str]) -> _States:
        """Without those that cannot be read, of which no rule then speaks."""
        found: _States = {}
        for path in paths:
            try:
                state = self._state(self._reached / path)
                found[path] = self._seen[path] = self._seen[path] if self._seen.get(path) == state else state
            except FileNotFoundError:
                found[path] = None
            except (OSError, ValueError, FormatError):
                continue
        return found

    def _state(self, path: Path) -> FileState:
        if not files.is_inside(path, self._reached) or files.is_link(path):
            raise ValueError("it is reached by a link")
        mode = path.stat().st_mode
        return FileState(b"" if stat.S_ISDIR(mode) else files.read_bytes(path), mode)


def _words(arguments: str) -> Iterator[str]:
    try:
        texts = list(jsonio.strings(jsonio.loads(arguments)))
    except ValueError:
        texts = [arguments]
    yield from texts
    for match in (match for text in texts for match in _WORD.finditer(text)):
        yield match[match.lastindex or 0]
        yield from (match[2] or "").split()  # a command within a script
