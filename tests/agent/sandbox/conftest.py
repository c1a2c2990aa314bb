import os

import pytest

from snapshot.agent.sandbox import programs, sandbox
from tests.agent.sandbox.sites import PEOPLE, Site


@pytest.fixture(scope="session", autouse=True)
def _a_host_that_can_confine():
    """On GitHub they fail instead, or the walls would go untested and nobody would know."""
    if (obstacle := sandbox.obstacle(programs.on_path())) and not os.environ.get("GITHUB_ACTIONS"):
        pytest.skip(". ".join(obstacle))


def made(person):
    if person == "root" and os.getuid():
        pytest.skip("needs root")
    with Site(person) as site:
        yield site
        assert site.leftovers() == []


@pytest.fixture(params=PEOPLE)
def anyone(request):
    """A site for each kind of person."""
    yield from made(request.param)


@pytest.fixture
def site():
    yield from made("unprivileged")


@pytest.fixture
def barred():
    """A site whose host makes no user namespaces."""
    yield from made("barred")
