"""Naming what an agent had to cope with. The name is a finding's subject, so `known` can tell them apart."""

from collections.abc import Sequence
from enum import StrEnum

from snapshot.base import jsonio
from snapshot.base.jsonio import dig
from snapshot.cases.case import Case
from snapshot.cases.trace import ServedReply, Trace
from snapshot.checks import script_warnings
from snapshot.checks.prompts import Turn, words_of
from snapshot.formats import chunks
from snapshot.suite import verbs


class Mishap(StrEnum):
    REFUSED_REQUEST = "refused request"
    RATE_LIMIT = "rate limit"
    SERVER_ERROR = "server error"
    OVERFLOW = "overflow"
    DROPPED = "dropped connection"
    CUT = "cut stream"
    TOKEN_LIMIT = "token limit"
    EMPTY = "empty reply"
    UNKNOWN_TOOL = "unknown tool"
    BAD_ARGUMENTS = "bad arguments"
    REJECTION = "rejection"
    CANCEL = "cancel"
    KILL = "kill"

    @property
    def is_failure(self) -> bool:
        """Whether the provider did not finish the reply. These come first."""
        return list(Mishap).index(self) <= list(Mishap).index(Mishap.TOKEN_LIMIT)


_OF_CODE = {
    chunks.OVERFLOW: Mishap.OVERFLOW,
    "TRANSPORT": Mishap.DROPPED,
    "NO_RESPONSE": Mishap.DROPPED,
    "STREAM_CLOSED": Mishap.CUT,
    "RATE_LIMIT": Mishap.RATE_LIMIT,
    "SERVER": Mishap.SERVER_ERROR,
}


def of_reply(reply: ServedReply, case: Case) -> Mishap | None:
    entry = reply.entry
    reason = dig(entry.chunks, -1, "reason")
    if dig(reason, "kind") == "error":
        status = dig(reason, "failure", "status") or 0
        by_status = Mishap.RATE_LIMIT if status == 429 else Mishap.SERVER_ERROR if status >= 500 else None
        return _OF_CODE.get(str(entry.error_code)) or by_status or Mishap.REFUSED_REQUEST
    if dig(reason, "kind") == "max-tokens":
        return Mishap.TOKEN_LIMIT
    if entry.kind == "hang" or entry.unfinished:
        return Mishap.CANCEL if entry.kind == "hang" else Mishap.CUT
    tools = case.scenario.composition.tools
    for call in (one for one in entry.calls if not verbs.act_of(tools, one["name"], one["arguments"])):
        if call["name"] in {template.tool for template in tools.values()} - reply.request.offered.keys():
            return Mishap.BAD_ARGUMENTS  # it is reached through another tool
        if script_warnings.objection_to(call, reply.request.offered) or _is_bad_text(call, case):
            return Mishap.BAD_ARGUMENTS if call["name"] in reply.request.offered else Mishap.UNKNOWN_TOOL
    return None if entry.calls or words_of(entry) else Mishap.EMPTY


def _is_bad_text(call: jsonio.JsonObject, case: Case) -> bool:
    """Free-form text has no schema, so only a template can show its form."""
    templates = case.scenario.composition.tools.values()
    return bool(call.get("custom")) and any(template.tool == call["name"] for template in templates)


def of_turn(turn: Turn, case: Case) -> Mishap | None:
    if turn.is_killed or turn.is_cancelled:
        return Mishap.KILL if turn.is_killed else Mishap.CANCEL
    found = (of_reply(reply, case) for reply in reversed(turn.replies))
    return next(filter(None, found), Mishap.REJECTION if turn.is_refused else None)


def latest(turns: Sequence[Turn], case: Case, trace: Trace) -> str:
    """With no mishap, it is the last kind of call."""
    of_turns = (of_turn(turn, case) for turn in reversed(turns))
    of_replies = (of_reply(reply, case) for reply in reversed(() if turns else trace.served))
    if mishap := next(filter(None, of_turns), None) or next(filter(None, of_replies), None):
        return mishap.value
    return last_call([reply for turn in turns for reply in turn.replies] if turns else trace.served, case)


def last_call(served: Sequence[ServedReply], case: Case) -> str:
    """Its verb, or else its tool, or `text` if there was none."""
    for call in (call for reply in reversed(served) for call in reply.entry.calls):
        act = verbs.act_of(case.scenario.composition.tools, call["name"], call["arguments"])
        return act.verb.value if act else str(call["name"])
    return "text"
