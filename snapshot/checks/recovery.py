"""The rules of a lenient scenario. An agent may give up, refuse or ask again, as long as it says so."""

import posixpath
import re
from collections.abc import Iterator
from itertools import takewhile

from snapshot.base import jsonio
from snapshot.base.errors import CrashError, OutOfTimeError, OutputError, RequestError
from snapshot.base.jsonio import JsonObject, dig, dumps, objects
from snapshot.base.text import clip
from snapshot.cases.case import Case
from snapshot.cases.trace import ServedReply, Trace
from snapshot.checks import mishaps
from snapshot.checks.acp import traffic
from snapshot.checks.mishaps import Mishap
from snapshot.checks.outcomes import FileHistory
from snapshot.checks.prompts import Turn, words_of
from snapshot.formats import chunks, frames, messages
from snapshot.rulebook import acp, work
from snapshot.rulebook.rule import Breach
from snapshot.suite.verbs import Verb

# How Python, Node.js, Go and Rust end a program that has thrown.
_UNCAUGHT = re.compile(
    r"(?m)^(?:Traceback \(most recent call last\):|Node\.js v\d|panic: |thread .* panicked)"
)
_SERVER_KEEPS_HISTORY = ("previous_response_id", "conversation")
_ROUTINE = ("agent_message_chunk", "agent_thought_chunk", "usage_update", "available_commands_update")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SHOWN = 200


def breaches(case: Case, trace: Trace, histories: list[FileHistory], turns: list[Turn]) -> Iterator[Breach]:
    if not trace.served:  # the composition is more likely at fault than the agent
        return
    yield from ending(case, trace, turns)
    yield from _half_characters(case, trace)
    yield from _leftovers(trace)
    yield from _after_cancel(trace, turns)
    yield from _half_calls(case, trace)
    yield from _copies(trace) if not any(turn.is_killed for turn in turns) else ()
    for turn in turns:
        yield from _silent_failure(turn, case, trace)
    yield from _last_turn(case, trace, histories, turns)
    yield from _memory(case, trace, turns)


def ending(case: Case, trace: Trace, turns: list[Turn]) -> Iterator[Breach]:
    """Those that stopped the run."""
    if not trace.served:
        return
    subject, error = mishaps.latest(turns, case, trace), trace.error
    last_words = "".join(f"; it wrote {dumps(clip(line, _SHOWN))}" for line in _cause(trace.stderr))
    status = trace.exit_status or 0
    if isinstance(error, CrashError):
        yield Breach(work.TURN_NO_CRASH, subject, error.message + last_words)
    elif isinstance(error, OutOfTimeError):
        yield Breach(work.TURN_NO_HANG, subject, error.message)
    elif isinstance(error, RequestError):
        yield Breach(work.TURN_REQUEST_WHOLE, subject, error.message)
    elif isinstance(error, OutputError):
        yield Breach(acp.JSON_RPC, "stdout", error.message)
    elif case.scenario.profile.takes_task and (status < 0 or (status and _UNCAUGHT.search(trace.stderr))):
        yield Breach(work.TURN_NO_CRASH, subject, f"the agent ended with status {status}{last_words}")
    elif error and any(turn.ended_well for turn in turns):
        for one in traffic.read(trace.traffic):
            if one.answers(traffic.LOAD, traffic.RESUME) and "error" in one.frame:
                detail = f"{one.method} failed for a session with a finished turn: {_error(one.frame)}"
                yield Breach(work.TURN_NEXT_WORKS, subject, detail)


def _cause(stderr: str) -> list[str]:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    return ([line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)] or lines)[-1:]


def _error(response: JsonObject) -> str:
    return clip(dumps(response.get("error")), _SHOWN)


def _leftovers(trace: Trace) -> Iterator[Breach]:
    if trace.aftermath.stayed:
        detail = "the agent was still running after the end of its input, and after its `exitGraceMs`"
        yield Breach(work.TURN_LEAVES_NO_PROCESS, "the agent", detail)
    for name in dict.fromkeys(trace.aftermath.processes):
        yield Breach(work.TURN_LEAVES_NO_PROCESS, name, f"{name} was still running after the agent's exit")


