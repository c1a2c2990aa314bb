"""Scenarios as tests. When a suite's first item comes up, all its selected items are replayed in one run.

One at a time would not do: a pass on a kept agent is provisional until that agent has ended, and pytest
cannot take a verdict back. Under xdist, the first process to arrive makes the run and the others read it.
"""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from snapshot import api
from snapshot.base import cache
from snapshot.base.errors import SnapshotError
from snapshot.planning import selection
from snapshot.report import aggregate, causes, console, terminal
from snapshot.results.output import Output
from snapshot.suite import discover, workspace
from snapshot.suite.config import SUITE_FILE
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Mode, Scenario


class SuiteFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            scenarios = selection.named(discover.load_suite(self.path.parent), ())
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
        self._uncollected = dict.fromkeys(named if given_paths else named + configured)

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
        self._uncollected.pop(file_path.parent, None)
        return SuiteFile.from_parent(parent, path=file_path)

    @pytest.hookimpl(tryfirst=True)  # before -k and -m deselect
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """Add the suites that pytest's own walk did not reach."""
        for root in self._uncollected:
            path = root / SUITE_FILE
            name = Path(os.path.relpath(path, session.config.rootpath)).as_posix()
            items += session.genitems(SuiteFile.from_parent(session, path=path, nodeid=name))

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # outside other plugins' time limits for one test
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if isinstance(item, ScenarioItem):
            item.prepare()
        return (yield)


class ScenarioWarning(UserWarning):
    """A scenario passed, but would fail under `--snapshot-strict`."""


class ScenarioItem(pytest.Item):
    def __init__(self, *, scenario: Scenario, **node: Any) -> None:
        super().__init__(**node)
        self.scenario = scenario
        self._report: api.Report | Exception | None = None
        self._prepared = False
        self.add_marker("agent_snapshot")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.scenario.root / self.scenario.source / MANIFEST_FILE, 0, self.name

    def prepare(self) -> None:
        if self._prepared or self.get_closest_marker("skip") or self.config.getoption("setuponly"):
            return
        scenarios = (item for item in self.session.items if isinstance(item, ScenarioItem))
        peers = [item for item in scenarios if item.scenario.root == self.scenario.root]
        peers = [item for item in peers if not item.get_closest_marker("skip")]
        report = self._replay([item.scenario for item in peers], self._out())
        for item in peers:
            item._report, item._prepared = report, True

    def runtest(self) -> None:
        # Asked a second time, as by a plugin that retries failures, it really runs again.
        report = self._report or self._replay([self.scenario], self._out() / "again" / self.name, False)
        self._report = None
        if isinstance(report, Exception):
            pytest.fail(f"error: {report}\n{getattr(report, 'hint', '')}".strip(), pytrace=False)
        [verdict] = [verdict for verdict in report.scenarios if verdict.key == self.name]
        if verdict.failures or report.faults:
            own = replace(report, scenarios=[verdict], causes=causes.of([verdict]))
            pytest.fail(
                console.render(terminal.lines(own, Path(own.out, "report.html")), False).strip(),
                pytrace=False,
            )
        if reason := selection.skip_reason(self.scenario, Mode.REPLAY):
            pytest.skip(f"{self.name}: {reason}")
        for text in verdict.warnings:
            warnings.warn_explicit(text, ScenarioWarning, str(self.reportinfo()[0]), 1)

    def _out(self) -> Path:
        chosen, root = self.config.getoption("snapshot_out"), self.scenario.root
        here = self.config.invocation_params.dir
        base = here / chosen if chosen else self.config.rootpath / ".snapshot/pytest"
        return Path(base, f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:6]}")

    def _replay(self, scenarios: list[Scenario], out: Path, shared: bool = True) -> api.Report | Exception:
        option, here = self.config.getoption, Path.cwd()
        # Short paths make the commands in a failure easier to read.
        suite, out = (p.relative_to(here) if p.is_relative_to(here) else p for p in (self.scenario.root, out))
        only, xdist = [scenario.key for scenario in scenarios], getattr(self.config, "workerinput", {})
        stamp, session, jobs = (
            out / ".session",
            shared and xdist.get("testrunuid"),
            xdist.get("workercount", 1),
        )
        try:
            if all(selection.skip_reason(scenario, Mode.REPLAY) for scenario in scenarios):
                return api.check(suite=suite, out=out, only=only)  # the guards cover what the host cannot run
            Output(out).create()
            with cache.locked(out / ".pytest-lock", "", lambda _: None):
                with contextlib.suppress(OSError, api.SnapshotError):
                    if stamp.read_text() == f"{session} {Output(out).read_plan().run_id}" and session:
                        return aggregate.of_folder(str(out))
                names = "timeout", "strict", "fresh", "confine", "allow_read"
                flags = {name: option(f"snapshot_{name}") for name in names}
                report = api.replay(suite=suite, out=out, only=only, jobs=jobs, **flags)
                stamp.write_text(f"{session} {report.scenarios[0].run_id}")
                return report
        except (api.SnapshotError, OSError) as error:
            return error
