"""The driver of each profile."""

from collections.abc import Callable, Coroutine
from typing import NamedTuple

from snapshot.agent.drivers import acp, headless
from snapshot.agent.drivers.context import DriverContext
from snapshot.agent.dsh import plugins, sdk, web
from snapshot.agent.instance import AgentInstance
from snapshot.agent.process import AgentProcess, Exit
from snapshot.base.jsonio import JsonObject


async def _close_input(agent: AgentInstance) -> Exit | None:
    return await agent.stop(agent.grace)


class Driver(NamedTuple):
    drive: Callable[[DriverContext, AgentProcess], Coroutine[None, None, None]]
    task: Callable[[DriverContext], str] | None = None  # gives the argument, if the profile takes a task
    own_patch: Callable[[DriverContext], JsonObject] | None = None  # rows for an agent with its own log
    end_kept: Callable[[AgentInstance], Coroutine[None, None, Exit | None]] = _close_input  # as `drive` would


DRIVERS = {
    "headless": Driver(headless.drive, headless.begin, plugins.rows),
    "sdk": Driver(sdk.drive, own_patch=plugins.rows, end_kept=sdk.end_kept),
    "acp": Driver(acp.drive),
    "web": Driver(web.drive, own_patch=plugins.rows, end_kept=web.end_kept),
}
