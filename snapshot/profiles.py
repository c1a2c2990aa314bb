"""The table of profiles: the interfaces through which an agent can be driven."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass

from snapshot.agent.process import AgentProcess
from snapshot.base.jsonio import JsonObject
from snapshot.drivers import acp, headless
from snapshot.drivers.conversation import Conversation
from snapshot.dsh import plugins, sdk, web
from snapshot.dsh.headless import check_output, model_patch
from snapshot.suite.scenario import ProfileRules


@dataclass(frozen=True)
class Profile(ProfileRules):
    """A row travels to the workers with its scenario, so its functions must be named ones, not lambdas."""

    drive: Callable[[Conversation, AgentProcess], Coroutine[None, None, None]]
    task: Callable[[Conversation], str] | None = None  # gives the argument, if it `takes_task`
    against_own_log: Callable[[Conversation, AgentProcess], None] | None = None  # runs after `drive`
    own_patch: Callable[[Conversation], JsonObject] | None = None  # rows for an agent with its own log


PROFILES = (
    Profile("headless", headless.drive, headless.begin, check_output, model_patch, takes_task=True),
    Profile("sdk", sdk.drive, own_patch=plugins.rows, takes_blocks=True, needs_own_log=True),
    Profile("acp", acp.drive, has_steps=True),
    Profile(
        "web",
        web.drive,
        own_patch=plugins.rows,
        needs_own_log=True,
        log_mismatch="{path}: persisted replay mismatch",
    ),
)
NAMES = tuple(profile.name for profile in PROFILES)
DEFAULT = "acp"  # of `snapshot new`


def named(name: str) -> Profile:
    return PROFILES[NAMES.index(name)]
