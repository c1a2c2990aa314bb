"""Setting a live run beside its replay: what the agent received, what it asked, and what it said and did.

A live model sets its own pace, and cuts a path into other pieces than a replay does. So streamed text is
joined, and the order between frames of different kinds does not count.
"""

from collections.abc import Iterator

from msgspec import to_builtins
from msgspec.structs import replace

from snapshot.base.jsonio import Json, JsonObject, dig, map_strings
from snapshot.cases.trace import UNRULED, Trace
from snapshot.evidence.actual import Actual
from snapshot.evidence.kinds.kind import Document, Form
from snapshot.formats import diff, frames, names, responses
from snapshot.formats.diff import Mismatch
from snapshot.formats.normalise import Normaliser
from snapshot.formats.responses import Purpose, Response
from snapshot.formats.tokens import NUMBERED
from snapshot.suite import workspace
from snapshot.suite.scenario import Scenario

_SHOWN = ("system/message", "developer/message", "user/message", "assistant/message", "tool/result")
_CALL_UPDATES = ("tool_call", "tool_call_update")


def differences(
    first: Actual, second: Actual, said: tuple[Document, Json]
) -> Iterator[tuple[str, list[Mismatch]]]:
    """Each subject with its places, those that would explain the others first. `said` is from `output`."""
    yield "tool output", list(diff.leaves(_tool_results(first), _tool_results(second)))
    yield "what the agent received", list(diff.leaves(_received(first), _received(second)))
    yield "what the agent asked", list(diff.leaves(_asked(first), _asked(second)))
    yield "what the agent said", said[0].mismatches(said[1])
    yield workspace.EXPECTED, Document(Form.WORKSPACE, first.workspace).mismatches(second.workspace)


def _unnumbered(value: Json) -> Json:
    """The numbers of ids follow the order of events."""
    return map_strings(value, lambda text, _: NUMBERED.sub(r"{{\1}}", text))


def _tool_results(actual: Actual) -> Json:
    results = [dig(data, "message", "content") for log in actual.logs for data in log.data("tool/result")]
    return _unnumbered({f"tool/result #{number}": content for number, content in enumerate(results, 1)})


def _received(actual: Actual) -> Json:
    found: JsonObject = {}
    for queue, given in responses.by_queue(actual.responses).items():
        if queue.purpose is Purpose.OTHER:
            given = sorted(given, key=lambda one: (one.request, one.events))
        found |= {queue.name(number): _whole(one) for number, one in enumerate(given, 1)}
    return _unnumbered(found)


def _whole(response: Response) -> Json:
    return to_builtins(replace(response, asked="", chunks=""))


def _asked(actual: Actual) -> Json:
    """The log shows each request, under the rules by which a replay compares it."""
    found: JsonObject = {}
    for number, role in enumerate(actual.roles):
        of = f" of child {number}" * bool(number)
        shown = (dig(e, "data", "message") or e.get("data") for e in role.log.events if e["type"] in _SHOWN)
        found |= {
            f"system prompt{of}": list(map(actual.revealed, role.prompts)),
            f"tools{of}": role.schemas,
            f"settings{of}": [dig(data, "header", "config") for data in role.log.data("request/header")],
            f"messages{of}": [{key: dig(one, key) for key in ("role", "content", "extra")} for one in shown],
        }
    found |= {"requests": actual.details.requests, "other calls": actual.details.side_calls.get(UNRULED)}
    found["messages sent"] = actual.outputs.get(names.REQUESTS)
    return _unnumbered(found)


def output(scenario: Scenario, run: Trace) -> Document:
    normaliser = Normaliser(run.logs, run.places, scenario.composition.rules, run.sessions)
    if not scenario.profile.has_steps:
        return Document(Form.VALUE, _unnumbered(map_strings(run.result, normaliser.plain())), "output")
    return Document(Form.FRAMES, _unnumbered(frames.transcript(_folded(run.frames), normaliser)))


def _folded(heard: list[JsonObject]) -> list[JsonObject]:
    """By kind, with all the text of a kind in one frame, and each tool call as its updates left it."""
    updates: dict[tuple[str, str], JsonObject] = {}
    rest: list[JsonObject] = []
    for frame in heard:
        kind, update = str(frames.update_kind(frame)), dig(frame, "params", "update")
        if kind in frames.TEXT_UPDATES and frames.said([frame], kind):
            if (kind, "") not in updates:
                text = "".join(frames.said(heard, kind))
                updates[kind, ""] = {"sessionUpdate": kind, "content": {"type": "text", "text": text}}
        elif kind in _CALL_UPDATES:
            call = "call", str(update.get("toolCallId"))
            updates[call] = {**updates.get(call, {}), **update}
        else:
            rest.append(frame)
    said = [one for one in updates.values() if dig(one, "content", "text") != ""]
    folded = [{"method": "session/update", "params": {"update": one}} for one in said]
    return sorted(folded + rest, key=lambda frame: str(frames.update_kind(frame) or frame.get("method")))
