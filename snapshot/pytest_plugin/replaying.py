"""Scenarios as tests. When a suite's first item comes up, all its selected items are replayed in one run.

One at a time would not do: a pass on a kept agent is provisional until that agent has ended, and pytest
cannot take a verdict back. Under xdist, the first process to arrive makes the run and the others read it.
"""

import contextlib
import hashlib
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from snapshot import api
from snapshot.base import cache
from snapshot.planning import selection
from snapshot.report import aggregate, console, terminal
from snapshot.results.output import Output
from snapshot.suite.manifest import MANIFEST_FILE
from snapshot.suite.scenario import Mode, Scenario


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
        return self.scenario.folder / MANIFEST_FILE, 0, self.name

    def prepare(self) -> None:
        scenarios = (item for item in self.session.items if isinstance(item, ScenarioItem))
        peers = (
            [] if self._prepared else [item for item in scenarios if item.scenario.root == self.scenario.root]
        )
        peers = [item for item in peers if not item.get_closest_marker("skip")]
        if self in peers and not self.config.getoption("setuponly"):
            report = self._replay([item.scenario for item in peers], self._out())
            for item in peers:
                item._report, item._prepared = report, True

    def runtest(self) -> None:
        # Asked a second time, as by a plugin that retries failures, it really runs again.
        report = self._report or self._replay(
            [self.scenario], self._out() / "again" / self.name, shared=False
        )
        self._report = None
        if isinstance(report, Exception):
            pytest.fail(f"error: {report}\n{getattr(report, 'hint', '')}".strip(), pytrace=False)
        [verdict] = [verdict for verdict in report.scenarios if verdict.key == self.name]
        if verdict.failures or report.faults:
            own = replace(report, scenarios=[verdict], causes=aggregate.causes([verdict]))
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
        base = (
            self.config.invocation_params.dir / chosen
            if chosen
            else self.config.rootpath / ".snapshot/pytest"
        )
        return Path(base, f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:6]}")

    def _replay(self, scenarios: list[Scenario], out: Path, shared: bool = True) -> api.Report | Exception:
        option, here = self.config.getoption, Path.cwd()
        # Short paths make the commands in a failure easier to read.
        suite, out = (p.relative_to(here) if p.is_relative_to(here) else p for p in (self.scenario.root, out))
        only, xdist = [scenario.key for scenario in scenarios], getattr(self.config, "workerinput", {})
        stamp, session = out / ".pytest-session", xdist.get("testrunuid") if shared else None
        try:
            if all(selection.skip_reason(scenario, Mode.REPLAY) for scenario in scenarios):
                return api.check(suite=suite, out=out, only=only)  # the guards cover what the host cannot run
            Output(out).create()
            with cache.locked(out / ".pytest-lock", "", lambda _: None):
                with contextlib.suppress(OSError, api.SnapshotError):
                    if stamp.read_text() == f"{session} {Output(out).read_plan().run_id}" and session:
                        return aggregate.of_folder(str(out))
                report = api.replay(
                    suite=suite,
                    out=out,
                    only=only,
                    jobs=xdist.get("workercount", 1),
                    timeout=option("snapshot_timeout"),
                    strict=option("snapshot_strict"),
                    fresh=option("snapshot_fresh"),
                )
                stamp.write_text(f"{session} {report.scenarios[0].run_id}")
                return report
        except (api.SnapshotError, OSError) as error:
            return error
