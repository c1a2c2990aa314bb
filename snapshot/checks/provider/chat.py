"""The rules of OpenAI Chat Completions, and DeepSeek's additions to them."""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from snapshot.base.jsonio import Json, JsonObject, objects
from snapshot.checks.provider import images, schemas
from snapshot.checks.provider.fault import Fault, named, unanswered
from snapshot.checks.provider.models import release
from snapshot.checks.provider.reading import Request, as_object, child, listed, placed, text
from snapshot.checks.provider.schemas import Tool
from snapshot.checks.provider.served import Served
from snapshot.checks.provider.surrogates import Surrogates
from snapshot.checks.provider.threads import Once, Thread, Threads
from snapshot.rulebook import provider as rules

_NAME = "[a-zA-Z0-9_-]{1,64}"
_MOST_TOOLS = 128
_LONGEST_ID = 40
_LARGEST_IMAGE = 20 * images.MEGABYTE
_PROMPT: JsonObject = {"role": "system"}


class _Reasoning(Enum):
    """Whether a request must send reasoning back."""

    FREE = auto()
    PERHAPS_DEMANDED = auto()
    DEMANDED = auto()


class _Scope(NamedTuple):
    reasoning: _Reasoning
    may_skip_media: bool  # from GPT-5, an image in a result is reported to be ignored and not refused


class Chat:
    def __init__(self, served: Served) -> None:
        self._served = served
        self._surrogates = Surrogates(served)
        self._threads = Threads(Thread)
        self._once = Once()

    def faults(self, request: Request) -> Iterator[Fault]:
        body, messages = request.body, listed(request.body, "messages")
        scope = _Scope(_reasoning(request), release(request.model).is_from(gpt=(5, 0)))
        if self._once.is_new(body.get("tools")) | self._once.is_new(body.get("functions")):
            yield from _tools(body)
        yield from self._surrogates.outside_messages(body)
        # A prompt that changes with each request must not make the rest of the history new.
        if messages and text(messages[0], "role") in ("system", "developer"):
            if self._once.is_new(messages[0]):
                yield from self._message("messages[0]", messages[0], scope)
            messages = [_PROMPT, *messages[1:]]
        thread = self._threads.follow(messages, scope)
        for n in thread.new:
            yield from self._message(f"messages[{n}]", as_object(messages[n]), scope)
        yield from _pairs(messages, thread.start)

    def _message(self, where: str, message: JsonObject, scope: _Scope) -> Iterator[Fault]:
        role = text(message, "role")
        yield from self._surrogates.in_message(where, message)
        if role == "assistant":
            yield from self._assistant(where, message)
            yield from self._reasoning_returned(where, message, scope.reasoning)
        for at, part in placed(message, "content", where):
            kind = text(part, "type")
            if role == "tool" and kind != "text":
                fact = f"a tool's result has a part of the type {named(kind)}"
                yield Fault(rules.RESULT_TEXT_ONLY, at, fact, kind, scope.may_skip_media)
            if kind == "image_url":
                yield from _image(at, text(child(part, kind), "url") or text(part, kind))

    def _assistant(self, where: str, message: JsonObject) -> Iterator[Fault]:
        if message.get("tool_calls") == []:
            yield Fault(rules.CALLS_NOT_EMPTY, where, "tool_calls is an empty list")
        said = (message.get(key) for key in ("tool_calls", "function_call", "audio", "refusal"))
        if message.get("content") is None and not any(said):
            fact = "the assistant's message has neither content nor calls"
            yield Fault(rules.MESSAGE_NOT_EMPTY, where, fact, "assistant")
        for call in objects(message.get("tool_calls")):
            if len(call_id := text(call, "id")) > _LONGEST_ID and call_id not in self._served.call_ids:
                fact = f"the id {named(call_id)} has {len(call_id)} characters, over {_LONGEST_ID}"
                yield Fault(rules.CALL_ID_FORMAT, where, fact)

    def _reasoning_returned(self, where: str, message: JsonObject, demand: _Reasoning) -> Iterator[Fault]:
        if demand is _Reasoning.FREE or text(message, "reasoning_content"):
            return
        for call in objects(message.get("tool_calls"))[:1]:
            reply = self._served.with_call(text(call, "id"))
            # A raw block is served under `reasoning`, which is not DeepSeek's field.
            if reply and any(one.get("text") and not one.get("raw") for one in reply.of_type("reasoning")):
                fact = (
                    f"the message lacks the reasoning_content of the reply to request {reply.request.number}"
                )
                is_doubtful = demand is _Reasoning.PERHAPS_DEMANDED or message.get("reasoning_content") == ""
                yield Fault(rules.REASONING_RETURNED, where, fact, is_doubtful=is_doubtful)


