"""Which scenarios may share an agent process."""

from snapshot.suite.scenario import Scenario
from snapshot.suite.steps import InputScript

# dsh keeps about 0.5 MB of each closed session, and a bad exit reruns all that a process served.
SESSIONS_A_PROCESS = 200


def is_reusable(scenario: Scenario, script: InputScript | None, roles: int) -> bool:
    """Each exception stands until a test shows that kind to give the same evidence on a kept process."""
    manifest = scenario.manifest
    if script is None or not scenario.composition.reuse:
        return False
    ops = [step["op"] for step in script.steps]
    special = manifest.override or manifest.workspace_setup or manifest.workspace_parent or roles > 1
    # Without a session there is no `session/close` to end on.
    return "newSession" in ops and not (
        special or script.permission_answers or {"cancel", "promptAndCancel"} & {*ops}
    )


def process_key(scenario: Scenario) -> str:
    """Equal for scenarios that launch the same process."""
    return repr(
        (scenario.composition.name, scenario.permission, sorted(scenario.manifest.environment.items()))
    )
