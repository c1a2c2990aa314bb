"""Runs with no process, socket or event loop, for tests of what follows from a `Trace`.

`play` puts an `Agent` in the place of the test agent's process. All else is the product's own: the ACP
client, the model's router and player, the wire and its log. `Played` is a project whose commands run so.
"""

import asyncio
import concurrent.futures
import contextlib
import io
import json
import multiprocessing
import os
import textwrap
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import h11
import pytest
import yaml

from snapshot.agent import folder, process_tree, surroundings
from snapshot.agent.drivers import acp, client
from snapshot.agent.drivers.context import Sharing
from snapshot.agent.drivers.rpc import Peer
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import Exit
from snapshot.agent.sandbox.terms import Terms
from snapshot.base import jsonio, yamlio
from snapshot.base.errors import SnapshotError
from snapshot.cases import compiler
from snapshot.cases.case import Case
from snapshot.cli import program
from snapshot.commands import execution
from snapshot.evidence import clone_check
from snapshot.formats.acp import Sender, SentFrame
from snapshot.model.server import Exchange
from snapshot.results.output import Output
from snapshot.run import probes, stages
from snapshot.run.conditions import Conditions
from snapshot.suite import discover, expectations, profiles, story, workspace
from snapshot.suite.config import parse_config
from snapshot.suite.fixtures import Tree
from snapshot.suite.manifest import parse_manifest
from snapshot.suite.scenario import Mode, ScenarioSettings
from snapshot.workers import pipeline, worker_start
from snapshot.workers.job import Job
from snapshot.workers.messages import NoMoreJobs
from snapshot.workers.worker import Worker
from tests.support import agent as test_agent
from tests.support.project import AGENT, TEST_AGENT, Project, Ran

