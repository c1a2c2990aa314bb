"""The rules of ACP about the terminals that a client runs for its agent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from snapshot.base.jsonio import Json, dig, dumps, objects
from snapshot.cases.trace import Trace
from snapshot.checks.acp.traffic import LOAD, PROMPT, RESUME, Message, quoted
from snapshot.rulebook import acp as rules
from snapshot.rulebook.rule import Breach

_CREATE, _RELEASE = "terminal/create", "terminal/release"
_ENDS = ("terminal/wait_for_exit", "terminal/kill")
_USES = ("terminal/output", *_ENDS, _RELEASE)


@dataclass
class _Terminal:
    session: str
    command: Json
    has_ended: bool = False  # as the agent has been told
    is_spent: bool = False  # a turn has ended since then, and the agent has asked no more about it
    is_shown: bool = False  # in a tool call
    is_released: bool = False


def breaches(messages: Sequence[Message], trace: Trace) -> Iterator[Breach]:
    terminals: dict[str, _Terminal] = {}
    closed, reopened = set(), set()
    for message in messages:
        if message.answers(PROMPT):
            for one in terminals.values():
                one.is_spent |= one.has_ended and one.session == message.session
        elif message.asks("initialize"):  # an agent that was killed could release nothing
            for one in terminals.values():
                one.is_released = True
        elif message.answers("session/close"):
            closed.add(message.session)
        elif message.asks(LOAD, RESUME):
            reopened.add(message.session)
        elif not message.is_from_agent:
            _note_answer(message, terminals)
        elif message.method in _USES:
            yield from _use(message, terminals)
        elif message.session not in reopened:  # a history may name the terminals of an earlier client
            yield from _show(message, terminals)
    # In a run that failed, the agent may not have come to it.
    for one in (one for one in terminals.values() if trace.reached_end and not one.is_released):
        # A command in the background may still be needed, and a kept process may have more to say.
        is_sure = one.is_spent and (trace.exit_status is not None or one.session in closed)
        detail = f"the terminal that ran {quoted(one.command)} was never released"
        yield Breach(rules.TERMINAL_RELEASED, _CREATE, detail, is_doubtful=not is_sure)


def _note_answer(message: Message, terminals: dict[str, _Terminal]) -> None:
    if message.result is None:
        return
    if message.method == _CREATE:
        made = _Terminal(message.session, dig(message.params, "command"))
        terminals[dumps(dig(message.result, "terminalId"))] = made
    elif terminal := terminals.get(dumps(dig(message.params, "terminalId"))):
        terminal.has_ended |= message.method in _ENDS or dig(message.result, "exitStatus") is not None


def _use(message: Message, terminals: dict[str, _Terminal]) -> Iterator[Breach]:
    name = dig(message.params, "terminalId")
    terminal = terminals.get(dumps(name))
    if terminal is None:
        if name is not None:
            yield _unknown(message, f"{_CREATE} did not return")
    elif message.method == _RELEASE:
        terminal.is_released = True
    elif terminal.is_released:
        yield _unknown(message, "was released before")
    else:
        terminal.is_spent = False


def _show(message: Message, terminals: dict[str, _Terminal]) -> Iterator[Breach]:
    for content in objects(dig(message.tool_call, "content")):
        if content.get("type") != "terminal" or (name := content.get("terminalId")) is None:
            continue
        terminal = terminals.get(dumps(name))
        if terminal is None:
            yield _unknown(message, f"{_CREATE} did not return")
        elif terminal.is_released and not terminal.is_shown:
            yield _unknown(message, "was released before")
        else:
            terminal.is_shown = True


def _unknown(message: Message, why: str) -> Breach:
    return Breach(rules.TERMINAL_KNOWN, message.name, f"{message.name} names a terminal that {why}")