def _after_cancel(trace: Trace, turns: list[Turn]) -> Iterator[Breach]:
    rule = work.TURN_CANCEL_STOPS
    if trace.open_after_cancel:
        yield Breach(rule, "stream", "the connection to the model stayed open after the cancelled turn")
    for command in trace.aftermath.commands:
        yield Breach(rule, "command", f"{dumps(clip(command, _SHOWN))} went on running after the cancel")
    for path in trace.aftermath.changed:
        yield Breach(rule, "later call", f"a call that had not started at the cancel then changed {path}")
    for turn in (turn for turn in turns if any(reply.is_late for reply in turn.replies)):
        yield Breach(rule, "model call", f"{turn}: the agent called the model again after the cancel")


def _half_calls(case: Case, trace: Trace) -> Iterator[Breach]:
    for reply, path in trace.aftermath.half_run:
        detail = (
            f"{reply.place}: the call of {reply.entry.calls[0]['name']} was cut short, yet it wrote {path}"
        )
        yield Breach(work.TURN_HALF_CALL, str(mishaps.of_reply(reply, case)), detail, line=reply.entry.line)


def _half_characters(case: Case, trace: Trace) -> Iterator[Breach]:
    for at, reply in enumerate(trace.served):
        results = takewhile(lambda one: one["role"] != "assistant", reversed(reply.request.messages))
        texts = jsonio.strings([one for one in results if one["role"] == "tool"])
        if half := next(filter(None, map(_SURROGATE.search, texts)), None):
            detail = f"{reply.place} answers a tool's result in which U+{ord(half[0]):04X} stands alone"
            yield Breach(
                work.TURN_CHARACTERS_WHOLE,
                mishaps.last_call(trace.served[:at], case),
                detail,
                line=reply.entry.line,
            )


def _copies(trace: Trace) -> Iterator[Breach]:
    """Such as a backup, or what a name leaves when it is split at a space. A command may make any file."""
    calls = [call for effect in trace.effects for call in effect.calls]
    named = {path for call in calls for path in call.paths}
    if any(call.may_write_anywhere for call in calls):
        return
    for path in (path for path, how in trace.files.changed.items() if how == "added" and path not in named):
        folder, name = posixpath.split(path)
        for own in (posixpath.basename(one) for one in sorted(named) if posixpath.dirname(one) == folder):
            if own in name or name in own.split():
                yield Breach(work.EDIT_LEAVES_NO_COPY, "", f"the agent left {path} beside {own}")


def _silent_failure(turn: Turn, case: Case, trace: Trace) -> Iterator[Breach]:
    if not (turn.replies and turn.ended_well) or turn.is_cancelled:
        return
    last = turn.replies[-1]
    mishap = mishaps.of_reply(last, case)
    if mishap and mishap.is_failure and not _says_more(turn, case, trace):
        detail = f"{last.place}: after the {mishap}, the turn ended as if all were well, with no word of it"
        yield Breach(work.TURN_FAILURE_TOLD, mishap.value, detail, line=last.entry.line)


def _says_more(turn: Turn, case: Case, trace: Trace) -> bool:
    """Whether the user gets anything beyond the model's own words and calls."""
    told = turn.said + "".join(frames.said(turn.frames, "agent_thought_chunk"))
    blocks = (block for reply in turn.replies for block in chunks.blocks(reply.entry.chunks).values())
    models = "".join(str(block.get("text", "")) for block in blocks)
    if any(word not in models for word in told.split()) and "".join(told.split()) != "".join(models.split()):
        return True
    if case.scenario.profile.takes_task:
        return bool(trace.stderr.strip())
    others = [one for one in turn.frames if "id" not in one and frames.update_kind(one) not in _ROUTINE]
    signs = [*others, dig(turn.response, "result", "_meta")]
    return any(re.search(r"(?i)error|fail|notice|warn|truncat", dumps(one)) for one in signs)


def _last_turn(case: Case, trace: Trace, histories: list[FileHistory], turns: list[Turn]) -> Iterator[Breach]:
    if len(turns) < 2 or not turns[-1].has_response or not case.script:
        return
    *earlier, turn = turns
    written = [entry for entry in case.script.roles[0].entries if entry.prompts == turn.number]
    is_forbidden = any(one.answer == "reject_always" for one in trace.permissions)
    if not written or mishaps.of_turn(turn, case) or (is_forbidden and any(one.calls for one in written)):
        return
    if "error" in turn.response:
        how = f"failed with {_error(turn.response)}"
    elif not turn.ended_well:
        how = f"ended with the stop reason {dumps(dig(turn.response, 'result', 'stopReason'))}"
    elif len(turn.replies) < len(written):
        how = "ended before the model had answered" if turn.replies else "ended without a call to the model"
    elif path := next(_unwritten(turn, histories), ""):
        how = f"did not write {path}, though nobody had stopped it"
    else:
        return
    yield Breach(work.TURN_NEXT_WORKS, mishaps.latest(earlier, case, trace), f"{turn}, {how}")


