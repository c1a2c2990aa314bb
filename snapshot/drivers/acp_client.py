"""The client's half of ACP: it keeps every frame, and answers the agent's requests."""

import asyncio
from collections import deque

from snapshot.agent.process import AgentProcess
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, JsonObject, dig, objects
from snapshot.drivers.conversation import Conversation, Phase
from snapshot.drivers.rpc import Peer
from snapshot.drivers.services import Refusal, Services

_CANCELLED = {"outcome": {"outcome": "cancelled"}}
_TURN_ENDS: dict[str, JsonObject] = {
    "end_turn": {"kind": "completed"},
    "cancelled": {"kind": "aborted", "reason": {"kind": "user"}},
    "max_tokens": {"kind": "max-tokens"},
}


class Client:
    def __init__(self, talk: Conversation, process: AgentProcess, answers: tuple[str, ...]) -> None:
        self.talk = talk
        self.peer = Peer(process, self._receive)
        self.answers = deque(answers)
        self.problem: Exception | None = None  # raised once the current step has finished
        capabilities = talk.scenario.composition.client_capabilities
        self._services = Services(capabilities, talk.agent.launcher)
        self._serving: set[asyncio.Task[None]] = set()

    @property
    def session(self) -> JsonObject:
        return {"sessionId": self.talk.sessions[-1]}

    def prompt(self, blocks: list[JsonObject]) -> asyncio.Future[JsonObject]:
        """Send a prompt. The turn ends at its response, and nowhere else."""
        self.talk.phase = Phase.PROMPTED
        self.talk.events.prompt(blocks)
        if self.talk.wire:
            self.talk.wire.start_turn(self.talk.sessions[-1], blocks)
        response = self.peer.request("session/prompt", {**self.session, "prompt": blocks})
        response.add_done_callback(self._turn_ended)
        return response

    def _turn_ended(self, future: asyncio.Future[JsonObject]) -> None:
        if future.cancelled():
            return
        response = future.result()
        self.talk.events.turn_end(response)
        stop = str(dig(response, "result", "stopReason"))
        failed = {"kind": "error", "error": response.get("error")}
        if self.talk.wire:
            self.talk.wire.end_turn(_TURN_ENDS.get(stop, {"kind": stop}) if "result" in response else failed)

    def _receive(self, frame: JsonObject) -> None:
        method, params = frame.get("method"), frame.get("params")
        if (session := str(dig(params, "sessionId"))) in self.talk.sharing.earlier:
            self.talk.sharing.late.add(session)
            return
        self.talk.frames.append(frame)
        if method == "session/update":
            self.talk.events.update(dig(params, "update"))
        elif method == "session/request_permission" and "id" in frame:
            self.peer.send({"id": frame["id"], "result": self._permission(params)})
        elif method is not None and "id" in frame:
            task = asyncio.create_task(self._serve(frame))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)

    def _permission(self, params: Json) -> JsonObject:
        call = str(dig(params, "toolCall", "toolCallId") or "")
        options = objects(dig(params, "options"))
        kind = self.answers.popleft() if self.answers else None
        option = next((option for option in options if kind and option.get("kind") == kind), None)
        if kind is None or option is None:
            if kind is not None:
                offered = ", ".join(str(option.get("kind")) for option in options)
                message = f"scripted permission answer {kind} not among the offered options [{offered}]"
                self.problem = self.problem or AgentError(message, "Change permissionAnswers in input.json.")
            self.talk.events.permission(call, "cancelled")
            return _CANCELLED
        self.talk.events.permission(call, kind.partition("_")[0], option.get("optionId"))
        return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}

    async def _serve(self, frame: JsonObject) -> None:
        try:
            answer = {"result": await self._services.serve(str(frame["method"]), frame.get("params"))}
        except Refusal as refusal:
            answer = {"error": refusal.error}
        self.peer.send({"id": frame["id"], **answer})

    async def close(self) -> None:
        for task in self._serving:
            task.cancel()
        await self._services.close()
