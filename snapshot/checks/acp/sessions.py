"""The rules of ACP about a session: its id, the ids of its tool calls, and its history."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from snapshot.base.jsonio import dig, dumps, objects
from snapshot.base.text import counted
from snapshot.checks.acp.traffic import LOAD, PROMPT, RESUME, TOOL_UPDATES, Message, quoted
from snapshot.formats.acp import CALL_ENDS
from snapshot.formats.frames import said
from snapshot.formats.messages import texts
from snapshot.rulebook import acp as rules
from snapshot.rulebook.rule import Breach

_NEW = "session/new"
_USER, _AGENT = "user_message_chunk", "agent_message_chunk"


def breaches(messages: Sequence[Message]) -> Iterator[Breach]:
    yield from _session_ids(messages)
    by_session = defaultdict(list)
    for message in messages:
        by_session[message.session].append(message)
    for its_own in by_session.values():
        yield from _tool_call_ids(its_own)
        yield from _replays(its_own)


def _session_ids(messages: Sequence[Message]) -> Iterator[Breach]:
    # An update may overtake the response that gives its session, so these are known from the start.
    answers = [one for one in messages if one.answers(_NEW)]
    opened = [dumps(id) for one in answers if (id := dig(one.result, "sessionId")) is not None]
    for number, session in enumerate(opened, 1):
        if (first := opened.index(session) + 1) < number:
            yield Breach(rules.SESSION_ID_UNIQUE, _NEW, f"session {number} has the id of session {first}")
    is_opening = len(answers) < sum(one.asks(_NEW) for one in messages)  # as when the run failed there
    known = {*opened, "null"}
    for message in messages:
        if not message.is_from_agent or message.is_response or message.method.startswith("_"):
            continue
        if message.session not in known and not is_opening:
            detail = f"{message.name} names a session that the client was not told of"
            yield Breach(rules.SESSION_KNOWN, message.name, detail)
        if message.kind == "subagent_update":
            known.add(child := dumps(dig(message.update, "sessionId")))
            if child in opened:
                detail = f"a child has the id of session {opened.index(child) + 1}"
                yield Breach(rules.SESSION_ID_UNIQUE, message.kind, detail)


def _tool_call_ids(messages: Sequence[Message]) -> Iterator[Breach]:
    has_ended: dict[str, bool] = {}  # by the id of each call that was announced
    for message in messages:
        if message.asks(LOAD, RESUME):  # a history that is told again repeats its ids
            has_ended.clear()
        if message.kind not in TOOL_UPDATES or not isinstance(call := dig(message.update, "toolCallId"), str):
            continue
        ends = dig(message.update, "status") in CALL_ENDS
        if message.kind == "tool_call":
            if call in has_ended:
                # Until it has ended, this may be the same call, which the protocol does not forbid.
                detail = f"a second tool_call has the id {quoted(call)}"
                yield Breach(rules.TOOL_CALL_ID_UNIQUE, message.kind, detail, is_doubtful=not has_ended[call])
            has_ended[call] = ends
        elif ends and call in has_ended:
            has_ended[call] = True


@dataclass
class _History:
    """The turns of a session that any agent would have kept."""

    prompts: list[str] = field(default_factory=list)
    answers: list[str] = field(default_factory=list)

    def add(self, end: Message, updates: Sequence[Message]) -> None:
        prompt = "".join(texts(objects(dig(end.params, "prompt")))).strip()
        answer = _spoken(updates, _AGENT)
        if prompt.startswith("/"):  # a command, which may clear or shorten the conversation
            self.prompts, self.answers = [], []
        elif prompt and answer and dig(end.result, "stopReason") == "end_turn":
            self.prompts.append(prompt)
            self.answers.append(answer)

    def is_repeated_in(self, updates: Sequence[Message]) -> bool:
        """An update that only comes late says something new."""
        user, agent = _spoken(updates, _USER), _spoken(updates, _AGENT)
        return any(one in user for one in self.prompts) or any(one in agent for one in self.answers)


def _spoken(updates: Sequence[Message], kind: str) -> str:
    return "".join(said([one.frame for one in updates], kind)).strip()


def _replays(messages: Sequence[Message]) -> Iterator[Breach]:
    history, is_still_loading = _History(), False
    updates: list[Message] = []  # since the latest request
    for message in messages:
        if message.kind:
            updates.append(message)
        elif message.asks(PROMPT, LOAD, RESUME):
            updates = []
        elif message.answers(PROMPT):
            history.add(message, updates)
        elif message.answers("session/delete"):
            history = _History()
        elif message.answers(LOAD) and "result" in message.frame:
            # Turns are counted and not compared, since an agent may store other words than it showed.
            speakers = [one.kind for one in updates if one.kind in (_USER, _AGENT)]
            replayed = sum(pair == (_USER, _AGENT) for pair in pairwise(speakers))
            if replayed < len(history.prompts):
                is_still_loading = True
                yield Breach(rules.LOAD_REPLAYS, LOAD, _shortfall(speakers, replayed, len(history.prompts)))
        elif message.answers(RESUME) and not is_still_loading and history.is_repeated_in(updates):
            yield Breach(
                rules.RESUME_NO_REPLAY, RESUME, f"the agent replayed a turn before it answered {RESUME}"
            )


def _shortfall(speakers: Sequence[str], replayed: int, turns: int) -> str:
    if not speakers:
        what = "no message"
    elif _USER not in speakers or _AGENT not in speakers:
        what = f"no message of the {'agent' if _USER in speakers else 'user'}"
    else:
        what = f"only {counted(replayed, 'whole turn')}"
    return f"the agent had replayed {what} when it answered {LOAD} for a session of {counted(turns, 'turn')}"