def _reasoning(request: Request) -> _Reasoning:
    """DeepSeek's models think unless told not to, but for `deepseek-chat`. Others have copied its switch."""
    switch = text(child(request.body, "thinking"), "type")
    is_deepseek = "deepseek" in request.model
    is_default = is_deepseek and "deepseek-chat" not in request.model
    is_off = switch == "disabled" or request.body.get("reasoning_effort") == "none"
    if is_off or not (switch == "enabled" or is_default):
        return _Reasoning.FREE
    return _Reasoning.DEMANDED if is_deepseek and request.body.get("tools") else _Reasoning.PERHAPS_DEMANDED


def _image(where: str, url: str) -> Iterator[Fault]:
    yield from images.for_openai(where, url)
    if len(url) * 3 // 4 > _LARGEST_IMAGE:
        yield Fault(rules.IMAGE_TYPE, where, "the image is larger than 20 MB", is_doubtful=True)


def _pairs(messages: list[Json], start: int) -> Iterator[Fault]:
    """Each message with the run of results after it, from the last such run that may have changed."""
    n = max(start - 1, 0)
    while n and text(messages[n], "role") == "tool":
        n -= 1
    while n < len(messages):
        at, role = n, text(messages[n], "role")
        made = objects(listed(messages[n], "tool_calls")) if role == "assistant" else []
        calls = {text(call, "id"): call for call in made}
        answered: Counter[str] = Counter()
        n += role != "tool"
        while n < len(messages) and text(messages[n], "role") == "tool":
            call_id = text(messages[n], "tool_call_id")
            answered[call_id] += 1
            if call_id not in calls:
                fact = f"the result for {named(call_id)} does not follow a message with that call"
                yield Fault(rules.RESULT_HAS_CALL, f"messages[{n}]", fact)
            elif answered[call_id] > len(made) - len(calls) + 1:  # a model may repeat an id itself
                fact = f"the call {named(call_id)} already has a result"
                yield Fault(rules.RESULT_UNIQUE, f"messages[{n}]", fact)
            n += 1
        for call_id, call in calls.items():
            if call_id not in answered:
                fact = unanswered(call_id, text(call.get("function") or call.get("custom"), "name"))
                yield Fault(rules.CALL_HAS_RESULT, f"messages[{at}]", f"{fact} directly after it")


def _tools(body: JsonObject) -> Iterator[Fault]:
    yield from schemas.count(len(listed(body, "tools")), _MOST_TOOLS)
    for where, tool in placed(body, "tools"):
        kind = text(tool, "type") or "function"
        if kind == "function":
            yield from _function(where, child(tool, kind))
        elif kind == "custom":
            yield from schemas.name_format(Tool(where, text(child(tool, kind), "name")), _NAME)
    for where, declared in placed(body, "functions"):
        yield from _function(where, declared)


def _function(where: str, declared: JsonObject) -> Iterator[Fault]:
    tool, root = Tool(where, text(declared, "name")), declared.get("parameters")
    yield from schemas.name_format(tool, _NAME)
    if root is not None and text(root, "type") != "object":
        # No report shows that `{}`, which many send for a tool with no parameters, is refused.
        yield schemas.not_an_object(tool, root, is_doubtful=root == {})
    yield from schemas.root_keywords(tool, root, (*schemas.COMBINATORS, "enum", "not"))
    yield from schemas.for_openai(tool, declared)
