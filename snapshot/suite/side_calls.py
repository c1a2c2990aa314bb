"""The `sideCalls` rules that answer, or would answer, a call which the script did not expect."""

import re
from itertools import count

from msgspec import structs

from snapshot.base.jsonio import dig, dumps, strings
from snapshot.formats.model_request import ModelRequest
from snapshot.suite.composition import Composition, SideCall

_CANNED = "reply: A canned answer"
_COUNTS = (
    SideCall("count-tokens", path="/(count|input)_tokens$", reply='{"input_tokens": 100}'),
    SideCall("count-tokens", path=":countTokens$", reply='{"totalTokens": 100}'),
)

_VARYING = re.compile(r"\n|(?<!\S)\S*[/\\\d]\S*")


def with_token_counts(composition: Composition) -> Composition:
    """For a script, whose provider would answer these. Agents ask about an image, or about a long result."""
    return structs.replace(composition, side_calls=(*composition.side_calls, *_COUNTS))


def _literal(text: str, whole: bool = False) -> str:
    """A YAML string holding a pattern for `text`."""
    escaped = "".join(f"\\{c}" if c in r"\.^$*+?{}[]|()" else c for c in text)
    return dumps(f"^{escaped}$" if whole else escaped)


def _telling(text: str, other: str) -> str:
    """The first words of `text` that `other` lacks. Paths and numbers are left out, since they vary."""
    pieces = (" ".join(piece.split(" ")[:8]).strip()[:60] for piece in _VARYING.split(text))
    return next((piece for piece in pieces if len(piece) > 3 and piece not in other), "")


def suggestion(composition: Composition, when: str, answer: str) -> str:
    taken = {rule.name for rule in composition.side_calls}
    name = next(name for name in (f"extra{n if n > 1 else ''}" for n in count(1)) if name not in taken)
    return (
        "If it is a side call, such as a title, add this to suite.yml:\n"
        f"  compositions:\n    {composition.name}:\n      sideCalls:\n        {name}:\n"
        f"          when: {{{when}}}\n          {answer}"
    )


def path_rule(composition: Composition, path: str) -> str:
    return suggestion(composition, f"path: {_literal(path, whole=True)}", "status: 404")


def _unlike(request: ModelRequest, main: ModelRequest) -> str:
    """A `when` condition that holds for `request` and not for `main`, if their headers give one."""
    if request.model != main.model:
        return f"model: {_literal(request.model, whole=True)}"
    if words := _telling(request.system or "", main.system or ""):
        return f"system: {_literal(words)}"
    return "tools: false" if main.tools and not request.tools else ""


def _odd_one_out(seen: list[ModelRequest], typed: list[str]) -> tuple[int, str] | None:
    """The call that looks least like the conversation, and a `when` condition that picks it out."""
    main = max(seen, key=lambda one: (len(one.tools), len(one.messages)))
    for number, call in enumerate(seen, 1):
        # The model or the prompt may change in mid-conversation.
        is_a_turn = call.tools and any(t in one for one in strings(call.messages) for t in typed)
        if not is_a_turn and (when := _unlike(call, main)):
            return number, when
    return None


def _opening(call: ModelRequest) -> str:
    # The earlier messages are the conversation's, whose calls the rule must not answer.
    return _telling(call.last_message, "\n".join(strings(call.messages[:-1])))


def by_last_message(call: ModelRequest) -> str:
    words = _opening(call)
    return f"lastMessage: {_literal(words or call.last_message, whole=not words)}"


def rule_for(composition: Composition, call: ModelRequest, main: ModelRequest) -> str:
    """The lines that answer `call`, and not the conversation that `main` belongs to."""
    return suggestion(composition, _unlike(call, main) or by_last_message(call), _CANNED)


def why_one_more(composition: Composition, seen: list[ModelRequest], typed: list[str], is_first: bool) -> str:
    """A hint for when the last of a session's calls found its script used up.

    No rule is offered that would answer one of the `typed` prompts. `is_first` says that the call is the
    first since a prompt.
    """
    last = seen[-1]
    if odd := _odd_one_out(seen, typed):
        return f"Call #{odd[0]} is unlike the others. {suggestion(composition, odd[1], _CANNED)}"
    if is_first:
        return "The call carries the user's prompt, so the script needs a reply to that."
    if any(call == last for call in seen[:-1]):
        return (
            "The call repeats an earlier one. If it is a retry, the script needs an entry for each attempt."
        )
    if dig(last.messages, -1, "role") == "tool":
        return "The call carries a tool's result, so the script needs a reply after that tool call."
    if any((_opening(last) or last.last_message) in text for text in typed):
        return "The call ends with the user's prompt, so the script needs one more reply to that."
    return suggestion(composition, by_last_message(last), _CANNED)
