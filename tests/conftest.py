import gc

import pytest

pytest.register_assert_rewrite("tests.support")

from snapshot.workers import worker_start  # noqa: E402
from tests.support import warm  # noqa: E402
from tests.support.ground import Ground  # noqa: E402
from tests.support.project import Project  # noqa: E402
from tests.support.recording.upstream import Upstream  # noqa: E402
from tests.support.shell import Cli  # noqa: E402
from tests.support.traces import played  # noqa: E402, F401

SLOW_FOLDERS = {"agent", "commands", "docs", "pytest_plugin", "run", "workers"}


@pytest.hookimpl(wrapper=True)
def pytest_xdist_auto_num_workers():
    """Tests of time limits mostly wait, so one worker for each core would leave cores idle."""
    return (yield) + 2


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every test module again


def pytest_collection_modifyitems(items):
    """The slowest files go first, so that the run does not end with one of them alone."""
    with_agents = {item.path for item in items if item.get_closest_marker("agent")}
    items.sort(
        key=lambda item: (item.path not in with_agents, SLOW_FOLDERS.isdisjoint(item.nodeid.split("/")))
    )


@pytest.fixture
def project(tmp_path):
    """An empty suite whose agent is the test agent."""
    return Project(tmp_path)


@pytest.fixture
def ground(tmp_path):
    """Every test that takes it also shows that no process and no run folder is left."""
    with Ground(tmp_path) as made:
        yield made
        assert made.leftovers() == []


@pytest.fixture
def warm_workers(monkeypatch):
    """For runs that this process makes itself, as through `snapshot.api`."""
    monkeypatch.setattr(worker_start, "spawn", warm.spawn)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, warm_workers):
    """The `snapshot` command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    return Cli(capsys)


@pytest.fixture(scope="module")
def upstream():
    with Upstream() as server:
        yield server
