"""Holding a run to its `expect.yml`. Each check gives what it found instead, or nothing if all is well.

They read the live text, so a pattern can find what a fixture holds only as a digest.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from unicodedata import normalize

import regex

from snapshot.base import patterns
from snapshot.base.errors import FormatError
from snapshot.base.failure import Failure, FailureKind, Topic
from snapshot.base.jsonio import as_list, dig, dumps, objects, strings
from snapshot.base.text import clip, counted, printable
from snapshot.cases.case import Case
from snapshot.cases.trace import STDERR_CUT, McpTraffic, Probe, Trace
from snapshot.checks.prompt_cache import CacheUse
from snapshot.formats import frames, sidecars
from snapshot.formats.acp import TURN_ENDS
from snapshot.formats.dialogue import End, Part, ToolCall, Words
from snapshot.formats.hooks import Decision, HookRun
from snapshot.formats.model_request import offered
from snapshot.formats.tokens import TOKEN, unescape
from snapshot.suite import expectations
from snapshot.suite.expectations import Expectation, Subject
from snapshot.suite.servers import LOOKUP_ID
from snapshot.suite.verbs import Act, Verb

_HINT = "Mend the agent or the scenario. Neither accept nor refresh changes this file."
_REASONS = {end["kind"]: reason for reason, end in TURN_ENDS.items()}
_SHOWN = 600  # characters of each text that was found
_LISTED = 5


@dataclass(frozen=True)
class _Run:
    case: Case
    trace: Trace
    cache: CacheUse

    @property
    def tools(self) -> set[str]:
        sets = (dig(one, "header", "tools") for log in self.trace.logs for one in sidecars.requests(log))
        called = {call.name for call in self.trace.dialogue.calls}
        listed = {name for tools in sets for name in offered(objects(tools))}
        return {*listed, *called, *self.trace.unshown_tools}

    @property
    def own_calls(self) -> list[ToolCall]:
        """Without the lookup of the servers' tools, which the scenario's author did not write."""
        return [call for call in self.trace.dialogue.calls if call.id != LOOKUP_ID]

    @property
    def parent(self) -> list[Part]:
        return next(iter(self.trace.dialogue.roles), [])

    def has_failed(self, call: ToolCall) -> bool | None:
        wire = next((one.wire for one in self.trace.calls if one.request and not one.side_call), "")
        marks_every_failure = self.case.scenario.composition.keeps_own_log or wire in ("messages", "gemini")
        return False if call.has_failed is None and marks_every_failure else call.has_failed

    def calls(self, one: Expectation) -> list[ToolCall]:
        """Those that it is about. A tool of the agent's goes before a verb of that name."""
        calls, templates = self.own_calls, self.case.scenario.composition.tools
        is_verb = one.tool in templates and one.tool not in self.tools
        if not (meant := Act(Verb(one.tool)) if is_verb else one.act):
            return [call for call in calls if one.is_about(call.name, call.namespace)]
        acts = ((call, templates[meant.verb].act(meant.verb, call.name, call.arguments)) for call in calls)
        if found := [call for call, act in acts if act and self._covers(meant, act)]:
            return found
        # Or a slip beside `times: 0` could never fail.
        raise FormatError(
            f"the model made no such {meant.verb} call"
            + _listed([f"{call.name} {self.quoted(call.arguments)}" for call in calls])
        )

    def _covers(self, meant: Act, act: Act) -> bool:
        places = self.trace.places
        path, old, new, command = (
            unescape(places.restore(text)) for text in (meant.path, meant.old, meant.new, meant.command)
        )
        wanted, given = (
            os.path.normpath(os.path.join(places.values["{{cwd}}"], one)) for one in (path, act.path)
        )
        # A patch has whole lines.
        return (
            (not path or wanted == given)
            and command in ("", act.command)
            and old in act.old
            and new in act.new
        )

    def probe(self, one: Expectation) -> Probe:
        return self.trace.probes[self.case.expected.index(one)]

    @cached_property
    def sent_texts(self) -> list[str]:
        """Every string that the model got. What a request repeats is one object, and is read once."""
        bodies = (one.body for one in self.trace.calls if one.request or one.asked)
        fields = (value for body in bodies for value in (body.values() if isinstance(body, dict) else [body]))
        parts = {id(part): part for value in fields for part in as_list(value)}
        return list(dict.fromkeys(strings(list(parts.values()))))

    def find(self, pattern: str, text: str) -> tuple[int, int] | None:
        """A path's token in the pattern stands for this run's path. An accent matches in either spelling."""
        values = self.trace.places.values
        filled = TOKEN.sub(lambda m: regex.escape(values.get(m[0]) or unescape(m[0])), pattern)
        return patterns.search(normalize("NFC", filled), normalize("NFC", text))

    def find_unwanted(self, pattern: str, text: str) -> tuple[int, int] | None:
        """Its author may have meant plain text, as in `exit(1)`. One who knows of backslashes did not."""
        at = -1 if "\\" in pattern else text.find(pattern)
        return self.find(pattern, text) or ((at, at + len(pattern)) if at >= 0 else None)

    def quoted(self, text: str, start: int = 0) -> str:
        cut = max(start - _SHOWN // 4, 0)
        return dumps("…" * bool(cut) + clip(self.trace.places.tokenise(text[cut:]), _SHOWN))


def _in_texts(run: _Run, one: Expectation, texts: list[str], holder: str) -> str:
    if one.matches and not any(run.find(one.matches, text) for text in texts):
        whole = "\n".join(texts)
        return f"{holder} {run.quoted(whole, len(whole) - _SHOWN * 3 // 4) if whole else 'nothing'}"
    for text in texts if one.never else ():
        if span := run.find_unwanted(one.never, text):
            return f"{holder} {run.quoted(text, span[0])}"
    return ""


def _file(run: _Run, one: Expectation) -> str:
    problem, text = run.probe(one)
    return problem or _in_texts(run, one, [text], "it holds")


def _command(run: _Run, one: Expectation) -> str:
    problem, said = run.probe(one)
    return problem and problem + (f", after {run.quoted(said, len(said) - _SHOWN * 3 // 4)}" if said else "")


def _is_enough(one: Expectation, found: int) -> bool:
    return found > 0 if one.times is None else found == one.times


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
    return "".join(f"\n  {line}" for line in lines[:_LISTED] + more)


def _result(run: _Run, one: Expectation) -> str:
    def shown(call: ToolCall) -> str:
        outcome, result = "failed with" if call.has_failed else "gave", call.any_result
        return f"{call.name} " + ("had no result" if result is None else f"{outcome} {run.quoted(result)}")

    def fits(result: str | None) -> bool:
        find = run.find_unwanted if one.times == 0 else run.find
        return result is not None and bool(not one.matches or find(one.matches, result))

    calls, named = run.own_calls, run.calls(one)
    fitting = [call for call in named if fits(call.any_result)]
    if one.is_error is not None:
        if any(run.has_failed(call) is None for call in fitting):
            return "this agent does not say whether a call failed, so use `matches` in place of `isError`"
        fitting = [call for call in fitting if run.has_failed(call) == one.is_error]
    if _is_enough(one, len(fitting)):
        return ""
    return counted(len(fitting), "such result") + _listed(list(map(shown, named or calls)))


def _permission(run: _Run, one: Expectation) -> str:
    dialogue = run.trace.dialogue
    if (one.tool or one.act) and dialogue.other_permissions:
        return "a request that names none of the model's calls, so leave out `tool`"
    asked = [call for call in dialogue.calls for _ in call.answers]
    found = sum(len(call.answers) for call in run.calls(one)) + len(dialogue.other_permissions)
    others = _listed([f"the agent asked about {call.name}" for call in asked])
    return "" if _is_enough(one, found) else counted(found, "such request") + others


def _hooks_meant(run: _Run, one: Expectation) -> tuple[list[HookRun], list[HookRun]]:
    """The runs for its event and its calls, and those of them that did as it says."""
    find, told = run.find_unwanted if one.times == 0 else run.find, run.trace.dialogue
    calls = {id(call) for call in run.calls(one)} if one.tool or one.act else None

    def is_for_call(hook: HookRun) -> bool:
        own = hook.blocked(told) or [told.calls[at] for at in hook.calls]
        return calls is None or any(id(call) in calls for call in own)

    about = [hook for hook in run.trace.hooks if hook.event == one.event and is_for_call(hook)]
    return about, [
        hook
        for hook in about
        if one.decision.replace("deny", Decision.BLOCK) in ("", hook.decision)
        and (not one.matches or any(find(one.matches, text) for text in strings(hook.said)))
    ]


def _hook(run: _Run, one: Expectation) -> str:
    def shown(hook: HookRun) -> str:
        said = "".join(
            f", {name}: {run.quoted(v if isinstance(v, str) else dumps(v))}" for name, v in hook.said.items()
        )
        call = "".join(f" for {run.trace.dialogue.calls[at].name}" for at in hook.calls[:1])
        return f"the {hook.event} hook{call} ({hook.verdict}){said}"

    about, fitting = _hooks_meant(run, one)
    if _is_enough(one, len(fitting)):
        return ""
    found = (
        counted(len(fitting), "such run")
        if about
        else f"no {one.event} hook ran" + " for it" * bool(one.tool or one.act)
    )
    return found + _listed(list(dict.fromkeys(map(shown, about or run.trace.hooks))))


def hooks_meant_to_fail(case: Case, trace: Trace) -> list[HookRun]:
    run, found = _Run(case, trace, CacheUse([], "")), []
    for one in (one for one in case.expected if one.decision == Decision.ERROR and one.times != 0):
        with suppress(FormatError):  # the expectation then fails
            found += _hooks_meant(run, one)[1]
    return found


def calls_meant_to_fail(case: Case, trace: Trace) -> set[str]:
    """The ids of those that an expectation wants refused, and that are."""
    run, found = _Run(case, trace, CacheUse([], "")), list[ToolCall]()
    for one in (one for one in case.expected if one.times != 0):
        with suppress(FormatError):  # the expectation then fails
            if one.subject is Subject.HOOK and one.decision in (Decision.BLOCK, "deny"):
                found += (call for hook in _hooks_meant(run, one)[1] for call in hook.blocked(trace.dialogue))
            elif one.subject is Subject.RESULT and one.is_error:
                found += run.calls(one)
    return {call.id for call in found if call.has_failed}


def _model_saw(run: _Run, one: Expectation) -> str:
    if not run.sent_texts:
        return "the model was never called"
    if one.matches and not any(run.find(one.matches, text) for text in run.sent_texts):
        # A skill that is not found, or a file, is told of only in its call's result.
        failed = (call for call in run.own_calls if call.has_failed)
        causes = [f"{call.name} failed with {run.quoted(call.any_result or '')}" for call in failed]
        return f"nothing like it in {counted(len(run.trace.calls), 'request')}{_listed(causes)}"
    return _in_texts(run, one, run.sent_texts, "a request holds") if one.never else ""


def _said(run: _Run, one: Expectation) -> str:
    if run.case.scenario.profile.has_steps:
        texts = frames.speeches(run.trace.frames)
    elif isinstance(run.trace.result, dict):
        texts = list(strings(run.trace.result.get("stdout")))
    else:
        texts = [part.text for part in run.parent if isinstance(part, Words) and not part.is_thought]
    return _in_texts(run, one, texts, "it said")


def _stop_reason(run: _Run, one: Expectation) -> str:
    found = list(run.trace.stop_reasons)
    if not run.case.scenario.profile.has_steps:
        found = [_REASONS.get(part.kind, part.kind) for part in run.parent if isinstance(part, End)]
    if (found[-1:] == [one.reasons]) if isinstance(one.reasons, str) else found == list(one.reasons):
        return ""
    return ", then ".join(found) or "no prompt ended"


def _stderr(run: _Run, one: Expectation) -> str:
    found = _in_texts(run, one, [run.trace.stderr], "stderr holds")
    is_cut = one.never and STDERR_CUT in run.trace.stderr
    return found or ("stderr was cut at its limit, so it could not all be searched" if is_cut else "")


def _side_call(run: _Run, one: Expectation) -> str:
    found = sum(request.side_call == one.name for request in run.trace.calls)
    return "" if _is_enough(one, found) else counted(found, "such call")


def _mcp_call(run: _Run, one: Expectation) -> str:
    traffic = run.trace.mcp.get(one.server, McpTraffic())
    listed = sorted(traffic.tools)
    if one.tool and one.tool not in listed:  # or `times: 0` could never fail
        return f"{one.server} lists no such tool, but {clip(', '.join(listed), _SHOWN) or 'none'}"
    called = [call.name for call in traffic.calls if call.method == "tools/call"]
    found = sum(one.tool in ("", name) for name in called)
    others = _listed([f"the agent called {name}" for name in called])
    return "" if _is_enough(one, found) else counted(found, "such call") + others


def _mcp_notification(run: _Run, one: Expectation) -> str:
    traffic, method = run.trace.mcp.get(one.server, McpTraffic()), f"notifications/{one.method}"
    find = run.find_unwanted if one.times == 0 else run.find
    said = [(sent["method"], sent.get("params", {})) for sent in traffic.notifications]
    found = sum(
        name == method
        and (not one.matches or any(find(one.matches, t) for t in (dumps(params), *strings(params))))
        for name, params in said
    )
    if _is_enough(one, found):
        return ""
    if (
        one.method == "progress"
        and traffic.calls
        and not any(call.asks_for_progress for call in traffic.calls)
    ):
        return "none, since the agent did not ask for progress"
    return counted(found, "such notification") + _listed(
        [f"{name} {clip(dumps(params), 200)}" for name, params in said]
    )


def _prompt_cache(run: _Run, one: Expectation) -> str:
    return (
        run.cache.first_break
        if run.cache.shares
        else "no request followed another, so nothing could be cached"
    )


_CHECKS: dict[Subject, Callable[[_Run, Expectation], str]] = {
    Subject.FILE: _file,
    Subject.RESULT: _result,
    Subject.PERMISSION: _permission,
    Subject.HOOK: _hook,
    Subject.MODEL_SAW: _model_saw,
    Subject.MODEL_NEVER_SAW: _model_saw,
    Subject.SAID: _said,
    Subject.STOP_REASON: _stop_reason,
    Subject.STDERR: _stderr,
    Subject.SIDE_CALL: _side_call,
    Subject.MCP_CALL: _mcp_call,
    Subject.MCP_NOTIFICATION: _mcp_notification,
    Subject.PROMPT_CACHE: _prompt_cache,
    Subject.RUN: _command,
}


_TOLD = (Topic.OUTCOME, Topic.OTHER, Topic.RESULT, Topic.HOOK, Topic.TOOL)
_BROKEN_BY = {
    Subject.FILE: (Topic.FILE, Topic.OUTCOME),
    Subject.RESULT: (Topic.OUTCOME, Topic.RESULT, Topic.CALL),
    Subject.PERMISSION: (Topic.OUTCOME, Topic.PERMISSION),
    Subject.HOOK: (Topic.HOOK,),
    Subject.MODEL_SAW: _TOLD,
    Subject.MODEL_NEVER_SAW: _TOLD,
    Subject.SAID: (Topic.OTHER,),
    Subject.STOP_REASON: (Topic.STOP,),
    Subject.MCP_CALL: (Topic.OUTCOME, Topic.CALL),
    Subject.RUN: (Topic.FILE,),
}


def failures(case: Case, trace: Trace, cache: CacheUse) -> list[Failure]:
    run, found = _Run(case, trace, cache), []
    if refused := list(
        expectations.unknown_tools(case.expected, {*run.tools, *case.scenario.composition.tools})
    ):
        return list(map(Failure.of_fault, refused))
    for one in case.expected:
        try:
            instead = _CHECKS[one.subject](run, one)
        except FormatError as error:
            instead = error.message
        if instead:
            message = printable(f"{one.file}:{one.line}: expected {one.written}\nfound: {instead}")
            topics = _BROKEN_BY.get(one.subject, ())
            found.append(
                Failure(FailureKind.EXPECTATION, message, _HINT, file=one.file, line=one.line, topics=topics)
            )
    return found
