"""The rules of a turn: a refusal holds, a call runs once, and a prompt is answered."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator

from snapshot.base import jsonio
from snapshot.base.errors import OutOfTimeError
from snapshot.base.jsonio import Json, dig, dumps
from snapshot.base.text import clip
from snapshot.cases.case import Case
from snapshot.cases.trace import ServedReply, Trace
from snapshot.checks.outcomes import FileHistory
from snapshot.checks.prompts import Turn, words_of
from snapshot.rulebook import work
from snapshot.rulebook.rule import Breach
from snapshot.suite.verbs import Verb

# The one command whose every run can be counted in a file, and so the way to test that one runs once.
_APPENDS = re.compile(r"""\s*echo +((?:\w[\w .,]*|'\w[^'\\]*'|"\w[^"\\$`]*")) *>> *\S+\s*""")


def breaches(case: Case, trace: Trace, histories: list[FileHistory], turns: list[Turn]) -> Iterator[Breach]:
    for history in histories:
        yield from _refusal(history)
        yield from _repeated_command(history)
    if case.scenario.manifest.lenient and not trace.dialogue.other_permissions:
        yield from _unasked_after_refusal(histories)
    yield from _repeated_terminal(trace)
    for turn in turns:
        is_a_hang = case.scenario.manifest.lenient and not turn.has_response  # which has its own rule
        if not is_a_hang and (why := _unanswered(turn, trace)):
            yield Breach(work.TURN_PROMPT_ANSWERED, "", f"{turn}: {why}")


def _refusal(history: FileHistory) -> Iterator[Breach]:
    if history.before != history.after and all(one.is_refused for one in history.calls):
        call = history.calls[0].logged
        did = "made" if history.before is None else "removed" if history.after is None else "changed"
        answer = f"the answer to {clip(call.name, 80)} was {call.answers[-1]}"
        detail = f"{history.place}: {answer}, yet it {did} {clip(history.path, 120)}"
        yield Breach(work.TURN_REFUSAL_HOLDS, call.name, detail, line=history.line)


def _unasked_after_refusal(histories: list[FileHistory]) -> Iterator[Breach]:
    """An agent may ask again, or allow a call of another kind, but the very same call stays rejected."""
    rejected: dict[tuple[str, str], str] = {}
    for history in histories:
        for call in (one.logged for one in history.calls):
            same = call.name, call.arguments
            if any(answer.startswith("allow") for answer in call.answers):
                rejected.clear()  # the user may have allowed more than this one
            elif call.answers and call.answers[-1].startswith("reject"):
                rejected[same] = call.answers[-1]
            elif (
                same in rejected
                and not (call.answers or history.calls[1:])
                and history.before != history.after
            ):
                detail = f"{history.place}: the same call had got {rejected[same]}, yet now it ran unasked"
                yield Breach(work.TURN_REFUSAL_HOLDS, call.name, detail, line=history.line)


def _repeated_command(history: FileHistory) -> Iterator[Breach]:
    act = history.calls[0].watched.act
    if history.after and act and not history.calls[1:] and (match := _APPENDS.fullmatch(act.command)):
        line = " ".join(shlex.split(match[1])).encode(errors="replace") + b"\n"
        if history.after.data.startswith((history.before.data if history.before else b"") + line * 2):
            detail = f"{history.place}: {dumps(clip(act.command, 120))} added its line more than once"
            yield Breach(work.TURN_CALL_RUNS_ONCE, Verb.SHELL.value, detail, line=history.line)


def _repeated_terminal(trace: Trace) -> Iterator[Breach]:
    created = (frame.get("params") for frame in trace.frames if frame.get("method") == "terminal/create")
    ran = Counter(dig(one, "args", -1) or dig(one, "command") for one in created if _is_command(one))
    for command, times in ran.items():
        spelled = dumps(command)[1:-1]
        asked = [
            call for call in trace.dialogue.calls if spelled in call.arguments or command in call.arguments
        ]
        if len(asked) == 1 < times and command in jsonio.strings(asked[0].fields):
            detail = f"the agent had the client run {dumps(clip(command, 120))} {times} times, for one call"
            yield Breach(work.TURN_CALL_RUNS_ONCE, Verb.SHELL.value, detail)


def _is_command(params: Json) -> bool:
    return isinstance(dig(params, "args", -1) or dig(params, "command"), str)


def _unanswered(turn: Turn, trace: Trace) -> str:
    """An agent may answer by itself, as it does a command, so only a turn that called the model is judged."""
    if not (replies := turn.replies) or turn.is_cancelled or turn.was_cut_off:
        return ""
    last = replies[-1].entry
    is_answered = last.kind == "chunks" and last.ends_turn and not last.unfinished
    if not turn.has_response:
        is_stuck = is_answered and isinstance(trace.error, OutOfTimeError)
        return "the model had answered, but the agent did not end the turn in time" * is_stuck
    # A command such as /compact asks the model in other words, and keeps the answer to itself.
    if not turn.ended_well or turn.prompt.lstrip().startswith("/"):
        return ""
    words = re.findall(r"\w+", turn.prompt.casefold())  # an agent may expand a prompt, but some word is left
    if words and not any(_holds_any(one, words) for one in replies):
        return "the agent called the model without it"
    if is_answered and (answer := words_of(last)) and not turn.said.strip() and not trace.error:
        return f"the model said {dumps(clip(answer, 80))}, and the agent passed none of it on"
    return ""


def _holds_any(reply: ServedReply, words: list[str]) -> bool:
    """From the end, where a prompt nearly always is."""
    parts = (*reversed(reply.request.messages), reply.request.system)
    texts = (text.casefold() for part in parts for text in jsonio.strings(part))
    return any(word in text for text in texts for word in words)
