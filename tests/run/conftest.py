from tests.support.traces import played  # noqa: F401
