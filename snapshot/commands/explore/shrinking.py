"""Making a scenario smaller, a part at a time, for as long as it shows the same finding."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace

from snapshot.base import jsonio
from snapshot.commands.explore import draft
from snapshot.commands.explore.draft import Draft

_MOST_TRIES = 30  # each is a run of the agent


def shrink(whole: Draft, is_valid: Callable[[Draft], bool]) -> Generator[Draft, bool, Draft]:
    """Yields each candidate, and is sent whether it shows the finding."""
    tries = 0
    for cuts in (_without_turns, _without_entries, _without_calls, _without_words, _without_files):
        kept = 0  # the cuts that have failed, which come before the untried ones
        while tries < _MOST_TRIES and (rest := list(cuts(whole))[kept:]):
            is_tried = is_valid(rest[0])
            tries += is_tried
            if is_tried and (yield rest[0]):
                whole = rest[0]
            else:
                kept += 1
    return whole


def _without_turns(whole: Draft) -> Iterator[Draft]:
    """All but the last two first, which is where a long recording's variant has its mishap."""
    turns = [whole.turn(at) for at, entry in enumerate(whole.entries) if draft.is_prompt(entry)]
    if len(turns) > 3:
        yield whole.spliced(turns[0].start, turns[-2].start)
    for turn in turns if turns[1:] else ():
        yield whole.spliced(turn.start, turn.stop)


def _without_entries(whole: Draft) -> Iterator[Draft]:
    """Steps in a row go together, since a kill alone would leave no session to prompt."""
    entries = whole.entries
    is_step = ["step" in entry and not draft.is_prompt(entry) for entry in entries] + [False]
    for at, entry in enumerate(entries):
        if is_step[at] and not is_step[at - 1]:
            yield whole.spliced(at, is_step.index(False, at))
        elif not (is_step[at] or draft.is_prompt(entry) or _only_ends_its_turn(whole, at)):
            yield whole.spliced(at, at + 1)


def _only_ends_its_turn(whole: Draft, at: int) -> bool:
    """Without it the model would say other words, and the script would be harder to follow."""
    return list(whole.entries[at]) == ["text"] and at + 1 == whole.turn(at).stop


def _without_calls(whole: Draft) -> Iterator[Draft]:
    for at in whole.replies:
        reply, calls = whole.entries[at], draft.calls_of(whole.entries[at])
        for index in range(len(calls)) if calls[1:] else ():
            yield whole.spliced(at, at + 1, draft.with_calls(reply, calls[:index] + calls[index + 1 :]))


def _without_words(whole: Draft) -> Iterator[Draft]:
    for at in whole.replies:
        reply = whole.entries[at]
        parts = [key for key in ("reasoning", "text") if key in reply]
        for key in parts if draft.calls_of(reply) else parts[:-1]:
            yield whole.spliced(at, at + 1, {name: one for name, one in reply.items() if name != key})


def _without_files(whole: Draft) -> Iterator[Draft]:
    said = "\n".join(jsonio.strings(list(whole.entries)))
    named = [one for one in whole.seed.entries if one.path.rpartition("/")[2] in said]
    if len(named) < len(whole.seed.entries):
        yield replace(whole, seed=whole.seed._replace(entries=named))
