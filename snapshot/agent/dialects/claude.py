"""Claude Code's plugins and hooks.

On request, its ACP adapter passes on a message for each hook. Its session file lacks a hook that says
nothing, but names the command of one that fails, and is all that a headless run leaves.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from snapshot.agent.dialects.watch import HookWatch
from snapshot.base import files, jsonio
from snapshot.base.errors import FormatError
from snapshot.base.jsonio import Json, JsonObject, as_list, dig, objects
from snapshot.cases.trace import Trace
from snapshot.formats import hooks
from snapshot.formats.dialogue import text_of
from snapshot.formats.hooks import Decision, HookRun

_RAW = "_claude/sdkMessage"
_WANTED = [
    *({"type": kind} for kind in ("assistant", "user")),
    *({"type": "system", "subtype": f"hook_{moment}"} for moment in ("started", "response")),
]
_DECISIONS = (
    ("decision",),
    ("hookSpecificOutput", "permissionDecision"),
    ("hookSpecificOutput", "decision", "behavior"),
)
_BLOCKED = re.compile(r"(?s)(?:(\w+)\S* hook error: )?\[(.*?)\]: (.*?)(?:\n\nThis hook comes from .*)?")
_FAILED = "Failed with non-blocking status code: "
_SCHEMA = "\n\nThe hook's output was"  # and then pages of it


class _Complaint(NamedTuple):
    event: str
    command: str
    status: int | None
    stderr: str


class _Called(NamedTuple):
    reply: str
    tool: str


@dataclass
class _Heard:
    event: str
    turn: int
    tool: str
    call: str = ""  # the first to that tool whose result follows; a child's call may be told of late
    response: JsonObject = field(default_factory=dict)


class ClaudeWatch(HookWatch):
    def environment(self, own: dict[str, str]) -> dict[str, str]:
        folders = [str(self._folder.home / one.place) for one in self._scenario.composition.plugins]
        listed = filter(None, [own.get("CLAUDE_CODE_PLUGIN_DIRS"), *folders])
        return {"CLAUDE_CODE_PLUGIN_DIRS": os.pathsep.join(listed)} if folders else {}

    @property
    def plugin_query(self) -> list[str]:
        composition = self._scenario.composition
        to_program = ["--cli"] * ("--cli" in composition.args.get("headless", ()))
        return [*composition.command, *to_program, "plugin", "list", "--json"]

    def unloaded(self, output: str) -> Iterator[str]:
        try:
            listed = objects(jsonio.loads(output))
        except ValueError:
            yield f"`{' '.join(self.plugin_query)}` does not list the plugins: {output.strip()[-500:]}"
            return
        for plugin in listed:
            details = objects(plugin.get("errorDetails"))
            for number, error in enumerate(as_list(plugin.get("errors", []))):
                path = dig(details, number, "path") or plugin.get("id")
                yield str(error) if str(path) in str(error) else f"{path}: {error}"

    @property
    def session_fields(self) -> JsonObject:
        return {
            "_meta": {"claudeCode": {"emitRawSDKMessages": _WANTED, "options": {"includeHookEvents": True}}}
        }

    def begin(self) -> None:
        self._heard: dict[str, _Heard] = {}
        self._calls: dict[str, _Called] = {}
        self._prompts, self._is_in_turn = 0, False

    def prompting(self) -> None:
        self._prompts, self._is_in_turn = self._prompts + 1, True

    def takes(self, frame: JsonObject) -> bool:
        if frame.get("method") != _RAW:
            self._is_in_turn &= dig(frame, "result", "stopReason") is None
            return False
        message = dig(frame, "params", "message")
        for block in objects(dig(message, "message", "content")):
            if block.get("type") == "tool_use":
                self._calls[block["id"]] = _Called(str(dig(message, "message", "id")), block["name"])
            elif called := self._calls.get(block.get("tool_use_id", "")):
                for one in (one for one in self._heard.values() if one.tool == called.tool and not one.call):
                    one.call = block["tool_use_id"]
        if dig(message, "subtype") == "hook_started":
            event, _, tool = str(message.get("hook_name")).partition(":")
            is_early = event in hooks.OPENING and not self._is_in_turn
            self._heard[message["hook_id"]] = _Heard(event, self._prompts + is_early, tool)
        elif dig(message, "hook_id") in self._heard:
            self._heard[message["hook_id"]].response = message
        return True

    @property
    def is_idle(self) -> bool:
        return all(one.response for one in self._heard.values())

    def runs(self, trace: Trace) -> Iterator[HookRun]:
        if not self._scenario.profile.has_steps:
            found = (_run({}, (), 1, one) for one in self._complaints())
            yield from (run for run in found if run.fault)
            return
        has_failure = any(one.response.get("outcome", "success") != "success" for one in self._heard.values())
        complaints = list(self._complaints()) if has_failure else []
        for one in self._heard.values():
            outcome, stderr = one.response.get("outcome"), one.response.get("stderr", "")
            if outcome == "cancelled" and "cancelled" in trace.stop_reasons[one.turn - 1 : one.turn]:
                continue  # with its turn
            # Such calls may run side by side, and a hook's message names only the tool.
            latest = next((call for call in reversed(self._calls.values()) if call.tool == one.tool), None)
            alike = {id for id, call in self._calls.items() if call == self._calls.get(one.call, latest)}
            calls = tuple(at for at, call in enumerate(trace.dialogue.calls) if call.id in alike)
            status = None if outcome in (None, "cancelled") else one.response.get("exit_code", 0)
            own = (c for c in complaints if c[::2] == (one.event, status) and stderr.strip()[:80] in c.stderr)
            complaint = _Complaint(one.event, next((c.command for c in own), ""), status, stderr)
            yield _run(one.response, calls, 0 if calls else one.turn, complaint)

    def _complaints(self) -> Iterator[_Complaint]:
        for path in sorted(files.regular_files(self._folder.guarded.home / ".claude" / "projects")):
            with suppress(FormatError, ValueError):  # its last line may be half written
                for _, line in jsonio.numbered_lines(
                    files.read_text(path) if path.suffix == ".jsonl" else ""
                ):
                    yield from _complaints_in(jsonio.loads(line)) if "hook" in line else ()


def _complaints_in(row: JsonObject) -> Iterator[_Complaint]:
    note = row.get("attachment") or {}
    event, command = str(note.get("hookEvent")), str(note.get("command"))
    if note.get("type") == "hook_non_blocking_error":
        yield _Complaint(
            event, command, note.get("exitCode", 1), note.get("stderr", "").removeprefix(_FAILED)
        )
    elif note.get("type") == "hook_cancelled" and note.get("timedOut"):
        yield _Complaint(event, command, None, "")
    results = (block for block in objects(dig(row, "message", "content")) if block.get("is_error"))
    texts: list[tuple[Json, Json]] = [(None, text_of(block.get("content"))) for block in results]
    if dig(row, "promptSubmitEnding", "ending", "kind") == "blocked_by_hook":
        texts.append(("UserPromptSubmit", str(row.get("content")).partition("\n")[2]))
    for named, text in [*texts, (note.get("hookEvent"), dig(note, "blockingError", "blockingError"))]:
        if (found := _BLOCKED.fullmatch(str(text))) and (named or found[1]):
            yield _Complaint(named or found[1], found[2], hooks.BLOCKS, found[3])


def _run(response: JsonObject, calls: tuple[int, ...], turn: int, end: _Complaint) -> HookRun:
    stdout, outcome, stderr = response.get("stdout", ""), response.get("outcome"), end.stderr
    if end.status is None:
        fault = "timed out" * bool(outcome or end.command)
    elif end.status == 0 and outcome != "success":
        fault, stderr = "gave an answer that the agent refused", stderr.partition(_SCHEMA)[0]
    else:
        fault = hooks.fault_of(end.status, stderr, end.command)
    decision = Decision.BLOCK if end.status else hooks.decided(jsonio.object_in(stdout), *_DECISIONS)
    said = hooks.said(stdout, stderr)
    return HookRun(
        end.event, Decision.ERROR if fault else decision, end.status, turn, calls, said, end.command, fault
    )
