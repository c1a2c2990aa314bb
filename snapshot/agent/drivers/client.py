"""The client's half of ACP: what it knows of the agent, and how it answers the agent's requests."""

import asyncio

from snapshot.agent.drivers import answers, turns
from snapshot.agent.drivers.context import DriverContext, Phase
from snapshot.agent.drivers.rpc import Peer, result_of
from snapshot.agent.drivers.services import Refusal, Services
from snapshot.agent.process import AgentProcess
from snapshot.base.errors import AgentError
from snapshot.base.jsonio import Json, JsonObject, dig, dumps, objects
from snapshot.formats import frames
from snapshot.formats.acp import TURN_ENDS, Permission, Sender, is_offered
from snapshot.suite.steps import PENDING, InputScript

_AUTH_REQUIRED = -32000
_CANCELLED = {"outcome": {"outcome": "cancelled"}}
_OPTIONAL_BLOCKS = {"image": "image", "audio": "audio", "resource": "embeddedContext"}  # their capabilities


class Client:
    def __init__(self, context: DriverContext, process: AgentProcess, script: InputScript) -> None:
        self.context = context
        self.peer = Peer(process, self._receive)
        context.traffic = self.peer.traffic
        self.answers = (answers.InOrder if script.calls is None else answers.ByCall)(script, context)
        self.prompted_at = 0  # how many frames had come by the last prompt
        self.problem: Exception | None = None  # raised once the current step has finished
        capabilities = context.scenario.composition.client_capabilities
        self.questions = answers.Questions(script, capabilities, context)
        self.services = Services(capabilities, context.agent.launcher, context.agent.folder.reach)
        self.handshake: Json = None  # the agent's answer to `initialize`
        self.current = ""  # the session that prompts go to
        self.kill: asyncio.Event | None = None  # if the next step is a kill, it is set in place of a cancel
        self._cancelled: set[str] = set()  # the sessions whose latest turn the client has cancelled
        self._serving: set[asyncio.Task[None]] = set()

    @property
    def session(self) -> JsonObject:
        return {"sessionId": self.current}

    def offers(self, *capability: str) -> bool:
        return is_offered(self.handshake, "agentCapabilities", *capability)

    @property
    def auth_methods(self) -> list[str]:
        """Those that `authenticate` takes. One for a terminal is run by the user instead."""
        methods = objects(dig(self.handshake, "authMethods"))
        return [str(one.get("id")) for one in methods if one.get("type") != "terminal"]

    async def call(self, method: str, params: Json) -> Json:
        return self.result(method, await self.peer.request(method, params))

    def result(self, method: str, response: JsonObject) -> Json:
        try:
            return result_of(method, response)
        except AgentError as error:
            if dig(response, "error", "code") == _AUTH_REQUIRED and method != "authenticate":
                error.hint = self._how_to_sign_in()
            raise

    def take_end(self, response: JsonObject) -> None:
        """Of a turn. In a lenient scenario, the rules judge an error that came after a call to the model."""
        if not (self.context.is_lenient and self.context.router.calls):
            self.result("session/prompt", response)

    def _how_to_sign_in(self) -> str:
        if not (methods := self.auth_methods):
            return (
                "The agent wants a sign-in, and offers no method. Give it its key under `env` in suite.yml."
            )
        step = dumps({"op": "authenticate", "methodId": methods[0]})
        written = (
            f"`- step: {step}` at the top of the script"
            if self.context.case.story
            else f"{step} after initialize"
        )
        return f"The agent wants a sign-in. Add {written}. Its methods are {', '.join(methods)}."

    def cancel(self, sender: Sender = Sender.CLIENT) -> None:
        if self.kill:
            self.kill.set()
            return
        if self.context.player and sender is Sender.CLIENT:
            self.context.player.cancelled_at = len(self.context.player.prompts)
        self._cancelled.add(self.current)
        self.peer.send({"method": "session/cancel", "params": self.session}, sender)

    def prompt(self, blocks: list[JsonObject]) -> asyncio.Future[JsonObject]:
        """Send a prompt. The turn ends at its response, and nowhere else."""
        self._require_content(blocks)
        self.context.phase, self.prompted_at = Phase.PROMPTED, len(self.context.frames)
        self._cancelled.discard(self.current)
        if self.context.case.story:
            blocks = turns.filled(self.context, blocks, self.context.sessions)
        self.context.prompting(blocks)
        self.context.events.prompt(blocks)
        if self.context.wire:
            self.context.wire.start_turn(self.current, blocks)
        response = self.peer.request("session/prompt", {**self.session, "prompt": blocks})
        response.add_done_callback(self._turn_ended)
        return response

    def _require_content(self, blocks: list[JsonObject]) -> None:
        for kind in (str(block.get("type")) for block in blocks):
            if (needed := _OPTIONAL_BLOCKS.get(kind)) and not self.offers("promptCapabilities", needed):
                raise AgentError(
                    f"{self.context.doing}: a block of the type {kind} needs promptCapabilities.{needed}, "
                    "which the agent does not offer",
                    "Send text or a resource_link instead, or give the agent a model that takes it.",
                )

    def _turn_ended(self, future: asyncio.Future[JsonObject]) -> None:
        if future.cancelled():
            return
        response = future.result()
        self.context.events.turn_end(response)
        stop = str(dig(response, "result", "stopReason"))
        self.context.stop_reasons.append(stop if "result" in response else "error")
        failed = {"kind": "error", "error": response.get("error")}
        if self.context.wire:
            self.context.wire.end_turn(
                TURN_ENDS.get(stop, {"kind": stop}) if "result" in response else failed
            )

    def _receive(self, frame: JsonObject) -> None:
        method, params = frame.get("method"), frame.get("params")
        if self.context.is_for_earlier(frame) or self.context.agent.hooks.takes(frame):
            self.peer.traffic.pop()
            return
        received, player = self.context.frames, self.context.player
        if player and player.cut and received:  # the cut is the suite's own, so it is no evidence
            received[-1:] = frames.rejoined(received[-1], frame, player.cut)
        else:
            received.append(frame)
        if method == "session/update":
            self.context.events.update(dig(params, "update"))
        elif method == "session/request_permission" and "id" in frame:
            answer = self._permission(params)
            if not (self.kill and self.kill.is_set()):
                self.peer.send({"id": frame["id"], "result": answer})
        elif method is not None and "id" in frame:
            task = asyncio.create_task(self._serve(frame))
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)

    def _permission(self, params: Json) -> JsonObject:
        call = str(dig(params, "toolCall", "toolCallId") or "")
        options = objects(dig(params, "options"))
        # While recording, an agent's own log may not have the call yet.
        meant = answers.candidates(
            call, self.context.source.pending or [(0, call)] * (not self.context.player)
        )
        # The protocol allows no other answer in a cancelled turn, which a child's request is part of.
        session = str(dig(params, "sessionId"))
        is_late = (session if session in self.context.sessions else self.current) in self._cancelled
        kind, written_in = answers.Answer(None) if is_late else self.answers.take([id for _, id in meant])
        role, known = meant[0] if len(meant) == 1 else (0, "")
        self.context.permissions.append(Permission(kind or "cancelled", known, role))
        if kind == PENDING:
            self.cancel()
            kind = None
        option = next((option for option in options if kind and option.get("kind") == kind), None)
        if kind is None or option is None:
            if kind is not None:
                offered = ", ".join(str(option.get("kind")) for option in options)
                message = f"scripted permission answer {kind} not among the offered options [{offered}]"
                self.problem = self.problem or AgentError(message, f"Change {written_in}.")
            self.context.events.permission(call, "cancelled")
            return _CANCELLED
        self.context.events.permission(call, kind.partition("_")[0], option.get("optionId"))
        return {"outcome": {"outcome": "selected", "optionId": option.get("optionId")}}

    async def _serve(self, frame: JsonObject) -> None:
        method, params = str(frame["method"]), frame.get("params")
        try:
            if method == "elicitation/create":
                answer = {"result": self.questions.take(params)}
            else:
                answer = {"result": await self.services.serve(method, params)}
        except Refusal as refusal:
            answer = {"error": refusal.error}
        except AgentError as error:
            self.problem, answer = self.problem or error, {"result": {"action": "cancel"}}
        self.peer.send({"id": frame["id"], **answer})

    async def aclose(self) -> None:
        for task in self._serving:
            task.cancel()
        await self.services.close()
