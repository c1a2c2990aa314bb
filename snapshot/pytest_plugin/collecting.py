"""Finding the scenarios of the suites that were asked for."""

import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from snapshot.base.errors import SnapshotError
from snapshot.evidence import workspace
from snapshot.planning import selection
from snapshot.profiles import PROFILES
from snapshot.pytest_plugin.replaying import ScenarioItem
from snapshot.suite import discover
from snapshot.suite.config import SUITE_FILE


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenarios = selection.named(discover.load_suite(self.path.parent, PROFILES), ())
        except SnapshotError as error:
            raise self.CollectError(f"{error.message}\n{error.hint}".strip()) from None
        for scenario in scenarios:
            yield ScenarioItem.from_parent(self, name=scenario.key, scenario=scenario)


class Collecting:
    def __init__(self, config: pytest.Config) -> None:
        here = config.invocation_params.dir
        named = [Path(os.path.abspath(here / root)) for root in config.getoption("snapshot_suite") or ()]
        base = config.inipath.parent if config.inipath else here
        configured = [Path(os.path.abspath(base / root)) for root in config.getini("snapshot_suites")]
        self._roots = {*named, *configured}
        # Like `testpaths`, the ini option gives way to paths on the command line.
        given_paths = config.args_source is pytest.Config.ArgsSource.ARGS
        self._owed = dict.fromkeys(named if given_paths else named + configured)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """A workspace may hold tests, but they are the agent's material."""
        is_workspace = collection_path.name in (workspace.SEED, workspace.EXPECTED)
        return True if is_workspace and self._roots & set(collection_path.parents) else None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        """Only for a suite under a path that was given; pytest also offers the files beside such a path."""
        session = parent.session
        if file_path.name != SUITE_FILE or file_path.parent not in self._roots:
            return None
        if not session.isinitpath(file_path) and not any(map(session.isinitpath, file_path.parents)):
            return None
        self._owed.pop(file_path.parent, None)
        return SuiteFile.from_parent(parent, path=file_path)

    @pytest.hookimpl(tryfirst=True)  # before -k and -m deselect
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Add the suites that pytest's own walk did not reach."""
        for root in self._owed:
            path = root / SUITE_FILE
            name = Path(os.path.relpath(path, session.config.rootpath)).as_posix()
            items += session.genitems(SuiteFile.from_parent(session, path=path, nodeid=name))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outside other plugins' time limits for one test
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if isinstance(item, ScenarioItem):
            item.prepare()
        return (yield)
