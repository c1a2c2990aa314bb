"""Normalising what an agent wrote to stdout."""

from collections.abc import Collection

from snapshot.base import jsonio
from snapshot.base.jsonio import Json, JsonObject, dig, map_strings, replace_at
from snapshot.formats import chunks, sidecars
from snapshot.formats.log import LATEST, REPLIES
from snapshot.formats.normalise import Normaliser
from snapshot.formats.rewrite import StringRewrite, map_event
from snapshot.formats.rules import Rules, zero_fields

TEXT_UPDATES = ("agent_message_chunk", "agent_thought_chunk", "user_message_chunk")
_LISTED_AT = "result.sessions.*.updatedAt"
_TEXT = ("params", "update", "content", "text")


def update_kind(frame: Json) -> Json:
    return dig(frame, "params", "update", "sessionUpdate")


def said(frames: list[JsonObject], kind: str = "agent_message_chunk") -> list[str]:
    """The text of each update of that kind."""
    texts = (dig(frame, *_TEXT) for frame in frames if update_kind(frame) == kind)
    return [text for text in texts if isinstance(text, str)]


def speeches(frames: list[JsonObject]) -> list[str]:
    """What the agent said, with its chunks joined as far as the next tool call or response."""
    texts = [""]
    for frame in frames:
        texts[-1] += "".join(said([frame]))
        if texts[-1] and (update_kind(frame) == "tool_call" or "method" not in frame):
            texts.append("")
    return [text for text in texts if text]


def kept(frames: list[JsonObject], rules: Rules) -> list[JsonObject]:
    """The frames that a transcript has one line for."""
    raced = _cut_short(frames, rules)
    frames = [
        f for at, f in enumerate(frames) if at not in raced and update_kind(f) not in rules.omit_updates
    ]
    for at in range(1, len(frames)):
        while at and _has_overtaken(frames[at - 1], frames[at]):
            frames[at - 1], frames[at], at = frames[at], frames[at - 1], at - 1
    return _joined(frames) if rules.join_chunks else frames


def _has_overtaken(frame: JsonObject, later: JsonObject) -> bool:
    """Claude Code starts a tool before its reply has ended, and gives the call's input only at that end."""
    given = dig(later, "params", "update")
    if update_kind(later) != "tool_call_update" or "rawInput" not in given or "status" in given:
        return False
    asked, update = dig(frame, "params", "toolCall"), dig(frame, "params", "update")
    if isinstance(asked, dict):
        return all(asked.get(key) == given.get(key) for key in ("toolCallId", "rawInput"))
    is_bare = update_kind(frame) == "tool_call_update" and not {"rawInput", "status"} & update.keys()
    return is_bare and update.get("toolCallId") == given.get("toolCallId")


def _cut_short(frames: list[JsonObject], rules: Rules) -> set[int]:
    """The positions of the updates that `omitWhenCancelled` leaves out."""
    found, is_cancelled = set(), False
    for at in reversed(range(len(frames) if rules.omit_when_cancelled else 0)):
        if dig(frames[at], "method") is None:
            is_cancelled = dig(frames[at], "result", "stopReason") == "cancelled"
        elif is_cancelled and update_kind(frames[at]) in rules.omit_when_cancelled:
            found.add(at)
    return found


def map_frame(frame: JsonObject, change: StringRewrite) -> JsonObject:
    """If it holds a log event, that event's deltas are taken as one text."""
    if not _is_event(event := dig(frame, "params", "event")):
        return dict(map_strings(frame, change))
    rest = map_strings({**frame, "params": {**frame["params"], "event": None}}, change)
    return {**rest, "params": {**rest["params"], "event": map_event(event, change)}}


def transcript(frames: list[JsonObject], normaliser: Normaliser, native: bool = False) -> list[Json]:
    rules = normaliser.rules
    frames = _renumbered(kept(frames, rules))
    normaliser.identities.claim_extra(frames)
    change = normaliser.plain(native)

    def normalised(frame: JsonObject) -> Json:
        clocks = rules.clock_fields.get(str(update_kind(frame) or frame.get("method") or "response"), ())
        plain = map_strings(zero_fields(frame, (*clocks, _LISTED_AT)), change)
        return _without_usage(plain) if b"usage_update" in jsonio.encode(plain) else plain

    return [normalised(frame) for frame in frames]


def _renumbered(frames: list[JsonObject]) -> list[JsonObject]:
    """The agent's requests and its responses each count from 1."""
    requests: dict[bytes, int] = {}
    responses: dict[bytes, int] = {}

    def numbered(frame: JsonObject) -> JsonObject:
        seen = requests if "method" in frame else responses
        return {**frame, "id": seen.setdefault(jsonio.encode(frame["id"]), len(seen) + 1)}

    return [frame if frame.get("id") is None else numbered(frame) for frame in frames]


def _joined(frames: list[JsonObject]) -> list[JsonObject]:
    """Adjacent text chunks that differ in nothing but their text become one."""
    runs: list[tuple[JsonObject, list[str]]] = []
    for frame in frames:
        text = dig(frame, *_TEXT)
        if update_kind(frame) not in TEXT_UPDATES or not isinstance(text, str):
            runs.append((frame, []))
            continue
        blank = _with_text(frame, "")
        if runs and runs[-1][1] and jsonio.same(runs[-1][0], blank):
            runs[-1][1].append(text)
        else:
            runs.append((blank, [text]))
    return [_with_text(frame, "".join(texts)) if texts else frame for frame, texts in runs]


def rejoined(first: JsonObject, second: JsonObject, texts: Collection[str]) -> list[JsonObject]:
    """The two frames, or one if they are chunks of one message that add up to one of `texts`."""
    pair = [first, second]
    return _joined(pair) if len(pieces := said(pair)) == 2 and "".join(pieces) in texts else pair


def _with_text(frame: JsonObject, text: str) -> JsonObject:
    return dict(replace_at(frame, list(_TEXT), lambda _: text))


def _without_usage(value: Json) -> Json:
    if isinstance(value, list):
        return [_without_usage(member) for member in value]
    if not isinstance(value, dict):
        return value
    if value.get("sessionUpdate") == "usage_update" and type(value.get("used")) in (int, float):
        value = {**value, "used": "{{usedTokens}}"}
    return {key: _without_usage(member) for key, member in value.items()}


def _is_event(event: Json) -> bool:
    """A malformed one is compared as it came."""
    try:
        if dig(event, "type") in REPLIES and (stream := dig(event, "data", "stream")):
            chunks.check_stream(stream)
    except ValueError:
        return False
    return isinstance(dig(event, "type"), str)


def notifications(frames: list[JsonObject], normaliser: Normaliser, root: str) -> list[Json]:
    """The sdk profile's notifications, whose embedded log events are treated as a log's are."""
    feedback = any(dig(frame, "params", "event", "type") == "feedback/message-put" for frame in frames)
    change = normaliser.numbered if feedback else normaliser.plain()

    def normalised(frame: JsonObject) -> Json:
        params, event = frame.get("params"), dig(frame, "params", "event")
        if not _is_event(event):
            return {"method": frame["method"], "params": map_strings(params, change)}
        event = map_event(sidecars.hide_tools(sidecars.hide_prompt(event, LATEST), keep_names=False), change)
        event = normaliser.stored_event(event, in_child=dig(params, "sessionId") != root)
        rest = map_strings({**frame["params"], "event": None}, change)
        return {"method": frame["method"], "params": {**rest, "event": event}}

    return [normalised(frame) for frame in frames]
