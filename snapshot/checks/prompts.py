"""A run, prompt by prompt: what the model replied, what the user was told, and how the turn ended."""

from dataclasses import dataclass, field

from snapshot.base.jsonio import Json, JsonObject, dig, dumps
from snapshot.base.text import clip
from snapshot.cases.case import Case
from snapshot.cases.trace import ServedReply, Trace
from snapshot.formats import chunks, frames, messages
from snapshot.formats.acp import Sender
from snapshot.formats.script import ScriptEntry


@dataclass
class Turn:
    number: int
    prompt: str
    request: Json = None  # its id
    replies: list[ServedReply] = field(default_factory=list)  # to the parent
    frames: list[JsonObject] = field(default_factory=list)  # the agent's, up to the next prompt or kill
    printed: str = ""  # by a headless agent
    response: JsonObject = field(default_factory=dict)
    has_response: bool = False
    ended_well: bool = False
    is_cancelled: bool = False
    is_refused: bool = False  # whether a request for permission got anything but an allow
    is_killed: bool = False  # during it, or after it

    def __str__(self) -> str:
        return f"prompt {self.number}, {dumps(clip(self.prompt, 80))}"

    @property
    def said(self) -> str:
        return self.printed + "".join(frames.said(self.frames))

    @property
    def was_cut_off(self) -> bool:
        return self.is_killed and not self.has_response


def words_of(reply: ScriptEntry) -> str:
    return "".join(messages.texts(list(chunks.blocks(reply.chunks).values()))).strip()


def turns(case: Case, trace: Trace) -> list[Turn]:
    if isinstance(trace.result, dict) and case.scenario.profile.takes_task:
        prompt, is_well = next(iter(trace.prompts), ""), trace.result["exitStatus"] == 0
        found = [Turn(1, prompt, printed=trace.result["stdout"], has_response=True, ended_well=is_well)]
    else:
        found = _of_traffic(trace)
    for reply in (one for one in trace.served if one.role == 0 and 0 < one.prompts <= len(found)):
        found[reply.prompts - 1].replies.append(reply)
    return found


def _of_traffic(trace: Trace) -> list[Turn]:
    found: list[Turn] = []
    answers = iter(trace.permissions)
    for sender, frame in trace.traffic:
        method, turn = frame.get("method"), found[-1] if found else Turn(0, "")
        if sender is not Sender.AGENT:
            if method == "session/prompt":
                prompt = "\n".join(messages.texts(dig(frame, "params", "prompt")))
                found.append(Turn(len(found) + 1, prompt, frame.get("id")))
            turn.is_cancelled |= method == "session/cancel"
            turn.is_killed |= method == "initialize"
        elif method is None and frame.get("id") == turn.request:
            turn.response, turn.has_response = frame, True
            turn.ended_well = dig(frame, "result", "stopReason") == "end_turn"
        elif not turn.is_killed:
            turn.frames.append(frame)
        if method == "session/request_permission" and (asked := next(answers, None)):
            turn.is_refused |= not asked.answer.startswith("allow")
    return found
