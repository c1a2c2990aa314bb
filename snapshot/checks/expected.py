"""Holding a run to its `expect.yml`. Each check gives what it found instead, or nothing if all is well.

They read the live text, so a pattern can find what a fixture holds only as a digest.
"""

import asyncio
import glob
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from unicodedata import normalize

import regex

from snapshot.agent.drivers.client import TURN_ENDS
from snapshot.agent.drivers.context import DriverContext
from snapshot.agent.process import STDERR_CUT, how_it_ended
from snapshot.base import files, patterns
from snapshot.base.errors import AgentError, FormatError
from snapshot.base.failure import Failure, FailureKind
from snapshot.base.jsonio import JsonObject, dig, dumps, objects, strings
from snapshot.base.text import clip, counted, printable
from snapshot.cases.trace import McpTraffic, Trace
from snapshot.checks.script_warnings import offered
from snapshot.formats import dialogue, frames, sidecars
from snapshot.formats.dialogue import End, ToolCall, Words
from snapshot.formats.tokens import TOKEN, unescape
from snapshot.suite import expectations
from snapshot.suite.composition import CWD, HOME
from snapshot.suite.expectations import Expectation, Subject

_HINT = "Mend the agent or the scenario. Neither accept nor refresh changes this file."
_REASONS = {end["kind"]: reason for reason, end in TURN_ENDS.items()}
_SHOWN = 600  # characters of each text that was found
_LISTED = 5
_LEADS_OUT = "it is a link that leads out of the run's folder"


