"""How a run hears of an agent's hooks and plugins."""

from collections.abc import Iterable

from snapshot.agent.folder import RunFolder
from snapshot.base.jsonio import JsonObject
from snapshot.cases.trace import Trace
from snapshot.formats.hooks import HookRun
from snapshot.suite.scenario import ScenarioSettings


class HookWatch:
    """For one agent process. This one is for an agent that tells of neither."""

    def __init__(self, scenario: ScenarioSettings, folder: RunFolder) -> None:
        self._scenario, self._folder = scenario, folder

    def environment(self, own: dict[str, str]) -> dict[str, str]:
        """What to add to the agent's `own`."""
        return {}

    def write_files(self) -> None:
        """Before the agent starts."""

    @property
    def plugin_query(self) -> list[str]:
        """A command whose output `unloaded` reads, if the agent itself does not say so on stderr."""
        return []

    def unloaded(self, output: str) -> Iterable[str]:
        """Why a plugin, or a part of one, did not load, in the agent's words."""
        return ()

    @property
    def session_fields(self) -> JsonObject:
        """For a request that opens an ACP session."""
        return {}

    def begin(self) -> None:
        """A scenario begins. What the process did before that is not its own."""

    def prompting(self) -> None:
        """A prompt is about to be sent."""

    def takes(self, frame: JsonObject) -> bool:
        """Whether it came only because the suite asked, and so is no evidence."""
        return False

    @property
    def is_idle(self) -> bool:
        """False while a hook runs in the background."""
        return True

    def runs(self, trace: Trace) -> Iterable[HookRun]:
        """Once the scenario is over. A run with no hooks need not read its dialogue here."""
        return ()
