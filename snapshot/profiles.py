"""The table of profiles: the interfaces through which an agent can be driven."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TYPE_CHECKING

from snapshot.agent.process import AgentProcess, Exit
from snapshot.base.jsonio import JsonObject
from snapshot.drivers import acp, headless
from snapshot.drivers.conversation import Conversation
from snapshot.dsh import plugins, sdk, web
from snapshot.dsh.headless import check_output, model_patch
from snapshot.suite.scenario import ProfileRules

if TYPE_CHECKING:
    from snapshot.agent.instance import AgentInstance


async def _close_input(agent: "AgentInstance") -> Exit | None:
    return await agent.stop(agent.grace)


@dataclass(frozen=True)
class Profile(ProfileRules):
    """A row travels to the workers with its scenario, so its functions must be named ones, not lambdas."""

    drive: Callable[[Conversation, AgentProcess], Coroutine[None, None, None]]
    task: Callable[[Conversation], str] | None = None  # gives the argument, if it `takes_task`
    against_own_log: Callable[[Conversation, AgentProcess], None] | None = None  # runs after `drive`
    own_patch: Callable[[Conversation], JsonObject] | None = None  # rows for an agent with its own log
    end_kept: Callable[["AgentInstance"], Coroutine[None, None, Exit | None]] = (
        _close_input  # as `drive` would
    )


PROFILES = (
    Profile("headless", headless.drive, headless.begin, check_output, model_patch, takes_task=True),
    Profile(
        "sdk", sdk.drive, own_patch=plugins.rows, end_kept=sdk.end_kept, takes_blocks=True, needs_own_log=True
    ),
    Profile("acp", acp.drive, has_steps=True),
    Profile(
        "web",
        web.drive,
        own_patch=plugins.rows,
        end_kept=web.end_kept,
        needs_own_log=True,
        reads_stdout=False,
        log_mismatch="{path}: persisted replay mismatch",
    ),
)
NAMES = tuple(profile.name for profile in PROFILES)
DEFAULT = "acp"  # of `snapshot new`


def named(name: str) -> Profile:
    return PROFILES[NAMES.index(name)]