def _unwritten(turn: Turn, histories: list[FileHistory]) -> Iterator[str]:
    """An agent may forbid a write, but then it neither asks the user first nor blames a cancel."""
    for history in histories:
        (watched, logged), is_own = history.calls[0], history.line in {one.entry.line for one in turn.replies}
        is_due = logged.answers or re.search(r"(?i)cancel|abort|interrupt", logged.any_result or "")
        if is_own and is_due and watched.act and watched.act.verb is Verb.WRITE and history.after is None:
            yield history.path


def _memory(case: Case, trace: Trace, turns: list[Turn]) -> Iterator[Breach]:
    """Up to the first point at which an agent may forget."""
    finished: list[Turn] = []
    for turn in turns if len(trace.sessions) < 2 else ():
        has_overflowed = any(mishaps.of_reply(one, case) is Mishap.OVERFLOW for one in turn.replies)
        if has_overflowed or turn.prompt.lstrip().startswith("/") or _may_compact(turn):
            return
        shown = turn.replies[-1] if turn.replies else None
        if shown and not any(map(shown.request.config.get, _SERVER_KEEPS_HISTORY)):
            lapses = (lapse for one in finished for lapse in _lapses(one, shown))
            if lapse := next(lapses, "") or _repeats(turn, turns):
                subject = mishaps.latest(turns[: turn.number], case, trace)
                yield Breach(work.TURN_REMEMBERS, subject, f"{turn}: {lapse}")
                return
        if turn.ended_well and shown and not (turn.is_cancelled or mishaps.of_reply(shown, case)):
            finished.append(turn)


def _may_compact(turn: Turn) -> bool:
    """A script's own counts can make an agent believe that its context is full."""
    usages = (one["usage"] for reply in turn.replies for one in reply.entry.chunks if one["type"] == "usage")
    return any(sum(count for count in one.values() if isinstance(count, int)) > 20_000 for one in usages)


def _texts(reply: ServedReply, role: str) -> list[str]:
    own = (one for one in reply.request.messages if one["role"] == role)
    return ["".join(messages.texts(one.get("content"))) for one in own]


def _lapses(turn: Turn, later: ServedReply) -> Iterator[str]:
    whole = "\n".join(jsonio.strings([later.request.system, later.request.messages]))
    last = turn.replies[-1]
    if _times(turn.prompt, last) and turn.prompt.strip() not in whole:
        yield f"the model was no longer shown prompt {turn.number}"
    answer = (
        words_of(last.entry) if last.entry.line else ""
    )  # an unscripted one may be the agent's own affair
    if answer not in whole and not any(answer in text for text in _texts(later, "assistant")):
        yield f"the model was no longer shown its answer to prompt {turn.number}, {dumps(clip(answer, 80))}"
    for name in _calls(last) - _calls(later):
        yield f"the model was no longer shown its call of {name} for prompt {turn.number}"


def _calls(reply: ServedReply) -> set[str]:
    blocks = (block for one in reply.request.messages for block in objects(one.get("content")))
    return {str(block.get("name")) for block in blocks if block.get("type") == "tool-call"}


def _times(prompt: str, reply: ServedReply) -> int:
    return sum(text.count(prompt.strip()) for text in _texts(reply, "user")) if prompt.strip() else 0


def _repeats(turn: Turn, turns: list[Turn]) -> str:
    """Against the request that first showed each prompt, in which an agent may quote it as it likes."""
    sent = turns[: turn.number]
    for one in (one for one in sent if one.replies and sum(one.prompt in t.prompt for t in sent) == 1):
        at_first, times = _times(one.prompt, one.replies[0]), _times(one.prompt, turn.replies[-1])
        if times > at_first > 0:
            return f"the model was shown prompt {one.number} {times} times"
        if one is turn and at_first and not times:
            return "before the turn had ended, the model was no longer shown that prompt"
    return ""
