"""Scenarios as pytest items, on request only.

pytest imports this module in every project where the package is installed, so it only adds options, and
in a way that any pytest accepts. The rest needs pytest 8.
"""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agent-snapshot", "agent scenarios")
    group.addoption(
        "--snapshot-suite", action="append", metavar="DIR", help="Replay this suite's scenarios. Repeats."
    )
    group.addoption("--snapshot-out", metavar="DIR", help="Where results go. Default: .snapshot/pytest.")
    group.addoption("--snapshot-timeout", metavar="S", help="Seconds allowed for each scenario.")
    group.addoption("--snapshot-strict", action="store_true", help="Fail a scenario that has a warning.")
    group.addoption("--snapshot-fresh", action="store_true", help="Start a new agent for each scenario.")
    group.addoption("--snapshot-confine", action="store_true", help="Confine a suite that is not trusted.")
    group.addoption(
        "--snapshot-allow-read", action="append", metavar="PATH", help="Show confined runs this too. Repeats."
    )
    parser.addini("snapshot_suites", "Suites whose scenarios are collected as tests.", type="args")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("snapshot_suite") or config.getini("snapshot_suites"):
        from snapshot.pytest_plugin.items import Collecting

        config.addinivalue_line("markers", "agent_snapshot: a scenario of an agent-snapshot suite")
        config.pluginmanager.register(Collecting(config))