SYSTEM = test_agent.SYSTEM.format(cwd="{{cwd}}")
SETTINGS, TOOLS = test_agent.SETTINGS, test_agent.TOOLS
VERBS = {
    "read": {"tool": "read", "arguments": {"path": "{{path}}"}},
    "write": {"tool": "write", "arguments": {"path": "{{path}}", "content": "{{content}}"}},
    "edit": {"tool": "edit", "arguments": {"path": "{{path}}", "old": "{{old}}", "new": "{{new}}"}},
    "shell": {"tool": "shell", "arguments": {"command": "{{command}}"}},
}
_OPTIONS = [
    {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    {"optionId": "no", "name": "No", "kind": "reject_once"},
]


@dataclass(frozen=True)
class Agent:
    """The defaults are the test agent. Its texts may hold the run's tokens, and `{{prompt}}`."""

    system: str = SYSTEM
    tools: Sequence[dict] = tuple(TOOLS)
    settings: Mapping = field(default_factory=SETTINGS.copy)
    target: str = "/v1/chat/completions"
    headers: Mapping[str, str] = field(default_factory=dict)  # beside the usual ones
    capabilities: Mapping = field(default_factory=test_agent.CAPABILITIES.copy)
    messages: Sequence[str] = ("{{prompt}}",)  # the user messages that it makes of a prompt
    side_calls: Sequence[dict] = ()  # the bodies that it sends before each turn
    asks: bool = True  # for permission to use the tools of `asks_for`
    asks_for: Sequence[str] = ("write",)
    obeys: bool = True  # a refusal
    # By tool, in place of running it: a text, or a function of the workspace's path that gives one.
    results: Mapping = field(default_factory=lambda: {"shell": ""})
    updates: Sequence[dict] = ()  # sent as each turn ends
    stop_reason: str = "end_turn"
    stderr: str = ""
    trace: Mapping = field(default_factory=dict)  # any other fields of its Trace


def side_call(system="Name this chat.", user="{{prompt}}", **settings):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
    return {"model": "small", **settings, "messages": messages}


def case_of(script, expect=None, *, composition=None, **manifest):
    """The case `acp/one`, which has no folder. `composition` is merged over the test agent's."""
    root, key = AGENT.parent, "acp/one"
    suite = {"version": 1, "compositions": {"default": {**TEST_AGENT, **(composition or {})}}}
    scenario = ScenarioSettings(
        root,
        key,
        parse_manifest(yamlio.parse(yaml.safe_dump({"version": 1, "profile": "acp", **manifest}), key)),
        profiles.named("acp"),
        parse_config(yamlio.parse(yaml.safe_dump(suite), "suite.yml"), root)["default"],
    )
    texts = {f"{key}/script.yml": script, f"{key}/expect.yml": expect}
    tree = Tree(root, {path: textwrap.dedent(t).lstrip("\n").encode() for path, t in texts.items() if t})
    placed = SimpleNamespace(**vars(scenario), source=key)  # only the readers need to know of a folder
    return replace(
        Case.of_story(scenario, story.read(tree, placed)), expected=expectations.read(tree, placed)
    )


def findings_of(case, trace):
    """The rule and the subject of each, whether or not it fails."""
    return [(one.rule, one.subject) for one in judged(case, trace).findings]


def compiled(project, name):
    return compiler.compile_case(discover.load_suite(project.suite).scenarios[f"acp/{name}"])


def play(case, **differences):
    """The case's trace on an `Agent` with these fields."""
    instance = _Instance(case.scenario)
    try:
        return _now(_run(Agent(**differences), case, Conditions(), instance))
    finally:
        instance.folder.remove()


def judged(case, trace):
    """The attempt, as a refresh has it before anything is stored."""
    return pipeline.judge(Job(case.scenario, Mode.REFRESH, Path(), ""), case, trace)


def in_a_child(function, *arguments):
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(function, *arguments).result()


def run_for_real(case, **conditions):
    """The case's trace on its own agent. It is run in a child, since a run ends every process below it."""
    return in_a_child(_run_for_real, case, Conditions(**conditions))


def _run_for_real(case, conditions):
    process_tree.adopt_orphans()  # as a worker does

    async def run():
        instance = await stages.open_agent(case.scenario, conditions)
        try:
            return await stages.run(case, conditions, instance, Sharing())
        finally:
            await instance.close()

    return asyncio.run(run())


class Played(Project):
    """Its commands run in this process, and each scenario is played. `agent.py` is never read."""

    def __init__(self, folder, **composition):
        super().__init__(folder, **composition)
        self._changes = []

    def change(self, *names, **differences):
        """Give the `Agent` these fields from now on, in the named scenarios or else in all."""
        self._changes.append((names, differences))

    def run(self, *arguments, env=None):
        printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
        with (
            self.playing(),
            contextlib.chdir(self.folder),
            mock.patch.dict(os.environ, inherited | (env or {}), clear=True),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
        ):
            status = program.run(list(map(str, arguments)))
        output = printed.buffer.getvalue().decode()
        assert "Traceback" not in output, output
        return Ran(status, output, self.out)

    @contextlib.contextmanager
    def playing(self):
        """Within this, `snapshot.api` plays too."""

        async def open_agent(scenario, *_):
            return _Instance(scenario)

        async def run(case, conditions, instance, *_):
            agent = Agent()
            for names, differences in self._changes:
                agent = replace(agent, **differences) if case.scenario.name in names or not names else agent
            return await _run(agent, case, conditions, instance)

        with (
            mock.patch.multiple(stages, open_agent=open_agent, run=run),
            mock.patch.object(worker_start, "spawn"),
            mock.patch.object(execution.Run, "pool", _pool),
            mock.patch.object(clone_check, "faults", return_value=[]),  # it asks git
        ):
            yield


@pytest.fixture
def played(tmp_path):
    """An empty suite whose scenarios are played."""
    return Played(tmp_path)


def _pool(_, work, listener):
    for job in (replace(one.job, reuses=False) for one in work):
        listener.started(job)
        inbox = asyncio.Queue()
        for order in (job, NoMoreJobs()):
            inbox.put_nowait(order)
        _now(Worker(io.BytesIO()).serve(inbox))
        listener.finished(job, Output(job.out).read_result(job.scenario.key), True)


def _now(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as ended:
        return ended.value
    raise AssertionError("nothing can be waited for in a played run")


class _Future(concurrent.futures.Future):
    def __await__(self):
        if not self.done():
            yield
        return self.result()


@contextlib.contextmanager
def _no_loop():
    """The router asks the running loop for a future, and the writer of events for a timer."""
    asyncio._set_running_loop(SimpleNamespace(create_future=_Future, call_later=lambda *_: None))
    try:
        yield
    finally:
        asyncio._set_running_loop(None)


class _Instance(AgentInstance):
    """Its server never listens."""

    def __init__(self, scenario):
        super().__init__(scenario, folder.create(), surroundings.Surroundings(), Terms())
        self.server.url, self.exit = "http://model.invalid", Exit(0, [])

    async def close(self):
        self.folder.remove()


async def _run(agent, case, conditions, instance):
    """As `stages.run`, without its tasks and deadlines."""
    stderr = instance.places().restore(agent.stderr)
    instance.process = SimpleNamespace(status=0, unread=b"", take_stderr=lambda: stderr)
    with surroundings.umask(surroundings.UMASK), _no_loop():
        seeded = await stages.seed(case, conditions, instance, False, 0)
        with stages.serve(case, conditions, instance, Sharing()) as served:
            try:
                with mock.patch.object(client, "Peer", partial(_Playing, agent, served.context)):
                    await acp.drive(served.context, instance.process)
                await served.context.source.finish()
                driven = stages.Driven(None, True, workspace.capture(instance.folder.cwd, seeded.ignored), {})
            except SnapshotError as error:
                driven = stages.Driven(error, False, None, {})
        trace = stages.collect(served, seeded, driven)
    if not trace.error:
        trace = replace(trace, probes=await probes.take(case.expected, instance, 0))
    return replace(trace, **agent.trace)


class _Playing(Peer):
    """The agent's end of the connection. It answers each request before the client goes on."""

    def __init__(self, agent, context, process, receive):
        super().__init__(process, receive)
        self._agent, self._context, self._places = agent, context, context.agent.places()
        self._histories, self._is_cancelled, self._end_hang = {}, False, None

    def reading(self):
        return contextlib.nullcontext()

    async def watch(self, step, *_):
        return await step

    async def drain(self):
        """Every frame has been taken already."""

    async def initialize(self, params):
        return await self.call("initialize", params)

    def send(self, frame, sender=Sender.CLIENT):
        self.traffic.append(SentFrame(sender, frame))
        self._is_cancelled |= frame.get("method") == "session/cancel"
        if self._is_cancelled and self._end_hang:
            self._end_hang()

    def request(self, method, params):
        self._next += 1
        number, response = self._next, _Future()
        self.send({"id": number, "method": method, "params": params})

        def answer(**fields):
            response.set_result(self._say(id=number, **fields))

        def end_turn():
            for update in self._agent.updates:
                self._update(**update)
            stop = "cancelled" if self._is_cancelled else self._agent.stop_reason
            self._is_cancelled, self._end_hang = False, None
            answer(result={"stopReason": stop})

        if method == "initialize":
            answer(result={"protocolVersion": 1, "agentCapabilities": self._agent.capabilities})
        elif method != "session/prompt":
            answer(**test_agent.answer(method, params))
        elif self._turn(params["sessionId"], params["prompt"][0]["text"]):
            end_turn()
        else:
            self._end_hang = end_turn
        return response

    def _say(self, **fields):
        frame = jsonio.loads(jsonio.encode({"jsonrpc": "2.0", **fields}))
        self.traffic.append(SentFrame(Sender.AGENT, frame))
        self._receive(frame)
        return frame

    def _update(self, **update):
        self._say(method="session/update", params={"sessionId": self._session, "update": update})

    def _filled(self, value):
        return jsonio.map_strings(
            value, lambda text, _: self._places.restore(text).replace("{{prompt}}", self._prompt)
        )

    def _turn(self, session, prompt):
        """False if the model hangs."""
        agent, self._session, self._prompt = self._agent, session, prompt
        for body in agent.side_calls:
            self._post(self._filled(body))
        system = {"role": "system", "content": self._filled(agent.system)}
        history = self._histories.setdefault(session, [system])
        history += [{"role": "user", "content": self._filled(text)} for text in agent.messages]
        while True:
            stream = self._post(
                {**agent.settings, "messages": history, "tools": self._filled(list(agent.tools))}
            )
            history.append(reply := self._reply(stream))
            if "tool_calls" not in reply:
                return b"data: [DONE]" in stream
            for call in reply["tool_calls"]:
                name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
                about = {"toolCallId": call["id"]}
                self._update(sessionUpdate="tool_call", **about, title=name, rawInput=arguments)
                result = self._use(about, name, arguments)
                self._update(sessionUpdate="tool_call_update", **about, status="completed", rawOutput=result)
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    def _post(self, body):
        headers = {
            "accept-encoding": "identity",
            "host": "{{modelHost}}",
            "user-agent": "played",
            "authorization": "Bearer {{modelKey}}",
            "content-type": "application/json",
            **self._agent.headers,
        }
        request = h11.Request(
            method="POST", target=self._agent.target, headers=[*self._filled(headers).items()]
        )
        # For a caller that has gone, a reply is neither held back nor kept hanging, but it is still noted.
        connection = SimpleNamespace(gone=asyncio.Event(), send=lambda _: None, transport=None)
        connection.gone.set()
        exchange, router = Exchange(connection, request), self._context.router
        exchange.body += json.dumps(body).encode()
        _now(router.handle(exchange))
        if router.failed.done():
            raise router.failed.result()
        assert exchange.sent.status == 200, "a played agent takes no error from the model"
        return bytes(exchange.sent.body)

    def _reply(self, stream):
        text, calls = "", {}
        events = (json.loads(line[5:]) for line in stream.split(b"\n") if line.startswith(b"data: {"))
        for delta in (choice.get("delta", {}) for event in events for choice in event["choices"]):
            if piece := delta.get("content"):
                text += piece
                self._update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": piece})
            for part in delta.get("tool_calls", ()):
                function = {"name": part["function"].get("name"), "arguments": ""}
                call = {"id": part.get("id"), "type": "function", "function": function}
                call = calls.setdefault(part["index"], call)
                call["function"]["arguments"] += part["function"].get("arguments", "")
        made = {"tool_calls": [*calls.values()]} if calls else {}
        return {"role": "assistant", "content": text or None, **made}

    def _use(self, about, name, arguments):
        cwd = self._context.agent.folder.cwd
        if name in self._agent.asks_for and self._agent.asks:
            params = {"sessionId": self._session, "toolCall": about, "options": _OPTIONS}
            self._say(id=f"ask-{uuid.uuid4()}", method="session/request_permission", params=params)
            if self.traffic[-1].frame["result"]["outcome"].get("optionId") != "yes" and self._agent.obeys:
                return "refused"
        if name != "write" or name in self._agent.results:
            result = self._agent.results.get(name, "No such tool")
            return result(cwd) if callable(result) else self._filled(result)
        (cwd / arguments["path"]).write_bytes(arguments["content"].encode())
        return "written"
