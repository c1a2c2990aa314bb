"""The model server, a script and a wire log in one process, with the test as the agent."""

import asyncio
import functools
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from snapshot.base import jsonio, yamlio
from snapshot.formats import log, normalise
from snapshot.formats.places import Places
from snapshot.formats.script import RoleScript, Script, ScriptEntry
from snapshot.formats.values import Values
from snapshot.model.player import Player
from snapshot.model.router import Router
from snapshot.model.server import ModelServer
from snapshot.model.wirelog import WireLog
from snapshot.suite.config import parse_config

CHAT = "/v1/chat/completions"
CWD = "/srv/place"


def run_async(test):
    @functools.wraps(test)
    def run(*arguments, **named):
        asyncio.run(test(*arguments, **named))

    return run


def user(text, **more):
    return {"role": "user", "content": text, **more}


def assistant(text, **more):
    return {"role": "assistant", "content": text, **more}


def chat(*messages, system="Be brief.", **settings):
    return {"model": "m", "messages": [{"role": "system", "content": system}, *messages], **settings}


def text_of(response):
    return response.json()["choices"][0]["message"]["content"]


def composition(**keys):
    keys = keys if "preset" in keys else {"command": ["agent"], **keys}
    text = yaml.safe_dump({"version": 1, "compositions": {"default": keys}})
    return parse_config(yamlio.parse(text, "suite.yml"))["default"]


@dataclass
class Bench:
    client: httpx.AsyncClient
    wire: WireLog
    router: Router
    player: Player
    rules: object

    async def post(self, body, path=CHAT, **headers):
        return await self.client.post(path, json=body, headers=headers)

    async def turn(self, prompt, *bodies, path=CHAT):
        self.wire.start_turn("root-session", [{"type": "text", "text": prompt}])
        responses = [await self.post(body, path) for body in bodies]
        self.wire.end_turn({"kind": "completed"})
        return responses

    @property
    def events(self):
        return self.wire.logs()[0].events

    @property
    def error(self):
        return self.router.failed.result() if self.router.failed.done() else None

    def evidence(self):
        """What a replay compares."""
        logs = self.player.ordered_logs()
        normaliser = normalise.Normaliser(logs, Places.of_cwd(CWD), self.rules)
        sidecars = [(normaliser.prompts(one), normaliser.schemas(one)) for one in logs]
        return jsonio.canonical([normalise.comparable(normaliser.stored(), self.rules), sidecars])

    def fixtures(self):
        """The logs, stored and read again."""
        stored = normalise.tokenised(self.player.ordered_logs(), self.rules)
        return [log.parse(jsonio.lines(one.records).decode(), "fixture") for one in stored]


@asynccontextmanager
async def bench(script=(), **keys):
    """`script` is a Script, or the parent's entries, where a list of chunks stands for a plain reply."""
    if not isinstance(script, Script):
        script = Script(
            [RoleScript([e if isinstance(e, ScriptEntry) else ScriptEntry("chunks", e) for e in script])]
        )
    chosen = composition(**keys)
    values = Values(Places.of_cwd(CWD), chosen.rules)
    wire = WireLog(CWD, values, chosen.injected_text)
    player = Player(script, chosen, wire.logs, values, Path(CWD))
    router = Router(chosen, player, wire)
    server = ModelServer()
    await server.start()
    server.handler = router.handle
    key = {"authorization": f"Bearer {server.key}"}
    try:
        async with httpx.AsyncClient(
            base_url=server.url, headers=key, timeout=None, trust_env=False, verify=False
        ) as client:
            yield Bench(client, wire, router, player, chosen.rules)
    finally:
        await server.close()
