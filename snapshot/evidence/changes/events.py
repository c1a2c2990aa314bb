"""What a place in a session log is about, in the words of a conversation and not of the log."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from snapshot.base import jsonio
from snapshot.base.failure import Topic
from snapshot.base.jsonio import Json, dig, objects, string, strings
from snapshot.evidence.changes import meaning, titles
from snapshot.evidence.changes.meaning import CONTEXT_TEXT, STOP_REASON, Meaning
from snapshot.formats import dialogue, diff, messages
from snapshot.formats.diff import Key, Mismatch
from snapshot.formats.digests import CONTEXT
from snapshot.formats.log import REPLIES, Log

_MESSAGES = {"assistant/message": "reply", "tool/result": "result of a tool", "user/message": "prompt"}
_HOLDERS = {
    "session": "the session's header",
    "system/message": "the system prompt",
    "request/header": "the request to the model",
    "assistant/message": "the model's reply",
    "assistant/chunk": "the model's reply",
    "assistant/attempt": "a call to the model that failed",
    "llm/retry": "a retry of a call to the model",
    "step/start": "the start of a call to the model",
    "step/end": "the end of a call to the model",
    "turn/start": "the start of a turn",
    "turn/end": "the end of a turn",
}


class Events:
    """The meanings of the places in one role's log."""

    def __init__(
        self,
        role: int,
        old: Log,
        new: Log,
        prompt_fields: Mapping[str, tuple[str, ...]],
        revealed: Callable[[str], str],
    ) -> None:
        self._role, self._prompt_fields, self._old, self._new = role, prompt_fields, old, new
        self._reworded: list[tuple[object, object]] = []
        # What is injected later may carry a result, such as a child's report or a hook's verdict.
        replies = (n for n, one in enumerate(old.records) if one["type"] in (*REPLIES, "assistant/chunk"))
        self._first_reply = next(replies, len(old.records))
        sent = revealed("\n".join(strings([one for one in new.events if one["type"] == "user/message"])))
        prompts = (part.text for part in dialogue.read(new) if isinstance(part, dialogue.Prompt))
        self._prompt_arrives = all(line in sent for line in next(prompts, "").splitlines())

    def __call__(self, place: Mismatch) -> Meaning:
        kind, keys = place.where.record, place.keys
        if call := meaning.first(place, meaning.call_of):
            is_text = place.field in ("text", "content", "")
            subject = "call" if kind == "tool/call" else "result"
            topic = Topic.RESULT if subject == "result" else Topic.CALL
            return Meaning(
                topic, subject if is_text else meaning.part(subject, place), call=call, role=self._role
            )
        if kind == "request/header" and keys:
            return meaning.of_request(place)
        if kind == "turn/end" and keys[:2] == ("data", "reason"):
            is_error = keys[2:3] == ("error",) and all(dig(one, *keys[:3]) for one in place.records)
            return meaning.of_value(place, "the error that ends the turn") if is_error else STOP_REASON
        if (
            keys[:2] == ("data", "source")
            and len({jsonio.dumps(dig(one, "data", "content")) for one in place.records}) > 1
        ):
            return meaning.told(Topic.OTHER, "A message that has changed counts as another's")._replace(
                is_vague=True
            )
        if meaning.is_prose(place) and (self._is_context(place) or self._is_prompt_field(place)):
            self._reworded.append((place.expected, place.actual))
            return CONTEXT_TEXT
        return self._of_history(place) or meaning.of_value(place, _holder(place))._replace(role=self._role)

    def _of_history(self, place: Mismatch) -> Meaning | None:
        """If the agent now sends the model something else of what came before, or no longer does."""
        if place.keys[:1] not in ((), ("surfaceOp",), ("sourceEventSeqs",), ("dropped",)) or place.is_order:
            return None
        was, now = (
            _rewritten(log, one) for log, one in zip((self._old, self._new), place.records, strict=False)
        )
        if was == now:
            return None
        return meaning.told(Topic.OTHER, now.present if now else was.past if was else "")

    def _is_context(self, place: Mismatch) -> bool:
        path = CONTEXT.get(place.where.record)
        if not path or not self._prompt_arrives:
            return False
        if place.position >= self._first_reply:  # an agent may send its opening context again
            return (place.expected, place.actual) in self._reworded
        inner = place.keys[len(path) :]
        if not _begins(place.keys, path) or inner[:1] != ("content",) or inner[2:] not in ((), ("text",)):
            return False
        is_typed = messages.is_typed(dig(place.records[0], *place.keys[: len(path)]))
        # A child's task is its first block, and the agent adds its own instructions after it.
        return not is_typed or (self._role > 0 and inner[1:2] not in ((), (0,)))

    def _is_prompt_field(self, place: Mismatch) -> bool:
        paths = self._prompt_fields.get(place.where.record, ())
        return any(_begins(place.keys, path.split(".")) for path in paths)


def _begins(keys: tuple[Key, ...], path: list[str]) -> bool:
    return len(keys) >= len(path) and all(step in ("*", key) for step, key in zip(path, keys, strict=False))


def _holder(place: Mismatch) -> str:
    kind, record = place.where.record, next(iter(objects(list(place.records))), None)
    if kind in CONTEXT:
        return (
            "the prompt that the model is sent"
            if messages.is_typed(dig(record, "data"))
            else "injected context"
        )
    if kind == "assistant/message" and dig(record, "data", "stream") == []:
        return "a reply as it is sent back to the model"
    return _HOLDERS.get(kind) or f"the log's {meaning.spoken(kind)} entry"


class _Rewrite(NamedTuple):
    present: str  # the title, if a run has begun to do it
    past: str  # and if it has stopped


def _rewritten(log: Log, event: Json) -> _Rewrite | None:
    """What this event does to the messages before it, if it takes the place of any."""
    start = dig(event, "surfaceOp", "startSeq")
    if not isinstance(start, int) or (replaced := dig(log.events, start)) is None:
        return None
    what = _MESSAGES.get(string(replaced, "type"), "message")
    if dig(replaced, "type") != dig(event, "type") or dig(event, "surfaceOp", "endSeq") != start:
        return _Rewrite(
            f"An earlier {what} is no longer sent to the model", f"An earlier {what} is sent again"
        )
    old, new = (
        dig(one, "data", "message", "content") or dig(one, "data", "content") for one in (replaced, event)
    )
    subject, places = f"An earlier {what} is sent back to the model", list(diff.leaves(old, new))
    lost = [block for place in places if place.presence == "gone" for block in objects([place.expected])]
    if lost and len(lost) == len(places):
        blank = "blank " * (string(lost[0], "type") == "text" and not string(lost[0], "text").strip())
        title = f"{subject} without its {blank}{meaning.spoken(string(lost[0], 'type'))} block"
    else:
        title = titles.of(f"{subject} in another form", places) if places else f"{subject} in another form"
    return _Rewrite(title, f"An earlier {what} is now sent back to the model as it was")
