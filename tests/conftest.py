import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.project import Project  # noqa: E402


@pytest.fixture
def project(tmp_path):
    """An empty suite whose agent is the test agent."""
    return Project(tmp_path)
