"""The ways in which the provider, the model, the user and the process can disturb a turn."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from snapshot.base import jsonio
from snapshot.base.jsonio import JsonObject
from snapshot.commands.explore import draft
from snapshot.commands.explore.point import Point, Spelled, Varied
from snapshot.commands.explore.stories import OPENING
from snapshot.formats import chunks, tokens
from snapshot.suite.steps import PENDING, Op
from snapshot.suite.verbs import Verb

Vary: TypeAlias = Callable[[Point], Iterator[Varied]]

_WORDS = "Let me think about where to begin with this"
_THOUGHT = "There is something to think about."
_DROPPED = {"code": "TRANSPORT", "message": "The connection was lost."}
_CLOSED = {"code": "STREAM_CLOSED", "message": "The stream ended early."}
# It lasts longer than any wait for its end, and does no harm if it is left running.
_SLOW = {"shell": "echo started; sleep 45; echo ended"}
_LATER = {"write": {"path": "later.txt", "content": "Too late.\n"}}  # a command might be killed as it starts


def first(reply: JsonObject) -> Vary:
    return lambda point: iter([point.before(reply)])


def status(code: int, message: str, **more: JsonObject) -> JsonObject:
    return {"error": {"status": code, "message": message, **more}}


def refusal(point: Point) -> Iterator[Varied]:
    yield point.ending(status(400, "The request was not valid."))


def overflow(point: Point) -> Iterator[Varied]:
    """The text does for a summary too."""
    yield point.ending(
        {"error": chunks.OVERFLOW}, {"text": "So far, the user has asked for some small things."}
    )


def _half_a_text(point: Point) -> JsonObject:
    return {"text": _WORDS[: point.random.randrange(len(_WORDS) // 2, len(_WORDS))].strip()}


def dropped(point: Point) -> Iterator[Varied]:
    yield point.before({"error": _DROPPED | {"code": "NO_RESPONSE"}})
    yield point.before({**_half_a_text(point), "error": _DROPPED})._replace(label="in-text")


def cut_text(point: Point) -> Iterator[Varied]:
    yield point.before({**_half_a_text(point), "error": _CLOSED})


def _with_last(spelled: Spelled, text: str) -> Spelled:
    """A model orders arguments as it likes. With this one last, a cut call lacks none of the others."""
    fields = jsonio.object_in(spelled.text) if spelled.key == "arguments" else None
    ordered = sorted((fields or {}).items(), key=lambda field: text in jsonio.dumps(field[1]))
    return spelled._replace(text=jsonio.dumps(dict(ordered))) if fields else spelled


def _half_a_call(point: Point) -> JsonObject:
    """The last call is cut just short of the end of what it does, so that running it would show."""
    spelled = point.spelled(last := len(point.calls) - 1)
    act = dict(point.acts()).get(last)
    said = (act.new or act.command or act.path).strip().splitlines()[-1:] if act else []
    forms = [form for line in said for form in (jsonio.dumps(line)[1:-1], line) if form in spelled.text]
    spelled = _with_last(spelled, forms[0]) if forms else spelled
    is_found = forms and forms[0] in spelled.text
    end = spelled.text.rindex(forms[0]) + len(forms[0]) if is_found else len(spelled.text.rstrip('"]} '))
    end = max(end - point.random.randint(1, 3), 1)
    if token := tokens.around(spelled.text, end):
        end = spelled.text.rindex(token, 0, end + len(token) - 1)
    return point.copy_with([*point.calls[:last], spelled.saying(spelled.text[:end].rstrip("\\"))])


def cut_arguments(point: Point) -> Iterator[Varied]:
    for label, error in (("closed", _CLOSED), ("dropped", _DROPPED)) if point.calls else ():
        yield point.before({**_half_a_call(point), "error": error})._replace(label=label)


def token_limit(point: Point) -> Iterator[Varied]:
    if point.calls:
        yield point.before({**_half_a_call(point), "finish": "max-tokens"})


def blank(point: Point) -> Iterator[Varied]:
    yield point.before({"text": "\n\n"})
    if point.calls:
        yield point.instead({"reasoning": _THOUGHT, "text": ""} | point.reply | {"text": "\n\n"})._replace(
            label="call"
        )


def unknown_tool(point: Point) -> Iterator[Varied]:
    call = {"tool": "consult_oracle", "arguments": {"question": "What next?"}}
    others = point.calls if point.calls[1:] else []
    yield point.before(point.copy_with([*others[:1], call, *others[1:]]))


def bad_arguments(point: Point) -> Iterator[Varied]:
    if not point.calls:
        return
    index = len(point.calls) // 2
    spelled = point.spelled(index)
    for label, text in (("not-json", "{oops: [unquoted}"), ("missing", "{}")):
        calls = [*point.calls[:index], spelled.saying(text), *point.calls[index + 1 :]]
        yield point.before(point.copy_with(calls))._replace(label=label)


def answer(kind: str) -> Vary:
    def vary(point: Point) -> Iterator[Varied]:
        for index, call in enumerate(point.calls):
            # An agent may name no call in its request, so the earlier ones must have their answers ready.
            earlier = [{"answer": "allow_once", **one} for one in point.calls[:index]]
            reply = draft.with_calls(
                point.reply, [*earlier, call | {"answer": kind}, *point.calls[index + 1 :]]
            )
            varied = point.ending(reply) if kind == PENDING else point.instead(reply)
            yield varied._replace(call=index, answer=kind)

    return vary


def rejection(kind: str) -> Vary:
    """Then the model makes the same call again, in a turn of its own, since a rejection may end one."""

    def vary(point: Point) -> Iterator[Varied]:
        for varied in answer(kind)(point):
            again, end = point.copy_with([point.calls[varied.call or 0]]), len(varied.draft.entries)
            turn: list[JsonObject] = [{"prompt": "Try that again."}, again, {"text": "I have tried again."}]
            yield varied._replace(draft=varied.draft.spliced(end, end, *turn))

    return vary


def cancel_text(point: Point) -> Iterator[Varied]:
    yield point.ending({**_half_a_text(point), "hang": True})


def cancel_arguments(point: Point) -> Iterator[Varied]:
    if point.calls:
        yield point.ending({**_half_a_call(point), "hang": True})


def _at_command(point: Point, has_more: bool) -> Iterator[Varied]:
    prompt = point.story.draft.entries[point.turn.start]["prompt"]
    for index in (n for n, act in point.acts() if act.verb is Verb.SHELL and isinstance(prompt, str)):
        later = [*point.calls[index:], *[_LATER] * (Verb.WRITE in point.story.composition.tools)]
        calls = [*point.calls[:index], _SLOW, *(later if has_more else ())]
        varied = point.ending(draft.with_calls(point.reply, calls))
        step = {"op": Op.PROMPT_AND_CANCEL.value, "text": prompt, "waitForCommand": True}
        told = varied.draft.spliced(point.turn.start, point.turn.start + 1, {"step": step})
        yield varied._replace(draft=told, call=index, has_command=True)


def cancel_command(point: Point) -> Iterator[Varied]:
    return _at_command(point, has_more=False)


def cancel_parallel(point: Point) -> Iterator[Varied]:
    return _at_command(point, has_more=True)


def after_the_turn(point: Point) -> Iterator[Varied]:
    if not any(point.at < at < point.turn.stop for at in point.story.draft.replies):
        yield Varied(point.so_far, point.at)


def killed(vary: Vary) -> Vary:
    """A kill takes the place of the cancel. A session that is worth opening again has a finished turn."""

    def with_kill(point: Point) -> Iterator[Varied]:
        is_first = not any(map(draft.is_prompt, point.story.draft.entries[: point.turn.start]))
        opening = OPENING if is_first and vary is not after_the_turn else []
        for varied in vary(point):
            told = varied.draft.spliced(point.turn.start, point.turn.start, *opening)
            for label, op in (("load", Op.LOAD_SESSION), ("resume", Op.RESUME_SESSION)):
                end = len(told.entries)
                whole = told.spliced(end, end, {"step": Op.KILL.value}, {"step": op.value})
                yield varied._replace(draft=whole, reply=varied.reply + len(opening), label=label, reopens=op)

    return with_kill
