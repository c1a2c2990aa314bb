import pytest

pytest.register_assert_rewrite("tests.support")

from snapshot.workers import worker_start  # noqa: E402
from tests.support import warm  # noqa: E402
from tests.support.ground import Ground  # noqa: E402
from tests.support.project import Project  # noqa: E402
from tests.support.recording.upstream import Upstream  # noqa: E402
from tests.support.shell import Cli  # noqa: E402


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
def cli(tmp_path, monkeypatch, capsys):
    """The `snapshot` command, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setattr(worker_start, "spawn", warm.spawn)
    return Cli(capsys)


@pytest.fixture(scope="module")
def upstream():
    with Upstream() as server:
        yield server
