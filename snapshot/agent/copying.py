"""`copy` in `suite.yml`: giving each run its own copy of the hooks, skills and instructions under test."""

import os
import shutil

from snapshot.agent.folder import RunFolder
from snapshot.base.errors import FormatError
from snapshot.evidence import workspace
from snapshot.evidence.workspace import WorkspaceEntry
from snapshot.suite.composition import HOME
from snapshot.suite.scenario import Scenario


def into_run(scenario: Scenario, folder: RunFolder) -> list[WorkspaceEntry]:
    """Returns what that has put in the workspace, which was empty."""
    composition = scenario.composition
    for place, written in composition.copy.items():
        source = scenario.root / written
        target = (folder.home if place.startswith(HOME) else folder.cwd) / place.removeprefix(HOME)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            target.mkdir(exist_ok=True)
            workspace.seed(source, target)
        elif source.is_file():
            shutil.copyfile(source, target)
            target.chmod(0o755 if os.stat(source).st_mode & 0o100 else 0o644)
        else:
            raise FormatError(
                f"suite.yml: compositions.{composition.name}.copy names {written}, which does not exist",
                "Give its path from the folder of suite.yml.",
            )
    return workspace.capture(folder.cwd) if composition.copy else []
