import pytest

from tests.faults.ground import Ground


@pytest.fixture
def ground(tmp_path):
    """Every test that takes it also shows that no process and no run folder is left."""
    with Ground(tmp_path) as made:
        yield made
        assert made.leftovers() == []