@dataclass
class _Run:
    context: DriverContext
    harvest: Trace

    @cached_property
    def parts(self) -> list[list[dialogue.Part]]:
        return [dialogue.read(log) for log in self.harvest.logs]

    @cached_property
    def logged(self) -> list[tuple[int, ToolCall]]:
        """Each call as its role's log has it."""
        roles = enumerate(self.parts)
        return [(role, one) for role, parts in roles for one in parts if isinstance(one, ToolCall)]

    @cached_property
    def uses(self) -> list[ToolCall]:
        return [self._completed(use) for _, use in self.logged]

    @cached_property
    def _ends(self) -> list[JsonObject]:
        updates = (dig(frame, "params", "update") for frame in self.harvest.frames)
        return [update for update in updates if dig(update, "status") in ("completed", "failed")]

    def _completed(self, use: ToolCall) -> ToolCall:
        """With what only the frames say: most wires mark no failure, and a turn may end before the result."""
        ends = [update for update in self._ends if dialogue.is_about(str(update.get("toolCallId")), use.id)]
        statuses = {update["status"] for update in ends}
        failed = "failed" in statuses if len(statuses) == 1 and not use.failed else use.failed
        if failed is None and (not self.context.wire or self._wire in ("messages", "gemini")):
            failed = False  # these mark every failure
        told = [block.get("content") for update in ends[-1:] for block in objects(update.get("content"))]
        result = dialogue.text_of(told) if use.result is None and ends else use.result
        return replace(use, result=result, failed=failed)

    @cached_property
    def _wire(self) -> str:
        return str(dig(sidecars.requests(self.harvest.logs[0]), 0, "header", "config", "provider"))

    @property
    def tools(self) -> set[str]:
        sets = (dig(one, "header", "tools") for log in self.harvest.logs for one in sidecars.requests(log))
        called = {use.name for _, use in self.logged}
        unshown = self.context.servers.unshown_tools
        return {name for tools in sets for name in offered(objects(tools))} | called | unshown

    def find(self, pattern: str, text: str) -> tuple[int, int] | None:
        """A path's token in the pattern stands for this run's path. An accent matches in either spelling."""
        values = self.harvest.places.values
        filled = TOKEN.sub(lambda m: regex.escape(values.get(m[0]) or unescape(m[0])), pattern)
        return patterns.search(normalize("NFC", filled), normalize("NFC", text))

    def find_unwanted(self, pattern: str, text: str) -> tuple[int, int] | None:
        """Its author may have meant plain text, as in `exit(1)`. One who knows of backslashes did not."""
        at = -1 if "\\" in pattern else text.find(pattern)
        return self.find(pattern, text) or ((at, at + len(pattern)) if at >= 0 else None)

    def quoted(self, text: str, start: int = 0) -> str:
        cut = max(start - _SHOWN // 4, 0)
        return dumps("…" * bool(cut) + clip(self.harvest.places.tokenise(text[cut:]), _SHOWN))


def _in_texts(run: _Run, one: Expectation, texts: list[str], holder: str) -> str:
    if one.matches and not any(run.find(one.matches, text) for text in texts):
        whole = "\n".join(texts)
        return f"{holder} {run.quoted(whole, len(whole) - _SHOWN * 3 // 4) if whole else 'nothing'}"
    for text in texts if one.never else ():
        if span := run.find_unwanted(one.never, text):
            return f"{holder} {run.quoted(text, span[0])}"
    return ""


def _file(run: _Run, one: Expectation) -> str:
    folder = run.context.agent.folder
    base = folder.home if one.path.startswith(HOME) else folder.cwd
    path = base / one.path.removeprefix(HOME).removeprefix(CWD)
    if one.absent:
        # Brackets may be part of a name, or be meant as in a shell.
        like = glob.glob(str(path.relative_to(base)), root_dir=base, include_hidden=True)
        return "it exists" if os.path.lexists(path) else f"{min(like)} exists" if like else ""
    if folder.guarded is not folder and not files.is_inside(path, folder.root):
        return _LEADS_OUT
    if not path.exists():
        near = next(parent for parent in path.parents if parent.is_dir())
        held = clip(", ".join(sorted(os.listdir(folder.reach(near)))), _SHOWN) or "nothing"
        return f"no such file; {run.harvest.places.tokenise(str(near))} holds {held}"
    # Windows has no such bit.
    if os.name != "nt" and one.executable not in (None, bool(path.stat().st_mode & 0o100)):
        return f"its mode is {path.stat().st_mode & 0o777:03o}"
    if not (one.matches or one.never):
        return ""
    if not files.is_inside(path, folder.root):
        return _LEADS_OUT
    text = files.read_bytes(folder.reach(path), one.path).decode(errors="replace")
    return _in_texts(run, one, [text], "it holds")


def _is_enough(one: Expectation, found: int) -> bool:
    return found > 0 if one.times is None else found == one.times


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
    return "".join(f"\n  {line}" for line in lines[:_LISTED] + more)


def _result(run: _Run, one: Expectation) -> str:
    def shown(use: ToolCall) -> str:
        outcome = "failed with" if use.failed else "gave"
        return f"{use.name} " + (
            "had no result" if use.result is None else f"{outcome} {run.quoted(use.result)}"
        )

    named = [use for use in run.uses if one.is_about(use.name, use.namespace)]
    find = run.find_unwanted if one.times == 0 else run.find
    fitting = [u for u in named if u.result is not None and (not one.matches or find(one.matches, u.result))]
    if one.is_error is not None:
        if any(use.failed is None for use in fitting):
            return "this agent does not say whether a call failed, so use `matches` in place of `isError`"
        fitting = [use for use in fitting if use.failed == one.is_error]
    if _is_enough(one, len(fitting)):
        return ""
    return counted(len(fitting), "such result") + _listed(list(map(shown, named or run.uses)))


def _permission(run: _Run, one: Expectation) -> str:
    names = {(role, use.id): (use.name, use.namespace) for role, use in run.logged}
    tools = [names.get((asked.role, asked.call), ("", "")) for asked in run.harvest.permissions]
    if one.tool and ("", "") in tools:
        return "a request that names none of the model's calls, so leave out `tool`"
    found = sum(one.is_about(*tool) for tool in tools)
    others = _listed([f"the agent asked about {tool}" for tool, _ in tools if tool])
    return "" if _is_enough(one, found) else counted(found, "such request") + others


def _model_saw(run: _Run, one: Expectation) -> str:
    router = run.context.router
    assert router.texts is not None
    if not router.texts:
        return "the model was never called"
    if one.matches and not any(run.find(one.matches, text) for text in router.texts):
        return f"nothing like it in {counted(router.count, 'request')}"
    return _in_texts(run, one, list(router.texts), "a request holds") if one.never else ""


def _said(run: _Run, one: Expectation) -> str:
    profile, harvest = run.context.scenario.profile, run.harvest
    if profile.has_steps:
        texts = frames.speeches(harvest.frames)
    elif isinstance(harvest.result, dict):
        texts = list(strings(harvest.result.get("stdout")))
    else:
        texts = [
            p.text for parts in run.parts[:1] for p in parts if isinstance(p, Words) and not p.is_thought
        ]
    return _in_texts(run, one, texts, "it said")


def _stop_reason(run: _Run, one: Expectation) -> str:
    found = run.context.stop_reasons
    if not run.context.scenario.profile.has_steps:
        found = [_REASONS.get(p.kind, p.kind) for parts in run.parts[:1] for p in parts if isinstance(p, End)]
    if (found[-1:] == [one.reasons]) if isinstance(one.reasons, str) else found == list(one.reasons):
        return ""
    return ", then ".join(found) or "no prompt ended"


def _stderr(run: _Run, one: Expectation) -> str:
    found = _in_texts(run, one, [run.harvest.stderr], "stderr holds")
    is_cut = one.never and STDERR_CUT in run.harvest.stderr
    return found or ("stderr was cut at its limit, so it could not all be searched" if is_cut else "")


def _side_call(run: _Run, one: Expectation) -> str:
    found = sum(request.side_call == one.name for request in run.harvest.requests)
    return "" if _is_enough(one, found) else counted(found, "such call")


def _mcp_call(run: _Run, one: Expectation) -> str:
    traffic = run.harvest.mcp.get(one.server, McpTraffic())
    listed = sorted(traffic.tool_names)
    if one.tool and one.tool not in listed:  # or `times: 0` could never fail
        return f"{one.server} lists no such tool, but {clip(', '.join(listed), _SHOWN) or 'none'}"
    called = [call.name for call in traffic.calls if call.method == "tools/call"]
    found = sum(one.tool in ("", name) for name in called)
    others = _listed([f"the agent called {name}" for name in called])
    return "" if _is_enough(one, found) else counted(found, "such call") + others


_CHECKS: dict[Subject, Callable[[_Run, Expectation], str]] = {
    Subject.FILE: _file,
    Subject.RESULT: _result,
    Subject.PERMISSION: _permission,
    Subject.MODEL_SAW: _model_saw,
    Subject.MODEL_NEVER_SAW: _model_saw,
    Subject.SAID: _said,
    Subject.STOP_REASON: _stop_reason,
    Subject.STDERR: _stderr,
    Subject.SIDE_CALL: _side_call,
    Subject.MCP_CALL: _mcp_call,
}


async def _command(run: _Run, one: Expectation, deadline: float) -> str:
    agent = run.context.agent
    program, *arguments = agent.expand(list(one.command))
    if os.path.basename(program) != program:
        program = str(agent.folder.cwd / program)
    try:
        async with asyncio.timeout_at(deadline):
            ran = await agent.run([program, *arguments])
    except TimeoutError:
        return "it was still running at the scenario's time limit"
    except AgentError:
        return f"{one.command[0]} is not a program that can be started"
    said = (ran.stdout + ran.stderr).strip()
    tail = f", after {run.quoted(said, len(said) - _SHOWN * 3 // 4)}" if said else ""
    return f"it {how_it_ended(ran.status)}{tail}" if ran.status else ""


def reads_requests(expected: Iterable[Expectation]) -> bool:
    return any(one.subject in (Subject.MODEL_SAW, Subject.MODEL_NEVER_SAW) for one in expected)


async def failures(
    expected: list[Expectation], context: DriverContext, harvest: Trace, deadline: float
) -> list[Failure]:
    run, found = _Run(context, harvest), []
    if refused := list(expectations.unknown_tools(expected, run.tools)):
        return list(map(Failure.of_fault, refused))
    # Commands come last, since they may change the files that the others look at.
    for one in sorted(expected, key=lambda one: one.subject is Subject.RUN):
        try:
            is_run = one.subject is Subject.RUN
            instead = await _command(run, one, deadline) if is_run else _CHECKS[one.subject](run, one)
        except FormatError as error:
            instead = error.message
        if instead:
            message = printable(f"{one.file}:{one.line}: expected {one.written}\nfound: {instead}")
            found.append(Failure(FailureKind.EXPECTATION, message, _HINT, file=one.file, line=one.line))
    return sorted(found, key=lambda failure: failure.line)
