"""The table of profiles: the interfaces through which an agent can be driven."""

from dataclasses import KW_ONLY, dataclass

from snapshot.base import shapes


@dataclass(frozen=True)
class Profile:
    """What a profile asks of its scenarios. Its driver is in `snapshot.run.drivers`."""

    name: str
    _: KW_ONLY
    has_steps: bool = False  # its input is `input.json`; otherwise the fixture's turns, or `input.task`
    takes_task: bool = False  # it has one prompt, which is an argument of the agent's command
    takes_blocks: bool = False  # though it has no steps, a prompt may be more than text
    needs_own_log: bool = False  # it is driven through the agent's log, so `log: wire` will not do
    reads_stdout: bool = True  # what the agent prints there is evidence
    log_mismatch: str = "{name} mismatch"  # the message for a log that differs; may also use {path}


PROFILES = (
    Profile("headless", takes_task=True),
    Profile("sdk", takes_blocks=True, needs_own_log=True),
    Profile("acp", has_steps=True),
    Profile("web", needs_own_log=True, reads_stdout=False, log_mismatch="{path}: persisted replay mismatch"),
)
NAMES = tuple(profile.name for profile in PROFILES)
DEFAULT = "acp"  # of `snapshot new`
PROFILE = shapes.choice(NAMES)
ARGS_BY_PROFILE = shapes.table(PROFILE, shapes.listing(shapes.ARGUMENT))


def named(name: str) -> Profile:
    return PROFILES[NAMES.index(name)]
