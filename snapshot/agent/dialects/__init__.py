"""What is particular to an agent's plugins and hooks. `dialect` in a composition chooses one."""

from snapshot.agent.dialects.claude import ClaudeWatch
from snapshot.agent.dialects.gemini import GeminiWatch
from snapshot.agent.dialects.watch import HookWatch
from snapshot.agent.folder import RunFolder
from snapshot.suite.composition import Dialect
from snapshot.suite.scenario import ScenarioSettings

_WATCHES: dict[Dialect | None, type[HookWatch]] = {Dialect.CLAUDE: ClaudeWatch, Dialect.GEMINI: GeminiWatch}


def watch_of(scenario: ScenarioSettings, folder: RunFolder) -> HookWatch:
    return _WATCHES.get(scenario.composition.dialect, HookWatch)(scenario, folder)
