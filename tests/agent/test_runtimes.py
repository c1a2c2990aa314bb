"""Refusing an agent that needs a newer Node.js or Python, and never keeping an install that cannot start."""

import json
import platform
import sys

import pytest

from snapshot.agent import runtimes
from snapshot.base.errors import UsageError
from snapshot.suite.package import Install
from tests.support.project import AGENT
from tests.support.wheels import only_from, publish

PACKAGE = Install("npm", "tiny-agent@1.0.0")


@pytest.mark.parametrize(
    ("engines", "needed"),
    [
        (">=22", "22"),
        (">= 20.19.1", "20.19.1"),
        ("^22.19.0 || >=24", "22.19.0"),
        (">=20", None),
        ("^18 || ^22", None),
        ("*", None),
        (None, None),
    ],
)
def test_only_a_node_older_than_any_allowed_is_refused(tmp_path, monkeypatch, engines, needed):
    (tmp_path / "node").write_text("#!/bin/sh\necho v20.9.0\n")
    (tmp_path / "node").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    manifest = tmp_path / "node_modules/tiny-agent/package.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"engines": {"node": engines}}))
    refusal = None
    try:
        runtimes.require_node(PACKAGE, tmp_path)
    except UsageError as error:
        refusal = str(error)
    assert refusal == (
        needed and f"{PACKAGE.spec} needs Node.js {needed} or later, and {tmp_path}/node is 20.9.0"
    )


@pytest.fixture
def offline(ground):
    ground.env |= only_from(ground.folder)
    return ground.healthy()


def pin(ground, **more):
    ground.configure(install={"pip": "tiny-agent==1.0", **more}, command=["tiny-agent"])


def test_a_package_for_a_newer_python_is_refused_with_both_versions(offline):
    publish(offline.folder, "1.0", AGENT.read_text(), python=">=3.99")
    pin(offline)
    ran = offline.run("replay")
    assert ran.status == 2
    assert f"needs Python >=3.99, and was to be installed with {platform.python_version()}" in ran.output
    assert 'install: {python: "3.99"}' in ran.output


def test_the_named_python_makes_the_environment(offline):
    publish(offline.folder, "1.0", AGENT.read_text())
    pin(offline, python="3.99")
    assert "with Python 3.99, which was not found" in offline.run("replay").output
    pin(offline, python=sys.executable)
    offline.run("replay").passed()


def test_an_install_is_kept_only_once_its_agent_has_started(offline):
    publish(offline.folder, "1.0", "raise SystemExit('a stub')")
    pin(offline)
    ran = offline.run("replay")
    assert ran.status == 1
    assert "has never started here, so the next run installs it anew" in ran.output

    publish(offline.folder, "1.0", AGENT.read_text())
    assert "Installing tiny-agent" in offline.run("replay").passed().output

    offline.configure(install={"pip": "tiny-agent==1.0"}, command=["tiny-agent", "a", "task"])
    assert "installs it anew" not in offline.run("replay").output
    pin(offline)
    assert "Installing" not in offline.run("replay").passed().output
